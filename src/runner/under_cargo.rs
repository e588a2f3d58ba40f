//! Runs cargo, and plans each package whose script ran or that was selected.

use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::{CargoOptions, Unselected, extend_unique, text};
use nvocc_engine::{Fingerprint, Inventory, Look, Planned, Project, script};

use super::cargo::{self, Goal};
use super::{BuildRunner, Ran, has_news};
use crate::builds::outputs::Outputs;
use crate::builds::settle::{ExecutedScript, RunOutputs};
use crate::builds::{Build, Run};
use crate::context::Context;
use crate::origins::build::EndedBuild;
use crate::origins::shares_config;
use crate::project::{DEFAULT_PROFILE, Workspace, cargo_options};
use crate::{Error, Result, bail, console};

pub struct CargoRun<'a> {
    pub workspace: &'a Workspace,
    pub goal: Goal,
    /// More for cargo.
    pub arguments: &'a [String],
}

/// The options for the packages together, from the command line and each one's config.
fn joint_options(context: &Context, chosen: &[Project], goal: Goal) -> Result<CargoOptions> {
    let mut joint = context.common.cargo_options();
    let mut profiles = Vec::new();
    let each = Vec::from_iter(chosen.iter().map(|project| cargo_options(&context.common, &project.config)));
    joint.no_default_features |= each.iter().any(|own| own.no_default_features);
    for (project, own) in chosen.iter().zip(each) {
        let Some(member) = context.finder.member(project) else { continue };
        let mut features = project.config.build.iter().flat_map(|build| build.features.clone()).collect::<Vec<_>>();
        if joint.no_default_features && !own.no_default_features {
            features.push("default".to_owned());
        }
        features.retain(|name| name.contains('/') || member.has_feature(name));
        let is_plain = |name: &String| name.contains('/') || chosen.len() == 1;
        let qualify = |name: String| if is_plain(&name) { name } else { format!("{}/{name}", member.name) };
        extend_unique(&mut joint.features, features.into_iter().map(qualify));
        extend_unique(&mut profiles, own.profile);
    }
    if profiles.len() > 1 {
        bail!(
            "the configs name different profiles ({}); choose one package with -p, or pass --profile",
            text::list(profiles)
        );
    }
    let default = if goal == Goal::Scripts { DEFAULT_PROFILE } else { "dev" };
    joint.profile = profiles.pop().or(joint.profile).or(Some(default.to_owned()));
    Ok(joint)
}

pub fn cargo(context: &Context, request: &CargoRun<'_>) -> Result<Ran> {
    let CargoRun { workspace, goal, arguments } = *request;
    // Cargo is left to judge the options, since it also takes features of dependencies that we do not know.
    let (chosen, others) = context.finder.selected().unwrap_or_default();
    let options = joint_options(context, &chosen, goal)?;
    let (home, mut command) = cargo::command(&context.common, workspace, goal, &options, arguments)?;
    // An argument may hold a secret.
    let verb = if goal == Goal::Scripts { "cargo check" } else { "build" };
    let label = format!("{verb} {}{}", options.words().join(" "), if arguments.is_empty() { "" } else { " -- ..." });
    if goal == Goal::Scripts {
        console::status("Running", format!("the build scripts, as `{label}` would"));
    }
    let packages = chosen.iter().filter_map(|project| project.package.name.clone()).collect();
    let run = Run {
        label,
        options,
        packages,
        has_arguments: !arguments.is_empty(),
        is_implicit: goal == Goal::Scripts,
        ..Run::default()
    };
    let project = context.finder.leading(&chosen)?;
    let mut runner = BuildRunner::start(context, &project, home, run, &mut command)?;
    let (packages, failure) = runner.under_cargo(command, request, &chosen, &others)?;
    runner.finish(packages, failure)
}

