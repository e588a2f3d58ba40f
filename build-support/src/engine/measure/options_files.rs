//! Follows the options files that nvcc's flags name.

use std::path::{Path, PathBuf};

use crate::engine::files;

/// The contents of the options files that the flags name, and of those that they name in turn.
pub fn options_files(root: &Path, args: &[String], variables: &[String]) -> Vec<String> {
    options_file_paths(root, args, variables)
        .iter()
        .map(|path| files::read_text(path, files::MAX_SETTINGS_BYTES).unwrap_or_default())
        .collect()
}

pub fn options_file_paths(root: &Path, args: &[String], variables: &[String]) -> Vec<PathBuf> {
    let split = |text: &str| shlex::split(text).unwrap_or_default();
    let mut words: Vec<String> = args.iter().cloned().chain(variables.iter().flat_map(|flags| split(flags))).collect();
    let (mut paths, mut at) = (Vec::new(), 0);
    while let Some(word) = words.get(at).cloned() {
        at += 1;
        let Some((_, rest)) = word.split_once("-optf").or_else(|| word.split_once("--options-file")) else { continue };
        let names = if rest.is_empty() {
            words.get(at).cloned().unwrap_or_default()
        } else {
            rest.trim_start_matches(['=', ',', ' ']).to_owned()
        };
        for path in names.split(',').map(|name| root.join(name)) {
            if !paths.contains(&path) {
                words.extend(split(&files::read_text(&path, files::MAX_SETTINGS_BYTES).unwrap_or_default()));
                paths.push(path);
            }
        }
    }
    paths
}
