//! Follows the index of each thread through a kernel, to the addresses of its loads and stores.

mod block;
mod compare;
mod state;
mod step;
mod threads;
mod value;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nvocc_core::{Arch, Extent};

use super::kind::{self, Kind};
use super::listing::Instruction;
use super::operands::{Operand, Register};
use super::requests::{self, Access, Addresses, Request, SECTOR_BYTES};
use super::uses::Program;
use block::Block;
use state::State;
use step::Step;
use threads::{Condition, Threads};

/// Each pass over a loop that has not settled loses at least one known bit of some register.
const MOST_PASSES: usize = 64;

/// The request of each load and store whose addresses are known, by its index.
pub fn requests(program: &Program<'_, '_>, sides: Extent, arch: Arch) -> BTreeMap<usize, Request> {
    let Some(block) = Block::new(sides, arch) else { return BTreeMap::new() };
    let mut walk = Walk::new(program, &block);
    let never_settles = (0..MOST_PASSES).all(|_| walk.pass());
    if never_settles {
        return BTreeMap::new();
    }
    let mut found = BTreeMap::new();
    let mut costs = Costs::default();
    for (own, mut state) in walk.entries {
        for index in program.flow.blocks[own].instructions.clone() {
            found.extend(costs.request(&Step::new(program, index, &state, &block)).map(|request| (index, request)));
            step::execute(program, index, &mut state, &block);
        }
    }
    found
}

struct Walk<'p, 'a> {
    program: &'p Program<'p, 'a>,
    block: &'p Block,
    /// For each basic block, an earlier one that the same threads run.
    equivalents: Vec<Option<usize>>,
    /// What each loop writes, by its header.
    changed: HashMap<usize, (&'p BTreeSet<usize>, BTreeSet<Register>)>,
    /// At the start of each basic block that a thread gets to.
    entries: BTreeMap<usize, State>,
    /// At its end, with the condition on which its last instruction jumps or exits.
    exits: HashMap<usize, (State, Condition)>,
}

impl<'p, 'a> Walk<'p, 'a> {
    fn new(program: &'p Program<'p, 'a>, block: &'p Block) -> Self {
        let flow = &program.flow;
        let mut changed = HashMap::new();
        for own in &flow.loops {
            let instructions = own.blocks.iter().flat_map(|inside| flow.blocks[*inside].instructions.clone());
            changed.insert(own.header, (&own.blocks, instructions.flat_map(|index| program.written(index)).collect()));
        }
        Self {
            program,
            block,
            equivalents: flow.equivalents(),
            changed,
            entries: BTreeMap::new(),
            exits: HashMap::new(),
        }
    }

    /// Whether anything changed.
    fn pass(&mut self) -> bool {
        let mut has_changed = false;
        for &own in &self.program.flow.order {
            let entry = self.entry(own);
            if entry.as_ref() == self.entries.get(&own) {
                continue;
            }
            has_changed = true;
            let Some(mut state) = entry else {
                self.entries.remove(&own);
                self.exits.remove(&own);
                continue;
            };
            self.entries.insert(own, state.clone());
            let basic = &self.program.flow.blocks[own];
            basic.instructions.clone().for_each(|index| step::execute(self.program, index, &mut state, self.block));
            let jumps = jumps(&Step::new(self.program, basic.last(), &state, self.block));
            self.exits.insert(own, (state, jumps));
        }
        has_changed
    }

    fn entry(&self, own: usize) -> Option<State> {
        let (inside, changed) = self.changed.get(&own).map(|(blocks, changed)| (blocks, changed)).unzip();
        let predecessors = self.program.flow.blocks[own].predecessors.iter().copied();
        let (back, forward): (Vec<_>, Vec<_>) =
            predecessors.partition(|from| inside.is_some_and(|own| own.contains(from)));
        let start = (own == 0).then(|| State::new(self.block.threads()));
        let mut ways = start.into_iter().chain(forward.into_iter().filter_map(|from| self.along(from, own)));
        let mut state = ways.next()?;
        ways.for_each(|other| state.merge(&other, own, None));
        back.into_iter().filter_map(|from| self.along(from, own)).for_each(|other| state.merge(&other, own, changed));
        if let Some(equivalent) = self.equivalents[own].and_then(|equivalent| self.entries.get(&equivalent)) {
            state.active = equivalent.active;
        }
        Some(state)
    }

