//! Picks the records that belong to the build that just ended, and measures what they compiled.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::model::Arch;
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::measure::Keep;
use nvocc_engine::plan::{cuda_files, rust_files_with_kernels};

use super::packages::shares_config;
use super::{Part, Work, built, deciders, strays, unrecorded};
use crate::Result;
use crate::context::Context;
use crate::intercept::last_build::BuiltPackage;
use crate::intercept::leftovers::{Mentions, Used};
use crate::intercept::record::{self, Fate, Record, Stored};
use crate::intercept::replay::{self, Terms};
use crate::project::Project;

const REMEMBERED: &str = "the build moves or deletes some of nvcc's outputs, so their kernels are remembered from the last \
    time that they were compiled; `cargo nvocc cache clean` forgets them";

/// A build that succeeded.
pub struct Ended {
    pub scope: Scope,
    pub records: PathBuf,
    pub stored: Vec<Stored>,
    /// The keys of the calls that it made itself.
    pub fresh: HashSet<String>,
    pub mentions: Mentions,
    pub supplied: Vec<Arch>,
}

/// Which records belong to it.
pub enum Scope {
    /// Those that these build scripts made.
    Cargo(Vec<Script>),
    /// Those that the command may have skipped as up to date.
    Command,
    /// Only its own, since the command was nvcc.
    OneCall,
}

pub struct Script {
    pub out_dir: PathBuf,
    pub name: String,
    pub dir: PathBuf,
    pub used: Used,
}

/// Whether a record is part of today's build.
#[derive(PartialEq)]
enum Standing {
    Current,
    /// Nothing shows that the build still wants it, or that it does not.
    Presumed,
    /// Its script compiled all else anew.
    Dropped,
    Gone,
}

impl Ended {
    fn is_read_by_rustc(&self, path: &Path) -> bool {
        let Scope::Cargo(scripts) = &self.scope else { return false };
        scripts.iter().any(|script| self.mentions.is_read_by_rustc(&script.used, path))
    }

    /// `scripts` are those that the command names.
    fn standing(&self, record: &Record, scripts: &[PathBuf]) -> Standing {
        let call = &record.call;
        if !record.has_its_sources() {
            return Standing::Gone;
        }
        let is_of_last_run = call.out_dir.as_ref().is_some_and(|dir| record::script_run(dir) == call.script_run);
        let is_cargo = matches!(self.scope, Scope::Cargo(_));
        if self.fresh.contains(&record.key()) || is_cargo && is_of_last_run {
            return Standing::Current;
        }
        let fate = record.output.fate();
        // What a script leaves in its own folder has been put to the test already.
        let is_tested =
            is_cargo && (fate == Fate::Temporary || call.out_dir.iter().any(|dir| record.output.path.starts_with(dir)));
        // The script that made it can skip it as up to date, and still compile others every time.
        let is_older = |script: &PathBuf| record::modified(script) < record::modified(&record.output.path);
        let has_its_scripts = fate == Fate::Intact && !scripts.is_empty() && scripts.iter().all(is_older);
        match self.mentions.still_wants(record) {
            _ if fate == Fate::Gone || matches!(self.scope, Scope::OneCall) => Standing::Gone,
            Some(false) => Standing::Gone,
            Some(true) => Standing::Current,
            None if is_tested || self.is_read_by_rustc(&record.output.path) => Standing::Current,
            None if record.is_dropped && !has_its_scripts => Standing::Dropped,
            None => Standing::Presumed,
        }
    }
}

/// One project's calls, and the folders where it may have left more.
struct Share {
    project: Project,
    stored: Vec<Stored>,
    out_dirs: Vec<PathBuf>,
}

fn shares(context: &Context<'_>, scope: &Scope, stored: Vec<Stored>) -> Result<Vec<Share>> {
    let Scope::Cargo(scripts) = scope else {
        return Ok(vec![Share { project: context.finder.here()?, stored, out_dirs: Vec::new() }]);
    };
    let members = context.finder.selected().map(|(chosen, others)| [chosen, others].concat()).unwrap_or_default();
    let mut shares: Vec<Share> = Vec::new();
    for script in scripts {
        match shares.iter_mut().find(|share| share.project.package.dir == script.dir) {
            Some(share) => share.out_dirs.push(script.out_dir.clone()),
            None => {
                let project = project_of(context, script, &members)?;
                shares.push(Share { project, stored: Vec::new(), out_dirs: vec![script.out_dir.clone()] });
            }
        }
    }
    for stored in stored {
        let call = &stored.record.call;
        let is_own = |share: &&mut Share| {
            call.out_dir.as_ref().is_some_and(|dir| share.out_dirs.contains(dir))
                && call.package_dir.as_ref().is_none_or(|dir| *dir == share.project.package.dir)
        };
        if let Some(share) = shares.iter_mut().find(is_own) {
            share.stored.push(stored);
        }
    }
    Ok(shares)
}

