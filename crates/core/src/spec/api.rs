//! The `[api]` table.

use serde::{Deserialize, Serialize};

use super::Language;
use super::scalar::{OneOrMore, keywords};

/// What the API is called, and how cupo speaks for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// What the site calls your API.
    pub name: String,
    /// Where customers call your API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// Where the site is. Errors link to `DOCS_URL/LANGUAGE/errors#CODE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub docs_url: Option<String>,
    /// Your own link for errors, with `{code}` and perhaps `{language}` in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_url: Option<String>,
    /// The default language of messages and the site: `"es"`, `"en"`, `"pt"` or one that you add. See
    /// docs/guides/publishing-docs.md#add-a-language.
    pub language: Language,
    /// All the languages, up to 30. See docs/guides/publishing-docs.md#publish-in-several-languages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub languages: Vec<Language>,
    /// The shape of error bodies. See docs/contract.md#cupos-own-replies.
    pub errors: ErrorFormat,
    /// The styles of rate-limit headers to send. See docs/contract.md#other-styles.
    pub headers: Vec<HeaderStyle>,
    /// Whether to refuse calls, or only report them. See docs/guides/protect/rollout.md#observe-live-traffic.
    pub mode: Mode,
    /// The path that tells callers their limits. See docs/contract.md#the-me-reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub me_path: Option<String>,
    /// Whether your API answers `me_path`.
    pub forward_me: bool,
    /// The header that carries the key in place of `Authorization`, or a list of up to 8. See docs/contract.md#keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_header: Option<OneOrMore>,
    /// What new secrets start with in place of `cupo_`: up to 32 letters, digits, `_`, `-` and `.`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_prefix: Option<String>,
    /// Whether your API receives the secret.
    pub forward_key: bool,
    /// How many proxies are in front of cupo. It is required to count by address. See
    /// docs/guides/production/deploying.md#run-behind-a-load-balancer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_hops: Option<u32>,
    /// The origins whose scripts may read cupo's replies and headers, or `["*"]`.
    pub cors_origins: Vec<String>,
    /// `Cache-Control` for authenticated replies that have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_control: Option<String>,
    /// Whether to log each refusal.
    pub log_refusals: bool,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            name: "API".into(),
            base_url: None,
            docs_url: None,
            error_url: None,
            language: Language::Es,
            languages: Vec::new(),
            errors: ErrorFormat::Envelope,
            headers: vec![HeaderStyle::Ietf06],
            mode: Mode::Enforce,
            me_path: None,
            forward_me: false,
            key_header: None,
            key_prefix: None,
            forward_key: false,
            trusted_hops: None,
            cors_origins: Vec::new(),
            cache_control: None,
            log_refusals: false,
        }
    }
}

impl Api {
    /// `error_url`, filled in.
    pub fn error_url_of(&self, code: &str, language: Language) -> Option<String> {
        Some(self.error_url.as_ref()?.replace("{code}", code).replace("{language}", language.as_str()))
    }

    /// Those that are listed, or else the default alone.
    pub fn languages(&self) -> &[Language] {
        if self.languages.is_empty() { std::slice::from_ref(&self.language) } else { &self.languages }
    }

    /// Each header that carries a key, as the policy spells it, and what comes before the key in it.
    pub fn key_places(&self) -> Vec<(&str, &'static str)> {
        let names = self.key_header.as_ref().map(|names| Vec::from_iter(names.0.iter().map(String::as_str)));
        let prefix = |name: &str| if name.eq_ignore_ascii_case("authorization") { "Bearer " } else { "" };
        names.unwrap_or(vec!["Authorization"]).into_iter().map(|name| (name, prefix(name))).collect()
    }

    pub fn key_prefix(&self) -> &str {
        self.key_prefix.as_deref().unwrap_or(crate::SECRET_PREFIX)
    }
}

keywords!(ErrorFormat {
    /// `{"error": {"type", "code", "message", "request_id", "doc_url"}}`
    Envelope = "envelope",
    /// `{"error": "<code>"}`, and in a 429 also `limit`.
    Flat = "flat",
    /// RFC 9457.
    Problem = "problem",
});

keywords!(HeaderStyle {
    /// `RateLimit-Limit`, `RateLimit-Remaining` and `RateLimit-Reset`: version 06 of the IETF draft.
    Ietf06 = "ietf-06",
    /// `RateLimit` and `RateLimit-Policy`: version 10 of the draft.
    Ietf10 = "ietf-10",
    /// `X-RateLimit-*`, with the reset as a Unix time.
    Github = "github",
});

keywords!(Mode { Enforce = "enforce", Observe = "observe" });
