//! Reads the text files that people keep their rules and keys in.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_MIB: usize = 16;

/// Without its byte-order mark. No encoding is guessed, since that could change a name.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes)? > MAX_MIB << 20 {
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
