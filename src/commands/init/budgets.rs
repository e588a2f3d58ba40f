//! Budgets that today's kernels meet, with a proof.

use std::collections::BTreeMap;

use nvocc_core::model::{MOST_REGISTERS, REGISTER_STEP};
use nvocc_core::{Verdict, names};

use super::list;

/// With more kernels that spill, the baseline is the better place for each one's figure.
const MOST_EXCEPTIONS: usize = 8;

const EXAMPLE: &str = r#"# State a block size to hold occupancy where the launch is not in the .cu file.
# [[budget]]
# kernels = "matmul*"
# block-size = [16, 16]
# min-occupancy = "50%"
"#;

/// A limit is left out unless every kernel has the figure.
pub fn section(verdicts: &[&Verdict]) -> String {
    let is_sure = verdicts.iter().all(|verdict| verdict.kernel.figures.doubt.is_none());
    let (mut limits, mut exceptions) = (String::new(), String::new());
    if let Some(mut spills) = spills(verdicts).filter(|_| is_sure) {
        let most = if spills.len() > MOST_EXCEPTIONS { std::mem::take(&mut spills).into_values().max() } else { None };
        limits += &format!("max-spill = {}\n", most.unwrap_or(0));
        for (pattern, bytes) in spills {
            exceptions += &format!("\n[[budget]]\nkernels = {}\nmax-spill = {bytes}\n", list(&[pattern]));
        }
    }
    let registers: Option<Vec<u32>> = verdicts.iter().map(|verdict| verdict.kernel.figures.registers).collect();
    let most = registers.into_iter().flatten().max().map(|most| most.next_multiple_of(REGISTER_STEP));
    if let Some(most) = most.filter(|most| is_sure && *most < MOST_REGISTERS) {
        limits += &format!("max-registers = {most}\n");
    }
    let occupancies: Option<Vec<f64>> = verdicts.iter().map(|verdict| least_occupancy(verdict)).collect();
    if let Some(least) = occupancies.into_iter().flatten().reduce(f64::min).filter(|least| is_sure && *least >= 1.0) {
        limits += &format!("min-occupancy = \"{}%\"\n", least.floor());
    }
    if limits.is_empty() {
        return EXAMPLE.to_owned();
    }
    format!(
        "# An entry without a selector holds for every kernel. Later ones override it, key by key.\n[[budget]]\n{limits}{exceptions}\n{EXAMPLE}"
    )
}

/// The most bytes of each kernel or template that spills, by a pattern for it.
fn spills(verdicts: &[&Verdict]) -> Option<BTreeMap<String, u64>> {
    let mut found = BTreeMap::new();
    for Verdict { kernel, .. } in verdicts {
        let bytes = kernel.figures.total_spill_stores()?.max(kernel.figures.total_spill_loads()?);
        if bytes > 0 {
            let most = found.entry(names::template_of(&kernel.name).unwrap_or(kernel.name.clone())).or_default();
            *most = bytes.max(*most);
        }
    }
    Some(found)
}

/// Over all its launches; `None` unless those are known.
fn least_occupancy(verdict: &Verdict) -> Option<f64> {
    let shown = verdict.occupancy.as_ref().filter(|at| verdict.kernel.knows_launches() && !at.upper_bound)?;
    let launched = verdict.launches.iter().filter(|launch| launch.is_held).flat_map(|launch| &launch.occupancy);
    Some(launched.map(|at| at.percent).fold(shown.percent, f64::min))
}
