//! Evaluates what was measured, and joins it all into one report.

mod launches;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use nvocc_core::baseline::Baseline;
use nvocc_core::evaluate::{self, Subject};
use nvocc_core::report::{ForeignLaunch, PackageRoot, Report};
use nvocc_core::survey::{Failure, State};
use nvocc_core::verdict::Evaluation;
use nvocc_engine::measure::Artifact;
use nvocc_engine::plan::Plan;
use nvocc_engine::{files, manifest, stored};

use super::{Part, Work};
use crate::Result;
use crate::context::Context;
use crate::project::{Project, repository_root};
use crate::render::Page;

/// One project's verdicts, with what it takes to look closer at its kernels.
pub struct Judged {
    pub project: Project,
    pub evaluation: Evaluation,
    pub plans: Vec<Plan>,
    pub artifacts: Vec<(Option<usize>, Artifact)>,
    standing: Option<Report>,
    /// Only in a shard.
    foreign_launches: Vec<ForeignLaunch>,
}

/// Each baseline that exists, by its path. The parts learn what became of its units.
pub fn baselines(work: &mut Work) -> Result<BTreeMap<PathBuf, Baseline>> {
    let mut found = BTreeMap::new();
    let paths: Vec<PathBuf> = work.parts.iter().map(|part| part.project.baseline.clone()).collect();
    for Part { project, survey, .. } in &mut work.parts {
        let (path, package) = (&project.baseline, &project.package);
        if !found.contains_key(path) {
            found.extend(stored::baseline::load(path)?.map(|baseline| (path.clone(), baseline)));
        }
        let Some(baseline) = found.get(path) else {
            survey.gap(stored::baseline::bypassed(path, package));
            continue;
        };
        stored::find_whereabouts(baseline, survey, &package.dir);
        let has_members = package.name.is_some() && manifest::declared_features(&package.dir).is_none();
        let is_shared = paths.iter().filter(|other| *other == path).count() > 1;
        survey.coverage.only_package = path.parent() == Some(&package.dir) && !has_members && !is_shared;
    }
    Ok(found)
}

pub fn evaluate(mut work: Work, baselines: &BTreeMap<PathBuf, Baseline>) -> Vec<Judged> {
    account_across_packages(&mut work);
    let recordings = launches::add_recorded(&mut work.parts);
    let kept_for_merge =
        |part: &Part| if work.shard.is_some() { ForeignLaunch::all_of(&part.survey) } else { Vec::new() };
    let foreign: Vec<_> = work.parts.iter().map(kept_for_merge).collect();
    let mut judged: Vec<Option<Evaluation>> = work.parts.iter().map(|_| None).collect();
    let mut surveys: Vec<_> = work.parts.iter_mut().map(|part| std::mem::take(&mut part.survey)).collect();
    for (first, part) in work.parts.iter().enumerate() {
        if judged[first].is_some() {
            continue;
        }
        let config = &part.project.config;
        let sharing: Vec<usize> =
            (first..judged.len()).filter(|index| Arc::ptr_eq(&work.parts[*index].project.config, config)).collect();
        let mut subjects = Vec::new();
        for &index in &sharing {
            let project = &work.parts[index].project;
            let survey = std::mem::take(&mut surveys[index]);
            subjects.push(Subject { survey, root: &project.package.dir, baseline: baselines.get(&project.baseline) });
        }
        for (index, evaluation) in sharing.into_iter().zip(evaluate::evaluate(config, subjects, work.options)) {
            judged[index] = Some(evaluation);
        }
    }
    let mut evaluations: Vec<Evaluation> = judged.into_iter().flatten().collect();
    for recording in recordings {
        recording.report_unmatched(&work.parts, &mut evaluations);
    }
    let mut all = Vec::new();
    for ((part, evaluation), foreign_launches) in work.parts.into_iter().zip(evaluations).zip(foreign) {
        let Part { project, plans, artifacts, standing, .. } = part;
        all.push(Judged { project, evaluation, plans, artifacts, standing, foreign_launches });
    }
    all
}

/// A file that one package leaves out can be another's.
fn account_across_packages(work: &mut Work) {
    if work.parts.len() < 2 {
        return;
    }
    let mut best: HashMap<PathBuf, State> = HashMap::new();
    let absolute = |project: &Project, path: &str| files::normalize(&project.package.dir.join(path));
    for part in &work.parts {
        for input in &part.survey.inputs {
            let known = best.entry(absolute(&part.project, &input.path)).or_insert_with(|| input.state.clone());
            *known = input.state.clone().max(known.clone());
        }
    }
    for Part { project, survey, .. } in &mut work.parts {
        survey.inputs.retain(|input| best.get(&absolute(project, &input.path)) == Some(&input.state));
    }
}

/// `frame` holds what the report says of the run as a whole.
pub fn page(context: &Context<'_>, judged: Vec<Judged>, frame: Report) -> Page {
    let common = context.common;
    let mut page = Page {
        report: frame,
        repository: repository_root(&context.cwd),
        cwd: context.cwd.clone(),
        deny_warnings: common.deny_warnings,
        all: common.shows_all(),
        verbose: common.verbose > 0,
        quiet: common.quiet,
        ..Page::default()
    };
    for Judged { project, evaluation, standing, foreign_launches, .. } in judged {
        if let Some(shard) = &mut page.report.shard {
            shard.foreign_launches.extend(foreign_launches);
        }
        let own = standing.unwrap_or_else(|| Report::of(&evaluation));
        if !own.kernels.is_empty() || !own.failures.is_empty() || !own.inputs.is_empty() {
            let dir = files::relative(&project.package.dir, &page.repository);
            page.report.packages.push(PackageRoot { name: project.package.name, dir });
        }
        page.hardware.described.extend(project.config.hardware.described.iter().cloned());
        page.report.absorb(own);
    }
    let report = &mut page.report;
    if report.kernels.is_empty() && report.failures.is_empty() && report.shard.is_none() && report.run.is_none() {
        let message = "no kernel was found, so nothing was checked. Name the .cu files in `sources` in nvocc.toml or on the command line; \
                       a __global__ template counts only once it is instantiated";
        report.failures.push(Failure { message: message.to_owned(), ..Failure::default() });
    }
    page
}
