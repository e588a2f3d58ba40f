//! The simulated GPU, and what it says of itself. A new attribute is a row of `attributes.csv`.

use std::sync::LazyLock;

use nvocc_core::gpus::NamedGpu;
use nvocc_core::{Arch, ArchSelector, CudaVersion, Limits, WARP_SIZE};

use crate::trace::Gpu;

const NAME_BYTES: usize = 256;
/// Where a `cudaDeviceProp` has the bytes of memory.
const MEMORY_OFFSET: usize = 288;
/// The size of a `cudaDeviceProp` in CUDA 12 and 13.
const PROPERTIES_BYTES: [usize; 2] = [1032, 1008];
/// The architectures whose GPUs share the host's memory.
const INTEGRATED: [u32; 8] = [32, 53, 62, 72, 87, 101, 110, 121];

pub struct Device<'a> {
    pub named: NamedGpu,
    pub limits: &'a Limits,
    pub driver: CudaVersion,
}

/// A `CUdevice_attribute`, on some GPUs.
struct Row {
    number: i32,
    name: &'static str,
    /// `None` where the model has it.
    value: Option<i32>,
    /// Architectures, or the one GPU that it was measured on. Empty for all.
    holds_for: &'static str,
    /// In the `cudaDeviceProp` of CUDA 12 and 13.
    offsets: [Option<usize>; 2],
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let [number, name, value, holds_for, old, new] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        let offsets = [old, new].map(|offset| offset.parse().ok());
        Some(Row { number: number.parse().ok()?, name, value: value.parse().ok(), holds_for, offsets })
    };
    include_str!("attributes.csv")
        .lines()
        .skip(1)
        .map(|line| row(line).expect("attributes.csv is well formed"))
        .collect()
});

impl Device<'_> {
    pub fn arch(&self) -> Arch {
        self.named.part.arch
    }

    /// As its driver would give it.
    pub fn name(&self) -> String {
        let name = self.named.part.name;
        if name.starts_with("Tesla") || name.starts_with("Quadro") { name.to_owned() } else { format!("NVIDIA {name}") }
    }

    pub fn gpu(&self) -> Gpu {
        Gpu { name: self.name(), arch: self.arch(), sms: self.named.part.sms, is_simulated: true }
    }

    pub fn layout(&self) -> nvocc_core::Device<'static> {
        self.named.part.gpu().device()
    }

    /// Fails with the attribute's name where its value is not known.
    pub fn attribute(&self, number: i32) -> Result<i32, String> {
        let mut rows = ROWS.iter().filter(|row| row.number == number);
        let name = rows.clone().next().map_or(number.to_string(), |row| row.name.to_uppercase());
        rows.find_map(|row| self.value(row)).ok_or(name)
    }

    fn value(&self, row: &Row) -> Option<i32> {
        let holds = match row.holds_for.parse::<ArchSelector>() {
            Ok(archs) => archs.matches(self.arch()),
            Err(_) => row.holds_for.is_empty() || row.holds_for == self.named.part.name,
        };
        if holds { row.value.or_else(|| self.modelled(row.name)?.try_into().ok()) } else { None }
    }

    fn modelled(&self, name: &str) -> Option<u32> {
        let limits = self.limits;
        let block = limits.max_block_extent().0;
        let grid = limits.max_grid_extent().0;
        Some(match name {
            "max_threads_per_block" => limits.max_block_size,
            "max_block_dim_x" => block[0],
            "max_block_dim_y" => block[1],
            "max_block_dim_z" => block[2],
            "max_grid_dim_x" => grid[0],
            "max_grid_dim_y" => grid[1],
            "max_grid_dim_z" => grid[2],
            "warp_size" => WARP_SIZE,
            "multiprocessor_count" => self.named.part.sms,
            "integrated" => INTEGRATED.contains(&limits.number).into(),
            "compute_capability_major" => limits.number / 10,
            "compute_capability_minor" => limits.number % 10,
            "max_threads_per_multiprocessor" => limits.max_warps * WARP_SIZE,
            "max_blocks_per_multiprocessor" => limits.max_blocks,
            "max_registers_per_block" => limits.registers_per_block,
            "max_registers_per_multiprocessor" => limits.registers_per_sm,
            "max_shared_memory_per_block" => limits.shared_default,
            "max_shared_memory_per_block_optin" => limits.shared_opt_in,
            "max_shared_memory_per_multiprocessor" => limits.shared_per_sm,
            "reserved_shared_memory_per_block" => limits.shared_reserved,
            "cooperative_launch" => limits.has_cooperative_launch().into(),
            "cluster_launch" => limits.max_cluster_size().is_some().into(),
            _ => return None,
        })
    }

    /// A `cudaDeviceProp` of this major release. A field that is not known is 0.
    pub fn properties(&self, release: u32) -> Box<[u8]> {
        let layout = usize::from(release >= 13);
        let mut bytes = vec![0; PROPERTIES_BYTES[layout]];
        let mut put = |offset: usize, value: &[u8]| bytes[offset..offset + value.len()].copy_from_slice(value);
        put(0, &self.name().as_bytes()[..self.name().len().min(NAME_BYTES - 1)]);
        put(MEMORY_OFFSET, &self.named.memory.unwrap_or(0).to_le_bytes());
        for row in ROWS.iter() {
            // A field of eight bytes has nothing in its upper half.
            if let Some((offset, value)) = row.offsets[layout].zip(self.value(row)) {
                put(offset, &value.to_le_bytes());
            }
        }
        bytes.into()
    }
}
