//! Why a launch cannot start, and how sure that is.

use std::fmt;

use super::{Extent, Limiter, PORTABLE_CLUSTER_SIZE};

/// Where an obstacle stops a launch. The most certain sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// On every GPU of the architecture, whatever the program sets.
    Architecture,
    /// On the device that was given; a larger one may start it.
    Device,
    /// Unless the program sets an attribute of the kernel first.
    OptIn,
}

/// One reason why a launch does not start. It prints as what is wrong, then what to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Empty,
    BlockSize { threads: u64, most: u32 },
    BlockExtent { axis: char, side: u32, most: u32 },
    LaunchBounds { threads: u64, most: u32 },
    GridExtent { axis: char, side: u32, most: u32 },
    ThreadRegisters { registers: u32, most: u32 },
    BlockRegisters { registers: u32, threads: u32, largest_block: u32 },
    SharedMemory { bytes: u64, most: u64 },
    SharedOptIn { bytes: u64, default: u32 },
    NoRoom(Limiter),
    Stack { bytes: u64, most: u64 },
    NoCooperativeLaunch,
    CooperativeGrid { blocks: u64, most: u64 },
    NoClusters,
    ClusterSize { size: u64, most: u32 },
    ClusterOptIn { size: u64 },
    PartialCluster { grid: Extent, cluster: Extent },
    NoRoomForCluster { size: u64 },
}

impl Obstacle {
    pub fn certainty(&self) -> Certainty {
        match self {
            Self::SharedOptIn { .. } | Self::ClusterOptIn { .. } => Certainty::OptIn,
            Self::CooperativeGrid { .. } | Self::NoRoomForCluster { .. } => Certainty::Device,
            Self::Empty
            | Self::BlockSize { .. }
            | Self::BlockExtent { .. }
            | Self::LaunchBounds { .. }
            | Self::GridExtent { .. }
            | Self::ThreadRegisters { .. }
            | Self::BlockRegisters { .. }
            | Self::SharedMemory { .. }
            | Self::NoRoom(_)
            | Self::Stack { .. }
            | Self::NoCooperativeLaunch
            | Self::NoClusters
            | Self::ClusterSize { .. }
            | Self::PartialCluster { .. } => Certainty::Architecture,
        }
    }

    /// Whether it holds on every GPU of the architecture.
    pub fn is_certain(&self) -> bool {
        self.certainty() == Certainty::Architecture
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cause, remedy) = self.explain();
        write!(f, "{cause}; {remedy}")
    }
}

impl Obstacle {
    /// What is wrong, and what to do.
    pub fn explain(&self) -> (String, String) {
        match self {
            Self::Empty => {
                ("a side of the block, grid or cluster is 0".to_owned(), "make every side at least 1".to_owned())
            }
            Self::BlockSize { threads, most } => (
                format!("a block of {threads} threads passes the limit of {most}"),
                "use more blocks of fewer threads".to_owned(),
            ),
            Self::BlockExtent { axis, side, most } => (
                format!("the block has {side} threads along {axis}, and the limit is {most}"),
                "put its long side along x".to_owned(),
            ),
            Self::LaunchBounds { threads, most } => (
                format!("a block of {threads} threads passes the kernel's launch bounds of {most}"),
                "launch fewer or raise the bounds".to_owned(),
            ),
            Self::GridExtent { axis, side, most } => (
                format!("the grid has {side} blocks along {axis}, and the limit is {most}"),
                "reshape it or give each block more work".to_owned(),
            ),
            Self::ThreadRegisters { registers, most } => {
                (format!("{registers} registers pass the {most} that a thread may have"), "use fewer".to_owned())
            }
            Self::BlockRegisters { registers, threads, largest_block } => (
                format!("{threads} threads of {registers} registers need more than a block may have"),
                format!(
                    "launch at most {largest_block} threads, or cap the registers with __launch_bounds__({threads})"
                ),
            ),
            Self::SharedMemory { bytes, most } => (
                format!("{bytes} bytes of shared memory pass the {most} that a block may have"),
                "use less in each block".to_owned(),
            ),
            Self::SharedOptIn { bytes, default } => (
                format!("{bytes} bytes of shared memory pass the default limit of {default}"),
                "make the excess dynamic and set the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES attribute".to_owned(),
            ),
            Self::NoRoom(limiter) => (format!("one block needs more {limiter} than an SM has"), "use fewer".to_owned()),
            Self::Stack { bytes, most } => (
                format!("a stack of {bytes} bytes passes the {most} that a thread may have"),
                "move large arrays to global memory".to_owned(),
            ),
            Self::NoCooperativeLaunch => (
                "cooperative launches need sm_60 or later".to_owned(),
                "split the kernel where the grid synchronizes".to_owned(),
            ),
            Self::CooperativeGrid { blocks, most } => (
                format!(
                    "a cooperative grid of {blocks} blocks must be resident at once, and this GPU holds no more than {most}"
                ),
                "launch fewer blocks and loop over the work".to_owned(),
            ),
            Self::NoClusters => {
                ("clusters need sm_90 or later".to_owned(), "launch without them on this architecture".to_owned())
            }
            Self::ClusterSize { size, most } => {
                (format!("a cluster of {size} blocks passes the limit of {most}"), "use a smaller cluster".to_owned())
            }
            Self::ClusterOptIn { size } => (
                format!(
                    "a cluster of {size} blocks passes the portable size of {PORTABLE_CLUSTER_SIZE}, which not every GPU allows"
                ),
                "set the kernel's NON_PORTABLE_CLUSTER_SIZE_ALLOWED attribute".to_owned(),
            ),
            Self::PartialCluster { grid, cluster } => (
                format!("a grid of {grid} does not divide into clusters of {cluster}"),
                "round each side up to a multiple of the cluster's".to_owned(),
            ),
            Self::NoRoomForCluster { size } => (
                format!("this GPU has no room for one cluster of {size} such blocks"),
                "use a smaller cluster".to_owned(),
            ),
        }
    }
}
