//! Creating, changing and listing a queue's consumer groups.

use fanq_access::{Caller, Denied, Operation as Need};
use fanq_engine::{GroupReport, Operation};
use fanq_filter::{Filter, WarningKind};
use fanq_model::settings::{Patch, Settings, Value};
use fanq_model::units::spell_duration;
use fanq_model::{GroupInfo, GroupSettings, PRIMARY, QueueSettings};

use crate::change::commit;
use crate::queues::describe_expiry;
use crate::queues::noting_change;
use crate::{Address, Conditions, Done, ErrorKind, Found, Result, Service};

pub struct NewGroup {
    pub settings: Patch<GroupSettings>,
    /// Whether it also gets the matching messages that the queue still holds.
    pub backfill: bool,
}

impl Service {
    pub async fn create_group(
        &self,
        caller: &Caller,
        queue: Address<'_>,
        new: NewGroup,
        conditions: Conditions,
    ) -> Result<Done> {
        let settings = new.settings.over(GroupSettings::new(""))?;
        check_name(&settings.name, &conditions)?;
        let warnings = filter_warnings(&settings.filter);
        let located = self.locate(caller, Need::CreateConsumerGroup, queue).await?;
        commit(
            located.cell.clone(),
            caller,
            Operation::CreateGroup,
            conditions,
            move |engine, conditions| {
                let (found, caller) = (located.find(engine)?, &located.caller);
                caller.check(located.need, &found.queue_target().new_group(&settings.name))?;
                if let Some(earlier) = Done::earlier(engine, &found.cell, conditions)? {
                    return Ok(earlier);
                }
                if may_turn_groups_on(caller, &found, conditions)? {
                    engine.allow_groups_for(found.queue.id, None, &settings)?;
                }
                let id = match new.backfill {
                    true => engine.create_backfilled_group(found.queue.id, settings)?,
                    false => engine.create_group(found.queue.id, settings)?,
                };
                Ok(Done::new(Found::in_engine(engine, &found.cell, id)?).noting(warnings))
            },
        )
        .await
    }

    pub async fn update_group(
        &self,
        caller: &Caller,
        at: Address<'_>,
        change: Patch<GroupSettings>,
        conditions: Conditions,
    ) -> Result<Done> {
        self.change_group(caller, at, (change, false), conditions).await
    }

    /// With `keeps_unmatched` the queue begins to keep those in the same step, so that no message
    /// falls between the two changes, and a refusal leaves both undone.
    pub async fn disable_group(
        &self,
        caller: &Caller,
        at: Address<'_>,
        keeps_unmatched: bool,
    ) -> Result<Done> {
        let change = Patch::default().with("enabled", Value::Flag(false));
        self.change_group(caller, at, (change, keeps_unmatched), Conditions::default()).await
    }

    async fn change_group(
        &self,
        caller: &Caller,
        at: Address<'_>,
        (change, keeps_unmatched): (Patch<GroupSettings>, bool),
        conditions: Conditions,
    ) -> Result<Done> {
        let mut warnings = filter_warnings(&change.over(GroupSettings::new(""))?.filter);
        let located = self.locate(caller, Need::UpdateConsumerGroup, at).await?;
        commit(
            located.cell.clone(),
            caller,
            Operation::UpdateGroup,
            conditions,
            move |engine, conditions| {
                let (found, caller) = (located.authorize(engine)?, &located.caller);
                let (id, old) = (found.group.id, &found.group.settings);
                conditions.check_revision(found.group.revision)?;
                let new = change.applied_to(old)?;
                if keeps_unmatched {
                    caller.check(Need::UpdateQueue, &found.queue_target())?;
                }
                if new.name != old.name {
                    authorize_rename(caller, &found, &new.name)?;
                    check_name(&new.name, conditions)?;
                }
                let only_paces = (!change.is_empty() || !conditions.has_oci_rules)
                    && change
                        .iter()
                        .all(|(row, _)| GroupSettings::OF_ANY_QUEUE.contains(&row.name));
                if only_paces && new == *old {
                    return Ok(Done::new(found));
                }
                warnings.extend(describe_group_change(&found.queue.settings, old, &new));
                if !only_paces && may_turn_groups_on(caller, &found, conditions)? {
                    engine.allow_groups_for(found.queue.id, Some(id), &new)?;
                }
                engine.update_group(id, new)?;
                if keeps_unmatched {
                    let old = engine.queue(found.queue.id)?.settings.own();
                    let keeping = QueueSettings { keep_unmatched: true, ..old.clone() };
                    engine.update_queue(found.queue.id, noting_change(&old, keeping))?;
                }
                Ok(Done::new(Found::in_engine(engine, &found.cell, id)?).noting(warnings))
            },
        )
        .await
    }

