//! Tells the sources that stand alone from those that another includes.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::files;
use crate::parse::cpp::tokens::without_comments;

/// Follows `#include` lines by their text, directly and through headers. The compile shows whether it was right.
pub struct Inclusion {
    dirs: Vec<PathBuf>,
    direct: HashMap<PathBuf, Vec<PathBuf>>,
}

pub struct Sorted {
    pub alone: Vec<PathBuf>,
    /// Each with the source that leads to it, which stands alone.
    pub included: Vec<(PathBuf, PathBuf)>,
}

impl Inclusion {
    pub fn new(include_dirs: Vec<PathBuf>) -> Self {
        Self { dirs: include_dirs, direct: HashMap::new() }
    }

    /// `sources` are those that may be compiled. Any other file that includes one of them does not count.
    pub fn sort(&mut self, sources: &[PathBuf]) -> Sorted {
        let reach: Vec<BTreeSet<PathBuf>> = sources.iter().map(|source| self.reach(source)).collect();
        let includes = |outer: usize, inner: usize| outer != inner && reach[outer].contains(&sources[inner]);
        // Of sources that include each other, the first stands alone.
        let outranks =
            |outer: usize, inner: usize| includes(outer, inner) && (outer < inner || !includes(inner, outer));
        let all = 0..sources.len();
        let (alone, inner): (Vec<usize>, Vec<usize>) =
            all.clone().partition(|own| !all.clone().any(|other| outranks(other, *own)));
        let mut included = Vec::new();
        for own in inner {
            let outers = alone.iter().filter(|outer| includes(**outer, own));
            included.extend(outers.map(|outer| (sources[own].clone(), sources[*outer].clone())));
        }
        Sorted { alone: alone.into_iter().map(|index| sources[index].clone()).collect(), included }
    }

    /// What [`Self::reach`] gives if the file has this text.
    pub(crate) fn reach_of_text(&mut self, path: &Path, text: &str) -> BTreeSet<PathBuf> {
        self.direct.insert(path.to_owned(), files_named_in(text, path, &self.dirs));
        self.reach(path)
    }

    /// All that a file includes, directly or not.
    pub fn reach(&mut self, source: &Path) -> BTreeSet<PathBuf> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![source.to_owned()];
        while let Some(path) = pending.pop() {
            let direct = self.direct.entry(path).or_insert_with_key(|path| included_files(path, &self.dirs));
            pending.extend(direct.iter().filter(|found| reached.insert((*found).clone())).cloned());
        }
        reached
    }
}

fn included_files(path: &Path, include_dirs: &[PathBuf]) -> Vec<PathBuf> {
    files_named_in(&files::text_or_empty(path), path, include_dirs)
}

fn files_named_in(text: &str, path: &Path, include_dirs: &[PathBuf]) -> Vec<PathBuf> {
    let resolve = |name: &str| {
        let dirs = path.parent().into_iter().chain(include_dirs.iter().map(PathBuf::as_path));
        dirs.map(|dir| files::normalize(&dir.join(name))).find(|found| found.is_file() && found != path)
    };
    included_names(&without_comments(text)).into_iter().filter_map(resolve).collect()
}

/// The names in `#include` lines, outside `#if 0`.
fn included_names(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut dead_depth = 0usize;
    for directive in code.lines().filter_map(|line| line.trim_start().strip_prefix('#')).map(str::trim_start) {
        if directive.starts_with("if") && (dead_depth > 0 || directive.split_whitespace().take(2).eq(["if", "0"])) {
            dead_depth += 1;
        } else if directive.starts_with("endif") || dead_depth == 1 && directive.starts_with("el") {
            dead_depth = dead_depth.saturating_sub(1);
        } else if let (0, Some(rest)) = (dead_depth, directive.strip_prefix("include")) {
            names.extend(rest.split(['"', '<', '>']).nth(1));
        }
    }
    names
}
