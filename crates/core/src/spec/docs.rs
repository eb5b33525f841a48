//! The `[docs]` table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Text, is_default};

/// The provider's own words and values for the generated site. Nothing here changes what is enforced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Docs {
    /// Your API's name in other languages.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<Text>,
    /// What follows *your*, as in *your company*. Portuguese needs a feminine noun.
    #[serde(skip_serializing_if = "is_default")]
    pub customer: Option<Text>,
    /// Your word for a call. Spanish and Portuguese need a feminine noun.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<Text>,
    /// The plural of `call`.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Option<Text>,
    /// What each limit counts, as in `{ tokens_per_minute = "tokens" }`.
    #[serde(skip_serializing_if = "is_default")]
    pub units: BTreeMap<String, Text>,
    /// An email or web address at which to ask for a higher limit.
    #[serde(skip_serializing_if = "is_default")]
    pub contact: Option<Text>,
    /// A link to your API reference.
    #[serde(skip_serializing_if = "is_default")]
    pub reference_url: Option<Text>,
    /// The environment variable from which the samples read the key, in place of `API_KEY`.
    #[serde(skip_serializing_if = "is_default")]
    pub key_variable: Option<String>,
    /// The path that the samples call. Without it, they call `me_path` or `/`.
    #[serde(skip_serializing_if = "is_default")]
    pub sample_path: Option<String>,
    /// The query parameter that lists only recent changes.
    #[serde(skip_serializing_if = "is_default")]
    pub updated_since: Option<String>,
    /// Events to suggest in place of polling.
    #[serde(skip_serializing_if = "is_default")]
    pub webhook_events: Vec<String>,
    /// A table of `size_parameter`, `default_size`, `max_size`, and perhaps `page_parameter` or `cursor_parameter`.
    #[serde(skip_serializing_if = "is_default")]
    pub pagination: Option<Pagination>,
    /// Your own errors, each with `code`, `status`, `title` and perhaps `description`.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: Vec<OwnError>,
    /// Plans to keep off the site.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden_plans: Vec<String>,
    /// Pages to drop, such as `["pagination"]`.
    #[serde(skip_serializing_if = "is_default")]
    pub omit: Vec<String>,
}

/// How the API's lists are paged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Pagination {
    /// The query parameter that sets a page's size.
    pub size_parameter: String,
    pub default_size: u32,
    pub max_size: u32,
    /// The query parameter that picks a page by its number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub page_parameter: Option<String>,
    /// The query parameter that takes the previous page's cursor.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cursor_parameter: Option<String>,
}

/// An error that the API itself answers with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct OwnError {
    pub code: String,
    pub status: u16,
    /// A few words that name the problem.
    pub title: Text,
    /// What it means, and what to do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: Option<Text>,
}
