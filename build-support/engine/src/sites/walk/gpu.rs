//! What a GPU answers to a program's questions.

use std::collections::HashMap;

use nvocc_core::{Attribute, Figures, Limits, Model, WARP_SIZE};

use super::value::Value;

// The prelude's questions about a kernel. Any other number is a `cudaDeviceAttr`.
const LARGEST_BLOCK: i128 = -1;
const REGISTERS: i128 = -2;
const STATIC_SHARED: i128 = -3;
const BLOCKS_PER_SM: i128 = -4;
const SUGGESTED_BLOCK: i128 = -5;

/// Any GPU of one architecture.
#[derive(Clone, Copy)]
pub struct Gpu<'a> {
    pub limits: &'a Limits,
    /// Those of the file's kernels there, by symbol.
    pub figures: &'a HashMap<&'a str, &'a Figures>,
}

/// A `cudaFuncAttribute`, or the prelude's -1 for a cache preference.
pub fn attribute(number: i128) -> Option<Attribute> {
    match number {
        -1 => Some(Attribute::CachePreference),
        8 => Some(Attribute::OptIn),
        9 => Some(Attribute::Carveout),
        11..=13 => Some(Attribute::Cluster),
        14 => Some(Attribute::LargeClusters),
        16 => Some(Attribute::SharedMode),
        _ => None,
    }
}

impl Gpu<'_> {
    /// `None` where GPUs of this architecture differ, or where we do not know.
    pub fn answer(&self, question: i128, kernel: Option<&str>, arguments: &[Value]) -> Option<Value> {
        if question >= 0 {
            return self.device_attribute(question);
        }
        let bare = self.figures.get(kernel?)?.model(self.limits)?;
        let size = |value: &Value| u32::try_from(value.number()?).ok();
        match (question, arguments) {
            (LARGEST_BLOCK, _) => Some(Value::exactly(bare.with_shared(0).max_block_size())),
            (REGISTERS, _) => Some(Value::exactly(bare.registers)),
            (STATIC_SHARED, _) => Some(Value::exactly(bare.static_shared)),
            // With shared memory, these two also depend on attributes that may be set out of sight.
            (BLOCKS_PER_SM, [block, shared]) => {
                let model = Model { dynamic_shared: size(shared)?.into(), ..bare };
                let (blocks, bytes) = (model.at(size(block)?).blocks, model.shared_at(0));
                let least = if bytes > self.limits.shared_default.into() { 0 } else { blocks.min(1) };
                Some(Value::between(least.into(), blocks.into()).hidden_if(least != blocks))
            }
            (SUGGESTED_BLOCK, [limit, shared]) => {
                let most = size(limit)
                    .filter(|limit| *limit > 0)
                    .map_or(bare.thread_limit(), |own| own.min(bare.thread_limit()));
                let model = Model { max_threads: Some(most), ..bare };
                Some(if bare.static_shared == 0 && size(shared) == Some(0) && size(limit).is_some() {
                    Value::exactly(model.suggested_block_size())
                } else {
                    Value::between(0, model.max_block_size().into()).hidden_if(true)
                })
            }
            _ => None,
        }
    }

    fn device_attribute(&self, number: i128) -> Option<Value> {
        let limits = self.limits;
        let side = |first: i128| (number - first) as usize;
        Some(Value::exactly(match number {
            1 => limits.max_block_size,
            2..=4 => limits.max_block_extent().0[side(2)],
            5..=7 => limits.max_grid_extent().0[side(5)],
            8 => limits.shared_default,
            10 => WARP_SIZE,
            12 => limits.registers_per_block,
            39 => limits.max_warps * WARP_SIZE,
            75 => limits.number / 10,
            76 => limits.number % 10,
            81 => limits.shared_per_sm,
            82 => limits.registers_per_sm,
            95 => limits.has_cooperative_launch().into(),
            97 => limits.shared_opt_in,
            106 => limits.max_blocks,
            111 => limits.shared_reserved,
            120 => limits.max_cluster_size().is_some().into(),
            _ => return None,
        }))
    }

    /// Whether it refuses a kernel this much dynamic shared memory.
    pub fn refuses_opt_in(&self, kernel: &str, bytes: i128) -> bool {
        let own = self.figures.get(kernel).and_then(|figures| figures.static_shared).unwrap_or(0);
        bytes + i128::from(own) > self.limits.shared_opt_in.into()
    }
}
