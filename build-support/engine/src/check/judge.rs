//! Holds what was measured to the configs, the baselines and the recorded launches.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use nvocc_core::{
    Baseline, Evaluation, Omission, Report, Result, Subject, Survey, Whereabouts, account, evaluate, redact_variant,
};

use super::{Measured, Project, Settings, recordings, shorthands};
use crate::measure::Outcome;
use crate::plan::Plan;
use crate::{files, manifest, stored};

/// The baselines that exist, by their paths.
pub type Baselines = BTreeMap<PathBuf, Baseline>;

/// One package's verdicts, with what it takes to look closer at its kernels.
pub struct Judged {
    pub project: Project,
    pub plans: Vec<Plan>,
    /// As it was measured, without recorded launches.
    pub outcome: Outcome,
    pub evaluation: Evaluation,
    /// The files that were searched for host code that has changed since its launches were recorded.
    pub host_files: Vec<PathBuf>,
    saved_verdict: Option<Report>,
}

impl Judged {
    pub fn report(&self) -> Report {
        let mut report = self.saved_verdict.clone().unwrap_or_else(|| Report::of(&self.evaluation));
        // A compiler spells a path as the flags do, and reports are published.
        let root = format!("{}/", files::portable(self.project.root()));
        if self.project.root().parent().is_some() {
            report.messages_mut().for_each(|message| *message = message.replace(&root, ""));
        }
        report
    }
}

pub fn load_baselines(packages: &[Measured]) -> Result<Baselines> {
    let mut found = Baselines::new();
    for Measured { project, .. } in packages {
        if !found.contains_key(&project.baseline) {
            let loaded = stored::baseline::load(&project.baseline);
            let baseline = if project.is_dependency { loaded.unwrap_or_default() } else { loaded? };
            found.extend(baseline.map(|baseline| (project.baseline.clone(), baseline)));
        }
        // Earlier releases stored a variant's flags as they were.
        let entries = found.get_mut(&project.baseline).into_iter().flat_map(|baseline| &mut baseline.entries);
        for variant in
            entries.filter(|entry| entry.package == project.package.name).flat_map(|entry| &mut entry.variant)
        {
            *variant = redact_variant(variant, project.root());
        }
    }
    for (path, baseline) in &mut found {
        let own = packages.iter().filter(|measured| measured.project.baseline == *path);
        let surveys: Vec<_> = own.map(|measured| (&measured.outcome.survey, measured.project.root())).collect();
        stored::follow_between_packages(baseline, &surveys);
    }
    Ok(found)
}

/// Without `excuses`, the baselines excuse no finding, so the verdicts are those that a new baseline would hold.
pub fn judge(packages: Vec<Measured>, baselines: &Baselines, settings: &Settings<'_>, excuses: bool) -> Vec<Judged> {
    let projects: Vec<&Project> = packages.iter().map(|measured| &measured.project).collect();
    let mut surveys: Vec<Survey> = packages.iter().map(|measured| measured.outcome.survey.clone()).collect();
    keep_best_accounts(&projects, &mut surveys);
    let recordings = recordings::add(&projects, &mut surveys, settings.host_search);

    // A budget is unused only if none of the packages under its config uses it.
    let mut by_config: BTreeMap<_, (Vec<usize>, Vec<Subject<'_>>)> = BTreeMap::new();
    for (index, (project, survey)) in projects.iter().zip(surveys).enumerate() {
        let is_shared = projects.iter().filter(|other| other.baseline == project.baseline).count() > 1;
        let (indexes, subjects) = by_config.entry(Arc::as_ptr(&project.config)).or_default();
        indexes.push(index);
        let mut subject = subject(project, survey, baselines.get(&project.baseline), is_shared);
        if !excuses {
            subject.baseline = None;
        }
        subjects.push(subject);
    }
    let mut evaluations = BTreeMap::new();
    for (indexes, subjects) in by_config.into_values() {
        let config = &projects[indexes[0]].config;
        evaluations.extend(indexes.into_iter().zip(evaluate(config, subjects, settings.options)));
    }
    let mut evaluations: Vec<Evaluation> = evaluations.into_values().collect();
    let mut host_files = vec![Vec::new(); packages.len()];
    for recording in recordings {
        for &package in &recording.packages {
            host_files[package].clone_from(&recording.host_files);
        }
        recording.report_stale(&projects, &mut evaluations);
        recording.report_unmatched(&projects, &mut evaluations);
    }

    let mut judged = Vec::new();
    for ((measured, evaluation), host_files) in packages.into_iter().zip(evaluations).zip(host_files) {
        let Measured { project, plans, outcome, saved_verdict } = measured;
        judged.push(Judged { project, plans, outcome, evaluation, host_files, saved_verdict });
    }
    judged
}

/// `is_shared` says that another package of the run has the same baseline.
fn subject<'a>(
    project: &'a Project,
    mut survey: Survey,
    baseline: Option<&'a Baseline>,
    is_shared: bool,
) -> Subject<'a> {
    let root = project.root();
    survey.features = survey.features.or_else(|| project.features_under(survey.origin, &project.package.features));
    let mut patterns = project.config.budgets.iter().flat_map(|budget| &budget.kernels);
    if patterns.any(|pattern| pattern.text.contains(['<', ':'])) {
        survey.shorthands = shorthands::of(&survey.kernels, root);
    }
    let mut whereabouts = Whereabouts::default();
    if let Some(baseline) = baseline {
        let has_members = project.package.name.is_some() && manifest::declared_features(root).is_none();
        let is_only_package = project.baseline.parent() == Some(root) && !has_members && !is_shared;
        whereabouts = Whereabouts { is_only_package, ..stored::find_whereabouts(baseline, &survey, root) };
    } else if !project.is_dependency {
        survey.omissions.extend(stored::baseline::bypassed(&project.baseline, &project.package).map(Omission::from));
    }
    Subject { survey, root, baseline, whereabouts }
}

/// Where several packages see one file, only the best account of it stays: one may leave out what another measures.
fn keep_best_accounts(projects: &[&Project], surveys: &mut [Survey]) {
    if surveys.len() < 2 {
        return;
    }
    let absolute = |project: &Project, path: &str| files::normalize(&project.root().join(path));
    let accounts: Vec<_> = surveys.iter().map(|survey| account(survey).inputs).collect();
    let mut best: HashMap<PathBuf, _> = HashMap::new();
    for (project, inputs) in projects.iter().zip(&accounts) {
        for input in inputs {
            let own = (input.state, &input.reason);
            best.entry(absolute(project, &input.path)).and_modify(|known| *known = own.max(*known)).or_insert(own);
        }
    }
    for ((project, inputs), survey) in projects.iter().zip(&accounts).zip(surveys) {
        for input in inputs {
            if best[&absolute(project, &input.path)] == (input.state, &input.reason) {
                continue;
            }
            survey.omissions.retain(|omission| !matches!(omission, Omission::Input(path, _) if *path == input.path));
            survey.included.remove(&input.path);
        }
    }
}
