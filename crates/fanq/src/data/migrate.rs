//! `fanq migrate`: copies everything between a data directory and a cluster's database.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use fanq_postgres::DatabaseUrl;
use serde_json::json;

use crate::output::{self, Format};
use crate::table::Table;

#[derive(Args)]
pub(crate) struct Migration {
    /// A stopped server's data directory, or a stopped cluster's postgres:// URL; it stays whole
    #[arg(long, value_name = "DIR|URL", value_parser = NonEmptyStringValueParser::new())]
    from: String,
    /// An empty database's postgres:// URL, or a new or empty directory
    #[arg(long, value_name = "URL|DIR", value_parser = NonEmptyStringValueParser::new())]
    to: String,
    /// Accept a database with fsync or full_page_writes off, as on a host that is durable by other means
    #[arg(long)]
    trust_postgres_durability: bool,
}

impl Migration {
    pub(super) fn run(self, format: Format) -> Result<()> {
        let Self { from, to, trust_postgres_durability: is_trusted } = self;
        let url =
            |text: &str| text.parse().map(|it: DatabaseUrl| it.trusting_durability(is_trusted));
        // The journal's errors name the flag by which every other command is given a directory.
        let naming =
            |flag, error: &dyn Display| anyhow!(error.to_string().replace("with --data", flag));
        let migrated = match (is_database(&from), is_database(&to)) {
            (false, true) => fanq_cluster::to_postgres(Path::new(&from), url(&to)?)
                .map_err(|error| naming("with --from", &error))?,
            (true, false) => fanq_cluster::from_postgres(url(&from)?, Path::new(&to))
                .map_err(|error| naming("with --to", &error))?,
            _ => {
                bail!("one of --from and --to must be a directory, and the other a postgres:// URL")
            }
        };
        let cells =
            migrated.cells.iter().map(|it| json!({ "name": it.name, "messages": it.messages }));
        format.print(&json!({ "cells": cells.collect::<Vec<_>>() }), |_| {
            let rows = migrated.cells.iter().map(|it| [it.name.clone(), it.messages.to_string()]);
            Table::new(["CELL", "MESSAGES"], rows)
        })?;
        for compartment in &migrated.assignments_left {
            output::note(format_args!(
                "Only a cluster assigns compartments, so new queues of {compartment:?} go to the default cell."
            ));
        }
        output::note(
            "Copied. Serve only the copy from now on, or messages will be delivered by both.",
        );
        Ok(())
    }
}

/// Also if it is misspelt: as a directory it would be made, or named in an error, password and all.
fn is_database(end: &str) -> bool {
    [":/", "postgres//", "postgresql//", "host=", "dbname=", "service=", "password="]
        .iter()
        .any(|sign| end.contains(sign))
}
