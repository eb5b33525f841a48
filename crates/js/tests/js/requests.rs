//! Requests, with counters in memory and in an object.

use cupo_js::{CounterRecord, Platform};
use wasm_bindgen_test::wasm_bindgen_test;

use crate::{START, edge, get, parse, status, ticket};

#[wasm_bindgen_test]
fn no_bytes_and_no_clock_spoil_the_edge_for_the_next_request() {
    let mut edge = edge(Platform::Process, "[auth_failures]\nmax = 5\nwindow = \"60s\"");
    let marks = ["\n", "\n", "\n", "/", "%", "%2e", "ñ", "Ċ", "\0", ",", "[::", "Bearer "];
    let headers =
        ["authorization", "x-forwarded-for", "origin", "x-cupo-ÿ", "content-type\napplication/grpc"];
    let pieces = [&marks.map(String::from)[..], &headers.map(|header| format!("\n{header}\n"))].concat();
    let clocks = [START, 0.0, -1.0, f64::NAN, f64::INFINITY];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5_000 {
        let mut head = if random.bool() { "GET\n/" } else { "" }.to_owned();
        (0..random.usize(..24)).for_each(|_| head.push_str(&pieces[random.usize(..pieces.len())]));
        assert_eq!(parse(&edge.request(&head, clocks[random.usize(..clocks.len())]))["do"], "answer");
    }
    assert_eq!([(); 4].map(|()| status(&get(&mut edge, "/", "erp", 0))), [200, 200, 200, 429]);
}

#[wasm_bindgen_test]
fn a_ticket_is_good_once() {
    let mut edge = edge(Platform::Worker, "");
    let waiting = ticket(&get(&mut edge, "/", "erp", 0));
    assert!(edge.answered(&[waiting], None, START, START).is_ok());
    assert!(edge.answered(&[waiting], None, START, START).is_err());
}

#[wasm_bindgen_test]
fn an_object_that_is_rebuilt_from_its_bytes_for_each_call_keeps_the_count() {
    let mut stored = Vec::new();
    let statuses = [0, 1, 2, 59_999, 60_000].map(|after| {
        // A new edge each time too, as on another continent.
        let (mut edge, now) = (edge(Platform::Worker, ""), START + f64::from(after));
        let step = get(&mut edge, "/", "erp", after);
        assert_eq!(step["owner"], "key:erp");
        let mut record = CounterRecord::new(stored.clone());
        let answers = record.charge(&edge.batch(&[ticket(&step)], 250.0), now).unwrap();
        stored = record.changed().unwrap_or(stored.clone());
        status(&parse(&edge.answered(&[ticket(&step)], Some(answers), now, now).unwrap())[0])
    });
    assert_eq!(statuses, [200, 200, 200, 429, 200]);
    assert_eq!(CounterRecord::new(stored).expires_at(), Some(START + 120_000.0));
}

#[wasm_bindgen_test]
fn an_answer_that_comes_late_tells_the_edge_what_others_have_spent() {
    let (mut edge, mut record) = (edge(Platform::Worker, ""), CounterRecord::new(Vec::new()));
    let first = ticket(&get(&mut edge, "/", "erp", 0));
    let batch = edge.batch(&[first], 250.0);
    let [.., answers] = [(); 3].map(|()| record.charge(&batch, START).unwrap());
    assert_eq!(status(&parse(&edge.answered(&[first], None, START, START + 250.0).unwrap())[0]), 200);
    edge.answered_late(&batch, &answers, START, START + 300.0);
    let second = ticket(&get(&mut edge, "/", "erp", 400));
    assert_eq!(status(&parse(&edge.answered(&[second], None, START, START + 650.0).unwrap())[0]), 429);
}
