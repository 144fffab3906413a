//! The real engine, writer loop, appender and journal on a simulated disk and clock, on one thread.
//! A seed decides the work, the order of every step and the faults. `docs/durability.md` says what
//! is checked.

mod consumers;
mod machine;
mod message;
mod model;
mod users;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::world::{Counts, World};

const CRASHES_EACH: u64 = 20;

fn run(seed: u64) -> World {
    let simulate = || {
        let mut world = World::new(seed);
        (0..CRASHES_EACH).for_each(|_| world.work_until_a_crash());
        world.drain();
        world
    };
    catch_unwind(AssertUnwindSafe(simulate)).unwrap_or_else(|_| {
        panic!("seed {seed} failed; FANQ_SEEDS={seed}..{} replays it", seed + 1)
    })
}

#[test]
fn no_fault_loses_a_confirmed_message_or_brings_a_deleted_one_back() {
    let seeds = std::env::var("FANQ_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").expect("FANQ_SEEDS is a range, such as 0..100");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut counts = Counts::default();
    seeds.clone().for_each(|seed| counts.add(&run(seed).counts));
    println!("{counts:#?}");
    if seeds.count() >= 20 {
        assert!(counts.are_all_reached(), "the work no longer reaches something: {counts:#?}");
    }
}

#[test]
fn a_seed_leaves_the_same_bytes_on_the_disk_each_time() {
    for seed in 1000..1003 {
        assert!(run(seed).machine.files() == run(seed).machine.files(), "seed {seed}");
    }
}
