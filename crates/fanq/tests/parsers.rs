//! The fuzzer's checks, on its seeds and past findings, and on seeded mutations of them.

use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;

const MUTANTS: usize = 5000;

macro_rules! parsers {
    ($($name:ident)+) => {
        #[path = "../../../fuzz/checks"]
        mod checks {
            $(pub(crate) mod $name;)+
        }

        $(#[test]
        fn $name() {
            survives(stringify!($name), checks::$name::check);
        })+
    };
}

parsers!(amqp document filter journal policy setting signature stomp);

fn survives(name: &str, check: fn(&[u8])) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(name);
    let files = directory.read_dir().unwrap();
    let mut seeds: Vec<_> =
        files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    let mut rng = Rng::with_seed(1);
    let mutants = (0..MUTANTS).map(|at| mutant(&seeds[at % seeds.len()], &mut rng));
    for input in seeds.iter().cloned().chain(mutants) {
        assert!(catch_unwind(|| check(&input)).is_ok(), "b\"{}\"", input.escape_ascii());
    }
}

fn mutant(seed: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.choice([0, 1, 1, 1, 8]).unwrap());
        let replacement = match rng.u8(..5) {
            0 => Vec::new(),
            1 => {
                seed.iter().skip(rng.usize(..seed.len())).take(rng.usize(1..40)).copied().collect()
            }
            // The largest integer, in fixed and in variable length.
            2 => [[0xff; 9].as_slice(), &[1]].concat(),
            3 => vec![rng.u8(..4)],
            _ => vec![rng.u8(..)],
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}
