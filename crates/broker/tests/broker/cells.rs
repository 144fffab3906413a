//! Making and removing cells, with the power cut at any point.

use fanq_broker::{Broker, CellError};
use fanq_model::QueueSettings;

use crate::peer::Peer;
use crate::rig::{Rig, Setup, patiently};

fn names(broker: &Broker) -> String {
    let mut names: Vec<_> = broker.cells().iter().map(|cell| cell.name().to_owned()).collect();
    names.sort();
    names.join(" ")
}

#[tokio::test]
async fn a_cell_keeps_its_id_and_queues_and_a_deleted_one_comes_back_empty() {
    let mut rig = Rig::new(Setup::roomy()).await;
    let cell = rig.broker.create_cell("a/b").await.unwrap();
    cell.run(|engine| engine.create_queue(QueueSettings::new("own", "c"))).await.unwrap().unwrap();
    rig.restart_after_power_cut();
    let cell = rig.broker.cell(cell.id()).unwrap();
    assert_eq!((cell.name(), cell.run(|engine| engine.queues().count()).await), ("a/b", Ok(1)));

    let mut peer = Peer::new(&cell, []).await;
    rig.broker.delete_cell("a/b").await.unwrap();
    assert!(patiently(peer.receiver.recv()).await.is_none());
    let again = rig.broker.create_cell("a/b").await.unwrap();
    assert_eq!(again.run(|engine| engine.queues().count()).await, Ok(0));
    assert!(rig.broker.cell(cell.id()).is_none());
}

#[tokio::test]
async fn a_forbidden_change_of_cells_is_refused() {
    let rig = Rig::new(Setup::roomy()).await;
    for name in ["", "a\n", &"x".repeat(256)] {
        assert!(matches!(rig.broker.create_cell(name).await, Err(CellError::BadName)), "{name}");
    }
    assert!(matches!(rig.broker.create_cell("/").await, Err(CellError::Exists(_))));
    assert!(matches!(rig.broker.delete_cell("/").await, Err(CellError::IsDefault)));
    assert!(matches!(rig.broker.delete_cell("a").await, Err(CellError::Missing(_))));
}

#[tokio::test]
async fn a_power_cut_leaves_a_cell_whole_or_gone_and_keeps_what_was_answered() {
    for creating in [true, false] {
        let (mut operations, mut answered) = (0, 0);
        // A few seeds past the first answer, since which writes are lost is random.
        while answered < 4 {
            let mut rig = Rig::new(Setup { seed: operations, ..Setup::roomy() }).await;
            if !creating {
                rig.broker.create_cell("a").await.unwrap();
            }
            rig.disk.fail_after(operations);
            let outcome = match creating {
                true => rig.broker.create_cell("a").await.map(drop),
                false => rig.broker.delete_cell("a").await,
            };
            rig.restart_after_power_cut();
            let found = names(&rig.broker);
            assert!(found == "/" || found == "/ a", "{found:?} after {operations} operations");
            assert!(outcome.is_err() || (found == "/ a") == creating, "after {operations}");
            assert_eq!(rig.files("segment").len(), rig.broker.cells().len(), "after {operations}");
            (operations, answered) = (operations + 1, answered + u32::from(outcome.is_ok()));
        }
    }
}
