use cupo_policy::{MAX_BYTES, Severity, parse};

use crate::{SAMPLE, edited, faults_in};

const HASH: &str = "3e7547d11aa7bfd027b73fd627f1bb525bb68fc838793915a95f199e0bb90590";

/// The edit gives one fault and no cascade. It points at `at`, and its message or hint has `words`.
#[track_caller]
fn one_fault(old: &str, new: &str, at: &str, words: &str) {
    let text = edited(old, new);
    let faults = faults_in(&text);
    let [fault] = faults.as_slice() else { panic!("{new:?} gave {faults:#?}") };
    let pointed: String = text.lines().nth(fault.line - 1).unwrap().chars().skip(fault.column - 1).collect();
    assert!(pointed.starts_with(at), "{fault}\npoints at {pointed:?}");
    assert!(fault.to_string().contains(words), "{fault}");
}

#[test]
fn a_misspelt_field_is_one_fault_with_a_suggestion() {
    one_fault("algorithm =", "algoritm =", "algoritm", "did you mean `algorithm`?");
    one_fault("name = \"Start\"", "Name = \"Start\"", "Name", "did you mean `name`?");
    one_fault("expires_at", "expires", "expires", "did you mean `expires_at`?");
    one_fault("[[limits]]", "[[limit]]", "limit", "did you mean `limits`?");
    one_fault("[[plans]]", "[[plan]]", "plan", "did you mean `plans`?");
    one_fault("trusted_hops", "trusted-hops", "trusted-hops", "did you mean `trusted_hops`?");
    one_fault("max = 20", "max = 20\ncolour = 1", "colour", "the fields here are `max`, `window`, `exempt`");
}

#[test]
fn a_value_of_the_wrong_type_is_one_fault() {
    one_fault("max = 20", "max = \"20\"", "\"20\"", "drop the quotes");
    one_fault("api = false", "api = \"no\"", "\"no\"", "true or false");
    one_fault("id = \"acme\"", "id = 7", "7", "put it in quotes");
    one_fault("[\"invoices:read\"]", "\"invoices:read\"", "\"invoices", "brackets");
    one_fault("[[limits]]", "[limits]", "[limits]", "double brackets");
    one_fault("[auth_failures]", "[[auth_failures]]", "[[auth", "single brackets");
    one_fault("{ requests_per_minute = 60 }", "60", "60", "must be a table");
    one_fault("per = \"org\"", "per = \"tenant\"", "\"tenant\"", "\"org\", \"key\", \"ip\"");
}

#[test]
fn a_number_out_of_range_is_one_fault() {
    one_fault("max = 20", "max = -20", "-20", "negative");
    one_fault("trusted_hops = 0", "trusted_hops = -1", "-1", "negative");
    one_fault("minute = 60", "minute = -60", "-60", "negative");
    one_fault("minute = 60", "minute = 0.5", "0.5", "whole number");
    one_fault("max = 20", "max = 5_000_000_000", "5_000", "too large");
    one_fault("max = 20", "max = 99999999999999999999", "999", "too large");
}

#[test]
fn a_missing_field_is_one_fault() {
    one_fault("per = \"org\"\n", "", "[[limits]]", "lacks `per`");
    one_fault("name = \"requests_per_minute\"\n", "", "[[limits]]", "lacks `name`");
    one_fault("name = \"Start\"\n", "", "[[plans]]", "lacks `name`");
    one_fault("id = \"acme\"\n", "", "[[orgs]]", "lacks `id`");
    one_fault("path = \"/health\"\n", "", "[[routes]]", "lacks `path`");
    one_fault(&format!("sha256 = \"{HASH}\"\n"), "", "[[keys]]", "lacks `sha256`");
}

#[test]
fn the_cores_faults_point_at_their_value() {
    one_fault("plan = \"Start\"", "plan = \"Strat\"", "\"Strat\"", "did you mean \"Start\"?");
    one_fault("id = \"acme-pilot\"", "id = \"acme-erp\"", "\"acme-erp\"", "duplicate key");
    one_fault(
        "ed0b3cc41ae61eb499fb7ad50d2a11a90b77dd968f9657e6d83159c5f4d2d133",
        HASH,
        "\"3e75",
        "duplicate hash",
    );
    one_fault("limit = \"requests_per_minute\"", "limit = \"rpm\"", "\"rpm\"", "unknown limit");
    one_fault("limits = { requests_per_minute = 60 }\n", "", "\"Start\"", "no value for the plan");
    one_fault("\"/health\"", "\"/public/*/me\"", "\"/public", "covers `me_path`");
    let hidden = "public = true\n[[routes]]\npath = \"/health/\"";
    one_fault("public = true", hidden, "\"/health/\"", "hidden");
}

