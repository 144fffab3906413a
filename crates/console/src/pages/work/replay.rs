//! Replaying a span of time to a group.

use fanq_access::Operation as Need;
use fanq_model::units::Moment;

use super::{FILTER, Field, Run, Tally, Work, amount};
use crate::form::Form;
use crate::pages::pick::Pick;
use crate::problem::{PageResult, Problem};
use crate::show::words::{group_name, time};

pub(crate) struct Replay;

impl Work for Replay {
    const ACTION: &str = "Replay";
    const FIELDS: &[Field] = &[
        (
            "since",
            "Since",
            "The earliest publish: a duration ago, such as 2h, or a time, such as 2027-01-02T09:00:00Z",
        ),
        ("until", "Until", "Optional. The latest publish"),
        FILTER,
    ];

    fn need(_: &str) -> Need {
        Need::ReplayMessages
    }

    fn describe(_: &Pick) -> (String, &'static str) {
        let what = "One group gets, through its own filter, the messages that the queue still has \
                    anywhere and that the group lacks. Other groups see nothing.";
        ("Replay messages".into(), what)
    }

    fn picks_a_group(_: &Pick) -> bool {
        true
    }

    fn is_ready(form: &Form) -> bool {
        form.has("since")
    }

    async fn run(Run { visit, pick, form, is_dry_run, progress }: Run<'_>) -> PageResult<Tally> {
        let moment = |name, label| {
            Moment::parse(form.get(name)).map_err(|why| Problem::invalid(format!("{label} {why}.")))
        };
        let replay = fanq_service::Replay {
            since: moment("since", "Since")?,
            until: form.has("until").then(|| moment("until", "Until")).transpose()?,
            filter: pick.filter(visit)?,
            is_dry_run,
        };
        let at = pick.scene.queue.group_address(pick.fields.get("group"));
        let done = visit.service().replay(&visit.caller, at, replay, progress).await?;
        let (amount, group) =
            (amount(is_dry_run, ["replay", "Replayed"], done.messages), group_name(&pick.group));
        Ok(Tally {
            headline: format!(
                "{amount} to {group}, published from {} to {}.",
                time(done.since),
                time(done.until)
            ),
            is_idle: done.messages == 0,
            // A duration ago would move on while the person thinks.
            pinned: Form::default().with("since", done.since).with("until", done.until),
            notes: done.notes,
        })
    }
}
