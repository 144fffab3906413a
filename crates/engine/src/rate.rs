//! A running total that also knows how fast it has lately grown. It is not stored.

use fanq_model::Timestamp;

const WINDOW_MILLIS: u64 = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub total: u64,
    /// Over the last five to ten seconds.
    pub per_second: f64,
}

impl std::ops::AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.per_second += other.per_second;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rate {
    /// The number of the current window. 0 is before the first observation.
    window: u64,
    /// The total at the start of the window before, at the start of this one, and now.
    totals: [u64; 3],
}

impl Rate {
    #[inline]
    fn turn(&mut self, now: Timestamp) {
        let (window, [_, start, total]) = (now.0 / WINDOW_MILLIS + 1, self.totals);
        if window != self.window {
            self.totals = [if window == self.window + 1 { start } else { total }, total, total];
            self.window = window;
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, now: Timestamp, more: u64) {
        self.turn(now);
        self.totals[2] += more;
    }

    /// For a total that is kept elsewhere. What it was at first does not count as growth.
    #[inline]
    pub(crate) fn observe(&mut self, now: Timestamp, total: u64) {
        if self.window == 0 {
            self.totals = [total; 3];
        }
        self.turn(now);
        self.totals[2] = total;
    }

    pub(crate) fn read(mut self, now: Timestamp) -> Count {
        self.turn(now);
        let ([before, _, total], millis) = (self.totals, WINDOW_MILLIS + now.0 % WINDOW_MILLIS);
        Count { total, per_second: total.saturating_sub(before) as f64 * 1000.0 / millis as f64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_reads_true_and_falls_to_zero_after_it_ends() {
        let mut rate = Rate::default();
        (1..=12_000).for_each(|millis| rate.add(Timestamp(millis), 2));
        assert_eq!(rate.read(Timestamp(12_000)).per_second.round(), 2000.0);
        assert_eq!(rate.read(Timestamp(20_000)), Count { total: 24_000, per_second: 0.0 });
    }

    #[test]
    fn a_total_from_before_a_restart_is_no_growth() {
        let mut rate = Rate::default();
        rate.observe(Timestamp(60_000), 1_000_000);
        rate.observe(Timestamp(60_000), 1_000_050);
        assert_eq!(rate.read(Timestamp(60_000)), Count { total: 1_000_050, per_second: 10.0 });
    }
}
