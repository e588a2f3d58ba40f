//! One call of the helper: plan, measure, judge, ship.

use std::path::Path;

use super::cargo::{self, Context};
use super::{codegen, static_lib};
use crate::engine::baseline::{self, Baseline, Coverage};
use crate::engine::config::{Output, Target};
use crate::engine::error::{Error, Result};
use crate::engine::judge::Judge;
use crate::engine::measure::tweak::Tweak;
use crate::engine::measure::{Keep, Measured, Request, Session};
use crate::engine::model::Arch;
use crate::engine::parse::{cubin, ptx};
use crate::engine::plan::archs::{self, Choice, Origin};
use crate::engine::plan::record::{self, Record};
use crate::engine::plan::{Additions, Plan, Planner};
use crate::engine::report::Report;
use crate::engine::rules::Level;
use crate::engine::tools::cache::{Cache, Key};
use crate::engine::tools::toolkit::Toolkit;
use crate::engine::{artifact, env, files, summary, text};
use crate::{bail, error};

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Compile(&'a str),
    Check,
    Artifact(&'a Path),
}

pub fn archs(additions: &Additions) -> Result<Vec<Arch>> {
    let archs = Context::read().and_then(|context| shipped(&context, additions, &context.config.defaults));
    cargo::watch_environment();
    Ok(archs?.archs)
}

fn shipped(context: &Context, additions: &Additions, target: &Target) -> Result<Choice> {
    archs::to_ship(&additions.parsed_archs()?, target, context.is_dependency)
}

pub fn run(additions: &Additions, task: Task<'_>) -> Result<Report> {
    let outcome = Context::read().and_then(|context| Run { context: &context, additions, task }.run());
    cargo::watch_environment();
    outcome
}

struct Run<'a> {
    context: &'a Context,
    additions: &'a Additions,
    task: Task<'a>,
}

