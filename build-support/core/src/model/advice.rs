//! The model run backwards: what a kernel must give up to fit more blocks.

use std::fmt;

use super::occupancy::last_where;
use super::{Fit, Model};
use crate::text::{self, count};

/// What to free to reach `fit`.
#[derive(Clone, Copy, Debug)]
pub struct Saving {
    pub registers: u32,
    pub shared: u64,
    pub barriers: u32,
    pub fit: Fit,
}

impl Model<'_> {
    /// The most registers per thread that leave room for `blocks` blocks.
    pub fn most_registers(&self, block_size: u32, blocks: u32) -> Option<u32> {
        let fits = |registers| {
            Self { registers: registers as u32, ..*self }
                .blocks_by_registers(block_size)
                .is_none_or(|room| room >= blocks)
        };
        last_where(self.limits.registers_per_thread.into(), fits).map(|most| most as u32).filter(|most| *most > 0)
    }

    /// The most static plus dynamic shared memory that leaves room for `blocks` blocks.
    pub fn most_shared(&self, block_size: u32, blocks: u32) -> Option<u64> {
        let fits = |bytes| self.with_shared(bytes).blocks_by_shared(block_size).is_none_or(|room| room >= blocks);
        last_where(self.shared_limit(), fits)
    }

    /// The most blocks of this size, for a kernel that uses nothing.
    pub fn most_blocks(&self, block_size: u32) -> u32 {
        let Self { max_threads, carveout, in_clusters, .. } = *self;
        Self { max_threads, carveout, in_clusters, ..Self::new(self.limits, 0) }.at(block_size).blocks
    }

    /// `None` if no saving reaches `blocks` at this block size, or only one that leaves no shared memory at all.
    pub fn saving_for(&self, block_size: u32, blocks: u32) -> Option<Saving> {
        let shared = self.shared_at(block_size);
        let most_shared = self.most_shared(block_size, blocks).filter(|most| *most > 0 || shared == 0)?;
        let most_barriers = self.limits.barriers_per_sm.checked_div(blocks).filter(|_| self.limits.barriers_per_sm > 0);
        let lean = Self {
            registers: self.registers.min(self.most_registers(block_size, blocks)?),
            barriers: self.barriers.min(most_barriers.unwrap_or(u32::MAX)),
            ..self.with_shared(shared.min(most_shared))
        };
        let fit = lean.at(block_size);
        (fit.blocks >= blocks).then_some(Saving {
            registers: self.registers - lean.registers,
            shared: shared - lean.static_shared,
            barriers: self.barriers - lean.barriers,
            fit,
        })
    }

    pub fn next_step(&self, block_size: u32) -> Option<Saving> {
        self.saving_for(block_size, self.at(block_size).blocks + 1)
    }
}

impl fmt::Display for Saving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.registers > 0).then(|| count(self.registers, "register")),
            (self.shared > 0).then(|| format!("{} of shared memory", count(self.shared, "byte"))),
            (self.barriers > 0).then(|| count(self.barriers, "barrier")),
        ];
        let parts = text::join(parts.into_iter().flatten(), " and ");
        write!(f, "free {parts} for {}, {}", count(self.fit.blocks, "block"), text::percent(self.fit.percent))
    }
}
