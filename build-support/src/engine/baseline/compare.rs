//! Compares a judged report with a baseline: excuses, regressions, changes and the tightened file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::entry::{can_excuse, rounded};
use super::pairing::pair;
use super::{Baseline, Coverage, Entry};
use crate::engine::config::{Config, Tolerances};
use crate::engine::judge::model_of;
use crate::engine::model::{Arch, Model};
use crate::engine::report::{Change, ChangeKind, FigureChange, Finding, Kernel, Report};
use crate::engine::rules::{self, Level};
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

/// The baseline after a run, and the kernels whose entries were kept because they would loosen.
pub struct Update {
    pub baseline: Baseline,
    pub refused: Vec<String>,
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

    /// Excuses what the baseline records and adds regressions. `lenient` only warns of another toolkit's changes.
    pub fn apply(&self, report: &mut Report, lenient: bool) {
        let baseline_archs: HashSet<_> = self.baseline.entries.iter().map(|entry| entry.arch.map(Arch::base)).collect();
        let lacks = |entry: &Entry| !baseline_archs.is_empty() && !baseline_archs.contains(&entry.arch.map(Arch::base));
        let excused_elsewhere: HashSet<_> = self
            .baseline
            .entries
            .iter()
            .filter(|entry| !entry.excused.is_empty())
            .map(|entry| (&entry.package, &entry.kernel))
            .collect();
        let other_toolkit = |old: &Entry, new: &Entry| {
            let (then, now) = old.toolkit.as_ref().zip(new.toolkit.as_ref()).filter(|(then, now)| then != now)?;
            Some(format!(
                "the baseline was made with toolkit {then} and this is {now}, which is the likely cause of changes"
            ))
        };
        let positions: HashMap<_, usize> =
            report.kernels.iter().enumerate().map(|(index, kernel)| (kernel.key(), index)).collect();
        let before = report.findings.len();
        report.findings.retain_mut(|finding| {
            let Some(index) = positions.get(&finding.key()).filter(|_| can_excuse(&finding.rule)) else { return true };
            let (new, old) = (&self.new[*index], self.old[*index].as_ref().map(|(_, old)| old));
            let cause = old.filter(|old| !moved(old, new).is_empty()).and_then(|old| other_toolkit(old, new));
            if lacks(new) && excused_elsewhere.contains(&(&new.package, &new.kernel)) || lenient && cause.is_some() {
                finding.level = finding.level.min(Level::Warning);
            }
            !old.is_some_and(|old| Self::records(old, &finding.rule) && self.holds(&finding.rule, old, new))
        });
        report.excused += (before - report.findings.len()) as u32;

        let mut notes = BTreeSet::new();
        for ((new, old), kernel) in self.new.iter().zip(&self.old).zip(&report.kernels) {
            let Some((_, old)) = old else { continue };
            let (figures, cause) = (moved(old, new), other_toolkit(old, new));
            notes.extend(cause.clone().filter(|_| !figures.is_empty()));
            let Some(mut level) = self.config.level(rules::REGRESSION) else { continue };
            let name = text::shorten(&kernel.name, 100);
            let lost = figures.iter().any(|figure| figure.exceeds(&self.config.tolerances));
            let (message, help) = if lost {
                level = if lenient && cause.is_some() { level.min(Level::Warning) } else { level };
                let accept = "fix it, or accept it with `cargo nvocc baseline --accept-regressions`";
                (
                    format!("`{name}` is worse than its baseline: {}", text::join(&figures, ", ")),
                    Some(cause.map_or(accept.to_owned(), |cause| format!("{cause}; {accept}"))),
                )
            } else if let Some(grown) =
                figures.iter().find(|figure| figure.figure == "registers" && figure.loss() > Some(0.0))
            {
                level = Level::Note;
                (format!("`{name}` uses more registers than its baseline, at no cost in occupancy: {grown}"), None)
            } else {
                continue;
            };
            report.findings.push(Finding::about(kernel, rules::REGRESSION, level, message, help));
        }

        let lacking: BTreeSet<Arch> =
            self.new.iter().filter(|entry| lacks(entry)).filter_map(|entry| entry.arch).collect();
        if let Some(level) = self.config.level(rules::BASELINE_LACKS_ARCH).filter(|_| !lacking.is_empty()) {
            report.findings.push(Finding {
                rule: rules::BASELINE_LACKS_ARCH.name.to_owned(),
                level,
                package: self.new[0].package.clone(),
                message: format!(
                    "the baseline has no entries for {}, so kernels that it excuses elsewhere only warn there",
                    text::join(&lacking, ", ")
                ),
                help: Some(format!("add them with `cargo nvocc baseline --arch {}`", text::join(&lacking, ","))),
                ..Finding::default()
            });
        }
        let mut changes = self.changes(&report.kernels);
        changes.retain(|change| {
            change.kind != ChangeKind::Added || !change.arch.is_some_and(|arch| lacking.contains(&arch))
        });
        if changes.iter().any(|change| matches!(change.kind, ChangeKind::Better | ChangeKind::Removed)) {
            notes.insert(
                "some kernels are better than their baseline, or gone; lock that in with `cargo nvocc baseline`"
                    .to_owned(),
            );
        }
        report.changes.extend(changes);
        crate::engine::report::extend_unique(&mut report.notes, notes);
    }

