//! The stages of a check: plan, measure, evaluate and report. Each takes a value and returns one.

pub mod build;
mod built;
mod conclude;
mod database;
mod deciders;
mod files;
mod headers;
mod last_build;
mod measure;
mod packages;
mod paths;
mod revision;
mod saved;
mod settings;
mod shard;
mod strays;
mod strings;
mod unrecorded;

use std::path::PathBuf;

use nvocc_core::evaluate::Options;
use nvocc_core::report::{Report, Shard};
use nvocc_core::survey::Survey;
use nvocc_engine::measure::{Artifact, Keep, Reads};
use nvocc_engine::plan::Plan;

use crate::Result;
use crate::cli::Inputs;
use crate::context::Context;
use crate::project::Project;
use crate::render::Page;

pub use built::Built;
pub use conclude::{Judged, baselines, evaluate, page};
pub use database::is_database;
pub use measure::{measure, measure_quietly};
pub use packages::plan_package;
pub use revision::in_checkout;
pub use settings::Settings;
pub use shard::keep_shard;

/// A run on its way: planned first, and then measured.
#[derive(Default)]
pub struct Work {
    pub parts: Vec<Part>,
    /// The flags for nvcc from the command line.
    pub flags: Vec<String>,
    pub options: Options,
    pub shard: Option<Shard>,
}

/// One project's share of a run.
pub struct Part {
    pub project: Project,
    /// What to compile.
    pub plans: Vec<Plan>,
    /// What to read.
    pub files: Vec<FileInput>,
    pub survey: Survey,
    /// Loadable code, where it was asked for, with the index of the plan that made it.
    pub artifacts: Vec<(Option<usize>, Artifact)>,
    /// The verdict of the saved reports that it comes from, where there is nothing here to judge them by anew.
    pub standing: Option<Report>,
    /// Set where a real build or its database gives the flags.
    pub built: Option<Built>,
    /// Some of its sources have neither a build's flags nor any from the config.
    pub is_guessed: bool,
    /// The files that planning read or looked for, but for the config, the baseline and the sources.
    pub depends_on: Vec<PathBuf>,
    /// The files with kernels that its Rust code includes as text.
    pub included_texts: Vec<PathBuf>,
    /// Of each run of the preprocessor, with the folder that it ran in.
    pub reads: Vec<(PathBuf, Reads)>,
    /// Where the toolkit and the host compiler keep their headers.
    pub system_dirs: Vec<PathBuf>,
}

/// A file that is not a source.
#[derive(Clone)]
pub struct FileInput {
    pub path: PathBuf,
    pub unit: String,
    /// Found in a folder, where files without kernels are to be expected.
    pub in_folder: bool,
}

impl Work {
    pub fn new(context: &Context<'_>) -> Self {
        let options = Options {
            block: context.common.block,
            dynamic_shared: context.common.dynamic_shared,
            ..Options::default()
        };
        Self { options, ..Self::default() }
    }

    /// An empty report that says what kind of run this is.
    pub fn frame(&self) -> Report {
        let mut report = Report::new();
        report.block_size = self.options.block.map(|block| block.threads());
        (report.dynamic_shared, report.shard) = (self.options.dynamic_shared, self.shard.clone());
        report
    }

    /// The project's part, which is added if it is new.
    pub fn part(&mut self, project: &Project) -> &mut Part {
        let package = &project.package;
        let is_same =
            |part: &Part| (&part.project.package.name, &part.project.package.dir) == (&package.name, &package.dir);
        let index = self.parts.iter().position(is_same).unwrap_or(self.parts.len());
        if index == self.parts.len() {
            self.parts.push(Part::new(project));
        }
        &mut self.parts[index]
    }
}

impl Part {
    pub fn new(project: &Project) -> Self {
        Self {
            project: project.clone(),
            plans: Vec::new(),
            files: Vec::new(),
            survey: Survey::of(project.package.name.as_deref()),
            artifacts: Vec::new(),
            standing: None,
            built: None,
            is_guessed: false,
            depends_on: Vec::new(),
            included_texts: Vec::new(),
            reads: Vec::new(),
            system_dirs: Vec::new(),
        }
    }
}

/// What the paths name, or without any the selected packages.
pub fn plan(context: &Context<'_>, inputs: &Inputs, settings: &Settings) -> Result<Work> {
    let mut work = Work { flags: inputs.flags.clone(), ..Work::new(context) };
    if inputs.paths.is_empty() {
        packages::plan(context, settings, &mut work)?;
    } else {
        paths::plan(context, &inputs.paths, settings, &mut work)?;
    }
    Ok(work)
}

/// The last two stages.
pub fn conclude(context: &Context<'_>, mut work: Work) -> Result<Page> {
    let (baselines, frame) = (baselines(&mut work)?, work.frame());
    Ok(page(context, evaluate(work, &baselines), frame))
}

/// Every stage but the report, without the baseline: for commands that want the kernels and not the verdict.
pub fn kernels(context: &Context<'_>, inputs: &Inputs, keep: Keep) -> Result<Vec<Judged>> {
    let mut work = plan(context, inputs, &Settings::default())?;
    work.parts.iter_mut().flat_map(|part| &mut part.built).for_each(|built| built.keeps_real_paths = true);
    let work = measure(context, work, keep)?;
    Ok(evaluate(work, &Default::default()))
}
