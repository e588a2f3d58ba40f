//! Reads the commands that `nvcc --dryrun` and `nvcc -v` print.

use nvocc_core::Arch;
use serde::{Deserialize, Serialize};

use crate::nvcc::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Preprocessor,
    /// cicc: preprocessed source to PTX.
    FrontEnd,
    Assembler,
    Linker,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub program: String,
    pub args: Vec<String>,
    /// The file that takes its standard output, as with `cl.exe > file`.
    pub stdout: Option<String>,
    /// What it printed, in the output of a real run.
    #[serde(skip)]
    pub printed: String,
    /// It ran under `--threads`, so `printed` may be another step's.
    #[serde(skip)]
    pub threaded: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Commands {
    pub variables: Vec<(String, String)>,
    pub steps: Vec<Step>,
}

const PREFIX: &str = "#$ ";
/// Takes the host code out of a source.
pub(crate) const SPLITTER: &str = "cudafe++";
pub(crate) const PACKER: &str = "fatbinary";
pub const TILE_ASSEMBLER: &str = "tileiras";
/// Names the file that ties each kernel's host function to its symbol.
pub const STUB: &str = "--stub_file_name";

/// What Visual Studio's tools need of the environment that nvcc dumps on Windows. The rest may hold secrets.
const FROM_VCVARS: [&str; 5] = ["PATH", "INCLUDE", "EXTERNAL_INCLUDE", "LIB", "LIBPATH"];

impl Commands {
    /// `windows` selects cmd's quoting, in which a backslash is part of a path, and Visual Studio's extra lines.
    pub fn parse(output: &str, windows: bool) -> Result<Self, String> {
        let mut commands = Self::default();
        let mut response_files = Vec::new();
        let mut in_dump = false;
        for line in output.lines() {
            let Some(command) = line.strip_prefix(PREFIX) else {
                if let Some(step) = commands.steps.last_mut()
                    && !(windows && is_echo(line))
                {
                    step.printed.extend([line, "\n"]);
                }
                continue;
            };
            let assignment = command.split_once('=');
            if windows && commands.steps.is_empty() && assignment.is_none() && command.contains(".bat") {
                in_dump = true;
            } else if in_dump {
                // nvcc's own variables follow the dump.
                in_dump = !command.starts_with("_SPACE_=");
                if let Some((name, value)) = assignment
                    && let Some(name) = FROM_VCVARS.iter().find(|known| known.eq_ignore_ascii_case(name))
                {
                    commands.set(name, value);
                }
            } else if let Some((name, value)) = assignment.filter(|(name, _)| is_variable(name)) {
                commands.set(name, value);
            } else if let Some(file) = response_file(command) {
                response_files.push(file);
            } else {
                let step = commands.step(command, windows, &response_files);
                commands.steps.push(step.ok_or_else(|| format!("cannot read this command of nvcc's: {command}"))?);
            }
        }
        Ok(commands)
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }

