//! Looks on disk for what became of a baseline's packages, units and kernels.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use nvocc_core::baseline::Entry;
use nvocc_core::text::has_word;
use nvocc_core::{Baseline, Identity, Measurement, Name, Survey, Whereabouts, coverage};

use crate::inventory::Inventory;
use crate::parse::cpp::tokens::without_comments;
use crate::plan::Inclusion;
use crate::{files, manifest};

/// For the package in `root`.
pub fn find_whereabouts(baseline: &Baseline, survey: &Survey, root: &Path) -> Whereabouts {
    let own: Vec<&Entry> = baseline.entries.iter().filter(|entry| entry.package == survey.package).collect();
    let units: HashSet<&str> = own.iter().map(|entry| entry.unit.as_str()).collect();
    let is_deleted = |unit: &&str| !unit.starts_with('$') && !root.join(unit).exists();
    let deleted = units.into_iter().filter(is_deleted).map(str::to_owned).collect();
    let mut whereabouts = Whereabouts { deleted, ..Whereabouts::default() };
    let coverage = coverage(survey);
    if own.is_empty() {
        whereabouts.former_name = former_name(baseline, survey, root);
    } else if !coverage.has_every_unit() {
        let unseen: Vec<&Entry> = own.iter().copied().filter(|entry| !coverage.has_unit(&entry.unit)).collect();
        whereabouts.moved_out = moved_out(&own, &unseen, survey, root);
    }
    whereabouts
}

/// A package that is gone from the workspace, and had one of this one's kernels in the same file.
fn former_name(baseline: &Baseline, survey: &Survey, root: &Path) -> Option<String> {
    let kernels: HashSet<(&str, &str)> = survey.kernels.iter().map(|own| (&*own.id.unit, &*own.id.signature)).collect();
    let alike = baseline.entries.iter().filter(|entry| kernels.contains(&(&entry.unit, &entry.kernel)));
    let mut names = BTreeSet::from_iter(alike.filter_map(|entry| entry.package.clone()));
    if names.is_empty() || survey.package.is_none() {
        return None;
    }
    let members = Inventory::of(&manifest::workspace_root(root)).packages;
    names.retain(|name| !members.iter().any(|(_, member)| member == name));
    names.pop_last().filter(|_| names.is_empty())
}

/// The entries of sources that were not compiled, whose kernels a compiled one now spells out in their place.
fn moved_out(entries: &[&Entry], unseen: &[&Entry], survey: &Survey, root: &Path) -> Vec<Identity> {
    let identifier = |signature: &str| Name::of(signature).identifier();
    let is_spelled_out = |kernel: &&Measurement| kernel.definition.as_ref().is_some_and(|at| at.file == kernel.id.unit);
    let known: HashSet<(&str, &str)> = entries.iter().map(|entry| (&*entry.unit, &*entry.kernel)).collect();
    let arrivals = survey.kernels.iter().filter(|own| !known.contains(&(&own.id.unit, &own.id.signature)));
    let arrived = BTreeSet::from_iter(arrivals.filter(is_spelled_out).map(|own| identifier(&own.id.signature)));
    if arrived.is_empty() {
        return Vec::new();
    }
    let mut moved = Vec::new();
    for entry in unseen.iter().filter(|entry| entry.unit.ends_with(".cu")) {
        let (name, source) = (identifier(&entry.kernel), root.join(&entry.unit));
        if !arrived.contains(&name) || !source.is_file() {
            continue;
        }
        let mut paths = Inclusion::new(Vec::new()).reach_of_text(&source, &files::text_or_empty(&source));
        paths.insert(source);
        if !paths.iter().any(|path| has_word(&without_comments(&files::text_or_empty(path)), &name)) {
            moved.push(entry.id());
        }
    }
    moved
}
