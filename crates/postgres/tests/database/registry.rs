//! Who may own a cell.

use fanq_postgres::{NewCell, NodeEntry, NodeId, Registry, runtime};
use futures_util::future::join_all;

use crate::{Scratch, Test, assert_refused};

pub(crate) const TESTS: &[Test] = tests![
    nodes_that_start_together_make_one_schema_and_a_newer_one_is_refused,
    a_cell_changes_hands_only_when_its_owner_has_missed_a_renewal,
    a_deleted_cells_name_is_free_at_once,
    a_migration_and_a_node_keep_each_other_out
];

const NODES: [NodeId; 2] = [NodeId(i64::MIN), NodeId(i64::MAX)];

fn cell(id: i64, name: &str) -> NewCell {
    NewCell { id, name: name.into(), journal: id.to_string(), database: None }
}

async fn with_two_nodes_and_a_cell(scratch: &Scratch) -> Registry {
    let registry = Registry(scratch.database());
    for id in NODES {
        registry.join(&NodeEntry { id, ..NodeEntry::default() }).await.unwrap();
    }
    assert!(registry.add_cell(&cell(1, "it's")).await.unwrap());
    registry
}

fn nodes_that_start_together_make_one_schema_and_a_newer_one_is_refused() {
    let scratch = Scratch::empty();
    let databases = [(); 4].map(|()| scratch.database());
    let made = runtime().block_on(join_all(databases.iter().map(|it| it.create_schema())));
    made.into_iter().collect::<Result<(), _>>().unwrap();
    assert_eq!(scratch.session().run("UPDATE fanq.format SET version = 2 RETURNING 1").len(), 1);
    assert_refused(runtime().block_on(scratch.database().create_schema()), "version 2");
}

fn a_cell_changes_hands_only_when_its_owner_has_missed_a_renewal() {
    let scratch = Scratch::new();
    runtime().block_on(async {
        let (registry, [owner, other]) = (with_two_nodes_and_a_cell(&scratch).await, NODES);
        let first = registry.claim(1, owner).await.unwrap().unwrap();
        assert!(registry.renew(owner, None).await.unwrap());
        assert!(!registry.remove_node(owner, Some(0)).await.unwrap(), "it has renewed since");
        assert_eq!(registry.claim(1, other).await.unwrap(), None);

        assert!(registry.remove_node(owner, Some(1)).await.unwrap());
        assert!(!registry.renew(owner, None).await.unwrap());
        assert!(registry.claim(1, other).await.unwrap() > Some(first));
        assert!(!registry.release(1, first).await.unwrap(), "a late word of the former owner's");
        assert_eq!(registry.roster().await.unwrap().cells[0].owner, Some(other));
    });
}

fn a_deleted_cells_name_is_free_at_once() {
    let scratch = Scratch::new();
    runtime().block_on(async {
        let (registry, namesake) = (with_two_nodes_and_a_cell(&scratch).await, cell(2, "it's"));
        assert!(!registry.add_cell(&namesake).await.unwrap());
        assert!(
            registry.mark_deleted(1).await.unwrap() && registry.add_cell(&namesake).await.unwrap()
        );
    });
}

fn a_migration_and_a_node_keep_each_other_out() {
    let scratch = Scratch::new();
    runtime().block_on(async {
        let registry = Registry(scratch.database());
        for _attempt in 0..2 {
            assert!(registry.begin_migration("/").await.unwrap());
        }
        assert!(!registry.add_cell(&cell(1, "/")).await.unwrap());
        assert_refused(registry.refuse_while_migrating().await, "has not finished");

        registry.finish_migration(&[cell(2, "/"), cell(3, "x")]).await.unwrap();
        registry.refuse_while_migrating().await.unwrap();
        assert!(!registry.begin_migration("/").await.unwrap());
        let ids: Vec<_> = registry.roster().await.unwrap().cells.iter().map(|it| it.id).collect();
        assert_eq!(ids, [2, 3]);
    });
}
