//! AMQP's field tables as JSON, the way that RabbitMQ's management API writes them.

use fanq_message::{Array, Field, Table, TableWriter};
use serde_json::{Map, Value as Json};

use crate::bounds::MAX_NAME_BYTES;

pub fn table_to_json(table: Table<'_>) -> Map<String, Json> {
    table
        .entries()
        .map(|(key, it)| (String::from_utf8_lossy(key).into(), field_to_json(it)))
        .collect()
}

pub fn field_to_json(field: Field<'_>) -> Json {
    match field {
        Field::Bool(flag) => flag.into(),
        Field::Integer(number) => number.into(),
        Field::Timestamp(seconds) => seconds.into(),
        Field::Float32(number) => number.into(),
        Field::Float(number) => number.into(),
        Field::Decimal { scale, value } => (f64::from(value) / 10f64.powi(scale.into())).into(),
        Field::Text(bytes) | Field::Binary(bytes) => String::from_utf8_lossy(bytes).into(),
        Field::Array(array) => array.items().map(field_to_json).collect(),
        Field::Table(table) => table_to_json(table).into(),
        Field::Void => Json::Null,
    }
}

/// The entries of a checked table. A refusal continues a sentence that begins with the table's name.
pub fn table_from_json(members: &Map<String, Json>) -> Result<Vec<u8>, String> {
    let entries = entries_of(members)?;
    Table::checked(&entries).map_err(|cause| format!("cannot be stored: {cause}"))?;
    Ok(entries)
}

fn entries_of(members: &Map<String, Json>) -> Result<Vec<u8>, String> {
    let mut table = TableWriter::default();
    for (key, value) in members {
        if key.len() > MAX_NAME_BYTES {
            return Err(format!("must have keys of at most {MAX_NAME_BYTES} bytes"));
        }
        with_field(value, &mut |field| _ = table.put(key, field))?;
    }
    Ok(table.table().0.to_vec())
}

fn with_field(value: &Json, put: &mut dyn FnMut(Field<'_>)) -> Result<(), String> {
    match value {
        Json::Null => put(Field::Void),
        Json::Bool(flag) => put(Field::Bool(*flag)),
        Json::String(text) => put(Field::Text(text.as_bytes())),
        Json::Number(number) if number.is_f64() => {
            put(Field::Float(number.as_f64().unwrap_or_default()));
        }
        Json::Number(number) => {
            put(Field::Integer(number.as_i64().ok_or("must have numbers that fit in 64 bits")?));
        }
        Json::Object(members) => put(Field::Table(Table(&entries_of(members)?))),
        Json::Array(items) => {
            let mut all = Vec::new();
            items.iter().try_for_each(|item| with_field(item, &mut |it| it.write(&mut all)))?;
            put(Field::Array(Array(&all)));
        }
    }
    Ok(())
}
