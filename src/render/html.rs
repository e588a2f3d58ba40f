//! One offline page. The script only draws: every curve comes from the Rust model.

use std::cmp::Reverse;
use std::collections::HashMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use nvocc_core::report::{Finding, Kernel, Launch, Occupancy};
use nvocc_core::summary::Merged;
use nvocc_core::{Extent, LaunchFrom, Limit, Model, Runs, text};
use serde_json::{Value, json};

use super::labels::shorten_apart;
use super::launches::{self, Source};
use super::places::Places;
use super::rows::{Group, TOOLKIT_TITLE, cells, figure, is_toolkits};
use super::{Page, changes, run};
use crate::Result;
use crate::curves::{Axis, curve};

const NAME_WIDTH: usize = 48;

/// Curves repeat across kernels, so each is stored once.
#[derive(Default)]
pub struct Curves {
    list: Vec<Value>,
    positions: HashMap<String, usize>,
}

impl Curves {
    /// The three charts of a kernel: each curve's index, and where the kernel stands on it.
    pub fn charts(&mut self, model: &Model<'_>, block_size: u32) -> Value {
        let chart = |axis: Axis| {
            let others = format!("{axis:?} {} {:?}", model.limits.number, axis.held_fixed(model, block_size));
            let position = *self.positions.entry(others).or_insert_with(|| {
                let points = curve(model, block_size, axis).into_iter();
                self.list
                    .push(points.map(|point| json!([point.value, (point.percent * 10.0).round() / 10.0])).collect());
                self.list.len() - 1
            });
            json!([position, axis.value(model, block_size)])
        };
        Axis::ALL.map(chart).into()
    }
}

pub fn document(title: &str, body: &Markup, rows: &[Value], curves: Curves) -> Result<String> {
    let data = text::json(&json!({ "rows": rows, "curves": curves.list }))?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (body)
                // With no `<` left in it, no name can end the element.
                script #data type="application/json" { (PreEscaped(data.replace('<', "\\u003c"))) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    Ok(page.into_string() + "\n")
}

pub fn charts_panel() -> Markup {
    html! { section #chosen aria-live="polite" { h2 #chosen-name {} p #chosen-place .dim {} div #charts {} } }
}

/// The budget on occupancy, whichever way it is stated, at a block size.
fn least_occupancy(kernel: &Kernel, model: &Model<'_>, block_size: u32) -> Option<f64> {
    let budget = |limit: Limit| kernel.budget.get(limit.name()).copied();
    let warp_percent = 100.0 / f64::from(model.limits.max_warps);
    let least = [
        budget(Limit::MinOccupancy),
        budget(Limit::MinWarps).map(|warps| warps * warp_percent),
        budget(Limit::MinBlocks).map(|blocks| blocks * f64::from(block_size.div_ceil(32)) * warp_percent),
    ];
    least.into_iter().flatten().reduce(f64::max)
}

/// Turns kernels into what the script reads.
struct Rows<'a> {
    page: &'a Page,
    places: &'a Places<'a>,
    curves: Curves,
}

