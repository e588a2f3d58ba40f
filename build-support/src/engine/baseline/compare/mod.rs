//! Compares a judged report with a baseline, figure by figure.

mod excuse;
mod update;

pub use update::Update;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::engine::baseline::entry::rounded;
use crate::engine::baseline::pairing::pair;
use crate::engine::baseline::{Baseline, Coverage, Entry};
use crate::engine::config::{Config, Tolerances};
use crate::engine::judge::model_of;
use crate::engine::model::{Arch, Model};
use crate::engine::report::{Change, ChangeKind, FigureChange, Kernel, Report};
use crate::engine::text;

pub struct Comparison<'a> {
    config: &'a Config,
    baseline: &'a Baseline,
    /// One for each kernel of the report.
    new: Vec<Entry>,
    /// Its index in the baseline, and its entry there as it would be at today's launch shape.
    old: Vec<Option<(usize, Entry)>>,
    vanished: Vec<usize>,
    /// The units and architectures that the baseline knows in this package.
    known: HashSet<(&'a str, Option<Arch>)>,
    complete: bool,
}

/// How much worse `new` is than `old`; negative where it is better.
fn loss(figure: &str, old: Option<f64>, new: Option<f64>) -> Option<f64> {
    Some(if figure == "occupancy" { old? - new? } else { new? - old? })
}

fn tolerance(tolerances: &Tolerances, figure: &str) -> Option<f64> {
    match figure {
        "occupancy" => Some(tolerances.occupancy),
        "spill_stores" => Some(tolerances.spill_stores),
        "spill_loads" => Some(tolerances.spill_loads),
        "stack" => Some(tolerances.stack),
        _ => None,
    }
}

fn moved(old: &Entry, new: &Entry) -> Vec<FigureChange> {
    let pairs = old.figures().into_iter().zip(new.figures());
    pairs
        .filter(|(old, new)| old.1 != new.1)
        .map(|((figure, old), (_, new))| FigureChange { figure: figure.to_owned(), old, new })
        .collect()
}

impl FigureChange {
    fn loss(&self) -> Option<f64> {
        loss(&self.figure, self.old, self.new)
    }

    fn exceeds(&self, tolerances: &Tolerances) -> bool {
        self.loss().zip(tolerance(tolerances, &self.figure)).is_some_and(|(loss, allowed)| loss > allowed + 1e-6)
    }
}

impl std::fmt::Display for FigureChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = |value: Option<f64>| {
            value.map_or("unknown".to_owned(), |value| {
                if self.figure == "occupancy" { text::percent(value) } else { value.to_string() }
            })
        };
        write!(f, "{} {} -> {}", self.figure.replace('_', " "), shown(self.old), shown(self.new))
    }
}

impl Baseline {
    pub fn compare<'a>(
        &'a self,
        report: &Report,
        config: &'a Config,
        coverage: &Coverage,
        root: &Path,
    ) -> Comparison<'a> {
        let archs: BTreeSet<_> = coverage.units.iter().map(|(_, arch)| arch.map(Arch::base)).collect();
        self.compare_within(report, config, coverage, &|entry| coverage.covers(entry, root, &archs))
    }

    /// Every change between two whole reports, with no tolerance.
    pub fn diff(&self, report: &Report) -> Vec<Change> {
        self.compare_within(report, &Config::default(), &Coverage::default(), &|_| true).changes(&report.kernels)
    }

    fn compare_within<'a>(
        &'a self,
        report: &Report,
        config: &'a Config,
        coverage: &Coverage,
        covers: &dyn Fn(&Entry) -> bool,
    ) -> Comparison<'a> {
        let new = Self::of(report).entries;
        let partners = pair(&self.entries, &new, covers);
        let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
        let at_todays_shape = |((partner, kernel), new): ((Option<usize>, &Kernel), &Entry)| {
            Some((partner?, reshaped(&self.entries[partner?], new, kernel, config)))
        };
        Comparison {
            config,
            baseline: self,
            old: partners.into_iter().zip(&report.kernels).zip(&new).map(at_todays_shape).collect(),
            new,
            vanished: (0..self.entries.len())
                .filter(|index| !taken.contains(index) && covers(&self.entries[*index]))
                .collect(),
            known: self
                .entries
                .iter()
                .filter(|entry| entry.package == coverage.package)
                .map(|entry| (entry.unit.as_str(), entry.arch.map(Arch::base)))
                .collect(),
            complete: coverage.complete,
        }
    }
}

