//! A kernel's attributes, parameters and occupancy.

use super::abi::{self, Config};
use super::call::{Handle, Pointer};
use super::client::{self, recall};
use super::modules::{change_settings, configured};
use super::protocol::{Question, Settings};
use super::status::{Result, Status};
use super::{device, launches};

const WARP_SIZE: u32 = 32;
const MOST_THREADS: usize = 0;
/// The one attribute that the runtime and the driver number differently.
const SHARED_MODE: [i32; 2] = [16, 17];

fn attributes(kernel: Handle) -> Result<[i32; 16]> {
    recall(Question::Attributes { kernel: configured(kernel)? })
}

pub fn attribute(value: Pointer<i32>, number: u32, kernel: Handle) -> Result {
    let known = attributes(kernel)?.get(number as usize).copied();
    value.write(known.ok_or_else(|| {
        client::unmodelled(format!("cuFuncGetAttribute({number})"));
        Status::INVALID_VALUE
    })?)
}

/// As a `cudaFuncAttributes` starts.
#[repr(C)]
pub struct Attributes {
    bytes: [usize; 3],
    others: [i32; 13],
}

pub fn all_attributes(to: Pointer<Attributes>, kernel: Handle) -> Result {
    let all = attributes(kernel)?;
    let others = [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14].map(|number| all[number]);
    to.write(Attributes { bytes: [1, 2, 3].map(|number| all[number] as usize), others })
}

pub fn set_attribute(handle: Handle, attribute: i32, value: i32) -> Result {
    let question = Question::Set { kernel: configured(handle)?, attribute, value };
    let new: Settings = recall(question).inspect_err(|_| launches::ask_anew())?;
    change_settings(handle, |settings| *settings = Settings { cache: settings.cache, ..new })
}

pub fn set_runtime_attribute(kernel: Handle, attribute: i32, value: i32) -> Result {
    set_attribute(kernel, if attribute == SHARED_MODE[0] { SHARED_MODE[1] } else { attribute }, value)
}

pub fn set_cache_preference(kernel: Handle, preference: u8) -> Result {
    change_settings(kernel, |settings| settings.cache = preference)
}

/// A function, a kernel and a function on the host are one handle here.
pub fn same(same: Pointer<Handle>, kernel: Handle) -> Result {
    configured(kernel)?;
    same.write(kernel)
}

fn parameters(kernel: Handle) -> Result<Vec<[usize; 2]>> {
    recall(Question::Parameters { kernel: configured(kernel)?.number })
}

pub fn parameter(kernel: Handle, index: usize, offset: Pointer<usize>, size: Pointer<usize>) -> Result {
    let [own_offset, own_size] = *parameters(kernel)?.get(index).ok_or(Status::INVALID_VALUE)?;
    size.offer(own_size);
    offset.write(own_offset)
}

pub fn count_parameters(kernel: Handle, count: Pointer<usize>) -> Result {
    count.write(parameters(kernel)?.len())
}

fn blocks_per_sm(kernel: Handle, threads: u32, shared: u64) -> Result<u32> {
    recall(Question::Occupancy { kernel: configured(kernel)?, threads, shared })
}

pub fn occupancy(blocks: Pointer<u32>, kernel: Handle, threads: u32, shared: u64) -> Result {
    blocks.write(blocks_per_sm(kernel, threads, shared)?)
}

pub fn spare_shared(bytes: Pointer<u64>, kernel: Handle, blocks: u32, threads: u32) -> Result {
    bytes.write(recall(Question::SpareShared { kernel: configured(kernel)?, threads, blocks })?)
}

/// The largest block among those that keep the most threads resident. It is sought here, since the program's own
/// function may give each size its shared memory.
pub fn best_block(
    grid: Pointer<u32>,
    block: Pointer<u32>,
    kernel: Handle,
    shared_for: usize,
    shared: u64,
    limit: u32,
) -> Result {
    // SAFETY: it is null or such a function, as CUDA requires of the program.
    let shared_for: Option<extern "C" fn(u32) -> u64> = unsafe { std::mem::transmute(shared_for) };
    let most = attributes(kernel)?[MOST_THREADS] as u32;
    let most = if limit == 0 { most } else { most.min(limit) };
    let mut best_threads = 0;
    let mut best_blocks = 0;
    for warps in (1..=most.div_ceil(WARP_SIZE)).rev() {
        let threads = most.min(warps * WARP_SIZE);
        let blocks = blocks_per_sm(kernel, threads, shared_for.map_or(shared, |own| own(threads)))?;
        if threads * blocks > best_threads * best_blocks {
            best_threads = threads;
            best_blocks = blocks;
        }
    }
    grid.write(best_blocks * device::attribute_value(abi::DEVICE_SMS)? as u32)?;
    block.write(best_threads)
}

pub fn clusters<Size: Copy + Into<u64>>(count: Pointer<u32>, kernel: Handle, config: Pointer<Config<Size>>) -> Result {
    count.write(recall(Question::Clusters { kernel: configured(kernel)?, launch: launches::read(config)?.launch })?)
}

pub fn largest_cluster<Size: Copy + Into<u64>>(
    size: Pointer<u32>,
    kernel: Handle,
    config: Pointer<Config<Size>>,
) -> Result {
    let launch = launches::read(config)?.launch;
    size.write(recall(Question::LargestCluster { kernel: configured(kernel)?, launch })?)
}
