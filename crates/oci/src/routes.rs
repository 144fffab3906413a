//! Names every operation, and leads each request through one door to its handler.

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on};

use crate::admin::{self, AdminOperation as Admin};
use crate::api::Api;
use crate::call::Call;
use crate::error::{ApiError, Code, quoted};
use crate::messages::{self, MessagesOperation as Messages};
use crate::reply::Reply;
use crate::v1::{self, V1Operation as V1};
use crate::{forwarding, guard, metrics, near_misses};

pub(crate) const BASE_PATH: &str = "/20210201";
const V1_PATH: &str = "/v1";

/// Takes the rest of the path, because Python sends a `/` in a mistyped receipt as it is.
const MESSAGE_PATH: &str = "/queues/{id}/messages/{*receipt}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Admin(Admin),
    Messages(Messages),
    V1(V1),
}

impl Operation {
    fn base_path(self) -> &'static str {
        match self {
            Self::Admin(_) | Self::Messages(_) => BASE_PATH,
            Self::V1(_) => V1_PATH,
        }
    }
}

/// Oracle's name for the operation, or ours for one that Oracle lacks.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admin(operation) => write!(f, "{operation:?}"),
            Self::Messages(operation) => write!(f, "{operation:?}"),
            Self::V1(operation) => write!(f, "{operation:?}"),
        }
    }
}

pub(crate) const ROUTES: [(Operation, MethodFilter, &str); 44] = {
    use MethodFilter as M;
    use Operation::{Admin as A, Messages as Q, V1 as V};
    [
        (A(Admin::CreateQueue), M::POST, "/queues"),
        (A(Admin::ListQueues), M::GET, "/queues"),
        (A(Admin::GetQueue), M::GET, "/queues/{id}"),
        (A(Admin::UpdateQueue), M::PUT, "/queues/{id}"),
        (A(Admin::DeleteQueue), M::DELETE, "/queues/{id}"),
        (A(Admin::ChangeQueueCompartment), M::POST, "/queues/{id}/actions/changeCompartment"),
        (A(Admin::PurgeQueue), M::POST, "/queues/{id}/actions/purge"),
        (A(Admin::CreateConsumerGroup), M::POST, "/consumerGroups"),
        (A(Admin::ListConsumerGroups), M::GET, "/consumerGroups"),
        (A(Admin::GetConsumerGroup), M::GET, "/consumerGroups/{id}"),
        (A(Admin::UpdateConsumerGroup), M::PUT, "/consumerGroups/{id}"),
        (A(Admin::DeleteConsumerGroup), M::DELETE, "/consumerGroups/{id}"),
        (A(Admin::ListWorkRequests), M::GET, "/workRequests"),
        (A(Admin::GetWorkRequest), M::GET, "/workRequests/{id}"),
        (A(Admin::ListWorkRequestErrors), M::GET, "/workRequests/{id}/errors"),
        (A(Admin::ListWorkRequestLogs), M::GET, "/workRequests/{id}/logs"),
        (Q(Messages::PutMessages), M::POST, "/queues/{id}/messages"),
        (Q(Messages::GetMessages), M::GET, "/queues/{id}/messages"),
        (Q(Messages::UpdateMessage), M::PUT, MESSAGE_PATH),
        (Q(Messages::DeleteMessage), M::DELETE, MESSAGE_PATH),
        (Q(Messages::UpdateMessages), M::POST, "/queues/{id}/messages/actions/updateMessages"),
        (Q(Messages::DeleteMessages), M::POST, "/queues/{id}/messages/actions/deleteMessages"),
        (Q(Messages::GetStats), M::GET, "/queues/{id}/stats"),
        (Q(Messages::ListChannels), M::GET, "/queues/{id}/channels"),
        (V(V1::GetOpenApi), M::GET, "/openapi.json"),
        (V(V1::ListCells), M::GET, "/cells"),
        (V(V1::CreateCell), M::POST, "/cells"),
        (V(V1::ChangeCell), M::PATCH, "/cells/{name}"),
        (V(V1::DeleteCell), M::DELETE, "/cells/{name}"),
        (V(V1::MoveCell), M::POST, "/cells/{name}/actions/move"),
        (V(V1::AssignCompartment), M::POST, "/cells/{name}/actions/assign"),
        (V(V1::GetCluster), M::GET, "/cluster"),
        (V(V1::ExportTopology), M::GET, "/topology"),
        (V(V1::ApplyTopology), M::POST, "/topology"),
        (V(V1::CreateGroup), M::POST, "/groups"),
        (V(V1::InspectGroup), M::GET, "/groups/{id}"),
        (V(V1::ChangeGroup), M::PATCH, "/groups/{id}"),
        (V(V1::ChangeQueue), M::PATCH, "/queues/{id}"),
        (V(V1::InspectQueue), M::GET, "/queues/{id}"),
        (V(V1::ListActivity), M::GET, "/activity"),
        (V(V1::PeekMessages), M::GET, "/queues/{id}/messages"),
        (V(V1::RedriveMessages), M::POST, "/queues/{id}/actions/redrive"),
        (V(V1::ExplainMessage), M::POST, "/queues/{id}/actions/explain"),
        (V(V1::CheckFilter), M::POST, "/filters/actions/check"),
    ]
};

