//! Compares occupancy fairly, when what is known of a kernel's launches can change too.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::entry::{Entry, rounded};
use crate::kernel::{Launch, Reach};
use crate::model::{Hardware, Model};
use crate::verdict::{BlockSizeFrom, Figure, Moved, Verdict};

/// A kernel whose launch is unknown is held at each of these.
const USUAL_BLOCK_SIZES: [u32; 5] = [64, 128, 256, 512, 1024];

/// A shape that the kernel was judged at, because its program launches it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    block_size: u32,
    dynamic_shared: Option<u64>,
    occupancy: f64,
    /// The launches of this shape.
    sites: u32,
}

impl Launched {
    fn shape(&self) -> (u32, Option<u64>) {
        (self.block_size, self.dynamic_shared)
    }
}

pub(super) fn of(verdict: &Verdict) -> Vec<Launched> {
    let mut launches = Vec::new();
    for (launch, judged) in verdict.kernel.launches.iter().zip(&verdict.launches) {
        let counts = judged.is_held && launch.reach != Reach::Unclear && !launch.has_one_block();
        if let Some(at) = judged.occupancy.as_ref().filter(|_| counts) {
            let (block_size, dynamic_shared) = (at.block_size, at.dynamic_shared);
            launches.push(Launched { block_size, dynamic_shared, occupancy: rounded(at.percent), sites: 1 });
        }
    }
    launches.sort_by_key(Launched::shape);
    launches.dedup_by(|later, first| {
        first.sites += u32::from(later.shape() == first.shape());
        later.shape() == first.shape()
    });
    launches
}

/// The launches in the host code with a figure that neither it nor the config gives.
pub(super) fn computed(verdict: &Verdict) -> u32 {
    let is_unknown = |launch: &&Launch| {
        launch.block.is_none() && verdict.stated_block.is_none()
            || launch.dynamic_shared.is_none() && verdict.stated_shared == (None, None)
    };
    let places = verdict.kernel.computed_launches().filter(is_unknown).map(Launch::place);
    BTreeSet::from_iter(places).len() as u32
}

/// Whether a launch that was known is now computed, so that its occupancy can no longer be compared.
pub(super) fn has_become_computed(old: &Entry, new: &Entry, verdict: &Verdict) -> bool {
    match old.computed_launches {
        Some(before) => computed(verdict) > before && !surplus(old, new).is_empty(),
        None => computed(verdict) > 0 && surplus(old, new).iter().any(|launch| launch.dynamic_shared.is_some()),
    }
}

pub(super) fn shared_at_unknown_size(verdict: &Verdict) -> Option<u64> {
    let launches = verdict.kernel.computed_launches().filter(|launch| launch.block.is_none());
    launches.filter_map(|launch| launch.dynamic_shared).max().filter(|_| verdict.has_unknown_launch())
}

/// As `grid 1x70000, block 256`.
pub(super) fn obstructed(verdict: &Verdict) -> Vec<String> {
    let mut shapes = Vec::new();
    for finding in verdict.findings.iter().filter(|finding| finding.rule.is_about_starting()) {
        for launch in
            verdict.kernel.launches.iter().filter(|launch| finding.launch.is_some() && launch.place() == finding.launch)
        {
            let [grid, block] = [launch.least_grid(None), launch.least_block()]
                .map(|sides| sides.map_or("?".to_owned(), |sides| sides.to_string()));
            shapes.push(format!("grid {grid}, block {block}"));
        }
    }
    BTreeSet::from_iter(shapes).into_iter().collect()
}

/// A kernel then and now, both at today's launch.
pub(super) struct Models<'a> {
    then: Model<'a>,
    now: Model<'a>,
    /// The most dynamic shared memory that its launches had, where that is known.
    shared_then: Option<u64>,
}

impl<'a> Models<'a> {
    pub fn of(old: &Entry, new: &Entry, verdict: &Verdict, hardware: &'a Hardware) -> Option<Self> {
        let now = verdict.model(hardware)?;
        let barriers = old.barriers.unwrap_or(now.barriers);
        // Version 1 did not say.
        let gained_cluster = old.block_size_from.is_some() && new.declares_cluster && !old.declares_cluster;
        let in_clusters = now.in_clusters && !gained_cluster;
        let at_known_sizes: Option<Vec<u64>> = old.launches.iter().map(|launch| launch.dynamic_shared).collect();
        Some(Self {
            then: Model { registers: old.registers?, static_shared: old.static_shared?, barriers, in_clusters, ..now },
            now,
            shared_then: old.shared_at_unknown_size.or(at_known_sizes.and_then(|amounts| amounts.into_iter().max())),
        })
    }

