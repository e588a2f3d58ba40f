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
pub use launches::HostUnit;
pub use probe::{Probe, probe_source};

use nvocc_core::{Arch, Hardware, Launch, Measurement, text};
use serde::{Deserialize, Serialize};

use calls::Reader;
use program::Program;
use walk::Gpu;

/// The outcome of reading one unit's host code; the error is the reason why it could not be read.
pub type HostCode = Result<Reading, String>;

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
    /// It asks the GPU. The program is large and seldom walked again, so it stays JSON until then.
    Open(String),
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
            return serde_json::to_string(&program).map(Self::Open).map_err(|problem| problem.to_string());
        }
        Ok(Self::Settled(Reader::new(&program).anywhere))
    }

    /// One for each architecture. `kernels` are the file's own on those.
    pub fn on(&self, archs: &[Arch], kernels: &[Measurement], hardware: &Hardware) -> Result<Vec<Found>, String> {
        let program: Program = match self {
            Self::Settled(found) => return Ok(vec![found.clone(); archs.len()]),
            Self::Open(json) => serde_json::from_str(json).map_err(|problem| problem.to_string())?,
        };
        let reader = Reader::new(&program);
        let on = |arch: &Arch| {
            let Ok(limits) = hardware.limits(*arch) else { return reader.anywhere.clone() };
            let own = kernels.iter().filter(|kernel| kernel.id.arch == Some(*arch));
            let figures = own.map(|kernel| (kernel.figures.symbol.as_str(), &kernel.figures)).collect();
            reader.on(Gpu { limits, figures: &figures })
        };
        Ok(archs.iter().map(on).collect())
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
