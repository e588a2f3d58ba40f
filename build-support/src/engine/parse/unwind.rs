//! The frame sizes in a cubin's `.debug_frame`, which is DWARF and is there without `-G` too.

use super::cubin::{integer, slice};

/// Announces an entry in the 64-bit form, the only one that ptxas writes.
const LONG_FORM: u64 = 0xffff_ffff;
/// Stands in a common entry where a function's entry points to its common one.
const COMMON_ENTRY: u64 = u64::MAX;

/// One function's entry.
pub struct Unwound {
    /// Where in the section its address stands; a relocation there names the symbol.
    pub address_at: u64,
    pub address: u64,
    /// The bytes that the function itself takes from the stack.
    pub frame: u64,
}

/// The entries up to the first that is not understood.
pub fn functions(section: &[u8]) -> Vec<Unwound> {
    let (mut found, mut at) = (Vec::new(), 0);
    while integer(section, at, 4) == Some(LONG_FORM) {
        let Some(body) = integer(section, at + 4, 8).and_then(|length| slice(section, at as u64 + 12, length)) else {
            break;
        };
        if integer(body, 0, 8) != Some(COMMON_ENTRY)
            && let (Some(address), Some(mut program)) = (integer(body, 8, 8), body.get(24..))
        {
            let frame = std::iter::from_fn(|| frame_after_step(&mut program)).max().unwrap_or(0);
            found.push(Unwound { address_at: at as u64 + 20, address, frame });
        }
        at += 12 + body.len();
    }
    found
}

/// Takes one `DW_CFA_*` instruction. Gives the frame size that it sets, or 0; `None` at the end or at an unknown one.
fn frame_after_step(program: &mut &[u8]) -> Option<u64> {
    let skip = |program: &mut &[u8], bytes: u64| program.split_off(..usize::try_from(bytes).ok()?).map(|_| 0);
    match *program.split_off_first()? {
        // def_cfa, def_cfa_offset
        0x0c => number(program).and_then(|_| number(program)),
        0x0e => number(program),
        // nop, remember_state, restore_state, advance_loc, restore
        0x00 | 0x0a | 0x0b | 0x40..=0x7f | 0xc0.. => Some(0),
        // advance_loc1, 2 and 4
        code @ 0x02..=0x04 => skip(program, 1 << (code - 2)),
        // restore_extended, undefined, same_value, def_cfa_register, offset
        0x06..=0x08 | 0x0d | 0x80..=0xbf => number(program).map(|_| 0),
        // offset_extended, register, offset_extended_sf
        0x05 | 0x09 | 0x11 => number(program).and_then(|_| number(program)).map(|_| 0),
        // expression, val_expression
        0x10 | 0x16 => number(program).and_then(|_| number(program)).and_then(|length| skip(program, length)),
        _ => None,
    }
}

/// LEB128.
fn number(program: &mut &[u8]) -> Option<u64> {
    let length = program.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    Some(program.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
