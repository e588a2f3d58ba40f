//! Checks that tracing can work, then runs the program with our library named in its environment.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_engine::{Scratch, env, files};

use super::protocol::{CUPTI_MAJORS, CUPTI_VARIABLE, FOLDER_VARIABLE, cupti_name};
use super::{Error, Trace, collect};
use crate::signals::Supervisor;

const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libnvocc_trace.so"));

pub fn run(command: &mut Command, cupti_search_dirs: &[PathBuf]) -> Result<Trace, Error> {
    // The program may change its folder before it starts CUDA.
    let cupti_dirs: Vec<PathBuf> = cupti_search_dirs.iter().map(|dir| files::absolute(dir)).collect();
    check_machine(command, &cupti_dirs)?;
    let folder = Scratch::new()?;
    let library = folder.write("libnvocc_trace.so", LIBRARY)?;
    // The driver passes over a library that does not load, without a word.
    if !loads(library.as_os_str()) {
        let advice = "set TMPDIR to a folder that is not mounted noexec";
        return Err(Error::Other(format!("cannot load {}; {advice}", library.display())));
    }
    let cupti_path = std::env::join_paths(&cupti_dirs)
        .map_err(|problem| Error::Other(format!("cannot pass on the folders of CUPTI: {problem}")))?;
    command.env(INJECTION_VARIABLE, library).env(FOLDER_VARIABLE, folder.path()).env(CUPTI_VARIABLE, cupti_path);

    let supervisor = Supervisor::start();
    let ended = supervisor.spawn(command).and_then(|mut child| child.wait());
    let interrupted = supervisor.finish().is_some();
    match ended {
        Ok(status) => collect::collect(folder, status, interrupted),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(Error::ProgramNotFound(command.get_program().into())),
        Err(cause) => Err(crate::Error::io("run", Path::new(command.get_program()), &cause).into()),
    }
}

/// Spares the user a long run that can record nothing.
fn check_machine(command: &Command, cupti_dirs: &[PathBuf]) -> Result<(), Error> {
    if let Some(other) = variable(command, INJECTION_VARIABLE) {
        return Err(Error::AlreadyInjected(other));
    }
    let loader_dirs: Vec<PathBuf> =
        variable(command, "LD_LIBRARY_PATH").map(|path| std::env::split_paths(&path).collect()).unwrap_or_default();
    let exists = |name: &str, dirs: &[PathBuf]| {
        dirs.iter().chain(&loader_dirs).any(|dir| dir.join(name).exists()) || loads(name.as_ref())
    };
    if !exists("libcuda.so.1", &[]) {
        return Err(Error::NoDriver);
    }
    if !CUPTI_MAJORS.into_iter().any(|major| exists(&cupti_name(major), cupti_dirs)) {
        return Err(Error::NoCupti { searched: cupti_dirs.to_vec() });
    }
    Ok(())
}

/// As the program will see it.
fn variable(command: &Command, name: &str) -> Option<PathBuf> {
    match command.get_envs().find(|(changed, _)| *changed == name) {
        Some((_, value)) => value.filter(|value| !value.is_empty()).map(PathBuf::from),
        None => env::path(name),
    }
}

fn loads(library: &OsStr) -> bool {
    // SAFETY: ours and NVIDIA's libraries do nothing until they are called. Not unloading them runs no finalizer.
    unsafe { libloading::Library::new(library) }.map(std::mem::forget).is_ok()
}
