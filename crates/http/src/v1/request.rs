//! Reads a request as the types of its route, and finds the node that has its queue.
//!
//! Invariant: a field that would be ignored is refused, with the one that was probably meant.

use std::fmt::Display;

use axum::http::StatusCode;
use fanq_client::routes::{Route, name_in};
use fanq_cluster::Key;
use fanq_model::settings::{Patch, Settings};
use fanq_model::text::quoted;
use fanq_model::{Ocid, closest};
use fanq_service::{Address, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};
use serde_path_to_error::Error as PathError;
use utoipa::ToSchema;

use crate::forward::ProxyContext;
use crate::input::read_settings;
use crate::server::call::Call;
use crate::server::error::{ApiError, Code, Handled};
use crate::server::reply::Reply;
use crate::v1::openapi::is_nothing;

pub(super) fn read<Q: DeserializeOwned, B: DeserializeOwned, A>(
    _: &Route<Q, B, A>,
    call: &Call,
) -> Result<(Q, B), ApiError> {
    let query =
        serde_urlencoded::Deserializer::new(form_urlencoded::parse(call.query().0.as_bytes()));
    let query =
        serde_path_to_error::deserialize(query).map_err(|error| refusal(&error, "the query"))?;
    if call.body.trim_ascii().is_empty() {
        return Ok((
            query,
            serde_path_to_error::deserialize(json!({}))
                .map_err(|error| refusal(&error, "the body"))?,
        ));
    }
    // Bounds the number of values, and tells what is not JSON from what has a bad field.
    call.json_with_attributes("attributes")?.object()?;
    let body =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&call.body));
    Ok((query, body.map_err(|error| refusal(&error, "the body"))?))
}

pub(super) fn answer<Q, B, A: Serialize + ToSchema>(_: &Route<Q, B, A>, answer: A) -> Reply {
    if is_nothing::<A>() { Reply::empty(StatusCode::NO_CONTENT) } else { Reply::json(&answer) }
}

/// serde gives the names of fields only within its message, between backticks.
fn refusal<E: Display>(error: &PathError<E>, place: &str) -> ApiError {
    let (path, cause) = (error.path().to_string(), error.inner().to_string());
    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(what, _)| what);
    if let Some(name) = cause.strip_prefix("missing field `") {
        let parent = if path == "." { String::new() } else { path + "." };
        return Code::MissingParameter
            .because(format!("{parent}{} is required", name.trim_end_matches('`')));
    }
    if let Some((given, known)) = cause
        .strip_prefix("unknown field `")
        .and_then(|it| it.rsplit_once("`, expected ").or(it.rsplit_once("`, there ")))
    {
        let known = Vec::from_iter(known.split('`').skip(1).step_by(2));
        return unknown(given, closest(given, known.iter().copied()), &known, place);
    }
    let cause: String = cause.chars().take(200).collect();
    Code::InvalidParameter
        .because(format!("{} is not valid: {cause}", if path == "." { place } else { &path }))
}

fn unknown(given: &str, meant: Option<&str>, known: &[&str], place: &str) -> ApiError {
    let remedy = match meant {
        Some(meant) => format!("did you mean {meant:?}?"),
        None if known.is_empty() => "it takes none".into(),
        None => format!("its fields are {}", known.join(", ")),
    };
    Code::InvalidParameter.because(format!("unknown field {} in {place}; {remedy}", quoted(given)))
}

impl Call {
    /// `others` are the fields beside the settings that the body may have.
    pub(super) fn settings<T: Settings>(
        &self,
        members: &Map<String, Json>,
        others: &[&str],
    ) -> Result<Patch<T>, ApiError> {
        let known =
            Vec::from_iter(T::TABLE.iter().map(|row| row.json).chain(others.iter().copied()));
        if let Some(given) = members.keys().find(|given| !known.contains(&given.as_str())) {
            let meant = T::closest_json(given).or_else(|| closest(given, others.iter().copied()));
            return Err(unknown(given, meant, &known, "the body"));
        }
        Ok(read_settings(members, self.service().rules(), |_| true)?)
    }

    /// The name in the path, if the route has this parameter.
    pub(super) fn name(&self, parameter: &str) -> Option<&str> {
        Some(self.param(parameter)).filter(|segment| !segment.is_empty()).map(name_in)
    }

    /// The queue in the path, with the group in the path if there is one. A group alone has an OCID.
    pub(super) async fn address<'a>(&'a self, cell: &'a Option<String>) -> Handled<Address<'a>> {
        match self.name("queue") {
            Some(queue) => Ok(self.queue_called(queue, cell).await?.group(self.name("group"))),
            None => Ok(Address::group_id(self.param("group"))),
        }
    }

    /// Succeeds on the node that has the queue. A name alone is looked for on every node first.
    pub(super) async fn queue_called<'a>(
        &self,
        name: &'a str,
        cell: &'a Option<String>,
    ) -> Handled<Address<'a>> {
        let at = Address::named(name, cell.as_deref());
        if self.service().cluster().is_embedded() {
            return Ok(at);
        }
        let (scatter, service) = (self.scatter(), self.service());
        let mut key = Ocid::cell_of(name).map(Key::Id).or(cell.as_deref().map(Key::Name));
        if key.is_none() && (scatter.step_asked().is_some() || !ProxyContext::must_stay(&self.head))
        {
            let matches =
                scatter.list(None, |cells| service.match_name(&self.caller, name, cells)).await?;
            key = Ocid::cell_of(&Service::choose_queue(&self.caller, name, None, matches)?)
                .map(Key::Id);
        }
        self.go_to(key).await?;
        Ok(at)
    }
}
