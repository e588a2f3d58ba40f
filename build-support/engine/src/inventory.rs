//! A folder's files by kind, from one walk. A folder that cannot be listed is an entry, not a failure.

use std::io::Read;
use std::path::{Path, PathBuf};

use nvocc_core::{Config, FilePattern, Foreign, Omission, Reason};

use crate::{files, manifest};

/// Folders that a run does not need are listed only so that the report can name their files: this many entries in all.
const SPARE_ENTRIES: usize = 2_000;
const DEVICE_CODE: [&str; 3] = ["ptx", "cubin", "fatbin"];

#[derive(Debug, Default)]
pub struct Inventory {
    pub root: PathBuf,
    /// Sorted, without the hidden ones, and with those of the packages inside it.
    pub files: Vec<PathBuf>,
    /// Folders that were not listed, and hidden sources.
    pub left_out: Vec<(PathBuf, Reason)>,
    /// The folder and name of each package in and under it.
    pub packages: Vec<(PathBuf, String)>,
}

/// Where a run must look for CUDA sources.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    #[default]
    Everywhere,
    /// Where the config's patterns lead, and among the Rust code.
    WhereNamed,
}

/// Why a folder holds nothing of the project's own.
///
/// A file such as `CMakeCache.txt` can lie beside sources, so it hides only the folders that its tool makes.
pub fn foreign(dir: &Path) -> Option<Foreign> {
    let name = dir.file_name()?.to_str().unwrap_or_default();
    let lies_beside = |mark| dir.with_file_name(mark).exists();
    match name {
        _ if files::is_hidden(dir) => Some(Foreign::Hidden),
        "target" if lies_beside("Cargo.toml") => Some(Foreign::CargoTarget),
        _ if holds_compiler_tests(name) => Some(Foreign::CompilerTests),
        "_deps" if lies_beside("CMakeCache.txt") => Some(Foreign::Fetched),
        "site-packages" | "dist-packages" | "node_modules" => Some(Foreign::Installed),
        _ if is_tagged_as_cache(dir) => Some(Foreign::TaggedAsCache),
        _ => None,
    }
}

pub(crate) fn is_device_code(path: &Path) -> bool {
    files::has_any_extension(path, &DEVICE_CODE)
}

/// Whether CMake or Meson tries out the compiler in a folder of this name.
pub fn holds_compiler_tests(name: &str) -> bool {
    ["CompilerIdCUDA", "CMakeScratch", "CMakeTmp", "meson-private"].contains(&name)
}

fn is_tagged_as_cache(dir: &Path) -> bool {
    const SIGNATURE: [u8; 43] = *b"Signature: 8a477f597d28d172789f06886806bc55";
    let mut start = [0; SIGNATURE.len()];
    std::fs::File::open(dir.join("CACHEDIR.TAG")).and_then(|mut tag| tag.read_exact(&mut start)).is_ok()
        && start == SIGNATURE
}

/// Whether all that `dir` holds fits in `spare`, which it then uses up.
fn is_small(dir: &Path, spare: &mut usize) -> bool {
    let entries = walkdir::WalkDir::new(dir).into_iter().take(*spare + 1).count();
    let fits = entries <= *spare;
    *spare = spare.saturating_sub(entries);
    fits
}

impl Inventory {
    pub fn of(dir: &Path) -> Self {
        Self::walk(dir, &|_| None)
    }

    /// Of the package in `dir`, under its config.
    pub fn of_package(dir: &Path, config: &Config, look: Look) -> Self {
        let targets = config.all_targets();
        let mut named: Vec<&FilePattern> = targets.iter().flat_map(|target| target.sources.iter().flatten()).collect();
        named.extend(targets.iter().flat_map(|target| &target.when).flat_map(|when| &when.sources));
        let rust_dirs = if look == Look::WhereNamed { manifest::rust_dirs(dir) } else { Vec::new() };
        let is_named = |folder: &Path| {
            named.iter().any(|pattern| pattern.reaches(folder, &config.dir))
                || rust_dirs.iter().any(|rust| folder.starts_with(rust) || rust.starts_with(folder))
        };
        Self::walk(dir, &|folder| match config.folder_exclusion(folder, dir) {
            None if look == Look::WhereNamed && !is_named(folder) => Some(Reason::NotListed),
            excluded => excluded,
        })
    }

