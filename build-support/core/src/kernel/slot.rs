//! The room that one parameter takes in PTX.

use std::fmt;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub size: u32,
    pub align: u32,
    pub is_float: bool,
}

impl Slot {
    /// Reads what [`text::list`] makes of slots.
    pub fn parse_list(list: &str) -> Option<Vec<Self>> {
        text::split_list(list).into_iter().map(Self::parse).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((size, align)) = text.strip_prefix("b8[").and_then(|rest| rest.split_once("] align ")) {
            return Some(Self { size: size.parse().ok()?, align: align.parse().ok()?, is_float: false });
        }
        let size = text.get(1..)?.parse::<u32>().ok()? / 8;
        Some(Self { size, align: size, is_float: text.starts_with('f') })
    }
}

/// `f32`, `b64` or `b8[24] align 8`
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, align, is_float } = *self;
        if size == align && size <= 8 {
            write!(f, "{}{}", if is_float { 'f' } else { 'b' }, size * 8)
        } else {
            write!(f, "b8[{size}] align {align}")
        }
    }
}
