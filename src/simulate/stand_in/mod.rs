//! The library that stands in for CUDA in a simulated program. `build.rs` compiles it as a crate of its own.
//!
//! It keeps the program's memory, handles and graphs. All that depends on the GPU it asks of the command, which has the
//! model. It lives in someone else's process, so it prints nothing and starts no thread.

#[allow(dead_code)]
#[path = "../../trace/injected/abi.rs"]
mod abi;
mod call;
mod client;
mod contexts;
mod copies;
mod device;
mod entry_points;
mod graphs;
mod handlers;
mod kernels;
mod launches;
mod math;
mod memory;
mod modules;
#[allow(dead_code)]
#[path = "../../trace/injected/parameters.rs"]
mod parameters;
mod protocol;
mod runtime;
mod status;
mod streams;
#[allow(dead_code)]
#[path = "../../trace/injected/system.rs"]
mod system;
#[path = "../../trace/injected/tally.rs"]
mod tally;
mod wire;
mod work;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
