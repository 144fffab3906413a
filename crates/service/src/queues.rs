//! Creating and changing queues.

use std::time::Duration;

use fanq_access::{Caller, Operation as Need, Target};
use fanq_engine::{Forwarder, Impact, Operation};
use fanq_model::settings::{Patch, Setting, Settings, Value};
use fanq_model::text::counted;
use fanq_model::units::spell_duration;
use fanq_model::units::spell_size;
use fanq_model::{Capability, DEFAULT_CELL, DEFAULT_PRIMARY_NAME, QueueSettings};

use crate::change::commit;
use crate::groups::authorize_rename;
use crate::{Address, Conditions, Done, Error, Found, Removal, Result, Service};

#[derive(Default)]
pub struct NewQueue {
    /// Without one, the compartment decides.
    pub cell: Option<String>,
    pub change: QueueChange,
}

#[derive(Default)]
pub struct QueueChange {
    pub settings: Patch<QueueSettings>,
    /// In OCI's form, which also has options for the primary group.
    pub capabilities: Option<Vec<Capability>>,
    /// The answer if this turns out to add the consumer-groups capability.
    pub refusal_of_new_groups: Option<Error>,
}

impl NewQueue {
    /// The cell's name unless one is given.
    pub fn compartment(&self) -> &str {
        let given = self.change.settings.get("compartment").and_then(Value::as_text);
        given.or(self.cell.as_deref()).unwrap_or(DEFAULT_CELL)
    }
}

impl Service {
    pub async fn create_queue(
        &self,
        caller: &Caller,
        new: NewQueue,
        conditions: Conditions,
    ) -> Result<Done> {
        let mut settings = new.change.settings.over(QueueSettings::new("", new.compartment()))?;
        if settings.display_name.is_empty() {
            return Err(QueueSettings::setting("display-name").invalid("is required").into());
        }
        let (name, compartment) = (&settings.display_name, &settings.compartment);
        let home = self.broker().cell_for_compartment(compartment);
        let cell_name = new.cell.as_deref().unwrap_or(home.name());
        caller.check(Need::CreateQueue, &Target::new_queue(cell_name, compartment, name))?;
        let cell = self.cells_named(caller, Some(cell_name))?.remove(0);
        if cell.id() != home.id() {
            // Otherwise a grant on a compartment would be a way into every cell.
            caller.check(Need::CreateQueue, &Target::new_queue(cell_name, cell_name, name))?;
        }
        if let Some(exchange) = &settings.declaration.dead_letter_exchange {
            caller.check_forward(cell_name, Forwarder::Queue(name), exchange)?;
        }
        settings.capabilities = new.change.capabilities.unwrap_or(settings.capabilities);
        let (home, user) = (cell.clone(), caller.name().map(str::to_owned));
        commit(cell, caller, Operation::CreateQueue, conditions, move |engine, conditions| {
            if let Some(earlier) = Done::earlier(engine, &home, conditions)? {
                return Ok(earlier);
            }
            if !conditions.has_oci_rules {
                engine.check_name_is_free(&settings.display_name, None)?;
            }
            let has_exchange = settings.declaration.dead_letter_exchange.is_some();
            let id = engine.create_queue(settings)?;
            if has_exchange {
                engine.lend_rights(id, user.as_deref());
            }
            Ok(Done::new(Found::in_engine(engine, &home, id.primary())?))
        })
        .await
    }

    /// A queue that gets another compartment stays in its cell, which its OCID names.
    pub async fn update_queue(
        &self,
        caller: &Caller,
        at: Address<'_>,
        change: QueueChange,
        conditions: Conditions,
    ) -> Result<Done> {
        let names = Vec::from_iter(change.settings.iter().map(|(row, _)| row.name));
        let (need, operation) = match (&names[..], &change.capabilities) {
            (["compartment"], None) => (Need::ChangeQueueCompartment, Operation::MoveQueue),
            _ => (Need::UpdateQueue, Operation::UpdateQueue),
        };
        let located = self.locate(caller, need, at).await?;
        commit(located.cell.clone(), caller, operation, conditions, move |engine, conditions| {
            let (found, caller) = (located.authorize(engine)?, &located.caller);
            let (id, in_force) = (found.queue.id, &found.queue.settings);
            let old = &in_force.own();
            conditions.check_revision(found.queue.revision)?;
            // A client that sends back all that it has read does not make a policy's values the queue's.
            let is_an_echo = |row: &Setting<_>, value: &Value| {
                in_force.applied.policy_of(row.name).is_some() && row.get(in_force) == *value
            };
            let asked = change.settings.iter().filter(|(row, value)| !is_an_echo(row, value));
            let asked = Patch::from_iter(asked.map(|(row, value)| (row, value.clone())));
            let mut new = noting_change(old, asked.applied_to(old)?);
            new.capabilities = change.capabilities.unwrap_or(new.capabilities);
            let gains_groups = old.primary_options().is_none() && new.primary_options().is_some();
            change.refusal_of_new_groups.filter(|_| gains_groups).map_or(Ok(()), Err)?;
            let sets_exchange = new.declaration.dead_letter_exchange.is_some()
                && ["dead-letter-exchange", "dead-letter-routing-key"]
                    .iter()
                    .any(|it| names.contains(it));
            authorize_consequences(caller, &found, &new, sets_exchange)?;
            if new.display_name != old.display_name && !conditions.has_oci_rules {
                engine.check_name_is_free(&new.display_name, Some(id))?;
            }
            let impact = engine.impact_of(id, &new)?;
            let (mut notes, outcome) =
                (describe_change(old, &new, &impact), engine.settings_in_force(&found.queue, &new));
            notes.extend(asked.iter().filter_map(|(row, _)| {
                let (policy, value) =
                    (outcome.applied.policy_of(row.name)?, row.spell(&row.get(&outcome)));
                Some(format!(
                    "The {} {:?} makes {} {value} all the same.",
                    policy.kind(),
                    policy.name,
                    row.name
                ))
            }));
            let removed = Removal { messages: impact.removed(), ..Removal::default() };
            if conditions.is_dry_run {
                return Ok(Done::new(found).removing(removed).noting(notes));
            }
            if impact.removed() > 0 {
                if !conditions.is_confirmed {
                    return Err(Error::Unconfirmed(old.display_name.clone(), impact));
                }
                if !conditions.has_oci_rules {
                    caller.check(Need::PurgeQueue, &found.queue_target())?;
                }
            }
            engine.update_queue(id, new)?;
            if sets_exchange {
                engine.lend_rights(id, caller.name());
            }
            Ok(Done::new(Found::in_engine(engine, &found.cell, id.primary())?)
                .removing(removed)
                .noting(notes))
        })
        .await
    }
}

