//! Tells a build what to compile for, and holds it to that.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use nvocc_core::model::Arch;
use nvocc_core::text;
use nvocc_engine::env;
use nvocc_engine::plan::archs::{self, Origin};
use nvocc_engine::tools::toolkit::local_gpus;

use crate::Result;
use crate::cli::Common;
use crate::context::Context;
use crate::intercept::record::{self, Record};
use crate::intercept::stand_in;
use crate::pipeline::Work;

/// What stands in for this machine's GPUs. A real one answers for itself, except under `--arch`.
#[derive(Default)]
pub struct Supply {
    pub archs: Vec<Arch>,
    /// Says that nothing chose them.
    note: Option<String>,
}

/// Builders ask the GPU what to compile for, and fail without one.
pub fn supply(context: &Context<'_>, command: &mut Command) -> Result<Supply> {
    let (given, config) = (&context.common.archs, context.finder.here()?.config);
    if given.is_empty() && !local_gpus().is_empty() {
        return Ok(Supply::default());
    }
    let choice = archs::to_check(given, &config.defaults)?;
    if !given.is_empty() {
        command.env("NVOCC_ARCHS", text::join(given, ","));
        // CMake's default, for a project that chooses none.
        command.env("CUDAARCHS", text::join(choice.archs.iter().map(|arch| arch.code()), ";"));
    } else if env::unwatched("CUDA_COMPUTE_CAP").is_some() {
        return Ok(Supply { archs: choice.archs, note: None });
    }
    // The lowest, since its PTX runs on all the others.
    command.env("CUDA_COMPUTE_CAP", choice.archs[0].number().to_string());
    if choice.origin != Origin::Default
        && env::unwatched("NVOCC_ARCHS").is_none()
        && config.defaults.build_archs.is_empty()
    {
        // The helper would take the one architecture above for the whole list.
        command.env("NVOCC_ARCHS", text::join(&choice.archs, ","));
    }
    Ok(Supply { note: choice.note(), archs: choice.archs })
}

impl Supply {
    /// Whether a build script may have chosen this call for another GPU. Cargo cannot know, and would keep it.
    pub fn outdates(&self, record: &Record) -> bool {
        let (call, Some(out_dir)) = (&record.call, &record.call.out_dir) else { return false };
        let modules = || record.sources.iter().flat_map(|source| &source.modules);
        let followed = |gpu: &Arch| {
            let mut archs =
                modules().flat_map(|module| module.assemblies.iter().map(|run| run.arch).chain([module.arch]));
            archs.any(|arch| arch.base() == gpu.base())
        };
        call.supplied != self.archs
            && call.supplied.first().is_none_or(followed)
            && (record.output.path.starts_with(out_dir) || record::script_run(out_dir) == call.script_run)
    }

    /// Says so in each part whose build asked for the GPU.
    pub fn say_who_asked(&self, work: &mut Work, records: &Path) {
        for part in work.parts.iter_mut().filter(|_| !self.archs.is_empty()) {
            let Some(built) = part.built.as_ref().filter(|built| !built.stored.is_empty()) else { continue };
            let calls = || built.stored.iter().map(|stored| &stored.record.call);
            let archs = text::join(&self.archs, ", ");
            if calls().any(|call| call.is_native) {
                part.survey
                    .note(format!("the build compiles for the native architecture, which was taken to be {archs}"));
            } else if calls().any(|call| stand_in::was_asked(records, call.out_dir.as_deref())) {
                part.survey.note(format!("the build asked for this machine's GPU, and was told {archs}"));
            }
        }
    }
}

/// `--arch` filters what was compiled, and an architecture that nothing was compiled for is not passed over.
pub fn narrow_to_wanted(common: &Common, work: &mut Work, supply: &Supply) {
    for part in &mut work.parts {
        let survey = &mut part.survey;
        let mut built: BTreeSet<Arch> = survey.kernels.iter().filter_map(|kernel| kernel.id.arch).collect();
        built.extend(part.built.iter().flat_map(|built| &built.other_archs));
        if built.is_empty() {
            continue;
        }
        let wanted = if common.archs.is_empty() { &part.project.config.defaults.archs } else { &common.archs };
        let missing: Vec<&Arch> =
            wanted.iter().filter(|arch| !built.iter().any(|own| own.base() == arch.base())).collect();
        let problem = format!(
            "the build compiled for {}, and nothing for {}",
            text::join(&built, ", "),
            text::join(&missing, ", ")
        );
        survey.note(supply.note.clone().filter(|_| built.contains(&archs::DEFAULT)));
        if !common.archs.is_empty() {
            survey.kernels.retain(|kernel| crate::read::selects(&common.archs, kernel.id.arch));
            survey.coverage.keep_archs(&common.archs);
        }
        if missing.is_empty() || !survey.failures.is_empty() {
            continue;
        }
        survey.coverage.whole_config = false;
        if common.archs.is_empty() {
            survey.gap(format!("{problem}; run it once for each --arch, or change `archs`"));
        } else {
            survey.fail(None, None, format!("{problem}; run it once for each --arch, or change the build"));
        }
    }
}
