//! Paths on the command line: sources are planned, and everything else is read.

use std::path::{Path, PathBuf};

use nvocc_core::{Gap, Omission, Origin, Reason, Unselected, extend_unique};
use nvocc_engine::{Inclusion, Inventory, Linkage, Planned, Project, files, is_rust, plan};

use super::build::LastBuild;
use super::config::{self, Sources, Wanted};
use super::{FileInput, Found, Given, Work, database, plan_package, strings};
use crate::context::Context;
use crate::{Error, Result};

/// What the paths name in one project.
struct Named {
    project: Project,
    sources: Vec<PathBuf>,
    /// Each with the source that includes it.
    included: Vec<(PathBuf, PathBuf)>,
    left_out: Vec<(PathBuf, Reason)>,
}

struct Sorter<'a> {
    context: &'a Context,
    named: Vec<Named>,
    others: Vec<(PathBuf, Found)>,
    folders: Vec<PathBuf>,
}

pub fn plan(context: &Context, paths: &[PathBuf], given: &Given, work: &mut Work) -> Result<()> {
    let mut sorter = Sorter { context, named: Vec::new(), others: Vec::new(), folders: Vec::new() };
    let mut databases = Vec::new();
    for spelled in paths {
        let path = files::normalize(&context.cwd.join(spelled));
        if spelled.as_os_str() == "-" {
            extend_unique(&mut sorter.others, [(spelled.clone(), Found::Named)]);
        } else if std::fs::metadata(&path).map_err(|cause| Error::io("read", spelled, &cause))?.is_dir() {
            sorter.add_folder(&path, &given.outputs)?;
        } else if database::is_database(&path) {
            extend_unique(&mut databases, [path]);
        } else if crate::read::is_source(&path) && !is_rust(&path) {
            sorter.project_of(&path)?.sources.push(path.clone());
        } else {
            extend_unique(&mut sorter.others, [(path, Found::Named)]);
        }
    }
    for named in sorter.named {
        let is_whole = sorter.folders.iter().any(|folder| named.project.root().starts_with(folder));
        work.packages.push(plan_sources(context, named, is_whole, given)?);
    }
    for path in databases {
        let planned = work.package(&context.finder.here()?, Origin::Database);
        planned.known.survey.origin = Origin::Database;
        database::plan(context, &path, planned)?;
    }
    for (path, found) in sorter.others {
        if !is_rust(&path) {
            let project = context.finder.here()?;
            let unit = if path.as_os_str() == "-" { "-".to_owned() } else { files::relative(&path, project.root()) };
            let index = work.index_of(&project, Origin::Files);
            work.files.push((index, FileInput { path, unit, found }));
        } else if found == Found::Named || !path.ends_with("build.rs") && plan::may_hold_kernel_strings(&path) {
            let planned = work.package(&context.finder.of_source(&path)?, Origin::Files);
            if !strings::plan_file(context, &path, planned)? && found == Found::Named {
                let unit = planned.name(&path);
                let problem = "none of its string literals holds a `__global__` function";
                planned.known.survey.fail(Some(&unit), None, problem);
            }
        }
    }
    super::read::drop_companions(work);
    for planned in work.packages.iter_mut().filter(|planned| planned.origin() == Origin::Files) {
        planned.omit(Unselected::Units);
    }
    Ok(())
}

impl Sorter<'_> {
    fn project_of(&mut self, source: &Path) -> Result<&mut Named> {
        let project = self.context.finder.of_source(source)?;
        let known = self.named.iter().position(|named| named.project.root() == project.root());
        let index = known.unwrap_or(self.named.len());
        if known.is_none() {
            self.named.push(Named { project, sources: Vec::new(), included: Vec::new(), left_out: Vec::new() });
        }
        Ok(&mut self.named[index])
    }

    fn add_folder(&mut self, dir: &Path, outputs: &[PathBuf]) -> Result<()> {
        let context = self.context;
        let Inventory { files: listed, mut left_out, .. } = Inventory::of(dir);
        let around = context.finder.of_source(&dir.join("any.cu"))?;
        // No pattern names a file called NUL, so only the exclusion of the whole folder matches it.
        let is_all_excluded = around.excludes(&dir.join("\0")).is_some();
        let mut sources = Vec::new();
        for path in listed {
            if outputs.iter().any(|output| files::normalize(&context.cwd.join(output)) == path) {
                continue;
            }
            if files::has_extension(&path, "cu") {
                match context.finder.of_source(&path)?.excludes(&path) {
                    Some(reason) => left_out.push((path, reason)),
                    None => sources.push(path),
                }
            } else if is_all_excluded || around.excludes(&path).is_none() {
                // A folder that is named is wanted, even if all of it is excluded.
                self.others.push((path, Found::InFolder));
            }
        }
        let include_dirs = around.config.defaults.include.iter().map(|include| around.config.dir.join(include));
        let sorted = Inclusion::new(include_dirs.collect()).sort(&sources);
        for path in sorted.alone {
            self.project_of(&path)?.sources.push(path.clone());
        }
        for (path, includer) in sorted.included {
            self.project_of(&includer)?.included.push((path, includer.clone()));
        }
        for (path, reason) in left_out {
            let excluded = if path.is_dir() { around.config.folder_exclusion(&path, around.root()) } else { None };
            self.project_of(&path)?.left_out.push((path.clone(), excluded.unwrap_or(reason)));
        }
        self.folders.push(dir.to_owned());
        Ok(())
    }
}

