//! Streams and events, and the capture of a stream into a graph.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use super::call::{Handle, Pointer};
use super::status::{Result, Status};
use super::work::{HostFunction, Node, Work};
use super::{client, graphs, lock};

const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);

#[derive(Clone, Copy)]
struct Capture {
    graph: Handle,
    is_valid: bool,
}

#[derive(Default)]
struct Event {
    is_timed: bool,
    /// The host's, as no time passes on the GPU.
    time: Option<Instant>,
    /// The graph that its stream was captured into.
    graph: Option<Handle>,
}

/// By stream. Several streams can share one.
static CAPTURES: Mutex<BTreeMap<Handle, Capture>> = Mutex::new(BTreeMap::new());
static EVENTS: Mutex<BTreeMap<Handle, Event>> = Mutex::new(BTreeMap::new());

/// The thread's own stream, which also serves as its id.
pub fn own_stream() -> Handle {
    thread_local! {
        static OWN: Handle = Handle::new();
    }
    OWN.with(|own| *own)
}

/// Only a capture could tell null from the thread's own stream, and the legacy stream cannot be captured.
fn resolve(stream: Handle) -> Handle {
    if stream == Handle::NULL || stream == PER_THREAD { own_stream() } else { stream }
}

fn capture(stream: Handle) -> Option<Capture> {
    lock(&CAPTURES).get(&resolve(stream)).copied()
}

pub fn is_capturing(stream: Handle) -> bool {
    capture(stream).is_some()
}

pub fn submit(stream: Handle, work: Work) -> Result {
    match capture(stream) {
        None => work.run(),
        Some(Capture { graph, is_valid: true }) => graphs::append(graph, Node::new(work)),
        Some(_) => Err(Status::CAPTURE_INVALIDATED),
    }
}

pub fn call_host(stream: Handle, function: usize, data: usize) -> Result {
    // SAFETY: it is null or such a function, as CUDA requires of the program.
    let function: Option<HostFunction> = unsafe { std::mem::transmute(function) };
    submit(stream, Work::Host { function: function.ok_or(Status::INVALID_VALUE)?, data })
}

pub fn call_back(stream: Handle, function: usize, data: usize) -> Result {
    // SAFETY: it is null or such a function, as CUDA requires of the program.
    let function: Option<extern "C" fn(Handle, u32, usize)> = unsafe { std::mem::transmute(function) };
    synchronize(stream)?;
    function.ok_or(Status::INVALID_VALUE)?(stream, Status::SUCCESS.0, data);
    Ok(())
}

pub fn synchronize(stream: Handle) -> Result {
    if !is_capturing(stream) {
        return Ok(());
    }
    invalidate_capture(stream);
    Err(Status::CAPTURE_UNSUPPORTED)
}

pub fn begin_capture(stream: Handle, null_is_per_thread: bool) -> Result {
    if stream == LEGACY || stream == Handle::NULL && !null_is_per_thread {
        return Err(Status::CAPTURE_UNSUPPORTED);
    }
    if is_capturing(stream) {
        return Err(Status::ILLEGAL_STATE);
    }
    let graph = graphs::add(Vec::new());
    lock(&CAPTURES).insert(resolve(stream), Capture { graph, is_valid: true });
    Ok(())
}

pub fn invalidate_capture(stream: Handle) {
    if let Some(Capture { graph, .. }) = capture(stream) {
        lock(&CAPTURES).values_mut().filter(|own| own.graph == graph).for_each(|own| own.is_valid = false);
    }
}

pub fn end_capture(stream: Handle, captured: Pointer<Handle>) -> Result {
    let Capture { graph, is_valid } = capture(stream).ok_or(Status::ILLEGAL_STATE)?;
    lock(&CAPTURES).retain(|_, own| own.graph != graph);
    if is_valid {
        return captured.write(graph);
    }
    captured.offer(Handle::NULL);
    graphs::destroy(graph).and(Err(Status::CAPTURE_INVALIDATED))
}

/// `status` is a `CUstreamCaptureStatus`.
pub fn capture_status(stream: Handle, status: Pointer<u32>) -> Result {
    status.write(capture(stream).map_or(0, |own| if own.is_valid { 1 } else { 2 }))
}

pub fn capture_id(stream: Handle, status: Pointer<u32>, id: Pointer<Handle>) -> Result {
    if let Some(capture) = capture(stream) {
        id.offer(capture.graph);
    }
    capture_status(stream, status)
}

/// The later forms, which also give the graph, and the nodes that the next one depends on. Edges are not kept.
pub fn capture_graph(
    stream: Handle,
    status: Pointer<u32>,
    id: Pointer<Handle>,
    graph: Pointer<Handle>,
    nodes: usize,
) -> Result {
    if let Some(capture) = capture(stream) {
        if nodes != 0 {
            return Err(client::unmodelled("the dependencies of a capture"));
        }
        graph.offer(capture.graph);
    }
    capture_id(stream, status, id)
}

pub fn create_event(event: Pointer<Handle>, flags: u32) -> Result {
    const DISABLE_TIMING: u32 = 2;
    let new = Handle::new();
    lock(&EVENTS).insert(new, Event { is_timed: flags & DISABLE_TIMING == 0, ..Event::default() });
    event.write(new)
}

pub fn destroy_event(event: Handle) -> Result {
    lock(&EVENTS).remove(&event).map(drop).ok_or(Status::INVALID_HANDLE)
}

pub fn record(event: Handle, stream: Handle) -> Result {
    let graph = capture(stream).map(|own| own.graph);
    let mut events = lock(&EVENTS);
    let event = events.get_mut(&event).ok_or(Status::INVALID_HANDLE)?;
    event.time = event.is_timed.then(Instant::now);
    event.graph = graph;
    Ok(())
}

/// A stream that waits for a captured event joins the capture.
pub fn wait(stream: Handle, event: Handle) -> Result {
    let graph = lock(&EVENTS).get(&event).ok_or(Status::INVALID_HANDLE)?.graph;
    let mut captures = lock(&CAPTURES);
    if let Some(joined) = captures.values().find(|own| Some(own.graph) == graph).copied() {
        captures.entry(resolve(stream)).or_insert(joined);
    }
    Ok(())
}

pub fn elapsed(milliseconds: Pointer<f32>, start: Handle, end: Handle) -> Result {
    let time = |event| lock(&EVENTS).get(&event).and_then(|own| own.time).ok_or(Status::INVALID_HANDLE);
    milliseconds.write(time(end)?.duration_since(time(start)?).as_secs_f32() * 1000.0)
}
