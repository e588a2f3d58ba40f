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

/// The manifest itself, and its table for each platform.
fn scopes<'v, 'a>(manifest: &'v DeValue<'a>) -> impl Iterator<Item = &'v DeValue<'a>> {
    let platforms = at(manifest, "target").and_then(DeValue::as_table).into_iter().flat_map(DeTable::values);
    platforms.map(|own| own.get_ref()).chain([manifest])
}

/// Cargo spells a feature in capitals with underscores in a build script's variables.
pub fn feature_key(feature: &str) -> String {
    feature.to_uppercase().replace('-', "_")
}

/// Whether the list has the feature, in either spelling.
pub fn has_feature(features: &[String], feature: &str) -> bool {
    features.iter().any(|listed| feature_key(listed) == feature_key(feature))
}

pub fn package_name(dir: &Path) -> Option<String> {
    from_manifest(dir, |manifest| Some(at(manifest, "package.name")?.as_str()?.to_owned()))
}

/// The names that a feature of the package in `dir` can have; `None` where other packages may share its config.
pub fn declared_features(dir: &Path) -> Option<Vec<String>> {
    from_manifest(dir, |manifest| {
        let tables = scopes(manifest)
            .flat_map(|scope| ["features", "dependencies", "build-dependencies"].map(|key| at(scope, key)?.as_table()));
        let names = tables.flatten().flat_map(DeTable::keys).map(|name| name.get_ref().to_string());
        at(manifest, "workspace.members").is_none().then(|| names.collect())
    })
}

/// Whether the package in `dir` can name this crate, with the `enabled` features.
pub fn depends_on(dir: &Path, name: &str, enabled: &[String]) -> bool {
    let is_on = |manifest: &DeValue<'_>| {
        let dependency = scopes(manifest).find_map(|scope| at(scope, "dependencies")?.get(name))?.get_ref();
        let is_enabled = |feature: &str| has_feature(enabled, feature);
        let features = at(manifest, "features").and_then(DeValue::as_table).into_iter().flatten();
        let lists = features.filter(|(feature, _)| is_enabled(feature.get_ref())).map(|(_, list)| list.get_ref());
        let mut implied = lists.flat_map(|list| items(Some(list))).filter_map(DeValue::as_str);
        let is_optional = at(dependency, "optional").and_then(DeValue::as_bool) == Some(true);
        let names_it = |item: &str| item.trim_start_matches("dep:").split('/').next() == Some(name);
        Some(!is_optional || is_enabled(name) || implied.any(names_it))
    };
    from_manifest(dir, is_on) == Some(true)
}

/// The folders that hold the Rust code of the package in `dir`: the usual ones, and those that its targets name.
pub(crate) fn rust_dirs(dir: &Path) -> Vec<PathBuf> {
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
