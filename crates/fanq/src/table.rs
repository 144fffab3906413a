//! Lines text up in columns.
//!
//! Invariant: no cell reaches the terminal with a control character in it, or cut short.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::output::printable;

/// A wider cell pushes its own row out, rather than pad every other row.
const WIDEST_COLUMN: usize = 64;

/// The widths of the columns so far, for rows that are printed as they arrive.
pub(crate) struct Columns<const N: usize>([usize; N]);

impl<const N: usize> Columns<N> {
    pub(crate) fn new() -> Self {
        Self([0; N])
    }

    pub(crate) fn fit(&mut self, row: &[impl AsRef<str>; N]) {
        for (width, cell) in self.0.iter_mut().zip(row) {
            *width = printable(cell.as_ref()).width().clamp(*width, WIDEST_COLUMN);
        }
    }

    pub(crate) fn line(&self, row: &[impl AsRef<str>; N]) -> String {
        let mut line = String::new();
        let mut padding = 0;
        for (width, cell) in self.0.iter().zip(row) {
            let cell = printable(cell.as_ref());
            line.extend(std::iter::repeat_n(' ', padding));
            line.push_str(&cell);
            padding = width.saturating_sub(cell.width()) + 2;
        }
        line + "\n"
    }
}

pub(crate) struct Table<const N: usize>(Vec<[String; N]>);

impl<const N: usize> Table<N> {
    pub(crate) fn new(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self([header.map(String::from)].into_iter().chain(rows).collect())
    }
}

impl Table<2> {
    /// One thing, with a row for each of its properties.
    pub(crate) fn properties<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        Self(rows.into_iter().map(|(name, value)| [name.to_owned(), value]).collect())
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut columns = Columns::new();
        self.0.iter().for_each(|row| columns.fit(row));
        self.0.iter().try_for_each(|row| f.write_str(&columns.line(row)))
    }
}

/// Keeps an empty cell from shifting the fields that `awk` sees.
pub(crate) fn or_dash(text: &str) -> String {
    if text.is_empty() { "-" } else { text }.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_what_the_terminal_shows() {
        let rows = [["注文", "wide"], ["a\tb", "\u{1b}[2J\u{9b}\u{202e}"]];
        let table = Table::new(["NAME", "NOTE"], rows.map(|row| row.map(String::from)));
        assert_eq!(
            table.to_string(),
            "NAME  NOTE\n注文  wide\na\\tb  \\u{1b}[2J\\u{9b}\\u{202e}\n"
        );
    }
}
