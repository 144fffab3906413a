//! Queue policies, and a cell's own settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Tag, Target};
use fanq_broker::Cell;
use fanq_engine::{Engine, PolicyChange};
use fanq_model::text::quoted;
use fanq_model::{CellSettings, DEFAULT_CELL, QueueId, QueuePolicy, QueueSettings};

use crate::{Conditions, Effect, Error, ErrorKind, Listing, Result, Service};

/// Sentences on what the changes do to stored messages. Unless they `may_remove` any, it refuses that.
pub(crate) fn foresee(
    engine: &Engine,
    changes: &[PolicyChange],
    updates: &BTreeMap<QueueId, QueueSettings>,
    may_remove: bool,
) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for (queue, impact) in engine.impact_of_policies(changes, updates) {
        match impact.removed() {
            0 => {}
            _ if may_remove => {
                notes.push(format!("The change removes from the queue {:?} {impact}.", queue.name))
            }
            _ => return Err(Error::Unconfirmed(queue.name.clone(), impact)),
        }
    }
    Ok(notes)
}

/// A policy reaches queues that nobody has named, so it takes rights on all that it could reach.
fn authorize(caller: &Caller, cell: &str, (id, policy): &PolicyChange) -> Result<()> {
    // Any compartment's queues may come to the default cell.
    let whole =
        Target { compartment: if cell == DEFAULT_CELL { "" } else { cell }, ..Target::cell(cell) };
    caller.check(
        if id.is_operators { Need::ChangeOperatorPolicy } else { Need::ChangeQueuePolicy },
        &whole,
    )?;
    // An exchange is a way to read the queues, and to publish.
    if let Some(policy) = policy.as_ref().filter(|it| it.forwards()) {
        caller.check(Need::GetMessages, &whole)?;
        let dead_letters =
            policy.definition().get("dead-letter-exchange").and_then(|it| it.as_str());
        for exchange in dead_letters.into_iter().chain(policy.alternate_exchange()) {
            if !caller.has(Tag::Administrator) {
                caller.check(Need::PutMessages, &whole.exchange(exchange))?;
            }
        }
    }
    Ok(())
}

impl Service {
    pub async fn policies(
        &self,
        caller: &Caller,
        cells: Vec<Cell>,
    ) -> Listing<(Cell, Arc<QueuePolicy>)> {
        self.ask_readable(caller, cells, |engine| engine.policies().0.values().cloned().collect())
            .await
    }

    /// Gives sentences on what that does to stored messages.
    pub async fn change_policy(
        &self,
        caller: &Caller,
        cell: &str,
        change: PolicyChange,
        Conditions { is_dry_run, is_confirmed, .. }: Conditions,
    ) -> Result<(Effect, Vec<String>)> {
        authorize(caller, cell, &change)?;
        let operation = match (is_dry_run, &change.1) {
            (true, _) => None,
            (_, Some(_)) => Some("SAVE_QUEUE_POLICY"),
            (_, None) => Some("DELETE_QUEUE_POLICY"),
        };
        let (name, asker) = (change.0.name.clone(), caller.clone());
        let home = self.cells_named(caller, Some(cell))?.remove(0);
        let turn = move |engine: &mut Engine, _: &str| {
            let ((id, new), all) = (&change, &engine.policies().0);
            let effect = Effect::between(all.get(id), new.as_ref());
            if effect == Effect::Unchanged && new.is_none() {
                let (kind, name) = (id.kind(), quoted(&id.name));
                return Err(ErrorKind::NotFound.because(format!(
                    "there is no {kind} {name}; `fanq queue-policy list` shows those that exist"
                )));
            }
            Engine::check_room_for_policies(all.len() + usize::from(effect == Effect::Created))?;
            let changes = [change];
            for queue in engine.queues_touched_by(&changes) {
                asker.check(
                    Need::ChangeQueuePolicy,
                    &Target { queue_id: None, queue_name: None, ..Target::of(&home, &queue) },
                )?;
            }
            let notes = foresee(engine, &changes, &BTreeMap::new(), is_confirmed || is_dry_run)?;
            if !is_dry_run {
                engine.change_policies(&changes);
            }
            Ok((effect, notes))
        };
        self.change_in_cell(caller, cell, operation, name, turn).await
    }

    pub async fn cell_settings(
        &self,
        caller: &Caller,
        mut cells: Vec<Cell>,
    ) -> Listing<(Cell, Arc<CellSettings>)> {
        cells.retain(|cell| self.may_enter(caller, cell));
        self.ask_each(cells, |engine| vec![Arc::clone(engine.cell_settings())]).await
    }

    pub async fn change_cell_settings(
        &self,
        caller: &Caller,
        cell: &str,
        change: impl FnOnce(&mut CellSettings) + Send + 'static,
    ) -> Result<()> {
        caller.check(Need::CreateCell, &Target::cell(cell))?;
        self.change_in_cell(caller, cell, Some("CHANGE_CELL"), cell.into(), |engine, _| {
            let mut settings = CellSettings::clone(engine.cell_settings());
            change(&mut settings);
            engine.set_cell_settings(settings);
            Ok(())
        })
        .await
    }
}
