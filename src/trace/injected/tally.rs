//! Adds launches up, in memory that does not grow with their number.

use std::collections::BTreeMap;

/// Past this many sizes of dynamic shared memory, a shape's size depends on data, and only the range is kept.
const MAX_SHARED_SIZES: usize = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub block: [u32; 3],
    /// Zeros without clusters.
    pub cluster: [u32; 3],
    pub carveout: Option<u8>,
    pub cooperative: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Launch {
    pub shape: Shape,
    pub grid: [u32; 3],
    pub shared: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kernel: usize,
    pub gpu: u32,
    pub shape: Shape,
    /// 0 for a launch that ran.
    pub error: u32,
}

#[derive(Clone, Copy)]
pub struct Sum {
    /// The least and the most.
    pub shared: [u64; 2],
    pub grids: [[u32; 3]; 2],
    pub count: u64,
    pub nanoseconds: u64,
}

pub fn blocks(grid: [u32; 3]) -> u128 {
    grid.into_iter().map(u128::from).product()
}

impl Sum {
    pub fn of(launch: &Launch, nanoseconds: u64) -> Self {
        Self { shared: [launch.shared; 2], grids: [launch.grid; 2], count: 1, nanoseconds }
    }

    /// Its shared memory, and its largest grid within a factor of two.
    fn outline(&self) -> ([u64; 2], Option<u32>) {
        (self.shared, blocks(self.grids[1]).checked_ilog2())
    }

    fn absorb(&mut self, other: &Self) {
        let size = |grid: &[u32; 3]| (blocks(*grid), *grid);
        self.shared = [self.shared[0].min(other.shared[0]), self.shared[1].max(other.shared[1])];
        self.grids[0] = std::cmp::min_by_key(self.grids[0], other.grids[0], size);
        self.grids[1] = std::cmp::max_by_key(self.grids[1], other.grids[1], size);
        self.count += other.count;
        self.nanoseconds = self.nanoseconds.saturating_add(other.nanoseconds);
    }
}

/// The result does not depend on the order of the launches.
#[derive(Clone, Default)]
pub struct Tally(pub BTreeMap<Key, Vec<Sum>>);

impl Tally {
    /// Returns whether the launch is of a new kind: another shape, range of shared memory or magnitude of grid.
    pub fn add(&mut self, key: Key, launch: &Launch, nanoseconds: u64) -> bool {
        let mut new = Sum::of(launch, nanoseconds);
        let sums = self.0.entry(key).or_default();
        let takes = |sum: &&mut Sum| sum.shared == new.shared || sum.shared[0] != sum.shared[1];
        if let Some(sum) = sums.iter_mut().find(takes) {
            let before = sum.outline();
            sum.absorb(&new);
            return sum.outline() != before;
        }
        if sums.len() == MAX_SHARED_SIZES {
            for sum in sums.drain(..) {
                new.absorb(&sum);
            }
        }
        sums.push(new);
        true
    }
}
