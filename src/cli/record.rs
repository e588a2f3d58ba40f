//! The options of `record` and `simulate`.

use std::ffi::OsString;

use clap::Args;
use nvocc_core::CudaVersion;
use nvocc_core::gpus::NamedGpu;

#[derive(Debug, Args)]
pub struct Saving {
    /// Replace nvocc-launches.json with this run's launches, in place of adding to it
    #[arg(long)]
    pub fresh: bool,
    /// Leave nvocc-launches.json as it is
    #[arg(long, conflicts_with = "fresh")]
    pub no_save: bool,
    /// Also judge and save the kernels of libraries, such as cuBLAS and PyTorch
    #[arg(long)]
    pub libraries: bool,
}

#[derive(Debug, Args)]
pub struct Record {
    #[command(flatten)]
    pub saving: Saving,
    /// The program to run, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Debug, Args)]
pub struct Simulate {
    /// A GPU, such as T4 or "RTX 5090"; repeat it for several [default: `gpus`, else one for each architecture]
    #[arg(long = "gpu", value_name = "NAME")]
    pub gpus: Vec<NamedGpu>,
    /// The newest CUDA that the driver supports, such as 12.4 [default: `driver`, else the toolkit's]
    #[arg(long, value_name = "VERSION")]
    pub driver: Option<CudaVersion>,
    /// Write nothing, and exit 1 if the launches differ from those in nvocc-launches.json
    #[arg(long, conflicts_with_all = ["fresh", "no_save"])]
    pub locked: bool,
    #[command(flatten)]
    pub saving: Saving,
    /// The program to run, with its arguments [default: `command` in the config's `simulate` table]
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}
