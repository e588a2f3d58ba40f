//! The flags of one compile, and those that the user may not pass.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use nvocc_core::{Arch, Compiler, Result, bail};

use super::Linkage;
use crate::nvcc::{CommandLine, Mode, Role};
use crate::{env, files};

/// nvcc adds the flags in these before and after its command line.
pub const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
/// The options that bear on ptxas, or that nvcc needs to find the host compiler.
const AROUND_NVRTC: [&str; 9] =
    ["Xptxas", "maxrregcount", "fmad", "G", "lineinfo", "dopt", "Ofc", "ccbin", "Xcompiler"];

/// Includes and defines stand apart because nvcc would split them at commas and hand them to a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub compiler: Compiler,
    /// In nvcc's syntax, which NVRTC shares.
    pub nvcc: Vec<String>,
    pub includes: Vec<String>,
    pub defines: Vec<String>,
    /// Where the compiler runs, if not in the plan's root.
    pub dir: Option<PathBuf>,
    /// The architecture of the PTX, where it is older than that of the machine code.
    pub ptx_arch: Option<Arch>,
    /// The template instances that NVRTC is asked for.
    pub name_expressions: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct HostCompiler {
    pub program: String,
    pub arguments: Vec<String>,
}

impl HostCompiler {
    /// Reads a value of `CXX`, such as `ccache g++ -m64`.
    pub fn parse(command: &str) -> Option<Self> {
        if Path::new(command).is_file() {
            return Some(Self { program: command.to_owned(), arguments: Vec::new() });
        }
        let mut words = shlex::split(command)?;
        // A launcher can have options too, and the value of the compiler's own can be named like a compiler.
        let is_compiler = |at: &usize| {
            let name = files::name(Path::new(&words[*at]));
            let is_language = *at > 0 && words[at - 1] == "-x";
            ["++", "gcc", "clang"].iter().any(|part| name.contains(part))
                && !is_language
                && which::which(&words[*at]).is_ok()
        };
        let programs = words.iter().take_while(|word| !word.starts_with(['-', '@'])).count();
        let start = (0..words.len()).find(is_compiler).or(programs.checked_sub(1))?;
        let mut arguments = words.split_off(start + 1);
        // nvcc's own front end must read the headers in the same dialect as the host compiler.
        arguments.retain(|argument| !argument.starts_with("-std="));
        Some(Self { program: words.pop()?, arguments })
    }
}

impl Flags {
    /// Adds the user's flags, and returns the linkage that they ask for.
    pub(super) fn add(&mut self, line: &CommandLine) -> Result<Linkage> {
        for argument in &line.0 {
            let flag = &argument.words[0];
            match argument.role {
                // A program that compiles while it runs often makes PTX for an older GPU than it has.
                Role::Architecture if self.compiler == Compiler::Nvrtc => {
                    let target = argument.value.as_deref().filter(|value| value.starts_with("compute_"));
                    let Some(target) = target else {
                        bail!(
                            "the flag `{flag}` may only name the PTX's target, as in -arch=compute_75; `archs` names the GPUs"
                        )
                    };
                    self.ptx_arch = Some(target.parse::<Arch>()?);
                }
                Role::Architecture | Role::Code | Role::GenerateCode => {
                    bail!("the flag `{flag}` chooses architectures; remove it, and use `archs` in the config or --arch")
                }
                Role::Mode(Mode::RelocatableObject) | Role::Relocatable | Role::OptimizedLink => {}
                Role::Output | Role::Mode(_) | Role::Question => {
                    bail!("the flag `{flag}` chooses the output; remove it, and use `output` in the config")
                }
                // We schedule the steps and keep their files ourselves. With threads, CUDA 12.0's dry run fails.
                Role::Keep | Role::KeepDir | Role::Verbose | Role::Threads => {}
                _ => self.nvcc.extend(argument.words.iter().cloned()),
            }
        }
        Ok(Linkage::of(line))
    }

