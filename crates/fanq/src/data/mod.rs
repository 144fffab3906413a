//! `fanq check`, `repair`, `backup` and `migrate`: the commands that work on stored data, without a server.

mod migrate;
mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, Subcommand};
use fanq_access::read_accounts;
use fanq_cluster::{read_users_file, write_users_file};
use fanq_journal::{OsDisk, StoppedStore, back_up};

use self::report::Report;
use crate::connection::variable;
use crate::output::{self, Format, OutputError};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Verify a stopped server's data directory, and name each fault; nothing is changed
    #[command(after_help = "Examples:
  fanq check --data /var/lib/fanq")]
    Check(Data),
    /// Rebuild a stopped server's damaged cells from all that is intact, keeping the originals
    #[command(after_help = "Examples:
  fanq repair --data /var/lib/fanq")]
    Repair(Data),
    /// Copy a data directory, also while its server runs, and verify the copy
    #[command(after_help = "Examples:
  fanq backup --data /var/lib/fanq /backups/monday
  fanq serve --data /backups/monday")]
    Backup {
        /// Where the copy goes: a new or empty directory
        target: PathBuf,
        #[command(flatten)]
        data: Data,
    },
    /// Copy a stopped server's data into PostgreSQL, or back; OCIDs and receipts stay good
    #[command(after_help = "Examples:
  fanq migrate --from /var/lib/fanq --to postgres://fanq@db/fanq
  fanq migrate --from postgres://fanq@db/fanq --to ./fanq-data")]
    Migrate(migrate::Migration),
}

#[derive(Args)]
pub(crate) struct Data {
    /// The data directory [default: $FANQ_DATA, else ./fanq-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Data {
    fn dir(self) -> Result<PathBuf> {
        ensure!(
            self.data.is_some() || variable("FANQ_POSTGRES").is_none(),
            "FANQ_POSTGRES is set, and a cluster's data is checked and backed up with PostgreSQL's \
             own tools, such as pg_basebackup; to work on a directory, name it with --data"
        );
        let named = self.data.or_else(|| variable("FANQ_DATA").map(PathBuf::from));
        Ok(named.unwrap_or_else(|| "./fanq-data".into()))
    }
}

impl Command {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        match self {
            Self::Check(data) => {
                let dir = data.dir()?;
                let report = check(&dir, format)?;
                ensure!(
                    !report.damaged,
                    "{0} is damaged; restore a backup, or keep all that is intact with \
                     `fanq repair --data {0}`",
                    dir.display()
                );
                Ok(())
            }
            Self::Migrate(migration) => migration.run(format),
            Self::Repair(data) => repair(&data.dir()?, format),
            Self::Backup { target, data } => {
                let dir = data.dir()?;
                back_up(Arc::new(OsDisk), &dir, &target)?;
                read_users_file(&dir)
                    .and_then(|users| users.map_or(Ok(()), |text| write_users_file(&target, &text)))
                    .map_err(|cause| {
                        anyhow!("cannot copy the stored users, so the copy lacks them: {cause}")
                    })?;
                ensure!(
                    !check(&target, format)?.damaged,
                    "the copy in {} is complete but damaged; stop the server and run \
                     `fanq check --data {}`",
                    target.display(),
                    dir.display()
                );
                Ok(())
            }
        }
    }
}

fn check(dir: &Path, format: Format) -> Result<Report> {
    let store = StoppedStore::open_to_read(Arc::new(OsDisk), dir)?;
    let mut report = Report::default();
    for journal in fanq_broker::journals(&store)? {
        report.add(fanq_broker::check(&store, &journal)?);
    }
    let users = check_users(dir);
    report.damaged |= users.is_err();
    print(&report, format)?;
    users.map(|()| report)
}

fn check_users(dir: &Path) -> Result<()> {
    let users = read_users_file(dir)
        .map_err(|it| it.to_string())
        .and_then(|it| it.as_deref().map(read_accounts).transpose());
    users.map(drop).map_err(|why| {
        anyhow!(
            "cannot use the stored users in {}: {why}; no repair mends that, so copy users.json from a backup",
            dir.display()
        )
    })
}

fn repair(dir: &Path, format: Format) -> Result<()> {
    let store = StoppedStore::open_to_repair(Arc::new(OsDisk), dir)?;
    let mut report = Report::default();
    let outcome = fanq_broker::journals(&store)?.iter().try_for_each(|journal| {
        fanq_broker::repair(&store, journal).map(|findings| report.add(findings))
    });
    // A second run could not tell what the cells repaired so far have lost.
    if outcome.is_ok() || report.damaged {
        print(&report, format)?;
    }
    outcome?;
    check_users(dir)?;
    if !report.damaged && format == Format::Table {
        output::note("Nothing needed repair.");
    }
    Ok(())
}

/// A closed pipe must not turn the verdict into success.
fn print(report: &Report, format: Format) -> Result<()> {
    match format.print(report, Report::to_string) {
        Err(error) if matches!(error.downcast_ref(), Some(OutputError::Closed)) => Ok(()),
        result => result,
    }
}
