//! Points a compile's paths at another copy of a folder.

use std::path::{Path, PathBuf};

use nvocc_core::Gap;

use crate::files;
use crate::parse::includes::PATH_OPTIONS;

/// What lies under `from` is read under `to`, wherever that has it.
#[derive(Clone, Debug)]
pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocation {
    /// Says so if a compile read `path` in the wrong copy, as `#include` with an absolute path does.
    pub(crate) fn escape(&self, path: &Path) -> Option<Gap> {
        if path.starts_with(&self.to) {
            return None;
        }
        let inside = path.strip_prefix(&self.from).ok()?;
        let differs = std::fs::read(self.to.join(inside)).ok()? != std::fs::read(path).ok()?;
        differs.then(|| Gap::EscapedInclude(files::portable(inside)))
    }

    /// A compiler's argument that is a path from `dir`, alone or after an option, with that path relocated.
    pub fn apply(&self, argument: &str, dir: &Path) -> Option<String> {
        let (path, moved) = self.path_in(argument, dir)?;
        Some(format!("{}{}", &argument[..argument.len() - path.len()], files::portable(&moved)))
    }

    /// Spells each `__FILE__` in preprocessed text as these arguments do, since an `assert` puts it into the kernel.
    pub fn restore(&self, text: &[u8], arguments: &[String], dir: &Path) -> Vec<u8> {
        let mut folders: Vec<(String, String)> = Vec::new();
        for (path, moved) in arguments.iter().filter_map(|argument| self.path_in(argument, dir)) {
            let folder = |path: &str| match moved.is_dir() {
                true => format!("\"{}/", path.trim_end_matches('/')),
                false => format!("\"{}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)]),
            };
            folders.push((folder(&files::portable(&moved)), folder(path)));
        }
        folders.sort_by_key(|(moved, _)| std::cmp::Reverse(moved.len()));
        let restored = |line: &[u8]| match std::str::from_utf8(line) {
            Ok(code) if !code.starts_with('#') && code.contains('"') => {
                folders.iter().fold(code.to_owned(), |code, (moved, own)| code.replace(moved, own)).into_bytes()
            }
            _ => line.to_vec(),
        };
        text.split_inclusive(|byte| *byte == b'\n').flat_map(restored).collect()
    }

    /// The path in an argument, and its place under `to`.
    fn path_in<'a>(&self, argument: &'a str, dir: &Path) -> Option<(&'a str, PathBuf)> {
        let after_option = PATH_OPTIONS.iter().find_map(|option| argument.strip_prefix(option));
        let path = match argument.split_once('=') {
            Some((_, path)) if argument.starts_with('-') => path,
            _ => after_option.or((!argument.starts_with('-')).then_some(argument)).filter(|path| !path.is_empty())?,
        };
        // A macro's value or an option's word can look like a relative path.
        if argument.starts_with('-') && after_option.is_none() && !Path::new(path).is_absolute() {
            return None;
        }
        let spelled = files::normalize(&dir.join(path));
        let from = self.from.canonicalize().ok()?;
        let real = spelled.canonicalize().ok()?;
        let inside = spelled.strip_prefix(&self.from).or_else(|_| real.strip_prefix(from)).ok()?;
        let moved = files::normalize(&self.to.join(inside));
        moved.exists().then_some((path, moved))
    }
}
