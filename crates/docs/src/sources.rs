//! The built-in docs-src, with a provider's own files laid over it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cupo_core::spec::Language;
use include_dir::{Dir, DirEntry, include_dir};
use rayon::prelude::*;
use unicode_normalization::{UnicodeNormalization, is_nfc};
use walkdir::WalkDir;

use crate::problem::{Problem, Problems, line_of};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../docs-src");

const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_FILE_BYTES: u64 = 100 << 20;
/// The whole site is held in memory until it is known to be sound.
const MAX_FOLDER_BYTES: u64 = 1 << 30;
/// Files and folders. Links between folders can make a few of them countless.
const MAX_ENTRIES: usize = 100_000;

/// Files by their name under docs-src, with `/` between folders.
pub struct Sources {
    files: BTreeMap<String, Source>,
}

struct Source {
    bytes: Cow<'static, [u8]>,
    /// `None` for a built-in file.
    path: Option<PathBuf>,
}

impl Sources {
    pub fn built_in() -> Self {
        let mut files = BTreeMap::new();
        let mut entries: Vec<&DirEntry> = BUILT_IN.entries().iter().collect();
        while let Some(entry) = entries.pop() {
            match entry {
                DirEntry::Dir(folder) => entries.extend(folder.entries()),
                DirEntry::File(file) => {
                    files.insert(name_of(file.path()), Source { bytes: file.contents().into(), path: None });
                }
            }
        }
        Self { files }
    }

    /// The built-in files, and over them those in `folder`.
    pub fn with_folder(folder: &Path) -> Result<Self, Problems> {
        if !folder.is_dir() {
            return Err(Problem::in_file(folder, "this is not a folder").into());
        }
        let paths = Problems::gather(Self::paths_in(folder))?;
        if paths.par_iter().flat_map(|path| path.metadata()).map(|file| file.len()).sum::<u64>()
            > MAX_FOLDER_BYTES
        {
            let message = format!("this folder holds more than {} GiB", MAX_FOLDER_BYTES >> 30);
            return Err(Problem::in_file(folder, message).into());
        }
        let read = |path: PathBuf| {
            let bytes = read_file(&path).map_err(|error| Problem::in_file(&path, error))?;
            let name = name_of(path.strip_prefix(folder).unwrap_or(&path));
            Ok((name, Source { bytes: bytes.into(), path: Some(path) }))
        };
        let mut sources = Self::built_in();
        sources.files.extend(Problems::gather(paths.into_par_iter().map(read).collect())?);
        Ok(sources)
    }

    /// The files in `folder`, less hidden ones and editors' backups.
    pub fn paths_in(folder: &Path) -> Vec<Result<PathBuf, Problem>> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with(['.', '#']) || name.ends_with('~'))
        };
        let path_of = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
            Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
            Err(error) => Some(Err(Problem::in_file(error.path().unwrap_or(folder), &error))),
        };
        let mut entries = WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_wanted);
        let mut paths = Vec::from_iter(entries.by_ref().take(1 + MAX_ENTRIES).filter_map(path_of));
        let too_many = format!("this folder holds more than {MAX_ENTRIES} files and folders");
        paths.extend(entries.next().map(|_| Err(Problem::in_file(folder, too_many))));
        paths
    }

    /// Writes what a provider is likely to edit into `folder`, and keeps any file that is already there.
    /// The rest of the theme stays built in, so that it follows the program's version.
    pub fn hand_out(folder: &Path, language: Language) -> io::Result<()> {
        let starts = [&format!("{language}/"), "samples/", "theme/colors.css", "theme/logo.svg"];
        let is_handed = |name: &str| starts.iter().any(|start| name.starts_with(start));
        for (name, source) in Self::built_in().files.iter().filter(|(name, _)| is_handed(name)) {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => file?.write_all(&source.bytes)?,
            }
        }
        Ok(())
    }

    /// The provider's pages that a site in `language` leaves out. An untouched copy of a built-in one is no loss.
    pub fn stray_pages(&self, language: Language) -> Vec<Problem> {
        let built_in = Self::built_in();
        let is_read = |name: &str| {
            let folder = name.split_once('/').map_or("", |(folder, _)| folder);
            [language.as_str(), "static", "samples", "theme"].contains(&folder)
                || name.split('/').any(|part| part.starts_with('_'))
        };
        let is_copy = |name: &str| built_in.has(name) && built_in.text(name) == self.text(name);
        let message = format!(
            "this page is left out: the site's language is \"{language}\", so its pages go in {language}/"
        );
        (self.files.keys())
            .filter(|name| markdown_stem(name).is_some() && !is_read(name) && !is_copy(name))
            .map(|name| Problem::in_file(self.shown(name), &message))
            .collect()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    pub(crate) fn is_built_in(&self, name: &str) -> bool {
        self.files.get(name).is_some_and(|source| source.path.is_none())
    }

    /// The names under `folder`, less partials: a file or folder whose name starts with `_`.
    pub(crate) fn published_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        self.all_in(folder).filter(|name| !name.contains("/_"))
    }

    pub(crate) fn all_in(&self, folder: &str) -> impl Iterator<Item = &str> {
        let start = format!("{folder}/");
        let names = self.files.range(start.clone()..).map(|(name, _)| name.as_str());
        names.take_while(move |name| name.starts_with(&start))
    }

    pub(crate) fn bytes(&self, name: &str) -> &[u8] {
        self.files.get(name).map_or(&[], |source| &source.bytes)
    }

    /// The same text, whichever system saved it.
    pub(crate) fn text(&self, name: &str) -> Result<Cow<'_, str>, Problem> {
        let bytes = self.bytes(name);
        if bytes.len() > MAX_TEXT_BYTES {
            let message = format!("this is larger than {} MiB; split it", MAX_TEXT_BYTES >> 20);
            return Err(Problem::in_file(self.shown(name), message));
        }
        let fault = |offset, cause| Problem::at(self.shown(name), line_of(bytes, offset), cause);
        let text = str::from_utf8(bytes)
            .map_err(|error| fault(error.valid_up_to(), "this is not UTF-8; save it as UTF-8"))?;
        if let Some(offset) = text.find('\0') {
            return Err(fault(offset, "this holds a NUL byte, as UTF-16 does; remove it, or save as UTF-8"));
        }
        let mut text = Cow::from(text.trim_start_matches('\u{feff}'));
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        if markdown_stem(name).is_some() && text.contains("#\u{a0}") {
            text = text.split_inclusive('\n').map(with_plain_heading).collect::<String>().into();
        }
        Ok(if is_nfc(&text) { text } else { text.nfc().collect::<String>().into() })
    }

    /// What a message calls the file.
    pub(crate) fn shown(&self, name: &str) -> String {
        match self.files.get(name).and_then(|source| source.path.as_ref()) {
            Some(path) => path.display().to_string(),
            None => format!("(built in) {name}"),
        }
    }
}

/// Where `#` is typed with Alt, the space after it often comes out as one that Markdown does not know.
fn with_plain_heading(line: &str) -> Cow<'_, str> {
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with('\u{a0}');
    if is_heading { line.replacen('\u{a0}', " ", 1).into() } else { line.into() }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if path.metadata()?.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("this is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    fs::read(path)
}

/// Composed, as links are typed: macOS stores an accent apart from its letter.
fn name_of(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/").nfc().collect()
}

/// A name without its extension, if that is Markdown's.
pub(crate) fn markdown_stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["md", "markdown"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}
