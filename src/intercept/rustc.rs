//! Stands between `cargo check` and rustc, so that only build scripts and what they need are compiled.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use nvocc_engine::env;

use crate::{Result, error, signals};

/// Its name among the mirror's programs.
pub const WRAPPER: &str = "nvocc-rustc";

/// `inner` is the user's own wrapper. The arguments start with rustc.
pub fn run(inner: Option<&Path>, arguments: &[OsString]) -> Result<ExitCode> {
    let emitted = arguments.iter().find_map(|word| word.to_str()?.strip_prefix("--emit="));
    let is_only_checked =
        emitted.is_some_and(|list| list.split(',').all(|kind| matches!(kind, "dep-info" | "metadata")));
    // Cargo sets this for a script, which may try out the compiler and needs the true answer.
    if is_only_checked && env::unwatched("CARGO_CFG_TARGET_ARCH").is_none() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut words = inner.map(Path::as_os_str).into_iter().chain(arguments.iter().map(OsString::as_os_str));
    let mut command = Command::new(words.next().ok_or_else(|| error!("{WRAPPER} was not told which rustc to run"))?);
    command.args(words);
    signals::become_program(command)
}
