//! Which files can change the next report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::Failure;
use nvocc_engine::{Judged, Plan, Planned, Reads, files, manifest, stored};

use super::preview::Saved;
use super::saves::{Followed, Tree};
use crate::context::Context;
use crate::origins::{Found, Work};

const SETTINGS: [&str; 3] = [stored::config::FILE_NAME, "Cargo.toml", stored::baseline::FILE_NAME];
/// A compiler names the files that matter first.
const MAX_FAILURE_LINES: usize = 40;

/// All that is known before anything is compiled. `named` are the paths on the command line.
pub fn planned(context: &Context, work: &Work, named: &[PathBuf]) -> Followed {
    let mut followed = Followed::default();
    for path in named {
        if path.is_dir() {
            followed.trees.insert(Tree { root: path.clone(), with_binaries: true });
        } else {
            followed.files.insert(path.clone());
        }
    }
    followed
        .files
        .extend(work.files.iter().filter(|(_, file)| file.found != Found::InFolder).map(|(_, file)| file.path.clone()));
    for planned in &work.packages {
        followed.files.extend(settings(planned));
        followed.files.extend(context.finder.member(&planned.project).and_then(|member| member.script));
        for plan in &planned.plans {
            followed.files.extend(plan.units.iter().map(|unit| files::normalize(&plan.root.join(&unit.source))));
        }
        if named.is_empty() {
            let dirs = planned.plans.iter().flat_map(|plan| &plan.source_dirs).chain([&planned.project.package.dir]);
            followed.trees.extend(dirs.map(|dir| Tree { root: dir.clone(), with_binaries: false }));
        }
    }
    followed
}

fn settings(planned: &Planned) -> Vec<PathBuf> {
    let project = &planned.project;
    let mut paths = vec![project.baseline.clone()];
    paths.extend(stored::launches::places(&project.baseline, &project.package));
    paths.extend(project.config.path.clone());

    paths.extend(planned.known.depends_on.iter().cloned());
    let top = manifest::workspace_root(&project.package.dir);
    let dirs = project.package.dir.ancestors().take_while(|dir| dir.starts_with(&top));
    for dir in dirs.chain([top.as_path()]) {
        paths.extend(SETTINGS.map(|name| dir.join(name)));
    }
    paths
}

/// The headers of the units, so that saving one cancels even their first compile.
pub fn add_units(followed: &mut Followed, units: &[Saved<'_>]) {
    for unit in units {
        let (dir, system_dirs) = unit.draft.dirs();
        add_reads(followed, dir, &unit.draft.reads, &system_dirs);
    }
}

/// What a run of the preprocessor in `dir` read and looked for.
fn add_reads(followed: &mut Followed, dir: &Path, reads: &Reads, system_dirs: &[PathBuf]) {
    for path in reads.inputs.names().map(|name| dir.join(name)) {
        let plain = files::normalize(&path);
        if !system_dirs.iter().any(|system| plain.starts_with(system)) {
            // Past a link, `..` leads elsewhere than the text suggests.
            followed.files.insert(if plain.exists() == path.exists() { plain } else { path });
        }
    }
}

/// What only the compiles and the readers have found out.
pub fn add_measured(followed: &mut Followed, packages: &[Judged]) {
    for Judged { project, plans, outcome, .. } in packages {
        followed.files.extend(outcome.depends_on.iter().cloned());
        let units = outcome.survey.kernels.iter().map(|kernel| project.root().join(&kernel.id.unit));
        followed.files.extend(units.map(|path| files::normalize(&path)));
        for (dir, reads) in &outcome.reads {
            add_reads(followed, dir, reads, &outcome.system_dirs);
        }
        for failure in &outcome.survey.failures {
            followed.files.extend(plans.iter().flat_map(|plan| named_in(failure, plan)));
        }
    }
}

/// The package's folder stands for a failure that names no unit.
pub fn failed_units(packages: &[Judged]) -> HashSet<PathBuf> {
    let mut failed = HashSet::new();
    for Judged { project, outcome, .. } in packages {
        let units = outcome.survey.failures.iter().map(|failure| failure.unit.as_deref().unwrap_or_default());
        failed.extend(units.map(|unit| project.root().join(unit)));
    }
    failed
}

/// A preprocessor that fails does not list what it read, but it names the header that is broken or missing.
fn named_in(failure: &Failure, plan: &Plan) -> Vec<PathBuf> {
    let lines = failure.message.lines().take(MAX_FAILURE_LINES);
    let pieces = lines.flat_map(|line| line.split([':', '(', '\'', '"', ',']));
    let is_file_name = |piece: &&str| {
        piece.rsplit_once('.').is_some_and(|(_, end)| !end.is_empty() && end.chars().all(char::is_alphanumeric))
    };
    let names: Vec<&str> =
        pieces.map(|piece| piece.rsplit("from ").next().unwrap_or(piece).trim()).filter(is_file_name).collect();

    let mut paths = Vec::new();
    for unit in plan.units.iter().filter(|unit| failure.unit.as_ref() == Some(&unit.source)) {
        for (_, flags) in &unit.builds {
            let dir = flags.dir.as_ref().unwrap_or(&plan.root);
            let mut dirs = vec![dir.clone()];
            dirs.extend(flags.search_paths().iter().map(|include| dir.join(include)));
            let found = names.iter().map(|name| dir.join(name)).filter(|file| file.is_file());
            dirs.extend(found.map(|file| file.with_file_name("")));
            paths.extend(dirs.iter().flat_map(|dir| names.iter().map(|name| files::normalize(&dir.join(name)))));
        }
    }
    paths
}
