//! `baseline`: records today's figures, and loosens none unless told to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use nvocc_core::baseline::Acceptance;
use nvocc_core::text::count;
use nvocc_core::{Baseline, Origin, Report};
use nvocc_engine::{Judged, Measured, files, stored};

use nvocc_engine::check::{self, Baselines};

use crate::context::Context;
use crate::machine_code::rules;
use crate::origins::{Profiles, Work};
use crate::{Result, Status, bail, console, pipeline};

const MAX_LISTED: usize = 20;

pub fn write(context: &Context, work: Work, accept_regressions: bool) -> Result<Status> {
    let (measured, options) = pipeline::measure(context, work)?;
    // Sorted, so that two runs cannot wait for each other.
    let dirs: BTreeSet<&Path> = measured.iter().filter_map(|package| package.project.baseline.parent()).collect();
    let _locks: Vec<_> = dirs.into_iter().map(files::lock_dir).collect();
    let mut baselines = check::load_baselines(&measured)?;
    let existing: BTreeSet<_> = baselines.keys().cloned().collect();
    let marks = marks(context, &measured, &baselines)?;
    let mut judged = check::judge(measured, &baselines, &check::Settings { options, ..Default::default() }, false);
    rules::apply(context, &mut judged, &baselines, Profiles::ForBaseline, options.baseline_command())?;
    let (mut would_loosen, mut unreliable) = (Vec::new(), Vec::new());
    for Judged { project, evaluation, .. } in &judged {
        let is_first = !existing.contains(&project.baseline);
        let acceptance = if accept_regressions || is_first { Acceptance::Everything } else { Acceptance::NothingWorse };
        let baseline = baselines.entry(project.baseline.clone()).or_default();
        let update = baseline.compare(evaluation, &project.config).update(&evaluation.verdicts, acceptance);
        *baseline = Baseline { built: marks[&project.baseline].clone(), ..update.baseline };
        would_loosen.extend(update.would_loosen);
        unreliable.extend(update.unreliable);
    }
    let report = pipeline::page(context, &judged, Report::new()).report;
    report.notes.iter().chain(&report.gaps).for_each(console::note);
    if !report.failures.is_empty() {
        report.failures.iter().for_each(|failure| console::error(failure));
        bail!("the baseline was not written, because not everything could be measured");
    }
    for (path, baseline) in baselines {
        if existing.contains(&path) || !baseline.entries.is_empty() {
            save(baseline, &path, &context.cwd)?;
        }
    }

    let limit = if context.common.shows_all() { usize::MAX } else { MAX_LISTED };
    let listed = |causes: &[String]| {
        let list: String = causes.iter().take(limit).map(|why| format!("\n  {why}")).collect();
        (!causes.is_empty()).then(|| (count(causes.len(), "kernel"), list))
    };
    if let Some((kernels, list)) = listed(&unreliable) {
        console::error(&format!("unreliable figures kept {kernels} out of the baseline:{list}"));
    }
    if let Some((kernels, list)) = listed(&would_loosen) {
        let advice = "Fix them, or record them with --accept-regressions";
        console::error(&format!("{kernels} would loosen the baseline, and stayed as before:{list}\n{advice}"));
    }
    Ok(if unreliable.is_empty() && would_loosen.is_empty() { Status::Passed } else { Status::Findings })
}

/// For each baseline, the packages whose entries will come from a real build. Guessed flags never replace those.
fn marks(
    context: &Context,
    packages: &[Measured],
    baselines: &Baselines,
) -> Result<BTreeMap<PathBuf, BTreeSet<String>>> {
    let mut marks = BTreeMap::new();
    for Measured { project, plans, outcome, .. } in packages {
        let (path, origin) = (&project.baseline, outcome.survey.origin);
        let earlier = || baselines.get(path).map(|baseline| baseline.built.clone()).unwrap_or_default();
        let built: &mut BTreeSet<String> = marks.entry(path.clone()).or_insert_with(earlier);
        let name = project.package.name.clone().unwrap_or_default();
        let uses_helper = context.finder.uses_helper(project);
        let has_sources = plans.iter().flat_map(|plan| &plan.units).any(|unit| unit.embedded.is_none());
        if origin == Origin::Guess && has_sources && built.contains(&name) {
            bail!(
                "{} comes from a real build, and this run can only guess nvcc's flags, so it was not changed. \
                 Name the build in the [build] of nvocc.toml, or the `flags`",
                files::relative(path, &context.cwd)
            );
        } else if matches!(origin, Origin::Build | Origin::Database)
            && !uses_helper
            && !outcome.survey.kernels.is_empty()
        {
            built.insert(name);
        } else if (uses_helper || project.config.names_sources_or_flags()) && !plans.is_empty() {
            built.remove(&name);
        }
    }
    Ok(marks)
}

fn save(baseline: Baseline, path: &Path, cwd: &Path) -> Result<()> {
    let lines = count(baseline.entries.len(), "line");
    let excused =
        baseline.entries.iter().filter(|entry| !entry.excused.is_empty() || rules::has_excuses(entry)).count();
    stored::baseline::save(baseline, path)?;
    console::status("Wrote", format!("{}: {lines}, {excused} with excused findings", files::relative(path, cwd)));
    Ok(())
}