/// Keeps what the queue's clients declare, so that they can go on doing so.
pub(crate) fn noting_change(old: &QueueSettings, mut new: QueueSettings) -> QueueSettings {
    let mut declared = std::mem::take(&mut new.declared);
    declared.note_change(old, &new);
    QueueSettings { declared, ..new }
}

/// The permissions that a change needs for what it does besides changing the queue.
fn authorize_consequences(
    caller: &Caller,
    found: &Found,
    new: &QueueSettings,
    sets_exchange: bool,
) -> Result<()> {
    let (old, target) = (&found.queue.settings.own(), found.queue_target());
    if new.compartment != old.compartment {
        for compartment in [&old.compartment, &new.compartment] {
            caller.check(Need::ChangeQueueCompartment, &Target { compartment, ..target })?;
        }
    }
    // Others send by that name, and would reach a queue that the user can read.
    if new.display_name != old.display_name && caller.is_stored() {
        caller
            .check(Need::CreateQueue, &Target { queue_name: Some(&new.display_name), ..target })?;
    }
    // A dead-letter exchange is a way to read the queue, and an expiry one to delete it.
    if sets_exchange {
        caller.check(Need::GetMessages, &target)?;
        let exchange = new.declaration.dead_letter_exchange.as_deref().unwrap_or_default();
        caller.check_forward(target.cell, Forwarder::Queue(&found.queue.name), exchange)?;
    }
    if new.declaration.expires.is_some() && new.declaration.expires != old.declaration.expires {
        caller.check(Need::DeleteQueue, &target)?;
    }
    if new.primary_options().is_some() != old.primary_options().is_some() {
        let name = new.primary_options().and_then(|options| options.display_name.as_deref());
        let name = name.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_PRIMARY_NAME);
        if name != found.group.settings.name {
            authorize_rename(caller, found, name)?;
        }
    }
    Ok(())
}

pub(crate) fn describe_expiry(after: Duration) -> String {
    format!(
        "The queue expires: once it has been unused for {}, it goes with all its messages.",
        spell_duration(after)
    )
}

/// Sentences on what a change does to the messages that the queue holds.
pub fn describe_change(old: &QueueSettings, new: &QueueSettings, impact: &Impact) -> Vec<String> {
    let changed = Patch::between(old, new);
    let changes = |names: &[&str]| names.iter().any(|name| changed.get(name).is_some());
    let limits = [
        "retention",
        "message-ttl",
        "max-length",
        "max-length-bytes",
        "overflow",
        "max-unmatched-bytes",
    ];
    let starts_history = old.history.is_none() && new.history.is_some();
    let notes = [
        (impact.removed() > 0).then(|| format!("The change removes {impact}.")),
        (impact.removed() == 0 && changes(&limits))
            .then(|| "The change applies to stored messages too, and removes none now.".into()),
        (impact.forwarded_dead_letters > 0).then(|| {
            format!(
                "The exchange also gets the {} that the queue holds.",
                counted(impact.forwarded_dead_letters, "dead letter")
            )
        }),
        starts_history.then(|| {
            let most = spell_size(new.max_history_bytes);
            format!("The history begins with what the queue holds now, and keeps up to {most}.")
        }),
        new.declaration.expires.filter(|_| changes(&["expires"])).map(describe_expiry),
        changes(&["tag-header"]).then(|| "Stored messages keep the tags that they have.".into()),
    ];
    notes.into_iter().flatten().collect()
}
