//! Finds the launches in a file's host code, and whether each runs on an architecture.
//!
//! [`probe_source`] rewrites what cudafe++ made, and the caller compiles that with [`compile_arguments`]. The host
//! compiler inlines and simplifies; [`Reading`] takes its result and follows the paths that are left. Nothing here
//! starts a process or opens a file.

mod arguments;
mod calls;
mod launches;
mod probe;
mod program;
mod stub;
mod unused;
mod walk;

pub use arguments::{Compiler, compile_arguments, host_step};
pub use launches::{HostCode, HostUnit};
pub use probe::{Probe, probe_source};
pub use walk::Gpu;

use nvocc_core::{Launch, text};
use serde::{Deserialize, Serialize};

use calls::Reader;
use program::Program;

/// What one file does with kernels, its own and those of other files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    /// By symbol, with files as the preprocessor names them. A launch inside the toolkit's headers has no file.
    /// A function of another file can be among those whose address is taken: it may be a kernel.
    pub launches: Vec<(String, Launch)>,
}

/// A file's host code, as far as it can be read without knowing the architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reading {
    /// It is the same on all.
    Settled(Found),
    /// It asks the GPU.
    Open(Program),
}

impl Default for Reading {
    fn default() -> Self {
        Self::Settled(Found::default())
    }
}

impl Reading {
    /// `written` is the file that [`Compiler::output`] names, and `printed` what the compiler printed meanwhile.
    pub fn of(compiler: Compiler, written: &str, printed: &str, probe: &Probe) -> Result<Self, String> {
        let program = Program::read(compiler, written, printed, probe)?;
        // An opt-in is a question too, since it can be refused.
        if program.marks().any(|(mark, _)| mark != program::Mark::Launch) {
            return Ok(Self::Open(program));
        }
        Ok(Self::Settled(Reader::new(&program).anywhere))
    }

    /// One for each GPU. `None` is one whose limits are not known.
    pub fn on(&self, gpus: &[Option<Gpu<'_>>]) -> Vec<Found> {
        match self {
            Self::Settled(found) => vec![found.clone(); gpus.len()],
            Self::Open(program) => {
                let reader = Reader::new(program);
                gpus.iter().map(|gpu| gpu.map_or_else(|| reader.anywhere.clone(), |gpu| reader.on(gpu))).collect()
            }
        }
    }
}

/// Whether a user's source or header can launch a kernel or set an attribute. The toolkit's headers always do, so leave
/// them out.
pub fn may_launch(source: &[u8]) -> bool {
    // Formatters that do not know CUDA pull the brackets apart, and nvcc accepts that.
    let chevrons = ["<<<", "<< <", "< <<", "< < <"];
    let words = ["cudaLaunchKernel", "cudaLaunchCooperativeKernel", "cudaKernelNodeParams", "cudaGraphNodeTypeKernel"];
    let settings = ["cudaFuncSet", "cudaDeviceSetCacheConfig", "cudaGetKernel", "cudaGetFuncBySymbol"];
    chevrons.iter().chain(&words).chain(&settings).any(|sign| text::contains(source, sign))
}

/// Whether it can give a kernel other bounds on another architecture, or ask how large a block the kernel can have.
pub fn may_adapt(source: &[u8]) -> bool {
    ["__CUDA_ARCH", "FuncGetAttribute", "Occupancy"].iter().any(|sign| text::contains(source, sign))
}
