//! Reads a definitions file, and finds every mistake that does not depend on what exists.
//!
//! Invariant: of a shovel or a federation only the name is read, so no address in a file is dialled
//! or shown.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use fanq_client::types::TopologyChange;
use fanq_model::text::{lookalike_advice, quoted};
use fanq_model::{ExchangeKind, PolicyName, RESERVED_PREFIX, closest};
use fanq_service::{Effect, Service, UserChange};
use serde_json::{Map, Value as Json};

use super::fields::{Fields, Problem, Read};
use super::plan::WantedHost;
use super::read::{self, HostChange, SHA256, Within};
use crate::mistake::Mistake;
use crate::plan::change;
use crate::read::Topology;

type Reader = fn(&mut Reading<'_>, Fields<'_>) -> Read<()>;

/// In the order in which they are read.
const LISTS: [(&str, Reader); 9] = [
    ("vhosts", |it, fields| it.vhost(fields)),
    ("users", |it, fields| it.user(fields)),
    ("permissions", |it, fields| it.permission(fields, read::grant)),
    ("topic_permissions", |it, fields| it.permission(fields, read::topic_grant)),
    ("policies", |it, fields| it.policy(fields, fields, false)),
    ("parameters", |it, fields| it.parameter(fields)),
    ("exchanges", |it, fields| it.exchange(fields)),
    ("queues", |it, fields| it.queue(fields)),
    ("bindings", |it, fields| it.binding(fields)),
];
/// One virtual host's file has none of the lists before this one.
const FIRST_OF_A_HOST: usize = 4;
#[rustfmt::skip]
const OTHER_KEYS: [&str; 12] = [
    "global_parameters", "rabbit_version", "rabbitmq_version", "product_name", "product_version", "metadata", "limits",
    "rabbitmq_definition_format", "original_cluster_name", "original_vhost_name", "explanation", "description",
];

pub struct Definitions {
    pub topology: Topology,
    pub users: Vec<(String, UserChange)>,
    /// Sentences on what is passed over at no loss.
    pub notes: Vec<String>,
    /// Each thing that fanq cannot honour. The rest is as if the file lacked them.
    pub unsupported: Vec<String>,
}

struct Reading<'a> {
    service: &'a Service,
    only: Option<&'a str>,
    usual_algorithm: &'static str,
    hosts: BTreeMap<String, WantedHost>,
    /// A virtual host, whether it is an exchange, and a name.
    left_out: HashSet<(String, bool, String)>,
    /// Policies of which no key is left.
    emptied: Vec<(String, PolicyName, Map<String, Json>)>,
    users: Vec<(String, UserChange)>,
    notes: Vec<String>,
    unsupported: Vec<String>,
}

impl Definitions {
    /// With `only`, all of it is for that virtual host.
    pub fn read(text: &str, only: Option<&str>, service: &Service) -> Result<Self, Mistake> {
        let file = parse(text.trim_start_matches('\u{feff}'))?;
        let version = file.get("rabbit_version").and_then(Json::as_str).unwrap_or_default();
        let version: Option<Vec<u32>> =
            version.split('.').take(2).map(|it| it.parse().ok()).collect();
        let is_old = version.is_some_and(|it| it[..] < [3, 6][..]);
        let (hosts, left_out, emptied, users, notes, unsupported) = Default::default();
        let usual_algorithm = if is_old { "rabbit_password_hashing_md5" } else { SHA256 };
        let mut reading = Reading {
            service,
            only,
            usual_algorithm,
            hosts,
            left_out,
            emptied,
            users,
            notes,
            unsupported,
        };
        for key in file.keys().filter(|key| {
            LISTS.iter().all(|it| it.0 != *key) && !OTHER_KEYS.contains(&key.as_str())
        }) {
            match closest(key, LISTS.map(|it| it.0)) {
                Some(meant) if file[key].is_array() => {
                    return Err(Mistake::new(format!(
                        "unknown key {}; did you mean {meant:?}?",
                        quoted(key)
                    )));
                }
                _ => reading.notes.push(format!("The key {} means nothing here.", quoted(key))),
            }
        }
        for (key, read) in &LISTS[if only.is_some() { FIRST_OF_A_HOST } else { 0 }..] {
            let Some(list) = Fields(&file).get(key) else { continue };
            let list =
                list.as_array().ok_or_else(|| Mistake::new(format!("{key} must be a list")))?;
            for (at, entry) in list.iter().enumerate() {
                let fields = entry
                    .as_object()
                    .map(Fields)
                    .ok_or_else(|| Problem::new("it must be an object"));
                let name = entry["name"]
                    .as_str()
                    .map(|it| format!(" ({})", quoted(it)))
                    .unwrap_or_default();
                fields
                    .and_then(|fields| read(&mut reading, fields))
                    .map_err(|it| Mistake::new(format!("{key}[{at}]{name}: {}", it.message)))?;
            }
        }
        reading.finish().map_err(|it| Mistake::new(it.message))
    }