    /// `None` where no thread goes that way.
    fn along(&self, from: usize, to: usize) -> Option<State> {
        let ((state, jumps), basic) = (self.exits.get(&from)?, &self.program.flow.blocks[from]);
        let condition = match (basic.targets.contains(&to), basic.next == Some(to)) {
            _ if basic.targets.len() > 1 => *jumps,
            (true, true) => Condition::UNIFORM,
            (true, false) => *jumps,
            (false, _) => jumps.not(),
        };
        let mut state = state.clone();
        state.active = state.meeting(condition);
        (state.active != Some(Threads::NONE)).then_some(state)
    }
}

/// When the last instruction of a basic block does not go on to the next.
fn jumps(step: &Step<'_, '_>) -> Condition {
    let guard = step.guard.map_or(Condition::exactly(Threads::ALL), |guard| guard.condition);
    let predicate = step.operands.inputs.first().filter(|own| own.is_predicate());
    match step.instruction.operation {
        _ if step.instruction.is_indirect_branch() => Condition::UNKNOWN,
        "BRA" if step.instruction.has("DIV") => Condition::exactly(Threads::NONE),
        "CALL" if step.instruction.is_call() => Condition::exactly(Threads::NONE),
        "BRA" | "JMP" | "CALL" | "EXIT" | "BPT" => {
            if predicate.is_some() {
                guard.and(step.condition(predicate))
            } else {
                guard
            }
        }
        _ => Condition::exactly(Threads::NONE),
    }
}

fn access_of(instruction: &Instruction<'_>) -> Option<Access> {
    let matrices = if instruction.has("4") { 4 } else { 1 + usize::from(instruction.has("2")) };
    match (Kind::of(instruction)?, instruction.operation) {
        (_, "LDSM" | "STSM") => {
            (instruction.has("M88") || instruction.has("MT88")).then_some(Access::Matrices(matrices))
        }
        (Kind::GlobalLoad | Kind::GlobalStore, _) => Some(Access::Global),
        (Kind::SharedLoad, _) => Some(Access::SharedLoad),
        (Kind::SharedStore, _) => Some(Access::SharedStore),
        _ => None,
    }
}

/// An access, its bytes, the step between the offsets that it may have, and its addresses.
type Pattern = (Access, u32, usize, Addresses);

/// The least, the most and the ideal cost of each pattern. Unrolled code repeats a few.
#[derive(Default)]
struct Costs(HashMap<Pattern, Option<[u32; 3]>>);

impl Costs {
    fn request(&mut self, step: &Step<'_, '_>) -> Option<Request> {
        let (access, inputs) = (access_of(step.instruction)?, &step.operands.inputs);
        let guard = step.guard.map_or(Condition::UNIFORM, |guard| guard.condition);
        if inputs.iter().any(Operand::is_predicate) {
            return None;
        }
        let threads = step.state.meeting(guard)?;
        let address = step.value(inputs.iter().find(|own| matches!(own, Operand::Address(_)))?)?;
        let known = if access == Access::Global { address.known_bits_of_pointer() } else { address.known_bits() };
        let bytes = u32::from(kind::bits(step.instruction)) / 8;
        let spacing = 1 << known.min(SECTOR_BYTES.ilog2());

        let mut totals = [0; 3];
        let mut warps = 0;
        for warp in (0..32).filter(|warp| threads.0[*warp] != 0) {
            let start = address.of_thread(warp * 32) & !(SECTOR_BYTES - 1);
            let of_lane = |lane: usize| {
                threads.has(warp * 32 + lane).then(|| address.of_thread(warp * 32 + lane).wrapping_sub(start))
            };
            let pattern = (access, bytes, spacing, std::array::from_fn(of_lane));
            let costs = (*self.0.entry(pattern).or_insert_with_key(at_each_alignment))?;
            totals = [0, 1, 2].map(|own| totals[own] + costs[own]);
            warps += 1;
        }
        let [cost, most, ideal] = totals.map(|total| (f64::from(total) / f64::from(warps)).into());
        (warps > 0).then_some(Request { cost, most, ideal })
    }
}

fn at_each_alignment(&(access, bytes, spacing, addresses): &Pattern) -> Option<[u32; 3]> {
    let moved = (0..SECTOR_BYTES).step_by(spacing).map(|by| addresses.map(|own| own.map(|own| own.wrapping_add(by))));
    let aligned = moved.filter(|addresses| addresses.iter().flatten().all(|own| own % bytes == 0));
    let costs: Vec<(u32, u32)> = aligned.map(|addresses| requests::cost(access, bytes, &addresses)).collect();
    let ((least, ideal), (most, _)) = (costs.iter().min()?, costs.iter().max()?);
    Some([*least, *most, *ideal])
}
