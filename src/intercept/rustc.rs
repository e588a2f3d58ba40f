//! Stands between cargo and rustc. Under `cargo check`, only build scripts and what they need are then compiled.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use nvocc_engine::env;

use crate::{Result, error, signals};

/// Its name among the mirror's programs.
pub const WRAPPER: &str = "nvocc-rustc";

/// Whether no build script needs what this call makes.
pub fn is_only_checked(arguments: &[OsString]) -> bool {
    let emitted = arguments.iter().find_map(|word| word.to_str()?.strip_prefix("--emit="));
    // Cargo sets this for a script, which may try out the compiler and needs the true answer.
    emitted.is_some_and(|list| list.split(',').all(|kind| matches!(kind, "dep-info" | "metadata")))
        && env::unwatched("CARGO_CFG_TARGET_ARCH").is_none()
}

/// `inner` is the user's own wrapper. The arguments start with rustc.
pub fn run(inner: Option<&Path>, arguments: &[OsString]) -> Result<ExitCode> {
    let mut words = inner.map(Path::as_os_str).into_iter().chain(arguments.iter().map(OsString::as_os_str));
    let mut command = Command::new(words.next().ok_or_else(|| error!("{WRAPPER} was not told which rustc to run"))?);
    command.args(words);
    signals::become_program(command)
}