    /// `why_unneeded` is asked of each folder. One that is not needed is still listed if that is quick.
    fn walk(root: &Path, why_unneeded: &dyn Fn(&Path) -> Option<Reason>) -> Self {
        let mut left_out = Vec::new();
        let mut spare = SPARE_ENTRIES;
        let mut small: Option<PathBuf> = None;
        let walk = files::walk(root, &mut |dir| {
            let mut reason = foreign(dir).map(Reason::Foreign);
            if reason.is_none() && small.as_ref().is_none_or(|small| !dir.starts_with(small)) {
                reason = why_unneeded(dir);
                if reason.is_some() && is_small(dir, &mut spare) {
                    small = Some(dir.to_owned());
                    return true;
                }
            }
            let Some(reason) = reason else { return true };
            if !dir.ends_with(".git") {
                left_out.push((dir.to_owned(), reason));
            }
            false
        });
        for (dir, cause) in walk.unreadable {
            let unneeded = if dir == root { None } else { why_unneeded(&dir) };
            left_out.push((dir, unneeded.unwrap_or_else(|| Reason::Unreadable(cause.kind().to_string()))));
        }
        let (hidden, files): (Vec<_>, Vec<_>) = walk.files.into_iter().partition(|path| files::is_hidden(path));
        let hidden_sources = hidden.into_iter().filter(|path| files::has_extension(path, "cu"));
        left_out.extend(hidden_sources.map(|path| (path, Reason::Foreign(Foreign::Hidden))));
        let folders = files.iter().filter(|path| path.ends_with("Cargo.toml")).filter_map(|path| path.parent());
        let packages = folders.filter_map(|dir| Some((dir.to_owned(), manifest::package_name(dir)?))).collect();
        Self { root: root.to_owned(), files, left_out, packages }
    }

    /// The innermost package inside this one that the file belongs to.
    fn owner(&self, path: &Path) -> Option<&str> {
        let around = self.packages.iter().filter(|(dir, _)| *dir != self.root && path.starts_with(dir));
        around.max_by_key(|(dir, _)| dir).map(|(_, name)| name.as_str())
    }

    /// Its files of these kinds, without those of the packages inside it.
    pub fn own(&self, extensions: &[&str]) -> Vec<PathBuf> {
        let is_wanted = |path: &&PathBuf| files::has_any_extension(path, extensions);
        self.files.iter().filter(is_wanted).filter(|path| self.owner(path).is_none()).cloned().collect()
    }

    pub fn sources(&self) -> Vec<PathBuf> {
        self.own(&["cu"])
    }

    pub fn device_code(&self) -> Vec<PathBuf> {
        self.own(&DEVICE_CODE)
    }

    /// What no plan of this package can take.
    pub fn omissions(&self) -> Vec<Omission> {
        let mut omissions: Vec<_> =
            self.left_out.iter().map(|(path, reason)| omit(path, &self.root, reason.clone())).collect();
        for path in self.files.iter().filter(|path| files::has_extension(path, "cu")) {
            if let Some(package) = self.owner(path) {
                omissions.push(omit(path, &self.root, Reason::OtherPackage(package.to_owned())));
            }
        }
        omissions
    }
}

/// A file or folder that the report of the package in `root` leaves out.
pub fn omit(path: &Path, root: &Path, reason: Reason) -> Omission {
    Omission::Input(files::relative(path, root) + if path.is_dir() { "/" } else { "" }, reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_belongs_to_the_innermost_package() {
        let dir = tempfile::tempdir().unwrap();
        // One of the inner folders sorts before `Cargo.toml`, and one after it.
        for (folder, name) in [("a", "outer"), ("a/3d", "early"), ("a/z", "late")] {
            let manifest = format!("[package]\nname = '{name}'");
            files::write(&dir.path().join(folder).join("Cargo.toml"), manifest.as_bytes()).unwrap();
        }
        let inventory = Inventory::of(dir.path());
        let owners = ["k.cu", "a/k.cu", "a/3d/k.cu", "a/z/k.cu"].map(|file| inventory.owner(&dir.path().join(file)));
        assert_eq!(owners, [None, Some("outer"), Some("early"), Some("late")]);
    }

    #[test]
    fn a_large_folder_is_listed_only_where_it_is_needed() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path();
        let others = (0..SPARE_ENTRIES).map(|number| format!("data/{number}"));
        for name in ["a/old.cu", "data/deep/k.cu", "gpu/k.cu"].map(String::from).into_iter().chain(others) {
            files::write(&root.join(name), b"").unwrap();
        }
        for (config, look, sources, left_out) in [
            ("", Look::Everywhere, 3, None),
            ("exclude = 'data/**'", Look::Everywhere, 2, Some(Reason::Excluded("nvocc.toml:1".to_owned()))),
            ("exclude = 'data/*.cu'", Look::Everywhere, 3, None),
            ("sources = 'gpu/*.cu'", Look::WhereNamed, 2, Some(Reason::NotListed)),
            ("sources = ['gpu', 'd*/deep/k.cu']", Look::WhereNamed, 3, None),
            ("sources = '**/k.cu'", Look::WhereNamed, 3, None),
        ] {
            let parsed = Config::parse(config, &root.join("nvocc.toml")).unwrap().unwrap();
            let inventory = Inventory::of_package(root, &parsed, look);
            let expected = Vec::from_iter(left_out.map(|reason| (root.join("data"), reason)));
            assert_eq!((inventory.sources().len(), inventory.left_out), (sources, expected), "{config}");
        }
    }
}
