//! Tests on the server that `FANQ_TEST_POSTGRES` names. `scripts/test` starts one.
//!
//! Without a server they are reported as ignored, or fail if `CI` is set. The standard harness can
//! ignore a test only when it is compiled, so each module lists its own.

/// A function that is left out of the list is dead code, which the compiler reports.
macro_rules! tests {
    ($($test:ident),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}

mod journal;
mod registry;

use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering};

use fanq_postgres::{Database, runtime};
use libtest_mimic::{Arguments, Trial};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

const SERVER: &str = "FANQ_TEST_POSTGRES";
const NO_SERVER: &str = "NOT TESTED: FANQ_TEST_POSTGRES is not set; run `scripts/test rust`";

type Test = (&'static str, fn());

fn main() -> ExitCode {
    let is_ignored = variable(SERVER).is_none() && variable("CI").is_none();
    if is_ignored {
        eprintln!("{NO_SERVER}");
    }
    let modules = [
        ("contract", journal::CONTRACT),
        ("journal", journal::TESTS),
        ("registry", registry::TESTS),
    ];
    let mut trials = Vec::new();
    for (module, tests) in modules {
        for &(name, test) in tests {
            let run = move || {
                test();
                Ok(())
            };
            trials
                .push(Trial::test(format!("{module}::{name}"), run).with_ignored_flag(is_ignored));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A database of one test's own.
struct Scratch {
    url: String,
}

impl Scratch {
    fn empty() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let server = variable(SERVER).expect(NO_SERVER);
        let (run, count) =
            (std::time::UNIX_EPOCH.elapsed().unwrap(), COUNT.fetch_add(1, Ordering::Relaxed));
        let name = format!("rust_{}_{count}", run.as_micros());
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Self { url: server }.session().run(&format!("CREATE DATABASE {name}"));
        Self { url }
    }

    fn new() -> Self {
        let scratch = Self::empty();
        runtime().block_on(scratch.database().create_schema()).unwrap();
        scratch
    }

    fn database(&self) -> Database {
        Database::new(self.url.parse().unwrap(), 4)
    }

    fn session(&self) -> Session {
        let (client, socket) =
            runtime().block_on(tokio_postgres::connect(&self.url, NoTls)).unwrap();
        runtime().spawn(socket);
        Session(client)
    }
}

struct Session(Client);

impl Session {
    /// The first column of each row.
    fn run(&self, statements: &str) -> Vec<String> {
        let first = |message| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        };
        runtime()
            .block_on(self.0.simple_query(statements))
            .unwrap()
            .into_iter()
            .filter_map(first)
            .collect()
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, words: &str) {
    let error = outcome.err().expect("a refusal").to_string();
    assert!(error.contains(words), "{error}");
}
