//! The exact figures of a backlog: what it holds now, by channel, and all that has left it.

use fanq_model::MessageId;
use foldhash::HashMap;

use crate::backlog::{BTreeSet, IdSet};
use crate::messages::name::Name;
use crate::messages::{Message, Messages};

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

impl Standing {
    const ALL: [Self; 4] = [Self::Waiting, Self::Leased, Self::Delayed, Self::BackingOff];
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    stats: Stats,
    /// What `x-max-length-bytes` limits.
    unleased_body_bytes: u64,
    body_bytes: u64,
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
            body_bytes: message.stored.body_len.into(),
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
        self.body_bytes = self.body_bytes + more.body_bytes - less.body_bytes;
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
    /// The erased too, and those moved to another queue.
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

/// Some kinds among the ledger's deliveries. They are not stored.
#[derive(Debug, Default)]
pub(crate) struct Deliveries {
    pub(crate) repeated: u64,
    pub(crate) without_ack: u64,
    /// To a poll, to a get, or without an acknowledgement.
    pub(crate) not_pushed: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    total: Counts,
    /// `None` until a message with a channel comes.
    named: Option<Box<Named>>,
}

#[derive(Debug, Default)]
struct Named {
    /// Kept in place of its complement, so that a message without a channel is counted only once.
    all: Counts,
    /// The members that founded their channels, by standing. They are counted when asked for.
    founders: [IdSet; 4],
    /// The others, for the channels that hold any.
    others: HashMap<Name, Counts>,
    channel_count: usize,
}

impl Named {
    fn founder_standing(&self, name: &Name) -> Option<Standing> {
        Standing::ALL
            .into_iter()
            .find(|&standing| self.founders[standing as usize].contains(name.founder()))
    }

    fn holds(&self, name: &Name) -> bool {
        self.others.contains_key(name) || self.founder_standing(name).is_some()
    }

    fn counts(&self, name: &Name, messages: &Messages) -> Counts {
        let mut counts = self.others.get(name).copied().unwrap_or_default();
        if let Some(standing) = self.founder_standing(name) {
            counts
                .exchange(Counts::default(), Counts::of(&messages.held(name.founder()), standing));
        }
        counts
    }

    fn shift(
        &mut self,
        name: &Name,
        id: MessageId,
        [from, to]: [Option<Standing>; 2],
        [less, more]: [Counts; 2],
    ) {
        self.all.exchange(less, more);
        self.channel_count += usize::from(from.is_none() && !self.holds(name));
        if id == name.founder() {
            from.into_iter().for_each(|from| _ = self.founders[from as usize].remove(id));
            to.into_iter().for_each(|to| _ = self.founders[to as usize].insert(id));
        } else {
            let counts = self.others.entry(name.clone()).or_default();
            counts.exchange(less, more);
            if counts.stats == Stats::default() {
                self.others.remove(name);
            }
        }
        self.channel_count -= usize::from(to.is_none() && !self.holds(name));
    }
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
        self.total.exchange(counts(from), counts(to));
        if let Some(name) = &message.class.channel {
            self.named.get_or_insert_default().shift(
                name,
                message.id,
                [from, to],
                [counts(from), counts(to)],
            );
        }
    }

    pub(super) fn forget(&mut self, channel: &str, messages: &Messages) {
        let counts = self.counts(channel, messages);
        self.total.exchange(counts, Counts::default());
        if let (Some(named), Some(name)) =
            (&mut self.named, messages.classes.channels.get(channel.as_bytes()))
        {
            named.all.exchange(counts, Counts::default());
            named.channel_count -= usize::from(named.holds(name));
            named.others.remove(name);
            named.founders.iter_mut().for_each(|ids| _ = ids.remove(name.founder()));
        }
    }

    fn counts(&self, channel: &str, messages: &Messages) -> Counts {
        if channel.is_empty() {
            let mut unnamed = self.total;
            self.named.iter().for_each(|named| unnamed.exchange(named.all, Counts::default()));
            return unnamed;
        }
        let name = messages.classes.channels.get(channel.as_bytes());
        self.named
            .as_ref()
            .zip(name)
            .map(|(named, name)| named.counts(name, messages))
            .unwrap_or_default()
    }

    /// The empty name means the messages without a channel.
    pub(crate) fn of(&self, channel: &str, messages: &Messages) -> Stats {
        self.counts(channel, messages).stats
    }

    /// Whether the channel has a message out, or one that is to be tried again.
    pub(crate) fn is_busy(&self, channel: &Name) -> bool {
        self.named.as_ref().is_some_and(|named| {
            named
                .others
                .get(channel)
                .is_some_and(|counts| counts.stats.leased + counts.backing_off > 0)
                || matches!(
                    named.founder_standing(channel),
                    Some(Standing::Leased | Standing::BackingOff)
                )
        })
    }

    pub(crate) fn total(&self) -> Stats {
        self.total.stats
    }

    /// The messages that are waiting or delayed, and the bytes of their bodies.
    pub(crate) fn length(&self) -> (u64, u64) {
        (self.total.stats.waiting + self.total.stats.delayed, self.total.unleased_body_bytes)
    }

    pub(crate) fn body_bytes(&self) -> u64 {
        self.total.body_bytes
    }

    pub(crate) fn channel_count(&self) -> usize {
        self.named.as_ref().map_or(0, |named| named.channel_count)
    }

    /// The first `limit` in order. It picks from the cell's sorted names, or sorts its own,
    /// whichever looks at fewer.
    pub(crate) fn channels_after<'a>(
        &'a self,
        after: &str,
        limit: usize,
        messages: &'a Messages,
    ) -> Vec<&'a Name> {
        let (Some(named), all) = (&self.named, &messages.classes.channels) else {
            return Vec::new();
        };
        if named.channel_count.saturating_pow(2) > all.len().saturating_mul(limit) {
            return all.after(after).filter(|name| named.holds(name)).take(limit).collect();
        }
        let founded = named
            .founders
            .iter()
            .flat_map(IdSet::iter)
            .filter_map(|id| messages.held(id).class.channel.as_ref());
        let later =
            founded.chain(named.others.keys()).filter(|name| name.as_bytes() > after.as_bytes());
        BTreeSet::from_iter(later).into_iter().take(limit).collect()
    }
}
