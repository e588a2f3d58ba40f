//! A pull-request comment: what changed and what is wrong fit on a screen, and the rest is folded.

use nvocc_core::Level;
use nvocc_core::summary::Merged;
use nvocc_core::text::{self, count};

use super::changes::{self, ChangeRow};
use super::labels::shorten_apart;
use super::places::Places;
use super::rows::{COLUMNS, TOOLKIT_TITLE, legend};
use super::{Page, launches, run};

/// GitHub refuses a comment above 65,536 characters.
const COMMENT_BYTES: usize = 60_000;
const NAME_WIDTH: usize = 60;
const MAX_CELL_CHARS: usize = 500;

/// How many of each stand in the open.
const OPEN_FAILURES: usize = 3;
const OPEN_CHANGES: usize = 6;
const OPEN_FINDINGS: usize = 4;
const OPEN_NOTES: usize = 3;
const OPEN_LISTING_ROWS: usize = 8;
/// How many rows a fold of a comment holds, without `--all`.
const FOLDED_ROWS: usize = 12;

pub fn comment(page: &Page) -> String {
    render(page, COMMENT_BYTES, if page.all { usize::MAX } else { FOLDED_ROWS })
}

/// At most `bytes` long, with at most `folded_rows` in each fold.
pub fn render(page: &Page, bytes: usize, folded_rows: usize) -> String {
    let report = &page.report;
    let findings = page.findings();
    let (word, summary) = page.verdict(&findings);
    let mut document = Document { open: String::new(), folds: Vec::new(), bytes };
    document.open += &format!("## CUDA kernels: {word}\n\n{}\n", plain(&text::shorten(&summary, MAX_CELL_CHARS)));

    document.open.extend(page.identical().iter().map(|line| format!("- {}\n", plain(line))));

    let failures = report.failures.iter().map(|failure| format!("- {}\n", prose(&failure.to_string())));
    document.section("Not measured", "failure", Lines::list(failures.collect()), OPEN_FAILURES);

    let (heading, shown) = (page.changes_title(), if page.is_diff { 2 * OPEN_CHANGES } else { OPEN_CHANGES });
    let changes = page.change_rows(shown, NAME_WIDTH).iter().map(change).collect();
    document.section(heading, "change", Lines::table(&["change", "kernel", "arch", "figures"], changes), shown);

    let places = Places::new(page, &page.repository);
    let grave = findings.iter().filter(|merged| merged.finding.level > Level::Note).count();
    let items = findings.iter().map(|merged| finding(&places, merged)).collect();
    document.section("Findings", "finding", Lines::list(items), grave.min(OPEN_FINDINGS));

    for listing in run::listings(report) {
        let lines = Lines::named_table(&listing.header, listing.rows);
        document.section(listing.title.trim_end_matches(':'), "row", lines, OPEN_LISTING_ROWS);
    }
    if !page.is_diff {
        let loading = page.loading().into_iter().map(|line| format!("- {}\n", plain(&line)));
        document.section("Loading", "architecture", Lines::list(loading.collect()), OPEN_LISTING_ROWS);
    }
    let notes = report.notes.iter().map(|note| format!("- {}\n", prose(note)));
    document.section("Notes", "note", Lines::list(notes.collect()), OPEN_NOTES);
    if !page.is_diff {
        document.open.extend(launches::tally(report).map(|tally| format!("\n{}.\n", plain(&tally))));
        kernels(page, folded_rows, &mut document);
    }
    document.finish(folded_rows)
}

fn change(row: &ChangeRow) -> Vec<String> {
    vec![changes::word(row.kind), code(&row.name), plain(&row.archs), prose(&row.figures.replace("->", "→"))]
}

fn finding(places: &Places<'_>, merged: &Merged) -> String {
    let finding = &merged.finding;
    let mut item = format!("- **{}** {}", finding.level, code(&finding.rule));
    item.extend(places.primary(finding).map(|place| format!(" at {}", code(&place.to_string()))));
    item.extend(places.launch(finding).map(|launch| format!(", launched at {}", code(&launch.to_string()))));
    item += &format!(": {}.", prose(&merged.headline()));
    if let Some(reason) = finding.budget.as_ref().and_then(|budget| budget.reason.as_ref()) {
        item += &format!(" Reason: {}", plain(&text::shorten(reason, MAX_CELL_CHARS)));
    }
    item.extend(finding.help.as_ref().map(|help| format!("\n  - {}", prose(help))));
    item + "\n"
}

fn kernels(page: &Page, folded_rows: usize, document: &mut Document) {
    for (title, list) in ["Kernels, worst first", TOOLKIT_TITLE].into_iter().zip(page.shortlists([folded_rows; 2])) {
        let legend = legend(&list.rows.iter().map(|row| &row.cells).collect::<Vec<_>>());
        let mut lines = Lines::named_table(&COLUMNS, list.rows.iter().map(|row| row.cells.to_vec()).collect());
        lines.left_out = list.total - list.rows.len();
        lines.footer = if legend.is_empty() { String::new() } else { format!("\n{}.\n", plain(&legend.join(". "))) };
        document.fold(title.to_owned(), lines);
    }
}

