//! Plans whole packages, each from its last build or else from its config.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use nvocc_core::{Origin, Reason, Unselected, extend_unique};
use nvocc_engine::{Inventory, Look, Planned, Project, RustCode, files};

use super::build::LastBuild;
use super::config::Configured;
use super::{FileInput, Found, Given, Work, build, cpp, strings};
use crate::Result;
use crate::context::Context;
use crate::project::Member;

/// A package's plan, with the files that it was made from.
pub struct PlannedPackage {
    pub planned: Planned,
    pub artifacts: Vec<FileInput>,
    pub inventory: Inventory,
}

pub fn plan(context: &Context, given: &Given, work: &mut Work) -> Result<()> {
    let (mut projects, others) = context.finder.selected()?;
    let chosen = projects.clone();
    // Sources outside every package go to the first that builds them.
    projects.sort_by_key(|project| !context.finder.uses_helper(project));
    let mut taken = HashSet::new();
    for project in &projects {
        let PlannedPackage { mut planned, mut artifacts, inventory } = plan_package(context, project, given, None)?;
        let is_told_its_sources = matches!(planned.origin(), Origin::Build | Origin::Helper);
        for plan in &mut planned.plans {
            plan.units.retain(|unit| {
                let is_first = taken.insert(files::normalize(&plan.root.join(&unit.source)));
                is_first || is_told_its_sources || !unit.source.starts_with("../")
            });
        }
        if planned.origin() != Origin::Build {
            cpp::plan(&inventory, Vec::new(), &mut planned);
        }
        let rust = RustCode::of(&inventory);
        strings::plan(context, &rust, &mut planned)?;
        add_device_code(&inventory, &rust, &mut planned, &mut artifacts);
        if shares_config(project, &others) {
            planned.omit(Unselected::Packages);
        }
        work.files.extend(artifacts.into_iter().map(|input| (work.packages.len(), input)));
        work.packages.push(planned);
    }
    // With a `[build]`, dependencies count only if the check needs that build, so that all machines agree.
    let is_built = |planned: &Planned| planned.origin() == Origin::Build;
    let may_vary = projects.iter().all(|project| project.config.build.is_none());
    if (may_vary || work.packages.iter().any(is_built) || !work.has_input()) && given.borrowed_tasks.is_none() {
        work.packages.extend(build::last_dependencies(context, &chosen)?);
    }
    if others.is_empty() {
        leave_out_workspace_root(context, work)?;
    }
    Ok(())
}

/// The one place that chooses a package's origin. With `inventory`, no other source is looked for.
pub fn plan_package(
    context: &Context,
    project: &Project,
    given: &Given,
    inventory: Option<Inventory>,
) -> Result<PlannedPackage> {
    let list = |look| inventory.unwrap_or_else(|| project.inventory(look));
    let last = if given.borrowed_tasks.is_none() { LastBuild::of(context, project) } else { None };
    let mut package = if let Some(last) = last.as_ref().filter(|last| last.has_kernels()) {
        let inventory = list(Look::Everywhere);
        let planned = last.plan(context, project, Some(&inventory))?;
        PlannedPackage { planned, artifacts: Vec::new(), inventory }
    } else {
        let configured = Configured::new(context, project, given);
        let inventory = list(configured.look());
        let (mut planned, artifacts) = configured.plan(context, &inventory)?;
        if planned.origin() == Origin::Guess && given.borrowed_tasks.is_none() {
            planned = weigh_guess(context, planned, last.as_ref(), &inventory);
        }
        PlannedPackage { planned, artifacts, inventory }
    };
    package.planned.known.depends_on.extend(LastBuild::places(context, project));
    Ok(package)
}

