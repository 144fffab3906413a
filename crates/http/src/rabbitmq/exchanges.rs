//! The routes of exchanges and bindings.

use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use fanq_broker::Cell;
use fanq_engine::{BindingEnd, ExchangeStatus};
use fanq_model::Bind;
use fanq_service::Effect;
use fanq_topology::rabbitmq::write::{self, escape, properties_key};
use fanq_topology::rabbitmq::{Fields, read};
use serde_json::json;

use super::answer::{Answer, Counters, Failure, done};
use super::listing::Item;
use super::request::Request;

pub(super) async fn show(it: Request<'_>, host: Option<&str>, name: Option<&str>) -> Answer {
    let item = |(cell, status): (Cell, ExchangeStatus)| {
        let mut shown = write::exchange(cell.name(), &status.info);
        shown["message_stats"] =
            json!(Counters([("publish_in", status.published), ("publish_out", status.routed)]));
        status.policy.iter().for_each(|policy| shown["policy"] = policy.id.name.as_str().into());
        Item::of(&shown)
    };
    let share = async |cells| {
        it.service().exchange_statuses(&it.0.caller, cells, name.map(Into::into)).await.map(item)
    };
    let mut items = it.gather(host, share).await?;
    if name.is_some() { it.one(items.pop()) } else { it.list(items) }
}

pub(super) async fn declare(it: Request<'_>, host: &str, name: &str) -> Answer {
    let mut session = it.session(host).await?;
    done(
        session
            .declare_exchange(read::exchange(name, Fields(&it.body()?), it.within(host))?)
            .await?,
    )
}

pub(super) async fn delete(it: Request<'_>, host: &str, name: &str) -> Answer {
    let mut session = it.session(host).await?;
    if !session.has_exchange(name).await? {
        return Err(Failure::not_found());
    }
    session.delete_exchange(name, it.is_on("if-unused")).await?;
    done(Effect::Deleted)
}

fn binding(host: &str, bind: &Bind) -> Item {
    let mut shown = write::binding(host, bind);
    shown["properties_key"] = properties_key(bind).into();
    Item::new(host, &bind.source, &shown)
}

pub(super) async fn bindings(it: Request<'_>, host: Option<&str>, end: BindingEnd) -> Answer {
    let share = async |cells| {
        it.service()
            .bindings(&it.0.caller, cells, end)
            .await
            .map(|(cell, bind)| binding(cell.name(), &bind))
    };
    it.list(it.gather(host, share).await?)
}

/// The two ends that a path names.
#[derive(Clone, Copy)]
pub(super) struct Ends<'a> {
    pub(super) host: &'a str,
    pub(super) source: &'a str,
    pub(super) destination: &'a str,
    pub(super) to_exchange: bool,
}

impl Ends<'_> {
    async fn find(self, it: Request<'_>, key: Option<&str>) -> Answer<Vec<Bind>> {
        let end = if self.to_exchange { BindingEnd::ToExchange } else { BindingEnd::ToQueue };
        let cells = vec![it.cell(self.host).await?];
        let all = it
            .service()
            .bindings(&it.0.caller, cells, end(self.destination.into()))
            .await
            .whole()?;
        // Some tools encode the key only once, so that the path has it decoded.
        let has_key = |bind: &Bind, key| {
            properties_key(bind) == key || (bind.key == key && bind.arguments.is_empty())
        };
        let mut found = Vec::from_iter(all.into_iter().map(|(_, bind)| bind));
        found.retain(|bind| bind.source == self.source && key.is_none_or(|key| has_key(bind, key)));
        found.sort_by_key(|bind| key == Some(&properties_key(bind)));
        Ok(found)
    }

    pub(super) async fn show(self, it: Request<'_>, key: Option<&str>) -> Answer {
        let mut items =
            Vec::from_iter(self.find(it, key).await?.iter().map(|bind| binding(self.host, bind)));
        if key.is_some() { it.one(items.pop()) } else { it.list(items) }
    }

    pub(super) async fn bind(self, it: Request<'_>) -> Answer {
        let mut session = it.session(self.host).await?;
        let bind =
            read::binding(self.source, self.destination, self.to_exchange, Fields(&it.body()?))?;
        let location = format!(
            "{}/{}",
            escape(self.destination),
            escape(&properties_key(&bind)).replace("%7E", "~")
        );
        session.set_binding(bind, true).await?;
        Ok((StatusCode::CREATED, [(LOCATION, location)]).into_response())
    }

    pub(super) async fn unbind(self, it: Request<'_>, key: &str) -> Answer {
        let mut session = it.session(self.host).await?;
        session
            .set_binding(
                self.find(it, Some(key)).await?.pop().ok_or_else(Failure::not_found)?,
                false,
            )
            .await?;
        done(Effect::Deleted)
    }
}
