//! Shows a person at a terminal how far the server has come with a long operation.

use std::io::{self, IsTerminal};
use std::time::{Duration, SystemTime};

use fanq_client::types::{Headway, WorkQuery};
use fanq_client::{Client, ClientError, routes};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use super::queue_name::QueueName;
use crate::output::printable;

/// Shorter work shows nothing.
const ASK_EVERY: Duration = Duration::from_millis(200);

impl QueueName {
    /// `work` is given the name under which the server is to tell its progress, if anybody watches.
    pub(super) async fn watch<T>(
        &self,
        client: &Client,
        work: impl AsyncFnOnce(Option<String>) -> T,
    ) -> T {
        if !io::stderr().is_terminal() {
            return work(None).await;
        }
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("{}-{}", std::process::id(), started.as_nanos());
        tokio::select! {
            done = work(Some(name.clone())) => done,
            () = self.show_progress(client, &name) => unreachable!("it goes on until it is dropped"),
        }
    }

    /// For a route that takes a `WorkQuery`.
    pub(super) async fn work<B: Serialize, A: DeserializeOwned>(
        &self,
        client: &Client,
        route: &routes::Route<WorkQuery, B, A>,
        body: &B,
        is_dry_run: bool,
    ) -> Result<A, ClientError> {
        let call = async |progress| {
            let query = WorkQuery { cell: self.cell.clone(), dry_run: Some(is_dry_run), progress };
            client.untimed().call(route, &[&self.queue], &query, body).await
        };
        self.watch(client, call).await
    }

    async fn show_progress(&self, client: &Client, name: &str) {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        loop {
            sleep(ASK_EVERY).await;
            let asked = client.ask(&routes::PROGRESS, &[&self.queue, name], &self.in_cell()).await;
            // The work's own answer reports any failure.
            let Ok(Headway { phase: Some(phase), done, total }) = asked else { continue };
            let amounts = if phase == "scrubbing" {
                "{bytes} of {total_bytes}"
            } else {
                "{human_pos} of {human_len}"
            };
            let template = format!("{{msg}} {{bar:30}} {amounts} ({{elapsed}})");
            bar.set_style(ProgressStyle::with_template(&template).expect("a valid template"));
            bar.set_message(printable(&phase).into_owned());
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    }
}
