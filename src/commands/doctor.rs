//! `doctor`: what was found, and what is missing.

use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Gap, Level, Omission};
use nvocc_engine::tools::toolkit;
use nvocc_engine::{Cache, Keep, Plan, Planned, Project, Request, Scratch, files, process, stored};

use crate::console::{self, GOOD, style_of};
use crate::context::Context;
use crate::inspect::disassembly::find_disassembler;
use crate::origins::{Given, plan_package};
use crate::project;
use crate::{Result, Status, bail};

#[derive(Default)]
struct Diagnosis {
    text: String,
    broken: bool,
}

impl Diagnosis {
    /// A failed `outcome` is shown at `level`.
    fn line(&mut self, topic: &str, outcome: Result<String>, level: Level) {
        let (word, style) =
            if outcome.is_ok() { ("ok".to_owned(), GOOD) } else { (level.to_string(), style_of(level)) };
        self.broken |= outcome.is_err() && level == Level::Error;
        let message = console::harmless(&outcome.unwrap_or_else(|problem| problem.to_string()))
            .replace('\n', &format!("\n{:18}", ""));
        self.text += &format!("{style}{word:8}{style:#}{topic:10}{message}\n");
    }
}

pub fn run(context: &Context<'_>) -> Result<Status> {
    let mut diagnosis = Diagnosis::default();
    let found = context.session().map(|session| session.toolkit.clone());
    let described = found
        .clone()
        .and_then(|found| Ok(format!("{} at {}, found by {}", found.version()?, found.nvcc.display(), found.found_by)));
    let has_compiler = described.is_ok();
    diagnosis.line("nvcc", described, Level::Error);
    let supported = found.clone().and_then(|found| found.archs()).unwrap_or_default();
    if let (Ok(found), true) = (&found, has_compiler) {
        diagnosis.line("compile", try_compile(context, &supported), Level::Error);
        diagnosis.line(
            "nvdisasm",
            find_disassembler(Some(found)).map(|path| path.display().to_string()),
            Level::Warning,
        );
    }
    let gpus = toolkit::local_gpus();
    diagnosis.line(
        "GPU",
        Ok(if gpus.is_empty() {
            "none; only `record`, `verify` and `tune --bench` need one".to_owned()
        } else {
            text::join(gpus, ", ")
        }),
        Level::Note,
    );
    diagnosis.line("cache", describe_cache(), Level::Warning);
    match context.finder.selected() {
        Ok((projects, _)) => projects.iter().for_each(|project| examine(context, project, &supported, &mut diagnosis)),
        Err(problem) => diagnosis.line("project", Err(problem), Level::Error),
    }
    console::print(&diagnosis.text)?;
    Ok(if diagnosis.broken { Status::NotChecked } else { Status::Passed })
}

fn try_compile(context: &Context<'_>, supported: &[Arch]) -> Result<String> {
    let scratch = Scratch::new()?;
    let source = scratch.write("probe.cu", b"__global__ void probe(int* out) { *out = 1; }\n")?;
    let plan = Plan::for_file(&source, supported.last().copied().unwrap_or(nvocc_engine::plan::archs::DEFAULT), &[])?;
    let measured = context.session()?.measure(&[Request { plan: &plan, keep: Keep::Nothing, trial: None }], &|_| {});
    match measured.iter().flat_map(|measured| &measured.survey.failures).next() {
        Some(failure) => bail!("{}", failure.message),
        None => Ok(format!(
            "a test kernel compiles; it builds for {}",
            text::join(supported.iter().map(|arch| arch.code()), " ")
        )),
    }
}

fn find_nvrtc(context: &Context<'_>) -> Result<String> {
    if !context.session()?.has_nvrtc() {
        bail!("the config asks for it, and none was found; run `cargo nvocc toolkit install --with nvrtc`");
    }
    Ok("found".to_owned())
}

