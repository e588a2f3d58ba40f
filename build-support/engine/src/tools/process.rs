//! Runs one program to its end: never for ever, and never past our own end.

use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use nvocc_core::{Error, Result, bail, error, text};

use super::{finish_within, lock};
use crate::parse::log::refusal;
use crate::{env, files};

pub(crate) const MORE_TIME: &str = "if it needs longer, set NVOCC_TIMEOUT to more seconds";
const DEFAULT_TIMEOUT_SECONDS: u64 = 3600;
/// Enough for a ptxas log of a million kernels.
const MAX_OUTPUT_BYTES: u64 = 512 << 20;

/// Held for writing once we are interrupted, so that nothing new starts.
static STARTING: RwLock<()> = RwLock::new(());

static COMPILERS: Mutex<Compilers> = Mutex::new(Compilers { running: Vec::new(), are_cancelled: false });

struct Compilers {
    running: Vec<u32>,
    are_cancelled: bool,
}

#[derive(Debug)]
pub struct Finished {
    name: String,
    pub status: ExitStatus,
    /// Standard output and standard error, in the order written.
    pub output: String,
}

impl Finished {
    /// The output of a run that succeeded.
    pub fn success(self) -> Result<String> {
        if self.status.success() { Ok(self.output) } else { Err(self.failure(&self.output)) }
    }

    /// An error that quotes `output` and says how the program ended.
    pub fn failure(&self, output: &str) -> Error {
        let (name, output) = (&self.name, output.trim_end());
        #[cfg(unix)]
        let signal = std::os::unix::process::ExitStatusExt::signal(&self.status);
        #[cfg(not(unix))]
        let signal = None::<i32>;
        let for_architecture = refusal::unknown_architecture(output).map(|advice| format!("\n{advice}"));
        // A shell reports a killed child as 128 plus the signal.
        let advice = if signal == Some(9) || self.status.code() == Some(137) {
            "\nIt was killed or ran out of memory; if memory is short, run fewer compilers at once with -j."
        } else if output.contains("unsupported GNU version")
            || output.contains("unsupported clang version")
            || output.contains("unsupported Microsoft Visual Studio")
        {
            "\nThis toolkit refuses the host compiler. Name one that it supports in NVCC_CCBIN, or use a newer toolkit."
        } else if let Some(advice) = &for_architecture {
            advice
        } else if output.contains("exception specification is incompatible") && output.contains("mathcalls.h") {
            "\nThis toolkit is too old for this machine's C library. `cargo nvocc toolkit install` installs one that \
             works; set NVCC to it."
        } else if output.contains("Unsupported .version") {
            "\nThe PTX comes from a newer toolkit than this ptxas. Set NVCC to one that is at least as new."
        } else {
            ""
        };
        error!("{name} failed ({}){}{output}{advice}", self.status, if output.is_empty() { "" } else { ":\n" })
    }
}

/// How long one compiler may run.
pub fn timeout() -> Result<Duration> {
    let Some(text) = env::unwatched("NVOCC_TIMEOUT") else { return Ok(Duration::from_secs(DEFAULT_TIMEOUT_SECONDS)) };
    match text.parse::<u32>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => bail!("NVOCC_TIMEOUT is `{text}`; set it to a whole number of seconds"),
    }
}

/// For a question that a sound program answers at once. It is never cancelled: a failure counts as an answer.
pub fn probe(command: &mut Command) -> Result<Finished> {
    run_to_end(command, None, timeout()?.min(Duration::from_secs(60)), &mut |_| {})
}

/// [`run`] with the usual limit, and nothing sent to a file.
pub fn output(command: &mut Command) -> Result<Finished> {
    run(command, None, timeout()?)
}

