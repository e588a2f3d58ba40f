//! Paths as text, and as reports spell them.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub fn has_any_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| has_extension(path, extension))
}

/// Its last part, as text.
pub fn name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub fn is_header(path: &Path) -> bool {
    has_any_extension(path, &["h", "hpp", "cuh"])
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Resolves `.` and `..` by the text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => drop(clean.pop()),
            _ => clean.push(part),
        }
    }
    clean
}

/// A path as reports spell it, with forward slashes on every platform.
pub fn portable(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) { text.replace('\\', "/") } else { text.into_owned() }
}

/// `path` as seen from `base`. Paths that share only the root stay absolute.
pub fn relative(path: &Path, base: &Path) -> String {
    let (path, base) = (normalize(&base.join(path)), normalize(base));
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    if !path.components().take(shared).any(|part| matches!(part, Component::Normal(_))) {
        return portable(&path);
    }
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let joined: PathBuf = up.chain(path.components().skip(shared)).collect();
    if joined.as_os_str().is_empty() { ".".to_owned() } else { portable(&joined) }
}
