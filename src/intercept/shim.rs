//! Runs in nvcc's place: passes everything through, and logs what the call compiled.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use nvocc_core::{Arch, Key};
use nvocc_engine::measure::TOOL_VARIABLES;
use nvocc_engine::nvcc::is_nvcc;
use nvocc_engine::parse::{commands, log};
use nvocc_engine::plan::FLAG_VARIABLES;
use nvocc_engine::{CommandLine, Fingerprint, Role, Scratch, env, files};
use serde::{Deserialize, Serialize};

use super::call::{self, Invocation};
use super::environment::{added_flags, implied_flags};
use super::intent::{self, Intent};
use super::keep::Finished;
use super::log::Log;
use super::{gpu, reuse, runtime, rustc};
use crate::{Error, Result, error, signals};

/// In the mirror's root. Build scripts can clear the environment, so all is in this file.
pub const SETTINGS_NAME: &str = "nvocc-shim.json";
/// The first argument from a script that stands in for a program. The second is that script.
pub const FLAG: &str = "--stand-in-for";
/// A hit in one of these would hide a call.
pub const COMPILER_CACHES: [&str; 2] = ["ccache", "sccache"];
pub const LINKERS: [&str; 5] = ["ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Shim {
    /// The mirror's root.
    pub root: PathBuf,
    /// The real one of each program that we stand in for, if the machine has it.
    pub programs: BTreeMap<String, Option<PathBuf>>,
    pub log: Log,
    /// What stands in for this machine's GPUs; none where they answer for themselves.
    pub gpus: Vec<Arch>,
    /// The real nvcc's stamp.
    pub nvcc: String,
    /// Under `simulate`, which logs nothing: the file to link in place of the static runtime.
    pub shared_runtime: Option<String>,
}

/// `None` unless this process stands in for another program.
pub fn run() -> Option<ExitCode> {
    let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let path: PathBuf = if arguments.len() >= 2 && arguments[0] == FLAG {
        arguments.drain(..2).nth(1)?.into()
    } else if cfg!(unix) {
        return None;
    } else {
        std::env::current_exe().ok()?
    };
    let shim: Shim = serde_json::from_slice(&std::fs::read(path.ancestors().nth(2)?.join(SETTINGS_NAME)).ok()?).ok()?;
    let name = path.file_name()?.to_str()?.trim_end_matches(".exe");
    let status = shim.stand_in_for(name, &arguments);
    Some(status.unwrap_or_else(|problem| ExitCode::from(crate::console::fail(&problem) as u8)))
}

impl Shim {
    fn stand_in_for(&self, name: &str, arguments: &[OsString]) -> Result<ExitCode> {
        if name == rustc::WRAPPER {
            return match &self.shared_runtime {
                Some(shared) => rustc::run(self.real(name).ok(), &runtime::for_rustc(arguments, shared)),
                None if rustc::is_only_checked(arguments) => Ok(ExitCode::SUCCESS),
                None => rustc::run(self.real(name).ok(), arguments),
            };
        }
        if name == "nvcc" {
            return self.watch_nvcc(arguments);
        }
        if COMPILER_CACHES.contains(&name)
            && let [compiler, rest @ ..] = arguments
            && self.is_our_nvcc(compiler)
        {
            return self.watch_nvcc(rest);
        }
        if gpu::PROGRAMS.contains(&name)
            && let Some(status) = gpu::answer(self, name, arguments)?
        {
            return Ok(status);
        }
        let mut command = Command::new(self.real(name)?);
        if LINKERS.contains(&name) {
            let words = arguments.iter().map(|word| self.without_mirror(word)).collect();
            command.args(match &self.shared_runtime {
                Some(shared) => {
                    runtime::for_linker(words, shared, self.root.join("lib64").canonicalize().ok().as_deref())
                }
                None => words,
            });
        } else {
            command.args(arguments);
        }
        signals::become_program(command)
    }

    pub fn real(&self, name: &str) -> Result<&Path> {
        let real = self.programs.get(name).and_then(Option::as_deref);
        real.ok_or_else(|| error!("{name} was not on PATH when `cargo nvocc build` started"))
    }

    /// Whether the word names the recording nvcc, or the one behind it.
    fn is_our_nvcc(&self, word: &OsString) -> bool {
        let program = word.to_str().filter(|word| is_nvcc(word)).and_then(|word| which::which(word).ok());
        let real = |path: &Path| path.canonicalize().ok();
        program.is_some_and(|path| path.starts_with(&self.root) || real(&path) == self.real("nvcc").ok().and_then(real))
    }

    /// With the toolkit's own folders in place of the mirror's, which must not become a program's RUNPATH.
    fn without_mirror(&self, word: &OsString) -> OsString {
        let root = self.root.to_string_lossy();
        let Some(list) = word.to_str().filter(|word| word.contains(&*root)) else { return word.clone() };
        let real = |item: &str| {
            let (option, path) = item.split_at(item.find(&*root)?);
            Some(format!("{option}{}", Path::new(path).canonicalize().ok()?.to_str()?))
        };
        list.split(':').map(|item| real(item).unwrap_or_else(|| item.to_owned())).collect::<Vec<_>>().join(":").into()
    }

