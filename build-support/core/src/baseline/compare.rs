//! Compares verdicts with a baseline, figure by figure.

use std::collections::HashSet;

use super::launches::{self, Models};
use super::pairing::{Test, pair};
use super::{Baseline, Entry};
use crate::config::{Config, Tolerances};
use crate::model::Hardware;
use crate::rules::{BuiltIn, Quantity, Rule};
use crate::verdict::{Change, ChangeKind, Evaluation, Figure, Moved, ParameterChange, Verdict};

pub struct Comparison<'a> {
    pub(super) baseline: &'a Baseline,
    pub(super) tolerances: Tolerances,
    /// One for each verdict, in their order.
    pub pairs: Vec<Pair>,
    /// The indexes of the entries whose kernels the run would have seen, and did not.
    pub(super) vanished: Vec<usize>,
}

/// A kernel now, and as the baseline knows it.
#[derive(Default)]
pub struct Pair {
    pub new: Entry,
    /// Restated at today's launch.
    pub old: Option<Entry>,
    pub(super) index: Option<usize>,
    /// The old entry is that of other features, and stays theirs.
    pub(super) is_borrowed: bool,
    /// A launch that was known is now computed.
    pub has_become_computed: bool,
    /// Empty for a new kernel.
    pub moved: Vec<Moved>,
    parameters: Option<ParameterChange>,
}

/// What a run can say of an entry.
struct Sight<'a> {
    /// Those of the run.
    features: &'a Option<Vec<String>>,
    is_own: Test<'a>,
    /// Its kernel may be in another unit now.
    may_have_left: Test<'a>,
    would_see: Test<'a>,
}

impl Baseline {
    pub fn compare<'a>(&'a self, evaluation: &Evaluation, config: &Config) -> Comparison<'a> {
        let Evaluation { package, features, coverage, whereabouts, .. } = evaluation;
        // A baseline that knows one package, and not this one, is taken to be from before a change of name.
        let has_one_package = self.entries.iter().all(|entry| entry.package == self.entries[0].package);
        let is_renamed = has_one_package && whereabouts.is_only_package;
        let former_name = &whereabouts.former_name;
        let is_own = |entry: &Entry| {
            entry.package == *package || is_renamed || former_name.is_some() && entry.package == *former_name
        };
        let would_see = |entry: &Entry| is_own(entry) && coverage.would_see(&entry.id(), whereabouts);
        let may_have_left = |entry: &Entry| {
            would_see(entry)
                || is_own(entry)
                    && (coverage.may_know_by_another_unit(&entry.unit) || whereabouts.moved_out.contains(&entry.id()))
        };
        // An entry that does not name its features may be of one that is off.
        let is_of_this_run =
            |entry: &Entry| entry.features == *features || entry.features.is_none() && coverage.has_every_unit();
        let is_missed =
            |entry: &Entry| would_see(entry) && (is_of_this_run(entry) || whereabouts.deleted.contains(&entry.unit));
        let sight = Sight { features, is_own: &is_own, may_have_left: &may_have_left, would_see: &is_missed };
        Comparison {
            tolerances: config.tolerances,
            ..Comparison::new(self, &evaluation.verdicts, &config.hardware, sight)
        }
    }
}

/// Two whole measurements, side by side.
pub struct Diff {
    /// In their figures, with no tolerance.
    pub changes: Vec<Change>,
    /// For each newer verdict, the index of its older one.
    pub partners: Vec<Option<usize>>,
}

pub fn diff(old: &[Verdict], new: &[Verdict], hardware: &Hardware) -> Diff {
    let sight = Sight { features: &None, is_own: &|_| true, may_have_left: &|_| true, would_see: &|_| true };
    let baseline = Baseline::of(old);
    let mut comparison = Comparison::new(&baseline, new, hardware, sight);
    for (pair, verdict) in comparison.pairs.iter_mut().zip(new) {
        pair.parameters = pair.index.and_then(|index| ParameterChange::between(&old[index].kernel, &verdict.kernel));
    }
    // Doubtful figures count too, so that a diff of two debug builds shows something.
    Diff {
        changes: comparison.changes(new, |_| true),
        partners: comparison.pairs.iter().map(|pair| pair.index).collect(),
    }
}

