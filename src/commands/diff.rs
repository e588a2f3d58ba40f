//! `diff`: what changed between two inputs, or since a git revision.

use std::collections::BTreeSet;
use std::path::Path;

use nvocc_core::report::{Identical, Kernel};
use nvocc_core::{Pattern, Report, extend_unique, text};
use nvocc_engine::{Judged, Keep, files};
use similar::{Algorithm, DiffTag};

use crate::cli::{Common, Diff, Format, Inputs};
use crate::console::{self, BOLD, GOOD, style_of};
use crate::context::Context;
use crate::machine_code::compare::{Side, compare};
use crate::machine_code::profiler::Profiler;
use crate::origins::{Given, Work, revision};
use crate::project::checkout::Checkout;
use crate::read::Content;
use crate::render::{Destinations, Page};
use crate::{Result, Status, bail, error, pipeline, read, selection};

/// Instructions shown on each side of a difference.
const CONTEXT: usize = 3;

/// One of the two.
struct Version {
    page: Page,
    /// Empty for a saved report.
    packages: Vec<Judged>,
}

pub fn run(context: &Context, options: &Diff) -> Result<Status> {
    let Diff { inputs, rev, exit_code, sass } = options;
    let destinations = Destinations::of(&context.common, if sass.is_some() { &[Format::Human] } else { Format::ALL })?;
    destinations.spare(&inputs.paths)?;
    // The older kernels may be compiled again, so their checkout stays to the end.
    let checkout = rev.as_ref().map(|name| Checkout::of(name, &context.cwd)).transpose()?;
    let [mut old, mut new] = match (rev.as_ref().zip(checkout.as_ref()), &inputs.paths[..]) {
        (Some((name, checkout)), _) => measure_both(context, inputs, name, checkout, &destinations)?,
        (None, [old, new]) => [load(context, old)?, load(context, new)?],
        _ => bail!("diff takes two reports, binaries or PTX files, as in `diff OLD.json NEW.json`, or --rev REV"),
    };
    if let Some(pattern) = sass {
        keep_only(pattern, [&mut old.page.report, &mut new.page.report])?;
    }
    let sides = [&old, &new].map(|own| Side::new(&own.page.report.kernels, &own.packages));
    let compared = compare(context, &sides[0], &sides[1], &new.page.hardware)?;
    let listings = if sass.is_some() { listings(context, &sides, &compared.differing)? } else { String::new() };

    let (old, mut page) = (old.page.report, new.page);
    let report = &mut page.report;
    report.changes = compared.changes;
    report.identical = compared.identical;
    report.failures.extend(old.failures.iter().cloned());
    report.findings.clear();
    report.excused = 0;
    report.notes = toolkit_change(&old, report).into_iter().chain(compared.notes).collect();
    extend_unique(&mut report.gaps, old.gaps);
    report.notes.extend(report.gaps.iter().cloned());
    page.is_diff = true;
    super::tell_problems(&page.report, destinations.shows_human_on_stdout());
    destinations.write(|format| Ok(listings.clone() + &page.render(format)?))?;
    match page.status() {
        Status::Passed if *exit_code => proof(&page.report),
        status => Ok(status),
    }
}

fn proof(report: &Report) -> Result<Status> {
    let count = |of: fn(&Identical) -> u32| report.identical.iter().map(of).sum::<u32>();
    if count(|own| own.changed + own.added + own.removed) > 0 {
        return Ok(Status::Findings);
    }
    match (count(|own| own.unknown), report.gaps.first()) {
        (0, None) if report.identical.is_empty() => {
            bail!("--exit-code cannot prove that nothing changed: no kernel was compared; check the inputs and --arch")
        }
        (0, None) => Ok(Status::Passed),
        (0, Some(gap)) => bail!("--exit-code cannot prove that nothing changed: {gap}"),
        (unknown, _) => bail!(
            "--exit-code cannot prove that nothing changed: a log or an older report has no digest of {}; \
             compare the sources, PTX or binaries",
            text::count(unknown, "kernel")
        ),
    }
}

fn toolkit_change(old: &Report, new: &Report) -> Option<String> {
    let [then, now] =
        [old, new].map(|report| report.kernels.iter().flat_map(|kernel| &kernel.toolkit).collect::<BTreeSet<_>>());
    let has_changed = then != now && !then.is_empty() && !now.is_empty();
    let [then, now] = [then, now].map(text::list);
    has_changed.then(|| format!("the toolkit went from {then} to {now}, which is a likely cause of changes"))
}