/// A file that a target or a build compiles gets those flags; any other gets the top-level ones.
/// `is_whole` says that the paths hold the package's whole folder.
fn plan_sources(context: &Context, named: Named, is_whole: bool, given: &Given) -> Result<Planned> {
    let Named { project, mut sources, included, left_out } = named;
    let mut planned = Planned::new(&project, config::origin(context, &project));
    let mut has_every_unit = is_whole && !sources.is_empty();
    if let Some(mut whole) = plan_around(context, &project, &sources, is_whole, given)? {
        let wanted: Vec<String> = sources.iter().map(|path| whole.name(path)).collect();
        let planned_units = whole.units().count();
        whole.plans.retain(|plan| plan.units.iter().any(|unit| wanted.contains(&unit.source)));
        // Linked code has no figures without the files that it calls into.
        for plan in whole.plans.iter_mut().filter(|plan| plan.linkage == Linkage::WholeProgram) {
            plan.units.retain(|unit| wanted.contains(&unit.source));
        }
        has_every_unit &= whole.units().count() == planned_units && whole.known.survey.unrecorded.is_empty();
        let survey = &mut whole.known.survey;
        survey.omissions.retain(|omission| match omission {
            Omission::Input(..) | Omission::Gap(Gap::UnreadLaunches(_)) => false,
            Omission::Gap(Gap::UnusedNameExpression(_)) => is_whole,
            _ => true,
        });
        survey.modules.retain(|module| wanted.contains(&module.unit));
        survey.kernels.clear();
        survey.measured.clear();
        survey.unrecorded.clear();
        planned.awaits_build.clone_from(&whole.awaits_build);
        if !whole.plans.is_empty() || survey.origin != Origin::Build {
            planned = whole;
        }
    }
    sources.retain(|path| !planned.units().any(|unit| unit.source == planned.name(path)));
    if !sources.is_empty() {
        let wanted = Wanted::plain(context, &project, &project.config.defaults);
        wanted.plan(context, Sources::Exactly(&sources), &mut planned)?;
    }
    for (path, includer) in included {
        let omission = planned.plans.first().map(|plan| plan.omit_included(&path, &includer));
        planned.known.survey.omissions.extend(omission);
    }
    for (path, reason) in left_out {
        planned.leave_out(&path, reason);
    }
    extend_unique(&mut planned.known.depends_on, LastBuild::places(context, &project));
    // What `sources` names can lie outside the package's folder.
    has_every_unit &= !project.config.source_patterns().any(|pattern| pattern.text.starts_with(".."));
    planned.omit(if has_every_unit { Unselected::Packages } else { Unselected::Units });
    Ok(planned)
}

/// Enough of the package's plan to give these sources their flags. `None` if the top-level keys alone do that.
fn plan_around(
    context: &Context,
    project: &Project,
    sources: &[PathBuf],
    is_whole: bool,
    given: &Given,
) -> Result<Option<Planned>> {
    let config = &project.config;
    let has_own_settings = !config.targets.is_empty() || !config.defaults.when.is_empty() || config.defaults.rdc;
    let has_script = context.finder.member(project).is_some_and(|member| member.script.is_some());
    let may_have_a_build = !config.names_sources_or_flags()
        && (has_script || config.build.is_some() || LastBuild::of(context, project).is_some());
    if sources.is_empty() || !(has_own_settings || may_have_a_build || context.finder.uses_helper(project)) {
        return Ok(None);
    }
    if !is_whole {
        let named = Inventory { root: project.root().to_owned(), files: sources.to_vec(), ..Inventory::default() };
        let narrow = plan_package(context, project, given, Some(named))?.planned;
        if narrow.plans.iter().all(|plan| plan.linkage == Linkage::WholeProgram) {
            return Ok(Some(narrow));
        }
    }
    Ok(Some(plan_package(context, project, given, None)?.planned))
}
