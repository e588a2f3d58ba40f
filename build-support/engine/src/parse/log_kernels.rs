//! Turns a log's records into kernels, when there is no PTX or cubin to consult.

use std::collections::{HashMap, HashSet};

use nvocc_core::{Arch, Doubt, Figures, extend_unique};

use super::log::{Frame, Log, RESERVED_SHARED, Record};

/// No more records of one symbol are compared with each other, so that a huge log takes linear time.
const MAX_NAMESAKES: usize = 64;

impl Record {
    /// The figures that the record itself gives, taking the functions that follow it as its callees.
    pub fn kernel(&self) -> Figures {
        let mut kernel = Figures {
            symbol: self.symbol.clone(),
            arch: self.arch,
            registers: self.usage.map(|usage| usage.registers),
            spill_stores: self.frame.map(|frame| frame.spill_stores),
            spill_loads: self.frame.map(|frame| frame.spill_loads),
            stack: self.usage.and_then(|usage| usage.stack).or(self.frame.map(|frame| frame.size)),
            may_hide_stack: true,
            local: self.usage.map(|usage| usage.local),
            static_shared: self.usage.map(|usage| usage.shared),
            constant: self.usage.and_then(|usage| usage.constant),
            barriers: self.usage.and_then(|usage| usage.barriers),
            compiler_notes: self.notes.clone(),
            doubt: match self.usage {
                Some(_) => self.doubt,
                None if self.interleaved => Some(Doubt::Interleaved),
                None => Some(Doubt::CutShort),
            },
            ..Figures::default()
        };
        set_callees(&mut kernel, self.frame.map(|_| self.following.iter().map(|(_, frame)| *frame).collect()));
        kernel
    }

    /// The reserved KiB is in nvlink's figure on sm_90 alone, and in cuobjdump's from there on.
    fn without_reserve(&self, bytes: u64, arch: Option<Arch>) -> u64 {
        let counts_it = arch.is_some_and(|arch| arch.number() == 90 || self.from_binary && arch.number() > 90);
        if counts_it { bytes.checked_sub(RESERVED_SHARED).unwrap_or(bytes) } else { bytes }
    }

    /// A ptxas that counts barriers adds every callee's frame to the stack, unless recursion prevents it.
    fn leaves_out_a_frame(&self) -> bool {
        let usage = self.usage.filter(|usage| usage.barriers.is_some() && !self.separate_functions);
        let counted = usage.zip(self.frame).map(|(usage, own)| usage.stack.unwrap_or(0).saturating_sub(own.size));
        counted.is_some_and(|counted| self.following.iter().any(|(_, callee)| callee.size > counted))
    }
}

/// Sums the callees' spills; `None` where the callees are not known.
pub fn set_callees(kernel: &mut Figures, callees: Option<Vec<Frame>>) {
    let sum = |figure: fn(&Frame) -> i64, own: Option<i64>| {
        let sum = callees.as_ref()?.iter().map(figure).fold(0, i64::saturating_add);
        // A negative count takes back what a callee spilled, so a negative total has lost a callee.
        (sum.saturating_add(own.unwrap_or(0)) >= 0).then_some(sum)
    };
    kernel.callee_spill_stores = sum(|frame| frame.spill_stores, kernel.spill_stores);
    kernel.callee_spill_loads = sum(|frame| frame.spill_loads, kernel.spill_loads);
}

