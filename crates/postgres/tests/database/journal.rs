//! The contract of every store, and what only a shared one must promise.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanq_journal::contract::{self, Cell, SEGMENT_BYTES, read};
use fanq_journal::{SegmentId, Store};
use fanq_postgres::{Claim, Lease, PostgresStore};

use crate::{Scratch, Test, assert_refused};

pub(crate) const TESTS: &[Test] = tests![
    a_warning_during_any_write_ends_the_opening,
    a_former_owner_can_neither_append_nor_take_the_journal_back,
    a_lease_that_has_run_out_ends_the_opening_for_good,
    a_read_that_fails_can_be_tried_again_and_stops_no_commit,
    a_database_that_has_gone_back_in_time_takes_no_append_and_no_checkpoint,
    damage_stops_the_opening_and_is_named,
    trimming_drops_whole_tables_but_not_while_a_backup_reads_them,
    a_session_that_a_frozen_node_left_holding_a_lock_is_ended
];

macro_rules! on_postgres {
    ($($promise:ident),*) => {
        &[$((stringify!($promise), || contract::$promise(&store(&Scratch::new(), None)))),*]
    };
}

pub(crate) const CONTRACT: &[Test] = fanq_journal::store_contract!(on_postgres);

const TABLES: &str =
    "SELECT tablename FROM pg_tables WHERE tablename LIKE '%\\_main\\_%' ORDER BY 1";

fn store(scratch: &Scratch, claim: Option<Claim>) -> PostgresStore {
    PostgresStore { segment_bytes: SEGMENT_BYTES, ..PostgresStore::new(scratch.database(), claim) }
}

fn claim(number: i64) -> Claim {
    let lease = Arc::new(Lease::default());
    lease.extend(Instant::now() + Duration::from_secs(3600));
    Claim { number, lease, is_founded: false }
}

fn open(scratch: &Scratch) -> Cell {
    Cell::open(&store(scratch, None), &[]).unwrap()
}

fn commit(cell: &mut Cell, text: &str) -> Result<(), fanq_journal::JournalError> {
    cell.put(&[text]).and_then(|()| cell.sync())
}

fn texts(cell: Cell) -> Vec<String> {
    cell.history.batches.into_iter().map(|(_, text)| text).collect()
}

fn a_former_owner_can_neither_append_nor_take_the_journal_back() {
    let scratch = Scratch::new();
    let [former, heir] = [1, 2].map(|number| store(&scratch, Some(claim(number))));
    let mut old = Cell::open(&former, &[]).unwrap();
    commit(&mut old, "before").unwrap();
    let mut new = Cell::open(&heir, &[]).unwrap();
    assert_refused(commit(&mut old, "late"), "opened by another node");
    assert_refused(old.close(), "opened by another node");
    assert_refused(Cell::open(&former, &[]), "opened by another node");
    commit(&mut new, "after").unwrap();
    assert_eq!(texts(open(&scratch)), ["before", "after"]);
}

fn a_lease_that_has_run_out_ends_the_opening_for_good() {
    let scratch = Scratch::new();
    let claim = claim(1);
    let mut cell = Cell::open(&store(&scratch, Some(claim.clone())), &[]).unwrap();
    cell.put(&["unsynced"]).unwrap();
    claim.lease.extend(Instant::now());
    assert_refused(cell.journal.archive.check(), "could not renew its lease");
    claim.lease.extend(Instant::now() + Duration::from_secs(3600));
    assert_refused(cell.sync(), "could not renew its lease");
    assert!(texts(open(&scratch)).is_empty());
}

fn a_read_that_fails_can_be_tried_again_and_stops_no_commit() {
    let scratch = Scratch::new();
    let mut cell = open(&scratch);
    commit(&mut cell, "a").unwrap();
    scratch.session().run("ALTER TABLE fanq.segment_main_1 RENAME TO aside");
    assert!(read(cell.journal.archive.as_ref(), cell.history.batches[0].0, 1).is_err());
    scratch.session().run("ALTER TABLE fanq.aside RENAME TO segment_main_1");
    assert_eq!(read(cell.journal.archive.as_ref(), cell.history.batches[0].0, 1).unwrap(), "a");
    commit(&mut cell, "b").unwrap();
    assert_eq!(texts(open(&scratch)), ["a", "b"]);
}

