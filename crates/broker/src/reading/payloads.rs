//! The ways of using a reading: by a job, which blocks, or by a front end, which waits for its
//! share of the memory first.

use bytes::Bytes;
use fanq_engine::Unreadable;
use fanq_message::{Head, Payload};
use fanq_model::Location;

use super::blocks::{BLOCK_OVERHEAD_BYTES, Block, Run};
use super::bodies::Foresight;
use super::long_body::LongBody;
use super::pins::Reading;
use crate::error::Unavailable;
use crate::memory::Charge;

/// A pass over attributes holds about this much at a time.
const HEADS_BYTES: usize = 2 << 20;

/// A payload, or what to tell a person about why there is none.
pub(crate) type Loaded = Result<Payload, String>;

impl Reading {
    pub(crate) fn load_blocking(self) -> Vec<Loaded> {
        let runs = self.bodies.gather_blocking(&self.locations);
        Payloads { reading: self, runs }.loaded()
    }

    /// For locations that leave out the bodies. It blocks. It stops at a head that cannot be read,
    /// and says why.
    pub(crate) fn map_heads<T>(
        &self,
        mut map: impl FnMut(&Head<'_>) -> T,
    ) -> (Vec<T>, Option<String>) {
        let mut mapped = Vec::with_capacity(self.locations.len());
        while let rest @ [_, ..] = &self.locations[mapped.len()..] {
            let mut bytes = 0;
            let fits = |it: &&Location| {
                bytes += it.len as usize;
                bytes <= HEADS_BYTES
            };
            let some = &rest[..rest.iter().take_while(fits).count().max(1)];
            for (block, &location) in places(&self.bodies.gather_blocking(some), some) {
                let head = block.as_ref().map_err(|it| it.why.clone()).and_then(|block| {
                    let head = Head::verified(&block.bytes[block.range_of(location)]);
                    head.map_err(|corrupt| self.bodies.damage(location, corrupt))
                });
                match head {
                    Ok(head) => mapped.push(map(&head)),
                    Err(why) => return (mapped, Some(why)),
                }
            }
        }
        (mapped, None)
    }

    /// Fails if another node may own the cell by now, and so may deliver the same messages. What
    /// could not be read then is not damaged, only out of reach.
    pub(crate) fn check(&self) -> Result<(), Unavailable> {
        self.bodies.archive().check().or(Err(Unavailable))
    }

    fn cost(&self) -> usize {
        self.locations.iter().map(|it| it.len as usize + BLOCK_OVERHEAD_BYTES).sum()
    }

    /// The charge is for the caller to keep until it has sent the payloads on.
    pub(crate) async fn fetch(self, foresight: &mut impl Foresight) -> Fetched {
        let mut charge = self.bodies.memory.sending.charge();
        if !charge.try_resize(self.cost()) {
            Box::pin(charge.resize(self.cost())).await;
        }
        let runs = self.bodies.gather(&self.locations, foresight).await.ok_or(Unavailable)?;
        self.with(runs, charge)
    }

    /// As `fetch`, unless that would have to wait.
    pub(crate) fn fetch_at_once(self) -> Result<Fetched, Self> {
        let mut charge = self.bodies.memory.sending.charge();
        match charge.try_resize(self.cost()).then(|| self.bodies.gather_at_once(&self.locations)) {
            Some(Some(runs)) => Ok(self.with(runs, charge)),
            _ => Err(self),
        }
    }

    fn with(self, runs: Vec<Run>, charge: Charge) -> Fetched {
        if !runs.is_empty() {
            self.check()?;
        }
        Ok((Payloads { reading: self, runs }, charge))
    }
}

type Fetched = Result<(Payloads, Charge), Unavailable>;

#[inline]
fn places<'a>(
    runs: &'a [Run],
    locations: &'a [Location],
) -> impl Iterator<Item = (&'a Result<Block, Unreadable>, &'a Location)> {
    runs.iter().flat_map(|run| std::iter::repeat_n(&run.block, run.count)).zip(locations)
}

/// The payloads of a reading, in memory. Each is given in its turn, or else why it cannot be. They
/// may share their memory with other messages, so they must not be kept through a wait.
pub struct Payloads {
    reading: Reading,
    runs: Vec<Run>,
}

impl Payloads {
    /// Borrowing spares each delivery two updates of a count that other threads share.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Result<Payload<&[u8]>, Unreadable>> {
        let Reading { bodies, locations, .. } = &self.reading;
        let all = places(&self.runs, locations);
        all.map(|(block, &at)| bodies.open(block, at, |bytes, range| &bytes[range]))
    }

    pub(crate) fn owned(&self) -> impl Iterator<Item = Result<Payload, Unreadable>> {
        let Reading { bodies, locations, .. } = &self.reading;
        places(&self.runs, locations).map(|(block, &at)| bodies.open(block, at, Bytes::slice))
    }

    pub(crate) fn loaded(&self) -> Vec<Loaded> {
        self.owned().map(|read| read.map_err(|failure| failure.why)).collect()
    }

    /// The last `len` bytes of the only payload, which `iter` has shown to be intact.
    pub fn into_long_body(self, len: usize, piece_bytes: usize, charge: Charge) -> LongBody {
        let ([Run { block: Ok(block), .. }], [location]) =
            (&self.runs[..], &self.reading.locations[..])
        else {
            unreachable!("a long message travels alone")
        };
        let end = block.range_of(*location).end;
        LongBody::new(block.bytes.slice(end - len..end), piece_bytes, charge, self.reading)
    }
}