impl<'a> Comparison<'a> {
    fn new(baseline: &'a Baseline, verdicts: &[Verdict], hardware: &Hardware, sight: Sight<'_>) -> Self {
        let Sight { features, is_own, may_have_left, would_see } = sight;
        let mut new = Baseline::of(verdicts).entries;
        new.iter_mut().for_each(|entry| entry.features.clone_from(features));
        let partners = pair(&baseline.entries, &new, is_own, may_have_left);
        let taken: HashSet<usize> = partners.iter().flatten().copied().collect();
        let is_gone = |index: &usize| !taken.contains(index) && would_see(&baseline.entries[*index]);
        let vanished = (0..baseline.entries.len()).filter(is_gone).collect();
        let mut pairs = Vec::with_capacity(new.len());
        for ((new, index), verdict) in new.into_iter().zip(partners).zip(verdicts) {
            pairs.push(match index {
                Some(index) => Pair::of(&baseline.entries[index], index, new, verdict, hardware),
                None => Pair { new, ..Pair::default() },
            });
        }
        Self { baseline, tolerances: Tolerances::default(), pairs, vanished }
    }

    pub fn vanished(&self) -> impl Iterator<Item = &'a Entry> {
        self.vanished.iter().map(|index| &self.baseline.entries[*index])
    }

    /// Worst first: of the kernels that are gone, and of those that `counts` accepts.
    pub fn changes(&self, verdicts: &[Verdict], counts: impl Fn(&Verdict) -> bool) -> Vec<Change> {
        let mut changes = Vec::new();
        for (pair, verdict) in self.pairs.iter().zip(verdicts).filter(|(_, verdict)| counts(verdict)) {
            let (kind, figures) = match pair.old {
                None => (ChangeKind::Added, moved(&Entry::default(), &pair.new)),
                Some(_) if pair.moved.is_empty() && pair.parameters.is_none() => continue,
                Some(_) => (pair.direction(&self.tolerances), pair.moved.clone()),
            };
            let symbol = Some(verdict.kernel.figures.symbol.clone());
            let change = Change::new(kind, verdict.kernel.id.clone(), symbol, figures);
            changes.push(Change { parameters: pair.parameters.clone(), ..change });
        }
        for old in self.vanished() {
            changes.push(Change::new(ChangeKind::Removed, old.id(), None, moved(old, &Entry::default())));
        }
        changes.sort_by_cached_key(|change| (change.kind, gains(&change.figures)));
        changes
    }
}

/// In the order in which they matter.
fn gains(figures: &[Moved]) -> [i64; 4] {
    [Figure::Occupancy, Figure::SpillStores, Figure::Stack, Figure::Registers].map(|wanted| {
        let loss = figures.iter().find(|moved| moved.figure == wanted).and_then(Moved::loss);
        -(loss.unwrap_or(0.0) * 100.0) as i64
    })
}

fn moved(old: &Entry, new: &Entry) -> Vec<Moved> {
    let both = |figure| Moved { figure, old: old.figure(figure), new: new.figure(figure), block_size: None };
    Figure::ALL.into_iter().map(both).filter(|moved| moved.old != moved.new).collect()
}

/// How much a figure may lose; `None` for one that is no regression by itself.
fn tolerance(tolerances: &Tolerances, figure: Figure) -> Option<f64> {
    match figure {
        Figure::Occupancy => Some(tolerances.occupancy),
        Figure::SpillStores => Some(tolerances.spill_stores),
        Figure::SpillLoads => Some(tolerances.spill_loads),
        Figure::Stack => Some(tolerances.stack),
        Figure::Registers | Figure::StaticShared => None,
    }
}

/// Stored percentages are rounded.
const ROUNDING: f64 = 1e-6;