impl Run<'_> {
    fn run(&self) -> Result<Report> {
        let stem = self.record()?;
        let (mut plans, mut coverage) = self.plan()?;
        if env::var("DOCS_RS").is_some() {
            if let (Task::Compile(name), Some(plan)) = (self.task, plans.first()) {
                codegen::write(name, plan, &Measured::default(), &self.context.out_dir)?;
            }
            return Ok(Report::new());
        }
        let tweak = Tweak::from_environment()?.filter(|tweak| plans.iter_mut().any(|plan| tweak.amend(plan)));
        let mut measured = match self.task {
            Task::Artifact(path) => self.measure_artifact(path)?,
            _ => self.measure(&plans, tweak.as_ref())?,
        };
        measured.warnings.iter().for_each(|warning| cargo::tell("warning", warning));
        if !measured.report.failures.is_empty() {
            bail!("{}", text::join(&measured.report.failures, "\n"));
        }
        files::write(&self.context.out_dir.join(format!("{stem}{}", record::REPORT_SUFFIX)), &json(&measured.report)?)?;
        coverage.units.extend(measured.report.kernels.iter().map(|kernel| (kernel.unit.clone(), kernel.arch)));
        self.judge(&mut measured.report, &coverage)?;

        if let (Task::Compile(name), Some(plan)) = (self.task, plans.first()) {
            codegen::write(name, plan, &measured, &self.context.out_dir)?;
            if plan.output == Output::StaticLib {
                static_lib::link(name, plan, &measured, &self.context.out_dir)?;
            }
        }
        if let Some(receipt) = tweak.as_ref().and_then(|tweak| tweak.receipt.as_ref()) {
            files::write(Path::new(receipt), b"")?;
        }
        self.verdict(measured.report, tweak.is_some())
    }

    /// Tells the command what this script asks for, before anything can fail. Returns the files' stem.
    fn record(&self) -> Result<String> {
        let package = &self.context.package;
        let (target, artifact) = match self.task {
            Task::Compile(name)
                if name.is_empty()
                    || name.starts_with('.')
                    || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) =>
            {
                bail!("compile({name:?}): the name becomes a file name, so use letters, digits, `_` and `-`")
            }
            Task::Compile(name) => (Some(name.to_owned()), None),
            Task::Check => (None, None),
            Task::Artifact(path) => (None, Some(files::portable(&package.dir.join(path)))),
        };
        let stem =
            target.clone().unwrap_or_else(|| Key::of(format!("{artifact:?}{:?}", self.additions).as_bytes()).hex());
        record::forget_earlier_runs(&self.context.out_dir);
        let record = Record {
            format: record::FORMAT,
            helper_version: env!("CARGO_PKG_VERSION").to_owned(),
            package_dir: files::portable(&package.dir),
            build_script: record::build_script_digest(&package.dir),
            features: package.features.clone(),
            target,
            artifact,
            additions: self.additions.clone(),
        };
        files::write(&self.context.out_dir.join(format!("{stem}{}", record::PLAN_SUFFIX)), &json(&record)?)?;
        Ok(stem)
    }

    fn plan(&self) -> Result<(Vec<Plan>, Coverage)> {
        let Context { config, package, out_dir, .. } = self.context;
        let targets = match self.task {
            Task::Compile(name) => std::slice::from_ref(config.target(name)?),
            Task::Check => config.all_targets(),
            Task::Artifact(_) => &[],
        };
        let complete =
            targets.len() == config.all_targets().len() && config.dir == package.dir && self.additions.files.is_empty();
        let mut coverage = Coverage { package: package.name.clone(), complete, ..Coverage::default() };
        let mut plans = Vec::new();
        for target in targets {
            let choice = shipped(self.context, self.additions, target)?;
            let plan = Planner { config, target, package, additions: self.additions, archs: &choice.archs }.plan()?;
            if plan.units.is_empty() && !plan.has_dormant_parts && target.when.is_empty() {
                bail!(
                    "no .cu file was found in {}; name the kernels in `sources` in nvocc.toml",
                    package.dir.display()
                );
            }
            codegen::check_stems(&plan)
                .or_else(|problem| if matches!(self.task, Task::Check) { Ok(()) } else { Err(problem) })?;
            plan.source_dirs.iter().for_each(|dir| cargo::watch_folder(dir, out_dir));
            coverage.complete &= choice.covers(target) && !plan.has_dormant_parts;
            coverage.units.extend(plan.jobs().map(|(unit, arch)| (unit.to_owned(), Some(arch))));
            plans.push(plan);
        }
        Ok((plans, coverage))
    }

    fn session(&self) -> Result<Session> {
        let session = Session::new(Toolkit::find()?, Cache::open(true)?, None)?;
        cargo::watch(&session.toolkit.nvcc);
        Ok(session)
    }

    fn measure(&self, plans: &[Plan], tweak: Option<&Tweak>) -> Result<Measured> {
        let session = self.session()?;
        let keep = if matches!(self.task, Task::Compile(_)) { Keep::Output } else { Keep::Nothing };
        let requests: Vec<Request<'_>> = plans.iter().map(|plan| Request { plan, keep, tweak }).collect();
        let mut all = Measured { report: Report::new(), ..Measured::default() };
        session.measure(&requests, &|_| {}).into_iter().for_each(|measured| all.absorb(measured));
        all.warnings.extend(session.cache.close().unwrap_or_else(|problem| Some(problem.to_string())));
        // What the script generates is always newer than its start, and it reruns for its own reasons.
        let out_dir = &self.context.out_dir;
        all.inputs
            .iter()
            .filter(|path| !path.starts_with(out_dir))
            .for_each(|path| cargo::watch_possible(path, out_dir));
        Ok(all)
    }

    fn measure_artifact(&self, path: &Path) -> Result<Measured> {
        let Context { package, config, out_dir, .. } = self.context;
        let path = files::normalize(&package.dir.join(path));
        let unit = record::artifact_unit(&path, &package.dir, out_dir);
        if !path.starts_with(out_dir) {
            cargo::watch(&path);
        }
        let bytes = files::read(&path, files::MAX_DATA_BYTES)?;
        let failed = |problem: &dyn std::fmt::Display| error!("cannot measure {}: {problem}", path.display());
        let mut measured = Measured { report: Report::new(), ..Measured::default() };
        if cubin::is_cubin(&bytes) {
            measured.report.kernels = cubin::parse(&bytes).map_err(|problem| failed(&problem))?.kernels;
        } else {
            let (blob, choice) =
                (artifact::clean_ptx(&bytes), shipped(self.context, self.additions, &config.defaults)?);
            if !ptx::is_ptx(&blob.bytes) {
                return Err(failed(
                    &"it is neither PTX nor a cubin; `cargo nvocc check PATH` reads fatbins, objects and libraries",
                ));
            }
            let (session, wanted) =
                (self.session()?, if choice.origin == Origin::Default { &[][..] } else { &choice.archs });
            for assembled in
                artifact::measure_ptx(&session, &blob, Path::new(&unit), &package.dir, wanted, &[], Keep::Nothing)
                    .map_err(|problem| failed(&problem))?
            {
                measured.report.kernels.extend(assembled.kernels);
                measured.warn(&assembled.warnings);
            }
            measured.warnings.extend(session.cache.close().unwrap_or_else(|problem| Some(problem.to_string())));
        }
        artifact::place(&mut measured.report.kernels, package.name.as_deref(), &unit);
        Ok(measured)
    }

    fn judge(&self, report: &mut Report, coverage: &Coverage) -> Result<()> {
        let Context { config, package, is_dependency, .. } = self.context;
        report.gaps.extend(baseline::bypassed(&self.context.baseline, package).filter(|_| !is_dependency));
        let mut judge = Judge::new(config);
        judge.judge(report, &package.dir);
        if coverage.complete {
            report.findings.extend(judge.unused_budgets(package.name.as_deref(), &package.dir));
        }
        // A dependency's user cannot mend its baseline.
        let baseline = Baseline::load(&self.context.baseline)
            .or_else(|problem| if *is_dependency { Ok(None) } else { Err(problem) })?;
        if let Some(baseline) = baseline {
            baseline.compare(report, config, coverage, &package.dir).apply(report, true, baseline::COMMAND);
        }
        match report.failures.first() {
            Some(failure) => bail!("{failure}"),
            None if report.kernels.is_empty()
                && !is_dependency
                && (!coverage.units.is_empty() || matches!(self.task, Task::Artifact(_))) =>
            {
                bail!(
                    "no kernel was found, so nothing was checked; a __global__ template counts only once it is instantiated"
                )
            }
            None => Ok(()),
        }
    }

    fn verdict(&self, mut report: Report, is_trial: bool) -> Result<Report> {
        if self.context.is_dependency || is_trial || env::var(record::DEFER_VARIABLE).is_some() {
            report.findings.iter_mut().for_each(|finding| finding.level = finding.level.min(Level::Warning));
        }
        let merged = summary::merge(&report);
        let lines = |level| {
            text::join(
                merged.iter().filter(|merged| merged.finding.level == level).flat_map(summary::Merged::lines),
                "\n",
            )
        };
        if env::var(record::DEFER_VARIABLE).is_none() {
            cargo::tell("warning", &lines(Level::Warning));
        }
        if report.passed() {
            return Ok(report);
        }
        let message = format!(
            "{}\n{}; `cargo nvocc` shows the whole report",
            lines(Level::Error),
            text::count(report.count(Level::Error), "budget error")
        );
        Err(Error::new(message).with_report(report))
    }
}

fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|problem| error!("cannot write a record: {problem}"))
}