#[test]
fn what_is_ambiguous_names_the_cause() {
    one_fault("minute = 60", "minute = 1.000", "1.000", "thousands");
    one_fault("minute = 60", "minute = 1,000", "", "thousands");
    one_fault("max = 20", "max = 20,000", ",000", "thousands");
    one_fault("\"60s\"", "\"1M\"", "\"1M\"", "minutes or months");
    one_fault(
        "expires_at = \"2026-12-01T00:00:00Z\"",
        "expires_at = 2026-12-01T00:00:00",
        "2026",
        "time zone",
    );
    one_fault("\"sliding\"", "“sliding”", "“", "straight quotes");
    one_fault("\"60s\"", "60s", "60s", "in quotes");
    one_fault("max = 20", "max = 20\nmax = 30", "max = 30", "duplicate key `max`");
    one_fault("max = 20", "max = 20\n[api]", "api]", "duplicate key `api`");
}

#[test]
fn faults_of_shape_and_of_meaning_come_together_in_the_order_of_the_file() {
    let text = edited("language", "lenguage")
        .replacen("max = 20", "max = -1", 1)
        .replacen("minute = 60 }", "minute = -1, other = true }", 1)
        .replacen("plan = \"Pleno\"", "plan = \"Plano\"", 1)
        .replacen("id = \"trial-main\"", "id = \"acme-erp\"", 1)
        + "[messages]\nrate_limit_exceded = \"x\"\ninvalid_api_key = 1\n";
    let expected =
        ["lenguage", "`max`", "`requests_per", "`other`", "Plano", "duplicate", "exceded", "must be text"];
    let faults = faults_in(&text);
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, words) in faults.iter().zip(expected) {
        assert!(fault.message.contains(words) && !fault.hint.is_empty(), "{fault}");
    }
}

#[test]
fn each_line_that_is_not_toml_is_reported() {
    let faults = faults_in("[api]\nname = Mi API\nlanguage = \"es\"\nerrors = flat\n");
    assert_eq!(faults.iter().map(|fault| fault.line).collect::<Vec<_>>(), [2, 4]);
}

#[test]
fn columns_count_characters_and_not_the_byte_order_mark() {
    let faults = faults_in("\u{feff}api = { name = \"ñandú\", x = 1 }\r\ny = 2\r\n");
    assert_eq!(faults.iter().map(|fault| (fault.line, fault.column)).collect::<Vec<_>>(), [(1, 25), (2, 1)]);
    assert!(faults[0].to_string().starts_with("cupo.toml:1:25: error: unknown field `x`"));
}

#[test]
fn a_secret_pasted_by_mistake_is_not_repeated() {
    for line in ["sha256 = \"hunter2\"", "secret = \"hunter2\"", "sha256 = hunter2"] {
        let report = parse("cupo.toml", &edited(&format!("sha256 = \"{HASH}\""), line)).unwrap_err();
        assert!(!report.to_string().contains("hunter2"), "{report}");
    }
}

#[test]
fn a_name_cannot_forge_a_line_of_the_report() {
    let report = parse("cupo.toml", "\"a\\nb\\u001b[2J\" = 1").unwrap_err().to_string();
    assert_eq!(report.lines().count(), 2, "{report}");
    assert!(!report.contains('\u{1b}'));
}

#[test]
fn the_plugins_own_settings_are_no_part_of_a_policy_file() {
    one_fault("[[limits]]", "[edge]\n[[limits]]", "edge", "unknown field `edge`");
}

#[test]
fn a_scope_that_leaves_a_write_method_open_is_a_warning() {
    assert_eq!(parse("cupo.toml", SAMPLE).unwrap().warnings, []);
    let warnings = parse("cupo.toml", &edited(", \"DELETE\"", "")).unwrap().warnings;
    let [warning] = warnings.as_slice() else { panic!("{warnings:?}") };
    assert_eq!((warning.severity, warning.column), (Severity::Warning, 11));
    assert!(warning.message.contains("DELETE"));
}

#[test]
fn an_empty_huge_or_deep_file_is_refused() {
    assert!(faults_in("# nothing\n")[0].message.contains("empty"));
    assert!(faults_in(&" ".repeat(MAX_BYTES + 1))[0].message.contains("64 MiB"));
    assert_eq!(faults_in(&format!("keys = {}", "[".repeat(100_000))).len(), 1);
}

#[test]
fn a_fault_in_each_of_many_keys_is_reported() {
    let keys: String = (0..5_000).map(|n| format!("[[keys]]\nid = \"k{n}\"\norg = \"acme\"\n")).collect();
    assert_eq!(faults_in(&format!("{SAMPLE}{keys}")).len(), 5_000);
}

#[test]
fn no_cut_or_missing_line_gives_a_refusal_without_a_reason() {
    let lines: Vec<_> = SAMPLE.lines().collect();
    let without_a_line = (0..lines.len()).map(|at| [&lines[..at], &lines[at + 1..]].concat().join("\n"));
    let cut = SAMPLE.char_indices().step_by(7).map(|(at, _)| SAMPLE[..at].to_owned());
    for text in without_a_line.chain(cut) {
        assert!(parse("cupo.toml", &text).err().is_none_or(|report| !report.0.is_empty()), "{text}");
    }
}
