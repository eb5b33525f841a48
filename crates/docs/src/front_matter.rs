//! The optional settings at the top of a page: YAML between lines of `---`, or TOML between lines of `+++`.
//!
//! Fields that other generators left there are ignored, so a page can be moved here as it is.

use granit_parser::{Event, Parser, ScalarStyle};
use toml::de::{DeTable, DeValue};

use crate::problem::line_of;

/// Stands for the brace that opens a value such as `{{ api.name }}`, which YAML would read as a mapping.
const HELD_BRACE: char = '\u{e000}';

#[derive(Debug, Default)]
pub struct FrontMatter {
    pub title: Option<Field>,
    pub description: Option<Field>,
    pub order: Option<Field>,
    /// An expression: the page exists only if it holds.
    pub when: Option<Field>,
    pub draft: Option<Field>,
    /// Where the rest of the page starts.
    pub end: usize,
}

#[derive(Debug)]
pub struct Field {
    pub value: String,
    pub line: usize,
}

/// The top-level fields that hold one value, or else a line and what is wrong there.
type Fields = Result<Vec<(String, Field)>, (usize, String)>;

impl FrontMatter {
    pub fn read(text: &str) -> Result<Self, (usize, String)> {
        let Some((fence, block, end)) = fenced(text) else { return Ok(Self::default()) };
        // With blank lines in place of what comes before, the parsers count lines as the file does.
        let block = "\n".repeat(text[..block.start].matches('\n').count()) + &text[block];
        let mut fields = if fence == "+++" { toml_fields(&block) } else { yaml_fields(&block) }?;
        let mut take = |names: &[&str]| {
            let is_named = |name: &str| names.iter().any(|known| name.eq_ignore_ascii_case(known));
            let (_, field) = fields.remove(fields.iter().position(|(name, _)| is_named(name))?);
            Some(Field { value: field.value.trim().into(), ..field }).filter(|field| !field.value.is_empty())
        };
        Ok(Self {
            title: take(&["title"]),
            description: take(&["description"]),
            order: take(&["order", "weight", "sidebar_position"]),
            when: take(&["when"]),
            draft: take(&["draft"]).filter(|field| field.value.eq_ignore_ascii_case("true")),
            end,
        })
    }
}

/// The fence, what lies between its two lines, and where the second ends.
fn fenced(text: &str) -> Option<(&str, std::ops::Range<usize>, usize)> {
    let mut end = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (line.trim_end(), end - line.len()..end)
    });
    let (fence, opening) = lines.find(|(line, _)| !line.is_empty())?;
    let fence = ["---", "+++"].into_iter().find(|known| *known == fence.trim_start())?;
    let (_, closing) = lines.find(|(line, _)| *line == fence)?;
    let block = opening.end..closing.start;
    // Unless a setting comes first, the page merely opens with a horizontal rule.
    let first =
        text[block.clone()].lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let is_setting = |line: &str| line.split_once(':').is_some_and(|(name, _)| !name.trim().contains(' '));
    (fence == "+++" || first.is_none_or(is_setting)).then_some((fence, block, closing.end))
}

fn yaml_fields(block: &str) -> Fields {
    let block =
        block.replace(": {{", &format!(": {HELD_BRACE}{{")).replace(": {%", &format!(": {HELD_BRACE}%"));
    let (mut fields, mut depth, mut name) = (Vec::new(), 0, None::<String>);
    for parsed in Parser::new_from_str(&block) {
        let (event, span) = parsed.map_err(|error| {
            let hint = "a value with `: ` in it needs quotes";
            (error.marker().line(), format!("the front matter is not YAML: {} ({hint})", error.info()))
        })?;
        let line = span.start.line();
        let value = match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                depth += 1;
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                depth -= 1;
                String::new()
            }
            Event::Scalar { .. } if depth == 0 => {
                return Err((line, "the front matter is not YAML: put a space after each `name:`".into()));
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                if ["~", "null"].contains(&&*value) =>
            {
                String::new()
            }
            Event::Scalar { value, .. } => value.replace(HELD_BRACE, "{"),
            Event::Alias { .. } => String::new(),
            _ => continue,
        };
        match name.take_if(|_| depth == 1) {
            Some(name) => fields.push((name, Field { value, line })),
            None if depth == 1 => name = Some(value),
            None => {}
        }
    }
    Ok(fields)
}

fn toml_fields(block: &str) -> Fields {
    let line_at = |offset| line_of(block.as_bytes(), offset);
    let table = DeTable::parse(block).map_err(|error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        (line, format!("the front matter is not TOML: {}", error.message()))
    })?;
    let breaks = Vec::from_iter(block.match_indices('\n').map(|(at, _)| at));
    let fields = table.get_ref().iter().filter_map(|(name, value)| {
        let line = 1 + breaks.partition_point(|&at| at < value.span().start);
        let value = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Array(_) | DeValue::Table(_) => return None,
            _ => block[value.span()].into(),
        };
        Some((name.get_ref().to_string(), Field { value, line }))
    });
    Ok(fields.collect())
}
