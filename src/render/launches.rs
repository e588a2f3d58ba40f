//! How much is known of each kernel's launch.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::Report;
use nvocc_core::report::{BlockSizeFrom, Kernel};
use nvocc_core::text::{self, count};

/// Where a row's block size came from, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Launch,
    Recorded,
    /// A known launch, beside others that are not.
    Partly,
    Flag,
    Config,
    Bounds,
    Guess,
}

impl Source {
    /// `None` where the input gives too little for any occupancy.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        Some(match kernel.occupancy.as_ref()?.block_size_from {
            BlockSizeFrom::Flag => Self::Flag,
            BlockSizeFrom::Config => Self::Config,
            BlockSizeFrom::LaunchBounds => Self::Bounds,
            BlockSizeFrom::Best => Self::Guess,
            _ if !kernel.launches_known => Self::Partly,
            BlockSizeFrom::Recorded => Self::Recorded,
            _ => Self::Launch,
        })
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Recorded => "record",
            Self::Partly => "partly",
            Self::Flag => "flag",
            Self::Config => "config",
            Self::Bounds => "bounds",
            Self::Guess => "guess",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Launch => "the worst of its launches in the host code",
            Self::Recorded => "the worst of its recorded launches",
            Self::Partly => "the worst known launch; its launches are not fully known",
            Self::Flag => "--block-size",
            Self::Config => "a budget entry",
            Self::Bounds => "its launch bounds",
            Self::Guess => "the best block size, as no launch is known",
        }
    }
}

/// Such as `6 kernels judged at a known launch, 2 at launch bounds, 1 guessed`; `None` if none has an occupancy.
pub fn tally(report: &Report) -> Option<String> {
    // A kernel counts once, on the architecture where least is known.
    let mut least_sure = HashMap::new();
    for kernel in &report.kernels {
        let Some(source) = Source::of(kernel) else { continue };
        let known = least_sure.entry(kernel.on_any_arch()).or_insert(source);
        *known = source.max(*known);
    }
    if least_sure.is_empty() {
        return None;
    }
    let mut counts: BTreeMap<Source, usize> = BTreeMap::new();
    for source in least_sure.values() {
        *counts.entry(*source).or_default() += 1;
    }
    let of = |source| counts.get(&source).copied().unwrap_or(0);
    let known = of(Source::Launch) + of(Source::Recorded) + of(Source::Partly);
    let mut parts = vec![format!("{} judged at a known launch", count(known, "kernel"))];
    if of(Source::Partly) > 0 {
        parts[0] += &format!(" ({} not fully known)", of(Source::Partly));
    }
    for (source, how) in
        [(Source::Flag, "at --block-size"), (Source::Config, "as configured"), (Source::Bounds, "at launch bounds")]
    {
        if of(source) > 0 {
            parts.push(format!("{} {how}", of(source)));
        }
    }
    parts.push(format!("{} guessed", of(Source::Guess)));
    Some(text::join(parts, ", "))
}
