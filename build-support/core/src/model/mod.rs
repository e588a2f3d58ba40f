//! The hardware: architectures, their limits, what fits on one multiprocessor, and which launches start. All pure.

mod advice;
mod arch;
mod device;
mod extent;
mod image;
mod launch;
mod limits;
mod obstacle;
mod occupancy;
mod register_pool;
mod version;

pub use advice::Saving;
pub use arch::{Arch, ArchSelector};
pub use device::{DEFAULT_STACK, Device, Resident};
pub use extent::Extent;
pub use image::{Image, ImageKind, NoImage};
pub use launch::{Launch, PORTABLE_CLUSTER_SIZE};
pub use limits::{Hardware, Limits};
pub use obstacle::{CLUSTER_ADVICE, Certainty, Obstacle};
pub use occupancy::{Fit, Limiter, MOST_REGISTERS, Model, REGISTER_STEP, WARP_SIZE};
pub use register_pool::{PoolShortfall, RegisterPool};
pub use version::CudaVersion;
