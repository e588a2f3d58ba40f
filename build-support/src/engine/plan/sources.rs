//! Finds source files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::bail;
use crate::engine::config::{Config, FilePattern};
use crate::engine::error::Result;
use crate::engine::files;

/// Whether a folder holds the project's own files, not build output or another package.
pub fn is_project_folder(dir: &Path) -> bool {
    let is_target = dir.file_name().is_some_and(|name| name == "target") && dir.with_file_name("Cargo.toml").exists();
    !files::is_hidden(dir)
        && !is_target
        && !["Cargo.toml", "CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg"].iter().any(|mark| dir.join(mark).exists())
}

pub fn cuda_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = files::walk(dir, &is_project_folder)?;
    found.retain(|path| files::has_extension(path, "cu") && !files::is_hidden(path));
    Ok(found)
}

/// The sources that stand alone, and those that another includes, directly or through a header.
pub struct Sorted {
    pub alone: Vec<PathBuf>,
    /// Each with the source that leads to it.
    pub included: Vec<(PathBuf, PathBuf)>,
}

pub fn sort_out_included(sources: Vec<PathBuf>, include_dirs: &[PathBuf]) -> Sorted {
    let mut included = HashMap::new();
    let mut read: HashSet<_> = sources.iter().cloned().collect();
    let mut pending: Vec<_> = sources.iter().map(|source| (source.clone(), source.clone())).collect();
    while let Some((path, source)) = pending.pop() {
        let Ok(text) = files::read_text(&path, files::MAX_DATA_BYTES) else { continue };
        for name in included_names(&text) {
            let dirs = path.parent().into_iter().chain(include_dirs.iter().map(PathBuf::as_path));
            let Some(found) =
                dirs.map(|dir| files::normalize(&dir.join(name))).find(|found| found.is_file() && *found != path)
            else {
                continue;
            };
            if read.insert(found.clone()) {
                pending.push((found.clone(), source.clone()));
            }
            included.insert(found, source.clone());
        }
    }
    let (inner, alone): (Vec<_>, _) = sources.into_iter().partition(|path| included.contains_key(path));
    Sorted { alone, included: inner.into_iter().map(|path| (path.clone(), included[&path].clone())).collect() }
}

/// The names in `#include` lines, outside comments and `#if 0`.
fn included_names(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let (mut in_comment, mut dead_depth) = (false, 0usize);
    for line in text.lines() {
        if let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start).filter(|_| !in_comment) {
            if directive.starts_with("if") && (dead_depth > 0 || directive.split_whitespace().take(2).eq(["if", "0"])) {
                dead_depth += 1;
            } else if directive.starts_with("endif") || dead_depth == 1 && directive.starts_with("el") {
                dead_depth = dead_depth.saturating_sub(1);
            } else if let (0, Some(rest)) = (dead_depth, directive.strip_prefix("include")) {
                names.extend(rest.split(['"', '<', '>']).nth(1));
            }
        }
        if line.contains('*') {
            let code = if in_comment { line } else { line.split("//").next().unwrap_or(line) };
            in_comment = match (code.rfind("/*"), code.rfind("*/")) {
                (None, None) => in_comment,
                (opened, closed) => opened > closed,
            };
        }
    }
    names
}

/// The files that the patterns name. Under a workspace's config, another package's files are left to it.
pub(super) fn expand(
    config: &Config,
    package_dir: &Path,
    patterns: &[FilePattern],
    dirs: &mut Vec<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for pattern in patterns {
        let (literal, base) =
            (files::normalize(&config.dir.join(&pattern.text)), files::normalize(&config.dir.join(pattern.base())));
        let before = found.len();
        if literal.is_file() {
            found.push(literal);
        } else if base.is_dir() {
            let enter = |dir: &Path| {
                is_project_folder(dir)
                    || config.dir != package_dir && dir.join("Cargo.toml").exists() && !files::is_hidden(dir)
            };
            let wanted = |path: &PathBuf| {
                let spelled = if Path::new(&pattern.text).is_absolute() {
                    files::portable(path)
                } else {
                    files::relative(path, &config.dir)
                };
                let by_name = pattern.matches_file(&spelled) && !pattern.text.ends_with('*') && !files::is_header(path);
                !files::is_hidden(path) && (by_name || files::has_extension(path, "cu") && pattern.matches(&spelled))
            };
            found.extend(files::walk(&base, &enter)?.into_iter().filter(wanted));
            dirs.push(base);
        }
        if found.len() == before {
            bail!(
                "{}: `{}` matches no source file in {}; correct the pattern or remove it",
                config.place(pattern.line),
                pattern.text,
                config.dir.display()
            );
        }
    }
    if config.dir != package_dir {
        let owner = |path: &Path| {
            path.ancestors()
                .take_while(|dir| *dir != config.dir)
                .find(|dir| dir.join("Cargo.toml").is_file())
                .map(Path::to_owned)
        };
        found.retain(|path| owner(path).is_none_or(|owner| owner == package_dir));
    }
    Ok(found)
}
