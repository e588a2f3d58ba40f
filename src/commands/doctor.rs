//! `doctor`: what was found, and what is missing.

use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Gap, Level, Omission};
use nvocc_engine::stored::config::FILE_NAME;
use nvocc_engine::tools::toolkit;
use nvocc_engine::{Cache, Plan, Planned, Project, Request, Scratch, Toolkit, files, process, stored};

use crate::console::{self, GOOD, style_of};
use crate::context::Context;
use crate::machine_code::disassembler::Disassembler;
use crate::origins::{Given, plan_package};
use crate::{Result, Status, bail};
use crate::{error, project};

#[derive(Default)]
struct Diagnosis {
    text: String,
    broken: bool,
}

impl Diagnosis {
    fn ok(&mut self, topic: &str, message: String) {
        self.line(topic, Ok(message), Level::Note);
    }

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

pub fn run(context: &Context) -> Result<Status> {
    let mut diagnosis = Diagnosis::default();
    let found = context.session().map(|session| session.toolkit.clone());
    let describe =
        |own: Toolkit| Ok(format!("{} at {}, found by {}", own.version()?, own.nvcc.display(), own.found_by));
    let described = found.clone().and_then(describe);
    let has_compiler = described.is_ok();
    diagnosis.line("nvcc", described, Level::Error);
    let supported = found.clone().and_then(|found| found.archs()).unwrap_or_default();
    if let (Ok(found), true) = (&found, has_compiler) {
        diagnosis.line("compile", try_compile(context, &supported), Level::Error);
        let disassembler = Disassembler::find(Some(found)).map(|tool| tool.0.display().to_string());
        diagnosis.line("nvdisasm", disassembler, Level::Warning);
    }
    match &toolkit::local_gpus()[..] {
        [] => diagnosis.ok("GPU", "none; only `record`, `verify` and `tune --bench` need one".to_owned()),
        gpus => diagnosis.ok("GPU", text::list(gpus)),
    }
    diagnosis.line("cache", describe_cache(), Level::Warning);
    match context.finder.selected() {
        Ok((projects, _)) => projects.iter().for_each(|project| examine(context, project, &supported, &mut diagnosis)),
        Err(problem) => diagnosis.line("project", Err(problem), Level::Error),
    }
    console::print(&diagnosis.text)?;
    Ok(if diagnosis.broken { Status::NotChecked } else { Status::Passed })
}

fn try_compile(context: &Context, supported: &[Arch]) -> Result<String> {
    let scratch = Scratch::new()?;
    let source = scratch.write("probe.cu", b"__global__ void probe(int* out) { *out = 1; }\n")?;
    let plan = Plan::for_file(&source, supported.last().copied().unwrap_or(nvocc_engine::plan::archs::DEFAULT), &[])?;
    let measured = context.session()?.measure(&[Request::figures(&plan)], &|_| {});
    if let Some(failure) = measured[0].survey.failures.first() {
        bail!("{}", failure.message);
    }
    Ok(format!("a test kernel compiles; it builds for {}", text::join(supported.iter().map(|arch| arch.code()), " ")))
}

fn find_nvrtc(context: &Context) -> Result<String> {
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

fn examine(context: &Context, project: &Project, supported: &[Arch], diagnosis: &mut Diagnosis) {
    let (config, dir) = (&project.config, &project.package.dir);
    let name = project.package.name.clone().unwrap_or_else(|| dir.display().to_string());
    let Planned { plans, known, .. } = match plan_package(context, project, &Given::default(), None) {
        Ok(package) => package.planned,
        Err(problem) => return diagnosis.line("project", Err(problem), Level::Error),
    };
    let archs: std::collections::BTreeSet<Arch> = plans.iter().flat_map(Plan::jobs).map(|(_, arch)| arch).collect();
    let sources: usize = plans.iter().map(|plan| plan.units.len()).sum();
    if sources == 0 {
        return diagnosis.line("project", Err(error!("{name} has no .cu file")), Level::Note);
    }
    diagnosis.ok("project", format!("{name}: {} for {}", count(sources, "source"), text::list(&archs)));
    if plans.iter().any(Plan::uses_nvrtc) {
        diagnosis.line("NVRTC", find_nvrtc(context), Level::Error);
    }
    let unsupported: Vec<_> =
        archs.iter().filter(|arch| !supported.is_empty() && !supported.contains(&arch.base())).collect();
    if !unsupported.is_empty() {
        let problem = error!("this nvcc does not build for {}; use another toolkit", text::list(unsupported));
        diagnosis.line("archs", Err(problem), Level::Error);
    }
    let with = |path: &Path, number: usize, noun| format!("{}, with {}", path.display(), count(number, noun));
    let no_config = error!("none, so only the built-in rules apply; `cargo nvocc init` writes one");
    let path = config.path.as_ref().ok_or(no_config);
    diagnosis.line("config", path.map(|path| with(path, config.budgets.len(), "budget")), Level::Note);
    if let Some(baseline) = stored::baseline::load(&project.baseline).transpose() {
        let described = baseline.map(|found| with(&project.baseline, found.entries.len(), "line"));
        diagnosis.line("baseline", described, Level::Error);
    }
    for omission in known.survey.omissions {
        if let Omission::Gap(gap @ (Gap::ScriptNotRun(_) | Gap::OldScriptRun { .. })) = omission {
            diagnosis.line("helper", Err(error!("{gap}")), Level::Warning);
        }
    }
    if let (Some(path), Some(_)) = (&config.path, context.finder.member(project)) {
        let sources = plans.iter().flat_map(|plan| plan.units.iter().map(|unit| dir.join(&unit.source)));
        diagnosis.line("package", check_packaged(dir, [path.clone()].into_iter().chain(sources)), Level::Warning);
    }
}

/// A crate built as a dependency reads only its own folder.
fn check_packaged(dir: &Path, needed: impl Iterator<Item = PathBuf>) -> Result<String> {
    let mut command = Command::new(project::cargo());
    command.current_dir(dir).args(["package", "--list", "--allow-dirty", "--offline", "--quiet"]);
    let listed = process::probe(&mut command)?.success();
    let listed = listed.map_err(|problem| error!("cannot tell what would be packaged: {problem}"))?.replace('\\', "/");
    let missing =
        needed.map(|path| files::relative(&path, dir)).filter(|path| !listed.lines().any(|line| line == path));
    match text::list(missing.take(5)).as_str() {
        "" => Ok("the config and the sources are in it".to_owned()),
        missing => bail!(
            "{missing} would be left out of the package, so its users would build without them;\n\
             keep {FILE_NAME} and the sources in the crate's own folder, and in `include` in Cargo.toml"
        ),
    }
}
