//! Runs the build that a check would otherwise have to guess at.

use nvocc_core::text;
use nvocc_engine::Planned;
use nvocc_engine::plan::archs::DEFAULT;

use super::{CargoRun, Goal, Ran};
use crate::builds::command::ExecCommand;
use crate::cli::Common;
use crate::context::Context;
use crate::origins::Work;
use crate::origins::build::SuppliedArchs;
use crate::project::Member;
use crate::{Result, bail, console, error};

const WITHOUT_IT: &str = "To check without the build, name the `sources` or `flags` in nvocc.toml";

/// Returns whether anything ran. `is_whole` says that `work` is of the selected packages, and not of some paths.
pub fn catch_up(context: &Context, work: &Work, is_whole: bool) -> Result<bool> {
    let awaiting: Vec<&Planned> = work.packages.iter().filter(|planned| planned.awaits_build.is_some()).collect();
    let mut of_cargo = Vec::new();
    for planned in &awaiting {
        let project = &planned.project;
        match project.config.build_command() {
            Some(line) => {
                console::status("Running", text::one_line(line));
                super::exec(context, project, &project.config.dir, &ExecCommand::words_of(line))?;
            }
            None => of_cargo.push(*planned),
        }
    }
    // A package without sources may get kernels from its build script or its dependencies.
    let may_have_some = |planned: &Planned| {
        let member = context.finder.member(&planned.project);
        member.is_some_and(|member| member.has_dependencies || member.script_may_compile())
    };
    let is_searching = is_whole && awaiting.is_empty() && !work.has_input() && work.packages.iter().any(may_have_some);
    if is_searching || !of_cargo.is_empty() {
        run_scripts(context, &of_cargo, is_whole)?;
    }
    Ok(is_searching || !awaiting.is_empty())
}

fn run_scripts(context: &Context, awaiting: &[&Planned], is_whole: bool) -> Result<()> {
    let members: Vec<_> = awaiting.iter().filter_map(|planned| context.finder.member(&planned.project)).collect();
    let mut common = with_earlier_options(&context.common, awaiting);
    if !is_whole && let Some(member) = members.first() {
        // The paths may lie in any package.
        common.manifest_path = Some(member.dir.join("Cargo.toml"));
        common.packages = members.iter().map(|member| member.name.clone()).collect();
        common.workspace = false;
    }
    let context = &context.with(&common);
    let Some(workspace) = context.finder.workspace()? else { return Ok(()) };
    let request = CargoRun { workspace: &workspace, goal: Goal::Scripts, arguments: &[] };
    let (ended, cause, advice) = match super::cargo(context, &request) {
        Ok(Ran { failure: None, .. }) => return Ok(()),
        Ok(Ran { packages, failure: Some(failure), .. }) => (packages, failure, Some(WITHOUT_IT)),
        Err(problem) => (Vec::new(), problem, None),
    };
    // Any other script was only run in case it had kernels.
    let is_needed = |member: &&Member| member.uses_helper() || member.other_builder().is_some();
    let has_ended = |member: &Member| ended.iter().any(|planned| planned.project.root() == member.dir);
    if members.iter().filter(is_needed).all(has_ended) {
        console::note(format!("{cause}, so any kernels that it would compile are not in this check"));
        return Ok(());
    }
    let failure = error!("{cause}{}", text::if_any("\n", advice, ""));
    if SuppliedArchs::of(context, &awaiting[0].project)?.is_default {
        let advice = "If the kernels need a later one, name it, as in `cargo nvocc --arch sm_80`";
        bail!("{failure}\nIt ran for {DEFAULT}, the default architecture. {advice}");
    }
    Err(failure)
}

/// A run that has gone out of date is repeated with its features and any profile that was chosen for it, unless a config
/// names the build.
fn with_earlier_options(common: &Common, awaiting: &[&Planned]) -> Common {
    let unnamed = awaiting.iter().filter(|planned| planned.project.config.build.is_none());
    let earlier = unnamed.filter_map(|planned| planned.awaits_build.clone()).find(|own| own.profile.is_some());
    let Some(earlier) = earlier else { return common.clone() };
    Common {
        profile: common.cargo_options().profile.or(earlier.profile.filter(|name| name != "dev")),
        features: earlier.features,
        all_features: earlier.all_features,
        no_default_features: earlier.no_default_features,
        target: earlier.target,
        ..common.clone()
    }
}
