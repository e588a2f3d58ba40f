//! How each resource arrives at its number of blocks.

use nvocc_core::text::count;
use nvocc_core::{Limiter, Model, WARP_SIZE};

pub fn arithmetic(model: &Model<'_>, size: u32, limiter: Limiter) -> String {
    let (limits, warps, grant) = (model.limits, size.div_ceil(WARP_SIZE), model.register_grant(size));
    match limiter {
        Limiter::Registers if model.registers > limits.registers_per_thread => {
            format!("a thread may have at most {}", limits.registers_per_thread)
        }
        Limiter::Registers if limits.registers_by_block == 1 => {
            let rounded = warps.next_multiple_of(limits.warp_granularity);
            format!(
                "{} round up to {rounded}; {rounded} x 32 x {} rounds up to {grant} per block (unit {}); {} / {grant}",
                count(warps, "warp"),
                model.registers,
                limits.register_unit,
                limits.registers_per_sm
            )
        }
        Limiter::Registers if model.blocks_by_registers(size) == Some(0) => {
            let rounded = warps.next_multiple_of(limits.launch_granularity);
            format!(
                "{} x 32 rounds up to {grant} per warp; {} round up to {rounded}; {rounded} x {grant} = {} passes the {} of a block",
                model.registers,
                count(warps, "warp"),
                u64::from(rounded) * grant,
                limits.registers_per_block
            )
        }
        Limiter::Registers => format!(
            "{} x 32 = {} rounds up to {grant} per warp (unit {}); {} / {grant} = {} warps, rounded down to {} (unit {}); {5} / {warps}",
            model.registers,
            model.registers * WARP_SIZE,
            limits.register_unit,
            limits.registers_per_sm,
            u64::from(limits.registers_per_sm) / grant.max(1),
            model.warps_by_registers(),
            limits.warp_granularity,
        ),
        Limiter::SharedMemory if model.shared_at(size) > limits.shared_opt_in.into() => {
            format!("{} bytes pass the {} that a block may have", model.shared_at(size), limits.shared_opt_in)
        }
        Limiter::SharedMemory => format!(
            "{} static + {} dynamic + {} reserved rounds up to {} (unit {}); {} / {3}",
            model.static_shared,
            model.dynamic_shared,
            limits.shared_reserved,
            model.shared_grant(size),
            limits.shared_unit,
            model.shared_pool(size),
        ),
        Limiter::Warps if size > limits.max_block_size => {
            format!("a block may have at most {} threads", limits.max_block_size)
        }
        Limiter::Warps => format!("{size} threads are {}; {} / {warps}", count(warps, "warp"), limits.max_warps),
        Limiter::Barriers => format!("{} / {} per block", limits.barriers_per_sm, model.barriers),
        _ => "the SM's own limit".to_owned(),
    }
}
