//! A whole site, rendered and checked in memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cupo_core::spec::ErrorFormat;
use cupo_core::{Code, Rules};
use rayon::prelude::*;
use serde_json::json;

use crate::facts::Facts;
use crate::layout::Layout;
use crate::links::Targets;
use crate::page::{Draft, NOT_FOUND, Page, page_name};
use crate::problem::{Problem, Problems};
use crate::sources::Sources;
use crate::templates::bounds::STACK_BYTES;
use crate::templates::{Templates, functions};

/// Its bytes depend on the compiler, so no other file depends on them and no check compares them.
pub(crate) const SIMULATOR: &str = "assets/simulator.wasm";

/// By their path from the site's root.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Html,
    /// The filled-in pages alone.
    Markdown,
}

pub struct Options<'a> {
    pub format: Format,
    /// Where the site is published, if not at the policy's `docs_url`.
    pub base_url: Option<&'a str>,
    /// `cupo-simulator`, compiled.
    pub simulator: &'a [u8],
}

pub struct Site {
    pub(crate) files: Files,
    /// The path under which it is published, with a `/` at each end.
    pub(crate) base_path: String,
    pages: usize,
}

impl Site {
    pub fn render(rules: &Rules, sources: Sources, options: &Options<'_>) -> Result<Self, Problems> {
        let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        let threads = threads.map_err(|error| Problem::in_file("the site", error))?;
        threads.install(|| Self::render_here(rules, sources, options))
    }

    fn render_here(rules: &Rules, sources: Sources, options: &Options<'_>) -> Result<Self, Problems> {
        let (language, is_html) = (rules.api().language, options.format == Format::Html);
        let base_url = options.base_url.or(rules.api().docs_url.as_deref());
        let base_url = base_url.map(|url| format!("{}/", url.trim_end_matches('/')));
        let base_path = base_url.as_ref().and_then(|url| Some(&url[url.match_indices('/').nth(2)?.0..]));
        let base_path = base_path.unwrap_or("/").to_owned();

        let Facts { mut variables, price_list, simulator_policy } = Facts::of(rules)?;
        variables["format"] = json!(if is_html { "html" } else { "markdown" });
        variables["words"] = words(&sources, &format!("theme/words.{language}.json"))?;
        variables["logo"] = json!(logo(&sources));
        let mut templates = Templates::new(Arc::new(sources), language, &variables);

        let samples = samples(&templates)?;
        let mut files = copied_files(&templates.sources, language.as_str(), is_html);
        if is_html {
            files.extend(samples.iter().map(|(name, text)| (name.clone(), text.clone().into_bytes())));
            files.insert("limits.json".into(), price_list.into());
            if let Some(policy) = simulator_policy {
                files.insert("assets/simulator.json".into(), policy.into());
                files.insert(SIMULATOR.into(), options.simulator.into());
            }
        }
        functions::add_samples(&mut templates.environment, samples);

        let mut drafts = drafts(rules, &templates)?;
        drafts.retain(|draft| is_html || draft.path != NOT_FOUND);
        let names = drafts.iter().map(|draft| draft.name.clone()).collect();
        functions::add_links(&mut templates.environment, rules.api(), names);
        let paths = drafts.iter().map(|draft| &draft.path).chain(files.keys());
        let targets = Targets(paths.cloned().chain([String::new()]).collect());
        let render = |draft: Draft| draft.render(&templates, &targets, &base_path);
        let pages = Problems::gather(drafts.into_par_iter().map(render).collect())?;
        check(rules, &pages, &templates)?;

        let count = pages.len();
        if is_html {
            Layout { templates: &templates, language, base_url: base_url.as_deref() }
                .add_pages(pages, &mut files)?;
        } else {
            let export = |page: &Page| (format!("{language}/{}.md", page.draft.name), page.exported().into());
            files.extend(pages.iter().map(export));
        }
        Ok(Self { files, base_path, pages: count })
    }

    pub fn pages(&self) -> usize {
        self.pages
    }
}

/// The theme's words: the built-in ones, and over them any that the provider's file has.
fn words(sources: &Sources, name: &str) -> Result<serde_json::Value, Problem> {
    let read = |sources: &Sources| -> Result<serde_json::Map<_, _>, Problem> {
        let words = serde_json::from_str(&sources.text(name)?);
        words.map_err(|error| Problem::at(sources.shown(name), error.line(), error.to_string()))
    };
    Ok(read(&Sources::built_in())?.into_iter().chain(read(sources)?).collect())
}

/// The provider's own, in whichever format.
fn logo(sources: &Sources) -> &str {
    let own = sources
        .published_in("theme")
        .find(|name| name.starts_with("theme/logo.") && !sources.is_built_in(name));
    own.map_or("logo.svg", |name| &name["theme/".len()..])
}

