//! The ways in which machine code can be worse than it was. They judge what changed, and not what is there.

use std::collections::BTreeMap;

use nvocc_core::Feature;

use super::kind::Kind;
use super::summary::{Accesses, Cost, Count, Summary};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Regression {
    Appeared(Kind),
    EnteredLoop(Kind),
    Vanished(Kind),
    /// Global loads or stores, with their bits before and after.
    Narrowed(Kind, u16, u16),
    /// The cost of a request, before and after.
    Sectors(Cost, Cost),
    Conflicts(Cost, Cost),
}

pub fn between(old: &Summary, new: &Summary) -> Vec<Regression> {
    let vanished = old.kinds.keys().filter(|kind| kind.more_is_better() && !new.kinds.contains_key(kind));
    let mut found = Vec::from_iter(vanished.copied().map(Regression::Vanished));
    found.extend(new.kinds.keys().filter_map(|kind| of_kind(*kind, old, new)));
    found.extend(narrowed(&old.loads, &new.loads).map(|(then, now)| Regression::Narrowed(Kind::GlobalLoad, then, now)));
    found.extend(
        narrowed(&old.stores, &new.stores).map(|(then, now)| Regression::Narrowed(Kind::GlobalStore, then, now)),
    );
    if let Some((old, new)) = old.requests.as_ref().zip(new.requests.as_ref()) {
        found.extend(rise(&old.shared, &new.shared).map(|(then, now)| Regression::Conflicts(then, now)));
        found.extend(rise(&old.global, &new.global).map(|(then, now)| Regression::Sectors(then, now)));
    }
    found
}

fn of_kind(kind: Kind, old: &Summary, new: &Summary) -> Option<Regression> {
    let Count { all: then, depth: old_depth, .. } = old.count(kind);
    let Count { all: now, depth: new_depth, .. } = new.count(kind);
    // A new loop around everything moves nothing into it.
    let is_deeper = new_depth > old_depth && new_depth <= old.depth;
    match kind.feature()? {
        Feature::LocalMemory => (is_deeper || old_depth == 0 && new_depth > 0).then_some(Regression::EnteredLoop(kind)),
        // A narrower division in place of a wide one is a gain.
        _ if kind == Kind::Division32 && old.count(Kind::Division64).all > new.count(Kind::Division64).all => None,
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
        let lost = -bits_gained(&|bits| bits >= wide);
        let gained = bits_gained(&|bits| bits < wide);
        // No scalar type is this wide, so it was a vector, however the loop is unrolled now.
        let has_lost_vectors = wide >= 128 && new.range(wide..).next().is_none();
        let narrow = new.range(..wide).map(|(bits, _)| *bits).max_by_key(|bits| gain(*bits) * i64::from(*bits))?;
        (lost > 0 && gained > 0 && (4 * gained >= 3 * lost || has_lost_vectors)).then_some((wide, narrow))
    })
}

/// The worst cost that more accesses have than before, unless unrolling has multiplied them all.
fn rise(old: &Accesses, new: &Accesses) -> Option<(Cost, Cost)> {
    let waste = |(cost, ideal): Cost| f64::from(cost) / f64::from(ideal);
    let count = |accesses: &Accesses, counts: &dyn Fn(Cost) -> bool| -> u64 {
        accesses.wasteful.iter().filter(|(cost, _)| counts(*cost)).map(|(_, count)| u64::from(*count)).sum()
    };
    let has_risen = |level: &Cost| {
        let [then, now] = [old, new].map(|own| count(own, &|cost| waste(cost) >= waste(*level)));
        let [were_better, are_better] =
            [old, new].map(|own| u64::from(own.ideal) + count(own, &|cost| waste(cost) < waste(*level)));
        // An access that has become known may always have cost this much.
        let become_known = u64::from(old.unknown.saturating_sub(new.unknown));
        let become_unknown = u64::from(new.unknown.saturating_sub(old.unknown));
        now > then + become_known && (then == 0 || are_better + become_unknown < were_better)
    };
    let costs = |accesses: &Accesses| Vec::from_iter(accesses.wasteful.iter().map(|(cost, _)| *cost));
    let worst = costs(new).into_iter().filter(has_risen).max_by(|a, b| waste(*a).total_cmp(&waste(*b)))?;
    let has_left = |own: &Cost| count(new, &|cost| cost == *own) < count(old, &|cost| cost == *own);
    let before = costs(old).into_iter().filter(|own| own.1 == worst.1 && *own < worst).rfind(has_left);
    Some((before.unwrap_or((worst.1, worst.1)), worst))
}

