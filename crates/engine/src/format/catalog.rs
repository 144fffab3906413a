//! The bytes of queues, groups and work requests.
//!
//! Settings are numbered fields, so a later version adds one without changing what is stored. A
//! number is never given a new meaning.

use fanq_filter::{Filter, Syntax};

use super::codec::{BadRecord, Decoded, Decoder, Put, Stow, optional};
use crate::declaration::{Declaration, Overflow, TagMatch};
use crate::ids::{GroupId, QueueId, Timestamp, WorkId};
use crate::ocid::CellId;
use crate::settings::{
    Backoff, Capability, DEDUP_WINDOW, GroupInfo, GroupSettings, Identity, Labels,
    MAX_UNMATCHED_BYTES, PrimaryOptions, QueueInfo, QueueSettings, Revision,
};
use crate::state::work::{Operation, RetryToken, WorkRequest};

impl Stow for Identity {
    fn stow(&self, out: &mut Vec<u8>) {
        out.number(self.id.0).bytes(self.secret).bytes(&self.name);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self {
            id: CellId(from.u64()?),
            secret: from.bytes()?.try_into().map_err(|_| BadRecord::Malformed)?,
            name: from.string()?,
        })
    }
}

impl Stow for Revision {
    fn stow(&self, out: &mut Vec<u8>) {
        out.number(self.created.0).number(self.updated.0).number(self.number);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (created, updated) = (Timestamp(from.u64()?), Timestamp(from.u64()?));
        Ok(Self { created, updated, number: from.u64()? })
    }
}

impl Stow for Labels {
    fn stow(&self, out: &mut Vec<u8>) {
        out.bytes(&self.freeform).bytes(&self.defined);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self { freeform: from.string()?, defined: from.string()? })
    }
}

