//! Splits a check into parts that every machine computes alike.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use nvocc_core::key::Key;
use nvocc_core::report::Shard;
use nvocc_engine::plan::Linkage;

use super::{Part, Work};

/// Drops the units and files that belong to other shards than `index` of `count`.
pub fn keep_shard(mut work: Work, (index, count): (u32, u32)) -> Work {
    let (weights, digest) = weigh(&work);
    let mut is_mine = deal(&weights, count).into_iter().map(|shard| shard + 1 == index as usize);
    let mut takes_next = || is_mine.next() == Some(true);
    let complete = work.parts.iter().all(|part| part.survey.coverage.whole_config);
    for part in &mut work.parts {
        part.survey.coverage.forget(None);
        let of_any_shard = texts_that_sources_name(part);
        for plan in &mut part.plans {
            if plan.linkage == Linkage::WholeProgram {
                plan.units.retain(|_| takes_next());
            } else if !takes_next() {
                plan.units.clear();
            }
        }
        part.files.retain(|_| takes_next());
        // A text goes with the sources that would read it, or else to the first shard.
        let of_this_shard = texts_that_sources_name(part);
        part.included_texts.retain(|text| of_this_shard.contains(text) || index == 1 && !of_any_shard.contains(text));
    }
    Work { shard: Some(Shard { index, count, plan: digest.hex(), complete, ..Shard::default() }), ..work }
}

/// Of the files that Rust code includes as text.
fn texts_that_sources_name(part: &Part) -> Vec<PathBuf> {
    if part.included_texts.is_empty() {
        return Vec::new();
    }
    let mut named = Vec::new();
    for plan in &part.plans {
        for unit in &plan.units {
            let headers = unit.builds.iter().flat_map(|(_, flags)| unit.named_headers(flags, &plan.root));
            named.extend(headers.filter(|header| part.included_texts.contains(header)));
        }
    }
    named
}

/// The weight of each piece that can go to a shard, and a digest of the whole check.
fn weigh(work: &Work) -> (Vec<usize>, Key) {
    // Line endings differ between checkouts, so a file weighs its other bytes.
    let size = |path: &Path| std::fs::read(path).map_or(0, |bytes| bytes.iter().filter(|byte| **byte != b'\r').count());
    let (mut weights, mut digest) = (Vec::new(), Key::of(b"shard"));
    for part in &work.parts {
        for plan in &part.plans {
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
        weights.extend(part.files.iter().map(|_| 1));
        digest = digest.with_all(part.files.iter().map(|input| &input.unit));
    }
    let digest = digest.with(format!("{weights:?}"));
    (weights, digest)
}

/// The shard of each piece: the heaviest first, each to the lightest shard.
fn deal(weights: &[usize], count: u32) -> Vec<usize> {
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|piece| Reverse(weights[*piece]));
    let (mut loads, mut shards) = (vec![0; count as usize], vec![0; weights.len()]);
    for piece in order {
        let lightest = (0..loads.len()).min_by_key(|shard| loads[*shard]).unwrap_or(0);
        loads[lightest] += weights[piece].max(1);
        shards[piece] = lightest;
    }
    shards
}
