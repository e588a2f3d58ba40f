//! `record`: runs a program, judges the kernels that it launched, and saves their shapes.

use std::path::PathBuf;
use std::process::Command;

use nvocc_core::report::Run;
use nvocc_core::{Failure, Gap, Survey, extend_unique};
use nvocc_engine::Toolkit;
use nvocc_engine::tools::toolkit;

use crate::cli::{Format, Record};
use crate::context::Context;
use crate::observed::{self, Observer};
use crate::render::Destinations;
use crate::trace::{self, Trace};
use crate::{Result, Status, bail, console, install};

pub fn run(context: &Context, options: &Record) -> Result<Status> {
    if !context.common.archs.is_empty() {
        bail!("`record` reports on the GPU that the program runs on; `simulate --arch` runs it on any other");
    }
    let destinations = Destinations::of(&context.common, Format::ALL)?;
    let observer = Observer::new(context, &options.saving)?;

    let trace = watch(context, options)?;
    let kernels = observed::joined(observed::of_trace(&trace), options.saving.libraries);
    let mut page =
        observer.judge(&kernels, gaps(&trace), Run { exit_code: trace.ending.status.code(), ..Run::default() })?;
    let problem = match bad_ending(&trace) {
        Some(ending) => Some(format!("{ending}, so {} was left as it is", observer.file)),
        None => observer.save(&kernels).err().map(|problem| problem.to_string()),
    };
    page.report.failures.extend(problem.map(Failure::of_run));
    super::show_beside_a_program(&page, destinations)
}

fn watch(context: &Context, options: &Record) -> Result<Trace> {
    let mut command = Command::new(&options.command[0]);
    command.args(&options.command[1..]);
    match trace::driver_without_cupti(&command, &cupti_dirs())? {
        None => {}
        Some(driver) if driver.major < 12 => return Err(trace::Error::NoCupti { driver }.into()),
        Some(driver) if context.common.install_toolkit => {
            let version = (driver.major == 12).then(|| driver.to_string());
            install::install(version.as_deref(), &["cupti"])?;
        }
        Some(driver) => console::note(format!(
            "no CUPTI for this driver, which is for CUDA {driver}, was found, so nothing is recorded unless the program \
             brings one, as PyTorch does; otherwise stop it, and {}",
            trace::cupti_advice(driver)
        )),
    }
    Ok(trace::run(&mut command, &cupti_dirs())?)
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

fn gaps(trace: &Trace) -> Survey {
    let mut survey = Survey::default();
    trace.problems.iter().for_each(|problem| survey.omit(Gap::ProcessNotRecorded(problem.to_string())));
    for process in &trace.processes {
        let program = observed::program_name(&process.program);
        if !process.complete {
            survey.omit(Gap::ProcessWithoutExit(program));
        } else if process.lost > 0 {
            survey.omit(Gap::LostLaunches { program, lost: process.lost });
        }
    }
    survey
}

fn bad_ending(trace: &Trace) -> Option<String> {
    if trace.ending.interrupted {
        Some("the program was interrupted".to_owned())
    } else if trace.ending.status.success() {
        None
    } else {
        Some(format!("the program failed ({})", trace.ending.status))
    }
}
