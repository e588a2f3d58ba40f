//! The few fields of an instruction that can be read without a disassembler. NVIDIA does not document them.

use std::ops::RangeInclusive;

/// From sm_70.
pub const INSTRUCTION_BYTES: usize = 16;
/// The architectures on which the constant operands were compared with nvdisasm's.
pub(crate) const KNOWN_ARCHS: RangeInclusive<u32> = 70..=121;

const LOAD_CONSTANT: u64 = 0x182;
const LOAD_UNIFORM_CONSTANT: u64 = 0x1ac;
const LOAD_UNIFORM_INDEXED: u64 = 0xbb;
/// With its predicate, which is always true.
const MOVE_IMMEDIATE: u64 = 0x7802;
const ZERO_REGISTER: u8 = 0xff;

/// The first half of an instruction, which has its operation and its operands.
#[derive(Clone, Copy)]
pub struct Word(pub u64);

/// An operand such as `c[0x3][0x10]`.
pub struct Constant {
    pub bank: u64,
    pub offset: u64,
    pub index: Option<Index>,
    /// The instruction with an offset of 0.
    pub without_offset: Word,
}

/// The register that is added to the offset.
pub enum Index {
    Register(u8),
    Uniform,
}

impl Word {
    pub fn constant(self) -> Option<Constant> {
        // Of the forms that an operation has, these two take a constant.
        if !matches!(self.0 >> 9 & 7, 3 | 5) {
            return None;
        }
        let (operation, register) = (self.0 & 0x1ff, (self.0 >> 24) as u8);
        let index = match operation {
            LOAD_CONSTANT if register != ZERO_REGISTER => Some(Index::Register(register)),
            LOAD_UNIFORM_CONSTANT if register != ZERO_REGISTER => Some(Index::Uniform),
            LOAD_UNIFORM_INDEXED => Some(Index::Uniform),
            _ => None,
        };
        let start = if operation == LOAD_UNIFORM_CONSTANT { 37 } else { 38 };
        let field = (1 << 54) - (1 << start);
        let without_offset = Self(self.0 & !field);
        Some(Constant { bank: self.0 >> 54 & 0x1f, offset: (self.0 & field) >> start, index, without_offset })
    }

    pub(crate) fn destination(self) -> u8 {
        (self.0 >> 16) as u8
    }

    /// The number that a `MOV` writes, and the instruction with 0 in its place.
    pub(crate) fn moved_number(self) -> Option<(u64, Self)> {
        (self.0 & 0xffff == MOVE_IMMEDIATE).then_some((self.0 >> 32, Self(self.0 & 0xffff_ffff)))
    }
}
