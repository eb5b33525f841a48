//! The tree, against the `toml` crate's.

use super::{Kind, Value, document};

fn theirs(value: &Value<'_>) -> toml::Value {
    match &value.kind {
        Kind::Text(text) => text.as_ref().into(),
        Kind::Integer(number) => number.unwrap().into(),
        Kind::Float(number) => number.parse::<f64>().unwrap().into(),
        Kind::Flag(flag) => (*flag).into(),
        Kind::List(items, _) => toml::Value::Array(items.iter().map(theirs).collect()),
        Kind::Table(table, _) => toml::Value::Table(
            table.entries().iter().map(|entry| (entry.name.to_string(), theirs(&entry.value))).collect(),
        ),
    }
}

/// Returns whether the text is TOML.
#[track_caller]
fn agrees(text: &str) -> bool {
    let expected = text.parse().ok().map(toml::Value::Table);
    assert_eq!(document(text).ok().map(|value| theirs(&value)), expected, "{text}");
    expected.is_some()
}

#[test]
fn any_mix_of_headers_and_names_is_read_or_refused_as_toml_says() {
    let names = ["a", "b", "'a'", "a.a", "a.b", "b.a", "a . \"b\""];
    let values = [
        "0x1_0",
        "-1.5e3",
        "true",
        "\"\\u00f1\"",
        "'''\n[a]\n'''",
        "[]",
        "[\n1, # ]\n[2],\n]",
        "[{ a = 1 }]",
        "{}",
        "{ a.b = 1, a.a = 2 }",
        "{ a = {}, a.b = 1 }",
        "{\na = 1,\n}",
    ];
    let (mut random, mut valid) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let line = |_| {
            let (name, value) = (random.choice(names).unwrap(), random.choice(values).unwrap());
            match random.u8(..6) {
                0 => format!("[{name}]\n"),
                1 => format!("[[{name}]]\n"),
                2 => format!("[{name}.b]\r\n"),
                _ => format!("{name} = {value}\n"),
            }
        };
        let mut text: String = (0..4).map(line).collect();
        if random.u8(..4) == 0 {
            text.remove(random.usize(..text.len()));
        }
        valid += usize::from(agrees(&text));
    }
    assert!((2_000..18_000).contains(&valid), "{valid}");
}

#[test]
fn a_value_of_many_lines_is_never_cut_between_batches() {
    let entry = "[[a]]\nb = [\n[\n1,\n],\n{\nc = \"]\",\n},\n]\n[a.d]\n";
    assert!((0..40).all(|shift| agrees(&("\n".repeat(shift) + &entry.repeat(100)))));
}
