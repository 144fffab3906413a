//! Each kind of object as RabbitMQ writes it, and all of them as a definitions file.

use std::collections::{BTreeMap, HashSet};

use data_encoding::BASE64URL_NOPAD;
use fanq_access::{Account, Accounts, shown_hash};
use fanq_engine::Catalog;
use fanq_message::Table;
use fanq_model::{Bind, CellSettings, ExchangeInfo, QueueInfo, QueuePolicy, table_to_json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};
use siphasher::sip::SipHasher13;

use super::RABBITMQ_VERSION;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub fn escape(segment: &str) -> String {
    utf8_percent_encode(segment, ESCAPED).to_string()
}

/// What tells a binding from the others between the same two ends.
pub fn properties_key(bind: &Bind) -> String {
    let key = escape(&bind.key).replace("%20", "+");
    match &bind.arguments[..] {
        [] if key.is_empty() => "~".into(),
        [] => key,
        table => format!(
            "{key}~{}",
            BASE64URL_NOPAD.encode(&SipHasher13::new().hash(table).to_be_bytes())
        ),
    }
}

pub fn vhost(name: &str, settings: &CellSettings) -> Json {
    let mut shown = json!({
        "description": settings.description,
        "tags": settings.tags,
        "default_queue_type": settings.default_queue_type(),
    });
    shown["metadata"] = shown.clone();
    shown["name"] = name.into();
    shown
}

fn queue(vhost: &str, QueueInfo { name, settings, .. }: &QueueInfo) -> Json {
    json!({
        "name": name,
        "vhost": vhost,
        "durable": !settings.declaration.transient,
        "auto_delete": settings.declaration.auto_delete,
        "arguments": settings.shown_arguments(),
    })
}

pub fn exchange(vhost: &str, info: &ExchangeInfo) -> Json {
    json!({
        "name": info.name,
        "vhost": vhost,
        "type": info.kind.name(),
        "durable": info.durable,
        "auto_delete": info.auto_delete,
        "internal": info.internal,
        "arguments": info.shown_arguments(),
    })
}

pub fn binding(vhost: &str, bind: &Bind) -> Json {
    json!({
        "source": bind.source,
        "vhost": vhost,
        "destination": bind.destination,
        "destination_type": if bind.to_exchange { "exchange" } else { "queue" },
        "routing_key": bind.key,
        "arguments": table_to_json(Table(&bind.arguments)),
    })
}

fn policy_value(policy: &QueuePolicy) -> Json {
    json!({
        "pattern": policy.pattern.source(),
        "apply-to": policy.apply_to,
        "definition": policy.definition(),
        "priority": policy.priority,
    })
}

pub fn policy(vhost: &str, policy: &QueuePolicy) -> Json {
    let mut shown = policy_value(policy);
    (shown["vhost"], shown["name"]) = (vhost.into(), policy.id.name.as_str().into());
    shown
}

pub fn user(name: &str, account: &Account) -> Json {
    let (hash, algorithm) = shown_hash(account.password_hash.as_deref());
    json!({ "name": name, "password_hash": hash, "hashing_algorithm": algorithm, "tags": account.tags, "limits": {} })
}

pub fn permissions(accounts: &Accounts) -> Vec<Json> {
    let all =
        accounts.iter().flat_map(|(user, it)| it.grants.iter().map(move |grant| (user, grant)));
    all.map(|(user, (vhost, it))| {
        json!({ "user": user, "vhost": vhost, "configure": it.configure, "write": it.write, "read": it.read })
    })
    .collect()
}

pub fn topic_permissions(accounts: &Accounts) -> Vec<Json> {
    let mut all = Vec::new();
    for (user, account) in accounts {
        for (vhost, grants) in &account.topics {
            all.extend(grants.iter().map(|(exchange, it)| {
                json!({ "user": user, "vhost": vhost, "exchange": exchange, "write": it.write, "read": it.read })
            }));
        }
    }
    all
}

/// One cell's entries, by the key of their list.
pub type Part = BTreeMap<String, Vec<Json>>;

pub fn part(
    name: &str,
    Catalog { settings, policies, mut queues, exchanges, mut bindings }: Catalog,
) -> Part {
    let exclusive = queues.extract_if(.., |(it, _)| it.settings.declaration.exclusive);
    let exclusive = HashSet::<String>::from_iter(exclusive.map(|(it, _)| it.name.clone()));
    bindings.retain(|it| it.to_exchange || !exclusive.contains(&it.destination));
    let (operators, plain): (Vec<_>, Vec<_>) =
        policies.0.values().partition(|it| it.id.is_operators);
    let parameter = |it: &QueuePolicy| json!({ "vhost": name, "component": "operator_policy", "name": it.id.name, "value": policy_value(it) });
    let lists = [
        ("vhosts", vec![vhost(name, &settings)]),
        ("policies", plain.iter().map(|it| policy(name, it)).collect()),
        ("parameters", operators.iter().map(|it| parameter(it)).collect()),
        ("queues", queues.iter().map(|(it, _)| queue(name, it)).collect()),
        (
            "exchanges",
            exchanges.iter().filter(|it| !it.is_built_in()).map(|it| exchange(name, it)).collect(),
        ),
        ("bindings", bindings.iter().map(|it| binding(name, it)).collect()),
    ];
    lists.map(|(key, list)| (key.into(), list)).into()
}

/// Without `accounts` it is one virtual host's file, whose entries name none.
pub fn definitions(parts: Vec<Part>, accounts: Option<&Accounts>) -> Json {
    let mut lists = Part::new();
    parts.into_iter().flatten().for_each(|(key, list)| lists.entry(key).or_default().extend(list));
    match accounts {
        Some(accounts) => lists.extend([
            ("users".into(), accounts.iter().map(|(name, it)| user(name, it)).collect()),
            ("permissions".into(), permissions(accounts)),
            ("topic_permissions".into(), topic_permissions(accounts)),
            ("global_parameters".into(), Vec::new()),
        ]),
        None => {
            lists.remove("vhosts");
            lists
                .values_mut()
                .flatten()
                .filter_map(Json::as_object_mut)
                .for_each(|it| _ = it.remove("vhost"));
        }
    }
    let versions = [
        ("rabbit_version", RABBITMQ_VERSION),
        ("rabbitmq_version", RABBITMQ_VERSION),
        ("product_name", "fanq"),
        ("product_version", env!("CARGO_PKG_VERSION")),
    ];
    let versions = versions.into_iter().map(|(key, text)| (key.to_owned(), Json::from(text)));
    versions.chain(lists.into_iter().map(|(key, list)| (key, list.into()))).collect()
}