#[test]
fn only_a_change_for_the_worse_is_a_regression() {
    let rows = [
        ("", r#""kinds": {"fp64": [1, 0, 0]}"#, "[Appeared(Fp64)]"),
        (r#""kinds": {"fp64": [1, 0, 0]}"#, r#""kinds": {"fp64": [9, 0, 0]}"#, "[]"),
        (
            r#""depth": 1, "kinds": {"fp64": [1, 0, 0]}"#,
            r#""depth": 1, "kinds": {"fp64": [2, 1, 1]}"#,
            "[EnteredLoop(Fp64)]",
        ),
        (r#""depth": 1, "kinds": {"fp64": [8, 0, 0]}"#, r#""depth": 1, "kinds": {"fp64": [1, 1, 1]}"#, "[]"),
        (r#""kinds": {"division32": [1, 0, 0]}"#, r#""kinds": {"division64": [1, 0, 0]}"#, "[Appeared(Division64)]"),
        (r#""kinds": {"division64": [1, 0, 0]}"#, r#""kinds": {"division32": [1, 0, 0]}"#, "[]"),
        (r#""kinds": {"async-copy": [4, 4, 1]}"#, "", "[Vanished(AsyncCopy)]"),
        (r#""kinds": {"tensor-cores": [4, 4, 1]}"#, r#""kinds": {"tensor-cores": [1, 1, 1]}"#, "[]"),
        ("", r#""kinds": {"spill": [4, 0, 0]}"#, "[]"),
        (r#""kinds": {"spill": [4, 0, 0]}"#, r#""depth": 1, "kinds": {"spill": [4, 2, 1]}"#, "[EnteredLoop(Spill)]"),
        (
            r#""depth": 2, "kinds": {"spill": [4, 2, 1]}"#,
            r#""depth": 2, "kinds": {"spill": [4, 2, 2]}"#,
            "[EnteredLoop(Spill)]",
        ),
        (r#""depth": 1, "kinds": {"spill": [4, 2, 1]}"#, r#""depth": 2, "kinds": {"spill": [4, 4, 2]}"#, "[]"),
        (r#""loads": {"128": 2}"#, r#""loads": {"128": 1, "32": 4}"#, "[Narrowed(GlobalLoad, 128, 32)]"),
        (r#""stores": {"128": 5}"#, r#""stores": {"32": 4}"#, "[Narrowed(GlobalStore, 128, 32)]"),
        (r#""loads": {"128": 1, "32": 1}"#, r#""loads": {"32": 1}"#, "[]"),
        (r#""loads": {"64": 3}"#, r#""loads": {"32": 3}"#, "[]"),
        (r#""loads": {"128": 1, "32": 1}"#, r#""loads": {"128": 4, "32": 4}"#, "[]"),
        (
            r#""requests": {"global": {"ideal": 1}}"#,
            r#""requests": {"global": {"wasteful": [[[32, 4], 1]]}}"#,
            "[Sectors((Average(400)",
        ),
        (
            r#""requests": {"global": {"wasteful": [[[8, 4], 1]]}}"#,
            r#""requests": {"global": {"wasteful": [[[32, 4], 1]]}}"#,
            "[Sectors((Average(800)",
        ),
        (
            r#""requests": {"global": {"wasteful": [[[32, 4], 1]]}}"#,
            r#""requests": {"global": {"wasteful": [[[8, 4], 1]]}}"#,
            "[]",
        ),
        (
            r#""requests": {"global": {"ideal": 1, "wasteful": [[[32, 4], 1]]}}"#,
            r#""requests": {"global": {"wasteful": [[[32, 4], 2]]}}"#,
            "[Sectors",
        ),
        (
            r#""requests": {"global": {"ideal": 1, "wasteful": [[[32, 4], 1]]}}"#,
            r#""requests": {"global": {"ideal": 4, "wasteful": [[[32, 4], 4]]}}"#,
            "[]",
        ),
        (r#""requests": {"global": {"unknown": 1}}"#, r#""requests": {"global": {"wasteful": [[[32, 4], 1]]}}"#, "[]"),
        ("", r#""requests": {"global": {"wasteful": [[[32, 4], 1]]}}"#, "[]"),
        (
            r#""requests": {"shared": {"ideal": 1}}"#,
            r#""requests": {"shared": {"wasteful": [[[2, 1], 1]]}}"#,
            "[Conflicts",
        ),
    ];
    for (old, new, expected) in rows {
        let [then, now] = [old, new].map(|fields| serde_json::from_str(&format!("{{{fields}}}")).unwrap());
        let found = format!("{:?}", between(&then, &now));
        assert!(found.starts_with(expected), "{old} to {new}: {found}");
    }
}
