//! A file's host code after the optimizer, in one form for GCC and clang: only what can decide a launch.

mod builder;
mod exposure;
mod gimple;
mod llvm;
mod module;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use nvocc_core::Location;
use serde::{Deserialize, Serialize};

use super::{Compiler, Probe};
use module::Module;

pub use exposure::is_global;

/// An index into a function's variables. A local in memory is one too, whose value is never known.
pub type Variable = u32;
/// An index into the program's symbols.
pub type SymbolId = u32;

/// Holds what the last call called. For the mark of a `<<<>>>`, that is the kernel.
pub const CALLEE: Variable = 0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub symbols: Vec<Symbol>,
    /// Those that launch a kernel or set an attribute, themselves or through others.
    pub functions: Vec<Function>,
    /// The symbols whose address stands in data or in another function, and the kernels that device code launches.
    pub addressed: BTreeSet<SymbolId>,
    /// By the number in each mark. `None` inside the toolkit.
    pub places: Vec<Option<Location>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Symbol {
    /// For a kernel of this file, as ptxas prints it.
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// This file does not define it. A declaration does not show whether it is a kernel.
    #[default]
    Foreign,
    Kernel,
    /// By its index among the functions.
    Followed(usize),
    /// Any other function or variable of this file.
    Own,
    /// A function of the CUDA runtime whose result is a status.
    Runtime,
    /// Of the C or C++ library, which knows nothing of the GPU.
    Library,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub symbol: SymbolId,
    /// Other files can call it.
    pub is_exported: bool,
    /// Some function of this file names it in its source, though the optimizer may have left no call.
    pub is_named: bool,
    pub parameters: Vec<Variable>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    /// The variables that are known to be no pointers, with their bits.
    #[serde(skip)]
    integers: BTreeMap<Variable, u32>,
    /// The variables whose memory may hold what some code knows of the GPU.
    pub exposed: BTreeSet<Variable>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    /// The compiler's block that this is part of. Phis name their predecessors by that.
    pub origin: usize,
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
    /// Where an exception of its last call goes.
    pub handler: Option<usize>,
}

/// A variable whose value depends on the block that came before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phi {
    pub result: Variable,
    pub incoming: Vec<(usize, Operand)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    Number(i128),
    Variable(Variable),
    /// Its address.
    Symbol(SymbolId),
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Instruction {
    /// `width` is the result's, where its type is known.
    Compute {
        result: Variable,
        operation: Operation,
        operands: Vec<Operand>,
        width: Option<Width>,
    },
    Compare {
        result: Variable,
        comparison: Comparison,
    },
    Load {
        result: Variable,
        address: Vec<Operand>,
    },
    Store {
        address: Vec<Operand>,
        values: Vec<Operand>,
    },
    Call {
        result: Option<Variable>,
        callee: Operand,
        arguments: Vec<Operand>,
    },
    Mark {
        mark: Mark,
        result: Option<Variable>,
        operands: Vec<Operand>,
    },
}

/// What the prelude's `asm` statements stand for. It says what their operands are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    Launch,
    Set,
    Ask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Copy,
    Convert,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Least,
    Most,
    /// Its result is not known.
    Other,
}

/// Of an integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Width {
    pub bits: u32,
    pub is_signed: bool,
}

/// `left < right` or `left == right`, or the opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Comparison {
    pub is_less: bool,
    pub left: Operand,
    pub right: Operand,
    pub is_negated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Exit {
    Jump(usize),
    /// `memory` keeps the outcome, where the function makes the same comparison twice.
    Branch {
        comparison: Comparison,
        memory: Option<Variable>,
        then: usize,
        otherwise: usize,
    },
    Return(Operand),
    /// `exit`, with which a program that works can also end.
    End,
    /// It aborts or throws.
    #[default]
    Fail,
}

