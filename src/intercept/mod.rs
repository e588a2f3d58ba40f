//! Stands in for nvcc in someone else's build, and logs its calls. It neither plans nor measures.

pub(crate) mod call;
pub(crate) mod environment;
pub(crate) mod gpu;
pub mod intent;
mod keep;
pub(crate) mod log;
pub(crate) mod mirror;
pub(crate) mod reuse;
mod runtime;
pub(crate) mod rustc;
pub(crate) mod shim;
