//! The real engine, writer loop, appender and journal on a simulated disk and clock, on one thread.
//! A seed decides the work, the order of every step and the faults. `CONTRIBUTING.md` says what
//! is checked.

mod consumers;
mod dead_letters;
mod erasures;
mod history;
mod incidents;
mod machine;
mod message;
mod model;
mod transactions;
mod users;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::world::{Counts, World};

const CRASHES_EACH: u64 = 20;
const MAX_FAILURES: usize = 10;

/// `None` after a check has failed and said why.
fn run(seed: u64) -> Option<World> {
    let simulate = || {
        let mut world = World::new(seed);
        (0..CRASHES_EACH).for_each(|_| world.work_until_a_crash());
        world.drain();
        world
    };
    let outcome = catch_unwind(AssertUnwindSafe(simulate));
    outcome.inspect_err(|_| eprintln!("FANQ_SEEDS={seed}..{} replays that", seed + 1)).ok()
}

#[test]
fn no_fault_loses_a_confirmed_message_or_brings_a_deleted_one_back() {
    let seeds = std::env::var("FANQ_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").expect("FANQ_SEEDS is a range, such as 0..100");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut counts = Counts::default();
    let fails = |&seed: &u64| run(seed).inspect(|world| counts.add(&world.counts)).is_none();
    let failed: Vec<_> = seeds.clone().filter(fails).take(MAX_FAILURES).collect();
    assert_eq!(failed, [0; 0], "the seeds that failed");
    println!("{counts:#?}");
    if seeds.count() >= 20 {
        assert!(counts.are_all_reached(), "the work no longer reaches something: {counts:#?}");
    }
}

#[test]
fn a_seed_leaves_the_same_bytes_on_the_disk_each_time() {
    for seed in 1000..1003 {
        let files = || run(seed).expect("a seed that passes").machine.files();
        assert!(files() == files(), "seed {seed}");
    }
}
