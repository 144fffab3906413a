//! The reasons for which a queue needs a look.

use std::time::Duration;

use fanq_engine::GroupReport;
use fanq_service::Sight;
use serde::{Deserialize, Serialize};

use crate::history::{CellHistory, SPAN};

/// A backlog that is older than this, with nobody to take it, is worth a look.
const STALLED_AFTER: Duration = Duration::from_secs(300);

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) enum Concern {
    Dropping,
    DeadLetters,
    Unmatched,
    UnclaimedTag,
    Paused,
    Stalled,
}

impl Concern {
    pub(crate) fn tone(self) -> &'static str {
        if self == Self::Dropping { "bad" } else { "warn" }
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Dropping => "dropping messages",
            Self::DeadLetters => "dead letters",
            Self::Unmatched => "unmatched messages",
            Self::UnclaimedTag => "tag without a consumer",
            Self::Paused => "paused",
            Self::Stalled => "nobody consumes",
        }
    }

    pub(crate) fn of(Sight { report, has_totals, .. }: &Sight, history: &CellHistory) -> Vec<Self> {
        let any = |test: fn(&GroupReport) -> bool| report.groups.iter().any(test);
        let last_drop =
            history.of(report.info.id).and_then(|series| series.last_drop).filter(|_| *has_totals);
        let found = [
            (Self::Dropping, last_drop.is_some_and(|at| history.latest < at + SPAN)),
            (Self::DeadLetters, any(|group| group.dead.stats.held() > 0)),
            (Self::Unmatched, report.unmatched.stats.held() > 0),
            (Self::UnclaimedTag, any(|it| it.tags.unclaimed_messages > 0)),
            (Self::Paused, any(|it| it.info.settings.paused)),
            (Self::Stalled, any(is_stalled)),
        ];
        found.into_iter().filter(|&(_, applies)| applies).map(|(concern, _)| concern).collect()
    }
}

fn is_stalled(GroupReport { live, .. }: &GroupReport) -> bool {
    let is_served = live.consumers > 0 || live.stats.leased > 0;
    live.stats.waiting > 0 && !is_served && live.oldest_age.is_some_and(|age| age > STALLED_AFTER)
}
