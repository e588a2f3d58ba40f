//! The registers that a block's warpgroups trade with `setmaxnreg`.

use crate::text::count;

const WARPGROUP_THREADS: u32 = 128;
/// A thread is granted registers in multiples of this.
const REGISTER_STEP: u64 = 8;

/// A block keeps the registers that it started with, so one warpgroup gains only what the others release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterPool {
    pub block_size: u32,
    /// Per thread, at the launch.
    pub registers: u32,
    /// The lowest operand of the kernel's `setmaxnreg.dec`, if it has one.
    pub lowest_release: Option<u32>,
}

/// A `setmaxnreg.inc` that waits for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolShortfall {
    pub request: u32,
    /// The most per thread that one warpgroup can reach.
    pub most: u64,
    pub warpgroups: u32,
    pub registers: u32,
}

impl RegisterPool {
    /// `Some` if `request` registers cannot be had even when every other warpgroup releases all that it can.
    /// `None` proves nothing, since several warpgroups may ask at once.
    pub fn shortfall(&self, request: u32) -> Option<PoolShortfall> {
        let warpgroups = self.block_size.div_ceil(WARPGROUP_THREADS).max(1);
        let granted = u64::from(self.registers).next_multiple_of(REGISTER_STEP);
        let released = self.lowest_release.map_or(0, |kept| granted.saturating_sub(kept.into()));
        let most = granted + u64::from(warpgroups - 1) * released;
        (u64::from(request) > most).then_some(PoolShortfall { request, most, warpgroups, registers: self.registers })
    }
}

impl PoolShortfall {
    /// What is wrong, and what to do.
    pub fn explain(&self) -> (String, String) {
        let Self { request, most, warpgroups, registers } = self;
        let block = count(*warpgroups, "warpgroup");
        (
            format!(
                "setmaxnreg.inc waits for ever for {request} registers; in a block of {block} at {registers} registers, \
                 one can reach at most {most}"
            ),
            "ask for fewer, release more, or start the kernel with more".to_owned(),
        )
    }
}
