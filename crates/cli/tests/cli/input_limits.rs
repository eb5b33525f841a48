//! Each stated limit of a policy, a log and a timeline, just below it and past it, with little memory.

use std::io::Write;

use cupo_blackbox::{Policy, tool};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::terminal::{Folder, Output};

const MIB: usize = 1 << 20;
const CALL: &str = r#"{"at_ms":1798761600000,"method":"GET","path":"/a","key":"shop"}"#;
const LOG: &str = "replay cupo.toml calls --key-field key";
const TIMELINE: &str = "replay cupo.toml calls";

/// Runs `cupo` with 200 MiB of memory. The cap on time is there only to catch a hang.
fn capped(folder: &Folder, arguments: &str) -> Output {
    let mut command = tool("sh");
    command.args(["-c", r#"ulimit -d 204800 && exec timeout 300 "$@""#, "sh", env!("CARGO_BIN_EXE_cupo")]);
    Output::of(command.current_dir(folder.path("")).args(arguments.split(' ')))
}

fn policy() -> Policy {
    Policy::new("").limit("rpm", "key", 3, "60s", "sliding", "").key("shop", "")
}

fn check(text: &str) -> Output {
    capped(&Folder::with_policy(text), "check")
}

/// Checks the usual policy followed by what `more` makes of a number.
#[track_caller]
fn holds_up_to(most: usize, more: impl Fn(usize) -> String, refusal: &str) {
    check(policy().and(&more(most)).text()).succeeds();
    check(policy().and(&more(most + 1)).text()).fails_with(refusal);
}

fn replay(arguments: &str, calls: impl AsRef<[u8]>) -> Output {
    let folder = Folder::with_policy(policy().text());
    folder.write("calls", calls);
    capped(&folder, arguments)
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// The usual call, with one more member before the others.
fn call_with(value: &str) -> String {
    format!(r#"{{"expect":{value},{}"#, &CALL[1..])
}

fn call_of_length(bytes: usize) -> String {
    call_with(&format!("\"{}\"", "x".repeat(bytes - call_with("\"\"").len())))
}

#[test]
fn a_policy_has_up_to_64_mib() {
    let padded = |bytes: usize| policy().text().to_owned() + &" ".repeat(bytes - policy().text().len());
    check(&padded(64 * MIB)).succeeds();
    check(&padded(64 * MIB + 1)).fails_with("larger than 64 MiB");
    capped(&Folder::empty(), "check /dev/zero").fails_with("larger than 64 MiB");
}

#[test]
fn a_policy_of_100_000_keys_fits() {
    let keys = each(100_000, |n| format!("[[keys]]\nid = \"k{n}\"\nsha256 = \"{n:064}\"\n"));
    assert!(check(policy().and(&keys).text()).succeeds().stdout.contains("100001 keys"));
}

#[test]
fn a_policy_has_up_to_80_levels_however_they_are_written() {
    let forms: [fn(usize) -> String; 4] = [
        |levels| format!("a = {}{}", "[".repeat(levels), "]".repeat(levels)),
        |levels| format!("{}a = 1{}", "a = {".repeat(levels - 1), "}".repeat(levels - 1)),
        |levels| format!("{}a = 1", "a.".repeat(levels - 1)),
        |levels| format!("[{}a]\na = 1", "a.".repeat(levels - 2)),
    ];
    for nested in forms {
        // No field is so deep, so being read far enough to be told that is all that it can earn.
        check(&nested(80)).fails_with("unknown field `a`");
        check(&nested(81)).fails_with("80 levels");
        check(&nested(100_000)).fails_with("80 levels").fails_with("has 1 fault");
    }
}

#[test]
fn a_table_has_up_to_1_000_fields() {
    let fields = |count| each(count, |n| format!("f{n} = 1\n"));
    check(&fields(1_000)).fails_with("unknown field `f999`");
    check(&fields(1_001)).fails_with("1,000 fields");
    check(&fields(100_000)).fails_with("has 1 fault");
}

#[test]
fn a_text_has_up_to_64_kib_and_faults_do_not_repeat_all_of_it() {
    holds_up_to(64 << 10, |bytes| format!("[messages]\ninvalid_path = '{}'", "x".repeat(bytes)), "64 KiB");
    let limit = format!(
        "[[limits]]\nname = '{}'\nper = 'org'\nwindow = 1\nalgorithm = 'fixed'\n",
        "x".repeat(64 << 10)
    );
    check(&(limit + &each(10_000, |n| format!("[[orgs]]\nid = 'o{n}'\n")))).fails_with("has 10001 faults");
}

#[test]
fn limits_plans_and_routes_each_have_a_most() {
    let limit =
        |n| format!("[[limits]]\nname = 'l{n}'\nper = 'key'\nwindow = 1\nalgorithm = 'fixed'\ndefault = 1\n");
    holds_up_to(100, |count| each(count - 1, limit), "at most 100 limits");
    holds_up_to(1_000, |count| each(count, |n| format!("[[plans]]\nname = 'p{n}'\n")), "at most 1000 plans");
    let route = |n| format!("[[routes]]\npath = '/r{n}/**'\nscope = 's'\n");
    holds_up_to(10_000, |count| each(count, route), "at most 10000 routes");
}

#[test]
fn segments_methods_and_overrides_each_have_a_most() {
    holds_up_to(64, |count| format!("[[routes]]\npath = '{}'", "/a".repeat(count)), "64 segments");
    let methods = |count| each(count, |n| format!("'METHOD{n}',"));
    holds_up_to(
        100,
        |count| format!("[[routes]]\npath = '/a'\nmethods = [{}]", methods(count)),
        "100 methods",
    );
    let overrides = |count| "{ limit = 'rpm', max = 1 },".repeat(count);
    holds_up_to(
        1_000,
        |count| format!("[[orgs]]\nid = 'a'\noverrides = [{}]", overrides(count)),
        "1000 overrides",
    );
}

#[test]
fn a_report_has_up_to_100_000_faults_of_any_kind() {
    const CUT: &str = "the report stops here";
    assert!(!check(&"!\n".repeat(100_000)).fails_with("has 100000 faults").stderr.contains(CUT));
    check(&"!\n".repeat(10_000_000)).fails_with(CUT);
    check(&format!("orgs = [{}]", "{},".repeat(150_000))).fails_with(CUT);
    check(&format!("[api]\ncors_origins = [{}]", "'a',".repeat(600_000))).fails_with(CUT);
    // Each of these organisations lacks a number for each limit.
    let limits =
        each(100, |n| format!("[[limits]]\nname = 'l{n}'\nper = 'org'\nwindow = 1\nalgorithm = 'fixed'\n"));
    check(&(limits + &each(20_000, |n| format!("[[orgs]]\nid = 'o{n}'\n")))).fails_with(CUT);
}

#[test]
fn a_line_has_up_to_1_mib_without_its_ending() {
    let longest = format!("\u{feff}{0}\r\n{0}\r\n", call_of_length(MIB));
    assert!(replay(LOG, &longest).succeeds().stdout.starts_with("2 requests"));
    assert!(replay(TIMELINE, &longest).succeeds().stdout.contains("2 admitted"));

    let longer = format!("{CALL}\n{}\n{CALL}\n", call_of_length(MIB + 1));
    let report = replay(LOG, &longer).succeeds().stdout;
    assert!(report.starts_with("2 requests") && report.contains("calls:2: the line is longer than 1 MiB"));
    replay(TIMELINE, &longer).fails_with("calls:2: the line is longer than 1 MiB");
}

#[test]
fn a_first_line_that_never_ends_is_refused() {
    for arguments in [LOG, TIMELINE] {
        replay(&arguments.replace("calls", "/dev/zero"), "").fails_with("longer than 1 MiB");
    }
}

#[test]
fn gzip_may_expand_to_more_than_the_memory() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let call = gzip(&format!("\n{CALL}\n"));
    let calls = [&call[..], &gzip(&"x".repeat(MIB)).repeat(256), &call].concat();
    let report = replay(LOG, &calls).succeeds().stdout;
    assert!(report.starts_with("2 requests") && report.contains("longer than 1 MiB"), "{report}");
    replay(TIMELINE, &calls).fails_with("longer than 1 MiB");
}

#[test]
fn json_that_names_the_fields_has_up_to_127_levels_and_what_is_skipped_has_any() {
    let nested = |levels: usize| call_with(&("[".repeat(levels - 1) + &"]".repeat(levels - 1))) + "\n";
    replay(LOG, nested(127)).succeeds();
    replay(LOG, nested(128)).fails_with("127 levels");
    assert!(replay(LOG, nested(2) + &nested(500_000)).succeeds().stdout.starts_with("2 requests"));
    replay(TIMELINE, nested(500_000)).succeeds();
    replay(TIMELINE, CALL.replace("1798761600000", &"[".repeat(500_000))).fails_with("recursion limit");
}

#[test]
fn the_first_lines_of_json_have_up_to_1_000_fields() {
    let wide = |fields: usize| format!("{{{}{}", each(fields - 4, |n| format!("\"a{n}\":1,")), &CALL[1..]);
    replay(LOG, wide(1_000)).succeeds();
    replay(LOG, wide(2_000)).fails_with("1,000 fields");
}
