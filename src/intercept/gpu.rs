//! Answers for the GPU that a build asks about, with the architectures to check.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use nvocc_core::{Arch, Key, text};
use nvocc_engine::{CommandLine, Role, env, files};

use super::log::Log;
use super::shim::Shim;
use crate::{Result, console};

pub const PROGRAMS: [&str; 2] = ["nvidia-smi", "__nvcc_device_query"];
/// In the mirror's root.
pub const HEADER_NAME: &str = "nvocc-native.h";
/// nvidia-smi's status for a driver that is not loaded.
const NO_DRIVER: u8 = 9;

/// The file that says that a build has asked.
fn mark(log: &Log, out_dir: Option<&Path>) -> PathBuf {
    log.dir.join(format!("asked-{}", Key::of_path(out_dir.unwrap_or(Path::new(""))).hex()))
}

/// Whether the build script with this `OUT_DIR`, or without one the command, has asked.
pub fn was_asked(log: &Log, out_dir: Option<&Path>) -> bool {
    mark(log, out_dir).exists()
}

/// Answers in place of `program`. `None` leaves the question to the real one.
pub fn answer(shim: &Shim, program: &str, arguments: &[OsString]) -> Result<Option<ExitCode>> {
    let words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let has_real = shim.real(program).is_ok();
    let is_about_capability = words.iter().any(|word| word.contains("compute_cap"));
    let text = match program {
        "nvidia-smi" if has_real && !is_about_capability => None,
        "nvidia-smi" => smi(&words, &shim.gpus),
        _ => Some(text::join(shim.gpus.iter().map(|arch| arch.number()), ",")),
    };
    if let Some(text) = text {
        files::write_private(&mark(&shim.log, env::path("OUT_DIR").as_deref()), std::io::empty())?;
        console::print(&text)?;
        return Ok(Some(ExitCode::SUCCESS));
    }
    if has_real {
        return Ok(None);
    }
    console::error(
        &"this machine has no nvidia-smi, and the one of `cargo nvocc build` answers only --query-gpu and -L",
    );
    Ok(Some(ExitCode::from(NO_DRIVER)))
}

/// What nvidia-smi prints with one GPU of each architecture.
fn smi(words: &[String], archs: &[Arch]) -> Option<String> {
    let value = |option: &str| {
        let at = words.iter().position(|word| word.split('=').next() == Some(option))?;
        words[at].split_once('=').map(|(_, value)| value).or_else(|| words.get(at + 1).map(String::as_str))
    };
    let chosen: Option<usize> = value("-i").or_else(|| value("--id")).and_then(|index| index.parse().ok());
    let gpus = archs.iter().enumerate().filter(|(index, _)| chosen.is_none_or(|chosen| chosen == *index));
    if words.iter().any(|word| word == "-L" || word == "--list-gpus") {
        return Some(gpus.map(|(index, arch)| format!("GPU {index}: {arch}\n")).collect());
    }
    let fields: Vec<&str> = value("--query-gpu")?.split(',').map(str::trim).collect();
    let mut printed = String::new();
    if !value("--format").unwrap_or_default().contains("noheader") {
        printed += &(fields.join(", ") + "\n");
    }
    for (index, arch) in gpus {
        let answer = |field: &&str| match *field {
            "compute_cap" => format!("{}.{}", arch.number() / 10, arch.number() % 10),
            "name" | "gpu_name" => arch.to_string(),
            "index" => index.to_string(),
            "count" => archs.len().to_string(),
            _ => "[N/A]".to_owned(),
        };
        printed += &(text::list(fields.iter().map(answer)) + "\n");
    }
    Some(printed)
}

/// CMake learns what `native` means from a program of its own, which asks the CUDA runtime.
pub fn flags_for_cmake_probe(shim: &Shim, line: &CommandLine) -> Vec<OsString> {
    let asks = line.values(Role::Input).any(|input| input.ends_with("CMakeCUDACompilerABI.cu"));
    if !asks || shim.gpus.is_empty() {
        return Vec::new();
    }
    vec!["-include".into(), shim.root.join(HEADER_NAME).into()]
}

/// Gives that program the runtime's answers.
pub fn header(archs: &[Arch]) -> String {
    let numbers = text::list(archs.iter().map(|arch| arch.number()));
    format!(
        "#include <cuda_runtime.h>\n\
         static const int nvocc_archs[] = {{{numbers}}};\n\
         #undef cudaGetDeviceProperties\n\
         #define cudaGetDeviceCount(count) (*(count) = {}, cudaSuccess)\n\
         #define cudaGetDeviceProperties(p, i) ((p)->major = nvocc_archs[i] / 10, (p)->minor = nvocc_archs[i] % 10, cudaSuccess)\n",
        archs.len()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_the_question() {
        let ask = |line: &str| smi(&shlex::split(line).unwrap(), &Arch::parse_list("86,120a").unwrap());
        assert_eq!(ask("--query-gpu=compute_cap --format=csv").unwrap(), "compute_cap\n8.6\n12.0\n");
        assert_eq!(ask("-i 1 --query-gpu index,compute_cap --format csv,noheader").unwrap(), "1, 12.0\n");
        assert_eq!(ask("--id=0 --query-gpu=power.draw --format=csv,noheader").unwrap(), "[N/A]\n");
        assert_eq!(ask("-q"), None);
    }
}
