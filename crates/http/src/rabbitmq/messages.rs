//! Publishing one message, and getting some.

use data_encoding::BASE64;
use fanq_engine::{FaultKind, Verdict};
use fanq_message::{Properties, Property};
use fanq_model::field_to_json;
use fanq_service::{Error, Outgoing, Taken};
use fanq_topology::rabbitmq::Fields;
use serde_json::{Map, Value as Json, json};

use super::answer::{Answer, Failure, json_answer};
use super::request::Request;

fn read_properties(given: Fields<'_>) -> Answer<Vec<(Property, Vec<u8>)>> {
    let mut all = Vec::new();
    for (property, name) in Property::ALL {
        let bytes = match given.get(name) {
            None => continue,
            Some(_) if property == Property::Headers => Ok(given.table(name)?),
            Some(Json::String(text)) => property.encode(text),
            Some(other) => property.encode(&other.to_string()),
        };
        all.push((property, bytes.map_err(|why| Failure::bad_request(format!("{name} {why}")))?));
    }
    Ok(all)
}

pub(super) async fn publish(it: Request<'_>, host: &str, exchange: &str) -> Answer {
    let mut session = it.session(host).await?;
    if !session.has_exchange(exchange).await? {
        return Err(Failure::missing("exchange_not_found"));
    }
    let body = it.body()?;
    let fields = Fields(&body);
    fields.require(&["routing_key", "properties", "payload", "payload_encoding"])?;
    let payload = fields.text("payload")?;
    let body = match fields.text("payload_encoding")? {
        "string" => payload.into(),
        "base64" => BASE64
            .decode(payload.as_bytes())
            .or(Err(Failure::bad_request(json!(["not_base64", payload]))))?,
        other => return Err(Failure::bad_request(json!(["unsupported_encoding", other]))),
    };
    let properties = read_properties(Fields(&fields.object("properties")?))?;
    let outgoing = Outgoing {
        exchange,
        key: fields.text("routing_key")?,
        properties: &properties,
        body: &body,
    };
    let routed =
        match it.service().draft(&it.0.caller, &it.user(), outgoing, &mut Default::default()) {
            Ok(publish) => session.publish(publish).await,
            Err(fault) => Err(Error::Fault(fault)),
        };
    match routed {
        Err(Error::Fault(it)) if it.kind == FaultKind::AccessRefused => {
            Err(Failure::bad_request(format!("403 {it}")))
        }
        Err(Error::Fault(it)) if it.kind == FaultKind::PreconditionFailed => {
            Err(Failure::bad_request(format!("406 {it}")))
        }
        routed => Ok(json_answer(&json!({ "routed": routed? }))),
    }
}

pub(super) async fn get(it: Request<'_>, host: &str, queue: &str) -> Answer {
    let session = it.session(host).await?;
    if !session.has_queue(queue).await? {
        return Err(Failure::missing("queue_not_found"));
    }
    let body = it.body()?;
    let fields = Fields(&body);
    fields.require(&["ackmode", "count", "encoding"])?;
    let verdict = match fields.text("ackmode")? {
        "ack_requeue_true" | "reject_requeue_true" => None,
        "ack_requeue_false" => Some(Verdict::Ack),
        "reject_requeue_false" => Some(Verdict::Reject),
        other => {
            return Err(Failure::bad_request(format!(
                "Invalid ackmode value: {other}. Valid values are: ack_requeue_true, ack_requeue_false, \
                 reject_requeue_true, reject_requeue_false"
            )));
        }
    };
    let encoding = fields.text("encoding")?;
    if !["auto", "base64"].contains(&encoding) {
        return Err(Failure::bad_request("Unsupported encoding. Please use auto or base64."));
    }
    let number = |given: &Json| {
        let number = given.as_u64().or_else(|| given.as_str()?.parse().ok());
        number.ok_or_else(|| Failure::bad_request(json!(["not_integer", given])))
    };
    let (count, most_bytes) =
        (number(&body["count"])?, fields.get("truncate").map_or(Ok(u64::MAX), number)?);
    match session.take(queue, count, verdict).await {
        Err(Error::Fault(it)) if it.kind == FaultKind::AccessRefused => {
            Err(Failure::refused(&it.to_string()))
        }
        taken => Ok(json_answer(&Vec::from_iter(
            taken?.iter().map(|it| show(it, encoding == "auto", most_bytes)),
        ))),
    }
}

fn show(
    Taken { payload, is_redelivered, remaining }: &Taken,
    may_be_text: bool,
    most_bytes: u64,
) -> Json {
    let (head, body) = (payload.head(), payload.body());
    let all = Properties::parse(head.properties).unwrap_or_default();
    let present = Property::ALL
        .into_iter()
        .filter_map(|(it, name)| Some((name.into(), field_to_json(it.decode(all.get(it)?)))));
    let (properties, shown) =
        (Map::from_iter(present), &body[..most_bytes.min(body.len() as u64) as usize]);
    let text = str::from_utf8(shown).ok().filter(|_| may_be_text);
    json!({
        "exchange": String::from_utf8_lossy(head.exchange),
        "routing_key": String::from_utf8_lossy(head.routing_key),
        "redelivered": is_redelivered,
        "message_count": remaining,
        "properties": if properties.is_empty() { json!([]) } else { properties.into() },
        "payload": text.map_or_else(|| BASE64.encode(shown), Into::into),
        "payload_bytes": body.len(),
        "payload_encoding": if text.is_some() { "string" } else { "base64" },
    })
}
