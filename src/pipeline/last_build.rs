//! Plans a package from the calls that its last `build` recorded.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::survey::State;
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::plan::cuda_files;

use super::settings::{extra_flags, required_archs};
use super::{Part, Settings, built};
use crate::Result;
use crate::context::Context;
use crate::intercept::environment::added_flags;
use crate::intercept::last_build::{self, BuiltPackage, LastBuild};
use crate::intercept::mirror::real_nvcc;
use crate::intercept::record::{self, Call, Stored};
use crate::intercept::replay::Terms;
use crate::intercept::store;
use crate::project::Project;

/// The files that can tell of the project's last build, the newest first.
pub fn places(project: &Project) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    paths.extend(project.member.as_ref().map(|(member, _)| under_cargo(&member.target_dir, &member.workspace_root)));
    paths.extend(last_build::exec_dir(&project.package.dir).map(|dir| last_build::path(&dir, None)));
    paths.sort_by_key(|path| std::cmp::Reverse(record::modified(path)));
    paths
}

fn under_cargo(target_dir: &Path, workspace_root: &Path) -> PathBuf {
    last_build::path(&last_build::cargo_dir(target_dir), Some(workspace_root))
}

fn applies(project: &Project, settings: &Settings) -> bool {
    !settings.ignores_builds && !project.uses_helper() && !project.names_its_own_build()
}

/// The project's last build, if that is to be used.
pub fn find(project: &Project, settings: &Settings) -> Option<BuiltPackage> {
    if !applies(project, settings) {
        return None;
    }
    let mut packages = places(project).into_iter().flat_map(|path| LastBuild::load(&path).packages);
    packages.find(|built| built.dir == project.package.dir)
}

/// The dependencies whose kernels the last build compiled, each under the config here.
pub fn dependencies(context: &Context<'_>, flags: &[String], settings: &Settings) -> Result<Vec<Part>> {
    let Some(workspace) = context.finder.workspace()? else { return Ok(Vec::new()) };
    let last = LastBuild::load(&under_cargo(&workspace.target_dir, &workspace.root));
    let mut parts = Vec::new();
    for built in last.packages.iter().filter(|built| built.is_dependency) {
        let mut project = context.finder.here()?;
        (project.package.name, project.package.dir) = (built.name.clone(), built.dir.clone());
        if applies(&project, settings) {
            parts.push(plan(context, &project, built, flags)?);
        }
    }
    Ok(parts)
}

pub fn plan(context: &Context<'_>, project: &Project, last: &BuiltPackage, flags: &[String]) -> Result<Part> {
    let config = &project.config;
    let mut stored = store::settled_with(&last.records, &last.calls)?;
    let caveat = caveat(context, project, last, &stored);
    let is_excluded = |path: &Path| config.exclusion(&config.defaults, path).is_some();
    stored.retain(|Stored { record, .. }| {
        let mut sources = record.sources.iter();
        record.has_its_sources() && (record.sources.is_empty() || !sources.all(|source| is_excluded(source.original())))
    });

    let mut part = Part::new(project);
    let (terms, stored) = (terms(context, project, flags)?, stored.into_iter().map(Arc::new).collect());
    let added = built::plan(stored, &terms, &mut part);
    let left_out = if last.is_dependency { 0 } else { account_for_left_out(last, &mut part)? };
    let built = part.built.get_or_insert_default();
    built.unrecorded = last.unrecorded.iter().filter(|path| path.exists()).cloned().collect();
    built.out_dirs.clone_from(&last.out_dirs);
    built.scripts = last.scripts.iter().map(|(path, _)| path.clone()).collect();
    part.depends_on.extend(built.scripts.clone());

    let survey = &mut part.survey;
    survey.note(format!("the sources and flags are those of `{}`", last.command));
    if left_out > 0 {
        let of = last.name.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        survey.note(format!("that build leaves out {}{of}; -v lists them", text::count(left_out, ".cu file")));
    }
    if !added.is_empty() {
        survey.note(format!(
            "that build compiled nothing for {}, so its other flags were taken to hold there",
            text::join(&added, ", ")
        ));
    }
    survey.coverage.every_unit = last.is_whole && caveat.is_none();
    survey.coverage.whole_config = survey.coverage.every_unit && context.common.archs.is_empty();
    survey.gap(caveat);
    Ok(part)
}

/// The figures of a call stand only for a compile with this toolkit and this environment.
fn terms(context: &Context<'_>, project: &Project, flags: &[String]) -> Result<Terms> {
    let nvcc = real_nvcc(&context.session()?.toolkit).map(|path| record::stamp(&path)).ok();
    let (uses_cache, added) = (!context.common.no_cache, added_flags());
    let trusts = move |call: &Call| {
        let same_flags = added.iter().zip(&call.added).all(|(now, then)| now.is_empty() || now == then);
        uses_cache && same_flags && nvcc.as_ref() == Some(&call.nvcc)
    };
    Ok(Terms {
        required: required_archs(context, project)?,
        flags: extra_flags(flags, &context.cwd)?,
        trusts: Some(Box::new(trusts)),
        ..built::terms(context, project)?
    })
}

/// Why today's build may not be that one.
fn caveat(context: &Context<'_>, project: &Project, last: &BuiltPackage, stored: &[Stored]) -> Option<String> {
    let (common, root) = (context.common, &project.package.dir);
    let chooses_features = !common.features.is_empty() || common.all_features || common.no_default_features;
    let keys: HashSet<String> = stored.iter().map(|stored| stored.record.key()).collect();
    let cause = if let Some(path) = last.changed_script() {
        format!("{} has changed since", files::relative(path, root))
    } else if let Some(name) = last.changed_variable() {
        format!("{name} had another value")
    } else if chooses_features && !last.is_dependency && last.features != project.package.features {
        "it had other features".to_owned()
    } else if !last.calls.iter().all(|key| keys.contains(key)) {
        "the records of some of its calls are gone".to_owned()
    } else {
        return None;
    };
    Some(format!(
        "the sources and flags of `{}` may be out of date, because {cause}; run `cargo nvocc build` again",
        last.command
    ))
}

/// Returns how many the build left out, though the config does not.
fn account_for_left_out(last: &BuiltPackage, part: &mut Part) -> Result<usize> {
    let (config, root, built) = (&part.project.config, &part.project.package.dir, part.built.get_or_insert_default());
    let (mut compiled, mut read) = (HashSet::new(), HashSet::new());
    for Stored { record, .. } in built.stored.iter().map(|stored| &**stored) {
        for source in &record.sources {
            compiled.insert(source.original());
            read.extend(
                source.files_read(&record.call.cwd).into_iter().filter(|path| files::has_extension(path, "cu")),
            );
        }
    }
    let (mut unbuilt, mut left_out) = (Vec::new(), 0);
    for path in cuda_files(root)?.files.into_iter().filter(|path| !compiled.contains(&**path)) {
        let state = match config.exclusion(&config.defaults, &path) {
            _ if read.contains(&path) => State::Included("another source includes it".to_owned()),
            Some(pattern) => State::Excluded(format!("{}:{}", config.file_from(root), pattern.line)),
            None if last.has_seen(&path) => {
                left_out += 1;
                State::Excluded("no recorded call of the last build compiled it".to_owned())
            }
            None => {
                unbuilt.push(path);
                continue;
            }
        };
        part.survey.account(&files::relative(&path, root), state);
    }
    built.unbuilt = unbuilt;
    Ok(left_out)
}
