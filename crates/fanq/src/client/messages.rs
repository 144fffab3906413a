//! The calls that put, receive, release and delete messages.

use std::collections::BTreeMap;

use bytes::Bytes;
use hyper::Method;
use serde::{Deserialize, Deserializer, Serialize};

use super::error::Result;
use super::{Client, Reply, Route, Stats};
use crate::units::Seconds;

/// Where messages are received from: one group of a queue, or that group's dead letters.
#[derive(Clone)]
pub(crate) struct Source {
    queue: String,
    /// `None` is the primary, which a queue has even without the consumer-groups capability.
    group: Option<String>,
    /// Narrows what a receive takes.
    selector: Option<String>,
}

impl Source {
    pub(crate) fn new(queue: &str, group: &str) -> Self {
        let group = (group != queue).then(|| group.to_owned());
        Self { queue: queue.to_owned(), group, selector: None }
    }

    pub(crate) fn primary(queue: &str) -> Self {
        Self::new(queue, queue)
    }

    pub(crate) fn dead_letters(self) -> Self {
        Self { queue: self.queue + fanq_engine::DEAD_LETTERS_SUFFIX, ..self }
    }

    pub(crate) fn selecting(self, selector: Option<String>) -> Self {
        Self { selector, ..self }
    }

    fn route<const N: usize>(&self, path: [&str; N]) -> Route {
        Route::oci(["queues", &self.queue].into_iter().chain(path))
            .with("consumerGroupId", self.group.as_ref())
    }
}

pub(crate) struct Poll<'a> {
    pub(crate) limit: u64,
    pub(crate) wait: Seconds,
    pub(crate) visibility: Option<Seconds>,
    pub(crate) channel: Option<&'a str>,
}

/// The body of a put, of its answer and of a receive's answer, each with its own kind of entry.
#[derive(Deserialize, Serialize)]
pub(crate) struct Messages<T> {
    pub(crate) messages: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    pub(crate) id: u64,
    pub(crate) content: String,
    pub(crate) content_encoding: Option<String>,
    pub(crate) receipt: String,
    pub(crate) delivery_count: u64,
    pub(crate) created_at: String,
    pub(crate) expire_after: Option<String>,
    #[serde(default)]
    pub(crate) metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Metadata {
    pub(crate) channel_id: Option<String>,
    #[serde(deserialize_with = "without_encoding")]
    pub(crate) custom_properties: BTreeMap<String, String>,
}

/// That property is no attribute, and only repeats `contentEncoding`.
fn without_encoding<'de, D: Deserializer<'de>>(
    json: D,
) -> std::result::Result<BTreeMap<String, String>, D::Error> {
    let mut properties = BTreeMap::deserialize(json)?;
    properties.remove(fanq_oci::ENCODING_PROPERTY);
    Ok(properties)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    receipt: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    visibility_in_seconds: Option<Seconds>,
}

impl Client {
    /// Takes the JSON ready-made, so that the benchmark can build it without an encoder.
    pub(crate) async fn put(&mut self, queue: &str, messages: Bytes) -> Result<Reply> {
        self.request(Method::POST, &Route::oci(["queues", queue, "messages"]), messages).await
    }

    /// Leaves the parsing to the caller, which may borrow from the reply.
    pub(crate) async fn receive(&mut self, source: &Source, poll: &Poll<'_>) -> Result<Reply> {
        let route = source
            .route(["messages"])
            .with("limit", Some(poll.limit))
            .with("timeoutInSeconds", Some(poll.wait.0))
            .with("visibilityInSeconds", poll.visibility.map(|seconds| seconds.0))
            .with("channelFilter", poll.channel)
            .with("filter", source.selector.as_ref());
        self.get(&route).await
    }

    /// Returns how many of the messages were not deleted.
    pub(crate) async fn delete(&mut self, source: &Source, receipts: &[&str]) -> Result<u64> {
        self.settle(source, "deleteMessages", receipts, None).await
    }

    /// Makes the messages visible again at once, and returns how many were not.
    pub(crate) async fn release(&mut self, source: &Source, receipts: &[&str]) -> Result<u64> {
        self.settle(source, "updateMessages", receipts, Some(Seconds(0))).await
    }

    pub(crate) async fn stats(&mut self, source: &Source) -> Result<Stats> {
        self.get(&source.route(["stats"])).await?.json()
    }

    async fn settle(
        &mut self,
        source: &Source,
        action: &str,
        receipts: &[&str],
        visibility_in_seconds: Option<Seconds>,
    ) -> Result<u64> {
        #[derive(Serialize)]
        struct Batch<'a> {
            entries: Vec<Entry<'a>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Outcome {
            server_failures: u32,
            client_failures: u32,
        }
        if receipts.is_empty() {
            return Ok(0);
        }
        let entries = receipts.iter().map(|&receipt| Entry { receipt, visibility_in_seconds });
        let route = source.route(["messages", "actions", action]);
        let batch = Batch { entries: entries.collect() };
        let outcome: Outcome = self.send_json(Method::POST, &route, &batch).await?.json()?;
        Ok(u64::from(outcome.server_failures) + u64::from(outcome.client_failures))
    }
}
