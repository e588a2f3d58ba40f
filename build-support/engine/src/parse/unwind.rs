//! The frames in a cubin's `.debug_frame`, which is DWARF and is there without `-G` too.
//!
//! gimli cannot read it: NVIDIA's register numbers do not fit in its 16 bits.

use super::cubin::{integer, slice};

/// Announces an entry in the 64-bit form, the only one that ptxas writes.
const LONG_FORM: u64 = 0xffff_ffff;
/// Starts a common entry. A function's entry has the offset of its common one there.
const COMMON_ENTRY: u64 = u64::MAX;

/// One function's entry.
pub struct Unwound {
    /// Where in the section its address stands; a relocation there names the symbol.
    pub address_at: u64,
    pub address: u64,
    /// The bytes that the function itself takes from the stack.
    pub frame: u64,
    /// Its frame is found through another register than the stack pointer, which `alloca` moves.
    pub has_frame_pointer: bool,
    /// How many registers its common entry declares unchanged.
    pub kept_registers: usize,
}

/// What one `DW_CFA_*` instruction says.
#[derive(Default)]
struct Step {
    frame: u64,
    base_register: Option<u64>,
    keeps_a_register: bool,
}

/// The entries up to the first that is not understood. ptxas puts each right after its common entry.
pub fn functions(section: &[u8]) -> Vec<Unwound> {
    let mut found = Vec::new();
    let mut at = 0;
    let mut stack_pointer = None;
    let mut kept_registers = 0;
    while integer(section, at, 4) == Some(LONG_FORM) {
        let Some(body) = integer(section, at + 4, 8).and_then(|length| slice(section, at as u64 + 12, length)) else {
            break;
        };
        if integer(body, 0, 8) == Some(COMMON_ENTRY) {
            let program = initial_program(body).unwrap_or_default();
            stack_pointer = steps(program).find_map(|step| step.base_register);
            kept_registers = steps(program).filter(|step| step.keeps_a_register).count();
        } else if let (Some(address), Some(program)) = (integer(body, 8, 8), body.get(24..)) {
            let mut bases = steps(program).filter_map(|step| step.base_register);
            found.push(Unwound {
                address_at: at as u64 + 20,
                address,
                frame: steps(program).map(|step| step.frame).max().unwrap_or(0),
                has_frame_pointer: stack_pointer.is_some_and(|pointer| bases.any(|base| base != pointer)),
                kept_registers,
            });
        }
        at += 12 + body.len();
    }
    found
}

/// It follows version 3, an empty augmentation, two alignments and the return address's register.
fn initial_program(common: &[u8]) -> Option<&[u8]> {
    let mut rest = common.get(8..)?.strip_prefix(&[3, 0])?;
    (0..3).try_for_each(|_| number(&mut rest).map(drop))?;
    Some(rest)
}

/// Up to the end, or to an unknown instruction.
fn steps(mut program: &[u8]) -> impl Iterator<Item = Step> {
    std::iter::from_fn(move || step(&mut program))
}

fn step(program: &mut &[u8]) -> Option<Step> {
    let skip = |program: &mut &[u8], bytes: u64| program.split_off(..usize::try_from(bytes).ok()?).map(drop);
    let mut step = Step::default();
    match *program.split_off_first()? {
        // def_cfa, def_cfa_register, def_cfa_offset
        0x0c => {
            step.base_register = Some(number(program)?);
            step.frame = number(program)?;
        }
        0x0d => step.base_register = Some(number(program)?),
        0x0e => step.frame = number(program)?,
        // same_value
        0x08 => step.keeps_a_register = number(program).map(|_| true)?,
        // nop, remember_state, restore_state, advance_loc, restore
        0x00 | 0x0a | 0x0b | 0x40..=0x7f | 0xc0.. => {}
        // advance_loc1, 2 and 4
        code @ 0x02..=0x04 => skip(program, 1 << (code - 2))?,
        // restore_extended, undefined, offset
        0x06 | 0x07 | 0x80..=0xbf => _ = number(program)?,
        // offset_extended, register, offset_extended_sf
        0x05 | 0x09 | 0x11 => _ = (number(program)?, number(program)?),
        // expression, val_expression
        0x10 | 0x16 => number(program).and_then(|_| number(program)).and_then(|length| skip(program, length))?,
        _ => return None,
    }
    Some(step)
}

/// LEB128.
fn number(program: &mut &[u8]) -> Option<u64> {
    let length = program.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    Some(program.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
