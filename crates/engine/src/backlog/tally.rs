//! The exact figures of a backlog: what it holds now, by channel, and all that has left it.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use crate::messages::Message;
use crate::messages::class::Label;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Ready for a consumer.
    pub waiting: u64,
    pub leased: u64,
    /// Not due yet, because of a delay or a backoff.
    pub delayed: u64,
    /// Of all three.
    pub bytes: u64,
}

impl Stats {
    /// How many messages there are, in any state.
    pub fn held(self) -> u64 {
        self.waiting + self.leased + self.delayed
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Waiting,
    Leased,
    /// Before its first delivery.
    Delayed,
    /// After a delivery that failed.
    BackingOff,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    stats: Stats,
    /// What `x-max-length-bytes` limits.
    unleased_body_bytes: u64,
    backing_off: u64,
}

impl Counts {
    #[inline]
    fn of(message: &Message<'_>, standing: Standing) -> Self {
        let [waiting, leased, backing_off] =
            [Standing::Waiting, Standing::Leased, Standing::BackingOff]
                .map(|it| u64::from(it == standing));
        let stats = Stats {
            waiting,
            leased,
            delayed: 1 - waiting - leased,
            bytes: message.stored.size.into(),
        };
        Self {
            stats,
            unleased_body_bytes: (1 - leased) * u64::from(message.stored.body_len),
            backing_off,
        }
    }

    #[inline]
    fn exchange(&mut self, less: Self, more: Self) {
        let stats = &mut self.stats;
        stats.waiting = stats.waiting + more.stats.waiting - less.stats.waiting;
        stats.leased = stats.leased + more.stats.leased - less.stats.leased;
        stats.bytes = stats.bytes + more.stats.bytes - less.stats.bytes;
        stats.delayed = stats.delayed + more.stats.delayed - less.stats.delayed;
        self.backing_off = self.backing_off + more.backing_off - less.backing_off;
        self.unleased_body_bytes += more.unleased_body_bytes;
        self.unleased_body_bytes -= less.unleased_body_bytes;
    }
}

/// Invariant: accepted + redriven = waiting + delayed + leased + deleted + dead-lettered + expired
/// + purged + discarded + rescued.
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
    /// Dead letters or unmatched messages that went to a group or an exchange. Always 0 on the live side.
    pub rescued: u64,
}

impl Ledger {
    /// In the order in which a snapshot stores them.
    pub(crate) fn columns(&mut self) -> [&mut u64; 9] {
        [
            &mut self.accepted,
            &mut self.redriven,
            &mut self.delivered,
            &mut self.deleted,
            &mut self.dead_lettered,
            &mut self.expired,
            &mut self.purged,
            &mut self.discarded,
            &mut self.rescued,
        ]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    total: Counts,
    /// Kept in place of its complement, so that a message without a channel is counted only once.
    all_named: Counts,
    /// Only channels that hold messages.
    named: BTreeMap<Arc<str>, Counts>,
}

impl Tally {
    /// `None` means that the message is not a member.
    #[inline(always)]
    pub(super) fn shift(
        &mut self,
        message: &Message<'_>,
        from: Option<Standing>,
        to: Option<Standing>,
    ) {
        let counts =
            |at: Option<Standing>| at.map(|at| Counts::of(message, at)).unwrap_or_default();
        self.exchange(&message.class.channel, counts(from), counts(to));
    }

    #[inline]
    fn exchange(&mut self, channel: &Label, less: Counts, more: Counts) {
        self.total.exchange(less, more);
        if let Some(name) = channel {
            self.exchange_named(name, less, more);
        }
    }

    fn exchange_named(&mut self, name: &Arc<str>, less: Counts, more: Counts) {
        self.all_named.exchange(less, more);
        let counts = self.named.entry(Arc::clone(name)).or_default();
        counts.exchange(less, more);
        if counts.stats == Stats::default() {
            self.named.remove(name);
        }
    }

    pub(super) fn forget(&mut self, channel: &Label) {
        let counts = self.counts(channel.as_deref().unwrap_or_default());
        self.exchange(channel, counts, Counts::default());
    }

    fn counts(&self, channel: &str) -> Counts {
        match channel {
            "" => {
                let mut unnamed = self.total;
                unnamed.exchange(self.all_named, Counts::default());
                unnamed
            }
            name => self.named.get(name).copied().unwrap_or_default(),
        }
    }

    /// The empty name means the messages without a channel.
    pub(crate) fn of(&self, channel: &str) -> Stats {
        self.counts(channel).stats
    }

    /// Whether the channel has a message out, or one that is to be tried again.
    pub(crate) fn is_busy(&self, channel: &str) -> bool {
        let counts = self.counts(channel);
        counts.stats.leased + counts.backing_off > 0
    }

    pub(crate) fn total(&self) -> Stats {
        self.total.stats
    }

    /// The messages that are waiting or delayed, and the bytes of their bodies.
    pub(crate) fn length(&self) -> (u64, u64) {
        (self.total.stats.waiting + self.total.stats.delayed, self.total.unleased_body_bytes)
    }

    pub(crate) fn channel_count(&self) -> usize {
        self.named.len()
    }

    pub(crate) fn channels_after(&self, after: Option<&str>) -> impl Iterator<Item = &Arc<str>> {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.named.range::<str, _>((from, Bound::Unbounded)).map(|(name, _)| name)
    }
}
