//! The panel for the provider's staff: pages and forms over the [`Service`], with no script at all.

mod browser;
mod changes;
mod chart;
mod fields;
mod lists;
mod locale;
mod login;
mod names;
mod profile;
mod search;
mod sessions;
mod tasks;
mod templates;
mod visit;
mod wording;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, get, post};

use self::sessions::Sessions;
use self::templates::Templates;
use self::visit::{Handler, answer};
use crate::Service;

const STYLES: &str = concat!(
    include_str!("../../../../docs-src/theme/_reset.css"),
    include_str!("assets/frame.css"),
    include_str!("assets/content.css"),
    include_str!("assets/tables.css"),
    include_str!("assets/chart.css"),
    include_str!("assets/forms.css")
);
const ICON: &str = include_str!("assets/icon.svg");

struct Panel {
    service: Arc<Service>,
    sessions: Sessions,
    templates: Templates,
}

pub fn routes(service: &Arc<Service>) -> Router<Arc<Service>> {
    use Handler::{Anyone, Staff};
    let panel = Arc::new(Panel {
        service: Arc::clone(service),
        sessions: Sessions::default(),
        templates: Templates::new(),
    });
    let with = |handler: Handler| {
        let panel = Arc::clone(&panel);
        move |request: Request| answer(panel, handler, request)
    };
    let task = || get(with(Staff(tasks::show))).post(with(Staff(tasks::submit)));
    Router::new()
        .route("/", get(with(Staff(lists::overview))))
        .route("/login", get(with(Anyone(login::show))).post(with(Anyone(login::enter))))
        .route("/logout", post(with(Anyone(login::leave))))
        .route("/preferences", get(with(Anyone(locale::show))).post(with(Anyone(locale::choose))))
        .route("/search", get(with(Staff(search::results))).post(with(Staff(search::dispatch))))
        .route("/customers", get(with(Staff(lists::customers))))
        .route("/customers/{org}", get(with(Staff(profile::show))))
        .route("/customers/{org}/{task}", task())
        .route("/keys", get(with(Staff(lists::keys))))
        .route("/keys/{key}", get(with(Staff(profile::show))))
        .route("/keys/{key}/{task}", task())
        .route("/add/{task}", task())
        .route("/refusals", get(with(Staff(lists::refusals))))
        .route("/refusals/{request}", get(with(Staff(search::explanation))))
        .route("/edges", get(with(Staff(lists::edges))))
        .route("/audit", get(with(Staff(lists::audit))))
        .route("/assets/panel.css", asset("text/css; charset=utf-8", STYLES))
        .route("/assets/icon.svg", asset("image/svg+xml", ICON))
}

/// Pages name an asset with a digest of it, so a browser may keep it for good.
fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Service>> {
    let caching = [("cache-control", "max-age=31536000, immutable"), ("x-content-type-options", "nosniff")];
    get((caching, [(CONTENT_TYPE, kind)], text))
}
