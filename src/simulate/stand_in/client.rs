//! The process's connection to the command.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::protocol::{FOLDER_VARIABLE, Question, socket_in};
use super::status::{Result, Status};
use super::wire::{self, Wire};
use super::{lock, system};

/// Keeps memory flat where questions depend on data.
pub const MAX_REMEMBERED: usize = 4096;

static CONNECTION: Mutex<Option<UnixStream>> = Mutex::new(None);
static REMEMBERED: Mutex<BTreeMap<Vec<u8>, Vec<u8>>> = Mutex::new(BTreeMap::new());
static IS_STARTED: AtomicBool = AtomicBool::new(false);
/// As with the driver, a child that was forked after `cuInit` cannot use CUDA.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub fn start() -> Result {
    if IS_STARTED.load(Relaxed) {
        return check_started();
    }
    let mut connection = lock(&CONNECTION);
    if connection.is_none() {
        let folder = std::env::var_os(FOLDER_VARIABLE).and_then(|folder| File::open(folder).ok());
        let stream = folder.and_then(|folder| UnixStream::connect(socket_in(&folder)).ok()).ok_or(Status::NO_DEVICE)?;
        let program = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        exchange(&stream, &Question::Hello { program }.encoded())?;
        system::pthread_atfork(None, None, Some(on_fork));
        *connection = Some(stream);
        IS_STARTED.store(true, Relaxed);
    }
    Ok(())
}

extern "C" fn on_fork() {
    IS_FORKED.store(true, Relaxed);
}

pub fn check_not_forked() -> Result {
    if IS_FORKED.load(Relaxed) { Err(Status::NOT_INITIALIZED) } else { Ok(()) }
}

pub fn check_started() -> Result {
    if IS_STARTED.load(Relaxed) { check_not_forked() } else { Err(Status::NOT_INITIALIZED) }
}

/// Gives the value's bytes.
fn exchange(stream: &UnixStream, question: &[u8]) -> Result<Vec<u8>> {
    let answer = wire::send(stream, question).and_then(|()| wire::receive(stream)).unwrap_or_default();
    let mut rest = &answer[..];
    match u32::take(&mut rest).map_or(Status::UNKNOWN, Status) {
        Status::SUCCESS => Ok(rest.to_vec()),
        status => Err(status),
    }
}

fn ask_in_bytes(question: &[u8]) -> Result<Vec<u8>> {
    check_started()?;
    exchange(lock(&CONNECTION).as_ref().ok_or(Status::NOT_INITIALIZED)?, question)
}

fn decode<T: Wire>(mut answer: &[u8]) -> Result<T> {
    T::take(&mut answer).ok_or(Status::UNKNOWN)
}

pub fn ask<T: Wire>(question: Question) -> Result<T> {
    decode(&ask_in_bytes(&question.encoded())?)
}

/// For a question whose answer never changes. An error is not remembered, so that the command counts each.
pub fn recall<T: Wire>(question: Question) -> Result<T> {
    let question = question.encoded();
    let mut remembered = lock(&REMEMBERED);
    if let Some(answer) = remembered.get(&question) {
        return decode(answer);
    }
    let answer = ask_in_bytes(&question)?;
    if remembered.len() == MAX_REMEMBERED {
        remembered.clear();
    }
    decode(remembered.entry(question).or_insert(answer))
}

/// Has the call counted, and gives its error.
pub fn unmodelled(call: impl Into<String>) -> Status {
    let _ = start().and_then(|()| ask::<()>(Question::Unmodelled { call: call.into() }));
    Status::NOT_SUPPORTED
}
