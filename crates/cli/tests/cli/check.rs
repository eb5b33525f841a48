use crate::terminal::{Folder, source};

#[test]
fn a_good_policy_is_summed_up() {
    let output = Folder::with_example("org-sliding").cupo("check cupo.toml").succeeds();
    assert_eq!(output.stdout, "cupo.toml is valid: 1 limit, 4 plans, 2 routes, 4 organisations, 7 keys\n");
    assert_eq!(output.stderr, "");
}

#[test]
fn every_fault_has_its_place_and_a_hint() {
    let folder = Folder::with_policy("[api]\nnmae = \"x\"\n\n[[orgs]]\nid = \"a\"\nplan = \"Pro\"\n");
    let output = folder.cupo("check").fails_with("cupo.toml has 2 faults");
    assert!(output.stderr.starts_with(
        "cupo.toml:2:1: error: unknown field `nmae` in `api`\n  hint: did you mean `name`?\n\
         cupo.toml:6:8: error: unknown plan \"Pro\"\n  hint: "
    ));
}

#[test]
fn a_warning_is_no_failure() {
    let policy = source("examples/org-sliding/cupo.toml").replace(", \"DELETE\"", "");
    assert!(Folder::with_policy(&policy).cupo("check").succeeds().stderr.contains(": warning: "));
}

#[test]
fn a_window_that_envoy_would_refuse_passes_with_a_note() {
    let daily = source("examples/key-fixed/cupo.toml").replace("\"60s\"", "\"1d\"");
    assert!(Folder::with_policy(&daily).cupo("check").succeeds().stderr.contains("above an hour"));
    let shared = daily + "\n[counters]\nstore = \"server\"\n";
    assert_eq!(Folder::with_policy(&shared).cupo("check").succeeds().stderr, "");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = Folder::empty();
    folder.cupo("check").fails_with("no policy at cupo.toml");
    folder.cupo("check .").fails_with("cannot read .: it is a folder");
    folder.cupo("key create .").fails_with("such as ./cupo.toml");
    folder.write("cupo.toml", b"[api]\nname = \"Facturaci\xf3n\"\n");
    folder.cupo("check").fails_with("cupo.toml:2:18: error: the file is not in UTF-8");
}