/// For a compiler, which [`cancel`] can stop.
pub fn run(command: &mut Command, stdout: Option<&Path>, limit: Duration) -> Result<Finished> {
    let mut own = None;
    let mut enlist = |id| {
        let mut compilers = lock(&COMPILERS);
        own = Some(id);
        compilers.running.push(id);
        if compilers.are_cancelled {
            kill_tree(id);
        }
    };
    if is_cancelled() {
        bail!("the compile was cancelled");
    }
    let finished = run_to_end(command, stdout, limit, &mut enlist);
    lock(&COMPILERS).running.retain(|id| Some(*id) != own);
    finished
}

/// Kills the compilers that are running, and fails every later one until [`resume`].
pub fn cancel() {
    let mut compilers = lock(&COMPILERS);
    compilers.are_cancelled = true;
    compilers.running.iter().copied().for_each(kill_tree);
}

pub fn resume() {
    lock(&COMPILERS).are_cancelled = false;
}

pub fn is_cancelled() -> bool {
    lock(&COMPILERS).are_cancelled
}

fn run_to_end(
    command: &mut Command,
    stdout: Option<&Path>,
    limit: Duration,
    on_start: &mut dyn FnMut(u32),
) -> Result<Finished> {
    let program = Path::new(command.get_program()).to_owned();
    let name = files::name(&program).into_owned();
    let failed = |cause| Error::io("run", &program, &cause);
    let (reader, writer) = std::io::pipe().map_err(failed)?;
    match stdout {
        Some(path) => command.stdout(std::fs::File::create(path).map_err(|cause| Error::io("create", path, &cause))?),
        None => command.stdout(writer.try_clone().map_err(failed)?),
    };
    command.stdin(Stdio::null()).stderr(writer);
    end_with_us(command);
    let mut child = {
        let _starting = STARTING.read();
        command.spawn().map_err(failed)?
    };
    // The command holds the pipe's writing end, and the reader waits for all of those to close.
    command.stdout(Stdio::null()).stderr(Stdio::null());

    let id = child.id();
    on_start(id);
    let collect = move || {
        let mut output = Vec::new();
        let read = reader.take(MAX_OUTPUT_BYTES).read_to_end(&mut output);
        read.and(child.wait()).map(|status| (status, output))
    };
    let ended = finish_within(limit, std::thread::Builder::new(), collect);
    let Some(ended) = ended.map_err(failed).inspect_err(|_| kill_tree(id))? else {
        kill_tree(id);
        bail!("{name} did not finish in {} s and was stopped; {MORE_TIME}", limit.as_secs());
    };
    let (status, output) = ended.map_err(failed)?;
    // If an interrupt killed it, wait here for the exit rather than report a failure.
    drop(STARTING.read());
    Ok(Finished { name, status, output: text::lossy(&output) })
}

/// Has the kernel kill the child if we die first, even by SIGKILL. Linux only.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn end_with_us(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: prctl is safe to call between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

/// Kills everything that we started, and starts nothing more.
pub fn stop_everything() {
    std::mem::forget(STARTING.write());
    children_of(std::process::id()).into_iter().for_each(kill_tree);
}

fn children_of(parent: u32) -> Vec<u32> {
    let child = |dir: std::path::PathBuf| {
        let id = dir.file_name()?.to_str()?.parse().ok()?;
        let stat = std::fs::read_to_string(dir.join("stat")).ok()?;
        (stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse() == Ok(parent)).then_some(id)
    };
    files::children(Path::new("/proc")).into_iter().filter_map(child).collect()
}

#[cfg(unix)]
fn kill_tree(id: u32) {
    // SAFETY: kill takes no pointers.
    let send = |signal| unsafe { libc::kill(id as libc::pid_t, signal) };
    // Stopped first, so that it cannot start a child that the list would miss.
    send(libc::SIGSTOP);
    children_of(id).into_iter().for_each(kill_tree);
    send(libc::SIGKILL);
}

#[cfg(not(unix))]
fn kill_tree(id: u32) {
    drop(Command::new("taskkill").args(["/F", "/T", "/PID", &id.to_string()]).output());
}
