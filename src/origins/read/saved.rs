//! Saved JSON reports as inputs, shards among them.

use std::collections::BTreeSet;

use nvocc_core::report::{Run, Shard};
use nvocc_core::{Extent, Load, ModuleFrom, Origin, Report, Unselected, text};
use nvocc_engine::{Planned, Project, files};

use crate::context::Context;
use crate::origins::Work;
use crate::origins::config::named_archs;
use crate::project::repository_root;
use crate::{Result, bail, read};

/// Whether the shards, if there are any, cover everything. A missing shard is an error.
fn check_shards(shards: &[&Shard]) -> Result<bool> {
    let Some(first) = shards.first() else { return Ok(false) };
    if shards.iter().any(|shard| (&shard.plan, shard.count) != (&first.plan, first.count)) {
        bail!(
            "these shards come from different checks; run every shard on the same sources, with the same options and the same N"
        );
    }
    let present: BTreeSet<u32> = shards.iter().map(|shard| shard.index).collect();
    let missing = (1..=first.count).filter(|index| !present.contains(index)).take(20);
    let missing: Vec<String> = missing.map(|index| format!("{index}/{}", first.count)).collect();
    if !missing.is_empty() {
        bail!("no verdict without every shard; missing: {}", text::list(missing));
    }
    Ok(first.complete)
}

/// Whether a shard launches a kernel of the package that another shard measured, and so judged without that launch.
fn has_crossing_launch(reports: &[Report], package: &Option<String>) -> bool {
    for (index, caller) in reports.iter().enumerate() {
        let foreign = caller.shard.iter().flat_map(|shard| &shard.foreign_launches);
        let called: BTreeSet<&String> = foreign.filter(|own| own.package == *package).map(|own| &own.symbol).collect();
        let mut others = reports[..index].iter().chain(&reports[index + 1..]).flat_map(|report| &report.kernels);
        if others.any(|kernel| kernel.package == *package && !kernel.is_private && called.contains(&kernel.symbol)) {
            return true;
        }
    }
    false
}

/// Whether a shard has a module that does not load, and left its verdict to the merge, since another may stand in.
fn has_open_module(reports: &[Report], package: &Option<String>) -> bool {
    let shards = reports.iter().filter(|report| report.shard.is_some());
    let modules = shards.flat_map(|report| &report.modules).filter(|module| module.package == *package);
    modules.flat_map(|module| &module.loads).any(Load::fails)
}

/// Whether a budget, a baseline or a named driver had a part in its verdict.
fn had_criteria(report: &Report) -> bool {
    let had_driver = report.modules.iter().flat_map(|module| &module.loads).any(|load| load.needs_newer_driver);
    had_driver
        || report.excused > 0
        || !report.changes.is_empty()
        || report.kernels.iter().any(|kernel| !kernel.budget.is_empty())
}

fn has_config_or_baseline(project: &Project) -> bool {
    project.config.path.is_some() || project.baseline.exists()
}

/// Where a config, a baseline, a flag or another input applies here, the kernels are judged anew; else their findings
/// stand.
pub fn add(context: &Context, work: &mut Work, reports: &[Report], has_fresh_input: bool) -> Result<()> {
    let common = &context.common;
    let shards: Vec<&Shard> = reports.iter().filter_map(|report| report.shard.as_ref()).collect();
    let is_complete = check_shards(&shards)? && common.archs.is_empty();
    let has_new_shape = common.block.is_some() || common.dynamic_shared.is_some();
    work.run = match reports {
        [only] if !has_fresh_input && !has_new_shape && common.archs.is_empty() => only.run.clone(),
        _ => simulations_of(reports, context),
    };
    for report in reports {
        work.options.block = work.options.block.or(report.block_size.map(Extent::along_x));
        work.options.dynamic_shared = work.options.dynamic_shared.or(report.dynamic_shared);
        let report = narrowed(report, context);
        let lacked_arch = !common.archs.is_empty() && report.kernels.iter().any(|kernel| kernel.occupancy.is_none());
        // The saved answers are for other architectures.
        let asks_anew = !common.archs.is_empty() && !report.modules.is_empty() && !had_criteria(&report);
        let was_judged = report.kernels.iter().any(|kernel| kernel.occupancy.is_some()) && !lacked_arch && !asks_anew;

        let of_inputs = report.inputs.iter().map(|input| &input.package);
        let of_refusals = report.refusals.iter().map(|refusal| &refusal.package);
        let of_failures = report.failures.iter().map(|failure| &failure.package).chain(of_refusals);
        let names: BTreeSet<_> =
            report.kernels.iter().map(|kernel| &kernel.package).chain(of_failures).chain(of_inputs).collect();
        for (position, name) in names.iter().copied().enumerate() {
            let project = project_of(context, &report, name)?;
            let planned = work.package(&project, Origin::Files);
            let has_criteria = has_config_or_baseline(&project) || has_new_shape;
            let must_be_judged =
                !has_criteria && (has_crossing_launch(reports, name) || has_open_module(reports, name));
            if must_be_judged && had_criteria(&report) {
                bail!(
                    "a launch or a module of one shard depends on another, so their config must be applied again; \
                     merge them in a checkout, beside the config and the baseline"
                );
            }
            let survey = &mut planned.known.survey;
            let is_first = survey.kernels.is_empty();
            let mut saved = report.survey(name);
            let named = named_archs(context, &project);
            for module in &mut saved.modules {
                // The helper's modules keep the architectures of their targets.
                if module.from != ModuleFrom::Helper && !named.is_empty() {
                    module.wanted.clone_from(&named);
                }
            }
            survey.absorb(saved);
            survey.omit(Unselected::Units);
            if position == 0 {
                survey.omissions.extend(report.gaps_in_settings());
            }
            let may_stand =
                !has_criteria && !must_be_judged && !has_fresh_input && (was_judged || report.kernels.is_empty());
            keep_verdict(planned, share(&report, name, position == 0, &names), is_first, may_stand);
        }
    }
    if is_complete {
        for planned in &mut work.packages {
            planned.known.survey.omissions.retain(|omission| *omission != Unselected::Units.into());
        }
    }
    Ok(())
}

