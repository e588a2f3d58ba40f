//! As much of a profile as `code-regression` looks at. A baseline holds this.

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
    #[serde(skip_serializing_if = "is_default")]
    pub kinds: BTreeMap<Kind, Count>,
    /// Global accesses, by their bits.
    #[serde(skip_serializing_if = "is_default")]
    pub loads: BTreeMap<u16, u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub stores: BTreeMap<u16, u32>,
    /// `None` where the block is not known.
    #[serde(skip_serializing_if = "is_default")]
    pub sectors: Option<Requests>,
    #[serde(skip_serializing_if = "is_default")]
    pub wavefronts: Option<Requests>,
}

/// How many there are, how many of them are in a loop, and the depth of the deepest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count(pub u32, pub u32, pub u32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    /// Each cost, with its ideal and the number of accesses.
    #[serde(skip_serializing_if = "is_default")]
    pub known: Vec<(Average, Average, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: u32,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Summary {
    pub fn of(profile: &Profile) -> Self {
        let add = |sum: &mut u32, tally: &Tally| *sum = sum.saturating_add(tally.count);
        let mut summary =
            Self { depth: profile.loops.iter().map(|own| own.depth).max().unwrap_or(0), ..Self::default() };
        for tally in &profile.tallies {
            match tally.kind {
                Kind::GlobalLoad => add(summary.loads.entry(tally.bits.unwrap_or(0)).or_default(), tally),
                Kind::GlobalStore => add(summary.stores.entry(tally.bits.unwrap_or(0)).or_default(), tally),
                kind if kind.feature().is_some_and(|feature| feature != Feature::Atomics) => {
                    let Count(all, in_loops, depth) = summary.kinds.entry(kind).or_default();
                    add(all, tally);
                    if tally.in_loop.is_some() {
                        add(in_loops, tally);
                    }
                    *depth = profile.depth(tally).max(*depth);
                }
                _ => {}
            }
        }
        let requests = |is_of: fn(Kind) -> bool| {
            let (mut known, mut unknown) = (BTreeMap::new(), 0);
            for tally in profile.tallies.iter().filter(|tally| is_of(tally.kind)) {
                add(tally.request.map_or(&mut unknown, |own| known.entry((own.cost, own.ideal)).or_default()), tally);
            }
            Requests { known: known.into_iter().map(|((cost, ideal), count)| (cost, ideal, count)).collect(), unknown }
        };
        summary.sectors = profile.block.map(|_| requests(Kind::is_global));
        summary.wavefronts = profile.block.map(|_| requests(Kind::is_shared));
        summary
    }

    pub fn count(&self, kind: Kind) -> Count {
        self.kinds.get(&kind).copied().unwrap_or_default()
    }
}
