//! GitHub Actions: annotations on the kernel's line, and the job summary.

use std::io::Write;

use nvocc_core::{Level, text};
use nvocc_engine::env;

use super::places::{Place, Places};
use super::{Page, markdown};
use crate::{Error, Result};

/// A step shows at most ten annotations of each level.
const MAX_PER_LEVEL: usize = 10;
const MAX_MESSAGE_CHARS: usize = 4000;
/// A step's summary may hold 1 MiB, some of which may be in use.
const SUMMARY_BYTES: usize = 500_000;

fn data(text: &str) -> String {
    text::shorten(text, MAX_MESSAGE_CHARS)
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
        .replace(char::is_control, " ")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// What follows the command's name.
fn annotation(place: Option<&Place>, title: &str, message: &str) -> String {
    let mut out = String::new();
    if let Some(place) = place {
        out += &format!("file={},", property(&place.file));
        out.extend(place.line.map(|line| format!("line={line},")));
    }
    out + &format!("title={}::{}", property(title), data(message))
}

fn annotations(page: &Page) -> String {
    let places = Places::new(page, &page.repository);
    let findings = page.findings();
    let command_for = |level| match level {
        level if page.fails(level) => "error",
        Level::Warning => "warning",
        _ => "notice",
    };
    let (mut out, mut at_launches) = (String::new(), Vec::new());
    for command in ["error", "warning", "notice"] {
        let failures = page.report.failures.iter().filter(|_| command == "error");
        let mut own: Vec<_> = failures
            .map(|failure| (annotation(places.of_failure(failure).as_ref(), "nvocc", &failure.to_string()), None))
            .collect();
        for merged in findings.iter().filter(|merged| command_for(merged.finding.level) == command) {
            let (finding, headline) = (&merged.finding, merged.headline());
            let at_kernel = places.primary(finding);
            let at_launch = places.launch(finding).filter(|launch| at_kernel.as_ref().is_none_or(|at| !at.is(launch)));
            own.push((
                annotation(at_kernel.as_ref(), &finding.rule, &places.full_text(&headline, finding)),
                at_launch.map(|at| annotation(Some(&at), &finding.rule, &format!("At this launch, {headline}"))),
            ));
        }
        let total = own.len();
        let shown = if total > MAX_PER_LEVEL { MAX_PER_LEVEL - 1 } else { total };
        for (at_kernel, at_launch) in own.into_iter().take(shown) {
            out += &format!("::{command} {at_kernel}\n");
            at_launches.extend(at_launch);
        }
        if shown < total {
            let more = total - shown;
            out += &format!("::{command} title=nvocc::{more} more at this level; the job summary lists them\n");
        } else if command == "notice" {
            // As notices and last, so that they never take the place of a finding.
            out.extend(at_launches.iter().take(MAX_PER_LEVEL - total).map(|rest| format!("::notice {rest}\n")));
        }
    }
    out
}

pub fn render(page: &Page) -> Result<String> {
    if let Some(path) = env::path("GITHUB_STEP_SUMMARY") {
        // Appended, since the file belongs to the whole step.
        let file = std::fs::File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(markdown::render(page, SUMMARY_BYTES, usize::MAX).as_bytes()))
            .map_err(|cause| Error::io("write", &path, &cause))?;
    }
    Ok(annotations(page))
}
