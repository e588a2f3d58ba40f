//! What the compiler writes in several instructions: divisions, compare-and-swap loops and libraries' slow paths.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::kind::Kind;
use super::operands::per_thread;
use super::uses::Program;

/// Above this, `sinf` and its relatives reduce their argument with a table, in local memory and FP64.
const TRIG_LIMIT: &str = " 105615";
const IN_A_SLOW_PATH: [Kind; 5] = [Kind::GlobalLoad, Kind::LocalMemory, Kind::Spill, Kind::Conversion, Kind::Fp64];
const SHORTEST_SLOW_PATH: usize = 24;
/// A division of integers takes its reciprocal down by this, so that it is never too high.
const ROUNDING: &str = "ffffffe";
const TRIG_ROUTINE: &str = "trig_reduction_slowpath";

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
        let has_trig = LazyCell::new(|| program.code.instructions.iter().any(|own| own.operands.contains(TRIG_LIMIT)));
        let equivalents = LazyCell::new(|| program.flow.equivalents());
        for index in instructions {
            let instruction = program.at(index);
            match per_thread(instruction.operation) {
                "CALL" if instruction.is_call() => idioms.add_call(program, index),
                "I2F" if instruction.has("RP") => idioms.add_division(program, index),
                "I2F" if instruction.opcode == "I2F.F64.S64" && *has_trig => {
                    idioms.add_slow_path(program, index, &equivalents)
                }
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
        let reciprocals = program.readers(start).into_iter().filter(|index| program.at(*index).opcode == "MUFU.RCP");
        if !program.reached(reciprocals, moves).iter().any(|index| program.at(*index).operands.contains(ROUNDING)) {
            return;
        }
        let estimate = program.reached([start], |index| !multiplies(index));
        let refined = program.reached(estimate.iter().copied().filter(|index| multiplies(*index)), moves);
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

    /// The slow path of `sinf` ends by scaling a 64-bit fraction in FP64. Its test may be far away, so it
    /// is found from that end.
    fn add_slow_path(&mut self, program: &Program<'_, '_>, conversion: usize, equivalents: &[Option<usize>]) {
        let reader = |writer: usize, opcode: &str| {
            program.readers(writer).into_iter().find(|own| program.at(*own).opcode == opcode)
        };
        if reader(conversion, "DMUL").and_then(|scaling| reader(scaling, "F2F.F32.F64")).is_none() {
            return;
        }
        let flow = &program.flow;
        let first = std::iter::successors(Some(flow.block_of[conversion]), |own| equivalents[*own]).last().unwrap_or(0);
        let path = flow.dominated_by(first);
        let does_only_that = |own: &usize| {
            let mut kinds = flow.blocks[*own].instructions.clone().filter_map(|index| Kind::of(program.at(index)));
            kinds.all(|kind| IN_A_SLOW_PATH.contains(&kind))
        };
        let length: usize = path.iter().map(|own| flow.blocks[*own].instructions.len()).sum();
        if flow.blocks[first].predecessors.len() == 1 && length >= SHORTEST_SLOW_PATH && path.iter().all(does_only_that)
        {
            self.rare.extend(path);
            self.kinds.insert(conversion, Some(Kind::SlowPath));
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

pub fn is_wide_division(routine: &str) -> bool {
    is_library(routine) && division_in(routine) == Some(Kind::Division64)
}

/// A 64-bit division has a 32-bit one beside its call, for small operands.
fn is_shortcut(program: &Program<'_, '_>, index: usize) -> bool {
    let (flow, own) = (&program.flow, program.flow.block_of[index]);
    let [fork] = flow.blocks[own].predecessors[..] else { return false };
    let beside =
        flow.blocks[fork].successors().filter(|other| flow.blocks[*other].predecessors == [fork] && *other != own);
    let mut callees =
        beside.flat_map(|other| flow.blocks[other].instructions.clone()).filter_map(|at| program.callee(at));
    callees.any(is_wide_division)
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
    program.reached([index], is_inside).iter().any(decides)
}
