//! Splits a check into parts that every machine computes alike.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use nvocc_core::report::Shard;
use nvocc_core::{Key, Omission, Reason, Unselected, coverage};
use nvocc_engine::{Linkage, Planned};

use super::Work;

/// Drops the units and files that belong to other shards than `index` of `count`.
pub fn keep_shard(mut work: Work, (index, count): (u32, u32)) -> Work {
    let (weights, digest) = weigh(&work);
    let mut is_mine = deal(&weights, count).into_iter().map(|shard| shard + 1 == index as usize);
    let mut takes_next = || is_mine.next() == Some(true);
    let complete = work.packages.iter().all(|planned| coverage(&planned.known.survey).has_whole_config());
    for planned in &mut work.packages {
        let of_any_shard = named_headers(planned);
        for plan in &mut planned.plans {
            if plan.linkage == Linkage::WholeProgram {
                plan.units.retain(|_| takes_next());
            } else if !takes_next() {
                plan.units.clear();
            }
        }
        // A file that Rust includes as text goes with the sources that include it too.
        // Whatever else has no plan goes to the first shard.
        let of_this_shard = named_headers(planned);
        let survey = &mut planned.known.survey;
        survey.omissions.retain(|omission| match omission {
            Omission::Input(text, Reason::IncludedAsText) => {
                of_this_shard.contains(text) || index == 1 && !of_any_shard.contains(text)
            }
            _ => true,
        });
        if index > 1 {
            survey.kernels.clear();
            survey.modules.retain(|module| module.kernels.is_empty());
            survey.failures.clear();
        }
        survey.omit(Unselected::OtherShards);
    }
    work.files.retain(|_| takes_next());
    Work { shard: Some(Shard { index, count, plan: digest.hex(), complete, ..Shard::default() }), ..work }
}

/// The headers that its sources include. They are only looked for if Rust code includes some file as text.
fn named_headers(planned: &Planned) -> BTreeSet<String> {
    let mut named = BTreeSet::new();
    let is_text = |omission: &Omission| matches!(omission, Omission::Input(_, Reason::IncludedAsText));
    if !planned.known.survey.omissions.iter().any(is_text) {
        return named;
    }
    for plan in &planned.plans {
        for unit in &plan.units {
            let headers = unit.builds.iter().flat_map(|(_, flags)| unit.named_headers(flags, &plan.root));
            named.extend(headers.map(|header| planned.name(&header)));
        }
    }
    named
}

/// The weight of each piece that can go to a shard, and a digest of the whole check.
fn weigh(work: &Work) -> (Vec<usize>, Key) {
    // Line endings differ between checkouts, so a file weighs its other bytes.
    let size = |path: &Path| std::fs::read(path).map_or(0, |bytes| bytes.iter().filter(|byte| **byte != b'\r').count());
    let mut weights = Vec::new();
    let mut digest = Key::of(b"shard");
    for plan in work.packages.iter().flat_map(|planned| &planned.plans) {
        let sizes = plan.units.iter().map(|unit| size(&plan.root.join(&unit.source)) * unit.builds.len());
        if plan.linkage == Linkage::WholeProgram {
            weights.extend(sizes);
        } else {
            // Units that are linked together stay together.
            weights.push(sizes.sum());
        }
        let jobs = plan.jobs().map(|(unit, arch)| format!("{unit} {arch}"));
        digest = digest.with(plan.package.as_deref().unwrap_or("")).with_all(jobs);
    }
    weights.extend(work.files.iter().map(|_| 1));
    digest = digest.with_all(work.files.iter().map(|(_, input)| &input.unit));
    let digest = digest.with(format!("{weights:?}"));
    (weights, digest)
}

/// The shard of each piece: the heaviest first, each to the lightest shard.
fn deal(weights: &[usize], count: u32) -> Vec<usize> {
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|piece| Reverse(weights[*piece]));
    let mut loads = vec![0; count as usize];
    let mut shards = vec![0; weights.len()];
    for piece in order {
        let lightest = (0..loads.len()).min_by_key(|shard| loads[*shard]).unwrap_or(0);
        loads[lightest] += weights[piece].max(1);
        shards[piece] = lightest;
    }
    shards
}
