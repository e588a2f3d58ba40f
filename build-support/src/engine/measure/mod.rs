//! Runs the compiler's own steps, each through the cache, and yields every kernel's resources.

mod assemble;
pub mod figures;
mod front;
mod inputs;
mod job;
mod link;
mod options_files;
mod package;
mod recipe;
mod replay;
pub mod tweak;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use assemble::Assembled;
use front::Front;
use job::Job;
pub use options_files::options_files;
use recipe::Recipe;
pub use replay::Blob;
use tweak::Tweak;

use super::config::Output;
use super::error::Result;
use super::model::Arch;
use super::plan::{Linkage, Plan, Unit};
use super::report::{Failure, Report, extend_unique};
use super::tools::cache::{Cache, Key};
use super::tools::slots::Slots;
use super::tools::toolkit::Toolkit;
use super::tools::{Memo, parallel_map, process};

/// Which of the compiler's products the caller needs beside the figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    #[default]
    Nothing,
    /// What the plan's `output` names.
    Output,
    /// PTX and a loadable cubin for each architecture, whatever the output.
    Cubins,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ptx,
    Cubin,
    Fatbin,
    Object,
}

#[derive(Clone, Debug)]
pub struct Artifact {
    /// `None` for the product of a device link, which holds every unit.
    pub unit: Option<String>,
    /// `None` where it holds every architecture.
    pub arch: Option<Arch>,
    pub kind: Kind,
    pub blob: Blob,
}

/// The outcome of one plan.
#[derive(Debug, Default)]
pub struct Measured {
    pub report: Report,
    /// The compilers' warnings, as they printed them.
    pub warnings: Vec<String>,
    /// Every source and header that was read.
    pub inputs: BTreeSet<PathBuf>,
    pub artifacts: Vec<Artifact>,
    /// Where the toolkit keeps its libraries.
    pub library_dirs: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub plan: &'a Plan,
    pub keep: Keep,
    pub tweak: Option<&'a Tweak>,
}

/// One toolkit, one cache and one pool of job slots.
pub struct Session {
    pub toolkit: Toolkit,
    pub cache: Cache,
    slots: Slots,
    timeout: Duration,
    started: Instant,
    recipes: Memo<Key, Result<Arc<Recipe>>>,
    facts: Memo<Key, Option<String>>,
    seen: inputs::Seen,
}

/// One unit on one architecture, as far as ptxas.
struct Compiled {
    front: Front,
    /// `None` under link-time optimization, where nvlink runs ptxas.
    assembled: Option<Assembled>,
}

type Variants<'a> = Vec<(Job<'a>, Compiled)>;

impl Session {
    pub fn new(toolkit: Toolkit, cache: Cache, jobs: Option<usize>) -> Result<Self> {
        Ok(Self {
            toolkit,
            cache,
            slots: Slots::new(jobs),
            timeout: process::timeout()?,
            started: Instant::now(),
            recipes: Memo::default(),
            facts: Memo::default(),
            seen: inputs::Seen::default(),
        })
    }

    /// More threads than slots, so that the queue can put the longest job first.
    pub fn threads(&self) -> usize {
        (self.slots.limit() * 4).max(48)
    }

