//! Brings each cell to the topology in the nodes' configuration.
//!
//! Invariant: only the topology of the node that started last is applied, and only once. So while
//! the file stays the same, no takeover undoes what has been changed since.

use fanq_broker::Cell;
use fanq_model::CellId;
use futures_util::future::BoxFuture;

use crate::member::Member;

pub struct Setup {
    pub fingerprint: i64,
    /// Applies one cell's part.
    pub apply: Box<dyn Fn(Cell) -> BoxFuture<'static, ()> + Send + Sync>,
}

impl Member {
    pub(crate) fn setup_due_to(&self, id: CellId) -> Option<&Setup> {
        let (setup, view) = (self.setup.as_ref()?, self.view());
        let ours = Some(setup.fingerprint);
        let is_due = view.topology == ours && view.cells.get(&id)?.topology != ours;
        is_due.then_some(setup)
    }

    /// `None` if the cell or the database has failed meanwhile.
    pub(crate) async fn set_up(&self, cell: &Cell) -> Option<()> {
        let Some(setup) = self.setup_due_to(cell.id()) else { return Some(()) };
        (setup.apply)(cell.clone()).await;
        cell.run(|_| ()).await.ok()?;
        // Also after a mistake, or the file might take effect at a takeover long after.
        self.registry.mark_set_up(cell.id().0.cast_signed(), setup.fingerprint).await.ok().map(drop)
    }
}
