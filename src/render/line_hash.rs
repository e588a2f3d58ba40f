//! `primaryLocationLineHash`, the one fingerprint that GitHub's code scanning reads.
//!
//! Its upload action computes the value too, and warns for each result that brings another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use nvocc_engine::files;

use super::places::MAX_SOURCE_BYTES;

/// A line's hash covers this many UTF-16 units from its start, blanks aside.
const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = 0xffff;

/// Each file is hashed once.
#[derive(Default)]
pub struct LineHashes(HashMap<PathBuf, Vec<String>>);

impl LineHashes {
    /// `None` where the file cannot be read, or has no such line.
    pub fn at(&mut self, path: &Path, line: u32) -> Option<String> {
        let read = || match files::read(path, MAX_SOURCE_BYTES) {
            Ok(bytes) => of_each_line(&String::from_utf8_lossy(&bytes)),
            Err(_) => Vec::new(),
        };
        if !path.is_file() {
            return None;
        }
        self.0.entry(path.to_owned()).or_insert_with(read).get((line as usize).checked_sub(1)?).cloned()
    }
}

/// `hash:n` for the nth line that has that hash.
fn of_each_line(source: &str) -> Vec<String> {
    let compact = source.replace("\r\n", "\n").replace('\r', "\n").replace([' ', '\t'], "");
    let mut units: Vec<u16> = compact.encode_utf16().chain([END_OF_FILE]).collect();
    let length = units.len();
    units.resize(length + WINDOW, 0);

    let (mut hashes, mut repeats) = (Vec::new(), HashMap::new());
    for start in (0..length).filter(|at| *at == 0 || units[at - 1] == u16::from(b'\n')) {
        let mut hash = 0u64;
        for unit in &units[start..start + WINDOW] {
            hash = hash.wrapping_mul(BASE).wrapping_add((*unit).into());
        }
        let repeat = repeats.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        hashes.push(format!("{hash:x}:{repeat}"));
    }
    hashes
}

#[cfg(test)]
mod tests {
    use super::of_each_line;

    /// The values are those that github/codeql-action's own tests expect.
    #[test]
    fn the_hashes_are_the_upload_actions() {
        assert_eq!(of_each_line(""), ["c129715d7a2bc9a3:1"]);
        for ending in ["\n", "\r", "\r\n"] {
            assert_eq!(
                of_each_line(&[" a", "b", "  \t\tc", " d"].join(ending)),
                ["271789c17abda88f:1", "54703d4cd895b18:1", "180aee12dab6264:1", "a23a3dc5e078b07b:1"]
            );
        }
        let repeated = of_each_line(&"Lorem ipsum dolor sit amet.\n".repeat(10));
        assert_eq!(repeated[4..7], ["a7f2ff13bc495cf2:5", "a7f2ff13bc495cf2:6", "a7f2ff1481e87703:1"]);
    }
}
