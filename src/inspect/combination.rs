//! The kernel with one choice of macros and no new cap: what its candidates are made from and compared at.

use std::collections::BTreeSet;

use nvocc_core::{Arch, BlockSizeFrom, Evaluation, Figures, Hardware, Measurement, Model, Name, Verdict, WARP_SIZE};
use nvocc_engine::Trial;

use super::candidate::{Candidate, Cap, defines_of};
use super::start::{Start, known_launches};
use crate::context::Context;
use crate::{Result, error};

/// ptxas refuses a lower cap.
const FEWEST_REGISTERS: u32 = 24;
/// Smaller blocks have finer steps of occupancy. Those of 128 threads have every step that there is.
const SMALLER_BLOCKS: [u32; 2] = [256, 128];

pub struct Combination<'a> {
    pub verdict: &'a Verdict,
    /// The other kernels of its compile.
    pub neighbours: Vec<&'a Measurement>,
    /// Finds the kernel, and changes nothing but the macros.
    pub trial: Trial,
    arch: Arch,
    start: Start,
    /// Each launch that it is judged at, with its threads. Never empty.
    shapes: Vec<(Model<'a>, u32)>,
}

/// What must be equal for two compiles to count as the same kernel.
pub fn resources(kernel: &Figures) -> impl PartialEq + use<> {
    let spills = (kernel.total_spill_stores(), kernel.total_spill_loads());
    (kernel.registers, spills, kernel.stack, kernel.static_shared, kernel.barriers)
}

impl<'a> Combination<'a> {
    pub fn new(
        context: &Context,
        hardware: &'a Hardware,
        (evaluation, verdict): (&'a Evaluation, &'a Verdict),
        defines: Vec<String>,
    ) -> Result<Self> {
        let (id, name) = (&verdict.kernel.id, verdict.kernel.shown());
        let (Some(arch), Some(at), Some(model), Some(start)) =
            (id.arch, &verdict.occupancy, verdict.model(hardware), Start::of(verdict, &context.common))
        else {
            return Err(error!("the occupancy of `{name}` is not known; `cargo nvocc check` says why"));
        };
        let mut shapes = vec![(model, at.block_size)];
        if at.block_size_from.is_launch() {
            // Otherwise a flag or the config has stated the shared memory of them all.
            let is_as_launched = known_launches(verdict).any(|(_, own)| own == at);
            for (_, own) in known_launches(verdict) {
                shapes.push((if is_as_launched { own.shape(model) } else { model }, own.block_size));
            }
        }
        let mut neighbours: Vec<&Measurement> = evaluation.verdicts.iter().map(|other| &other.kernel).collect();
        neighbours.retain(|other| {
            (&other.id.unit, &other.id.variant, other.id.arch) == (&id.unit, &id.variant, id.arch) && other.id != *id
        });
        let trial = Trial { defines, ..Trial::of(&verdict.kernel) };
        Ok(Self { verdict, neighbours, trial, arch, start, shapes })
    }

