//! Plans what a package's config and build script ask for, with all that the command line adds.

use std::path::{Path, PathBuf};

use nvocc_core::{Arch, Gap, Origin, Target, Unselected};
use nvocc_engine::plan::archs::{self, ChosenBy};
use nvocc_engine::{
    Additions, CommandLine, Flags, Inventory, Look, Plan, Planned, Project, Role, TargetChoice, files, is_rust, script,
};

use super::helper::Tasks;
use super::{FileInput, Found, Given};
use crate::Result;
use crate::context::Context;

const OLD_ARTIFACTS: &str = "artifacts of another builder are checked as the last build left them; \
    `cargo nvocc build` rebuilds them first";

/// A target, and what a build script said of it.
pub struct Wanted<'a> {
    pub target: &'a Target,
    pub additions: Additions,
    pub is_shipped: bool,
}

pub enum Sources<'a> {
    /// Those files of the package that the target names.
    Among(&'a Inventory),
    Exactly(&'a [PathBuf]),
}

/// All that the config and the build script want of one package.
pub struct Configured<'a> {
    project: &'a Project,
    tasks: Tasks,
    wanted: Vec<Wanted<'a>>,
}

pub fn origin(context: &Context, project: &Project) -> Origin {
    if context.finder.uses_helper(project) {
        Origin::Helper
    } else if project.config.names_sources_or_flags() || !context.common.flags.is_empty() {
        Origin::Config
    } else {
        Origin::Guess
    }
}

impl<'a> Configured<'a> {
    pub fn new(context: &Context, project: &'a Project, given: &Given) -> Self {
        let member = context.finder.member(project).filter(|member| member.uses_helper());
        let tasks = member.map(|member| match &given.borrowed_tasks {
            Some(today) => today.get(&member.name).map(|tasks| tasks.for_checkout(&member.dir)).unwrap_or_default(),
            None => Tasks::of(context, project, &member),
        });
        let config = &*project.config;
        let tasks = tasks.unwrap_or_default();
        let mut wanted = Vec::new();
        for task in tasks.list.iter().filter(|task| task.artifact.is_none()) {
            let of = |target| Wanted { target, additions: task.additions.clone(), is_shipped: task.target.is_some() };
            match &task.target {
                // A target that the config has lost since is no longer built.
                Some(name) => wanted.extend(config.target(name).ok().map(of)),
                None => wanted.extend(config.all_targets().iter().map(of)),
            }
        }
        let has_artifacts = tasks.list.iter().any(|task| task.artifact.is_some());
        for target in config.all_targets() {
            let has_task = wanted.iter().any(|own| std::ptr::eq(own.target, target));
            if !has_task && (target.sources.is_some() || !has_artifacts) {
                wanted.push(Wanted::plain(context, project, target));
            }
        }
        Self { project, tasks, wanted }
    }

    pub fn look(&self) -> Look {
        self.wanted.iter().map(|own| own.additions.look(own.target)).min().unwrap_or_default()
    }

    /// Also returns the files that the script passes to `check_artifact`.
    pub fn plan(self, context: &Context, inventory: &Inventory) -> Result<(Planned, Vec<FileInput>)> {
        let Self { project, tasks, wanted } = self;
        let mut planned = Planned::new(project, origin(context, project));
        planned.awaits_build = tasks.gap.is_some().then(Default::default);
        planned.known.survey.omissions.extend(tasks.gap.map(Into::into));
        let mut artifacts = Vec::new();
        if !tasks.list.is_empty() {
            planned.known.depends_on.extend(script::files_in(&tasks.out_dir, script::TASK_SUFFIX));
        }
        for path in tasks.list.into_iter().filter_map(|task| task.artifact) {
            let unit = script::name_in_report(&path, project.root(), std::slice::from_ref(&tasks.out_dir));
            artifacts.push(FileInput { path, unit, found: Found::Named });
            planned.note(OLD_ARTIFACTS.to_owned());
        }
        for own in wanted {
            own.plan(context, Sources::Among(inventory), &mut planned)?;
        }
        Ok((planned, artifacts))
    }
}

impl<'a> Wanted<'a> {
    /// For a target that no run of the build script has added to.
    pub fn plain(context: &Context, project: &Project, target: &'a Target) -> Self {
        let member = context.finder.member(project).filter(|member| member.uses_helper());
        let is_shipped = member.is_some_and(|member| member.script_code().only_compiles());
        Self { target, additions: Additions::default(), is_shipped }
    }

