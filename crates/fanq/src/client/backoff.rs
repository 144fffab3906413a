//! A group's backoff, as the API takes it and as people write it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::units::Millis;

/// The default, two zeros, is what turns a backoff off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Backoff {
    #[serde(rename = "leastInMilliseconds")]
    least: Millis,
    #[serde(rename = "mostInMilliseconds")]
    most: Millis,
}

impl FromStr for Backoff {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "none" {
            return Ok(Self::default());
        }
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        let read = |bound: &str| {
            bound.parse().map_err(|cause| format!("{cause}; a backoff is like 1s..5m, 30s or none"))
        };
        match (read(least)?, read(most)?) {
            (Millis(0), Millis(1..)) => Err("start above 0, which would never double".into()),
            (least, most) if least > most => Err("put the shorter time first, as in 1s..5m".into()),
            (least, most) => Ok(Self { least, most }),
        }
    }
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { most: Millis(0), .. } => f.write_str("none"),
            Self { least, most } if least == most => write!(f, "{least}"),
            Self { least, most } => write!(f, "{least}..{most}"),
        }
    }
}
