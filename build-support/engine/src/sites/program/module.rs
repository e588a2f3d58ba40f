//! Puts a program together from what a reader finds, and drops what cannot bear on a launch.

use std::collections::BTreeSet;

use nvocc_core::Name;
use rustc_hash::FxHashMap;

use super::{Function, Instruction, Kind, Mark, Operand, Program, Symbol, SymbolId, exposure};
use crate::sites::Probe;

/// The standard library and the compiler's own functions.
const LIBRARY_PREFIXES: [&str; 12] =
    ["_ZS", "_ZNS", "_ZNKS", "_ZT", "_Zn", "_Zd", "_ZN9__gnu_cxx", "__", "_Unwind", "llvm.", ".", "nvocc_"];
/// These take or give what is known of a GPU, so they are no mere library.
const GPU_PREFIXES: [&str; 6] = ["nvocc_gpu", "cudaDevice", "cudaOccupancy", "cudaGetDeviceProp", "cudaDriver", "nvml"];

#[derive(Default)]
pub struct Module {
    pub names: Vec<String>,
    ids: FxHashMap<String, SymbolId>,
    pub functions: Vec<Function>,
    pub defined: BTreeSet<SymbolId>,
    pub exported: BTreeSet<SymbolId>,
    /// Those whose address stands in data.
    pub in_data: BTreeSet<SymbolId>,
    /// The host function of each of the file's kernels.
    pub table: Vec<SymbolId>,
}

impl Module {
    pub fn symbol(&mut self, name: &str) -> SymbolId {
        if let Some(known) = self.ids.get(name) {
            return *known;
        }
        self.ids.insert(name.to_owned(), self.names.len() as SymbolId);
        self.names.push(name.to_owned());
        self.names.len() as SymbolId - 1
    }

    pub fn has_launch(&self) -> bool {
        self.functions.iter().flat_map(Function::marks).any(|(mark, _)| mark == Mark::Launch)
    }

    pub fn finish(mut self, probe: &Probe) -> Result<Program, String> {
        if self.table.len() != probe.symbols.len() {
            return Err("the host compiler's output does not list the file's kernels".to_owned());
        }
        let mut program =
            Program { symbols: self.classified(probe), places: probe.places.clone(), ..Program::default() };
        let mut others = std::mem::take(&mut self.functions);
        loop {
            let found: Vec<Function> =
                others.extract_if(.., |function| bears_on_launches(function, &program)).collect();
            if found.is_empty() {
                break;
            }
            for function in found {
                program.symbols[function.symbol as usize].kind = Kind::Followed(program.functions.len());
                program.functions.push(function);
            }
        }
        program.addressed = others.iter().flat_map(addresses).chain(self.in_data).collect();
        program.addressed.extend(
            self.table.iter().copied().filter(|id| probe.may_launch_unmarked(&program.symbols[*id as usize].name)),
        );
        for function in &mut program.functions {
            let name = &program.symbols[function.symbol as usize].name;
            function.is_exported = self.exported.contains(&function.symbol);
            function.is_named = probe.mentions(&Name::of(name).identifier());
            function.exposed = exposure::of(function, &program.symbols);
        }
        Ok(program)
    }

    fn classified(&self, probe: &Probe) -> Vec<Symbol> {
        let kernels: FxHashMap<&str, &String> =
            self.table.iter().map(|id| self.names[*id as usize].as_str()).zip(&probe.symbols).collect();
        let symbol = |(id, name): (usize, &String)| {
            // What follows a dot is the suffix of a clone.
            if let Some(on_device) = kernels.get(name.split('.').next().unwrap_or_default()) {
                return Symbol { name: (*on_device).clone(), kind: Kind::Kernel };
            }
            let kind = match library_kind(name, probe) {
                Some(kind) => kind,
                None if self.defined.contains(&(id as SymbolId)) => Kind::Own,
                None => Kind::Foreign,
            };
            Symbol { name: name.clone(), kind }
        };
        self.names.iter().enumerate().map(symbol).collect()
    }
}

fn library_kind(name: &str, probe: &Probe) -> Option<Kind> {
    let is_of_driver = name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let is_harmless = ["cudaDeviceSynchronize", "cudaDeviceReset"].contains(&name);
    if is_of_driver || GPU_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !is_harmless {
        return None;
    }
    if probe.library_functions.contains(name) {
        return Some(if name.starts_with("cu") { Kind::Runtime } else { Kind::Library });
    }
    LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)).then_some(Kind::Library)
}

fn bears_on_launches(function: &Function, program: &Program) -> bool {
    function.instructions().any(|instruction| match instruction {
        Instruction::Mark { mark, .. } => *mark != Mark::Ask,
        Instruction::Call { callee: Operand::Symbol(callee), .. } => matches!(program.kind(*callee), Kind::Followed(_)),
        _ => false,
    })
}

/// The symbols that it does more with than call or ask about.
fn addresses(function: &Function) -> Vec<SymbolId> {
    let mut operands = Vec::new();
    for block in &function.blocks {
        operands.extend(block.phis.iter().flat_map(|phi| &phi.incoming).map(|(_, operand)| *operand));
        operands.extend(block.exit.operands());
        for instruction in &block.instructions {
            match instruction {
                Instruction::Call { arguments, .. } => operands.extend(arguments),
                Instruction::Mark { .. } | Instruction::Load { .. } => {}
                other => operands.extend(other.operands()),
            }
        }
    }
    operands.into_iter().filter_map(Operand::symbol).collect()
}
