//! One call of the helper: plan, measure, evaluate, ship.

use std::path::Path;

use nvocc_core::config::{Output, Target};
use nvocc_core::error::Result;
use nvocc_core::evaluate::{Options, Subject, evaluate};
use nvocc_core::kernel::Measurement;
use nvocc_core::key::Key;
use nvocc_core::model::Arch;
use nvocc_core::recorded::Recorded;
use nvocc_core::report::Report;
use nvocc_core::rules::Level;
use nvocc_core::survey::{State, Survey};
use nvocc_core::verdict::Evaluation;
use nvocc_core::{bail, error, summary, text};
use nvocc_engine::artifact::{self, GivenPtx};
use nvocc_engine::measure::trial::Trial;
use nvocc_engine::measure::{Keep, Measured, Request, Session};
use nvocc_engine::parse::{cubin, ptx};
use nvocc_engine::plan::archs::{self, Choice, Origin};
use nvocc_engine::plan::record::{self, Record};
use nvocc_engine::plan::{Additions, Plan, Planner, rust_files_with_kernels};
use nvocc_engine::tools::cache::Cache;
use nvocc_engine::tools::toolkit::Toolkit;
use nvocc_engine::{env, files, manifest, stored};

use crate::cargo::{self, Context};
use crate::{Error, codegen, static_lib};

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

pub fn run(additions: &Additions, task: Task<'_>) -> std::result::Result<Report, Error> {
    let outcome = Context::read().and_then(|context| Run { context: &context, additions, task }.run());
    cargo::watch_environment();
    conclude(outcome.map_err(Error::unchecked)?)
}

/// Tells cargo of the warnings, and turns errors into the script's failure.
fn conclude(report: Report) -> std::result::Result<Report, Error> {
    let merged = summary::merge(&report);
    let lines = |level| {
        let own = merged.iter().filter(|merged| merged.finding.level == level);
        text::join(own.flat_map(summary::Merged::lines), "\n")
    };
    if env::unwatched(record::DEFER_VARIABLE).is_none() {
        cargo::tell("warning", &lines(Level::Warning));
    }
    if report.passed() {
        return Ok(report);
    }
    let errors = text::count(report.count(Level::Error), "budget error");
    Err(Error::over_budget(format!("{}\n{errors}; `cargo nvocc` shows the whole report", lines(Level::Error)), report))
}

struct Run<'a> {
    context: &'a Context,
    additions: &'a Additions,
    task: Task<'a>,
}

