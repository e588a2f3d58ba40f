//! The exported functions, and how a program finds them by name.

use std::sync::OnceLock;

use super::call::{Handler, Pointer, Text, Words};
use super::protocol::Question;
use super::status::{Result, Status};
use super::{client, handlers, system};

type Export = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

/// Out of line, so that each of the many exports is small.
#[inline(never)]
fn dispatch(name: &'static str, handler: &OnceLock<Handler>, words: Words) -> usize {
    handler.get_or_init(|| handlers::named(name))(words)
}

macro_rules! exports {
    ($($name:ident)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name(
                a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize, j: usize, k: usize,
            ) -> usize {
                static HANDLER: OnceLock<Handler> = OnceLock::new();
                dispatch(stringify!($name), &HANDLER, [a, b, c, d, e, f, g, h, i, j, k])
            }
        )*
    };
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

/// The one function that returns a struct.
#[unsafe(no_mangle)]
extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: i32) -> ChannelFormat {
    ChannelFormat([x, y, z, w, kind])
}

#[repr(C)]
struct ChannelFormat([i32; 5]);

/// A typed launcher looks for this when it refuses a call that the driver then never sees. The texts are Rust's.
#[unsafe(no_mangle)]
unsafe extern "C" fn nvoccLauncherRefused(
    is_load: bool,
    symbol: *const u8,
    symbol_length: usize,
    problem: *const u8,
    problem_length: usize,
) {
    // SAFETY: the launcher passes the parts of two strings.
    let text = |start, length| String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start, length) }).into();
    let symbol = text(symbol, symbol_length);
    let problem = text(problem, problem_length);
    let _ = client::ask::<()>(Question::LauncherRefused { is_load, symbol, problem });
}

const PER_THREAD_STREAM: u64 = 2;
const SYMBOL_NOT_FOUND: u32 = 1;

/// The release that brought this version of a function. Those that are not named came before `cuGetProcAddress`, or
/// take what we read in the same places as the first.
fn introduced(name: &str) -> u32 {
    match name {
        "cuGetProcAddress_v2" | "cuGraphExecUpdate_v2" => 12000,
        "cuStreamGetCaptureInfo_v3" => 12030,
        _ if name.ends_with("_v2") && name.contains("KernelNode") => 12000,
        _ => 0,
    }
}

pub fn find(name: Text, address: Pointer<Option<Export>>, version: u32, flags: u64, outcome: Pointer<u32>) -> Result {
    let name = name.text()?;
    let streams: &[&str] = if flags == PER_THREAD_STREAM { &["_ptsz", "_ptds", ""] } else { &[""] };
    let versions = ["_v4", "_v3", "_v2", ""].map(|suffix| format!("{name}{suffix}"));
    let known = versions.iter().filter(|name| introduced(name) <= version);
    let own = system::Library::already_loaded(b"libcuda.so.1").ok_or(Status::UNKNOWN)?;
    let mut names = known.flat_map(|name| streams.iter().map(move |stream| format!("{name}{stream}")));
    // SAFETY: every function of the driver is exported with this type.
    let found = names.find_map(|name| unsafe { own.function(&std::ffi::CString::new(name).ok()?) });
    outcome.offer(if found.is_some() { 0 } else { SYMBOL_NOT_FOUND });
    address.write(found)
}

/// The form without `outcome`.
pub fn find_or_fail(name: Text, address: Pointer<Option<Export>>, version: u32, flags: u64) -> Result {
    find(name, address, version, flags, Pointer(std::ptr::null_mut()))?;
    address.read()?.map(drop).ok_or(Status::NOT_FOUND)
}

pub fn private_interface() -> Result {
    client::start()?;
    client::ask(Question::Private { caller: system::caller_path() })
}