impl Rows<'_> {
    /// What the charts need, at one launch shape.
    fn point(&mut self, kernel: &Kernel, at: Option<&Occupancy>) -> Value {
        let limits = kernel.arch.and_then(|arch| self.page.hardware.limits(arch).ok());
        let Some((at, bare)) = at.zip(limits.and_then(|limits| kernel.figures().model(limits))) else {
            return json!({});
        };
        let model = at.shape(bare);
        json!({
            "percent": at.percent,
            "charts": self.curves.charts(&model, at.block_size),
            "least": least_occupancy(kernel, &model, at.block_size),
        })
    }

    fn launch(&mut self, kernel: &Kernel, Launch { made: launch, occupancy: at, runs, .. }: &Launch) -> Value {
        let place = match (launch.from, &launch.file) {
            (LaunchFrom::Recorded, _) => format!("recorded on {}", launch.gpu.as_deref().unwrap_or("a GPU")),
            (LaunchFrom::Pointer | LaunchFrom::Settings, _) => "through a pointer".to_owned(),
            (LaunchFrom::Site, Some(file)) => self.places.at(&kernel.package, file, launch.line).to_string(),
            (LaunchFrom::Site, None) => "inside a library".to_owned(),
        };
        let sides = |sides: Option<Extent>| sides.map_or("unknown".to_owned(), |sides| sides.to_string());
        let shared = launch.dynamic_shared.map_or("unknown".to_owned(), |bytes| bytes.to_string());
        let occupancy = figure(at.as_ref().map(Occupancy::shown));
        let place = place
            + match runs {
                Runs::Yes => "",
                Runs::Maybe => " (may run)",
                Runs::No => " (does not run)",
            };
        let mut value = self.point(kernel, at.as_ref());
        value["cells"] = json!([place, sides(launch.block), sides(launch.grid), shared, occupancy]);
        value["judged"] = (at.is_some() && *at == kernel.occupancy).into();
        value
    }

    fn row(&mut self, kernel: &Kernel, name: &str, findings: &[&Finding]) -> Value {
        let file = kernel.file.as_ref().filter(|_| !is_toolkits(kernel));
        let place = self.places.at(&kernel.package, file.unwrap_or(&kernel.unit), file.and(kernel.line));
        let budget = |limit: Limit| kernel.budget.get(limit.name()).copied();
        let mut value = self.point(kernel, kernel.occupancy.as_ref());
        value["cells"] = json!(cells(name.to_owned(), &[kernel]));
        value["stub"] = kernel.body.is_some().into();
        value["place"] = place.to_string().into();
        value["from"] = json!(Source::of(kernel).map(|source| source.legend().1));
        value["most"] = json!([None::<f64>, budget(Limit::MaxRegisters), budget(Limit::MaxShared)]);
        value["launches"] = kernel.launches.iter().map(|launch| self.launch(kernel, launch)).collect();
        value["findings"] =
            findings.iter().map(|finding| json!([finding.level, finding.rule, finding.message])).collect();
        value
    }

    /// Worst first. Rows of one kernel share a `label`, and those of one family a `family`.
    fn all(&mut self) -> Vec<Value> {
        let labels = |groups: &[Group<'_>]| {
            shorten_apart(&groups.iter().map(|group| group.name.clone()).collect::<Vec<_>>(), NAME_WIDTH)
        };
        let (kernels, families) = (self.page.groups(false), self.page.groups(true));
        let mut names = HashMap::new();
        for (group, label) in kernels.iter().zip(labels(&kernels)) {
            names.extend(group.members.iter().map(|(kernel, _)| (kernel.row(), (&group.name, label.clone()))));
        }
        let mut findings: HashMap<_, Vec<&Finding>> = HashMap::new();
        self.page.report.findings.iter().for_each(|finding| findings.entry(finding.row()).or_default().push(finding));
        findings.values_mut().for_each(|own| own.sort_by_key(|finding| Reverse(finding.level)));

        let mut rows = Vec::new();
        for (family, family_label) in families.iter().zip(labels(&families)) {
            for (kernel, level) in &family.members {
                let (name, label) = &names[&kernel.row()];
                let mut row = self.row(kernel, name, findings.get(&kernel.row()).map_or(&[], Vec::as_slice));
                (row["label"], row["family"]) = (json!(label), json!(family_label));
                (row["level"], row["toolkit"]) = (json!(level), is_toolkits(kernel).into());
                rows.push(row);
            }
        }
        rows
    }
}

