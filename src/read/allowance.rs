//! Keeps a small file from unpacking to any size.

use std::borrow::Cow;

use super::fatbin::Image;
use crate::{Result, error};

const BASE_BYTES: u64 = 1 << 30;
const MAX_EXPANSION: u64 = 100;

/// How many more bytes may be unpacked from one file.
pub struct Allowance(u64);

impl Allowance {
    pub fn of(file: &[u8]) -> Self {
        Self(BASE_BYTES + file.len() as u64 * MAX_EXPANSION)
    }

    pub fn left(&self) -> u64 {
        self.0
    }

    pub fn unpack<'a>(&mut self, image: &Image<'a>) -> Result<Cow<'a, [u8]>> {
        let content = image.content()?;
        self.spend(image.size)?;
        Ok(content)
    }

    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        let left = self.0.checked_sub(bytes);
        self.0 = left.ok_or_else(|| error!("it unpacks to more than 1 GiB plus {MAX_EXPANSION} times its size"))?;
        Ok(())
    }
}
