//! Reads the commands that `nvcc --dryrun` and `nvcc -v` print.

use crate::engine::model::Arch;
use crate::engine::stored::stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Preprocessor,
    /// cicc: preprocessed source to PTX.
    FrontEnd,
    Assembler,
    Linker,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub program: String,
    pub args: Vec<String>,
    /// The file that takes its standard output, as with `cl.exe > file`.
    pub stdout: Option<String>,
    /// What it printed, in the output of a real run.
    pub printed: String,
    /// It ran under `--threads`, so `printed` may be another step's.
    pub threaded: bool,
}

stored!(Step { program, args, stdout, printed: skipped, threaded: skipped });

#[derive(Clone, Debug, Default)]
pub struct Commands {
    pub variables: Vec<(String, String)>,
    pub steps: Vec<Step>,
}

pub const PREFIX: &str = "#$ ";

impl Commands {
    /// `windows` selects cmd's quoting, in which a backslash is part of a path.
    pub fn parse(output: &str, windows: bool) -> Result<Self, String> {
        let mut commands = Self::default();
        for line in output.lines() {
            let Some(command) = line.strip_prefix(PREFIX) else {
                if let Some(step) = commands.steps.last_mut() {
                    step.printed.extend([line, "\n"]);
                }
                continue;
            };
            match command.split_once('=') {
                Some((name, value))
                    if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') =>
                {
                    commands.variables.retain(|(known, _)| known != name);
                    commands.variables.push((name.to_owned(), value.to_owned()));
                }
                _ => {
                    let step = commands.step(command, windows);
                    commands.steps.push(step.ok_or_else(|| format!("cannot read this command of nvcc's: {command}"))?);
                }
            }
        }
        Ok(commands)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }

    fn step(&self, command: &str, windows: bool) -> Option<Step> {
        let mut words = if windows { split_windows(command) } else { shlex::split(command)? };
        // Under `--threads`, nvcc catches each step's output in two files of its own.
        let threaded = matches!(&words[..], [.., out, _, err] if out == ">" && err.starts_with("2>"));
        words.truncate(words.len() - if threaded { 3 } else { 0 });
        let redirect = words.iter().position(|word| word == ">").filter(|at| *at > 0 && at + 1 < words.len());
        let stdout = redirect.and_then(|at| words.drain(at..at + 2).nth(1));
        let cicc_dir = self.variable("CICC_PATH").unwrap_or_default();
        let program = words.first()?.replace("$CICC_PATH", cicc_dir).replace("%CICC_PATH%", cicc_dir);
        Some(Step { program, args: words.split_off(1), stdout, printed: String::new(), threaded })
    }
}

/// Such as `13.0.88`, from the macros that nvcc defines.
pub fn toolkit_version(steps: &[Step]) -> Option<String> {
    let define = |name| steps.iter().find_map(|step| step.value(&format!("-D__CUDACC_VER_{name}__")));
    Some(format!("{}.{}.{}", define("MAJOR")?, define("MINOR")?, define("BUILD")?))
}

fn split_windows(command: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), None::<String>, false);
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
        self.stdout
            .as_deref()
            .or_else(|| self.value("-o"))
            .or_else(|| self.value("--create"))
            .or_else(|| self.args.iter().find_map(|arg| arg.strip_prefix("-Fo")))
    }

    /// The real or virtual architecture that it works for.
    pub fn arch(&self) -> Option<Arch> {
        self.value("-arch").or_else(|| self.value("--arch"))?.parse().ok()
    }

    /// Whether it takes the output of `earlier` as an input.
    pub fn reads_output_of(&self, earlier: &Step) -> bool {
        earlier.output().is_some_and(|file| self.has(file) && self.output() != Some(file))
    }

    /// The options of a ptxas step, without its files and architecture.
    pub fn assembler_options(&self) -> Vec<String> {
        let is_own =
            |arg: &str| arg == "-o" || arg.starts_with("-arch=") || arg.ends_with(".ptx") || Some(arg) == self.output();
        self.args.iter().filter(|arg| !is_own(arg)).cloned().collect()
    }
}
