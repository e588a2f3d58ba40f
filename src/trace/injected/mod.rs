//! The library that the CUDA driver loads into the traced program. `build.rs` compiles it as a crate of its own.
//!
//! It lives in someone else's process, so it prints nothing, handles no signal and never waits for the GPU.

mod abi;
mod callbacks;
mod ledger;
mod nvidia;
mod output;
mod parameters;
mod protocol;
mod recent;
mod system;
mod tally;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use ledger::Ledger;
use nvidia::{Cupti, Driver};
use output::Output;

const SAVE_EVERY: Duration = Duration::from_millis(100);

static RECORDER: OnceLock<Recorder> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

struct Recorder {
    driver: Driver,
    cupti: Cupti,
    output: Output,
    ledger: Mutex<Ledger>,
    /// Held while saving, so that an older state never replaces a newer one.
    saving: Mutex<()>,
}

impl Recorder {
    /// A forked child has a copy of its parent's counts, and of locks that no thread will release. It cannot use CUDA.
    fn get() -> Option<&'static Self> {
        if FORKED.load(Ordering::Relaxed) { None } else { RECORDER.get() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the process goes on.
    fn save(&self, last: bool) -> bool {
        let _saving = self.saving.lock();
        if self.ledger().ended {
            return false;
        }
        // Before a module is loaded, the driver may still be starting.
        let ledger = self.ledger();
        let in_use = !ledger.images.is_empty() || !ledger.kernels.is_empty();
        let knows_gpus = !ledger.gpus.is_empty();
        drop(ledger);
        if in_use && !knows_gpus {
            let gpus = self.driver.gpus();
            self.ledger().gpus = gpus;
        }
        if in_use || last {
            self.cupti.flush(if last { abi::FLUSH_FORCED } else { 0 });
        }
        let mut ledger = self.ledger();
        ledger.ended = last;
        let lost = ledger.lost();
        let has_lost_more = std::mem::replace(&mut ledger.saved_lost, lost) != lost;
        if std::mem::take(&mut ledger.changed) || has_lost_more || last {
            let lines = output::describe(&ledger, |code| self.driver.error_name(code));
            drop(ledger);
            if self.output.save(&lines).is_err() {
                self.ledger().changed = true;
            }
        }
        !last
    }
}

/// The driver calls this from `cuInit`. It always succeeds, so that the program runs whether or not we can watch it.
#[unsafe(export_name = "InitializeInjection")]
extern "C" fn initialize() -> i32 {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let Some(folder) = std::env::var_os(protocol::FOLDER_VARIABLE) else { return };
        if let Err(problem) = start(Output::new(folder.clone().into())) {
            drop(Output::new(folder.into()).save(&[format!("problem {problem}"), "ended".to_owned()]));
        }
    });
    1
}

fn start(output: Output) -> Result<(), String> {
    let driver = Driver::find().ok_or("other the driver is not libcuda.so.1")?;
    let cupti = Cupti::find(driver.version() / 1000).ok_or_else(|| format!("no-cupti {}", driver.version()))?;
    let recorder = Recorder { driver, cupti, output, ledger: Mutex::new(Ledger::new()), saving: Mutex::new(()) };
    let recorder = RECORDER.get_or_init(|| recorder);
    system::pthread_atfork(None, None, Some(on_fork));
    match recorder.cupti.start(callbacks::on_event, callbacks::on_request, callbacks::on_buffer) {
        Ok(()) => {}
        Err(abi::MULTIPLE_SUBSCRIBERS | abi::LIMIT_REACHED) => return Err("subscribed".to_owned()),
        Err(code) => return Err(format!("other CUPTI refused to trace: {}", recorder.cupti.result_name(code))),
    }
    // A process that dies at once still leaves a file, which lacks `ended`.
    recorder.save(false);
    system::atexit(on_exit);
    system::spawn_without_signals(keep_saving).map_err(|cause| format!("other cannot start a thread: {cause}"))
}

fn keep_saving() {
    let Some(recorder) = Recorder::get() else { return };
    let mut took = Duration::ZERO;
    loop {
        // With very many shapes, saving still takes only a small share of the time.
        std::thread::sleep((took * 20).clamp(SAVE_EVERY, SAVE_EVERY * 10));
        let start = Instant::now();
        if !recorder.save(false) {
            return;
        }
        took = start.elapsed();
    }
}

extern "C" fn on_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

extern "C" fn on_exit() {
    if let Some(recorder) = Recorder::get() {
        recorder.save(true);
    }
}
