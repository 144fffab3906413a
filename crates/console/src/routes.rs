//! Every address of the console. Only a POST changes anything, and a handler that takes a
//! `PageRequest` is reached only by somebody who has signed in.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn;
use axum::response::Redirect;
use axum::routing::{MethodRouter, any, get, post};

use crate::pages::work::{self, Erase, Move, Redrive, Replay};
use crate::pages::{
    binding_changes, cluster, connection_close, connections, exchange_changes, exchanges,
    filter_check, group_changes, group_states, groups, login, message, messages, overview,
    progress, queue_changes, queue_removal, queues, route_trial, send,
};
use crate::problem::Problem;
use crate::request::PageRequest;
use crate::{Console, guard};

type Methods = MethodRouter<Arc<Console>>;

fn pages() -> [(&'static str, Methods); 34] {
    [
        ("", get(queues::list)),
        ("/new", get(queue_changes::ask_new).post(queue_changes::create)),
        ("/queues/{queue}", get(overview::summarise)),
        ("/queues/{queue}/settings", get(queue_changes::ask_edit).post(queue_changes::edit)),
        ("/queues/{queue}/purge", get(queue_removal::ask_purge).post(queue_removal::purge)),
        ("/queues/{queue}/delete", get(queue_removal::ask_delete).post(queue_removal::delete)),
        ("/queues/{queue}/groups", get(groups::list)),
        ("/queues/{queue}/new-group", get(group_changes::ask_new).post(group_changes::create)),
        ("/queues/{queue}/groups/{group}", get(group_changes::ask_edit).post(group_changes::edit)),
        (
            "/queues/{queue}/groups/{group}/pause",
            get(group_states::ask_pause).post(group_states::pause),
        ),
        ("/queues/{queue}/groups/{group}/resume", post(group_states::resume)),
        ("/queues/{queue}/groups/{group}/enable", post(group_states::enable)),
        (
            "/queues/{queue}/groups/{group}/disable",
            get(group_states::ask_disable).post(group_states::disable),
        ),
        (
            "/queues/{queue}/groups/{group}/delete",
            get(group_states::ask_delete).post(group_states::delete),
        ),
        ("/queues/{queue}/filter-check", get(filter_check::check)),
        ("/queues/{queue}/messages", get(messages::browse)),
        ("/queues/{queue}/message", get(message::show)),
        ("/queues/{queue}/redrive", get(work::ask::<Redrive>).post(work::act::<Redrive>)),
        ("/queues/{queue}/replay", get(work::ask::<Replay>).post(work::act::<Replay>)),
        ("/queues/{queue}/move", get(work::ask::<Move>).post(work::act::<Move>)),
        ("/queues/{queue}/erase", get(work::ask::<Erase>).post(work::act::<Erase>)),
        ("/queues/{queue}/progress", get(progress::tell)),
        ("/queues/{queue}/send", get(send::ask).post(send::send)),
        ("/login", get(login::ask).post(login::sign_in)),
        ("/logout", post(login::sign_out)),
        ("/connections", get(connections::list)),
        ("/connections/close", get(connection_close::ask).post(connection_close::close)),
        ("/exchanges", get(exchanges::list)),
        ("/exchanges/try", get(route_trial::try_out)),
        ("/exchanges/new", get(exchange_changes::ask_new).post(exchange_changes::create)),
        ("/exchanges/delete", get(exchange_changes::ask_delete).post(exchange_changes::delete)),
        ("/exchanges/bind", get(binding_changes::ask_new).post(binding_changes::create)),
        ("/exchanges/unbind", get(binding_changes::ask_delete).post(binding_changes::delete)),
        ("/cluster", get(cluster::status)),
    ]
}

const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", include_str!("../assets/console.css")),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub(crate) fn router(console: Arc<Console>) -> Router {
    let mut router = Router::new();
    for (path, methods) in pages() {
        router = router.route(&format!("/console{path}"), methods);
    }
    for (name, kind, text) in ASSETS {
        let asset = async move || ([(CONTENT_TYPE, kind)], text);
        router = router.route(&format!("/console/assets/{name}"), get(asset));
    }
    let home = async || Redirect::temporary("/console");
    let missing =
        async |_: PageRequest| Problem::new(StatusCode::NOT_FOUND, "There is no such page.");
    router
        .route("/", get(home))
        .route("/console/", get(home))
        .route("/console/{*rest}", any(missing))
        .route_layer(from_fn(guard::protect))
        .with_state(console)
}
