//! Has pip unpack NVIDIA's wheels into a folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_engine::{files, process};

use crate::{Result, bail, error};

const PROGRAMS: [&[&str]; 5] =
    [&["python3", "-m", "pip"], &["python", "-m", "pip"], &["pip3"], &["pip"], &["uv", "pip"]];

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
pub fn unpack(requirements: &[String], scratch: &Path) -> Result<PathBuf> {
    let words = find()?;
    let mut command = command(words);
    command.args(["--quiet", "--only-binary", ":all:", "--target"]).arg(scratch).args(requirements);
    if words[0] != "uv" {
        // These outrank a config file's, which would send the files elsewhere.
        command.args(["--prefix=", "--root=/"]);
    }
    // `python -m` would import a `pip.py` from the user's project.
    command.current_dir(scratch);
    let output = process::output(&mut command)?.success()?;
    // To pip, that is only a warning.
    let lacks_extra = |line: &&str| line.contains("does not provide the extra") || line.contains("not have an extra");
    if let Some(line) = output.lines().find(lacks_extra) {
        bail!("{line}");
    }
    let is_release = |dir: &PathBuf| {
        let name = files::name(dir);
        name == "cuda_cupti" || name.strip_prefix("cu").is_some_and(|major| major.parse::<u32>().is_ok())
    };
    let root = files::children(&scratch.join("nvidia")).into_iter().find(is_release);
    root.ok_or_else(|| error!("the packages hold no files for this platform"))
}