impl Pair {
    fn of(stored: &Entry, index: usize, mut new: Entry, verdict: &Verdict, hardware: &Hardware) -> Self {
        let models = Models::of(stored, &new, verdict, hardware);
        let old = models.as_ref().map_or_else(|| stored.clone(), |models| models.restate(stored, &new, verdict));
        let mut moved = moved(&old, &new);
        if let Some(elsewhere) = models.and_then(|models| models.worst_loss(&old, &new, verdict)) {
            let as_judged = moved.iter().find(|moved| moved.figure == Figure::Occupancy).and_then(Moved::loss);
            if elsewhere.loss() > Some(as_judged.unwrap_or(0.0) + ROUNDING) {
                moved.retain(|moved| moved.figure != Figure::Occupancy);
                moved.insert(0, elsewhere);
            }
        }
        // What is left of its occupancy is an upper bound, which shows a loss and never a gain.
        let has_become_computed = launches::has_become_computed(stored, &new, verdict);
        if has_become_computed && !moved.iter().any(|own| own.figure == Figure::Occupancy && own.loss() > Some(0.0)) {
            moved.retain(|own| own.figure != Figure::Occupancy);
            moved.insert(0, Moved { figure: Figure::Occupancy, old: stored.occupancy, new: None, block_size: None });
        }
        let is_borrowed = !stored.has_features(&new.features);
        new.features = new.features.or_else(|| stored.features.clone());
        Self { new, old: Some(old), index: Some(index), is_borrowed, has_become_computed, moved, parameters: None }
    }

    pub fn has_regressed(&self, tolerances: &Tolerances) -> bool {
        let exceeds = |moved: &Moved| Some(moved.loss()? > tolerance(tolerances, moved.figure)? + ROUNDING);
        self.moved.iter().any(|moved| exceeds(moved) == Some(true))
    }

    fn direction(&self, tolerances: &Tolerances) -> ChangeKind {
        let costs = || self.moved.iter().filter(|moved| tolerance(tolerances, moved.figure).is_some());
        let gains = costs().any(|moved| moved.figure != Figure::Stack && moved.loss().is_some_and(|loss| loss < 0.0));
        if gains && costs().any(|moved| moved.loss() > Some(0.0)) {
            ChangeKind::Trade
        } else if self.has_regressed(tolerances) {
            ChangeKind::Worse
        } else if gains && self.parameters.is_none() && costs().all(|moved| moved.loss().is_some()) {
            ChangeKind::Better
        } else {
            ChangeKind::Changed
        }
    }

    /// Whether the baseline records the rule, and what the rule holds is no worse than it was.
    pub fn excuses(&self, rule: Rule, tolerances: &Tolerances) -> bool {
        let (Some(old), Some(quantities)) = (&self.old, rule.excused_while_steady()) else { return false };
        let is_steady = |figure: Figure| {
            let allowed = tolerance(tolerances, figure).unwrap_or(0.0) + ROUNDING;
            let own = self.moved.iter().find(|moved| moved.figure == figure);
            own.is_none_or(|moved| moved.loss().is_some_and(|loss| loss <= allowed))
        };
        let shared = |entry: &Entry| Some(entry.static_shared?.saturating_add(entry.dynamic_shared.unwrap_or(0)));
        let holds = |quantity: &Quantity| match quantity {
            // A binary shows that it spills, and not how much.
            _ if rule == BuiltIn::Spill.into() && self.new.spill_stores.is_none() => is_steady(Figure::Stack),
            Quantity::Occupancy | Quantity::Warps => is_steady(Figure::Occupancy),
            Quantity::Blocks => self.new.blocks >= old.blocks,
            Quantity::Registers => is_steady(Figure::Registers),
            Quantity::SpillStores => is_steady(Figure::SpillStores),
            Quantity::SpillLoads => is_steady(Figure::SpillLoads),
            Quantity::Stack => is_steady(Figure::Stack),
            Quantity::Shared => shared(&self.new) <= shared(old),
        };
        // An entry from before launches were read names none.
        let is_known = |launch: &String| old.block_size_from.is_none() || old.excused_launches.contains(launch);
        let has_no_new_launch = !rule.is_about_starting() || self.new.excused_launches.iter().all(is_known);
        old.excuses(rule) && has_no_new_launch && quantities.iter().all(holds)
    }
}
