//! Turns a report into cargo's warnings, and into the script's success or failure.

use nvocc_core::summary::{self, Merged};
use nvocc_core::{Level, Report, Result, bail, text};
use nvocc_engine::{Project, env, script};

use crate::{Error, cargo};

/// Of each level. The command shows the rest.
const MOST_SHOWN: usize = 5;

/// Whether the developer wants the build whatever its findings.
pub fn only_warns() -> Result<bool> {
    match env::var("NVOCC_LEVEL").map(|level| level.to_ascii_lowercase()).as_deref() {
        None | Some("deny") => Ok(false),
        Some("warn") => Ok(true),
        Some(other) => {
            bail!("NVOCC_LEVEL is `{other}`; set it to `warn`, so that no finding fails the build, or unset it")
        }
    }
}

pub fn conclude(report: Report, project: &Project) -> std::result::Result<Report, Error> {
    let merged = summary::merge(report.labelled().as_ref().unwrap_or(&report));
    let invocation = cargo::invocation(project);
    let command = invocation.complete("`cargo nvocc` shows the whole report");
    let lines = |level| {
        let own: Vec<&Merged> = merged.iter().filter(|merged| merged.finding.level == level).collect();
        let lines = own.iter().take(MOST_SHOWN).flat_map(|merged| merged.lines());
        (Vec::from_iter(lines.map(|line| invocation.complete(&line))), own.len().saturating_sub(MOST_SHOWN))
    };
    if env::unwatched(script::DEFER_VARIABLE).is_none() {
        let (mut warnings, more) = lines(Level::Warning);
        warnings.extend((more > 0).then(|| format!("and {}; {command}", text::count(more, "more warning"))));
        cargo::tell("warning", &warnings.join("\n"));
    }
    if report.passed() {
        return Ok(report);
    }
    let errors = lines(Level::Error).0.join("\n");
    let count = text::count(report.count(Level::Error), "budget error");
    Err(Error::over_budget(format!("{errors}\n{count}; {command}, and NVOCC_LEVEL=warn builds anyway"), report))
}
