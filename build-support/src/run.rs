//! One call of the helper: plan, check, ship.

use std::path::{Path, PathBuf};

use nvocc_core::{Arch, BuiltIn, Key, Level, Options, Origin, Report, Result, Target, Unselected, bail, text};
use nvocc_engine::plan::archs::{self, Choice};
use nvocc_engine::{
    Additions, Fingerprint, Inventory, Judged, Keep, Planned, Project, Request, RustCode, Settings, TargetChoice,
    Toolkit, Trial, check, env, files, manifest, script, stored,
};

use crate::cargo::{self, Context};
use crate::ship::{self, NoCompiler};
use crate::{Error, artifact, codegen, outcome};

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Compile(&'a str),
    Check,
    Artifact(&'a Path),
}

pub fn archs(additions: &Additions) -> Result<Vec<Arch>> {
    let archs =
        Context::read().and_then(|context| shipped(&context.project, additions, &context.project.config.defaults));
    cargo::watch_environment();
    Ok(archs?.archs)
}

fn shipped(project: &Project, additions: &Additions, target: &Target) -> Result<Choice> {
    archs::to_ship(&additions.parsed_archs()?, target, project.is_dependency)
}

pub fn run(additions: &Additions, task: Task<'_>) -> std::result::Result<Report, Error> {
    let concluded = Context::read()
        .map_err(Error::unchecked)
        .and_then(|context| outcome::conclude(perform(&context, additions, task)?, &context.project));
    cargo::watch_environment();
    concluded
}

fn perform(context: &Context, additions: &Additions, task: Task<'_>) -> std::result::Result<Report, Error> {
    let Context { project, out_dir } = context;
    let stem = leave_task(context, additions, task).map_err(Error::unchecked)?;
    let planned = plan(context, additions, task).map_err(Error::unchecked)?;
    let uncompiled = |why| match task {
        Task::Compile(name) => ship::uncompiled(name, project, &planned.plans[0], why, out_dir),
        _ => Ok(()),
    };
    if env::var("DOCS_RS").is_some() {
        return uncompiled(NoCompiler::DocsRs).map(|()| Report::new()).map_err(Error::unchecked);
    }
    if planned.plans.iter().any(|plan| plan.has_launchers && !plan.units.is_empty())
        && let Err(problem) = Toolkit::find()
    {
        uncompiled(NoCompiler::NotFound).map_err(Error::unchecked)?;
        context.watcher().always();
        return Err(Error::sketched(problem));
    }
    check_and_ship(context, additions, task, planned, &stem).map_err(Error::unchecked)
}

fn check_and_ship(
    context: &Context,
    additions: &Additions,
    task: Task<'_>,
    mut planned: Planned,
    stem: &str,
) -> Result<Report> {
    let Context { project, out_dir } = context;
    let only_warns = outcome::only_warns()?;
    let mut artifacts: Vec<PathBuf> = planned.plans.iter().flat_map(|plan| plan.device_code.clone()).collect();
    // Only the command reads a fatbin.
    if artifacts.extract_if(.., |path| files::has_extension(path, "fatbin")).count() > 0 {
        planned.omit(Unselected::Units);
    }
    if let Task::Artifact(path) = task {
        artifacts.push(path.to_owned());
    }
    for path in artifacts {
        let archs = shipped(project, additions, &project.config.defaults)?;
        planned.known.absorb(artifact::read(context, &path, &archs)?);
    }
    let trial = Trial::from_environment()?.filter(|trial| planned.plans.iter_mut().any(|plan| trial.amend(plan)));
    let keep = if matches!(task, Task::Compile(_)) { Keep::Output } else { Keep::Nothing };
    let judged = judge(context, planned, keep, trial.as_ref())?;

    let mut report = judged.report();
    report.notes.extend(judged.evaluation.note_on_unread_code());
    files::write(&out_dir.join(format!("{stem}{}", script::REPORT_SUFFIX)), text::json(&report)?.as_bytes())?;
    if let Task::Compile(name) = task {
        report.findings.extend(ship::compiled(name, &judged, out_dir)?);
    }
    if let Some(receipt) = trial.as_ref().and_then(|trial| trial.receipt.as_ref()) {
        files::write(Path::new(receipt), b"")?;
    }
    // What is built for this machine is not what the project releases.
    if report.modules.iter().any(|module| module.follows_gpu) {
        let of_loading = report.findings.iter_mut().filter(|finding| finding.is(BuiltIn::CannotLoad));
        of_loading.for_each(|finding| finding.level = finding.level.min(Level::Warning));
    }
    if only_warns || project.is_dependency || trial.is_some() || env::var(script::DEFER_VARIABLE).is_some() {
        report.findings.iter_mut().for_each(|finding| finding.level = finding.level.min(Level::Warning));
    }
    Ok(report)
}

/// Tells the command what this script asks for, before anything can fail. Returns the files' stem.
fn leave_task(context: &Context, additions: &Additions, task: Task<'_>) -> Result<String> {
    let package = &context.project.package;
    let is_file_name = |name: &str| {
        !name.is_empty() && !name.starts_with('.') && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    let (target, artifact) = match task {
        Task::Compile(name) if !is_file_name(name) => {
            bail!("compile({name:?}): the name becomes a file name, so use letters, digits, `_` and `-`")
        }
        Task::Compile(name) => (Some(name.to_owned()), None),
        Task::Check => (None, None),
        Task::Artifact(path) => (None, Some(package.dir.join(path))),
    };
    let stem = target.clone().unwrap_or_else(|| Key::of(format!("{artifact:?}{additions:?}").as_bytes()).hex());
    forget_earlier_runs(&context.out_dir);
    let program = std::env::current_exe().unwrap_or_default();
    let sources = script::sources_of(&program, &[&manifest::workspace_root(&package.dir), &package.dir]);
    let task = script::Task {
        version: script::version(),
        package_dir: package.dir.clone(),
        variables: Fingerprint::default().with_variables(script::variables_in(&sources)),
        script: Fingerprint::of_contents(sources),
        features: package.features.clone(),
        target,
        artifact,
        additions: additions.clone(),
    };
    files::write(&context.out_dir.join(format!("{stem}{}", script::TASK_SUFFIX)), text::json(&task)?.as_bytes())?;
    Ok(stem)
}

/// Cargo never empties `OUT_DIR`.
fn forget_earlier_runs(out_dir: &Path) {
    static DONE: std::sync::Once = std::sync::Once::new();
    DONE.call_once(|| {
        for suffix in [script::TASK_SUFFIX, script::REPORT_SUFFIX] {
            script::files_in(out_dir, suffix).into_iter().for_each(|path| drop(std::fs::remove_file(path)));
        }
    });
}

fn plan(context: &Context, additions: &Additions, task: Task<'_>) -> Result<Planned> {
    let project = &context.project;
    let Project { config, package, .. } = project;
    let mut planned = Planned::new(project, Origin::Helper);
    let targets = match task {
        Task::Compile(name) => std::slice::from_ref(config.target(name)?),
        Task::Check => config.all_targets(),
        Task::Artifact(_) => {
            planned.omit(Unselected::Units);
            return Ok(planned);
        }
    };
    let look = targets.iter().map(|target| additions.look(target)).min().unwrap_or_default();
    let inventory = Inventory::of_package(&package.dir, config, look);
    // Only the command reads the kernels that Rust code holds or includes.
    let has_others = || RustCode::of(&inventory).has_kernels();
    if targets.len() < config.all_targets().len() || !additions.files.is_empty() || has_others() {
        planned.omit(Unselected::Units);
    }
    if config.dir != package.dir {
        planned.omit(Unselected::Packages);
    }
    let is_shipped = matches!(task, Task::Compile(_));
    for target in targets {
        let archs = &shipped(project, additions, target)?;
        let choice = TargetChoice { target, additions, archs, is_shipped };
        let plan = planned.add_target(&choice, &inventory)?;
        let may_be_empty = plan.has_dormant_parts || !target.when.is_empty() || plan.names_rust_files && !is_shipped;
        if plan.units.is_empty() && plan.device_code.is_empty() && !may_be_empty {
            bail!("no .cu file was found in {}; name the kernels in `sources` in nvocc.toml", package.dir.display());
        }
        if is_shipped {
            codegen::check_stems(plan)?;
        }
        plan.source_dirs.iter().for_each(|dir| context.watcher().tree(dir));
        // One that fails to compile leaves no list of what it read.
        plan.units.iter().for_each(|unit| context.watcher().file(&plan.root.join(&unit.source)));
        if is_shipped {
            planned.add_shipped(&choice, archs, &archs::to_load(&additions.parsed_archs()?, config, target));
        }
    }
    Ok(planned)
}

/// Whatever could not be measured is an error.
fn judge(context: &Context, planned: Planned, keep: Keep, trial: Option<&Trial>) -> Result<Judged> {
    let project = &context.project;
    let mut places = stored::launches::places(&project.baseline, &project.package);
    places.retain(|path| !project.is_dependency || path.starts_with(project.root()));
    places.iter().for_each(|path| context.watcher().file(path));
    let compilers = |requests: &[Request<'_>]| context.with_session(|session| Ok(session.measure(requests, &|_| {})));
    let options = Options { forgives_toolkit: true, ..Options::default() };
    let settings = Settings { keep, trial, options, host_search: check::HostSearch::Listed, ..Settings::default() };
    let judged = check::check(vec![planned], &compilers, &settings)?.0.remove(0);

    let Judged { outcome, evaluation, host_files, .. } = &judged;
    context.watcher().compiles(outcome);
    host_files.iter().for_each(|file| context.watcher().file(file));
    outcome.warnings.iter().for_each(|warning| cargo::tell("warning", warning));
    if !evaluation.failures.is_empty() {
        bail!("{}", text::join(&evaluation.failures, "\n"));
    }
    if evaluation.verdicts.is_empty() && !outcome.survey.measured.is_empty() && !project.is_dependency {
        bail!("no kernel was found, so nothing was checked; a __global__ template counts only once it is instantiated");
    }
    Ok(judged)
}
