//! Runs in nvcc's place: passes everything through, and keeps what the call compiled.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use nvocc_core::model::Arch;
use nvocc_engine::measure::{CLOCK_LAG, file_clock};
use nvocc_engine::nvcc::{CommandLine, Role};
use nvocc_engine::parse::{commands, log};
use nvocc_engine::plan::FLAG_VARIABLES;
use nvocc_engine::tools::process::end_with_us;
use nvocc_engine::tools::scratch::Scratch;
use nvocc_engine::{env, files};
use serde::{Deserialize, Serialize};

use super::arguments::{self, Invocation};
use super::environment::{added_flags, implied_flags};
use super::keeper::Keeper;
use super::record::{self, Call};
use super::{reuse, stand_in};
use crate::{Error, Result};

/// Beside each copy of this program that has another's name.
pub const SETTINGS_NAME: &str = "nvocc-shim.json";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Shim {
    pub nvcc: PathBuf,
    pub records: PathBuf,
    /// Of the real nvcc and of the program that was copied.
    pub identity: [String; 2],
    #[serde(default)]
    pub run: Run,
}

/// What one `build` asks of it. Build scripts can clear the environment, so this too is in the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// What stands in for this machine's GPUs; none where they answer for themselves.
    pub supplied: Vec<Arch>,
    pub skips_launches: bool,
    /// A digest of the command.
    pub command: String,
}

pub fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128u8.wrapping_add(signal as u8));
    }
    ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

fn own_name() -> Option<String> {
    Some(std::env::current_exe().ok()?.file_stem()?.to_str()?.to_owned())
}

/// So that the program that we stand in for is found, and not we again.
pub fn path_without_us() -> Option<OsString> {
    let own = std::env::current_exe().ok()?;
    std::env::join_paths(std::env::split_paths(&env::path("PATH")?).filter(|dir| Some(&**dir) != own.parent())).ok()
}

impl Shim {
    pub fn detect() -> Option<Self> {
        own_name().filter(|name| name == "nvcc" || stand_in::PROGRAMS.contains(&name.as_str()))?;
        let settings = std::env::current_exe().ok()?.with_file_name(SETTINGS_NAME);
        serde_json::from_slice(&std::fs::read(settings).ok()?).ok()
    }

    pub fn run(&self) -> ExitCode {
        let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        let outcome = match own_name().filter(|name| name != "nvcc") {
            Some(program) => stand_in::answer(self, &program, &arguments),
            None => self.pass_through(&arguments),
        };
        outcome.unwrap_or_else(|problem| ExitCode::from(crate::console::fail(&problem) as u8))
    }

    fn describe_call(&self, arguments: &[OsString]) -> Result<Call> {
        let cwd = crate::project::current_dir()?;
        let arguments: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let (added, out_dir) = (added_flags(), env::path("OUT_DIR"));
        let (line, options_files) =
            CommandLine::parse(added[0].iter().chain(&arguments).chain(&added[1])).inlined(&cwd);
        let with_digest = |path: PathBuf| Some((files::normalize(&path), record::digest(&path)?));
        Ok(Call {
            inlined: line.words(),
            implied: implied_flags(),
            host_compiler: env::unwatched("NVCC_CCBIN"),
            options_files: options_files.into_iter().filter_map(|file| with_digest(file.path)).collect(),
            nvcc: self.identity[0].clone(),
            package_dir: env::path("CARGO_MANIFEST_DIR"),
            script_run: out_dir.as_deref().map(record::script_run).unwrap_or_default(),
            command: self.run.command.clone(),
            is_incremental: env::unwatched("MAKELEVEL").is_some() || cwd.join("build.ninja").exists(),
            supplied: self.run.supplied.clone(),
            is_native: Invocation::of(&line).is_native && !self.run.supplied.is_empty(),
            cwd,
            arguments,
            added,
            out_dir,
        })
    }

