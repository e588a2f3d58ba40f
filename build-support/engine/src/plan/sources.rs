//! Finds the files that `sources` names.

use std::path::{Path, PathBuf};

use nvocc_core::{Config, FilePattern, Omission, Reason, Result, bail};

use crate::manifest::package_name;
use crate::{files, inventory};

/// The files that the patterns name. Under a workspace's config, another package's files are left to it.
pub(super) fn expand(
    config: &Config,
    package_dir: &Path,
    patterns: &[FilePattern],
    dirs: &mut Vec<PathBuf>,
    omissions: &mut Vec<Omission>,
) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for pattern in patterns {
        let literal = files::normalize(&config.dir.join(&pattern.text));
        let base = files::normalize(&config.dir.join(pattern.base()));
        let before = found.len();
        if literal.is_file() {
            found.push(literal);
        } else if base.is_dir() {
            let mut enter = |dir: &Path| {
                pattern.reaches(dir, &config.dir)
                    && inventory::foreign(dir).is_none()
                    && (config.dir != package_dir || package_name(dir).is_none())
            };
            let wanted = |path: &PathBuf| {
                let spelled = pattern.spell(path, &config.dir);
                let by_name = pattern.matches_file(&spelled) && !pattern.text.ends_with('*') && !files::is_header(path);
                !files::is_hidden(path) && (by_name || files::has_extension(path, "cu") && pattern.matches(&spelled))
            };
            let walk = files::walk(&base, &mut enter);
            found.extend(walk.files.into_iter().filter(wanted));
            for (dir, cause) in walk.unreadable {
                let reason = config
                    .folder_exclusion(&dir, package_dir)
                    .unwrap_or_else(|| Reason::Unreadable(cause.kind().to_string()));
                omissions.push(inventory::omit(&dir, package_dir, reason));
            }
            dirs.push(base);
        }
        if found.len() == before {
            let (place, dir) = (config.place(pattern.line), config.dir.display());
            bail!("{place}: `{}` matches no source file in {dir}; correct the pattern or remove it", pattern.text);
        }
    }
    if config.dir != package_dir {
        found.retain(|path| {
            let owner = path.ancestors().take_while(|dir| *dir != config.dir).find(|dir| package_name(dir).is_some());
            owner.is_none_or(|owner| owner == package_dir)
        });
    }
    Ok(found)
}
