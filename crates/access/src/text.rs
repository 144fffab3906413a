//! Reads the text files that people keep their rules and keys in.

use std::io;
use std::path::Path;

/// Without its byte-order mark. No encoding is guessed, since that could change a name.
pub fn read_text(path: &Path) -> io::Result<String> {
    let text = String::from_utf8(std::fs::read(path)?).map_err(|error| {
        let good = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        let line = good.filter(|&&byte| byte == b'\n').count() + 1;
        let problem = format!("line {line} is not UTF-8; save the file as UTF-8");
        io::Error::new(io::ErrorKind::InvalidData, problem)
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