/// `command` is what `--exec` ran.
pub fn collect(context: &Context<'_>, mut ended: Ended, command: &[String]) -> Result<Work> {
    let mut work = Work::new(context);
    work.options.from_build = true;
    let stored = std::mem::take(&mut ended.stored);
    for share in shares(context, &ended.scope, stored)? {
        let mut part = plan_share(context, &ended, share, &deciders::named_scripts(&context.cwd, command))?;
        let built = part.built.get_or_insert_default();
        built.scripts = match ended.scope {
            Scope::Cargo(_) => deciders::of_script(&part.project, built),
            Scope::Command => deciders::of_command(&context.cwd, command)?,
            Scope::OneCall => Vec::new(),
        };
        work.parts.push(part);
    }
    let mut work = super::measure(context, work, Keep::Nothing)?;
    for part in &mut work.parts {
        strays::account_for_uncompiled(part)?;
    }
    Ok(work)
}

fn plan_share(
    context: &Context<'_>,
    ended: &Ended,
    Share { project, stored, out_dirs }: Share,
    scripts: &[PathBuf],
) -> Result<Part> {
    let mut part = Part::new(&project);
    let (mut current, mut accounted, mut dropped_objects) = (Vec::new(), HashSet::new(), Vec::new());
    let (mut presumed, mut dropped) = (Vec::new(), Vec::new());
    for stored in stored {
        let (record, standing) = (&stored.record, ended.standing(&stored.record, scripts));
        let (fate, is_kept) = (record.output.fate(), matches!(standing, Standing::Current | Standing::Presumed));
        // A link can hold more than what was recorded, and so can a file that something else has rebuilt.
        let may_hold_more = is_kept && (!record.links.is_empty() || fate == Fate::Rebuilt);
        let is_anothers = !is_kept && fate != Fate::Intact && record.known_as.is_none();
        // Make takes the output for fresh, though its source is no longer where it was.
        let is_sourceless = !record.has_its_sources() && ended.mentions.still_wants(record) != Some(false);
        let is_orphan = is_sourceless && has_moved(record, &project.package.dir)?;
        if is_sourceless && !is_orphan && fate == Fate::Intact {
            let output = replay::name(&record.output.path, record, &project.package.dir);
            part.survey.note(format!("{output} was left out, since its source is gone; the build still names it"));
        }
        if !may_hold_more && !is_anothers && !is_orphan && record.problem.is_none() {
            accounted.insert(record.output.path.clone());
        }
        let names = record.sources.iter().map(|source| replay::name(source.original(), record, &project.package.dir));
        match standing {
            Standing::Presumed if fate == Fate::Temporary => {
                part.survey.note((!record.sources.is_empty()).then(|| REMEMBERED.to_owned()))
            }
            Standing::Presumed if !record.call.is_incremental => presumed.extend(names),
            Standing::Dropped => dropped.extend(names),
            _ => {}
        }
        if is_kept {
            current.push(Arc::new(stored));
        } else if !is_orphan && standing != Standing::Dropped {
            dropped_objects.extend(record.sources.iter().flat_map(|source| source.objects.clone()));
        }
    }
    if let Some(names) = some_of(presumed) {
        part.survey.note(format!(
            "this run did not compile {names}, which an earlier one did; delete the outputs that are no longer built"
        ));
    }
    if let Some(names) = some_of(dropped) {
        part.survey.note(format!("the build compiled everything anew except {names}, so that is no longer reported"));
    }
    built::plan(current, &Terms { native: ended.supplied.clone(), ..built::terms(context, &project)? }, &mut part);
    let built = part.built.get_or_insert_default();
    let searched = if out_dirs.is_empty() { std::slice::from_ref(&context.cwd) } else { &out_dirs };
    for dir in searched {
        built.unrecorded.extend(unrecorded::candidates(dir, &accounted, ended.records.parent().unwrap_or(dir))?);
    }
    if project.member.is_some() && !out_dirs.is_empty() {
        let beside_the_sources = strays::device_code(&project.package.dir)?.into_iter();
        built
            .unrecorded
            .extend(beside_the_sources.filter(|path| !accounted.contains(path) && ended.is_read_by_rustc(path)));
    }
    (built.dropped, built.out_dirs) = (dropped_objects, out_dirs);
    Ok(part)
}

