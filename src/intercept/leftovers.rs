//! Tells an output that the build skipped as up to date from one that it no longer makes.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use nvocc_engine::files;
use nvocc_engine::tools::Memo;

use super::record::Record;

type Names = HashSet<PathBuf>;

/// The files that CMake and Ninja know of today.
#[derive(Default)]
pub struct Mentions {
    by_file: Memo<PathBuf, Arc<Names>>,
}

/// The words of a text as paths, without the `../` that they start with.
fn names(text: &str) -> Names {
    let words = text.split(|c: char| c.is_whitespace() || "'`\":;=|".contains(c)).filter(|word| word.contains('.'));
    let from_first_name = |word: &str| {
        files::normalize(Path::new(word)).components().skip_while(|part| *part == Component::ParentDir).collect()
    };
    words.map(from_first_name).collect()
}

/// Recursive makes spell paths from folders that we do not know, so any end of the path counts.
fn is_among(path: &Path, names: &Names) -> bool {
    let parts: Vec<Component<'_>> = path.components().collect();
    (0..parts.len()).any(|start| names.contains(&parts[start..].iter().collect::<PathBuf>()))
}

impl Mentions {
    fn in_ninja_files(&self, top: &Path) -> Arc<Names> {
        let read = || {
            let (mut known, mut pending, mut seen) = (Names::new(), vec![top.to_owned()], HashSet::new());
            while let Some(path) = pending.pop() {
                let text = files::read_text(&path, files::MAX_DATA_BYTES).unwrap_or_default();
                for line in text.lines() {
                    let name = line.strip_prefix("subninja ").or_else(|| line.strip_prefix("include "));
                    let named = name.map(|name| top.with_file_name("").join(name.trim()));
                    pending.extend(named.filter(|path| seen.insert(path.clone())));
                }
                known.extend(names(&text));
            }
            Arc::new(known)
        };
        self.by_file.get(top.to_owned(), read)
    }

    fn in_file(&self, path: &Path) -> Arc<Names> {
        let read = || Arc::new(names(&files::read_text(path, files::MAX_DATA_BYTES).unwrap_or_default()));
        self.by_file.get(path.to_owned(), read)
    }

    /// `None` where there is nothing to ask.
    fn knows(&self, record: &Record, path: &Path) -> Option<bool> {
        let ninja = record.call.cwd.join("build.ninja");
        if ninja.exists() {
            return Some(is_among(path, &self.in_ninja_files(&ninja)));
        }
        let is_cmake_target = |dir: &&Path| files::has_extension(dir, "dir") && dir.join("build.make").exists();
        let target = record.output.path.ancestors().find(is_cmake_target)?;
        let top = target.ancestors().find(|dir| dir.join("CMakeCache.txt").exists())?;
        let is_target = is_among(target, &self.in_file(&top.join("CMakeFiles/TargetDirectories.txt")));
        Some(is_target && is_among(path, &self.in_file(&target.join("build.make"))))
    }

    pub fn is_read_by_rustc(&self, used: &Used, path: &Path) -> bool {
        used.dependency_files.iter().any(|list| is_among(path, &self.in_file(list)))
    }

    /// The output or source by which the build knows a call that it has just made.
    pub fn name_of(&self, record: &Record) -> Option<PathBuf> {
        if !record.call.is_incremental {
            return None;
        }
        let mut paths = [&record.output.path].into_iter().chain(record.sources.iter().map(|source| &source.path));
        paths.find(|path| self.knows(record, path) == Some(true)).cloned()
    }

    /// Whether the build still wants an older call; `None` where that cannot be told.
    pub fn still_wants(&self, record: &Record) -> Option<bool> {
        self.knows(record, record.known_as.as_ref()?)
    }
}

/// What cargo's messages show that a package takes from its build script.
#[derive(Clone, Default)]
pub struct Used {
    /// rustc's lists of the files that it read.
    pub dependency_files: Vec<PathBuf>,
}