    fn step(&self, command: &str, windows: bool, response_files: &[(&str, &str)]) -> Option<Step> {
        let mut words = if windows { split_windows(&without_outer_quotes(command)) } else { shlex::split(command)? };
        for (name, content) in response_files {
            if let Some(at) = words.iter().position(|word| word.strip_prefix('@') == Some(name)) {
                words.splice(at..=at, split_windows(content));
            }
        }
        // Under `--threads`, nvcc catches each step's output in files of its own.
        let threaded = words.pop_if(|word| word.starts_with("2>")).is_some();
        let redirect = words.iter().position(|word| word == ">").filter(|at| *at > 0 && at + 1 < words.len());
        let stdout = redirect.and_then(|at| words.drain(at..at + 2).nth(1));
        let stdout = stdout.filter(|file| !(threaded && file.ends_with("_stdout")));
        let cicc_dir = self.variable("CICC_PATH").unwrap_or_default();
        let program = words.first()?.replace("$CICC_PATH", cicc_dir).replace("%CICC_PATH%", cicc_dir);
        Some(Step { program, args: words.split_off(1), stdout, printed: String::new(), threaded })
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// A real run gives cl.exe its arguments in a file, and prints the file's name and content first.
fn response_file(command: &str) -> Option<(&str, &str)> {
    command.strip_prefix("resource file ")?.trim_end().strip_suffix(']')?.split_once(": [")
}

/// cmd drops the first and last quote of a line that starts with one, so nvcc adds a pair.
fn without_outer_quotes(command: &str) -> String {
    let inner = command.strip_prefix('"').filter(|inner| inner.starts_with('"'));
    match inner.and_then(|inner| inner.rsplit_once('"')) {
        Some((quoted, rest)) => format!("{quoted}{rest}"),
        None => command.to_owned(),
    }
}

/// On Windows, nvcc and cl.exe print the name of each file that they compile.
pub(crate) fn is_echo(line: &str) -> bool {
    let is_source = [".cu", ".c", ".cc", ".cpp", ".cxx", ".ii"].iter().any(|end| line.trim_end().ends_with(end));
    is_source && !line.starts_with(char::is_whitespace) && !line.contains([':', '/', '\\'])
}

/// Whether nvcc prints this line only under `-v` or `--dryrun`.
pub fn is_narration(line: &str, windows: bool) -> bool {
    let from_vcvars = line.contains(">call \"") || line.starts_with("**") || line.starts_with("[vcvarsall.bat]");
    line.starts_with(PREFIX.trim_end()) || line.starts_with("# --error") || windows && from_vcvars
}

/// What nvcc has to tell the user among its steps, such as a deprecated architecture.
pub fn remarks(output: &str, windows: bool) -> String {
    let is_noise = |line: &str| line.is_empty() || is_narration(line, windows) || windows && is_echo(line);
    output.lines().filter(|line| !is_noise(line)).collect::<Vec<_>>().join("\n")
}

/// Such as `13.0.88`, from the macros that nvcc defines.
pub fn toolkit_version(steps: &[Step]) -> Option<String> {
    let define = |name| steps.iter().find_map(|step| step.value(&format!("-D__CUDACC_VER_{name}__")));
    Some(format!("{}.{}.{}", define("MAJOR")?, define("MINOR")?, define("BUILD")?))
}

fn split_windows(command: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quoted = false;
    let mut chars = command.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' if chars.next_if_eq(&'"').is_some() => word.get_or_insert_default().push('"'),
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            ' ' | '\t' if !quoted => words.extend(word.take()),
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

impl Step {
    /// The program's name, without folder or `.exe`.
    pub fn name(&self) -> &str {
        self.program.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe")
    }

    pub fn tool(&self) -> Tool {
        match self.name() {
            "cicc" => Tool::FrontEnd,
            "ptxas" => Tool::Assembler,
            "nvlink" => Tool::Linker,
            _ if self.has("-E") => Tool::Preprocessor,
            _ => Tool::Other,
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }

    /// The value of `flag value` or `flag=value`.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.args.iter().enumerate().find_map(|(at, arg)| match arg.strip_prefix(flag)? {
            "" => self.args.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }

    pub fn output(&self) -> Option<&str> {
        let named = || self.value("-o").or_else(|| self.value("--create"));
        self.stdout.as_deref().or_else(named).or_else(|| self.args.iter().find_map(|arg| arg.strip_prefix("-Fo")))
    }

    /// The real or virtual architecture that it works for.
    pub fn arch(&self) -> Option<Arch> {
        self.value("-arch").or_else(|| self.value("--arch"))?.parse().ok()
    }

    /// Whether it takes the output of `earlier` as an input.
    pub fn reads_output_of(&self, earlier: &Step) -> bool {
        earlier.output().is_some_and(|file| self.has(file) && self.output() != Some(file))
    }

    /// Whether it puts the file into a fatbin.
    pub fn packs(&self, file: &str) -> bool {
        self.args.iter().any(|arg| arg.strip_suffix(file).is_some_and(|before| before.ends_with("file=")))
    }

    /// Of cicc: whether link-time optimization makes the machine code.
    pub fn leaves_code_to_the_link(&self) -> bool {
        self.has("-olto") || self.has("-lto")
    }

    /// The options of a ptxas step, without its files and architecture.
    pub fn assembler_options(&self) -> Vec<String> {
        let is_own =
            |arg: &str| arg == "-o" || arg.starts_with("-arch=") || arg.ends_with(".ptx") || Some(arg) == self.output();
        self.args.iter().filter(|arg| !is_own(arg)).cloned().collect()
    }
}

/// The steps that run a tool that we do not know, which may make device code of its own.
pub(crate) fn unknown_steps(steps: &[Step]) -> impl Iterator<Item = &Step> {
    let is_known = |step: &Step| [SPLITTER, PACKER, TILE_ASSEMBLER].contains(&step.name()) || step.has("-c");
    steps.iter().filter(move |step| step.tool() == Tool::Other && !is_known(step))
}

/// The architectures that the steps compile for.
pub fn targets(steps: &[Step]) -> Vec<Target> {
    let mut found = Vec::new();
    for cicc in steps.iter().filter(|step| step.tool() == Tool::FrontEnd) {
        let (Some(ptx), Some(file)) = (cicc.arch(), cicc.output()) else { continue };
        let assemblers = steps.iter().filter(|step| step.tool() == Tool::Assembler && step.has(file));
        found.extend(assemblers.map(|ptxas| Target { ptx, machine_code: ptxas.arch() }));
        if cicc.leaves_code_to_the_link() {
            found.push(Target { ptx, machine_code: Some(ptx) });
        } else if steps.iter().any(|step| step.packs(file)) {
            found.push(Target { ptx, machine_code: None });
        }
    }
    found.sort();
    found.dedup();
    found
}