impl Run<'_> {
    fn run(&self) -> Result<Report> {
        let out_dir = &self.context.out_dir;
        let stem = self.record()?;
        let (mut plans, mut survey) = self.plan()?;
        if env::var("DOCS_RS").is_some() {
            if let (Task::Compile(name), Some(plan)) = (self.task, plans.first()) {
                codegen::write(name, plan, &[], &[], out_dir)?;
            }
            return Ok(Report::new());
        }
        let trial = Trial::from_environment()?.filter(|trial| plans.iter_mut().any(|plan| trial.amend(plan)));
        let mut measured = match self.task {
            Task::Artifact(path) => self.measure_artifact(path)?,
            _ => self.measure(&plans, trial.as_ref())?,
        };
        measured.warnings.iter().for_each(|warning| cargo::tell("warning", warning));
        survey.absorb(std::mem::take(&mut measured.survey));
        let (evaluation, unrecorded) = self.evaluate_with_and_without_recording(survey)?;
        let mut report = Report::of(&evaluation);
        files::write(&out_dir.join(format!("{stem}{}", record::REPORT_SUFFIX)), &json(&report)?)?;

        if let (Task::Compile(name), Some(plan)) = (self.task, plans.first()) {
            let verdicts = &unrecorded.as_ref().unwrap_or(&evaluation).verdicts;
            codegen::write(name, plan, &measured.artifacts, verdicts, out_dir)?;
            if plan.output == Output::StaticLib {
                static_lib::link(name, plan, &measured, out_dir)?;
            }
        }
        if let Some(receipt) = trial.as_ref().and_then(|trial| trial.receipt.as_ref()) {
            files::write(Path::new(receipt), b"")?;
        }
        if self.context.is_dependency || trial.is_some() || env::var(record::DEFER_VARIABLE).is_some() {
            report.findings.iter_mut().for_each(|finding| finding.level = finding.level.min(Level::Warning));
        }
        Ok(report)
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
            script_files: record::script_files(&package.dir, &manifest::workspace_root(&package.dir)),
            features: package.features.clone(),
            target,
            artifact,
            additions: self.additions.clone(),
        };
        files::write(&self.context.out_dir.join(format!("{stem}{}", record::PLAN_SUFFIX)), &json(&record)?)?;
        Ok(stem)
    }

    fn plan(&self) -> Result<(Vec<Plan>, Survey)> {
        let Context { config, package, .. } = self.context;
        let mut survey = Survey::of(package.name.as_deref());
        let targets = match self.task {
            Task::Compile(name) => std::slice::from_ref(config.target(name)?),
            Task::Check => config.all_targets(),
            Task::Artifact(_) => return Ok((Vec::new(), survey)),
        };
        let (additions, is_shipped) = (self.additions, matches!(self.task, Task::Compile(_)));
        let coverage = &mut survey.coverage;
        coverage.every_unit = targets.len() == config.all_targets().len() && additions.files.is_empty();
        coverage.only_package =
            self.context.baseline.parent() == Some(&package.dir) && manifest::declared_features(&package.dir).is_some();
        // Only the command reads the kernels in Rust strings.
        coverage.every_unit &= rust_files_with_kernels(&package.dir)?.is_empty();
        let (mut plans, mut has_every_arch) = (Vec::new(), true);
        for target in targets {
            let choice = shipped(self.context, additions, target)?;
            let plan = Planner { config, target, package, additions, archs: &choice.archs, is_shipped }.plan()?;
            let may_be_empty =
                plan.has_dormant_parts || !target.when.is_empty() || plan.names_rust_files && !is_shipped;
            if plan.units.is_empty() && !may_be_empty {
                bail!(
                    "no .cu file was found in {}; name the kernels in `sources` in nvocc.toml",
                    package.dir.display()
                );
            }
            if is_shipped {
                codegen::check_stems(&plan)?;
            }
            plan.source_dirs.iter().for_each(|dir| self.context.watcher().tree(dir));
            choice.archs.iter().for_each(|arch| coverage.add_arch(Some(*arch)));
            coverage.every_unit &= !plan.has_dormant_parts;
            has_every_arch &= choice.covers(target);
            plans.push(plan);
        }
        coverage.whole_config = coverage.every_unit && has_every_arch && config.dir == package.dir;
        Ok((plans, survey))
    }

    fn with_session(&self, work: impl FnOnce(&Session) -> Result<Measured>) -> Result<Measured> {
        let session = Session::new(Toolkit::find()?, Cache::open(true)?, None)?;
        self.context.watcher().file(&session.toolkit.nvcc);
        let mut measured = work(&session)?;
        measured.warnings.extend(session.cache.close().unwrap_or_else(|problem| Some(problem.to_string())));
        Ok(measured)
    }

    fn measure(&self, plans: &[Plan], trial: Option<&Trial>) -> Result<Measured> {
        let keep = if matches!(self.task, Task::Compile(_)) { Keep::Output } else { Keep::Nothing };
        let requests: Vec<Request<'_>> = plans.iter().map(|plan| Request { plan, keep, trial }).collect();
        let mut all = Measured::default();
        let measured = self.with_session(|session| {
            session.measure(&requests, &|_| {}).into_iter().for_each(|measured| all.absorb(measured));
            Ok(all)
        })?;
        let watcher = self.context.watcher();
        watcher.compiles(&measured);
        // One that failed to compile has left no list of what it read.
        plans
            .iter()
            .flat_map(|plan| plan.units.iter().map(|unit| plan.root.join(&unit.source)))
            .for_each(|source| watcher.file(&source));
        Ok(measured)
    }

    fn measure_artifact(&self, path: &Path) -> Result<Measured> {
        let Context { package, config, out_dir, .. } = self.context;
        let path = files::normalize(&package.dir.join(path));
        let unit = record::artifact_unit(&path, &package.dir, out_dir);
        self.context.watcher().file(&path);
        let bytes = files::read(&path, files::MAX_DATA_BYTES)?;
        let failed = |problem: &dyn std::fmt::Display| error!("cannot measure {}: {problem}", path.display());
        let mut measured = Measured::default();
        if cubin::is_cubin(&bytes) {
            let kernels = cubin::parse(&bytes).map_err(|problem| failed(&problem))?.kernels.into_iter();
            measured
                .survey
                .add(kernels.map(|figures| Measurement::new(figures, package.name.as_deref(), &unit)).collect());
        } else {
            let (blob, choice) =
                (artifact::clean_ptx(&bytes), shipped(self.context, self.additions, &config.defaults)?);
            if !ptx::is_ptx(&blob.bytes) {
                return Err(failed(
                    &"it is neither PTX nor a cubin; `cargo nvocc check PATH` reads fatbins, objects and libraries",
                ));
            }
            let wanted = if choice.origin == Origin::Default { &[][..] } else { &choice.archs };
            let given = GivenPtx { blob: &blob, package: package.name.as_deref(), unit: &unit, root: &package.dir };
            measured = self.with_session(|session| {
                given.measure(session, wanted, &[], Keep::Nothing).map_err(|problem| failed(&problem))
            })?;
        }
        measured.survey.account(&unit, State::Measured);
        Ok(measured)
    }

    /// The second is for the generated code, where the two differ. Programs launch with its block sizes, which
    /// therefore must not follow a recording of those very launches.
    fn evaluate_with_and_without_recording(&self, mut survey: Survey) -> Result<(Evaluation, Option<Evaluation>)> {
        let Context { baseline, package, is_dependency, .. } = self.context;
        let mut places = stored::launches::places(baseline, package);
        places.retain(|path| !is_dependency || path.starts_with(&package.dir));
        places.iter().for_each(|path| self.context.watcher().file(path));
        let Some(path) = places.iter().find(|path| path.symlink_metadata().is_ok()) else {
            return Ok((self.evaluate(survey)?, None));
        };
        let launches = match stored::launches::load(path) {
            // A dependency's user cannot mend the file.
            Err(_) if *is_dependency => Recorded::default(),
            loaded => loaded?,
        };
        let unrecorded = matches!(self.task, Task::Compile(_)).then(|| self.evaluate(survey.clone())).transpose()?;
        launches.add_to(&mut survey, &files::relative(path, &package.dir));
        Ok((self.evaluate(survey)?, unrecorded))
    }

    fn evaluate(&self, mut survey: Survey) -> Result<Evaluation> {
        let Context { config, package, is_dependency, .. } = self.context;
        let baseline = match stored::baseline::load(&self.context.baseline) {
            // A dependency's user cannot mend its baseline.
            Err(_) if *is_dependency => None,
            loaded => loaded?,
        };
        if let Some(baseline) = &baseline {
            stored::find_whereabouts(baseline, &mut survey, &package.dir);
        } else if !is_dependency {
            survey.gap(stored::baseline::bypassed(&self.context.baseline, package));
        }
        let had_input = !survey.coverage.is_empty() || matches!(self.task, Task::Artifact(_));
        let subject = Subject { survey, root: &package.dir, baseline: baseline.as_ref() };
        let evaluation =
            evaluate(config, vec![subject], Options { forgives_toolkit: true, ..Options::default() }).remove(0);
        if !evaluation.failures.is_empty() {
            bail!("{}", text::join(&evaluation.failures, "\n"));
        }
        if evaluation.verdicts.is_empty() && had_input && !is_dependency {
            bail!(
                "no kernel was found, so nothing was checked; a __global__ template counts only once it is instantiated"
            );
        }
        Ok(evaluation)
    }
}

fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|problem| error!("cannot write a record: {problem}"))
}
