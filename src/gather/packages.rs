//! Plans what a package's config and build script ask for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Gatherer;
use super::paths::Input;
use crate::Result;
use crate::engine::config::Target;
use crate::engine::files;
use crate::engine::plan::{Additions, Plan, Planner, archs, cuda_files, record};
use crate::project::Project;

/// A package's plans, and the artifacts that its build script checks.
#[derive(Default)]
pub struct Planned {
    pub plans: Vec<Plan>,
    artifacts: Vec<(PathBuf, String)>,
    pub notes: Vec<String>,
    pub gaps: Vec<String>,
    complete: bool,
}

impl Gatherer<'_> {
    pub(super) fn plan_packages(&mut self) -> Result<Vec<Input>> {
        let (mut projects, others) = self.finder.selected()?;
        self.leave_out(others);
        // Sources outside every package go to the first that builds them.
        projects.sort_by_key(|project| !project.member.as_ref().is_some_and(|(member, _)| member.uses_helper()));
        let (mut taken, mut inputs) = (HashSet::new(), Vec::new());
        for project in projects {
            let mut planned = self.plan_project(&project)?;
            let builds = project.member.as_ref().is_some_and(|(member, _)| member.uses_helper());
            for plan in &mut planned.plans {
                plan.units.retain(|unit| {
                    taken.insert(files::normalize(&plan.root.join(&unit.source)))
                        || builds
                        || !unit.source.starts_with("../")
                });
            }
            if planned.plans.iter().all(|plan| plan.units.is_empty()) && planned.artifacts.is_empty() {
                planned.notes.clear();
            }
            let index = self.subject(&project);
            let subject = &mut self.subjects[index];
            planned.notes.into_iter().for_each(|note| subject.note(note));
            subject.report.gaps.append(&mut planned.gaps);
            subject.coverage.complete = planned.complete;
            subject.plans = planned.plans.into_iter().filter(|plan| !plan.units.is_empty()).collect();
            inputs.extend(planned.artifacts.into_iter().map(|(path, unit)| Input {
                subject: index,
                path,
                unit,
                in_folder: false,
            }));
        }
        Ok(inputs)
    }

    pub fn leave_out(&mut self, mut others: Vec<Project>) {
        others.retain(|project| {
            project.config.path.is_some() && cuda_files(&project.package.dir).is_ok_and(|found| !found.is_empty())
        });
        self.left_out = others;
    }

    pub fn plan_project(&self, project: &Project) -> Result<Planned> {
        let borrowed = project.package.name.as_ref().and_then(|name| self.recorded.get(name)).cloned();
        let (config, mut recorded) = (&*project.config, borrowed.clone().unwrap_or_else(|| project.recorded()));
        for call in recorded.calls.iter_mut().filter(|_| borrowed.is_some()) {
            call.additions.files.retain(|file| project.package.dir.join(file).exists());
        }
        let mut planned = Planned {
            complete: recorded.caveat.is_none(),
            gaps: recorded.caveat.into_iter().collect(),
            ..Planned::default()
        };
        let mut calls: Vec<(&Target, Additions)> = Vec::new();
        for call in &recorded.calls {
            match (&call.artifact, &call.target) {
                (Some(path), _) => planned.artifacts.push((
                    path.into(),
                    record::artifact_unit(Path::new(path), &project.package.dir, &recorded.out_dir),
                )),
                // A target that the config has lost since is no longer built.
                (_, Some(name)) => {
                    calls.extend(config.target(name).ok().map(|target| (target, call.additions.clone())))
                }
                (None, None) => {
                    calls.extend(config.all_targets().iter().map(|target| (target, call.additions.clone())))
                }
            }
        }
        if !planned.artifacts.is_empty() {
            planned.notes.push("artifacts of another builder are checked as the last build left them; `cargo nvocc build` rebuilds them first".to_owned());
        }
        let unnamed = config
            .all_targets()
            .iter()
            .filter(|target| !calls.iter().any(|(called, _)| std::ptr::eq(*called, *target)));
        let unnamed: Vec<_> = unnamed
            .filter(|target| target.sources.is_some() || planned.artifacts.is_empty())
            .map(|target| (target, Additions::default()))
            .collect();
        for (target, additions) in calls.into_iter().chain(unnamed) {
            let plan = self.plan_target(project, target, additions, None, &mut planned)?;
            planned.complete &= !plan.has_dormant_parts;
            planned.plans.push(plan);
        }
        Ok(planned)
    }

    /// With `only`, exactly those files.
    pub(super) fn plan_target(
        &self,
        project: &Project,
        target: &Target,
        mut additions: Additions,
        only: Option<&[PathBuf]>,
        planned: &mut Planned,
    ) -> Result<Plan> {
        let given = if self.common.archs.is_empty() { additions.parsed_archs()? } else { self.common.archs.clone() };
        let choice = archs::to_check(&given, target)?;
        planned.notes.extend(choice.note());
        planned.complete &= choice.covers(target) && (self.common.archs.is_empty() || !target.archs.is_empty());
        additions.flags.extend(self.anchored_flags(&project.package.dir));
        let planner = Planner {
            config: &project.config,
            target,
            package: &project.package,
            additions: &additions,
            archs: &choice.archs,
        };
        only.map_or_else(|| planner.plan(), |paths| planner.plan_files(paths))
    }

    /// The command line's flags, with paths that still hold when the compiler runs in the package's folder.
    fn anchored_flags(&self, root: &Path) -> Vec<String> {
        const TAKE_A_PATH: [&str; 8] = [
            "--include-path",
            "--system-include",
            "--pre-include",
            "--options-file",
            "-isystem",
            "-include",
            "-optf",
            "-I",
        ];
        let anchored = |path: &str| {
            if self.finder.cwd.join(path).exists() {
                files::relative(&self.finder.cwd.join(path), root)
            } else {
                path.to_owned()
            }
        };
        let previous = std::iter::once("").chain(self.flags.iter().map(String::as_str));
        let anchor = |(previous, flag): (&str, &String)| match TAKE_A_PATH
            .iter()
            .find_map(|name| Some((name, flag.strip_prefix(name)?.trim_start_matches('='))))
        {
            _ if TAKE_A_PATH.contains(&previous) => anchored(flag),
            Some((name, path)) if !path.is_empty() => format!("{name}={}", anchored(path)),
            _ => flag.clone(),
        };
        previous.zip(&self.flags).map(anchor).collect()
    }
}
