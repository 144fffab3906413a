//! What the handlers ask of a request: its body, its user, and the node that has its virtual host.

use fanq_access::{Tag, basic_user};
use fanq_broker::Cell;
use fanq_cluster::Key;
use fanq_service::{Listing, Service, Session};
use fanq_topology::rabbitmq::read::Within;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::answer::{Answer, Failure, NOT_IN_HOST};
use crate::server::call::Call;

#[derive(Clone, Copy)]
pub(super) struct Request<'a>(pub(super) &'a Call);

impl<'a> Request<'a> {
    pub(super) fn service(self) -> &'a Service {
        self.0.service()
    }

    /// Where nobody signs in, the name that the client gives.
    pub(super) fn user(self) -> String {
        let given = || basic_user(&self.0.head).unwrap_or("guest".into());
        self.0.caller.name().map_or_else(given, Into::into)
    }

    /// It only chooses the words of a refusal. The service checks each operation for itself.
    pub(super) fn require(self, tag: Tag) -> Answer<()> {
        let reason = match tag {
            _ if self.0.caller.has(tag) => return Ok(()),
            Tag::Management => "Not management user",
            Tag::Monitoring => "Not monitor user",
            Tag::Administrator => "Not administrator user",
            Tag::Policymaker | Tag::Impersonator => "User not authorised to access object",
        };
        Err(Failure::refused(reason))
    }

    pub(super) fn parameter(self, name: &str) -> Option<String> {
        form_urlencoded::parse(self.0.query().0.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, it)| it.into())
    }

    pub(super) fn is_on(self, name: &str) -> bool {
        self.parameter(name).is_some_and(|it| it == "true")
    }

    pub(super) fn body(self) -> Answer<Map<String, Json>> {
        if self.0.body.trim_ascii().is_empty() {
            return Ok(Map::new());
        }
        // The first reading bounds the number of values.
        let parsed = self
            .0
            .json_with_attributes("headers")
            .ok()
            .and_then(|_| serde_json::from_slice(&self.0.body).ok());
        parsed.ok_or_else(|| Failure::bad_request("not_json"))
    }

    pub(super) fn within(self, vhost: &'a str) -> Within<'a> {
        Within { vhost, rules: self.service().rules(), is_durable: false }
    }

    /// Succeeds on the node that has the cell, if the caller may see it.
    pub(super) async fn cell(self, name: &str) -> Answer<Cell> {
        self.0.go_to(Some(Key::Name(name))).await?;
        let is_writing = matches!(self.0.head.method.as_str(), "PUT" | "POST");
        match self.service().broker().cell_named(name) {
            Some(cell) if self.service().may_enter(&self.0.caller, &cell) => Ok(cell),
            Some(_) => Err(Failure::refused(NOT_IN_HOST)),
            None if is_writing => Err(Failure::missing("vhost_not_found")),
            None => Err(Failure::not_found()),
        }
    }

    pub(super) async fn session(self, host: &str) -> Answer<Session> {
        Ok(self.service().session(&self.0.caller, &self.cell(host).await?).await?)
    }

    /// The items of one virtual host, or of all wherever they run. Tools would take a listing that
    /// lacks a cell for a whole one, so that is an error.
    pub(super) async fn gather<T: Serialize + DeserializeOwned, F: Future<Output = Listing<T>>>(
        self,
        host: Option<&str>,
        share: impl FnOnce(Vec<Cell>) -> F,
    ) -> Answer<Vec<T>> {
        let listing = match host {
            Some(name) => share(vec![self.cell(name).await?]).await,
            None => self.0.scatter().list(None, share).await?,
        };
        Ok(listing.whole()?)
    }

    /// This node's name, in RabbitMQ's form.
    pub(super) fn node(self) -> String {
        node_name(self.service().cluster().node_name().as_deref().unwrap_or("localhost"))
    }
}

pub(super) fn node_name(address: &str) -> String {
    format!("fanq@{address}")
}
