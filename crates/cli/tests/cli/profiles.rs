//! `policies/` defines the two profiles, and the examples that most tests use must not drift from it.

use crate::terminal::{Folder, source};

#[test]
fn each_example_is_its_profile_and_the_words_for_a_site() {
    for name in ["org-sliding", "key-fixed"] {
        let [profile, example] =
            [format!("policies/{name}.toml"), format!("examples/{name}/cupo.toml")].map(|path| source(&path));
        assert_eq!(Folder::with_policy(&profile).cupo("check").succeeds().stderr, "");
        let rules: Vec<_> = example.split("\n\n").filter(|table| !table.contains("[docs")).collect();
        assert_eq!(rules.join("\n\n"), profile, "{name}");
    }
}
