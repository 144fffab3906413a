//! The bytes of queue policies, of what they have done to a queue, and of a cell's settings.

use fanq_filter::Syntax;
use fanq_model::settings::Rules;
use fanq_model::{Applied, CellSettings, MessageId, PolicyName, QueuePolicy};

use super::codec::{BadRecord, Decoded, Decoder, Encode, Put, optional};

impl Encode for CellSettings {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(1u8).bytes(&self.description).number(2u8).number(self.defaults_to_quorum);
        self.tags.iter().for_each(|tag| _ = out.number(3u8).bytes(tag));
        out.push(0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let mut settings = Self::default();
        from.fields("cell setting", |code, from| {
            match code {
                1 => settings.description = from.string()?,
                2 => settings.defaults_to_quorum = from.flag()?,
                3 => settings.tags.push(from.string()?),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(settings)
    }
}

impl Encode for PolicyName {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.is_operators).bytes(&self.name);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self { is_operators: from.flag()?, name: from.string()? })
    }
}

impl Encode for QueuePolicy {
    fn encode(&self, out: &mut Vec<u8>) {
        self.id.encode(out);
        out.bytes(self.pattern.source()).bytes(self.apply_to);
        out.step(0, self.priority.cast_unsigned());
        out.bytes(serde_json::to_vec(self.definition()).expect("its keys are text"));
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let id = Encode::decode(from)?;
        let choice = (from.text()?, from.text()?, from.step(0)?.cast_signed());
        let definition = serde_json::from_slice(from.bytes()?).or(Err(BadRecord::Malformed))?;
        // Under the widest rules, since the server's may have been narrowed since.
        Self::new(id, choice, definition, Rules { oci_limits: false, syntax: Syntax::WIDEST })
            .or(Err(BadRecord::Inconsistent("a stored policy is not valid")))
    }
}

impl Encode for Applied {
    fn encode(&self, out: &mut Vec<u8>) {
        for (code, layer) in (1u8..).zip(&self.layers) {
            layer.iter().for_each(|(name, replaced)| replaced.encode(out.number(code).bytes(name)));
        }
        out.number(3u8).number(self.ttl_since.0);
        optional(out, 4, self.earlier_ttl, Put::span);
        out.push(0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let mut applied = Self::default();
        from.fields("effect of a policy", |code, from| {
            match code {
                1 | 2 => {
                    applied.layers[code as usize - 1] =
                        Some((from.string()?, Encode::decode(from)?))
                }
                3 => applied.ttl_since = MessageId(from.u64()?),
                4 => applied.earlier_ttl = Some(from.span()?),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(applied)
    }
}
