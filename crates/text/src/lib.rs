//! Reads text as people save it, and finds the characters and the names that only look right.

mod near_miss;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use near_miss::Selecting;

const MAX_MIB: usize = 16;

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
    let mut bytes = Vec::new();
    if source.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes)? > MAX_MIB << 20 {
        let problem =
            format!("it is over the limit of {MAX_MIB} MiB; check that it is the right file");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let good = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        let line = good.filter(|&&byte| byte == b'\n').count() + 1;
        let problem = format!("line {line} is not UTF-8; save the file as UTF-8");
        io::Error::new(io::ErrorKind::InvalidData, problem)
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// To follow a parser's complaint about the line of `text` that holds `offset`. Mostly empty.
pub fn lookalike_advice(text: &str, offset: usize) -> &'static str {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let line = [before.rsplit('\n').next(), after.lines().next()];
    let has = |characters| line.into_iter().flatten().any(|part| part.contains(characters));
    LOOKALIKES.iter().find(|(characters, _)| has(*characters)).map_or("", |(_, advice)| advice)
}
