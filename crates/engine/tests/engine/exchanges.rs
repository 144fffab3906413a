//! The limits on exchanges and bindings, and on what is published through them.

use fanq_engine::Request;
use fanq_model::Bind;

use crate::requests::{bind, exchange, publish};
use crate::rig::{RESTARTS, Rig};

/// What a new client is told of its request.
fn fault_of(rig: &mut Rig, request: Request) -> String {
    let peer = rig.connect();
    rig.call(peer, request);
    rig.got(peer)
}

#[test]
fn a_cell_at_its_limit_of_exchanges_or_bindings_refuses_only_new_ones() {
    type Make = fn(&str) -> Request;
    let cases: [(&str, Make, Make); 2] = [
        (
            "limit of 2 exchanges",
            |name| exchange(name, |_| ()),
            |name| Request::DeleteExchange { exchange: name.into(), if_unused: false },
        ),
        (
            "limit of 2 bindings",
            |key| Request::Bind(bind("amq.direct", "q", key)),
            |key| Request::Unbind(bind("amq.direct", "q", key)),
        ),
    ];
    for (refusal, add, remove) in cases {
        for restart in RESTARTS {
            let mut rig = Rig::limited(|it| (it.max_exchanges, it.max_bindings) = (2, 2));
            rig.queue(|_| ());
            for name in ["a", "b", "b"] {
                assert_eq!(fault_of(&mut rig, add(name)), "");
            }
            rig.checkpoint();
            rig.restart(restart, false);
            assert!(fault_of(&mut rig, add("c")).contains(refusal), "{refusal}");
            assert_eq!(fault_of(&mut rig, remove("a")) + &fault_of(&mut rig, add("c")), "");
        }
    }
}

#[test]
fn a_message_reaches_each_queue_of_a_long_ring_of_exchanges_once() {
    const RING: usize = 40;
    let mut rig = Rig::new();
    let peer = rig.connect();
    let name = |at: usize| (at % RING).to_string();
    rig.calls(peer, (0..RING).map(|at| exchange(&name(at), |_| ())));
    let queues: Vec<_> = (0..RING).map(|at| rig.declare(peer, &name(at), |_| ())).collect();
    for at in 0..RING {
        let onward = Bind { to_exchange: true, ..*bind(&name(at), &name(at + 1), "") };
        rig.calls(peer, [onward.into(), bind(&name(at), &name(at), "")].map(Request::Bind));
    }
    rig.call(peer, publish("0", "", "m"));
    assert!(queues.iter().all(|&queue| rig.counts(queue) == (1, 0)));
}

#[test]
fn a_routed_message_that_a_quota_refuses_is_counted() {
    let mut rig = Rig::limited(|it| it.max_queue_bytes = Some(4));
    let (queue, peer) = (rig.queue(|_| ()), rig.connect());
    rig.send(peer, "q", "333 22 1");
    assert_eq!((rig.take(queue).as_str(), rig.engine.over_quota()), ("333 1", 1));
}
