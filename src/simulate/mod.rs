//! Runs a program on a GPU that is not there.
//!
//! Each of its processes loads `stand_in` in place of CUDA's libraries, and asks this one what the GPU would answer.

mod device;
mod kernel;
mod libraries;
mod module;
mod outcome;
mod process;
#[path = "stand_in/protocol.rs"]
#[allow(dead_code)]
mod protocol;
mod refusals;
mod server;
// Never part of the command: declared so that rustfmt and clippy see it.
#[cfg(clippy)]
#[allow(clippy::duplicate_mod)]
mod stand_in;
#[path = "stand_in/status.rs"]
#[allow(dead_code)]
mod status;
#[path = "../trace/injected/tally.rs"]
#[allow(dead_code)]
mod tally;
#[path = "stand_in/wire.rs"]
mod wire;

pub use device::Device;
pub use libraries::preload;
pub use outcome::Outcome;
pub use server::run;
