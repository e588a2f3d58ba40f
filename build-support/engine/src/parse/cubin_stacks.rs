//! The traces that recursion, `alloca` and indirect calls leave in a cubin, whose stack figures ignore them.

use std::collections::{HashMap, HashSet};

use object::LittleEndian as LE;
use object::elf::{SHN_UNDEF, SHN_XINDEX, Sym64};

use super::cubin::integer;
use super::unwind;

// `.nv.callgraph` holds pairs of a caller and a callee, in groups that each start with 0 and one of these.
const DIRECT_CALLS: u64 = -1i32 as u32 as u64;
const INDIRECT_CALLS: u64 = -3i32 as u32 as u64;

/// A kernel's unwind entry names two unchanged registers: the zero register and the stack pointer.
const KEPT_WITHOUT_FRAME_POINTER: usize = 2;

pub struct Stacks<'a> {
    symbols: &'a [Sym64<LE>],
    by_section: HashMap<u64, Code>,
    /// The sections whose code reaches `alloca` or an indirect call.
    unbounded: HashSet<u64>,
}

/// A code section: one function, and the callees that were compiled into it.
#[derive(Default)]
struct Code {
    own_frame: u64,
    largest_callee_frame: u64,
    kept_registers: usize,
}

impl<'a> Stacks<'a> {
    /// `data` gives a section's content by its name, and nothing for a missing one.
    pub fn new(data: impl Fn(&str) -> &'a [u8], symbols: &'a [Sym64<LE>]) -> Self {
        let mut stacks = Self { symbols, by_section: HashMap::new(), unbounded: HashSet::new() };
        let relocations = data(".rel.debug_frame").chunks_exact(16).chain(data(".rela.debug_frame").chunks_exact(24));
        let target = |relocation: &[u8]| {
            let (section, offset) = stacks.place(integer(relocation, 12, 4)?)?;
            Some((integer(relocation, 0, 8)?, (section, offset | integer(relocation, 16, 8).unwrap_or(0))))
        };
        let targets: HashMap<u64, (u64, u64)> = relocations.filter_map(target).collect();
        for function in unwind::functions(data(".debug_frame")) {
            let Some(&(section, offset)) = targets.get(&function.address_at) else { continue };
            let code = stacks.by_section.entry(section).or_default();
            if offset | function.address == 0 {
                code.own_frame = code.own_frame.max(function.frame);
                code.kept_registers = function.kept_registers;
            } else {
                code.largest_callee_frame = code.largest_callee_frame.max(function.frame);
            }
            stacks.unbounded.extend(function.has_frame_pointer.then_some(section));
        }
        stacks.follow_calls(data(".nv.callgraph"));
        stacks
    }

    /// Whether the kernel with this symbol index can take more stack than the `total` that the cubin states.
    pub fn may_exceed(&self, kernel: u64, total: Option<u64>) -> bool {
        let Some((section, _)) = self.place(kernel) else { return false };
        self.unbounded.contains(&section)
            || self.by_section.get(&section).is_some_and(|code| {
                // Recursion leaves no other trace than a callee's frame that the total cannot hold.
                let least = code.own_frame.saturating_add(code.largest_callee_frame);
                let recurses = code.largest_callee_frame > 0 && total.is_some_and(|total| least > total);
                recurses || code.kept_registers > KEPT_WITHOUT_FRAME_POINTER
            })
    }

    /// A symbol's section and offset, unless it is undefined or its section's number does not fit the table.
    fn place(&self, index: u64) -> Option<(u64, u64)> {
        let symbol = self.symbols.get(index as usize)?;
        let section = symbol.st_shndx.get(LE);
        (!matches!(section, SHN_UNDEF | SHN_XINDEX)).then(|| (section.into(), symbol.st_value.get(LE)))
    }

    fn follow_calls(&mut self, graph: &[u8]) {
        let mut group = 0;
        let mut callers = HashMap::<u64, Vec<u64>>::new();
        for (from, to) in graph.chunks_exact(8).filter_map(|pair| integer(pair, 0, 4).zip(integer(pair, 4, 4))) {
            match (self.place(from), self.place(to)) {
                _ if from == 0 => group = to,
                (Some((caller, _)), Some((callee, _))) if group == DIRECT_CALLS => {
                    callers.entry(callee).or_default().push(caller);
                }
                (Some((caller, _)), _) if group == INDIRECT_CALLS => _ = self.unbounded.insert(caller),
                _ => {}
            }
        }
        let mut pending: Vec<u64> = self.unbounded.iter().copied().collect();
        while let Some(callee) = pending.pop() {
            pending
                .extend(callers.remove(&callee).into_iter().flatten().filter(|caller| self.unbounded.insert(*caller)));
        }
    }
}
