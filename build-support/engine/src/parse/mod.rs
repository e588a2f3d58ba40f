//! Readers of what the compilers write. All pure.

pub mod call_graph;
pub mod commands;
pub mod cpp;
pub mod cubin;
mod cubin_stacks;
pub mod definitions;
mod digest;
pub mod encoding;
pub mod includes;
mod local_arrays;
pub mod log;
mod log_commands;
pub(crate) mod log_kernels;
mod log_line;
pub mod preprocessed;
pub mod ptx;
mod ptx_thread;
mod sections;
pub mod signatures;
mod stubs;
mod unwind;
