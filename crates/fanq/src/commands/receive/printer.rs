//! Prints messages as they arrive, one to a line.

use anyhow::Result;
use fanq_client::types::Message;

use crate::output::{Format, print_counting};
use crate::table::Columns;

const HEADER: [&str; 5] = ["ID", "DELIVERIES", "CHANNEL", "ATTRIBUTES", "CONTENT"];

pub(super) struct Printer {
    format: Format,
    with_receipts: bool,
    columns: Columns<5>,
    has_header: bool,
}

impl Printer {
    pub(super) fn new(format: Format, with_receipts: bool) -> Self {
        let mut columns = Columns::new();
        columns.fit(&HEADER);
        Self { format, with_receipts, columns, has_header: false }
    }

    /// Returns how many of the messages were written in full, and why the rest were not.
    pub(super) fn print(&mut self, messages: &mut [Message]) -> (usize, Result<()>) {
        let (mut text, mut ends) = (Vec::new(), Vec::with_capacity(messages.len()));
        if self.format == Format::Table {
            let rows = Vec::from_iter(messages.iter().map(row));
            rows.iter().for_each(|row| self.columns.fit(row));
            if !rows.is_empty() && !std::mem::replace(&mut self.has_header, true) {
                text.extend(self.columns.line(&HEADER).bytes());
            }
            for row in rows {
                text.extend(self.columns.line(&row).bytes());
                ends.push(text.len());
            }
        } else {
            for message in messages {
                let hidden = message.receipt.take_if(|_| !self.with_receipts);
                message.visible_after = None;
                serde_json::to_writer(&mut text, message).expect("a message has only text as keys");
                message.receipt = message.receipt.take().or(hidden);
                text.push(b'\n');
                ends.push(text.len());
            }
        }
        let (written, outcome) = print_counting(&text);
        (ends.partition_point(|&end| end <= written), outcome.map_err(Into::into))
    }
}

fn row(message: &Message) -> [String; 5] {
    let [id, _, deliveries, channel, attributes, content] = crate::commands::peek::row(message);
    [id, deliveries, channel, attributes, content]
}
