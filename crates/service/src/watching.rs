//! Lets a client ask how far one of its long operations has come, under a name that it chose.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use fanq_access::Caller;
use fanq_broker::{Headway, Progress};
use parking_lot::Mutex;

use crate::Service;

/// The user, and the name.
type Key = (Option<String>, String);

/// An entry ends with its operation.
#[derive(Default)]
pub(crate) struct Watched(Mutex<HashMap<Key, Weak<Progress>>>);

impl Service {
    /// To pass to an operation. Without a name, nobody can ask.
    pub fn watch(&self, caller: &Caller, name: Option<String>) -> Arc<Progress> {
        let progress = Arc::default();
        if let Some(name) = name {
            let mut all = self.watched.0.lock();
            all.retain(|_, other| other.strong_count() > 0);
            all.insert((caller.name().map(Into::into), name), Arc::downgrade(&progress));
        }
        progress
    }

    /// `None` before the operation has begun, and after it has ended.
    pub fn headway(&self, caller: &Caller, name: &str) -> Option<Headway> {
        let key = (caller.name().map(Into::into), name.into());
        Some(self.watched.0.lock().get(&key)?.upgrade()?.get())
    }
}
