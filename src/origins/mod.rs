//! Where sources and flags come from. Each origin returns a plan, and no later stage asks which it was.

pub(crate) mod build;
mod compile;
mod config;
mod cpp;
pub mod database;
mod files;
mod helper;
mod nvrtc;
mod packages;
mod read;
pub(crate) mod revision;
mod shard;
mod strings;

use std::collections::HashMap;
use std::path::PathBuf;

use nvocc_core::report::{Run, Shard};
use nvocc_core::{Options, Origin, Report};
use nvocc_engine::{Planned, Project};

use crate::Result;
use crate::context::Context;

use helper::Tasks;

pub(crate) use packages::{others_with_kernels, plan_package, shares_config};
pub(crate) use read::{artifacts_in, read_files};
pub(crate) use shard::keep_shard;

/// All that a run has planned.
#[derive(Default)]
pub(crate) struct Work {
    pub packages: Vec<Planned>,
    /// What is still to be read as it is, each with the index of its package.
    pub files: Vec<(usize, FileInput)>,
    pub options: Options,
    pub shard: Option<Shard>,
    /// The program's run that saved reports describe.
    pub run: Option<Run>,
    pub profiles: Profiles,
}

/// The kernels whose machine code a check reads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Profiles {
    /// For a command that gives no verdict on machine code.
    None,
    /// Those that a rule needs.
    #[default]
    ForRules,
    /// Those that a baseline needs. Each verdict gets what the baseline will hold.
    ForBaseline,
    /// The report gets every kernel's profile.
    All,
}

/// A file that is not a source.
pub(crate) struct FileInput {
    pub path: PathBuf,
    pub unit: String,
    pub found: Found,
}

/// Only a file that the user has named must hold a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Named,
    InFolder,
    InRustCode,
}

/// What a command knows beyond its options.
#[derive(Default)]
pub(crate) struct Given {
    /// The files that the reports of this run go to.
    pub outputs: Vec<PathBuf>,
    /// Set in a checkout where nothing was built: today's tasks of each package's build script.
    pub borrowed_tasks: Option<HashMap<String, Tasks>>,
}

impl Work {
    pub fn new(context: &Context) -> Self {
        Self { options: context.options(), ..Self::default() }
    }

    pub fn has_input(&self) -> bool {
        !self.files.is_empty() || self.packages.iter().any(Planned::has_input)
    }

    /// An empty report that says what kind of run this is.
    pub fn frame(&self) -> Report {
        let mut report = Report::new();
        report.block_size = self.options.block.map(|block| block.threads());
        report.dynamic_shared = self.options.dynamic_shared;
        report.shard.clone_from(&self.shard);
        report.run.clone_from(&self.run);
        report
    }

    /// The project's index among the packages. It is added if it is new.
    fn index_of(&mut self, project: &Project, origin: Origin) -> usize {
        let is_same = |planned: &Planned| {
            planned.project.package.name == project.package.name && planned.project.root() == project.root()
        };
        self.packages.iter().position(is_same).unwrap_or_else(|| {
            self.packages.push(Planned::new(project, origin));
            self.packages.len() - 1
        })
    }

    fn package(&mut self, project: &Project, origin: Origin) -> &mut Planned {
        let index = self.index_of(project, origin);
        &mut self.packages[index]
    }
}

/// What the paths name, or without any the selected packages.
pub(crate) fn plan(context: &Context, paths: &[PathBuf], given: &Given) -> Result<Work> {
    let mut work = Work::new(context);
    if paths.is_empty() {
        packages::plan(context, given, &mut work)?;
    } else {
        files::plan(context, paths, given, &mut work)?;
    }
    work.packages.iter_mut().for_each(|planned| nvrtc::complete(context, planned));
    Ok(work)
}
