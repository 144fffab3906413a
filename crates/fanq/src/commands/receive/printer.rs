//! Prints messages as they arrive, one to a line.

use anyhow::Result;
use fanq_client::types::Message;

use crate::output::{Format, print};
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
    pub(super) fn print(&mut self, messages: &[Message]) -> (usize, Result<()>) {
        if self.format == Format::Table {
            messages.iter().for_each(|message| self.columns.fit(&row(message)));
        }
        for (printed, message) in messages.iter().enumerate() {
            if let Err(error) = self.print_one(message) {
                return (printed, Err(error));
            }
        }
        (messages.len(), Ok(()))
    }

    fn print_one(&mut self, message: &Message) -> Result<()> {
        let line = match self.format {
            Format::Json => {
                let receipt = message.receipt.clone().filter(|_| self.with_receipts);
                serde_json::to_string(&Message { receipt, visible_after: None, ..message.clone() })?
                    + "\n"
            }
            Format::Table => {
                if !std::mem::replace(&mut self.has_header, true) {
                    print(&self.columns.line(&HEADER))?;
                }
                self.columns.line(&row(message))
            }
        };
        Ok(print(&line)?)
    }
}

fn row(message: &Message) -> [String; 5] {
    let [id, _, deliveries, channel, attributes, content] = crate::commands::peek::row(message);
    [id, deliveries, channel, attributes, content]
}
