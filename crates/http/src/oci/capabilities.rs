//! A queue's `capabilities`: objects in a queue, but strings in a queue's summary.

use fanq_engine::Refusal;
use fanq_model::bounds::Bounds;
use fanq_model::settings::Patch;
use fanq_model::{Capability, PrimaryOptions, QueueSettings, Selecting};
use fanq_service::{Error, ErrorKind, QueueChange};
use serde_json::{Value, json};

use crate::input::{Field, Object};
use crate::oci::near_misses::check_name;
use crate::server::call::Call;
use crate::server::error::{ApiError, Code};

const CONSUMER_GROUPS: &str = "CONSUMER_GROUPS";
const LARGE_MESSAGES: &str = "LARGE_MESSAGES";

const ENABLED: &str = "isPrimaryConsumerGroupEnabled";
const DISPLAY_NAME: &str = "primaryConsumerGroupDisplayName";
const FILTER: &str = "primaryConsumerGroupFilter";
const MAX_DELIVERIES: &str = "primaryConsumerGroupDeadLetterQueueDeliveryCount";

pub(crate) fn read(list: Field<'_, '_>, oci_limits: bool) -> Result<Vec<Capability>, ApiError> {
    let mut capabilities = Vec::new();
    for item in list.items()? {
        let details = item.object()?;
        let kind = details.required("type")?;
        let capability = if kind.word(&[(CONSUMER_GROUPS, true), (LARGE_MESSAGES, false)])? {
            Capability::ConsumerGroups(read_primary_options(details, oci_limits)?)
        } else {
            Capability::LargeMessages
        };
        if capabilities.iter().any(|earlier| name(earlier) == name(&capability)) {
            return Err(kind.invalid(format_args!("repeats {}; list it once", name(&capability))));
        }
        capabilities.push(capability);
    }
    Ok(capabilities)
}

fn read_primary_options(
    details: Object<'_, '_>,
    oci_limits: bool,
) -> Result<PrimaryOptions, ApiError> {
    let filter = [Selecting::FILTER.by(FILTER)];
    details.members().try_for_each(|(given, _)| check_name(given, &filter))?;
    let name_chars = Bounds::NAME_CHARS.from(0);
    Ok(PrimaryOptions {
        enabled: details.optional(ENABLED, |field| field.flag())?,
        display_name: details
            .optional(DISPLAY_NAME, |name| name.text_of(name_chars))?
            .map(Into::into),
        filter: details.optional(FILTER, |filter| filter.text())?.map(Into::into),
        max_deliveries: details.optional(MAX_DELIVERIES, |count| {
            count.integer(Bounds::DELIVERIES.in_force(oci_limits))
        })?,
    })
}

/// In an update, Terraform's provider fills in a zero value for each option that its user left
/// unset. Obeying those would disable the primary group, and its messages would be dropped.
pub(crate) fn forget_zero_values(capabilities: &mut [Capability]) {
    let zeros = Capability::ConsumerGroups(PrimaryOptions {
        enabled: Some(false),
        display_name: Some(String::new()),
        filter: Some(String::new()),
        max_deliveries: Some(0),
    });
    for capability in capabilities.iter_mut().filter(|capability| **capability == zeros) {
        *capability = Capability::ConsumerGroups(PrimaryOptions::default());
    }
}

/// With only some options set, the provider's `false` may be its user's or its own filling. A queue
/// that is gaining the capability has no other group, so a wrong guess would drop every message.
pub(crate) fn check_added(options: &PrimaryOptions) -> Result<(), Error> {
    let is_from_terraform = options.display_name.is_some()
        && options.filter.as_deref() == Some("")
        && options.max_deliveries.is_some();
    if is_from_terraform && options.enabled == Some(false) {
        return Err(ErrorKind::Invalid.because(format!(
            "{ENABLED} is false, as Terraform sends it when it is unset, and no group would take \
             this queue's messages; set it to true, and disable the primary group afterwards if \
             that is meant"
        )));
    }
    Ok(())
}

/// Only the engine knows whether the options count, but it does not know the field's name.
pub(crate) fn name_the_field(error: Error) -> ApiError {
    match error {
        Error::Refused(Refusal::PrimaryFiltered) => {
            Code::InvalidParameter.because(format!("{FILTER} must be empty: {error}"))
        }
        other => other.into(),
    }
}

/// `settings` with the capabilities that the body gives, if it does.
pub(crate) fn with_those_of(
    call: &Call,
    settings: Patch<QueueSettings>,
    is_update: bool,
) -> Result<QueueChange, ApiError> {
    let oci_limits = call.service().rules().oci_limits;
    let mut capabilities =
        call.json()?.object()?.optional("capabilities", |list| read(list, oci_limits))?;
    let mut refusal_of_new_groups = None;
    if is_update && let Some(capabilities) = &mut capabilities {
        forget_zero_values(capabilities);
        refusal_of_new_groups = capabilities.iter().find_map(|capability| match capability {
            Capability::ConsumerGroups(options) => check_added(options).err(),
            Capability::LargeMessages => None,
        });
    }
    Ok(QueueChange { settings, capabilities, refusal_of_new_groups })
}

pub(crate) fn name(capability: &Capability) -> &'static str {
    match capability {
        Capability::ConsumerGroups(_) => CONSUMER_GROUPS,
        Capability::LargeMessages => LARGE_MESSAGES,
    }
}

/// The options come back as they were given, or Terraform would never reach an empty plan.
pub(crate) fn show(capability: &Capability) -> Value {
    let mut shown = json!({ "type": name(capability) });
    if let Capability::ConsumerGroups(options) = capability {
        let given = [
            (ENABLED, json!(options.enabled)),
            (DISPLAY_NAME, json!(options.display_name)),
            (FILTER, json!(options.filter)),
            (MAX_DELIVERIES, json!(options.max_deliveries)),
        ];
        for (key, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            shown[key] = value;
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Document;

    fn after_update(list: &Value) -> Result<Value, ApiError> {
        let body = json!({ "capabilities": list }).to_string();
        let document = Document::parse(body.as_bytes(), 100)?;
        let mut capabilities = read(document.object()?.required("capabilities")?, false)?;
        forget_zero_values(&mut capabilities);
        Ok(capabilities.iter().map(show).collect())
    }

    #[test]
    fn only_all_four_zero_values_together_mean_unset() {
        let mut list = json!([
            { "type": LARGE_MESSAGES },
            { "type": CONSUMER_GROUPS, ENABLED: false, DISPLAY_NAME: "", FILTER: "", MAX_DELIVERIES: 0 },
        ]);
        let unset = json!([{ "type": LARGE_MESSAGES }, { "type": CONSUMER_GROUPS }]);
        assert_eq!(after_update(&list), Ok(unset));

        list[1][DISPLAY_NAME] = "main".into();
        assert_eq!(after_update(&list), Ok(list));
        let disabled = json!([{ "type": CONSUMER_GROUPS, ENABLED: false }]);
        assert_eq!(after_update(&disabled), Ok(disabled));
    }

    #[test]
    fn a_capability_is_an_object_of_a_known_type_and_is_listed_once() {
        let large = json!({ "type": LARGE_MESSAGES });
        for list in [json!([LARGE_MESSAGES]), json!([{ "type": "X" }]), json!([large, large])] {
            assert!(after_update(&list).is_err(), "{list}");
        }
    }
}