    /// What the changes of users did, or would.
    pub fn describe(users: &[(String, UserChange)], effects: &[Effect]) -> Vec<TopologyChange> {
        let describe = |((name, asked), effect): (&(String, UserChange), &Effect)| {
            let action = if *effect == Effect::Created { "create" } else { "update" };
            let (kind, name) = match asked {
                UserChange::GrantTopics(_, exchange, _) => {
                    ("topic-permission", format!("{name} on {exchange}"))
                }
                UserChange::Grant(..) => ("permission", name.clone()),
                _ => ("user", name.clone()),
            };
            change(action, kind, asked.cell().unwrap_or_default(), name)
        };
        users.iter().zip(effects).filter(|it| *it.1 != Effect::Unchanged).map(describe).collect()
    }
}

fn parse(text: &str) -> Result<Map<String, Json>, Mistake> {
    match serde_json::from_str(text) {
        Ok(Json::Object(file)) => Ok(file),
        Ok(_) => Err(Mistake::new(
            "it must be a JSON object, as `rabbitmqctl export_definitions` writes it",
        )),
        Err(_) if text.trim().is_empty() => {
            Err(Mistake::new("it is empty; export the definitions again"))
        }
        Err(cause) => {
            let before = text
                .split_inclusive('\n')
                .take(cause.line().saturating_sub(1))
                .map(str::len)
                .sum::<usize>();
            let offset = text.floor_char_boundary(before + cause.column().saturating_sub(1));
            Err(Mistake::new(format!("not valid JSON: {cause}{}", lookalike_advice(text, offset))))
        }
    }
}

