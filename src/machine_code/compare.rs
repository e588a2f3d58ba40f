//! What differs between two measurements, in their figures and in their machine code.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::baseline::{self, Diff};
use nvocc_core::report::{Change, ChangeKind, Identical, Kernel};
use nvocc_core::{Arch, Hardware, Measurement, Verdict, extend_unique};
use nvocc_engine::Judged;

use super::disassembler::Reading;
use super::profiler::Profiler;
use super::subject::Subject;
use crate::Result;
use crate::context::Context;
use crate::sass::causes::{self, Cause, Effect};

/// Lines take a second compile, so beyond regressions only this many kernels get them.
const MOST_WITH_LINES: usize = 24;
const MOST_CAUSES: usize = 3;

/// One version of some kernels.
pub struct Side<'a> {
    pub verdicts: Vec<Verdict>,
    /// Where this run measured them.
    homes: Vec<Option<(&'a Judged, &'a Verdict)>>,
}

impl<'a> Side<'a> {
    pub fn new<'k>(kernels: impl IntoIterator<Item = &'k Kernel>, packages: &'a [Judged]) -> Self {
        let measured =
            packages.iter().flat_map(|package| package.evaluation.verdicts.iter().map(move |own| (package, own)));
        let homes: HashMap<_, _> =
            measured.map(|home| ((&home.1.kernel.id, &home.1.kernel.figures.symbol), home)).collect();
        let verdicts: Vec<Verdict> = kernels.into_iter().map(Kernel::verdict).collect();
        let homes =
            verdicts.iter().map(|own| homes.get(&(&own.kernel.id, &own.kernel.figures.symbol)).copied()).collect();
        Self { verdicts, homes }
    }

    pub fn subject(&self, index: usize) -> Subject<'_> {
        let home = self.homes[index].map(|(package, verdict)| (package, &verdict.kernel));
        Subject { home, ..Subject::of(&self.verdicts[index], None) }
    }
}

pub struct Compared {
    pub changes: Vec<Change>,
    pub identical: Vec<Identical>,
    /// The indexes of the older and the newer kernel, where their code differs.
    pub differing: Vec<(usize, usize)>,
    pub notes: Vec<String>,
}

pub fn compare(context: &Context, old: &Side<'_>, new: &Side<'_>, hardware: &Hardware) -> Result<Compared> {
    let Diff { changes, partners } = baseline::diff(&old.verdicts, &new.verdicts, hardware);
    let mut tallies: BTreeMap<Option<Arch>, Identical> = BTreeMap::new();
    let mut differing = Vec::new();
    let mut pairs = Vec::new();
    for (now, partner) in partners.into_iter().enumerate() {
        let tally = tallies.entry(new.verdicts[now].kernel.id.arch).or_default();
        let Some(then) = partner else {
            tally.added += 1;
            continue;
        };
        let [a, b] = [old.subject(then), new.subject(now)];
        if a.figures.digest.is_none() || b.figures.digest.is_none() {
            tally.unknown += 1;
        } else if (&a.figures.digest, a.figures.static_shared) != (&b.figures.digest, b.figures.static_shared) {
            tally.changed += 1;
            differing.push((then, now));
            pairs.push((then, now));
        } else {
            tally.identical += 1;
            // Another block makes other requests of the same code.
            if a.launch != b.launch {
                pairs.push((then, now));
            }
        }
    }
    for removed in changes.iter().filter(|change| change.kind == ChangeKind::Removed) {
        tallies.entry(removed.arch).or_default().removed += 1;
    }
    let identical = tallies.into_iter().map(|(arch, tally)| Identical { arch, ..tally }).collect();
    let mut compared = Compared { changes, identical, differing, notes: Vec::new() };
    let causes = causes_of(context, old, new, &pairs)?;
    compared.add_causes(new, &pairs, causes);
    Ok(compared)
}

