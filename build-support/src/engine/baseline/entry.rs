//! One line of a baseline.

use std::collections::{BTreeSet, HashMap};

use crate::engine::model::Arch;
use crate::engine::names::Name;
use crate::engine::report::{BlockSizeFrom, Kernel, Report};
use crate::engine::rules::{self, Level};
use crate::engine::stored::stored;
use crate::engine::text;
use crate::engine::tools::cache::Key;

/// Longer signatures end in a hash, so that CUTLASS does not make the file unreadable.
const MAX_SIGNATURE_CHARS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub package: Option<String>,
    pub unit: String,
    /// The signature, free of all that changes with the folder or a library's version.
    pub kernel: String,
    pub arch: Option<Arch>,
    pub registers: Option<u32>,
    pub occupancy: Option<f64>,
    pub block_size: Option<u32>,
    pub blocks: Option<u32>,
    /// With callees.
    pub spill_stores: Option<u64>,
    pub spill_loads: Option<u64>,
    pub stack: Option<u64>,
    pub static_shared: Option<u64>,
    pub dynamic_shared: Option<u64>,
    /// The block size came from `--block-size`, so another run may not use it.
    pub block_size_from_flag: bool,
    /// The rules that it broke when it was recorded.
    pub excused: BTreeSet<String>,
    pub toolkit: Option<String>,
}

stored!(Entry {
    package: sparse,
    unit,
    kernel,
    arch: optional,
    registers: optional,
    occupancy: optional,
    block_size: optional,
    blocks: optional,
    spill_stores: optional,
    spill_loads: optional,
    stack: optional,
    static_shared: optional,
    dynamic_shared: sparse,
    block_size_from_flag: sparse,
    excused: sparse,
    toolkit: optional,
});

/// A baseline records what is wrong with a kernel, never that it could not be measured.
pub fn can_excuse(rule: &str) -> bool {
    let built_in = [rules::CANNOT_LAUNCH, rules::SPILL, rules::UNBOUNDED_STACK, rules::COMPILER_NOTE];
    rule.starts_with("min-") || rule.starts_with("max-") || built_in.iter().any(|known| known.name == rule)
}

fn identity(symbol: &str) -> String {
    let signature = Name::of(symbol).signature;
    match signature.chars().count() > MAX_SIGNATURE_CHARS {
        true => format!(
            "{} #{}",
            text::shorten(&signature, MAX_SIGNATURE_CHARS),
            &Key::of(signature.as_bytes()).hex()[..16]
        ),
        false => signature,
    }
}

/// One for each kernel of the report, in its order.
pub fn entries(report: &Report) -> Vec<Entry> {
    let mut broken: HashMap<_, BTreeSet<String>> = HashMap::new();
    for finding in report.findings.iter().filter(|finding| finding.level > Level::Note && can_excuse(&finding.rule)) {
        broken.entry(finding.key()).or_default().insert(finding.rule.clone());
    }
    let mut identities: HashMap<&str, String> = HashMap::new();
    let mut entries = Vec::with_capacity(report.kernels.len());
    for kernel in &report.kernels {
        let identity = identities.entry(&kernel.symbol).or_insert_with(|| identity(&kernel.symbol)).clone();
        entries.push(Entry::new(kernel, identity, broken.get(&kernel.key()).cloned().unwrap_or_default()));
    }
    entries
}

impl Entry {
    fn new(kernel: &Kernel, identity: String, excused: BTreeSet<String>) -> Self {
        let occupancy = kernel.occupancy.as_ref();
        Self {
            package: kernel.package.clone(),
            unit: kernel.unit.clone(),
            kernel: identity,
            arch: kernel.arch,
            registers: kernel.registers,
            occupancy: occupancy.map(|at| rounded(at.percent)),
            block_size: occupancy.map(|at| at.block_size),
            blocks: occupancy.map(|at| at.blocks_per_sm),
            spill_stores: kernel.total_spill_stores(),
            spill_loads: kernel.total_spill_loads(),
            stack: kernel.stack,
            static_shared: kernel.static_shared,
            dynamic_shared: occupancy.and_then(|at| at.dynamic_shared),
            block_size_from_flag: occupancy.is_some_and(|at| at.block_size_from == BlockSizeFrom::Flag),
            excused,
            toolkit: kernel.toolkit.clone(),
        }
    }

    pub fn key(&self) -> (&Option<String>, &str, &str, Option<Arch>) {
        (&self.package, &self.unit, &self.kernel, self.arch)
    }

    /// The figures that are compared, by their names in a report.
    pub fn figures(&self) -> [(&'static str, Option<f64>); 6] {
        let bytes = |figure: Option<u64>| figure.map(|bytes| bytes as f64);
        [
            ("occupancy", self.occupancy),
            ("spill_stores", bytes(self.spill_stores)),
            ("spill_loads", bytes(self.spill_loads)),
            ("stack", bytes(self.stack)),
            ("registers", self.registers.map(f64::from)),
            ("static_shared", bytes(self.static_shared)),
        ]
    }
}

pub fn rounded(percent: f64) -> f64 {
    (percent * 100.0).round() / 100.0
}
