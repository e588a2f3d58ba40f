//! Finds the outputs that are older than their sources, and those that another build has made in another way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Measurement, Origin, extend_unique};
use nvocc_engine::fingerprint::State;
use nvocc_engine::{Planned, Project, Request, Seen, files};

use super::BuildCall;
use super::replay::{Member, Replay, Replayer};
use crate::Result;
use crate::context::Context;
use crate::origins::read::read_output;

/// The outputs that were rebuilt out of sight, and do not hold what the recorded flags give.
pub fn made_otherwise(
    context: &Context,
    project: &Project,
    replayer: &Replayer<'_>,
    calls: &[BuildCall],
) -> Result<HashSet<PathBuf>> {
    let mut outputs = HashSet::new();
    if !calls.iter().any(|call| call.is_rebuilt) {
        return Ok(outputs);
    }
    let mut replays = replayer.plan(calls, &mut Planned::new(project, Origin::Build)).list;
    // Where a source has changed since, the output shows nothing of the flags.
    replays.retain(|replay| replay.last_call().is_rebuilt && stale_inputs(replay).is_empty());
    replays.iter_mut().flat_map(|replay| &mut replay.plan.units).for_each(|unit| unit.finds_launches = false);
    let requests: Vec<_> = replays.iter().map(|replay| Request::figures(&replay.plan)).collect();
    for (replay, today) in replays.iter().zip(context.compile(&requests)?) {
        let output = &replay.last_call().entry.footprint.output;
        if !today.survey.failures.is_empty() || !holds(context, project, output, &today.survey.kernels) {
            outputs.insert(output.clone());
        }
    }
    Ok(outputs)
}

/// Whether the file has all these kernels, with the figures that a binary shows.
fn holds(context: &Context, project: &Project, path: &Path, kernels: &[Measurement]) -> bool {
    let Ok(Some(found)) = read_output(context, project, path, &files::relative(path, project.root())) else {
        return false;
    };
    let key = |Measurement { id, figures, .. }: &Measurement| {
        (id.signature.clone(), id.base_arch(), figures.registers, figures.stack, figures.static_shared)
    };
    let in_file: HashSet<_> = found.survey.kernels.iter().map(key).collect();
    kernels.iter().all(|kernel| in_file.contains(&key(kernel)))
}

pub fn report(replays: &[Replay<'_>], planned: &mut Planned) {
    for (made, changed) in replays.iter().flat_map(stale_inputs) {
        let pair = (planned.name(&made), planned.name(&changed));
        extend_unique(&mut planned.known.survey.stale, [pair]);
    }
}

/// Each source or link that the build should have repeated, with the file that has changed.
fn stale_inputs(replay: &Replay<'_>) -> Vec<(PathBuf, PathBuf)> {
    let last = replay.last_call();
    let mut stale = Vec::new();
    let output = &last.entry.footprint.output;
    let is_rebuilt = last.is_rebuilt;
    for member in &replay.members {
        // A compile that cannot be repeated gets a gap instead.
        if member.change.is_some() && (!member.review.is_unrepeatable || member.source.is_ptx()) {
            stale.extend(changed_input(member, output, is_rebuilt).map(|path| (member.review.path.clone(), path)));
        }
        if !is_rebuilt && replay.link.is_some_and(|link| member.is_newer_than(link)) {
            stale.push((output.clone(), member.call.entry.footprint.output.clone()));
        }
    }
    stale
}

/// The member's first changed input that `output` may be older than.
fn changed_input(member: &Member<'_>, output: &Path, is_rebuilt: bool) -> Option<PathBuf> {
    let cwd = &member.call.logged.call.invocation.cwd;
    let seen = Seen::default();
    let is_read = |path: &PathBuf| member.inputs.files().any(|name| Path::new(name).file_name() == path.file_name());
    for (name, state) in member.call.entry.options_files.paths.iter().chain(&member.inputs.paths) {
        let path = files::normalize(&cwd.join(name));
        let bears_on_it = || {
            if is_rebuilt || *state == State::Unsettled {
                // It may have been read as it is now.
                files::modified(&path) > files::modified(output)
            } else {
                // A new folder matters only if it has a header that shadows another.
                !path.is_dir() || files::walk(&path, &mut |_| true).files.iter().any(is_read)
            }
        };
        if !state.holds(cwd, name, &seen) && bears_on_it() {
            return Some(path);
        }
    }
    None
}
