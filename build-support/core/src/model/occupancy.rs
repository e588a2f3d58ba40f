//! How many blocks of a kernel one multiprocessor holds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Limits;

pub const WARP_SIZE: u32 = 32;
/// No architecture gives a thread more registers.
pub const MOST_REGISTERS: u32 = 255;
/// A thread is granted registers in multiples of this.
pub const REGISTER_STEP: u32 = 8;
/// An SM of sm_90 holds no more blocks than this when they come in clusters.
const CLUSTERED_BLOCKS_PER_SM: u32 = 8;

/// A resource that caps the blocks on a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Limiter {
    /// The register file.
    Registers,
    /// Static, dynamic and reserved shared memory.
    SharedMemory,
    /// Warp slots, or the most threads that one block may have.
    Warps,
    /// Block slots.
    Blocks,
    /// Named barriers, from compute capability 9.0.
    Barriers,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Barriers => "barriers",
        })
    }
}

/// A kernel on an architecture. A what-if is a copy with one field changed.
#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    pub limits: &'a Limits,
    pub registers: u32,
    pub static_shared: u64,
    pub barriers: u32,
    pub dynamic_shared: u64,
    pub dynamic_shared_per_thread: u64,
    /// The preferred share of the largest carve-out, in percent.
    pub carveout: Option<u32>,
    /// The most threads that the kernel's launch bounds allow.
    pub max_threads: Option<u32>,
    /// Its blocks come in clusters of several.
    pub in_clusters: bool,
    /// It gets the oversized shared memory of its architecture, if that has any.
    pub is_oversized: bool,
}

/// The outcome at one block size.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub block_size: u32,
    pub blocks: u32,
    pub warps: u32,
    pub percent: f64,
    /// The blocks that each resource alone allows; `None` where it does not limit.
    pub allowed: [(Limiter, Option<u32>); 5],
}

impl Fit {
    pub fn limiters(&self) -> Vec<Limiter> {
        self.allowed.iter().filter(|(_, blocks)| *blocks == Some(self.blocks)).map(|(limiter, _)| *limiter).collect()
    }
}

fn round_up(value: u64, unit: u32) -> u64 {
    value.div_ceil(unit.into()).saturating_mul(unit.into())
}

impl<'a> Model<'a> {
    pub fn new(limits: &'a Limits, registers: u32) -> Self {
        Self {
            limits,
            registers,
            static_shared: 0,
            barriers: 0,
            dynamic_shared: 0,
            dynamic_shared_per_thread: 0,
            carveout: None,
            max_threads: None,
            in_clusters: false,
            is_oversized: false,
        }
    }

    pub fn at(&self, block_size: u32) -> Fit {
        let limits = self.limits;
        let warps = block_size.div_ceil(WARP_SIZE).max(1);
        let by_warps = if block_size > self.thread_limit() { 0 } else { limits.max_warps / warps };
        let by_barriers = limits.barriers_per_sm.checked_div(self.barriers).filter(|_| limits.barriers_per_sm > 0);
        let (by_registers, by_shared) = (self.blocks_by_registers(block_size), self.blocks_by_shared(block_size));
        let mut blocks = by_warps.min(self.block_slots());
        for allowed in [by_registers, by_shared, by_barriers] {
            blocks = blocks.min(allowed.unwrap_or(blocks));
        }
        Fit {
            block_size,
            blocks,
            warps: blocks * warps,
            percent: f64::from(blocks * warps) * 100.0 / f64::from(limits.max_warps),
            allowed: [
                (Limiter::Registers, by_registers),
                (Limiter::SharedMemory, by_shared),
                (Limiter::Warps, Some(by_warps)),
                (Limiter::Blocks, Some(self.block_slots())),
                (Limiter::Barriers, by_barriers),
            ],
        }
    }

    pub fn block_slots(&self) -> u32 {
        // Only sm_90 was measured. Assuming its cap elsewhere could put an upper bound below the truth.
        let is_capped = self.in_clusters && self.limits.number == 90;
        if is_capped { self.limits.max_blocks.min(CLUSTERED_BLOCKS_PER_SM) } else { self.limits.max_blocks }
    }

    pub fn thread_limit(&self) -> u32 {
        self.limits.max_block_size.min(self.max_threads.unwrap_or(u32::MAX))
    }