/// The rows of a table or the items of a list.
#[derive(Default)]
struct Lines {
    header: String,
    rows: Vec<String>,
    left_out: usize,
    footer: String,
}

impl Lines {
    fn list(rows: Vec<String>) -> Self {
        Self { rows, ..Self::default() }
    }

    /// The cells are Markdown already.
    fn table(columns: &[&str], rows: Vec<Vec<String>>) -> Self {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let titles = columns.iter().map(|title| plain(title.trim_start_matches('>'))).collect();
        let rules = columns.iter().map(|title| if title.starts_with('>') { "--:" } else { "---" }.to_owned()).collect();
        Self { header: line(titles) + &line(rules), ..Self::list(rows.into_iter().map(line).collect()) }
    }

    /// The cells are text, and the first of each row is a kernel's name.
    fn named_table(columns: &[&str], rows: Vec<Vec<String>>) -> Self {
        let names: Vec<String> = rows.iter().map(|cells| text::one_line(&cells[0])).collect();
        let mut written = Vec::new();
        for (cells, label) in rows.iter().zip(shorten_apart(&names, NAME_WIDTH)) {
            let figures = cells[1..].iter().map(|cell| plain(&text::shorten(cell, MAX_CELL_CHARS)));
            written.push(std::iter::once(code(&label)).chain(figures).collect());
        }
        Self::table(columns, written)
    }

    /// Takes out the first rows: at most `most`, in at most `bytes`.
    fn take(&mut self, most: usize, bytes: usize) -> String {
        let (mut out, mut taken) = (self.header.clone(), 0);
        while let Some(row) = self.rows.get(taken).filter(|row| taken < most && out.len() + row.len() <= bytes) {
            out += row;
            taken += 1;
        }
        self.rows.drain(..taken);
        if taken == 0 { String::new() } else { out }
    }
}

struct Document {
    open: String,
    folds: Vec<(String, Lines)>,
    bytes: usize,
}

impl Document {
    /// The first `shown` lines stand under the heading, and the others in a fold.
    fn section(&mut self, heading: &str, noun: &str, mut lines: Lines, shown: usize) {
        let open = lines.take(shown, self.bytes / 12);
        if !open.is_empty() {
            self.open += &format!("\n### {}\n\n{open}", plain(heading));
        }
        let rest = count(lines.rows.len(), &if open.is_empty() { noun.to_owned() } else { format!("more {noun}") });
        self.fold(if noun == "row" { format!("{heading}: {rest}") } else { rest }, lines);
    }

    fn fold(&mut self, title: String, lines: Lines) {
        if !lines.rows.is_empty() {
            self.folds.push((title, lines));
        }
    }

    fn finish(self, folded_rows: usize) -> String {
        /// Enough for a fold's tags, its title and the words after its rows.
        const FRAME_BYTES: usize = 700;
        let (mut out, total) = (self.open, self.folds.len());
        for (index, (title, mut lines)) in self.folds.into_iter().enumerate() {
            let share = self.bytes.saturating_sub(out.len()) / (total - index);
            let mut body = lines.take(folded_rows, share.saturating_sub(FRAME_BYTES));
            match lines.rows.len() + lines.left_out {
                0 => {}
                more => body += &format!("\n{more} more rows are left out; the HTML and JSON formats hold them all.\n"),
            }
            let title = maud::html! { (text::one_line(&title)) }.into_string();
            out += &format!("\n<details><summary>{title}</summary>\n\n{body}{}\n</details>\n", lines.footer);
        }
        out
    }
}

/// Text that renders as itself: no markup, table cell, link, mention or emoji.
fn plain(text: &str) -> String {
    let chars: Vec<char> = text::one_line(text).chars().collect();
    let is_in_word = |at: usize| chars.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut out = String::new();
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '&' => out.push_str("&amp;"),
            '@' => out.push_str("@&#8203;"),
            '_' if at > 0 && is_in_word(at - 1) && is_in_word(at + 1) => out.push(c),
            ':' if chars.get(at + 1) == Some(&' ') => out.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' | ':' => out.extend(['\\', c]),
            c => out.push(c),
        }
    }
    out
}

/// A code span, unless the text could end one or split its table cell.
fn code(text: &str) -> String {
    let text = text::one_line(&text::shorten(text, MAX_CELL_CHARS));
    if text.is_empty() || text.contains(['`', '|', '\\']) { plain(&text) } else { format!("`{text}`") }
}

/// A message, in which backticks enclose code.
fn prose(message: &str) -> String {
    let message = text::shorten(message, MAX_CELL_CHARS);
    let parts: Vec<&str> = message.split('`').collect();
    // Two spans that touch would read as one, with other ends.
    if parts.len().is_multiple_of(2) || message.contains("``") {
        return plain(&message);
    }
    parts.iter().enumerate().map(|(index, part)| if index % 2 == 1 { code(part) } else { plain(part) }).collect()
}
