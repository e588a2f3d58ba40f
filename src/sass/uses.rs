//! Which registers an instruction changes, and which instructions read its result.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use super::flow::Flow;
use super::listing::{Code, Instruction};
use super::operands::{ALL_REGISTERS, Operand, Operands, Register};

/// Idioms are short, so a result is followed through no more instructions than this.
const MOST_STEPS: usize = 64;

pub struct Program<'c, 'a> {
    pub code: &'c Code<'a>,
    pub flow: Flow,
    /// Few instructions are ever asked for theirs.
    operands: Vec<OnceCell<Operands<'a>>>,
    /// Each function's instructions, and the registers that they write.
    functions: HashMap<&'a str, (std::ops::Range<usize>, OnceCell<Vec<Register>>)>,
}

impl<'c, 'a> Program<'c, 'a> {
    pub fn of(code: &'c Code<'a>) -> Self {
        let ends = code.functions().skip(1).map(|(_, start)| start).chain([code.instructions.len()]);
        let functions = code.functions().zip(ends).map(|((name, start), end)| (name, (start..end, OnceCell::new())));
        let operands = code.instructions.iter().map(|_| OnceCell::new()).collect();
        Self { code, flow: Flow::of(code), operands, functions: functions.collect() }
    }

    pub fn at(&self, index: usize) -> &'c Instruction<'a> {
        &self.code.instructions[index]
    }

    pub fn operands(&self, index: usize) -> &Operands<'a> {
        self.operands[index].get_or_init(|| Operands::of(self.at(index)))
    }

    /// The function that a call names. An indirect call names its own, as the base of its address.
    pub fn callee(&self, index: usize) -> Option<&'a str> {
        let instruction = self.at(index);
        if instruction.is_call() && instruction.operands.starts_with('`') { instruction.label() } else { None }
    }

    pub fn written(&self, index: usize) -> Vec<Register> {
        if !self.at(index).is_call() {
            return self.operands(index).written().collect();
        }
        match self.callee(index).and_then(|name| self.functions.get(name)) {
            Some((body, written)) if !body.clone().any(|own| self.at(own).is_call()) => {
                let find = || BTreeSet::from_iter(body.clone().flat_map(|own| self.operands(own).written()));
                written.get_or_init(|| Vec::from_iter(find())).clone()
            }
            _ => ALL_REGISTERS.collect(),
        }
    }

    /// The registers that a routine reads before it writes them.
    pub fn arguments(&self, routine: &str) -> BTreeSet<Register> {
        let mut arguments = BTreeSet::new();
        let mut written = BTreeSet::new();
        for index in self.functions.get(routine).map_or(0..0, |(body, _)| body.clone()) {
            let read = self.operands(index).inputs.iter().filter_map(|input| match input {
                Operand::Register(register, _) => Some(*register),
                _ => None,
            });
            arguments.extend(read.filter(|register| !written.contains(register)));
            written.extend(self.operands(index).written());
        }
        arguments
    }

    /// The instructions that may read what this one writes, as an operand or as their guard.
    pub fn readers(&self, writer: usize) -> BTreeSet<usize> {
        let mut readers = BTreeSet::new();
        for register in self.operands(writer).written() {
            let mut seen = BTreeSet::new();
            let mut pending = vec![(self.flow.block_of[writer], writer + 1)];
            while let Some((block, start)) = pending.pop() {
                let block = &self.flow.blocks[block];
                if self.follow(register, start..block.instructions.end, &mut readers) {
                    let unseen = block.successors().filter(|next| seen.insert(*next));
                    pending.extend(unseen.map(|next| (next, self.flow.blocks[next].instructions.start)));
                }
            }
        }
        readers
    }

    /// The instructions that the results of `starts` flow into, through those that `passes` accepts.
    pub fn reached(&self, starts: impl IntoIterator<Item = usize>, passes: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending = Vec::from_iter(starts);
        for _ in 0..MOST_STEPS {
            let Some(writer) = pending.pop() else { break };
            pending.extend(self.readers(writer).into_iter().filter(|reader| found.insert(*reader) && passes(*reader)));
        }
        found
    }

    /// Whether a predicate that it writes chooses to enter or to repeat a loop.
    pub fn decides_on_a_loop(&self, index: usize) -> bool {
        let flow = &self.flow;
        let is_header =
            |block: usize| flow.blocks[block].innermost_loop.is_some_and(|own| flow.loops[own].header == block);
        let leads_to_a_loop = |block: usize| is_header(block) || flow.blocks[block].successors().any(is_header);
        let tests = |at: usize| self.operands(at).outputs.first().is_some_and(Operand::is_predicate);
        self.reached([index], tests).into_iter().any(|at| {
            let block = &flow.blocks[flow.block_of[at]];
            matches!(self.at(at).operation, "BRA" | "EXIT") && block.successors().any(leads_to_a_loop)
        })
    }

    /// Whether the register keeps its value through these instructions.
    fn follow(&self, register: Register, instructions: std::ops::Range<usize>, readers: &mut BTreeSet<usize>) -> bool {
        for index in instructions {
            let (guard, operands) = (self.at(index).guard.map(Operand::parse), self.operands(index));
            if operands.reads(register) || matches!(guard, Some(Operand::Predicate(Some(own), _)) if own == register) {
                readers.insert(index);
            }
            if guard.is_none() && operands.written().any(|own| own == register) {
                return false;
            }
        }
        true
    }
}
