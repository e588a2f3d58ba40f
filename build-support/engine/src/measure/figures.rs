//! Joins what the log, the PTX and the cubin each know of a kernel, and refuses them if they disagree. Pure.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::{Doubt, Figures, LaunchBounds};

use crate::parse::call_graph::{CallGraph, reach};
use crate::parse::commands::Step;
use crate::parse::cubin;
use crate::parse::log::{Frame, Log, Record};
use crate::parse::log_kernels::set_callees;
use crate::parse::ptx::{Entry, Ptx};

fn unknown_form(what: &str, symbol: &str) -> String {
    let symbol = nvocc_core::text::shorten(symbol, 200);
    format!(
        "{what} for kernel `{symbol}`, so this toolkit's output is in a form that we do not know; use CUDA 12 or 13, or update cargo-nvocc"
    )
}

pub fn by_symbol(kernels: Vec<Figures>) -> HashMap<String, Figures> {
    kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)).collect()
}

fn records(log: &Log) -> HashMap<&str, &Record> {
    log.records.iter().filter(|record| !record.linked).map(|record| (record.symbol.as_str(), record)).collect()
}

/// The bounds on threads are the cubin's. It lacks the others, which ptxas takes from the PTX and from its `options`.
pub fn bounds(in_ptx: Option<LaunchBounds>, binary: &Figures, options: &[String]) -> Option<LaunchBounds> {
    let written = in_ptx.unwrap_or_default();
    let mut bounds = binary.launch_bounds.unwrap_or_default();
    let ptxas = Step { args: options.to_vec(), ..Step::default() };
    let given =
        ptxas.value("--minnctapersm").or_else(|| ptxas.value("-minnctapersm")).and_then(|count| count.parse().ok());
    let overrides = ptxas.has("--override-directive-values") || ptxas.has("-override-directive-values");
    bounds.min_blocks = if overrides { given.or(written.min_blocks) } else { written.min_blocks.or(given) };
    bounds.max_registers = written.max_registers;
    bounds.if_any()
}

/// One kernel for each entry, from one run of ptxas with these `options`.
pub fn of_assembly(log: &Log, cubin: &[u8], module: &Ptx, options: &[String]) -> Result<Vec<Figures>, String> {
    let mut binaries = by_symbol(cubin::parse(cubin)?.kernels);
    let records = records(log);
    let shares_functions = module.graph.0.values().any(|node| node.address_taken);
    let mut kernels = Vec::new();
    for entry in &module.entries {
        let symbol = entry.symbol.as_str();
        let complete = |record: &&&Record| record.usage.is_some() && record.frame.is_some();
        let record = records.get(symbol).filter(complete);
        let record = record.ok_or_else(|| unknown_form("ptxas printed no complete figures", symbol))?;
        let binary = binaries.remove(symbol).ok_or_else(|| unknown_form("the cubin has no entry", symbol))?;
        let mut kernel = record.kernel();
        if kernel.registers != binary.registers {
            return Err(unknown_form("the log and the cubin give different registers", symbol));
        }
        let reach = module.reach(entry);
        // Otherwise ptxas compiled a copy of each callee into the kernel.
        let are_callees_apart =
            record.separate_functions || binary.doubt.is_some() || reach.unbounded_stack || shares_functions;
        let frame = |(_, callee): &(usize, &str)| {
            let cloned = record.following.iter().find(|(name, _)| name == callee).map(|(_, frame)| *frame);
            if cloned.is_none() && are_callees_apart { log.functions.get(*callee).copied() } else { cloned }
        };
        set_callees(&mut kernel, Some(reach.callees.iter().filter_map(frame).collect()));
        kernels.push(Figures {
            barriers: kernel.barriers.or(binary.barriers),
            constant: binary.constant,
            module_constant: binary.module_constant,
            launch_bounds: bounds(entry.bounds, &binary, options),
            required_block: binary.required_block,
            cluster: binary.cluster,
            digest: binary.digest.clone(),
            spill_instructions: binary.spill_instructions,
            uses_dynamic_shared: Some(reach.uses_dynamic_shared),
            unbounded_stack: reach.unbounded_stack
                || binary.unbounded_stack
                || log.remarks.get(symbol).is_some_and(|remarks| remarks.unbounded_stack),
            doubt: module.debug.then_some(Doubt::DebugBuild).or(binary.doubt),
            ..entry.describe(&reach, kernel)
        });
    }
    match binaries.keys().next() {
        Some(extra) => Err(unknown_form("the PTX shows no entry", extra)),
        None => Ok(kernels),
    }
}

/// One module that went into a device link.
pub struct LinkInput<'a> {
    pub ptx: &'a Ptx,
    /// What ptxas said before the link; nothing under link-time optimization.
    pub kernels: &'a [Figures],
    pub functions: Option<&'a BTreeMap<String, Frame>>,
}

/// The kernels of each input as the link left them. The linker drops those that no host code uses.
pub fn of_link(log: &Log, cubin: &[u8], inputs: &[LinkInput<'_>]) -> Result<Vec<Vec<Figures>>, String> {
    let (binaries, optimized) = (by_symbol(cubin::parse(cubin)?.kernels), records(log));
    let graphs: Vec<&CallGraph> = inputs.iter().map(|input| &input.ptx.graph).collect();
    let mut linked = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let compiled: HashMap<&str, &Figures> =
            input.kernels.iter().map(|kernel| (kernel.symbol.as_str(), kernel)).collect();
        let kernel = |entry: &Entry| {
            let symbol = entry.symbol.as_str();
            let (binary, reach) = (binaries.get(symbol)?, reach(&graphs, index, symbol));
            let before_link = || compiled.get(symbol).copied().cloned().unwrap_or_default();
            let mut own = optimized.get(symbol).map_or_else(before_link, |record| record.kernel());
            let unbounded_stack = binary.unbounded_stack || reach.unbounded_stack;
            if unbounded_stack || optimized.get(symbol).is_none_or(|record| record.separate_functions) {
                let frame = |(module, callee): &(usize, &str)| {
                    inputs[*module].functions.unwrap_or(&log.functions).get(*callee).copied()
                };
                let are_known = own.spill_stores.is_some() && !input.ptx.names_only;
                let callees = are_known.then(|| reach.callees.iter().filter_map(frame).collect());
                set_callees(&mut own, callees);
            }
            let by_ptx = (!input.ptx.names_only).then_some(reach.uses_dynamic_shared);
            Some(Figures {
                spill_stores: own.spill_stores,
                spill_loads: own.spill_loads,
                callee_spill_stores: own.callee_spill_stores,
                callee_spill_loads: own.callee_spill_loads,
                compiler_notes: own.compiler_notes,
                launch_bounds: bounds(own.launch_bounds.or(entry.bounds), binary, &[]),
                uses_dynamic_shared: by_ptx.or(binary.uses_dynamic_shared),
                unbounded_stack,
                may_hide_stack: input.ptx.names_only,
                ..entry.describe(&reach, binary.clone())
            })
        };
        linked.push(input.ptx.entries.iter().filter_map(kernel).collect());
    }
    Ok(linked)
}
