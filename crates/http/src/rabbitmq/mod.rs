//! RabbitMQ's management API. `docs/management-api.md` lists its routes, and how it differs.

mod answer;
mod connections;
mod exchanges;
mod hosts;
mod listing;
mod messages;
mod overview;
mod queues;
mod request;
mod users;

use std::borrow::Cow;
use std::sync::Arc;

use axum::extract::Request as HttpRequest;
use axum::http::header::AUTHORIZATION;
use axum::response::{IntoResponse, Response};
use fanq_access::Tag;
use fanq_engine::BindingEnd;
use percent_encoding::percent_decode_str;
use serde_json::json;

use self::answer::{Answer, Failure, json_answer};
use self::request::Request;
use crate::server::Api;
use crate::server::call::Call;
use crate::server::error::Code;
use crate::v1::MAX_TOPOLOGY_BYTES;

pub(crate) const BASE_PATH: &str = "/api";

pub(crate) async fn answer(api: Arc<Api>, request: HttpRequest) -> Response {
    let (head, body) = request.into_parts();
    let (has_credentials, path) =
        (head.headers.contains_key(AUTHORIZATION), head.uri.path().to_owned());
    let max_body_bytes = match path.starts_with("/api/definitions") {
        true => MAX_TOPOLOGY_BYTES,
        false if path.ends_with("/publish") => api.limits.put_body_bytes,
        false => api.limits.other_body_bytes,
    };
    let outcome = match Call::read(api, head, body, max_body_bytes).await {
        Ok(call) => serve(&call, &path[BASE_PATH.len()..]).await,
        Err(error) if error.code == Code::NotAuthenticated => {
            Err(Failure::unknown_user(has_credentials))
        }
        Err(error) => Err(error.into()),
    };
    outcome.into_response()
}

async fn serve(call: &Call, path: &str) -> Answer {
    let request = Request(call);
    request.require(Tag::Management)?;
    let path = path.strip_suffix('/').unwrap_or(path);
    let decode = |segment| percent_decode_str(segment).decode_utf8().or(Err(Failure::not_found()));
    let segments = path.split('/').skip(1).map(decode).collect::<Result<Vec<Cow<'_, str>>, _>>()?;
    let segments = Vec::from_iter(segments.iter().map(|it| &**it));
    let method = match call.head.method.as_str() {
        "HEAD" => "GET",
        other => other,
    };
    if let Some(answer) = route(request, method, &segments) {
        return answer.await;
    }
    let has_other_method =
        ["GET", "PUT", "POST", "DELETE"].iter().any(|it| route(request, it, &segments).is_some());
    Err(if has_other_method { Failure::no_method() } else { Failure::not_found() })
}

/// The default exchange has a name only in a path.
fn exchange(name: &str) -> &str {
    if name == fanq_access::DEFAULT_EXCHANGE { "" } else { name }
}

