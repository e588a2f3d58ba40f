//! Tells a stub from a kernel that does something, in PTX and in machine code.

use std::collections::HashSet;

use nvocc_core::{Arch, Body};

use super::encoding::INSTRUCTION_BYTES;
use super::ptx::Tokens;

/// What moves values about within a thread, as the arguments of a message need.
const LOCAL: [&str; 12] =
    ["mov", "cvta", "cvt", "add", "or", "and", "not", "setp", "selp", "ld.param", "st.param", "st.local"];

/// The last two are inlined unless optimization is off.
const TRAPPING: [&str; 3] = ["__assertfail", "__assert_fail", "__trap"];

fn is(opcode: &[u8], name: &str) -> bool {
    opcode.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.is_empty() || rest[0] == b'.')
}

/// `body` starts at its brace. `trapping` has the functions that are known to trap on every path.
pub fn in_ptx(body: &[u8], trapping: &HashSet<String>) -> Option<Body> {
    let mut tokens = Tokens::of(body);
    // The labels that a branch leads to, and that are still to come, and those that have passed.
    let mut ahead = HashSet::new();
    let mut passed = HashSet::new();
    let mut is_guarded = false;
    let mut has_effect = false;
    loop {
        let opcode = tokens.next()?;
        match opcode {
            b"{" | b"}" | b";" => continue,
            b".loc" => {
                tokens.skip_past(b"\n");
                continue;
            }
            b"@" => {
                tokens.eat(b"!");
                is_guarded = tokens.next().is_some();
                continue;
            }
            label if tokens.eat(b":") => {
                ahead.remove(label);
                passed.insert(label);
                continue;
            }
            _ => {}
        }
        let is_on_every_path = !std::mem::take(&mut is_guarded) && ahead.is_empty();
        if is(opcode, "ret") || is(opcode, "exit") {
            return (is_on_every_path && !has_effect).then_some(Body::Empty);
        } else if is(opcode, "bra") {
            ahead.insert(tokens.next().filter(|label| !passed.contains(label))?);
        } else if is(opcode, "trap") || is(opcode, "call") {
            let mut traps = is(opcode, "trap");
            if !traps {
                tokens.skip_list()?;
                tokens.eat(b",");
                let callee = std::str::from_utf8(tokens.next()?).ok()?;
                traps = TRAPPING.contains(&callee) || trapping.contains(callee);
                if !traps && callee != "vprintf" {
                    return None;
                }
            }
            if traps && is_on_every_path {
                return Some(Body::Trap);
            }
            has_effect = true;
        } else if opcode[0] != b'.' && !LOCAL.iter().any(|name| is(opcode, name)) {
            // Without optimization, a message's arguments go through a generic address.
            let is_own_stack = is(opcode, "st") && tokens.eat(b"[") && tokens.eat(b"%SP");
            if !is_own_stack {
                return None;
            }
        }
        while tokens.next()? != b";" {}
    }
}

// From sm_70, an instruction's first 9 bits say what it does, and bits 12 to 15 hold its predicate.
const UNGUARDED: u16 = 7;
const CONTROL: std::ops::Range<u16> = 0x140..0x160;
const CALL_BY_ADDRESS: u16 = 0x143;
const EXIT: u16 = 0x14d;
const OWN_ADDRESS: u16 = 0x14e;
const TRAP: u16 = 0x15c;
/// A trap after more than these may follow real work.
const MOST_BEFORE_TRAP: usize = 48;

/// It follows no branch, so it misses a stub that has one.
pub fn in_machine_code(code: &[u8], arch: Arch) -> Option<Body> {
    if arch.number() < 70 {
        return None;
    }
    for (index, instruction) in code.chunks_exact(INSTRUCTION_BYTES).take(MOST_BEFORE_TRAP).enumerate() {
        let start = u16::from_le_bytes([instruction[0], instruction[1]]);
        match (start & 0x1ff, start >> 12) {
            // The first instruction of every kernel sets its stack pointer.
            (EXIT, UNGUARDED) if index <= 1 => return Some(Body::Empty),
            (TRAP, UNGUARDED) => return Some(Body::Trap),
            (CALL_BY_ADDRESS | OWN_ADDRESS, _) => {}
            (operation, _) if CONTROL.contains(&operation) => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_body_that_does_nothing_or_always_traps_is_a_stub() {
        let say = "{ .param .b64 p; st.param.b64 [p], %rd1; call.uni (r), vprintf, (p); }";
        let rows = [
            ("ret;", Some(Body::Empty)),
            (".reg .b64 %rd<2>;\n.loc 1 2 3\n ld.param.u64 %rd1, [a]; bra.uni L; L: ret;", Some(Body::Empty)),
            ("trap; ret;", Some(Body::Trap)),
            (&format!("{say} trap; ret;"), Some(Body::Trap)),
            (&format!("@!%p1 bra L; {say} L: trap;"), Some(Body::Trap)),
            ("call.uni __assertfail, (a); ret;", Some(Body::Trap)),
            ("call.uni fail, ();", Some(Body::Trap)),
            (&format!("{say} ret;"), None),
            ("call.uni work, (); ret;", None),
            ("@%p1 trap; ret;", None),
            ("@%p1 ret; trap;", None),
            ("@%p1 bra L; trap; L: ret;", None),
            ("L: @%p1 bra L; trap;", None),
            ("st.global.u32 [%rd1], 1; ret;", None),
            ("st.u32 [%rd1], 1; ret;", None),
            ("bar.sync 0; ret;", None),
            ("mov.u32 %r1,", None),
        ];
        for (body, expected) in rows {
            assert_eq!(in_ptx(format!("{{ {body} }}").as_bytes(), &["fail".to_owned()].into()), expected, "{body}");
        }
    }
}
