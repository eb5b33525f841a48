//! The admin API's import and export, whose bodies are large and not always JSON.

use std::io::{self, Write};
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::on;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::exchange::{parse_json, read_body};
use super::operations::Operations;
use crate::service::{Actor, Imported, Permission};
use crate::transfer::{Import, MAX_BYTES, Tables};
use crate::{Error, ErrorKind, Result, Service};

/// An import holds its whole body in memory, and an export a thread.
const MAX_AT_ONCE: usize = 4;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ImportQuery {
    /// CSV columns to pass over, with commas between them.
    ignore: String,
}

pub fn add(api: &mut Operations) {
    let (turns, csv) = (Turns::new(), json!({ "schema": { "type": "string" } }));
    let mut content = api.json_content::<Tables>();
    content["text/csv"] = csv.clone();
    let description = json!({
        "operationId": "import",
        "summary": "Import organisations and keys, all or none",
        "description": "Send CSV, or a policy's `orgs` and `keys` as JSON.",
        "parameters": api.query_parameters::<ImportQuery>(),
        "requestBody": { "required": true, "content": content },
        "responses": { "200": { "description": "Done", "content": api.json_content::<Imported>() } },
    });
    api.add_raw("POST /import", description, |method| on(method, import).layer(Extension(turns.clone())));
    let description = json!({
        "operationId": "export",
        "summary": "Export the database's organisations and keys as CSV",
        "responses": { "200": { "description": "Done", "content": { "text/csv": csv } } },
    });
    api.add_raw("GET /export", description, |method| on(method, export).layer(Extension(turns)));
}

async fn import(
    State(service): State<Arc<Service>>,
    Extension(turns): Extension<Turns>,
    actor: Actor,
    query: Result<Query<ImportQuery>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Imported>> {
    actor.require(Permission::Administer)?;
    let Query(query) = query.map_err(|rejection| Error::invalid(rejection.body_text()))?;
    let ignored: Vec<String> =
        query.ignore.split(',').filter(|name| !name.is_empty()).map(Into::into).collect();
    let is_json =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let (turn, bytes) = (turns.take()?, read_body(body, MAX_BYTES).await?);
    let imported = service.run(move |service| {
        // Held here, since an import goes on when its client hangs up.
        let _turn = turn;
        match is_json {
            true => service.import(&actor, Import::Tables(&parse_json(&bytes)?)),
            false => service.import(&actor, Import::Csv { bytes: &bytes, ignored: &ignored }),
        }
    });
    imported.await.map(Json)
}

async fn export(
    State(service): State<Arc<Service>>,
    Extension(turns): Extension<Turns>,
    actor: Actor,
) -> Result<Response> {
    actor.require(Permission::Administer)?;
    csv(turns, move |out| service.export(&actor, out)).await
}

/// Streams what `write` writes. An error before its first bytes is the reply.
pub async fn csv(
    turns: Turns,
    write: impl FnOnce(Chunks<'_>) -> Result<()> + Send + 'static,
) -> Result<Response> {
    let (turn, (chunks, mut written)) = (turns.take()?, mpsc::channel(4));
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        // An error breaks the connection, so that half an export never looks whole.
        if let Err(error) = write(Chunks(&chunks)) {
            let _ = chunks.blocking_send(Err(error));
        }
    });
    let mut first = written.recv().await.transpose()?.map(Ok);
    let next = move |context: &mut Context<'_>| {
        first.take().map_or_else(|| written.poll_recv(context), |it| Poll::Ready(Some(it)))
    };
    let body = Body::from_stream(futures_util::stream::poll_fn(next));
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CACHE_CONTROL, "no-store")], body).into_response())
}

#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

impl Turns {
    pub fn new() -> Self {
        Self(Semaphore::new(MAX_AT_ONCE).into())
    }

    fn take(self) -> Result<OwnedSemaphorePermit> {
        self.0.try_acquire_owned().map_err(|_| {
            let cause = format!("{MAX_AT_ONCE} imports and exports are under way; wait for one to end");
            ErrorKind::ServiceUnavailable.because(cause)
        })
    }
}

pub struct Chunks<'a>(&'a mpsc::Sender<Result<Vec<u8>>>);

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.into())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
