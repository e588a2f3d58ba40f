//! What a traced program ran.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use nvocc_core::{Arch, Extent, Setting};
use nvocc_engine::Scratch;

use super::Error;

/// How a program ended.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: ExitStatus,
    /// We were asked to stop while it ran. It may have caught the signal and exited with 0.
    pub interrupted: bool,
}

#[derive(Debug)]
pub struct Trace {
    pub ending: Ending,
    /// Those that launched a kernel or may have, in the order in which they started CUDA.
    pub processes: Vec<Process>,
    /// The distinct cubins that a [`Code`] names. The files go away with this value.
    pub cubins: Vec<PathBuf>,
    /// Why some processes were recorded in part or not at all.
    pub problems: Vec<Error>,
    pub(super) _folder: Scratch,
}

#[derive(Debug, Default)]
pub struct Process {
    pub id: u32,
    pub program: PathBuf,
    /// One for each symbol, cubin and GPU, sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// It ended through `exit`. If not, its last launches may be missing.
    pub complete: bool,
    /// Launches that are known to be missing.
    pub lost: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub name: String,
    pub arch: Arch,
    pub sms: u32,
    pub is_simulated: bool,
}

#[derive(Debug)]
pub struct Kernel {
    /// Empty for a failed launch of something that is no kernel.
    pub symbol: String,
    /// Unknown if the process died before the driver was asked.
    pub gpu: Option<Gpu>,
    pub code: Code,
    /// The nearest file on the stack, outside the driver and the runtime, at its first launch. For a kernel that only a
    /// hand-built graph launches, the one that loaded the cubin. Empty where it is not known.
    pub caller: String,
    /// As [`Launches::add_up`] leaves them.
    pub launches: Vec<Launches>,
}

/// Which of [`Trace::cubins`] holds a kernel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// CUPTI named it, or no other that the process loaded has the symbol.
    Cubin(usize),
    /// CUPTI named none, and all of these have the symbol.
    OneOf(Vec<usize>),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub block: [u32; 3],
    /// One size, unless a process used more than 16 with this kernel and block. Then both ends were really launched.
    pub dynamic_shared: RangeInclusive<u64>,
    pub cluster: Option<[u32; 3]>,
    /// A percentage, where the program asked for one.
    pub carveout: Option<u8>,
    pub cooperative: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launches {
    pub shape: Shape,
    pub count: u64,
    /// On the GPU, in all. A kernel that still ran when its process ended adds nothing.
    pub time: Duration,
    /// By their number of blocks.
    pub smallest_grid: [u32; 3],
    pub largest_grid: [u32; 3],
    /// Such as `CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES`. The shape then holds what the call stated, and no cluster or
    /// carve-out that is set on the kernel itself.
    pub error: Option<String>,
    /// The kernel's settings at the time of the error, which only a simulation knows.
    pub settings: Option<Vec<Setting>>,
    /// The program answered each error by launching the kernel another way.
    pub is_answered: bool,
}

impl Shape {
    /// Portable code asks for clusters of one block where it wants none.
    pub fn real_cluster(&self) -> Option<Extent> {
        self.cluster.map(Extent).filter(|cluster| cluster.count() != 1)
    }

    fn order(&self) -> impl Ord + use<> {
        let shared = (*self.dynamic_shared.start(), *self.dynamic_shared.end());
        (self.block, shared, self.cluster, self.carveout, self.cooperative)
    }
}

impl Launches {
    /// Leaves one for each shape and error, sorted by shape, with those that ran first.
    pub fn add_up(all: &mut Vec<Self>) {
        all.sort_by_key(|own| (own.error.is_some(), own.shape.order(), own.error.clone(), own.cause()));
        all.dedup_by(|next, kept| kept.join(next));
    }

    /// What else a simulated GPU may have refused them for.
    fn cause(&self) -> Option<(Vec<Setting>, [u32; 3])> {
        Some((self.settings.clone()?, self.largest_grid))
    }

    /// Adds the other launches if they are like these, and returns whether they are.
    fn join(&mut self, other: &Self) -> bool {
        if (&self.shape, &self.error, self.cause()) != (&other.shape, &other.error, other.cause()) {
            return false;
        }
        let size = |grid: &[u32; 3]| (grid.iter().map(|extent| u128::from(*extent)).product::<u128>(), *grid);
        self.is_answered &= other.is_answered;
        self.count = self.count.saturating_add(other.count);
        self.time = self.time.saturating_add(other.time);
        self.smallest_grid = std::cmp::min_by_key(self.smallest_grid, other.smallest_grid, size);
        self.largest_grid = std::cmp::max_by_key(self.largest_grid, other.largest_grid, size);
        true
    }
}
