//! How much is known of each kernel's launch.

use std::collections::HashMap;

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

    /// Its word in the table, and what that means.
    pub fn legend(self) -> (&'static str, &'static str) {
        match self {
            Self::Launch => ("launch", "the worst of its launches in the host code"),
            Self::Recorded => ("record", "the worst of its recorded launches"),
            Self::Partly => ("partly", "the worst known launch; its launches are not fully known"),
            Self::Flag => ("flag", "--block-size"),
            Self::Config => ("config", "a budget entry"),
            Self::Bounds => ("bounds", "its launch bounds"),
            Self::Guess => ("guess", "the best block size, as no launch is known"),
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
    let of = |source| least_sure.values().filter(|own| **own == source).count();
    let known = of(Source::Launch) + of(Source::Recorded) + of(Source::Partly);
    let mut parts = vec![format!("{} judged at a known launch", count(known, "kernel"))];
    if of(Source::Partly) > 0 {
        parts[0] += &format!(" ({} not fully known)", of(Source::Partly));
    }
    let stated =
        [(Source::Flag, "at --block-size"), (Source::Config, "as configured"), (Source::Bounds, "at launch bounds")];
    for (source, how) in stated.into_iter().filter(|(source, _)| of(*source) > 0) {
        parts.push(format!("{} {how}", of(source)));
    }
    parts.push(format!("{} guessed", of(Source::Guess)));
    Some(text::list(parts))
}