fn describe_cache() -> Result<String> {
    let cache = Cache::open(true)?;
    let Some(dir) = cache.dir() else { return Ok("off".to_owned()) };
    files::create_dir(dir)?;
    Scratch::within(dir)?;
    Ok(format!("{} MiB in {}", cache.entries().iter().map(|(_, size, _)| size).sum::<u64>() >> 20, dir.display()))
}

fn examine(context: &Context<'_>, project: &Project, supported: &[Arch], diagnosis: &mut Diagnosis) {
    let (config, dir) = (&project.config, &project.package.dir);
    let name = project.package.name.clone().unwrap_or_else(|| dir.display().to_string());
    let Planned { plans, known, .. } = match plan_package(context, project, &Given::default(), None) {
        Ok(package) => package.planned,
        Err(problem) => return diagnosis.line("project", Err(problem), Level::Error),
    };
    let archs: std::collections::BTreeSet<Arch> = plans.iter().flat_map(Plan::jobs).map(|(_, arch)| arch).collect();
    let sources: usize = plans.iter().map(|plan| plan.units.len()).sum();
    if sources == 0 {
        return diagnosis.line("project", Err(crate::error!("{name} has no .cu file")), Level::Note);
    }
    diagnosis.line(
        "project",
        Ok(format!("{name}: {} for {}", count(sources, "source"), text::join(&archs, ", "))),
        Level::Error,
    );
    if plans.iter().any(Plan::uses_nvrtc) {
        diagnosis.line("NVRTC", find_nvrtc(context), Level::Error);
    }
    let unsupported: Vec<_> =
        archs.iter().filter(|arch| !supported.is_empty() && !supported.contains(&arch.base())).collect();
    if !unsupported.is_empty() {
        diagnosis.line(
            "archs",
            Err(crate::error!("this nvcc does not build for {}; use another toolkit", text::join(unsupported, ", "))),
            Level::Error,
        );
    }
    let described =
        config.path.as_ref().map(|path| format!("{}, with {}", path.display(), count(config.budgets.len(), "budget")));
    diagnosis.line(
        "config",
        described.ok_or_else(|| crate::error!("none, so only the built-in rules apply; `cargo nvocc init` writes one")),
        Level::Note,
    );
    if let Some(baseline) = stored::baseline::load(&project.baseline).transpose() {
        diagnosis.line(
            "baseline",
            baseline
                .map(|found| format!("{}, with {}", project.baseline.display(), count(found.entries.len(), "line"))),
            Level::Error,
        );
    }
    for omission in known.survey.omissions {
        if let Omission::Gap(gap @ (Gap::ScriptNotRun(_) | Gap::OldScriptRun { .. })) = omission {
            diagnosis.line("helper", Err(crate::error!("{gap}")), Level::Warning);
        }
    }
    if let (Some(path), Some(_)) = (&config.path, context.finder.member(project)) {
        let sources = plans.iter().flat_map(|plan| plan.units.iter().map(|unit| dir.join(&unit.source)));
        diagnosis.line(
            "package",
            check_packaged(dir, std::iter::once(path.clone()).chain(sources).collect()),
            Level::Warning,
        );
    }
}

/// A crate built as a dependency reads only its own folder.
fn check_packaged(dir: &Path, needed: Vec<PathBuf>) -> Result<String> {
    let mut command = Command::new(project::cargo());
    command.current_dir(dir).args(["package", "--list", "--allow-dirty", "--offline", "--quiet"]);
    let listed = process::probe(command)?
        .success()
        .map_err(|problem| crate::error!("cannot tell what would be packaged: {problem}"))?
        .replace('\\', "/");
    let missing: Vec<String> = needed
        .iter()
        .map(|path| files::relative(path, dir))
        .filter(|path| !listed.lines().any(|line| line == path))
        .collect();
    if missing.is_empty() {
        return Ok("the config and the sources are in it".to_owned());
    }
    bail!(
        "{} would be left out of the package, so its users would build without them;\nkeep {} and the sources in the crate's own folder, and in `include` in Cargo.toml",
        text::join(missing.iter().take(5), ", "),
        stored::config::FILE_NAME
    )
}
