//! Plans whole packages, each from its last build or else from its config.

use std::collections::HashSet;
use std::sync::Arc;

use nvocc_core::{Origin, Reason, Unselected};
use nvocc_engine::{Inventory, Look, Planned, Project, RustCode, files};

use super::build::LastBuild;
use super::config::Configured;
use super::{FileInput, Given, Work, build, cpp, strings};
use crate::Result;
use crate::context::Context;

/// A package's plan, with the files that it was made from.
pub struct PlannedPackage {
    pub planned: Planned,
    pub artifacts: Vec<FileInput>,
    pub inventory: Inventory,
}

pub fn plan(context: &Context, given: &Given, work: &mut Work) -> Result<()> {
    let (mut projects, others) = context.finder.selected()?;
    // Sources outside every package go to the first that builds them.
    projects.sort_by_key(|project| !context.finder.uses_helper(project));
    let mut taken = HashSet::new();
    for project in &projects {
        let PlannedPackage { mut planned, artifacts, inventory } = plan_package(context, project, given, None)?;
        let is_told_its_sources = matches!(planned.known.survey.origin, Origin::Build | Origin::Helper);
        for plan in &mut planned.plans {
            plan.units.retain(|unit| {
                let is_first = taken.insert(files::normalize(&plan.root.join(&unit.source)));
                is_first || is_told_its_sources || !unit.source.starts_with("../")
            });
        }
        if planned.known.survey.origin != Origin::Build {
            cpp::plan(&inventory, Vec::new(), &mut planned);
        }
        let rust = RustCode::of(&inventory);
        strings::plan(context, &rust, &mut planned)?;
        leave_out_device_code(&inventory, &rust, &mut planned);
        if shares_config(project, &others) {
            planned.omit(Unselected::Packages);
        }
        work.files.extend(artifacts.into_iter().map(|input| (work.packages.len(), input)));
        work.packages.push(planned);
    }
    if context.common.packages.is_empty() && given.borrowed_tasks.is_none() {
        work.packages.extend(build::last_dependencies(context)?);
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
    let list = |look| inventory.unwrap_or_else(|| Inventory::of_package(project.root(), &project.config, look));
    let last = if given.borrowed_tasks.is_none() { LastBuild::of(context, project) } else { None };
    let mut package = if let Some(last) = last {
        let inventory = list(Look::Everywhere);
        let planned = last.plan(context, project, Some(&inventory))?;
        PlannedPackage { planned, artifacts: Vec::new(), inventory }
    } else {
        let configured = Configured::new(context, project, given);
        let inventory = list(configured.look());
        let (planned, artifacts) = configured.plan(context, &inventory)?;
        PlannedPackage { planned, artifacts, inventory }
    };
    package.planned.known.depends_on.extend(LastBuild::places(context, project));
    Ok(package)
}

/// Whether a package with kernels, that this run leaves out, is under the same config.
pub fn shares_config(project: &Project, others: &[Project]) -> bool {
    let has_kernels = |other: &Project| {
        let inventory = Inventory::of_package(other.root(), &other.config, Look::Everywhere);
        !inventory.sources().is_empty() || !RustCode::of(&inventory).with_kernels.is_empty()
    };
    others.iter().filter(|other| Arc::ptr_eq(&other.config, &project.config)).any(has_kernels)
}

/// Device code that Rust code names is shipped, so it needs a source or a check.
fn leave_out_device_code(inventory: &Inventory, rust: &RustCode, planned: &mut Planned) {
    let sources = inventory.sources();
    for path in inventory.device_code() {
        let has_source = sources.iter().any(|source| source.file_stem() == path.file_stem());
        let reason = if !has_source && rust.named_device_code.contains(&path) {
            Reason::NamedByRust
        } else {
            Reason::DeviceCode
        };
        planned.leave_out(&path, planned.project.excludes(&path).unwrap_or(reason));
    }
}

/// No package owns the sources of a workspace's root that is not itself a package.
fn leave_out_workspace_root(context: &Context, work: &mut Work) -> Result<()> {
    let Some(workspace) = context.finder.workspace()? else { return Ok(()) };
    let Some(planned) = work.packages.first_mut() else { return Ok(()) };
    if workspace.members.iter().any(|member| member.dir == workspace.root) {
        return Ok(());
    }
    let (config, root) = (context.finder.around(&workspace.root)?.config, planned.project.root().to_owned());
    let named = config.all_targets().iter().flat_map(|target| target.sources.iter().flatten()).next();
    let look = if named.is_some() { Look::WhereNamed } else { Look::Everywhere };
    for path in Inventory::of_package(&workspace.root, &config, look).sources() {
        let not_named = named.map(|pattern| Reason::NotInSources(config.line_from(&root, pattern.line)));
        planned.leave_out(&path, config.excludes(&path, &root).or(not_named).unwrap_or(Reason::NoPackage));
    }
    Ok(())
}
