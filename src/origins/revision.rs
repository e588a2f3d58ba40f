//! Plans an older revision, with the flags of today's build and the tasks of today's build script.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use nvocc_core::{Gap, Origin};
use nvocc_engine::{Inventory, Planned, Unit, files};

use super::helper::Tasks;
use super::{Given, Work, database};
use crate::Result;
use crate::builds::build_files;
use crate::cli::Common;
use crate::context::Context;
use crate::project::checkout::Checkout;
use crate::project::{Member, ScriptCode};

/// Today's options, with their paths moved into the checkout.
pub fn common(today: &Context, checkout: &Checkout) -> Common {
    let twin = |path: &PathBuf| checkout.twin(&today.cwd.join(path));
    let given = &today.common;
    let config =
        given.config.as_ref().map(|path| Some(twin(path)).filter(|old| old.exists()).unwrap_or(today.cwd.join(path)));
    Common { config, manifest_path: given.manifest_path.as_ref().map(twin), ..given.clone() }
}

/// `old` is a context in the checkout. Also returns the gaps: the changes that a comparison cannot show.
pub fn plan(
    old: &Context,
    today: &Context,
    planned: &Work,
    paths: &[PathBuf],
    checkout: &Checkout,
) -> Result<(Work, Vec<Gap>)> {
    let mut twins: Vec<PathBuf> = paths.iter().map(|path| checkout.twin(&today.cwd.join(path))).collect();
    twins.retain(|path| path.exists() && !database::is_database(path));
    let mut borrowed = HashMap::new();
    let mut gaps = Vec::new();
    for Planned { project, known, .. } in &planned.packages {
        let Some(member) = today.finder.member(project) else { continue };
        let tasks = Tasks::of(today, project, &member);
        if known.survey.origin != Origin::Build {
            let changed = changed_script_input(&member, &tasks, checkout);
            gaps.extend(changed.map(|path| Gap::OlderScriptNotRun(files::relative(&path, &today.cwd))));
        }
        borrowed.insert(member.name, tasks);
    }
    let given = Given { borrowed_tasks: Some(borrowed), ..Given::default() };
    let has_inputs = old.cwd.exists() && (!twins.is_empty() || paths.is_empty());
    let mut work = if has_inputs { super::plan(old, &twins, &given)? } else { Work::new(old) };
    let relocation = checkout.relocation();
    work.packages.iter_mut().flat_map(|planned| &mut planned.plans).for_each(|plan| plan.relocate(&relocation));

    for built in planned.packages.iter().filter(|own| matches!(own.origin(), Origin::Build | Origin::Database)) {
        let mut replayed = in_checkout(built, checkout, &mut gaps);
        let dir = checkout.twin(built.project.root());
        match work.packages.iter_mut().find(|guessed| guessed.project.root() == dir) {
            Some(guessed) => {
                replayed.plans.extend(guessed.plans.drain(..).filter(|plan| plan.units.iter().any(is_string)));
                *guessed = replayed;
            }
            None => work.packages.push(replayed),
        }
    }
    Ok((work, gaps))
}

fn is_string(unit: &Unit) -> bool {
    unit.embedded.is_some()
}

/// A changed input of the build script, if the script may have given the older revision other settings.
fn changed_script_input(member: &Member, tasks: &Tasks, checkout: &Checkout) -> Option<PathBuf> {
    let codes = [member.script_code(), ScriptCode::read(&checkout.twin(member.script.as_ref()?))];
    let has_own_code = member.uses_helper() && !member.script_crates.is_empty();
    if !codes.iter().any(ScriptCode::may_add_settings)
        && !tasks.adds_settings()
        && !has_own_code
        && member.other_builder().is_none()
    {
        return None;
    }
    let mut inputs = member.script_sources();
    inputs.extend(tasks.inputs(member).iter().flat_map(|inputs| inputs.names()).map(PathBuf::from));
    member.script.iter().chain(&inputs).find(|path| !checkout.has_same(path)).cloned()
}

/// For a package whose flags are a build's, which never ran in the checkout.
fn in_checkout(today: &Planned, checkout: &Checkout, gaps: &mut Vec<Gap>) -> Planned {
    let project = &today.project;
    let root = project.root();
    let is_generated = |path: &Path| today.out_dirs.iter().any(|dir| path.starts_with(dir));
    let is_unchanged = |unit: &Unit| {
        let is_same = |path: PathBuf| is_generated(&path) || checkout.has_same(&path);
        unit.kept
            .as_ref()
            .is_some_and(|kept| kept.inputs.files().all(|name| is_same(files::normalize(&kept.cwd.join(name)))))
    };
    let mut old = Planned { out_dirs: today.out_dirs.clone(), ..Planned::new(project, today.origin()) };
    old.known.survey.kernels.clone_from(&today.known.survey.kernels);
    let mut as_today = today.known.survey.unrecorded.clone();
    for mut plan in today.plans.iter().filter(|plan| !plan.units.iter().any(is_string)).cloned() {
        if !plan.units.iter().all(is_unchanged) {
            let source = |unit: &Unit| files::normalize(&root.join(&unit.source));
            let unrepeatable = plan.units.iter().filter(|unit| !unit.is_repeatable());
            as_today.extend(unrepeatable.map(|unit| today.name(&source(unit))));
            plan.units.retain(|unit| {
                !unit.is_repeatable() || is_generated(&source(unit)) || checkout.twin(&source(unit)).exists()
            });
            plan.relocate(&checkout.relocation());
        }
        old.plans.push(plan);
    }

    let old_root = checkout.twin(root);
    let mut deleted: Vec<String> =
        Inventory::of(&old_root).sources().iter().map(|path| files::relative(path, &old_root)).collect();
    deleted.retain(|source| !root.join(source).exists());
    let mut changed = today.build_files.clone();
    if today.origin() == Origin::Database {
        changed.extend(build_files::in_inventory(&Inventory::of(root), project));
    }
    // A build file that the checkout lacks may be generated, or ignored by git.
    changed.retain(|path| checkout.twin(path).exists() && !checkout.has_same(path));
    let changed: Vec<String> = changed.iter().map(|path| today.name(path)).collect();
    if !deleted.is_empty() {
        gaps.push(Gap::NoFlagsFor(deleted));
    }
    if !changed.is_empty() {
        gaps.push(Gap::SameFlagsDespite(changed));
    }
    if !as_today.is_empty() {
        gaps.push(Gap::SameFiles(as_today));
    }
    old
}
