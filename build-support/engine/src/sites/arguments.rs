//! The command line that turns a probe into what the optimizer makes of it.

use crate::parse::commands::Step;

/// The families of host compiler that can prove a launch. MSVC has no `asm` with operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    /// From what nvcc tells its front ends, since a program called `c++` or `gcc` can be either.
    pub fn of(steps: &[Step]) -> Option<Self> {
        if steps.iter().any(|step| step.has("--clang")) {
            Some(Self::Clang)
        } else if steps.iter().any(|step| step.value("--gnu_version").is_some()) {
            Some(Self::Gcc)
        } else {
            None
        }
    }

    /// The file that a compile with [`compile_arguments`] writes, for the same `stem`.
    pub fn output(self, stem: &str) -> String {
        format!("{stem}.{}", if self == Self::Gcc { "s" } else { "ll" })
    }
}

/// Wrapping and aliasing stay defined, so that the probe proves nothing that an unoptimized build would not do.
const COMMON: &str =
    "-S -O1 -w -g0 -fno-pic -fwrapv -fno-strict-aliasing -fno-stack-protector -fno-unroll-loops -fno-verbose-asm";

/// Helpers are inlined freely, also into `main`, which GCC would guess to be cold.
/// No code is copied or moved along the branches and loops of one function.
/// The dump is printed, since GCC before 11 cannot write it to a path that has a dash.
const GCC: &str = "-finline-functions -finline-small-functions -findirect-inlining -fipa-cp -fipa-sra \
    -finline-limit=2000 --param=large-function-growth=1000 --param=inline-unit-growth=400 \
    --param=large-stack-frame=1000000 -fno-guess-branch-probability -fno-jump-tables \
    -fno-reorder-blocks -fno-thread-jumps -fno-tree-ch -fno-tree-sink --param=max-completely-peel-times=0 \
    -fdump-tree-optimized-raw-asmname-uid-blocks-eh=stdout";
const CLANG: &str = "-emit-llvm -fdiscard-value-names -fno-jump-tables -finline-functions \
    -mllvm -inline-threshold=3000 -mllvm -jump-threading-threshold=0 -mllvm -simplifycfg-max-small-block-size=0";

/// The starts of flags that choose the optimization, write other files, or change how calls and operands are spelled.
const DROPPED: &str = "-O -g -W -M -pedantic -save-temps --save-temps --param --coverage -pg -flto -ffat-lto \
    -fwhole-program -fsanitize -fno-sanitize -fprofile -fcoverage -ftest-coverage -finstrument -fdump -fstack-usage \
    -ftime- -fopt-info -fanalyzer -fpic -fPIC -fpie -fPIE -fno-plt -fno-inline -fkeep- -fipa- -ftree- -funroll \
    -fpeel -fsplit- -funswitch -ftracer -fpartial-inlining -fverbose-asm -masm -mcmodel -mllvm -mindirect-branch";

/// Dropped with the word that follows.
const DROPPED_WITH_VALUE: [&str; 7] = ["-o", "-MF", "-MT", "-MQ", "-MJ", "--param", "-mllvm"];

fn is_host_source(argument: &str) -> bool {
    argument.ends_with(".cudafe1.cpp")
}

/// The step of nvcc's that compiles the host code, if it has one.
pub fn host_step(steps: &[Step]) -> Option<&Step> {
    steps.iter().find(|step| step.has("-c") && step.args.iter().any(|argument| is_host_source(argument)))
}

/// The arguments for `host_step`'s program. They compile `{stem}.cpp`. The user's language and target flags stay.
pub fn compile_arguments(host_step: &Step, compiler: Compiler, stem: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    let mut given = host_step.args.iter();
    while let Some(argument) = given.next() {
        if DROPPED_WITH_VALUE.contains(&argument.as_str()) {
            given.next();
        } else if argument.starts_with("-X") {
            arguments.push(argument.clone());
            arguments.extend(given.next().cloned());
        } else if !is_dropped(argument) {
            arguments.push(argument.clone());
        }
    }
    let own = match compiler {
        Compiler::Gcc => GCC,
        Compiler::Clang => CLANG,
    };
    arguments.extend(COMMON.split(' ').chain(own.split(' ')).map(str::to_owned));
    arguments.extend([format!("{stem}.cpp"), "-o".to_owned(), compiler.output(stem)]);
    arguments
}

fn is_dropped(argument: &str) -> bool {
    argument == "-c" || is_host_source(argument) || DROPPED.split(' ').any(|start| argument.starts_with(start))
}
