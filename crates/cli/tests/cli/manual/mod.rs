//! The manual tells the truth. Every page is read as it stands, so a new block is checked from the day it is written.
//!
//! | Block | Check |
//! |---|---|
//! | `sh` | The blocks under one heading, or under a run of numbered headings, run in one shell. They start in a copy of `home/`, with any server or edge that they take for granted |
//! | `toml` | It passes `cupo check`, on top of that folder's policy if it is a fragment. It then becomes `cupo.toml` for its section, or for the whole page if it is under the title |
//! | `http` | The section's commands print that status and those headers |
//! | `csv`, `markdown`, `redis`, `js`, `json` | The program that would read it accepts it |
//! | `text`, `make` | None |
//!
//! `network.rs` lists the hosts and ports that a block may name, and `prelude.bash` the programs that it may run.

mod coverage;
mod fields;
mod names;
mod network;
mod page;
mod samples;
mod session;

use std::sync::Mutex;
use std::{iter, thread};

use cupo_blackbox::repository;
use page::Page;

const PAGES_AT_ONCE: usize = 4;

type Check = fn(&Page) -> Vec<String>;

#[track_caller]
fn every_page_passes(check: Check) {
    // Most pages start an Envoy or two. All at once, they would starve each other past their deadlines.
    let pages = Mutex::new(Page::all());
    let next = || pages.lock().unwrap().pop();
    let check_pages = || iter::from_fn(next).flat_map(|page| check(&page)).collect::<Vec<_>>();
    let faults: Vec<_> = thread::scope(|scope| {
        let checking: Vec<_> = (0..PAGES_AT_ONCE).map(|_| scope.spawn(check_pages)).collect();
        checking.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[test]
fn its_commands_run() {
    every_page_passes(session::faults);
}

#[test]
fn its_policies_and_other_samples_are_valid() {
    every_page_passes(samples::faults);
}

#[test]
fn what_it_names_and_links_to_exists() {
    every_page_passes(names::faults);
}

#[test]
fn each_kind_of_mistake_is_caught() {
    let mistakes: [(Check, &str, &str); 20] = [
        (samples::faults, "```toml\n[counters]\nstor = 'server'\n```", "unknown field `stor`"),
        (samples::faults, "```json\n{,}\n```", "line 1"),
        (samples::faults, "```bash\ncupo check\n```", "cannot check a block"),
        (samples::faults, "```\ncupo check\n```", "cannot check a block"),
        (names::faults, "`cupo key list|delete`", "no `cupo key delete`"),
        (names::faults, "```sh\ncupo check [POLICY]\n  [--json]\n```", "`cupo check` has no --json"),
        (names::faults, "`--jsno`", "has no --jsno"),
        (names::faults, "`make everything`", "everything"),
        (names::faults, "`deploy/compose.yml`", "no deploy/compose.yml"),
        (names::faults, "[a](contract.md#nothing)", "is broken"),
        (names::faults, "[a](nothing.md)", "is broken"),
        (session::faults, "```sh\ncupo check missing.toml && echo valid\n```", "no policy at"),
        (session::faults, "```sh\necho \"$(cat missing)\"\n```", "cat missing"),
        (session::faults, "```sh\ncupo run missing.toml\n```", "no policy at"),
        (session::faults, "```sh\ncupo serve\ncurl http://127.0.0.1:8081/admin/v1/me\n```", " 401 "),
        (session::faults, "```sh\necho https://elsewhere.invalid/\n```", "nothing to put at"),
        (session::faults, "```sh\ncupo check --server elsewhere\n```", "nothing to put at"),
        (session::faults, "```sh\nfrobnicate\n```", "does not know the command"),
        (session::faults, "```sh\ndocker run cupo run --workers none\n```", "invalid value"),
        (session::faults, "```sh\necho HTTP/1.1 200 OK\n```\n```http\nHTTP/1.1 429\n```", "no reply has"),
    ];
    for (check, markdown, complaint) in mistakes {
        let faults =
            check(&Page::parse(&repository().join("docs/draft.md"), &format!("# Draft\n{markdown}")));
        assert!(faults.len() == 1 && faults[0].contains(complaint), "{markdown}\ngave {faults:#?}");
    }
}
