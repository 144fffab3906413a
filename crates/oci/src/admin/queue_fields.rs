//! A queue on the wire: the fields that requests give, and those that answers show.

use std::time::Duration;

use fanq_engine::{Capability, QueueInfo, QueueSettings, TagMatch};
use fanq_message::MAX_KEY_BYTES;
use fanq_topology::bounds::NO_ENCRYPTION;
use serde_json::Value;

use super::capabilities;
use super::common::{ACTIVE, Common, InCell};
use super::patch::{LabelsPatch, read_name, set};
use crate::error::ApiError;
use crate::input::{Field, Object, Range};
use crate::rules::Rules;

/// Oracle's default, which its clients count on. No other way of making a queue has one.
const OCI_RETENTION: Duration = Duration::from_secs(86_400);

pub(super) fn read_new(body: Object<'_, '_>, rules: &Rules) -> Result<QueueSettings, ApiError> {
    let name = read_name(body.required("displayName")?)?;
    let mut settings = QueueSettings::new(name, read_compartment(body)?);
    let retention =
        body.optional("retentionInSeconds", |it| it.seconds(rules.retention_seconds))?;
    // Not a retention of zero, which a client may send by mistake, and which OCI refuses.
    let keeps_forever = body.optional("keepForever", |field| match field.flag()? {
        true if retention.is_some() => Err(field.invalid("cannot go with retentionInSeconds")),
        flag => Ok(flag),
    })?;
    settings.retention = (keeps_forever != Some(true)).then(|| retention.unwrap_or(OCI_RETENTION));
    QueuePatch::read(body, rules)?.apply(&mut settings);
    Ok(settings)
}

pub(super) fn read_update(body: Object<'_, '_>, rules: &Rules) -> Result<QueuePatch, ApiError> {
    let fixed = "is fixed at creation, as retention is; create another queue";
    body.optional("keepForever", |field| Err::<(), _>(field.invalid(fixed)))?;
    let mut patch = QueuePatch::read(body, rules)?;
    capabilities::forget_zero_values(patch.capabilities.as_deref_mut().unwrap_or_default());
    Ok(patch)
}

pub(super) fn read_compartment(body: Object<'_, '_>) -> Result<String, ApiError> {
    let field = body.required("compartmentId")?;
    match field.text()? {
        "" => Err(field.invalid("must not be empty")),
        compartment => Ok(compartment.to_owned()),
    }
}

/// The fields that both a create and an update may give.
pub(super) struct QueuePatch {
    display_name: Option<String>,
    visibility: Option<Duration>,
    poll_timeout: Option<Duration>,
    max_deliveries: Option<u32>,
    channel_percent: Option<u8>,
    encryption_key: Option<String>,
    capabilities: Option<Vec<Capability>>,
    /// This and the next five are fanq's own. Only `/v1` shows them, so no OCI client resends them.
    tag_header: Option<String>,
    tag_match: Option<TagMatch>,
    keep_unmatched: Option<bool>,
    max_unmatched_bytes: Option<u64>,
    dedup_window: Option<Duration>,
    ordered: Option<bool>,
    labels: LabelsPatch,
}

impl QueuePatch {
    fn read(body: Object<'_, '_>, rules: &Rules) -> Result<Self, ApiError> {
        let seconds = |name, range| body.optional(name, |field| field.seconds(range));
        let integer = |name, range| body.optional(name, |field| field.integer(range));
        Ok(Self {
            display_name: body.optional("displayName", read_name)?,
            visibility: seconds("visibilityInSeconds", rules.queue_visibility_seconds)?,
            poll_timeout: seconds("timeoutInSeconds", rules.poll_seconds)?,
            max_deliveries: integer("deadLetterQueueDeliveryCount", rules.deliveries)?,
            channel_percent: integer("channelConsumptionLimit", Range::PERCENT)?
                .map(|percent| percent as u8),
            encryption_key: body.optional("customEncryptionKeyId", |key| read_key(key, rules))?,
            capabilities: body.optional("capabilities", |list| capabilities::read(list, rules))?,
            tag_header: body.optional("tagHeader", read_tag_header)?,
            tag_match: body.optional("tagMatch", |how| {
                how.word(&TagMatch::ALL.map(|how| (how.name(), how)))
            })?,
            keep_unmatched: body.optional("keepUnmatched", |field| field.flag())?,
            max_unmatched_bytes: body.optional("maxUnmatchedBytes", |field| field.size())?,
            dedup_window: seconds("dedupWindowInSeconds", Range::ANY_SPAN)?,
            ordered: body.optional("ordered", |field| field.flag())?,
            labels: LabelsPatch::read(body)?,
        })
    }

