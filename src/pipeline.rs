//! The command's side of a check: from what was planned to the report.

use std::path::PathBuf;

use nvocc_core::report::{ForeignLaunch, PackageRoot};
use nvocc_core::{Failure, Options, Report, text};
use nvocc_engine::{Judged, Keep, Measured, Outcome, Request, Settings, check, files};

use crate::cli::Inputs;
use crate::context::Context;
use crate::machine_code::rules;
use crate::origins::{self, Given, Profiles, Work};
use crate::project::repository_root;
use crate::render::Page;
use crate::{Error, Result, console, offers, runner};

/// The verdicts of a run, with an empty report that says what kind of run it was.
pub struct Checked {
    pub packages: Vec<Judged>,
    pub frame: Report,
}

/// What the paths name, or else the selected packages. The project's own build runs first where it would tell more.
pub fn plan(context: &Context, paths: &[PathBuf], given: &Given) -> Result<Work> {
    let mut work = origins::plan(context, paths, given)?;
    if runner::catch_up(context, &work, paths.is_empty())? {
        work = origins::plan(context, paths, given)?;
    }
    if paths.is_empty()
        && !work.has_input()
        && let Some(gap) = context.finder.feature_off()
    {
        return Err(Error::new(gap.to_string()));
    }
    Ok(work)
}

/// Every stage after planning. The compilers' warnings are left to the caller.
pub fn check_quietly(context: &Context, work: Work, settings: Settings<'_>) -> Result<Checked> {
    let work = origins::read_files(context, work, settings.keep)?;
    let frame = work.frame();
    let compilers = |requests: &[Request<'_>]| context.compile(requests);
    let (mut packages, baselines) =
        check::check(work.packages, &compilers, &Settings { options: work.options, ..settings })?;
    rules::apply(context, &mut packages, &baselines, work.profiles, work.options.baseline_command())?;
    context.close()?;
    Ok(Checked { packages, frame })
}

pub fn check(context: &Context, work: Work, settings: Settings<'_>) -> Result<Checked> {
    let checked = check_quietly(context, work, settings)?;
    checked.warnings().into_iter().for_each(console::compiler_warning);
    Ok(checked)
}

/// For a command that judges by itself.
pub fn measure(context: &Context, work: Work) -> Result<(Vec<Measured>, Options)> {
    let work = origins::read_files(context, work, Keep::Nothing)?;
    let measured = check::measure(work.packages, &|requests| context.compile(requests), Keep::Nothing, None)?;
    context.close()?;
    warnings(measured.iter().map(|package| &package.outcome)).into_iter().for_each(console::compiler_warning);
    Ok((measured, work.options))
}

/// A check without the baseline and the rules on machine code. It leaves the compilers' warnings to `check`.
pub fn check_figures(context: &Context, work: Work, keep: Keep) -> Result<Checked> {
    let settings = Settings { keep, ignores_baselines: true, ..Settings::default() };
    check_quietly(context, Work { profiles: Profiles::None, ..work }, settings)
}

/// For commands that want the kernels and not the verdict.
pub fn kernels(context: &Context, inputs: &Inputs, keep: Keep) -> Result<Vec<Judged>> {
    let mut work = plan(context, &inputs.paths, &Given::default())?;
    // These commands compile again, so generated sources keep their real paths in place of `$OUT_DIR`.
    work.packages.iter_mut().for_each(|planned| planned.out_dirs.clear());
    Ok(check_figures(context, work, keep)?.packages)
}

fn warnings<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Vec<&'a str> {
    let mut warnings = Vec::new();
    nvocc_core::extend_unique(&mut warnings, outcomes.flat_map(|outcome| &outcome.warnings).map(String::as_str));
    warnings
}

impl Checked {
    pub fn warnings(&self) -> Vec<&str> {
        warnings(self.packages.iter().map(|judged| &judged.outcome))
    }

    pub fn page(&self, context: &Context) -> Page {
        page(context, &self.packages, self.frame.clone())
    }
}

pub fn page(context: &Context, packages: &[Judged], frame: Report) -> Page {
    let common = &context.common;
    let mut page = Page {
        report: frame,
        repository: repository_root(&context.cwd),
        cwd: context.cwd.clone(),
        deny_warnings: common.deny_warnings,
        all: common.shows_all(),
        verbose: common.verbose > 0,
        quiet: common.quiet,
        ..Page::default()
    };
    for judged in packages {
        let project = &judged.project;
        let own = judged.report();
        if let Some(shard) = &mut page.report.shard {
            shard.foreign_launches.extend(ForeignLaunch::all_of(&judged.outcome.survey));
        }
        if !own.kernels.is_empty() || !own.failures.is_empty() || !own.inputs.is_empty() {
            let dir = files::relative(project.root(), &page.repository);
            page.report.packages.push(PackageRoot {
                name: project.package.name.clone(),
                dir,
                features: judged.evaluation.features.clone(),
            });
        }
        page.hardware.described.extend(project.config.hardware.described.iter().cloned());
        page.gpus.extend(&project.config.gpus);
        page.names_driver |= project.config.driver.is_some();
        page.report.absorb(own);
    }
    let report = &mut page.report;
    if report.kernels.is_empty() && report.failures.is_empty() && report.shard.is_none() && report.run.is_none() {
        let message = "no kernel was found, so nothing was checked. Name the .cu files in `sources` in nvocc.toml or on the command line; \
                       a __global__ template counts only once it is instantiated";
        let others = if packages.is_empty() { Vec::new() } else { origins::others_with_kernels(context) };
        let hint = (!others.is_empty()).then(|| text::some_of(&others));
        let hint = text::if_any(". Other packages have some (", hint, "); choose one with -p, or pass --workspace");
        report.failures.push(Failure::of_run(format!("{message}{hint}")));
    }
    offers::complete_all(context, report);
    page
}
