//! The bytes of exchanges and bindings.

use fanq_model::settings::Code;
use fanq_model::{ExchangeInfo, ExchangeKind, QueueId};

use super::codec::{Decoded, Decoder, Encode, Put, optional};
use crate::format::settings::{decode_field, encode_fields, fields};
use crate::routing::{Binding, Target};

impl Encode for ExchangeInfo {
    fn encode(&self, out: &mut Vec<u8>) {
        out.bytes(&self.name).number(self.kind as u8);
        out.number(self.durable).number(self.auto_delete).number(self.internal);
        encode_fields(out, self, None, fields(1..=u8::MAX));
        if !self.declared.is_empty() {
            self.declared.encode(out.number(2u8));
        }
        optional(out, 6, Some(&self.arguments).filter(|it| !it.is_empty()), Put::bytes);
        out.push(0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let mut info = Self {
            name: from.string()?,
            kind: from.one_of("exchange type", &ExchangeKind::ALL)?,
            durable: from.flag()?,
            auto_delete: from.flag()?,
            internal: from.flag()?,
            ..Self::default()
        };
        from.fields("exchange setting", |code, from| {
            match code {
                2 => info.declared = Encode::decode(from)?,
                6 => info.arguments = from.table()?,
                _ => return decode_field(from, &mut info, code.try_into().map(Code::Field)),
            }
            Ok(true)
        })?;
        Ok(info)
    }
}

impl Encode for Binding {
    fn encode(&self, out: &mut Vec<u8>) {
        match &self.target {
            Target::Queue(queue) => out.number(false).number(queue.0),
            Target::Exchange(name) => out.number(true).bytes(name),
        };
        out.bytes(&self.source).bytes(&self.key).bytes(&self.arguments);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let target = match from.flag()? {
            false => Target::Queue(QueueId(from.u64()?)),
            true => Target::Exchange(from.string()?),
        };
        let (source, key) = (from.string()?, from.string()?);
        Ok(Self { target, source, key, arguments: from.bytes()?.to_vec() })
    }
}
