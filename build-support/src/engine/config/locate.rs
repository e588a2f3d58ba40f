//! Finds the config that applies to a folder.

use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::Config;
use crate::engine::error::Result;
use crate::engine::files::{self, MAX_SETTINGS_BYTES};
use crate::{bail, error};

pub const FILE_NAME: &str = "nvocc.toml";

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

impl Config {
    /// Reads a file that the user named.
    pub fn load(path: &Path) -> Result<Self> {
        let path = files::absolute(path);
        Self::parse(&files::read_text(&path, MAX_SETTINGS_BYTES)?, &path)?
            .ok_or_else(|| error!("{} has no [package.metadata.nvocc] or [workspace.metadata.nvocc]", path.display()))
    }

    /// The nearest config from `dir` up to `top`, unmerged; an empty one for `dir` if there is none.
    pub fn nearest(dir: &Path, top: &Path) -> Result<Self> {
        let mut folders: Vec<_> = dir.ancestors().take_while(|folder| folder.starts_with(top)).collect();
        if folders.is_empty() {
            folders = vec![dir, top];
        }
        for folder in folders {
            let (file, manifest) = (folder.join(FILE_NAME), folder.join("Cargo.toml"));
            let manifest_text =
                if manifest.is_file() { files::read_text(&manifest, MAX_SETTINGS_BYTES)? } else { String::new() };
            let in_manifest =
                if manifest_text.contains("nvocc") { Self::parse(&manifest_text, &manifest)? } else { None };
            match (file.symlink_metadata().is_ok(), in_manifest) {
                (true, Some(_)) => bail!(
                    "both {} and the metadata in {} configure nvocc; keep one of them",
                    file.display(),
                    manifest.display()
                ),
                (true, None) => return Self::load(&file),
                (false, Some(config)) => return Ok(config),
                (false, None) => {}
            }
        }
        Ok(Self::empty(dir))
    }
}
