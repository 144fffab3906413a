//! The process's one budget for the bytes of messages that are in memory, and the waiting for it.
//!
//! Invariant: nobody waits for ever. Each use has a share of its own, so consumers that are slow
//! stop no publisher, and in each share one holder at a time may overdraw, so half-received messages
//! cannot all wait for each other and a message larger than the share still passes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::{Mutex, Notify, OwnedMutexGuard};
use tokio::time::{Instant, sleep, sleep_until};

/// A connection may hold this much without waiting, as its socket's buffers do, so that small
/// messages flow on while large ones queue.
pub(crate) const SMALL_BYTES: usize = 64 * 1024;
/// For a client that has stopped sending or reading, while others wait for what it holds.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Memory {
    budget: usize,
    /// Messages that are still arriving, and those of open transactions.
    pub receiving: Share,
    pub unsynced: Share,
    /// Messages that are being read for clients, or are on their way to a socket.
    pub sending: Share,
    /// Recent batches and what was read ahead. These give way, and never wait.
    pub cached: Share,
}

impl Memory {
    pub fn new(budget: usize) -> Self {
        let share = |eighths, small_bytes| {
            let limit = budget / 8 * eighths;
            Share(Arc::new(Account { limit, small_bytes, ..Account::default() }))
        };
        Self {
            budget,
            receiving: share(2, SMALL_BYTES),
            // On their way to the disk these bytes exist two or three times.
            unsynced: share(1, 0),
            sending: share(3, SMALL_BYTES),
            cached: share(2, 0),
        }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn shares(&self) -> [(&'static str, &Share); 4] {
        let Self { receiving, unsynced, sending, cached, .. } = self;
        [("receiving", receiving), ("unsynced", unsynced), ("sending", sending), ("cached", cached)]
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(1 << 30)
    }
}

#[derive(Debug, Default)]
struct Account {
    limit: usize,
    small_bytes: usize,
    used: AtomicUsize,
    waiting: AtomicUsize,
    /// Keeps those that wait in order. Only its holder listens to `freed`.
    line: Mutex<()>,
    freed: Notify,
    overdraft: Arc<Mutex<()>>,
}

#[derive(Clone, Debug)]
pub struct Share(Arc<Account>);

impl Share {
    /// Of no bytes yet.
    pub fn charge(&self) -> Charge {
        Charge { share: self.clone(), bytes: 0, overdraft: None }
    }

    pub fn used(&self) -> usize {
        self.0.used.load(SeqCst)
    }

    pub fn waiting(&self) -> usize {
        self.0.waiting.load(SeqCst)
    }

    pub(crate) fn room(&self) -> usize {
        self.0.limit.saturating_sub(self.used())
    }

    pub(crate) fn is_short(&self) -> bool {
        self.waiting() > 0 || self.room() == 0
    }
}

/// Bytes of a share, which go back when it is dropped.
#[derive(Debug)]
pub struct Charge {
    share: Share,
    bytes: usize,
    /// With the time of its holder's latest progress.
    overdraft: Option<(OwnedMutexGuard<()>, Instant)>,
}

impl Charge {
    /// For bytes that exist already. Shrinking passes the right to overdraw on.
    pub fn set(&mut self, bytes: usize) {
        let account = &self.share.0;
        if bytes > self.bytes {
            account.used.fetch_add(bytes - self.bytes, SeqCst);
            self.note_progress();
        } else if bytes < self.bytes {
            account.used.fetch_sub(self.bytes - bytes, SeqCst);
            self.overdraft = None;
            if account.waiting.load(SeqCst) > 0 {
                account.freed.notify_one();
            }
        }
        self.bytes = bytes;
    }

    /// As `resize`, if that needs no wait.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let is_free = bytes <= self.bytes.max(self.share.0.small_bytes) || self.overdraft.is_some();
        if is_free {
            self.set(bytes);
        }
        is_free || (self.share.waiting() == 0 && self.grow_within_limit(bytes))
    }

    /// Waits its turn for room. It may be cancelled.
    pub async fn resize(&mut self, bytes: usize) {
        if self.try_resize(bytes) {
            return;
        }
        let account = Arc::clone(&self.share.0);
        let _waiting = Waiting::begin(&account);
        let _first = account.line.lock().await;
        while !self.grow_within_limit(bytes) {
            tokio::select! {
                biased;
                () = account.freed.notified() => {}
                overdraft = Arc::clone(&account.overdraft).lock_owned() => {
                    self.overdraft = Some((overdraft, Instant::now()));
                    return self.set(bytes);
                }
            }
        }
    }

    fn grow_within_limit(&mut self, bytes: usize) -> bool {
        let Account { used, limit, .. } = &*self.share.0;
        let grown = |used: usize| Some(used + (bytes - self.bytes)).filter(|sum| sum <= limit);
        let fits = used.fetch_update(SeqCst, SeqCst, grown).is_ok();
        if fits {
            self.bytes = bytes;
        }
        fits
    }

    /// Takes over another charge of the same share.
    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
        self.overdraft = self.overdraft.take().or(other.overdraft.take());
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.bytes > 0 && self.share.waiting() > 0
    }

    /// Growing is progress too.
    pub fn note_progress(&mut self) {
        self.overdraft.iter_mut().for_each(|(_, since)| *since = Instant::now());
    }

    /// Resolves once its holder has kept the others waiting for too long without progress. Only one
    /// that overdraws can do that, since they would otherwise overdraw in its place.
    pub async fn overstayed(&self) {
        let Some((_, since)) = self.overdraft else { return std::future::pending().await };
        sleep_until(since + STALL_TIMEOUT).await;
        while !self.is_wanted() {
            sleep(STALL_TIMEOUT / 30).await;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

struct Waiting<'a>(&'a Account);

impl<'a> Waiting<'a> {
    fn begin(account: &'a Account) -> Self {
        account.waiting.fetch_add(1, SeqCst);
        Self(account)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, SeqCst);
    }
}

/// Bytes that stay charged for as long as any part of them is in use.
pub fn charged(bytes: Vec<u8>, charge: Charge) -> bytes::Bytes {
    struct Charged(Vec<u8>, #[expect(dead_code, reason = "held to be dropped")] Charge);
    impl AsRef<[u8]> for Charged {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    bytes::Bytes::from_owner(Charged(bytes, charge))
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    const MIB: usize = 1 << 20;

    fn is_done(future: std::pin::Pin<&mut impl Future>) -> bool {
        future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn one_holder_overdraws_and_the_next_waits_for_it_but_not_a_small_one() {
        let share = Memory::new(4 * MIB).receiving;
        let [mut within, mut over, mut next, mut small] = [(); 4].map(|()| share.charge());
        assert!(is_done(pin!(within.resize(MIB))));
        assert!(is_done(pin!(over.resize(MIB))) && over.try_resize(9 * MIB));
        let mut waiting = pin!(next.resize(MIB));
        assert!(!is_done(waiting.as_mut()));
        assert!(small.try_resize(SMALL_BYTES) && !small.try_resize(SMALL_BYTES + 1));
        assert_eq!((share.used(), share.waiting()), (10 * MIB + SMALL_BYTES, 1));

        drop(over);
        assert!(is_done(waiting));
        assert_eq!((share.used(), share.waiting()), (2 * MIB + SMALL_BYTES, 0));
    }
}
