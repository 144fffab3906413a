//! Erasing messages, bytes and all.

use fanq_access::Operation as Need;
use fanq_broker::Chosen;
use fanq_model::MessageId;

use super::{Field, Run, Tally, Work, amount};
use crate::form::Form;
use crate::pages::pick::Pick;
use crate::problem::{PageResult, Problem};

pub(crate) struct Erase;

impl Work for Erase {
    const ACTION: &str = "Erase";
    const IS_DESTRUCTIVE: bool = true;
    const FIELDS: &[Field] = &[
        ("filter", "Filter", r#"The messages that match, such as :customer = "acme""#),
        ("ids", "Ids", "In place of a filter: the messages' ids, with spaces between"),
    ];

    fn need(_: &str) -> Need {
        Need::EraseMessages
    }

    fn describe(_: &Pick) -> (String, &'static str) {
        let what = "They leave every group, the dead letters, the unmatched messages and the history, \
                    and their bytes leave the disk. So do those that match and arrive after \
                    the count. This cannot be undone.";
        ("Erase messages".into(), what)
    }

    fn picks_a_group(_: &Pick) -> bool {
        false
    }

    fn is_ready(form: &Form) -> bool {
        form.has("filter") || form.has("ids")
    }

    async fn run(Run { visit, pick, form, is_dry_run, progress }: Run<'_>) -> PageResult<Tally> {
        let ids = form.get("ids").split([' ', ',', '#']).filter(|id| !id.is_empty());
        let ids: Result<Vec<_>, _> = ids.map(|id| id.parse().map(MessageId)).collect();
        let ids = ids.map_err(|_| Problem::invalid("Ids must be numbers, with spaces between."))?;
        let chosen = match (pick.filter(visit)?, ids.is_empty()) {
            (Some(filter), true) => Chosen::Matching(filter),
            (None, false) => Chosen::Ids(ids),
            _ => return Err(Problem::invalid("Give either a filter or ids.")),
        };
        let at = pick.scene.queue.address();
        let done = visit.service().erase(&visit.caller, at, (chosen, is_dry_run), progress).await?;
        let headline = format!(
            "{} from the whole queue.",
            amount(is_dry_run, ["erase", "Erased"], done.messages)
        );
        // Even with no message left, it rids the disk of those that were consumed.
        Ok(Tally { headline, notes: done.notes, ..Tally::default() })
    }
}
