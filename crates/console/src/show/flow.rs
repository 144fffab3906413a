//! The picture of a queue fanning out to its groups.

use fanq_access::Operation as Need;
use fanq_engine::{GroupReport, QueueReport};

use super::words::{self, counted};
use crate::history::Rates;
use crate::scene::Scene;

/// The style sheet gives each row this height.
const ROW_PIXELS: usize = 72;
const MAX_GROUPS: usize = 8;

pub(crate) struct Flow {
    pub(crate) rate: String,
    pub(crate) published: String,
    pub(crate) height: usize,
    pub(crate) edges: Vec<Edge>,
}

#[derive(Default)]
pub(crate) struct Edge {
    /// An SVG path from the queue to this row.
    pub(crate) curve: String,
    pub(crate) tone: &'static str,
    pub(crate) is_flowing: bool,
    /// The group's filter, or else `label` says what takes this way.
    pub(crate) filter: String,
    pub(crate) label: &'static str,
    pub(crate) rate: String,
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) facts: String,
    pub(crate) dead: Option<String>,
}

impl Edge {
    fn at(rate: f64) -> Self {
        let is_flowing = rate > 0.0;
        let tone = if is_flowing { "accent" } else { "quiet" };
        Self { rate: words::rate(rate), is_flowing, tone, ..Self::default() }
    }
}

impl Flow {
    /// Of the groups whose counts the visitor may read.
    pub(crate) fn of(scene: &Scene, rates: &Rates) -> Self {
        let (queue, report) = (&scene.queue, &scene.sight.report);
        let rate_of = |group: &GroupReport| rates.accepted_by(group.info.id);
        let mut groups: Vec<_> = report.groups.iter().collect();
        // Totals choose which are shown, since rates would make the rows jump about.
        groups.sort_by_key(|group| std::cmp::Reverse(group.live.ledger.accepted));
        let others = groups.split_off(groups.len().min(MAX_GROUPS));
        groups.sort_by_key(|group| group.info.id);
        let mut edges: Vec<_> = groups.iter().map(|it| to_group(scene, it, rate_of(it))).collect();
        if !others.is_empty() {
            let backlog = others.iter().map(|group| group.live.stats.held()).sum();
            edges.push(Edge {
                label: "other filters",
                name: counted(others.len() as u64, "more group"),
                url: queue.groups_url(),
                facts: format!("{} held", words::count(backlog)),
                ..Edge::at(others.iter().map(|group| rate_of(group)).sum())
            });
        }
        if scene.sight.has_totals {
            edges.extend(to_no_group(scene, report, rates));
        }
        let height = edges.len() * ROW_PIXELS;
        for (row, edge) in edges.iter_mut().enumerate() {
            let (from, to) = (height / 2, row * ROW_PIXELS + ROW_PIXELS / 2);
            edge.curve = format!("M0,{from} C55,{from} 45,{to} 100,{to}");
        }
        let (rate, published) = match scene.sight.has_totals {
            true => (
                words::rate(rates.published),
                format!("{} published", words::count(report.published)),
            ),
            false => Default::default(),
        };
        Self { rate, published, height, edges }
    }
}

fn to_group(scene: &Scene, group: &GroupReport, rate: f64) -> Edge {
    let (settings, live) = (&group.info.settings, &group.live);
    let state = match (settings.enabled, group.backfilling) {
        (false, _) => "disabled".into(),
        (true, 0) if settings.paused => "paused".into(),
        // A REST consumer is known only while it waits, and not while it works.
        (true, 0) if live.consumers == 0 && live.stats.leased > 0 => {
            format!("{} in flight", words::count(live.stats.leased))
        }
        (true, 0) => counted(live.consumers as u64, "consumer"),
        (true, _) => "backfilling".into(),
    };
    let waiting = words::count(live.stats.waiting + live.stats.delayed);
    let dead = Some(group.dead.stats.held()).filter(|&dead| dead > 0);
    let (edge, shows_settings) = (Edge::at(rate), scene.shows_settings_of(&group.info));
    Edge {
        tone: if settings.enabled { edge.tone } else { "off" },
        filter: if shows_settings { settings.filter.source().trim() } else { "" }.into(),
        label: match (shows_settings, settings.enabled) {
            (false, _) => "you may not see its filter",
            (true, true) => "everything",
            (true, false) => "nothing",
        },
        name: words::group_name(&group.info).into(),
        url: scene.messages_url(&group.info).unwrap_or_else(|| scene.queue.groups_url()),
        facts: format!("{waiting} waiting · {state}"),
        dead: dead.map(|dead| format!("{} dead", words::count(dead))),
        ..edge
    }
}

fn to_no_group(scene: &Scene, report: &QueueReport, rates: &Rates) -> Vec<Edge> {
    let url_for = |need, path| scene.queue.url() + if scene.may(need) { path } else { "" };
    let (keeps, kept) = (report.info.settings.keep_unmatched, report.unmatched.stats.held());
    let unmatched = (keeps || kept > 0).then(|| Edge {
        tone: if kept > 0 { "warn" } else { "quiet" },
        label: "no group matches",
        name: "Unmatched".into(),
        url: url_for(Need::PeekMessages, "/messages?from=unmatched"),
        facts: format!("{} kept", words::count(kept)),
        ..Edge::at(rates.unmatched_kept)
    });
    let dropped = (!keeps || report.dropped > 0).then(|| Edge {
        tone: if report.dropped > 0 { "bad" } else { "quiet" },
        label: if keeps { "no match, and not kept" } else { "no group matches" },
        name: "Dropped".into(),
        url: url_for(Need::GetQueue, "/settings"),
        facts: format!("{} lost", words::count(report.dropped)),
        ..Edge::at(rates.dropped)
    });
    unmatched.into_iter().chain(dropped).collect()
}
