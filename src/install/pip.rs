//! Has pip unpack NVIDIA's wheels into a folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_engine::{files, process};

use crate::{Result, bail, error};

const PROGRAMS: [&[&str]; 5] =
    [&["python3", "-m", "pip"], &["python", "-m", "pip"], &["pip3"], &["pip"], &["uv", "pip"]];

pub struct Requirement {
    pub package: String,
    pub extras: Vec<&'static str>,
    /// Such as `==13.0.2`.
    pub versions: String,
}

impl Requirement {
    pub fn plain(package: &str, versions: String) -> Self {
        Self { package: package.to_owned(), extras: Vec::new(), versions }
    }

    fn argument(&self) -> String {
        let extras = if self.extras.is_empty() { String::new() } else { format!("[{}]", self.extras.join(",")) };
        format!("{}{extras}{}", self.package, self.versions)
    }

    /// An installer succeeds without an extra that the package lacks, so this asks the package that it unpacked.
    fn check_extras(&self, target: &Path) -> Result<()> {
        let prefix = format!("{}-", self.package.replace('-', "_"));
        let is_its_own =
            |dir: &PathBuf| files::name(dir).starts_with(&prefix) && files::has_extension(dir, "dist-info");
        let own = files::children(target).into_iter().find(is_its_own);
        let metadata = own.map(|dir| files::text_or_empty(&dir.join("METADATA"))).unwrap_or_default();
        let provided = Vec::from_iter(metadata.lines().filter_map(|line| line.strip_prefix("Provides-Extra: ")));
        if let Some(extra) = self.extras.iter().find(|extra| !provided.contains(extra)) {
            bail!("{}{} has no `{extra}`; try a newer release", self.package, self.versions);
        }
        Ok(())
    }
}

/// The user's index, proxy and certificates stay in force. Their settings for where and what to install do not.
/// A variable outranks pip's config files, so a switch is set to off and not just removed.
fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).arg("install").env("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    for switch in ["USER", "REQUIRE_VIRTUALENV", "REQUIRE_VENV", "REQUIRE_HASHES", "NO_DEPS", "DRY_RUN"] {
        command.env(format!("PIP_{switch}"), "0");
    }
    for list in ["PIP_CONSTRAINT", "PIP_REQUIREMENT"] {
        command.env(list, if cfg!(windows) { "nul" } else { "/dev/null" });
    }
    for setting in ["PIP_PREFIX", "PIP_ROOT", "PIP_TARGET", "UV_CONSTRAINT", "UV_OVERRIDE"] {
        command.env_remove(setting);
    }
    command
}

fn find() -> Result<&'static [&'static str]> {
    for words in PROGRAMS {
        let mut probe = command(words);
        probe.arg("--help");
        if process::probe(&mut probe).is_ok_and(|finished| finished.status.success()) {
            return Ok(words);
        }
    }
    bail!("installing a toolkit needs pip, which was not found; install Python's pip, such as the package python3-pip")
}

/// Returns the folder in `scratch` that holds `bin`, `include` and `lib`.
pub fn unpack(requirements: &[Requirement], scratch: &Path) -> Result<PathBuf> {
    let words = find()?;
    let mut command = command(words);
    command.args(["--quiet", "--only-binary", ":all:", "--target"]).arg(scratch);
    command.args(requirements.iter().map(Requirement::argument));
    if words[0] != "uv" {
        // These outrank a config file's, which would send the files elsewhere.
        command.args(["--prefix=", "--root=/"]);
    }
    // `python -m` would import a `pip.py` from the user's project.
    command.current_dir(scratch);
    process::output(&mut command)?.success()?;
    requirements.iter().try_for_each(|requirement| requirement.check_extras(scratch))?;
    let is_release = |dir: &PathBuf| {
        let name = files::name(dir);
        name == "cuda_cupti" || name.strip_prefix("cu").is_some_and(|major| major.parse::<u32>().is_ok())
    };
    let root = files::children(&scratch.join("nvidia")).into_iter().find(is_release);
    root.ok_or_else(|| error!("the packages hold no files for this platform"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unpacked_package_says_which_extras_it_has() {
        let target = tempfile::tempdir().unwrap();
        let metadata = "Name: cuda-toolkit\r\nProvides-Extra: nvtx\r\nProvides-Extra: nvcc\r\n";
        files::write(&target.path().join("cuda_toolkit-13.0.2.dist-info/METADATA"), metadata.as_bytes()).unwrap();
        let check = |extras| {
            let wanted = Requirement { extras, ..Requirement::plain("cuda-toolkit", "==13.0.2".to_owned()) };
            wanted.check_extras(target.path()).map_err(|problem| problem.to_string())
        };
        assert_eq!(check(vec!["nvcc", "nvtx"]), Ok(()));
        assert!(check(vec!["nvtx", "tileiras"]).unwrap_err().contains("has no `tileiras`"));
    }
}
