use std::fs;

use cupo_blackbox::{CupoServe, repository};
use serde_json::Value;

use crate::terminal::{Folder, source};

const CALL: &str =
    r#"{"at_ms": 1798761600000, "method": "GET", "path": "/a", "ip": "192.0.2.1", "key": "shop"}"#;

#[test]
fn every_timeline_gets_the_answers_that_it_expects() {
    let files = fs::read_dir(repository().join("vectors")).unwrap().map(|entry| entry.unwrap().file_name());
    let names: Vec<String> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix(".jsonl")?.into())).collect();
    assert!(names.len() >= 11);
    for name in names {
        let folder = Folder::with_policy(&source(&format!("vectors/{name}.toml")));
        let timeline = source(&format!("vectors/{name}.jsonl"));
        folder.write("calls.jsonl", &timeline);
        let answers = folder.cupo("replay cupo.toml calls.jsonl --json").json_lines();
        assert_eq!(answers.len(), timeline.lines().count(), "{name}");
        for (index, (answer, line)) in answers.iter().zip(timeline.lines()).enumerate() {
            assert_eq!(
                *answer,
                serde_json::from_str::<Value>(line).unwrap()["expect"],
                "{name}:{}",
                index + 1
            );
        }
    }
}

#[test]
fn without_json_it_tells_each_answer_and_the_totals() {
    let folder = Folder::with_example("key-fixed");
    let story = folder.cupo_reading(&[CALL; 121].join("\n"), "replay cupo.toml -").succeeds().stdout;
    assert!(story.ends_with(
        "429  shop  GET /a  rate_limit_exceeded  0 of 120 left  retry after 60 s\n\
         121 requests: 120 admitted, 1 refused\n"
    ));
}

#[test]
fn a_timeline_as_other_programs_save_it_gets_the_same_answers() {
    let folder = Folder::with_example("key-fixed");
    let answers = |timeline: &str| folder.cupo_reading(timeline, "replay cupo.toml - --json").json_lines();
    let (point, quoted) =
        (CALL.replace("00000,", "00000.0,"), CALL.replace("1798761600000", "\"1798761600000\""));
    assert_eq!(answers(&format!("\u{feff}{point}\r\n\r\n{quoted}")), answers(&format!("{CALL}\n{CALL}\n")));
}

#[test]
fn a_line_that_cannot_be_understood_stops_it_and_is_named() {
    let folder = Folder::with_example("org-sliding");
    for (line, words) in [
        (CALL.replace("\"key\"", "\"Key\""), "unknown field `Key`"),
        (CALL.replace("1798761600000", "-1"), "milliseconds"),
        (CALL.replace("1798761600000", "1798761600000000"), "milliseconds"),
        (CALL.replace("192.0.2.1", "somewhere"), "IP address"),
        (CALL.replace("\"ip\": \"192.0.2.1\", ", ""), "counts by address"),
        (CALL.replace("/a", "https://example.com/a"), "start with `/`"),
        ("at_ms,method".into(), "one JSON object"),
        ([CALL; 2].join("\r"), "carriage return"),
        (format!("[{CALL}]"), "one JSON list"),
        ("```json".into(), "Markdown fence"),
        ("x".repeat(2 << 20), "1 MiB"),
    ] {
        folder.write("calls.jsonl", format!("{CALL}\n\n{line}\n"));
        folder.cupo("replay cupo.toml calls.jsonl --json").fails_with("calls.jsonl:3: ").fails_with(words);
    }
}

#[test]
fn a_path_cannot_drive_the_terminal() {
    let call = CALL.replace("/a", "/a\\u001b[2J");
    let story = Folder::with_example("key-fixed").cupo_reading(&call, "replay cupo.toml -").succeeds();
    assert!(story.stdout.contains("/a\\u{1b}[2J"), "{story:#?}");
}

#[test]
fn a_cost_known_afterwards_is_the_routes() {
    let policy =
        source("examples/key-fixed/cupo.toml").replace("\nper = ", "\ncost_header = \"X-Rows\"\nper = ");
    let story = Folder::with_policy(&policy).cupo_reading(&[CALL; 121].join("\n"), "replay cupo.toml -");
    assert!(policy.contains("X-Rows") && story.stdout.ends_with("120 admitted, 1 refused\n"), "{story:#?}");
}

#[test]
fn customers_that_a_server_holds_come_from_its_export() {
    let folder = Folder::with_example("org-sliding");
    let server = CupoServe::with_policy(&folder.read("cupo.toml"), &[]);
    let admin = server.as_admin().with_header("Content-Type", "text/csv");
    let rows = "org,plan,key,secret\nnewco,Start,shop,a-secret-of-newco\nnewco,,till,another-of-newco\n";
    assert_eq!(admin.post("/admin/v1/import", rows).status(), 200);
    folder.write("all.csv", admin.get("/admin/v1/export").text());
    folder.write("calls.jsonl", [CALL; 61].join("\n"));
    let table =
        folder.cupo("replay cupo.toml calls.jsonl --key-field key --customers all.csv").succeeds().stdout;
    assert!(table.contains("newco") && table.contains("61 of 60"), "{table}");

    folder.write("all.csv", folder.read("all.csv").replace("Start", "Gone"));
    folder.cupo("replay cupo.toml calls.jsonl --customers all.csv").fails_with("unknown plan");
}
