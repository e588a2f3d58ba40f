//! What changed, with a row for each thing that did.

use std::collections::{BTreeSet, HashMap};

use nvocc_core::report::{Change, ChangeKind};
use nvocc_core::summary::{Family, size_of};
use nvocc_core::{grouped, names, text};

use super::Page;
use super::labels::{TIMES, shorten_apart};
use super::rows::with_variant;

const ARGUMENTS_WIDTH: usize = 44;

pub struct ChangeRow {
    pub kind: ChangeKind,
    pub name: String,
    pub archs: String,
    pub figures: String,
    /// Of the changes that it stands for.
    pub largest: Change,
}

pub fn word(kind: ChangeKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn figures(change: &Change) -> String {
    match change.kind {
        ChangeKind::Added | ChangeKind::Removed => format!("in {}", change.unit),
        _ => change.describe(),
    }
}

/// What moved in the first of `changes`, and which one that is where they differ.
fn described(changes: &[&Change], is_family: bool, has_several_archs: bool) -> String {
    let first = changes[0];
    if changes.iter().all(|change| figures(change) == figures(first)) {
        return figures(first);
    }
    if matches!(first.kind, ChangeKind::Added | ChangeKind::Removed) {
        let units: BTreeSet<&str> = changes.iter().map(|change| change.unit.as_str()).collect();
        return format!("in {} files", units.len());
    }
    let mut which = Vec::new();
    if is_family && first.kernel.contains('<') {
        let arguments = |change: &&Change| change.kernel[change.kernel.find('<').unwrap_or(0)..].to_owned();
        let labels = shorten_apart(&changes.iter().map(arguments).collect::<Vec<_>>(), ARGUMENTS_WIDTH);
        which.push(format!("`{}`", labels[0]));
    }
    which.extend(first.arch.filter(|_| has_several_archs).map(|arch| arch.to_string()));
    if which.is_empty() {
        which.push(first.unit.clone());
    }
    format!("{} (the largest: {})", figures(first), which.join(" on "))
}

/// `changes` are of one kind and of `family`, the largest first.
fn row(changes: &[&Change], family: &Family, is_ambiguous: bool) -> ChangeRow {
    let first = changes[0];
    let kernels = changes.iter().map(|own| (&own.unit, &own.kernel, own.symbol.as_deref().map(names::on_any_arch)));
    let kernels: BTreeSet<_> = kernels.collect();
    let archs: BTreeSet<_> = changes.iter().filter_map(|change| change.arch).collect();

    let is_family = kernels.len() > 1;
    let mut name = with_variant(if is_family { &family.name } else { &first.kernel }, &first.variant);
    if is_ambiguous && changes.iter().all(|change| change.unit == first.unit) {
        name += &format!(" in {}", first.unit.rsplit('/').next().unwrap_or_default());
    }
    if is_family {
        name += &format!(" {TIMES}{}", kernels.len());
    }
    let figures = described(changes, is_family, archs.len() > 1);
    ChangeRow { kind: first.kind, name, archs: text::join(archs, " "), figures, largest: first.clone() }
}

impl Page {
    pub(super) fn changes_title(&self) -> &'static str {
        if self.is_diff {
            "Changes"
        } else if self.after_save {
            "Since the last save"
        } else {
            "Since the baseline"
        }
    }

    /// Worst first. A family is one row, and so is a kernel on all architectures where there are more than `room` rows.
    pub(super) fn change_rows(&self, room: usize, name_width: usize) -> Vec<ChangeRow> {
        let mut changes: Vec<&Change> = self.report.changes.iter().collect();
        changes.sort_by(|a, b| {
            a.kind.cmp(&b.kind).then(size_of(b).partial_cmp(&size_of(a)).unwrap_or(std::cmp::Ordering::Equal))
        });
        // Only a kernel that was measured knows its definition.
        let kernels: HashMap<_, _> = self.report.kernels.iter().map(|kernel| (kernel.row(), kernel)).collect();
        let family = |change: &Change| match kernels.get(&change.row()) {
            Some(kernel) => Family::of(kernel),
            None => Family::of_change(change),
        };
        let mut sets = grouped(changes, |change| (word(change.kind), family(change)));
        let mut apart = Vec::new();
        for set in &sets {
            if self.all || set.iter().all(|change| (&change.unit, &change.kernel) == (&set[0].unit, &set[0].kernel)) {
                apart.extend(grouped(set.iter().copied(), |change| (&change.unit, &change.kernel, figures(change))));
            } else {
                apart.push(set.clone());
            }
        }
        if self.all || apart.len() <= room {
            sets = apart;
        }

        let families: Vec<Family> = sets.iter().map(|set| family(set[0])).collect();
        let mut units: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for (set, family) in sets.iter().zip(&families) {
            units.entry(&family.name).or_default().insert(&set[0].unit);
        }
        let mut rows = Vec::new();
        for (set, family) in sets.iter().zip(&families) {
            rows.push(row(set, family, units[family.name.as_str()].len() > 1));
        }
        let names: Vec<String> = rows.iter().map(|row| text::one_line(&row.name)).collect();
        rows.iter_mut().zip(shorten_apart(&names, name_width)).for_each(|(row, label)| row.name = label);
        rows
    }
}
