//! Basic blocks, dominators and loops. A branch backwards is no loop unless its target dominates it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Reversed, Walker};

use super::listing::{Code, Instruction};

pub struct Flow {
    pub blocks: Vec<Block>,
    /// For each instruction.
    pub block_of: Vec<usize>,
    /// The blocks that can run, each after its dominators.
    pub order: Vec<usize>,
    /// Each after those around it.
    pub loops: Vec<Loop>,
    /// The blocks, then a node that leads to the start of each function, and one that each end leads to.
    graph: DiGraph<(), ()>,
    dominators: Dominators<NodeIndex>,
}

#[derive(Default)]
pub struct Block {
    pub instructions: Range<usize>,
    /// Where its last instruction jumps.
    pub targets: Vec<usize>,
    /// Where it goes on otherwise.
    pub next: Option<usize>,
    pub predecessors: Vec<usize>,
    pub innermost_loop: Option<usize>,
}

pub struct Loop {
    pub header: usize,
    /// The last of the blocks that jump back.
    pub latch: usize,
    pub blocks: BTreeSet<usize>,
    pub parent: Option<usize>,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> + '_ {
        self.targets.iter().copied().chain(self.next)
    }

    pub fn last(&self) -> usize {
        self.instructions.end - 1
    }
}

fn ends_function(instruction: &Instruction<'_>) -> bool {
    matches!(instruction.operation, "EXIT" | "RET" | "KILL") || instruction.opcode == "BPT.TRAP"
}

/// The instructions that it may jump to, and whether it may go on instead. `None` for one that only goes on.
fn jump(instruction: &Instruction<'_>, labels: &HashMap<&str, usize>) -> Option<(Vec<usize>, bool)> {
    let is_guarded = instruction.guard.is_some();
    let named = || Vec::from_iter(instruction.label().and_then(|label| labels.get(label).copied()));
    match instruction.operation {
        _ if ends_function(instruction) => Some((Vec::new(), is_guarded || instruction.operands.contains('P'))),
        // These choose between a shuffle or barrier and its copy for a warp that has come apart.
        "BRA" if instruction.has("DIV") => None,
        "BRA" if instruction.has("CONV") => Some((named(), is_guarded)),
        "BRA" | "JMP" => Some((named(), is_guarded || instruction.operands.contains(','))),
        "CALL" if !instruction.is_call() => Some((named(), is_guarded || instruction.operands.contains(','))),
        _ if instruction.is_indirect_branch() => {
            let listed = instruction.table.split(',').filter_map(|label| labels.get(label.trim()));
            let targets: BTreeSet<usize> = if instruction.table.is_empty() {
                labels.values().copied().collect()
            } else {
                listed.copied().collect()
            };
            Some((Vec::from_iter(targets), is_guarded))
        }
        _ => None,
    }
}

impl Flow {
    /// `code` has at least one instruction.
    pub fn of(code: &Code<'_>) -> Self {
        let labels = HashMap::from_iter(code.labels.iter().copied());
        let length = code.instructions.len();
        let jumps = code.instructions.iter().enumerate().filter_map(|(at, own)| Some((at, jump(own, &labels)?)));
        let jumps: BTreeMap<usize, (Vec<usize>, bool)> = jumps.collect();
        let entries: BTreeSet<usize> = code.functions().map(|(_, at)| at).chain([0]).collect();
        let mut starts = entries.clone();
        starts.extend(jumps.iter().flat_map(|(at, (targets, _))| targets.iter().copied().chain([at + 1])));
        starts.insert(length);

        let mut blocks = Vec::new();
        let mut block_of = Vec::new();
        for (start, end) in starts.iter().zip(starts.iter().skip(1)) {
            block_of.resize(*end, blocks.len());
            blocks.push(Block { instructions: *start..*end, ..Block::default() });
        }
        let (root, end) = (blocks.len(), blocks.len() + 1);
        let mut edges = Vec::from_iter(entries.iter().map(|at| (root, block_of[*at])));
        for (index, block) in blocks.iter_mut().enumerate() {
            let (targets, goes_on) = jumps.get(&block.last()).map_or((&[][..], true), |(own, goes_on)| (own, *goes_on));
            let next = block.instructions.end;
            block.targets = targets.iter().map(|at| block_of[*at]).collect();
            block.next = (goes_on && next < length && !entries.contains(&next)).then_some(index + 1);
            edges.extend(block.successors().map(|successor| (index, successor)));
            if ends_function(&code.instructions[block.last()]) || block.successors().next().is_none() {
                edges.push((index, end));
            }
        }
        let mut graph = DiGraph::from_edges(edges.iter().map(|(from, to)| (*from as u32, *to as u32)));
        while graph.node_count() <= end {
            graph.add_node(());
        }
        let mut order =
            Vec::from_iter(DfsPostOrder::new(&graph, NodeIndex::new(root)).iter(&graph).map(NodeIndex::index));
        order.retain(|block| *block < root);
        order.reverse();
        for &from in &order {
            Vec::from_iter(blocks[from].successors()).into_iter().for_each(|to| blocks[to].predecessors.push(from));
        }
        let dominators = simple_fast(&graph, NodeIndex::new(root));
        let mut flow = Self { blocks, block_of, order, loops: Vec::new(), graph, dominators };
        flow.find_loops();
        flow
    }

    /// The block itself, and then outwards.
    fn dominators_of(&self, block: usize) -> impl Iterator<Item = usize> + '_ {
        self.dominators.dominators(NodeIndex::new(block)).into_iter().flatten().map(NodeIndex::index)
    }

    fn dominates(&self, first: usize, later: usize) -> bool {
        self.dominators_of(later).any(|own| own == first)
    }

    /// The blocks that are reached only through this one, and itself.
    pub fn dominated_by(&self, first: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending = vec![first];
        while let Some(block) = pending.pop() {
            if self.dominates(first, block) && found.insert(block) {
                pending.extend(self.blocks[block].successors());
            }
        }
        found
    }

    fn find_loops(&mut self) {
        let mut is_past = vec![false; self.blocks.len()];
        for &header in &self.order {
            let predecessors = self.blocks[header].predecessors.iter().copied();
            let latches: Vec<usize> =
                predecessors.filter(|own| !is_past[*own] && self.dominates(header, *own)).collect();
            is_past[header] = true;
            let Some(&latch) = latches.iter().max() else { continue };
            let mut blocks = BTreeSet::from([header]);
            let mut pending = latches;
            while let Some(block) = pending.pop() {
                if blocks.insert(block) {
                    pending.extend(&self.blocks[block].predecessors);
                }
            }
            let parent = self.blocks[header].innermost_loop;
            blocks.iter().for_each(|block| self.blocks[*block].innermost_loop = Some(self.loops.len()));
            self.loops.push(Loop { header, latch, blocks, parent });
        }
    }

    /// For each block, an earlier one that exactly the same threads run, in the same turn of the same loop.
    pub fn equivalents(&self) -> Vec<Option<usize>> {
        let after = simple_fast(Reversed(&self.graph), NodeIndex::new(self.blocks.len() + 1));
        let mut equivalents = vec![None; self.blocks.len()];
        for &first in &self.order {
            let later = after.strict_dominators(NodeIndex::new(first)).into_iter().flatten().map(NodeIndex::index);
            let own_loop = self.blocks[first].innermost_loop;
            let mut later =
                later.filter(|block| self.blocks.get(*block).is_some_and(|own| own.innermost_loop == own_loop));
            if let Some(equivalent) = later.next().filter(|equivalent| self.dominates(first, *equivalent)) {
                equivalents[equivalent] = Some(first);
            }
        }
        equivalents
    }
}