fn kernels_panel() -> Markup {
    let views = [
        ("8", "occupancy by architecture"),
        ("2", "registers by architecture"),
        ("3", "spills by architecture"),
        ("5", "shared memory by architecture"),
        ("", "every figure"),
    ];
    html! {
        section {
            div .controls {
                label { "Filter " input #filter type="search" placeholder="name or file"; }
                label { "Show " select #view { @for (column, title) in views { option value=(column) { (title) } } } }
                label { "Architecture " select #arch { option value="" { "all" } } }
                label { input #flagged type="checkbox"; " only with findings" }
                span #count .dim role="status" {}
            }
            div .scroll { table #kernels role="treegrid" aria-label="Kernels" data-toolkit=(TOOLKIT_TITLE) { thead {} tbody {} } }
            p .dim {
                "Click a family to unfold it; arrow keys move, and Enter unfolds. Italics: the block size is a guess, or the \
                 launches are not fully known. Spill is bytes stored, callees included; + is at least this much; ? is not in the input."
            }
        }
        (charts_panel())
        section #details {
            div #launches .scroll {
                table { thead { tr { @for title in ["Launch", "Block", "Grid", "Dynamic shared", "Occupancy"] { th scope="col" { (title) } } } } tbody {} }
            }
            ul #own-findings {}
        }
    }
}

fn listing(listing: &run::Listing) -> Markup {
    let align = |title: &str| if title.starts_with('>') { "number" } else { "words" };
    let names: Vec<String> = listing.rows.iter().map(|cells| cells[0].clone()).collect();
    html! { section .listing { h2 { (listing.title.trim_end_matches(':')) } div .scroll tabindex="0" { table {
        thead { tr { @for title in &listing.header { th scope="col" class=(align(title)) { (title.trim_start_matches('>')) } } } }
        tbody { @for (cells, label) in listing.rows.iter().zip(shorten_apart(&names, NAME_WIDTH)) { tr {
            td title=(text::shorten(&cells[0], 500)) { (label) }
            @for (cell, title) in cells.iter().zip(&listing.header).skip(1) { td class=(align(title)) { (cell) } }
        } } }
    } } } }
}

/// A message, in which backticks enclose code.
fn prose(message: &str) -> Markup {
    html! { @for (index, part) in message.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn findings_panel(places: &Places<'_>, findings: &[Merged]) -> Markup {
    html! { section { h2 { "Findings" } ul #findings .scroll tabindex="0" { @for merged in findings { li {
        @let finding = &merged.finding;
        b class=(finding.level) { (finding.level) "[" (finding.rule) "] " }
        @if let Some(place) = places.subject(finding) { span .dim { (place) "\n" } }
        (prose(&places.full_text(&merged.headline(), finding)))
    } } } } }
}

fn changes_panel(page: &Page) -> Markup {
    html! { section {
        h2 { (page.changes_title()) }
        ul #changes .scroll tabindex="0" { @for row in page.change_rows(usize::MAX, 2 * NAME_WIDTH) { li {
            @let kind = changes::word(row.kind);
            b class=(kind) { (kind) " " } (row.name) " (" (row.archs) "): " (row.figures)
        } } }
    } }
}

pub fn render(page: &Page) -> Result<String> {
    let (report, findings, places) = (&page.report, page.findings(), Places::new(page, &page.repository));
    let (word, summary) = page.verdict(&findings);
    let body = html! {
        header {
            h1 { "CUDA kernels: " span class=(word) { (word) } }
            p { (summary) @if let Some(tally) = launches::tally(report) { ". " (tally) "." } }
            @for line in page.identical() { p .dim { (line) } }
            @for line in page.loading() { p .dim { "Loading on " (line) } }
            @for note in &report.notes { p .dim { (prose(note)) } }
        }
        main {
            @for failure in &report.failures { pre .error { (failure) } }
            @if !report.changes.is_empty() { (changes_panel(page)) }
            @for own in run::listings(report) { (listing(&own)) }
            @if !report.kernels.is_empty() { (kernels_panel()) }
            @if !findings.is_empty() { (findings_panel(&places, &findings)) }
        }
    };
    let mut rows = Rows { page, places: &places, curves: Curves::default() };
    document(&format!("CUDA kernels: {word}"), &body, &rows.all(), rows.curves)
}
