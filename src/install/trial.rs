//! Finds out whether a toolkit works with this machine's C library and host compiler.

use std::path::Path;
use std::process::Command;

use nvocc_core::text;
use nvocc_engine::{Scratch, process};

use crate::{Result, bail};

const KERNEL: &str = "#include <cmath>\n__global__ void trial(float* p) { p[0] = sqrtf(p[1]); }\n";

pub enum Verdict {
    Works,
    /// Why not. A newer release may do better.
    Fails(String),
}

pub fn compile(nvcc: &Path) -> Result<Verdict> {
    let scratch = Scratch::new()?;
    scratch.write("trial.cu", KERNEL.as_bytes())?;
    let mut command = Command::new(nvcc);
    command.current_dir(scratch.path()).args(["-c", "trial.cu"]).env("LC_ALL", "C");
    let finished = process::output(&mut command)?;
    if finished.status.success() {
        return Ok(Verdict::Works);
    }
    let output = finished.output.trim();
    let no_host_compiler =
        ["Failed to preprocess host compiler properties", "Cannot find compiler", "cannot execute 'cc1plus'"];
    if no_host_compiler.iter().any(|sign| output.contains(sign)) {
        bail!("nvcc needs a C++ compiler; install one, such as the package g++, or name it in NVCC_CCBIN.\n{output}");
    }
    let cause = if output.contains("exception specification is incompatible") {
        "its headers clash with this machine's C library"
    } else if output.contains("unsupported") && output.contains("version") {
        "it refuses this machine's C++ compiler"
    } else {
        "it cannot compile a small kernel"
    };
    let first_error = output.lines().find(|line| line.contains("error")).unwrap_or(output);
    // The rest names a file of the scratch folder.
    let first_error = first_error.split(" (declared at").next().unwrap_or_default();
    Ok(Verdict::Fails(format!("{cause}:\n  {}", text::shorten(first_error, 300))))
}
