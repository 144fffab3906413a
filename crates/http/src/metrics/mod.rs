//! `/metrics`. Each scrape asks the cells what exists, so a deleted queue's series go with it.

mod encode;
mod families;
pub(crate) mod process;
mod throttle;
pub(crate) mod traffic;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use fanq_access::{Operation, Target};
use fanq_broker::{Cell, StorageReport};
use fanq_cluster::Figures;
use fanq_engine::{GroupReport, QueueReport, TagReport, TagSummary};
use fanq_model::QueueInfo;
use fanq_model::text::quoted;
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;

use crate::input::Query;
use crate::metrics::traffic::QueueTraffic;
use crate::server::Api;
use crate::server::error::ApiError;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn scrape(api: Arc<Api>, request: Parts) -> Result<impl IntoResponse, ApiError> {
    let (caller, _) = api.authenticator.admit(&request).await?;
    caller.check_somewhere(Operation::GetStats, None)?;
    let wanted = Wanted::asked(Query(request.uri.query().unwrap_or_default()))?;
    let (service, is_embedded) = (&api.service, api.service.cluster().is_embedded());
    // Taken before the ids, so that a queue which they lack is deleted rather than new.
    let (traffic, known) = (api.traffic.snapshot(), service.queue_ids().await);
    let existing = BTreeSet::from_iter(known.items.iter().map(|(cell, id)| (cell.id(), *id)));
    let is_down = |cell| {
        service
            .broker()
            .cell(cell)
            .is_some_and(|it| known.missing.iter().any(|name| name == it.name()))
    };
    let gone =
        traffic.keys().filter(|key| !(existing.contains(key) || is_embedded && is_down(key.0)));
    gone.for_each(|&key| api.traffic.forget(key));

    // A node answers for its own cells. Its own figures are most needed when it has lost them.
    let mut all = service.cells_named(&caller, None)?;
    all.retain(|cell| is_embedded || cell.is_serving());
    all.retain(|cell| wanted.cells.is_empty() || wanted.cells.contains(cell.name()));
    let reports = service.reports(&caller, Operation::GetStats, all.clone()).await;
    let reports = reports.retain(|(cell, report)| wanted.includes(cell, &report.info));
    let counts = service.cell_counts(&caller, all.clone()).await.items.into_iter();
    let cells = counts.map(|(cell, (unroutable, over_quota))| CellFigures {
        name: cell.name().to_owned(),
        storage: cell.storage(),
        unroutable,
        over_quota,
    });
    let cells = cells.collect();
    let visible = all
        .iter()
        .filter(|cell| service.may_enter(&caller, cell))
        .map(|cell| cell.name().to_owned());
    let availability =
        visible.map(|name| (name.clone(), !reports.missing.contains(&name))).collect();
    let shows_process = caller.may(Operation::GetCluster, &Target::everything());
    let node = service.cluster().figures().filter(|_| shows_process);

    // With thousands of groups this is megabytes of text, which must not hold up requests.
    let written = tokio::task::spawn_blocking(move || {
        let queues = reports.items.into_iter().map(|(cell, report)| {
            let traffic = traffic.get(&(cell.id(), report.info.id)).cloned();
            Queue::new(cell, report, traffic)
        });
        Snapshot {
            api,
            node,
            shows_process,
            sums_groups: wanted.sums_groups,
            availability,
            cells,
            queues: queues.collect(),
        }
        .into_text()
    });
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], written.await?))
}

/// What the query asks for. An empty set stands for all.
struct Wanted {
    cells: BTreeSet<String>,
    /// By AMQP name, display name or OCID.
    queues: BTreeSet<String>,
    sums_groups: bool,
}

impl Wanted {
    fn asked(query: Query<'_>) -> Result<Self, ApiError> {
        if let Some(unknown) =
            query.names().find(|name| !["cell", "queue", "by"].contains(&&**name))
        {
            let why = format!(
                "unknown parameter {}; the parameters are cell, queue and by",
                quoted(&unknown)
            );
            return Err(crate::server::error::Code::InvalidParameter.because(why));
        }
        let sums_groups =
            query.word("by", &[("group", false), ("queue", true)])?.unwrap_or_default();
        let [cells, queues] = ["cell", "queue"].map(|it| query.all(it).map(String::from).collect());
        Ok(Self { cells, queues, sums_groups })
    }

    fn includes(&self, cell: &Cell, queue: &QueueInfo) -> bool {
        let is_named = |name: &String| self.queues.contains(name);
        self.queues.is_empty()
            || [&queue.name, &queue.settings.display_name, &cell.id().queue(queue.id).to_string()]
                .into_iter()
                .any(is_named)
    }
}

struct Snapshot {
    api: Arc<Api>,
    node: Option<Figures>,
    /// Whether the caller may see the figures that belong to no cell.
    shows_process: bool,
    sums_groups: bool,
    availability: Vec<(String, bool)>,
    cells: Vec<CellFigures>,
    queues: Vec<Queue>,
}

impl Snapshot {
    fn into_text(self) -> String {
        let mut registry = Registry::with_prefix("fanq");
        registry.register_collector(Box::new(self));
        let mut page = String::new();
        text::encode(&mut page, &registry).expect("writing to memory cannot fail");
        page
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").finish_non_exhaustive()
    }
}

type Label<'a> = (&'static str, &'a str);

struct CellFigures {
    name: String,
    storage: StorageReport,
    unroutable: u64,
    over_quota: u64,
}

/// A queue's figures, with its OCIDs spelled once for all families.
struct Queue {
    cell: Cell,
    report: QueueReport,
    traffic: Option<Arc<QueueTraffic>>,
    ocid: String,
    /// In the order of the report's groups.
    group_ocids: Vec<String>,
}

impl Queue {
    fn new(cell: Cell, report: QueueReport, traffic: Option<Arc<QueueTraffic>>) -> Self {
        let id = report.info.id;
        let group_ocids =
            report.groups.iter().map(|group| cell.id().group(id, group.info.id).to_string());
        Self {
            ocid: cell.id().queue(id).to_string(),
            group_ocids: group_ocids.collect(),
            cell,
            report,
            traffic,
        }
    }

    fn labels(&self) -> [Label<'_>; 3] {
        [("cell", self.cell.name()), ("queue", &self.report.info.name), ("queue_id", &self.ocid)]
    }

    fn groups(&self) -> impl Iterator<Item = ([Label<'_>; 5], &GroupReport)> {
        let [cell, queue, queue_id] = self.labels();
        self.report.groups.iter().zip(&self.group_ocids).map(move |(group, ocid)| {
            let name = group.info.settings.name.as_str();
            ([cell, queue, queue_id, ("group", name), ("group_id", ocid.as_str())], group)
        })
    }

    fn tag_summaries(&self) -> impl Iterator<Item = ([Label<'_>; 5], &TagSummary)> {
        self.groups().map(|(labels, group)| (labels, &group.tags))
    }

    fn tags(&self) -> impl Iterator<Item = ([Label<'_>; 6], &TagReport)> {
        self.tag_summaries().flat_map(|([cell, queue, queue_id, group, group_id], summary)| {
            let labels = move |tag| [cell, queue, queue_id, group, group_id, ("tag", tag)];
            summary.listed.iter().map(move |tag| (labels(&*tag.tag), tag))
        })
    }
}