/// Only a sample whose name ends in `.jinja` is a template; one that comes out empty is left out.
fn samples(templates: &Templates) -> Result<BTreeMap<String, String>, Problems> {
    let sources = &templates.sources;
    let read = |name: &str| match name.strip_suffix(".jinja") {
        Some(plain) if sources.has(plain) => None,
        Some(plain) => Some(templates.render(name, ().into()).map(|text| (plain.to_owned(), text))),
        None => Some(sources.text(name).map(|text| (name.to_owned(), text.into_owned()))),
    };
    let samples = Problems::gather(sources.published_in("samples").filter_map(read).collect())?;
    Ok(samples.into_iter().filter(|(_, text)| !text.trim().is_empty()).collect())
}

fn copied_files(sources: &Sources, language: &str, is_html: bool) -> Files {
    let beside_pages = sources.published_in(language).filter(|name| page_name(name).is_none());
    let is_asset = |name: &&str| is_html && !name.ends_with(".html") && !name.starts_with("theme/words.");
    let assets = sources.published_in("theme").filter(is_asset);
    let copy = |name: &str, from: &str, to: &str| (name.replacen(from, to, 1), sources.bytes(name).to_vec());
    let asset = |name: &str| {
        let (path, bytes) = copy(name, "theme/", "assets/");
        // The panel has the same reset. Joined here, it costs readers no request.
        let is_base = name == "theme/base.css" && sources.is_built_in(name);
        (path, if is_base { [sources.bytes("theme/_reset.css"), b"\n", &bytes].concat() } else { bytes })
    };
    (beside_pages.map(|name| copy(name, "", "")))
        .chain(assets.map(asset))
        .chain(sources.all_in("static").map(|name| copy(name, "static/", "")))
        .collect()
}

fn drafts(rules: &Rules, templates: &Templates) -> Result<Vec<Draft>, Problems> {
    let sources = &templates.sources;
    let pages = sources.published_in(rules.api().language.as_str());
    let mut pages: Vec<(&str, &str)> =
        pages.filter_map(|source| Some((source, page_name(source)?))).collect();
    let omitted = rules.spec().docs.omit.iter().map(|name| name.trim_matches('/').trim_end_matches(".md"));
    let omitted: Vec<&str> = omitted.collect();
    let unknown = omitted.iter().filter(|name| !pages.iter().any(|(_, known)| known == *name)).map(|name| {
        let hint = cupo_core::did_you_mean(name, pages.iter().map(|&(_, known)| known));
        let hint = hint.map(|meant| format!("; did you mean \"{meant}\"?")).unwrap_or_default();
        Problem::in_file("the policy's [docs] omit", format!("there is no page \"{name}\"{hint}"))
    });
    Problems::unless_empty(unknown.collect())?;
    pages.retain(|(_, name)| !omitted.contains(name));

    let drafts = pages.par_iter().filter_map(|(source, _)| Draft::read(source, templates).transpose());
    let mut drafts = Problems::gather(drafts.collect())?;
    // A provider's `errors/index.md` replaces the built-in `errors.md`.
    drafts.sort_by_cached_key(|draft| (draft.path.clone(), sources.is_built_in(&draft.source)));
    drafts.dedup_by(|later, first| later.path == first.path && sources.is_built_in(&later.source));
    let twins = drafts.windows(2).filter(|pair| pair[0].path == pair[1].path).map(|pair| {
        let message = format!("{} is also the page /{}", sources.shown(&pair[0].source), pair[0].path);
        Problem::in_file(sources.shown(&pair[1].source), message)
    });
    Problems::unless_empty(twins.collect()).map(|()| drafts)
}

fn check(rules: &Rules, pages: &[Page], templates: &Templates) -> Result<(), Problems> {
    let by_path: HashMap<&str, &Page> = pages.iter().map(|page| (page.draft.path.as_str(), page)).collect();
    let mut problems: Vec<Problem> =
        pages.par_iter().flat_map_iter(|page| page.problems(&by_path, templates)).collect();

    // The edge's replies link to the site too.
    let api = rules.api();
    if api.docs_url.is_some() && api.error_url.is_none() && api.errors != ErrorFormat::Flat {
        let page = by_path.get(format!("{}/errors/", api.language).as_str());
        let lacks = |code: &&str| page.is_none_or(|page| !page.body.anchors.contains(*code));
        let missing: Vec<&str> = Code::ALL.iter().map(|code| code.as_str()).filter(lacks).collect();
        let file = page
            .map_or("the policy's [docs] omit".into(), |page| templates.sources.shown(&page.draft.source));
        problems.extend((!missing.is_empty()).then(|| {
            let message = format!(
                "every error's `doc_url` leads to the errors page, which would lack #{}; keep those anchors, or \
                 set `error_url` in [api]",
                missing.join(", #")
            );
            Problem::in_file(file, message)
        }));
    }
    Problems::unless_empty(problems)
}
