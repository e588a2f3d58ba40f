//! What a thread knows of its block.

use nvocc_core::{Arch, Extent};

use super::threads::Threads;
use super::value::Value;

const MOST_THREADS: u64 = 1024;

pub struct Block {
    sides: Extent,
    /// Where the sides stand in the first constant bank. NVIDIA does not document that.
    sides_at: Option<u32>,
}

impl Block {
    pub fn new(sides: Extent, arch: Arch) -> Option<Self> {
        let sides_at = match arch.number() {
            ..=90 => Some(0),
            100..=121 => Some(0x360),
            _ => None,
        };
        (1..=MOST_THREADS).contains(&sides.count()).then_some(Self { sides, sides_at })
    }

    pub fn threads(&self) -> Threads {
        Threads::such_that(|thread| (thread as u64) < self.sides.count())
    }

    pub fn special_register(&self, name: &str) -> Option<Value> {
        let [x, y, z] = self.sides.0;
        let of_each = |number: &dyn Fn(u32) -> u32| Some(Value::exactly((0..x * y * z).map(number).collect()));
        match name {
            "SR_TID.X" => of_each(&|thread| thread % x),
            "SR_TID.Y" => of_each(&|thread| thread / x % y),
            "SR_TID.Z" => of_each(&|thread| thread / (x * y)),
            "SR_LANEID" => of_each(&|thread| thread % 32),
            "SR_CTAID.X" | "SR_CTAID.Y" | "SR_CTAID.Z" => Some(Value::uniform()),
            // It goes into the top of a shared address, above the bits that choose a bank.
            "SR_CgaCtaId" => Some(Value::constant(0)),
            _ => None,
        }
    }

    pub fn constant(&self, bank: u64, address: &Value) -> Option<Value> {
        let (0, Some(offset)) = (bank, address.as_constant()) else {
            return address.is_uniform().then(Value::uniform);
        };
        let axis = self.sides_at.and_then(|start| [0, 4, 8].iter().position(|own| start + own == offset));
        Some(axis.map_or_else(Value::parameter, |axis| Value::constant(self.sides.0[axis])))
    }
}
