//! Remembers failed sign-ins, so that the next ones wait.
//!
//! Invariant: memory is bounded, and what one address does never delays or refuses another.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::Mutex;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(2);
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
/// Further names from an address share one line.
const NAMES_PER_ADDRESS: usize = 32;
const MAX_ADDRESSES: usize = 2048;

/// Hashed, since a name can be long and may be a password typed in the wrong field.
pub(crate) type Name = Vec<u8>;
/// Attempts that go one at a time.
pub(crate) type Line = Arc<Mutex<Attempts>>;

#[derive(Clone, Copy)]
pub(crate) struct Attempts {
    failures: u32,
    not_before: Instant,
    is_shared: bool,
}

impl Attempts {
    pub(crate) fn paused_until(&self) -> Option<Instant> {
        (self.failures > 0).then_some(self.not_before)
    }

    pub(crate) fn fail(&mut self, now: Instant) {
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.failures));
        self.not_before = now + pause.min(MAX_PAUSE);
        self.failures = self.failures.saturating_add(1);
    }

    /// In a shared line, knowing one password must not speed up guesses at the others.
    pub(crate) fn after_success(self) -> Self {
        if self.is_shared { self } else { Self { failures: 0, ..self } }
    }
}

struct PeerAttempts {
    seen: Instant,
    /// `None` has the shared line.
    lines: HashMap<Option<Name>, Line>,
}

#[derive(Default)]
pub(crate) struct Sources(HashMap<IpAddr, PeerAttempts>);

impl Sources {
    /// The line that an attempt must join, if failures or other attempts are ahead of it.
    pub(crate) fn find(&mut self, peer: IpAddr, name: &Name, now: Instant) -> Option<Line> {
        let peer = network_of(peer);
        let address = self.0.get_mut(&peer)?;
        address.seen = now;
        address.lines.retain(|_, line| {
            let until = line.try_lock().ok().and_then(|attempts| attempts.paused_until());
            Arc::strong_count(line) > 1 || until.is_some_and(|at| now < at + REMEMBERED_FOR)
        });
        if address.lines.is_empty() {
            self.0.remove(&peer);
            return None;
        }
        address.lines.get(&Some(name.clone())).or_else(|| address.lines.get(&None)).cloned()
    }

    pub(crate) fn join(&mut self, peer: IpAddr, name: &Name, now: Instant) -> Line {
        if let Some(line) = self.find(peer, name, now) {
            return line;
        }
        let peer = network_of(peer);
        if self.0.len() >= MAX_ADDRESSES && !self.0.contains_key(&peer) {
            let oldest = self.0.iter().min_by_key(|(_, address)| address.seen);
            if let Some(oldest) = oldest.map(|(&peer, _)| peer) {
                self.0.remove(&oldest);
            }
        }
        let fresh = || PeerAttempts { seen: now, lines: HashMap::default() };
        let lines = &mut self.0.entry(peer).or_insert_with(fresh).lines;
        let is_shared = lines.len() >= NAMES_PER_ADDRESS;
        let line = Line::new(Attempts { failures: 0, not_before: now, is_shared }.into());
        lines.insert((!is_shared).then(|| name.clone()), Arc::clone(&line));
        line
    }
}

/// One IPv6 host can use every address of its /64.
fn network_of(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(number: usize) -> Name {
        number.to_be_bytes().into()
    }

    fn host(network: usize, number: usize) -> IpAddr {
        [0x2001, 0xdb8, 0, network as u16, 0, 0, 0, number as u16].into()
    }

    fn fail(sources: &mut Sources, peer: IpAddr, number: usize, now: Instant) -> Attempts {
        let line = sources.join(peer, &name(number), now);
        let mut attempts = line.try_lock().unwrap();
        attempts.fail(now);
        *attempts
    }

    #[test]
    fn many_names_from_one_address_slow_down_only_that_address_and_for_a_minute() {
        let (mut sources, now) = (Sources::default(), Instant::now());
        for number in 0..11_000 {
            fail(&mut sources, host(1, number), number, now);
        }
        assert_eq!(sources.0[&host(1, 0)].lines.len(), NAMES_PER_ADDRESS + 1);
        let (untried, slowed) = (name(20_000), Some(now + MAX_PAUSE));
        let pause = |line: Line| line.try_lock().unwrap().paused_until();
        assert_eq!(sources.find(host(1, 0), &untried, now).and_then(pause), slowed);
        assert_eq!(pause(sources.join(host(2, 0), &untried, now)), None);
        assert!(sources.find(host(1, 0), &untried, now + MAX_PAUSE + REMEMBERED_FOR).is_none());
    }

    #[test]
    fn a_success_clears_its_own_line_but_not_a_shared_one() {
        let (mut sources, now) = (Sources::default(), Instant::now());
        for number in 0..=NAMES_PER_ADDRESS {
            let after = fail(&mut sources, host(1, 0), number, now).after_success();
            assert_eq!(after.paused_until().is_some(), number == NAMES_PER_ADDRESS);
        }
    }

    #[test]
    fn too_many_addresses_push_out_the_oldest() {
        let (mut sources, start) = (Sources::default(), Instant::now());
        for network in 0..=MAX_ADDRESSES {
            fail(&mut sources, host(network, 0), 0, start + Duration::from_millis(network as u64));
        }
        assert_eq!(sources.0.len(), MAX_ADDRESSES);
        assert!(!sources.0.contains_key(&host(0, 0)));
    }
}
