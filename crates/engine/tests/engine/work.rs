//! Work requests and retry tokens.

use fanq_engine::{Operation, Refusal, RetryToken};
use fanq_model::{Source, WorkId};

use crate::rig::{RESTARTS, Rig};
use crate::values::{TICK, secs};

fn token(token: &str, request_hash: u64) -> RetryToken {
    RetryToken { token: token.into(), request_hash }
}

fn create(rig: &mut Rig, retry: RetryToken) -> (Source, WorkId) {
    let it = rig.queue(|_| ());
    let (operation, retry) = (Operation::CreateQueue, Some(retry));
    (it, rig.turn(|engine| engine.record_work(operation, it.queue, it.group, "c".into(), retry)))
}

#[test]
fn a_retry_token_repeats_only_the_same_request_for_what_still_exists() {
    for restart in RESTARTS {
        let mut rig = Rig::new();
        let (_, work) = create(&mut rig, token("kept", 1));
        let (doomed, _) = create(&mut rig, token("deleted", 1));
        rig.checkpoint();
        rig.turn(|engine| engine.delete_queue(doomed.queue)).unwrap();
        rig.restart(restart, false);
        let cases = [
            (token("kept", 1), Ok(Some(work))),
            (token("kept", 2), Err(Refusal::RetryTokenSpent)),
            (token("deleted", 1), Err(Refusal::RetryTokenSpent)),
            (token("new", 1), Ok(None)),
        ];
        for (retry, expected) in cases {
            assert_eq!(rig.engine.retried(&retry), expected, "{retry:?} {restart:?}");
        }
    }
}

#[test]
fn work_is_remembered_for_a_day_and_then_its_token_is_free() {
    let mut rig = Rig::new();
    let (_, first) = create(&mut rig, token("t", 1));
    rig.pass(secs(86_400));
    assert!(rig.turn(|engine| engine.work_request(first).is_ok()));
    rig.pass(TICK);
    assert_eq!(rig.turn(|engine| engine.retried(&token("t", 2))), Ok(None));
    let (_, second) = create(&mut rig, token("t", 2));
    rig.restart(RESTARTS[0], true);
    assert_eq!(rig.engine.work_request(first), Err(Refusal::NoWorkRequest));
    assert_eq!(rig.engine.retried(&token("t", 2)), Ok(Some(second)));
}
