//! What an interrupt does: it ends our own compilers, but reaches a user's program as it would without us.

use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::{Mutex, Once};

use nvocc_engine::{Scratch, lock, process};

use crate::{Error, Result};

/// Shells report a death by a signal as this plus the signal.
const SIGNALLED: i32 = 128;
const INTERRUPTED: i32 = 130;

/// Set while a [`Supervisor`] lives.
static SUPERVISED: Mutex<Option<Supervised>> = Mutex::new(None);

#[derive(Default)]
struct Supervised {
    child: Option<u32>,
    /// An idle process in our group. A signal that ends it was sent to the whole group, and so to the child too.
    witness: Option<Child>,
    first_signal: Option<i32>,
}

/// While it lives, a signal does not end us, so that we can wait for a program to clean up.
pub struct Supervisor(());

fn on_signal(signal: i32) {
    let mut state = lock(&SUPERVISED);
    let Some(supervised) = state.as_mut() else {
        process::stop_everything();
        Scratch::remove_all();
        std::process::exit(INTERRUPTED);
    };
    supervised.first_signal.get_or_insert(signal);
    system::forward(signal, supervised);
}

/// Starts handling signals. Without a handler the compilers still die with us, but temporary files stay.
pub fn handle() {
    static ONCE: Once = Once::new();
    ONCE.call_once(system::listen);
}

impl Supervisor {
    pub fn start() -> Self {
        *lock(&SUPERVISED) = Some(Supervised::default());
        handle();
        Self(())
    }

    pub fn spawn(&self, command: &mut Command) -> std::io::Result<Child> {
        let mut state = lock(&SUPERVISED);
        let supervised = state.get_or_insert_default();
        if supervised.first_signal.is_some() {
            return Err(std::io::ErrorKind::Interrupted.into());
        }
        supervised.witness = system::start_witness();
        process::end_with_us(command);
        let child = command.spawn()?;
        supervised.child = Some(child.id());
        Ok(child)
    }

    /// Once the program has ended: the status for a run that was interrupted meanwhile.
    pub fn finish(self) -> Option<i32> {
        lock(&SUPERVISED).as_ref()?.first_signal.map(|signal| SIGNALLED + signal)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // It ends once its input is closed, which `wait` does.
        if let Some(mut witness) = lock(&SUPERVISED).take().and_then(|supervised| supervised.witness) {
            drop(witness.wait());
        }
    }
}

/// Ends the way that a program ended: with its exit code, or by its signal, since a shell tells the two apart.
pub fn end_as(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        drop(signal_hook::low_level::emulate_default_handler(signal));
        return ExitCode::from((SIGNALLED + signal) as u8);
    }
    ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

/// Runs the command in place of this process, where the system can.
pub fn become_program(mut command: Command) -> Result<ExitCode> {
    #[cfg(unix)]
    let status = Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    let status = command.status();
    status.map(end_as).map_err(|cause| Error::io("run", command.get_program().as_ref(), &cause))
}

#[cfg(unix)]
mod system {
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    use super::{Supervised, on_signal};

    /// How long the witness gets to die of a signal that came to us both.
    const WITNESS_DELAY: Duration = Duration::from_millis(200);

    fn is_ignored(signal: i32) -> bool {
        // SAFETY: all zeros is a valid `sigaction`, and without a new one the call only reads.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }

    pub fn listen() {
        // A signal that is ignored, as under nohup, stays so for us and for the programs that we start.
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|signal| !is_ignored(*signal));
        if let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) {
            drop(std::thread::Builder::new().spawn(move || signals.forever().for_each(on_signal)));
        }
    }

    pub fn start_witness() -> Option<Child> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "ulimit -c 0; exec cat"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().ok()
    }

    /// Sends the signal to the child, unless it has had it already: a second one could cut its handler short.
    pub fn forward(signal: i32, supervised: &mut Supervised) {
        use std::os::unix::process::ExitStatusExt;
        std::thread::sleep(WITNESS_DELAY);
        let ended = supervised.witness.as_mut().and_then(|witness| witness.try_wait().ok().flatten());
        if ended.is_some_and(|status| status.signal().is_some()) {
            supervised.witness = start_witness();
        } else if let Some(child) = supervised.child {
            // SAFETY: kill takes no pointers.
            unsafe { libc::kill(child as libc::pid_t, signal) };
        }
    }
}

/// The console sends Ctrl-C to every process that it holds.
#[cfg(not(unix))]
mod system {
    pub fn listen() {
        drop(ctrlc::set_handler(|| super::on_signal(super::INTERRUPTED - super::SIGNALLED)));
    }

    pub fn start_witness() -> Option<std::process::Child> {
        None
    }

    pub fn forward(_: i32, _: &mut super::Supervised) {}
}