impl Log {
    /// `assumed_arch` stands in where the log names none.
    pub fn kernels(&self, assumed_arch: Option<Arch>) -> Vec<Figures> {
        let mut by_symbol: HashMap<&str, Vec<&Record>> = HashMap::new();
        self.records.iter().for_each(|record| by_symbol.entry(&record.symbol).or_default().push(record));
        let spilling: Vec<Frame> =
            self.functions.values().copied().filter(|frame| frame.spill_stores > 0 || frame.spill_loads > 0).collect();
        // Where order says nothing about calls, only the stack size can.
        let unordered_callees = |kernel: &Figures, own: Frame| match spilling[..] {
            [] => Some(Vec::new()),
            _ if kernel.stack == Some(own.size) && kernel.registers.is_some() && !kernel.unbounded_stack => {
                Some(Vec::new())
            }
            [only] if by_symbol.len() == 1 && kernel.stack > Some(own.size) => Some(vec![only]),
            _ => None,
        };

        let mut kernels = Vec::new();
        for record in &self.records {
            let namesakes = &by_symbol[record.symbol.as_str()];
            let superseded = |other: &&Record| {
                let completes = record.usage.is_none() && other.usage.is_some() && other.arch == record.arch;
                completes
                    || other.linked
                        && compiled_form(other, namesakes).is_some_and(|compiled| std::ptr::eq(compiled, record))
            };
            if namesakes.len() > 1 && namesakes.iter().take(MAX_NAMESAKES).any(superseded) {
                continue;
            }
            let mut kernel = record.kernel();
            let compiled = if record.linked { compiled_form(record, namesakes) } else { Some(record) };
            kernel.arch = record.arch.or(compiled.and_then(|compiled| compiled.arch)).or(assumed_arch);
            kernel.unbounded_stack = self.remarks.get(&record.symbol).is_some_and(|remarks| remarks.unbounded_stack);
            kernel.unbounded_stack |= record.leaves_out_a_frame();
            if let Some(own) = compiled.and_then(|compiled| compiled.frame) {
                kernel.spill_stores = Some(own.spill_stores);
                kernel.spill_loads = Some(own.spill_loads);
                if record.linked || record.separate_functions || record.interleaved {
                    let callees = unordered_callees(&kernel, own);
                    set_callees(&mut kernel, callees);
                }
            }
            if record.linked {
                let inherited = compiled.and_then(|compiled| compiled.doubt);
                kernel.doubt = kernel.doubt.or(inherited.filter(|doubt| *doubt != Doubt::BeforeLink));
                kernel.compiler_notes = compiled.map(|compiled| compiled.notes.clone()).unwrap_or_default();
                kernel.static_shared = kernel.static_shared.map(|bytes| record.without_reserve(bytes, kernel.arch));
            }
            if !record.separate_functions {
                for remarks in record.following.iter().filter_map(|(callee, _)| self.remarks.get(callee)) {
                    extend_unique(&mut kernel.compiler_notes, remarks.notes.iter().cloned());
                }
            }
            kernels.push(kernel);
        }
        self.apply_remarks(&mut kernels, assumed_arch);
        kernels
    }

    /// Marks the kernels that a tool refused, and adds those that only a warning or an error names.
    fn apply_remarks(&self, kernels: &mut Vec<Figures>, assumed_arch: Option<Arch>) {
        let recorded: HashSet<&str> = self.records.iter().map(|record| record.symbol.as_str()).collect();
        for (symbol, remarks) in &self.remarks {
            let has_figures =
                remarks.spills.is_some() || remarks.frame_size.is_some() || remarks.too_much_shared.is_some();
            let is_telling = has_figures || !remarks.notes.is_empty();
            if is_telling && !recorded.contains(symbol.as_str()) && !self.functions.contains_key(symbol) {
                kernels.push(Figures {
                    symbol: symbol.clone(),
                    arch: remarks.too_much_shared.and_then(|(_, arch)| arch).or(assumed_arch),
                    spill_stores: remarks.spills.map(|frame| frame.spill_stores),
                    spill_loads: remarks.spills.map(|frame| frame.spill_loads),
                    stack: remarks.frame_size,
                    static_shared: remarks.too_much_shared.map(|(bytes, _)| bytes),
                    compiler_notes: remarks.notes.clone(),
                    ..Figures::default()
                });
            }
        }
        for kernel in kernels {
            let refusal = self.remarks.get(&kernel.symbol).and_then(|remarks| remarks.too_much_shared);
            if let Some((bytes, _)) = refusal
                && kernel.static_shared.is_some_and(|own| own.saturating_add(RESERVED_SHARED) >= bytes)
            {
                kernel.refused = Some(format!("the compiler refused its {bytes} bytes of static shared memory"));
            }
        }
    }
}

/// The one ptxas record that a linked record completes. nvlink names no architecture for a single target.
fn compiled_form<'a>(linked: &Record, namesakes: &[&'a Record]) -> Option<&'a Record> {
    let fits = |record: &&&Record| !record.linked && (linked.arch.is_none() || record.arch == linked.arch);
    let mut compiled = namesakes.iter().take(MAX_NAMESAKES).filter(fits);
    match (compiled.next(), compiled.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}
