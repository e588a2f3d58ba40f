//! Runs the program, and serves each of its processes in a thread.

use std::collections::HashMap;
use std::fs::File;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use nvocc_core::{CudaVersion, Key};
use nvocc_engine::{Scratch, Session, lock};

use super::device::Device;
use super::module::Module;
use super::outcome::Outcome;
use super::process::{Conversation, Process};
use super::protocol::{DRIVER_VARIABLE, FOLDER_VARIABLE, Question, socket_in};
use super::status::Status;
use super::wire::{self, Wire};
use crate::{Error, Result, STACK_BYTES, error, trace};

/// What the processes share, so that a module is read and assembled once.
pub struct Server<'a> {
    pub device: &'a Device<'a>,
    pub session: &'a Session,
    pub toolkit: CudaVersion,
    modules: Mutex<Numbered<Key, Arc<Module>>>,
    /// Each is the number of its module, and its symbol.
    kernels: Mutex<Numbered<(usize, String), (usize, String)>>,
}

struct Numbered<Name, Value> {
    numbers: HashMap<Name, usize>,
    values: Vec<Value>,
}

impl<Name: Eq + std::hash::Hash, Value> Numbered<Name, Value> {
    fn new() -> Mutex<Self> {
        Mutex::new(Self { numbers: HashMap::new(), values: Vec::new() })
    }

    fn number(&mut self, name: Name, make: impl FnOnce() -> Value) -> usize {
        *self.numbers.entry(name).or_insert_with(|| {
            self.values.push(make());
            self.values.len() - 1
        })
    }
}

impl Server<'_> {
    pub fn register(&self, image: Option<&[u8]>, file: Option<String>, is_linked: bool) -> usize {
        let key = image.map(Key::of).unwrap_or_default().with_all(&file);
        lock(&self.modules).number(key, || Arc::new(Module::new(image, file, is_linked, self.device)))
    }

    pub fn module(&self, number: usize) -> Option<Arc<Module>> {
        lock(&self.modules).values.get(number).cloned()
    }

    pub fn number_kernel(&self, module: usize, symbol: String) -> usize {
        lock(&self.kernels).number((module, symbol.clone()), || (module, symbol))
    }

    /// Its module and its symbol.
    pub fn kernel(&self, number: usize) -> Option<(Arc<Module>, String)> {
        let (module, symbol) = lock(&self.kernels).values.get(number).cloned()?;
        Some((self.module(module)?, symbol))
    }

    fn serve(&self, stream: &UnixStream) -> Process {
        let mut conversation = Conversation { server: self, process: Process::default() };
        while let Some(question) = wire::receive(stream).ok().and_then(|bytes| Question::take(&mut &bytes[..])) {
            let answer = match conversation.answer(question) {
                Ok(value) => [Status::SUCCESS.0.encoded(), value].concat(),
                Err(status) => status.0.encoded(),
            };
            if wire::send(stream, &answer).is_err() {
                break;
            }
        }
        drop(stream.shutdown(Shutdown::Both));
        conversation.process
    }

    /// Serves until `is_over`. A process that outlives the program, such as a server that it started, is then cut off.
    fn serve_all(&self, listener: &UnixListener, is_over: &AtomicBool) -> Result<Vec<Process>> {
        std::thread::scope(|scope| {
            let mut served = Vec::new();
            let accepted = listener.incoming().take_while(|_| !is_over.load(Ordering::SeqCst)).try_for_each(|stream| {
                let stream = Arc::new(stream?);
                let open = Arc::downgrade(&stream);
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                served.push((open, thread.spawn_scoped(scope, move || self.serve(&stream))?));
                Ok(())
            });
            served.iter().filter_map(|(open, _)| open.upgrade()).for_each(|open| drop(open.shutdown(Shutdown::Both)));
            let join = |(_, thread): (_, std::thread::ScopedJoinHandle<'_, Process>)| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            let processes = served.into_iter().map(join).collect();
            accepted.map_err(|cause: std::io::Error| error!("cannot serve the program: {cause}"))?;
            Ok(processes)
        })
    }
}

/// Runs `command` to its end. It must load the stand-in, as after [`preload`](super::preload).
pub fn run(command: &mut Command, device: &Device<'_>, session: &Session, toolkit: CudaVersion) -> Result<Outcome> {
    let scratch = Scratch::new()?;
    let failed = |cause| Error::io("listen in", scratch.path(), &cause);
    let folder = File::open(scratch.path()).map_err(failed)?;
    let listener = UnixListener::bind(socket_in(&folder)).map_err(failed)?;
    command.env(FOLDER_VARIABLE, scratch.path()).env(DRIVER_VARIABLE, device.driver.number().to_string());

    let server = &Server { device, session, toolkit, modules: Numbered::new(), kernels: Numbered::new() };
    let is_over = &AtomicBool::new(false);
    let (ending, processes) = std::thread::scope(|scope| {
        // The listener goes with the thread, so that no process waits for one that has failed.
        let serving = scope.spawn(move || server.serve_all(&listener, is_over));
        let ending = trace::run_to_its_end(command);
        is_over.store(true, Ordering::SeqCst);
        drop(UnixStream::connect(socket_in(&folder)));
        (ending, serving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    Ok(Outcome::of(ending?, processes?, server))
}
