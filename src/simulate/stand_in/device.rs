//! The GPU's name, attributes and limits, and the names of errors.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::call::Pointer;
use super::client::{self, recall};
use super::protocol::{DRIVER_VARIABLE, Question};
use super::status::{Names, Result, Status};
use super::{abi, lock};

const STACK_LIMIT: u32 = 0;
const HEAP_LIMIT: u32 = 2;

static LIMITS: Mutex<BTreeMap<u32, usize>> = Mutex::new(BTreeMap::new());
/// A `CUfunc_cache`, for the kernels that have none of their own.
pub static CACHE_PREFERENCE: AtomicU8 = AtomicU8::new(0);

/// There is only one device.
pub fn check(device: i32) -> Result {
    if device == 0 { Ok(()) } else { Err(Status::INVALID_DEVICE) }
}

pub fn get(device: Pointer<i32>, ordinal: i32) -> Result {
    check(ordinal)?;
    device.write(0)
}

/// For an answer that is always the same.
pub fn constant(value: i32) -> impl Fn(Pointer<i32>) -> Result {
    move |answer| answer.write(value)
}

pub fn driver_number() -> u32 {
    std::env::var(DRIVER_VARIABLE).ok().and_then(|number| number.parse().ok()).unwrap_or(0)
}

pub fn driver_version(version: Pointer<u32>) -> Result {
    version.write(driver_number())
}

fn write_text(text: &str, to: Pointer<u8>, room: i32) -> Result {
    let length = usize::try_from(room.saturating_sub(1)).map_err(|_| Status::INVALID_VALUE)?;
    to.write_all(text.bytes().take(length).chain([0]))
}

pub fn name(to: Pointer<u8>, room: i32, device: i32) -> Result {
    check(device)?;
    write_text(&recall::<String>(Question::Name {})?, to, room)
}

/// A simulated GPU is on no bus.
pub fn bus(to: Pointer<u8>, room: i32, device: i32) -> Result {
    check(device)?;
    write_text("0000:00:00.0", to, room)
}

pub fn uuid(uuid: Pointer<[u8; 16]>, device: i32) -> Result {
    check(device)?;
    uuid.write([0; 16])
}

pub fn attribute_value(number: u32) -> Result<i32> {
    recall(Question::DeviceAttribute { number: number as i32 })
}

pub fn attribute(value: Pointer<i32>, number: u32, device: i32) -> Result {
    check(device)?;
    value.write(attribute_value(number)?)
}

pub fn capability(major: Pointer<i32>, minor: Pointer<i32>, device: i32) -> Result {
    attribute(major, abi::DEVICE_MAJOR, device)?;
    attribute(minor, abi::DEVICE_MINOR, device)
}

pub fn properties(release: u32) -> impl Fn(Pointer<u8>, i32) -> Result {
    move |properties, device| {
        check(device)?;
        properties.write_all(recall::<Box<[u8]>>(Question::Properties { release })?)
    }
}

pub fn set_limit(limit: u32, value: usize) -> Result {
    lock(&LIMITS).insert(limit, value);
    Ok(())
}

pub fn limit(value: Pointer<usize>, limit: u32) -> Result {
    let set = lock(&LIMITS).get(&limit).copied();
    value.write(match (set, limit) {
        (Some(set), _) => set,
        (None, STACK_LIMIT) => 1024,
        (None, HEAP_LIMIT) => 8 << 20,
        (None, _) => return Err(client::unmodelled(format!("cuCtxGetLimit({limit})"))),
    })
}

pub fn set_cache_preference(preference: u8) -> Result {
    CACHE_PREFERENCE.store(preference, Relaxed);
    Ok(())
}

pub fn cache_preference(preference: Pointer<u32>) -> Result {
    preference.write(CACHE_PREFERENCE.load(Relaxed).into())
}

pub fn priorities(least: Pointer<i32>, greatest: Pointer<i32>) -> Result {
    least.offer(0);
    greatest.offer(-5);
    Ok(())
}

/// `words` chooses the name or the text.
pub fn driver_error(words: fn(Names) -> Option<&'static CStr>) -> impl Fn(u32, Pointer<*const c_char>) -> Result {
    move |status, to| {
        let found = Status(status).names().and_then(words);
        to.write(found.map_or(std::ptr::null(), CStr::as_ptr))?;
        found.map(drop).ok_or(Status::INVALID_VALUE)
    }
}

pub fn runtime_error(words: fn(Names) -> &'static CStr) -> impl Fn(u32) -> usize {
    move |status| Status(status).names().map_or(c"unrecognized error code", words).as_ptr() as usize
}
