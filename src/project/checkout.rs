//! An older revision of the repository, beside the work tree.

use std::path::{Component, Path, PathBuf};
use std::process::Command;

use nvocc_engine::{Relocation, Scratch, files};

use crate::{Error, Result, bail, error};

// How the entries of `git ls-files --stage` start.
const LINK_MODE: &str = "120000 ";
const SUBMODULE_MODE: &str = "160000 ";

/// A revision's files in a temporary folder. The work tree, the index and the repository stay as they are.
pub struct Checkout {
    scratch: Scratch,
    pub repository: PathBuf,
}

/// Its standard output alone, since a warning is no part of the answer.
fn git(dir: &Path, arguments: &[&str], index: Option<&Path>) -> Result<String> {
    let mut command = Command::new("git");
    command.current_dir(dir).args(arguments).envs(index.map(|index| ("GIT_INDEX_FILE", index)));
    let output = command.output().map_err(|cause| Error::io("run", Path::new("git"), &cause))?;
    if !output.status.success() {
        bail!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

impl Checkout {
    pub fn of(revision: &str, cwd: &Path) -> Result<Self> {
        let up = git(cwd, &["rev-parse", "--show-cdup"], None)
            .map_err(|problem| error!("--rev needs a git repository: {problem}"))?;
        let checkout = Self { scratch: Scratch::new()?, repository: files::normalize(&cwd.join(up)) };
        let wanted = format!("{revision}^{{commit}}");
        let Ok(commit) = git(cwd, &["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted], None) else {
            bail!("git knows no revision `{revision}`; in CI, fetch it first, as a shallow clone lacks it");
        };
        checkout.link_surroundings()?;
        checkout.unpack(Path::new(""), &commit)?;
        Ok(checkout)
    }

    /// Checks out `commit` of the repository in `within`, and then each of its submodules.
    fn unpack(&self, within: &Path, commit: &str) -> Result<()> {
        let dir = self.repository.join(within);
        let scratch = Scratch::new()?;
        let index = scratch.path().join("index");
        git(&dir, &["read-tree", commit], Some(&index))?;
        let prefix = format!("--prefix={}/", files::portable(&self.twin(&dir)));
        git(&dir, &["checkout-index", "--all", "--force", &prefix], Some(&index))?;
        let entries = git(&dir, &["ls-files", "--stage", "-z"], Some(&index))?;
        for (_, path) in entries.split('\0').filter_map(|entry| entry.strip_prefix(LINK_MODE)?.split_once('\t')) {
            self.retarget(&self.twin(&dir.join(path)))?;
        }
        for entry in entries.split('\0').filter_map(|entry| entry.strip_prefix(SUBMODULE_MODE)) {
            if let Some((commit, path)) = entry.split_once(" 0\t")
                && dir.join(path).join(".git").exists()
            {
                self.unpack(&within.join(path), commit)?;
            }
        }
        Ok(())
    }

    /// A link that names its target in the repository by an absolute path would lead out of the old tree.
    fn retarget(&self, link: &Path) -> Result<()> {
        match link.read_link() {
            Ok(target) if target.starts_with(&self.repository) && std::fs::remove_file(link).is_ok() => {
                files::link(&self.twin(&target), link)
            }
            _ => Ok(()),
        }
    }

    /// Links in all that lies around the repository, so that `../other` means what it means in the work tree.
    fn link_surroundings(&self) -> Result<()> {
        for (inner, outer) in self.repository.ancestors().zip(self.repository.ancestors().skip(1)) {
            files::create_dir(&self.mirrored(outer))?;
            for neighbour in files::children(outer).into_iter().filter(|path| path != inner && cfg!(unix)) {
                files::link(&neighbour, &self.mirrored(&neighbour))?;
            }
        }
        Ok(())
    }

    fn mirrored(&self, path: &Path) -> PathBuf {
        let parts: PathBuf = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        self.scratch.path().join("tree").join(parts)
    }

    pub fn relocation(&self) -> Relocation {
        Relocation { from: self.repository.clone(), to: self.twin(&self.repository) }
    }

    /// Whether the file has the same content in the checkout, or is missing from both.
    pub fn has_same(&self, path: &Path) -> bool {
        let twin = self.twin(path);
        twin == path || files::digest(&twin) == files::digest(path)
    }

    /// The same place in the checkout; a place outside the repository is itself.
    pub fn twin(&self, path: &Path) -> PathBuf {
        let path = files::normalize(path);
        if path.starts_with(&self.repository) { self.mirrored(&path) } else { path }
    }
}
