//! Which of a function's memory may hold what some code knows of the GPU.
//!
//! A global may, and so may whatever a function out of sight has been given. What only the arguments and the
//! standard library fill is the program's input.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Function, Instruction, Kind, Mark, Operand, Symbol, Variable};

/// The variables that hold such a value, or point to one.
pub fn of(function: &Function, symbols: &[Symbol]) -> BTreeSet<Variable> {
    // What each pointer was made from.
    let mut bases: FxHashMap<Variable, Vec<Operand>> = FxHashMap::default();
    // Each with the variables that it reaches: as their value, and as what they point to.
    let mut flows: FxHashMap<Variable, Vec<Sink>> = FxHashMap::default();
    let mut pending = Vec::new();
    let mut flow = |sources: &[Operand], sinks: &[Sink]| {
        for source in sources.iter().filter_map(|source| source.variable()) {
            flows.entry(source).or_default().extend(sinks);
        }
    };
    let pointees = |operands: &[Operand]| {
        let variables = operands.iter().filter_map(|own| own.variable());
        Vec::from_iter(variables.filter(|own| !function.integers.contains_key(own)).map(Sink::Pointee))
    };

    for phi in function.blocks.iter().flat_map(|block| &block.phis) {
        let incoming: Vec<Operand> = phi.incoming.iter().map(|(_, operand)| *operand).collect();
        flow(&incoming, &[Sink::Value(phi.result)]);
        bases.insert(phi.result, incoming);
    }
    for instruction in function.instructions() {
        let result = Vec::from_iter(instruction.result().map(Sink::Value));
        match instruction {
            Instruction::Compute { result: pointer, operands, .. } => {
                flow(operands, &result);
                bases.insert(*pointer, operands.clone());
            }
            Instruction::Load { address, .. } if is_global(address) => pending.extend(result),
            Instruction::Store { address, values } if values.iter().any(|value| value.symbol().is_some()) => {
                pending.extend(pointees(address));
            }
            Instruction::Store { address, values } => flow(values, &pointees(address)),
            Instruction::Mark { mark: Mark::Launch, .. } => {}
            Instruction::Mark { .. } => pending.extend(result),
            Instruction::Call { callee, arguments, .. } => match callee.symbol().map(|id| &symbols[id as usize]) {
                Some(Symbol { kind: Kind::Kernel | Kind::Runtime, .. }) => {}
                Some(Symbol { kind: Kind::Library, name }) if name.contains("memcpy") || name.contains("memmove") => {
                    let (target, source) = arguments.split_at(arguments.len().min(1));
                    flow(source, &pointees(target));
                    if source.iter().any(|own| own.symbol().is_some()) {
                        pending.extend(pointees(target));
                    }
                }
                Some(Symbol { kind: Kind::Library, .. }) => flow(arguments, &result),
                _ => pending.extend(result.into_iter().chain(pointees(arguments))),
            },
            Instruction::Load { .. } | Instruction::Compare { .. } => flow(&instruction.operands(), &result),
        }
    }

    let mut exposed = BTreeSet::new();
    let mut written = BTreeSet::new();
    while let Some(sink) = pending.pop() {
        let (Sink::Value(variable) | Sink::Pointee(variable)) = sink;
        if exposed.insert(variable) {
            pending.extend(flows.get(&variable).into_iter().flatten());
        }
        if matches!(sink, Sink::Pointee(_)) && written.insert(variable) {
            pending.extend(pointees(bases.get(&variable).map_or(&[], Vec::as_slice)));
        }
    }
    exposed
}

/// Whether the address is that of a global, or of nothing that we know.
pub fn is_global(address: &[Operand]) -> bool {
    address.iter().any(|part| part.symbol().is_some()) || address.iter().all(|part| part.variable().is_none())
}

#[derive(Clone, Copy)]
enum Sink {
    Value(Variable),
    Pointee(Variable),
}
