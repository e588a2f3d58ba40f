//! The launch that `tune` and `explain` start from, and where it came from.

use nvocc_core::text::count;
use nvocc_core::{BlockSizeFrom, Launch, LaunchFrom, Occupancy, Verdict};
use serde::Serialize;

use crate::cli::Common;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SharedFrom {
    Flag,
    Config,
    Launch,
}

/// What `check` judges the kernel at.
#[derive(Clone, Debug, Serialize)]
pub struct Start {
    pub block_size: u32,
    pub block_size_from: BlockSizeFrom,
    pub dynamic_shared: Option<u64>,
    pub dynamic_shared_from: Option<SharedFrom>,
    /// Of the launch that gave the block size.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Such as `256 threads per block (the launch at k.cu:9)`.
    #[serde(skip)]
    pub description: String,
    /// What had to be assumed.
    #[serde(skip)]
    pub caveats: Vec<String>,
}

impl Start {
    /// `None` where the input gives too few figures for an occupancy.
    pub fn of(verdict: &Verdict, common: &Common) -> Option<Self> {
        let at = verdict.occupancy.as_ref()?;
        let launch = deciding_launch(verdict, at);
        let block_origin = block_origin(verdict, at, launch, common);
        let mut description = format!("{} per block ({block_origin})", count(at.block_size, "thread"));

        let launches = launch.into_iter().chain(&verdict.kernel.launches);
        let sharer =
            launches.filter(|own| own.dynamic_shared.is_some()).find(|own| own.dynamic_shared == at.dynamic_shared);
        let (shared_from, shared_origin) = match sharer {
            _ if common.dynamic_shared.is_some() => (SharedFrom::Flag, "--dynamic-shared".to_owned()),
            Some(sharer) if Some(sharer) == launch => (SharedFrom::Launch, "the same launch".to_owned()),
            Some(sharer) => (SharedFrom::Launch, name(sharer)),
            None => (SharedFrom::Config, "the config".to_owned()),
        };
        if let Some(bytes @ 1..) = at.dynamic_shared {
            description += &format!(" and {} of dynamic shared memory ({shared_origin})", count(bytes, "byte"));
        }
        Some(Self {
            block_size: at.block_size,
            block_size_from: at.block_size_from,
            dynamic_shared: at.dynamic_shared,
            dynamic_shared_from: at.dynamic_shared.and(Some(shared_from)),
            file: launch.and_then(|launch| launch.file.clone()),
            line: launch.and_then(|launch| launch.line),
            description,
            caveats: caveats(verdict, at),
        })
    }

    /// Whether the block size is read from the code, where a macro can change it.
    pub fn follows_macros(&self) -> bool {
        matches!(self.block_size_from, BlockSizeFrom::Site | BlockSizeFrom::LaunchBounds | BlockSizeFrom::Best)
    }
}

/// `the launch at k.cu:9`
fn name(launch: &Launch) -> String {
    match (launch.place(), launch.from) {
        (Some(place), LaunchFrom::Recorded) => format!("the launch recorded at {place}"),
        (None, LaunchFrom::Recorded) => "a recorded launch".to_owned(),
        (Some(place), _) => format!("the launch at {place}"),
        (None, _) => "a launch through a pointer or a library".to_owned(),
    }
}

/// The known launch with the most threads, and their number.
fn widest_launch(verdict: &Verdict) -> Option<(&Launch, u32)> {
    known_launches(verdict).map(|(launch, at)| (launch, at.block_size)).max_by_key(|(_, threads)| *threads)
}

/// A launch whose block size the program computes.
fn computed_launch(verdict: &Verdict) -> Option<&Launch> {
    verdict.kernel.computed_launches().find(|launch| launch.block.is_none())
}

/// One that CUDA refused counts only if it refused them all.
pub fn known_launches(verdict: &Verdict) -> impl Iterator<Item = (&Launch, &Occupancy)> {
    let launches = &verdict.kernel.launches;
    let any_ran = launches.iter().any(|launch| launch.error.is_none());
    let held = launches.iter().zip(&verdict.launches).filter(|(_, judged)| judged.is_held);
    let known = held.filter_map(|(launch, judged)| Some((launch, judged.occupancy.as_ref()?)));
    known.filter(move |(launch, _)| launch.error.is_none() || !any_ran)
}

fn deciding_launch<'a>(verdict: &'a Verdict, at: &Occupancy) -> Option<&'a Launch> {
    if !at.block_size_from.is_launch() {
        return None;
    }
    let same_block = known_launches(verdict).filter(|(_, own)| own.block_size == at.block_size);
    same_block.min_by_key(|(_, own)| *own != at).map(|(launch, _)| launch)
}

fn block_origin(verdict: &Verdict, at: &Occupancy, launch: Option<&Launch>, common: &Common) -> String {
    if let Some(launch) = launch {
        return match known_launches(verdict).count() {
            1 => name(launch),
            several => format!("{}, the worst of {several}", name(launch)),
        };
    }
    match at.block_size_from {
        BlockSizeFrom::Flag if common.block_size() == Some(at.block_size) => "--block-size",
        BlockSizeFrom::Flag => "its launch bounds, which do not allow that --block-size",
        BlockSizeFrom::Config => "the config",
        BlockSizeFrom::LaunchBounds => "its launch bounds",
        _ => "a guess",
    }
    .to_owned()
}

fn caveats(verdict: &Verdict, at: &Occupancy) -> Vec<String> {
    let mut caveats = Vec::new();
    let computed = computed_launch(verdict).map(name);
    if at.block_size_from == BlockSizeFrom::Best {
        let cause = match &computed {
            Some(launch) => format!("The block size of {launch} is known only at run time"),
            None => "No block size was given or found".to_owned(),
        };
        caveats.push(format!("{cause}, so the best one is assumed; pass --block-size with the one that you launch."));
    } else if let Some(launch) = computed.filter(|_| at.block_size_from.is_launch()) {
        caveats.push(format!("This leaves out {launch}, whose block size is known only at run time."));
    }
    if at.dynamic_shared.is_none() && verdict.kernel.figures.uses_dynamic_shared == Some(true) {
        let caveat = "The size of its dynamic shared memory is not known, and is taken as 0";
        caveats.push(format!("{caveat}; pass it with --dynamic-shared."));
    }
    caveats
}

/// What new bounds for `threads` would do to the kernel's launches.
pub fn risk_of_bounds(verdict: Option<&Verdict>, threads: u32) -> String {
    match (verdict.and_then(widest_launch), verdict.and_then(computed_launch)) {
        (Some((launch, own)), _) if own > threads => {
            format!("With these bounds, {} fails until it has {threads} threads in place of {own}.", name(launch))
        }
        (_, Some(launch)) => format!("With these bounds, {} must never pass {threads} threads.", name(launch)),
        _ => format!("With these bounds, a launch of more than {threads} threads fails."),
    }
}
