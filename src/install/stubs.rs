//! Stand-ins for the driver's libraries, to link against on a machine with no driver. No wheel holds NVIDIA's.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use nvocc_engine::{Scratch, env, files, process};

use crate::{Error, Result, error};

struct Stub {
    file: &'static str,
    header: &'static str,
    prefix: &'static str,
    /// What every function returns, should the stub ever be loaded.
    error_code: u32,
}

const STUBS: [Stub; 2] = [
    // CUDA_ERROR_STUB_LIBRARY
    Stub { file: "libcuda.so", header: "cuda.h", prefix: "cu", error_code: 34 },
    // NVML_ERROR_DRIVER_NOT_LOADED
    Stub { file: "libnvidia-ml.so", header: "nvml.h", prefix: "nvml", error_code: 9 },
];

pub fn add_missing(root: &Path) -> Result<()> {
    for stub in &STUBS {
        let (header, path) = (root.join("include").join(stub.header), root.join("lib/stubs").join(stub.file));
        if header.exists() && !path.exists() {
            build(stub, &header, &path).map_err(|problem| error!("cannot make {}: {problem}", path.display()))?;
        }
    }
    Ok(())
}

fn build(stub: &Stub, header: &Path, path: &Path) -> Result<()> {
    let text = files::read_text(header, files::MAX_DATA_BYTES)?;
    let define = |name| format!("int {name}(void) {{ return {}; }}\n", stub.error_code);
    let source: String = function_names(&text, stub.prefix).into_iter().map(define).collect();
    let dir = path.parent().unwrap_or(path);
    files::create_dir(dir)?;
    let scratch = Scratch::within(dir)?;
    let built = scratch.path().join(stub.file);
    let mut command = Command::new(host_compiler()?);
    command.args(["-shared", "-fPIC", "-nostdlib", "-x", "c"]).arg(scratch.write("stub.c", source.as_bytes())?);
    // With the real library's name inside, a linked program loads the driver and not this file.
    command.arg(format!("-Wl,-soname,{}.1", stub.file)).arg("-o").arg(&built);
    process::probe(&mut command)?.success()?;
    std::fs::rename(built, path).map_err(|cause| Error::io("create", path, &cause))
}

fn host_compiler() -> Result<std::path::PathBuf> {
    let named = env::unwatched("NVCC_CCBIN").unwrap_or_default();
    let found = ["cc", "gcc", "clang", &named].into_iter().find_map(|name| which::which(name).ok());
    found.ok_or_else(|| error!("there is no C compiler; install one, such as the package g++"))
}

/// Every version of each function, and its twin for per-thread default streams.
fn function_names(header: &str, prefix: &str) -> BTreeSet<String> {
    let pattern = format!(r"(?:__CUDA_API_(PTDS|PTSZ)\()?\b({prefix}[A-Z][A-Za-z0-9_]*)");
    let mut names = BTreeSet::new();
    for found in regex::Regex::new(&pattern).expect("the pattern is valid").captures_iter(header) {
        names.insert(found[2].to_owned());
        if let Some(twin) = found.get(1) {
            names.insert(format!("{}_{}", &found[2], twin.as_str().to_ascii_lowercase()));
        }
    }
    names
}
