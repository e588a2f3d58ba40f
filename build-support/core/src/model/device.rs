//! What a whole GPU holds at once: blocks, clusters and stacks.

use std::ops::RangeInclusive;

use super::{Limits, Model, WARP_SIZE};

/// The bytes of stack that the driver sets aside for every thread, whatever the kernel needs.
pub const DEFAULT_STACK: u64 = 1024;

/// What is known of a GPU beyond its architecture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device<'a> {
    #[default]
    Unknown,
    Sms(u32),
    /// The SMs in each GPC. A cluster cannot span GPCs.
    Gpcs(&'a [u32]),
}

/// How many are resident at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resident {
    Exactly(u64),
    /// The GPU's GPC layout is unknown, and may leave room for fewer.
    AtMost(u64),
}

impl Device<'_> {
    pub fn sms(self) -> Option<u32> {
        match self {
            Self::Unknown => None,
            Self::Sms(sms) => Some(sms),
            Self::Gpcs(gpcs) => Some(gpcs.iter().sum()),
        }
    }
}

impl Resident {
    pub fn count(self) -> u64 {
        match self {
            Self::Exactly(count) | Self::AtMost(count) => count,
        }
    }

    pub fn is_exact(self) -> bool {
        matches!(self, Self::Exactly(_))
    }
}

impl Limits {
    /// From the smallest to the largest GPU that `calc` knows, for the architectures that CUDA 12 and 13 build for.
    pub fn sm_counts(&self) -> Option<RangeInclusive<u32>> {
        Some(match self.number {
            50 => 3..=5,
            52 => 6..=24,
            53 => 1..=2,
            60 => 56..=56,
            61 => 2..=30,
            62 => 2..=2,
            70 => 80..=80,
            72 => 6..=8,
            75 => 6..=72,
            80 => 56..=108,
            86 => 6..=84,
            87 => 4..=16,
            89 => 16..=142,
            90 => 78..=132,
            100 => 148..=152,
            103 => 148..=152,
            110 => 12..=20,
            120 => 20..=188,
            121 => 48..=48,
            _ => return None,
        })
    }

    /// The device memory that a stack takes beyond the default. Every thread that the SMs can hold gets one, whatever
    /// the kernel's occupancy.
    pub fn stack_reservation(&self, stack: u64, sms: u32) -> u64 {
        let threads = u64::from(sms) * u64::from(self.max_warps * WARP_SIZE);
        stack.saturating_sub(DEFAULT_STACK).saturating_mul(threads)
    }
}

impl Model<'_> {
    /// The clusters of `cluster_size` blocks that the GPU holds at once, given any opt-in that they need.
    /// `None` where that takes the number of SMs, and it is unknown.
    pub fn resident_clusters(&self, block_size: u32, cluster_size: u64, device: Device<'_>) -> Option<Resident> {
        let per_sm = u64::from(self.clustered_blocks_per_sm(block_size));
        let largest = u64::from(self.limits.max_cluster_size().unwrap_or(0));
        if per_sm == 0 || !(1..=largest).contains(&cluster_size) {
            return Some(Resident::Exactly(0));
        }
        match device {
            Device::Unknown => None,
            Device::Sms(sms) => Some(Resident::AtMost(u64::from(sms) * per_sm / cluster_size)),
            Device::Gpcs(gpcs) => {
                let mut clusters = 0;
                for &sms in gpcs {
                    if u64::from(sms) >= cluster_size {
                        clusters += u64::from(sms) * per_sm / cluster_size;
                    }
                }
                Some(Resident::Exactly(clusters))
            }
        }
    }

    /// The blocks that the GPU holds at once, which is also the largest cooperative grid.
    pub fn resident_blocks(&self, block_size: u32, cluster_size: Option<u64>, device: Device<'_>) -> Option<Resident> {
        let Some(cluster_size) = cluster_size else {
            return Some(Resident::Exactly(u64::from(device.sms()?) * u64::from(self.at(block_size).blocks)));
        };
        Some(match self.resident_clusters(block_size, cluster_size, device)? {
            Resident::Exactly(clusters) => Resident::Exactly(clusters * cluster_size),
            Resident::AtMost(clusters) => Resident::AtMost(clusters * cluster_size),
        })
    }

    /// The blocks that one SM holds when they come in clusters.
    pub fn clustered_blocks_per_sm(&self, block_size: u32) -> u32 {
        Self { in_clusters: true, ..*self }.at(block_size).blocks
    }
}
