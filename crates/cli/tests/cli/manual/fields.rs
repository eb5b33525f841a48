//! The policy reference's tables of fields, which come from the comments on the policy's types.
//!
//! A line `<!-- fields of TYPE -->` stands above each table. A comment that ends in `See docs/PAGE.` makes its
//! field's name a link.

use std::{env, fs};

use cupo_blackbox::repository;
use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use crate::terminal::Folder;

const PAGE: &str = "docs/reference/policy.md";
/// Set by `make reference`.
const REWRITE: &str = "CUPO_REWRITE_REFERENCE";

#[test]
fn the_policy_reference_is_up_to_date() {
    let schema = serde_json::from_str(&Folder::empty().cupo("schema").succeeds().stdout).unwrap();
    let path = repository().join(PAGE);
    let page = with_tables(&fs::read_to_string(&path).unwrap(), &schema);
    if env::var_os(REWRITE).is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == page, "{PAGE} is out of date: run `make reference`");
}

#[test]
fn a_table_is_replaced_by_what_its_type_says() {
    let schema = json!({ "definitions": {
        "Per": { "enum": ["org", "key"] },
        "Limit": { "required": ["per"], "properties": {
            "cost": { "description": "`a | b`,\nor c. See docs/contract.md#routes.", "default": 1 },
            "per": { "description": "Who.", "allOf": [{ "$ref": "#/definitions/Per" }] },
            "shadow": { "description": "Whether.", "type": "boolean" },
        }},
    }});
    let expected = "<!-- fields of Limit -->\n\n| Field | Default | Meaning |\n|---|---|---|\n\
        | `per` | required | Who. The choices are `\"org\"` and `\"key\"` |\n\
        | [`cost`](../contract.md#routes) | `1` | `a \\| b`, or c |\n\
        | `shadow` | `false` | Whether |\n\nMore.\n";
    assert_eq!(with_tables("<!-- fields of Limit -->\n\n| old |\n\nMore.\n", &schema), expected);
}

fn with_tables(page: &str, schema: &Value) -> String {
    let tables = Regex::new(r"(<!-- fields of (\w+) -->\n\n)(?:\|.*\n)*").unwrap();
    tables.replace_all(page, |found: &Captures| format!("{}{}", &found[1], table(&found[2], schema))).into()
}

/// The required fields come first, and the others in alphabetical order.
fn table(name: &str, schema: &Value) -> String {
    let definition = &schema["definitions"][name];
    let fields = definition["properties"].as_object().unwrap_or_else(|| panic!("the schema has no {name}"));
    let required: Vec<_> = list(&definition["required"]).filter_map(Value::as_str).collect();
    let optional = fields.keys().map(String::as_str).filter(|field| !required.contains(field));
    let rows = required.iter().copied().chain(optional).map(|field| {
        let default = if required.contains(&field) { "required".into() } else { default(&fields[field]) };
        row(field, &default, &fields[field], schema)
    });
    format!("| Field | Default | Meaning |\n|---|---|---|\n{}", rows.collect::<String>())
}

fn row(name: &str, default: &str, field: &Value, schema: &Value) -> String {
    let comment = field["description"].as_str().unwrap_or_else(|| panic!("`{name}` has no comment"));
    let comment = comment.replace('\n', " ").replace('|', r"\|");
    let comment = comment.trim_end_matches('.');
    let (name, meaning) = match comment.split_once(". See docs/") {
        Some((meaning, page)) => (format!("[`{name}`](../{page})"), meaning),
        None => (format!("`{name}`"), comment),
    };
    let choices = match &keywords(field, schema)[..] {
        [] => String::new(),
        [only] => format!(". The only choice is {only}"),
        [others @ .., last] => format!(". The choices are {} and {last}", others.join(", ")),
    };
    format!("| {name} | {default} | {meaning}{choices} |\n").replace("|  |", "| |")
}

fn default(field: &Value) -> String {
    match &field["default"] {
        // The schema leaves out a default that is never written.
        Value::Null if field["type"] == "boolean" => "`false`".into(),
        value if [json!(null), json!([]), json!({})].contains(value) => String::new(),
        value => format!("`{value}`"),
    }
}

/// The words that a field takes, if it takes nothing else. It may be optional, or a list of them.
fn keywords(field: &Value, schema: &Value) -> Vec<String> {
    let mut forms = list(&field["allOf"]).chain(list(&field["anyOf"])).chain([&field["items"]]);
    let named = forms.find_map(|form| schema.pointer(form["$ref"].as_str()?.strip_prefix('#')?));
    named.into_iter().flat_map(|named| list(&named["enum"])).map(|word| format!("`{word}`")).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