    pub(super) fn apply(self, settings: &mut QueueSettings) {
        set(&mut settings.display_name, self.display_name);
        set(&mut settings.visibility, self.visibility);
        set(&mut settings.poll_timeout, self.poll_timeout);
        set(&mut settings.max_deliveries, self.max_deliveries);
        set(&mut settings.channel_percent, self.channel_percent);
        set(&mut settings.encryption_key, self.encryption_key);
        set(&mut settings.capabilities, self.capabilities);
        set(&mut settings.tag_header, self.tag_header.map(Some));
        set(&mut settings.tag_match, self.tag_match.map(Some));
        set(&mut settings.keep_unmatched, self.keep_unmatched);
        set(&mut settings.max_unmatched_bytes, self.max_unmatched_bytes);
        set(&mut settings.dedup_window, self.dedup_window);
        set(&mut settings.ordered, self.ordered);
        self.labels.apply(&mut settings.labels);
    }
}

/// The engine reads the empty name as no tag header.
fn read_tag_header(field: Field<'_, '_>) -> Result<String, ApiError> {
    match field.text()? {
        name if name.len() <= MAX_KEY_BYTES => Ok(name.to_owned()),
        _ => Err(field.invalid(format_args!("must have at most {MAX_KEY_BYTES} bytes"))),
    }
}

fn read_key(field: Field<'_, '_>, rules: &Rules) -> Result<String, ApiError> {
    let key = field.text()?;
    if key.is_empty() || rules.keeps_encryption_keys {
        return Ok(key.to_owned());
    }
    Err(field.invalid(NO_ENCRYPTION))
}

pub(super) fn common((cell, queue): &InCell<QueueInfo>) -> Common<'_> {
    Common {
        ocid: cell.queue(queue.id),
        number: queue.id.0,
        name: &queue.settings.display_name,
        revision: queue.revision,
        state: ACTIVE,
        labels: &queue.settings.labels,
    }
}

pub(super) fn show_summary(queue: &InCell<QueueInfo>, endpoint: &str) -> Value {
    let settings = &queue.1.settings;
    let mut shown = common(queue).show();
    shown["compartmentId"] = settings.compartment.as_str().into();
    shown["messagesEndpoint"] = endpoint.into();
    shown["capabilities"] = settings.capabilities.iter().map(capabilities::name).collect();
    shown
}

pub(super) fn show(queue: &InCell<QueueInfo>, endpoint: &str) -> Value {
    let settings = &queue.1.settings;
    let mut shown = show_summary(queue, endpoint);
    shown["capabilities"] = settings.capabilities.iter().map(capabilities::show).collect();
    shown["retentionInSeconds"] = settings.retention.unwrap_or_default().as_secs().into();
    shown["visibilityInSeconds"] = settings.visibility.as_secs().into();
    shown["timeoutInSeconds"] = settings.poll_timeout.as_secs().into();
    shown["deadLetterQueueDeliveryCount"] = settings.max_deliveries.into();
    shown["channelConsumptionLimit"] = settings.channel_percent.into();
    if !settings.encryption_key.is_empty() {
        shown["customEncryptionKeyId"] = settings.encryption_key.as_str().into();
    }
    shown
}
