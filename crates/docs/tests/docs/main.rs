//! `cupo docs`, as a provider uses it.

mod bad_input;
mod customising;
mod edge;
mod folder;
mod limits;
mod markdown;
mod phrasing;
mod project;
mod routes;
mod truth;
