//! Looks closer at kernels: one by name, its machine code, other bounds and macros for it, and the driver's view.

pub mod advice;
mod bounds;
pub mod candidate;
pub mod choose;
pub mod code;
mod combination;
mod definer;
pub mod driver;
pub mod lines;
pub mod macros;
mod overlay;
pub mod ranking;
pub mod start;
pub mod sweep;
pub mod timing;
