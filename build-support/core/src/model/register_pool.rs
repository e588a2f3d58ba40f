//! The registers that a block's warpgroups trade with `setmaxnreg`.

use super::REGISTER_STEP;
use crate::text::count;

const WARPGROUP_THREADS: u32 = 128;

/// A block keeps the registers that it started with, so one warpgroup gains only what the others release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterPool {
    pub block_size: u32,
    /// Per thread, at the launch.
    pub registers: u32,
    /// The lowest operand of the kernel's `setmaxnreg.dec`, if it has one.
    pub lowest_release: Option<u32>,
}

/// Why a `setmaxnreg.inc` waits for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PoolShortfall {
    #[error(
        "setmaxnreg.inc waits for ever for {request} registers; in a block of {} at {registers} registers, \
         one can reach at most {most}",
        count(*.warpgroups, "warpgroup")
    )]
    Alone { request: u32, most: u64, warpgroups: u32, registers: u32 },
    #[error(
        "setmaxnreg.inc waits for ever: its {} trade for {asked} registers in all, and start with {pool}",
        count(*.warpgroups, "warpgroup")
    )]
    Together { asked: u64, pool: u64, warpgroups: u32 },
}

impl RegisterPool {
    fn warpgroups(&self) -> u32 {
        self.block_size.div_ceil(WARPGROUP_THREADS).max(1)
    }

    fn granted(&self) -> u64 {
        u64::from(self.registers).next_multiple_of(REGISTER_STEP.into())
    }

    /// `Some` if `request` registers cannot be had even when every other warpgroup releases all that it can.
    pub fn shortfall(&self, request: u32) -> Option<PoolShortfall> {
        let (warpgroups, granted) = (self.warpgroups(), self.granted());
        let released = self.lowest_release.map_or(0, |kept| granted.saturating_sub(kept.into()));
        let most = granted + u64::from(warpgroups - 1) * released;
        (u64::from(request) > most).then_some(PoolShortfall::Alone {
            request,
            most,
            warpgroups,
            registers: self.registers,
        })
    }

    /// `Some` if what each warpgroup trades for is known, and their sum does not fit.
    pub fn joint_shortfall(&self, by_warpgroup: &[Option<u32>]) -> Option<PoolShortfall> {
        let warpgroups = self.warpgroups();
        let asked =
            by_warpgroup.get(..warpgroups as usize)?.iter().map(|own| own.map(u64::from)).sum::<Option<u64>>()?;
        let pool = self.granted() * u64::from(warpgroups);
        (asked > pool).then_some(PoolShortfall::Together { asked, pool, warpgroups })
    }
}
