//! What is wrong with a file, and where.

/// It displays as one line, which reads well after a file's name and a comma.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Mistake {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// A mistake whose line is yet to be counted, since only one is ever shown.
pub(crate) struct Flaw {
    pub(crate) offset: usize,
    pub(crate) message: String,
}

pub(crate) type Checked<T> = Result<T, Flaw>;

impl Flaw {
    pub(crate) fn locate(self, text: &str) -> Mistake {
        let line = text.bytes().take(self.offset).filter(|&byte| byte == b'\n').count() + 1;
        Mistake(format!("line {line}: {}", self.message))
    }
}

/// Where a table and its keys are, for mistakes that only the server's state reveals.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub(crate) table: usize,
    pub(crate) keys: Vec<(&'static str, usize)>,
}

impl Place {
    pub(crate) fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|(given, _)| *given == key)
    }

    pub(crate) fn flaw(&self, message: String) -> Flaw {
        Flaw { offset: self.table, message }
    }

    /// At the table, if the key was left out.
    pub(crate) fn flaw_at(&self, key: &str, message: String) -> Flaw {
        let given = self.keys.iter().find(|(given, _)| *given == key);
        Flaw { offset: given.map_or(self.table, |&(_, offset)| offset), message }
    }
}
