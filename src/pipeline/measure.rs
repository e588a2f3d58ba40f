//! Compiles and reads all that was planned.

use nvocc_core::lists::extend_unique;
use nvocc_core::survey::State;
use nvocc_engine::measure::{Keep, Measured, Request};
use nvocc_engine::plan::Plan;
use nvocc_engine::tools::parallel_map;

use super::built::Built;
use super::files::{Read, Reader};
use super::{Part, Work, headers, saved, strings, unrecorded};
use crate::context::Context;
use crate::intercept::recorded;
use crate::intercept::replay::Replay;
use crate::{Result, console};

pub fn measure(context: &Context<'_>, work: Work, keep: Keep) -> Result<Work> {
    let (work, warnings) = measure_quietly(context, work, keep)?;
    warnings.iter().for_each(|warning| console::compiler_warning(warning));
    Ok(work)
}

/// Returns the compilers' warnings, and does not print them.
pub fn measure_quietly(context: &Context<'_>, mut work: Work, keep: Keep) -> Result<(Work, Vec<String>)> {
    let mut warnings = Vec::new();
    read_files(context, &mut work, keep, &mut warnings)?;
    let outcomes = measure_plans(context, &work, keep)?;
    let takes_the_rest = work.shard.as_ref().is_none_or(|shard| shard.index == 1);
    for (part, outcomes) in work.parts.iter_mut().zip(outcomes) {
        for (index, measured) in outcomes.into_iter().enumerate() {
            let measured = find_headers(context, part, index, measured, keep)?;
            let measured = if work.options.from_build { review(context, part, index, measured) } else { measured };
            absorb(part, Some(index), measured, &mut warnings);
        }
        strings::account_for_included_texts(part);
        if takes_the_rest {
            add_the_builds_rest(context, part, work.options.from_build, &mut warnings)?;
        }
    }
    context.close()?;
    Ok((work, warnings))
}

fn absorb(part: &mut Part, plan: Option<usize>, mut measured: Measured, warnings: &mut Vec<String>) {
    if let Some(built) = &part.built {
        built.rename(&mut measured.survey, &part.project.package.dir);
    }
    part.survey.absorb(measured.survey);
    part.artifacts.extend(measured.artifacts.into_iter().map(|artifact| (plan, artifact)));
    part.reads.extend(measured.reads);
    part.depends_on.extend(measured.options_files);
    extend_unique(&mut part.system_dirs, measured.system_dirs);
    extend_unique(warnings, measured.warnings);
}

fn read_files(context: &Context<'_>, work: &mut Work, keep: Keep, warnings: &mut Vec<String>) -> Result<()> {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = context.common.jobs.map_or_else(cores, usize::from);
    let (mut named, mut found) = (Vec::new(), Vec::new());
    for (index, part) in work.parts.iter_mut().enumerate() {
        let reader = Reader { context, project: &part.project, flags: &work.flags, keep };
        let outcomes = parallel_map(&part.files, threads, |input| reader.read(input));
        for (input, outcome) in part.files.clone().into_iter().zip(outcomes) {
            match outcome {
                Ok(Read::Kernels(measured)) => absorb(part, None, *measured, warnings),
                Ok(Read::Report(report)) if input.in_folder => found.push((index, input.unit.clone(), *report)),
                Ok(Read::Report(report)) => named.push(*report),
                Err(problem) => part.survey.fail(Some(&input.unit), None, problem),
            }
        }
    }
    // A report that lies among sources or binaries is an older word on those very files.
    let has_fresh_input = work.parts.iter().any(|part| {
        !part.survey.kernels.is_empty()
            || !part.survey.failures.is_empty()
            || part.plans.iter().any(|plan| !plan.units.is_empty())
    });
    for (index, unit, report) in found {
        if has_fresh_input {
            let reason = "it is a saved report, beside other inputs; name it to read it".to_owned();
            work.parts[index].survey.account(&unit, State::Excluded(reason));
        } else {
            named.push(report);
        }
    }
    saved::add(context, work, &named, has_fresh_input)
}

/// The record that holds what a compile of the plan would give.
fn exact_replay<'a>(part: &'a Part, plan: &Plan, keep: Keep) -> Option<&'a Replay> {
    part.built.as_ref()?.replay_of(plan).filter(|replay| replay.is_exact && keep == Keep::Nothing)
}

/// For each part, the outcome of each plan.
fn measure_plans(context: &Context<'_>, work: &Work, keep: Keep) -> Result<Vec<Vec<Measured>>> {
    let (mut requests, mut replays) = (Vec::new(), Vec::new());
    for part in &work.parts {
        for plan in part.plans.iter().filter(|plan| !plan.units.is_empty()) {
            match exact_replay(part, plan, keep) {
                Some(replay) => replays.push(replay),
                None => requests.push(Request { plan, keep, trial: None }),
            }
        }
    }
    // Without a source, no compiler is needed.
    let (mut compiled, mut remembered) = (Vec::new(), Vec::new());
    if !requests.is_empty() {
        compiled = context.compile(&requests)?;
    }
    if !replays.is_empty() {
        let session = context.session()?;
        remembered = parallel_map(&replays, session.threads(), |replay| recorded::measure(session, replay));
    }
    let (mut compiled, mut remembered) = (compiled.into_iter(), remembered.into_iter());
    let mut outcome = |part: &Part, plan: &Plan| {
        if plan.units.is_empty() {
            let mut measured = Measured::default();
            plan.account(&Default::default(), &mut measured.survey);
            return measured;
        }
        if exact_replay(part, plan, keep).is_some() { remembered.next() } else { compiled.next() }.unwrap_or_default()
    };
    Ok(work.parts.iter().map(|part| part.plans.iter().map(|plan| outcome(part, plan)).collect()).collect())
}

/// Compiles again for as long as that finds headers. The helper would fail without them, so there it does not.
fn find_headers(
    context: &Context<'_>,
    part: &mut Part,
    index: usize,
    mut measured: Measured,
    keep: Keep,
) -> Result<Measured> {
    while !part.project.uses_helper() {
        let notes = headers::add_folders(&mut part.plans[index], &mut measured.survey);
        if notes.is_empty() {
            break;
        }
        extend_unique(&mut part.survey.notes, notes);
        measured = context.compile(&[Request { plan: &part.plans[index], keep, trial: None }])?.remove(0);
    }
    Ok(measured)
}

fn review(context: &Context<'_>, part: &Part, index: usize, mut measured: Measured) -> Measured {
    if let Some(built) = &part.built
        && let Some(replay) = built.replay_of(&part.plans[index])
    {
        Built::review(context, &part.project, replay, &mut measured);
    }
    measured
}

/// What a build made, and no plan can.
fn add_the_builds_rest(
    context: &Context<'_>,
    part: &mut Part,
    is_build: bool,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(built) = &part.built else { return Ok(()) };
    let out_dirs = if is_build { built.out_dirs.clone() } else { Vec::new() };
    part.survey.coverage.is_of_a_build = true;
    built.doubt_flags(&part.project.package.dir, &mut part.survey);
    for measured in built.remembered(context, is_build)? {
        absorb(part, None, measured, warnings);
    }
    out_dirs.iter().for_each(|out_dir| unrecorded::add_helper_reports(out_dir, part));
    unrecorded::add_files(context, part);
    Built::account_for_other_sources(part);
    Ok(())
}
