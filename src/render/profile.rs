//! A kernel's profile, for people.

use std::collections::BTreeMap;

use nvocc_core::text::{self, count};
use serde::Serialize;

use super::table::wrap;
use crate::console::BOLD;
use crate::sass::causes::whereabouts;
use crate::sass::kind::Kind;
use crate::sass::profile::Profile;
use crate::sass::requests::{Average, Request};

fn loop_name(profile: &Profile, index: Option<usize>) -> String {
    match index.map(|index| (index, &profile.loops[index].place)) {
        None => "outside loops".to_owned(),
        Some((_, Some(place))) => format!("the loop at {place}"),
        Some((index, None)) => format!("loop {}", index + 1),
    }
}

/// A loop, or at depth 0 the code outside loops.
#[derive(Debug, Serialize)]
pub struct Part {
    name: String,
    depth: usize,
    /// Without those of the loops inside it.
    instructions: u32,
    /// Such as `32-bit global loads 4`.
    kinds: Vec<String>,
}

/// Each loop, after the one around it.
pub fn outline(profile: &Profile) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut pending: Vec<Option<usize>> = vec![None];
    while let Some(own) = pending.pop() {
        let (depth, instructions) = match own {
            Some(index) => (profile.loops[index].depth as usize, profile.loops[index].instructions),
            None => {
                (0, profile.loops.iter().fold(profile.instructions, |rest, own| rest.saturating_sub(own.instructions)))
            }
        };
        let mut kinds: BTreeMap<_, u32> = BTreeMap::new();
        for tally in profile.tallies.iter().filter(|tally| tally.in_loop == own) {
            *kinds.entry((tally.kind, tally.bits.filter(|_| tally.kind.is_global()))).or_default() += tally.count;
        }
        let kinds = kinds
            .iter()
            .map(|((kind, bits), total)| format!("{}{} {total}", text::if_any("", *bits, "-bit "), kind.name()));
        parts.push(Part { name: loop_name(profile, own), depth, instructions, kinds: kinds.collect() });
        pending.extend((0..profile.loops.len()).rev().filter(|index| profile.loops[*index].parent == own).map(Some));
    }
    parts
}

/// The outline, with each loop indented below the one around it.
pub fn loops(profile: &Profile, width: usize) -> String {
    let mut out = format!("{BOLD}Instructions{BOLD:#}\n");
    for Part { name, depth, instructions, kinds } in outline(profile) {
        let words = text::list([count(instructions, "instruction")].into_iter().chain(kinds));
        let indent = "  ".repeat(depth.clamp(1, 8));
        out += &(wrap(&text::one_line(&format!("{indent}{name}: {words}")), width, &format!("{indent}    ")) + "\n");
    }
    out
}

fn cost(kind: Kind, Request { cost, most, ideal }: Request) -> String {
    let range =
        |least: Average, most: Average| if least == most { least.to_string() } else { format!("{least} to {most}") };
    if kind.is_global() {
        let wasted = text::if_any(", where ", (cost > ideal).then_some(ideal), " would hold its bytes");
        format!("sectors {}{wasted}", range(cost, most))
    } else {
        format!("bank conflicts {}", range(cost.beyond(ideal), most.beyond(ideal)))
    }
}

/// The sectors or bank conflicts of each global and shared access. Empty where there is none.
pub fn requests(profile: &Profile, width: usize) -> String {
    let accesses = profile.tallies.iter().filter(|tally| tally.bits.is_some());
    let mut alike: BTreeMap<_, u32> = BTreeMap::new();
    for tally in accesses {
        *alike.entry((&tally.place, tally.in_loop.is_some(), tally.kind, tally.bits, tally.request)).or_default() +=
            tally.count;
    }
    let Some(block) = profile.block.filter(|_| !alike.is_empty()) else {
        let unknown = "Sectors and bank conflicts are not known without the block; give it as in --block-size 32x8.";
        return if alike.is_empty() { String::new() } else { wrap(unknown, width, "") + "\n" };
    };
    let mut out = format!("{BOLD}For each request of a warp, in a block of {block}{BOLD:#}\n");
    let line = |words: String| wrap(&text::one_line(&format!("  {words}")), width, "      ") + "\n";
    let mut unknown = 0;
    for ((place, in_loop, kind, bits, request), total) in alike {
        let Some(request) = request else {
            unknown += total;
            continue;
        };
        let lead = text::if_any("", whereabouts(place.as_ref(), in_loop), ": ");
        out +=
            &line(format!("{lead}{}{} {total}, {}", text::if_any("", bits, "-bit "), kind.name(), cost(kind, request)));
    }
    out.extend((unknown > 0).then(|| line(format!("not known for {}", count(unknown, "instruction")))));
    out
}
