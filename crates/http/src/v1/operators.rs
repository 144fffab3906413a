//! The routes of queue policies, stored users and connections.

use std::sync::Arc;

use fanq_access::{Account, Grant, Operation as Need, Tag, TopicGrant};
use fanq_broker::Cell;
use fanq_client::types::{
    ChangeQuery, Changed, CloseConnections, ConnectionView, InCell, List, Nothing, Permission,
    PolicyRemovalQuery, QueuePolicyView, UserFields, UserView,
};
use fanq_engine::ClientReport;
use fanq_model::text::quoted;
use fanq_model::{DEFAULT_CELL, NamePattern, PolicyName, QueuePolicy};
use fanq_service::{Conditions, Effect, Password, UserChange};

use super::routing::cell;
use super::views;
use crate::server::call::Call;
use crate::server::error::{ApiError, Code, Handled};

fn invalid(why: impl Into<String>) -> ApiError {
    Code::InvalidParameter.because(why)
}

fn outcome((effect, notes): (Effect, Vec<String>)) -> Changed {
    Changed { effect: format!("{effect:?}").to_lowercase(), notes }
}

pub(super) async fn list_policies(
    call: &Call,
    query: InCell,
    _: Nothing,
) -> Handled<List<QueuePolicyView>> {
    call.caller.check_somewhere(Need::GetCell, None)?;
    let show = |(cell, it): (Cell, Arc<QueuePolicy>)| QueuePolicyView {
        name: it.id.name.clone(),
        cell: Some(cell.name().into()),
        is_operator_policy: it.id.is_operators,
        pattern: it.pattern.source().into(),
        apply_to: Some(it.apply_to.into()),
        priority: it.priority,
        settings: it.typed_definition().map(|(key, value)| (key.into(), value)).collect(),
    };
    let share = async |cells| call.service().policies(&call.caller, cells).await.map(show);
    Ok(views::list(call.scatter().list(query.cell.as_deref(), share).await?, |one, other| {
        one.cell.cmp(&other.cell)
    }))
}

pub(super) async fn save_policy(
    call: &Call,
    query: ChangeQuery,
    mut given: QueuePolicyView,
) -> Handled<Changed> {
    for (key, value) in given.settings.iter_mut().filter(|(_, it)| it.is_string()) {
        *value = QueuePolicy::read_typed(key, value).map_err(invalid)?;
    }
    let id = PolicyName { is_operators: given.is_operator_policy, name: given.name };
    let choice = (&*given.pattern, given.apply_to.as_deref().unwrap_or("all"), given.priority);
    let policy = QueuePolicy::new(id.clone(), choice, given.settings, call.service().rules())
        .map_err(invalid)?;
    let conditions = Conditions {
        is_confirmed: query.confirm.unwrap_or_default(),
        ..super::queues::dry_run(query.dry_run)
    };
    let named = given.cell.or(query.cell);
    let cell = cell(call, &named).await?;
    Ok(outcome(
        call.service()
            .change_policy(&call.caller, cell, (id, Some(policy.into())), conditions)
            .await?,
    ))
}

pub(super) async fn delete_policy(
    call: &Call,
    query: PolicyRemovalQuery,
    _: Nothing,
) -> Handled<Changed> {
    let name = call.name("name").unwrap_or_default().into();
    let id = PolicyName { is_operators: query.is_operator_policy.unwrap_or_default(), name };
    let conditions =
        Conditions { is_confirmed: query.confirm.unwrap_or_default(), ..Conditions::default() };
    let cell = cell(call, &query.cell).await?;
    Ok(outcome(call.service().change_policy(&call.caller, cell, (id, None), conditions).await?))
}

fn show_user((name, account): (&String, &Account)) -> UserView {
    let permission = |cell: &String, write: &NamePattern, read: &NamePattern| Permission {
        cell: Some(cell.clone()),
        write: Some(write.source().into()),
        read: Some(read.source().into()),
        ..Permission::default()
    };
    let grants = account.grants.iter().map(|(cell, it)| Permission {
        configure: Some(it.configure.source().into()),
        ..permission(cell, &it.write, &it.read)
    });
    let topics = account.topics.iter().flat_map(|(cell, all)| {
        all.iter().map(|(exchange, it)| Permission {
            exchange: Some(exchange.clone()),
            ..permission(cell, &it.write, &it.read)
        })
    });
    let (tags, has_password) = (account.tags.clone(), account.password_hash.is_some());
    UserView { name: name.clone(), tags, has_password, permissions: grants.chain(topics).collect() }
}

pub(super) async fn list_users(call: &Call, _: Nothing, _: Nothing) -> Handled<List<UserView>> {
    let items = call.service().stored_users(&call.caller)?.iter().map(show_user).collect();
    Ok(List { items, unavailable_cells: Vec::new() })
}

