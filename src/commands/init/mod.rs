//! `init`: measures the project, and writes a config that holds today.

mod budgets;
mod workflow;

use std::collections::BTreeSet;

use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Origin, Verdict, config, extend_unique};
use nvocc_engine::plan::archs::{self, ChosenBy};
use nvocc_engine::stored::config::FILE_NAME;
use nvocc_engine::{Judged, Keep, Project, files};
use serde_json::Value;

use crate::cli::{Common, Init};
use crate::context::Context;
use crate::origins::Given;
use crate::project::DEFAULT_PROFILE;
use crate::{Result, Status, bail, console, pipeline};

/// For a project that names none: the oldest with bfloat16, and the usual one in data centres.
const USUAL_ARCHS: [Arch; 2] = [Arch::new(80, None), Arch::new(90, None)];
const BUILD: &str = "# What every command runs or replays.\n[build]\n";
const PARTIAL: &str = "[rules]\n# Some inputs are not measured today. Remove this once they are, and a new one will fail the check.\n\
    incomplete-check = \"warn\"\n";

pub fn run(context: &Context, options: &Init) -> Result<Status> {
    let project = context.finder.here()?;
    match &project.config.path {
        Some(path) if !options.ci => bail!("{} already configures this project, and was left as it is", path.display()),
        Some(_) => {}
        None => configure(context, &project, options)?,
    }
    if options.ci {
        workflow::write(context, &project)?;
    }
    Ok(Status::Passed)
}

fn configure(context: &Context, project: &Project, options: &Init) -> Result<()> {
    let choice = archs::to_check(&context.common.archs, &project.config.defaults)?;
    choice.archs.iter().try_for_each(|arch| project.config.hardware.limits(*arch).map(drop))?;
    let is_chosen = choice.chosen_by != ChosenBy::Default;
    let wanted = if is_chosen { choice.archs } else { USUAL_ARCHS.into() };
    // As a check will be under the new config: in the release profile, whatever was built last.
    let exec = options.exec.then(|| shlex::try_join(options.command.iter().map(String::as_str)).unwrap_or_default());
    let draft = Some((wanted.clone(), config::Build { exec: exec.clone(), ..Default::default() }));
    let context = &context.with(&Common { archs: Vec::new(), draft, ..context.common.clone() });
    let packages = measure(context)?;

    let own = Vec::from_iter(packages.iter().filter(|judged| judged.project.config.path.is_none()));
    let verdicts: Vec<&Verdict> = own.iter().flat_map(|judged| &judged.evaluation.verdicts).collect();
    let archs = built_archs(&own)
        .filter(|built| !is_chosen && !built.iter().any(|arch| wanted.contains(arch)))
        .unwrap_or(wanted);
    let inputs = own.iter().flat_map(|judged| &judged.evaluation.inputs);
    let unmeasured = Vec::from_iter(inputs.filter(|input| input.complaint().is_some()).map(|input| input.path.clone()));
    let sections = [
        format!("# The architectures to check, and for the helper to ship.\narchs = {}\n", list(&archs)),
        exec.map_or_else(|| cargo_build(context, &own), |line| format!("{BUILD}exec = {}\n", Value::from(line))),
        budgets::section(&verdicts),
        if unmeasured.is_empty() { String::new() } else { PARTIAL.to_owned() },
    ];
    let path = project.root().join(FILE_NAME);
    files::write(&path, text::join(sections.iter().filter(|own| !own.is_empty()), "\n").as_bytes())?;

    let kernels =
        BTreeSet::from_iter(verdicts.iter().map(|verdict| (&verdict.kernel.id.unit, &verdict.kernel.id.signature)));
    let units =
        BTreeSet::from_iter(verdicts.iter().map(|verdict| (&verdict.kernel.id.package, &verdict.kernel.id.unit)));
    let (name, kernels, units) =
        (files::relative(&path, &context.cwd), count(kernels.len(), "kernel"), count(units.len(), "file"));
    console::status("Wrote", format!("{name}, for {kernels} in {units} on {}", text::list(&archs)));
    if !unmeasured.is_empty() {
        console::note(format!(
            "no budget or baseline covers {}, which could not be measured: {}. `cargo nvocc` says what each needs. \
             Until then the config has `incomplete-check = \"warn\"`, so that the check passes without them",
            count(unmeasured.len(), "input"),
            text::some_of(&unmeasured)
        ));
    }
    console::note(next_steps(context, !verdicts.is_empty(), options.ci));
    Ok(())
}

fn measure(context: &Context) -> Result<Vec<Judged>> {
    let work = pipeline::plan(context, &[], &Given::default())?;
    let packages = pipeline::check_figures(context, work, Keep::Nothing)?.packages;
    let failures = Vec::from_iter(packages.iter().flat_map(|judged| &judged.evaluation.failures));
    if !failures.is_empty() {
        failures.iter().for_each(|failure| console::error(failure));
        bail!(
            "no config was written, because not everything could be measured; mend that, or write {FILE_NAME} with the `flags` or `exclude` that it needs"
        );
    }
    Ok(packages)
}

/// Those that the project's own build compiled for, if it did.
fn built_archs(packages: &[&Judged]) -> Option<Vec<Arch>> {
    let units = packages.iter().flat_map(|judged| &judged.plans).flat_map(|plan| &plan.units);
    let modules = units.flat_map(|unit| &unit.kept).flat_map(|kept| &kept.modules);
    // PTX alone runs on later GPUs, and may be for one that the toolkit only just knows.
    let archs = BTreeSet::from_iter(modules.flat_map(|module| &module.assemblies).map(|run| run.arch));
    (!archs.is_empty()).then(|| archs.into_iter().collect())
}

/// As TOML, whose strings are JSON's.
fn list(items: &[impl ToString]) -> String {
    format!("[{}]", text::list(items.iter().map(|item| Value::from(item.to_string()))))
}

/// Empty where neither a script nor a feature has a say.
fn cargo_build(context: &Context, packages: &[&Judged]) -> String {
    let mut options = context.common.cargo_options();
    let is_scripted = |judged: &&Judged| matches!(judged.outcome.survey.origin, Origin::Build | Origin::Helper);
    if !packages.iter().any(is_scripted) && !options.chooses_features() {
        return String::new();
    }
    if options.all_features {
        extend_unique(
            &mut options.features,
            packages.iter().flat_map(|judged| judged.project.package.features.clone()),
        );
    }
    let profile = Value::from(options.profile.as_deref().unwrap_or(DEFAULT_PROFILE));
    let mut section = format!("{BUILD}profile = {profile}\n");
    if !options.features.is_empty() {
        section += &format!("features = {}\n", list(&options.features));
    }
    section + if options.no_default_features { "default-features = false\n" } else { "" }
}

fn next_steps(context: &Context, has_kernels: bool, has_workflow: bool) -> String {
    // The config now holds all else.
    let Common { manifest_path, packages, workspace, .. } = context.common.clone();
    let plain = context.with(&Common { manifest_path, packages, workspace, ..Common::default() });
    let mut steps = vec![("`cargo nvocc`", "checks the kernels")];
    steps.extend(
        has_kernels
            .then_some(("`cargo nvocc baseline`", "records today's figures, so that any kernel that gets worse fails")),
    );
    steps
        .extend((!has_workflow).then_some(("`cargo nvocc init --ci`", "writes a GitHub workflow that runs the check")));
    let lines = steps.iter().map(|(command, what)| format!("\n  {} {what}", crate::offers::complete(&plain, command)));
    format!("next:{}", lines.collect::<String>())
}
