//! Which files can change the next report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::survey::Failure;
use nvocc_engine::measure::Reads;
use nvocc_engine::nvcc::{CommandLine, Role};
use nvocc_engine::plan::{Flags, Plan};
use nvocc_engine::{files, manifest, stored};

use super::preview::Saved;
use super::saves::{Followed, Tree};
use crate::pipeline::{Part, Work};

const SETTINGS: [&str; 3] = [stored::config::FILE_NAME, "Cargo.toml", stored::baseline::FILE_NAME];
/// A compiler names the files that matter first.
const MAX_FAILURE_LINES: usize = 40;

/// All that is known before anything is compiled. `named` are the paths on the command line.
pub fn planned(work: &Work, named: &[PathBuf]) -> Followed {
    let mut followed = Followed::default();
    for path in named {
        if path.is_dir() {
            followed.trees.insert(Tree { root: path.clone(), with_binaries: true });
        } else {
            followed.files.insert(path.clone());
        }
    }
    for part in &work.parts {
        followed.files.extend(settings(part));
        followed.files.extend(part.files.iter().filter(|file| !file.in_folder).map(|file| file.path.clone()));
        for plan in &part.plans {
            followed.files.extend(plan.units.iter().map(|unit| files::normalize(&plan.root.join(&unit.source))));
        }
        if named.is_empty() {
            let dirs = part.plans.iter().flat_map(|plan| &plan.source_dirs).chain([&part.project.package.dir]);
            followed.trees.extend(dirs.map(|dir| Tree { root: dir.clone(), with_binaries: false }));
        }
    }
    followed
}

fn settings(part: &Part) -> Vec<PathBuf> {
    let project = &part.project;
    let mut paths = vec![project.baseline.clone()];
    paths.extend(stored::launches::places(&project.baseline, &project.package));
    paths.extend(project.config.path.clone());
    paths.extend(project.script().map(Path::to_owned));
    paths.extend(part.depends_on.iter().cloned());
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
    let names = reads.files.iter().map(|(name, _)| name).chain(reads.probes.keys()).chain(reads.links.keys());
    for path in names.map(|name| dir.join(name)) {
        let plain = files::normalize(&path);
        if !system_dirs.iter().any(|system| plain.starts_with(system)) {
            // Past a link, `..` leads elsewhere than the text suggests.
            followed.files.insert(if plain.exists() == path.exists() { plain } else { path });
        }
    }
}

/// What only the compiles and the readers have found out.
pub fn add_measured(followed: &mut Followed, work: &Work) {
    for part in &work.parts {
        let root = &part.project.package.dir;
        followed.files.extend(part.depends_on.iter().cloned());
        followed.files.extend(part.survey.kernels.iter().map(|kernel| files::normalize(&root.join(&kernel.id.unit))));
        for (dir, reads) in &part.reads {
            add_reads(followed, dir, reads, &part.system_dirs);
        }
        for failure in &part.survey.failures {
            followed.files.extend(part.plans.iter().flat_map(|plan| named_in(failure, plan)));
        }
    }
}

/// The package's folder stands for a failure that names no unit.
pub fn failed_units(work: &Work) -> HashSet<PathBuf> {
    let mut failed = HashSet::new();
    for part in &work.parts {
        let units = part.survey.failures.iter().map(|failure| failure.unit.as_deref().unwrap_or_default());
        failed.extend(units.map(|unit| part.project.package.dir.join(unit)));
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
            dirs.extend(search_dirs(flags).iter().map(|include| dir.join(include)));
            dirs.extend(
                names
                    .iter()
                    .map(|name| dir.join(name))
                    .filter(|file| file.is_file())
                    .map(|file| file.with_file_name("")),
            );
            paths.extend(dirs.iter().flat_map(|dir| names.iter().map(|name| files::normalize(&dir.join(name)))));
        }
    }
    paths
}

fn search_dirs(flags: &Flags) -> Vec<String> {
    let mut dirs = flags.includes.clone();
    for argument in CommandLine::parse(&flags.nvcc).0.iter().filter(|argument| argument.role == Role::SearchPath) {
        dirs.extend(argument.value.iter().flat_map(|list| list.split(',')).map(str::to_owned));
    }
    dirs
}
