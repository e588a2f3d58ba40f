//! Divides a PTX module into smaller ones that ptxas can take side by side, with the same figures. Pure.
//!
//! A divided module leaves no whole cubin in the cache, so a later build of one runs ptxas again.

use std::cmp::Reverse;

use nvocc_core::text;

use crate::parse::ptx::Ptx;

/// ptxas takes about five times as long on this much as it takes to start.
const MIN_PART_BYTES: usize = 96 << 10;

/// Up to `most` parts of about equal size, as indexes of entries. No kernel may call through a pointer, and none may
/// share a static array with another.
pub fn parts(text: &[u8], module: &Ptx, most: usize) -> Vec<Vec<usize>> {
    let size = |index: &usize| module.entries[*index].span.len();
    let total: usize = module.entries.iter().map(|entry| entry.span.len()).sum();
    let count = most.min(total / MIN_PART_BYTES);
    if count < 2 {
        return Vec::new();
    }
    let (tied, mut free) = tied_and_free(text, module);
    free.sort_by_key(|index| Reverse(size(index)));

    let mut parts: Vec<(usize, Vec<usize>)> = vec![(0, Vec::new()); count];
    parts[0] = (tied.iter().map(size).sum(), tied);
    for index in free {
        if let Some((bytes, part)) = parts.iter_mut().min_by_key(|(bytes, _)| *bytes) {
            *bytes += size(&index);
            part.push(index);
        }
    }
    parts.into_iter().map(|(_, part)| part).filter(|part| !part.is_empty()).collect()
}

/// Whether no kernel's code can change another's figures, beyond what keeps kernels in one part.
pub fn is_separable(text: &[u8], module: &Ptx) -> bool {
    let mut items = module.context.iter().map(|range| &text[range.clone()]);
    let shares_memory = items.any(|item| text::contains(item, ".shared .") && !item.starts_with(b".extern"));
    let entangled = module.graph.0.values().any(|node| node.address_taken || node.calls_indirectly);
    !module.debug && !shares_memory && !entangled
}

/// The kernels that must stay together, and the others.
///
/// A function can be assembled once for all its callers. And ptxas pads every kernel's static shared memory to the
/// alignment of any dynamic array that is in use.
pub fn tied_and_free(text: &[u8], module: &Ptx) -> (Vec<usize>, Vec<usize>) {
    let mut has_static = vec![false; module.entries.len()];
    if module.graph.uses_dynamic_shared() {
        has_static = module.entries.iter().map(|entry| declares_shared(&text[entry.span.clone()])).collect();
    }
    let is_padded = has_static.contains(&true);
    (0..module.entries.len()).partition(|index| {
        let reached = module.reach(&module.entries[*index]);
        !reached.callees.is_empty() || has_static[*index] || is_padded && reached.uses_dynamic_shared
    })
}

/// A declaration starts with `.shared`. An instruction has that in its middle, as in `ld.shared.f32`.
fn declares_shared(kernel: &[u8]) -> bool {
    const WORD: &str = ".shared";
    text::ends_of(kernel, WORD).any(|end| !kernel[..end - WORD.len()].last().is_some_and(u8::is_ascii_alphanumeric))
}

/// The module with only the entries of `part`. The spans in what it returns are still those of the whole text.
pub fn reduce(text: &[u8], module: &Ptx, part: &[usize]) -> (Vec<u8>, Ptx) {
    let mut is_kept = vec![false; module.entries.len()];
    part.iter().for_each(|index| is_kept[*index] = true);
    let mut reduced = Vec::new();
    let mut entries = Vec::new();
    let mut done = 0;
    for (entry, is_kept) in module.entries.iter().zip(is_kept) {
        if is_kept {
            entries.push(entry.clone());
        } else {
            reduced.extend_from_slice(&text[done..entry.span.start]);
            done = entry.span.end;
        }
    }
    reduced.extend_from_slice(&text[done..]);
    (reduced, Ptx { entries, graph: module.graph.clone(), target: module.target, ..Ptx::default() })
}
