//! What the compiler writes in several instructions: divisions, compare-and-swap loops and libraries' slow paths.

use std::collections::{BTreeMap, BTreeSet};

use super::kind::Kind;
use super::operands::{Operand, Sign, per_thread};
use super::uses::Program;

/// Above this, `sinf` and its relatives reduce their argument with a table, in local memory and FP64.
const TRIG_LIMIT: &str = " 105615,";
const TRIG_ROUTINE: &str = "trig_reduction_slowpath";
/// Idioms are short, so a result is followed through no more instructions than this.
const MOST_STEPS: usize = 64;

/// A routine that ptxas adds, or the rare path of one. Its call counts, and its body does not.
pub fn is_library(function: &str) -> bool {
    function.contains("__cuda_sm") || function.contains(TRIG_ROUTINE)
}

#[derive(Default)]
pub struct Idioms {
    /// The instructions that count otherwise than their opcode says, or not at all.
    pub kinds: BTreeMap<usize, Option<Kind>>,
    /// The blocks of libraries' slow paths.
    pub rare: BTreeSet<usize>,
}

impl Idioms {
    /// `instructions` are those of the user's functions.
    pub fn find(program: &Program<'_, '_>, instructions: impl Iterator<Item = usize>) -> Self {
        let mut idioms = Self::default();
        for index in instructions {
            let instruction = program.at(index);
            match per_thread(instruction.operation) {
                "CALL" if instruction.is_call() => idioms.add_call(program, index),
                "I2F" if instruction.has("RP") => idioms.add_division(program, index),
                "FSETP" if instruction.operands.contains(TRIG_LIMIT) => idioms.add_slow_path(program, index),
                "ATOM" | "ATOMG" | "ATOMS" if instruction.opcode.contains(".CAS") && retries(program, index) => {
                    idioms.kinds.insert(index, Some(Kind::CasLoop));
                }
                _ => {}
            }
        }
        idioms
    }

    fn add_call(&mut self, program: &Program<'_, '_>, index: usize) {
        let kind = match program.callee(index) {
            Some(routine) if routine.contains(TRIG_ROUTINE) => {
                self.rare.insert(program.flow.block_of[index]);
                Some(Kind::SlowPath)
            }
            Some(routine) if is_library(routine) => division_in(routine),
            _ => Some(Kind::Call),
        };
        self.kinds.insert(index, kind);
    }

    /// A reciprocal is estimated in floating point and refined by one wide multiply. Another gives each quotient, which
    /// may be in a loop that the reciprocal was hoisted from.
    fn add_division(&mut self, program: &Program<'_, '_>, start: usize) {
        let operation = |index: usize| per_thread(program.at(index).operation);
        let multiplies = |index: usize| {
            operation(index) == "IMAD" && program.at(index).modifiers().any(|own| own == "HI" || own == "WIDE")
        };
        let moves = |index: usize| matches!(operation(index), "MOV" | "R2UR") || program.at(index).has("MOV");
        if !program.readers(start).iter().any(|index| program.at(*index).opcode == "MUFU.RCP") {
            return;
        }
        let estimate = reached(program, [start], |index| !multiplies(index));
        let refined = reached(program, estimate.iter().copied().filter(|index| multiplies(*index)), moves);
        let mut quotients = BTreeSet::from_iter(refined.into_iter().filter(|index| multiplies(*index)));
        quotients.retain(|index| !estimate.contains(index));
        let converts = |index: &usize| matches!(operation(*index), "MUFU" | "F2I");
        self.kinds.extend(estimate.into_iter().filter(converts).chain([start]).map(|index| (index, None)));
        if quotients.is_empty() {
            quotients.insert(start);
        }
        let kind = if program.at(start).opcode.contains("64") { Kind::Division64 } else { Kind::Division32 };
        self.kinds.extend(quotients.into_iter().map(|index| (index, (!is_shortcut(program, index)).then_some(kind))));
    }

    fn add_slow_path(&mut self, program: &Program<'_, '_>, test: usize) {
        let is_true_if_huge = program.at(test).modifiers().any(|own| own.starts_with('G'));
        for branch in program.readers(test).into_iter().filter(|index| program.at(*index).operation == "BRA") {
            let block = &program.flow.blocks[program.flow.block_of[branch]];
            let Some(Operand::Predicate(_, sign)) = program.at(branch).guard.map(Operand::parse) else { continue };
            let side =
                if is_true_if_huge == (sign == Sign::Plain) { block.targets.first().copied() } else { block.next };
            if let Some(first) = side.filter(|side| program.flow.blocks[*side].predecessors.len() == 1) {
                self.rare.extend(program.flow.dominated_by(first));
                self.kinds.insert(branch, Some(Kind::SlowPath));
            }
        }
    }
}

/// From the name of a library's routine, such as `__cuda_sm20_rem_u64`.
fn division_in(routine: &str) -> Option<Kind> {
    let has_any = |words: &[&str]| words.iter().any(|word| routine.contains(word));
    if !has_any(&["_div", "_rem", "rcp"]) {
        None
    } else if has_any(&["_s64", "_u64"]) {
        Some(Kind::Division64)
    } else if has_any(&["_s16", "_u16", "_s32", "_u32"]) {
        Some(Kind::Division32)
    } else {
        Some(Kind::FloatDivision)
    }
}

/// A 64-bit division has a 32-bit one beside its call, for small operands.
fn is_shortcut(program: &Program<'_, '_>, index: usize) -> bool {
    let (flow, own) = (&program.flow, program.flow.block_of[index]);
    let [fork] = flow.blocks[own].predecessors[..] else { return false };
    let beside =
        flow.blocks[fork].successors().filter(|other| flow.blocks[*other].predecessors == [fork] && *other != own);
    let mut callees =
        beside.flat_map(|other| flow.blocks[other].instructions.clone()).filter_map(|at| program.callee(at));
    callees.any(|routine| is_library(routine) && division_in(routine) == Some(Kind::Division64))
}

/// Whether the result of a compare-and-swap decides if its loop goes on.
fn retries(program: &Program<'_, '_>, index: usize) -> bool {
    let flow = &program.flow;
    let Some(own) = flow.blocks[flow.block_of[index]].innermost_loop.map(|own| &flow.loops[own]) else { return false };
    let is_inside = |at: usize| own.blocks.contains(&flow.block_of[at]);
    let decides = |at: &usize| {
        let block = &flow.blocks[flow.block_of[*at]];
        let leaves = program.at(*at).operation == "EXIT" || block.successors().any(|next| !own.blocks.contains(&next));
        is_inside(*at) && block.last() == *at && matches!(program.at(*at).operation, "BRA" | "EXIT") && leaves
    };
    reached(program, [index], is_inside).iter().any(decides)
}

/// The instructions that the results of `starts` flow into, through those that `passes` accepts.
fn reached(
    program: &Program<'_, '_>,
    starts: impl IntoIterator<Item = usize>,
    passes: impl Fn(usize) -> bool,
) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    for _ in 0..MOST_STEPS {
        let Some(writer) = pending.pop() else { break };
        pending.extend(program.readers(writer).into_iter().filter(|reader| found.insert(*reader) && passes(*reader)));
    }
    found
}
