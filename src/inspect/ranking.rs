//! Picks among the candidates by their figures, where nothing was timed.

use std::cmp::Reverse;

use super::candidate::{Candidate, Cap};
use crate::cli::Macro;

/// Higher is better in each. A larger size stands for more work in each thread or block.
fn merits(row: &Candidate, macros: &[Macro]) -> Vec<f64> {
    let mut merits = vec![row.percent, -(row.spill_stores as f64), -(row.spill_loads as f64), -(row.stack as f64)];
    merits.extend(macros.iter().filter_map(|own| own.size(row.defines.get(&own.name)?)).map(|size| size as f64));
    merits
}

/// Rows with different switches do different things, and the values of the kernel as it is are not known.
fn are_comparable(a: &Candidate, b: &Candidate, macros: &[Macro]) -> bool {
    macros.iter().all(|own| match (a.defines.get(&own.name), b.defines.get(&own.name)) {
        (Some(a), Some(b)) => a == b || own.size(a).is_some(),
        (a, b) => a == b,
    })
}

/// Among rows of equal merit: the least change, then bounds that say what they give, then the first.
fn preference(rows: &[Candidate], index: usize) -> impl Ord + use<> {
    let row = &rows[index];
    (row.is_as_it_is(), Reverse(row.cap), row.min_blocks == Some(row.blocks_per_sm), Reverse(index))
}

fn is_beaten(rows: &[Candidate], index: usize, macros: &[Macro]) -> bool {
    let own = merits(&rows[index], macros);
    for (other, row) in rows.iter().enumerate() {
        let rival = merits(row, macros);
        let is_as_good = are_comparable(row, &rows[index], macros) && rival.iter().zip(&own).all(|(a, b)| a >= b);
        if is_as_good && (rival != own || preference(rows, other) > preference(rows, index)) {
            return true;
        }
    }
    false
}

/// Marks the rows that no other beats, and the best: the most occupancy without spills.
pub fn rank(rows: &mut [Candidate], macros: &[Macro]) {
    for index in 0..rows.len() {
        rows[index].unbeaten = rows[index].blocks_per_sm > 0 && !is_beaten(rows, index, macros);
    }
    // The combination that has its figures is most likely the kernel as it is.
    let twins: Vec<&Candidate> =
        rows[1..].iter().filter(|row| row.cap == Cap::None && row.has_figures_of(&rows[0])).collect();
    let is_known = macros.is_empty() || !twins.is_empty();
    if !twins.is_empty() {
        rows[0].unbeaten = twins.iter().any(|twin| twin.unbeaten);
    }

    let spill_free = (0..rows.len()).filter(|index| !rows[*index].spills() && rows[*index].blocks_per_sm > 0);
    let best = spill_free.max_by(|a, b| {
        let rest = |index: usize| (rows[index].unbeaten, preference(rows, index));
        rows[*a].percent.total_cmp(&rows[*b].percent).then_with(|| rest(*a).cmp(&rest(*b)))
    });
    rows[0].unbeaten &= is_known || best == Some(0);
    if let Some(best) = best {
        rows[best].best = true;
    }
}

/// The macros whose values all gave the same figures.
pub fn idle_macros<'a>(rows: &[Candidate], macros: &'a [Macro]) -> Vec<&'a str> {
    let plain: Vec<&Candidate> = rows[1..].iter().filter(|row| row.cap == Cap::None).collect();
    let mut idle = Vec::new();
    for own in macros {
        let differ_only_in_it = |a: &Candidate, b: &Candidate| {
            a.defines.iter().all(|(name, value)| (b.defines.get(name) == Some(value)) == (*name != own.name))
        };
        let mut verdicts = Vec::new();
        for a in &plain {
            verdicts.extend(plain.iter().filter(|b| differ_only_in_it(a, b)).map(|b| a.has_figures_of(b)));
        }
        if !verdicts.is_empty() && !verdicts.contains(&false) {
            idle.push(own.name.as_str());
        }
    }
    idle
}
