//! A kernel's loops, and what it does in each. This is the form in reports and in the cache.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::{Arch, Extent, Location};
use serde::{Deserialize, Serialize};

use super::addresses;
use super::idioms::{Idioms, is_library};
use super::kind::{self, Kind};
use super::listing::Code;
use super::requests::Request;
use super::uses::Program;

/// Before it, instructions and branches are of another design.
pub const FIRST_ARCH: u32 = 70;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Without libraries' routines and slow paths.
    pub instructions: u32,
    /// The block that the requests are for.
    pub block: Option<Extent>,
    /// Each after the one around it.
    pub loops: Vec<Loop>,
    pub tallies: Vec<Tally>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    /// 1 for one that no other is around.
    pub depth: u32,
    pub parent: Option<usize>,
    /// Without those of the loops inside it.
    pub instructions: u32,
    /// Of its test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Location>,
}

/// Instructions that are alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tally {
    /// The index of the innermost.
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    pub in_loop: Option<usize>,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Location>,
    /// For a global or shared access: what each thread moves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bits: Option<u16>,
    /// For one whose addresses are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    pub count: u32,
}

/// The block that a kernel is launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    Unknown,
    /// A number from a flag or a budget, which may stand for a block of any shape.
    Threads(u32),
    Block(Extent),
}

/// Picks the line to show from an instruction's own and those that it was inlined into.
pub type Placer<'p> = &'p dyn Fn(&[(&str, u32)]) -> Option<Location>;

impl Profile {
    pub fn of(code: &Code<'_>, arch: Arch, launch: Launch, placer: Placer<'_>) -> Self {
        let program = Program::of(code);
        let functions = users_functions(&program);
        let idioms = Idioms::find(
            &program,
            functions.values().flatten().flat_map(|own| program.flow.blocks[*own].instructions.clone()),
        );
        let has_rows = || {
            code.instructions.iter().any(|own| own.operands.ends_with("SR_TID.Y") || own.operands.ends_with("SR_TID.Z"))
        };
        let block = match launch {
            Launch::Block(block) => Some(block),
            Launch::Threads(threads) if !has_rows() => Some(Extent::along_x(threads)),
            Launch::Threads(_) | Launch::Unknown => None,
        };
        let requests = block.map(|block| addresses::requests(&program, block, arch)).unwrap_or_default();
        let mut counter = Counter {
            program: &program,
            idioms,
            requests,
            placer,
            profile: Self { block, ..Self::default() },
            tallies: BTreeMap::new(),
            callers: HashMap::new(),
        };
        counter.count(functions);
        let tallies = counter.tallies.into_iter().map(|(tally, count)| Tally { count, ..tally }).collect();
        Self { tallies, ..counter.profile }
    }

    pub fn depth(&self, tally: &Tally) -> u32 {
        tally.in_loop.and_then(|index| self.loops.get(index)).map_or(0, |own| own.depth)
    }

    /// The longest of the deepest.
    pub fn innermost_loop(&self) -> Option<usize> {
        (0..self.loops.len()).max_by_key(|index| (self.loops[*index].depth, self.loops[*index].instructions))
    }

    /// Of those that `counts` accepts, the one that matters most: in the deepest loop, and then the largest.
    pub fn foremost(&self, counts: impl Fn(&Tally) -> bool) -> Option<&Tally> {
        self.tallies.iter().rev().filter(|tally| counts(tally)).max_by_key(|tally| (self.depth(tally), tally.count))
    }

    pub fn count(&self, counts: impl Fn(&Tally) -> bool) -> u32 {
        self.tallies.iter().filter(|tally| counts(tally)).fold(0, |sum, tally| sum.saturating_add(tally.count))
    }
}

/// The basic blocks that can run, in their order, by the start of their function.
fn users_functions(program: &Program<'_, '_>) -> BTreeMap<usize, Vec<usize>> {
    let names: BTreeMap<usize, &str> = program.code.functions().map(|(name, start)| (start, name)).collect();
    let mut functions = BTreeMap::<usize, Vec<usize>>::new();
    for &block in &program.flow.order {
        let (start, name) =
            names.range(..=program.flow.blocks[block].instructions.start).next_back().unwrap_or((&0, &""));
        if *start == 0 || !is_library(name) {
            functions.entry(*start).or_default().push(block);
        }
    }
    functions
}

