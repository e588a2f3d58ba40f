//! Gives the packages their recorded launches, and reports those that no kernel took.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use nvocc_core::recorded::{Entry, Recorded};
use nvocc_core::{
    About, BuiltIn, Config, Evaluation, Failure, Finding, LaunchFrom, Location, Name, Spellings, Survey, text,
};

use super::Project;
use crate::{files, stored};

const RULE: BuiltIn = BuiltIn::UnmatchedLaunch;
const HELP: &str = "if they were renamed or removed, run `cargo nvocc record --fresh -- COMMAND`; if they come from a \
    dependency or are compiled at run time, select them in a budget with allow = \"unmatched-launch\"";

/// One file of launches.
pub struct Recording {
    path: PathBuf,
    /// The indexes of the packages that it applies to.
    packages: Vec<usize>,
    unmatched: Vec<Entry>,
}

pub fn add(projects: &[&Project], surveys: &mut [Survey]) -> Vec<Recording> {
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
    let signatures =
        |survey: &Survey| HashSet::<String>::from_iter(survey.kernels.iter().map(|own| own.id.signature.clone()));
    let signatures: Vec<_> = surveys.iter().filter(|_| surveys.len() > 1).map(signatures).collect();
    let mut recordings = Vec::new();
    for (path, indexes) in by_file {
        let recorded = stored::launches::load(&path).unwrap_or_else(|problem| {
            if !projects[indexes[0]].is_dependency {
                surveys[indexes[0]].failures.push(Failure::of_run(problem.to_string()));
            }
            Recorded::default()
        });
        let mut is_matched = vec![false; recorded.entries.len()];
        for &index in &indexes {
            let is_anothers = |signature: &str| {
                signatures.iter().enumerate().any(|(other, own)| other != index && own.contains(signature))
            };
            let found =
                recorded.add_to(&mut surveys[index], &files::relative(&path, projects[index].root()), &is_anothers);
            is_matched.iter_mut().zip(found).for_each(|(before, now)| *before |= now);
        }
        let unmatched = recorded.entries.into_iter().zip(is_matched).filter(|(_, is_matched)| !is_matched);
        recordings.push(Recording { path, packages: indexes, unmatched: unmatched.map(|(entry, _)| entry).collect() });
    }
    recordings
}

impl Recording {
    /// There is one evaluation for each package.
    pub fn report_unmatched(mut self, projects: &[&Project], evaluations: &mut [Evaluation]) {
        let is_whole = |evaluation: &Evaluation| {
            evaluation.coverage.has_whole_config() && evaluation.inputs.iter().all(|input| input.complaint().is_none())
        };
        // A file above every config also serves packages that this run may have left out.
        let is_home = |index: &usize| self.path.parent() == Some(&projects[*index].config.dir);
        let Some(home) = self.packages.iter().copied().find(is_home).filter(|_| evaluations.iter().all(is_whole))
        else {
            return;
        };
        let project = projects[home];
        self.unmatched.retain(|entry| !is_allowed(entry, &project.config));
        let (Some(first), Some(level)) = (self.unmatched.first(), project.config.level(RULE)) else { return };

        let file = files::relative(&self.path, &project.package.dir);
        let names: BTreeSet<String> = self.unmatched.iter().map(|entry| Name::of(&entry.symbol).readable).collect();
        let (kernels, named) = (text::count(names.len(), "kernel"), text::some_quoted(names.iter()));
        let message = format!("{file} has launches of {kernels} that this check did not find: {named}");
        let mut finding = Finding::new(RULE, level, message, HELP.to_owned());
        finding.launch = Some(Location { file, line: first.line });
        evaluations[home].findings.push((About::Package, finding));
    }
}

fn is_allowed(entry: &Entry, config: &Config) -> bool {
    let spellings = Spellings::of(&entry.symbol);
    let mut allowing = config.budgets.iter().filter(|budget| budget.allow.contains(&RULE.into()));
    allowing.any(|budget| budget.kernels.is_empty() || budget.kernels.iter().any(|pattern| pattern.matches(&spellings)))
}
