//! The table of kernels: worst first, with each family as one row.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use nvocc_core::report::Kernel;
use nvocc_core::summary::Family;
use nvocc_core::{Level, Limiter, Name, grouped, names, text};

use super::Page;
use super::labels::TIMES;
use super::launches::Source;

pub const COLUMNS: [&str; 10] =
    ["kernel", "arch", ">regs", ">spill", ">stack", ">smem", ">block", "from", ">occ", "limit"];
const FROM: usize = 7;
pub const TOOLKIT_TITLE: &str = "Kernels of the toolkit's headers (CUB, Thrust)";

pub type Cells = [String; COLUMNS.len()];

/// A kernel on one architecture, with the level of its gravest error or warning.
pub type Rated<'a> = (&'a Kernel, Option<Level>);

/// One kernel or one family, on every architecture.
pub struct Group<'a> {
    /// No other group has it.
    pub name: String,
    /// Worst first.
    pub members: Vec<Rated<'a>>,
    /// It holds several kernels.
    pub is_family: bool,
}

pub struct Row {
    pub cells: Cells,
    pub level: Option<Level>,
}

/// As many rows as there is room for.
pub struct Shortlist {
    pub rows: Vec<Row>,
    pub total: usize,
}

pub fn figure(value: Option<impl ToString>) -> String {
    value.map_or("?".to_owned(), |value| value.to_string())
}

pub fn with_variant(name: &str, variant: &Option<String>) -> String {
    variant.as_ref().map_or(name.to_owned(), |variant| format!("{name} [{variant}]"))
}

pub fn is_toolkits(kernel: &Kernel) -> bool {
    names::is_toolkits(&kernel.name, kernel.file.as_deref())
}

/// What the marks and the less obvious words in these rows mean.
pub fn legend(rows: &[&Cells]) -> Vec<String> {
    let mut lines = Vec::new();
    if rows.iter().any(|cells| cells[0].contains(TIMES)) {
        lines.push(format!("{TIMES}N: that many kernels from one definition; --all shows each"));
    }
    for (word, meaning) in [Source::Partly, Source::Guess].map(Source::legend) {
        if rows.iter().any(|cells| cells[FROM] == word) {
            lines.push(format!("{word}: {meaning}"));
        }
    }
    for (mark, meaning) in [
        ('+', "N+: at least N"),
        ('≤', "≤N: at most N, as part of the launch is not known"),
        ('?', "?: not in the input"),
    ] {
        if rows.iter().any(|cells| cells[1..COLUMNS.len() - 1].iter().any(|cell| cell.contains(mark))) {
            lines.push(meaning.to_owned());
        }
    }
    lines
}

/// A figure, and whether it is only a lower bound.
type Reading = Option<(f64, bool)>;

fn spill(kernel: &Kernel) -> Reading {
    let figures = kernel.figures();
    match (figures.total_spill_stores(), figures.least_spills()[0]) {
        (None, 0) => None,
        (total, least) => Some((least as f64, total.is_none())),
    }
}

/// In bytes, or for a binary in instructions.
fn spills(kernels: &[&Kernel]) -> String {
    if kernels.iter().any(|kernel| spill(kernel).is_some()) {
        return range(kernels, spill, "");
    }
    range(kernels, |kernel| Some((kernel.spill_instructions?.into(), false)), " instr")
}

fn shared(kernel: &Kernel) -> Reading {
    let dynamic = kernel.occupancy.as_ref().and_then(|at| at.dynamic_shared);
    let may_be_more = dynamic.is_none() && kernel.uses_dynamic_shared != Some(false);
    Some((kernel.static_shared?.saturating_add(dynamic.unwrap_or(0)) as f64, may_be_more))
}

/// `32`, `32-72`, `8+` for a lower bound, and `32?` where some of the kernels lack the figure.
fn range(kernels: &[&Kernel], read: impl Fn(&Kernel) -> Reading, unit: &str) -> String {
    let known: Vec<(f64, bool)> = kernels.iter().filter_map(|kernel| read(kernel)).collect();
    let values = || known.iter().map(|(value, _)| *value);
    let Some((low, high)) = values().reduce(f64::min).zip(values().reduce(f64::max)) else { return "?".to_owned() };
    let mut cell = if low == high { format!("{low}{unit}") } else { format!("{low}-{high}{unit}") };
    if known.iter().any(|(_, may_be_more)| *may_be_more) {
        cell.push('+');
    }
    if known.len() < kernels.len() {
        cell.push('?');
    }
    cell
}

/// What holds back the kernel with the lowest occupancy. At 100%, nothing is worth blaming.
fn limiters(kernels: &[&Kernel]) -> String {
    let word = |limiter: &Limiter| match limiter {
        Limiter::Registers => "regs".to_owned(),
        Limiter::SharedMemory => "smem".to_owned(),
        other => other.to_string(),
    };
    let short = kernels.iter().filter_map(|kernel| kernel.occupancy.as_ref()).filter(|at| at.percent < 100.0);
    let lowest = short.min_by(|a, b| a.percent.total_cmp(&b.percent));
    lowest.map(|at| text::join(at.limiters.iter().map(word), "+")).unwrap_or_default()
}