impl Program {
    pub fn read(compiler: Compiler, written: &str, printed: &str, probe: &Probe) -> Result<Self, String> {
        let mut module = Module::default();
        let parsed = match compiler {
            Compiler::Gcc => gimple::read(written, printed, &mut module),
            Compiler::Clang => llvm::read(written, &mut module),
        };
        parsed.ok_or("the host compiler's output is in a form that we do not know")?;
        module.finish(probe)
    }

    pub fn marks(&self) -> impl Iterator<Item = (Mark, &[Operand])> {
        self.functions.iter().flat_map(Function::marks)
    }

    /// Whether another file can get a function of this one to launch a kernel or set an attribute.
    pub fn can_be_called_back(&self) -> bool {
        self.functions.iter().any(|function| function.is_exported && !self.is_main(function))
    }

    pub fn is_main(&self, function: &Function) -> bool {
        self.name(function.symbol) == "main"
    }

    pub fn kind(&self, symbol: SymbolId) -> Kind {
        self.symbols[symbol as usize].kind
    }

    pub fn name(&self, symbol: SymbolId) -> &str {
        &self.symbols[symbol as usize].name
    }
}

impl Function {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn marks(&self) -> impl Iterator<Item = (Mark, &[Operand])> {
        self.instructions().filter_map(|instruction| match instruction {
            Instruction::Mark { mark, operands, .. } => Some((*mark, &operands[..])),
            _ => None,
        })
    }
}

impl Block {
    /// Without its handler.
    pub fn successors(&self) -> Vec<usize> {
        match self.exit {
            Exit::Jump(next) => vec![next],
            Exit::Branch { then, otherwise, .. } => vec![then, otherwise],
            Exit::Return(_) | Exit::End | Exit::Fail => Vec::new(),
        }
    }
}

impl Instruction {
    pub fn result(&self) -> Option<Variable> {
        match *self {
            Self::Compute { result, .. } | Self::Compare { result, .. } | Self::Load { result, .. } => Some(result),
            Self::Call { result, .. } | Self::Mark { result, .. } => result,
            Self::Store { .. } => None,
        }
    }

    pub fn operands(&self) -> Vec<Operand> {
        match self {
            Self::Compute { operands, .. } | Self::Mark { operands, .. } => operands.clone(),
            Self::Compare { comparison, .. } => vec![comparison.left, comparison.right],
            Self::Load { address, .. } => address.clone(),
            Self::Store { address, values } => [&address[..], values].concat(),
            Self::Call { callee, arguments, .. } => [&[*callee], &arguments[..]].concat(),
        }
    }
}

impl Exit {
    pub fn operands(&self) -> Vec<Operand> {
        match *self {
            Self::Branch { comparison, memory, .. } => {
                [comparison.left, comparison.right].into_iter().chain(memory.map(Operand::Variable)).collect()
            }
            Self::Return(value) => vec![value],
            Self::Jump(_) | Self::End | Self::Fail => Vec::new(),
        }
    }
}

impl Operand {
    pub fn variable(self) -> Option<Variable> {
        if let Self::Variable(variable) = self { Some(variable) } else { None }
    }

    pub fn symbol(self) -> Option<SymbolId> {
        if let Self::Symbol(symbol) = self { Some(symbol) } else { None }
    }
}

impl Comparison {
    /// `relation` is `lt`, `le`, `gt`, `ge`, `eq` or `ne`.
    fn new(relation: &str, left: Operand, right: Operand) -> Option<Self> {
        let (is_less, is_swapped, is_negated) = match relation {
            "lt" => (true, false, false),
            "ge" => (true, false, true),
            "gt" => (true, true, false),
            "le" => (true, true, true),
            "eq" => (false, false, false),
            "ne" => (false, false, true),
            _ => return None,
        };
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        Some(Self { is_less, left, right, is_negated })
    }

    fn is_nonzero(value: Operand) -> Self {
        Self { is_less: false, left: value, right: Operand::Number(0), is_negated: true }
    }
}
