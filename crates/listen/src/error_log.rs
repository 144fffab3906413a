//! Logs what clients were refused, at a bounded rate, so that one in a loop cannot fill the disk.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(10);
/// Less than the whole, so that one user's errors do not hide another's.
const MAX_LINES_PER_USER: u32 = 10;
const MAX_LINES: u32 = 100;

static BUDGET: Mutex<Budget> = Mutex::new(Budget::new());

struct Budget {
    window_end: Option<Instant>,
    lines_by_user: BTreeMap<String, u32>,
    suppressed: u64,
}

impl Budget {
    const fn new() -> Self {
        Self { window_end: None, lines_by_user: BTreeMap::new(), suppressed: 0 }
    }

    /// If a line may be written: how many were left out since the last.
    fn take(&mut self, user: &str, now: Instant) -> Option<u64> {
        if self.window_end.is_none_or(|end| end <= now) {
            self.window_end = Some(now + WINDOW);
            self.lines_by_user.clear();
        }
        let own = self.lines_by_user.get(user).copied().unwrap_or_default();
        if own == MAX_LINES_PER_USER || self.lines_by_user.values().sum::<u32>() == MAX_LINES {
            self.suppressed += 1;
            return None;
        }
        self.lines_by_user.insert(user.into(), own + 1);
        Some(std::mem::take(&mut self.suppressed))
    }
}

/// Who is at the other end of a connection. The user and the cell are empty before the handshake ends.
#[derive(Clone, Debug)]
pub struct ErrorLog {
    pub peer: SocketAddr,
    pub user: String,
    pub vhost: String,
}

impl ErrorLog {
    pub fn new(peer: SocketAddr) -> Self {
        Self { peer, user: String::new(), vhost: String::new() }
    }

    pub fn closing(&self, what: &str, channel: Option<u16>, why: &dyn Display) {
        let Self { peer, user, vhost } = self;
        let Some(suppressed) = BUDGET.lock().take(user, Instant::now()) else { return };
        let (why, suppressed) = (why.to_string(), (suppressed > 0).then_some(suppressed));
        tracing::warn!(%peer, user, vhost, channel, why, suppressed, "closing {what}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_user_cannot_use_up_the_lines_and_what_is_left_out_is_counted() {
        let (mut budget, now) = (Budget::new(), Instant::now());
        assert_eq!((0..25).filter_map(|_| budget.take("ann", now)).count(), 10);
        assert_eq!(budget.take("bob", now), Some(15));
        assert_eq!((0..200).filter_map(|user| budget.take(&user.to_string(), now)).count(), 89);
        assert_eq!(budget.take("ann", now + WINDOW), Some(111));
    }
}
