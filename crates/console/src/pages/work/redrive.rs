//! Redriving dead letters or unmatched messages.

use fanq_access::Operation as Need;
use fanq_model::Side;
use fanq_service::Search;

use super::{FILTER, Field, Run, Tally, Work, amount};
use crate::pages::pick::Pick;
use crate::problem::PageResult;
use crate::show::words::count;

pub(crate) struct Redrive;

impl Work for Redrive {
    const ACTION: &str = "Redrive";
    const FIELDS: &[Field] = &[FILTER];

    fn need(from: &str) -> Need {
        if from == "unmatched" { Need::RedriveUnmatched } else { Need::RedriveDeadLetters }
    }

    fn describe(pick: &Pick) -> (String, &'static str) {
        match pick.side {
            Some(Side::Unmatched) => (
                "Redrive unmatched messages".into(),
                "They go through today's filters. Those that still match no group stay.",
            ),
            _ => (
                "Redrive dead letters".into(),
                "They return to their group only, with a fresh count of deliveries.",
            ),
        }
    }

    async fn run(Run { visit, pick, is_dry_run, progress, .. }: Run<'_>) -> PageResult<Tally> {
        let side = if pick.side == Some(Side::Unmatched) { Side::Unmatched } else { Side::Dead };
        let (service, filter) = (visit.service(), pick.filter(visit)?.unwrap_or_default());
        if is_dry_run {
            let search = Search { counts_all: true, progress, ..Search::new(filter, 0) };
            let matched = service.peek(&visit.caller, pick.address(), side, search).await?.matched;
            let headline =
                format!("{} of the {}.", amount(true, ["redrive", ""], matched), pick.words());
            return Ok(Tally { headline, is_idle: matched == 0, ..Tally::default() });
        }
        let done = service.redrive(&visit.caller, pick.address(), side, filter).await?;
        let headline =
            format!("Redriven: {} moved, {} stayed.", count(done.moved), count(done.stayed));
        Ok(Tally { headline, ..Tally::default() })
    }
}
