//! The shape of a function's control flow, which is the same on every walk.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::sites::program::{
    CALLEE, Exit, Function, Instruction, Kind, Mark, Operand, Operation, Program, Variable, Width,
};

/// A variable that is another in a different type.
type Conversion = (Variable, Width);

pub struct Graph {
    /// The position of each block in reverse postorder. An edge that does not raise it closes a loop.
    pub order: Vec<usize>,
    /// The blocks from which the function can return.
    pub returns: Vec<bool>,
    /// Those from which it can return or call `exit`. From any other, the program fails.
    pub survives: Vec<bool>,
    /// For each block, the nearest that every path to a return passes.
    pub rejoins: Vec<Option<usize>>,
    /// For each block, the variables that are read later, after its phis.
    pub live: Vec<FxHashSet<Variable>>,
    /// The variables that a launch or an attribute is computed from. Paths that differ in one are kept apart.
    pub figures: FxHashSet<Variable>,
    /// For each variable, the figures that are converted from it.
    pub conversions: FxHashMap<Variable, Vec<Conversion>>,
}

impl Graph {
    pub fn of(function: &Function, program: &Program) -> Self {
        let blocks = &function.blocks;
        let plain: Vec<Vec<usize>> = blocks.iter().map(|block| block.successors()).collect();
        let all: Vec<Vec<usize>> =
            plain.iter().zip(blocks).map(|(own, block)| own.iter().copied().chain(block.handler).collect()).collect();
        let ending =
            |is_end: fn(&Exit) -> bool| Vec::from_iter((0..blocks.len()).filter(|index| is_end(&blocks[*index].exit)));
        let returning = ending(|exit| matches!(exit, Exit::Return(_)));
        let predecessors = reversed(&all);
        let leads_to = |ends: &[usize]| {
            let mut found = vec![false; blocks.len()];
            postorder(&predecessors, ends).into_iter().for_each(|block| found[block] = true);
            found
        };
        let mut order = vec![usize::MAX; blocks.len()];
        for (position, block) in postorder(&all, &[0]).into_iter().rev().enumerate() {
            order[block] = position;
        }
        let figures = figures(function, program);
        Self {
            conversions: conversions(function, &figures),
            order,
            returns: leads_to(&returning),
            survives: leads_to(&ending(|exit| matches!(exit, Exit::Return(_) | Exit::End))),
            rejoins: post_dominators(&plain, &returning),
            live: liveness(function, &predecessors),
            figures,
        }
    }

    /// Whether every path from `earlier` to a return passes `later`.
    pub fn always_follows(&self, later: usize, earlier: usize) -> bool {
        std::iter::successors(self.rejoins[earlier], |block| self.rejoins[*block]).any(|block| block == later)
    }
}

fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|to| reversed[*to].push(from));
    }
    reversed
}

/// Of what the starts lead to.
fn postorder(edges: &[Vec<usize>], starts: &[usize]) -> Vec<usize> {
    let mut done = Vec::new();
    let mut seen = vec![false; edges.len()];
    let mut pending: Vec<(usize, bool)> = starts.iter().map(|start| (*start, false)).collect();
    while let Some((node, is_leaving)) = pending.pop() {
        if is_leaving {
            done.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            pending.extend(edges[node].iter().map(|next| (*next, false)));
        }
    }
    done
}

/// By the iteration of Cooper, Harvey and Kennedy, on the reversed graph with one exit added.
fn post_dominators(successors: &[Vec<usize>], returning: &[usize]) -> Vec<Option<usize>> {
    let exit = successors.len();
    let mut successors = successors.to_vec();
    returning.iter().for_each(|block| successors[*block].push(exit));
    successors.push(Vec::new());
    let nodes = postorder(&reversed(&successors), &[exit]);
    let mut rank = vec![0; successors.len()];
    nodes.iter().enumerate().for_each(|(position, node)| rank[*node] = position);

    let mut nearest = vec![None; successors.len()];
    nearest[exit] = Some(exit);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &node in nodes.iter().rev().skip(1) {
            let common = |mut one: usize, mut other: usize| {
                while one != other {
                    let lower = if rank[one] < rank[other] { &mut one } else { &mut other };
                    *lower = nearest[*lower].unwrap_or(exit);
                }
                one
            };
            let found = successors[node].iter().copied().filter(|next| nearest[*next].is_some()).reduce(common);
            has_changed |= std::mem::replace(&mut nearest[node], found) != found;
        }
    }
    nearest[..exit].iter().map(|block| block.filter(|block| *block != exit)).collect()
}