    /// `on_done` hears of each unit on each architecture.
    pub fn measure(&self, requests: &[Request<'_>], on_done: &(dyn Fn(&str) + Sync)) -> Vec<Measured> {
        let mut work = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            for unit in &request.plan.units {
                let size = std::fs::metadata(request.plan.root.join(&unit.source)).map_or(0, |found| found.len());
                work.extend((0..unit.variants.len()).map(|variant| (std::cmp::Reverse(size), index, unit, variant)));
            }
        }
        work.sort_by_key(|(size, ..)| *size);
        let compiled = parallel_map(&work, self.threads(), |(_, index, unit, variant)| {
            let done = Job::new(self, requests[*index], unit, *variant).and_then(|job| Ok((job.compile()?, job)));
            on_done(&unit.source);
            done
        });
        let mut outcomes: Vec<_> = work.into_iter().zip(compiled).collect();
        outcomes.sort_by_key(|((_, index, unit, variant), _)| (*index, &unit.source, *variant));

        let mut results: Vec<(Measured, Vec<Variants<'_>>)> = requests.iter().map(|_| Default::default()).collect();
        for ((_, index, unit, variant), outcome) in outcomes {
            let (measured, units) = &mut results[index];
            let plan = requests[index].plan;
            measured.inputs.insert(plan.root.join(&unit.source));
            if variant == 0 {
                units.push(Vec::new());
            }
            match (outcome, units.last_mut()) {
                (Ok((compiled, job)), Some(variants)) => variants.push((job, compiled)),
                (outcome, _) => outcome
                    .err()
                    .into_iter()
                    .for_each(|error| measured.fail(plan, Some(unit), Some(unit.variants[variant].0), &error)),
            }
        }
        results
            .into_iter()
            .zip(requests)
            .map(|((measured, units), request)| self.finish(*request, measured, &units))
            .collect()
    }

    fn finish(&self, request: Request<'_>, mut measured: Measured, units: &[Variants<'_>]) -> Measured {
        let Request { plan, keep, .. } = request;
        let whole_program = plan.linkage == Linkage::WholeProgram;
        for (job, compiled) in units.iter().flatten() {
            measured.inputs.extend(compiled.front.inputs.iter().map(|path| plan.root.join(path)));
            measured.warn(&compiled.front.warnings);
            extend_unique(&mut measured.library_dirs, job.recipe.library_dirs());
            extend_unique(&mut measured.report.notes, job.note_on_dropped_options());
            let Some(assembled) = &compiled.assembled else { continue };
            measured.warn(&assembled.warnings);
            if whole_program {
                measured
                    .report
                    .kernels
                    .extend(assembled.kernels.iter().map(|kernel| job.place(kernel.clone(), &compiled.front)));
                for (kind, blob) in [(Kind::Ptx, compiled.front.ptx()), (Kind::Cubin, assembled.cubin.as_ref())] {
                    let artifact = |blob: &Blob| Artifact {
                        unit: Some(job.unit.source.clone()),
                        arch: Some(job.arch),
                        kind,
                        blob: blob.clone(),
                    };
                    measured.artifacts.extend(blob.filter(|_| keep != Keep::Nothing).map(artifact));
                }
            }
        }
        measured.report.gaps = plan.gaps_after(&measured.inputs, measured.report.failures.is_empty());
        let packs = keep == Keep::Output && matches!(plan.output, Output::Fatbin | Output::StaticLib);
        if !measured.report.failures.is_empty() || whole_program && !packs {
            return measured;
        }
        let mut packed = Vec::new();
        for (variants, outcome) in
            units.iter().zip(parallel_map(units, self.threads(), |variants| package::pack(variants)))
        {
            match outcome {
                Ok(unit) => {
                    measured.warn(&unit.warnings);
                    measured.inputs.extend(unit.inputs.iter().map(|path| plan.root.join(path)));
                    packed.push(unit.artifact);
                }
                Err(error) => measured.fail(plan, Some(variants[0].0.unit), None, &error),
            }
        }
        if !whole_program && measured.report.failures.is_empty() {
            link::link(units, &packed, &mut measured);
        }
        measured.artifacts.extend(packed.into_iter().filter(|artifact| whole_program || artifact.kind == Kind::Object));
        measured
    }

    /// Assembles PTX that something else made. `flags` are nvcc's.
    pub fn measure_ptx(
        &self,
        ptx: &Blob,
        source: &Path,
        arch: Arch,
        flags: &[String],
        keep: Keep,
    ) -> Result<Assembled> {
        let plan = Plan::for_file(source, arch, flags)?;
        let job = Job::new(self, Request { plan: &plan, keep, tweak: None }, &plan.units[0], 0)?;
        job.cached_assembly(ptx.key).map_or_else(|| job.assemble(ptx, &mut self.slots.turn()), Ok)
    }
}

impl Job<'_> {
    fn compile(&self) -> Result<Compiled> {
        let mut turn = self.session.slots.turn();
        let needs_files = self.request.keep != Keep::Nothing || self.plan().linkage != Linkage::WholeProgram;
        let mut front = self.front(needs_files, &mut turn)?;
        if self.plan().linkage == Linkage::LinkTimeOptimized {
            return Ok(Compiled { front, assembled: None });
        }
        let mut assembled = self.cached_assembly(front.ptx_key);
        if assembled.is_none() {
            if front.ptx().is_none() {
                front = self.front(true, &mut turn)?;
            }
            assembled = front.ptx().map(|ptx| self.assemble(ptx, &mut turn)).transpose()?;
        }
        if !needs_files {
            front.files.clear();
        }
        Ok(Compiled { front, assembled })
    }
}

impl Measured {
    pub fn absorb(&mut self, other: Measured) {
        self.report.absorb(other.report);
        extend_unique(&mut self.warnings, other.warnings);
        self.inputs.extend(other.inputs);
        self.artifacts.extend(other.artifacts);
        extend_unique(&mut self.library_dirs, other.library_dirs);
    }

    pub fn warn(&mut self, text: &str) {
        extend_unique(&mut self.warnings, Some(text.trim_end().to_owned()).filter(|text| !text.is_empty()));
    }

    fn fail(&mut self, plan: &Plan, unit: Option<&Unit>, arch: Option<Arch>, error: &crate::Error) {
        let unit = unit.map(|unit| unit.source.clone());
        self.report.fail(Failure {
            package: plan.package.clone(),
            unit,
            archs: arch.into_iter().collect(),
            message: error.to_string(),
        });
    }
}
