//! Why a program could not be traced, and what to do about it.

use std::path::PathBuf;
use std::process::ExitStatus;

use nvocc_core::CudaVersion;

/// CUPTI serves no driver of an earlier major release.
pub fn cupti_advice(driver: CudaVersion) -> String {
    match driver.major {
        ..12 => "update the driver to one for CUDA 12 or later".to_owned(),
        12 => format!("run `cargo nvocc toolkit install {driver} --with cupti`"),
        _ => "run `cargo nvocc toolkit install --with cupti`".to_owned(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "this needs a build of cargo-nvocc for Linux with glibc, on x86-64 or AArch64; run it there, and check anywhere"
    )]
    Unsupported,
    #[error(
        "no NVIDIA driver was found (libcuda.so.1); record on a machine with a GPU, or run `cargo nvocc simulate -- COMMAND` here"
    )]
    NoDriver,
    #[error("no CUPTI for this driver, which is for CUDA {driver}, could be loaded; {}", cupti_advice(*.driver))]
    NoCupti { driver: CudaVersion },
    #[error(
        "CUDA_INJECTION64_PATH is already set, to {0}, and CUDA takes one profiler at a time; run this outside \
         the other profiler, or unset the variable"
    )]
    AlreadyInjected(PathBuf),
    #[error("another profiler is using CUPTI, which takes one at a time; run the program without it")]
    AnotherProfiler,
    #[error("the program `{0}` was not found; give its path, or a name that is on PATH")]
    ProgramNotFound(PathBuf),
    #[error("the program started CUDA but launched no kernel ({0}); give it input that reaches the GPU")]
    NoLaunch(ExitStatus),
    #[error(
        "the program launched no kernel, and never started CUDA ({0}); check that it finds a GPU, that \
         it passes its environment on to the process that uses it, and that no other profiler runs it"
    )]
    NoCuda(ExitStatus),
    /// What the system or CUPTI refused, in words.
    #[error("{0}")]
    Other(String),
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}
