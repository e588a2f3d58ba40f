//! The headers that NVRTC may read for a source. It does not say, so this follows every `#include`, in dead code too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::files;
use crate::parse::cpp::tokens::without_comments;
use crate::parse::includes;

#[derive(Default)]
pub struct Headers {
    /// As spelled from the compile's folder.
    pub files: BTreeSet<String>,
    /// Those outside the toolkit, with their text.
    pub own: Vec<(String, String)>,
    /// One of those includes a file that only preprocessing can name.
    pub is_partial: bool,
}

pub struct Places<'a> {
    /// The compile's folder, which the others start from.
    pub dir: &'a Path,
    pub own: &'a [&'a str],
    /// Their headers change only with the toolkit, so what those include is not followed.
    pub toolkit: &'a [&'a str],
}

/// `beside` is the source's folder, and `forced` are included before it. A macro among the `options` can name a header.
pub fn follow(source: &str, beside: &Path, forced: &[&str], options: &str, places: &Places<'_>) -> Headers {
    let mut headers = Headers::default();
    let mut seen = BTreeSet::new();
    let mut candidates = headers.candidates(source, beside, places);
    candidates.extend(header_words(options).flat_map(|name| spellings(name, beside, places)));
    for name in forced {
        candidates.extend(spellings(name, beside, places));
    }
    while let Some((candidate, is_own)) = candidates.pop() {
        let (path, name) = (places.dir.join(&candidate), files::portable(&candidate));
        // By its real path, since `a/../a/h.h` can grow for ever.
        if !path.is_file() || !seen.insert(files::real(&path)) {
            continue;
        }
        headers.files.insert(name.clone());
        if is_own && let Ok(text) = files::read_text(&path, files::MAX_DATA_BYTES) {
            candidates.extend(headers.candidates(&text, candidate.parent().unwrap_or(Path::new("")), places));
            headers.own.push((name, text));
        }
    }
    headers
}

impl Headers {
    fn candidates(&mut self, text: &str, beside: &Path, places: &Places<'_>) -> Vec<(PathBuf, bool)> {
        let code = without_comments(text);
        let found = includes::scan(code.as_bytes());
        self.is_partial |= found.computed;
        let in_macros = code.lines().filter(|line| found.computed || line.contains("define")).flat_map(header_words);
        let names = found.quoted.iter().chain(&found.angled).map(String::as_str).chain(in_macros);
        names.flat_map(|name| spellings(name, beside, places)).collect()
    }
}

/// What `#include MACRO` could come to.
fn header_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"<>(),=".contains(c));
    words.filter(|word| files::is_header(Path::new(word)))
}

/// Each place where the name could lead, and whether that is outside the toolkit.
fn spellings(name: &str, beside: &Path, places: &Places<'_>) -> Vec<(PathBuf, bool)> {
    let own = places.own.iter().map(Path::new).chain([beside]).map(|dir| (dir.join(name), true));
    own.chain(places.toolkit.iter().map(|dir| (Path::new(dir).join(name), false))).collect()
}

#[test]
fn a_header_that_a_macro_names_is_followed() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["by_text.h", "by_option.h", "unnamed.h"] {
        files::write(&dir.path().join(name), b"").unwrap();
    }
    let places = Places { dir: dir.path(), own: &[], toolkit: &[] };
    let source = "#define A \"by_text.h\"\n#include A\n#include B";
    let headers = follow(source, Path::new(""), &[], "-DB=<by_option.h>", &places);
    assert_eq!(Vec::from_iter(headers.files), ["by_option.h", "by_text.h"]);
}
