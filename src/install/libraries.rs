//! NVIDIA's optional libraries: their names, and how a build shows that it lacks one.

use std::collections::BTreeSet;

use nvocc_core::text;

use crate::{Result, bail};

#[derive(Debug, PartialEq)]
pub struct Library {
    /// Also the name of its extra in NVIDIA's `cuda-toolkit` package.
    pub name: &'static str,
    /// What it loads or includes. CUDA 13.0's package does not say.
    needs: &'static [&'static str],
    /// How the names of its headers and libraries start, in lower case.
    stems: &'static [&'static str],
}

const fn library(name: &'static str, needs: &'static [&'static str], stems: &'static [&'static str]) -> Library {
    Library { name, needs, stems }
}

const ALL: &[Library] = &[
    library("cublas", &["culibos"], &["cublas", "nvblas"]),
    library("cufft", &["nvjitlink"], &["cufft", "cudalibxt"]),
    library("cufile", &["culibos"], &["cufile"]),
    library("culibos", &[], &["culibos"]),
    library("cuobjdump", &[], &["cuobjdump"]),
    library("cupti", &[], &["cupti", "nvperf"]),
    library("curand", &[], &["curand"]),
    library("cusolver", &["cublas", "cusparse"], &["cusolver"]),
    library("cusparse", &["nvjitlink"], &["cusparse"]),
    library("cuxxfilt", &[], &["nv_decode"]),
    library("npp", &[], &["npp"]),
    library("nvfatbin", &[], &["nvfatbin"]),
    library("nvjitlink", &[], &["nvjitlink"]),
    library("nvjpeg", &[], &["nvjpeg"]),
    library("nvml", &[], &["nvml", "nvidia-ml"]),
    library("nvptxcompiler", &[], &["nvptxcompiler"]),
    library("nvrtc", &[], &["nvrtc"]),
    library("nvtx", &[], &["nvtx3"]),
    library("opencl", &[], &[]),
    library("profiler", &[], &["cuda_profiler_api", "cudaprofiler"]),
    library("sanitizer", &[], &["sanitizer-public"]),
    library("tileiras", &[], &["tileiras"]),
];

/// Products of their own, which only share the start of a name with one of the above.
const ELSEWHERE: [&str; 7] = ["cublasdx", "cublasmp", "cufftdx", "cufftmp", "cusolverdx", "cusparselt", "nvjpeg2k"];

/// The libraries with these names, and all that they need.
pub fn resolve(names: &[impl AsRef<str>]) -> Result<Vec<&'static Library>> {
    let mut pending: Vec<String> = names.iter().map(|name| name.as_ref().trim().to_ascii_lowercase()).collect();
    let mut chosen = Vec::new();
    while let Some(name) = pending.pop() {
        let Some(library) = ALL.iter().find(|library| library.name == name) else {
            let known = text::list(ALL.iter().map(|library| library.name));
            bail!("`{name}` is not a library that `--with` can add; choose from {known}");
        };
        // Windows has no such library.
        let exists = !(cfg!(windows) && name == "culibos");
        if exists && !chosen.contains(&library) {
            chosen.push(library);
            pending.extend(library.needs.iter().map(|name| name.to_string()));
        }
    }
    chosen.sort_by_key(|library| library.name);
    Ok(chosen)
}

/// How compilers, linkers and CMake name what they lack.
const COMPLAINTS: [&str; 6] = [
    r"([\w./+-]+\.h(?:pp)?): No such file",
    r"'([\w./+-]+\.h(?:pp)?)' file not found",
    r#"(?i)cannot open (?:source|include|input) file:? ["']([\w./+-]+)["']"#,
    r"(?:cannot find|unable to find library) -l([\w+-]+)",
    r#"CUDA::(\w+)"?\s+but\s+the\s+target\s+was\s+not\s+found"#,
    r"CUDA_(\w+)_LIBRARY(?:-NOTFOUND| \(ADVANCED\))",
];

/// The names for `--with` that would mend a failed build, from what it printed.
pub fn missing(build_output: &str) -> Vec<&'static str> {
    let output = anstream::adapter::strip_str(build_output).to_string();
    let patterns = COMPLAINTS.map(|complaint| regex::Regex::new(complaint).expect("the patterns are valid"));
    let found = patterns.iter().flat_map(|pattern| pattern.captures_iter(&output));
    let names: BTreeSet<_> = found.filter_map(|found| provider(&found[1].to_ascii_lowercase())).collect();
    names.into_iter().collect()
}

fn provider(lacking: &str) -> Option<&'static str> {
    // The packages hold few static libraries, so adding one would not help.
    let is_static = lacking.contains("_static") && !lacking.starts_with("nvptxcompiler");
    if is_static || ELSEWHERE.iter().any(|stem| lacking.starts_with(stem)) {
        return None;
    }
    let library = ALL.iter().find(|library| library.stems.iter().any(|stem| lacking.starts_with(stem)))?;
    Some(library.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_build_names_what_it_lacks() {
        let cases: [(&str, &[&str]); 9] = [
            ("k.cu:1:10: fatal error: cublas_v2.h: No such file or directory", &["cublas"]),
            ("fatal error: 'nvtx3/nvToolsExt.h' file not found", &["nvtx"]),
            ("fatal error C1083: Cannot open include file: 'curand_kernel.h': No such file", &["curand"]),
            ("ld: cannot find -lnvrtc: No such file\nld: cannot find -lcublasLt", &["cublas", "nvrtc"]),
            ("rust-lld: error: unable to find library -lnvidia-ml", &["nvml"]),
            ("Target \"a\" links to:\n\n    CUDA::cufft\n\n  but the target was not found.", &["cufft"]),
            ("cc -lcublas -lcurand\nld: cannot find -lssl", &[]),
            ("fatal error: cusparseLt.h: No such file or directory", &[]),
            ("ld: cannot find -lcublas_static", &[]),
        ];
        for (output, expected) in cases {
            assert_eq!(missing(output), expected, "{output}");
        }
    }

    #[test]
    fn a_library_brings_what_it_needs() {
        let names: Vec<_> = resolve(&["cuSPARSE"]).unwrap().iter().map(|library| library.name).collect();
        assert_eq!(names, ["cusparse", "nvjitlink"]);
    }
}
