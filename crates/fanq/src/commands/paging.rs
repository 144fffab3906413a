//! Prints stored messages a page at a time, as they arrive.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::{Args, value_parser};
use serde::Serialize;

use crate::output::{Format, note, print};
use crate::table::Columns;

const PAGE: u64 = 1000;
const SCREENFUL: u64 = 20;

#[derive(Args)]
pub(super) struct Paging {
    /// Stop after this many messages [default: all, or 20 in a table on a terminal]
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Begin after the message with this id
    #[arg(long, value_name = "ID")]
    after: Option<u64>,
}

impl Paging {
    /// `fetch` is given an `after` and a limit, and gives a page with the next `after`. Returns how
    /// many messages there were.
    pub(super) async fn print<T: Serialize, const N: usize>(
        &self,
        format: Format,
        header: [&str; N],
        mut fetch: impl AsyncFnMut(Option<u64>, u32) -> Result<(Vec<T>, Option<u64>)>,
        rows: impl Fn(&T) -> Vec<[String; N]>,
    ) -> Result<u64> {
        let is_watched = format == Format::Table && io::stdout().is_terminal();
        let limit = self.limit.unwrap_or(if is_watched { SCREENFUL } else { u64::MAX });
        let (mut columns, mut after, mut total) = (Columns::new(), self.after, 0);
        columns.fit(&header);
        while total < limit {
            let (items, next) = fetch(after, PAGE.min(limit - total) as u32).await?;
            let mut text = String::new();
            if format == Format::Json {
                for item in &items {
                    text += &(serde_json::to_string(item)? + "\n");
                }
            } else {
                let rows = Vec::from_iter(items.iter().flat_map(&rows));
                rows.iter().for_each(|row| columns.fit(row));
                if total == 0 && !rows.is_empty() {
                    text = columns.line(&header);
                }
                text.extend(rows.iter().map(|row| columns.line(row)));
            }
            print(&text)?;
            total += items.len() as u64;
            let Some(next) = next else { return Ok(total) };
            after = Some(next);
        }
        after.inspect(|id| note(format_args!("There are more; continue with --after {id}.")));
        Ok(total)
    }
}
