//! What all changes of queues and groups share: their conditions, their work request and their log line.

use fanq_access::Caller;
use fanq_broker::Cell;
use fanq_engine::{Engine, Operation, RetryToken, Selection};
use fanq_model::text::quoted;
use fanq_model::{Revision, WorkId};

use crate::{ErrorKind, Found, Removal, Result};

/// The default is a change that is made at once, and destroys nothing unasked.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// The revision, as text, that the queue or the group must still have.
    pub if_revision: Option<String>,
    /// A repeat of a create with this token answers as the first did.
    pub retry: Option<RetryToken>,
    /// Say what would happen, and change nothing.
    pub is_dry_run: bool,
    /// Make a change of settings also if it removes stored messages.
    pub is_confirmed: bool,
    /// OCI lets queues share a name, gives no meaning to `primary`, and turns no capability on unasked.
    pub has_oci_rules: bool,
}

impl Conditions {
    pub(crate) fn check_revision(&self, revision: Revision) -> Result<()> {
        match &self.if_revision {
            Some(given) if *given != revision.number.to_string() => {
                Err(ErrorKind::Stale.because(format!(
                    "if-match is {}, which is not the current etag; read the resource again",
                    quoted(given)
                )))
            }
            _ => Ok(()),
        }
    }
}

pub struct Done {
    /// As it is afterwards or, if it was deleted, as it last was.
    pub found: Found,
    /// `None` after a dry run.
    pub work: Option<WorkId>,
    pub removed: Removal,
    /// The same messages, each once. It is empty if only some channels were purged.
    pub removed_ids: Selection,
    /// Sentences on what the change does to stored messages, and on what looks like a mistake.
    pub notes: Vec<String>,
    is_repeat: bool,
}

impl Done {
    pub(crate) fn new(found: Found) -> Self {
        Self {
            found,
            work: None,
            removed: Removal::default(),
            removed_ids: Selection::default(),
            notes: Vec::new(),
            is_repeat: false,
        }
    }

    pub(crate) fn removing(self, removed: Removal) -> Self {
        Self { removed, ..self }
    }

    pub(crate) fn of_messages(self, removed_ids: Selection) -> Self {
        Self { removed_ids, ..self }
    }

    pub(crate) fn noting(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    /// The outcome of the earlier create that had this token, if there was one.
    pub(crate) fn earlier(
        engine: &Engine,
        cell: &Cell,
        conditions: &Conditions,
    ) -> Result<Option<Self>> {
        let retried = conditions.retry.as_ref().map(|token| engine.retried(token));
        let Some(work) = retried.transpose()?.flatten() else { return Ok(None) };
        let found = Found::in_engine(engine, cell, engine.work_request(work)?.group)?;
        Ok(Some(Self { work: Some(work), is_repeat: true, ..Self::new(found) }))
    }

    fn log(&self, operation: Operation, user: Option<&str>) {
        let Found { queue, group, .. } = &self.found;
        let group = is_about_a_group(operation).then_some(&group.settings);
        let removed = self.removed.total();
        tracing::info!(
            user,
            operation = operation_name(operation),
            queue = ?queue.settings.display_name,
            queue_id = %self.found.queue_ocid(),
            compartment = ?queue.settings.compartment,
            group = group.map(|group| debug(&group.name)),
            group_id = group.map(|_| display(self.found.group_ocid())),
            filter = group.map(|group| debug(group.filter.source())),
            enabled = group.map(|group| group.enabled),
            paused = group.is_some_and(|group| group.paused).then_some(true),
            purged = (removed > 0 || operation == Operation::PurgeQueue).then_some(removed),
            "administrative change"
        );
    }
}

fn is_about_a_group(operation: Operation) -> bool {
    matches!(operation, Operation::CreateGroup | Operation::UpdateGroup | Operation::DeleteGroup)
}

/// As in the log, and in OCI's work requests.
pub fn operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::CreateQueue => "CREATE_QUEUE",
        Operation::UpdateQueue => "UPDATE_QUEUE",
        Operation::MoveQueue => "MOVE_QUEUE",
        Operation::PurgeQueue => "PURGE_QUEUE",
        Operation::DeleteQueue => "DELETE_QUEUE",
        Operation::CreateGroup => "CREATE_CONSUMER_GROUP",
        Operation::UpdateGroup => "UPDATE_CONSUMER_GROUP",
        Operation::DeleteGroup => "DELETE_CONSUMER_GROUP",
    }
}

/// Runs `change` in one turn, and stores its work request in the same batch.
pub(crate) async fn commit(
    cell: Cell,
    caller: &Caller,
    operation: Operation,
    conditions: Conditions,
    change: impl FnOnce(&mut Engine, &Conditions) -> Result<Done> + Send + 'static,
) -> Result<Done> {
    let turn = move |engine: &mut Engine| -> Result<Done> {
        let mut done = change(engine, &conditions)?;
        if !conditions.is_dry_run && !done.is_repeat {
            let Found { queue, group, .. } = &done.found;
            let group = if is_about_a_group(operation) { group.id } else { queue.id.primary() };
            let compartment = queue.settings.compartment.clone();
            done.work =
                Some(engine.record_work(operation, queue.id, group, compartment, conditions.retry));
        }
        Ok(done)
    };
    detached(caller, |user| async move {
        let done = cell.run(turn).await??;
        if done.work.is_some() && !done.is_repeat {
            done.log(operation, user.as_deref());
        }
        Ok(done)
    })
    .await
}

/// Runs a change in a task of its own, so that it is finished and logged even if its client hangs up.
/// `change` is given the user's name.
pub(crate) async fn detached<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    caller: &Caller,
    change: impl FnOnce(Option<String>) -> F,
) -> Result<T> {
    tokio::spawn(change(caller.name().map(Into::into))).await?
}

/// What the log says of an operation on stored messages. A filter may name a person, so none is logged.
#[derive(Default)]
pub(crate) struct Work<'a> {
    pub(crate) operation: &'a str,
    pub(crate) from: Option<&'a str>,
    pub(crate) to: Option<&'a str>,
    pub(crate) moved: Option<u64>,
    pub(crate) messages: Option<u64>,
}

impl Work<'_> {
    pub(crate) fn log(&self, user: Option<String>, found: &Found, is_of_a_group: bool) {
        tracing::info!(
            user,
            operation = self.operation,
            queue = ?found.queue.settings.display_name,
            queue_id = %found.queue_ocid(),
            group = is_of_a_group.then(|| debug(&found.group.settings.name)),
            group_id = is_of_a_group.then(|| display(found.group_ocid())),
            from = self.from,
            to = self.to.map(debug),
            moved = self.moved,
            messages = self.messages,
            "administrative change"
        );
    }
}

/// For a change of anything but a queue or a group.
pub(crate) fn log_change(user: Option<&str>, operation: &str, cell: &str, name: Option<&str>) {
    tracing::info!(user, operation, ?cell, name = name.map(debug), "administrative change");
}