fn liveness(function: &Function, predecessors: &[Vec<usize>]) -> Vec<FxHashSet<Variable>> {
    let mut live = vec![FxHashSet::default(); function.blocks.len()];
    // What a block's instructions define, which leaves out its phis.
    let mut defined = Vec::new();
    // Each variable that is read at the end of a block.
    let mut pending: Vec<(usize, Variable)> = Vec::new();
    let mut at_start: Vec<(usize, Variable)> = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        let mut own = FxHashSet::default();
        for instruction in &block.instructions {
            let read = instruction.operands().into_iter().filter_map(Operand::variable);
            at_start.extend(read.filter(|variable| !own.contains(variable)).map(|variable| (index, variable)));
            own.extend(instruction.result());
            own.extend(matches!(instruction, Instruction::Call { .. }).then_some(CALLEE));
        }
        defined.push(own);
        pending.extend(block.exit.operands().into_iter().filter_map(Operand::variable).map(|read| (index, read)));
        for (origin, operand) in block.phis.iter().flat_map(|phi| &phi.incoming) {
            let sources = predecessors[index].iter().filter(|before| function.blocks[**before].origin == *origin);
            pending.extend(sources.filter_map(|before| Some((*before, operand.variable()?))));
        }
    }
    loop {
        at_start.extend(pending.drain(..).filter(|(block, variable)| !defined[*block].contains(variable)));
        let Some((block, variable)) = at_start.pop() else { return live };
        if live[block].insert(variable) && !function.blocks[block].phis.iter().any(|phi| phi.result == variable) {
            pending.extend(predecessors[block].iter().map(|before| (*before, variable)));
        }
    }
}

fn figures(function: &Function, program: &Program) -> FxHashSet<Variable> {
    let mut sources: FxHashMap<Variable, BTreeSet<Variable>> = FxHashMap::default();
    let mut link = |result: Variable, operands: &mut dyn Iterator<Item = Operand>| {
        sources.entry(result).or_default().extend(operands.filter_map(Operand::variable));
    };
    let mut wanted: Vec<Operand> = Vec::new();
    for phi in function.blocks.iter().flat_map(|block| &block.phis) {
        link(phi.result, &mut phi.incoming.iter().map(|(_, operand)| *operand));
    }
    for instruction in function.instructions() {
        match instruction {
            Instruction::Mark { mark: Mark::Launch | Mark::Set, operands, .. } => wanted.extend(operands),
            Instruction::Call { callee, arguments, .. } => {
                wanted.push(*callee);
                if callee.symbol().is_some_and(|callee| matches!(program.kind(callee), Kind::Followed(_))) {
                    wanted.extend(arguments);
                }
            }
            Instruction::Load { .. } | Instruction::Store { .. } => {}
            other => other.result().into_iter().for_each(|result| link(result, &mut other.operands().into_iter())),
        }
    }
    let mut found = FxHashSet::default();
    let mut pending = Vec::from_iter(wanted.into_iter().filter_map(Operand::variable));
    while let Some(variable) = pending.pop() {
        if found.insert(variable) {
            pending.extend(sources.get(&variable).into_iter().flatten());
        }
    }
    found
}

fn conversions(function: &Function, figures: &FxHashSet<Variable>) -> FxHashMap<Variable, Vec<Conversion>> {
    let mut found: FxHashMap<Variable, Vec<Conversion>> = FxHashMap::default();
    for instruction in function.instructions() {
        if let Instruction::Compute { result, operation: Operation::Convert, operands, width: Some(width) } =
            instruction
            && let [Operand::Variable(source)] = operands[..]
        {
            found.entry(source).or_default().push((*result, *width));
        }
    }
    // `(int) n` also tells what `(unsigned) n` is.
    for siblings in Vec::from_iter(found.values().cloned()) {
        for (variable, width) in &siblings {
            let told = siblings.iter().filter(|(other, own)| other != variable && own.bits <= width.bits);
            found.entry(*variable).or_default().extend(told);
        }
    }
    found.values_mut().for_each(|told| told.retain(|(variable, _)| figures.contains(variable)));
    found
}
