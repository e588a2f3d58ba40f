//! Reads what a `Cargo.toml` says, where cargo cannot be asked.

use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use crate::files::{self, MAX_SETTINGS_BYTES};

fn from_manifest<T>(dir: &Path, pick: impl FnOnce(&DeValue<'_>) -> Option<T>) -> Option<T> {
    let text = files::read_text(&dir.join("Cargo.toml"), MAX_SETTINGS_BYTES).ok()?;
    pick(&DeValue::Table(DeTable::parse(&text).ok()?.into_inner()))
}

/// `keys` are joined by dots.
fn at<'v, 'a>(value: &'v DeValue<'a>, keys: &str) -> Option<&'v DeValue<'a>> {
    keys.split('.').try_fold(value, |value, key| Some(value.get(key)?.get_ref()))
}

fn items<'v, 'a>(list: Option<&'v DeValue<'a>>) -> impl Iterator<Item = &'v DeValue<'a>> {
    list.and_then(DeValue::as_array).into_iter().flatten().map(|item| item.get_ref())
}

pub fn package_name(dir: &Path) -> Option<String> {
    from_manifest(dir, |manifest| Some(at(manifest, "package.name")?.as_str()?.to_owned()))
}

/// The names that a feature of the package in `dir` can have; `None` where other packages may share its config.
pub fn declared_features(dir: &Path) -> Option<Vec<String>> {
    from_manifest(dir, |manifest| {
        let platforms = at(manifest, "target").and_then(DeValue::as_table).into_iter().flat_map(DeTable::values);
        let scopes = platforms.map(|own| own.get_ref()).chain([manifest]);
        let tables = scopes
            .flat_map(|scope| ["features", "dependencies", "build-dependencies"].map(|key| at(scope, key)?.as_table()));
        let names = tables.flatten().flat_map(DeTable::keys).map(|name| name.get_ref().to_string());
        at(manifest, "workspace.members").is_none().then(|| names.collect())
    })
}

/// The folders that hold the Rust code of the package in `dir`: the usual ones, and those that its targets name.
pub fn rust_dirs(dir: &Path) -> Vec<PathBuf> {
    let of_manifest = |manifest: &DeValue<'_>| {
        let others = ["bin", "example", "test", "bench"].into_iter().flat_map(|kind| items(at(manifest, kind)));
        let paths = at(manifest, "lib").into_iter().chain(others).filter_map(|target| at(target, "path")?.as_str());
        let named = paths.map(|path| files::normalize(&dir.join(path).with_file_name("")));
        Some(named.chain(["src", "examples", "tests", "benches"].map(|name| dir.join(name))).collect())
    };
    from_manifest(dir, of_manifest).unwrap_or_default()
}

/// The root of the workspace that the package in `dir` belongs to; itself if it stands alone.
pub fn workspace_root(dir: &Path) -> PathBuf {
    let named = from_manifest(dir, |manifest| Some(dir.join(at(manifest, "package.workspace")?.as_str()?)));
    let claims = |root: &&Path| {
        let excludes = |manifest: &DeValue<'_>| {
            let mut paths = items(at(at(manifest, "workspace")?, "exclude")).filter_map(DeValue::as_str);
            Some(paths.any(|path| dir.starts_with(files::normalize(&root.join(path)))))
        };
        from_manifest(root, excludes) == Some(false)
    };
    files::normalize(named.as_deref().or_else(|| dir.ancestors().find(claims)).unwrap_or(dir))
}
