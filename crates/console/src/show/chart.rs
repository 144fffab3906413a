//! The charts of a queue's last hour.

use std::fmt::Write;
use std::time::Duration;

use fanq_engine::Totals;
use fanq_model::Timestamp;

use super::words;
use crate::history::{CellHistory, Point, SPAN, Series};

const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 72.0;
const STEPS: u64 = 60;
/// A young server's charts cover less than the hour, so that they are not mostly blank.
const SPANS: [Duration; 3] = [Duration::from_secs(120), Duration::from_secs(600), SPAN];

pub(crate) struct Chart {
    pub(crate) title: &'static str,
    pub(crate) tone: &'static str,
    pub(crate) now: String,
    pub(crate) peak: String,
    /// As the points of an SVG polyline.
    pub(crate) line: String,
    pub(crate) area: String,
}

#[derive(Clone, Copy)]
enum Measure {
    Rate(fn(&Totals) -> u64),
    Level(fn(&Totals) -> u64),
    Age,
}

const CHARTS: [(&str, &str, Measure); 6] = [
    ("Published", "accent", Measure::Rate(|it| it.published)),
    ("Delivered", "good", Measure::Rate(|it| it.delivered)),
    ("Dropped", "bad", Measure::Rate(|it| it.dropped)),
    ("Backlog", "accent", Measure::Level(|it| it.backlog)),
    ("Oldest age", "accent", Measure::Age),
    ("Dead letters", "warn", Measure::Level(|it| it.dead)),
];

/// Also says how far back they reach.
pub(crate) fn charts(history: &CellHistory, series: Option<&Series>) -> (Vec<Chart>, String) {
    let known = history.latest.since(history.started);
    let span = SPANS.into_iter().find(|&span| span >= known).unwrap_or(SPAN);
    let step_ms = span.as_millis() as u64 / STEPS;
    let steps = (known.as_millis() as u64).div_ceil(step_ms).min(STEPS);
    let points = series.map_or(&[][..], |series| &series.points);
    let chart = |(title, tone, measure): (_, _, Measure)| {
        let at = |back| Timestamp(history.latest.0.saturating_sub(back * step_ms));
        let values: Vec<_> =
            (0..=steps).map(|back| measure.at(points, at(back), step_ms)).collect();
        let peak = values.iter().copied().fold(0.0, f64::max);
        let (mut line, mut left) = (String::new(), WIDTH);
        for (back, value) in values.iter().enumerate() {
            left = WIDTH * (1.0 - back as f64 / STEPS as f64);
            let up = if peak > 0.0 { value / peak } else { 0.0 };
            _ = write!(line, "{left:.1},{:.1} ", HEIGHT - 1.0 - up * (HEIGHT - 6.0));
        }
        let area = format!("{line}{left:.1},{HEIGHT} {WIDTH},{HEIGHT}");
        let tone = if peak > 0.0 { tone } else { "quiet" };
        Chart { title, tone, now: measure.words(values[0]), peak: measure.words(peak), line, area }
    };
    (CHARTS.map(chart).into(), words::age(span))
}

impl Measure {
    fn at(self, points: &[Point], at: Timestamp, step_ms: u64) -> f64 {
        let standing = points[..points.partition_point(|point| point.at <= at)].last();
        match self {
            Self::Rate(total) => {
                let before = Timestamp(at.0.saturating_sub(step_ms));
                let growth = total_at(points, at, total) - total_at(points, before, total);
                growth.max(0.0) * 1000.0 / step_ms as f64
            }
            Self::Level(level) => standing.map_or(0.0, |point| level(&point.totals) as f64),
            Self::Age => {
                let oldest = standing.and_then(|point| point.totals.oldest);
                oldest.map_or(0.0, |oldest| at.since(oldest).as_secs() as f64)
            }
        }
    }

    fn words(self, value: f64) -> String {
        match self {
            Self::Rate(_) => words::rate(value),
            Self::Level(_) => words::count(value as u64),
            Self::Age => words::age(Duration::from_secs(value as u64)),
        }
    }
}

/// A total is taken to grow evenly from one point to the next.
fn total_at(points: &[Point], at: Timestamp, total: fn(&Totals) -> u64) -> f64 {
    let (before, after) = points.split_at(points.partition_point(|point| point.at <= at));
    let value = |point: &Point| total(&point.totals) as f64;
    match (before.last(), after.first()) {
        (Some(from), Some(to)) => {
            let part = at.since(from.at).div_duration_f64(to.at.since(from.at));
            value(from) + part * (value(to) - value(from))
        }
        (Some(only), None) | (None, Some(only)) => value(only),
        (None, None) => 0.0,
    }
}
