//! Who refers to whom in PTX, and what follows from it for a kernel.

use std::collections::{BTreeSet, HashMap, HashSet};

/// A function, kernel or variable at module level.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub calls: BTreeSet<String>,
    pub is_function: bool,
    /// A function with a body in this module.
    pub defined: bool,
    pub address_taken: bool,
    pub calls_indirectly: bool,
    pub allocates: bool,
    pub uses_dynamic_shared: bool,
    pub syncs_grid: bool,
    /// Bytes of its own arrays in local memory.
    pub local_arrays: u64,
}

/// Kernels that call nothing, and use no dynamic shared or local memory, are left out, to keep it small.
#[derive(Clone, Debug, Default)]
pub struct CallGraph(pub HashMap<String, Node>);

impl CallGraph {
    pub fn uses_dynamic_shared(&self) -> bool {
        self.0.values().any(|node| node.uses_dynamic_shared)
    }
}

/// Everything that a kernel can reach.
#[derive(Debug, Default)]
pub struct Reachable<'a> {
    /// The index of the defining module, and the function.
    pub callees: HashSet<(usize, &'a str)>,
    pub unbounded_stack: bool,
    pub uses_dynamic_shared: bool,
    pub syncs_grid: bool,
    /// The most of any one function.
    pub local_arrays: u64,
}

/// Follows calls from `kernel` in module `home`, into the other modules where `home` only declares a callee.
pub fn reach<'a>(modules: &[&'a CallGraph], home: usize, kernel: &'a str) -> Reachable<'a> {
    let resolve = |from: usize, name: &'a str| {
        let defines = |module: &usize| modules[*module].0.get(name).is_some_and(|node| node.defined);
        Some((std::iter::once(from).chain(0..modules.len()).find(defines)?, name))
    };
    let mut reach = Reachable::default();
    let mut on_path = HashSet::new();
    // An explicit stack, since a call chain is as deep as the input makes it.
    let mut pending = vec![((home, kernel), false)];
    while let Some((function, leaving)) = pending.pop() {
        if leaving {
            on_path.remove(&function);
            continue;
        }
        reach.unbounded_stack |= on_path.contains(&function);
        let (module, name) = function;
        let Some(node) = modules[module].0.get(name) else { continue };
        if !reach.callees.insert(function) {
            continue;
        }
        on_path.insert(function);
        pending.push((function, true));
        reach.unbounded_stack |= node.calls_indirectly || node.allocates;
        reach.uses_dynamic_shared |= node.uses_dynamic_shared;
        reach.syncs_grid |= node.syncs_grid;
        reach.local_arrays = reach.local_arrays.max(node.local_arrays);
        pending.extend(node.calls.iter().filter_map(|name| Some((resolve(module, name)?, false))));
        if node.calls_indirectly {
            for (index, module) in modules.iter().enumerate() {
                let targets = module.0.iter().filter(|(_, node)| node.address_taken && node.is_function);
                pending.extend(targets.filter_map(|(name, _)| Some((resolve(index, name)?, false))));
            }
        }
    }
    reach.callees.remove(&(home, kernel));
    reach
}
