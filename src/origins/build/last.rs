//! A package's last `build`, whose calls the other commands use.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use nvocc_core::{CargoOptions, Config, Gap, Outdated, Reason, Unselected, text};
use nvocc_engine::fingerprint::{Change, State};
use nvocc_engine::{Inventory, Planned, Project, Seen, env, files};

use super::SuppliedArchs;
use super::replay::{Replayer, Trust};
use super::unrecorded::{Candidate, OutputReader};
use crate::Result;
use crate::builds::command::ExecCommand;
use crate::builds::{Build, Builds, Run};
use crate::cli::Common;
use crate::context::Context;
use crate::intercept::call;
use crate::intercept::mirror::{Home, real_nvcc};
use crate::origins::compile::Terms;
use crate::project::cargo_options;
use crate::project::script_run::ScriptRun;

pub struct LastBuild {
    home: Home,
    /// Never empty. Cargo runs a script once for each target.
    builds: Vec<Build>,
}

fn homes(context: &Context, project: &Project) -> Vec<Home> {
    let under_cargo = context.finder.member(project).map(|member| Home::under_cargo(&member.target_dir));
    under_cargo.into_iter().chain(Home::under_exec(project.root())).collect()
}

/// The wanted builds of the latest run whose options and GPUs fit this command's.
fn latest(context: &Context, project: &Project, home: &Home, is_wanted: impl Fn(&Build) -> bool) -> Vec<Build> {
    let mut builds = Builds::load(home).map(|builds| builds.list).unwrap_or_default();
    let gpus = LazyCell::new(|| SuppliedArchs::of(context, project).unwrap_or_default().archs);
    let fits = |run: &Run| {
        // Only a `build` that the user chose may stand for another architecture.
        has_options(run, &context.common, &project.config) && (was_chosen(run, project) || run.gpus == *gpus)
    };
    builds.retain(|build| build.run.started > 0 && is_wanted(build) && fits(&build.run));
    let started = builds.iter().map(|build| build.run.started).max();
    builds.retain(|build| Some(build.run.started) == started);
    builds
}

/// Whether the user ran `build` with options of their own choice, and not those of the config's `[build]`.
fn was_chosen(run: &Run, project: &Project) -> bool {
    !run.is_implicit && project.config.build.is_none()
}

/// Whether the run had the options that the command line and the config state. Those left open may be anything.
fn has_options(run: &Run, common: &Common, config: &Config) -> bool {
    let wanted = cargo_options(common, config);
    match config.build.as_ref().map(|build| build.exec.as_deref()) {
        Some(Some(line)) => run.command == Some(ExecCommand::new(&config.dir, &ExecCommand::words_of(line)).key()),
        Some(None) => run.command.is_none() && !run.has_arguments && run.options == wanted,
        None if run.command.is_some() => wanted.profile.is_none(),
        None => run.options == completed(wanted, &run.options),
    }
}

/// `given`, with what it leaves open taken from `earlier`.
fn completed(given: CargoOptions, earlier: &CargoOptions) -> CargoOptions {
    let profile = given.profile.clone().or(earlier.profile.clone());
    let target = given.target.clone().or(earlier.target.clone());
    let features = if given.chooses_features() { given } else { earlier.clone() };
    CargoOptions { profile, target, ..features }
}

/// The dependencies whose kernels the last build compiled. `chosen` are the selected packages.
pub fn last_dependencies(context: &Context, chosen: &[Project]) -> Result<Vec<Planned>> {
    let Some(workspace) = context.finder.workspace()? else { return Ok(Vec::new()) };
    let home = Home::under_cargo(&workspace.target_dir);
    let is_own = |build: &Build| {
        let is_of_chosen = build.run.packages.iter().eq(chosen.iter().flat_map(|project| &project.package.name));
        is_of_chosen && build.script.as_ref().is_some_and(|script| script.workspace == workspace.root)
    };
    let mut builds = latest(context, &context.finder.leading(chosen)?, &home, is_own);
    builds.retain(|build| build.is_dependency() && build.has_kernels());
    builds.sort_by(|one, other| one.dir.cmp(&other.dir));
    let mut packages = Vec::new();
    for own in builds.chunk_by(|one, other| one.dir == other.dir) {
        let name = own[0].script.as_ref().map_or("", |script| &script.package);
        let project = context.finder.of_dependency(name, &own[0].dir)?;
        if !project.config.names_sources_or_flags() {
            packages.push(LastBuild { home: home.clone(), builds: own.to_vec() }.plan(context, &project, None)?);
        }
    }
    Ok(packages)
}

impl LastBuild {
    /// `None` also if the config or the helper says what to compile.
    /// A build with kernels wins over a later one without.
    pub fn of(context: &Context, project: &Project) -> Option<Self> {
        if context.finder.uses_helper(project) || project.config.names_sources_or_flags() {
            return None;
        }
        let is_own = |build: &Build| build.dir == project.root();
        let last_in = |home: Home| Self { builds: latest(context, project, &home, is_own), home };
        let found = homes(context, project).into_iter().map(last_in).filter(|last| !last.builds.is_empty());
        found.max_by_key(|last| (last.has_kernels(), last.builds[0].run.started))
    }

