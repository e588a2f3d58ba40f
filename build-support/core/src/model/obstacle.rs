//! Why a launch cannot start, and how sure that is.

use super::{Extent, Limiter, PORTABLE_CLUSTER_SIZE};

pub const CLUSTER_ADVICE: &str = "ask for a cluster that the kernel's __cluster_dims__ and launch bounds allow";

/// Where an obstacle stops a launch. The most certain sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Certainty {
    /// On every GPU of the architecture, whatever the program sets.
    Architecture,
    /// On the device that was given; a larger one may start it.
    Device,
    /// Unless the program sets an attribute of the kernel first.
    OptIn,
}

/// One reason why a launch does not start. It prints as what is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("a side of the block, grid or cluster is 0")]
    Empty,
    #[error("a block of {threads} threads passes the limit of {most}")]
    BlockSize { threads: u64, most: u32 },
    #[error("the block has {side} threads along {axis}, and the limit is {most}")]
    BlockExtent { axis: char, side: u32, most: u32 },
    #[error("a block of {threads} threads passes the kernel's launch bounds of {most}")]
    LaunchBounds { threads: u64, most: u32 },
    #[error("the grid has {side} blocks along {axis}, and the limit is {most}")]
    GridExtent { axis: char, side: u32, most: u32 },
    #[error("{registers} registers pass the {most} that a thread may have")]
    ThreadRegisters { registers: u32, most: u32 },
    #[error("{threads} threads of {registers} registers need more than a block may have")]
    BlockRegisters { registers: u32, threads: u32, largest_block: u32 },
    #[error("{bytes} bytes of shared memory pass the {most} that a block may have")]
    SharedMemory { bytes: u64, most: u64 },
    #[error("{bytes} bytes of shared memory pass the default limit of {default}")]
    SharedOptIn { bytes: u64, default: u32 },
    #[error("one block needs more {0} than an SM has")]
    NoRoom(Limiter),
    #[error("a stack of {bytes} bytes passes the {most} that a thread may have")]
    Stack { bytes: u64, most: u64 },
    #[error("cooperative launches need sm_60 or later")]
    NoCooperativeLaunch,
    #[error("a cooperative grid of {blocks} blocks must be resident at once, and this GPU holds no more than {most}")]
    CooperativeGrid { blocks: u64, most: u64 },
    #[error("clusters need sm_90 or later")]
    NoClusters,
    #[error("a cluster of {size} blocks passes the limit of {most}")]
    ClusterSize { size: u64, most: u32 },
    #[error(
        "a cluster of {size} blocks passes the portable size of {PORTABLE_CLUSTER_SIZE}, which not every GPU allows"
    )]
    ClusterOptIn { size: u64 },
    #[error("a grid of {grid} does not divide into clusters of {cluster}")]
    PartialCluster { grid: Extent, cluster: Extent },
    #[error("this GPU has no room for one cluster of {size} such blocks")]
    NoRoomForCluster { size: u64 },
    #[error("{bytes} bytes of dynamic shared memory pass the {allowed} of its opt-in")]
    SmallOptIn { bytes: u64, allowed: u64 },
    #[error("the kernel's __cluster_dims__() leaves the cluster to the launch, which gives none")]
    MissingCluster,
    #[error("the kernel synchronizes its grid, which traps unless the launch is cooperative")]
    NotCooperative,
    #[error("the kernel requires exactly {required} threads, and not {threads}")]
    RequiredSize { threads: u32, required: u32 },
    #[error("the kernel requires a block of {required}, and not {asked}")]
    RequiredSides { asked: Extent, required: Extent },
    #[error("the launch asks for clusters of {asked}, but its __cluster_dims__ are {own}")]
    OtherCluster { asked: Extent, own: Extent },
    #[error("the launch asks for clusters of {asked}, but its launch bounds allow {most} blocks in one")]
    ClusterBounds { asked: Extent, most: u32 },
}

impl Obstacle {
    pub fn certainty(&self) -> Certainty {
        match self {
            Self::SharedOptIn { .. } | Self::SmallOptIn { .. } | Self::ClusterOptIn { .. } => Certainty::OptIn,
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
            | Self::PartialCluster { .. }
            | Self::MissingCluster
            | Self::NotCooperative
            | Self::RequiredSize { .. }
            | Self::RequiredSides { .. }
            | Self::OtherCluster { .. }
            | Self::ClusterBounds { .. } => Certainty::Architecture,
        }
    }

    /// Whether it holds on every GPU of the architecture.
    pub fn is_certain(&self) -> bool {
        self.certainty() == Certainty::Architecture
    }

    pub fn remedy(&self) -> String {
        let remedy = match self {
            Self::Empty => "make every side at least 1",
            Self::BlockSize { .. } => "use more blocks of fewer threads",
            Self::BlockExtent { .. } => "put its long side along x",
            Self::LaunchBounds { .. } => "launch fewer or raise the bounds",
            Self::GridExtent { .. } => "reshape it or give each block more work",
            Self::ThreadRegisters { .. } | Self::NoRoom(_) => "use fewer",
            Self::BlockRegisters { threads, largest_block, .. } => &format!(
                "launch at most {largest_block} threads, or cap the registers with __launch_bounds__({threads})"
            ),
            Self::SharedMemory { .. } => "use less in each block",
            Self::SharedOptIn { .. } => {
                "make the excess dynamic, and set the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES attribute before the launch"
            }
            Self::SmallOptIn { bytes, .. } => {
                &format!("set the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES attribute to {bytes}")
            }
            Self::MissingCluster => "give __cluster_dims__ a size, or launch with cudaLaunchAttributeClusterDimension",
            Self::NotCooperative => "launch it with cudaLaunchCooperativeKernel",
            Self::RequiredSize { required, .. } => &format!("launch {required} threads"),
            Self::RequiredSides { required, .. } => &format!("launch {required} threads"),
            Self::OtherCluster { .. } | Self::ClusterBounds { .. } => CLUSTER_ADVICE,
            Self::Stack { .. } => "move large arrays to global memory",
            Self::NoCooperativeLaunch => "split the kernel where the grid synchronizes",
            Self::CooperativeGrid { .. } => "launch fewer blocks and loop over the work",
            Self::NoClusters => "launch without them on this architecture",
            Self::ClusterSize { .. } | Self::NoRoomForCluster { .. } => "use a smaller cluster",
            Self::ClusterOptIn { .. } => "set the kernel's NON_PORTABLE_CLUSTER_SIZE_ALLOWED attribute",
            Self::PartialCluster { .. } => "round each side up to a multiple of the cluster's",
        };
        remedy.to_owned()
    }
}
