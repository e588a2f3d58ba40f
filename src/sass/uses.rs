//! Which registers an instruction changes, and which instructions read its result.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use super::flow::Flow;
use super::listing::{Code, Instruction};
use super::operands::{ALL_REGISTERS, Operand, Operands, Register};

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
        instruction.label().filter(|_| instruction.is_call() && instruction.operands.starts_with('`'))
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

    /// The instructions that may read what this one writes, as an operand or as their guard.
    pub fn readers(&self, writer: usize) -> BTreeSet<usize> {
        let mut readers = BTreeSet::new();
        for register in self.operands(writer).written() {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![(self.flow.block_of[writer], writer + 1)]);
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
