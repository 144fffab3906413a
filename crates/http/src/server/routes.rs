//! Leads each request through one door to its handler.

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, any, get, on};
use fanq_cluster::{Cluster, Key, Owner, Unserved};
use fanq_model::Ocid;
use fanq_model::text::quoted;
use futures_util::future::BoxFuture;
use tower_http::compression::CompressionLayer;

use super::error::Code;
use crate::metrics::traffic::Outcomes;
use crate::server::call::Call;
use crate::server::error::{ApiError, Exit, Handled};
use crate::server::{Api, Arc};
use crate::{forward, metrics, oci, rabbitmq, v1};

pub(crate) type Handler = for<'a> fn(&'a Call) -> BoxFuture<'a, Handled>;

pub(crate) struct Route {
    /// Oracle's name for the operation, or ours for one that Oracle lacks.
    pub(crate) name: &'static str,
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) handler: Handler,
}

struct Door {
    api: Arc<Api>,
    route: Route,
    outcomes: Arc<Outcomes>,
}

pub(super) fn router(api: &Arc<Api>) -> Router {
    let mut router = Router::new();
    for route in oci::routes().into_iter().chain(v1::routes().0) {
        let method = MethodFilter::try_from(route.method.clone()).expect("a common method");
        let door =
            Arc::new(Door { api: api.clone(), outcomes: api.traffic.register(route.name), route });
        router =
            router.route(&door.route.path.clone(), on(method, move |request| door.answer(request)));
    }
    let (for_health, for_metrics) = (api.clone(), api.clone());
    let for_management = api.clone();
    let management = move |request| rabbitmq::answer(for_management, request);
    let scrape = get(move |request: Request| metrics::scrape(for_metrics, request.into_parts().0));
    router
        .route(&[oci::BASE_PATH, oci::MESSAGE_PATH].concat(), any(not_about_a_receipt))
        .route(&format!("{}/{{*path}}", rabbitmq::BASE_PATH), any(management))
        .route("/healthz", get(async move || health(&for_health)))
        .route("/metrics", scrape.layer(CompressionLayer::new()))
        .method_not_allowed_fallback(async |method: Method| no_method(&method))
        .fallback(async |uri: Uri| no_route(&uri))
        .with_state(())
}

impl Door {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let outcome = match self.dispatch(request).await {
            Ok(reply) => Ok(reply),
            // The node that worked an answer out has counted it.
            Err(Exit::Answered(answer)) => return answer.map(Body::from),
            Err(Exit::Refused(error)) if self.route.path.starts_with(oci::BASE_PATH) => {
                Err(error.code.because(error.message))
            }
            Err(Exit::Refused(error)) => Err(error),
        };
        self.outcomes.count(outcome.as_ref().err());
        outcome.into_response()
    }

    async fn dispatch(&self, request: Request) -> Handled {
        let (api, Route { name, handler, .. }) = (&self.api, &self.route);
        let max_body_bytes = match *name {
            // The router answers HEAD like GET, which would lease messages and not send them.
            "GetMessages" if request.method() == Method::HEAD => {
                return Err(no_method(request.method()).into());
            }
            "PutMessages" | "SendMessages" => api.limits.put_body_bytes,
            "ApplyTopology" | "ImportDefinitions" => v1::MAX_TOPOLOGY_BYTES,
            _ => api.limits.other_body_bytes,
        };
        let ((mut head, body), cluster) = (request.into_parts(), api.service.cluster());
        // Boxed, so that the futures of the busy operations stay small.
        if !cluster.is_embedded()
            && let Some(owner) = Box::pin(owner_by_path(cluster, &mut head)).await?
        {
            return Err(Box::pin(forward::relay(&owner, &head, body)).await.into());
        }
        let call = Call::read(Arc::clone(api), head, body, max_body_bytes).await?;
        // Before any permission, which would take a misspelt group for the primary and deny that.
        oci::near_misses::check(name, &call)?;
        handler(&call).await.map(|reply| call.charge(reply)).map_err(|exit| match exit {
            Exit::Refused(error) => error.about(call.id()).about(call.param("queue")).into(),
            answered => answered,
        })
    }
}

/// Most requests name their cell by an OCID in the path, and so go on unread and unchecked.
async fn owner_by_path(cluster: &Cluster, head: &mut Parts) -> Result<Option<Owner>, Unserved> {
    let params = RawPathParams::from_request_parts(head, &()).await;
    match params.iter().flatten().next() {
        Some(("id" | "queue" | "group", text)) if let Some(id) = Ocid::cell_of(text) => {
            forward::owner_of(cluster, head, Key::Id(id)).await
        }
        _ => Ok(None),
    }
}

fn health(api: &Api) -> Result<(StatusCode, &'static str), ApiError> {
    if api.service.cluster().is_healthy() {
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
    let (path, oci) = (quoted(uri.path()), oci::BASE_PATH);
    Code::NotFound.because(format!(
        "there is no route {path}; the OCI API is under {oci}, and fanq's own under /v1"
    ))
}

fn no_method(method: &Method) -> ApiError {
    Code::MethodNotAllowed.because(format!("this route has no method {}", quoted(method.as_str())))
}
