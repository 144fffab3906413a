//! The routes of virtual hosts, their policies, and the definitions of one or all.

use fanq_access::Tag;
use fanq_client::types::ImportDefinitions;
use fanq_cluster::Key;
use fanq_model::PolicyName;
use fanq_service::{Conditions, Effect, ErrorKind, Service};
use fanq_topology::rabbitmq::read::{self, HostChange};
use fanq_topology::rabbitmq::{Fields, write};

use super::answer::{Answer, Failure, done, json_answer};
use super::listing::Item;
use super::request::Request;
use crate::forward::ProxyContext;
use crate::v1;

pub(super) async fn show(it: Request<'_>, host: Option<&str>) -> Answer {
    host.map_or(Ok(()), |_| it.require(Tag::Administrator))?;
    let share = async |cells| {
        let all = it.service().cell_settings(&it.0.caller, cells).await;
        all.map(|(cell, settings)| {
            let mut shown = write::vhost(cell.name(), &settings);
            // Ansible's module fails without it.
            shown["tracing"] = false.into();
            Item::of(&shown)
        })
    };
    let mut items = it.gather(host, share).await?;
    if host.is_some() { it.one(items.pop()) } else { it.list(items) }
}

pub(super) async fn save(it: Request<'_>, host: &str) -> Answer {
    it.require(Tag::Administrator)?;
    let (change, caller) = (HostChange::read(Fields(&it.body()?))?, &it.0.caller);
    let effect = match ProxyContext::is_relayed(&it.0.head) {
        true => Effect::Unchanged,
        false => match it.service().create_cell(caller, host.into(), None).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Effect::Unchanged,
            created => created.map(|()| Effect::Created)?,
        },
    };
    // Only its owner can store its settings, and that node does not know that the cell is new.
    match it.0.go_to(Some(Key::Name(host))).await {
        Ok(()) => {
            it.service().change_cell_settings(caller, host, move |it| change.make(it)).await?
        }
        Err(crate::forward::Diverted::Answered(answer)) if answer.status().is_success() => {}
        Err(other) => return Err(other.into()),
    }
    done(effect)
}

/// Another node may just have made it.
async fn is_missing(it: Request<'_>, host: Option<&str>) -> Answer<bool> {
    it.service().cluster().catch_up().await.map_err(fanq_service::Error::from)?;
    Ok(host.is_some_and(|name| it.service().broker().cell_named(name).is_none()))
}

pub(super) async fn delete(it: Request<'_>, host: &str) -> Answer {
    it.require(Tag::Administrator)?;
    if is_missing(it, Some(host)).await? {
        return Err(Failure::not_found());
    }
    v1::cells::remove(it.0, host).await?;
    done(Effect::Deleted)
}

pub(super) async fn policies(
    it: Request<'_>,
    is_operators: bool,
    host: Option<&str>,
    name: Option<&str>,
) -> Answer {
    let share = async |cells| {
        it.service().policies(&it.0.caller, cells).await.filter_map(|(cell, policy)| {
            let is_wanted = policy.id.is_operators == is_operators
                && name.is_none_or(|name| name == policy.id.name);
            is_wanted.then(|| Item::of(&write::policy(cell.name(), &policy)))
        })
    };
    let mut items = it.gather(host, share).await?;
    if name.is_some() { it.one(items.pop()) } else { it.list(items) }
}

pub(super) async fn change_policy(
    it: Request<'_>,
    is_operators: bool,
    host: &str,
    name: &str,
    is_saving: bool,
) -> Answer {
    it.require(Tag::Policymaker)?;
    it.cell(host).await?;
    let id = PolicyName { is_operators, name: name.into() };
    let policy = match is_saving {
        true => Some(read::policy(id.clone(), Fields(&it.body()?), it.service().rules())?.into()),
        false => None,
    };
    let as_on_rabbitmq = Conditions { is_confirmed: true, ..Conditions::default() };
    done(it.service().change_policy(&it.0.caller, host, (id, policy), as_on_rabbitmq).await?.0)
}

pub(super) async fn export(it: Request<'_>, host: Option<&str>) -> Answer {
    it.require(Tag::Administrator)?;
    Service::authorize_export(&it.0.caller)?;
    let share = async |cells| {
        let catalogs = it.service().catalogs(&it.0.caller, cells).await;
        catalogs.map(|(cell, catalog)| (cell.name().to_owned(), write::part(cell.name(), catalog)))
    };
    let (mut parts, accounts) =
        (it.gather(host, share).await?, it.service().stored_users(&it.0.caller)?);
    parts.sort_by(|one, other| one.0.cmp(&other.0));
    let parts = parts.into_iter().map(|(_, part)| part).collect();
    Ok(json_answer(&write::definitions(parts, host.is_none().then_some(&accounts))))
}

pub(super) async fn import(it: Request<'_>, host: Option<&str>) -> Answer {
    it.require(Tag::Administrator)?;
    if is_missing(it, host).await? {
        return Err(Failure::missing("vhost_not_found"));
    }
    let json = String::from_utf8(it.0.body.to_vec()).unwrap_or_default();
    if serde_json::from_str::<serde::de::IgnoredAny>(json.trim_start_matches('\u{feff}')).is_err() {
        return Err(Failure::bad_request("failed_to_parse_json"));
    }
    let asked = ImportDefinitions {
        json,
        cell: host.map(Into::into),
        confirm: Some(true),
        ..ImportDefinitions::default()
    };
    for note in v1::topology::take_in(it.0, asked).await?.notes {
        tracing::warn!(note, "imported definitions");
    }
    done(Effect::Updated)
}
