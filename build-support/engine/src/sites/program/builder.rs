//! Puts one function together from the statements that a reader finds.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::module::Module;
use super::{
    Block, CALLEE, Comparison, Exit, Function, Instruction, Mark, Operand, Operation, Phi, SymbolId, Variable, Width,
};

const ENDINGS: [&str; 4] = ["exit", "_exit", "_Exit", "quick_exit"];

pub struct Builder<'a> {
    pub module: &'a mut Module,
    function: Function,
    variables: FxHashMap<String, Variable>,
    labels: FxHashMap<String, usize>,
    /// For a variable that is nonzero just where a comparison holds.
    comparisons: FxHashMap<Variable, Comparison>,
    /// For a variable that is another, shifted left by a constant.
    shifts: FxHashMap<Variable, (Variable, i128)>,
    /// The variables that hold a property of the GPU.
    properties: BTreeSet<Variable>,
    current: usize,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a mut Module, name: &str) -> Self {
        let symbol = module.symbol(name);
        module.defined.insert(symbol);
        Self {
            module,
            function: Function { symbol, ..Function::default() },
            variables: FxHashMap::from_iter([(String::new(), CALLEE)]),
            labels: FxHashMap::default(),
            comparisons: FxHashMap::default(),
            shifts: FxHashMap::default(),
            properties: BTreeSet::new(),
            current: 0,
        }
    }

    pub fn variable(&mut self, name: &str) -> Variable {
        if let Some(known) = self.variables.get(name) {
            return *known;
        }
        let next = self.variables.len() as Variable;
        self.variables.insert(name.to_owned(), next);
        next
    }

    pub fn note_integer(&mut self, variable: Variable, width: Option<Width>) {
        self.function.integers.extend(width.map(|width| (variable, width.bits)));
    }

    pub fn temporary(&mut self) -> Variable {
        self.variable(&format!(" {}", self.variables.len()))
    }

    pub fn parameter(&mut self, name: &str) {
        let variable = self.variable(name);
        self.function.parameters.push(variable);
    }

    /// The block of that label. The first that is asked for is the entry.
    pub fn block(&mut self, label: &str) -> usize {
        if let Some(known) = self.labels.get(label) {
            return *known;
        }
        let index = self.new_block(self.function.blocks.len());
        self.labels.insert(label.to_owned(), index);
        index
    }

    fn new_block(&mut self, origin: usize) -> usize {
        self.function.blocks.push(Block { origin, ..Block::default() });
        self.function.blocks.len() - 1
    }

    pub fn enter(&mut self, label: &str) {
        self.current = self.block(label);
    }

    /// `None` before the first block.
    pub fn here(&mut self) -> Option<&mut Block> {
        self.function.blocks.get_mut(self.current)
    }

    pub fn push(&mut self, instruction: Instruction) -> Option<()> {
        if let Instruction::Compare { result, comparison } = instruction {
            self.comparisons.insert(result, self.resolved(comparison));
        }
        self.here()?.instructions.push(instruction);
        Some(())
    }

    /// Compilers turn a choice between 0 and a power of two into arithmetic on a flag or a bit. It becomes a choice again.
    pub fn compute(
        &mut self,
        result: Variable,
        operation: Operation,
        operands: Vec<Operand>,
        width: Option<Width>,
    ) -> Option<()> {
        match (operation, &operands[..]) {
            (Operation::Convert, &[Operand::Variable(flag)]) if self.function.integers.get(&flag) == Some(&1) => {
                return self.zero_or(1, result, flag);
            }
            (Operation::Convert, [Operand::Variable(source)]) if self.properties.contains(source) => {
                self.properties.insert(result);
            }
            (Operation::And, &[Operand::Variable(source), Operand::Number(mask @ 1..)]) if mask.count_ones() == 1 => {
                let (whole, shift) = self.shifts.get(&source).copied().unwrap_or((source, 0));
                if let Ok(position @ 0..31) = u32::try_from(i128::from(mask.ilog2()) - shift) {
                    let bit = self.variable(&format!("bit {position} of {whole}"));
                    let operands = vec![Operand::Variable(whole), Operand::Number(1 << position)];
                    self.push(Instruction::Compute { result: bit, operation, operands, width })?;
                    return self.zero_or(mask, result, bit);
                }
            }
            (Operation::ShiftLeft, &[Operand::Variable(source), Operand::Number(shift @ 0..64)]) => {
                self.shifts.insert(result, (source, shift));
            }
            _ => {}
        }
        self.push(Instruction::Compute { result, operation, operands, width })
    }

    /// The result is `number` where `test` is nonzero.
    fn zero_or(&mut self, number: i128, result: Variable, test: Variable) -> Option<()> {
        let comparison = self.resolved(Comparison::is_nonzero(Operand::Variable(test)));
        self.comparisons.insert(result, comparison);
        self.select(result, comparison, [number, 0].map(Operand::Number))
    }

    /// `place` is the address as the compiler spells it. Programs print the GPU's name, which the optimizer takes for a
    /// change of all its properties. So a place that is given one becomes a variable.
    pub fn store(&mut self, place: &str, address: Vec<Operand>, values: Vec<Operand>) -> Option<()> {
        let name = format!("at {place}");
        let is_property = matches!(values[..], [Operand::Variable(value)] if self.properties.contains(&value));
        if is_property && !self.variables.contains_key(&name) {
            // On a path that passes this by, it comes from out of sight.
            let unknown = Instruction::Load { result: self.variable(&name), address: vec![Operand::Unknown] };
            self.function.blocks.first_mut()?.instructions.insert(0, unknown);
        }
        if let Some(&result) = self.variables.get(&name) {
            self.compute(result, Operation::Copy, values.clone(), None)?;
        }
        self.push(Instruction::Store { address, values })
    }

    pub fn load(&mut self, result: Variable, place: &str, address: Vec<Operand>) -> Option<()> {
        match self.variables.get(&format!("at {place}")) {
            Some(&held) => self.compute(result, Operation::Copy, vec![Operand::Variable(held)], None),
            None => self.push(Instruction::Load { result, address }),
        }
    }

    /// An `asm` statement: one of the prelude's by its text, or else the user's.
    pub fn assembly(&mut self, text: &str, result: Option<Variable>, mut operands: Vec<Operand>) -> Option<()> {
        let mark = match text {
            "nvocc-launch" => Mark::Launch,
            "nvocc-set" => Mark::Set,
            "nvocc-ask" => Mark::Ask,
            "nvocc-property" => {
                self.properties.extend(result);
                Mark::Ask
            }
            _ => return self.push(Instruction::Call { result, callee: Operand::Unknown, arguments: operands }),
        };
        if mark == Mark::Launch && operands.get(1) == Some(&Operand::Number(0)) {
            operands[1] = Operand::Variable(CALLEE);
        }
        self.push(Instruction::Mark { mark, result, operands })
    }

    /// A test of a flag is the comparison that made the flag.
    fn resolved(&self, comparison: Comparison) -> Comparison {
        let is_of_a_flag = !comparison.is_less && comparison.right == Operand::Number(0);
        match comparison.left.variable().and_then(|flag| self.comparisons.get(&flag)) {
            Some(made) if is_of_a_flag => Comparison { is_negated: made.is_negated == comparison.is_negated, ..*made },
            _ => comparison,
        }
    }

    pub fn branch(&mut self, comparison: Comparison, then: usize, otherwise: usize) -> Option<()> {
        let comparison = self.resolved(comparison);
        self.here()?.exit = Exit::Branch { comparison, memory: None, then, otherwise };
        Some(())
    }

    /// A choice between two values is two paths, as it is with `if`.
    pub fn select(&mut self, result: Variable, comparison: Comparison, values: [Operand; 2]) -> Option<()> {
        let origin = self.here()?.origin;
        let rest = self.new_block(origin);
        let arms = [0, 1].map(|_| self.new_block(self.function.blocks.len()));
        arms.iter().for_each(|arm| self.function.blocks[*arm].exit = Exit::Jump(rest));
        self.branch(comparison, arms[0], arms[1])?;
        self.current = rest;
        self.here()?.phis.push(Phi { result, incoming: arms.into_iter().zip(values).collect() });
        Some(())
    }

    /// Each case is a range of values and a block.
    pub fn switch(&mut self, value: Operand, cases: &[(i128, i128, usize)], default: usize) -> Option<()> {
        let origin = self.here()?.origin;
        for &(first, last, target) in cases {
            let next = self.new_block(origin);
            if first == last {
                self.branch(Comparison::new("eq", value, Operand::Number(first))?, target, next)?;
            } else {
                let past_first = self.new_block(origin);
                self.branch(Comparison::new("ge", value, Operand::Number(first))?, past_first, next)?;
                self.current = past_first;
                self.branch(Comparison::new("le", value, Operand::Number(last))?, target, next)?;
            }
            self.current = next;
        }
        self.here()?.exit = Exit::Jump(default);
        Some(())
    }

    pub fn finish(mut self) {
        let mut blocks = std::mem::take(&mut self.function.blocks);
        let plain = |comparison: Comparison| Comparison { is_negated: false, ..comparison };
        let mut counts: FxHashMap<Comparison, usize> = FxHashMap::default();
        for block in &blocks {
            if let Exit::Branch { comparison, .. } = block.exit {
                *counts.entry(plain(comparison)).or_default() += 1;
            }
        }
        let mut memories = FxHashMap::default();
        for block in &mut blocks {
            let is_ending = |callee: &SymbolId| ENDINGS.contains(&self.module.names[*callee as usize].as_str());
            match (&mut block.exit, block.instructions.last()) {
                (Exit::Fail, Some(Instruction::Call { callee: Operand::Symbol(callee), .. })) if is_ending(callee) => {
                    block.exit = Exit::End;
                }
                (Exit::Branch { comparison, memory, .. }, _) if counts[&plain(*comparison)] > 1 => {
                    let is_known = comparison.left != Operand::Unknown && comparison.right != Operand::Unknown;
                    *memory = is_known.then(|| *memories.entry(plain(*comparison)).or_insert_with(|| self.temporary()));
                }
                _ => {}
            }
        }
        if !blocks.is_empty() {
            self.module.functions.push(Function { blocks, ..self.function });
        }
    }
}
