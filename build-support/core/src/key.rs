//! Hashes of content, and of all that a result depends on.

use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// Raise it when a cached value changes its meaning, since two builds from git can share a version number.
const FORMAT: &str = "11";

/// A hash of everything that a result depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(u128);

impl Key {
    /// Versions do not share entries, so the helper and the command never misread each other's.
    pub fn new(kind: &str) -> Self {
        Self::of(env!("CARGO_PKG_VERSION").as_bytes()).with(FORMAT).with(kind)
    }

    pub fn of(content: &[u8]) -> Self {
        Self(xxh3_128(content))
    }

    pub fn of_path(path: &Path) -> Self {
        Self::of(path.as_os_str().as_encoded_bytes())
    }

    /// The same as [`Self::of`] all that the reader gives.
    pub fn of_stream(mut reader: impl std::io::Read) -> std::io::Result<Self> {
        let mut hasher = Xxh3::new();
        std::io::copy(&mut reader, &mut hasher)?;
        Ok(Self(hasher.digest128()))
    }

    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        Self::of(&[&self.0.to_le_bytes(), part.as_ref()].concat())
    }

    pub fn and(self, other: Key) -> Self {
        self.with(other.0.to_le_bytes())
    }

    pub fn with_all(self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        parts.into_iter().fold(self, Self::with).with("\0end")
    }

    pub fn bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    pub fn hex(self) -> String {
        format!("{:032x}", self.0)
    }
}
