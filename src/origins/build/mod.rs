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
use crate::builds::entry::Entry;
use crate::builds::rule::Standing;
use crate::intercept::log::{Log, Logged};

pub use ended::Ended;
pub use last::{LastBuild, last_dependencies};
pub use supply::Supply;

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
}

fn entries(builds: &[Build]) -> impl Iterator<Item = &Entry> {
    builds.iter().flat_map(|build| {
        build.entries.iter().filter(|entry| !build.run.is_one_call || entry.standing == Standing::Fresh)
    })
}

/// With whether the log still has them all.
fn recorded(builds: &[Build], log: &Log) -> (Vec<BuildCall>, bool) {
    let counts = |entry: &&Entry| matches!(entry.standing, Standing::Fresh | Standing::Earlier) && entry.has_sources();
    let load = |entry: &Entry| Some(BuildCall::new(entry.clone(), log.get(&entry.id)?));
    let calls: Vec<_> = entries(builds).filter(counts).map(load).collect();
    let has_all = calls.iter().all(Option::is_some);
    (calls.into_iter().flatten().collect(), has_all)
}

/// The C++ files among the inputs of nvcc's calls. No call keeps a record of them, since they hold no device code.
fn cpp_files(builds: &[Build], log: &Log, planned: &Planned) -> Vec<cpp::Compiled> {
    let mut found: Vec<cpp::Compiled> = Vec::new();
    let counts = |entry: &&Entry| matches!(entry.standing, Standing::Fresh | Standing::Earlier);
    for logged in entries(builds).filter(counts).filter_map(|entry| log.get(&entry.id)) {
        let (call, line) = (&logged.call.invocation, CommandLine::parse(&logged.call.invocation.inlined));
        for path in line.values(Role::Input).map(|input| files::normalize(&call.cwd.join(input))) {
            if files::has_any_extension(&path, &cpp::EXTENSIONS) && !found.iter().any(|own| own.path == path) {
                let (flags, product) = (Flags::of_call(&line, &call.cwd), planned.name(&logged.call.output));
                found.push(cpp::Compiled { path, flags, product });
            }
        }
    }
    found
}

/// With no plan yet.
fn start(project: &Project, builds: &[Build]) -> Planned {
    let mut planned = Planned::new(project, Origin::Build);
    planned.known.survey.features =
        builds.first().and_then(|build| project.features_under(Origin::Build, &build.run.features));
    planned.out_dirs = builds.iter().filter_map(Build::out_dir).map(Path::to_owned).collect();
    planned.build_files = builds.iter().flat_map(|build| build.build_files.files()).map(PathBuf::from).collect();
    for entry in entries(builds) {
        planned.build_files.extend(entry.options_files.files().map(PathBuf::from));
        for review in entry.reviews.iter().filter(|_| entry.standing == Standing::OutputLost) {
            planned.leave_out(&review.path, project.excludes(&review.path).unwrap_or(Reason::OutputLost));
        }
    }
    planned.known.depends_on.clone_from(&planned.build_files);
    planned
}

/// For the calls whose flags may have changed with a build file, or with the command itself.
fn doubt_flags(builds: &[Build], calls: &[BuildCall], planned: &mut Planned) {
    let (seen, Some(Build { run, .. })) = (Seen::default(), builds.first()) else { return };
    let names_command = planned.project.config.build_command().is_some();
    let (mut outputs, mut cause) = (Vec::new(), None);
    for BuildCall { entry, .. } in calls {
        let is_excluded = |review: &crate::builds::entry::Review| planned.project.excludes(&review.path).is_some();
        if !entry.reviews.is_empty() && entry.reviews.iter().all(is_excluded) {
            continue;
        }
        let change = entry.older_build_files.first_change(Path::new(""), &seen);
        let file = change.map(|change| change.name(planned.project.root()));
        let command = match entry.command == run.command {
            false if entry.has_inline_script && run.has_inline_script => Some("the command's script"),
            false if names_command => Some("the command"),
            _ => None,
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

/// `why` is asked of each uncompiled source that the config does not exclude. Returns whether one is news to the build.
fn leave_out_sources(
    builds: &[Build],
    calls: &[BuildCall],
    inventory: &Inventory,
    why: impl Fn(&Path) -> Reason,
    planned: &mut Planned,
) -> bool {
    let read = calls.iter().flat_map(|call| call.entry.files_read(&call.logged.call));
    let included: HashSet<PathBuf> = read.filter(|path| files::has_extension(path, "cu")).collect();
    let (mut left_out, mut has_newer) = (0, false);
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
