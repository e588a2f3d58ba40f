//! The options of `calc`.

use std::path::PathBuf;

use clap::Args;
use nvocc_core::{Extent, text};

#[derive(Debug, Args)]
pub struct Calc {
    /// Registers per thread
    #[arg(long, value_name = "N", required_unless_present_any = ["want_occupancy", "want_blocks", "block_size", "stack", "list_gpus"])]
    pub registers: Option<u32>,
    /// Shared memory that the kernel declares
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = text::parse_bytes)]
    pub static_shared: u64,
    /// Named barriers; __syncthreads() is one
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=16))]
    pub barriers: u32,
    /// The preferred shared-memory carve-out; -1 is the default
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true, value_parser = parse_carveout)]
    pub carveout: Option<Carveout>,
    /// A GPU by name, such as "RTX 4090", in place of --arch
    #[arg(long, value_name = "NAME", conflicts_with_all = ["device_query", "archs"])]
    pub gpu: Option<String>,
    /// Saved output of deviceQuery, in place of --arch; `-` reads stdin
    #[arg(long, value_name = "FILE", conflicts_with = "archs")]
    pub device_query: Option<PathBuf>,
    /// Which device of the deviceQuery output
    #[arg(long, value_name = "INDEX", requires = "device_query")]
    pub device: Option<usize>,
    /// Multiprocessors, where no GPU gives them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub sms: Option<u32>,
    /// Blocks in the grid, such as 4096 or 64x64, for waves and the idle tail
    #[arg(long, value_name = "BLOCKS", value_parser = |text: &str| parse_blocks(text, "4096 or 64x64"))]
    pub grid: Option<Extent>,
    /// Blocks in each thread-block cluster, such as 4 or 2x2
    #[arg(long, value_name = "BLOCKS", value_parser = |text: &str| parse_blocks(text, "4 or 2x2"))]
    pub cluster_size: Option<Extent>,
    /// A cooperative launch: find its largest grid, and whether --grid fits
    #[arg(long)]
    pub cooperative: bool,
    /// Stack per thread, for the device memory that it reserves
    #[arg(long, value_name = "BYTES", value_parser = text::parse_bytes)]
    pub stack: Option<u64>,
    /// Find the most registers and shared memory that reach this occupancy
    #[arg(long, alias = "occupancy", value_name = "PERCENT", value_parser = text::parse_percent)]
    pub want_occupancy: Option<f64>,
    /// Find the most registers and shared memory that fit this many blocks per SM
    #[arg(long, value_name = "N", conflicts_with = "want_occupancy", value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub want_blocks: Option<u32>,
    /// List the GPUs that --gpu knows
    #[arg(long)]
    pub list_gpus: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Carveout(pub Option<u32>);

fn parse_carveout(text: &str) -> Result<Carveout, String> {
    match text.trim_end_matches('%').parse::<i32>() {
        Ok(percent @ -1..=100) => Ok(Carveout(percent.try_into().ok())),
        _ => Err("write a whole percentage from 0 to 100".to_owned()),
    }
}

fn parse_blocks(text: &str, example: &str) -> Result<Extent, String> {
    match Extent::parse(text) {
        Some(extent) if extent.count() < 1 << 63 => Ok(extent),
        Some(_) => Err("that is more blocks than can be counted; write smaller sides".to_owned()),
        None => Err(format!("write a number of blocks, such as {example}: up to three sides from 1 to {}", u32::MAX)),
    }
}
