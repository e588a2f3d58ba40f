//! Watches someone else's build through an nvcc that records.

pub(crate) mod ahead;
pub mod arguments;
pub(crate) mod collect;
mod compiled;
pub(crate) mod mirror;
mod reassemble;
mod record;
mod recorded;
pub(crate) mod shim;
pub(crate) mod store;
mod unrecorded;
