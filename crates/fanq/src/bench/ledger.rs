//! Accounts for every message of a run, whatever protocol carries it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use serde::Serialize;

pub(super) struct Ledger {
    total: u64,
    copies: u64,
    claimed: AtomicU64,
    confirmed: AtomicU64,
    deleted: AtomicU64,
    duplicated: AtomicU64,
    corrupted: AtomicU64,
    misdelivered: AtomicU64,
    /// One bit for each sequence number, for one copy after another.
    arrived: Vec<AtomicU64>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub(super) struct Faults {
    pub(super) lost: u64,
    pub(super) duplicated: u64,
    pub(super) corrupted: u64,
    pub(super) misdelivered: u64,
}

impl Ledger {
    pub(super) fn new(total: u64, copies: u64) -> Self {
        Self {
            total,
            copies,
            claimed: AtomicU64::new(0),
            confirmed: AtomicU64::new(0),
            deleted: AtomicU64::new(0),
            duplicated: AtomicU64::new(0),
            corrupted: AtomicU64::new(0),
            misdelivered: AtomicU64::new(0),
            arrived: (0..(total * copies).div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    pub(super) fn copies(&self) -> u64 {
        self.copies
    }

    /// The next sequence numbers to publish, while any are left.
    pub(super) fn claim(&self, count: u64) -> Option<Range<u64>> {
        let start = self.claimed.fetch_add(count, Relaxed);
        (start < self.total).then(|| start..self.total.min(start + count))
    }

    pub(super) fn confirm(&self, count: u64) {
        self.confirmed.fetch_add(count, Release);
    }

    /// `None` stands for a body that is not one of ours.
    pub(super) fn arrive(&self, copy: u64, sequence: Option<u64>) {
        let Some(sequence) = sequence.filter(|&sequence| sequence < self.total) else {
            self.corrupted.fetch_add(1, Relaxed);
            return;
        };
        let place = copy * self.total + sequence;
        let bit = 1 << (place % 64);
        if self.arrived[(place / 64) as usize].fetch_or(bit, Relaxed) & bit != 0 {
            self.duplicated.fetch_add(1, Relaxed);
        }
    }

    /// Messages that reached a consumer or a queue that they were not meant for.
    pub(super) fn misdeliver(&self, count: u64) {
        self.misdelivered.fetch_add(count, Relaxed);
    }

    pub(super) fn delete(&self, count: u64) {
        self.deleted.fetch_add(count, Relaxed);
    }

    pub(super) fn confirmed(&self) -> u64 {
        self.confirmed.load(Acquire)
    }

    pub(super) fn deleted(&self) -> u64 {
        self.deleted.load(Relaxed)
    }

    pub(super) fn is_all_confirmed(&self) -> bool {
        self.confirmed() == self.total
    }

    /// The verdict, once the consumers have found the queue empty.
    pub(super) fn faults(&self) -> Faults {
        let arrived = self.arrived.iter().map(|word| u64::from(word.load(Relaxed).count_ones()));
        Faults {
            lost: self.total * self.copies - arrived.sum::<u64>(),
            duplicated: self.duplicated.load(Relaxed),
            corrupted: self.corrupted.load(Relaxed),
            misdelivered: self.misdelivered.load(Relaxed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duplicate_does_not_make_up_for_a_loss() {
        let ledger = Ledger::new(70, 2);
        (0..70).for_each(|sequence| ledger.arrive(0, Some(sequence)));
        (0..69).chain([65, 70]).for_each(|sequence| ledger.arrive(1, Some(sequence)));
        ledger.arrive(0, None);
        assert_eq!(
            ledger.faults(),
            Faults { lost: 1, duplicated: 1, corrupted: 2, misdelivered: 0 }
        );
    }

    #[test]
    fn claims_cover_each_number_once() {
        let ledger = Ledger::new(250, 1);
        let claims: Vec<_> = std::iter::from_fn(|| ledger.claim(100)).collect();
        assert_eq!(claims, [0..100, 100..200, 200..250]);
    }
}
