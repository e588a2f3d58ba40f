//! What one warp's load or store costs: sectors of global memory, or wavefronts of shared memory.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

pub const SECTOR_BYTES: u32 = 32;
const BANKS: u32 = 32;
const BANK_BYTES: u32 = 4;

/// Each thread's address; `None` for one that takes no part.
pub type Addresses = [Option<u32>; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Global,
    SharedLoad,
    SharedStore,
    /// `ldmatrix` or `stmatrix`, of this many matrices.
    Matrices(usize),
}

/// Of one request, averaged over the warps of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Request {
    /// Sectors or wavefronts, at the best alignment that its address can have.
    pub cost: Average,
    /// The same at the worst.
    pub most: Average,
    /// What its bytes need. Each further wavefront is a bank conflict.
    pub ideal: Average,
}

/// In hundredths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Average(pub u32);

impl From<f64> for Average {
    fn from(value: f64) -> Self {
        Self((value * 100.0).round() as u32)
    }
}

impl From<Average> for f64 {
    fn from(average: Average) -> Self {
        Self::from(average.0) / 100.0
    }
}

impl fmt::Display for Average {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f64::from(*self).fmt(f)
    }
}

impl Average {
    pub fn beyond(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// The cost and the ideal. Each thread moves `bytes`, from an address that is a multiple of that.
pub fn cost(access: Access, bytes: u32, addresses: &Addresses) -> (u32, u32) {
    let lanes_in_a_phase = (BANKS * BANK_BYTES / bytes).clamp(1, 32) as usize;
    let are_pairs = |distance: usize| {
        let agree =
            |lane: usize| addresses[lane].zip(addresses[lane ^ distance]).is_none_or(|(own, other)| own == other);
        (0..32).all(agree)
    };
    let phases = match access {
        Access::Global => {
            let distinct =
                |unit: u32| BTreeSet::from_iter(addresses.iter().flatten().map(|own| own / unit)).len() as u32;
            return (distinct(SECTOR_BYTES), (distinct(bytes) * bytes).div_ceil(SECTOR_BYTES));
        }
        // A wide load serves twice the threads at once where they all share addresses with the same neighbour.
        Access::SharedLoad if are_pairs(1) || are_pairs(2) => addresses.chunks(2 * lanes_in_a_phase),
        Access::SharedLoad | Access::SharedStore => addresses.chunks(lanes_in_a_phase),
        Access::Matrices(count) => addresses[..8 * count].chunks(8),
    };
    let wavefronts: Vec<u32> = phases.map(|phase| busiest_bank(phase, bytes)).collect();
    (wavefronts.iter().sum(), wavefronts.iter().filter(|own| **own > 0).count() as u32)
}

/// Threads that want the same word share it.
fn busiest_bank(addresses: &[Option<u32>], bytes: u32) -> u32 {
    let words_at = |address: &u32| (address / BANK_BYTES..).take(bytes.div_ceil(BANK_BYTES) as usize);
    let mut banks = [0; BANKS as usize];
    for word in BTreeSet::from_iter(addresses.iter().flatten().flat_map(words_at)) {
        banks[(word % BANKS) as usize] += 1;
    }
    banks.into_iter().max().unwrap_or(0)
}

/// Each cost was counted on an H200.
#[test]
fn wide_accesses_go_in_phases() {
    use Access::*;
    type Element = fn(u32) -> Option<u32>;
    let rows: [(Access, u32, Element, (u32, u32)); 14] = [
        (SharedLoad, 4, |lane| Some(lane * 32), (32, 1)),
        (SharedLoad, 4, |lane| Some(lane / 8), (1, 1)),
        (SharedLoad, 8, Some, (2, 2)),
        (SharedLoad, 8, |lane| Some(lane / 2), (1, 1)),
        (SharedLoad, 8, |lane| Some(lane % 2), (1, 1)),
        (SharedLoad, 8, |lane| Some(lane % 16), (2, 2)),
        (SharedStore, 8, |lane| Some(lane / 2), (2, 2)),
        (SharedLoad, 16, |_| Some(0), (2, 2)),
        (SharedLoad, 16, |lane| Some(lane % 4), (4, 4)),
        (SharedLoad, 16, |lane| (lane < 8).then_some(lane * 8), (8, 1)),
        (Matrices(2), 16, |lane| Some(lane * 16), (16, 2)),
        (Global, 4, |lane| Some(lane * 3), (12, 4)),
        (Global, 16, Some, (16, 16)),
        (Global, 1, |_| Some(0), (1, 1)),
    ];
    for (row, (access, bytes, element, expected)) in rows.into_iter().enumerate() {
        let addresses = std::array::from_fn(|lane| element(lane as u32).map(|element| element * bytes));
        assert_eq!(cost(access, bytes, &addresses), expected, "row {row}");
    }
}
