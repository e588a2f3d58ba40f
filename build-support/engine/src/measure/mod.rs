//! Runs the compiler's own steps, each through the cache, and yields every kernel's resources.

mod assemble;
mod bench;
mod cicc;
pub mod cubins;
mod figures;
mod host_code;
mod job;
mod kept;
mod link;
mod manifest;
mod nvrtc;
mod outcome;
mod package;
mod preview;
mod reads;
mod recipe;
mod refusal;
mod spills;
pub mod split;
mod tile;
mod translate;
pub mod trial;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nvocc_core::{Arch, Compiler, ErrorKind, Key, Output, Result};

use crate::fingerprint::Seen;
use crate::plan::{Flags, Linkage, Plan};
use crate::sites::HostCode;
use crate::tools::cache::Cache;
use crate::tools::slots::{Slots, Turn};
use crate::tools::toolkit::Toolkit;
use crate::tools::{Memo, parallel_map, process};
use job::Job;
use recipe::Recipe;
use translate::{Given, Translation, Translator};
use trial::Trial;

pub use assemble::Assembled;
pub use bench::Blob;
pub use manifest::file_clock;
pub use outcome::Outcome;
pub use preview::Draft;
pub use reads::{Reads, Scans, Search};
pub use recipe::{TOOL_VARIABLES, built_in_dirs};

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
    /// JSON, for a plan with launchers.
    Signatures,
}

#[derive(Clone)]
pub struct Artifact {
    /// Which of a package's plans made it; `None` for a file that was read.
    pub plan: Option<usize>,
    /// `None` for the product of a device link, which holds every unit.
    pub unit: Option<String>,
    /// `None` where it holds every architecture.
    pub arch: Option<Arch>,
    pub kind: Kind,
    pub blob: Blob,
}

impl Artifact {
    pub fn new(kind: Kind, blob: Blob, unit: Option<&str>, arch: Option<Arch>) -> Self {
        Self { plan: None, unit: unit.map(str::to_owned), arch, kind, blob }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub plan: &'a Plan,
    pub keep: Keep,
    pub trial: Option<&'a Trial>,
}

impl<'a> Request<'a> {
    pub fn figures(plan: &'a Plan) -> Self {
        Self { plan, keep: Keep::Nothing, trial: None }
    }
}

/// One toolkit, one cache and one pool of job slots. It takes files not to change while it lives.
pub struct Session {
    pub toolkit: Toolkit,
    pub cache: Cache,
    slots: Slots,
    timeout: Duration,
    started: Instant,
    recipes: Memo<Key, Result<Arc<Recipe>>>,
    search_lists: Memo<PathBuf, Option<Vec<String>>>,
    seen: Seen,
    scans: Scans,
}

/// One unit on one architecture, as far as ptxas.
struct Compiled {
    translation: Translation,
    /// `None` under link-time optimization, where nvlink runs ptxas.
    assembled: Option<Assembled>,
    /// Only a unit's highest architecture has it, and only where launches count.
    host_code: Option<HostReading>,
}

/// The launches in a unit's host code, with the files that it includes.
type HostReading = (HostCode, Reads);

/// One unit on each of its architectures that compiled.
type Builds<'a> = Vec<(Job<'a>, Compiled)>;

impl Session {
    pub fn new(toolkit: Toolkit, cache: Cache, jobs: Option<usize>) -> Result<Self> {
        Ok(Self {
            toolkit,
            cache,
            slots: Slots::new(jobs),
            timeout: process::timeout()?,
            started: Instant::now(),
            recipes: Memo::default(),
            search_lists: Memo::default(),
            seen: Seen::default(),
            scans: Scans::default(),
        })
    }

    pub fn threads(&self) -> usize {
        self.slots.threads()
    }

    /// How many compilers can run at once.
    pub fn jobs(&self) -> usize {
        self.slots.limit()
    }

    pub fn has_nvrtc(&self) -> bool {
        nvrtc::Library::find(&self.toolkit, None, "").is_ok()
    }

