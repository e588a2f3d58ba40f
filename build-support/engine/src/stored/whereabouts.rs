//! Looks on disk for what became of a baseline's packages, units and kernels.

use std::collections::{BTreeSet, HashMap, HashSet};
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
    if names.len() == 1 { names.pop_last() } else { None }
}

/// The entries whose kernel has moved from a source that was not compiled into one that was.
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
        if !may_define(&source, &name) {
            moved.push(entry.id());
        }
    }
    moved
}

/// Whether the source, or a header of it, has the word.
fn may_define(source: &Path, identifier: &str) -> bool {
    let mut paths = Inclusion::new(Vec::new()).reach(source);
    paths.insert(source.to_owned());
    paths.iter().any(|path| has_word(&without_comments(&files::text_or_empty(path)), identifier))
}

/// Gives a package the entries of the kernels that have come to it from another. Each survey is with its folder.
pub fn follow_between_packages(baseline: &mut Baseline, surveys: &[(&Survey, &Path)]) {
    let name = |entry: &Entry| Name::of(entry.name.as_ref().unwrap_or(&entry.kernel)).readable;
    for &(survey, root) in surveys.iter().filter(|(survey, _)| survey.package.is_some()) {
        let (own, others): (Vec<_>, Vec<_>) =
            baseline.entries.iter_mut().partition(|entry| entry.package == survey.package);
        let known: HashSet<&str> = own.iter().map(|entry| entry.kernel.as_str()).collect();
        let arrivals = survey.kernels.iter().filter(|kernel| !known.contains(kernel.id.signature.as_str()));
        let arrivals: HashMap<&str, &Measurement> = arrivals.map(|kernel| (kernel.name.as_str(), kernel)).collect();
        if arrivals.is_empty() {
            continue;
        }
        let mut members = None;
        for entry in others {
            let Some(arrival) = arrivals.get(name(entry).as_str()) else { continue };
            let home = surveys.iter().find(|(other, _)| other.package == entry.package).map(|(other, _)| other);
            let has_left = if home.is_some_and(|home| home.kernels.iter().any(|kernel| kernel.name == arrival.name)) {
                false
            } else if home.is_some_and(|home| home.failures.is_empty() && home.measured.contains(&entry.unit)) {
                true
            } else {
                let members = members.get_or_insert_with(|| Inventory::of(&manifest::workspace_root(root)).packages);
                let dir = members.iter().find(|(_, member)| Some(member) == entry.package.as_ref()).map(|(dir, _)| dir);
                let identifier = Name::of(&arrival.id.signature).identifier();
                dir.is_some_and(|dir| !entry.unit.starts_with('$') && !may_define(&dir.join(&entry.unit), &identifier))
            };
            if has_left {
                entry.package.clone_from(&survey.package);
                entry.unit.clone_from(&arrival.id.unit);
            }
        }
    }
}
