//! One line for each finding, as editors' problem matchers expect.

use nvocc_core::{BuiltIn, Level, text};

use super::Page;
use super::places::{Place, Places, error_onwards};
use crate::console;

pub fn render(page: &Page) -> String {
    let places = Places::new(page, &page.cwd);
    let line = |place: Option<Place>, level: Level, rule: &str, message: &str| {
        let place = place.unwrap_or_else(|| places.of_run());
        let before = places.source_line(&place).map_or(0, |line| line[..place.span_in(&line).start].chars().count());
        let line = format!("{}:{}:{}: {level}[{rule}]: {message}", place.file, place.line.unwrap_or(1), before + 1);
        console::harmless(&text::one_line(&line)) + "\n"
    };
    let mut out = String::new();
    for failure in page.report.failures.iter().filter(|failure| failure.unit.is_some()) {
        let cause = error_onwards(failure).lines().next().unwrap_or_default();
        out += &line(places.of_failure(failure), Level::Error, BuiltIn::IncompleteCheck.name(), cause);
    }
    for merged in page.findings() {
        let finding = &merged.finding;
        if !page.quiet || finding.level != Level::Note {
            let launch = text::if_any("; launched at ", places.launch(finding), "");
            out += &line(places.primary(finding), finding.level, &finding.rule, &(merged.headline() + &launch));
        }
    }
    out
}