fn load(context: &Context, path: &Path) -> Result<Version> {
    let is_report = files::has_extension(path, "json") || matches!(read::open(path, false), Ok(Content::Report(_)));
    if !is_report {
        return measure(context, pipeline::plan(context, &[path.to_owned()], &Given::default())?);
    }
    let Common { archs, .. } = &context.common;
    let mut report = read::saved_report(&files::read_text(path, files::MAX_DATA_BYTES)?)
        .map_err(|problem| error!("{}: {problem}", path.display()))?;
    report.kernels.retain(|kernel| archs.is_empty() || read::selects(archs, kernel.arch));
    Ok(Version { page: Page { report, ..pipeline::page(context, &[], Report::new()) }, packages: Vec::new() })
}

fn measure(context: &Context, work: Work) -> Result<Version> {
    let checked = pipeline::check_figures(context, work, Keep::Nothing)?;
    Ok(Version { page: checked.page(context), packages: checked.packages })
}

/// The older first.
fn measure_both(
    today: &Context,
    inputs: &Inputs,
    name: &str,
    checkout: &Checkout,
    destinations: &Destinations,
) -> Result<[Version; 2]> {
    let work = pipeline::plan(today, &inputs.paths, &Given { outputs: destinations.files(), ..Given::default() })?;
    let common = revision::common(today, checkout);
    let old = Context::new(&common, checkout.twin(&today.cwd));
    let at_revision = |problem| error!("at {name}: {problem}");
    let (old_work, gaps) = revision::plan(&old, today, &work, &inputs.paths, checkout).map_err(at_revision)?;

    let new = measure(today, work)?;
    console::detail("Measuring", "the older revision");
    let packages = pipeline::check_figures(&old, old_work, Keep::Nothing).map_err(at_revision)?.packages;
    let mut report = Report::new();
    packages.iter().for_each(|judged| report.absorb(judged.report()));
    report.gaps.extend(gaps.iter().map(ToString::to_string));
    report.failures.iter_mut().for_each(|failure| failure.message.insert_str(0, "in the older revision, "));
    Ok([Version { page: Page { report, ..Page::default() }, packages }, new])
}

fn keep_only(wanted: &str, mut reports: [&mut Report; 2]) -> Result<()> {
    let pattern = Pattern::new(wanted);
    let matches = |kernel: &Kernel| pattern.matches(&kernel.spellings());
    if !reports.iter().any(|report| !report.failures.is_empty() || report.kernels.iter().any(matches)) {
        bail!("{}", selection::no_match(&[wanted], reports[1].kernels.iter().map(Kernel::shown)));
    }
    reports.iter_mut().for_each(|report| report.kernels.retain(matches));
    Ok(())
}

/// The difference in the instructions of each pair.
fn listings(context: &Context, [old, new]: &[Side<'_>; 2], pairs: &[(usize, usize)]) -> Result<String> {
    let subjects = Vec::from_iter(pairs.iter().flat_map(|(then, now)| [old.subject(*then), new.subject(*now)]));
    let listings = Profiler::new(context)?.normalized(&subjects)?;
    let mut out = String::new();
    for ((_, now), both) in pairs.iter().zip(listings.as_chunks::<2>().0) {
        let kernel = &new.verdicts[*now].kernel;
        let name = text::shorten(&text::one_line(kernel.shown()), 100);
        out += &format!("{BOLD}{name}{}{BOLD:#}\n", text::if_any(" on ", kernel.id.arch, ""));
        let [then, now] =
            both.clone().map(|listing| listing.map_err(|unread| error!("--sass cannot show `{name}`: {unread}")));
        out += &(unified(&then?, &now?) + "\n");
    }
    Ok(out)
}

fn unified(old: &[String], new: &[String]) -> String {
    let hunks = similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Patience, old, new), CONTEXT);
    let mut out = String::new();
    for hunk in &hunks {
        out += &format!("@@ -{} +{} @@\n", hunk[0].old_range().start + 1, hunk[0].new_range().start + 1);
        for (tag, then, now) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
            let (gone, line) = (style_of(nvocc_core::Level::Error), |line: &String| text::one_line(line));
            if tag == DiffTag::Equal {
                out.extend(old[then].iter().map(|own| format!("  {}\n", line(own))));
            } else {
                out.extend(old[then].iter().map(|own| format!("{gone}- {}{gone:#}\n", line(own))));
                out.extend(new[now].iter().map(|own| format!("{GOOD}+ {}{GOOD:#}\n", line(own))));
            }
        }
    }
    if hunks.is_empty() {
        "The instructions are the same. Registers, scheduling, constants or data differ.\n".to_owned()
    } else {
        out
    }
}
