//! Judges, shows and saves what a program launched, under `record` and `simulate` alike.

mod ran;
mod ranking;
mod saving;
mod subjects;

use std::path::PathBuf;

use nvocc_core::report::Run;
use nvocc_core::{Baseline, Gap, Origin, Survey, Unselected};
use nvocc_engine::{Planned, Project, Settings, files, stored};

use crate::cli::Saving;
use crate::context::Context;
use crate::origins::{Profiles, Work};
use crate::render::Page;
use crate::{Result, bail, pipeline};

pub use ran::{Ran, joined, of_trace, program_name};

/// It is made before the program runs, so that a broken config or stored file is reported first.
pub struct Observer<'a> {
    context: &'a Context,
    options: &'a Saving,
    pub project: Project,
    baseline: Baseline,
    /// The file of recorded launches.
    path: PathBuf,
    /// Its name in messages.
    pub file: String,
}

impl<'a> Observer<'a> {
    pub fn new(context: &'a Context, options: &'a Saving) -> Result<Self> {
        let project = match &context.common.packages[..] {
            [] => context.finder.here()?,
            [name] => context.finder.named(name)?,
            _ => bail!("a run takes its budgets from one package; give -p once, or run it in the workspace's root"),
        };
        let baseline = stored::baseline::load(&project.baseline)?.unwrap_or_default();
        let path = stored::launches::path_for(&project.baseline, &project.package);
        if !options.fresh && !options.no_save {
            stored::launches::load(&path)?;
        }
        Ok(Self { context, options, project, baseline, file: files::relative(&path, &context.cwd), path })
    }

    /// `survey` has what else is known of the run, and `run` all but its kernels.
    pub fn judge(&self, kernels: &[Ran], survey: Survey, run: Run) -> Result<Page> {
        let Self { context, project, .. } = self;
        let mut planned = Planned::new(project, Origin::Files);
        let whole = &mut planned.known.survey;
        subjects::add(whole, kernels, &self.baseline);
        whole.absorb(survey);
        if !kernels.is_empty() && kernels.iter().all(|kernel| kernel.library.is_some()) {
            whole.omit(Gap::OnlyLibraryKernels);
        }
        if project.config.path.is_none() && project.package.name.is_none() && project.root().join("Cargo.toml").exists()
        {
            whole.note("the workspace's root has no config, so no budget applied; -p NAME uses a package's".to_owned());
        }
        // One run shows nothing of the kernels that it did not launch.
        whole.omit(Unselected::Kernels);
        let work = Work { packages: vec![planned], profiles: Profiles::None, ..Work::new(context) };
        let mut checked = pipeline::check(context, work, Settings::default())?;
        checked.frame.notes.extend(checked.packages[0].evaluation.note_on_unread_code());
        let kernels = kernels.iter().map(|kernel| ranking::describe(kernel, &project.config.hardware)).collect();
        checked.frame.run = Some(Run { kernels, ..run });
        Ok(checked.page(context))
    }

    pub fn save(&self, kernels: &[Ran]) -> Result<()> {
        if self.options.no_save {
            return Ok(());
        }
        saving::update(&self.path, &self.file, &self.project.package, kernels, self.options.fresh)
    }

    /// Describes each way in which the launches on these simulated GPUs differ from the file's.
    pub fn differences(&self, kernels: &[Ran], gpus: &[String]) -> Result<Vec<String>> {
        Ok(saving::differences(stored::launches::load(&self.path)?.entries, kernels, gpus))
    }
}
