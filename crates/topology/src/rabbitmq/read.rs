//! What each kind of object asks for. Its name and its virtual host come from the path or the file.

use fanq_access::{Grant, TopicGrant, stored_hash};
use fanq_engine::{
    DeclareQueue, ExchangeFlags, QueueFlags, canonical_binding, check_name, read_exchange,
    read_queue,
};
use fanq_message::Table;
use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::settings::Rules;
use fanq_model::{
    Bind, CellSettings, ExchangeInfo, NamePattern, PolicyName, QueuePolicy, table_from_json,
};
use fanq_service::{Password, UserChange};
use serde_json::json;

use super::fields::{Fields, Problem, Read};

pub const SHA256: &str = "rabbit_password_hashing_sha256";

/// Where an object is, and what counts where it is silent.
#[derive(Clone, Copy)]
pub struct Within<'a> {
    pub vhost: &'a str,
    pub rules: Rules,
    pub is_durable: bool,
}

pub fn queue(name: &str, fields: Fields<'_>, within: Within<'_>) -> Read<DeclareQueue> {
    check_name("a queue's name", name)?;
    if name.is_empty() {
        return Err(Problem::new("a queue needs a name"));
    }
    let flags = QueueFlags {
        durable: fields.flag("durable", within.is_durable)?,
        auto_delete: fields.flag("auto_delete", false)?,
        ..QueueFlags::default()
    };
    let mut arguments = fields.object("arguments")?;
    arguments.retain(|key, value| key != "x-queue-type" || value != "undefined");
    // Some versions export the type only beside the arguments.
    if let Some(kind) = fields.get("type").filter(|_| within.is_durable) {
        arguments.entry("x-queue-type").or_insert(kind.clone());
    }
    let table =
        table_from_json(&arguments).map_err(|why| Problem::new(format!("arguments {why}")))?;
    Ok(read_queue(name.into(), flags, Table(&table), within.vhost, within.rules)?)
}

pub fn exchange(name: &str, fields: Fields<'_>, within: Within<'_>) -> Read<ExchangeInfo> {
    check_name("an exchange's name", name)?;
    let flags = ExchangeFlags {
        durable: fields.flag("durable", within.is_durable)?,
        auto_delete: fields.flag("auto_delete", false)?,
        internal: fields.flag("internal", false)?,
    };
    let (kind, table) =
        (fields.optional_text("type")?.unwrap_or("direct"), fields.table("arguments")?);
    Ok(read_exchange((name, kind), flags, Table(&table), within.vhost, within.rules)?)
}

pub fn binding(
    source: &str,
    destination: &str,
    to_exchange: bool,
    fields: Fields<'_>,
) -> Read<Bind> {
    let key = fields.optional_text("routing_key")?.unwrap_or_default();
    if key.len() > MAX_NAME_BYTES {
        return Err(Problem::new(format!("routing_key must have at most {MAX_NAME_BYTES} bytes")));
    }
    let (source, destination, arguments) =
        (source.into(), destination.into(), fields.table("arguments")?);
    Ok(canonical_binding(Bind { source, destination, to_exchange, key: key.into(), arguments }))
}

pub fn policy(id: PolicyName, fields: Fields<'_>, rules: Rules) -> Read<QueuePolicy> {
    fields.require(&["pattern", "definition"])?;
    let priority = fields.get("priority").map_or(Some(0), |it| it.as_i64());
    let (apply_to, definition) =
        (fields.optional_text("apply-to")?.unwrap_or("all"), fields.object("definition")?);
    let unknown = definition.iter().filter(|(key, _)| !QueuePolicy::knows(key));
    let unknown =
        Vec::from_iter(unknown.map(|(key, value)| format!("{{<<{key:?}>>,{value}}}"))).join(",");
    let made = match priority {
        Some(priority) => {
            QueuePolicy::new(id, (fields.text("pattern")?, apply_to, priority), definition, rules)
        }
        None => Err("priority should be a number".into()),
    };
    made.map_err(|why| {
        let cause = if unknown.is_empty() {
            &why
        } else {
            &format!("[{unknown}] are not recognised policy settings")
        };
        Problem::new(&why).known_as(format!("Validation failed\n\n{cause}\n"))
    })
}

/// Without a password or a hash, the user cannot sign in.
pub fn user(fields: Fields<'_>, usual_algorithm: &str) -> Read<UserChange> {
    let password = match (fields.optional_text("password")?, fields.optional_text("password_hash")?)
    {
        (Some(_), Some(_)) => {
            let problem = Problem::new("password and password_hash do not go together; keep one");
            return Err(problem.known_as("both_password_and_password_hash_are_provided"));
        }
        (Some(plain), None) => Password::Plain(plain.into()),
        (None, hash) => {
            let algorithm = fields.optional_text("hashing_algorithm")?.unwrap_or(usual_algorithm);
            Password::Hashed(
                stored_hash(hash.unwrap_or_default(), algorithm).map_err(Problem::new)?,
            )
        }
    };
    Ok(UserChange::Save {
        tags: Some(fields.tags("tags")?.unwrap_or_default()),
        password,
        exists: None,
    })
}

fn patterns<const N: usize>(fields: Fields<'_>, keys: [&str; N]) -> Read<[NamePattern; N]> {
    fields.require(&keys)?;
    let mut all = keys.map(|_| NamePattern::from(String::new()));
    for (key, pattern) in keys.iter().zip(&mut all) {
        let source = fields.text(key)?;
        *pattern = NamePattern::new(source).map_err(|why| {
            Problem::new(format!("{key} {why}")).known_as(json!(["invalid_regexp", source, why]))
        })?;
    }
    Ok(all)
}

pub fn grant(vhost: &str, fields: Fields<'_>) -> Read<UserChange> {
    let [configure, write, read] = patterns(fields, ["configure", "write", "read"])?;
    Ok(UserChange::Grant(vhost.into(), Some(Grant { configure, write, read })))
}

pub fn topic_grant(vhost: &str, fields: Fields<'_>) -> Read<UserChange> {
    fields.require(&["exchange", "write", "read"])?;
    let [write, read] = patterns(fields, ["write", "read"])?;
    Ok(UserChange::GrantTopics(
        vhost.into(),
        fields.name("exchange")?.into(),
        TopicGrant { write, read },
    ))
}

/// What is given of a virtual host's settings. The rest stays.
#[derive(Clone, Default)]
pub struct HostChange {
    description: Option<String>,
    tags: Option<Vec<String>>,
    defaults_to_quorum: Option<bool>,
}

impl HostChange {
    /// Each may be beside the name, or under `metadata`.
    pub fn read(fields: Fields<'_>) -> Read<Self> {
        let mut all = fields.object("metadata")?;
        all.extend(
            fields.0.clone().into_iter().filter(|(_, it)| !it.is_null() && it != "undefined"),
        );
        let fields = Fields(&all);
        let kind = fields
            .optional_text("default_queue_type")?
            .or(fields.optional_text("defaultqueuetype")?);
        Ok(Self {
            description: fields.optional_text("description")?.map(Into::into),
            tags: fields.tags("tags")?,
            defaults_to_quorum: kind
                .map(CellSettings::read_queue_type)
                .transpose()
                .map_err(|why| Problem::new(format!("default_queue_type {why}")))?,
        })
    }

    pub fn make(&self, settings: &mut CellSettings) {
        self.description.iter().for_each(|it| settings.description.clone_from(it));
        self.tags.iter().for_each(|it| settings.tags.clone_from(it));
        settings.defaults_to_quorum =
            self.defaults_to_quorum.unwrap_or(settings.defaults_to_quorum);
    }
}
