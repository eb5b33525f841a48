//! The admin API's operations on the ledger, and the tasks that keep it.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::on;
use serde_json::json;

use super::complain;
use super::operations::{Call, Nothing, Operations};
use super::transfer::{Turns, csv};
use crate::service::{Actor, Listing, NewCharge, NewCredits, NoticeQuery, PeriodQuery};
use crate::{Result, Service};

const LOOK_EVERY: Duration = Duration::from_millis(500);

pub fn add(api: &mut Operations) {
    api.add("GET /periods", "listPeriods", "List the ledger, oldest first", |call: Call<PeriodQuery>| {
        call.service.periods(call.actor, &call.query)
    });
    api.add(
        "GET /orgs/{id}/credits",
        "listCredits",
        "Show an organisation's balance of credits",
        |call: Call| call.service.credits(call.actor, &call.path[0]).map(Listing::from),
    );
    api.add("POST /orgs/{id}/credits", "createCredits", "Add credits", |call: Call<Nothing, NewCredits>| {
        call.service.add_credits(call.actor, &call.path[0], call.body)
    });
    api.add(
        "POST /charges",
        "createCharge",
        "Charge work that ended later. The limit cannot be one per address, or on calls at once.",
        |call: Call<Nothing, NewCharge>| call.service.add_charge(call.actor, call.body),
    );
    api.add(
        "GET /notices",
        "listNotices",
        "List the notices that are waiting, or were delivered in the last 30 days",
        |call: Call<NoticeQuery>| call.service.notices(call.actor, &call.query),
    );
    let mut parameters = api.query_parameters::<PeriodQuery>();
    parameters.retain(|parameter| parameter["name"] != "after" && parameter["name"] != "limit");
    let description = json!({
        "operationId": "exportPeriods",
        "summary": "Export the ledger as CSV",
        "parameters": parameters,
        "responses": { "200": { "description": "Done", "content": { "text/csv": { "schema": { "type": "string" } } } } },
    });
    api.add_raw("GET /periods.csv", description, |method| on(method, export).layer(Extension(Turns::new())));
}

async fn export(
    State(service): State<Arc<Service>>,
    Extension(turns): Extension<Turns>,
    actor: Actor,
    uri: Uri,
) -> Result<Response> {
    let query = super::query::parse::<PeriodQuery>(&uri)?;
    csv(turns, move |out| service.export_periods(&actor, &query, out)).await
}

/// Keeps the ledger and sends its notices, each at its own pace.
pub async fn keep(service: Arc<Service>) {
    tokio::join!(
        repeat(&service, "keep the ledger", Service::keep_ledger),
        repeat(&service, "send notices", Service::send_notices)
    );
}

/// `step` says whether it has more to do.
async fn repeat(service: &Arc<Service>, what: &str, step: fn(&Service) -> Result<bool>) {
    let mut was_failing = false;
    loop {
        let outcome = service.run(step).await;
        if let Some(error) = outcome.as_ref().err().filter(|_| !was_failing) {
            complain(&format!("cannot {what}: {error}"));
        }
        was_failing = outcome.is_err();
        if outcome != Ok(true) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
