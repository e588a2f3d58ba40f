//! One row of `tune`: a way to compile the kernel, and what came of it.

use std::collections::BTreeMap;

use nvocc_core::{Arch, Figures, text};
use nvocc_engine::Trial;
use serde::Serialize;

use super::start::Start;
use super::timing::Timing;

/// In rising order of how far it reaches beyond the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cap {
    None,
    LaunchBounds,
    Maxrregcount,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub arch: Arch,
    pub cap: Cap,
    pub defines: BTreeMap<String, String>,
    /// Of the launch with the lowest occupancy.
    pub block_size: u32,
    /// What the kernel is judged at with these macros, before any cap.
    pub launch: Start,
    pub min_blocks: Option<u32>,
    /// The attribute, directives or flag that give this row's cap.
    pub paste: String,
    pub registers: u32,
    /// With callees.
    pub spill_stores: u64,
    pub spill_loads: u64,
    /// How many of its spill instructions are in a loop, where it spills and nvdisasm is at hand.
    pub spills_in_loops: Option<u32>,
    pub stack: u64,
    /// Static and dynamic.
    pub shared: u64,
    pub blocks_per_sm: u32,
    pub percent: f64,
    pub best: bool,
    /// No other row is as good in every way and better in one.
    pub unbeaten: bool,
    /// The other kernels of the file that its flag or macros change.
    pub also_hits: Vec<String>,
    pub timing: Option<Timing>,
    #[serde(skip)]
    pub trial: Trial,
    #[serde(skip)]
    pub figures: Figures,
}

/// A candidate that does not compile.
#[derive(Debug, Serialize)]
pub struct Refused {
    pub arch: Option<Arch>,
    pub defines: BTreeMap<String, String>,
    pub paste: String,
    pub message: String,
    #[serde(skip)]
    pub label: String,
}

pub fn defines_of(trial: &Trial) -> BTreeMap<String, String> {
    let pairs = trial.defines.iter().filter_map(|define| define.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// `bounds(256, 3)`; empty without a cap.
pub fn cap_label(trial: &Trial) -> String {
    match (trial.bounds, trial.max_registers) {
        (Some((threads, blocks)), _) => format!("bounds({threads}, {blocks})"),
        (_, Some(most)) => format!("-maxrregcount={most}"),
        _ => String::new(),
    }
}

/// `TILE=16 bounds(256, 3)`
pub fn label(trial: &Trial) -> String {
    with_cap(&trial.defines.join(" "), trial)
}

/// `16, 32 bounds(256, 3)`
pub fn short_label(trial: &Trial) -> String {
    let values = trial.defines.iter().filter_map(|define| Some(define.split_once('=')?.1));
    with_cap(&text::list(values), trial)
}

fn with_cap(macros: &str, trial: &Trial) -> String {
    let label = format!("{macros} {}", cap_label(trial));
    if label.trim().is_empty() { "as it is" } else { label.trim() }.to_owned()
}

impl Candidate {
    pub fn is_as_it_is(&self) -> bool {
        self.cap == Cap::None && self.defines.is_empty()
    }

    pub fn spills(&self) -> bool {
        (self.spill_stores, self.spill_loads) != (0, 0)
    }

    pub fn has_figures_of(&self, other: &Self) -> bool {
        let figures = |row: &Self| {
            (row.registers, row.spill_stores, row.spill_loads, row.stack, row.shared, row.block_size, row.blocks_per_sm)
        };
        figures(self) == figures(other)
    }
}