/// Has guessed flags wait for the package's own build, if that may compile kernels.
/// `idle` is an earlier run of that build which compiled none.
fn weigh_guess(context: &Context, mut guess: Planned, idle: Option<&LastBuild>, inventory: &Inventory) -> Planned {
    let project = guess.project.clone();
    let member = context.finder.member(&guess.project);
    let has_builder = member.as_ref().is_some_and(|member| member.other_builder().is_some());
    let may_have_builder = || guess.has_input() && member.as_ref().is_some_and(Member::script_may_compile);
    let has_command = project.config.build_command().is_some();
    if !idle.is_some_and(|last| last.stays_idle(&project, inventory)) {
        guess.awaits_build = (has_command || has_builder || may_have_builder()).then(Default::default);
    }
    if !has_builder || idle.is_none() {
        return guess;
    }
    let Some(gap) = member.and_then(|member| member.feature_off(&project.package.features)) else { return guess };
    let mut planned = Planned { awaits_build: guess.awaits_build.take(), ..Planned::new(&project, Origin::Build) };
    for path in inventory.sources() {
        planned.exclude_or_leave_out(&path, Reason::NotCompiled);
    }
    // In a package without sources, the feature may only turn on a dependency's kernels.
    if guess.has_input() {
        planned.omit(gap);
    }
    planned
}

/// Whether a package with kernels, that this run leaves out, is under the same config.
pub fn shares_config(project: &Project, others: &[Project]) -> bool {
    others.iter().filter(|other| Arc::ptr_eq(&other.config, &project.config)).any(has_kernels)
}

/// The names of the packages with kernels that this run leaves out.
pub fn others_with_kernels(context: &Context) -> Vec<String> {
    let (_, others) = context.finder.selected().unwrap_or_default();
    others.into_iter().filter(has_kernels).filter_map(|project| project.package.name).collect()
}

fn has_kernels(project: &Project) -> bool {
    let inventory = project.inventory(Look::Everywhere);
    !inventory.sources().is_empty() || RustCode::of(&inventory).has_kernels()
}

/// PTX, cubins and fatbins are read if `sources` names them or Rust code ships them, unless a build has made them.
fn add_device_code(inventory: &Inventory, rust: &RustCode, planned: &mut Planned, inputs: &mut Vec<FileInput>) {
    let named: Vec<PathBuf> = planned.plans.iter().flat_map(|plan| plan.device_code.clone()).collect();
    let mut candidates = named.clone();
    extend_unique(&mut candidates, rust.device_code.iter().cloned().chain(inventory.device_code()));
    for path in candidates {
        let unit = planned.name(&path);
        if planned.known.survey.measured.contains(&unit) || inputs.iter().any(|input| input.path == path) {
            continue;
        }
        let is_named = named.contains(&path);
        if !is_named && let Some(reason) = planned.project.excludes(&path) {
            planned.leave_out(&path, reason);
        } else if planned.has_product(&unit) {
            planned.leave_out(&path, Reason::Duplicate);
        } else if is_named || rust.device_code.contains(&path) {
            planned.known.depends_on.push(path.clone());
            inputs.push(FileInput { path, unit, found: if is_named { Found::Named } else { Found::InRustCode } });
        } else {
            planned.leave_out(&path, Reason::DeviceCode);
        }
    }
}

/// No package owns the sources of a workspace's root that is not itself a package.
fn leave_out_workspace_root(context: &Context, work: &mut Work) -> Result<()> {
    let Some(workspace) = context.finder.workspace()? else { return Ok(()) };
    let Some(planned) = work.packages.first_mut() else { return Ok(()) };
    if workspace.members.iter().any(|member| member.dir == workspace.root) {
        return Ok(());
    }
    let config = context.finder.around(&workspace.root)?.config;
    let root = planned.project.root().to_owned();
    let named = config.source_patterns().next();
    let look = if named.is_some() { Look::WhereNamed } else { Look::Everywhere };
    for path in Inventory::of_package(&workspace.root, &config, look).sources() {
        let not_named = named.map(|pattern| Reason::NotInSources(config.line_from(&root, pattern.line)));
        planned.leave_out(&path, config.excludes(&path, &root).or(not_named).unwrap_or(Reason::NoPackage));
    }
    Ok(())
}
