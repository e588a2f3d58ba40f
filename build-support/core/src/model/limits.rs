//! The table of hardware limits. A new GPU is one row of `limits.csv`.

use std::sync::LazyLock;

use super::Arch;
use crate::error::Result;
use crate::text;

/// What one multiprocessor of an architecture holds. Memory is in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub number: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    pub max_block_size: u32,
    pub registers_per_sm: u32,
    pub registers_per_block: u32,
    pub registers_per_thread: u32,
    pub register_unit: u32,
    /// 1 where registers go to whole blocks (1.x), 0 where they go to warps.
    pub registers_by_block: u32,
    pub warp_granularity: u32,
    /// Differs from `warp_granularity` on 6.0, which refuses blocks that 6.1 could not hold.
    pub launch_granularity: u32,
    pub shared_per_sm: u32,
    pub shared_default: u32,
    pub shared_opt_in: u32,
    pub shared_unit: u32,
    pub shared_reserved: u32,
    /// 0 where barriers never limit.
    pub barriers_per_sm: u32,
    pub carveouts_kib: Vec<u32>,
}

const TABLE: &str = include_str!("limits.csv");

static BUILT_IN: LazyLock<Vec<Limits>> = LazyLock::new(|| {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        let mut limits = Limits { number: cells[0].parse::<Arch>().ok()?.number, ..Limits::default() };
        for (key, cell) in Limits::keys().zip(&cells[1..]) {
            match limits.field(key) {
                Some(field) => *field = cell.parse().ok()?,
                None => limits.carveouts_kib = cell.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?,
            }
        }
        Some(limits)
    };
    TABLE.lines().skip(1).map(|line| row(line).expect("limits.csv is well formed")).collect()
});

impl Limits {
    /// The table's columns, which are also the config's keys.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        TABLE.lines().take(1).flat_map(|header| header.split(',').skip(1))
    }

    pub fn field(&mut self, key: &str) -> Option<&mut u32> {
        Some(match key {
            "max-warps" => &mut self.max_warps,
            "max-blocks" => &mut self.max_blocks,
            "max-block-size" => &mut self.max_block_size,
            "registers-per-sm" => &mut self.registers_per_sm,
            "registers-per-block" => &mut self.registers_per_block,
            "registers-per-thread" => &mut self.registers_per_thread,
            "register-unit" => &mut self.register_unit,
            "registers-by-block" => &mut self.registers_by_block,
            "warp-granularity" => &mut self.warp_granularity,
            "launch-granularity" => &mut self.launch_granularity,
            "shared-per-sm" => &mut self.shared_per_sm,
            "shared-default" => &mut self.shared_default,
            "shared-opt-in" => &mut self.shared_opt_in,
            "shared-unit" => &mut self.shared_unit,
            "shared-reserved" => &mut self.shared_reserved,
            "barriers-per-sm" => &mut self.barriers_per_sm,
            _ => return None,
        })
    }

    /// The values of a key that the arithmetic is sound and quick for.
    pub fn range(key: &str) -> std::ops::RangeInclusive<u32> {
        match key {
            "registers-by-block" => 0..=1,
            "shared-reserved" | "barriers-per-sm" => 0..=1 << 16,
            "max-warps" | "max-blocks" | "registers-per-thread" | "warp-granularity" | "launch-granularity" => 1..=1024,
            "max-block-size" => 32..=8192,
            _ => 1..=1 << 24,
        }
    }
}

/// The built-in architectures, and those that a config describes.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    pub described: Vec<Limits>,
}

impl Hardware {
    pub fn all(&self) -> impl Iterator<Item = &Limits> {
        self.described.iter().chain(BUILT_IN.iter())
    }

    pub fn limits(&self, arch: Arch) -> Result<&Limits> {
        self.all().find(|limits| limits.number == arch.number).ok_or_else(|| {
            crate::error!(
                "unknown architecture {arch}; the known ones are {}\n\
                 To describe a new one, add this to nvocc.toml with the limits that differ:\n    \
                 [architectures.{}]\n    like = \"sm_{}\"",
                text::list(self.all().map(|limits| Arch::new(limits.number, None))),
                arch.base(),
                self.nearest(arch).number,
            )
        })
    }

    /// The newest built-in architecture that is no newer than `arch`.
    pub fn nearest(&self, arch: Arch) -> &'static Limits {
        BUILT_IN.iter().rfind(|limits| limits.number <= arch.number).unwrap_or(&BUILT_IN[0])
    }
}