    /// The old entry as it would have been with what is known today. To learn a kernel's launch, or to ask about
    /// another with `--block-size`, makes it neither better nor worse.
    pub fn restate(&self, old: &Entry, new: &Entry, verdict: &Verdict) -> Entry {
        let (Some(size), Some(now)) = (new.block_size, new.block_size_from) else { return old.clone() };
        let was_guessed = new.block_size_from == Some(BlockSizeFrom::Best)
            || old.block_size == Some(self.then.suggested_block_size());
        let then = old.block_size_from.unwrap_or(if was_guessed { BlockSizeFrom::Best } else { BlockSizeFrom::Config });
        let learned_shared =
            old.dynamic_shared.is_none() && !verdict.kernel.launches.is_empty() && new.dynamic_shared.is_some();
        let is_comparable = if [then, now].contains(&BlockSizeFrom::Flag) {
            old.block_size == new.block_size
        } else {
            then.is_launch() == now.is_launch() && (then == BlockSizeFrom::Best) == (now == BlockSizeFrom::Best)
        };
        if is_comparable && !learned_shared {
            return old.clone();
        }
        let is_new_block = !old.launches.is_empty() && !old.launches.iter().any(|launch| launch.block_size == size);
        let fit = self.then.at(match old.block_size {
            _ if now == BlockSizeFrom::Best => self.then.suggested_block_size().max(1),
            Some(earlier) if is_comparable && is_new_block => earlier,
            _ => size,
        });
        let (occupancy, blocks) = (Some(rounded(fit.percent)), Some(fit.blocks));
        Entry { occupancy, blocks, dynamic_shared: new.dynamic_shared, launches: Vec::new(), ..old.clone() }
    }

    /// The greatest loss of occupancy at any known launch, at the stated size, and at the usual sizes if some launch is
    /// unknown. No flag and no recording takes one of these away.
    pub fn worst_loss(&self, old: &Entry, new: &Entry, verdict: &Verdict) -> Option<Moved> {
        let mut losses = self.at_known_launches(old, new);
        let (stated, per_thread) = verdict.stated_shared;
        let (dynamic_shared, dynamic_shared_per_thread) =
            (stated.or(new.shared_at_unknown_size).unwrap_or(0), per_thread.unwrap_or(0));
        let [mut then, now] =
            [self.then, self.now].map(|model| Model { dynamic_shared, dynamic_shared_per_thread, ..model });
        let mut sizes = Vec::from_iter(verdict.stated_block.map(|size| size.min(now.thread_limit())));
        if verdict.has_unknown_launch() {
            if let Some(earlier) = self.shared_then.filter(|_| stated.is_none() && new.shared_at_unknown_size.is_some())
            {
                then.dynamic_shared = earlier;
            }
            sizes.extend(USUAL_BLOCK_SIZES.into_iter().chain(now.max_threads));
        }
        for size in sizes {
            losses.push(moved(size, rounded(then.at(size).percent), rounded(now.at(size).percent)));
        }
        losses.retain(|moved| moved.loss() > Some(0.0));
        losses.into_iter().reduce(|worst, next| if next.loss() > worst.loss() { next } else { worst })
    }

    fn at_known_launches(&self, old: &Entry, new: &Entry) -> Vec<Moved> {
        let mut losses = Vec::new();
        for launch in &new.launches {
            let then = match old.launches.iter().find(|known| known.shape() == launch.shape()) {
                Some(known) => known.occupancy,
                None => {
                    let mut dynamic_shared = launch.dynamic_shared.unwrap_or(0);
                    // Its size was learned or fixed, but its shared memory had been known all along.
                    if let Some(earlier) = old.shared_at_unknown_size
                        && new.block_size_from == Some(BlockSizeFrom::Site)
                        && new.shared_at_unknown_size.is_none()
                    {
                        dynamic_shared = dynamic_shared.min(earlier);
                    }
                    let then = Model { dynamic_shared, dynamic_shared_per_thread: 0, ..self.then };
                    rounded(then.at(launch.block_size).percent)
                }
            };
            losses.push(moved(launch.block_size, then, launch.occupancy));
        }
        // A shape that lost a site while another gained one is an edited launch.
        for (before, after) in surplus(old, new).into_iter().zip(surplus(new, old)) {
            losses.push(moved(after.block_size, before.occupancy, after.occupancy));
        }
        losses
    }
}

/// The shapes that have more sites in `one` than in `other`, the lowest occupancy first.
fn surplus(one: &Entry, other: &Entry) -> Vec<Launched> {
    let mut shapes = one.launches.clone();
    shapes
        .retain(|own| !other.launches.iter().any(|theirs| theirs.shape() == own.shape() && theirs.sites >= own.sites));
    shapes.sort_by(|a, b| a.occupancy.total_cmp(&b.occupancy));
    shapes
}

fn moved(block_size: u32, old: f64, new: f64) -> Moved {
    Moved { figure: Figure::Occupancy, old: Some(old), new: Some(new), block_size: Some(block_size) }
}