async fn change_user(call: &Call, name: Option<&str>, change: UserChange) -> Handled<Changed> {
    let name = name.ok_or_else(|| Code::MissingParameter.because("name is required"))?;
    let effect = call.service().change_user(&call.caller, name, change).await?;
    Ok(outcome((effect, call.service().note_on_users().into_iter().collect())))
}

/// The path names a user who exists, and the body a new one.
pub(super) async fn save_user(call: &Call, _: Nothing, given: UserFields) -> Handled<Changed> {
    let known = Tag::ALL.map(Tag::name);
    if let Some(tag) = given.tags.iter().flatten().find(|tag| !known.contains(&tag.as_str())) {
        return Err(invalid(format!(
            "there is no tag {}; the tags are {}",
            quoted(tag),
            known.join(", ")
        ))
        .into());
    }
    let (in_path, password) =
        (call.name("name"), given.password.map_or(Password::Unchanged, Password::Plain));
    if in_path.zip(given.name.as_deref()).is_some_and(|(old, new)| old != new) {
        return Err(invalid("a user cannot be renamed; leave name out").into());
    }
    let change = UserChange::Save { tags: given.tags, password, exists: Some(in_path.is_some()) };
    change_user(call, in_path.or(given.name.as_deref()), change).await
}

pub(super) async fn delete_user(call: &Call, _: Nothing, _: Nothing) -> Handled<Changed> {
    change_user(call, call.name("name"), UserChange::Delete).await
}

pub(super) async fn grant(call: &Call, _: Nothing, given: Permission) -> Handled<Changed> {
    let pattern = |key: &str, source: &Option<String>| {
        NamePattern::new(source.as_deref().unwrap_or_default())
            .map_err(|why| invalid(format!("{key} {why}")))
    };
    let (write, read) = (pattern("write", &given.write)?, pattern("read", &given.read)?);
    let cell = given.cell.unwrap_or(DEFAULT_CELL.into());
    let change = match (given.exchange, &given.configure) {
        (Some(_), Some(_)) => {
            return Err(invalid("routing keys have no configure; leave it or exchange out").into());
        }
        (Some(exchange), None) => {
            UserChange::GrantTopics(cell, exchange, TopicGrant { write, read })
        }
        (None, configure) => UserChange::Grant(
            cell,
            Some(Grant { configure: pattern("configure", configure)?, write, read }),
        ),
    };
    change_user(call, call.name("name"), change).await
}

pub(super) async fn revoke(call: &Call, _: Nothing, given: Permission) -> Handled<Changed> {
    let cell = given.cell.unwrap_or(DEFAULT_CELL.into());
    let change = match given.exchange {
        Some(exchange) => UserChange::RevokeTopics(cell, Some(exchange)),
        None => UserChange::Grant(cell, None),
    };
    change_user(call, call.name("name"), change).await
}

fn show_connection((cell, it): (Cell, ClientReport)) -> ConnectionView {
    ConnectionView {
        address: it.profile.address.clone(),
        protocol: it.profile.protocol.clone(),
        has_tls: it.profile.has_tls,
        user: it.profile.user.clone(),
        cell: cell.name().into(),
        client: it.profile.name.clone(),
        time_connected: crate::time::rfc3339(it.connected_at),
        channels: it.sessions.len(),
        consumers: it.consumers.len(),
        unacknowledged_messages: it.sessions.iter().map(|it| it.unacked).sum(),
    }
}

fn by_age(one: &ConnectionView, other: &ConnectionView) -> std::cmp::Ordering {
    (&one.time_connected, &one.address).cmp(&(&other.time_connected, &other.address))
}

pub(super) async fn list_connections(
    call: &Call,
    query: InCell,
    _: Nothing,
) -> Handled<List<ConnectionView>> {
    call.caller.check_somewhere(Need::GetCell, None)?;
    let share =
        async |cells| call.service().clients(&call.caller, cells).await.map(show_connection);
    Ok(views::list(call.scatter().list(query.cell.as_deref(), share).await?, by_age))
}

pub(super) async fn close_connections(
    call: &Call,
    query: InCell,
    asked: CloseConnections,
) -> Handled<List<ConnectionView>> {
    call.caller.check_somewhere(Need::GetCell, None)?;
    if asked.address.is_none() && asked.user.is_none() {
        return Err(Code::MissingParameter.because("address or user is required").into());
    }
    let fits = |wanted: &Option<String>, has: &String| wanted.as_ref().is_none_or(|it| it == has);
    let is_wanted = |it: &ClientReport| {
        fits(&asked.address, &it.profile.address) && fits(&asked.user, &it.profile.user)
    };
    let reason = asked.reason.as_deref().unwrap_or("closed by an operator");
    let share = async |cells| {
        Ok(call
            .service()
            .close_connections(&call.caller, cells, is_wanted, reason)
            .await?
            .map(show_connection))
    };
    let is_in_cell = |cell: &Cell| query.cell.as_ref().is_none_or(|name| name == cell.name());
    Ok(views::list(call.scatter().gather("close", is_in_cell, share).await?, by_age))
}
