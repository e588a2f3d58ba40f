//! Leaves Ctrl-C and requests to terminate to the traced program, so that we live to report what it ran.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use nvocc_engine::tools::lock;

const SIGINT: c_int = 2;
const SIGQUIT: c_int = 3;
/// With SIGHUP and SIGTERM.
const SIGNALS: [c_int; 4] = [1, SIGINT, SIGQUIT, 15];
const SIG_IGN: usize = 1;
const SA_SIGINFO: c_int = 4;
const SI_KERNEL: c_int = 0x80;

/// glibc's `struct sigaction`, on both processors.
#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    mask: [u64; 16],
    flags: c_int,
    restorer: usize,
}

/// The start of `siginfo_t`.
#[repr(C)]
struct Details {
    _signal_and_errno: [c_int; 2],
    sender: c_int,
}

// SAFETY: these are glibc's signatures, and `kill` touches no memory.
unsafe extern "C" {
    fn sigaction(signal: c_int, new: Option<&Action>, old: Option<&mut Action>) -> c_int;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
}

static PROGRAM: AtomicI32 = AtomicI32::new(0);
/// A signal that came while the program was being started.
static EARLY: AtomicI32 = AtomicI32::new(0);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// How many programs run, and the handlers from before the first. With several, signals go to the latest.
static BEFORE: Mutex<(usize, Vec<(c_int, Action)>)> = Mutex::new((0, Vec::new()));

#[must_use]
pub struct Forwarding(());

impl Forwarding {
    pub fn start() -> Self {
        let (running, before) = &mut *lock(&BEFORE);
        *running += 1;
        if *running > 1 {
            return Self(());
        }
        INTERRUPTED.store(false, Ordering::SeqCst);
        EARLY.store(0, Ordering::SeqCst);
        let ours = Action { handler: forward as *const () as usize, flags: SA_SIGINFO, ..Action::default() };
        for signal in SIGNALS {
            let mut old = Action::default();
            // SAFETY: the handler only uses atomics and `kill`.
            unsafe {
                sigaction(signal, None, Some(&mut old));
                // The program inherits an ignored signal, as under nohup.
                if old.handler != SIG_IGN {
                    sigaction(signal, Some(&ours), None);
                }
            }
            before.push((signal, old));
        }
        Self(())
    }

    pub fn send_to(&self, program: u32) {
        PROGRAM.store(program as c_int, Ordering::SeqCst);
        let early = EARLY.swap(0, Ordering::SeqCst);
        if early != 0 {
            kill(program as c_int, early);
        }
    }

    /// Puts the earlier handlers back, and returns whether a signal came.
    pub fn finish(self) -> bool {
        PROGRAM.store(0, Ordering::SeqCst);
        let (running, before) = &mut *lock(&BEFORE);
        *running -= 1;
        if *running == 0 {
            for (signal, old) in before.drain(..) {
                // SAFETY: this is the action that was there.
                unsafe { sigaction(signal, Some(&old), None) };
            }
        }
        INTERRUPTED.load(Ordering::SeqCst)
    }
}

extern "C" fn forward(signal: c_int, details: &Details, _: *mut c_void) {
    INTERRUPTED.store(true, Ordering::SeqCst);
    // The terminal sends its keys to the program as well.
    let from_keyboard = details.sender == SI_KERNEL && matches!(signal, SIGINT | SIGQUIT);
    match PROGRAM.load(Ordering::SeqCst) {
        0 => EARLY.store(signal, Ordering::SeqCst),
        _ if from_keyboard => {}
        program => drop(kill(program, signal)),
    }
}
