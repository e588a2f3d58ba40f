//! The sections of the page. The script fills those of the kernels.

use maud::{Markup, html};
use nvocc_core::summary::Merged;
use nvocc_core::text;

use super::directory::{Directory, NAME_WIDTH};
use super::marks::view_of;
use crate::render::Page;
use crate::render::changes::word;
use crate::render::labels::shorten_apart;
use crate::render::places::Places;
use crate::render::rows::TOOLKIT_TITLE;
use crate::render::run::Listing;

/// A name can have a million characters.
const TOOLTIP_WIDTH: usize = 500;

/// A message, in which backticks enclose code. `address` gets each piece of code, and says where it leads.
fn linked_prose(message: &str, mut address: impl FnMut(&str) -> Option<String>) -> Markup {
    html! { @for (index, part) in message.split('`').enumerate() {
        @if index % 2 == 0 { (part) } @else { code { (link(part, address(part))) } }
    } }
}

pub fn prose(message: &str) -> Markup {
    linked_prose(message, |_| None)
}

fn link(words: &str, address: Option<String>) -> Markup {
    html! { @if let Some(address) = address { a href=(address) { (words) } } @else { (words) } }
}

/// The first name in the message leads to its kernel. In a finding about several kernels, each name does.
fn finding(merged: &Merged, places: &Places<'_>, directory: &mut Directory<'_>) -> Markup {
    let finding = &merged.finding;
    let mut own = directory.find(finding.row());
    let is_of_one = own.is_some();
    let view = view_of(finding);
    let address = |code: &str| {
        if is_of_one {
            Some(directory.link(own.take()?, code, view))
        } else {
            directory.link_named(code, finding.unit.as_ref(), view)
        }
    };
    html! {
        b class=(finding.level) { (finding.level) "[" (finding.rule) "] " }
        @if let Some(place) = places.subject(finding) { span .dim { (place) "\n" } }
        (linked_prose(&places.full_text(&merged.headline(), finding), address))
    }
}

pub fn findings(findings: &[Merged], places: &Places<'_>, directory: &mut Directory<'_>) -> Markup {
    html! { section {
        h2 { "Findings" }
        ul #findings .scroll tabindex="0" { @for merged in findings { li { (finding(merged, places, directory)) } } }
    } }
}

pub fn changes(page: &Page, directory: &mut Directory<'_>) -> Markup {
    html! { section {
        h2 { (page.changes_title()) }
        ul #changes .scroll tabindex="0" { @for row in page.change_rows(usize::MAX, 2 * NAME_WIDTH) { li {
            @let address = directory.find(row.largest.row()).map(|target| directory.link(target, &row.name, None));
            b class=(word(row.kind)) { (word(row.kind)) " " }
            code { (link(&row.name, address)) } " (" (row.archs) "): " (row.figures)
        } } }
    } }
}

/// What ran on a GPU. A kernel's further shapes have no name of their own.
pub fn ranking(listing: &Listing<'_>, directory: &mut Directory<'_>) -> Markup {
    let align = |title: &str| if title.starts_with('>') { "number" } else { "words" };
    let names: Vec<String> = listing.kernels.iter().map(|kernel| kernel.name.clone()).collect();
    let rows = listing.rows.iter().zip(&listing.kernels).zip(shorten_apart(&names, NAME_WIDTH));
    html! { section .ranking { h2 { (listing.title.trim_end_matches(':')) } div .scroll tabindex="0" { table {
        thead { tr { @for title in &listing.header { th scope="col" class=(align(title)) { (title.trim_start_matches('>')) } } } }
        tbody { @for ((cells, kernel), label) in rows { tr {
            @let address = directory.find_launched(kernel).map(|target| directory.link(target, &label, None));
            td title=(text::shorten(&kernel.name, TOOLTIP_WIDTH)) {
                (link(if cells[0].is_empty() { "↳" } else { &label }, address))
            }
            @for (cell, title) in cells.iter().zip(&listing.header).skip(1) { td class=(align(title)) { (cell) } }
        } } }
    } } } }
}

fn legend() -> Markup {
    html! { div #legend .dim {
        p {
            span .error { "✖" } " error, " span .warning { "▲" } " warning, • note: on that figure or, beside a name, on anything. "
            span .heat style="--idle: 75%" { "Shaded" } ": low occupancy. "
            i { "Italics" } ": a guessed block size, or launches not fully known."
        }
        p { "N+: at least N. ≤N: at most N. ?: not in the input. Spill: bytes stored, with callees. ×N: a family, which a click or Enter unfolds. Arrow keys move." }
    } }
}

pub fn kernels() -> Markup {
    html! { section #overview {
        h2 { "Kernels" }
        div .controls {
            label { "Filter " input #filter type="search" placeholder="name or file" autocomplete="off"; }
            label { "Show " select #view {} }
            label { "Architecture " select #arch { option value="" { "all" } } }
            label { input #flagged type="checkbox"; " only with findings" }
            span #count .dim role="status" {}
        }
        div .scroll { table #kernels role="treegrid" aria-label="Kernels" data-toolkit=(TOOLKIT_TITLE) { thead {} tbody {} } }
        (legend())
    } }
}

/// A table that the script fills. A leading `>` aligns a column to the right.
fn empty_table(titles: &[&str]) -> Markup {
    html! { div .scroll { table {
        thead { tr { @for title in titles {
            th scope="col" .words[!title.starts_with('>')] { (title.trim_start_matches('>')) }
        } } }
        tbody {}
    } } }
}

pub fn chosen() -> Markup {
    html! {
        p #missing .warning role="status" hidden { "The kernel that this address names is not in this report." }
        section #chosen {
            h2 #chosen-name aria-live="polite" {}
            p #chosen-figures .dim {}
            div #charts {}
            ul #own-findings {}
            div #launches {
                h3 { "Launches" }
                (empty_table(&["Launch", ">Block", ">Grid", ">Dynamic shared", ">Occupancy"]))
            }
            div #loops {
                h3 { "Loops" }
                (empty_table(&["Code", ">Instructions", "Among them"]))
                p .absent.dim { (prose("Its machine code was not read. `cargo nvocc check --sass` reads that of a source, PTX or binary, with nvdisasm.")) }
            }
            div #loading {
                h3 { "Which GPUs load it" }
                (empty_table(&["GPU", "Loads"]))
                p .absent.dim { "Nothing shows how it is shipped. A binary, a build or nvocc-build would." }
            }
        }
    }
}
