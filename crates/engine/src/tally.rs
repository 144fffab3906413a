//! The exact figures of a backlog: what it holds now, by channel, and all that has left it.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use crate::class::Label;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub waiting: u64,
    pub leased: u64,
    /// Of both.
    pub bytes: u64,
}

impl Stats {
    fn is_empty(&self) -> bool {
        self.waiting == 0 && self.leased == 0
    }

    fn subtract(&mut self, part: Self) {
        self.waiting -= part.waiting;
        self.leased -= part.leased;
        self.bytes -= part.bytes;
    }
}

/// Invariant: accepted + redriven = waiting + leased + deleted + dead-lettered + expired + purged
/// + discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub accepted: u64,
    pub redriven: u64,
    /// Deliveries, which are not part of the balance.
    pub delivered: u64,
    pub deleted: u64,
    pub dead_lettered: u64,
    pub expired: u64,
    pub purged: u64,
    pub discarded: u64,
}

impl Ledger {
    /// In the order in which a snapshot stores them.
    pub(crate) fn columns(&mut self) -> [&mut u64; 8] {
        [
            &mut self.accepted,
            &mut self.redriven,
            &mut self.delivered,
            &mut self.deleted,
            &mut self.dead_lettered,
            &mut self.expired,
            &mut self.purged,
            &mut self.discarded,
        ]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) total: Stats,
    unnamed: Stats,
    /// Only channels that hold messages.
    named: BTreeMap<Arc<str>, Stats>,
}

impl Tally {
    #[inline]
    pub(crate) fn change(&mut self, channel: &Label, change: impl Fn(&mut Stats)) {
        change(&mut self.total);
        let Some(name) = channel else { return change(&mut self.unnamed) };
        let stats = self.named.entry(Arc::clone(name)).or_default();
        change(stats);
        if stats.is_empty() {
            self.named.remove(name);
        }
    }

    pub(crate) fn forget(&mut self, channel: &Label) {
        let stats = self.of(channel.as_deref().unwrap_or_default());
        self.change(channel, |whole| whole.subtract(stats));
    }

    /// The empty name means the messages without a channel.
    pub(crate) fn of(&self, channel: &str) -> Stats {
        match channel {
            "" => self.unnamed,
            name => self.named.get(name).copied().unwrap_or_default(),
        }
    }

    pub(crate) fn channel_count(&self) -> usize {
        self.named.len()
    }

    pub(crate) fn channels_after(&self, after: Option<&str>) -> impl Iterator<Item = &Arc<str>> {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.named.range::<str, _>((from, Bound::Unbounded)).map(|(name, _)| name)
    }
}
