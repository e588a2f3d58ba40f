//! `build`: runs the project's own build with a recording nvcc in front.

mod archs;
mod cargo;
mod process;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::key::Key;
use nvocc_engine::plan::record::DEFER_VARIABLE;
use nvocc_engine::tools::process::end_with_us;

use crate::cli::Build;
use crate::context::Context;
use crate::intercept::last_build::{self, LastBuild};
use crate::intercept::leftovers::Mentions;
use crate::intercept::mirror::Mirror;
use crate::intercept::record::Stored;
use crate::intercept::{reuse, shim, store};
use crate::pipeline::build::{self, Ended, Scope, Script};
use crate::pipeline::{self, Work};
use crate::render::Destinations;
use crate::{Result, Status, bail, console, error, install};
use archs::Supply;

pub use crate::intercept::last_build::WATCHED;

pub fn run(context: &Context<'_>, options: &Build) -> Result<Status> {
    let destinations = Destinations::of(context.common, &[])?;
    let work = follow(context, options)?;
    if options.write_baseline {
        return super::baseline::write(context, work, options.accept_regressions);
    }
    super::show(&pipeline::conclude(context, work)?, &destinations)
}

fn follow(context: &Context<'_>, options: &Build) -> Result<Work> {
    let (dir, mut command) = command(context, options)?;
    let (supply, toolkit) = (archs::supply(context, &mut command)?, &context.session()?.toolkit);
    if let Err(problem) = install::complete(toolkit) {
        console::note(problem);
    }
    let run = shim::Run {
        supplied: supply.archs.clone(),
        skips_launches: context.finder.here()?.config.defaults.skips_launches,
        command: Key::of(b"command").with_all(&options.arguments).hex(),
    };
    let mirror = Mirror::prepare(&dir, toolkit, run)?;
    mirror.put_in_front(&mut command)?;
    command.env(DEFER_VARIABLE, "1");
    end_with_us(&mut command);

    let records = &mirror.records;
    let workspace = if options.exec { None } else { context.finder.workspace()?.map(|workspace| workspace.root) };
    let last = LastBuild::load(&last_build::path(&dir, workspace.as_deref()));
    let ended =
        Runner { context, command, is_cargo: !options.exec, records, fresh: HashSet::new() }.build(&supply, &last);
    reuse::finish(records)?;
    let mut work = build::collect(context, ended?, &options.arguments)?;
    if !options.exec {
        build::mark_coverage(context, &mut work, cargo::narrows(&options.arguments))?;
    }
    remember(context, options, &work, &dir)?;
    supply.say_who_asked(&mut work, records);
    archs::narrow_to_wanted(context.common, &mut work, &supply);
    let has_news = |part: &pipeline::Part| {
        let survey = &part.survey;
        !survey.kernels.is_empty()
            || !survey.failures.is_empty()
            || survey.inputs.iter().any(|input| input.complaint().is_some())
    };
    work.parts.retain(|part| part.project.member.is_some() || has_news(part));
    if !work.parts.iter().any(has_news) {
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
    Ok(work)
}

/// The folder for all that is ours, and the command.
fn command(context: &Context<'_>, options: &Build) -> Result<(PathBuf, Command)> {
    if options.exec {
        let dir =
            last_build::exec_dir(&context.cwd).ok_or_else(|| error!("there is no home folder; set NVOCC_CACHE_DIR"))?;
        let mut command = Command::new(&options.arguments[0]);
        command.args(&options.arguments[1..]);
        return Ok((dir, command));
    }
    let Some(workspace) = context.finder.workspace()? else {
        bail!(
            "no Cargo.toml in {} or above; for make or CMake, use `cargo nvocc build --exec -- COMMAND`",
            context.cwd.display()
        )
    };
    cargo::command(context.common, &workspace, options)
}

struct Runner<'a> {
    context: &'a Context<'a>,
    command: Command,
    is_cargo: bool,
    records: &'a Path,
    fresh: HashSet<String>,
}

