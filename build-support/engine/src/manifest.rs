//! Reads what a `Cargo.toml` says, where cargo cannot be asked.

use std::path::{Path, PathBuf};

use toml::de::DeTable;

use crate::files::{self, MAX_SETTINGS_BYTES};

fn from_manifest<T>(dir: &Path, pick: impl FnOnce(&DeTable<'_>) -> Option<T>) -> Option<T> {
    let text = files::read_text(&dir.join("Cargo.toml"), MAX_SETTINGS_BYTES).ok()?;
    pick(DeTable::parse(&text).ok()?.get_ref())
}

pub fn package_name(dir: &Path) -> Option<String> {
    from_manifest(dir, |manifest| Some(manifest.get("package")?.get_ref().get("name")?.get_ref().as_str()?.to_owned()))
}

/// The names that a feature of the package in `dir` can have; `None` where other packages may share its config.
pub fn declared_features(dir: &Path) -> Option<Vec<String>> {
    from_manifest(dir, |manifest| {
        let has_members =
            manifest.get("workspace").is_some_and(|workspace| workspace.get_ref().get("members").is_some());
        let platforms = manifest.get("target").and_then(|targets| targets.get_ref().as_table());
        let scopes =
            platforms.into_iter().flat_map(|targets| targets.values()).filter_map(|own| own.get_ref().as_table());
        let tables = scopes.chain([manifest]).flat_map(|scope| {
            ["features", "dependencies", "build-dependencies"].map(|key| scope.get(key)?.get_ref().as_table())
        });
        let names = tables.flatten().flat_map(|table| table.keys()).map(|name| name.get_ref().to_string());
        (!has_members).then(|| names.collect())
    })
}

/// The folders that hold the Rust code of the package in `dir`: the usual ones, and those that its targets name.
pub fn rust_dirs(dir: &Path) -> Vec<PathBuf> {
    let named = from_manifest(dir, |manifest| {
        let mut targets = Vec::from_iter(manifest.get("lib"));
        for kind in ["bin", "example", "test", "bench"] {
            targets.extend(manifest.get(kind).and_then(|list| list.get_ref().as_array()).into_iter().flatten());
        }
        let paths = targets.into_iter().filter_map(|target| target.get_ref().get("path")?.get_ref().as_str());
        Some(paths.map(|path| files::normalize(&dir.join(path).with_file_name(""))).collect::<Vec<_>>())
    });
    let Some(mut dirs) = named else { return Vec::new() };
    dirs.extend(["src", "examples", "tests", "benches"].map(|name| dir.join(name)));
    dirs
}

/// The root of the workspace that the package in `dir` belongs to; itself if it stands alone.
pub fn workspace_root(dir: &Path) -> PathBuf {
    let named = from_manifest(dir, |manifest| {
        Some(dir.join(manifest.get("package")?.get_ref().get("workspace")?.get_ref().as_str()?))
    });
    let claims = |root: &&Path| {
        let excludes = |workspace: &toml::de::DeValue<'_>| {
            let excluded = workspace.get("exclude").and_then(|list| list.get_ref().as_array());
            excluded.is_some_and(|list| {
                list.iter()
                    .filter_map(|path| path.get_ref().as_str())
                    .any(|path| dir.starts_with(files::normalize(&root.join(path))))
            })
        };
        from_manifest(root, |manifest| Some(!excludes(manifest.get("workspace")?.get_ref()))) == Some(true)
    };
    files::normalize(named.as_deref().or_else(|| dir.ancestors().find(claims)).unwrap_or(dir))
}