    /// The queue with the groups that the caller may list or consume, the primary first.
    pub async fn groups_of(
        &self,
        caller: &Caller,
        queue: Address<'_>,
    ) -> Result<(Found, Vec<GroupReport>)> {
        let located = self.locate(caller, Need::ListConsumerGroups, queue).await?;
        let found = located.cell.clone().run(move |engine| located.find(engine)).await??;
        let mut groups = found.queue_report().await?.groups;
        groups.retain(|group| found.shows_group(caller, &group.info));
        if groups.is_empty() {
            caller.check(Need::ListConsumerGroups, &found.queue_target())?;
        }
        Ok((found, groups))
    }

    /// Whoever may consume a group may also read its settings.
    pub async fn group(&self, caller: &Caller, at: Address<'_>) -> Result<Found> {
        let located = self.locate(caller, Need::GetConsumerGroup, at).await?;
        let found = located.cell.clone().run(move |engine| located.find(engine)).await??;
        if !caller.may(Need::GetMessages, &found.group_target()) {
            caller.check(Need::GetConsumerGroup, &found.group_target())?;
        }
        Ok(found)
    }
}

impl Found {
    pub fn shows_group(&self, caller: &Caller, group: &GroupInfo) -> bool {
        self.may_or_consumes(caller, Need::ListConsumerGroups, group)
    }

    pub fn shows_counts(&self, caller: &Caller, group: &GroupInfo) -> bool {
        self.may_or_consumes(caller, Need::GetStats, group)
    }

    fn may_or_consumes(&self, caller: &Caller, need: Need, group: &GroupInfo) -> bool {
        [need, Need::GetMessages]
            .iter()
            .any(|&it| caller.may(it, &self.queue_target().group(group)))
    }
}

/// Sentences on what stopping a group means for its messages.
fn describe_group_change(
    queue: &QueueSettings,
    old: &GroupSettings,
    new: &GroupSettings,
) -> Vec<String> {
    let limits = [
        queue.retention.map(|it| format!("retention of {}", spell_duration(it))),
        queue.declaration.message_ttl.map(|it| format!("TTL of {}", spell_duration(it))),
        queue.declaration.has_length_limit().then(|| "length limit".into()),
    ];
    let limits = Vec::from_iter(limits.into_iter().flatten()).join(" and its ");
    let is_paused_now = new.paused && !old.paused;
    let notes = [
        queue.declaration.expires.filter(|_| is_paused_now).map(describe_expiry),
        (is_paused_now && queue.declaration.auto_delete).then(|| {
            "The queue is auto-delete: when its last consumer leaves, it goes with all its messages.".into()
        }),
        (old.enabled && !new.enabled).then(|| {
            "A disabled group misses every message that is published until it is enabled again. To \
             stop only its deliveries, enable it and pause it (--enable --pause)."
                .into()
        }),
        (is_paused_now && !limits.is_empty()).then(|| {
            format!("While it is paused, the queue's {limits} can still remove its messages.")
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// Sentences on why a filter that is being saved can never match.
pub fn filter_warnings(filter: &Filter) -> Vec<String> {
    let never = filter.warnings().into_iter().filter(|it| it.kind == WarningKind::NeverMatches);
    never.map(|warning| format!("Warning: {warning}")).collect()
}

/// Policies go by names, so the caller needs the group under its new name too.
pub(crate) fn authorize_rename(caller: &Caller, found: &Found, name: &str) -> Result<(), Denied> {
    caller.check(Need::UpdateConsumerGroup, &found.group_target())?;
    caller.check(Need::UpdateConsumerGroup, &found.group_target().new_group(name))
}

fn may_turn_groups_on(caller: &Caller, found: &Found, conditions: &Conditions) -> Result<bool> {
    let is_needed = !conditions.has_oci_rules && found.queue.settings.primary_options().is_none();
    if is_needed {
        caller.check(Need::UpdateQueue, &found.queue_target())?;
    }
    Ok(is_needed)
}

fn check_name(name: &str, conditions: &Conditions) -> Result<()> {
    if name.is_empty() {
        Err(GroupSettings::setting("name").invalid("is required").into())
    } else if name.eq_ignore_ascii_case(PRIMARY) && !conditions.has_oci_rules {
        let why = format!(
            "the name {PRIMARY:?} already stands for the queue's primary group; choose another"
        );
        Err(ErrorKind::Invalid.because(why))
    } else {
        Ok(())
    }
}