fn causes_of(
    context: &Context,
    old: &Side<'_>,
    new: &Side<'_>,
    pairs: &[(usize, usize)],
) -> Result<Vec<Reading<Vec<Cause>>>> {
    let profiler = Profiler::new(context)?;
    let subjects = Vec::from_iter(pairs.iter().flat_map(|(then, now)| [old.subject(*then), new.subject(*now)]));
    let profiles = profiler.profiles(&subjects)?;
    let (profiles, _) = profiles.as_chunks::<2>();
    let between = |[then, now]: &[Reading<_>; 2]| {
        Ok(causes::between(then.as_ref().map_err(Clone::clone)?, now.as_ref().map_err(Clone::clone)?))
    };
    let mut all: Vec<Reading<Vec<Cause>>> = profiles.iter().map(between).collect();

    let gravest = |index: usize| Some((all[index].as_ref().ok()?.first()?.effect, index));
    let mut ranked: Vec<(Effect, usize)> =
        (0..pairs.len()).filter_map(gravest).filter(|(effect, _)| *effect < Effect::Neutral).collect();
    ranked.sort();
    ranked.truncate(ranked.partition_point(|(effect, _)| *effect == Effect::Regression).max(MOST_WITH_LINES));
    let with_lines = profiler.with_lines(&Vec::from_iter(ranked.iter().map(|(_, index)| subjects[2 * index + 1])))?;
    for ((_, index), now) in ranked.into_iter().zip(with_lines) {
        if let (Ok(then), Some(now)) = (&profiles[index][0], now) {
            all[index] = Ok(causes::between(then, &now));
        }
    }
    profiler.close()?;
    Ok(all)
}

impl Compared {
    fn add_causes(&mut self, new: &Side<'_>, pairs: &[(usize, usize)], causes: Vec<Reading<Vec<Cause>>>) {
        let row = |change: &Change| {
            (change.package.clone(), change.unit.clone(), change.variant.clone(), change.symbol.clone(), change.arch)
        };
        let positions: HashMap<_, usize> = self.changes.iter().map(row).zip(0..).collect();
        for ((_, now), causes) in pairs.iter().zip(causes) {
            let kernel = &new.verdicts[*now].kernel;
            let code_differs = self.differing.binary_search_by_key(now, |(_, now)| *now).is_ok();
            if !code_differs && causes.iter().flatten().next().is_none() {
                continue;
            }
            let fresh = unexplained(kernel);
            let position = positions.get(&row(&fresh)).copied().unwrap_or_else(|| {
                self.changes.push(fresh);
                self.changes.len() - 1
            });
            let change = &mut self.changes[position];
            weigh(change, causes.as_deref().ok());
            change.code_differs = code_differs;
            if let Err(unread) = causes {
                let note = format!("the causes of some changes are not known: {unread}; {}", unread.advice());
                extend_unique(&mut self.notes, [note]);
            }
        }
        self.changes.sort_by_key(|change| change.kind);
    }
}

/// The change of a kernel whose figures have not moved, before its causes are known.
pub fn unexplained(kernel: &Measurement) -> Change {
    Change::new(ChangeKind::Changed, kernel.id.clone(), Some(kernel.figures.symbol.clone()), Vec::new())
}

/// Adds the machine code to a verdict on figures. Without `causes`, nothing shows that it is no worse.
pub fn weigh(change: &mut Change, causes: Option<&[Cause]>) {
    let has = |effect: Effect| causes.is_some_and(|causes| causes.iter().any(|cause| cause.effect == effect));
    let gains = has(Effect::Gain) || matches!(change.kind, ChangeKind::Better | ChangeKind::Trade);
    change.kind = match change.kind {
        ChangeKind::Better if causes.is_none() => ChangeKind::Changed,
        ChangeKind::Better if has(Effect::Cost) => ChangeKind::Trade,
        kind if kind > ChangeKind::Trade && !has(Effect::Regression) => kind,
        _ if gains => ChangeKind::Trade,
        _ => ChangeKind::Worse,
    };
    change.code_differs |= has(Effect::Regression);
    change.causes = causes::lines(causes.unwrap_or_default(), MOST_CAUSES);
}

#[test]
fn better_needs_a_gain_and_nothing_worse() {
    use ChangeKind::*;
    for (by_figures, effects, expected) in [
        (Better, Some(&[Effect::Neutral][..]), Better),
        (Better, None, Changed),
        (Better, Some(&[Effect::Cost]), Trade),
        (Better, Some(&[Effect::Regression]), Trade),
        (Changed, Some(&[Effect::Gain]), Changed),
        (Changed, Some(&[Effect::Cost]), Changed),
        (Changed, Some(&[Effect::Regression]), Worse),
        (Changed, Some(&[Effect::Regression, Effect::Gain]), Trade),
        (Worse, Some(&[Effect::Gain]), Trade),
        (Worse, None, Worse),
        (Trade, None, Trade),
    ] {
        let causes = effects.map(|effects| Vec::from_iter(effects.iter().map(|effect| Cause::new(*effect, "x", 0, 1))));
        let mut change = Change { kind: by_figures, ..Change::default() };
        weigh(&mut change, causes.as_deref());
        assert_eq!(change.kind, expected, "{by_figures:?} {effects:?}");
    }
}
