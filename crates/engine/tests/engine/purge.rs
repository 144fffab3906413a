//! A purge takes what it names, at once, and nothing else.

use crate::rig::{RESTARTS, Rig};
use crate::values::{MANY, VISIBILITY, dead, purge, secs};
use fanq_model::Side::{Dead, Live};

#[test]
fn a_purge_takes_the_named_groups_sides_and_channels_leased_or_not() {
    // Whether of every group, the sides and channels; how many go, and what is left where.
    let cases: [(_, &[_], Option<&[_]>, _, _); 6] = [
        (false, &[Live], None, 3, ["", "1", "1 2 3 4"]),
        (false, &[Dead], None, 1, ["2 3 4", "", "1 2 3 4"]),
        (false, &[Live, Dead], Some(&["a"]), 3, ["4", "", "1 2 3 4"]),
        (false, &[Live], Some(&["", "z"]), 1, ["2 3", "1", "1 2 3 4"]),
        (true, &[Live], Some(&["a"]), 5, ["4", "1", "4"]),
        (true, &[Live, Dead], None, 8, ["", "", ""]),
    ];
    for (every_group, sides, channels, purged, left) in cases {
        let mut rig = Rig::new();
        let queue = rig.queue(|it| it.max_deliveries = 2);
        let group = rig.group(queue, "g", "");
        rig.put(queue, "1@a 2@a 3@a");
        for _ in 0..2 {
            let lease = rig.receive_one(queue).lease;
            rig.extend(queue, lease, secs(0)).unwrap();
        }
        rig.receive_one(queue);
        rig.put(queue, "4");
        let purge = purge((!every_group).then_some(queue.group), sides, channels);
        assert_eq!(rig.turn(|engine| engine.purge(queue.queue, &purge)), Ok(purged), "{purge:?}");
        rig.pass(VISIBILITY);
        let found = [queue, dead(queue), group].map(|from| {
            let mut deliveries = rig.receive(from, |_| ());
            deliveries.sort_by_key(|delivery| delivery.lease.message);
            rig.bodies(&deliveries)
        });
        assert_eq!(found, left, "{purge:?}");
    }
}

#[test]
fn a_large_purge_lets_go_in_slices_and_a_checkpoint_in_their_midst_leaks_nothing() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let queue = rig.queue(|_| ());
        let group = rig.group(queue, "g", ":team");
        rig.put(queue, &("old ".repeat(MANY) + "shared#x"));
        rig.turn(|engine| engine.purge(queue.queue, &purge(Some(queue.group), &[Live], None)))
            .unwrap();
        assert_eq!(rig.counts(queue), (0, 0));
        assert!(rig.live_bytes() > MANY as u64, "one turn did it all");
        rig.checkpoint();
        rig.restart(restart, false);
        rig.pass(secs(0));
        let shared = rig.receive_one(group);
        assert_eq!(rig.live_bytes(), u64::from(shared.location.len), "{restart:?}");
        rig.delete(group, shared.lease).unwrap();
        assert_eq!(rig.live_bytes(), 0, "{restart:?}");
    }
}