/// `--block-size` asks a question about one run; it does not make the kernel better or worse.
fn reshaped(old: &Entry, new: &Entry, kernel: &Kernel, config: &Config) -> Entry {
    let fit = || {
        let model = model_of(kernel, config.hardware.limits(kernel.arch?).ok()?)?;
        Some(Model { registers: old.registers?, static_shared: old.static_shared?, ..model }.at(new.block_size?))
    };
    match ((old.block_size_from_flag || new.block_size_from_flag) && old.block_size != new.block_size)
        .then(fit)
        .flatten()
    {
        Some(fit) => Entry { occupancy: Some(rounded(fit.percent)), blocks: Some(fit.blocks), ..old.clone() },
        None => old.clone(),
    }
}

impl Comparison<'_> {
    /// Worst first.
    pub fn changes(&self, kernels: &[Kernel]) -> Vec<Change> {
        let change = |kind, entry: &Entry, kernel: Option<&Kernel>, figures| Change {
            kind,
            kernel: kernel
                .map_or_else(|| crate::engine::names::Name::of(&entry.kernel).readable, |kernel| kernel.name.clone()),
            symbol: kernel.map(|kernel| kernel.symbol.clone()),
            package: entry.package.clone(),
            unit: entry.unit.clone(),
            arch: entry.arch,
            figures,
        };
        let mut changes = Vec::new();
        for ((new, old), kernel) in self.new.iter().zip(&self.old).zip(kernels) {
            let figures = moved(old.as_ref().map_or(&Entry::default(), |(_, old)| old), new);
            let kind = match old {
                None => ChangeKind::Added,
                Some(_) if figures.is_empty() => continue,
                Some(_) if figures.iter().any(|figure| figure.exceeds(&self.config.tolerances)) => ChangeKind::Worse,
                Some(_) => {
                    let costs =
                        figures.iter().filter(|figure| tolerance(&self.config.tolerances, &figure.figure).is_some());
                    let gains = |figure: &FigureChange| figure.loss() < Some(0.0) && figure.loss().is_some();
                    let better = figures.iter().all(gains) || costs.clone().any(gains) && costs.clone().all(gains);
                    if better { ChangeKind::Better } else { ChangeKind::Changed }
                }
            };
            changes.push(change(kind, new, Some(kernel), figures));
        }
        let gone = self.vanished.iter().map(|index| &self.baseline.entries[*index]);
        changes.extend(gone.map(|old| change(ChangeKind::Removed, old, None, moved(old, &Entry::default()))));
        let weight = |change: &Change| {
            ["occupancy", "spill_stores", "stack", "registers"].map(|name| {
                change
                    .figures
                    .iter()
                    .find(|figure| figure.figure == name)
                    .and_then(FigureChange::loss)
                    .map_or(0, |loss| -(loss * 100.0) as i64)
            })
        };
        changes.sort_by_cached_key(|change| (change.kind, weight(change)));
        changes
    }

    /// Whether the figure under `rule` is no worse than it was.
    fn holds(&self, rule: &str, old: &Entry, new: &Entry) -> bool {
        let figures: &[&str] = match rule {
            "min-occupancy" | "min-warps" => &["occupancy"],
            "min-blocks" => return new.blocks >= old.blocks,
            "max-registers" | "cannot-launch" => &["registers"],
            "max-spill" | "spill" => &["spill_stores", "spill_loads"],
            "max-spill-stores" => &["spill_stores"],
            "max-spill-loads" => &["spill_loads"],
            "max-stack" => &["stack"],
            _ => &[],
        };
        let shared =
            |entry: &Entry| entry.static_shared.map(|bytes| bytes.saturating_add(entry.dynamic_shared.unwrap_or(0)));
        let grew = |figure: &FigureChange| {
            figure
                .loss()
                .is_none_or(|loss| loss > tolerance(&self.config.tolerances, &figure.figure).unwrap_or(0.0) + 1e-6)
        };
        let shared_holds = !matches!(rule, "max-shared" | "cannot-launch") || shared(new) <= shared(old);
        shared_holds && !moved(old, new).iter().any(|figure| figures.contains(&figure.figure.as_str()) && grew(figure))
    }

    /// Whether the entry records the rule; the spill rules stand in for each other.
    fn records(old: &Entry, rule: &str) -> bool {
        old.excused.contains(rule)
            || rule.contains("spill")
                && old.excused.iter().any(|known| known.starts_with("max-spill") || rule == "spill" && known == rule)
    }
}
