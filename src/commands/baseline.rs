//! `baseline`: records today's figures, and loosens none unless told to.

use std::collections::BTreeSet;

use crate::engine::files;
use crate::engine::text::count;
use crate::gather::Gatherer;
use crate::{Result, Status, bail, console};

pub fn write(mut gatherer: Gatherer<'_>, accept_regressions: bool) -> Result<Status> {
    gatherer.subjects.iter_mut().for_each(|subject| subject.already_judged = false);
    gatherer.judge()?;
    let mut baselines = gatherer.baselines()?;
    let (mut refused, mut touched) = (Vec::new(), BTreeSet::new());
    for subject in &gatherer.subjects {
        let project = &subject.project;
        if subject.report.kernels.is_empty() && !baselines.contains_key(&project.baseline) {
            continue;
        }
        let baseline = baselines.entry(project.baseline.clone()).or_default();
        let update = baseline
            .compare(&subject.report, &project.config, &subject.coverage, &project.package.dir)
            .update(accept_regressions);
        *baseline = update.baseline;
        refused.extend(update.refused);
        touched.insert(project.baseline.clone());
    }
    let page = gatherer.into_page();
    page.report.notes.iter().for_each(console::note);
    if !page.report.failures.is_empty() {
        page.report.failures.iter().for_each(|failure| console::error(failure));
        bail!("the baseline was not written, because not everything could be measured");
    }
    for (path, baseline) in baselines.into_iter().filter(|(path, _)| touched.contains(path)) {
        let (entries, excused) =
            (baseline.entries.len(), baseline.entries.iter().filter(|entry| !entry.excused.is_empty()).count());
        baseline.save(&path)?;
        console::status(
            "Wrote",
            format!(
                "{}: {}, {excused} with excused findings",
                files::relative(&path, &page.cwd),
                count(entries, "line")
            ),
        );
    }
    if refused.is_empty() {
        return Ok(Status::Passed);
    }
    let listed =
        refused.iter().take(if page.all { usize::MAX } else { 20 }).map(|why| format!("\n  {why}")).collect::<String>();
    console::error(&format!(
        "{} would loosen the baseline, and stayed as before:{listed}\nFix them, or record them with --accept-regressions",
        count(refused.len(), "kernel")
    ));
    Ok(Status::Findings)
}