    /// The registers granted at once: to a warp, or on 1.x to a block.
    pub fn register_grant(&self, block_size: u32) -> u64 {
        let limits = self.limits;
        let warps = match limits.registers_by_block {
            0 => 1,
            _ => round_up(block_size.div_ceil(WARP_SIZE).max(1).into(), limits.warp_granularity),
        };
        round_up((u64::from(self.registers) * u64::from(WARP_SIZE)).saturating_mul(warps), limits.register_unit)
    }

    /// The warps that the register file has room for, where registers go to warps.
    pub fn warps_by_registers(&self) -> u32 {
        let warps = (u64::from(self.limits.registers_per_sm) / self.register_grant(WARP_SIZE).max(1)) as u32;
        warps - warps % self.limits.warp_granularity
    }

    pub fn blocks_by_registers(&self, block_size: u32) -> Option<u32> {
        let limits = self.limits;
        if self.registers == 0 {
            return None;
        }
        if self.registers > limits.registers_per_thread {
            return Some(0);
        }
        let grant = self.register_grant(block_size);
        if limits.registers_by_block == 1 {
            return Some((u64::from(limits.registers_per_sm) / grant) as u32);
        }
        let warps = block_size.div_ceil(WARP_SIZE).max(1);
        let launches = grant * round_up(warps.into(), limits.launch_granularity) <= limits.registers_per_block.into();
        Some(if launches { self.warps_by_registers() / warps } else { 0 })
    }

    pub fn dynamic_shared_at(&self, block_size: u32) -> u64 {
        self.dynamic_shared.saturating_add(self.dynamic_shared_per_thread.saturating_mul(block_size.into()))
    }

    /// Static plus dynamic shared memory, without the reserved part.
    pub fn shared_at(&self, block_size: u32) -> u64 {
        self.static_shared.saturating_add(self.dynamic_shared_at(block_size))
    }

    /// The same kernel with `bytes` of shared memory in all.
    pub fn with_shared(&self, bytes: u64) -> Self {
        Self { static_shared: bytes, dynamic_shared: 0, dynamic_shared_per_thread: 0, ..*self }
    }

    pub fn shared_grant(&self, block_size: u32) -> u64 {
        round_up(self.shared_at(block_size).saturating_add(self.limits.shared_reserved.into()), self.limits.shared_unit)
    }

    /// The shared memory that the driver sets aside: the preference, grown to hold one block.
    pub fn shared_pool(&self, block_size: u32) -> u64 {
        let whole = u64::from(self.limits.shared_per_sm);
        if self.is_oversized {
            return whole + self.limits.oversize();
        }
        let Some(percent) = self.carveout else { return whole };
        let wanted = (whole * u64::from(percent) / 100).max(self.shared_grant(block_size));
        let mut sizes = self.limits.carveouts_kib.iter().map(|kib| u64::from(*kib) << 10);
        sizes.find(|size| *size >= wanted).unwrap_or(whole).min(whole)
    }

    /// The most static plus dynamic shared memory of one block.
    pub fn shared_limit(&self) -> u64 {
        u64::from(self.limits.shared_opt_in) + if self.is_oversized { self.limits.oversize() } else { 0 }
    }

    pub fn blocks_by_shared(&self, block_size: u32) -> Option<u32> {
        if self.shared_at(block_size) > self.shared_limit() {
            return Some(0);
        }
        self.shared_pool(block_size).checked_div(self.shared_grant(block_size)).map(|blocks| blocks as u32)
    }

    /// Whole warps up to the thread limit, and that limit itself.
    pub fn block_sizes(&self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        let limit = self.thread_limit();
        (1..=limit.div_ceil(WARP_SIZE)).map(move |warps| limit.min(warps * WARP_SIZE))
    }

    /// The largest block that launches; 0 if none does.
    pub fn max_block_size(&self) -> u32 {
        last_where(self.thread_limit().into(), |size| self.at(size as u32).blocks > 0).unwrap_or(0) as u32
    }

    /// The largest block among those that keep the most threads resident, as the driver suggests.
    pub fn suggested_block_size(&self) -> u32 {
        let (mut best, mut most_threads) = (0, 0);
        for size in self.block_sizes().rev() {
            let threads = size * self.at(size).blocks;
            if threads > most_threads {
                best = size;
                most_threads = threads;
            }
            if most_threads == self.limits.max_warps * WARP_SIZE {
                break;
            }
        }
        best
    }
}

/// The largest value up to `most` that `holds`, given that all smaller ones hold too.
pub(super) fn last_where(most: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    if holds(most) {
        return Some(most);
    }
    let (mut good, mut bad) = (holds(0).then_some(0)?, most);
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        if holds(middle) { good = middle } else { bad = middle }
    }
    Some(good)
}
