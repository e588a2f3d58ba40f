//! What the runtime adds to the driver: it starts by itself, keeps each thread's last error, and takes `<<<>>>`.

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;

use super::call::{Handle, Handler, Pointer, Return, sides};
use super::protocol::Question;
use super::status::{Result, Status};
use super::tally::Launch;
use super::{client, contexts, launches, system};

/// The arguments of one `<<<>>>` can hold another.
const MAX_NESTED: usize = 16;

#[derive(Clone, Copy)]
struct Configuration {
    launch: Launch,
    stream: Handle,
}

thread_local! {
    static LAST_ERROR: Cell<usize> = const { Cell::new(0) };
    static CONFIGURATIONS: RefCell<[Option<Configuration>; MAX_NESTED]> = const { RefCell::new([None; MAX_NESTED]) };
    /// The next launch is one of `<<<>>>`, which returns no status.
    static HIDES_STATUS: Cell<bool> = const { Cell::new(false) };
}

pub fn start() -> Result<u32> {
    static VERSION: OnceLock<Result<u32>> = OnceLock::new();
    client::start()?;
    let version = (*VERSION.get_or_init(|| client::ask(Question::Runtime { caller: system::caller_path() })))?;
    contexts::ensure_current().map(|()| version)
}

/// Makes a function of the runtime.
pub fn around(handler: Handler) -> Handler {
    Box::new(move |words| {
        let status = start().map_or_else(|status| Err(status).into_word(), |_| handler(words));
        if status != 0 {
            LAST_ERROR.set(status);
        }
        status
    })
}

pub fn version(version: Pointer<u32>) -> Result {
    version.write(start()?)
}

pub fn peek_at_error() -> usize {
    launches::notice_refusal();
    LAST_ERROR.get()
}

pub fn take_error() -> usize {
    launches::notice_refusal();
    LAST_ERROR.take()
}

pub fn push_configuration(grid: usize, depth: u32, block: usize, height: u32, shared: u64, stream: Handle) -> Result {
    let launch = launches::plain(sides(grid, depth), sides(block, height), shared);
    CONFIGURATIONS.with_borrow_mut(|stack| {
        *stack.iter_mut().find(|own| own.is_none()).ok_or(Status::UNKNOWN)? = Some(Configuration { launch, stream });
        Ok(())
    })
}

pub fn pop_configuration(
    grid: Pointer<[u32; 3]>,
    block: Pointer<[u32; 3]>,
    shared: Pointer<u64>,
    stream: Pointer<Handle>,
) -> Result {
    let last = CONFIGURATIONS.with_borrow_mut(|stack| stack.iter_mut().rev().find_map(Option::take));
    let last = last.ok_or(Status::MISSING_CONFIGURATION)?;
    HIDES_STATUS.set(true);
    grid.write(last.launch.grid)?;
    block.write(last.launch.shape.block)?;
    shared.write(last.launch.shared)?;
    stream.write(last.stream)
}

pub fn launch(cooperative: bool) -> impl Fn(Handle, usize, u32, usize, u32, usize, u64, Handle) -> Result {
    move |kernel, grid, depth, block, height, arguments, shared, stream| {
        let mut launch = launches::plain(sides(grid, depth), sides(block, height), shared);
        launch.shape.cooperative = cooperative;
        let request = launches::Request { through_runtime: true, ..launches::Request::new(kernel, launch, arguments) };
        launches::submit(&launches::Request { hides_status: HIDES_STATUS.take(), ..request }, stream)
    }
}
