//! The OpenAPI document of `/v1`, made from the routes that are served and their types.

use std::collections::BTreeMap;

use fanq_client::routes::{BASE_PATH, Route};
use fanq_client::types::{ErrorBody, Nothing};
use serde_json::{Value as Json, json};
use utoipa::openapi::path::ParameterIn;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{IntoParams, ToSchema};

use crate::server::call::Call;
use crate::server::error::Handled;

#[derive(Default)]
pub(crate) struct OpenApi {
    paths: Json,
    schemas: Vec<(String, RefOr<Schema>)>,
}

impl OpenApi {
    /// Gives the route's whole path.
    pub(super) fn describe<Q: IntoParams, B: ToSchema, A: ToSchema>(
        &mut self,
        route: &Route<Q, B, A>,
    ) -> String {
        let in_path = route.parameters().map(|name| {
            let description = if matches!(name, "queue" | "group") { "Its name or OCID" } else { "Its name" };
            json!({ "name": name, "in": "path", "required": true, "description": description, "schema": { "type": "string" } })
        });
        let in_query = Q::into_params(|| Some(ParameterIn::Query)).into_iter().map(|it| json!(it));
        let mut operation = json!({
            "operationId": route.name,
            "summary": route.summary,
            "tags": [route.path.split('/').nth(1)],
            "parameters": Vec::from_iter(in_path.chain(in_query)),
            "responses": { "default": { "description": "A refusal", "content": self.content::<ErrorBody>() } },
        });
        match is_nothing::<A>() {
            true => operation["responses"]["204"] = json!({ "description": "It is done" }),
            false => {
                operation["responses"]["200"] =
                    json!({ "description": "The answer", "content": self.content::<A>() })
            }
        }
        if route.has_body() {
            operation["requestBody"] = json!({ "content": self.content::<B>() });
        }
        let path = [BASE_PATH, route.path].concat();
        self.paths[&path][route.method.as_str().to_lowercase()] = operation;
        path
    }

    fn content<T: ToSchema>(&mut self) -> Json {
        T::schemas(&mut self.schemas);
        // The lists of different items would all have this one name.
        if T::name().starts_with("List") {
            return json!({ "application/json": { "schema": T::schema() } });
        }
        self.schemas.push((T::name().into(), T::schema()));
        json!({ "application/json": { "schema": { "$ref": format!("#/components/schemas/{}", T::name()) } } })
    }

    fn into_document(self) -> Json {
        json!({
            "openapi": "3.1.0",
            "info": { "title": "fanq", "description": "fanq's own API.", "version": env!("CARGO_PKG_VERSION") },
            "paths": self.paths,
            "components": { "schemas": BTreeMap::from_iter(self.schemas) },
        })
    }
}

pub(super) fn is_nothing<T: ToSchema>() -> bool {
    T::name() == Nothing::name()
}

pub(super) async fn get(_: &Call, _: Nothing, _: Nothing) -> Handled<Json> {
    Ok(super::routes().1.into_document())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_reference_leads_to_a_schema() {
        let document = crate::v1::routes().1.into_document();
        for rest in document.to_string().split(r##""$ref":"#"##).skip(1) {
            let (pointer, _) = rest.split_once('"').unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer}");
        }
    }
}
