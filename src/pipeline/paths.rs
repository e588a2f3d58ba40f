//! Paths on the command line: sources are planned, and everything else is left to be read.

use std::path::{Path, PathBuf};

use nvocc_core::lists::extend_unique;
use nvocc_engine::files;
use nvocc_engine::plan::{Additions, Inclusion, Linkage, Plan, is_rust, list_folder};

use super::settings::Call;
use super::{FileInput, Part, Settings, Work, database, last_build, plan_package};
use crate::context::Context;
use crate::project::Project;
use crate::{Error, Result, read};

/// What the paths name in one project.
struct Named {
    project: Project,
    sources: Vec<PathBuf>,
    included: Vec<(PathBuf, PathBuf)>,
    excluded: Vec<(PathBuf, String)>,
}

struct Sorter<'a> {
    context: &'a Context<'a>,
    named: Vec<Named>,
    /// Each with whether it was found in a folder.
    others: Vec<(PathBuf, bool)>,
    folders: Vec<PathBuf>,
}

pub fn plan(context: &Context<'_>, paths: &[PathBuf], settings: &Settings, work: &mut Work) -> Result<()> {
    let mut sorter = Sorter { context, named: Vec::new(), others: Vec::new(), folders: Vec::new() };
    let mut databases = Vec::new();
    for given in paths {
        let path = files::normalize(&context.cwd.join(given));
        if given.as_os_str() == "-" {
            extend_unique(&mut sorter.others, [(given.clone(), false)]);
        } else if std::fs::metadata(&path).map_err(|cause| Error::io("read", given, &cause))?.is_dir() {
            sorter.add_folder(&path, settings)?;
        } else if database::is_database(&path) {
            extend_unique(&mut databases, [path]);
        } else if read::is_source(&path) && !is_rust(&path) {
            sorter.project_of(&path)?.sources.push(path.clone());
        } else {
            extend_unique(&mut sorter.others, [(path, false)]);
        }
    }
    for named in sorter.named {
        let is_whole = sorter.folders.iter().any(|folder| named.project.package.dir.starts_with(folder));
        let mut part = plan_sources(context, named, &work.flags, settings)?;
        let coverage = &mut part.survey.coverage;
        (coverage.every_unit, coverage.whole_config) = (coverage.every_unit && is_whole, false);
        work.parts.push(part);
    }
    for path in databases {
        let flags = work.flags.clone();
        database::plan(context, &path, &flags, work.part(&context.finder.here()?))?;
    }
    for (path, in_folder) in sorter.others {
        let project = context.finder.here()?;
        let unit = if path.as_os_str() == "-" { "-".to_owned() } else { files::relative(&path, &project.package.dir) };
        work.part(&project).files.push(FileInput { path, unit, in_folder });
    }
    super::strings::plan_named(context, work)
}

impl Sorter<'_> {
    fn project_of(&mut self, source: &Path) -> Result<&mut Named> {
        let project = self.context.finder.of_source(source)?;
        let known = self.named.iter().position(|named| named.project.package.dir == project.package.dir);
        let index = known.unwrap_or(self.named.len());
        if known.is_none() {
            self.named.push(Named { project, sources: Vec::new(), included: Vec::new(), excluded: Vec::new() });
        }
        Ok(&mut self.named[index])
    }

    fn add_folder(&mut self, dir: &Path, settings: &Settings) -> Result<()> {
        let mut listing = list_folder(dir)?;
        let mut sources = Vec::new();
        for path in listing.files {
            if settings.outputs.iter().any(|output| files::normalize(&self.context.cwd.join(output)) == path) {
                continue;
            } else if !files::has_extension(&path, "cu") {
                self.others.push((path, true));
                continue;
            }
            let project = self.context.finder.of_source(&path)?;
            let (config, root) = (&project.config, &project.package.dir);
            match config.exclusion(&config.defaults, &path) {
                Some(pattern) => listing.left_out.push((path, format!("{}:{}", config.file_from(root), pattern.line))),
                None => sources.push(path),
            }
        }
        let config = self.context.finder.of_source(&dir.join("any.cu"))?.config;
        let include_dirs = config.defaults.include.iter().map(|include| config.dir.join(include));
        let sorted = Inclusion::new(include_dirs.collect()).sort(&sources);
        for path in sorted.alone {
            self.project_of(&path)?.sources.push(path.clone());
        }
        for (path, includer) in sorted.included {
            self.project_of(&includer)?.included.push((path, includer.clone()));
        }
        for (path, reason) in listing.left_out {
            self.project_of(&path)?.excluded.push((path.clone(), reason));
        }
        self.folders.push(dir.to_owned());
        Ok(())
    }
}

/// A file that a target builds gets that target's flags; any other gets the top-level ones.
fn plan_sources(context: &Context<'_>, named: Named, flags: &[String], settings: &Settings) -> Result<Part> {
    let Named { project, mut sources, included, excluded } = named;
    let (config, root) = (&project.config, &project.package.dir);
    let has_own_settings =
        !config.targets.is_empty() || !config.defaults.when.is_empty() || config.defaults.rdc || project.uses_helper();
    let mut part = Part::new(&project);
    part.survey.coverage.every_unit = true;
    if !sources.is_empty() && (has_own_settings || last_build::find(&project, settings).is_some()) {
        part = plan_package(context, &project, flags, settings)?;
        part.files.clear();
    }
    let wanted: Vec<String> = sources.iter().map(|path| files::relative(path, root)).collect();
    let is_wanted = |plan: &Plan| plan.units.iter().any(|unit| wanted.contains(&unit.source));
    let planned = part.plans.len();
    part.plans.retain(is_wanted);
    if let Some(built) = &mut part.built {
        part.survey.coverage.every_unit &= part.plans.len() == planned && built.unrecorded.is_empty();
        built.replays.retain(|replay| is_wanted(&replay.plan));
        (built.unrecorded, built.unbuilt) = Default::default();
        part.survey.inputs.retain(|input| wanted.contains(&input.path));
        let remembered = built.replays.iter().flat_map(|replay| &replay.plan.units);
        let remembered: Vec<PathBuf> = remembered.map(|unit| files::normalize(&root.join(&unit.source))).collect();
        sources.retain(|path| !remembered.contains(path));
        if built.replays.is_empty() {
            part = Part::new(&project);
        }
    }
    for plan in &mut part.plans {
        let planned = plan.units.len();
        // Linked code has no figures without the files that it calls into.
        plan.units.retain(|unit| plan.linkage != Linkage::WholeProgram || wanted.contains(&unit.source));
        part.survey.coverage.every_unit &= plan.units.len() == planned;
        sources.retain(|path| !plan.units.iter().any(|unit| unit.source == files::relative(path, root)));
        (plan.included, plan.excluded) = Default::default();
    }
    if !sources.is_empty() {
        let call =
            Call { target: &config.defaults, additions: Additions::default(), is_shipped: project.ships_with_helper() };
        let plan = call.plan(context, flags, Some(&sources), &mut part)?;
        part.plans.push(plan);
    }
    extend_unique(&mut part.depends_on, last_build::places(&project));
    if part.plans.is_empty() {
        part.plans.push(Plan { package: project.package.name.clone(), root: root.clone(), ..Plan::default() });
        part.survey.coverage.every_unit = false;
    }
    // What `sources` names can lie outside the package's folder.
    part.survey.coverage.every_unit &= config
        .all_targets()
        .iter()
        .all(|target| target.sources.iter().flatten().all(|pattern| !pattern.text.starts_with("..")));
    for plan in &mut part.plans {
        (plan.included, plan.excluded) = (included.clone(), excluded.clone());
    }
    Ok(part)
}
