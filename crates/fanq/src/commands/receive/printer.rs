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
    receipt_columns: Columns<6>,
    has_header: bool,
}

impl Printer {
    pub(super) fn new(format: Format, with_receipts: bool) -> Self {
        let (columns, receipt_columns) = (Columns::new(), Columns::new());
        Self { format, with_receipts, columns, receipt_columns, has_header: false }
    }

    /// Returns how many of the messages were written in full, and why the rest were not.
    pub(super) fn print(&mut self, messages: &mut [Message]) -> (usize, Result<()>) {
        let (mut text, mut ends) = (Vec::new(), Vec::with_capacity(messages.len()));
        if self.format == Format::Table {
            let is_first = !messages.is_empty() && !std::mem::replace(&mut self.has_header, true);
            let (header, rows) = if self.with_receipts {
                let header = with_receipt(HEADER, "RECEIPT");
                let row =
                    |it: &Message| with_receipt(row(it), it.receipt.clone().unwrap_or_default());
                lines(&mut self.receipt_columns, header, messages.iter().map(row))
            } else {
                lines(&mut self.columns, HEADER, messages.iter().map(row))
            };
            if is_first {
                text.extend(header.bytes());
            }
            for row in rows {
                text.extend(row.bytes());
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

/// The header and the rows, in columns that have grown to fit them all.
fn lines<const N: usize>(
    columns: &mut Columns<N>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> (String, Vec<String>) {
    let rows = Vec::from_iter(rows);
    columns.fit(&header);
    rows.iter().for_each(|row| columns.fit(row));
    (columns.line(&header), rows.iter().map(|row| columns.line(row)).collect())
}

/// The content stays last, since it can be of any length.
fn with_receipt<T>([id, deliveries, channel, attributes, content]: [T; 5], receipt: T) -> [T; 6] {
    [id, deliveries, channel, attributes, receipt, content]
}

fn row(message: &Message) -> [String; 5] {
    let [id, _, deliveries, channel, attributes, content] = crate::commands::peek::row(message);
    [id, deliveries, channel, attributes, content]
}