    /// The user's own words, unless one of them must change.
    fn command(&self, arguments: &[OsString], call: &Call, keeps_our_files: bool) -> Command {
        let mut command = Command::new(&self.nvcc);
        command.envs(path_without_us().map(|path| ("PATH", path)));
        end_with_us(&mut command);
        let mut line = CommandLine::parse(&call.inlined);
        // Without `--keep` it has no effect, and beside ours it would draw a warning.
        let has_idle_folder = keeps_our_files && line.has(Role::KeepDir);
        if !call.is_native && !has_idle_folder {
            command.args(arguments);
            return command;
        }
        if has_idle_folder {
            line = line.without(Role::KeepDir);
        }
        if call.is_native {
            line = arguments::with_native(line, &call.supplied);
        }
        command.args(line.words()).env_remove(FLAG_VARIABLES[0]).env_remove(FLAG_VARIABLES[1]);
        command
    }

    fn pass_through(&self, arguments: &[OsString]) -> Result<ExitCode> {
        let call = self.describe_call(arguments)?;
        let line = CommandLine::parse(&call.inlined);
        let invocation = Invocation::of(&line);
        let failed = |cause| Error::io("run", &self.nvcc, &cause);
        let is_probe = line.value(Role::Output).into_iter().any(|path| arguments::is_cmake_probe(&call.cwd.join(path)))
            || arguments::is_cmake_probe(&call.cwd);
        if !invocation.records || is_probe {
            let mut command = self.command(arguments, &call, false);
            command.args(stand_in::flags_for_cmake_probe(self, &line));
            return command.status().map(exit_code).map_err(failed);
        }
        if reuse::answer(&self.records, &call)? {
            return Ok(ExitCode::SUCCESS);
        }

        let (scratch, keeps_our_files) = (Scratch::new()?, !invocation.keeps_files && !invocation.collides);
        let mut command = self.command(arguments, &call, keeps_our_files);
        if keeps_our_files {
            command.args(["--keep", "--keep-dir"]).arg(scratch.path());
        }
        command.args((!invocation.prints_steps).then_some("-v"));
        let adds_figures = !invocation.prints_figures && !invocation.makes_bare_image;
        command.args(adds_figures.then_some("-Xptxas=-v"));
        let earlier_output = expected_output(&line).and_then(|path| record::modified(&path));
        // nvcc reads no source within the clock's lag, so a file that a script has just written counts as older.
        let started = file_clock() + CLOCK_LAG.as_nanos() as i128;
        let (status, printed) = narration(command).map_err(failed)?;

        let users = users_lines(&printed, !invocation.prints_steps, adds_figures);
        drop(if cfg!(windows) { std::io::stdout().write_all(&users) } else { std::io::stderr().write_all(&users) });
        if status.success() {
            let keeper = Keeper { shim: self, call, line, scratch: &scratch, started, earlier_output };
            keeper.keep(&String::from_utf8_lossy(&printed))?;
        }
        Ok(exit_code(status))
    }
}

/// Catches the stream on which nvcc prints its steps: stdout on Windows, and stderr elsewhere.
fn narration(mut command: Command) -> std::io::Result<(ExitStatus, Vec<u8>)> {
    command.stdin(Stdio::inherit());
    if cfg!(windows) {
        command.stderr(Stdio::inherit()).output().map(|finished| (finished.status, finished.stdout))
    } else {
        command.stdout(Stdio::inherit()).output().map(|finished| (finished.status, finished.stderr))
    }
}

fn expected_output(line: &CommandLine) -> Option<PathBuf> {
    let by_source = || arguments::own_output(line, Path::new(line.value(Role::Input)?));
    line.value(Role::Output).map(PathBuf::from).or_else(by_source)
}

/// Without what our added options made nvcc print.
fn users_lines(printed: &[u8], hides_steps: bool, hides_figures: bool) -> Vec<u8> {
    let mut kept = Vec::new();
    for line in printed.split_inclusive(|byte| *byte == b'\n') {
        let is_step = commands::is_narration(&String::from_utf8_lossy(line), cfg!(windows));
        let is_figure = || log::without_figures(&String::from_utf8_lossy(line)).is_empty();
        if !(hides_steps && is_step || hides_figures && is_figure()) {
            kept.extend_from_slice(line);
        }
    }
    kept
}
