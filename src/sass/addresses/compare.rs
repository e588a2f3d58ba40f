//! The predicates that integer instructions write.

use std::cmp::Ordering;

use super::step::Step;
use super::threads::{Condition, Threads};
use super::value::{Value, widened};
use crate::sass::operands::per_thread;

/// The first predicate that the instruction writes. `result` is what it writes beside that.
pub fn outcome(step: &Step<'_, '_>, result: Option<&Value>) -> Option<Condition> {
    let input = |index: usize| step.condition(step.operands.inputs.get(index));
    match per_thread(step.instruction.operation) {
        "ISETP" if step.instruction.has("AND") => Some(comparison(step)?.and(input(2))),
        "ISETP" if step.instruction.has("OR") => Some(comparison(step)?.or(input(2))),
        "LOP3" if !step.instruction.has("PAND") => {
            let result = result?;
            let is_nonzero = if result.is_exact() {
                Condition::exactly(Threads::such_that(|thread| result.of_thread(thread) != 0))
            } else if result.is_uniform() {
                Condition::UNIFORM
            } else {
                return None;
            };
            Some(is_nonzero.or(input(4)))
        }
        "PLOP3" => {
            let (table, inputs) = (step.input(3)?.as_constant()?, [input(0), input(1), input(2)]);
            let term = |row: u32| {
                let side = |(own, bit): (Condition, u32)| if row & bit == 0 { own.not() } else { own };
                inputs.into_iter().zip([4, 2, 1]).map(side).fold(Condition::exactly(Threads::ALL), Condition::and)
            };
            let true_rows = (0..8).filter(|row| table >> row & 1 == 1);
            Some(true_rows.map(term).fold(Condition::exactly(Threads::NONE), Condition::or))
        }
        _ => None,
    }
}

/// A bounds check against a value that is not known counts as uniform: it splits at most the last warp.
fn comparison(step: &Step<'_, '_>) -> Option<Condition> {
    let instruction = step.instruction;
    let holds = match instruction.modifiers().next()? {
        "EQ" => Ordering::is_eq,
        "NE" => Ordering::is_ne,
        "LT" => Ordering::is_lt,
        "LE" => Ordering::is_le,
        "GT" => Ordering::is_gt,
        "GE" => Ordering::is_ge,
        _ => return None,
    };
    let is_an_order = holds(Ordering::Less) != holds(Ordering::Greater);
    if instruction.has("EX") {
        // These are the upper words, and the lower ones have been compared.
        let lower = step.condition(step.operands.inputs.get(3));
        let upper = [0, 1].map(|index| step.input(index));
        let are_equal = upper[0] == upper[1] && upper[0].as_ref().is_some_and(Value::is_exact);
        let are_uniform = upper.iter().all(|own| own.as_ref().is_some_and(Value::is_uniform));
        let is_uniform = lower.is_uniform() && are_uniform || lower == Condition::UNIFORM && is_an_order;
        return if are_equal { Some(lower) } else { is_uniform.then_some(Condition::UNIFORM) };
    }
    let a = step.input(0)?;
    let b = step.input(1)?;
    let is_wide = instruction.has("U64") || instruction.has("S64");
    let upper = |index: usize| step.upper(&step.operands.inputs[index]).and_then(|own| own.as_constant());
    if !a.is_exact() || !b.is_exact() {
        let is_a_bounds_check = is_an_order && [&a, &b].iter().all(|own| own.is_uniform() || !own.has_quotient);
        return (is_a_bounds_check || a.add(&b.negated()).is_uniform()).then_some(Condition::UNIFORM);
    } else if is_wide && (upper(0).is_none() || upper(0) != upper(1)) {
        return (a.is_uniform() && b.is_uniform()).then_some(Condition::UNIFORM);
    }
    let is_unsigned = is_wide || instruction.has("U32");
    let widen = |number: u32| widened(number, is_unsigned);
    Some(Condition::exactly(Threads::such_that(|own| holds(widen(a.of_thread(own)).cmp(&widen(b.of_thread(own)))))))
}
