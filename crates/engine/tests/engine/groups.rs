//! Who gets a message, and the rules for changing groups.

use fanq_engine::Refusal;
use fanq_model::{Limit, Source};

use crate::rig::Rig;
use crate::values::{dead, filter, group_settings, groups_on, secs};

#[test]
fn each_group_gets_what_its_filter_matches_and_the_body_is_stored_once() {
    let cases = [("", "a b c"), (r#":team = "x""#, "a"), (":team", "a b"), ("NOT :team", "c")];
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let groups = cases.map(|(filter, _)| rig.group(queue, &format!("on {filter}"), filter));
    rig.put(queue, "a#x b#y c");
    for (group, (filter, expected)) in groups.into_iter().zip(cases) {
        assert_eq!(rig.take(group), expected, "{filter}");
    }
    let all = rig.receive(queue, |_| ());
    assert_eq!(rig.bodies(&all), "a b c");
    assert_eq!(rig.live_bytes(), all.iter().map(|it| u64::from(it.location.len)).sum::<u64>());
}

#[test]
fn filters_are_judged_once_at_publish() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    rig.put(queue, "before#x");
    let group = rig.group(queue, "g", r#":team = "x""#);
    rig.put(queue, "a#x b#y");
    rig.update_group(group, |it| it.filter = filter(r#":team = "y""#)).unwrap();
    rig.put(queue, "c#x d#y");
    assert_eq!(rig.take(group), "a d");
}

#[test]
fn a_disabled_group_keeps_its_backlog_and_neither_takes_nor_gives() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let group = rig.group(queue, "g", "");
    rig.put(queue, "kept");
    rig.update_group(group, |it| it.enabled = false).unwrap();
    rig.put(queue, "missed");
    let waiting = rig.poll(group, |poll| poll.wait = Some(secs(9)));
    assert_eq!(rig.answer(waiting), None);
    rig.update_group(group, |it| it.enabled = true).unwrap();
    let deliveries = rig.answer(waiting).unwrap().unwrap();
    assert_eq!(rig.bodies(&deliveries), "kept");
}

#[test]
fn a_message_that_no_group_takes_gets_an_id_and_is_counted_as_dropped() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.capabilities = vec![groups_on(|it| it.enabled = Some(false))]);
    let group = rig.group(queue, "g", ":team");
    let first = rig.put(queue, "a b#x c").id;
    assert_eq!(rig.receive_one(group).lease.message.0, first.0 + 1);
    assert_eq!(rig.put(queue, "d#x").id.0, first.0 + 3);
    let report = &rig.engine.report()[0];
    assert_eq!((report.published, report.dropped), (4, 2));
}

#[test]
fn a_forbidden_change_is_refused_and_leaves_no_record() {
    fn create(rig: &mut Rig, queue: Source, name: &str) -> Result<(), Refusal> {
        rig.turn(|engine| engine.create_group(queue.queue, group_settings(name, ""))).map(drop)
    }
    let mut rig = Rig::limited(|it| (it.max_groups_per_queue, it.max_queues) = (1, Some(3)));
    let (queue, other) = (rig.queue(|_| ()), rig.queue(|_| ()));
    let plain = rig.queue(|it| it.capabilities.clear());
    let group = rig.group(queue, "Audit", "");
    let settings = rig.engine.queue(queue.queue).unwrap().settings.clone();
    let quota = |of, limit| Refusal::Quota { of, limit };
    let batches = rig.batches.len();
    let cases = [
        (create(&mut rig, plain, "g"), Refusal::GroupsOff),
        (create(&mut rig, queue, "AUDIT"), Refusal::DuplicateGroup("AUDIT".into())),
        (create(&mut rig, queue, "g"), quota(Limit::GroupsPerQueue, 1)),
        (rig.turn(|it| it.create_queue(settings)).map(drop), quota(Limit::Queues, 3)),
        (rig.update_group(queue, |it| it.filter = filter(":a")), Refusal::PrimaryFiltered),
        (rig.update_group(queue, |it| it.max_deliveries = Some(1)), Refusal::PrimaryMaxDeliveries),
        (rig.turn(|engine| engine.delete_group(queue.group)), Refusal::PrimaryDeleted),
        (rig.update_queue(queue, |it| it.capabilities.clear()), Refusal::GroupsRemain),
        (
            rig.engine.stats(Source { group: group.group, ..other }, None).map(drop),
            Refusal::NoGroup,
        ),
    ];
    for (outcome, refusal) in cases {
        assert_eq!(outcome, Err(refusal));
    }
    assert_eq!(rig.batches.len(), batches);
}

#[test]
fn the_options_of_the_primary_count_only_when_the_capability_is_added() {
    let mut rig = Rig::new();
    let queue = rig.queue(|it| it.capabilities.clear());
    rig.put(queue, "a");
    let named = vec![groups_on(|it| it.display_name = Some("main".into()))];
    rig.update_queue(queue, |it| it.capabilities = named.clone()).unwrap();
    let resent = vec![groups_on(|it| it.enabled = Some(false))];
    rig.update_queue(queue, |it| it.capabilities = resent).unwrap();
    rig.put(queue, "b");
    assert_eq!(rig.take(queue), "a b");
    assert_eq!(rig.engine.group(queue.group).unwrap().settings.name, "main");
    assert_eq!(rig.engine.queue(queue.queue).unwrap().settings.capabilities, named);
}

#[test]
fn a_deletion_dismisses_the_polls_and_frees_the_name_and_the_messages() {
    let mut rig = Rig::new();
    let queue = rig.queue(|_| ());
    let group = rig.group(queue, "g", "");
    rig.put(queue, "a b");
    rig.take(group);
    let polls = [group, dead(queue)].map(|from| rig.poll(from, |it| it.wait = Some(secs(9))));
    rig.turn(|engine| engine.delete_group(group.group)).unwrap();
    assert_eq!(polls.map(|poll| rig.answer(poll)), [Some(Err(Refusal::NoGroup)), None]);
    let again = rig.group(queue, "g", "");
    assert_eq!([rig.take(again), rig.take(queue)], ["", "a b"]);
    rig.turn(|engine| engine.delete_queue(queue.queue)).unwrap();
    assert_eq!(rig.answer(polls[1]), Some(Err(Refusal::NoQueue)));
    assert_eq!((rig.live_bytes(), rig.engine.next_turn()), (0, None));
}

#[test]
fn a_queue_whose_display_name_is_taken_is_named_by_its_ocid() {
    let mut rig = Rig::new();
    let queues = [rig.queue(|_| ()).queue, rig.queue(|_| ()).queue];
    let ocid = rig.engine.identity().id.queue(queues[1]).to_string();
    assert_eq!(queues.map(|id| rig.engine.queue(id).unwrap().name.as_str()), ["q", &ocid]);
}
