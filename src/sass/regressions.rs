//! The ways in which machine code can be worse than it was. They judge what changed, and not what is there.

use std::collections::BTreeMap;

use nvocc_core::Feature;

use super::kind::Kind;
use super::requests::Average;
use super::summary::{Count, Requests, Summary};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Regression {
    Appeared(Kind),
    EnteredLoop(Kind),
    Vanished(Kind),
    /// Global loads or stores, with their bits before and after.
    Narrowed(Kind, u16, u16),
    /// The cost and the ideal of a request, before and after. There is none before for a new kind of access.
    Sectors(Option<Cost>, Cost),
    Conflicts(Option<Cost>, Cost),
}

pub type Cost = (Average, Average);

pub fn between(old: &Summary, new: &Summary) -> Vec<Regression> {
    let vanished = old.kinds.keys().filter(|kind| kind.more_is_better() && !new.kinds.contains_key(kind));
    let mut found = Vec::from_iter(vanished.copied().map(Regression::Vanished));
    found.extend(new.kinds.keys().filter_map(|kind| of_kind(*kind, old, new)));
    found.extend(narrowed(&old.loads, &new.loads).map(|(then, now)| Regression::Narrowed(Kind::GlobalLoad, then, now)));
    found.extend(
        narrowed(&old.stores, &new.stores).map(|(then, now)| Regression::Narrowed(Kind::GlobalStore, then, now)),
    );
    if let Some((old, new)) = old.wavefronts.as_ref().zip(new.wavefronts.as_ref()) {
        found.extend(rise(old, new, Average(0)).map(|(then, now)| Regression::Conflicts(then, now)));
    }
    if let Some((old, new)) = old.sectors.as_ref().zip(new.sectors.as_ref()) {
        // An address that is not aligned takes one more, and is still coalesced.
        found.extend(rise(old, new, 1.0.into()).map(|(then, now)| Regression::Sectors(then, now)));
    }
    found
}

fn of_kind(kind: Kind, old: &Summary, new: &Summary) -> Option<Regression> {
    let (Count(then, _, old_depth), Count(now, _, new_depth)) = (old.count(kind), new.count(kind));
    // A new loop around everything moves nothing into it.
    let is_deeper = new_depth > old_depth && new_depth <= old.depth;
    match kind.feature()? {
        Feature::LocalMemory => (is_deeper || old_depth == 0 && new_depth > 0).then_some(Regression::EnteredLoop(kind)),
        // A narrower division in place of a wide one is a gain.
        _ if kind == Kind::Division32 && old.count(Kind::Division64).0 > new.count(Kind::Division64).0 => None,
        Feature::Fp64 | Feature::Division if then == 0 => Some(Regression::Appeared(kind)),
        // A loop that is no longer unrolled has fewer.
        Feature::Fp64 | Feature::Division => (is_deeper && now > then).then_some(Regression::EnteredLoop(kind)),
        _ => None,
    }
}

/// The width that has lost accesses, and the one that has taken over their bytes in more of them.
fn narrowed(old: &BTreeMap<u16, u32>, new: &BTreeMap<u16, u32>) -> Option<(u16, u16)> {
    let gain =
        |bits: u16| i64::from(new.get(&bits).copied().unwrap_or(0)) - i64::from(old.get(&bits).copied().unwrap_or(0));
    let bits_gained = |is_counted: &dyn Fn(u16) -> bool| -> i64 {
        let widths = [8, 16, 32, 64, 128, 256].into_iter().filter(|bits| is_counted(*bits));
        widths.map(|bits| gain(bits) * i64::from(bits)).sum()
    };
    old.keys().rev().copied().filter(|wide| gain(*wide) < 0).find_map(|wide| {
        let (lost, gained) = (-bits_gained(&|bits| bits >= wide), bits_gained(&|bits| bits < wide));
        // No scalar type is this wide, so it was a vector, however the loop is unrolled now.
        let has_lost_vectors = wide >= 128 && new.range(wide..).next().is_none();
        let narrow = new.range(..wide).map(|(bits, _)| *bits).max_by_key(|bits| gain(*bits) * i64::from(*bits))?;
        (lost > 0 && gained > 0 && (4 * gained >= 3 * lost || has_lost_vectors)).then_some((wide, narrow))
    })
}

/// The worst cost that more accesses have than before, unless unrolling has multiplied them all.
fn rise(old: &Requests, new: &Requests, allowance: Average) -> Option<(Option<Cost>, Cost)> {
    let waste = |&(cost, ideal, _): &(Average, Average, u32)| {
        if cost.beyond(ideal) > allowance { f64::from(cost) / f64::from(ideal) } else { 1.0 }
    };
    let count = |requests: &Requests, counts: &dyn Fn(f64) -> bool| -> u64 {
        requests.known.iter().filter(|own| counts(waste(own))).map(|own| u64::from(own.2)).sum()
    };
    let has_risen = |level: f64| {
        let [then, now] = [old, new].map(|own| count(own, &|waste| waste >= level));
        let [were_better, are_better] = [old, new].map(|own| count(own, &|waste| waste < level));
        // An access that has become known may always have cost this much.
        let become_known = u64::from(old.unknown.saturating_sub(new.unknown));
        let become_unknown = u64::from(new.unknown.saturating_sub(old.unknown));
        now > then + become_known && (then == 0 || are_better + become_unknown < were_better)
    };
    let risen = new.known.iter().filter(|own| waste(own) > 1.0 && has_risen(waste(own)));
    let worst = risen.max_by(|a, b| waste(a).total_cmp(&waste(b)))?;
    let left = |own: &(Average, Average, u32)| {
        new.known.iter().find(|now| (now.0, now.1) == (own.0, own.1)).map_or(0, |now| now.2)
    };
    let before = old
        .known
        .iter()
        .filter(|own| waste(own) < waste(worst) && own.2 > left(own))
        .max_by_key(|own| own.2 - left(own));
    Some((before.map(|own| (own.0, own.1)), (worst.0, worst.1)))
}
