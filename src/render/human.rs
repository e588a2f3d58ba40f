//! The terminal format: a table, worst first, and findings in the manner of rustc.

use std::collections::{BTreeMap, HashSet};

use annotate_snippets::{AnnotationKind, Element, Group, Origin, Renderer, Snippet};
use anstyle::Style;
use nvocc_core::report::{ChangeKind, InputState, Kernel};
use nvocc_core::summary::Merged;
use nvocc_core::{Level, text};
use nvocc_engine::files;

use super::places::{Place, Places};
use super::rows::{COLUMNS, Shortlist, TOOLKIT_TITLE, legend};
use super::table::{Table, wrap, wrap_after};
use super::{Page, changes, launches, loading, run};
use crate::console::{self, GOOD, style_of};

const MAX_ROWS: usize = 24;
const MAX_TOOLKIT_ROWS: usize = 6;
const MAX_FINDINGS: usize = 20;
/// Notes are there to be skimmed, and must not push the errors off the screen.
const MAX_NOTES: usize = 3;
const MAX_UNDERLINE: usize = 48;

pub fn render(page: &Page) -> String {
    let (report, width) = (&page.report, console::width());
    let limit = |usual| if page.all { usize::MAX } else { usual };
    let mut sections = Vec::new();
    if !page.quiet && !page.is_diff {
        let listings = run::listings(report);
        if listings.is_empty() && !page.listed_kernels().is_empty() {
            sections.push(kernels(page, [MAX_ROWS, MAX_TOOLKIT_ROWS].map(limit), width));
        }
        sections.extend(listings.iter().map(|own| listing(own, limit(MAX_ROWS), width)));
    }
    if !page.quiet && !page.is_diff && !page.after_save {
        sections.extend(loading::section(page, width));
    }
    if page.verbose && !report.inputs.is_empty() {
        sections.push(inputs(page));
    }
    if !report.changes.is_empty() && (!page.quiet || page.is_diff) {
        sections.push(changes(page, limit(if page.is_diff { 4 * MAX_ROWS } else { MAX_ROWS }), width));
    }
    let (findings, places) = (page.findings(), Places::new(page, &page.cwd));
    let new = (!page.printed.is_empty()).then(|| page.new_findings());
    let (shown, hidden) = choose(page, new.as_ref().unwrap_or(&findings));
    sections.extend(shown.iter().map(|merged| finding(&places, merged, width)));
    sections.push(ending(page, &findings, &hidden, width));
    sections.join("\n").replace("##[", "## [")
}

/// The findings to show in full, and those that are only counted.
fn choose<'a>(page: &Page, findings: &'a [Merged]) -> (Vec<&'a Merged>, Vec<&'a Merged>) {
    let listed: HashSet<_> = page.listed_kernels().into_iter().map(Kernel::row).collect();
    let (mut shown, mut hidden, mut notes) = (Vec::new(), Vec::new(), 0);
    for merged in findings {
        let level = merged.finding.level;
        if level == Level::Note && page.quiet {
            continue;
        }
        let is_old_news = page.after_save && level < Level::Error && !listed.contains(&merged.finding.row());
        let has_room = page.all || shown.len() < MAX_FINDINGS && (level > Level::Note || notes < MAX_NOTES);
        if has_room && !is_old_news {
            notes += usize::from(level == Level::Note);
            shown.push(merged);
        } else {
            hidden.push(merged);
        }
    }
    (shown, hidden)
}

/// The notes and the verdict.
fn ending(page: &Page, findings: &[Merged], hidden: &[&Merged], width: usize) -> String {
    let mut notes = Vec::new();
    if !hidden.is_empty() {
        let mut by_rule: BTreeMap<&str, usize> = BTreeMap::new();
        hidden.iter().for_each(|merged| *by_rule.entry(&merged.finding.rule).or_default() += 1);
        let rules = text::list(by_rule.iter().map(|(rule, number)| format!("{number} {rule}")));
        let how = if page.after_save { "`cargo nvocc --all`" } else { "--all" };
        notes.push(format!("{} ({rules}); {how} shows them", text::count(hidden.len(), "more finding")));
    }
    if !page.quiet {
        notes.extend(page.report.notes.iter().cloned());
    }
    let (mut out, style) = (String::new(), style_of(Level::Note));
    for note in notes {
        let note = wrap_after("note: ".len(), &text::one_line(&note), width, "      ");
        out += &format!("{style}note{style:#}: {note}\n");
    }
    if let Some(tally) = launches::tally(&page.report).filter(|_| !page.quiet && !page.is_diff && !page.after_save) {
        out += &(wrap(&tally, width, "  ") + "\n");
    }
    out.extend(page.identical().into_iter().map(|line| line + "\n"));
    let (word, summary) = page.verdict(findings);
    if !page.quiet || word != "ok" {
        let style = match word {
            "ok" | "compared" => GOOD,
            "provisional" => style_of(Level::Note),
            _ => style_of(Level::Error),
        };
        out += &format!("{style}{word}{style:#}: {}\n", wrap_after(word.len() + 2, &summary, width, "  "));
    }
    out
}

