//! Runs the build, shows what it prints, and says what it lacked if it fails.

use std::io::{PipeReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use nvocc_core::text;
use nvocc_engine::lock;
use nvocc_engine::parse::log::refusal;

use super::cargo;
use crate::builds::settle::ExecutedScript;
use crate::signals::Supervisor;
use crate::{Error, Result, error, install};

/// How much is kept of the end of the output, which holds the cause of a failure.
const KEPT_BYTES: usize = 4 << 20;
/// How long to wait for the last output. A server that the build started, such as sccache, can hold the pipe for ever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);

pub struct Exit {
    /// Under cargo.
    pub scripts: Vec<ExecutedScript>,
    pub failure: Option<Error>,
    /// The exit status for a signal that came meanwhile.
    pub interrupted: Option<i32>,
}

impl Exit {
    pub fn succeeded(&self) -> bool {
        self.failure.is_none() && self.interrupted.is_none()
    }
}

pub fn run(mut command: Command, is_cargo: bool) -> Result<Exit> {
    let program = PathBuf::from(command.get_program());
    let failed = |cause| Error::io("run", &program, &cause);
    let (reader, writer) = std::io::pipe().map_err(failed)?;
    command.stdout(if is_cargo { Stdio::piped() } else { writer.try_clone().map_err(failed)?.into() }).stderr(writer);
    let supervisor = Supervisor::start();
    let mut child = supervisor.spawn(&mut command).map_err(failed)?;
    // It holds the pipe's writing end.
    drop(command);

    let printed = Arc::new(Mutex::new(Vec::new()));
    let (closed, on_close) = mpsc::channel();
    let kept = Arc::clone(&printed);
    let follow = move || {
        pass_on(reader, &kept);
        closed.send(())
    };
    std::thread::Builder::new().spawn(follow).map_err(failed)?;
    let scripts = child.stdout.take().map(cargo::build_scripts).unwrap_or_default();
    let status = child.wait().map_err(failed)?;
    let _ = on_close.recv_timeout(LAST_OUTPUT_WAIT);
    let failure = (!status.success()).then(|| {
        let printed = text::lossy(&lock(&printed));
        let advice = install::missing_library(&printed).or_else(|| refusal::unknown_architecture(&printed));
        error!("the build failed ({status}){}", text::if_any(": ", advice, ""))
    });
    Ok(Exit { scripts, failure, interrupted: supervisor.finish() })
}

fn pass_on(mut reader: PipeReader, kept: &Mutex<Vec<u8>>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = reader.read(&mut buffer) {
        drop(std::io::stderr().write_all(&buffer[..length]));
        let mut kept = lock(kept);
        kept.extend_from_slice(&buffer[..length]);
        if kept.len() > 2 * KEPT_BYTES {
            kept.drain(..KEPT_BYTES);
        }
    }
}