fn a_database_that_has_gone_back_in_time_takes_no_append_and_no_checkpoint() {
    let scratch = Scratch::new();
    for is_append in [true, false] {
        store(&scratch, None).remove("main").unwrap();
        let mut cell = open(&scratch);
        commit(&mut cell, "a").unwrap();
        scratch
            .session()
            .run("DELETE FROM fanq.segment_main_1; UPDATE fanq.journals SET next_sequence = 1");
        let outcome = if is_append { commit(&mut cell, "b") } else { cell.checkpoint().map(drop) };
        assert_refused(outcome, "has changed under it");
    }
}

fn damage_stops_the_opening_and_is_named() {
    let scratch = Scratch::new();
    let cases = [
        (
            "UPDATE fanq.segment_main_1 SET bytes = set_byte(bytes, 40, 0)",
            "main_1 at offset 105 fails",
        ),
        ("DELETE FROM fanq.segment_main_1 WHERE start = 105", "main_1 at offset 105 lacks a row"),
        ("DELETE FROM fanq.segment_main_2", "main_2 at offset 64 does not end where"),
        ("DROP TABLE fanq.segment_main_1", "fanq.segment_main_1 is missing"),
        (
            "UPDATE fanq.checkpoint_main_1 SET bytes = set_byte(bytes, 41, 0)",
            "checkpoint_main_1 at",
        ),
        ("DELETE FROM fanq.journals", "the journal main is missing"),
    ];
    for (damage, expected) in cases {
        store(&scratch, None).remove("main").unwrap();
        let mut cell = open(&scratch);
        commit(&mut cell, "a").and_then(|()| cell.checkpoint()).unwrap();
        ["b", &"c".repeat(200), "d"]
            .into_iter()
            .try_for_each(|text| commit(&mut cell, text))
            .unwrap();
        scratch.session().run(damage);
        let founded = store(&scratch, Some(Claim { is_founded: true, ..claim(1) }));
        assert_refused(Cell::open(&founded, &[]), expected);
    }
}

fn trimming_drops_whole_tables_but_not_while_a_backup_reads_them() {
    let scratch = Scratch::new();
    let (mut cell, backup) = (open(&scratch), scratch.session());
    commit(&mut cell, &"a".repeat(300)).and_then(|()| cell.checkpoint()).unwrap();
    backup.run("BEGIN; LOCK fanq.segment_main_1, fanq.checkpoint_main_1 IN ACCESS SHARE MODE");
    cell.checkpoint().and_then(|_| cell.checkpoint()).and_then(|_| cell.trim(2)).unwrap();
    commit(&mut cell, "b").unwrap();
    assert_eq!(backup.run(&format!("COMMIT; {TABLES}")).len(), 5);
    cell.journal.archive.trim(&[SegmentId(1)]).unwrap();
    assert_eq!(backup.run(TABLES), ["checkpoint_main_2", "checkpoint_main_3", "segment_main_2"]);
    store(&scratch, None).remove("main").unwrap();
    assert!(backup.run(TABLES).is_empty());
}

fn a_session_that_a_frozen_node_left_holding_a_lock_is_ended() {
    let scratch = Scratch::new();
    commit(&mut open(&scratch), "a").unwrap();
    let frozen = scratch.session();
    frozen.run("SET application_name = fanq; BEGIN; UPDATE fanq.journals SET next_sequence = 9");
    let opened = (0..5).find_map(|_| Cell::open(&store(&scratch, None), &[]).ok());
    assert_eq!(texts(opened.expect("an opening")), ["a"]);
}

fn a_warning_during_any_write_ends_the_opening() {
    type Write = fn(Cell) -> Result<(), fanq_journal::JournalError>;
    let cases: [(&str, Write); 5] = [
        ("INSERT ON fanq.segment_main_2", |mut cell| commit(&mut cell, "b")),
        ("INSERT ON fanq.parts", |cell| cell.checkpoint().map(drop)),
        ("UPDATE ON fanq.parts", |cell| cell.checkpoint().map(drop)),
        ("DELETE ON fanq.parts", |cell| cell.trim(2)),
        ("UPDATE ON fanq.journals", Cell::close),
    ];
    for (event, write) in cases {
        let scratch = Scratch::new();
        let mut cell = open(&scratch);
        commit(&mut cell, &"a".repeat(300)).unwrap();
        cell.checkpoint().and_then(|_| cell.checkpoint()).unwrap();
        let archive = Arc::clone(&cell.journal.archive);
        scratch.session().run(&format!(
            "CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN RAISE WARNING ''in any words''; RETURN NULL; END';
             CREATE CONSTRAINT TRIGGER warn AFTER {event}
                 INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION warn()"
        ));
        assert_refused(write(cell), "in any words");
        assert_refused(archive.check(), "in any words");
    }
}
