//! What an nvcc command line asks for, as far as recording must know. Pure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::Arch;
use nvocc_engine::{CommandLine, Mode, Role, inventory};

const LINKER_INPUTS: [&str; 7] = ["o", "obj", "a", "lib", "so", "res", "ltoir"];
const OBJECT: &str = if cfg!(windows) { "obj" } else { "o" };

#[derive(Debug, Default, PartialEq)]
pub struct Intent {
    pub compiles: bool,
    /// The user has nvcc keep its intermediate files.
    pub keeps_files: bool,
    /// Kept files are named after their sources, so two with one name would overwrite each other.
    pub has_namesakes: bool,
    pub prints_steps: bool,
    pub prints_figures: bool,
    /// The output is a bare cubin or fatbin, whose bytes would record an added `-v`.
    pub makes_bare_image: bool,
    pub is_native: bool,
}

impl Intent {
    /// `line` includes the flags from options files and the environment.
    pub fn of(line: &CommandLine) -> Self {
        let inputs: Vec<&Path> = line.values(Role::Input).map(Path::new).collect();
        let is_source = |path: &&&Path| {
            let extension = path.extension().unwrap_or_default();
            !LINKER_INPUTS.iter().any(|known| extension == *known)
        };
        let mut stems = HashSet::new();
        let mut assembler_options = line.values(Role::AssemblerOptions).flat_map(|options| options.split([',', ' ']));
        Self {
            compiles: !line.has(Role::Question) && !inputs.is_empty(),
            keeps_files: line.has(Role::Keep),
            has_namesakes: !inputs.iter().filter(is_source).all(|path| stems.insert(path.file_stem())),
            prints_steps: line.has(Role::Verbose),
            prints_figures: line.has(Role::ResourceUsage)
                || assembler_options.any(|option| matches!(option, "-v" | "--verbose")),
            makes_bare_image: line.has(Role::Mode(Mode::Image)),
            is_native: line.value(Role::Architecture) == Some("native"),
        }
    }
}

/// The file that nvcc names after `source`, if the line makes one for each source.
pub fn own_output(line: &CommandLine, source: &Path) -> Option<PathBuf> {
    if line.has(Role::Mode(Mode::DeviceLink)) {
        return None;
    }
    let extension = line.0.iter().find_map(|argument| match argument.role {
        Role::Mode(Mode::Ptx | Mode::Image) => Some(argument.name),
        Role::Mode(Mode::OptixIr) => Some("optixir"),
        Role::Mode(Mode::Object | Mode::RelocatableObject) => Some(OBJECT),
        _ => None,
    })?;
    let dir = Path::new(line.value(Role::OutputDir).unwrap_or_default());
    Some(dir.join(source.file_name()?).with_extension(extension))
}

/// The line as nvcc would take `-arch=native` on a machine with these GPUs.
pub fn with_native(line: CommandLine, archs: &[Arch]) -> CommandLine {
    let takes_one = line.0.iter().any(|argument| matches!(argument.name, "ptx" | "cubin" | "optix-ir"));
    let mut words = line.without(Role::Architecture).words();
    if takes_one {
        words.extend(archs.first().map(|arch| format!("-arch={arch}")));
    } else {
        words.extend(archs.iter().map(|arch| format!("-gencode=arch=compute_{},code={arch}", arch.code())));
    }
    CommandLine::parse(words)
}

/// Whether the file belongs to a test of the compiler: CMake's, Meson's, autoconf's or that of the cc crate.
pub fn is_compiler_test(path: &Path) -> bool {
    path.iter().filter_map(|part| part.to_str()).any(inventory::holds_compiler_tests)
        || path.file_stem().is_some_and(|stem| stem == "conftest" || stem == "flag_check")
}

/// Whether a call that runs in `cwd` is such a test.
pub fn tests_the_compiler(line: &CommandLine, cwd: &Path) -> bool {
    let mut named = line.values(Role::Input).chain(line.value(Role::Output));
    is_compiler_test(cwd) || named.any(|name| is_compiler_test(Path::new(name)))
}
