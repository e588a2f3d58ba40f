//! The `cargo nvocc` command. This library has no stable API; build scripts use `nvocc-build`.

mod builds;
#[doc(hidden)]
pub mod calc;
#[doc(hidden)]
pub mod cli;
mod commands;
mod console;
mod context;
mod curves;
mod inspect;
mod install;
#[doc(hidden)]
pub mod intercept;
mod machine_code;
mod observed;
mod offers;
#[doc(hidden)]
pub mod origins;
mod pipeline;
mod project;
#[doc(hidden)]
pub mod read;
#[doc(hidden)]
pub mod render;
#[doc = include_str!("../docs/rules.md")]
pub mod rules;
mod runner;
#[doc(hidden)]
pub mod sass;
mod selection;
mod signals;
#[cfg(can_trace)]
mod simulate;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod watch;

use std::process::ExitCode;

use nvocc_core::{Error, Result, bail, error};

/// How a command ends; the number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Passed = 0,
    Findings = 1,
    NotChecked = 2,
}

/// Deeply nested kernel names need more than a default stack, on every thread.
const STACK_BYTES: usize = 64 << 20;

#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(status) = intercept::shim::run() {
        return status;
    }
    let cli = cli::Cli::from_arguments(std::env::args_os().collect());
    console::configure(&cli.common);
    signals::handle();
    let run = move || commands::run(cli);
    let outcome = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run).map(std::thread::JoinHandle::join);
    let status = match outcome {
        Ok(Ok(Ok(status))) => status,
        Ok(Ok(Err(error))) => console::fail(&error),
        _ => console::fail(
            &"the check stopped unexpectedly; this is a bug in cargo-nvocc, or the machine is out of memory",
        ),
    };
    ExitCode::from(status as u8)
}