/// A run with only the simulations, which decide whether the verdict is incomplete. The runs' tables of kernels would
/// no longer match the report.
fn simulations_of(reports: &[Report], context: &Context) -> Option<Run> {
    let all = reports.iter().flat_map(|report| &report.run).flat_map(|run| &run.simulations);
    let simulations = Vec::from_iter(all.filter(|own| read::selects(&context.common.archs, Some(own.arch))).cloned());
    (!simulations.is_empty()).then(|| Run::of(simulations))
}

/// A package keeps its saved verdict only if that of every report may stand.
fn keep_verdict(planned: &mut Planned, own: Report, is_first: bool, may_stand: bool) {
    if !may_stand {
        planned.saved_verdict = None;
    } else if is_first || planned.saved_verdict.is_some() {
        planned.saved_verdict.get_or_insert_with(Report::new).absorb(own);
    }
}

/// `--arch` filters the kernels that name an architecture, and fills in for those that name none.
fn narrowed(report: &Report, context: &Context) -> Report {
    let mut report = report.clone();
    let archs = &context.common.archs;
    if let Some(first) = archs.first() {
        report.kernels.iter_mut().for_each(|kernel| kernel.arch = kernel.arch.or(Some(*first)));
        report.kernels.retain(|kernel| read::selects(archs, kernel.arch));
        for module in &mut report.modules {
            module.wanted.retain(|arch| read::selects(archs, Some(*arch)));
        }
        report.findings.retain(|finding| finding.arch.is_none() || read::selects(archs, finding.arch));
        report.refusals.retain(|refusal| refusal.arch.is_none() || read::selects(archs, refusal.arch));
    }
    report
}

/// The package's own config if this checkout has it, and else the one here.
fn project_of(context: &Context, report: &Report, name: &Option<String>) -> Result<Project> {
    let root = report.packages.iter().find(|root| root.name == *name);
    let dir = root.map(|root| files::normalize(&repository_root(&context.cwd).join(&root.dir)));
    if let Some(dir) = dir.filter(|dir| dir.is_dir()) {
        let project = context.finder.around(&dir)?;
        if project.package.name == *name && has_config_or_baseline(&project) {
            return Ok(project);
        }
    }
    let mut project = context.finder.here()?;
    project.package.name.clone_from(name);
    Ok(project)
}

/// One package's part of a report. The first also takes what belongs to none of `names`.
fn share(report: &Report, name: &Option<String>, is_first: bool, names: &BTreeSet<&Option<String>>) -> Report {
    let belongs = |package: &Option<String>| package == name || is_first && !names.contains(package);
    let mut own = report.clone();
    own.kernels.retain(|kernel| belongs(&kernel.package));
    own.findings.retain(|finding| belongs(&finding.package));
    own.modules.retain(|module| belongs(&module.package));
    own.inputs.retain(|input| belongs(&input.package));
    own.failures.retain(|failure| belongs(&failure.package));
    own.refusals.retain(|refusal| belongs(&refusal.package));
    own.changes.retain(|change| belongs(&change.package));
    own.notes.clear();
    own.packages.clear();
    if !is_first {
        own.gaps.clear();
        own.excused = 0;
    }
    own
}
