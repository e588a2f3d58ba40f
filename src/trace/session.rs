//! Checks that tracing can work, then runs the program with our library named in its environment.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use nvocc_core::CudaVersion;
use nvocc_engine::{Scratch, env, files};

use super::protocol::{CUPTI_MAJORS, CUPTI_VARIABLE, FOLDER_VARIABLE, cupti_name};
use super::{Ending, Error, Trace, collect};
use crate::signals::Supervisor;

const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libnvocc_trace.so"));

pub fn run(command: &mut Command, cupti_search_dirs: &[PathBuf]) -> Result<Trace, Error> {
    // The program may change its folder before it starts CUDA.
    let cupti_dirs: Vec<PathBuf> = cupti_search_dirs.iter().map(|dir| files::absolute(dir)).collect();
    check_machine(command)?;
    let folder = Scratch::new()?;
    let library = folder.write("libnvocc_trace.so", LIBRARY)?;
    check_loads(&library, "TMPDIR")?;
    let cupti_path = std::env::join_paths(&cupti_dirs)
        .map_err(|problem| Error::Other(format!("cannot pass on the folders of CUPTI: {problem}")))?;
    command.env(INJECTION_VARIABLE, library).env(FOLDER_VARIABLE, folder.path()).env(CUPTI_VARIABLE, cupti_path);
    collect::collect(folder, run_to_its_end(command)?)
}

/// The driver and the loader pass over a library that does not load. `setting` says what chooses its folder.
pub fn check_loads(library: &Path, setting: &str) -> Result<(), Error> {
    if open(library.as_os_str()).is_some() {
        return Ok(());
    }
    Err(Error::Other(format!(
        "cannot load {}; set {setting} to a folder that is not mounted noexec",
        library.display()
    )))
}

/// Meanwhile, Ctrl-C and requests to terminate go to the program, and not to our own handlers.
pub fn run_to_its_end(command: &mut Command) -> Result<Ending, Error> {
    let supervisor = Supervisor::start();
    let ended = supervisor.spawn(command).and_then(|mut child| child.wait());
    let interrupted = supervisor.finish().is_some();
    match ended {
        Ok(status) => Ok(Ending { status, interrupted }),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(Error::ProgramNotFound(command.get_program().into())),
        Err(cause) => Err(crate::Error::io("run", Path::new(command.get_program()), &cause).into()),
    }
}

/// Spares the user a long run that can record nothing. Returns the driver's version.
fn check_machine(command: &Command) -> Result<CudaVersion, Error> {
    if let Some(other) = variable(command, INJECTION_VARIABLE) {
        return Err(Error::AlreadyInjected(other));
    }
    let driver = open(find(command, "libcuda.so.1", &[]).as_os_str()).ok_or(Error::NoDriver)?;
    let mut number = 0;
    // SAFETY: this is the function's signature, and it works before `cuInit`.
    unsafe {
        let get_version = driver.get::<unsafe extern "C" fn(&mut u32) -> u32>("cuDriverGetVersion");
        get_version.map_err(|_| Error::NoDriver)?(&mut number);
    }
    Ok(CudaVersion::of_number(number))
}

pub fn driver_without_cupti(command: &Command, cupti_dirs: &[PathBuf]) -> Result<Option<CudaVersion>, Error> {
    let driver = check_machine(command)?;
    let usable = CUPTI_MAJORS.into_iter().filter(|major| *major <= driver.major);
    let mut paths = usable.map(|major| find(command, &cupti_name(major), cupti_dirs));
    let has_cupti = paths.any(|path| path.parent() != Some(Path::new("")) || open(path.as_os_str()).is_some());
    Ok((!has_cupti).then_some(driver))
}

/// The library's path in `dirs` or the program's own, or else its name, for the system's loader.
fn find(command: &Command, name: &str, dirs: &[PathBuf]) -> PathBuf {
    let own = variable(command, "LD_LIBRARY_PATH").unwrap_or_default();
    let mut paths = dirs.iter().cloned().chain(std::env::split_paths(&own)).map(|dir| dir.join(name));
    paths.find(|path| path.exists()).unwrap_or_else(|| name.into())
}

/// As the program will see it.
fn variable(command: &Command, name: &str) -> Option<PathBuf> {
    match command.get_envs().find(|(changed, _)| *changed == name) {
        Some((_, value)) => value.filter(|value| !value.is_empty()).map(PathBuf::from),
        None => env::path(name),
    }
}

fn open(library: &OsStr) -> Option<ManuallyDrop<Library>> {
    // SAFETY: ours and NVIDIA's libraries do nothing until they are called. Not unloading them runs no finalizer.
    unsafe { Library::new(library) }.ok().map(ManuallyDrop::new)
}
