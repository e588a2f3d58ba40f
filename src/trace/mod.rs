//! Runs a program under CUPTI, and reads what it launched.
//!
//! The driver loads `injected` into each process that uses CUDA, where it adds the launches up and keeps them in a file.
#![cfg_attr(not(can_trace), allow(dead_code))]

mod collect;
mod error;
// Never part of the command: declared so that rustfmt and clippy see it.
#[cfg(all(clippy, can_trace))]
#[allow(clippy::duplicate_mod)]
mod injected;
mod libraries;
mod model;
mod parse;
#[path = "injected/protocol.rs"]
mod protocol;
#[cfg(can_trace)]
mod session;

use std::path::PathBuf;
use std::process::Command;

use nvocc_core::CudaVersion;

pub use error::{Error, cupti_advice};
pub(crate) use libraries::library_of;
pub use model::{Code, Ending, Gpu, Kernel, Launches, Process, Shape, Trace};
pub use parse::parse;
#[cfg(can_trace)]
pub(crate) use session::{check_loads, run_to_its_end};

/// Runs `command` to its end. A program that fails or is killed is not an error.
///
/// CUPTI is looked for in `cupti_search_dirs` themselves, then where the system's loader looks.
#[cfg_attr(not(can_trace), allow(unused_variables))]
pub fn run(command: &mut Command, cupti_search_dirs: &[PathBuf]) -> Result<Trace, Error> {
    #[cfg(can_trace)]
    return session::run(command, cupti_search_dirs);
    #[cfg(not(can_trace))]
    Err(Error::Unsupported)
}

/// The driver's version, if no CUPTI for it is found where [`run`] looks. The program may still bring one.
#[cfg_attr(not(can_trace), allow(unused_variables))]
pub fn driver_without_cupti(command: &Command, cupti_search_dirs: &[PathBuf]) -> Result<Option<CudaVersion>, Error> {
    #[cfg(can_trace)]
    return session::driver_without_cupti(command, cupti_search_dirs);
    #[cfg(not(can_trace))]
    Err(Error::Unsupported)
}
