//! Oracle's Queue API. Its routes ignore the fields that they do not know, as Oracle's do.

pub(crate) mod capabilities;
pub(crate) mod change;
pub(crate) mod common;
mod groups;
pub(crate) mod json_text;
mod listing;
pub(crate) mod messages;
pub(crate) mod near_misses;
pub(crate) mod paging;
mod queues;
mod work;

use axum::http::Method;

use crate::server::routes::Route;

pub(crate) const BASE_PATH: &str = "/20210201";
/// Takes the rest of the path, because Python sends a `/` in a mistyped receipt as it is.
pub(crate) const MESSAGE_PATH: &str = "/queues/{id}/messages/{*receipt}";

macro_rules! routes {
    ($($name:ident: $method:ident $path:expr => $handler:expr;)+) => {
        vec![$(Route {
            name: stringify!($name),
            method: Method::$method,
            path: [BASE_PATH, $path].concat(),
            handler: |call| Box::pin($handler(call)),
        }),+]
    };
}

pub(crate) fn routes() -> Vec<Route> {
    routes! {
        CreateQueue: POST "/queues" => queues::create;
        ListQueues: GET "/queues" => queues::list;
        GetQueue: GET "/queues/{id}" => queues::get;
        UpdateQueue: PUT "/queues/{id}" => queues::update;
        DeleteQueue: DELETE "/queues/{id}" => queues::delete;
        ChangeQueueCompartment: POST "/queues/{id}/actions/changeCompartment" => queues::change_compartment;
        PurgeQueue: POST "/queues/{id}/actions/purge" => queues::purge;
        CreateConsumerGroup: POST "/consumerGroups" => groups::create;
        ListConsumerGroups: GET "/consumerGroups" => groups::list;
        GetConsumerGroup: GET "/consumerGroups/{id}" => groups::get;
        UpdateConsumerGroup: PUT "/consumerGroups/{id}" => groups::update;
        DeleteConsumerGroup: DELETE "/consumerGroups/{id}" => groups::delete;
        ListWorkRequests: GET "/workRequests" => work::list;
        GetWorkRequest: GET "/workRequests/{id}" => work::get;
        ListWorkRequestErrors: GET "/workRequests/{id}/errors" => work::errors;
        ListWorkRequestLogs: GET "/workRequests/{id}/logs" => work::logs;
        PutMessages: POST "/queues/{id}/messages" => messages::put;
        GetMessages: GET "/queues/{id}/messages" => messages::get;
        UpdateMessage: PUT MESSAGE_PATH => messages::update_one;
        DeleteMessage: DELETE MESSAGE_PATH => messages::delete_one;
        UpdateMessages: POST "/queues/{id}/messages/actions/updateMessages" => messages::update_many;
        DeleteMessages: POST "/queues/{id}/messages/actions/deleteMessages" => messages::delete_many;
        GetStats: GET "/queues/{id}/stats" => messages::stats;
        ListChannels: GET "/queues/{id}/channels" => messages::channels;
    }
}
