//! Moving messages to another queue.

use fanq_access::Operation as Need;
use fanq_model::Side;

use super::{FILTER, Field, Run, Tally, Work, amount};
use crate::form::Form;
use crate::pages::pick::Pick;
use crate::problem::{PageResult, Problem};

pub(crate) struct Move;

impl Work for Move {
    const ACTION: &str = "Move";
    const FIELDS: &[Field] =
        &[("to", "To the queue", "The name of another queue in the same cell"), FILTER];

    fn need(_: &str) -> Need {
        Need::MoveMessages
    }

    fn describe(pick: &Pick) -> (String, &'static str) {
        let what = match pick.side {
            Some(Side::Dead) => "dead letters",
            Some(Side::Unmatched) => "unmatched messages",
            _ => "messages",
        };
        (
            format!("Move {what}"),
            "Each leaves here and is published there, whole and in one step. None is dropped.",
        )
    }

    fn is_ready(form: &Form) -> bool {
        form.has("to")
    }

    async fn run(Run { visit, pick, form, is_dry_run, progress }: Run<'_>) -> PageResult<Tally> {
        let side = pick
            .side
            .ok_or_else(|| Problem::invalid("A history cannot be moved. Replay it instead."))?;
        let to = Some(form.get("to")).filter(|to| !to.is_empty());
        let to = to.ok_or_else(|| Problem::invalid("Name the queue to move them to."))?;
        let asked = fanq_service::Move { side, to, filter: pick.filter(visit)?, is_dry_run };
        let (done, notes) =
            visit.service().move_messages(&visit.caller, pick.address(), asked, progress).await?;
        let amount = amount(is_dry_run, ["move", "Moved"], done.moved);
        let headline = format!("{amount} from the {} to {to}.", pick.words());
        Ok(Tally { headline, notes, is_idle: done.moved == 0, ..Tally::default() })
    }
}
