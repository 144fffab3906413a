//! What the commands that remove messages share: they count first, ask, and report the count.

use anyhow::Result;
use fanq_client::ClientError;
use fanq_client::types::{RemovalQuery, Removed};
use fanq_model::text::counted;

use crate::output::{Format, note};
use crate::terminal::{Consent, ask, with_spinner};

/// As in "3 messages, 1 dead letter and 2 unmatched messages".
pub(super) fn amounts(messages: u64, dead_letters: u64, unmatched: u64) -> String {
    let all =
        [(messages, "message"), (dead_letters, "dead letter"), (unmatched, "unmatched message")];
    let mut parts = Vec::from_iter(
        all.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)),
    );
    match parts.pop() {
        None => counted(0, "message"),
        Some(last) if parts.is_empty() => last,
        Some(last) => format!("{} and {last}", parts.join(", ")),
    }
}

/// `what` is given the name of what goes and the amounts. The verbs are as in "Delete" and "Deleted".
pub(super) async fn remove(
    format: Format,
    (consent, cell): (&Consent, &Option<String>),
    [verb, past]: [&str; 2],
    what: impl Fn(&str, String) -> String,
    call: impl AsyncFn(Option<&str>, RemovalQuery) -> Result<Removed, ClientError>,
) -> Result<()> {
    let query = |is_dry_run| RemovalQuery { cell: cell.clone(), dry_run: Some(is_dry_run) };
    let say = |it: &Removed| {
        let held = amounts(it.messages, it.dead_letters, it.unmatched_messages);
        match it.history_messages {
            0 => what(&it.display_name, held),
            count => what(
                &it.display_name,
                format!("{held}, and a history of {}", counted(count, "message")),
            ),
        }
    };
    let mut agreed_to = None;
    if consent.is_to_be_asked() {
        let counted = call(None, query(true)).await?;
        ask(&format!("{verb} {}?", say(&counted)))?;
        // While the person thought, the name may have passed to something else.
        agreed_to = Some(counted.id);
    }
    let removed = with_spinner("removing", call(agreed_to.as_deref(), query(false))).await?;
    format.confirm(&removed, &format!("{past} {}.", say(&removed)))?;
    removed.notes.iter().for_each(note);
    Ok(())
}
