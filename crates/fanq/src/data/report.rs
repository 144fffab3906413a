//! What a check or a repair found, as JSON and as text.

use std::fmt;

use fanq_broker::Findings;
use serde::Serialize;

use crate::output::printable;

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) damaged: bool,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cell {
    name: Option<String>,
    journal: String,
    intact_batches: u64,
    intact_messages: u64,
    torn_bytes: u64,
    faults: Vec<FaultLine>,
    lost_batches: Vec<LostBatches>,
    lost_messages: Vec<LostMessages>,
    skipped_records: u64,
    recovered_queues: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    originals: Option<String>,
}

#[derive(Serialize)]
struct FaultLine {
    file: String,
    offset: u64,
    reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LostBatches {
    first: u64,
    last: Option<u64>,
    after_id: u64,
    before_id: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LostMessages {
    queue: String,
    group: String,
    first_id: u64,
    last_id: u64,
}

impl Report {
    pub(super) fn add(&mut self, found: Findings) {
        self.damaged |= !found.faults.is_empty();
        let faults = found.faults.into_iter().map(|fault| FaultLine {
            file: fault.file.display().to_string(),
            offset: fault.offset,
            reason: fault.reason,
        });
        let lost_batches = found.lost_batches.into_iter().map(|lost| LostBatches {
            first: lost.first.0,
            last: lost.last.map(|last| last.0),
            after_id: lost.after_id.0,
            before_id: lost.before_id.map(|id| id.0),
        });
        let lost_messages = found.lost_messages.into_iter().map(|run| LostMessages {
            queue: run.queue,
            group: run.group,
            first_id: run.first.0,
            last_id: run.last.0,
        });
        self.cells.push(Cell {
            name: found.name,
            journal: found.journal,
            intact_batches: found.intact_batches,
            intact_messages: found.intact_messages,
            torn_bytes: found.torn_bytes,
            faults: faults.collect(),
            lost_batches: lost_batches.collect(),
            lost_messages: lost_messages.collect(),
            skipped_records: found.skipped_records,
            recovered_queues: found.recovered_queues,
            originals: found.originals.map(|dir| dir.display().to_string()),
        });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for cell in &self.cells {
            writeln!(f, "{}", printable(&cell.headline()))?;
            cell.details().iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        }
        Ok(())
    }
}

impl Cell {
    fn headline(&self) -> String {
        let verdict = match (&self.originals, self.faults.is_empty()) {
            (Some(_), _) => "repaired",
            (None, true) => "sound",
            (None, false) => "DAMAGED",
        };
        let name = self.name.as_ref().map(|name| format!("cell {name:?}"));
        let name = name.unwrap_or_else(|| format!("journal {}", self.journal));
        let (batches, messages) = (self.intact_batches, self.intact_messages);
        format!("{name}: {verdict}; intact batches: {batches}, intact messages: {messages}")
    }

    fn details(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for FaultLine { file, offset, reason } in &self.faults {
            lines.push(format!("fault: {file} at offset {offset}: {reason}"));
        }
        lines.extend(self.lost_batches.iter().map(LostBatches::describe));
        for LostMessages { queue, group, first_id, last_id } in &self.lost_messages {
            let ids = span("message", "messages", *first_id, *last_id);
            lines.push(format!("lost: {ids} of queue {queue:?}, group {group:?}"));
        }
        if self.name.is_none() && !self.faults.is_empty() {
            lines.push("lost: the record of the cell's name and id".into());
        }
        if self.skipped_records > 0 {
            lines.push(format!("records that depend on what is lost: {}", self.skipped_records));
        }
        for queue in &self.recovered_queues {
            lines.push(format!("queue {queue:?} stands in for one whose records are lost"));
        }
        if !self.faults.is_empty() && lines.len() == self.faults.len() {
            lines.push("nothing is lost".into());
        }
        if self.torn_bytes > 0 {
            lines.push(format!("bytes that a crash left half written: {}", self.torn_bytes));
        }
        lines.extend(self.originals.iter().map(|dir| format!("the originals are in {dir}")));
        lines
    }
}

impl LostBatches {
    fn describe(&self) -> String {
        let batches = match self.last {
            Some(last) => span("batch", "batches", self.first, last),
            None => format!("any batches from {} on", self.first),
        };
        let messages = match self.before_id {
            Some(before) if before <= self.after_id + 1 => "no new message".into(),
            Some(before) => span("message", "messages", self.after_id + 1, before - 1),
            None => format!("any messages after {}", self.after_id),
        };
        format!("lost: {batches}, with {messages}")
    }
}

fn span(one: &str, many: &str, first: u64, last: u64) -> String {
    if first == last { format!("{one} {first}") } else { format!("{many} {first} to {last}") }
}
