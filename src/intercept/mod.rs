//! Follows someone else's build through an nvcc that records, and repeats its calls.

pub mod arguments;
pub(crate) mod compile;
mod compiled;
pub mod database;

pub(crate) mod environment;
mod keeper;
pub(crate) mod last_build;
pub(crate) mod leftovers;
pub(crate) mod mirror;
mod originals;
pub(crate) mod prefetch;
mod reassemble;
pub(crate) mod record;
pub(crate) mod recorded;
pub(crate) mod replay;
pub(crate) mod reuse;
pub(crate) mod shim;
pub(crate) mod stand_in;
pub(crate) mod store;
mod todays_flags;
