//! GitHub Actions: annotations on the kernel's line, and the job summary.

use std::io::Write;

use super::{Page, full_text, markdown};
use crate::engine::rules::Level;
use crate::engine::{env, summary, text};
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

pub fn render(page: &Page) -> Result<String> {
    let mut annotations: Vec<(&str, String)> = Vec::new();
    for failure in &page.report.failures {
        annotations.push(("error", format!("title=nvocc::{}", data(&failure.to_string()))));
    }
    for merged in summary::merge(&page.report) {
        let finding = &merged.finding;
        let command = match finding.level {
            level if page.fails(level) => "error",
            Level::Warning => "warning",
            _ => "notice",
        };
        let place = page.place(finding, &page.repository).map(|(file, line)| {
            format!("file={},{}", property(&file), line.map(|line| format!("line={line},")).unwrap_or_default())
        });
        annotations.push((
            command,
            format!(
                "{}title={}::{}",
                place.unwrap_or_default(),
                property(&finding.rule),
                data(&full_text(&merged.headline(), finding))
            ),
        ));
    }
    let mut out = String::new();
    for command in ["error", "warning", "notice"] {
        let own: Vec<&String> = annotations.iter().filter(|(kind, _)| *kind == command).map(|(_, rest)| rest).collect();
        let shown = if own.len() > MAX_PER_LEVEL { MAX_PER_LEVEL - 1 } else { own.len() };
        out.extend(own[..shown].iter().map(|rest| format!("::{command} {rest}\n")));
        if shown < own.len() {
            out += &format!(
                "::{command} title=nvocc::{} more at this level; the job summary lists them\n",
                own.len() - shown
            );
        }
    }
    if let Some(path) = env::path("GITHUB_STEP_SUMMARY") {
        // Appended, since the file belongs to the whole step.
        let file = std::fs::File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(markdown::render(page, SUMMARY_BYTES).as_bytes()))
            .map_err(|cause| Error::io("write", &path, &cause))?;
    }
    Ok(out)
}
