//! Plans what a package's config and build script ask for.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use nvocc_core::survey::State;
use nvocc_engine::files;
use nvocc_engine::plan::{Additions, cuda_files, record, rust_files_with_kernels};

use super::settings::Call;
use super::{FileInput, Part, Settings, Work, last_build};
use crate::Result;
use crate::context::Context;
use crate::project::{Project, records};

pub fn plan(context: &Context<'_>, settings: &Settings, work: &mut Work) -> Result<()> {
    let (mut projects, others) = context.finder.selected()?;
    // Sources outside every package go to the first that builds them.
    projects.sort_by_key(|project| !project.uses_helper());
    let mut taken = HashSet::new();
    for project in &projects {
        let mut part = plan_package(context, project, &work.flags, settings)?;
        for plan in &mut part.plans {
            plan.units.retain(|unit| {
                let is_first = taken.insert(files::normalize(&plan.root.join(&unit.source)));
                is_first || part.built.is_some() || project.uses_helper() || !unit.source.starts_with("../")
            });
        }
        super::strings::plan(context, &work.flags, &mut part)?;
        super::strays::account_for_device_code(&mut part)?;
        part.survey.coverage.whole_config &= !shares_config(project, &others);
        work.parts.push(part);
    }
    if context.common.packages.is_empty() {
        work.parts.extend(last_build::dependencies(context, &work.flags, settings)?);
    }
    if others.is_empty() {
        account_for_workspace_root(context, work)?;
    }
    Ok(())
}

/// Whether a package with kernels, that this run leaves out, is under the same config.
pub fn shares_config(project: &Project, others: &[Project]) -> bool {
    let has_kernels = |other: &&Project| {
        cuda_files(&other.package.dir).is_ok_and(|found| !found.files.is_empty())
            || rust_files_with_kernels(&other.package.dir).is_ok_and(|found| !found.is_empty())
    };
    others.iter().filter(|other| Arc::ptr_eq(&other.config, &project.config)).any(|other| has_kernels(&other))
}

/// No package owns the sources of a workspace's root that is not itself a package.
fn account_for_workspace_root(context: &Context<'_>, work: &mut Work) -> Result<()> {
    let Some(workspace) = context.finder.workspace()? else { return Ok(()) };
    if workspace.members.iter().any(|member| member.dir == workspace.root) {
        return Ok(());
    }
    let config = context.finder.around(&workspace.root)?.config;
    let Some(part) = work.parts.first_mut() else { return Ok(()) };
    for path in cuda_files(&workspace.root)?.files {
        let root = &part.project.package.dir;
        let named = config.all_targets().iter().flat_map(|target| target.sources.iter().flatten()).next();
        let state = match config.exclusion(&config.defaults, &path).or(named) {
            Some(pattern) => State::Excluded(format!("{}:{}", config.file_from(root), pattern.line)),
            None => State::NotMeasured(
                "it belongs to no package; name it in the workspace's `sources` or `exclude`".to_owned(),
            ),
        };
        part.survey.account(&files::relative(&path, root), state);
    }
    Ok(())
}

pub fn plan_package(context: &Context<'_>, project: &Project, flags: &[String], settings: &Settings) -> Result<Part> {
    let mut part = match last_build::find(project, settings) {
        Some(last) => last_build::plan(context, project, &last, flags)?,
        None => plan_from_config(context, project, flags, settings)?,
    };
    part.depends_on.extend(last_build::places(project));
    Ok(part)
}

fn plan_from_config(context: &Context<'_>, project: &Project, flags: &[String], settings: &Settings) -> Result<Part> {
    let (config, dir) = (&*project.config, &project.package.dir);
    let recorded = match project.package.name.as_ref().and_then(|name| settings.recorded.get(name)) {
        Some(borrowed) => borrowed.for_checkout(dir),
        None => project.recorded(),
    };
    let mut part = Part::new(project);
    let coverage = &mut part.survey.coverage;
    (coverage.every_unit, coverage.whole_config) = (recorded.caveat.is_none(), recorded.caveat.is_none());
    part.survey.gap(recorded.caveat);
    if !recorded.calls.is_empty() {
        part.depends_on.extend(records::in_dir(&recorded.out_dir).into_iter().map(|(path, _)| path));
    }

    let mut calls = Vec::new();
    for call in &recorded.calls {
        let of = |target| Call { target, additions: call.additions.clone(), is_shipped: call.target.is_some() };
        match (&call.artifact, &call.target) {
            (Some(path), _) => {
                let unit = record::artifact_unit(Path::new(path), dir, &recorded.out_dir);
                part.files.push(FileInput { path: path.into(), unit, in_folder: false });
                part.survey.note("artifacts of another builder are checked as the last build left them; `cargo nvocc build` rebuilds them first".to_owned());
            }
            // A target that the config has lost since is no longer built.
            (None, Some(name)) => calls.extend(config.target(name).ok().map(of)),
            (None, None) => calls.extend(config.all_targets().iter().map(of)),
        }
    }
    for target in config.all_targets() {
        let is_called = calls.iter().any(|call| std::ptr::eq(call.target, target));
        if !is_called && (target.sources.is_some() || part.files.is_empty()) {
            calls.push(Call { target, additions: Additions::default(), is_shipped: project.ships_with_helper() });
        }
    }
    for call in calls {
        let plan = call.plan(context, flags, None, &mut part)?;
        part.plans.push(plan);
    }
    Ok(part)
}
