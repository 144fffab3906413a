//! `/metrics`. Each scrape asks the cells what exists, so a deleted queue's series go with it.

mod families;

use std::fmt;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use fanq_broker::StorageReport;
use fanq_engine::{CellId, GroupReport, QueueReport};
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;

use crate::call::Api;
use crate::error::{ApiError, Code};
use crate::traffic::QueueTraffic;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn scrape(api: Arc<Api>) -> Result<impl IntoResponse, ApiError> {
    // Taken before the reports, so that a queue which they lack is deleted rather than new.
    let mut unreported = api.traffic.snapshot();
    let (mut cells, mut queues) = (Vec::new(), Vec::new());
    for cell in api.broker.cells() {
        for report in cell.run(|engine| engine.report()).await? {
            queues.push((cell.id(), unreported.remove(&(cell.id(), report.info.id)), report));
        }
        cells.push((cell.name().to_owned(), cell.storage()));
    }
    unreported.into_keys().for_each(|deleted| api.traffic.forget(deleted));

    // With thousands of groups this is megabytes of text, which must not hold up requests.
    let written = tokio::task::spawn_blocking(move || {
        let queues =
            queues.into_iter().map(|(cell, traffic, report)| Queue::new(cell, report, traffic));
        Snapshot { api, cells, queues: queues.collect() }.into_text()
    });
    let page =
        written.await.map_err(|cause| Code::InternalServerError.because(cause.to_string()))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], page))
}

struct Snapshot {
    api: Arc<Api>,
    cells: Vec<(String, StorageReport)>,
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

/// A queue's figures, with its OCIDs spelled once for all families.
struct Queue {
    report: QueueReport,
    traffic: Option<Arc<QueueTraffic>>,
    ocid: String,
    group_ocids: Vec<String>,
}

impl Queue {
    fn new(cell: CellId, report: QueueReport, traffic: Option<Arc<QueueTraffic>>) -> Self {
        let id = report.info.id;
        let group_ocids =
            report.groups.iter().map(|group| cell.group(id, group.info.id).to_string());
        Self {
            ocid: cell.queue(id).to_string(),
            group_ocids: group_ocids.collect(),
            report,
            traffic,
        }
    }

    fn labels(&self) -> [Label<'_>; 2] {
        [("queue", &self.report.info.name), ("queue_id", &self.ocid)]
    }

    fn groups(&self) -> impl Iterator<Item = ([Label<'_>; 4], &GroupReport)> {
        let [queue, queue_id] = self.labels();
        self.report.groups.iter().zip(&self.group_ocids).map(move |(group, ocid)| {
            let name = group.info.settings.name.as_str();
            ([queue, queue_id, ("group", name), ("group_id", ocid.as_str())], group)
        })
    }
}
