//! How each resource arrives at its number of blocks.

use nvocc_core::text::count;
use nvocc_core::{Limiter, Limits, Model, WARP_SIZE};

pub fn arithmetic(model: &Model<'_>, size: u32, limiter: Limiter) -> String {
    let (limits, warps) = (model.limits, size.div_ceil(WARP_SIZE));
    match limiter {
        Limiter::Registers => of_registers(model, size),
        Limiter::SharedMemory if model.shared_at(size) > limits.shared_opt_in.into() => {
            format!("{} bytes pass the {} that a block may have", model.shared_at(size), limits.shared_opt_in)
        }
        Limiter::SharedMemory => {
            let (Model { static_shared, dynamic_shared, .. }, grant) = (model, model.shared_grant(size));
            let sum =
                format!("{static_shared} static + {dynamic_shared} dynamic + {} reserved", limits.shared_reserved);
            format!("{sum} rounds up to {grant} (unit {}); {} / {grant}", limits.shared_unit, model.shared_pool(size))
        }
        Limiter::Warps if size > limits.max_block_size => {
            format!("a block may have at most {} threads", limits.max_block_size)
        }
        Limiter::Warps => format!("{size} threads are {}; {} / {warps}", count(warps, "warp"), limits.max_warps),
        Limiter::Barriers => format!("{} / {} per block", limits.barriers_per_sm, model.barriers),
        _ => "the SM's own limit".to_owned(),
    }
}

fn of_registers(model: &Model<'_>, size: u32) -> String {
    let Model { registers, limits, .. } = *model;
    let Limits { register_unit: unit, registers_per_sm: per_sm, registers_per_block, warp_granularity, .. } = *limits;
    let (warps, grant) = (size.div_ceil(WARP_SIZE), model.register_grant(size));
    if registers > limits.registers_per_thread {
        format!("a thread may have at most {}", limits.registers_per_thread)
    } else if limits.registers_by_block == 1 {
        let rounded = warps.next_multiple_of(warp_granularity);
        let block = format!("{} round up to {rounded}; {rounded} x 32 x {registers}", count(warps, "warp"));
        format!("{block} rounds up to {grant} per block (unit {unit}); {per_sm} / {grant}")
    } else if model.blocks_by_registers(size) == Some(0) {
        let rounded = u64::from(warps.next_multiple_of(limits.launch_granularity));
        let block =
            format!("{} round up to {rounded}; {rounded} x {grant} = {}", count(warps, "warp"), rounded * grant);
        format!("{registers} x 32 rounds up to {grant} per warp; {block} passes the {registers_per_block} of a block")
    } else {
        let (room, rounded) = (u64::from(per_sm) / grant.max(1), model.warps_by_registers());
        let warp = format!("{registers} x 32 = {} rounds up to {grant} per warp (unit {unit})", registers * WARP_SIZE);
        let sm = format!("{per_sm} / {grant} = {room} warps, rounded down to {rounded} (unit {warp_granularity})");
        format!("{warp}; {sm}; {rounded} / {warps}")
    }
}
