//! One queue: where its messages go, how that has been, and how to reach it.

use std::cmp::Reverse;

use askama::Template;
use fanq_access::Operation as Need;
use fanq_engine::{GroupReport, QueueReport};
use fanq_model::settings::{Setting, Settings};
use fanq_model::{QueueSettings, Side};

use crate::frame::{Frame, Tab};
use crate::problem::PageResult;
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::show;
use crate::show::chart::{Chart, charts};
use crate::show::concern::Concern;
use crate::show::flow::Flow;
use crate::show::snippets::{Snippet, snippets};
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
    settings: Vec<(&'static str, String)>,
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
    let (queue, report) = visit.report().await?;
    let endpoint = visit.head.extensions.get::<fanq_http::Endpoint>().map_or("", |it| &it.0);
    let (id, channels) = (queue.info.id, channels(&visit, &queue, &report).await?);
    let (concerns, flow, (charts, span)) = visit.console.history.read(&queue.cell, |history| {
        let rates = history.rates(id).cloned().unwrap_or_default();
        let flow = Flow::of(&queue, &report, &rates);
        (Concern::of(&report, history), flow, charts(history, history.of(id)))
    });
    show(&Page {
        frame: visit.frame_of(&queue, Tab::Overview),
        concerns,
        flow,
        charts,
        span,
        tags: largest(tags(&report)),
        channels: largest(channels),
        addresses: vec![
            ("OCID", queue.ocid.clone()),
            ("Messages endpoint", endpoint.into()),
            ("AMQP name", queue.info.name.clone()),
            ("Virtual host", queue.cell.name().into()),
            ("Compartment", queue.info.settings.compartment.clone()),
        ],
        settings: settings(&queue),
        snippets: snippets(&queue, endpoint, visit.console.options.amqp_port),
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

/// The few that every queue has, and the others where they are set.
fn settings(queue: &Queue) -> Vec<(&'static str, String)> {
    const ALWAYS: [&str; 4] = ["retention", "visibility", "max-deliveries", "keep-unmatched"];
    let settings = &queue.info.settings;
    let plain = QueueSettings::new(&settings.display_name, &settings.compartment);
    let rows = QueueSettings::TABLE
        .iter()
        .filter(|row| ALWAYS.contains(&row.name) || row.get(settings) != row.get(&plain));
    let show = |row: &Setting<_>| match row.get(settings) {
        fanq_model::settings::Value::Flag(is_on) => {
            (row.label, if is_on { "yes" } else { "no" }.into())
        }
        _ => (row.label, crate::settings::text(row, settings)),
    };
    let lasting =
        (!settings.declaration.survives_restart()).then(|| ("Gone after a restart", "yes".into()));
    rows.map(show)
        .chain(lasting)
        .chain([("Created", words::time(queue.info.revision.created))])
        .collect()
}