struct Counter<'p, 'a> {
    program: &'p Program<'p, 'a>,
    idioms: Idioms,
    requests: BTreeMap<usize, Request>,
    placer: Placer<'p>,
    profile: Profile,
    tallies: BTreeMap<Tally, u32>,
    /// For each function that is called, the deepest loop that calls it.
    callers: HashMap<&'a str, Option<usize>>,
}

impl Counter<'_, '_> {
    /// A function counts once, after one that calls it.
    fn count(&mut self, mut functions: BTreeMap<usize, Vec<usize>>) {
        let names: HashMap<usize, &str> = self.program.code.functions().map(|(name, start)| (start, name)).collect();
        while let Some(&first) = functions.keys().next() {
            let caller = |start: &usize| Some((*start, *self.callers.get(names.get(start)?)?));
            let (start, around) = functions.keys().find_map(caller).unwrap_or((first, None));
            self.count_function(&functions.remove(&start).unwrap_or_default(), around);
        }
    }

    fn count_function(&mut self, blocks: &[usize], around: Option<usize>) {
        let flow = &self.program.flow;
        let mut numbers = HashMap::new();
        for &block in blocks {
            let own = flow.blocks[block].innermost_loop;
            let is_rare = self.idioms.rare.contains(&block);
            if let Some(index) = own.filter(|index| flow.loops[*index].header == block && !is_rare) {
                let parent = flow.loops[index].parent.and_then(|parent| numbers.get(&parent).copied()).or(around);
                let place = self.place_of_loop(flow.loops[index].latch);
                numbers.insert(index, self.profile.loops.len());
                self.profile.loops.push(Loop { depth: self.depth(parent) + 1, parent, instructions: 0, place });
            }
            let in_loop = own.and_then(|index| numbers.get(&index).copied()).or(around);
            for index in flow.blocks[block].instructions.clone() {
                if !is_rare || self.idioms.kinds.get(&index) == Some(&Some(Kind::SlowPath)) {
                    self.count_instruction(index, in_loop);
                }
            }
        }
    }

    fn count_instruction(&mut self, index: usize, in_loop: Option<usize>) {
        let instruction = self.program.at(index);
        self.profile.instructions += 1;
        if let Some(own) = in_loop {
            self.profile.loops[own].instructions += 1;
        }
        if let Some(callee) = self.program.callee(index)
            && self.callers.get(callee).is_none_or(|known| self.depth(*known) < self.depth(in_loop))
        {
            self.callers.insert(callee, in_loop);
        }
        let Some(kind) = self.idioms.kinds.get(&index).copied().unwrap_or_else(|| Kind::of(instruction)) else {
            return;
        };
        let bits = (kind.is_global() || kind.is_shared()).then(|| kind::bits(instruction));
        let tally = Tally {
            in_loop,
            kind,
            place: self.place(index),
            bits,
            request: self.requests.get(&index).copied(),
            count: 0,
        };
        *self.tallies.entry(tally).or_default() += 1;
    }

    fn depth(&self, in_loop: Option<usize>) -> u32 {
        in_loop.map_or(0, |index| self.profile.loops[index].depth)
    }

    /// The branch back can have the last line of the body, and then its test has that of the `for`.
    fn place_of_loop(&self, latch: usize) -> Option<Location> {
        let block = &self.program.flow.blocks[latch];
        let test = block.instructions.clone().rfind(|index| self.program.at(*index).operation.ends_with("SETP"));
        let branch = self.place(block.last())?;
        let test = test.and_then(|test| self.place(test)).filter(|test| test.file == branch.file);
        test.into_iter().chain([branch]).min()
    }

    fn place(&self, index: usize) -> Option<Location> {
        (self.placer)(&self.program.at(index).places)
    }
}
