//! `diff`: what changed between two reports, or since a git revision.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use nvocc_core::baseline::Baseline;
use nvocc_core::report::{Change, Kernel, Report};
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::measure::Keep;
use nvocc_engine::plan::Relocation;
use nvocc_engine::plan::record::digest;

use crate::cli::{Common, Inputs};
use crate::context::Context;
use crate::pipeline::{self, Judged, Part, Settings, Work};
use crate::project::checkout::Checkout;
use crate::project::records;
use crate::render::{Destinations, Page};
use crate::{Result, Status, bail, console, error, read};

pub fn run(context: &Context<'_>, inputs: &Inputs, revision: Option<&str>) -> Result<Status> {
    let destinations = Destinations::of(context.common, &[])?;
    destinations.spare(&inputs.paths)?;
    let (old, mut page) = match (revision, &inputs.paths[..]) {
        (Some(revision), _) => {
            let checkout = Checkout::of(revision, &context.cwd)?;
            let settings = Settings { outputs: destinations.files(), ..Settings::default() };
            let work = pipeline::plan(context, inputs, &settings)?;
            let built = work.parts.iter().filter_map(|part| pipeline::in_checkout(part, &checkout)).collect();
            let work = pipeline::measure(context, work, Keep::Nothing)?;
            let (frame, today) = (work.frame(), pipeline::evaluate(work, &BTreeMap::new()));
            let old = measure_old(&checkout, context, &today, built, inputs)
                .map_err(|problem| error!("at {revision}: {problem}"))?;
            (old, pipeline::page(context, today, frame))
        }
        (None, [old, new]) => {
            let report = load(new, context.common)?;
            (load(old, context.common)?, Page { report, ..pipeline::page(context, Vec::new(), Report::new()) })
        }
        _ => bail!("diff takes two reports from `check --format json`, as in `diff OLD.json NEW.json`, or --rev REV"),
    };
    let verdicts = |report: &Report| report.kernels.iter().map(Kernel::verdict).collect::<Vec<_>>();
    let changes = Baseline::of(&verdicts(&old)).diff(&verdicts(&page.report), &page.hardware);
    let report = &mut page.report;
    report.changes = changes.iter().map(Change::from).collect();
    report.failures.extend(old.failures.iter().cloned());
    (report.findings, report.excused) = Default::default();
    report.notes = toolkit_change(&old, report).into_iter().collect();
    report.notes.extend(report.gaps.iter().chain(&old.gaps).cloned().collect::<BTreeSet<_>>());
    page.is_diff = true;
    super::show(&page, &destinations)
}

fn toolkit_change(old: &Report, new: &Report) -> Option<String> {
    let [then, now] =
        [old, new].map(|report| report.kernels.iter().flat_map(|kernel| &kernel.toolkit).collect::<BTreeSet<_>>());
    (then != now && !then.is_empty() && !now.is_empty()).then(|| {
        format!(
            "the toolkit went from {} to {}, which is a likely cause of changes",
            text::join(then, ", "),
            text::join(now, ", ")
        )
    })
}

fn load(path: &Path, common: &Common) -> Result<Report> {
    let mut report = read::saved_report(&files::read_text(path, files::MAX_DATA_BYTES)?)
        .map_err(|problem| error!("{}: {problem}", path.display()))?;
    report.kernels.retain(|kernel| common.archs.is_empty() || read::selects(&common.archs, kernel.arch));
    Ok(report)
}

/// `built` stands for the projects whose flags come from a real build, which never ran in the checkout.
fn measure_old(
    checkout: &Checkout,
    today: &Context<'_>,
    judged: &[Judged],
    built: Vec<Part>,
    inputs: &Inputs,
) -> Result<Report> {
    let twin = |path: &PathBuf| checkout.twin(&today.cwd.join(path));
    let mut paths: Vec<PathBuf> = inputs.paths.iter().map(twin).collect();
    paths.retain(|path| path.exists() && !pipeline::is_database(path));
    let cwd = checkout.twin(&today.cwd);
    let has_inputs = cwd.exists() && (!paths.is_empty() || inputs.paths.is_empty());
    let config =
        today.common.config.as_ref().map(|path| if twin(path).exists() { twin(path) } else { today.cwd.join(path) });
    let common =
        Common { config, manifest_path: today.common.manifest_path.as_ref().map(twin), ..today.common.clone() };
    console::detail("Measuring", "the older revision");
    let context = Context::new(&common, cwd);

    // The older build script never ran here, so it is taken to add what today's adds.
    let projects = || judged.iter().map(|part| &part.project);
    let recorded = projects().filter_map(|project| Some((project.package.name.clone()?, project.recorded()))).collect();
    let settings = Settings { recorded, ignores_builds: true, ..Settings::default() };
    let inputs = Inputs { paths, flags: inputs.flags.clone() };
    let mut work = if has_inputs { pipeline::plan(&context, &inputs, &settings)? } else { Work::new(&context) };
    let relocation = Relocation { from: checkout.repository.clone(), to: checkout.twin(&checkout.repository) };
    work.parts.iter_mut().flat_map(|part| &mut part.plans).for_each(|plan| plan.relocate(&relocation));
    for mut part in built {
        let dir = checkout.twin(&part.project.package.dir);
        if let Some(at) = work.parts.iter().position(|old| old.project.package.dir == dir) {
            let old = work.parts.remove(at);
            part.files = old.files;
            part.plans
                .extend(old.plans.into_iter().filter(|plan| plan.units.iter().any(|unit| unit.embedded.is_some())));
        }
        work.parts.push(part);
    }

    let mut report = Report::new();
    for part in pipeline::evaluate(pipeline::measure(&context, work, Keep::Nothing)?, &BTreeMap::new()) {
        report.absorb(Report::of(&part.evaluation));
    }
    for (project, script) in projects().filter_map(|project| Some((project, project.script()?))) {
        let then = checkout.twin(script);
        let has_settings = records::script_adds_settings(script) || records::script_adds_settings(&then);
        if digest(script) != digest(&then) && (has_settings || project.other_builder().is_some()) {
            report.gaps.push(format!(
                "{} has changed, and the older one is not run, so both sides have today's settings from code; \
                 to see their effect, compare two saved reports",
                files::relative(script, &today.cwd)
            ));
        }
    }
    report.failures.iter_mut().for_each(|failure| failure.message.insert_str(0, "in the older revision, "));
    Ok(report)
}
