//! Follows the options files that nvcc's flags name.

use std::path::{Path, PathBuf};

use crate::engine::files;

pub struct OptionsFile {
    pub path: PathBuf,
    /// Empty if it cannot be read, which nvcc then reports.
    pub content: String,
}

/// The options files that the flags name, and those that they name in turn.
pub fn options_files(root: &Path, args: &[String], variables: &[String]) -> Vec<OptionsFile> {
    let split = |text: &str| shlex::split(text).unwrap_or_default();
    let mut words: Vec<String> = args.iter().cloned().chain(variables.iter().flat_map(|flags| split(flags))).collect();
    let (mut found, mut at) = (Vec::<OptionsFile>::new(), 0);
    while let Some(word) = words.get(at).cloned() {
        at += 1;
        let Some((_, rest)) = word.split_once("-optf").or_else(|| word.split_once("--options-file")) else { continue };
        let names = if rest.is_empty() {
            words.get(at).cloned().unwrap_or_default()
        } else {
            rest.trim_start_matches(['=', ',', ' ']).to_owned()
        };
        for path in names.split(',').map(|name| root.join(name)) {
            if found.iter().all(|file| file.path != path) {
                let content = files::read_text(&path, files::MAX_SETTINGS_BYTES).unwrap_or_default();
                words.extend(split(&content));
                found.push(OptionsFile { path, content });
            }
        }
    }
    found
}