    pub fn has_kernels(&self) -> bool {
        self.builds.iter().any(Build::has_kernels)
    }

    /// For a build without kernels: whether another run would have none either.
    pub fn stays_idle(&self, project: &Project, inventory: &Inventory) -> bool {
        let was_there = |path: &PathBuf| self.builds[0].sources.names().any(|name| name == files::portable(path));
        let is_cargos = self.builds[0].script.is_some();
        is_cargos && self.why_outdated(project).is_none() && inventory.sources().iter().all(was_there)
    }

    /// The options to run it with again; `None` where its command is not known.
    fn repetition(&self, project: &Project) -> Option<CargoOptions> {
        let run = &self.builds[0].run;
        (project.config.build.is_some() || run.command.is_none() && !run.has_arguments).then(|| run.options.clone())
    }

    /// The files in which the package's builds are remembered.
    pub fn places(context: &Context, project: &Project) -> Vec<PathBuf> {
        homes(context, project).iter().map(Builds::path).collect()
    }

    /// A dependency has no `inventory`.
    pub fn plan(&self, context: &Context, project: &Project, inventory: Option<&Inventory>) -> Result<Planned> {
        let builds = &self.builds;
        let run = &builds[0].run;
        let mut planned = super::start(project, builds);
        let (calls, has_all) = super::recorded(builds, &self.home.log());
        let nvcc = real_nvcc(&context.session()?.toolkit).map(|path| call::stamp(&path)).ok();
        let trust = Trust::SameCompiler(if context.common.no_cache { None } else { nvcc });
        let replayer = Replayer { terms: Terms::new(context, project)?, trust, gpus: &[] };
        let replays = replayer.plan(&calls, &mut planned);
        let added_archs = replays.added_archs.clone();
        replays.add_to(&mut planned);

        let files = builds.iter().flat_map(|build| &build.unrecorded).filter(|file| file.path.exists());
        let mut reader = OutputReader::new(context, &calls);
        for file in files.filter(|file| project.excludes(&file.path).is_none()) {
            reader.read(&Candidate::own(&file.path), &mut planned);
        }
        reader.finish(&mut planned);
        super::follows::mark(builds, &self.home.log(), &mut planned);
        super::plan_cpp_files(builds, &self.home.log(), inventory, &mut planned);

        planned.note(format!("the sources and flags are those of `{}`", run.label));
        if let Some(inventory) = inventory {
            let was_seen = |path: &Path| {
                let now = (files::portable(path), files::digest(path).map_or(State::Exists, State::Content));
                builds[0].sources.paths.contains(&now)
            };
            let why = |path: &Path| if was_seen(path) { Reason::NotCompiled } else { Reason::NewerThanBuild };
            if super::leave_out_sources(builds, &calls, inventory, why, &mut planned) {
                planned.awaits_build = self.repetition(project);
            }
        }
        if !added_archs.is_empty() {
            let archs = text::list(&added_archs);
            let note = format!("that build compiled nothing for {archs}, so its other flags were taken to hold there");
            planned.note(note);
        }
        planned.known.depends_on.extend(builds.iter().flat_map(|build| build.headers.names()).map(PathBuf::from));
        match self.why_outdated(project).or((!has_all).then_some(Outdated::RecordsGone)) {
            Some(cause) => {
                planned.omit(Gap::OldBuild { command: run.label.clone(), cause });
                planned.awaits_build = self.repetition(project);
            }
            None => super::doubt_flags(builds, &calls, &mut planned),
        }
        if !run.has_every_unit {
            planned.omit(Unselected::Units);
        }
        if !context.common.archs.is_empty() {
            planned.omit(Unselected::Archs);
        }
        Ok(planned)
    }

    /// Why today's build may not be that one.
    fn why_outdated(&self, project: &Project) -> Option<Outdated> {
        let run = &self.builds[0].run;
        let seen = Seen::default();
        // A variable that is unset now may have been meant for that one `build`, as its features were.
        let is_chosen = was_chosen(run, project);
        let counts =
            |change: &Change| !is_chosen || !matches!(change, Change::Variable(name) if env::unwatched(name).is_none());
        if run.has_failed {
            return Some(Outdated::Failed);
        } else if let Some(change) = run.manifests.first_change(Path::new(""), &seen) {
            return Some(Outdated::Changed(change.name(project.root())));
        }
        for build in self.builds.iter().filter(|build| !build.is_dependency()) {
            let mut changes =
                [&build.build_files, &build.headers].into_iter().flat_map(|files| files.changes(Path::new(""), &seen));
            if let Some(change) = changes.find(counts) {
                return Some(Outdated::Changed(change.name(project.root())));
            } else if let Some(out_dir) = build.out_dir().filter(|dir| ScriptRun::of(dir).is_none()) {
                return Some(if build.is_finished && out_dir.exists() {
                    Outdated::UnknownLayout
                } else {
                    Outdated::RecordsGone
                });
            }
        }
        None
    }
}