impl Stow for PrimaryOptions {
    fn stow(&self, out: &mut Vec<u8>) {
        optional(out, 1, self.enabled, Put::number);
        optional(out, 2, self.display_name.as_ref(), Put::bytes);
        optional(out, 3, self.filter.as_ref(), Put::bytes);
        optional(out, 4, self.max_deliveries, Put::number);
        out.push(0);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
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

impl Stow for Declaration {
    fn stow(&self, out: &mut Vec<u8>) {
        out.number(self.transient).number(self.exclusive);
        out.number(self.auto_delete).number(self.quorum);
        optional(out, 1, self.message_ttl, Put::span);
        optional(out, 2, self.expires, Put::span);
        optional(out, 3, self.max_length, Put::number);
        optional(out, 4, self.max_length_bytes, Put::number);
        optional(out, 5, self.overflow.map(|overflow| overflow as u8), Put::number);
        optional(out, 6, self.dead_letter_exchange.as_ref(), Put::bytes);
        optional(out, 7, self.dead_letter_routing_key.as_ref(), Put::bytes);
        optional(out, 8, self.max_priority, Put::number);
        optional(out, 9, self.single_active_consumer, Put::number);
        optional(out, 10, self.delivery_limit, |out, limit| out.step(0, limit.cast_unsigned()));
        optional(out, 11, self.consumer_timeout, Put::span);
        optional(out, 12, self.at_least_once.then_some(true), Put::number);
        out.push(0);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
        let mut it = Self {
            transient: from.flag()?,
            exclusive: from.flag()?,
            auto_delete: from.flag()?,
            quorum: from.flag()?,
            ..Self::default()
        };
        from.fields("queue argument", |code, from| {
            match code {
                1 => it.message_ttl = Some(from.span()?),
                2 => it.expires = Some(from.span()?),
                3 => it.max_length = Some(from.u64()?),
                4 => it.max_length_bytes = Some(from.u64()?),
                5 => it.overflow = Some(from.one_of("overflow", &Overflow::ALL)?),
                6 => it.dead_letter_exchange = Some(from.string()?),
                7 => it.dead_letter_routing_key = Some(from.string()?),
                8 => it.max_priority = Some(from.number()?),
                9 => it.single_active_consumer = Some(from.flag()?),
                10 => it.delivery_limit = Some(from.step(0)?.cast_signed()),
                11 => it.consumer_timeout = Some(from.span()?),
                12 => it.at_least_once = from.flag()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(it)
    }
}

impl Stow for QueueInfo {
    fn stow(&self, out: &mut Vec<u8>) {
        let settings = &self.settings;
        self.revision.stow(out.number(self.id.0).bytes(&self.name));
        out.bytes(&settings.display_name).bytes(&settings.compartment);
        optional(out, 1, settings.retention, Put::span);
        out.number(2u8).span(settings.visibility);
        out.number(3u8).span(settings.poll_timeout);
        out.number(4u8).number(settings.max_deliveries);
        out.number(5u8).number(settings.channel_percent);
        out.number(6u8).bytes(&settings.encryption_key);
        settings.labels.stow(out.number(7u8));
        for capability in &settings.capabilities {
            match capability {
                Capability::ConsumerGroups(options) => options.stow(out.number(8u8)),
                Capability::LargeMessages => _ = out.number(9u8),
            }
        }
        optional(out, 10, settings.tag_header.as_ref(), Put::bytes);
        optional(out, 11, settings.tag_match.map(|mode| mode as u8), Put::number);
        if settings.declaration != Declaration::default() {
            settings.declaration.stow(out.number(12u8));
        }
        optional(out, 13, settings.keep_unmatched.then_some(true), Put::number);
        optional(
            out,
            14,
            Some(settings.max_unmatched_bytes).filter(|&it| it != MAX_UNMATCHED_BYTES),
            Put::number,
        );
        optional(out, 15, Some(settings.dedup_window).filter(|&it| it != DEDUP_WINDOW), Put::span);
        optional(out, 16, settings.ordered.then_some(true), Put::number);
        optional(out, 17, settings.declarer.user.as_ref(), Put::bytes);
        optional(out, 18, settings.declarer.rights.as_ref(), Put::bytes);
        optional(out, 19, settings.is_declared.then_some(true), Put::number);
        out.push(0);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (id, name, revision) = (QueueId(from.u64()?), from.string()?, Stow::fetch(from)?);
        let mut settings = QueueSettings::new(from.text()?, from.text()?);
        from.fields("queue setting", |code, from| {
            match code {
                1 => settings.retention = Some(from.span()?),
                2 => settings.visibility = from.span()?,
                3 => settings.poll_timeout = from.span()?,
                4 => settings.max_deliveries = from.number()?,
                5 => settings.channel_percent = from.number()?,
                6 => settings.encryption_key = from.string()?,
                7 => settings.labels = Stow::fetch(from)?,
                8 => settings.capabilities.push(Capability::ConsumerGroups(Stow::fetch(from)?)),
                9 => settings.capabilities.push(Capability::LargeMessages),
                10 => settings.tag_header = Some(from.string()?),
                11 => settings.tag_match = Some(from.one_of("tag match", &TagMatch::ALL)?),
                12 => settings.declaration = Stow::fetch(from)?,
                13 => settings.keep_unmatched = from.flag()?,
                14 => settings.max_unmatched_bytes = from.u64()?,
                15 => settings.dedup_window = from.span()?,
                16 => settings.ordered = from.flag()?,
                17 => settings.declarer.user = Some(from.string()?),
                18 => settings.declarer.rights = Some(from.string()?),
                19 => settings.is_declared = from.flag()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(Self { id, name, revision, settings })
    }
}

impl Stow for GroupInfo {
    fn stow(&self, out: &mut Vec<u8>) {
        let settings = &self.settings;
        self.revision.stow(out.number(self.id.0).number(self.queue.0));
        out.bytes(&settings.name);
        out.number(1u8).bytes(settings.filter.source());
        out.number(2u8).number(settings.enabled);
        optional(out, 3, settings.max_deliveries, Put::number);
        settings.labels.stow(out.number(4u8));
        optional(out, 5, settings.backoff, |out, backoff| {
            out.span(backoff.least).span(backoff.most)
        });
        out.push(0);
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (id, queue, revision) =
            (GroupId(from.u64()?), QueueId(from.u64()?), Stow::fetch(from)?);
        let mut settings = GroupSettings::new(from.text()?);
        from.fields("group setting", |code, from| {
            match code {
                // Under the widest syntax, since the server's limits may have been lowered since.
                1 => {
                    settings.filter = Filter::parse(from.text()?, Syntax::WIDEST)
                        .map_err(|_| BadRecord::Inconsistent("a stored filter does not parse"))?;
                }
                2 => settings.enabled = from.flag()?,
                3 => settings.max_deliveries = Some(from.number()?),
                4 => settings.labels = Stow::fetch(from)?,
                5 => settings.backoff = Some(Backoff { least: from.span()?, most: from.span()? }),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(Self { id, queue, revision, settings })
    }
}

impl Stow for WorkRequest {
    fn stow(&self, out: &mut Vec<u8>) {
        out.number(self.id.0).number(self.operation as u8);
        out.number(self.queue.0).number(self.group.0).bytes(&self.compartment).number(self.at.0);
        out.number(self.retry.is_some());
        if let Some(retry) = &self.retry {
            out.bytes(&retry.token).number(retry.request_hash);
        }
    }

    fn fetch(from: &mut Decoder<'_>) -> Decoded<Self> {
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
