//! A moved message is due when it would have been, wherever it comes from and goes on to.

use fanq_model::{Side, Source};

use crate::random_incidents::Move;
use crate::rig::{RESTARTS, Rig};
use crate::values::{TICK, draft, secs};

fn delayed_for_a_minute(rig: &mut Rig, to: Source) {
    rig.publish(to, &[draft("", &[("x-delay", "60000")], "m")]).unwrap();
}

fn move_all(rig: &mut Rig, from: Source, to: Source) {
    let read = Move::read(rig, from);
    assert_eq!(rig.turn(|engine| read.make(engine, to.queue)).unwrap().moved, 1);
}

#[test]
fn a_moved_message_keeps_what_is_left_of_its_delay() {
    for side in [Side::Live, Side::Unmatched] {
        let mut rig = Rig::new();
        let (from, to) = (rig.queue(|it| it.keep_unmatched = true), rig.queue(|_| ()));
        rig.update_group(from, |it| it.enabled = side == Side::Live).unwrap();
        delayed_for_a_minute(&mut rig, from);
        rig.pass(secs(20));
        move_all(&mut rig, Source { side, ..from }, to);
        rig.pass(secs(40) - TICK);
        assert_eq!(rig.take(to), "", "{side:?}");
        rig.pass(TICK);
        assert_eq!(rig.take(to), "m", "{side:?}");
    }
}

#[test]
fn a_replay_does_not_delay_a_moved_message_anew() {
    for (before_move, restart) in [20, 60].into_iter().flat_map(|it| RESTARTS.map(|how| (it, how)))
    {
        let mut rig = Rig::new();
        let (from, to) = (rig.queue(|_| ()), rig.remembering());
        delayed_for_a_minute(&mut rig, from);
        rig.pass(secs(before_move));
        move_all(&mut rig, from, to);
        rig.purge_live(to);
        rig.checkpoint();
        rig.restart(restart, false);
        rig.begin_replay(to, "");
        rig.scan();
        rig.pass(secs(60 - before_move));
        assert_eq!(rig.take(to), "m", "{before_move}");
    }
}
