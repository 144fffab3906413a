//! The bytes of queues, groups and work requests.
//!
//! Settings are numbered fields, so a later version adds one without changing what is stored. A
//! number is never given a new meaning.

use fanq_model::settings::Code;
use fanq_model::{
    Capability, CellId, Declaration, GroupId, GroupInfo, GroupSettings, Identity, Labels,
    PrimaryOptions, QueueId, QueueInfo, QueueSettings, Revision, Timestamp, WorkId,
};

use super::codec::{BadRecord, Decoded, Decoder, Encode, Put, optional};
use crate::format::settings::{decode_field, encode_fields, fields};
use crate::state::work::{Operation, RetryToken, WorkRequest};

impl Encode for Identity {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.id.0).bytes(self.secret).bytes(&self.name);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self {
            id: CellId(from.u64()?),
            secret: from.bytes()?.try_into().map_err(|_| BadRecord::Malformed)?,
            name: from.string()?,
        })
    }
}

impl Encode for Revision {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.created.0).number(self.updated.0).number(self.number);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (created, updated) = (Timestamp(from.u64()?), Timestamp(from.u64()?));
        Ok(Self { created, updated, number: from.u64()? })
    }
}

impl Encode for Labels {
    fn encode(&self, out: &mut Vec<u8>) {
        out.bytes(&self.freeform).bytes(&self.defined);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self { freeform: from.string()?, defined: from.string()? })
    }
}

impl Encode for PrimaryOptions {
    fn encode(&self, out: &mut Vec<u8>) {
        optional(out, 1, self.enabled, Put::number);
        optional(out, 2, self.display_name.as_ref(), Put::bytes);
        optional(out, 3, self.filter.as_ref(), Put::bytes);
        optional(out, 4, self.max_deliveries, Put::number);
        out.push(0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let mut options = Self::default();
        from.fields("option of the primary group", |code, from| {
            match code {
                1 => options.enabled = Some(from.flag()?),
                2 => options.display_name = Some(from.string()?),
                3 => options.filter = Some(from.string()?),
                4 => options.max_deliveries = Some(from.number()?),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(options)
    }
}

fn encode_declaration(out: &mut Vec<u8>, settings: &QueueSettings, implied: &QueueSettings) {
    let Declaration { transient, exclusive, auto_delete, quorum, .. } = settings.declaration;
    out.number(transient).number(exclusive).number(auto_delete).number(quorum);
    let number = |code| if let Code::Argument(number) = code { Some(number) } else { None };
    encode_fields(out, settings, Some(implied), number);
    out.push(0);
}

fn decode_declaration(from: &mut Decoder<'_>, settings: &mut QueueSettings) -> Decoded<()> {
    let it = &mut settings.declaration;
    (it.transient, it.exclusive) = (from.flag()?, from.flag()?);
    (it.auto_delete, it.quorum) = (from.flag()?, from.flag()?);
    from.fields("queue argument", |code, from| {
        decode_field(from, settings, code.try_into().map(Code::Argument))
    })
}

impl Encode for QueueInfo {
    fn encode(&self, out: &mut Vec<u8>) {
        let settings = &self.settings;
        self.revision.encode(out.number(self.id.0).bytes(&self.name));
        out.bytes(&settings.display_name).bytes(&settings.compartment);
        encode_fields(out, settings, None, fields(1..=6));
        settings.labels.encode(out.number(7u8));
        for capability in &settings.capabilities {
            match capability {
                Capability::ConsumerGroups(options) => options.encode(out.number(8u8)),
                Capability::LargeMessages => _ = out.number(9u8),
            }
        }
        encode_fields(out, settings, None, fields(10..=11));
        let implied = QueueSettings::new("", "");
        if settings.declaration != implied.declaration {
            encode_declaration(out.number(12u8), settings, &implied);
        }
        encode_fields(out, settings, Some(&implied), fields(13..=u8::MAX));
        optional(out, 17, settings.declarer.user.as_ref(), Put::bytes);
        optional(out, 18, settings.declarer.rights.as_ref(), Put::bytes);
        optional(out, 19, settings.is_declared.then_some(true), Put::number);
        if !settings.declared.is_empty() {
            settings.declared.encode(out.number(20u8));
        }
        settings.declarer.inherited.iter().for_each(|rights| _ = out.number(21u8).bytes(rights));
        if settings.applied != implied.applied {
            settings.applied.encode(out.number(22u8));
        }
        optional(out, 23, Some(&settings.arguments).filter(|it| !it.is_empty()), Put::bytes);
        out.push(0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (id, name, revision) = (QueueId(from.u64()?), from.string()?, Encode::decode(from)?);
        let mut settings = QueueSettings::new(from.text()?, from.text()?);
        from.fields("queue setting", |code, from| {
            match code {
                7 => settings.labels = Encode::decode(from)?,
                8 => settings.capabilities.push(Capability::ConsumerGroups(Encode::decode(from)?)),
                9 => settings.capabilities.push(Capability::LargeMessages),
                12 => decode_declaration(from, &mut settings)?,
                17 => settings.declarer.user = Some(from.string()?),
                18 => settings.declarer.rights = Some(from.string()?),
                19 => settings.is_declared = from.flag()?,
                20 => settings.declared = Encode::decode(from)?,
                21 => settings.declarer.inherited.push(from.string()?),
                22 => settings.applied = Encode::decode(from)?,
                23 => settings.arguments = from.table()?,
                _ => return decode_field(from, &mut settings, code.try_into().map(Code::Field)),
            }
            Ok(true)
        })?;
        Ok(Self { id, name, revision, settings })
    }
}

impl Encode for GroupInfo {
    fn encode(&self, out: &mut Vec<u8>) {
        let settings = &self.settings;
        self.revision.encode(out.number(self.id.0).number(self.queue.0));
        out.bytes(&settings.name);
        encode_fields(out, settings, None, fields(1..=3));
        settings.labels.encode(out.number(4u8));
        encode_fields(out, settings, Some(&GroupSettings::new("")), fields(5..=u8::MAX));
        out.push(0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (id, queue, revision) =
            (GroupId(from.u64()?), QueueId(from.u64()?), Encode::decode(from)?);
        let mut settings = GroupSettings::new(from.text()?);
        from.fields("group setting", |code, from| {
            match code {
                4 => settings.labels = Encode::decode(from)?,
                _ => return decode_field(from, &mut settings, code.try_into().map(Code::Field)),
            }
            Ok(true)
        })?;
        Ok(Self { id, queue, revision, settings })
    }
}

impl Encode for WorkRequest {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.id.0).number(self.operation as u8);
        out.number(self.queue.0).number(self.group.0).bytes(&self.compartment).number(self.at.0);
        out.number(self.retry.is_some());
        if let Some(retry) = &self.retry {
            out.bytes(&retry.token).number(retry.request_hash);
        }
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self {
            id: WorkId(from.u64()?),
            operation: from.one_of("operation", &Operation::ALL)?,
            queue: QueueId(from.u64()?),
            group: GroupId(from.u64()?),
            compartment: from.string()?,
            at: Timestamp(from.u64()?),
            retry: match from.flag()? {
                true => Some(RetryToken { token: from.string()?, request_hash: from.u64()? }),
                false => None,
            },
        })
    }
}
