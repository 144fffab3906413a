//! Thins out a log line that would repeat for every message.

use std::hash::Hash;
use std::time::{Duration, Instant};

use foldhash::HashMap;

const QUIET_FOR: Duration = Duration::from_secs(60);
const MAX_KEYS: usize = 4096;

/// When each key was last logged, and how often it has come since.
pub(crate) struct Repeats<K>(HashMap<K, (Instant, u64)>);

impl<K> Default for Repeats<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Eq + Hash> Repeats<K> {
    /// If a line is due: how many events it stands for.
    pub(crate) fn note(&mut self, key: K, now: Instant) -> Option<u64> {
        let Some((logged, count)) = self.0.get_mut(&key) else {
            // Forgetting costs one early line for each key.
            if self.0.len() >= MAX_KEYS {
                self.0.clear();
            }
            self.0.insert(key, (now, 0));
            return Some(1);
        };
        *count += 1;
        (now >= *logged + QUIET_FOR).then(|| {
            *logged = now;
            std::mem::take(count)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_gets_a_line_a_minute_which_counts_those_left_out() {
        let (mut repeats, start) = (Repeats::default(), Instant::now());
        let steps = [
            ("a", 0, Some(1)),
            ("a", 0, None),
            ("b", 1, Some(1)),
            ("a", 59, None),
            ("a", 60, Some(3)),
            ("a", 61, None),
        ];
        for (key, second, expected) in steps {
            let now = start + Duration::from_secs(second);
            assert_eq!(repeats.note(key, now), expected, "{key} at {second}");
        }
    }
}