    /// Appends its plan to `planned.plans`.
    pub fn plan(mut self, context: &Context, sources: Sources<'_>, planned: &mut Planned) -> Result<()> {
        let common = &context.common;
        let target = self.target;
        let given = if common.archs.is_empty() { self.additions.parsed_archs()? } else { common.archs.clone() };
        let archs = &archs::to_check(&given, target)?;
        self.additions.flags.extend(anchored(&common.flags, &context.cwd, planned.project.root()));
        let choice = TargetChoice { target, additions: &self.additions, archs, is_shipped: self.is_shipped };
        let plan = match sources {
            Sources::Among(inventory) => planned.add_target(&choice, inventory)?,
            Sources::Exactly(paths) => planned.add_files(&choice, paths)?,
        };
        let is_for_nvcc = !plan.uses_nvrtc() && plan.units.iter().any(|unit| !is_rust(unit.source.as_ref()));
        if !plan.units.is_empty() {
            planned.note(archs.note());
        }
        if self.is_shipped {
            // `--arch` replaces `archs`, so it also decides what ships unless the script or `build-archs` does.
            let of_script = self.additions.parsed_archs()?;
            let mut wanted = common.archs.clone();
            if wanted.is_empty() {
                wanted = archs::to_load(&of_script, &planned.project.config, target);
            }
            let as_asked = Target { archs: wanted.clone(), ..target.clone() };
            planned.add_shipped(&choice, &archs::to_ship(&of_script, &as_asked, false)?, &wanted);
        }
        if !common.archs.is_empty() && target.archs.is_empty() {
            planned.omit(Unselected::Archs);
        }
        if is_for_nvcc
            && let Some(builder) = context.finder.member(&planned.project).and_then(|member| member.other_builder())
        {
            if target.flags.is_empty() && common.flags.is_empty() {
                let is_overruled = planned.project.config.names_sources_or_flags();
                planned.omit(Gap::GuessedFlags { builder: builder.to_owned(), is_overruled });
            } else {
                planned.note(format!(
                    "this package builds with {builder}, whose flags may differ from those that were given; \
                     `cargo nvocc build` uses the real ones"
                ));
            }
        }
        Ok(())
    }
}

/// The architectures that a module must load on: those of the command line, or else the config's.
pub fn named_archs(context: &Context, project: &Project) -> Vec<Arch> {
    if context.common.archs.is_empty() { project.config.defaults.archs.clone() } else { context.common.archs.clone() }
}

/// The architectures that PTX is judged for; none where nothing chose any.
pub fn archs_for_ptx(context: &Context, project: &Project) -> Result<Vec<Arch>> {
    let choice = archs::to_check(&context.common.archs, &project.config.defaults)?;
    Ok(if choice.chosen_by == ChosenBy::Default { Vec::new() } else { choice.archs })
}

/// The architectures that the user has asked for, as opposed to a default or this machine's.
pub fn required_archs(context: &Context, project: &Project) -> Result<Vec<Arch>> {
    let choice = archs::to_check(&context.common.archs, &project.config.defaults)?;
    Ok(if matches!(choice.chosen_by, ChosenBy::Default | ChosenBy::Gpu) { Vec::new() } else { choice.archs })
}

/// The command line's flags with absolute paths, to add to those of another build.
pub fn extra_flags(flags: &[String], cwd: &Path) -> Result<Vec<String>> {
    // This refuses the flags that no check takes.
    Plan::for_file(cwd, archs::DEFAULT, flags)?;
    let top = cwd.ancestors().last().unwrap_or(cwd);
    Ok(Flags::of_call(&CommandLine::parse(anchored(flags, cwd, top)), cwd).nvcc)
}

/// The command line's flags, with paths that still hold when the compiler runs in `root`.
fn anchored(flags: &[String], cwd: &Path, root: &Path) -> Vec<String> {
    let mut line = CommandLine::parse(flags);
    for argument in line.0.iter_mut().filter(|argument| matches!(argument.role, Role::SearchPath | Role::OptionsFile)) {
        let anchor =
            |path: &str| if cwd.join(path).exists() { files::relative(&cwd.join(path), root) } else { path.to_owned() };
        if let Some(paths) = &argument.value {
            *argument = argument.with_value(paths.split(',').map(anchor).collect::<Vec<_>>().join(","));
        }
    }
    line.words()
}
