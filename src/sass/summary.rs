//! As much of a profile as a baseline holds.

use std::collections::BTreeMap;

use nvocc_core::Feature;
use serde::{Deserialize, Serialize};

use super::kind::Kind;
use super::profile::{Profile, Tally};
use super::requests::Average;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Of its deepest loop.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// No rule looks at it. It keeps a lost unroll from being called better.
    #[serde(skip_serializing_if = "is_default")]
    pub innermost: Option<Body>,
    #[serde(skip_serializing_if = "is_default")]
    pub kinds: BTreeMap<Kind, Count>,
    /// Global accesses, by their bits.
    #[serde(skip_serializing_if = "is_default")]
    pub loads: BTreeMap<u16, u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub stores: BTreeMap<u16, u32>,
    /// `None` where the block is not known.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Option<Requests>,
}

/// A loop's instructions, and how many of them are loads.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body(pub u32, pub u32);

/// The instructions of one kind. A baseline has it as three numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[u32; 3]", into = "[u32; 3]")]
pub struct Count {
    pub all: u32,
    pub in_loops: u32,
    /// The depth of the deepest loop that has one.
    pub depth: u32,
}

impl From<[u32; 3]> for Count {
    fn from([all, in_loops, depth]: [u32; 3]) -> Self {
        Self { all, in_loops, depth }
    }
}

impl From<Count> for [u32; 3] {
    fn from(count: Count) -> Self {
        [count.all, count.in_loops, count.depth]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    #[serde(skip_serializing_if = "is_default")]
    pub global: Accesses,
    #[serde(skip_serializing_if = "is_default")]
    pub shared: Accesses,
}

/// How many accesses there are, by what a request costs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Accesses {
    #[serde(skip_serializing_if = "is_default")]
    pub ideal: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub wasteful: Vec<(Cost, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: u32,
}

/// Sectors or wavefronts, and how many would do.
pub type Cost = (Average, Average);

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Summary {
    pub fn of(profile: &Profile) -> Self {
        let add = |sum: &mut u32, tally: &Tally| *sum = sum.saturating_add(tally.count);
        let mut summary = Self::default();
        if let Some(index) = profile.innermost_loop() {
            let is_load =
                |own: &Tally| own.in_loop == Some(index) && matches!(own.kind, Kind::GlobalLoad | Kind::SharedLoad);
            summary.depth = profile.loops[index].depth;
            summary.innermost = Some(Body(profile.loops[index].instructions, profile.count(is_load)));
        }
        for tally in &profile.tallies {
            match tally.kind {
                Kind::GlobalLoad => add(summary.loads.entry(tally.bits.unwrap_or(0)).or_default(), tally),
                Kind::GlobalStore => add(summary.stores.entry(tally.bits.unwrap_or(0)).or_default(), tally),
                kind if kind.feature().is_some_and(|feature| feature != Feature::Atomics) => {
                    let Count { all, in_loops, depth } = summary.kinds.entry(kind).or_default();
                    add(all, tally);
                    if tally.in_loop.is_some() {
                        add(in_loops, tally);
                    }
                    *depth = profile.depth(tally).max(*depth);
                }
                _ => {}
            }
        }
        let accesses = |is_of: fn(Kind) -> bool, allowance: f64| {
            let mut accesses = Accesses::default();
            let mut wasteful = BTreeMap::new();
            for tally in profile.tallies.iter().filter(|tally| is_of(tally.kind)) {
                match tally.request {
                    None => add(&mut accesses.unknown, tally),
                    Some(own) if own.cost.beyond(own.ideal) <= allowance.into() => add(&mut accesses.ideal, tally),
                    Some(own) => add(wasteful.entry((own.cost, own.ideal)).or_default(), tally),
                }
            }
            Accesses { wasteful: Vec::from_iter(wasteful), ..accesses }
        };
        // An address that is not aligned takes one more sector, and is still coalesced.
        let requests = |_| Requests { global: accesses(Kind::is_global, 1.0), shared: accesses(Kind::is_shared, 0.0) };
        Self { requests: profile.block.map(requests), ..summary }
    }

    pub fn count(&self, kind: Kind) -> Count {
        self.kinds.get(&kind).copied().unwrap_or_default()
    }
}
