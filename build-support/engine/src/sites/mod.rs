//! Finds the launches in a file's host code, by letting the host compiler's optimizer prove their shapes.
//!
//! [`probe_source`] rewrites what cudafe++ made, the caller compiles that with [`compile_arguments`], and [`read`]
//! takes the launches from the assembly. Nothing here starts a process or opens a file.

mod arguments;
mod assembly;
mod copies;
mod guards;
mod launches;
mod probe;
mod stub;
mod unused;

pub use arguments::{Compiler, compile_arguments, host_step};
pub use assembly::read;
pub use launches::{HostCode, add_launched};
pub use probe::{Probe, probe_source};

use nvocc_core::{Extent, text};
use serde::{Deserialize, Serialize};

/// One launch of one kernel. A figure is `None` where the program computes it.
///
/// If the launch runs, it has these figures. Nothing says that it ever runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    /// As ptxas prints it.
    pub symbol: String,
    /// As the preprocessor names it. `None`, with `line`, for a launch inside the toolkit's own headers.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Known when all of `block_sides` are. A side can be 0, if the program says so.
    pub block: Option<Extent>,
    pub block_sides: [Option<u32>; 3],
    pub dynamic_shared: Option<u64>,
    pub grid: Option<Extent>,
    pub grid_sides: [Option<u32>; 3],
    /// One block where the launch asks for no cluster. The kernel may still declare its own.
    pub cluster: Option<Extent>,
    /// Proved to be cooperative.
    pub cooperative: bool,
    /// The lowest that the file sets for the kernel, in percent.
    pub carveout: Option<u32>,
    /// The file asks what the GPU can run, and has a smaller launch to fall back on.
    pub guarded: bool,
}

/// What one file does with kernels, its own and those of other files. Both lists are sorted and free of repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    pub sites: Vec<Site>,
    /// Kernels that may have launches beyond `sites`: their address goes out of sight, or device code launches them.
    /// A function of another file can be here too, since its declaration does not say whether it is a kernel.
    pub escaped: Vec<String>,
}

/// Whether a user's source or header can hold a launch. The toolkit's headers always do, so leave them out.
pub fn may_launch(source: &[u8]) -> bool {
    // Formatters that do not know CUDA pull the brackets apart, and nvcc accepts that.
    let signs = ["<<<", "<< <", "< <<", "< < <", "cudaLaunchKernel", "cudaLaunchCooperativeKernel"];
    signs.iter().any(|sign| text::contains(source, sign))
}