    pub fn update(&self, accept_regressions: bool) -> Update {
        let replaced: HashSet<usize> =
            self.old.iter().flatten().map(|(index, _)| *index).chain(self.vanished.iter().copied()).collect();
        let untouched = self.baseline.entries.iter().enumerate().filter(|(index, _)| !replaced.contains(index));
        let mut update = Update {
            baseline: Baseline { entries: untouched.map(|(_, entry)| entry.clone()).collect() },
            refused: Vec::new(),
        };
        let archs: HashSet<_> = self.known.iter().map(|(_, arch)| *arch).collect();
        for (new, old) in self.new.iter().zip(&self.old) {
            let arch = new.arch.map(Arch::base);
            let why = match old {
                _ if accept_regressions => None,
                // A first look at a unit or an architecture starts a baseline; it does not loosen one.
                None if !(self.known.contains(&(new.unit.as_str(), arch))
                    || self.complete && archs.contains(&arch)) =>
                {
                    None
                }
                None => (!new.excused.is_empty())
                    .then(|| format!("it is new and breaks {}", text::join(&new.excused, ", "))),
                Some((_, old)) => self.loosening(old, new),
            };
            let kept = old
                .as_ref()
                .map(|(index, _)| Entry { unit: new.unit.clone(), ..self.baseline.entries[*index].clone() });
            let within_tolerance = old
                .as_ref()
                .is_some_and(|(_, old)| moved(old, new).iter().any(|figure| figure.exceeds(&Tolerances::default())));
            // Small losses must not add up, so the older figures stay.
            update.baseline.entries.extend(if why.is_some() || within_tolerance && !accept_regressions {
                kept
            } else {
                Some(new.clone())
            });
            update.refused.extend(why.map(|why| {
                format!(
                    "`{}` in {}{}: {why}",
                    text::shorten(&new.kernel, 100),
                    new.unit,
                    new.arch.map(|arch| format!(" on {arch}")).unwrap_or_default()
                )
            }));
        }
        update
    }

    fn loosening(&self, old: &Entry, new: &Entry) -> Option<String> {
        let figures = moved(old, new);
        let worse = figures.iter().any(|figure| figure.exceeds(&self.config.tolerances) || figure.new.is_none());
        if worse || new.excused.iter().any(|rule| Self::records(old, rule) && !self.holds(rule, old, new)) {
            return Some(text::join(&figures, ", "));
        }
        let gained: Vec<_> = new.excused.iter().filter(|rule| !Self::records(old, rule)).collect();
        (!gained.is_empty()).then(|| format!("it now breaks {}", text::join(gained, ", ")))
    }
}
