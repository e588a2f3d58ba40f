//! Splits a check into parts that every machine computes alike.

use super::Gatherer;
use super::paths::Input;
use crate::engine::plan::Linkage;
use crate::engine::report::Shard;
use crate::engine::tools::cache::Key;

impl Gatherer<'_> {
    /// Drops the units and files that belong to other shards.
    pub(super) fn keep_shard(&mut self, shard: Option<(u32, u32)>, mut inputs: Vec<Input>) -> Vec<Input> {
        let Some((index, count)) = shard else { return inputs };
        // Line endings differ between checkouts, so a file weighs its other bytes.
        let weight = |path: std::path::PathBuf| {
            std::fs::read(path).map_or(0, |bytes| bytes.iter().filter(|byte| **byte != b'\r').count())
        };
        let (mut weights, mut digest) = (Vec::new(), Key::of(b"shard"));
        for plan in self.subjects.iter().flat_map(|subject| &subject.plans) {
            let sizes = plan.units.iter().map(|unit| weight(plan.root.join(&unit.source)) * unit.variants.len());
            // Units that are linked together stay together.
            if plan.linkage == Linkage::WholeProgram {
                weights.extend(sizes)
            } else {
                weights.push(sizes.sum())
            }
            digest = digest
                .with(plan.package.as_deref().unwrap_or(""))
                .with_all(plan.jobs().map(|(unit, arch)| format!("{unit} {arch}")));
        }
        weights.extend(inputs.iter().map(|_| 1));
        digest = digest.with_all(inputs.iter().map(|input| &input.unit)).with(format!("{weights:?}"));

        let mut order: Vec<usize> = (0..weights.len()).collect();
        order.sort_by_key(|item| std::cmp::Reverse(weights[*item]));
        let (mut loads, mut is_mine) = (vec![0; count as usize], vec![false; weights.len()]);
        for item in order {
            let lightest = (0..loads.len()).min_by_key(|shard| loads[*shard]).unwrap_or(0);
            loads[lightest] += weights[item].max(1);
            is_mine[item] = lightest + 1 == index as usize;
        }
        let mut is_mine = is_mine.into_iter();
        let mut next = || is_mine.next() == Some(true);
        let complete = self.left_out.is_empty() && self.subjects.iter().all(|subject| subject.coverage.complete);
        for subject in &mut self.subjects {
            subject.coverage.complete = false;
            for plan in &mut subject.plans {
                let whole = (plan.linkage != Linkage::WholeProgram).then(&mut next);
                plan.units.retain(|_| whole.unwrap_or_else(&mut next));
            }
        }
        inputs.retain(|_| next());
        self.shard = Some(Shard { index, count, plan: digest.hex(), complete });
        inputs
    }
}
