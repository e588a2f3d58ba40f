//! What nvdisasm's listing says of a kernel: its loops, its instructions by kind, and its accesses to memory. All pure.

mod addresses;
pub mod causes;
pub mod dictionary;
mod flow;
mod idioms;
pub mod kind;
pub mod listing;
mod operands;
pub mod profile;
pub mod regressions;
pub mod requests;
pub mod summary;
pub mod text;
mod uses;
