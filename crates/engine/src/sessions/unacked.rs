//! The deliveries of one session that have not been settled, by delivery tag.

use std::collections::VecDeque;

use fanq_model::{BacklogId, MessageId, Timestamp};

use super::SubscriberId;

#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    pub(super) tag: u64,
    /// Counts the deliveries to its client, from 1.
    pub(super) number: u64,
    pub(super) backlog: BacklogId,
    pub(super) id: MessageId,
    /// `None` for a get.
    pub(super) subscriber: Option<SubscriberId>,
    pub(super) deadline: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Open,
    /// Settled in a transaction that has not ended.
    Staged,
    /// A gap, left so that settling out of order does not move the rest.
    Gone,
}

#[derive(Debug, Default)]
pub(super) struct Unacked {
    /// In order of tag. The first is never a gap.
    entries: VecDeque<(Held, Status)>,
    gaps: usize,
}

impl Unacked {
    #[inline]
    pub(super) fn push(&mut self, held: Held) {
        self.entries.push_back((held, Status::Open));
    }

    #[inline]
    fn find(&self, tag: u64) -> Option<usize> {
        let guess = usize::try_from(tag.checked_sub(self.entries.front()?.0.tag)?).ok()?;
        match self.entries.get(guess) {
            Some((held, _)) if held.tag == tag => Some(guess),
            _ => self.entries.binary_search_by_key(&tag, |(held, _)| held.tag).ok(),
        }
    }

    #[inline]
    pub(super) fn is_open(&self, tag: u64) -> bool {
        self.find(tag).is_some_and(|at| self.entries[at].1 == Status::Open)
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &Held> {
        self.entries.iter().filter(|(_, status)| *status == Status::Open).map(|(held, _)| held)
    }

    pub(super) fn messages_mut(&mut self) -> impl Iterator<Item = (BacklogId, &mut MessageId)> {
        self.entries.iter_mut().map(|(held, _)| (held.backlog, &mut held.id))
    }

    /// With those that a transaction has yet to settle.
    pub(super) fn held(&self) -> usize {
        self.entries.len() - self.gaps
    }

    pub(super) fn open_up_to(&self, last: u64) -> Vec<u64> {
        self.open().map(|held| held.tag).take_while(|&tag| tag <= last).collect()
    }

    /// The tags of those that came after the client's delivery with this number.
    pub(super) fn tags_after(&self, number: u64) -> Vec<u64> {
        let first = self.entries.partition_point(|(held, _)| held.number <= number);
        self.entries.range(first..).map(|(held, _)| held.tag).collect()
    }

    pub(super) fn stage(&mut self, tag: u64) {
        if let Some(at) = self.find(tag) {
            self.entries[at].1 = Status::Staged;
        }
    }

    pub(super) fn unstage(&mut self) {
        let staged = self.entries.iter_mut().filter(|(_, status)| *status == Status::Staged);
        staged.for_each(|(_, status)| *status = Status::Open);
    }

    #[inline]
    pub(super) fn take(&mut self, tag: u64) -> Option<Held> {
        let at = self.find(tag)?;
        let (held, status) = &mut self.entries[at];
        let held = (std::mem::replace(status, Status::Gone) != Status::Gone).then_some(*held)?;
        self.gaps += 1;
        while self.entries.pop_front_if(|(_, status)| *status == Status::Gone).is_some() {
            self.gaps -= 1;
        }
        if self.gaps > self.entries.len() / 2 + 32 {
            self.entries.retain(|(_, status)| *status != Status::Gone);
            self.gaps = 0;
        }
        Some(held)
    }
}
