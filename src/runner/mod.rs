//! Runs a project's own build once, with a recording nvcc in front.

mod archs;
mod cargo;
mod implicit;
mod process;
#[cfg(can_trace)]
mod simulated;
mod under_cargo;

use std::path::Path;
use std::process::Command;

use nvocc_core::{Unselected, account, text};
use nvocc_engine::script::DEFER_VARIABLE;
use nvocc_engine::{Look, Planned, Project, Toolkit, files};

use crate::builds::command::ExecCommand;
use crate::builds::{Builds, Run};
use crate::context::Context;
use crate::intercept::mirror::{Home, Mirror, Purpose, real_nvcc};
use crate::intercept::{call, rustc};
use crate::origins::build::{EndedBuild, SuppliedArchs, prefetch};
use crate::{Error, Result, console, error, install};
use process::Exit;

pub use cargo::Goal;
pub use implicit::catch_up;
#[cfg(can_trace)]
pub use simulated::Simulated;
pub use under_cargo::{CargoRun, cargo};

/// What a run leaves. No other run of the project starts while it lives, since its plans are made from the log's files.
pub struct Ran {
    pub packages: Vec<Planned>,
    /// Cargo failed, after the scripts of these packages had ended.
    pub failure: Option<Error>,
    _lock: std::fs::File,
}

/// Runs the user's build once, and takes in its calls.
struct BuildRunner<'a> {
    context: &'a Context,
    /// Whose config says what to compile for.
    project: &'a Project,
    home: Home,
    builds: Builds,
    supply: SuppliedArchs,
    run: Run,
    lock: std::fs::File,
}

/// Whether a run has shown anything of the package.
pub fn has_news(planned: &Planned) -> bool {
    let survey = &planned.known.survey;
    let has_complaint = || account(survey).inputs.iter().any(|input| input.complaint().is_some());
    !planned.plans.is_empty() || planned.has_input() || has_complaint()
}

/// Runs make, CMake or any other command in `cwd`.
pub fn exec(context: &Context, project: &Project, cwd: &Path, arguments: &[String]) -> Result<Ran> {
    let home = home_outside_cargo(project)?;
    let mut command = Command::new(&arguments[0]);
    let words = ExecCommand::new(cwd, arguments);
    command.args(&arguments[1..]).current_dir(cwd);
    // An argument may hold a secret.
    let program = ExecCommand::new(cwd, &arguments[..1]);
    let rest = if arguments.len() > 1 { " ..." } else { "" };
    let label = format!("build --exec -- {}{rest}", text::one_line(program.program()));
    let run = Run {
        label,
        command: Some(words.key()),
        is_one_call: words.is_nvcc(),
        has_inline_script: words.has_inline_script,
        ..Run::default()
    };
    let mut runner = BuildRunner::start(context, project, home, run, &mut command)?;
    let planned = runner.under_exec(command, &words)?;
    runner.finish(vec![planned], None)
}

fn home_outside_cargo(project: &Project) -> Result<Home> {
    Home::under_exec(project.root()).ok_or_else(|| error!("there is no home folder; set NVOCC_CACHE_DIR"))
}

/// With the files that other builds expect of a toolkit, if it is one that we installed.
fn toolkit_for_builds(context: &Context) -> Result<&Toolkit> {
    let toolkit = &context.session()?.toolkit;
    if let Err(problem) = install::complete(toolkit) {
        console::note(problem);
    }
    Ok(toolkit)
}

impl<'a> BuildRunner<'a> {
    fn start(context: &'a Context, project: &'a Project, home: Home, run: Run, command: &mut Command) -> Result<Self> {
        let supply = archs::supply(context, project, command)?;
        let toolkit = toolkit_for_builds(context)?;
        let nvcc = call::stamp(&real_nvcc(toolkit)?);
        let lock = home.lock()?;
        let run = Run { started: files::now(), gpus: supply.archs.clone(), nvcc, ..run };
        Ok(Self { context, project, builds: Builds::open(&home)?, home, supply, run, lock })
    }

    fn finish(self, packages: Vec<Planned>, failure: Option<Error>) -> Result<Ran> {
        self.builds.save(&self.home)?;
        Ok(Ran { packages, failure, _lock: self.lock })
    }

    /// Runs the command, which is cargo if it has a `goal`. `settle` takes in its calls, even if it fails.
    fn record<T>(
        &mut self,
        mut command: Command,
        goal: Option<Goal>,
        settle: impl FnOnce(&mut Builds, &Exit) -> Result<T>,
    ) -> Result<(T, Exit)> {
        let session = self.context.session()?;
        let is_cargo = goal.is_some();
        let purpose = Purpose::Record { stands_in_for_linkers: !is_cargo };
        let mirror = Mirror::prepare(&self.home, &session.toolkit, &self.supply.archs, purpose)?;
        mirror.put_in_front(&mut command)?;
        command.env(DEFER_VARIABLE, "1");
        if goal == Some(Goal::Scripts) {
            command.env("RUSTC_WRAPPER", mirror.path_of(rustc::WRAPPER));
        }
        let exit = prefetch::during(session, self.project, &self.home.log(), || process::run(command, is_cargo))?;
        drop(mirror);
        let settled = settle(&mut self.builds, &exit)?;
        self.builds.save(&self.home)?;
        if let Some(status) = exit.interrupted {
            std::process::exit(status);
        }
        Ok((settled, exit))
    }

    fn under_exec(&mut self, command: Command, words: &ExecCommand) -> Result<Planned> {
        let context = self.context;
        let project = self.project;
        let log = self.home.log();
        let started = self.run.started;
        let list = || project.inventory(Look::Everywhere);
        // A run that was killed has left calls in the log.
        if !log.new_ids().is_empty() {
            self.builds.settle_command(&log, &ExecCommand::default(), project, &list(), started, false)?;
            self.builds.save(&self.home)?;
        }
        let ((run_outputs, inventory), exit) = self.record(command, None, |builds, exit| {
            let inventory = list();
            Ok((builds.settle_command(&log, words, project, &inventory, started, exit.succeeded())?, inventory))
        })?;
        if let Some(failure) = exit.failure {
            return Err(failure);
        }
        let last = self.builds.list.len() - 1;
        let (other_builds, own) = self.builds.list.split_at_mut(last);
        own[0].run = self.run.clone();
        let ended = EndedBuild {
            context,
            log: &log,
            inventory: Some(&inventory),
            run_outputs: &run_outputs,
            other_builds,
            supply: &self.supply,
        };
        let mut planned = ended.plan(project, own)?;
        // The command may build any part of the project.
        planned.omit(Unselected::Units);
        Ok(planned)
    }
}