    pub fn figures(&self) -> &'a Figures {
        &self.verdict.kernel.figures
    }

    /// Bounds must let the launch with the most threads start, whichever has the lowest occupancy.
    fn widest(&self) -> (Model<'a>, u32) {
        let widest = self.shapes.iter().rev().max_by_key(|(_, threads)| *threads).unwrap_or(&self.shapes[0]);
        (widest.0, self.figures().required_threads().unwrap_or(widest.1))
    }

    pub fn bound_threads(&self) -> u32 {
        self.widest().1
    }

    /// Whether nothing that is known ties it to its block size. Launch bounds mostly state the size that the code is written
    /// for, so they are questioned only where they make it spill.
    fn has_free_launch(&self) -> bool {
        let (figures, from) = (self.figures(), self.start.block_size_from);
        let is_cramped = from == BlockSizeFrom::LaunchBounds && figures.least_spills() != [0, 0];
        self.verdict.has_unknown_launch() && (from == BlockSizeFrom::Best || is_cramped)
    }

    /// Where the launch is free: the bounds for smaller blocks that may gain, and give a number of warps that no larger block has.
    pub fn smaller_bounds(&self) -> Vec<(u32, u32)> {
        if !self.has_free_launch() {
            return Vec::new();
        }
        let (own, mut bounds) = (self.bound_threads(), Vec::new());
        let warps = |threads: u32, blocks: u32| threads.div_ceil(WARP_SIZE) * blocks;
        let mut reached = BTreeSet::from_iter(self.steps().into_iter().map(|(blocks, _)| warps(own, blocks)));
        for threads in SMALLER_BLOCKS.into_iter().filter(|threads| *threads < own) {
            for (blocks, cap) in self.steps_at(threads) {
                if self.may_gain_from(cap) && reached.insert(warps(threads, blocks)) {
                    bounds.push((threads, blocks));
                }
            }
        }
        bounds
    }

    /// Each number of blocks that needs a lower register cap than one block fewer, with that cap.
    pub fn steps(&self) -> Vec<(u32, u32)> {
        self.steps_at(self.bound_threads())
    }

    fn steps_at(&self, threads: u32) -> Vec<(u32, u32)> {
        let (model, _) = self.widest();
        let most = Model { registers: 0, max_threads: None, ..model }.at(threads).blocks;
        let mut steps: Vec<(u32, u32)> = Vec::new();
        for blocks in 1..=most {
            if let Some(cap) = model.most_registers(threads, blocks).filter(|cap| *cap >= FEWEST_REGISTERS) {
                steps.pop_if(|(_, last)| *last == cap);
                steps.push((blocks, cap));
            }
        }
        steps
    }

    /// Whether the cap can raise its occupancy, or give it room to spill less.
    pub fn may_gain_from(&self, cap: u32) -> bool {
        let registers = self.figures().registers.unwrap_or(0);
        cap < registers || cap > registers && self.figures().least_spills() != [0, 0]
    }

    pub fn row(&self, trial: &Trial, paste: String, compiled: &Figures) -> Candidate {
        let at = |(model, threads): &(Model<'a>, u32)| {
            let model = Model {
                registers: compiled.registers.unwrap_or(0),
                static_shared: compiled.static_shared.unwrap_or(0),
                barriers: compiled.barriers.unwrap_or(0),
                max_threads: compiled.bound_threads(),
                ..*model
            };
            // Only the bounds for a free launch are below a shape's threads.
            let threads = trial.bounds.map_or(*threads, |(most, _)| most.min(*threads));
            (model.at(threads), model.shared_at(threads))
        };
        let (fit, shared) = self.shapes.iter().map(at).min_by_key(|(fit, _)| fit.warps).unwrap_or(at(&self.shapes[0]));
        let cap = match (trial.bounds, trial.max_registers) {
            (Some(_), _) => Cap::LaunchBounds,
            (_, Some(_)) => Cap::Maxrregcount,
            _ => Cap::None,
        };
        let [spill_stores, spill_loads] = compiled.least_spills();
        Candidate {
            arch: self.arch,
            cap,
            defines: defines_of(trial),
            block_size: fit.block_size,
            launch: self.start.clone(),
            min_blocks: compiled.launch_bounds.and_then(|bounds| bounds.min_blocks),
            paste,
            registers: compiled.registers.unwrap_or(0),
            spill_stores,
            spill_loads,
            stack: compiled.stack.unwrap_or(0),
            shared,
            blocks_per_sm: fit.blocks,
            percent: fit.percent,
            best: false,
            unbeaten: false,
            also_hits: Vec::new(),
            timing: None,
            trial: trial.clone(),
            spills_in_loops: None,
            figures: compiled.clone(),
        }
    }
}

/// An overload or another instance, defined on the same line.
pub fn is_namesake(kernel: &Measurement, other: &Measurement) -> bool {
    let identifier = |kernel: &Measurement| Name::of(&kernel.figures.symbol).identifier();
    kernel.definition == other.definition && identifier(kernel) == identifier(other)
}