/// Whether a file under `root` has the name or the content of one of its sources.
fn has_moved(record: &Record, root: &Path) -> Result<bool> {
    let is_successor = |path: &PathBuf| {
        let digest = record::digest(path);
        record.sources.iter().any(|source| {
            let had_its_content = source.reads.files.iter().any(|(name, own)| name.ends_with(".cu") && *own == digest);
            had_its_content || source.path.file_name() == path.file_name()
        })
    };
    Ok(cuda_files(root)?.files.iter().any(is_successor))
}

/// `a, b, c and others`
pub(super) fn some_of(mut names: Vec<String>) -> Option<String> {
    names.sort();
    names.dedup();
    let more = if names.len() > 3 { " and others" } else { "" };
    (!names.is_empty()).then(|| text::join(names.iter().take(3), ", ") + more)
}

/// Only a build of every package with every feature that matters can show that a kernel is gone, or that a budget selects nothing.
pub fn mark_coverage(context: &Context<'_>, work: &mut Work, is_narrowed: bool) -> Result<()> {
    let (common, (chosen, others)) = (context.common, context.finder.selected()?);
    let mut members = chosen.iter().filter_map(|project| project.member.as_ref());
    let every_unit = !is_narrowed && members.all(|(member, _)| member.has_every_feature(common));
    for part in &mut work.parts {
        // No build compiles the kernels in Rust strings.
        let has_strings =
            part.project.member.is_some() && !rust_files_with_kernels(&part.project.package.dir)?.is_empty();
        let (coverage, every_unit) = (&mut part.survey.coverage, every_unit && !has_strings);
        let ignores_features =
            part.project.member.is_some() && !part.project.uses_helper() && !part.project.script_reads_features();
        coverage.every_unit = every_unit || ignores_features && !has_strings;
        coverage.whole_config = every_unit && common.archs.is_empty() && !shares_config(&part.project, &others);
    }
    Ok(())
}

/// The user cannot edit a dependency's config, so their own applies to it.
fn project_of(context: &Context<'_>, script: &Script, members: &[Project]) -> Result<Project> {
    if let Some(member) = members.iter().find(|member| member.package.dir == script.dir) {
        return Ok(member.clone());
    }
    let finder = &context.finder;
    let is_member =
        finder.workspace()?.is_some_and(|workspace| workspace.members.iter().any(|member| member.dir == script.dir));
    let mut project = if is_member { finder.around(&script.dir)? } else { finder.here()? };
    (project.package.name, project.package.dir) = (Some(script.name.clone()), script.dir.clone());
    Ok(project)
}

/// What other commands need to use a part's calls.
pub fn summary(part: &Part, records: &Path, command: &str) -> Result<BuiltPackage> {
    let (project, none) = (&part.project, built::Built::default());
    let built = part.built.as_ref().unwrap_or(&none);
    let is_dependency = project.member.is_none() && !built.out_dirs.is_empty();
    let has_kernels = !built.stored.is_empty() || !built.unrecorded.is_empty();
    let sources = if has_kernels && !is_dependency { cuda_files(&project.package.dir)?.files } else { Vec::new() };
    let headers = if is_dependency { Vec::new() } else { deciders::of_unrecorded(&project.package.dir, built)? };
    let with_digest = |path: &PathBuf| (files::normalize(path), record::digest(path));
    let calls = built.stored.iter().filter(|stored| stored.dir.exists());
    Ok(BuiltPackage {
        name: project.package.name.clone(),
        dir: project.package.dir.clone(),
        is_dependency,
        command: command.to_owned(),
        features: project.package.features.clone(),
        is_whole: part.survey.coverage.every_unit,
        records: records.to_owned(),
        calls: calls.map(|stored| stored.record.key()).collect(),
        unrecorded: built.unrecorded.clone(),
        out_dirs: built.out_dirs.clone(),
        scripts: built.scripts.iter().chain(&headers).map(with_digest).collect(),
        variables: deciders::variables(built),
        sources: sources.iter().map(with_digest).collect(),
    })
}
