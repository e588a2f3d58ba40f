//! Gets kernels' machine code and its profiles, and holds them to budgets, to a baseline or to another version.

pub mod compare;
pub mod cubins;
pub mod disassembler;
mod findings;
mod listings;
pub mod profiler;
mod recorded;
pub mod rules;
pub mod subject;
