//! Compiles trial bounds as quickly as stays exact, and makes sure that they reached the kernel.

use std::collections::BTreeSet;

use nvocc_engine::{Outcome, Trial};

use super::choose::twin;
use super::code::Code;
use super::combination::{Combination, is_namesake, resources};
use crate::context::Context;
use crate::{Result, bail, console};

/// With fewer, emptying them saves less than the control costs.
const FEWEST_NEIGHBOURS_TO_ISOLATE: usize = 4;

/// One cap to try on one combination.
pub struct Attempt {
    pub combination: usize,
    pub blocks: u32,
    pub trial: Trial,
}

/// Only the compiler knows which of the definitions on one line has a signature, so each is tried in turn.
pub fn compile(
    context: &Context,
    code: &Code<'_>,
    combinations: &[Combination<'_>],
    attempts: &mut [Attempt],
) -> Result<Vec<Result<Outcome>>> {
    loop {
        let outcomes = compile_alone(context, code, combinations, attempts)?;
        let mut missed = BTreeSet::new();
        for (Attempt { combination, trial, .. }, outcome) in attempts.iter().zip(&outcomes) {
            let Ok(measured) = outcome else { continue };
            let compiled = twin(&combinations[*combination].verdict.kernel, measured)?;
            let min_blocks = compiled.launch_bounds.and_then(|bounds| bounds.min_blocks);
            if compiled.bound_threads().zip(min_blocks) != trial.bounds {
                missed.insert(*combination);
            }
        }
        if missed.is_empty() {
            return Ok(outcomes);
        }
        for Attempt { combination, trial, .. } in attempts.iter_mut().filter(|own| missed.contains(&own.combination)) {
            let (kernel, neighbours) =
                (&combinations[*combination].verdict.kernel, &combinations[*combination].neighbours);
            let rivals = neighbours.iter().filter(|other| is_namesake(kernel, other)).count();
            if trial.overload >= rivals || matches!(code, Code::Ptx(_)) {
                let name = kernel.shown();
                bail!(
                    "the trial bounds did not reach `{name}`: a flag overrides them, or tune cannot rewrite its definition"
                );
            }
            trial.overload += 1;
        }
    }
}

/// Without its neighbours a kernel compiles far sooner, but inlining can differ; the unchanged kernel tells.
fn compile_alone(
    context: &Context,
    code: &Code<'_>,
    combinations: &[Combination<'_>],
    attempts: &[Attempt],
) -> Result<Vec<Result<Outcome>>> {
    let mut isolated: BTreeSet<usize> = attempts.iter().map(|attempt| attempt.combination).collect();
    isolated.retain(|own| code.can_isolate() && combinations[*own].neighbours.len() >= FEWEST_NEIGHBOURS_TO_ISOLATE);
    let mut trials: Vec<Trial> =
        isolated.iter().map(|own| Trial { isolate: true, ..combinations[*own].trial.clone() }).collect();
    trials
        .extend(attempts.iter().map(|own| Trial { isolate: isolated.contains(&own.combination), ..own.trial.clone() }));
    let mut controls = code.compile(context, &trials)?;
    let mut outcomes = controls.split_off(isolated.len());

    let mut again = Vec::new();
    for (own, control) in isolated.into_iter().zip(controls) {
        let kernel = &combinations[own].verdict.kernel;
        let alone = control.and_then(|control| twin(kernel, &control).cloned());
        if !alone.is_ok_and(|alone| resources(&alone) == resources(&kernel.figures)) {
            console::detail("Compiling", "the whole file for each cap, since the kernel compiles differently alone");
            again.extend((0..attempts.len()).filter(|index| attempts[*index].combination == own));
        }
    }
    let whole: Vec<Trial> = again.iter().map(|index| attempts[*index].trial.clone()).collect();
    for (index, outcome) in again.into_iter().zip(code.compile(context, &whole)?) {
        outcomes[index] = outcome;
    }
    Ok(outcomes)
}
