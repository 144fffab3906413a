//! The routes of users and their permissions.

use fanq_access::Tag;
use fanq_service::{Effect, ErrorKind, UserChange};
use fanq_topology::rabbitmq::{Fields, read, write};
use serde_json::json;

use super::answer::{Answer, Failure, done};
use super::listing::Item;
use super::request::Request;

pub(super) async fn show(it: Request<'_>, name: Option<&str>) -> Answer {
    it.require(Tag::Administrator)?;
    let (stored, in_file) = (
        it.service().stored_users(&it.0.caller)?,
        it.service().users_in_access_file(&it.0.caller)?,
    );
    let is_wanted = |user: &String| name.is_none_or(|name| name == user);
    let stored =
        stored.iter().filter(|(user, _)| is_wanted(user) && !it.service().is_in_access_file(user));
    let in_file = in_file.iter().filter(|(user, _)| is_wanted(user));
    let shown = in_file
        .map(|(name, tag)| json!({ "name": name, "tags": [tag.name()], "in_access_file": true }));
    let mut items = Vec::from_iter(
        shown.chain(stored.map(|(name, it)| write::user(name, it))).map(|it| Item::of(&it)),
    );
    if name.is_some() { it.one(items.pop()) } else { it.list(items) }
}

pub(super) async fn change(it: Request<'_>, name: &str, is_saving: bool) -> Answer {
    it.require(Tag::Administrator)?;
    let change = match is_saving.then(|| it.body()).transpose()? {
        None => UserChange::Delete,
        Some(body) if Fields(&body).get("tags").is_none() => {
            return Err(Failure::bad_request("tags_not_present"));
        }
        Some(body) => read::user(Fields(&body), read::SHA256)?,
    };
    done(it.service().change_user(&it.0.caller, name, change).await?)
}

pub(super) async fn permissions(
    it: Request<'_>,
    of_topics: bool,
    host: Option<&str>,
    user: Option<&str>,
) -> Answer {
    it.require(Tag::Administrator)?;
    let (service, caller) = (it.service(), &it.0.caller);
    service.cluster().catch_up().await.map_err(fanq_service::Error::from)?;
    service.cells_named(caller, host)?;
    let mut accounts = service.stored_users(caller)?;
    if let Some(user) = user {
        let own = accounts.get_key_value(user).map(|(name, it)| (name.clone(), it.clone()));
        if own.is_none() && !service.is_in_access_file(user) {
            return Err(Failure::not_found());
        }
        accounts = own.into_iter().collect::<fanq_access::Accounts>().into();
    }
    let all =
        if of_topics { write::topic_permissions(&accounts) } else { write::permissions(&accounts) };
    let mut items = Vec::from_iter(
        all.iter().filter(|it| host.is_none_or(|host| it["vhost"] == host)).map(Item::of),
    );
    match host.and(user) {
        Some(_) if !of_topics || items.is_empty() => it.one(items.pop()),
        _ => it.list(items),
    }
}

pub(super) async fn grant(it: Request<'_>, of_topics: bool, host: &str, user: &str) -> Answer {
    it.require(Tag::Administrator)?;
    let read = if of_topics { read::topic_grant } else { read::grant };
    match it.service().change_user(&it.0.caller, user, read(host, Fields(&it.body()?))?).await {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        // Test fixtures give their own user a new host, where on an open server it may do all already.
        Err(_)
            if !it.service().enforces_users()
                && it.user() == user
                && it.service().broker().cell_named(host).is_some() =>
        {
            done(Effect::Unchanged)
        }
        granted => done(granted.or(Err(Failure::bad_request("vhost_or_user_not_found")))?),
    }
}

pub(super) async fn revoke(
    it: Request<'_>,
    of_topics: bool,
    host: &str,
    user: &str,
    exchange: Option<&str>,
) -> Answer {
    it.require(Tag::Administrator)?;
    let change = match of_topics {
        true => UserChange::RevokeTopics(host.into(), exchange.map(Into::into)),
        false => UserChange::Grant(host.into(), None),
    };
    done(it.service().change_user(&it.0.caller, user, change).await?)
}
