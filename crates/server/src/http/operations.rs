//! A table of operations that gives both the router and the OpenAPI document, so that the two agree.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, State};
use axum::http::header::CACHE_CONTROL;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::exchange::{Failure, parse_json, read_body};
use crate::service::Actor;
use crate::{Error, Result, Service};

const PREFIX: &str = "/admin/v1";
const MAX_BODY_BYTES: usize = 64 << 10;

pub struct Operations {
    router: Router<Arc<Service>>,
    paths: Value,
    schemas: SchemaGenerator,
}

/// What an operation is given. It runs on a thread that may block.
pub struct Call<'a, Q = Nothing, B = Nothing> {
    pub service: &'a Service,
    pub actor: &'a Actor,
    /// The path's parameters, in their order.
    pub path: &'a [String],
    pub query: Q,
    pub body: B,
}

/// No query, or no body.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl Operations {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// Adds the operation at `line`, such as `GET /orgs/{id}`, which takes and gives JSON. The first sentence of
    /// `about` is its summary, and any others are its description.
    pub fn add<Q, B, R>(
        &mut self,
        line: &str,
        name: &str,
        about: &str,
        operation: fn(Call<'_, Q, B>) -> Result<R>,
    ) where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        B: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + Send + 'static,
    {
        let status = if name.starts_with("create") { StatusCode::CREATED } else { StatusCode::OK };
        let (summary, details) = about.split_once(". ").unwrap_or((about, ""));
        let mut description = json!({
            "operationId": name,
            "summary": summary,
            "parameters": self.query_parameters::<Q>(),
            "responses": { status.as_str(): { "description": "Done", "content": self.json_content::<R>() } },
        });
        if !details.is_empty() {
            description["description"] = details.into();
        }
        if B::schema_id() != Nothing::schema_id() {
            description["requestBody"] =
                json!({ "required": parse_json::<B>(b"").is_err(), "content": self.json_content::<B>() });
        }
        let handler = async move |State(service): State<Arc<Service>>,
                                  actor: Actor,
                                  path: Result<RawPathParams, RawPathParamsRejection>,
                                  uri: Uri,
                                  body: Body| {
            let path = path.map_err(|_| Error::invalid("the path is not percent-encoded UTF-8"))?;
            let path: Vec<String> = path.iter().map(|(_, value)| value.into()).collect();
            let query = super::query::parse::<Q>(&uri)?;
            let body = read_body(body, MAX_BODY_BYTES).await?;
            let reply = service.run(move |service| {
                operation(Call { service, actor: &actor, path: &path, query, body: parse_json(&body)? })
            });
            Ok::<_, Error>((status, [(CACHE_CONTROL, "no-store")], Json(reply.await?)))
        };
        self.add_raw(line, description, |method| on(method, handler));
    }

    /// Adds an operation with a handler of its own, which `description` describes in OpenAPI's terms.
    pub fn add_raw(
        &mut self,
        line: &str,
        mut description: Value,
        route: impl FnOnce(MethodFilter) -> MethodRouter<Arc<Service>>,
    ) {
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let filter =
            method.parse::<Method>().ok().and_then(|method| method.try_into().ok()).expect("a method");
        let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path = names.map(
            |name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }),
        );
        let in_query = description["parameters"].as_array().cloned().unwrap_or_default();
        description["parameters"] = in_path.chain(in_query).collect();
        description["responses"]["default"] =
            json!({ "description": "Refused or failed", "content": self.json_content::<Failure>() });
        let path = format!("{PREFIX}{path}");
        self.paths[&path][method.to_ascii_lowercase()] = description;
        self.router = std::mem::take(&mut self.router).route(&path, route(filter));
    }

    pub fn json_content<T: JsonSchema>(&mut self) -> Value {
        json!({ "application/json": { "schema": self.schemas.subschema_for::<T>() } })
    }

    pub fn query_parameters<Q: JsonSchema>(&mut self) -> Vec<Value> {
        let schema = Q::json_schema(&mut self.schemas);
        let fields = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        fields.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })).collect()
    }

    /// The operations, and their description, which holds nothing private and so needs no token.
    pub fn into_router(mut self) -> Router<Arc<Service>> {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "cupo admin API", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        });
        self.router.route(&format!("{PREFIX}/openapi.json"), get(Json(document)))
    }
}
