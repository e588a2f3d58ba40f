//! Says what differs between two versions of a kernel's machine code, and where.

use std::collections::BTreeSet;

use nvocc_core::{Location, grouped, text};

use super::kind::Kind;
use super::profile::{Profile, Tally};
use super::regressions::{self, Regression};
use super::summary::{Body, Cost, Summary};

const MOST_IN_A_LINE: usize = 3;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// What `code-regression` reports.
    Regression,
    /// The opposite of one.
    Gain,
    /// More work, which may or may not take longer.
    Cost,
    Neutral,
}

#[derive(Clone, Debug)]
pub struct Cause {
    pub effect: Effect,
    /// `FP64 0 -> 1`
    pub words: String,
    pub in_loop: bool,
    pub place: Option<Location>,
    /// The kind whose count it gives.
    kind: Option<Kind>,
}

impl Cause {
    pub fn new(effect: Effect, what: &str, old: impl ToString, new: impl ToString) -> Self {
        let words = format!("{what} {} -> {}", old.to_string(), new.to_string());
        Self { effect, words, in_loop: false, place: None, kind: None }
    }

    /// Places it at the instructions that `is_meant` accepts: if all of them are new, or if they share one line.
    fn at(self, profile: &Profile, are_all_new: bool, is_meant: impl Fn(&Tally) -> bool) -> Self {
        let meant = || profile.tallies.iter().filter(|tally| is_meant(tally));
        let is_sure = are_all_new || BTreeSet::from_iter(meant().map(|tally| &tally.place)).len() == 1;
        match profile.foremost(&is_meant) {
            Some(tally) if is_sure => Self { in_loop: tally.in_loop.is_some(), place: tally.place.clone(), ..self },
            _ => self,
        }
    }
}

/// `k.cu:6, in a loop`, or as much of that as is known.
pub fn whereabouts(place: Option<&Location>, in_loop: bool) -> Option<String> {
    let parts = place.map(ToString::to_string).into_iter().chain(in_loop.then(|| "in a loop".to_owned()));
    Some(text::list(parts)).filter(|words| !words.is_empty())
}

/// One for each place, the gravest first: `k.cu:6, in a loop: FP64 0 -> 1, conversions 0 -> 3`.
/// Beyond the `most` first, only those with a regression or a gain are kept.
pub fn lines(causes: &[Cause], most: usize) -> Vec<String> {
    let line = |group: Vec<&Cause>| {
        let shown =
            group.iter().enumerate().filter(|(index, own)| *index < MOST_IN_A_LINE || own.effect <= Effect::Gain);
        let lead = text::if_any("", whereabouts(group[0].place.as_ref(), group[0].in_loop), ": ");
        lead + &text::list(shown.map(|(_, cause)| &cause.words))
    };
    let mut groups = grouped(causes, |cause| whereabouts(cause.place.as_ref(), cause.in_loop));
    groups.truncate(groups.partition_point(|group| group[0].effect <= Effect::Gain).max(most));
    groups.into_iter().map(line).collect()
}

/// Its regressions and their opposites, and a loop that is no longer unrolled.
fn of_summaries(then: &Summary, now: &Summary, new: &Profile) -> Vec<Cause> {
    let located = |own: Regression| locate(own, describe(own, then, now, false), then, new);
    let mut causes = Vec::from_iter(regressions::between(then, now).into_iter().map(located));
    causes.extend(regressions::between(now, then).into_iter().map(|own| describe(own, then, now, true)));
    let place = new.innermost_loop().and_then(|index| new.loops[index].place.clone());
    if now.depth > then.depth {
        causes.push(Cause { place: place.clone(), ..Cause::new(Effect::Cost, "loop depth", then.depth, now.depth) });
    }
    if let Some((Body(old_length, old_loads), Body(length, loads))) = then.innermost.zip(now.innermost)
        && (length <= old_length / 3 || length < old_length && (1..=old_loads / 2).contains(&loads))
    {
        causes.push(Cause {
            place,
            ..Cause::new(Effect::Cost, "instructions in the innermost loop", old_length, length)
        });
    }
    causes
}

/// What a summary of the older code shows, the gravest first.
pub fn since(old: &Summary, new: &Profile) -> Vec<Cause> {
    let now = Summary::of(new);
    let mut causes = of_summaries(old, &now, new);
    for (kind, widths) in
        [(Kind::GlobalLoad, [&old.loads, &now.loads]), (Kind::GlobalStore, [&old.stores, &now.stores])]
    {
        let [then, now] = widths.map(|own| own.values().copied().map(u64::from).sum::<u64>());
        if now > then && causes.iter().all(|cause| cause.kind != Some(kind)) {
            causes.push(Cause::new(Effect::Cost, kind.name(), then, now));
        }
    }
    causes
}