fn kernels(page: &Page, limits: [usize; 2], width: usize) -> String {
    let table = |list: &Shortlist| {
        let mut table = Table::new(&COLUMNS);
        for row in &list.rows {
            let style = row.level.map_or(Style::new(), |level| style_of(level).effects(anstyle::Effects::new()));
            table.row(row.cells.clone(), style);
        }
        table.render(width)
    };
    let [own, toolkits] = page.shortlists(limits);
    let mut tables = Vec::new();
    if own.total > 0 {
        tables.push(table(&own));
    }
    if toolkits.total > 0 {
        tables.push(format!("{TOOLKIT_TITLE}:\n{}", table(&toolkits)));
    }
    let mut out = tables.join("\n");
    let shown: Vec<_> = own.rows.iter().chain(&toolkits.rows).map(|row| &row.cells).collect();
    out.extend(legend(&shown).iter().map(|line| wrap(line, width, "  ") + "\n"));
    let total = own.total + toolkits.total;
    if shown.len() < total {
        let cut =
            format!("{} of {total} rows, the worst of each kernel or family; --all shows every row.", shown.len());
        out += &format!("{}\n\n", wrap(&cut, width, "  "));
        out.extend(page.by_arch().iter().map(|line| wrap(line, width, "  ") + "\n"));
    }
    out
}

fn listing(listing: &run::Listing<'_>, limit: usize, width: usize) -> String {
    let mut table = Table::new(&listing.header);
    listing.rows.iter().take(limit).for_each(|row| table.row(row.clone(), Style::new()));
    let mut out = format!("{}\n{}", listing.title, table.render(width));
    if listing.rows.len() > limit {
        out += &format!("and {} more; --all shows them\n", listing.rows.len() - limit);
    }
    out
}

fn inputs(page: &Page) -> String {
    let mut out = "Inputs:\n".to_owned();
    for input in &page.report.inputs {
        let (state, style) = match input.state {
            InputState::Measured => ("measured", Style::new()),
            InputState::Included => ("included", Style::new()),
            InputState::Excluded => ("excluded", Style::new()),
            InputState::NotMeasured => ("not measured", style_of(Level::Warning)),
        };
        let path = files::relative(&page.path(&input.package, &input.path), &page.cwd);
        let slash = if input.path.ends_with('/') { "/" } else { "" };
        let reason = text::if_any(" (", input.reason.as_ref(), ")");
        out += &format!("{style}{state:12}{style:#}  {}\n", text::one_line(&format!("{path}{slash}{reason}")));
    }
    out
}

fn changes(page: &Page, limit: usize, width: usize) -> String {
    let rows = page.change_rows(limit, width - 20);
    let mut out = if page.is_diff { String::new() } else { format!("{}:\n", page.changes_title()) };
    for row in rows.iter().take(limit) {
        let kind = changes::word(row.kind);
        let style = match row.kind {
            ChangeKind::Worse => style_of(Level::Error),
            ChangeKind::Trade => style_of(Level::Warning),
            ChangeKind::Better => GOOD,
            _ => Style::new(),
        };
        let line = text::one_line(&format!("{} ({}): {}", row.name, row.archs, row.figures));
        out += &format!("{style}{kind:7}{style:#} {}\n", wrap_after(8, &line, width, "          "));
    }
    if rows.len() > limit {
        out += &format!("and {} more; --all shows them\n", rows.len() - limit);
    }
    out
}

fn finding(places: &Places<'_>, merged: &Merged, width: usize) -> String {
    let finding = &merged.finding;
    let level = match finding.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        _ => annotate_snippets::Level::NOTE,
    };
    let lead = format!("{}[{}]: ", finding.level, finding.rule);
    let title = wrap_after(lead.len(), &merged.headline(), width, "");
    // The renderer would indent later lines by the whole lead, which leaves no room.
    let (first, rest) = title.split_once('\n').unwrap_or((&title, ""));
    let rest = wrap(&rest.replace('\n', " "), width - 2, "");
    let mut group = Group::with_title(level.primary_title(first.to_owned()).id(text::one_line(&finding.rule)));

    let reason = finding.budget.as_ref().and_then(|budget| budget.reason.as_deref());
    let shown = [
        (places.subject(finding), finding.is_toolkits().then_some("this file instantiates the kernel")),
        (places.code(finding), Some("compiled from here")),
        (places.launch(finding), Some("the launch")),
        (places.budget(finding), Some(reason.unwrap_or("the budget"))),
    ];
    for (position, (place, label)) in shown.into_iter().filter_map(|(place, label)| Some((place?, label))).enumerate() {
        let kind = if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        group = group.element(excerpt(places, &place, kind, label, width));
    }
    if let Some(help) = &finding.help {
        group = group.element(annotate_snippets::Level::HELP.message(wrap(&text::one_line(help), width - 14, "")));
    }
    let rendered = Renderer::styled().term_width(width).render(&[group]);
    let (headline, body) = rendered.split_once('\n').unwrap_or((&rendered, ""));
    let continued: String = rest.lines().map(|line| format!("  {}{line}{0:#}\n", console::BOLD)).collect();
    format!("{headline}\n{continued}{body}").trim_end().to_owned() + "\n"
}

/// The place's line of source, or only its name where the file cannot be read.
fn excerpt(
    places: &Places<'_>,
    place: &Place,
    kind: AnnotationKind,
    label: Option<&str>,
    width: usize,
) -> Element<'static> {
    let file = text::one_line(&place.file);
    let Some(number) = place.line else { return Origin::path(file).into() };
    let Some(line) = places.source_line(place) else { return Origin::path(file).line(number as usize).into() };
    let mut line = text::one_line(&line.replace('\t', "    ")).trim_end().to_owned();
    let mut span = place.span_in(&line);
    // The renderer trims a line around its span, but never the span itself.
    if span.end == line.len() && line[span.clone()].chars().count() > MAX_UNDERLINE {
        line = text::shorten(&line, width - 10);
        let start = line.len() - line.trim_start().len();
        span = start..start + line[start..].chars().take(MAX_UNDERLINE).map(char::len_utf8).sum::<usize>();
    }
    let annotation = kind.span(span).label(label.map(text::one_line));
    Snippet::source(line).line_start(number as usize).path(file).annotation(annotation).into()
}
