//! One offline page. The script only draws: every curve, step and limit comes from the Rust model.

mod charts;
mod directory;
mod kernels;
mod loading;
mod marks;
mod panels;
mod pool;

pub use charts::Budget;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use nvocc_core::{Model, text};
use serde::Serialize;

use super::places::Places;
use super::{Page, launches, run};
use crate::Result;
use charts::{ChartSet, Charts};
use directory::Directory;

/// The files of `script/` as one script. They share a scope, and the last one starts the page.
macro_rules! script {
    ($($file:literal),*) => { concat!("\"use strict\";\n", $(include_str!(concat!("script/", $file))),*) };
}

const REPORT_SCRIPT: &str = script!(
    "dom.js",
    "charts.js",
    "data.js",
    "address.js",
    "columns.js",
    "lines.js",
    "table.js",
    "chosen.js",
    "report.js"
);
const CHARTS_SCRIPT: &str = script!("dom.js", "charts.js", "calc.js");

fn document(title: &str, body: &Markup, data: &impl Serialize, script: &str) -> Result<String> {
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
                script #data type="application/json" { (PreEscaped(text::json(data)?.replace('<', "\\u003c"))) }
                script { (PreEscaped(script)) }
            }
        }
    };
    Ok(page.into_string() + "\n")
}

/// The three charts of one model, between two texts.
pub fn charts_page(
    model: &Model<'_>,
    block_size: u32,
    budget: Budget,
    above: &Markup,
    below: &Markup,
) -> Result<String> {
    #[derive(Serialize)]
    struct Data {
        drawn: ChartSet,
        #[serde(flatten)]
        charts: Charts,
    }
    let mut charts = Charts::default();
    let drawn = charts.add(model, block_size, budget);
    let body = html! { header { (above) } main { div #charts {} (below) } };
    document("Occupancy", &body, &Data { drawn, charts }, CHARTS_SCRIPT)
}

pub fn render(page: &Page) -> Result<String> {
    let (report, findings, places) = (&page.report, page.findings(), Places::new(page, &page.repository));
    let (word, summary) = page.verdict(&findings);
    let mut directory = Directory::of(page);
    let body = html! {
        header {
            h1 { "CUDA kernels: " span class=(word) { (word) } }
            p { (summary) @if let Some(tally) = launches::tally(report) { ". " (tally) "." } }
            @for line in page.identical() { p .dim { (line) } }
            @for line in page.loading() { p .dim { "Loading on " (line) } }
            @for note in &report.notes { p .dim { (panels::prose(note)) } }
        }
        main {
            @for failure in &report.failures { pre .error { (failure) } }
            @if !findings.is_empty() { (panels::findings(&findings, &places, &mut directory)) }
            @if !report.changes.is_empty() { (panels::changes(page, &mut directory)) }
            @for listing in run::listings(report) { (panels::ranking(&listing, &mut directory)) }
            @if !directory.entries.is_empty() { (panels::kernels()) (panels::chosen()) }
        }
    };
    document(&format!("CUDA kernels: {word}"), &body, &kernels::data(page, &places, &directory), REPORT_SCRIPT)
}
