//! Finds the spills of a cubin that was built without `-v`, by assembling as little of it again as is exact.

use nvocc_core::{Figures, Result, text};

use super::{Blob, figures, split};
use crate::parse::cubin;
use crate::parse::ptx::{Entry, Ptx};

/// With these, a kernel can spill without a stack, or draw remarks that only `-v` is sure to show.
const NEEDS_THE_LOG: [&str; 3] = ["enable_smem_spilling", "wgmma", "setmaxnreg"];

/// Only the kernels that may spill go to `assemble`: those that call a function, and those that have a stack, unless
/// the cubin's annotations show that it holds no spills.
///
/// `None` where that does not hold, or where they come out otherwise than in `image`.
pub fn of_cubin(
    source: &[u8],
    module: &Ptx,
    image: &[u8],
    toolkit: Option<&str>,
    options: &[String],
    assemble: impl FnOnce(&Blob) -> Result<Vec<Figures>>,
) -> Option<Vec<Figures>> {
    let mut built = figures::by_symbol(cubin::parse(image).ok()?.kernels);
    if built.is_empty()
        || built.len() != module.entries.len()
        || built.values().any(|kernel| kernel.doubt.is_some())
        || NEEDS_THE_LOG.iter().any(|word| text::contains(source, word))
    {
        return None;
    }
    let annotated = cubin::annotated_functions(image)?;
    let cannot_spill = |entry: &Entry| {
        let reached = module.reach(entry);
        let Some(own) = built.get(&entry.symbol).filter(|own| !own.unbounded_stack && !reached.unbounded_stack) else {
            return false;
        };
        // Registers that are saved for a call count as spills, and get no annotation.
        let makes_calls = module.graph.0.get(&entry.symbol).is_some_and(|node| !node.calls.is_empty());
        let trusts_annotations =
            !makes_calls && own.toolkit.as_deref().or(toolkit).is_some_and(cubin::annotates_spills);
        reached.callees.is_empty() && (own.stack == Some(0) || trusts_annotations && !annotated.contains(&*own.symbol))
    };
    let may_spill: Vec<usize> =
        (0..module.entries.len()).filter(|index| !cannot_spill(&module.entries[*index])).collect();
    let (reduced, _) = split::reduce(source, module, &may_spill);
    let again = if may_spill.is_empty() { Vec::new() } else { assemble(&Blob::new(reduced)).ok()? };
    let again = figures::by_symbol(again);

    let kernel = |entry: &Entry| {
        let mut kernel = built.remove(&entry.symbol)?;
        match again.get(&entry.symbol) {
            None => {
                kernel.spill_stores = Some(0);
                kernel.spill_loads = Some(0);
                kernel.callee_spill_stores = Some(0);
                kernel.callee_spill_loads = Some(0);
            }
            Some(twin) if (twin.registers, twin.stack) == (kernel.registers, kernel.stack) => {
                kernel.spill_stores = twin.spill_stores;
                kernel.spill_loads = twin.spill_loads;
                kernel.callee_spill_stores = twin.callee_spill_stores;
                kernel.callee_spill_loads = twin.callee_spill_loads;
                kernel.unbounded_stack |= twin.unbounded_stack;
                kernel.compiler_notes.clone_from(&twin.compiler_notes);
            }
            Some(_) => return None,
        }
        kernel.launch_bounds = figures::bounds(entry.bounds, &kernel, options);
        let reached = module.reach(entry);
        kernel.uses_dynamic_shared = Some(reached.uses_dynamic_shared);
        kernel.unbounded_stack |= reached.unbounded_stack;
        Some(entry.describe(&reached, kernel))
    };
    module.entries.iter().map(kernel).collect()
}