    /// The flags of another build's call, which ran in `dir`: those that bear on the code.
    pub fn of_call(line: &CommandLine, dir: &Path) -> Self {
        use Role::{AssemblerOptions, DeviceDebug, HostCompiler, OptionsFile, Other, SearchPath};
        let bears_on_code =
            |role| matches!(role, DeviceDebug | SearchPath | OptionsFile | HostCompiler | AssemblerOptions | Other);
        let kept = CommandLine(line.0.iter().filter(|argument| bears_on_code(argument.role)).cloned().collect());
        Self { nvcc: kept.words(), dir: Some(dir.to_owned()), ..Self::default() }
    }

    /// Without those that only NVRTC knows, since nvcc is still asked how to run the later steps.
    pub(crate) fn for_nvcc(&self) -> Cow<'_, Self> {
        if self.compiler == Compiler::Nvcc {
            return Cow::Borrowed(self);
        }
        let mut line = CommandLine::parse(&self.nvcc);
        line.0.retain(|argument| AROUND_NVRTC.contains(&argument.name));
        Cow::Owned(Self { nvcc: line.words(), ..self.clone() })
    }

    /// One item for each flag, to tell two compiles of a source apart.
    pub fn settings(&self) -> Vec<String> {
        let arguments = CommandLine::parse(&self.nvcc).without(Role::HostCompiler).0;
        let own = arguments.into_iter().map(|argument| argument.words.join(" "));
        let includes = self.includes.iter().map(|dir| format!("-I{dir}"));
        let listed = includes.chain(self.defines.iter().map(|define| format!("-D{define}")));
        own.chain(listed).chain((self.compiler == Compiler::Nvrtc).then(|| "nvrtc".to_owned())).collect()
    }

    /// The folders and headers that it names for the preprocessor.
    pub fn search_paths(&self) -> Vec<String> {
        let line = CommandLine::parse(&self.nvcc);
        let given = line.values(Role::SearchPath).flat_map(|list| list.split(',')).map(str::to_owned);
        self.includes.iter().cloned().chain(given).collect()
    }

    /// The host compiler that the flags or nvcc's own variable name.
    pub(crate) fn named_host_compiler(&self) -> Option<String> {
        CommandLine::parse(&self.nvcc).value(Role::HostCompiler).map(str::to_owned).or_else(|| env::var("NVCC_CCBIN"))
    }

    /// Passes the compiler on as a flag, since CUDA 12.0 does not read `NVCC_CCBIN`.
    pub(crate) fn choose_host_compiler(&mut self, default: Option<&HostCompiler>) {
        let from_environment = FLAG_VARIABLES.into_iter().filter_map(env::var).filter_map(|flags| shlex::split(&flags));
        if CommandLine::parse(from_environment.flatten().chain(self.nvcc.clone())).has(Role::HostCompiler) {
            return;
        }
        if let Some(program) = env::var("NVCC_CCBIN") {
            self.nvcc.push(format!("-ccbin={program}"));
        } else if let Some(HostCompiler { program, arguments }) = default {
            self.nvcc.push(format!("-ccbin={program}"));
            self.nvcc.extend(arguments.iter().map(|argument| format!("-Xcompiler={}", argument.replace(',', "\\,"))));
        }
    }
}

impl Linkage {
    pub fn of(line: &CommandLine) -> Self {
        if line.has(Role::OptimizedLink) || line.values(Role::GenerateCode).any(|code| code.contains("lto_")) {
            Self::LinkTimeOptimized
        } else if line.is_relocatable() {
            Self::Relocatable
        } else {
            Self::WholeProgram
        }
    }
}

#[test]
fn an_argument_of_the_host_compiler_is_not_the_compiler() {
    let parsed = HostCompiler::parse("ccache hostcc -isystem include/c++").unwrap();
    assert_eq!((parsed.program.as_str(), parsed.arguments.join(" ").as_str()), ("hostcc", "-isystem include/c++"));
}