    /// One outcome for each request. `on_done` hears of each unit on each architecture.
    pub fn measure(&self, requests: &[Request<'_>], on_done: &(dyn Fn(&str) + Sync)) -> Vec<Outcome> {
        let mut work = Vec::new();
        for (request, own) in requests.iter().enumerate() {
            for (unit, planned) in own.plan.units.iter().enumerate() {
                let size = std::fs::metadata(own.plan.root.join(&planned.source)).map_or(0, |found| found.len());
                work.extend((0..planned.builds.len()).map(|build| (Reverse(size), request, unit, build)));
            }
        }
        work.sort();
        let done = parallel_map(&work, self.threads(), |&(_, request, unit, build)| {
            let unit = &requests[request].plan.units[unit];
            let done = Job::new(self, requests[request], unit, build)
                .and_then(|job| Ok((job.compile(job.translator())?, job)));
            on_done(&unit.source);
            done
        });
        let mut done: Vec<_> = work.into_iter().zip(done).collect();
        done.sort_by_key(|&((_, request, unit, build), _)| (request, unit, build));

        let mut outcomes: Vec<Outcome> = requests.iter().map(|request| Outcome::of(request.plan)).collect();
        let mut compiled: Vec<Vec<Builds<'_>>> =
            requests.iter().map(|request| request.plan.units.iter().map(|_| Vec::new()).collect()).collect();
        let mut is_refused = vec![false; requests.len()];
        for ((_, request, unit, build), outcome) in done {
            let planned = &requests[request].plan.units[unit];
            match outcome {
                Ok((done, job)) => compiled[request][unit].push((job, done)),
                Err(problem) => {
                    is_refused[request] |= problem.kind() == ErrorKind::Refused;
                    outcomes[request].survey.fail(Some(&planned.source), Some(planned.builds[build].0), problem)
                }
            }
        }
        for (index, outcome) in outcomes.iter_mut().enumerate() {
            outcome.finish(self, requests[index], &compiled[index], is_refused[index]);
        }
        outcomes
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
        let job = Job::new(self, Request { plan: &plan, keep, trial: None }, &plan.units[0], 0)?;
        job.compile(&Given(ptx))?.assembled.ok_or_else(|| job.unknown_steps())
    }
}

impl Job<'_> {
    fn translator(&self) -> &dyn Translator {
        match (self.kept(), self.flags.compiler) {
            (Some(kept), _) => kept,
            (None, Compiler::Nvcc) => &cicc::Cicc,
            (None, Compiler::Nvrtc) => &nvrtc::Nvrtc,
        }
    }

    fn compile(&self, translator: &dyn Translator) -> Result<Compiled> {
        let mut turn = self.session.slots.turn();
        let linkage = self.plan().linkage;
        let tile_step = if self.flags.compiler == Compiler::Nvcc { self.tile_step() } else { None };
        let needs_files = self.request.keep != Keep::Nothing || linkage != Linkage::WholeProgram || tile_step.is_some();
        let mut translation = translator.translate(self, needs_files, &mut turn)?;
        let mut assembled = None;
        let mut host_code = None;
        if linkage != Linkage::LinkTimeOptimized {
            assembled = self.kept_assembly()?.or_else(|| self.cached_assembly(translation.ptx_key));
            if assembled.is_none() {
                if translation.ptx().is_none() {
                    translation = translator.translate(self, true, &mut turn)?;
                }
                (assembled, host_code) = self.assemble_beside_host_code(&translation, &mut turn)?;
            }
        }
        if self.reads_host_code() && host_code.is_none() {
            host_code = Some(self.host_code(&translation, &mut turn));
        }
        if let Some((step, assembled)) = tile_step.zip(assembled.as_mut())
            && !translation.locations.is_empty()
        {
            turn.release();
            assembled.kernels.extend(self.tile_kernels(step, &translation)?);
        }
        if !needs_files {
            translation.files.clear();
        }
        Ok(Compiled { translation, assembled, host_code })
    }

    fn reads_host_code(&self) -> bool {
        self.unit.finds_launches && self.archs_of_its_host_code().last() == Some(&self.arch)
    }

    /// The architectures that share this job's host code: all in a static library, and else those with the same flags.
    fn archs_of_its_host_code(&self) -> Vec<Arch> {
        let shares_it = |flags: &Flags| {
            self.plan().output == Output::StaticLib
                || flags.nvcc == self.flags.nvcc
                    && flags.defines == self.flags.defines
                    && flags.includes == self.flags.includes
        };
        self.unit.builds.iter().filter(|(_, flags)| shares_it(flags)).map(|(arch, _)| *arch).collect()
    }

    /// Runs ptxas. If a core is idle, it reads the host code meanwhile, since neither needs the other.
    fn assemble_beside_host_code(
        &self,
        translation: &Translation,
        turn: &mut Turn<'_>,
    ) -> Result<(Option<Assembled>, Option<HostReading>)> {
        let slots = &self.session.slots;
        std::thread::scope(|scope| {
            let mut reader = None;
            if self.reads_host_code() && translation.reads.may_launch && slots.idle() > 0 {
                let read = || self.host_code(translation, &mut slots.turn());
                reader = std::thread::Builder::new().spawn_scoped(scope, read).ok();
            }
            let assembled = translation.ptx().map(|ptx| self.assemble(ptx, turn)).transpose();
            // The reader may be waiting for this very slot.
            turn.release();
            let host_code = reader.and_then(|reader| reader.join().ok());
            Ok((assembled.map_err(|problem| self.explain_refusal(problem, translation))?, host_code))
        })
    }
}
