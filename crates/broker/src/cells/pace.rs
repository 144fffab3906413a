//! What the small syncs so far say about the disk: whether it is quick, and whether it is rationed.
//!
//! A cloud volume allows so many syncs in a period, and then stalls until the next. Syncing without a
//! break spends them early, and every message of the stall waits for its end. So once stalls take a
//! real share of the time, syncs are spaced to a little under the rate that the disk has allowed.

use std::time::{Duration, Instant};

/// A thread that serves clients may spend this long on a sync, on average.
const QUICK: Duration = Duration::from_micros(600);
const LEAST_STALL: Duration = Duration::from_millis(2);
const STALL_FACTOR: u32 = 8;
/// After a long stall no such thread is lent to the disk for a while.
const LONG_STALL: Duration = Duration::from_millis(200);
const DISTRUSTED_FOR: Duration = Duration::from_secs(10);
/// With fewer syncs before it, a stall has some other cause.
const LEAST_SYNCS: u32 = 8;
/// A sync after such a break begins a new busy spell.
const BREAK: Duration = Duration::from_millis(250);
const MAX_SPACING: Duration = Duration::from_millis(20);
/// The spacing falls by about two thirds in this much busy time, in case the disk allows more by now.
const RELAXES_IN: Duration = Duration::from_secs(20);
/// So many pauses in a row that gather nothing show that all clients wait for their confirms.
const FUTILE_PAUSES: u32 = 8;
/// They are then left out for so many syncs.
const UNPAUSED_SYNCS: u32 = 256;

pub(super) struct Pace {
    /// Of syncs that did not stall.
    usual: Duration,
    distrusted_until: Instant,
    last_began: Instant,
    /// When the last stall or break ended, and the syncs since.
    spell: (Instant, u32),
    spacing: Duration,
    futile_pauses: u32,
    unpaused_syncs: u32,
}

impl Pace {
    /// No disk counts as quick before it has shown itself to be.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            usual: 2 * QUICK,
            distrusted_until: now,
            last_began: now,
            spell: (now, 0),
            spacing: Duration::ZERO,
            futile_pauses: 0,
            unpaused_syncs: 0,
        }
    }

    pub(super) fn is_quick(&self) -> bool {
        self.usual <= QUICK
    }

    pub(super) fn is_trusted(&self, now: Instant) -> bool {
        now >= self.distrusted_until
    }

    /// With a sync or without.
    pub(super) fn note_write(&mut self, began: Instant, ended: Instant) {
        if ended - began > LONG_STALL {
            self.distrusted_until = ended + DISTRUSTED_FOR;
        }
    }

    /// When the next sync may begin, if that is later than `now`.
    pub(super) fn not_before(&self, now: Instant) -> Option<Instant> {
        Some(self.last_began + self.spacing).filter(|&at| now < at && self.unpaused_syncs == 0)
    }

    pub(super) fn note_pause(&mut self, has_gathered: bool) {
        self.futile_pauses = if has_gathered { 0 } else { self.futile_pauses + 1 };
        if self.futile_pauses == FUTILE_PAUSES {
            (self.futile_pauses, self.unpaused_syncs) = (0, UNPAUSED_SYNCS);
        }
    }

    pub(super) fn note_sync(&mut self, began: Instant, ended: Instant) {
        let (took, since_last) =
            (ended - began, began - std::mem::replace(&mut self.last_began, began));
        self.unpaused_syncs = self.unpaused_syncs.saturating_sub(1);
        if since_last > BREAK {
            self.spell = (began, 0);
        }
        self.spell.1 = self.spell.1.saturating_add(1);
        let stall = LEAST_STALL.max(self.usual * STALL_FACTOR);
        // A stall counts for no more than the least would, so that a disk that has slowed down shows.
        self.usual = (self.usual * 15 + took.min(stall)) / 16;
        if took < stall {
            self.spacing -=
                self.spacing.mul_f64(since_last.min(BREAK).div_duration_f64(RELAXES_IN));
            return;
        }
        let (since, syncs) = std::mem::replace(&mut self.spell, (ended, 0));
        // A stall that is rarer does not show in the 99th percentile.
        let is_frequent = took * if self.spacing.is_zero() { 20 } else { 100 } > ended - since;
        if is_frequent && syncs >= LEAST_SYNCS && took <= 5 * LONG_STALL {
            self.spacing =
                ((ended - since) / syncs * 5 / 4).min(MAX_SPACING).min(took).max(self.spacing);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: Duration = Duration::from_millis(1);

    /// Syncs for a minute as fast as the pace allows. Gives the share of the time that was spent in
    /// stalls after the first, which nothing foretells, and the syncs a second.
    /// `wait` says how long a sync that begins then is held up.
    fn run(mut wait: impl FnMut(Duration) -> Duration) -> (f64, u32) {
        let (start, minute) = (Instant::now(), Duration::from_secs(60));
        let (mut pace, mut now, mut stalled, mut syncs) =
            (Pace::new(start), start, Duration::ZERO, 0);
        let mut first = None;
        while now - start < minute {
            let began = pace.not_before(now).unwrap_or(now);
            let waited = wait(began - start);
            (now, stalled, syncs) = (began + waited + MILLI / 10, stalled + waited, syncs + 1);
            first = first.or(Some(waited).filter(|it| !it.is_zero()));
            pace.note_sync(began, now);
        }
        ((stalled - first.unwrap_or_default()).div_duration_f64(minute), syncs / 60)
    }

    #[test]
    fn a_rationed_disk_is_used_almost_fully_and_seldom_stalls() {
        for (allowed, period_ms) in [(100, 100), (300, 100), (30, 100), (3000, 1000)] {
            let (mut period, mut used) = (0, 0);
            let (stalled, rate) = run(|at| {
                let now = at.as_millis() as u32 / period_ms;
                (period, used) = if now > period { (now, 1) } else { (period, used + 1) };
                if used <= allowed {
                    return Duration::ZERO;
                }
                (period, used) = (period + 1, 1);
                MILLI * period * period_ms - at
            });
            let limit = allowed * 1000 / period_ms;
            assert!(stalled < 0.02 && rate > limit * 7 / 10, "{limit}: {stalled}, {rate}");
        }
    }

    #[test]
    fn a_rare_stall_slows_nothing() {
        let mut count = 0;
        let (_, rate) = run(|_| {
            count += 1;
            if count % 10_000 == 0 { 10 * MILLI } else { Duration::ZERO }
        });
        assert!(rate > 9_800, "{rate}");
    }

    #[test]
    fn a_disk_is_quick_only_while_its_syncs_are() {
        let mut now = Instant::now();
        let mut pace = Pace::new(now);
        let cases = [
            (0, MILLI, false),
            (30, MILLI / 10, true),
            (5, 5 * MILLI, false),
            (40, MILLI / 10, true),
            (1, 300 * MILLI, false),
        ];
        for (count, took, is_quick) in cases {
            for _ in 0..count {
                pace.note_sync(now, now + took);
                pace.note_write(now, now + took);
                now += took;
            }
            assert_eq!(
                pace.is_quick() && pace.is_trusted(now),
                is_quick,
                "after {count} of {took:?}"
            );
        }
    }
}
