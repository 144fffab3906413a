//! The bytes of settings, as the tables in `fanq_model::settings` number them.

use std::collections::BTreeMap;
use std::num::TryFromIntError;
use std::ops::RangeInclusive;

use fanq_filter::{Filter, Syntax};
use fanq_model::Backoff;
use fanq_model::settings::{Code, Kind, Patch, Setting, Settings, Value};

use crate::BadRecord;
use crate::format::codec::{Decoded, Decoder, Encode, Put};

/// Writes the settings whose codes `number` knows, in the order of those numbers. Those that are
/// unset, or that have their value in `implied`, are left out.
pub(super) fn encode_fields<T: Settings>(
    out: &mut Vec<u8>,
    settings: &T,
    implied: Option<&T>,
    number: impl Fn(Code) -> Option<u8>,
) {
    let rows = T::TABLE.iter().filter_map(|row| Some((number(row.code)?, row)));
    for (number, row) in BTreeMap::from_iter(rows) {
        let value = row.get(settings);
        if value != Value::Unset && implied.is_none_or(|implied| row.get(implied) != value) {
            encode_value(out.number(number), row.kind, &value);
        }
    }
}

/// For `encode_fields`.
pub(super) fn fields(numbers: RangeInclusive<u8>) -> impl Fn(Code) -> Option<u8> {
    move |code| match code {
        Code::Field(number) if numbers.contains(&number) => Some(number),
        _ => None,
    }
}

/// Says whether a row has the code.
pub(super) fn decode_field<T: Settings>(
    from: &mut Decoder<'_>,
    settings: &mut T,
    code: Result<Code, TryFromIntError>,
) -> Decoded<bool> {
    let Some(row) = T::TABLE.iter().find(|row| Ok(row.code) == code) else { return Ok(false) };
    row.set(settings, decode_value(from, row)?);
    Ok(true)
}

fn encode_value(out: &mut Vec<u8>, kind: Kind, value: &Value) {
    _ = match (kind, value) {
        (_, Value::Unset) => out,
        (_, &Value::Flag(flag)) => out.number(flag),
        (Kind::Count(bounds), &Value::Integer(signed)) if bounds.min < 0 => {
            out.step(0, signed as u64)
        }
        (_, &Value::Integer(number)) => out.number(number as u64),
        (_, &Value::Span(span)) => out.span(span),
        (Kind::Choice(names), Value::Text(name)) => {
            out.count(names.iter().position(|it| it == name).expect("one of the row's choices"))
        }
        (_, Value::Text(text)) => out.bytes(text),
        (_, Value::Backoff(backoff)) => out.span(backoff.least).span(backoff.most),
    };
}

fn decode_value<T>(from: &mut Decoder<'_>, row: &Setting<T>) -> Decoded<Value> {
    Ok(match row.kind {
        Kind::Flag => Value::Flag(from.flag()?),
        Kind::Count(bounds) if bounds.min < 0 => Value::Integer(from.step(0)?.cast_signed().into()),
        Kind::Count(bounds) => match i128::from(from.u64()?) {
            count if count <= bounds.max => Value::Integer(count),
            _ => return Err(BadRecord::Malformed),
        },
        Kind::Size => Value::Integer(from.u64()?.into()),
        Kind::Seconds(_) | Kind::Window(_) | Kind::Millis(_) => Value::Span(from.span()?),
        Kind::Choice(names) => Value::text(from.one_of(row.name, names)?),
        Kind::Filter => Value::text(Filter::decode(from)?.source()),
        Kind::Backoff => Value::Backoff(Backoff { least: from.span()?, most: from.span()? }),
        Kind::Name
        | Kind::Compartment
        | Kind::ShortText
        | Kind::EncryptionKey
        | Kind::FreeformTags
        | Kind::DefinedTags => Value::Text(from.string()?),
    })
}

impl Encode for Filter {
    fn encode(&self, out: &mut Vec<u8>) {
        out.bytes(self.source());
    }

    /// Under the widest syntax, since the server's limits may have been lowered since.
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Self::parse(from.text()?, Syntax::WIDEST)
            .or(Err(BadRecord::Inconsistent("a stored filter does not parse")))
    }
}

/// What clients declare: a list of arguments by name, each with a flag and, if that is 1, its value.
impl<T: Settings> Encode for Patch<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.count(self.iter().count());
        for (row, value) in self.iter() {
            out.bytes(row.argument.expect("only arguments are declared"));
            encode_value(out.number(*value != Value::Unset), row.kind, value);
        }
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let values = from.list(|from| {
            let name = from.text()?;
            let row = T::TABLE.iter().find(|row| row.argument == Some(name));
            let row = row.ok_or(BadRecord::Inconsistent("it names an unknown argument"))?;
            Ok((row, if from.flag()? { decode_value(from, row)? } else { Value::Unset }))
        })?;
        Ok(values.into_iter().collect())
    }
}