    /// The invocation, and the options files that it names.
    fn describe(&self, arguments: &[OsString]) -> Result<(Invocation, Fingerprint)> {
        let cwd = crate::project::current_dir()?;
        let arguments: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let added = added_flags(&env::unwatched);
        let (line, options_files) =
            CommandLine::parse(added[0].iter().chain(&arguments).chain(&added[1])).inlined(&cwd);
        let host_compiler = env::unwatched("NVCC_CCBIN");
        let host = line.value(Role::HostCompiler).or(host_compiler.as_deref()).unwrap_or("gcc");
        let host = which::which(host).map(|path| call::stamp(&path)).unwrap_or_default();
        let variables = TOOL_VARIABLES.map(|name| env::unwatched(name).unwrap_or_default());
        let invocation = Invocation {
            inlined: line.words(),
            implied: implied_flags(&env::unwatched),
            tools: Some(Key::of(host.as_bytes()).with_all(variables)),
            nvcc: self.nvcc.clone(),
            native: if Intent::of(&line).is_native { self.gpus.clone() } else { Vec::new() },
            out_dir: env::path("OUT_DIR"),
            host_compiler,
            cwd,
            arguments,
            added,
        };
        Ok((invocation, Fingerprint::of_contents(options_files.iter().map(|file| files::normalize(&file.path)))))
    }

    /// The real nvcc with the user's own arguments, unless one of them must change.
    fn nvcc(&self, arguments: &[OsString], invocation: &Invocation, keeps_our_files: bool) -> Result<Command> {
        let mut command = Command::new(self.real("nvcc")?);
        // The real one may be a wrapper that looks for nvcc again, or ccache posing as it.
        let path = env::path("PATH").unwrap_or_default();
        let others = std::env::split_paths(&path).filter(|dir| *dir != self.root.join("bin"));
        command.envs(std::env::join_paths(others).map(|path| ("PATH", path))).env("CCACHE_DISABLE", "1");
        let mut line = CommandLine::parse(&invocation.inlined);
        // The user's `--keep-dir` has no effect without `--keep`, and beside ours it would draw a warning.
        let drops_keep_dir = keeps_our_files && line.has(Role::KeepDir);
        if invocation.native.is_empty() && !drops_keep_dir {
            command.args(arguments);
            return Ok(command);
        }
        if drops_keep_dir {
            line = line.without(Role::KeepDir);
        }
        if !invocation.native.is_empty() {
            line = intent::with_native(line, &invocation.native);
        }
        command.args(line.words()).env_remove(FLAG_VARIABLES[0]).env_remove(FLAG_VARIABLES[1]);
        Ok(command)
    }

    fn watch_nvcc(&self, arguments: &[OsString]) -> Result<ExitCode> {
        let (invocation, options_files) = self.describe(arguments)?;
        let line = CommandLine::parse(&invocation.inlined);
        let intent = Intent::of(&line);
        if self.shared_runtime.is_some() || !intent.compiles || intent::tests_the_compiler(&line, &invocation.cwd) {
            let mut command = self.nvcc(arguments, &invocation, false)?;
            command.args(gpu::flags_for_cmake_probe(self, &line));
            return signals::become_program(command);
        }
        if reuse::answer(&self.log, &invocation)? {
            return Ok(ExitCode::SUCCESS);
        }
        let keeps_our_files = !intent.keeps_files && !intent.has_namesakes;
        let mut command = self.nvcc(arguments, &invocation, keeps_our_files)?;
        let supervisor = signals::Supervisor::start();
        let scratch = Scratch::new()?;
        if keeps_our_files {
            command.args(["--keep", "--keep-dir"]).arg(scratch.path());
        }
        let adds_figures = !intent.prints_figures && !intent.makes_bare_image;
        command.args((!intent.prints_steps).then_some("-v")).args(adds_figures.then_some("-Xptxas=-v"));
        // nvcc reads no source within the clock's lag, so a file that a script has just written counts as older.
        let started = files::now();
        let (status, printed) =
            narrate(command, &supervisor).map_err(|cause| Error::io("run", Path::new("nvcc"), &cause))?;
        let users = users_lines(&printed, !intent.prints_steps, adds_figures);
        drop(if cfg!(windows) { std::io::stdout().write_all(&users) } else { std::io::stderr().write_all(&users) });
        if status.success() {
            Finished { invocation, options_files, line, started }
                .add_to(&self.log, &String::from_utf8_lossy(&printed))?;
        }
        drop(scratch);
        Ok(signals::end_as(status))
    }
}

/// Catches the stream on which nvcc prints its steps: stdout on Windows, and stderr elsewhere.
fn narrate(mut command: Command, supervisor: &signals::Supervisor) -> std::io::Result<(ExitStatus, Vec<u8>)> {
    let (mut reader, writer) = std::io::pipe()?;
    if cfg!(windows) {
        command.stdout(writer);
    } else {
        command.stderr(writer);
    }
    let mut child = supervisor.spawn(&mut command)?;
    // It holds the pipe's writing end.
    drop(command);
    let mut printed = Vec::new();
    reader.read_to_end(&mut printed)?;
    Ok((child.wait()?, printed))
}

/// What nvcc printed, less the lines that our added options caused.
fn users_lines(printed: &[u8], hides_steps: bool, hides_figures: bool) -> Vec<u8> {
    let mut kept = Vec::new();
    for line in printed.split_inclusive(|byte| *byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let is_step = commands::is_narration(&text, cfg!(windows));
        let is_figure = || log::without_figures(&text).is_empty();
        if !(hides_steps && is_step || hides_figures && is_figure()) {
            kept.extend_from_slice(line);
        }
    }
    kept
}
