//! `record`: runs a program, judges the kernels that it launched, and saves their shapes.

mod ran;
mod ranking;
mod saving;
mod subjects;

use std::path::PathBuf;
use std::process::Command;

use nvocc_core::report::Run;
use nvocc_core::{Baseline, Failure, Gap, Origin, Survey, Unselected, extend_unique};

use nvocc_engine::tools::toolkit;
use nvocc_engine::{Planned, Project, Settings, Toolkit, files, stored};

use crate::cli::{Format, Record};
use crate::context::Context;
use crate::origins::Work;
use crate::pipeline;
use crate::render::{Destinations, Page};
use crate::trace::{self, Trace};
use crate::{Result, Status, bail, install};
use ran::Ran;

pub fn run(context: &Context, options: &Record) -> Result<Status> {
    // All that can be wrong without the program is found before it runs.
    if !context.common.archs.is_empty() {
        bail!("`record` reports on the GPU that the program runs on; afterwards, `check --arch` judges any other");
    }
    let destinations = Destinations::of(&context.common, &[])?;
    let project = project(context)?;
    let baseline = stored::baseline::load(&project.baseline)?.unwrap_or_default();
    let path = stored::launches::path_for(&project.baseline, &project.package);
    if !options.fresh && !options.no_save {
        stored::launches::load(&path)?;
    }

    let trace = watch(context, options)?;
    let kernels = ran::kernels(&trace, options.libraries);
    let mut page = judge(context, &project, &trace, &kernels, &baseline)?;
    let name = files::relative(&path, &context.cwd);
    let mut problem = bad_ending(&trace).map(|ending| format!("{ending}, so {name} was left as it is"));
    if problem.is_none() && !options.no_save {
        problem = saving::update(&path, &name, &kernels, options.fresh).err().map(|problem| problem.to_string());
    }
    page.report.failures.extend(problem.map(Failure::of_run));
    show(&page, destinations)
}

fn project(context: &Context) -> Result<Project> {
    match context.common.packages.len() {
        0 => context.finder.here(),
        1 => Ok(context.finder.selected()?.0.remove(0)),
        _ => bail!("`record` takes its budgets from one package; give -p once, or run it in the workspace's root"),
    }
}

fn watch(context: &Context, options: &Record) -> Result<Trace> {
    let run = || trace::run(Command::new(&options.command[0]).args(&options.command[1..]), &cupti_dirs());
    match run() {
        // This is known before the program starts.
        Err(trace::Error::NoCupti { .. }) if context.common.install_toolkit => {
            install::install(None, &["cupti"])?;
            Ok(run()?)
        }
        outcome => Ok(outcome?),
    }
}

/// In the toolkit that compiles, then in those from `toolkit install`. Recording itself needs no compiler.
fn cupti_dirs() -> Vec<PathBuf> {
    let mut dirs = Vec::new();
    for root in Toolkit::find().iter().map(Toolkit::root).chain(toolkit::installed_roots()) {
        for dir in ["lib64", "lib", "extras/CUPTI/lib64"] {
            extend_unique(&mut dirs, root.join(dir).canonicalize());
        }
    }
    dirs
}

fn judge(context: &Context, project: &Project, trace: &Trace, kernels: &[Ran], baseline: &Baseline) -> Result<Page> {
    let mut planned = Planned::new(project, Origin::Files);
    let survey = &mut planned.known.survey;
    subjects::add(survey, kernels, baseline);
    account_for_gaps(survey, trace, kernels);
    if project.config.path.is_none()
        && project.package.name.is_none()
        && project.package.dir.join("Cargo.toml").exists()
    {
        survey.note("the workspace's root has no config, so no budget applied; -p NAME uses a package's".to_owned());
    }
    // One run shows nothing of the kernels that it did not launch.
    survey.omit(Unselected::Kernels);
    let mut checked =
        pipeline::check(context, Work { packages: vec![planned], ..Work::new(context) }, Settings::default())?;
    let ranked = kernels.iter().map(|kernel| ranking::describe(kernel, &project.config.hardware)).collect();
    checked.frame.run = Some(Run { exit_code: trace.status.code(), kernels: ranked });
    Ok(checked.page(context))
}

fn account_for_gaps(survey: &mut Survey, trace: &Trace, kernels: &[Ran]) {
    trace.problems.iter().for_each(|problem| survey.omit(Gap::ProcessNotRecorded(problem.to_string())));
    for process in &trace.processes {
        let program = ran::program_name(&process.program);
        if !process.complete {
            survey.omit(Gap::ProcessWithoutExit(program));
        } else if process.lost > 0 {
            survey.omit(Gap::LostLaunches { program, lost: process.lost });
        }
    }
    if !kernels.is_empty() && kernels.iter().all(|kernel| kernel.library.is_some()) {
        survey.omit(Gap::OnlyLibraryKernels);
    }
}

fn bad_ending(trace: &Trace) -> Option<String> {
    if trace.interrupted {
        Some("the program was interrupted".to_owned())
    } else if trace.status.success() {
        None
    } else {
        Some(format!("the program failed ({})", trace.status))
    }
}

/// Stdout is the program's, so the report for people goes to stderr.
fn show(page: &Page, mut destinations: Destinations) -> Result<Status> {
    let on_terminal = destinations.take_terminal();
    super::tell_problems(&page.report, on_terminal);
    if on_terminal {
        // A reader that has gone away is no error.
        let _ = std::io::Write::write_all(&mut anstream::stderr(), page.render(Format::Human)?.as_bytes());
    }
    destinations.write(|format| page.render(format))?;
    Ok(page.status())
}
