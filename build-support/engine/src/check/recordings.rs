//! Gives the packages their recorded launches, and reports those that are stale or that no kernel took.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use nvocc_core::recorded::{Entry, Recorded, Sighting};
use nvocc_core::{About, BuiltIn, Evaluation, Failure, Finding, LaunchFrom, Location, Name, Survey, grouped, text};

use super::Project;
use crate::stored::host_code;
use crate::{files, stored};

const UNMATCHED_HELP: &str = "if they were renamed or removed, run `cargo nvocc record --fresh -- COMMAND`; if they \
    come from a dependency or are compiled at run time, select them in a budget with allow = \"unmatched-launch\"";

/// Where to look for host code that names a recorded kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum HostSearch {
    #[default]
    All,
    /// Only in the files that named it then. Cargo can watch those, and no walk is needed.
    Listed,
}

/// One file of launches.
pub struct Recording {
    path: PathBuf,
    /// The indexes of the packages that it applies to.
    pub packages: Vec<usize>,
    /// Those that were searched for the names of its kernels.
    pub host_files: Vec<PathBuf>,
    unmatched: Vec<Entry>,
    /// Each with the package that has its kernel, and a file of host code that has changed.
    stale: Vec<(usize, Entry, PathBuf)>,
}

pub fn add(projects: &[&Project], surveys: &mut [Survey], search: HostSearch) -> Vec<Recording> {
    let mut by_file: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (index, (project, survey)) in projects.iter().zip(&*surveys).enumerate() {
        // A run of `record`, or its saved report, is judged at what it launched.
        let mut launches = survey.kernels.iter().flat_map(|kernel| &kernel.launches);
        let is_a_run = launches.any(|launch| launch.from == LaunchFrom::Recorded && launch.file.is_none());
        if !is_a_run && !survey.kernels.is_empty() {
            let path = stored::launches::path_for(&project.baseline, &project.package);
            // The folders above a dependency are not its own.
            if !project.is_dependency || path.starts_with(project.root()) {
                by_file.entry(path).or_default().push(index);
            }
        }
    }
    // Only another package's signatures are asked for.
    let mut signatures: Vec<HashSet<String>> = Vec::new();
    if surveys.len() > 1 {
        for survey in &*surveys {
            signatures.push(survey.kernels.iter().map(|kernel| kernel.id.signature.clone()).collect());
        }
    }
    let mut recordings = Vec::new();
    for (path, indexes) in by_file {
        let recorded = stored::launches::load(&path).unwrap_or_else(|problem| {
            if !projects[indexes[0]].is_dependency {
                surveys[indexes[0]].failures.push(Failure::of_run(problem.to_string()));
            }
            Recorded::default()
        });
        let mut owners = vec![None; recorded.entries.len()];
        for &index in &indexes {
            let is_in_another_package = |signature: &str| {
                signatures.iter().enumerate().any(|(other, own)| other != index && own.contains(signature))
            };
            let found = recorded.add_to(
                &mut surveys[index],
                &files::relative(&path, projects[index].root()),
                &is_in_another_package,
            );
            for (owner, _) in owners.iter_mut().zip(found).filter(|(_, is_found)| *is_found) {
                owner.get_or_insert(index);
            }
        }
        let host_files = host_files(&recorded, &path, projects[indexes[0]], search);
        let changed = changed_files(&recorded, &path, projects[indexes[0]], &host_files);
        let mut unmatched = Vec::new();
        let mut stale = Vec::new();
        for (entry, owner) in recorded.entries.into_iter().zip(owners) {
            match owner {
                None => unmatched.push(entry),
                Some(_) if changed.is_empty() => {}
                Some(owner) => {
                    let file = changed.get(&entry.sighting()).map(|file| files::normalize(&path.with_file_name(file)));
                    stale.extend(file.map(|file| (owner, entry, file)));
                }
            }
        }
        recordings.push(Recording { path, packages: indexes, host_files, unmatched, stale });
    }
    recordings
}

