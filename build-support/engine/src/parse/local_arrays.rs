//! Tells a function's own arrays in local memory from those that CUDA's libraries put there.

use std::collections::BTreeMap;

use nvocc_core::text::{self, parse_integer};

use super::ptx::Tokens;

/// `sinf` and its relatives reduce a huge argument with this table, in an array of this size.
const TRIG_TABLE: &str = "__cudart_i2opi_f";
const TRIG_BYTES: u64 = 28;
const MOST_PADDING: u64 = 15;
/// Anything smaller is a variable whose address is taken.
const SMALLEST_ARRAY: u64 = 12;

/// The compiler lays out all of a function's objects in one depot, and takes the address of each.
pub fn own_bytes(body: &[u8]) -> u64 {
    let Some((size, objects)) = depot(body) else { return 0 };
    let ends = objects.keys().skip(1).chain([&size]);
    let own = objects.iter().zip(ends).filter(|((_, is_printed), _)| !**is_printed);
    let mut sizes: Vec<u64> = own.map(|((start, _), end)| end.saturating_sub(*start)).collect();
    if text::contains(body, TRIG_TABLE) {
        let of_trig =
            sizes.iter().copied().filter(|size| (TRIG_BYTES..=TRIG_BYTES + MOST_PADDING).contains(size)).min();
        sizes.retain(|size| Some(*size) != of_trig);
    }
    sizes.into_iter().filter(|size| *size >= SMALLEST_ARRAY).sum()
}

/// Its size, and the start of each object with whether that holds the arguments of `printf`.
fn depot(body: &[u8]) -> Option<(u64, BTreeMap<u64, bool>)> {
    let number = |token: &[u8]| parse_integer(std::str::from_utf8(token).ok()?);
    let mut size = None;
    let mut objects = BTreeMap::from([(0, false)]);
    let mut addresses = BTreeMap::new();
    let mut argument = None;
    let mut tokens = Tokens::of(body);
    let mut statement = Vec::new();
    while let Some(token) = tokens.next() {
        if token != b";" {
            statement.push(token);
            continue;
        }
        match statement[..] {
            [.., name, b"[", bytes, b"]"] if name.starts_with(b"__local_depot") => size = number(bytes),
            [.., register, b",", b"%SP" | b"%SPL", b",", start] => {
                objects.entry(number(start)?).or_insert(false);
                addresses.insert(register, number(start)?);
            }
            [.., b"]", b",", register] => argument = addresses.get(register).copied(),
            _ if statement.contains(&&b"vprintf"[..]) => objects.extend(argument.map(|start| (start, true))),
            _ => {}
        }
        statement.clear();
    }
    Some((size?, objects))
}

#[test]
fn what_libraries_keep_in_local_memory_is_not_the_functions() {
    let print = "st.param.b64 [param1+0], %rd9; .param .b32 retval0; call.uni (retval0), vprintf, (param0, param1);";
    for (size, rest, expected) in [
        (64, "add.u64 %rd1, %SPL, 0;".to_owned(), 64),
        (8, "add.u64 %rd1, %SPL, 0;".to_owned(), 0),
        (28, format!("add.u64 %rd1, %SPL, 0; mov.u64 %rd2, {TRIG_TABLE};"), 0),
        (28, "add.u64 %rd1, %SPL, 0;".to_owned(), 28),
        (60, format!("add.u64 %rd1, %SPL, 28; mov.u64 %rd2, {TRIG_TABLE};"), 32),
        (48, format!("add.u64 %rd9, %SP, 32; mov.u64 %rd2, {TRIG_TABLE}; {print}"), 0),
        (96, format!("add.u64 %rd9, %SP, 0; add.u64 %rd1, %SPL, 16; {print}"), 80),
    ] {
        assert_eq!(
            own_bytes(format!("{{ .local .align 4 .b8 __local_depot0[{size}]; {rest} }}").as_bytes()),
            expected,
            "{rest}"
        );
    }
}