impl BuildRunner<'_> {
    fn under_cargo(
        &mut self,
        command: Command,
        request: &CargoRun<'_>,
        chosen: &[Project],
        others: &[Project],
    ) -> Result<(Vec<Planned>, Option<Error>)> {
        let context = self.context;
        let log = self.home.log();
        let workspace = request.workspace;
        // A run that was killed has left calls in the log.
        self.builds.settle_scripts(&log, &[], false, workspace)?;
        self.builds.start_over(&self.home, workspace, &self.run)?;
        let ((), exit) = self.record(command, Some(request.goal), |builds, exit| {
            builds.settle_scripts(&log, &exit.scripts, exit.succeeded(), workspace)
        })?;
        let manifests = workspace.members.iter().map(|member| member.dir.join("Cargo.toml"));
        self.run.manifests = Fingerprint::of_contents(manifests.chain([workspace.root.join("Cargo.lock")]));
        self.run.has_failed = exit.failure.is_some();

        let is_narrowed = cargo::narrows(request.arguments) || self.run.has_failed;
        let first = self.builds.list.len() - exit.scripts.len();
        let mut shares = by_package(&exit.scripts, &mut self.builds.list[first..]);
        let has_script = |project: &Project| exit.scripts.iter().any(|script| script.dir == project.root());
        for project in chosen.iter().filter(|project| !is_narrowed && !has_script(project)) {
            shares.push(Share { dir: project.root(), scripts: &[], builds: &mut [] });
        }

        let has_all = |own: &Project| {
            context.finder.member(own).is_none_or(|member| member.has_every_feature(&own.package.features))
        };
        let has_every_feature = !is_narrowed && chosen.iter().all(has_all);
        let mut packages = Vec::new();
        for Share { dir, scripts, builds } in shares {
            let member = workspace.members.iter().find(|member| member.dir == dir);
            let project = match member {
                Some(member) => context.finder.of_member(member)?,
                None => context.finder.of_dependency(&scripts[0].package, dir)?,
            };
            let ignores_features =
                member.is_some_and(|member| !member.uses_helper() && !member.script_may_read_features());
            let has_every_unit = has_every_feature || ignores_features;
            let config = if member.is_some() { &project.config } else { &self.project.config };
            let profile = self.run.options.profile.clone();
            let options = CargoOptions { profile, ..cargo_options(&context.common, config) };
            let run = Run { options, features: project.package.features.clone(), has_every_unit, ..self.run.clone() };
            builds.iter_mut().for_each(|build| build.run = run.clone());

            let inventory = member.map(|_| project.inventory(Look::Everywhere));
            let inventory = inventory.as_ref();
            let run_outputs = &RunOutputs { outputs: outputs(scripts, inventory, workspace), is_presumed: false };
            let ended =
                EndedBuild { context, log: &log, inventory, run_outputs, other_builds: &[], supply: &self.supply };
            let mut planned = ended.plan(&project, builds)?;
            if !run.has_every_unit
                || scripts.is_empty() && inventory.is_some_and(|inventory| !inventory.sources().is_empty())
            {
                planned.omit(Unselected::Units);
            } else if !has_every_feature || shares_config(&project, others) {
                planned.omit(Unselected::Packages);
            }
            if member.is_some() && !scripts.is_empty() || has_news(&planned) {
                packages.push(planned);
            }
        }
        Ok((packages, exit.failure))
    }
}

/// One package's part of a run of cargo.
struct Share<'a> {
    dir: &'a Path,
    scripts: &'a [ExecutedScript],
    /// One for each script.
    builds: &'a mut [Build],
}

/// `scripts` are sorted by package, and `builds` has one for each of them.
fn by_package<'a>(scripts: &'a [ExecutedScript], mut builds: &'a mut [Build]) -> Vec<Share<'a>> {
    let mut shares = Vec::new();
    for scripts in scripts.chunk_by(|one, other| one.dir == other.dir) {
        let (own, rest) = builds.split_at_mut(scripts.len());
        shares.push(Share { dir: &scripts[0].dir, scripts, builds: own });
        builds = rest;
    }
    shares
}

/// What lies in `OUT_DIR`, and the package's own device code that rustc read.
fn outputs(scripts: &[ExecutedScript], inventory: Option<&Inventory>, workspace: &Workspace) -> Outputs {
    let out_dirs: Vec<PathBuf> = scripts.iter().map(|script| script.out_dir.clone()).collect();
    let mut outputs = Outputs::under(&out_dirs, &[]);
    let mut device_code = inventory.map(Inventory::device_code).unwrap_or_default();
    if !device_code.is_empty() {
        let read_for = |own: &ExecutedScript| -> Vec<PathBuf> {
            own.rustc_lists.iter().flat_map(|list| script::read_by_rustc(list, &[&workspace.root, &own.dir])).collect()
        };
        let read: Vec<PathBuf> = scripts.iter().flat_map(read_for).collect();
        device_code.retain(|path| read.contains(path));
    }
    outputs.files.extend(device_code);
    outputs
}