/// Nothing happens until the future is awaited.
fn route<'a>(
    it: Request<'a>,
    method: &'a str,
    path: &'a [&'a str],
) -> Option<futures_util::future::BoxFuture<'a, Answer>> {
    let (host, is_operators) = (path.get(1).copied(), path.first() == Some(&"operator-policies"));
    let is_topics = path.contains(&"topic-permissions");
    let ready = |json| Box::pin(std::future::ready(Ok(json_answer(&json))));
    Some(match (method, path) {
        ("GET", ["overview"]) => Box::pin(overview::overview(it)),
        ("GET", ["nodes"] | ["nodes", _]) => Box::pin(overview::nodes(it, host, false)),
        ("GET", ["nodes", _, "memory"]) => Box::pin(overview::nodes(it, host, true)),
        ("GET", ["health", "checks", check @ ..]) => Box::pin(overview::health(it, check)),
        ("GET", ["healthchecks", "node", ..]) => Box::pin(overview::health(it, &["is-in-service"])),
        ("GET", ["aliveness-test", host]) => Box::pin(overview::aliveness(it, host)),
        ("GET", ["whoami"]) => ready(json!({ "name": it.user(), "tags": it.0.caller.tags() })),
        ("GET", ["cluster-name"]) => ready(json!({ "name": overview::CLUSTER_NAME })),
        // NServiceBus does not start without it, although it uses no stream.
        ("GET", ["feature-flags"]) => {
            ready(json!([{ "name": "stream_queue", "state": "enabled", "stability": "required" }]))
        }
        (
            "GET",
            ["federation-links" | "shovels" | "vhost-limits" | "user-limits", ..]
            | ["extensions" | "global-parameters"],
        )
        | ("GET", ["parameters"] | ["parameters", _] | ["parameters", _, _]) => ready(json!([])),
        ("GET" | "DELETE", ["parameters", _, _, _] | ["global-parameters", _]) => {
            Box::pin(async { Err(Failure::not_found()) })
        }
        (
            "PUT",
            [kind @ ("parameters" | "global-parameters" | "vhost-limits" | "user-limits"), ..],
        ) => Box::pin(async move {
            Err(Failure::bad_request(format!(
                "fanq has no {kind}, and runs no shovel or federation; a shovel on RabbitMQ can move messages to it"
            )))
        }),

        ("GET", ["vhosts"] | ["vhosts", _]) => Box::pin(hosts::show(it, host)),
        ("PUT", ["vhosts", host]) => Box::pin(hosts::save(it, host)),
        ("DELETE", ["vhosts", host]) => Box::pin(hosts::delete(it, host)),
        (
            "GET",
            ["policies" | "operator-policies"]
            | ["policies" | "operator-policies", _]
            | ["policies" | "operator-policies", _, _],
        ) => Box::pin(hosts::policies(it, is_operators, host, path.get(2).copied())),
        ("PUT" | "DELETE", ["policies" | "operator-policies", host, name]) => {
            Box::pin(hosts::change_policy(it, is_operators, host, name, method == "PUT"))
        }
        ("GET", ["definitions"] | ["definitions", _]) => Box::pin(hosts::export(it, host)),
        ("POST", ["definitions"] | ["definitions", _]) => Box::pin(hosts::import(it, host)),

        ("GET", ["queues"] | ["queues", _]) => Box::pin(queues::list(it, host)),
        ("GET", ["queues", host, name]) => Box::pin(queues::show(it, host, name)),
        ("PUT", ["queues", host, name]) => Box::pin(queues::declare(it, host, name)),
        ("DELETE", ["queues", host, name]) => Box::pin(queues::delete(it, host, name, false)),
        ("DELETE", ["queues", host, name, "contents"]) => {
            Box::pin(queues::delete(it, host, name, true))
        }
        ("POST", ["queues", host, name, "get"]) => Box::pin(messages::get(it, host, name)),

        ("GET", ["exchanges"] | ["exchanges", _]) => Box::pin(exchanges::show(it, host, None)),
        ("GET", ["exchanges", _, name]) => {
            Box::pin(exchanges::show(it, host, Some(exchange(name))))
        }
        ("PUT", ["exchanges", host, name]) => {
            Box::pin(exchanges::declare(it, host, exchange(name)))
        }
        ("DELETE", ["exchanges", host, name]) => {
            Box::pin(exchanges::delete(it, host, exchange(name)))
        }
        ("POST", ["exchanges", host, name, "publish"]) => {
            Box::pin(messages::publish(it, host, exchange(name)))
        }

        ("GET", ["bindings"] | ["bindings", _]) => {
            Box::pin(exchanges::bindings(it, host, BindingEnd::Any))
        }
        ("GET", ["queues", _, name, "bindings"]) => {
            Box::pin(exchanges::bindings(it, host, BindingEnd::ToQueue((*name).into())))
        }
        ("GET", ["exchanges", _, name, "bindings", "source"]) => {
            Box::pin(exchanges::bindings(it, host, BindingEnd::From(exchange(name).into())))
        }
        ("GET", ["exchanges", _, name, "bindings", "destination"]) => {
            Box::pin(exchanges::bindings(it, host, BindingEnd::ToExchange(exchange(name).into())))
        }
        (_, ["bindings", host, "e", source, kind @ ("q" | "e"), destination, key @ ..]) => {
            let ends = exchanges::Ends {
                host,
                source: exchange(source),
                destination,
                to_exchange: *kind == "e",
            };
            match (method, key) {
                ("GET", [] | [_]) => Box::pin(ends.show(it, key.first().copied())),
                ("POST", []) => Box::pin(ends.bind(it)),
                ("DELETE", [key]) => Box::pin(ends.unbind(it, key)),
                _ => return None,
            }
        }

        ("GET", [kind @ ("connections" | "channels" | "consumers")])
        | ("GET", ["vhosts", _, kind @ ("connections" | "channels")])
        | ("GET", [kind @ "consumers", _]) => Box::pin(connections::list(it, kind, host, None)),
        ("GET", ["connections", "username", user]) => {
            Box::pin(connections::list(it, "connections", None, Some(("user", user))))
        }
        ("GET", ["connections", name, "channels"]) => {
            Box::pin(connections::list(it, "channels", None, Some(("connection", name))))
        }
        ("GET", [kind @ ("connections" | "channels"), name]) => {
            Box::pin(connections::show(it, kind, name))
        }
        ("DELETE", ["connections", "username", user]) => {
            Box::pin(connections::close(it, ("user", user)))
        }
        ("DELETE", ["connections", name]) => Box::pin(connections::close(it, ("connection", name))),

        ("GET", ["users"] | ["users", _]) => Box::pin(users::show(it, path.get(1).copied())),
        ("PUT" | "DELETE", ["users", name]) => Box::pin(users::change(it, name, method == "PUT")),
        ("GET", ["permissions" | "topic-permissions"]) => {
            Box::pin(users::permissions(it, is_topics, None, None))
        }
        ("GET", ["vhosts", _, "permissions" | "topic-permissions"]) => {
            Box::pin(users::permissions(it, is_topics, host, None))
        }
        ("GET", ["users", user, "permissions" | "topic-permissions"]) => {
            Box::pin(users::permissions(it, is_topics, None, Some(user)))
        }
        ("GET", ["permissions" | "topic-permissions", _, user]) => {
            Box::pin(users::permissions(it, is_topics, host, Some(user)))
        }
        ("PUT", ["permissions" | "topic-permissions", host, user]) => {
            Box::pin(users::grant(it, is_topics, host, user))
        }
        (
            "DELETE",
            ["permissions" | "topic-permissions", host, user]
            | ["topic-permissions", host, user, _],
        ) => Box::pin(users::revoke(it, is_topics, host, user, path.get(3).copied())),
        _ => return None,
    })
}
