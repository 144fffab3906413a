//! JSON written piece by piece, for the busy operations. The caller supplies the punctuation.

pub(crate) struct JsonText(Vec<u8>);

impl JsonText {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// For text that needs no escaping.
    #[inline]
    pub(crate) fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    #[inline]
    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
        // With no early exit this scan is vectorised, and far quicker than escaping byte by byte.
        let special = |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        if text.bytes().fold(false, |found, byte| found | special(byte)) {
            serde_json::to_writer(&mut self.0, text).expect("writing to memory cannot fail");
            self
        } else {
            self.raw("\"").raw(text).raw("\"")
        }
    }

    /// Starts an item or a member: writes a comma, unless it is the first.
    #[inline]
    pub(crate) fn item(&mut self) -> &mut Self {
        if matches!(self.0.last(), Some(b'[' | b'{')) { self } else { self.raw(",") }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    #[cfg(test)]
    pub(crate) fn parsed(&self) -> serde_json::Value {
        serde_json::from_slice(&self.0).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back_as_it_was_written() {
        let texts = ["[", "", "plain", "é\u{1f600}\u{7f}", "\"", "\\", "\n\0\u{1f}", "{"];
        let mut out = JsonText::with_capacity(0);
        out.raw("[");
        for text in texts {
            out.item().string(text);
        }
        assert_eq!(out.raw("]").parsed(), serde_json::json!(texts));
    }
}
