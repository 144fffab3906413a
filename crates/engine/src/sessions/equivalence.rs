//! Compares a redeclare with what was declared, so that an operator's changes trouble no client.

use fanq_model::settings::{Code, Notation, Patch, Setting, Settings};
use fanq_model::{ExchangeInfo, QueueSettings};
use serde_json::Value as Json;

use crate::DeclareQueue;

/// The first thing in which a declare differs, with both values as RabbitMQ shows them.
pub(super) struct Difference {
    pub(super) argument: &'static str,
    pub(super) received: String,
    pub(super) current: String,
}

fn compare(argument: &'static str, received: Json, current: Json) -> Result<(), Difference> {
    let shown = |value: Json| match value {
        Json::Null => "none".into(),
        Json::String(text) => format!("'{text}'"),
        other => format!("'{other}'"),
    };
    if received == current {
        return Ok(());
    }
    Err(Difference { argument, received: shown(received), current: shown(current) })
}

fn compare_row<T: Settings>(
    row: &Setting<T>,
    received: &T,
    current: &T,
    declared: &Patch<T>,
) -> Result<(), Difference> {
    let declared = declared.get(row.name).cloned().unwrap_or_else(|| row.get(current));
    let [received, declared] =
        [row.get(received), declared].map(|it| row.write(&it, Notation::Argument));
    compare(row.argument.unwrap_or(row.name), received, declared)
}

pub(super) fn check_queue(
    received: &QueueSettings,
    declare: &DeclareQueue,
    current: &QueueSettings,
) -> Result<(), Difference> {
    let (given, has) = (&received.declaration, &current.declaration);
    compare(
        "durable",
        (!given.transient || has.exclusive).into(),
        (!has.transient || has.exclusive).into(),
    )?;
    compare("auto_delete", given.auto_delete.into(), has.auto_delete.into())?;
    let plain = QueueSettings::new("", "");
    for row in QueueSettings::TABLE.iter().filter(|row| row.argument.is_some()) {
        let is_compared = match row.code {
            // RabbitMQ does not compare it either.
            _ if row.name == "consumer-timeout" => false,
            Code::Field(_) => declare.own.get(row.name).is_some(),
            Code::Argument(_) | Code::Apart => true,
        };
        // No client declared an operator's queue, so each may repeat a setting or leave it out.
        let is_an_operators = || {
            let value = row.get(received);
            let may_be_left_out = !row.is_fixed && matches!(row.code, Code::Argument(_));
            value == row.get(current) || (may_be_left_out && value == row.get(&plain))
        };
        if is_compared && (current.is_declared || !is_an_operators()) {
            compare_row(row, received, current, &current.declared)?;
        }
    }
    Ok(())
}

pub(super) fn check_exchange(
    received: &ExchangeInfo,
    current: &ExchangeInfo,
) -> Result<(), Difference> {
    compare("type", received.kind.name().into(), current.kind.name().into())?;
    compare("durable", received.durable.into(), current.durable.into())?;
    compare("auto_delete", received.auto_delete.into(), current.auto_delete.into())?;
    let mut rows = ExchangeInfo::TABLE.iter();
    rows.try_for_each(|row| compare_row(row, received, current, &current.declared))
}
