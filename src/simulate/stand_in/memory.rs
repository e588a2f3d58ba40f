//! Device memory, which is the host's. A page costs nothing until it is written.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;

use super::call::{Handle, Pointer};
use super::client::{self, recall};
use super::protocol::Question;
use super::status::{Result, Status};
use super::{contexts, device, lock, streams};

const ALIGNMENT: usize = 512;
/// From this size on, an allocation has pages of its own.
const MAPPED_BYTES: usize = 256 << 10;
/// A multiple of every size of page.
const PAGE_BYTES: usize = 64 << 10;
const GRANULARITY: usize = 2 << 20;

const READ_AND_WRITE: c_int = 3;
const PRIVATE_ANONYMOUS_UNRESERVED: c_int = 0x4022;
const DISCARD: c_int = 4;

// SAFETY: these are glibc's signatures.
unsafe extern "C" {
    fn mmap(near: usize, length: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> usize;
    fn munmap(address: usize, length: usize) -> c_int;
    fn madvise(address: usize, length: usize, advice: c_int) -> c_int;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    /// Addresses for `cuMemMap`. What backs them is counted apart.
    Reserved,
}

#[derive(Clone, Copy)]
struct Allocation {
    start: usize,
    size: usize,
    kind: Kind,
}

struct Memory {
    allocations: BTreeMap<usize, Allocation>,
    /// The sizes of what `cuMemCreate` made.
    backings: BTreeMap<Handle, usize>,
    used: usize,
}

static MEMORY: Mutex<Memory> = Mutex::new(Memory { allocations: BTreeMap::new(), backings: BTreeMap::new(), used: 0 });

impl Memory {
    fn claim(&mut self, size: usize) -> Result {
        let total = recall::<Option<usize>>(Question::Memory {})?.unwrap_or(usize::MAX);
        self.used = self.used.checked_add(size).filter(|used| *used <= total).ok_or(Status::OUT_OF_MEMORY)?;
        Ok(())
    }
}

/// `None` for a size that gets a mapping of its own.
fn layout(size: usize) -> Option<Layout> {
    if size < MAPPED_BYTES { Layout::from_size_align(size, ALIGNMENT).ok() } else { None }
}

pub fn allocate(kind: Kind, size: usize) -> Result<usize> {
    if size == 0 {
        return Err(Status::INVALID_VALUE);
    }
    let mut memory = lock(&MEMORY);
    let on_device = if kind == Kind::Device { size } else { 0 };
    memory.claim(on_device)?;
    // SAFETY: the size is not 0, and the mapping is a new one.
    let start = unsafe {
        match layout(size) {
            Some(layout) => alloc_zeroed(layout) as usize,
            None => mmap(0, size, READ_AND_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0),
        }
    };
    if start == 0 || start == usize::MAX {
        memory.used -= on_device;
        return Err(Status::OUT_OF_MEMORY);
    }
    memory.allocations.insert(start, Allocation { start, size, kind });
    Ok(start)
}

pub fn allocator(kind: Kind) -> impl Fn(Pointer<usize>, usize) -> Result {
    move |address, size| address.write(allocate(kind, size)?)
}

/// For the calls that give null for no bytes.
pub fn lenient_allocator(kind: Kind) -> impl Fn(Pointer<usize>, usize) -> Result {
    move |address, size| address.write(if size == 0 { 0 } else { allocate(kind, size)? })
}

pub fn allocate_rows(address: Pointer<usize>, pitch: Pointer<usize>, width: usize, height: usize) -> Result {
    let padded = width.checked_next_multiple_of(ALIGNMENT).ok_or(Status::OUT_OF_MEMORY)?;
    pitch.write(padded)?;
    lenient_allocator(Kind::Device)(address, padded.saturating_mul(height))
}

pub fn free(address: usize) -> Result {
    if address == 0 {
        return Ok(());
    }
    let mut memory = lock(&MEMORY);
    let Allocation { size, kind, .. } = memory.allocations.remove(&address).ok_or(Status::INVALID_VALUE)?;
    memory.used -= if kind == Kind::Device { size } else { 0 };
    // SAFETY: `allocate` made it in this way.
    unsafe {
        match layout(size) {
            Some(layout) => dealloc(address as *mut u8, layout),
            None => _ = munmap(address, size),
        }
    }
    Ok(())
}

/// What is freed during a capture stays, for each launch of the graph.
pub fn free_on(address: usize, stream: Handle) -> Result {
    if streams::is_capturing(stream) { Ok(()) } else { free(address) }
}

fn around(address: usize) -> Option<Allocation> {
    let before = lock(&MEMORY).allocations.range(..=address).next_back().map(|(_, allocation)| *allocation);
    before.filter(|allocation| address - allocation.start < allocation.size)
}

/// Refuses null, and bytes that run out of their allocation. Returns whether they are in one.
pub fn check(address: usize, length: usize) -> Result<bool> {
    match around(address) {
        Some(own) if length <= own.size - (address - own.start) => Ok(true),
        None if address != 0 => Ok(false),
        _ => Err(Status::INVALID_VALUE),
    }
}

/// Gives whole pages back, so that a large buffer of zeros takes no room.
///
/// # Safety
/// The bytes lie in an allocation.
pub unsafe fn clear(address: usize, length: usize) {
    let first = address.next_multiple_of(PAGE_BYTES);
    let last = (address + length) / PAGE_BYTES * PAGE_BYTES;
    // SAFETY: that many bytes have a mapping of their own.
    unsafe {
        if length >= MAPPED_BYTES && madvise(first, last - first, DISCARD) == 0 {
            (address as *mut u8).write_bytes(0, first - address);
            (last as *mut u8).write_bytes(0, address + length - last);
        } else {
            (address as *mut u8).write_bytes(0, length);
        }
    }
}

fn total() -> Result<usize> {
    recall::<Option<usize>>(Question::Memory {})?.ok_or_else(|| client::unmodelled("cuDeviceTotalMem"))
}

pub fn device_total(bytes: Pointer<usize>, device: i32) -> Result {
    device::check(device)?;
    bytes.write(total()?)
}

pub fn free_and_total(free: Pointer<usize>, whole: Pointer<usize>) -> Result {
    let total = total()?;
    free.offer(total - lock(&MEMORY).used);
    whole.offer(total);
    Ok(())
}

pub fn range(start: Pointer<usize>, size: Pointer<usize>, address: usize) -> Result {
    let allocation = around(address).ok_or(Status::NOT_FOUND)?;
    start.offer(allocation.start);
    size.offer(allocation.size);
    Ok(())
}

/// Host memory has the same address on the device.
pub fn on_device(same: Pointer<usize>, address: usize) -> Result {
    same.write(address)
}

/// As a `cudaPointerAttributes` starts.
#[repr(C)]
pub struct Attributes {
    kind: i32,
    device: i32,
    on_device: usize,
    on_host: usize,
}

pub fn attributes(to: Pointer<Attributes>, address: usize) -> Result {
    to.write(match around(address).map(|allocation| allocation.kind) {
        None => Attributes { kind: 0, device: -2, on_device: 0, on_host: address },
        Some(Kind::Pinned) => Attributes { kind: 1, device: 0, on_device: address, on_host: address },
        Some(Kind::Device | Kind::Reserved) => Attributes { kind: 2, device: 0, on_device: address, on_host: 0 },
        Some(Kind::Managed) => Attributes { kind: 3, device: 0, on_device: address, on_host: address },
    })
}

/// `number` is a `CUpointer_attribute`.
pub fn attribute(to: Pointer<usize>, number: u32, address: usize) -> Result {
    let allocation = around(address).ok_or(Status::INVALID_VALUE)?;
    let narrow = Pointer(to.0.cast::<u32>());
    match number {
        1 => to.write(contexts::current()?.0),
        2 => narrow.write(if allocation.kind == Kind::Pinned { 1 } else { 2 }),
        3 => to.write(address),
        8 => narrow.write((allocation.kind == Kind::Managed).into()),
        9 => narrow.write(0),
        11 => to.write(allocation.start),
        12 => to.write(allocation.size),
        _ => Err(client::unmodelled(format!("cuPointerGetAttribute({number})"))),
    }
}

pub fn granularity(bytes: Pointer<usize>) -> Result {
    bytes.write(GRANULARITY)
}

pub fn create_backing(handle: Pointer<Handle>, size: usize) -> Result {
    let mut memory = lock(&MEMORY);
    let new = Handle::new();
    memory.claim(size)?;
    memory.backings.insert(new, size);
    handle.write(new)
}

pub fn release_backing(handle: Handle) -> Result {
    let mut memory = lock(&MEMORY);
    memory.used -= memory.backings.remove(&handle).ok_or(Status::INVALID_VALUE)?;
    Ok(())
}