pub(crate) fn router(api: &Arc<Api>) -> Router {
    let mut router = Router::new();
    for (route, (operation, method, path)) in ROUTES.into_iter().enumerate() {
        let api = api.clone();
        let handler = move |request| answer(api, route, request);
        router = router.route(&format!("{}{path}", operation.base_path()), on(method, handler));
    }
    let (for_health, for_metrics) = (api.clone(), api.clone());
    router
        .route(&format!("{BASE_PATH}{MESSAGE_PATH}"), any(not_about_a_receipt))
        .route("/healthz", get(async move || health(&for_health)))
        .route(
            "/metrics",
            get(move |request: Request| metrics::scrape(for_metrics, request.into_parts().0)),
        )
        .method_not_allowed_fallback(async |method: Method| no_method(&method))
        .fallback(async |uri: Uri| no_route(&uri))
        .with_state(())
}

async fn answer(api: Arc<Api>, route: usize, request: Request) -> Response {
    let outcome = dispatch(&api, ROUTES[route].0, request).await;
    // The node that worked an answer out has counted it.
    if !outcome.as_ref().is_ok_and(Reply::is_relayed) {
        api.traffic.count_response(route, &outcome);
    }
    outcome.into_response()
}

async fn dispatch(api: &Api, operation: Operation, request: Request) -> Result<Reply, ApiError> {
    let max_body_bytes = match operation {
        // The router answers HEAD like GET, which would lease messages and not send them.
        Operation::Messages(Messages::GetMessages) if request.method() == Method::HEAD => {
            return Err(no_method(request.method()));
        }
        Operation::Messages(Messages::PutMessages) => api.rules.put_body_bytes,
        Operation::V1(V1::ApplyTopology) => v1::topology::MAX_BODY_BYTES,
        _ => api.rules.other_body_bytes,
    };
    let ((mut head, body), is_node) = (request.into_parts(), !api.cluster.is_embedded());
    // Boxed, here and below, so that the futures of the busy operations stay small.
    if is_node
        && let Some(owner) = Box::pin(forwarding::owner_by_path(api, operation, &mut head)).await?
    {
        return Box::pin(forwarding::forward(&owner, &head, body)).await;
    }
    let call = Call::read(api, head, body, max_body_bytes).await?;
    if is_node && let Some(relayed) = Box::pin(forwarding::by_content(operation, &call)).await? {
        return Ok(relayed);
    }
    perform(operation, &call).await.map_err(|error| error.about(call.id()))
}

async fn perform(operation: Operation, call: &Call<'_>) -> Result<Reply, ApiError> {
    // Before the guard, which would take a misspelt group for the primary and deny that.
    near_misses::check(operation, call)?;
    let allowed = match call.caller.is_unrestricted() {
        true => None,
        false => Box::pin(guard::check(operation, call)).await?,
    };
    match (operation, allowed) {
        (Operation::Admin(operation), _) => Box::pin(admin::answer(operation, call)).await,
        (Operation::Messages(poll @ Messages::GetMessages), Some(allowed)) => tokio::select! {
            biased;
            refusal = Box::pin(allowed.revoked(call)) => Err(refusal),
            outcome = Box::pin(messages::answer(poll, call)) => outcome,
        },
        (Operation::Messages(operation), _) => messages::answer(operation, call).await,
        (Operation::V1(operation), _) => Box::pin(v1::answer(operation, call)).await,
    }
}

fn health(api: &Api) -> Result<(StatusCode, &'static str), ApiError> {
    if api.cluster.is_healthy() {
        Ok((StatusCode::OK, "ok\n"))
    } else {
        Err(Code::ServiceUnavailable.because("the server is not serving; its log says why"))
    }
}

/// `MESSAGE_PATH` also catches paths that are no route at all, such as a misspelt action.
async fn not_about_a_receipt(method: Method, uri: Uri) -> ApiError {
    let rest = uri.path().split_once("/messages/").map_or("", |(_, rest)| rest);
    if rest.contains('/') { no_route(&uri) } else { no_method(&method) }
}

fn no_route(uri: &Uri) -> ApiError {
    let path = quoted(uri.path());
    Code::NotFound.because(format!(
        "there is no route {path}; the OCI API is under {BASE_PATH}, and fanq's own under {V1_PATH}"
    ))
}

fn no_method(method: &Method) -> ApiError {
    Code::MethodNotAllowed.because(format!("this route has no method {}", quoted(method.as_str())))
}
