//! fanq's own API. `fanq_client::routes` gives each route its path and its types.

pub(crate) mod cells;
pub(crate) mod contents;
mod filters;
mod groups;
mod incidents;
mod messages;
mod openapi;
mod operators;
mod queues;
mod request;
mod routing;
pub(crate) mod topology;
pub(crate) mod views;

pub(crate) use self::topology::MAX_TOPOLOGY_BYTES;

use fanq_client::routes as all;

use self::openapi::OpenApi;
use crate::server::routes::Route;

/// A handler takes the call, the query and the body, and gives the answer.
macro_rules! routes {
    ($($route:ident => $handler:path,)+) => {{
        let mut document = OpenApi::default();
        let routes = vec![$(Route {
            name: all::$route.name,
            method: all::$route.method,
            path: document.describe(&all::$route),
            handler: |call| Box::pin(async move {
                let (query, body) = request::read(&all::$route, call)?;
                Ok(request::answer(&all::$route, $handler(call, query, body).await?))
            }),
        }),+];
        (routes, document)
    }};
}

pub(crate) fn routes() -> (Vec<Route>, OpenApi) {
    routes! {
        LIST_QUEUES => queues::list,
        CREATE_QUEUE => queues::create,
        SHOW_QUEUE => queues::show,
        CHANGE_QUEUE => queues::change,
        DELETE_QUEUE => queues::delete,
        PURGE => queues::purge,
        ACTIVITY => queues::activity,
        LIST_GROUPS => groups::list,
        CREATE_GROUP => groups::create,
        SHOW_GROUP => groups::show,
        CHANGE_GROUP => groups::change,
        DELETE_GROUP => groups::delete,
        CREATE_GROUP_BY_ID => groups::create,
        SHOW_GROUP_BY_ID => groups::show,
        CHANGE_GROUP_BY_ID => groups::change,
        DELETE_GROUP_BY_ID => groups::delete,
        SEND => messages::send,
        PEEK => messages::peek,
        RECEIVE => messages::receive,
        EXTEND => messages::extend,
        DELETE => messages::delete,
        REDRIVE => messages::redrive,
        REPLAY => incidents::replay,
        TRACE => incidents::trace,
        MOVE => incidents::move_messages,
        ERASE => incidents::erase,
        PROGRESS => incidents::progress,
        EXPLAIN => filters::explain,
        CHECK_FILTER => filters::check,
        LIST_EXCHANGES => routing::list_exchanges,
        CREATE_EXCHANGE => routing::create_exchange,
        SHOW_EXCHANGE => routing::show_exchange,
        CHANGE_EXCHANGE => routing::change_exchange,
        DELETE_EXCHANGE => routing::delete_exchange,
        LIST_BINDINGS => routing::list_bindings,
        CREATE_BINDING => routing::create_binding,
        DELETE_BINDING => routing::delete_binding,
        EXPORT => topology::export,
        APPLY => topology::apply,
        IMPORT => topology::import,
        LIST_POLICIES => operators::list_policies,
        SAVE_POLICY => operators::save_policy,
        DELETE_POLICY => operators::delete_policy,
        LIST_USERS => operators::list_users,
        CREATE_USER => operators::save_user,
        CHANGE_USER => operators::save_user,
        DELETE_USER => operators::delete_user,
        GRANT => operators::grant,
        REVOKE => operators::revoke,
        LIST_CONNECTIONS => operators::list_connections,
        CLOSE_CONNECTIONS => operators::close_connections,
        LIST_CELLS => cells::list,
        CREATE_CELL => cells::create,
        CHANGE_CELL => cells::change,
        DELETE_CELL => cells::delete,
        MOVE_CELL => cells::move_to,
        ASSIGN => cells::assign,
        CLUSTER => cells::cluster,
        OPENAPI => openapi::get,
    }
}
