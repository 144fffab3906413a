//! Makes each transaction that changes anything answer for its own durability.
//!
//! Invariant: no commit relies on a setting of its session. Behind a pooler in transaction mode the
//! session is whichever is free, as its last client left it.

use tokio_postgres::{Row, SimpleQueryMessage};

use crate::error::Problem;
use crate::url::DatabaseUrl;

/// By this a node knows the sessions that a frozen one has left behind, whatever they are named.
pub(crate) const MARK: &str = "/* fanq */";

/// The name of a setting that is off and that no transaction can turn on, or null.
pub(crate) const UNSAFE_SETTING: &str = "
    CASE WHEN current_setting('fsync') = 'off' THEN 'fsync'
         WHEN current_setting('full_page_writes') = 'off' THEN 'full_page_writes' END";

/// These last until the commit has been answered. `on` is the least level that waits for a
/// synchronous standby's disk, and a wait that is cancelled shows only as a warning.
const OWN_SETTINGS: &str = "
    set_config('synchronous_commit', 'on', true),
    set_config('client_min_messages', 'warning', true),
    set_config('lock_timeout', '1s', true)";

/// One statement, so it costs no further round trip. `steps` is a `WITH` list that has `changed`.
/// The join evaluates the settings first, and also when no row changes.
pub(crate) fn statement(steps: &str) -> String {
    format!(
        "{MARK} WITH settings AS (SELECT {UNSAFE_SETTING} AS unsafe_setting, {OWN_SETTINGS}), {steps}
         SELECT outcome.*, unsafe_setting
         FROM settings LEFT JOIN (SELECT *, true AS is_change FROM changed) outcome ON true"
    )
}

/// What the step `changed` returned, from the answer to a [`statement`].
pub(crate) fn changed_rows(mut answer: Vec<Row>, url: &DatabaseUrl) -> Result<Vec<Row>, Problem> {
    require_safe(answer.first().and_then(|row| row.get("unsafe_setting")), url)?;
    answer.retain(|row| row.get::<_, Option<bool>>("is_change").is_some());
    Ok(answer)
}

/// A statement that follows a wait for a lock must see what the lock's holder has committed.
pub(crate) fn script(statements: &str) -> String {
    format!(
        "{MARK} SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SELECT {UNSAFE_SETTING}, {OWN_SETTINGS};
         {statements}"
    )
}

pub(crate) fn check_script(
    answer: &[SimpleQueryMessage],
    url: &DatabaseUrl,
) -> Result<(), Problem> {
    let settings = answer.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    });
    require_safe(settings.and_then(|row| row.get(0)), url)
}

/// Takes the value of [`UNSAFE_SETTING`].
pub(crate) fn require_safe(unsafe_setting: Option<&str>, url: &DatabaseUrl) -> Result<(), Problem> {
    unsafe_setting
        .filter(|_| !url.is_trusted_durable)
        .map_or(Ok(()), |setting| Err(Problem::NotDurable(setting.into())))
}