impl Runner<'_> {
    fn build(mut self, supply: &Supply, last: &LastBuild) -> Result<Ended> {
        store::open(self.records)?;
        let earlier = store::settled(self.records)?;
        let out_dirs: HashSet<&Path> =
            earlier.iter().filter_map(|stored| stored.record.call.out_dir.as_deref()).collect();
        for out_dir in out_dirs {
            if must_start_over(out_dir, &earlier, last, supply) {
                reuse::start_over(self.records, out_dir, &earlier)?;
            }
        }
        let (scripts, mentions) = self.pass()?;
        let stored = store::settled(self.records)?;
        let is_nvcc = Path::new(self.command.get_program()).file_stem().is_some_and(|stem| stem == "nvcc");
        let scope = match self.is_cargo {
            true => Scope::Cargo(scripts),
            false if is_nvcc => Scope::OneCall,
            false => Scope::Command,
        };
        Ok(Ended {
            scope,
            records: self.records.to_owned(),
            stored,
            fresh: self.fresh,
            mentions,
            supplied: supply.archs.clone(),
        })
    }

    fn pass(&mut self) -> Result<(Vec<Script>, Mentions)> {
        let outcome = process::run(self.context.session()?, &mut self.command, self.is_cargo, self.records)?;
        let mentions = Mentions::default();
        let scripts: Vec<_> = outcome.iter().flatten().map(|script| (&*script.out_dir, &*script.dir)).collect();
        self.fresh.extend(store::settle(self.records, &mentions, &scripts)?);
        Ok((outcome?, mentions))
    }
}

/// Cargo never empties `OUT_DIR`, and it takes a script for fresh with another GPU or in a copy of its package.
fn must_start_over(out_dir: &Path, stored: &[Stored], last: &LastBuild, supply: &Supply) -> bool {
    let package = last.packages.iter().find(|package| package.out_dirs.iter().any(|own| own == out_dir));
    let records = stored.iter().map(|stored| &stored.record);
    let mut own = records.filter(|record| record.call.out_dir.as_deref() == Some(out_dir));
    let Some(package) = package else { return false };
    package.changed_script().is_some()
        || package.changed_variable().is_some()
        || crate::project::records::watched_paths(out_dir).is_empty()
        || own.any(|record| supply.outdates(record))
}

/// Leaves what the other commands need to use this build's calls.
fn remember(context: &Context<'_>, options: &Build, work: &Work, own_dir: &Path) -> Result<()> {
    let mut place = own_dir.to_owned();
    if options.exec {
        place = last_build::exec_dir(&context.finder.here()?.package.dir).unwrap_or(place);
    }
    let (records, command) = (own_dir.join(last_build::RECORDS), spelled(context, options));
    let packages = work.parts.iter().map(|part| build::summary(part, &records, &command));
    let workspace = if options.exec { None } else { context.finder.workspace()?.map(|workspace| workspace.root) };
    LastBuild::update(&last_build::path(&place, workspace.as_deref()), packages.collect::<Result<_>>()?)
}

/// The options that decide what is compiled.
fn spelled(context: &Context<'_>, options: &Build) -> String {
    let common = context.common;
    let switches = [
        ("--release", options.release),
        ("--all-features", common.all_features),
        ("--no-default-features", common.no_default_features),
        ("--exec", options.exec),
    ];
    let mut words = vec!["cargo nvocc build".to_owned()];
    words.extend(options.profile.iter().map(|name| format!("--profile {name}")));
    words.extend(common.features.iter().map(|list| format!("--features {list}")));
    words.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| (*flag).to_owned()));
    if !options.arguments.is_empty() {
        let arguments = shlex::try_join(options.arguments.iter().map(String::as_str)).unwrap_or_default();
        words.push(format!("-- {}", nvocc_core::text::shorten(&nvocc_core::text::one_line(&arguments), 80)));
    }
    words.join(" ")
}
