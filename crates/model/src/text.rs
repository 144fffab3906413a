//! Reads text as people save it, and shows their text back to them safely.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_MIB: u64 = 16;
/// What web pages, word processors and joined files leave in a line.
const LOOKALIKES: [(&[char], &str); 3] = [
    (&['\u{a0}'], "; the line has a no-break space, so type a plain one"),
    (&['“', '”', '„', '‘', '’'], "; the line has a curly quote, so type a straight one"),
    (&['\u{feff}'], "; the line has a byte-order mark, which is invisible, so type the line again"),
];

pub fn read_text(path: &Path) -> io::Result<String> {
    read_text_from(File::open(path)?)
}

/// Without its byte-order mark. No encoding is guessed, since that could change a name.
pub fn read_text_from(source: impl Read) -> io::Result<String> {
    let mut bounded = source.take((MAX_MIB << 20) + 1);
    match (io::read_to_string(&mut bounded), bounded.limit()) {
        (_, 0) => Err(io::Error::other(format!(
            "it is over the limit of {MAX_MIB} MiB; check that it is the right file"
        ))),
        (Err(cause), _) if cause.kind() == io::ErrorKind::InvalidData => {
            Err(io::Error::other("it is not UTF-8; save the file as UTF-8"))
        }
        (text, _) => Ok(text?.trim_start_matches('\u{feff}').into()),
    }
}

/// A client's text as an error repeats it: escaped, and cut short.
pub fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 120;
    match text.char_indices().nth(MAX_CHARS) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// As in "1 message" and "2 messages".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// To follow a parser's complaint about the line of `text` that holds `offset`. Mostly empty.
pub fn lookalike_advice(text: &str, offset: usize) -> &'static str {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let line = [before.rsplit('\n').next(), after.lines().next()];
    let has = |characters| line.into_iter().flatten().any(|part| part.contains(characters));
    LOOKALIKES.iter().find(|(characters, _)| has(*characters)).map_or("", |(_, advice)| advice)
}

/// A name as it must be typed, so that a hint can be pasted.
pub fn shell_word(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-/:".contains(c));
    if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}
