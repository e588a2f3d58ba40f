//! What ran on the GPU, in a report from `record` or `simulate`.

use std::collections::BTreeMap;

use nvocc_core::report::{RunKernel, RunShape};
use nvocc_core::{Extent, Report, text};

const HEADER: [&str; 9] = ["kernel", ">time", ">share", ">calls", ">regs", ">smem", ">block", ">occ", ">waves"];
/// The columns that a simulation has nothing for.
const TIMES: std::ops::Range<usize> = 1..3;
/// A kernel's further shapes share one row, so that they do not push the next kernel out of sight.
const MAX_SHAPES: usize = 6;

/// A table that every format can show.
pub struct Listing<'a> {
    pub title: String,
    /// The first column holds a kernel's name. A leading `>` aligns a column to the right.
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// The kernel of each row.
    pub kernels: Vec<&'a RunKernel>,
}

/// They stand in place of the table of kernels. Any other report has none.
pub fn listings(report: &Report) -> Vec<Listing<'_>> {
    let Some(run) = &report.run else { return Vec::new() };
    let total = run.kernels.iter().map(|kernel| kernel.nanoseconds as f64).sum();
    let mut groups: BTreeMap<_, Vec<&RunKernel>> = BTreeMap::new();
    for kernel in &run.kernels {
        groups.entry((kernel.library.is_some(), &kernel.gpu)).or_default().push(kernel);
    }
    let (mut listings, is_simulated) = (Vec::new(), !run.simulations.is_empty());
    for kernels in groups.into_values() {
        let title = title(&kernels, is_simulated);
        let rows = kernels.iter().flat_map(|kernel| rows(kernel, total).into_iter().map(|row| (row, *kernel)));
        let (rows, kernels) = rows.unzip();
        let mut listing = Listing { title, header: HEADER.to_vec(), rows, kernels };
        if is_simulated {
            listing.header.drain(TIMES);
            listing.rows.iter_mut().for_each(|row| drop(row.drain(TIMES)));
        }
        listings.push(listing);
    }
    listings
}

fn title(kernels: &[&RunKernel], is_simulated: bool) -> String {
    let gpu = kernels[0].gpu.as_ref().zip(kernels[0].arch);
    let on = gpu.map(|(name, arch)| format!(" on {} ({arch})", text::one_line(name))).unwrap_or_default();
    match kernels[0].library {
        None if is_simulated => format!("Simulated{on}:"),
        None => format!("By GPU time{on}:"),
        Some(_) => format!("Library kernels{on}, not judged:"),
    }
}

fn rows(kernel: &RunKernel, total: f64) -> Vec<Vec<String>> {
    let cost = |name: &str, nanoseconds: u64, count: u64| {
        let share = if total > 0.0 { text::percent(nanoseconds as f64 * 100.0 / total) } else { String::new() };
        vec![name.to_owned(), duration(nanoseconds), share, count.to_string()]
    };
    let (shown, rest) = kernel.shapes.split_at(kernel.shapes.len().min(MAX_SHAPES));
    let mut rows = Vec::new();
    for shape in shown {
        let mut row = cost(if rows.is_empty() { &kernel.name } else { "" }, shape.nanoseconds, shape.count);
        row.extend(figures(kernel, shape));
        rows.push(row);
    }
    if !rest.is_empty() {
        let sum = |of: fn(&RunShape) -> u64| rest.iter().map(of).fold(0, u64::saturating_add);
        let mut row = cost("", sum(|shape| shape.nanoseconds), sum(|shape| shape.count));
        row.extend([String::new(), String::new(), format!("{} more", rest.len()), String::new(), String::new()]);
        rows.push(row);
    }
    rows
}

fn figures(kernel: &RunKernel, shape: &RunShape) -> [String; 5] {
    let known = |figure: Option<String>| figure.unwrap_or_else(|| "?".to_owned());
    let shared = kernel.static_shared.map(|own| {
        let sizes = [shape.least_dynamic_shared.unwrap_or(shape.dynamic_shared), shape.dynamic_shared];
        range(sizes.map(|dynamic| own.saturating_add(dynamic).to_string()))
    });
    let (occupancy, waves) = match shape.error {
        Some(_) => ("failed".to_owned(), String::new()),
        None => (
            known(shape.occupancy.as_ref().map(|at| text::percent(at.percent))),
            known(shape.waves.map(|ends| range(ends.map(waves)))),
        ),
    };
    let registers = known(kernel.registers.map(|registers| registers.to_string()));
    [registers, known(shared), Extent(shape.block).to_string(), occupancy, waves]
}

fn range([least, most]: [String; 2]) -> String {
    if least == most { most } else { format!("{least}-{most}") }
}

/// Few waves need their fraction, which is the share of the GPU that the last one uses.
fn waves(waves: f64) -> String {
    match waves {
        ..0.01 => "<0.01".to_owned(),
        ..10.0 => format!("{waves:.2}"),
        _ => format!("{waves:.0}"),
    }
}

fn duration(nanoseconds: u64) -> String {
    let (value, unit) = match nanoseconds {
        0 => return "0".to_owned(),
        1..1_000_000 => (nanoseconds as f64 / 1e3, "us"),
        1_000_000..1_000_000_000 => (nanoseconds as f64 / 1e6, "ms"),
        _ => (nanoseconds as f64 / 1e9, "s"),
    };
    let decimals = usize::from(value < 100.0);
    format!("{value:.decimals$} {unit}")
}
