//! Starts a cell task for each cell that belongs on this node, and clears deleted cells away.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use fanq_journal::Store;
use fanq_postgres::{CellEntry, PostgresStore};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;

use crate::cell_task::CellTask;
use crate::member::Member;
use crate::view::{View, cell_id};

const AFTER_A_FAILED_REMOVAL: Duration = Duration::from_secs(60);

/// Returns once the node is leaving and has let go of every cell.
pub(crate) async fn run(member: Arc<Member>) {
    let (mut views, mut leaving) = (member.view.subscribe(), member.leaving.subscribe());
    let (mut cell_tasks, mut removals) = (BTreeMap::new(), BTreeMap::new());
    while !member.is_leaving() {
        let (view, me) = (Arc::clone(&views.borrow_and_update()), member.term());
        for tasks in [&mut cell_tasks, &mut removals] {
            tasks.retain(|_, task: &mut JoinHandle<()>| !task.is_finished());
        }
        for entry in view.cells.values().chain(&view.deleted) {
            let id = cell_id(entry.id);
            let is_due = entry.owner.is_none() && view.plan.get(&id) == Some(&me.id);
            if me.lease.is_held() && (is_due || entry.owner == Some(me.id)) {
                cell_tasks.entry(id).or_insert_with(|| {
                    let member = Arc::clone(&member);
                    tokio::spawn(CellTask { member, term: me.clone(), id }.run())
                });
            }
        }
        for entry in view.deleted.iter().filter(|it| it.owner.is_none() && is_first(&view, &member))
        {
            let removal = || tokio::spawn(remove(Arc::clone(&member), entry.clone()));
            removals.entry(cell_id(entry.id)).or_insert_with(removal);
        }
        tokio::select! {
            _ = views.changed() => {}
            _ = leaving.changed() => {}
        }
    }
    for cell_task in cell_tasks.into_values() {
        _ = cell_task.await;
    }
}

/// Any node could remove a journal, and one is enough.
fn is_first(view: &View, member: &Member) -> bool {
    view.nodes.iter().find(|it| it.takes_cells()).is_some_and(|it| it.entry.id == member.term().id)
}

async fn remove(member: Arc<Member>, cell: CellEntry) {
    let removal = async {
        if !member.registry.confirm_deleted(cell.id).await? {
            return Ok(());
        }
        let store = PostgresStore::new(member.database(cell.database.as_deref())?, None);
        let journal = cell.journal.clone();
        spawn_blocking(move || store.remove(&journal)).await??;
        member.registry.forget_deleted(cell.id).await?;
        member.refresh().await?;
        Ok::<_, Box<dyn Error + Send + Sync>>(())
    };
    if let Err(error) = removal.await {
        tracing::warn!(journal = cell.journal, %error, "cannot remove a deleted cell's journal yet");
        sleep(AFTER_A_FAILED_REMOVAL).await;
    }
}
