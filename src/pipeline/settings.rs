//! Plans one target, with all that the command line adds to it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use nvocc_core::config::Target;
use nvocc_core::model::Arch;
use nvocc_core::survey::Survey;
use nvocc_engine::files;
use nvocc_engine::nvcc::{CommandLine, Role};
use nvocc_engine::plan::archs::{self, Origin};
use nvocc_engine::plan::{Additions, Flags, Plan, Planner, is_rust};

use super::Part;
use crate::Result;
use crate::context::Context;
use crate::project::Project;
use crate::project::records::Recorded;

/// What a command knows beyond its options.
#[derive(Default)]
pub struct Settings {
    /// By package: stands in for what its build script recorded.
    pub recorded: HashMap<String, Recorded>,
    /// The files that the reports of this run go to.
    pub outputs: Vec<PathBuf>,
    /// What `build` has recorded is not used.
    pub ignores_builds: bool,
}

/// A target, and what a build script said of it.
pub struct Call<'a> {
    pub target: &'a Target,
    pub additions: Additions,
    pub is_shipped: bool,
}

impl Call<'_> {
    /// With `only`, exactly those files. Says in the part's survey what the plan does not cover.
    pub fn plan(
        mut self,
        context: &Context<'_>,
        flags: &[String],
        only: Option<&[PathBuf]>,
        part: &mut Part,
    ) -> Result<Plan> {
        let (common, target, Part { project, survey, is_guessed, .. }) = (context.common, self.target, part);
        let given = if common.archs.is_empty() { self.additions.parsed_archs()? } else { common.archs.clone() };
        let choice = archs::to_check(&given, target)?;
        self.additions.flags.extend(anchored(flags, &context.cwd, &project.package.dir));
        let planner = Planner {
            config: &project.config,
            target,
            package: &project.package,
            additions: &self.additions,
            archs: &choice.archs,
            is_shipped: self.is_shipped,
        };
        let plan = only.map_or_else(|| planner.plan(), |paths| planner.plan_files(paths))?;

        if !plan.units.is_empty() {
            survey.note(choice.note());
        }
        let has_files = plan.units.iter().any(|unit| !is_rust(unit.source.as_ref()));
        if has_files && !plan.uses_nvrtc() && !project.uses_helper() {
            let has_flags = !target.flags.is_empty() || !flags.is_empty();
            *is_guessed |= !has_flags && !project.names_its_own_build();
            say_whose_flags(project, has_flags, survey);
        }
        let coverage = &mut survey.coverage;
        choice.archs.iter().for_each(|arch| coverage.add_arch(Some(*arch)));
        coverage.every_unit &= !plan.has_dormant_parts;
        coverage.whole_config &=
            coverage.every_unit && choice.covers(target) && (common.archs.is_empty() || !target.archs.is_empty());
        Ok(plan)
    }
}

fn say_whose_flags(project: &Project, has_flags: bool, survey: &mut Survey) {
    let Some(builder) = project.other_builder() else { return };
    let lead = format!("this package builds with {builder}");
    if has_flags {
        survey.note(format!(
            "{lead}, whose flags may differ from those that were given; `cargo nvocc build` uses the real ones"
        ));
    } else {
        let later = if project.names_its_own_build() { "" } else { ", and later checks keep them" };
        survey
            .gap(format!("{lead}, so `check` is guessing nvcc's flags; `cargo nvocc build` uses the real ones{later}"));
    }
}

/// The architectures that the user has asked for, as opposed to a default or this machine's.
pub fn required_archs(context: &Context<'_>, project: &Project) -> Result<Vec<Arch>> {
    let choice = archs::to_check(&context.common.archs, &project.config.defaults)?;
    Ok(if matches!(choice.origin, Origin::Default | Origin::Gpu) { Vec::new() } else { choice.archs })
}

/// The command line's flags, to follow those of another build, wherever that runs.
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