/// The cells under [`COLUMNS`], for one or more kernels on one architecture.
pub fn cells(name: String, kernels: &[&Kernel]) -> Cells {
    let exactly = |value: f64| (value, false);
    let at_most = if kernels.iter().flat_map(|kernel| &kernel.occupancy).any(|at| at.upper_bound) { "≤" } else { "" };
    let sources: BTreeSet<_> = kernels.iter().map(|kernel| Source::of(kernel)).collect();
    [
        name,
        figure(kernels[0].arch),
        range(kernels, |kernel| Some(exactly(kernel.registers?.into())), ""),
        spills(kernels),
        range(kernels, |kernel| Some((kernel.stack? as f64, kernel.unbounded_stack)), ""),
        range(kernels, shared, ""),
        range(kernels, |kernel| Some(exactly(kernel.occupancy.as_ref()?.block_size.into())), ""),
        if sources.len() > 1 { "mixed".to_owned() } else { figure(Source::of(kernels[0]).map(|own| own.legend().0)) },
        at_most.to_owned()
            + &range(kernels, |kernel| Some(exactly(text::tenths(kernel.occupancy.as_ref()?.percent))), "%"),
        limiters(kernels),
    ]
}

fn worst_first((kernel, level): &Rated<'_>) -> impl Ord + use<> {
    let occupancy = kernel.occupancy.as_ref().map_or(u32::MAX, |at| (at.percent * 100.0) as u32);
    let spill = kernel.figures().total_spill_stores().unwrap_or(0);
    (Reverse(*level), occupancy > 0, Reverse(spill), occupancy, Reverse(kernel.registers))
}

impl Group<'_> {
    /// What can tell it from a namesake, the most helpful first.
    fn qualifiers(&self) -> [String; 4] {
        let kernel = self.members[0].0;
        let is_shared = self.members.iter().any(|(other, _)| other.unit != kernel.unit);
        let home = kernel.file.as_ref().filter(|_| is_shared).unwrap_or(&kernel.unit);
        let package = text::if_any("", kernel.package.as_ref(), ": ");
        [
            format!(" in {}", home.rsplit('/').next().unwrap_or_default()),
            if self.is_family { String::new() } else { Name::of(&kernel.symbol).parameters().to_owned() },
            format!(" ({package}{home})"),
            text::if_any(" at line ", kernel.line, ""),
        ]
    }
}

fn tell_namesakes_apart(groups: &mut [Group<'_>]) {
    for step in 0..4 {
        for namesakes in grouped(0..groups.len(), |index| groups[*index].name.clone()) {
            if namesakes.len() == 1 {
                continue;
            }
            let qualifiers: Vec<String> =
                namesakes.iter().map(|index| groups[*index].qualifiers()[step].clone()).collect();
            if qualifiers.iter().any(|qualifier| *qualifier != qualifiers[0]) {
                namesakes.iter().zip(qualifiers).for_each(|(index, qualifier)| groups[*index].name += &qualifier);
            }
        }
    }
}

impl Page {
    /// Worst first. With `folds`, the kernels of a family are one group.
    pub(super) fn groups(&self, folds: bool) -> Vec<Group<'_>> {
        let mut levels = HashMap::new();
        for finding in self.report.findings.iter().filter(|finding| finding.level > Level::Note) {
            let level = levels.entry(finding.row()).or_insert(finding.level);
            *level = finding.level.max(*level);
        }
        let mut rated: Vec<Rated<'_>> =
            self.listed_kernels().into_iter().map(|kernel| (kernel, levels.get(&kernel.row()).copied())).collect();
        rated.sort_by_cached_key(worst_first);

        let sets = match folds {
            true => grouped(rated, |(kernel, _)| Family::of(kernel)),
            false => grouped(rated, |(kernel, _)| kernel.on_any_arch()),
        };
        let mut groups = Vec::new();
        for members in sets {
            let first = members[0].0;
            let is_family = members.iter().any(|(kernel, _)| kernel.on_any_arch() != first.on_any_arch());
            let name = if is_family { Family::of(first).name } else { first.name.clone() };
            groups.push(Group { name: with_variant(&name, &first.variant), members, is_family });
        }
        tell_namesakes_apart(&mut groups);
        groups
    }

    /// The user's kernels and the toolkit's. Where the rows do not all fit, each group shows its worst architecture.
    pub(super) fn shortlists(&self, limits: [usize; 2]) -> [Shortlist; 2] {
        let groups = self.groups(!self.all);
        [false, true].map(|of_toolkit| {
            let mut rows = Vec::new();
            for group in groups.iter().filter(|group| is_toolkits(group.members[0].0) == of_toolkit) {
                let on_each_arch = grouped(group.members.iter().copied(), |(kernel, _)| kernel.arch);
                rows.extend(on_each_arch.into_iter().map(|members| (group, members)));
            }
            rows.sort_by_cached_key(|(_, members)| worst_first(&members[0]));
            let (total, limit) = (rows.len(), limits[usize::from(of_toolkit)]);
            if total > limit {
                let mut seen = HashSet::new();
                rows.retain(|(group, _)| seen.len() < limit && seen.insert(&group.name));
            }
            Shortlist { rows: rows.iter().map(|(group, members)| row(group, members)).collect(), total }
        })
    }
}

fn row(group: &Group<'_>, members: &[Rated<'_>]) -> Row {
    let name = if group.is_family { format!("{} {TIMES}{}", group.name, members.len()) } else { group.name.clone() };
    // Stubs do not widen a family's ranges, unless they have a warning or an error.
    let has_only_stubs = members.iter().all(|(kernel, _)| kernel.body.is_some());
    let counts = |(kernel, level): &&Rated<'_>| has_only_stubs || kernel.body.is_none() || level.is_some();
    let kernels: Vec<&Kernel> = members.iter().filter(counts).map(|(kernel, _)| *kernel).collect();
    Row { cells: cells(name, &kernels), level: members[0].1 }
}
