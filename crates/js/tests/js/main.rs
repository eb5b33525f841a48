//! The WebAssembly as JavaScript calls it, on a clock that the tests set. `wasm-pack test --node` runs these.

#![cfg(target_family = "wasm")]

mod heap;
mod requests;

use cupo_core::KeyHash;
use cupo_js::{JsEdge, Log, Policy};
use serde_json::{Value, json};
use wasm_bindgen::prelude::*;

const START: f64 = 1_798_761_600_000.0;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(thread_local_v2, js_name = console)]
    static CONSOLE: JsValue;
}

/// Three calls a minute for each key. The policy declares the key `erp`.
fn edge(options: &Value, more: &str) -> JsEdge {
    let policy = format!(
        "[api]\ntrusted_hops = 1\ncors_origins = [\"*\"]\n\
         [[limits]]\nname = \"rpm\"\nper = \"key\"\nwindow = \"60s\"\nalgorithm = \"sliding\"\ndefault = 3\n\
         [[routes]]\npath = \"/free\"\ncost = 0\n\
         [[keys]]\nid = \"erp\"\nsha256 = \"{}\"\n{more}",
        KeyHash::of("secret-erp")
    );
    let log = CONSOLE.with(JsValue::clone).unchecked_into::<Log>();
    JsEdge::new(&Policy::new("cupo.toml", &policy, &log).unwrap(), &options.to_string(), log).unwrap()
}

/// What is not JSON is a forwarded call.
fn parse(text: &str) -> Value {
    if text.starts_with(['{', '[']) {
        serde_json::from_str(text).unwrap()
    } else {
        json!({ "do": "forward" })
    }
}

fn get(edge: &mut JsEdge, path: &str, key: &str, after: u32) -> Value {
    let head = format!("GET\n{path}\n192.0.2.1\nAuthorization\nBearer secret-{key}");
    parse(&edge.request(&head, START + f64::from(after)))
}

/// Has `answer` take each call that is due, and gives the steps of the requests whose wait that ends.
fn make_calls(
    edge: &mut JsEdge,
    after: u32,
    mut answer: impl FnMut(&Value, Vec<u8>) -> Vec<u8>,
) -> Vec<Value> {
    let now = START + f64::from(after);
    for call in parse(&edge.poll(now))["calls"].as_array().unwrap() {
        let id = call["id"].as_u64().unwrap() as u32;
        let body = answer(call, edge.take_body(id).unwrap());
        edge.answered(id, 200, body, now);
    }
    parse(&edge.decided()).as_array().unwrap().iter().map(|decided| decided[1].clone()).collect()
}

/// 200 stands for a forwarded call.
fn status(step: &Value) -> u64 {
    if step["do"] == "forward" {
        200
    } else {
        step["status"].as_u64().unwrap_or_else(|| panic!("{step} waits"))
    }
}
