//! `diff`: what changed between two reports, or since a git revision.

use std::collections::BTreeSet;
use std::path::Path;

use nvocc_core::report::Kernel;
use nvocc_core::{Report, baseline, extend_unique, text};
use nvocc_engine::{Settings, files};

use crate::cli::{Common, Inputs};
use crate::context::Context;
use crate::origins::{Given, revision};
use crate::project::checkout::Checkout;
use crate::render::{Destinations, Page};
use crate::{Result, Status, bail, console, error, pipeline, read};

pub fn run(context: &Context, inputs: &Inputs, revision: Option<&str>) -> Result<Status> {
    let destinations = Destinations::of(&context.common, &[])?;
    destinations.spare(&inputs.paths)?;
    let (old, mut page) = match (revision, &inputs.paths[..]) {
        (Some(revision), _) => measure_both(context, inputs, revision, &destinations)?,
        (None, [old, new]) => {
            let report = load(new, &context.common)?;
            (load(old, &context.common)?, Page { report, ..pipeline::page(context, &[], Report::new()) })
        }
        _ => bail!("diff takes two reports from `check --format json`, as in `diff OLD.json NEW.json`, or --rev REV"),
    };
    let verdicts = |report: &Report| report.kernels.iter().map(Kernel::verdict).collect::<Vec<_>>();
    let changes = baseline::diff(&verdicts(&old), &verdicts(&page.report), &page.hardware);
    let report = &mut page.report;
    report.changes = changes;
    report.failures.extend(old.failures.iter().cloned());
    (report.findings, report.excused) = Default::default();
    report.notes = toolkit_change(&old, report).into_iter().collect();
    extend_unique(&mut report.gaps, old.gaps);
    report.notes.extend(report.gaps.iter().cloned());
    page.is_diff = true;
    super::show(&page, &destinations)
}

fn toolkit_change(old: &Report, new: &Report) -> Option<String> {
    let [then, now] =
        [old, new].map(|report| report.kernels.iter().flat_map(|kernel| &kernel.toolkit).collect::<BTreeSet<_>>());
    let has_changed = then != now && !then.is_empty() && !now.is_empty();
    let [then, now] = [then, now].map(text::list);
    has_changed.then(|| format!("the toolkit went from {then} to {now}, which is a likely cause of changes"))
}

fn load(path: &Path, common: &Common) -> Result<Report> {
    let mut report = read::saved_report(&files::read_text(path, files::MAX_DATA_BYTES)?)
        .map_err(|problem| error!("{}: {problem}", path.display()))?;
    report.kernels.retain(|kernel| common.archs.is_empty() || read::selects(&common.archs, kernel.arch));
    Ok(report)
}

/// The older report, and today's page.
fn measure_both(today: &Context, inputs: &Inputs, name: &str, destinations: &Destinations) -> Result<(Report, Page)> {
    let checkout = Checkout::of(name, &today.cwd)?;
    let work = pipeline::plan(today, &inputs.paths, &Given { outputs: destinations.files(), ..Given::default() })?;
    let common = revision::common(today, &checkout);
    let old = Context::new(&common, checkout.twin(&today.cwd));
    let at_revision = |problem| error!("at {name}: {problem}");
    let (old_work, gaps) = revision::plan(&old, today, &work, &inputs.paths, &checkout).map_err(at_revision)?;

    let settings = Settings { ignores_baselines: true, ..Settings::default() };
    let page = pipeline::check(today, work, settings)?.page(today);
    console::detail("Measuring", "the older revision");
    let mut report = Report::new();
    for judged in pipeline::check(&old, old_work, settings).map_err(at_revision)?.packages {
        report.absorb(judged.report());
    }
    report.gaps.extend(gaps.iter().map(ToString::to_string));
    report.failures.iter_mut().for_each(|failure| failure.message.insert_str(0, "in the older revision, "));
    Ok((report, page))
}
