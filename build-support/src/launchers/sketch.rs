//! Launchers from the sources alone, so that a crate compiles where there is no nvcc. They launch nothing.

use std::collections::BTreeMap;
use std::process::Command;

use nvocc_core::{Arch, Name, Result};
use nvocc_engine::parse::cpp::tokens::without_comments;
use nvocc_engine::parse::signatures::source::{self, Sketch};
use nvocc_engine::{CommandLine, Flags, Plan, Role, Scratch, Unit, files, process};

use super::{Kernel, Launchers};

/// What nvcc and CUDA's headers define, and kernels are often guarded by.
const MACROS: [&str; 8] = [
    "__cplusplus=201703L",
    "__CUDACC__",
    "__NVCC__",
    "__CUDACC_VER_MAJOR__=13",
    "__CUDACC_VER_MINOR__=0",
    "__CUDACC_VER_BUILD__=0",
    "CUDART_VERSION=13000",
    "CUDA_VERSION=13000",
];

pub fn of_sources(plan: &Plan, unit: &Unit) -> Launchers<'static> {
    let read = |(arch, flags): &(Arch, Flags)| {
        // Without a preprocessor, only the kernels that no macro makes are seen.
        let text = preprocess(plan, unit, *arch, flags).unwrap_or_else(|_| without_comments(&unit.text(&plan.root)));
        source::read(text.as_bytes())
    };
    of_sketches(&unit.source, unit.builds.iter().map(read))
}

pub(super) fn of_sketches(source: &str, sketches: impl Iterator<Item = Sketch>) -> Launchers<'static> {
    let mut launchers = Launchers { source: source.to_owned(), ..Launchers::default() };
    let mut kernels: BTreeMap<String, Kernel<'_>> = BTreeMap::new();
    for Sketch { signatures, needs_cluster } in sketches {
        for (signature, parameters) in signatures.kernels {
            let name = Name::of(&signature).readable;
            let kernel = kernels.entry(signature.clone()).or_insert(Kernel { name, parameters, ..Kernel::default() });
            kernel.needs_cluster |= needs_cluster.contains(&signature);
        }
        launchers.enums.extend(signatures.enums);
    }
    launchers.add(kernels.into_values().collect());
    launchers
}

/// With the C compiler that links Rust programs. Every header outside the project is an empty file.
fn preprocess(plan: &Plan, unit: &Unit, arch: Arch, flags: &Flags) -> Result<String> {
    let line = CommandLine::parse(&flags.nvcc);
    let mut arguments: Vec<String> = ["-E", "-P", "-x", "c", "-nostdinc", "-w"].map(String::from).into();
    arguments.push(format!("-D__CUDA_ARCH__={}0", arch.number()));
    arguments
        .extend(MACROS.iter().copied().chain(flags.defines.iter().map(String::as_str)).map(|own| format!("-D{own}")));
    arguments.extend(flags.includes.iter().map(|dir| format!("-I{dir}")));
    for argument in line.0.iter().filter(|own| own.role == Role::SearchPath || matches!(own.name, "D" | "U")) {
        for value in argument.value.iter().flat_map(|list| list.split(',')) {
            arguments.extend([format!("-{}", argument.name), value.to_owned()]);
        }
    }
    let scratch = Scratch::new()?;
    let (empty, output) = (scratch.path().join("include"), scratch.path().join("output"));
    // With no folder to search, GCC does not list a missing `<header>`.
    files::create_dir(&empty)?;
    // An `#error` about a missing header fails it, and leaves the text whole.
    let run = |more: &[&str]| {
        let mut command = Command::new("cc");
        command.current_dir(&plan.root).args(&arguments).arg("-idirafter").arg(&empty).args(more);
        process::run(command.arg(plan.root.join(&unit.source)), Some(&output), process::timeout()?)?;
        files::read_text(&output, files::MAX_DATA_BYTES)
    };
    for header in run(&["-M", "-MG"])?.split_whitespace().skip(1) {
        let path = files::normalize(&empty.join(header));
        if path.starts_with(&empty) && header != "\\" {
            drop(files::write(&path, b""));
        }
    }
    run(&[])
}