/// A dependency's user cannot record again, so its recording is never stale.
fn may_be_stale(recorded: &Recorded, project: &Project) -> bool {
    !recorded.host_code.is_empty() && !project.is_dependency
}

fn host_files(recorded: &Recorded, path: &Path, project: &Project, search: HostSearch) -> Vec<PathBuf> {
    if !may_be_stale(recorded, project) {
        return Vec::new();
    }
    let mut found = host_code::listed_files(recorded, path);
    if search == HostSearch::All {
        found.extend(host_code::all_files(&project.package));
        found.sort();
        found.dedup();
    }
    found
}

fn changed_files(
    recorded: &Recorded,
    path: &Path,
    project: &Project,
    host_files: &[PathBuf],
) -> BTreeMap<Sighting, String> {
    if !may_be_stale(recorded, project) {
        return BTreeMap::new();
    }
    recorded.stale(&host_code::naming(recorded.entries.iter(), host_files, path))
}

impl Recording {
    /// One finding for each file that has changed. There is one evaluation for each package.
    pub fn report_stale(&self, projects: &[&Project], evaluations: &mut [Evaluation]) {
        const RULE: BuiltIn = BuiltIn::StaleRecording;
        let heeded = self.stale.iter().filter(|(index, entry, _)| !projects[*index].config.allows(RULE, &entry.symbol));
        for group in grouped(heeded, |(index, entry, file)| (*index, entry.simulated, file)) {
            let (index, first, file) = group[0];
            let project = projects[*index];
            let Some(level) = project.config.level(RULE) else { continue };
            let names = BTreeSet::from_iter(group.iter().map(|(_, entry, _)| Name::of(&entry.symbol).readable));
            let gpus = BTreeSet::from_iter(group.iter().map(|(_, entry, _)| &entry.gpu));
            let (verb, done) = if first.simulated { ("simulate", "simulated") } else { ("record", "recorded") };
            let file = files::relative(file, project.root());
            let message = format!(
                "{file} has changed since the launches of {} were {done} on {}",
                text::some_quoted(names.iter()),
                text::list(gpus)
            );
            let help =
                format!("run `cargo nvocc {verb} -- COMMAND` again; with --fresh, if it no longer launches them there");
            let mut finding = Finding::new(RULE, level, message, help);
            finding.launch = Some(Location { file: files::relative(&self.path, project.root()), line: first.line });
            evaluations[*index].findings.push((About::File(file), finding));
        }
    }

    /// One finding for all launches that no kernel took, and only if the run saw every kernel.
    pub fn report_unmatched(mut self, projects: &[&Project], evaluations: &mut [Evaluation]) {
        const RULE: BuiltIn = BuiltIn::UnmatchedLaunch;
        let is_whole = |evaluation: &Evaluation| {
            evaluation.coverage.has_whole_config() && evaluation.inputs.iter().all(|input| input.complaint().is_none())
        };
        if !evaluations.iter().all(is_whole) {
            return;
        }
        // A file above every config also serves packages that this run may have left out.
        let is_home = |index: &usize| self.path.parent() == Some(&projects[*index].config.dir);
        let Some(home) = self.packages.iter().copied().find(is_home) else { return };
        let project = projects[home];
        self.unmatched.retain(|entry| !project.config.allows(RULE, &entry.symbol));
        let (Some(first), Some(level)) = (self.unmatched.first(), project.config.level(RULE)) else { return };

        let file = files::relative(&self.path, &project.package.dir);
        let names: BTreeSet<String> = self.unmatched.iter().map(|entry| Name::of(&entry.symbol).readable).collect();
        let kernels = text::count(names.len(), "kernel");
        let named = text::some_quoted(names.iter());
        let message = format!("{file} has launches of {kernels} that this check did not find: {named}");
        let mut finding = Finding::new(RULE, level, message, UNMATCHED_HELP.to_owned());
        finding.launch = Some(Location { file, line: first.line });
        evaluations[home].findings.push((About::Package, finding));
    }
}
