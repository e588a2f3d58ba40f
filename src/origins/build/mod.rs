//! Plans a package from the recorded calls of a real build.

mod claim;
mod ended;
mod flags;
mod follows;
mod last;
pub mod prefetch;
mod replay;
mod stale;
mod supply;
mod unrecorded;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Gap, Origin, Reason, text};
use nvocc_engine::{CommandLine, Flags, Inventory, Planned, Project, Role, Seen, files};

use super::cpp;
use crate::builds::Build;
use crate::builds::entry::{Entry, Review};
use crate::builds::rule::Standing;
use crate::intercept::intent::Intent;
use crate::intercept::log::{Log, Logged};

pub use ended::EndedBuild;
pub use last::{LastBuild, last_dependencies};
pub use supply::SuppliedArchs;

/// A call that the report is made from.
struct BuildCall {
    entry: Entry,
    logged: Logged,
    is_rebuilt: bool,
}

impl BuildCall {
    fn new(entry: Entry, logged: Logged) -> Self {
        Self { is_rebuilt: entry.is_rebuilt(), entry, logged }
    }

    fn files_read(&self) -> Vec<PathBuf> {
        self.entry.files_read(&self.logged.call)
    }

    fn is_native(&self) -> bool {
        Intent::of(&CommandLine::parse(&self.logged.call.invocation.inlined)).is_native
    }
}

/// A build that is one call of nvcc has only the entries of its last run.
fn entries(builds: &[Build]) -> impl Iterator<Item = &Entry> {
    builds.iter().flat_map(|build| {
        build.entries.iter().filter(|entry| !build.run.is_one_call || entry.standing == Standing::Fresh)
    })
}

/// The calls that count, and whether the log still has them all.
fn recorded(builds: &[Build], log: &Log) -> (Vec<BuildCall>, bool) {
    let counts = |entry: &&Entry| entry.standing.counts() && entry.has_sources();
    let load = |entry: &Entry| Some(BuildCall::new(entry.clone(), log.get(&entry.id)?));
    let calls: Vec<_> = entries(builds).filter(counts).map(load).collect();
    let has_all = calls.iter().all(Option::is_some);
    (calls.into_iter().flatten().collect(), has_all)
}

/// The C++ files that nvcc compiled get its flags. They hold no device code, so only a call's command line names them.
fn plan_cpp_files(builds: &[Build], log: &Log, inventory: Option<&Inventory>, planned: &mut Planned) {
    let mut found: Vec<cpp::Compiled> = Vec::new();
    for logged in entries(builds).filter(|entry| entry.standing.counts()).filter_map(|entry| log.get(&entry.id)) {
        let call = &logged.call.invocation;
        let line = CommandLine::parse(&call.inlined);
        for path in line.values(Role::Input).map(|input| files::normalize(&call.cwd.join(input))) {
            if files::has_any_extension(&path, &cpp::EXTENSIONS) && !found.iter().any(|own| own.path == path) {
                let flags = Flags::of_call(&line, &call.cwd);
                let product = planned.name(&logged.call.output);
                found.push(cpp::Compiled { path, flags, product });
            }
        }
    }
    cpp::plan(inventory.unwrap_or(&Inventory::default()), found, planned);
}

/// What the builds say of the package, before any call is planned.
fn start(project: &Project, builds: &[Build]) -> Planned {
    let mut planned = Planned::new(project, Origin::Build);
    planned.known.survey.features =
        builds.first().and_then(|build| project.features_under(Origin::Build, &build.run.features));
    planned.out_dirs = builds.iter().filter_map(Build::out_dir).map(Path::to_owned).collect();
    planned.build_files = builds.iter().flat_map(|build| build.build_files.files()).map(PathBuf::from).collect();
    for entry in entries(builds) {
        planned.build_files.extend(entry.options_files.files().map(PathBuf::from));
        if entry.standing == Standing::OutputLost {
            for review in &entry.reviews {
                planned.exclude_or_leave_out(&review.path, Reason::OutputLost);
            }
        }
    }
    planned.known.depends_on.clone_from(&planned.build_files);
    planned
}

/// Adds a gap for the calls whose flags may differ now, since a build file or the command has changed.
fn doubt_flags(builds: &[Build], calls: &[BuildCall], planned: &mut Planned) {
    let Some(Build { run, .. }) = builds.first() else { return };
    let seen = Seen::default();
    let names_command = planned.project.config.build_command().is_some();
    let mut outputs = Vec::new();
    let mut cause = None;
    for BuildCall { entry, .. } in calls {
        let is_excluded = |review: &Review| planned.project.excludes(&review.path).is_some();
        if !entry.reviews.is_empty() && entry.reviews.iter().all(is_excluded) {
            continue;
        }
        let change = entry.older_build_files.first_change(Path::new(""), &seen);
        let file = change.map(|change| change.name(planned.project.root()));
        let command = if entry.command == run.command {
            None
        } else if entry.has_inline_script && run.has_inline_script {
            Some("the command's script")
        } else {
            names_command.then_some("the command")
        };
        if let Some(changed) = file.or(command.map(str::to_owned)) {
            outputs.push(planned.name(&entry.footprint.output));
            cause.get_or_insert(changed);
        }
    }
    if let Some(changed) = cause {
        planned.omit(Gap::Unconfirmed { outputs, changed });
    }
}

/// The package's sources that no call compiled. One that a call includes is among them.
fn uncompiled(builds: &[Build], inventory: &Inventory) -> Vec<PathBuf> {
    let compiled: HashSet<&PathBuf> =
        entries(builds).flat_map(|entry| &entry.reviews).map(|review| &review.path).collect();
    inventory.sources().into_iter().filter(|path| !compiled.contains(path)).collect()
}

/// Leaves out each uncompiled source, for the config's reason or else for `why`.
/// Returns whether one is newer than the build.
fn leave_out_sources(
    builds: &[Build],
    calls: &[BuildCall],
    inventory: &Inventory,
    why: impl Fn(&Path) -> Reason,
    planned: &mut Planned,
) -> bool {
    let read = calls.iter().flat_map(BuildCall::files_read);
    let included: HashSet<PathBuf> = read.filter(|path| files::has_extension(path, "cu")).collect();
    let mut left_out = 0;
    let mut has_newer = false;
    for path in uncompiled(builds, inventory) {
        let reason = planned.project.excludes(&path).unwrap_or_else(|| why(&path));
        left_out += usize::from(reason == Reason::NotCompiled && !included.contains(&path));
        has_newer |= reason == Reason::NewerThanBuild && !included.contains(&path);
        planned.leave_out(&path, reason);
    }
    if left_out > 0 && !calls.is_empty() {
        let of = text::if_any(" of ", planned.project.package.name.as_ref(), "");
        planned.note(format!("the build leaves out {}{of}; -v lists them", text::count(left_out, ".cu file")));
    }
    has_newer
}
