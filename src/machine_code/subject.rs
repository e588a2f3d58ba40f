//! A kernel whose machine code is wanted.

use std::path::Path;

use nvocc_core::{Extent, Figures, Location, Measurement, Runs, Verdict};
use nvocc_engine::{Judged, Trial, files};

use crate::sass::listing::Code;
use crate::sass::profile::{Launch, Profile};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub figures: &'a Figures,
    pub launch: Launch,
    /// From a saved report.
    pub saved: Option<&'a serde_json::Value>,
    /// Where this run measured it.
    pub home: Option<(&'a Judged, &'a Measurement)>,
    /// What was changed to get these figures.
    pub trial: Option<&'a Trial>,
}

impl<'a> Subject<'a> {
    pub fn of(verdict: &'a Verdict, package: Option<&'a Judged>) -> Self {
        let kernel = &verdict.kernel;
        let home = package.map(|package| (package, kernel));
        Self { figures: &kernel.figures, launch: launch_of(verdict), saved: kernel.profile.as_ref(), home, trial: None }
    }

    /// Where it spills and its toolkit marks no instruction, the spills are told by their form.
    pub fn has_unmarked_spills(&self) -> bool {
        let figures = self.figures;
        let may_spill = figures.total_spill_stores() != Some(0) || figures.total_spill_loads() != Some(0);
        may_spill && figures.spill_instructions.is_none()
    }

    pub fn with_spills<'c>(&self, mut code: Code<'c>) -> Code<'c> {
        if self.has_unmarked_spills() && !code.instructions.iter().any(|own| own.is_spill) {
            code.take_fixed_slots_for_spills();
        }
        code
    }

    pub fn profile(&self, code: Code<'_>) -> Option<Profile> {
        Some(Profile::of(&self.with_spills(code), self.figures.arch?, self.launch, &|places| self.place(places)))
    }

    /// The innermost line that is not the toolkit's. A binary does not say which are, so it gets the outermost.
    pub fn place(&self, places: &[(&str, u32)]) -> Option<Location> {
        let (package, _) = self.home?;
        let system = &package.outcome.system_dirs;
        let is_users = |file: &str| {
            !system.is_empty() && !system.iter().any(|dir| files::normalize(Path::new(file)).starts_with(dir))
        };
        let known = || places.iter().filter(|(_, line)| *line > 0);
        let (file, line) = known().find(|(file, _)| is_users(file)).or(known().next_back())?;
        Some(Location { file: files::relative(Path::new(file), package.project.root()), line: *line })
    }
}

/// Of several launches, the largest, since that choice does not move with the kernel's figures.
fn launch_of(verdict: &Verdict) -> Launch {
    let launches = verdict.kernel.launches.iter().zip(&verdict.launches).filter(|(_, judged)| judged.runs != Runs::No);
    let largest = launches.filter_map(|(launch, _)| launch.block).max_by_key(|block| (block.count(), *block));
    match (verdict.code_rules.stated_block, largest, verdict.kernel.figures.required_threads()) {
        (Some(stated), Some(block), _) if stated == Extent::along_x(block.threads()) => Launch::Block(block),
        (Some(Extent([threads, 1, 1])), ..) => Launch::Threads(threads),
        (Some(block), ..) | (None, Some(block), _) => Launch::Block(block),
        (None, None, required) => required.map_or(Launch::Unknown, Launch::Threads),
    }
}
