//! One queue's totals over time. They are running totals, so leaving points out blurs a chart and
//! loses no message.

use fanq_engine::{QueueActivity, Totals};
use fanq_model::{GroupId, Timestamp};

use super::SPAN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub(crate) at: Timestamp,
    pub(crate) totals: Totals,
}

/// Messages a second.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rates {
    pub(crate) published: f64,
    pub(crate) delivered: f64,
    pub(crate) dropped: f64,
    pub(crate) unmatched_kept: f64,
    /// Only groups that took something, in order.
    accepted: Vec<(GroupId, f64)>,
}

impl Rates {
    pub(crate) fn accepted_by(&self, group: GroupId) -> f64 {
        find(&self.accepted, group).unwrap_or_default()
    }
}

fn find<T: Copy>(sorted: &[(GroupId, T)], group: GroupId) -> Option<T> {
    sorted.binary_search_by_key(&group, |&(id, _)| id).ok().map(|at| sorted[at].1)
}

#[derive(Debug, Default)]
pub(crate) struct Series {
    /// Nothing changed after the last.
    pub(crate) points: Vec<Point>,
    accepted: Vec<(GroupId, u64)>,
    unmatched_kept: u64,
    /// Over the period that ended with the last point.
    rates: Rates,
    pub(crate) last_drop: Option<Timestamp>,
}

impl Series {
    pub(super) fn rates_at(&self, latest: Timestamp) -> Option<&Rates> {
        self.points.last().filter(|last| last.at == latest).map(|_| &self.rates)
    }

    /// `since` is the time of the sample before, when a queue that is new here did not exist.
    pub(super) fn push(
        &mut self,
        since: Option<Timestamp>,
        at: Timestamp,
        activity: QueueActivity,
        most_points: usize,
    ) {
        let QueueActivity { totals, accepted, unmatched_kept, .. } = activity;
        if let Some(since) = since {
            let last = self.points.last().copied();
            let before = last.map(|point| point.totals).unwrap_or_default();
            // Or a burst would be spread over the quiet time before it.
            if last.is_none_or(|last| last.at < since) {
                self.points.push(Point { at: since, totals: before });
            }
            let seconds = at.since(since).as_secs_f64().max(0.001);
            let rate = |now: u64, then: u64| now.saturating_sub(then) as f64 / seconds;
            let of_group = |&(group, now): &(GroupId, u64)| {
                (group, rate(now, find(&self.accepted, group).unwrap_or_default()))
            };
            self.rates = Rates {
                published: rate(totals.published, before.published),
                delivered: rate(totals.delivered, before.delivered),
                dropped: rate(totals.dropped, before.dropped),
                unmatched_kept: rate(unmatched_kept, self.unmatched_kept),
                accepted: accepted.iter().map(of_group).filter(|&(_, rate)| rate > 0.0).collect(),
            };
            if totals.dropped > before.dropped {
                self.last_drop = Some(at);
            }
        }
        (self.accepted, self.unmatched_kept) = (accepted, unmatched_kept);
        self.points.push(Point { at, totals });
        let too_old = self.points.partition_point(|point| point.at + SPAN < at);
        self.points.drain(..too_old.saturating_sub(1));
        self.thin_to(most_points);
    }

    /// Drops the point that leaves the smallest gap for its age, so that the latest minutes stay sharp.
    pub(super) fn thin_to(&mut self, most: usize) {
        while self.points.len() > most.max(2) {
            let latest = self.points[self.points.len() - 1].at;
            let harm = |&at: &usize| {
                let (before, after) = (self.points[at - 1].at, self.points[at + 1].at);
                after.since(before).as_millis() * 10_000
                    / (latest.since(after) + SPAN / 8).as_millis()
            };
            let least = (1..self.points.len() - 1).min_by_key(harm).unwrap_or(1);
            self.points.remove(least);
        }
        self.points.shrink_to(most + 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fanq_model::QueueId;

    fn push(series: &mut Series, second: u64, published: u64) {
        let totals = Totals { published, ..Totals::default() };
        let accepted = vec![(GroupId(1), published / 2)];
        let activity = QueueActivity { queue: QueueId(1), totals, accepted, unmatched_kept: 0 };
        series.push(Some(Timestamp(second * 1000 - 2000)), Timestamp(second * 1000), activity, 50);
    }

    #[test]
    fn a_burst_after_a_quiet_time_has_the_rate_of_its_own_period() {
        let mut series = Series::default();
        push(&mut series, 2, 10);
        push(&mut series, 600, 110);
        let rates = series.rates_at(Timestamp(600_000)).unwrap();
        assert_eq!((rates.published, rates.accepted_by(GroupId(1))), (50.0, 25.0));
        assert!(series.rates_at(Timestamp(602_000)).is_none());
    }

    #[test]
    fn a_day_of_traffic_keeps_a_bounded_hour_without_large_gaps() {
        let mut series = Series::default();
        (1..=43_200).for_each(|tick| push(&mut series, tick * 2, tick));
        let seconds: Vec<_> = series.points.iter().map(|point| point.at.0 / 1000).collect();
        assert!(series.points.capacity() <= 64, "{}", series.points.capacity());
        assert!(seconds[0] <= 82_800 && seconds[1] >= 82_800, "{seconds:?}");
        assert!(seconds.windows(2).all(|pair| pair[1] - pair[0] < 400), "{seconds:?}");
    }
}
