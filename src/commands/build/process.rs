//! Runs the build, shows what it prints, and says what it lacked if it fails.

use std::io::{PipeReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use nvocc_engine::measure::Session;
use nvocc_engine::tools::lock;

use super::cargo;
use crate::intercept::prefetch;
use crate::pipeline::build::Script;
use crate::{Error, Result, error, install};

/// Of the end of the output, which holds the cause of a failure.
const KEPT_BYTES: usize = 4 << 20;
/// A server that the build started, such as sccache, can hold the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Under cargo, returns the build scripts. The inner error is the build's own failure.
pub fn run(session: &Session, command: &mut Command, is_cargo: bool, records: &Path) -> Result<Result<Vec<Script>>> {
    let program = PathBuf::from(command.get_program());
    let failed = |cause| Error::io("run", &program, &cause);
    let (reader, writer) = std::io::pipe().map_err(failed)?;
    command.stdout(if is_cargo { Stdio::piped() } else { writer.try_clone().map_err(failed)?.into() }).stderr(writer);
    let child = command.spawn();
    // The command holds the pipe's writing end.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = child.map_err(failed)?;

    let (printed, (closed, on_close)) = (Arc::new(Mutex::new(Vec::new())), mpsc::channel());
    let kept = Arc::clone(&printed);
    let follow = move || {
        pass_on(reader, &kept);
        closed.send(())
    };
    std::thread::Builder::new().spawn(follow).map_err(failed)?;
    let (scripts, status) =
        prefetch::during(session, records, || (child.stdout.take().map(cargo::build_scripts), child.wait()));
    let status = status.map_err(failed)?;
    let _ = on_close.recv_timeout(LAST_WORDS);
    if status.success() {
        return Ok(Ok(scripts.unwrap_or_default()));
    }
    let advice = install::missing_library(&String::from_utf8_lossy(&lock(&printed)));
    let advice = advice.map(|advice| format!(": {advice}")).unwrap_or_default();
    Ok(Err(error!("the build failed ({status}), so nothing was checked{advice}")))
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
