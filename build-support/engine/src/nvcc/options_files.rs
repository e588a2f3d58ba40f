//! Follows the files of options that nvcc and its tools read.

use std::path::{Path, PathBuf};

use super::{CommandLine, Role};
use crate::files;

/// More than this many can only be files that name each other.
const MAX_FILES: usize = 256;

#[derive(Clone, Debug)]
pub struct OptionsFile {
    pub path: PathBuf,
    pub content: String,
}

/// The words of each file in `names`; `None` if one cannot be read, which its reader then reports.
fn read(dir: &Path, names: &str, found: &mut Vec<OptionsFile>) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for name in names.split(',') {
        if found.len() >= MAX_FILES {
            return None;
        }
        let path = dir.join(name);
        let content = files::read_text(&path, files::MAX_SETTINGS_BYTES).ok()?;
        words.extend(shlex::split(&content)?);
        found.push(OptionsFile { path, content });
    }
    Some(words)
}

impl CommandLine {
    /// With each options file's content in its place, and those files. Paths start at `dir`.
    pub fn inlined(mut self, dir: &Path) -> (Self, Vec<OptionsFile>) {
        let mut found = Vec::new();
        let mut at = 0;
        while let Some(argument) = self.0.get(at) {
            let names = if argument.role == Role::OptionsFile { argument.value.as_deref() } else { None };
            match names.and_then(|names| read(dir, names, &mut found)) {
                Some(words) => drop(self.0.splice(at..=at, Self::parse(words).0)),
                None => at += 1,
            }
        }
        (self, found)
    }
}

/// The same for a step's arguments: ptxas and nvlink read `--options-file`, and host compilers `@file`.
pub fn inline_tool_options(arguments: &mut Vec<String>, dir: &Path, found: &mut Vec<OptionsFile>) {
    let mut at = 0;
    while let Some(word) = arguments.get(at) {
        let (length, names) = match word.split_once('=') {
            Some(("-optf" | "--options-file", names)) => (1, Some(names)),
            _ if word == "-optf" || word == "--options-file" => (2, arguments.get(at + 1).map(String::as_str)),
            _ => (1, word.strip_prefix('@')),
        };
        match names.and_then(|names| read(dir, names, found)) {
            Some(words) => drop(arguments.splice(at..at + length, words)),
            None => at += 1,
        }
    }
}