impl Reading<'_> {
    fn host(&mut self, name: &str) -> &mut WantedHost {
        let limits = &self.service.broker().config().limits;
        self.hosts.entry(name.into()).or_insert_with(|| WantedHost::new(name, limits.clone()))
    }

    fn vhost_of(&mut self, fields: Fields<'_>) -> Read<String> {
        let name = match self.only {
            Some(only) => only,
            None => fields.text("vhost").map_err(|it| {
                Problem::new(format!(
                    "{}, or import one virtual host's file with --cell",
                    it.message
                ))
            })?,
        };
        Ok(self.host(name).name.clone())
    }

    fn within<'v>(&self, vhost: &'v str) -> Within<'v> {
        Within { vhost, rules: self.service.rules(), is_durable: true }
    }

    fn cannot_honour(&mut self, what: &str, name: &str, vhost: &str) {
        self.unsupported.push(format!("{what} {} in vhost {}", quoted(name), quoted(vhost)));
    }

    fn vhost(&mut self, fields: Fields<'_>) -> Read<()> {
        let (name, mut own) = (fields.name("name")?, fields.0.clone());
        let kind = fields
            .get("default_queue_type")
            .or(fields.get("metadata").map(|it| &it["default_queue_type"]));
        if kind.is_some_and(|it| it == "stream") {
            self.cannot_honour("the default queue type", "stream", name);
            own.insert("default_queue_type".into(), "classic".into());
        }
        if fields.get("limits").is_some_and(is_not_empty) {
            self.cannot_honour("the limits of", name, name);
        }
        self.host(name).settings = Some(HostChange::read(Fields(&own))?);
        Ok(())
    }

    fn user(&mut self, fields: Fields<'_>) -> Read<()> {
        let (name, change) = (fields.name("name")?, read::user(fields, self.usual_algorithm)?);
        if self.service.is_in_access_file(name) {
            self.notes.push(format!("The user {} is in the access file, and keeps the password and rights that it gives.", quoted(name)));
            return Ok(());
        }
        if fields.get("limits").is_some_and(is_not_empty) {
            self.unsupported.push(format!("the limits of the user {}", quoted(name)));
        }
        self.users.push((name.into(), change));
        Ok(())
    }

    fn permission(
        &mut self,
        fields: Fields<'_>,
        read: fn(&str, Fields<'_>) -> Read<UserChange>,
    ) -> Read<()> {
        let (user, change) = (fields.text("user")?, read(&self.vhost_of(fields)?, fields)?);
        self.users.extend((!self.service.is_in_access_file(user)).then(|| (user.into(), change)));
        Ok(())
    }

    fn policy(&mut self, entry: Fields<'_>, value: Fields<'_>, is_operators: bool) -> Read<()> {
        let (vhost, name) = (self.vhost_of(entry)?, entry.text("name")?);
        let (id, mut definition) =
            (PolicyName { is_operators, name: name.into() }, value.object("definition")?);
        let had_keys = !definition.is_empty();
        let mut take_out = |prefix: &str| {
            let keys =
                Vec::from_iter(definition.keys().filter(|key| key.starts_with(prefix)).cloned());
            definition.retain(|key, _| !key.starts_with(prefix));
            (!keys.is_empty()).then(|| keys.join(", "))
        };
        if let Some(keys) = take_out("ha-") {
            self.notes.push(format!(
                "The policy {} in vhost {} goes without {keys}, since fanq mirrors no queues.",
                quoted(name),
                quoted(&vhost)
            ));
        }
        if take_out("federation-").is_some() {
            self.cannot_honour("the federation by the policy", name, &vhost);
        }
        let mut value = value.0.clone();
        if had_keys && definition.is_empty() {
            self.emptied.push((vhost, id, value));
            return Ok(());
        }
        value.insert("definition".into(), definition.into());
        self.add_policy(&vhost, id, &value)
    }

    fn add_policy(&mut self, vhost: &str, id: PolicyName, value: &Map<String, Json>) -> Read<()> {
        let policy = read::policy(id, Fields(value), self.service.rules())?;
        self.host(vhost).policies.insert(policy.id.clone(), Arc::new(policy));
        Ok(())
    }

    fn parameter(&mut self, fields: Fields<'_>) -> Read<()> {
        match fields.text("component")? {
            "operator_policy" => self.policy(fields, Fields(&fields.object("value")?), true),
            component => {
                let (vhost, name) = (self.vhost_of(fields)?, fields.text("name")?);
                self.cannot_honour(&format!("the {}", component.escape_debug()), name, &vhost);
                Ok(())
            }
        }
    }

    fn exchange(&mut self, fields: Fields<'_>) -> Read<()> {
        let (vhost, name) = (self.vhost_of(fields)?, fields.text("name")?);
        let kind = fields
            .optional_text("type")?
            .filter(|kind| ExchangeKind::ALL.iter().all(|it| it.name() != *kind));
        if let Some(kind) = kind.filter(|kind| kind.starts_with("x-")) {
            self.cannot_honour(&format!("the {} exchange", kind.escape_debug()), name, &vhost);
            self.left_out.insert((vhost, true, name.into()));
        } else if !name.is_empty() && !name.starts_with(RESERVED_PREFIX) {
            let info = read::exchange(name, fields, self.within(&vhost))?;
            self.host(&vhost).exchanges.push(info);
        }
        Ok(())
    }

    fn queue(&mut self, fields: Fields<'_>) -> Read<()> {
        let (vhost, name) = (self.vhost_of(fields)?, fields.text("name")?);
        let kinds = [fields.get("type"), fields.get("arguments").map(|it| &it["x-queue-type"])];
        if kinds.into_iter().flatten().any(|it| it == "stream") {
            self.cannot_honour("the stream", name, &vhost);
        } else if name.starts_with(RESERVED_PREFIX) {
            self.notes.push(format!(
                "The queue {} is left out, since only a server gives such names.",
                quoted(name)
            ));
        } else {
            let declare = read::queue(name, fields, self.within(&vhost))?;
            self.host(&vhost).queues.push(declare);
            return Ok(());
        }
        self.left_out.insert((vhost, false, name.into()));
        Ok(())
    }

    fn binding(&mut self, fields: Fields<'_>) -> Read<()> {
        let (vhost, source, destination) =
            (self.vhost_of(fields)?, fields.text("source")?, fields.text("destination")?);
        let to_exchange = match fields.text("destination_type")? {
            "queue" => false,
            "exchange" => true,
            _ => return Err(Problem::new("destination_type must be queue or exchange")),
        };
        let is_left_out = |is_exchange, name: &str| {
            self.left_out.contains(&(vhost.clone(), is_exchange, name.into()))
        };
        if source.starts_with("amq.rabbitmq.") && source != "amq.rabbitmq.trace" {
            self.cannot_honour("the binding from", source, &vhost);
        } else if !source.is_empty()
            && !is_left_out(true, source)
            && !is_left_out(to_exchange, destination)
        {
            let bind = read::binding(source, destination, to_exchange, fields)?;
            self.host(&vhost).bindings.push(bind);
        }
        Ok(())
    }

    fn finish(mut self) -> Read<Definitions> {
        // Where one kept another policy off some queues, it must go on doing so.
        for (vhost, id, mut value) in std::mem::take(&mut self.emptied) {
            let priority = value.get("priority").and_then(Json::as_i64).unwrap_or_default();
            let mut others = self.hosts[&vhost].policies.values();
            if others.any(|it| it.id.is_operators == id.is_operators && it.priority <= priority) {
                value.insert(
                    "definition".into(),
                    serde_json::json!({ "queue-leader-locator": "client-local" }),
                );
                self.add_policy(&vhost, id, &value)?;
            }
        }
        self.notes.extend(self.service.note_on_users().filter(|_| !self.users.is_empty()));
        let cells = self.hosts.into_values().map(|host| Arc::new(host) as _).collect();
        let topology = Topology { text: "".into(), cells };
        Ok(Definitions {
            topology,
            users: self.users,
            notes: self.notes,
            unsupported: self.unsupported,
        })
    }
}

fn is_not_empty(json: &Json) -> bool {
    json.as_object().is_some_and(|it| !it.is_empty())
        || json.as_array().is_some_and(|it| !it.is_empty())
}
