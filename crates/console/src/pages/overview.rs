//! One queue: where its messages go, how that has been, and how to reach it.

use std::cmp::Reverse;

use askama::Template;
use fanq_access::Operation as Need;
use fanq_engine::{GroupReport, QueueReport};
use fanq_model::settings::{Setting, Settings, Value};
use fanq_model::{QueueSettings, Side};

use crate::frame::{Frame, Tab};
use crate::problem::PageResult;
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::show;
use crate::scene::Scene;
use crate::show::chart::{Chart, charts};
use crate::show::concern::Concern;
use crate::show::flow::Flow;
use crate::show::snippets::{Snippet, Way};
use crate::show::words;

const SHARE_ROWS: usize = 12;
/// The largest channels are looked for among this many, in order of name.
const CHANNELS_LOOKED_AT: usize = 2000;

#[derive(Template)]
#[template(path = "queue.html")]
struct Page {
    frame: Frame,
    queue: Queue,
    concerns: Vec<Concern>,
    flow: Flow,
    charts: Vec<Chart>,
    span: String,
    tags: Vec<Share>,
    channels: Vec<Share>,
    addresses: Vec<(&'static str, String)>,
    /// Empty if the visitor may not read them.
    settings: Vec<(&'static str, String, Option<String>)>,
    snippets: Vec<Snippet>,
}

/// A tag's or a channel's part of one group's backlog.
struct Share {
    name: String,
    group: String,
    backlog: u64,
    consumers: usize,
}

pub(crate) async fn summarise(visit: PageRequest) -> PageResult {
    let (scene, way) = (visit.scene().await?, Way::of(&visit));
    let (queue, sight) = (scene.queue.clone(), &scene.sight);
    let (id, channels) = (queue.info.id, channels(&visit, &queue, &sight.report).await?);
    let (concerns, flow, (charts, span)) = visit.console.history.read(&queue.cell, |history| {
        let flow = Flow::of(&scene, &history.rates(id).cloned().unwrap_or_default());
        let charts = sight.has_totals.then(|| charts(history, history.of(id)));
        (Concern::of(sight, history), flow, charts.unwrap_or_default())
    });
    show(&Page {
        frame: visit.frame_of(&scene, Tab::Overview),
        concerns,
        flow,
        charts,
        span,
        tags: largest(tags(&sight.report)),
        channels: largest(channels),
        addresses: vec![
            ("OCID", queue.ocid.clone()),
            ("Messages endpoint", way.endpoint.into()),
            ("AMQP name", queue.info.name.clone()),
            ("Virtual host", queue.cell.name().into()),
            ("Compartment", queue.info.settings.compartment.clone()),
        ],
        settings: if scene.may(Need::GetQueue) { settings(&visit, &scene) } else { Vec::new() },
        snippets: way.snippets(&scene),
        queue,
    })
}

/// Those of the fullest groups.
async fn channels(
    visit: &PageRequest,
    queue: &Queue,
    report: &QueueReport,
) -> PageResult<Vec<Share>> {
    let is_open = |group: &GroupReport| {
        visit.caller.may(Need::ListChannels, &queue.target().group(&group.info))
    };
    let mut groups = Vec::from_iter(
        report.groups.iter().filter(|group| group.live.stats.held() > 0 && is_open(group)),
    );
    groups.sort_by_key(|group| Reverse(group.live.stats.held()));
    let mut shares = Vec::new();
    for group in groups.into_iter().take(SHARE_ROWS) {
        let (ocid, name) = (queue.ocid_of(&group.info), words::group_name(&group.info));
        let backlog = visit
            .service()
            .backlog(&visit.caller, Need::ListChannels, queue.group_address(&ocid), Side::Live)
            .await?;
        let found = backlog.channels(None, CHANNELS_LOOKED_AT - shares.len()).await?.into_iter();
        shares.extend(found.map(|(channel, backlog)| Share {
            name: channel.to_string(),
            group: name.into(),
            backlog,
            consumers: 0,
        }));
    }
    Ok(shares)
}

fn tags(report: &QueueReport) -> Vec<Share> {
    let of_groups = report.groups.iter().flat_map(|group| {
        group.tags.listed.iter().map(|tag| Share {
            name: tag.tag.to_string(),
            group: words::group_name(&group.info).into(),
            backlog: tag.waiting,
            consumers: tag.consumers,
        })
    });
    of_groups.collect()
}

fn largest(mut shares: Vec<Share>) -> Vec<Share> {
    shares.sort_by_key(|share| (share.consumers > 0, Reverse(share.backlog)));
    shares.truncate(SHARE_ROWS);
    shares
}

/// The few that every queue has, and the others where they are set, each with where it comes from.
fn settings(visit: &PageRequest, scene: &Scene) -> Vec<(&'static str, String, Option<String>)> {
    const ALWAYS: [&str; 5] =
        ["retention", "history", "visibility", "max-deliveries", "keep-unmatched"];
    let info = &scene.queue.info;
    let (settings, unasked) =
        (&info.settings, visit.service().broker().config().defaults.unasked(&info.settings));
    let plain = QueueSettings::new(&settings.display_name, &settings.compartment);
    let is_shown = |row: &&Setting<_>| {
        ALWAYS.contains(&row.name)
            || row.get(settings) != row.get(&plain)
            || settings.applied.policy_of(row.name).is_some()
    };
    let show = |row: &Setting<_>| {
        let text = match row.get(settings) {
            Value::Flag(is_on) => if is_on { "yes" } else { "no" }.into(),
            _ => crate::settings::text(row, settings),
        };
        (row.label, text, settings.describe_origin(row, &unasked))
    };
    let history = scene.sight.report.history.map(|it| {
        let (held, since) =
            (words::counted(it.messages, "message"), words::time(it.complete_since));
        ("In the history", format!("{held}, all since {since}"), None)
    });
    let lasting = (!settings.declaration.survives_restart())
        .then(|| ("Gone after a restart", "yes".into(), None));
    let created = ("Created", words::time(info.revision.created), None);
    QueueSettings::TABLE
        .iter()
        .filter(is_shown)
        .map(show)
        .chain(history)
        .chain(lasting)
        .chain([created])
        .collect()
}
