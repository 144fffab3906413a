//! Writes the server's frames.
//!
//! Invariant: no name or value can end its line or its frame, in any version.

use std::fmt::Display;
use std::io::Write;

use super::Version;

#[must_use = "a frame needs its end"]
pub(crate) struct FrameWriter<'a> {
    out: &'a mut Vec<u8>,
    version: Version,
}

impl<'a> FrameWriter<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>, version: Version, command: &str) -> Self {
        out.extend_from_slice(command.as_bytes());
        out.push(b'\n');
        Self { out, version }
    }

    pub(crate) fn header(&mut self, name: &str, value: &str) {
        self.escape(name, true);
        self.out.push(b':');
        self.escape(value, false);
        self.out.push(b'\n');
    }

    /// For values of our own that need no escape.
    pub(crate) fn plain(&mut self, name: &str, value: impl Display) {
        // A vector takes every write.
        _ = writeln!(self.out, "{name}:{value}");
    }

    pub(crate) fn end(self) {
        self.out.extend_from_slice(b"\n\0");
    }

    pub(crate) fn end_with(mut self, body: &[u8]) {
        self.plain("content-length", body.len());
        self.out.reserve(body.len() + 2);
        self.out.push(b'\n');
        self.out.extend_from_slice(body);
        self.out.push(0);
    }

    /// 1.0 has no escapes, so there only what would break the line is spelled as in 1.2.
    fn escape(&mut self, text: &str, is_name: bool) {
        let has_escapes = self.version != Version::V1_0;
        for byte in text.bytes() {
            let spelled = match byte {
                b'\n' => "\\n",
                // A client of 1.1 must treat this escape as fatal.
                b'\r' if self.version != Version::V1_1 => "\\r",
                b':' if has_escapes || is_name => "\\c",
                b'\\' if has_escapes => "\\\\",
                0 => "\u{fffd}",
                _ => {
                    self.out.push(byte);
                    continue;
                }
            };
            self.out.extend_from_slice(spelled.as_bytes());
        }
    }
}
