//! The sides of a block, a grid or a cluster.

use std::fmt;

/// Along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
pub struct Extent(pub [u32; 3]);

impl Extent {
    pub const fn along_x(count: u32) -> Self {
        Self([count, 1, 1])
    }

    /// Reads `256`, `16x16` or `8x8x4`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut sides = [1; 3];
        for (axis, side) in text.split(['x', 'X', '×', '*']).enumerate() {
            *sides.get_mut(axis)? = side.trim().parse().ok().filter(|side| *side > 0)?;
        }
        Some(Self(sides))
    }

    pub fn parse_block(text: &str) -> Result<Self, String> {
        match Self::parse(text) {
            Some(block) if block.count() <= u32::MAX.into() => Ok(block),
            _ => Err(format!("`{text}` is not a block size; write threads per block, such as 256 or 16x16")),
        }
    }

    pub fn count(self) -> u64 {
        self.0.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The count of a block.
    pub fn threads(self) -> u32 {
        self.count().try_into().unwrap_or(u32::MAX)
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, 1] => write!(f, "{x}x{y}"),
            [x, y, z] => write!(f, "{x}x{y}x{z}"),
        }
    }
}
