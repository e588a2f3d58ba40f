//! `build`: runs the project's own build once, with a recording nvcc in front.

mod archs;
mod cargo;
mod process;
mod under_cargo;

use std::process::Command;

use nvocc_core::{Unselected, account};
use nvocc_engine::{Inventory, Look, Planned, Settings};

use nvocc_engine::script::DEFER_VARIABLE;

use crate::builds::{self, Builds, Run};
use crate::cli::Build;
use crate::context::Context;
use crate::intercept::call;
use crate::intercept::mirror::{Home, Mirror, real_nvcc};
use crate::origins::Work;
use crate::origins::build::{Ended, Supply, prefetch};
use crate::render::Destinations;
use crate::{Result, Status, bail, console, error, install, pipeline};
use process::Exit;

const USE_EXEC: &str = "for make or CMake, use `cargo nvocc build --exec -- COMMAND`";

/// One run of the user's build.
struct Watcher<'a> {
    context: &'a Context,
    home: Home,
    builds: Builds,
    supply: Supply,
    run: Run,
}

pub fn run(context: &Context, options: &Build) -> Result<Status> {
    let destinations = Destinations::of(&context.common, &[])?;
    let workspace = if options.exec { None } else { context.finder.workspace()? };
    let (home, mut command) = match &workspace {
        Some(workspace) => cargo::command(&context.common, workspace, options)?,
        None if options.exec => {
            let home = Home::under_exec(context.finder.here()?.root());
            let mut command = Command::new(&options.arguments[0]);
            command.args(&options.arguments[1..]);
            (home.ok_or_else(|| error!("there is no home folder; set NVOCC_CACHE_DIR"))?, command)
        }
        None => bail!("no Cargo.toml in {} or above; {USE_EXEC}", context.cwd.display()),
    };
    let (supply, toolkit) = (archs::supply(context, &mut command)?, &context.session()?.toolkit);
    if let Err(problem) = install::complete(toolkit) {
        console::note(problem);
    }
    let nvcc = call::stamp(&real_nvcc(toolkit)?);
    // Until the verdict, which is made from the log's files.
    let _lock = home.lock()?;
    let started = nvocc_engine::files::now();
    let run = Run { started, label: label(context, options), gpus: supply.archs.clone(), nvcc, ..Run::default() };
    let mut watcher = Watcher { context, builds: Builds::open(&home)?, home, supply, run };
    let packages = match &workspace {
        Some(workspace) => watcher.under_cargo(command, workspace, cargo::narrows(&options.arguments))?,
        None => vec![watcher.under_exec(command, &options.arguments)?],
    };
    watcher.builds.save(&watcher.home)?;

    let mut work = Work { packages, ..Work::new(context) };
    work.options.from_build = true;
    if !work.packages.iter().any(has_news) {
        let first = match options.exec {
            true => "With CMake, configure and build in one command: sh -c 'cmake -B out && cmake --build out'",
            false => "If it needs a feature, pass it with --features",
        };
        bail!(
            "the build compiled no kernel that could be seen, so nothing was checked.\n\
             {first}. If it had nothing to do, clean it. If it names nvcc by an absolute path, \
             have it use NVCC, CUDACXX or PATH, or run `cargo nvocc check` on its output"
        );
    }
    if options.write_baseline {
        return super::baseline::write(context, work, options.accept_regressions);
    }
    super::show(&pipeline::check(context, work, Settings::default())?.page(context), &destinations)
}

fn has_news(planned: &Planned) -> bool {
    let survey = &planned.known.survey;
    let has_complaint = || account(survey).inputs.iter().any(|input| input.complaint().is_some());
    !planned.plans.is_empty() || !survey.kernels.is_empty() || !survey.failures.is_empty() || has_complaint()
}

impl Watcher<'_> {
    /// Runs the command. `settle` takes in its calls, even if it fails.
    fn watch<T>(
        &mut self,
        mut command: Command,
        is_cargo: bool,
        settle: impl FnOnce(&mut Builds, &Exit) -> Result<T>,
    ) -> Result<(T, Exit)> {
        let (session, project) = (self.context.session()?, self.context.finder.here()?);
        let mirror = Mirror::prepare(&self.home, &session.toolkit, &self.supply.archs, !is_cargo)?;
        mirror.put_in_front(&mut command)?;
        command.env(DEFER_VARIABLE, "1");
        let mut exit = prefetch::during(session, &project, &self.home.log(), || process::run(command, is_cargo))?;
        drop(mirror);
        let settled = settle(&mut self.builds, &exit)?;
        self.builds.save(&self.home)?;
        if let Some(status) = exit.interrupted {
            std::process::exit(status);
        }
        exit.failure.take().map_or(Ok((settled, exit)), Err)
    }

    fn under_exec(&mut self, command: Command, arguments: &[String]) -> Result<Planned> {
        let (context, log, started) = (self.context, self.home.log(), self.run.started);
        let (project, words) = (context.finder.here()?, builds::command::Command::new(&context.cwd, arguments));
        let list = || Inventory::of_package(project.root(), &project.config, Look::Everywhere);
        // Those of a run that was killed.
        if !log.new_ids().is_empty() {
            self.builds.settle_command(&log, &Default::default(), &project, &list(), started, false)?;
            self.builds.save(&self.home)?;
        }
        let ((surroundings, inventory), _) = self.watch(command, false, |builds, exit| {
            let inventory = list();
            Ok((builds.settle_command(&log, &words, &project, &inventory, started, exit.succeeded())?, inventory))
        })?;
        let last = self.builds.list.len() - 1;
        let (other_builds, own) = self.builds.list.split_at_mut(last);
        own[0].run = Run { is_one_call: words.is_nvcc(), inline_script: words.inline_script(), ..self.run.clone() };
        let (inventory, surroundings) = (Some(&inventory), &surroundings);
        let ended = Ended { context, log: &log, inventory, surroundings, other_builds, supply: &self.supply };
        let mut planned = ended.plan(&project, own)?;
        // The command may build any part of the project.
        planned.omit(Unselected::Units);
        Ok(planned)
    }
}

/// The options that decide what is compiled, but no argument of the build, which may hold a secret.
fn label(context: &Context, options: &Build) -> String {
    let common = &context.common;
    let switches = [
        ("--release", options.release),
        ("--all-features", common.all_features),
        ("--no-default-features", common.no_default_features),
    ];
    let mut words = vec!["cargo nvocc build".to_owned()];
    words.extend(options.profile.iter().map(|name| format!("--profile {name}")));
    words.extend(common.features.iter().map(|list| format!("--features {list}")));
    words.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).to_owned()));
    if options.exec {
        let program = builds::command::Command::new(&context.cwd, &options.arguments[..1]);
        words.push(format!("--exec -- {}", nvocc_core::text::one_line(program.program())));
    }
    if options.arguments.len() > usize::from(options.exec) {
        words.push(if options.exec { "..." } else { "-- ..." }.to_owned());
    }
    words.join(" ")
}
