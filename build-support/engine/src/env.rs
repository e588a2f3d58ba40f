//! The one reader of the environment, so that the helper can tell cargo what it depends on.
#![allow(clippy::disallowed_methods)]

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

static READ: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());

/// A variable that can change the result. Empty counts as unset.
pub fn var(name: &'static str) -> Option<String> {
    READ.lock().unwrap_or_else(PoisonError::into_inner).insert(name);
    unwatched(name)
}

/// A variable that cargo tracks itself, or that cannot change the result.
pub fn unwatched(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Like [`unwatched`], for a path, which need not be Unicode.
pub fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A list such as `PATH`.
pub fn paths(name: &str) -> Vec<PathBuf> {
    path(name).map(|list| std::env::split_paths(&list).collect()).unwrap_or_default()
}

/// The cargo features of the crate being built, as cargo spells them in variable names.
pub fn cargo_features() -> Vec<String> {
    std::env::vars_os()
        .filter_map(|(name, _)| Some(name.to_str()?.strip_prefix("CARGO_FEATURE_")?.to_owned()))
        .collect()
}

/// Every variable that [`var`] was asked for.
pub fn watched() -> BTreeSet<&'static str> {
    READ.lock().unwrap_or_else(PoisonError::into_inner).clone()
}