/// All that two profiles show, the gravest first.
pub fn between(old: &Profile, new: &Profile) -> Vec<Cause> {
    let mut causes = of_summaries(&Summary::of(old), &Summary::of(new), new);
    if old.loops.len() != new.loops.len() {
        // Unrolling adds loops too, for what is left over, and makes the code longer.
        let is_rolled = new.loops.len() > old.loops.len() && new.instructions < old.instructions;
        causes.push(Cause::new(
            if is_rolled { Effect::Cost } else { Effect::Neutral },
            "loops",
            old.loops.len(),
            new.loops.len(),
        ));
    }
    let mut kinds = BTreeSet::from_iter(old.tallies.iter().chain(&new.tallies).map(|tally| tally.kind));
    kinds.retain(|kind| causes.iter().all(|cause| cause.kind != Some(*kind)));
    causes.extend(kinds.into_iter().filter_map(|kind| of_count(kind, old, new)));
    if old.instructions != new.instructions {
        causes.push(Cause::new(Effect::Neutral, "instructions", old.instructions, new.instructions));
    }
    causes.sort_by_key(|cause| cause.effect);
    causes
}

/// With `is_gain`, the regression is that of the way back from `new` to `old`.
fn describe(regression: Regression, old: &Summary, new: &Summary, is_gain: bool) -> Cause {
    let effect = if is_gain { Effect::Gain } else { Effect::Regression };
    let ordered = |what: &str, better: String, worse: String| {
        if is_gain { Cause::new(effect, what, worse, better) } else { Cause::new(effect, what, better, worse) }
    };
    let conflicts = |(cost, ideal): Cost| cost.beyond(ideal).to_string();
    match regression {
        Regression::Appeared(kind) | Regression::Vanished(kind) => {
            Cause { kind: Some(kind), ..Cause::new(effect, kind.name(), old.count(kind).all, new.count(kind).all) }
        }
        Regression::EnteredLoop(kind) => {
            let (then, now) = (old.count(kind), new.count(kind));
            let cause = match then.in_loops.min(now.in_loops) {
                0 => Cause::new(effect, kind.name(), then.in_loops, now.in_loops),
                _ => Cause::new(effect, &format!("the loop depth of {}", kind.name()), then.depth, now.depth),
            };
            Cause { in_loop: true, kind: Some(kind), ..cause }
        }
        Regression::Narrowed(kind, wide, narrow) => {
            let what = format!("{} {}", kind.name(), if is_gain { "widen," } else { "narrow," });
            Cause { kind: Some(kind), ..ordered(&what, format!("{wide}-bit"), format!("{narrow}-bit")) }
        }
        Regression::Sectors(better, worse) => {
            ordered("sectors for each request", better.0.to_string(), worse.0.to_string())
        }
        Regression::Conflicts(better, worse) => {
            ordered("bank conflicts for each request", conflicts(better), conflicts(worse))
        }
    }
}

fn locate(regression: Regression, cause: Cause, old: &Summary, new: &Profile) -> Cause {
    match regression {
        Regression::Vanished(_) => cause,
        Regression::Appeared(kind) => {
            let cause = cause.at(new, true, |tally| tally.kind == kind);
            // Its count is of the whole kernel.
            let in_loops = new.count(|tally| tally.kind == kind && tally.in_loop.is_some());
            if cause.in_loop {
                Cause { words: Cause::new(cause.effect, kind.name(), 0, in_loops).words, ..cause }
            } else {
                cause
            }
        }
        Regression::EnteredLoop(kind) => cause.at(new, true, |tally| tally.kind == kind),
        Regression::Narrowed(kind, _, bits) => {
            let widths = if kind == Kind::GlobalLoad { &old.loads } else { &old.stores };
            cause.at(new, !widths.contains_key(&bits), |tally| tally.kind == kind && tally.bits == Some(bits))
        }
        Regression::Sectors(_, cost) | Regression::Conflicts(_, cost) => {
            let is_global = matches!(regression, Regression::Sectors(..));
            let mut before =
                old.requests.iter().flat_map(|own| if is_global { &own.global.wasteful } else { &own.shared.wasteful });
            let is_new = before.all(|(own, _)| *own != cost);
            cause.at(new, is_new, |own| {
                own.kind.is_global() == is_global && own.request.is_some_and(|own| (own.cost, own.ideal) == cost)
            })
        }
    }
}

/// The change in a kind's count: within loops if it differs there, and else in the whole kernel.
fn of_count(kind: Kind, old: &Profile, new: &Profile) -> Option<Cause> {
    [true, false].into_iter().find_map(|in_loop| {
        let is_counted = |tally: &Tally| tally.kind == kind && (!in_loop || tally.in_loop.is_some());
        let (then, now) = (old.count(is_counted), new.count(is_counted));
        let effect = if (now > then) != kind.more_is_better() { Effect::Cost } else { Effect::Neutral };
        (then != now)
            .then(|| Cause { in_loop, ..Cause::new(effect, kind.name(), then, now).at(new, then == 0, is_counted) })
    })
}
