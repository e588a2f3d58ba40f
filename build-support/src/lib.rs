//! Compiles CUDA kernels from `build.rs` and holds them to register, spill and occupancy budgets.
//!
//! ```no_run
//! // build.rs
//! fn main() {
//!     nvocc_build::Build::new().compile("kernels"); // sources, architectures and budgets from nvocc.toml
//! }
//! ```
//!
//! That writes `OUT_DIR/kernels.rs`, in which each source file is a `Module` constant:
//!
//! ```text
//! mod kernels {
//!     include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
//! }
//!
//! let image: &[u8] = kernels::MATMUL.image("sm_90").unwrap();
//! let kernel = kernels::MATMUL.kernel("matmul_tiled", "sm_90").unwrap();
//! launch(image, kernel.symbol, kernel.suggested_block_size);
//! ```
//!
//! With `bindings = "cudarc"` in the config, each source is also a module with a typed launcher for each kernel:
//!
//! ```text
//! let vector = kernels::vector::load(&context)?;
//! unsafe { vector.saxpy(&stream, kernels::Grid::covering(n), 2.0, &x, &mut y, n as i32) }?;
//! ```
//!
//! Warnings reach cargo as `cargo::warning`, and a broken budget fails the build. Nothing is printed when all
//! is well, nothing is downloaded, and no finding fails a crate that is built as someone's dependency.
//!
//! Beside another builder, use [`Build::check`] or [`Build::check_artifact`].
//! The `cargo-nvocc` command reads the same config and reaches the same verdict.

#![warn(missing_docs)]
#![allow(clippy::needless_doctest_main)]

mod artifact;
mod builder;
mod cargo;
mod codegen;
mod error;
mod launchers;
mod outcome;
mod run;
mod ship;
mod static_lib;
mod watch;

pub use builder::Build;
pub use error::Error;
pub use nvocc_core::config::Output;
pub use nvocc_core::model::{Arch, Limiter};
pub use nvocc_core::report::{Finding, Kernel, Report};
pub use nvocc_core::{BlockSizeFrom, LaunchBounds, Level, Occupancy};
