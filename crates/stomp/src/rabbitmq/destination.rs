//! The destinations of RabbitMQ's plugin. A slash within a name is written `%2F`.

use std::borrow::Cow;

use fanq_engine::check_name;
use percent_encoding::percent_decode_str;

use crate::fault::{Cause, detail};

const TOPICS: &str = "amq.topic";

pub(super) enum Destination<'f> {
    /// It is declared unless it is written `/amq/queue/`.
    Queue {
        name: Cow<'f, str>,
        is_declared: bool,
    },
    Exchange {
        name: Cow<'f, str>,
        key: Cow<'f, str>,
    },
}

fn decoded(segment: &str) -> Result<Cow<'_, str>, Cause> {
    let text = percent_decode_str(segment).decode_utf8().unwrap_or(segment.into());
    check_name("a name in a destination", &text).map_err(detail)?;
    Ok(text)
}

impl<'f> Destination<'f> {
    pub(super) fn parse(text: &'f str) -> Result<Self, Cause> {
        let queue = |name, is_declared| Ok(Self::Queue { name: decoded(name)?, is_declared });
        let exchange = |name, key| Ok(Self::Exchange { name: decoded(name)?, key: decoded(key)? });
        match Vec::from_iter(text.splitn(6, '/').skip(1))[..] {
            ["queue", name] if !name.is_empty() => queue(name, true),
            ["amq", "queue", name] | ["reply-queue", name] if !name.is_empty() => {
                queue(name, false)
            }
            ["topic", key] if !key.is_empty() => exchange(TOPICS, key),
            ["exchange", name] => exchange(name, ""),
            ["exchange", name, key] => exchange(name, key),
            _ => Err(
                "the destination is not valid; write /queue/NAME, /amq/queue/NAME, /topic/KEY or \
                      /exchange/NAME/KEY, with %2F for a slash within a name"
                    .into(),
            ),
        }
    }

    /// The exchange and the routing key of a message for it.
    pub(super) fn route(&self) -> (&str, &str) {
        match self {
            Self::Queue { name, .. } => ("", name),
            Self::Exchange { name, key } => (name, key),
        }
    }
}

/// Where a message was sent, as a destination.
pub(super) fn spell(exchange: &[u8], key: &[u8]) -> String {
    let [exchange, key] = [exchange, key]
        .map(|it| String::from_utf8_lossy(it).replace('%', "%25").replace('/', "%2F"));
    match (&*exchange, &*key) {
        ("", _) => format!("/queue/{key}"),
        (TOPICS, _) => format!("/topic/{key}"),
        (_, "") => format!("/exchange/{exchange}"),
        _ => format!("/exchange/{exchange}/{key}"),
    }
}
