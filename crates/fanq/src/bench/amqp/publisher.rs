//! Publishes a run's messages, with a window of unconfirmed ones.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use fanq_amqp::wire::{FrameKind, Method, write_content};

use super::Options;
use super::link::{CHANNEL, Link, method_of};
use super::scenario::{Route, properties};
use super::schedule::Schedule;
use crate::bench::Run;

/// Lets the broker start on a large window before all of it is made.
const WRITE_BYTES: usize = 128 * 1024;

/// Of several publishers, each takes every nth message from `first` on.
pub(super) fn publish(
    mut link: Link,
    first: u64,
    route: &Route,
    options: &Options,
    schedule: &Schedule,
    run: &Run,
) -> Result<()> {
    let Route { exchange, kinds, filler, .. } = route;
    let method_for = |key| {
        let mut method = Vec::new();
        Method::BasicPublish { exchange, key, mandatory: false, immediate: false }
            .write(&mut method, CHANNEL);
        method
    };
    let methods = Vec::from_iter(kinds.iter().map(|(key, _)| method_for(key)));
    let filler = filler.as_ref().map(|(key, body)| (method_for(key), body));
    let mut confirms =
        Confirms { per_message: 1 + u64::from(filler.is_some()), ..Confirms::default() };
    let mut body = Vec::new();
    let mut sent = 0;
    let settle = |confirms: &mut Confirms, link: &mut Link, sent| match options.transactions {
        true => confirms.commit(link, sent, run),
        false => confirms.wait(link, sent, run),
    };
    for sequence in (first..run.workload.messages).step_by(options.publishers as usize) {
        while sent - confirms.count() >= options.window {
            settle(&mut confirms, &mut link, sent)?;
        }
        sent += 1;
        if schedule.wait_for(sequence).is_some() {
            link.flush()?;
            std::thread::sleep(schedule.wait_for(sequence).unwrap_or_default());
        }
        body.clear();
        run.bodies.append(sequence, &mut body);
        let kind = route.kind_of(sequence);
        let with_id = route.has_ids.then(|| properties("x-dedup-id", Some(sequence)));
        let properties = with_id.as_ref().unwrap_or(&kinds[kind].1);
        let own = [(&methods[kind], &body)].into_iter();
        for (method, body) in own.chain(filler.as_ref().map(|(method, body)| (method, *body))) {
            link.output.extend_from_slice(method);
            write_content(&mut link.output, CHANNEL, properties, body, link.frame_max);
        }
        if link.output.len() >= WRITE_BYTES {
            link.flush()?;
        }
    }
    while confirms.count() < sent {
        settle(&mut confirms, &mut link, sent)?;
    }
    run.timings.note_progress();
    link.close()
}

#[derive(Default)]
struct Confirms {
    /// Every publish up to this number is confirmed.
    up_to: u64,
    /// A broker may confirm out of order.
    beyond: BTreeSet<u64>,
    /// Publishes, since a message may come with a filler.
    per_message: u64,
}

impl Confirms {
    fn count(&self) -> u64 {
        (self.up_to + self.beyond.len() as u64) / self.per_message
    }

    fn commit(&mut self, link: &mut Link, sent: u64, run: &Run) -> Result<()> {
        link.call(Method::TxCommit)?;
        run.ledger.confirm(sent - self.count());
        self.up_to = sent * self.per_message;
        Ok(())
    }

    fn wait(&mut self, link: &mut Link, sent: u64, run: &Run) -> Result<()> {
        let before = self.count();
        link.flush()?;
        link.expect_more()?;
        while let Some((frame, _)) = link.next_frame()? {
            match (frame.kind == FrameKind::Method).then(|| method_of(frame.payload)).transpose()? {
                Some(Method::BasicAck { tag, multiple }) => {
                    ensure!(
                        tag <= sent * self.per_message,
                        "the broker confirmed message {tag} of {sent} sent"
                    );
                    self.note(tag, multiple);
                }
                Some(Method::BasicNack { tag, .. }) => bail!("the broker refused message {tag}"),
                _ => {}
            }
        }
        run.ledger.confirm(self.count() - before);
        Ok(())
    }

    fn note(&mut self, tag: u64, multiple: bool) {
        if multiple || tag == self.up_to + 1 {
            self.up_to = self.up_to.max(tag);
        } else {
            self.beyond.insert(tag);
        }
        while let Some(&first) = self.beyond.first().filter(|&&first| first <= self.up_to + 1) {
            self.beyond.pop_first();
            self.up_to = self.up_to.max(first);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_publish_counts_once_in_whatever_order_it_is_confirmed() {
        let mut confirms = Confirms { per_message: 1, ..Confirms::default() };
        let steps = [(3, false, 1), (1, false, 2), (3, false, 2), (6, false, 3), (5, true, 6)];
        for (tag, multiple, count) in steps {
            confirms.note(tag, multiple);
            assert_eq!(confirms.count(), count, "after {tag}");
        }
    }
}
