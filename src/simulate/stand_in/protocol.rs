//! What a process asks the command, and what it hears. Both compile this file.
//!
//! Each process has one connection. An answer is CUDA's status, and after a 0 the value that the question names.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use super::tally::{Key, Launch, Shape, Sum, blocks};
use super::wire::{Wire, structs, variants};

/// The folder of the socket.
pub const FOLDER_VARIABLE: &str = "NVOCC_SIMULATE_DIR";
/// As `cuDriverGetVersion` gives it, which works before there is a connection.
pub const DRIVER_VARIABLE: &str = "NVOCC_SIMULATE_DRIVER";

/// By way of the open folder, since the path of a socket must be short.
pub fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into()
}

variants! {
    pub enum Question {
        /// The first question.
        Hello { program: String },
        /// Starts the runtime, which code in this file has called. Gives its version.
        Runtime { caller: String },
        /// Tells of a file with kernels for the runtime.
        Holder { path: String },
        /// Gives the GPU's name.
        Name {},
        /// Gives its bytes of memory, if they are known.
        Memory {},
        DeviceAttribute { number: i32 },
        /// The bytes of a `cudaDeviceProp`, as this major release lays it out.
        Properties { release: u32 },
        /// Gives the module's number, whether or not it loads. `image` is `None` for a file that cannot be read.
        Register { image: Option<Box<[u8]>>, file: Option<String>, is_linked: bool },
        Load { module: usize },
        /// Loads the module too. Gives the kernel's number.
        Find { module: usize, symbol: String },
        /// Gives the symbols of its kernels.
        List { module: usize },
        /// Gives a [`Variable`].
        Variable { module: usize, symbol: String },
        /// Gives the first 16 of `CUfunction_attribute`.
        Attributes { kernel: Configured },
        /// Gives the new settings.
        Set { kernel: Configured, attribute: i32, value: i32 },
        /// Gives the offset and the size of each.
        Parameters { kernel: usize },
        /// Gives the blocks on one SM.
        Occupancy { kernel: Configured, threads: u32, shared: u64 },
        /// Gives the most dynamic shared memory.
        SpareShared { kernel: Configured, threads: u32, blocks: u32 },
        /// Gives the clusters on the GPU.
        Clusters { kernel: Configured, launch: Launch },
        LargestCluster { kernel: Configured, launch: Launch },
        /// Gives an [`Allowance`].
        Launch { attempt: Attempt },
        /// Replaces what was said of these launches before.
        Ran { key: Key, sums: Vec<Sum> },
        /// A typed launcher kept a load or a launch from the driver.
        LauncherRefused { is_load: bool, symbol: String, problem: String },
        Unmodelled { call: String },
        /// Code in this file wants an interface of the driver that is not public.
        Private { caller: String },
    }
}

/// What a program has set on a kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Settings {
    pub opt_in: Option<u32>,
    pub carveout: Option<u8>,
    /// A `CUfunc_cache`.
    pub cache: u8,
    /// Zeros until they are set.
    pub cluster: [u32; 3],
    pub large_clusters: bool,
    pub scheduling_policy: u8,
    /// A `CUsharedMemoryMode`.
    pub shared_mode: u8,
}

/// A kernel by its number, as the program has set it up.
#[derive(Clone, Copy)]
pub struct Configured {
    pub number: usize,
    pub settings: Settings,
}

pub struct Attempt {
    /// `None` if the handle is no kernel's.
    pub kernel: Option<Configured>,
    pub launch: Launch,
    pub has_arguments: bool,
    pub through_runtime: bool,
    pub thread: usize,
    /// The thread's last launch was refused, and the program can have noticed.
    pub is_retry: bool,
}

/// A launch starts, and so does any other with its block and attributes within these bounds.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// With what the kernel brings.
    pub shape: Shape,
    /// The grid of a kernel with `__block_size__` counts clusters.
    pub grid_unit: [u32; 3],
    pub most_shared: u64,
    pub largest_grid: [u32; 3],
    pub most_blocks: u64,
}

impl Allowance {
    /// As it would run.
    pub fn complete(&self, asked: &Launch) -> Launch {
        scaled(&Launch { shape: self.shape, ..*asked }, self.grid_unit)
    }

    pub fn covers(&self, asked: &Launch) -> bool {
        let Launch { shape, grid, shared } = self.complete(asked);
        let fits = |axis: usize| {
            (1..=self.largest_grid[axis]).contains(&grid[axis]) && grid[axis].is_multiple_of(shape.cluster[axis].max(1))
        };
        shared <= self.most_shared && (0..3).all(fits) && blocks(grid) <= self.most_blocks.into()
    }
}

pub fn scaled(launch: &Launch, grid_unit: [u32; 3]) -> Launch {
    Launch { grid: [0, 1, 2].map(|axis| launch.grid[axis].saturating_mul(grid_unit[axis])), ..*launch }
}

/// A `__device__` or `__constant__` one.
pub struct Variable {
    pub size: usize,
    /// Zeros follow.
    pub start: Box<[u8]>,
}

structs! {
    Settings { opt_in, carveout, cache, cluster, large_clusters, scheduling_policy, shared_mode }
    Configured { number, settings }
    Attempt { kernel, launch, has_arguments, through_runtime, thread, is_retry }
    Allowance { shape, grid_unit, most_shared, largest_grid, most_blocks }
    Variable { size, start }
    Shape { block, cluster, carveout, cooperative }
    Launch { shape, grid, shared }
    Key { kernel, gpu, shape, error }
    Sum { shared, grids, count, nanoseconds }
}
