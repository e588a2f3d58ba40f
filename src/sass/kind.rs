//! The kinds of instruction that a profile counts.

use nvocc_core::Feature;
use serde::{Deserialize, Serialize};

use super::listing::Instruction;

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    TensorCores,
    AsyncCopy,
    Fp64,
    Division64,
    Division32,
    FloatDivision,
    Spill,
    LocalMemory,
    CasLoop,
    Atomic,
    /// Of `sinf` and its relatives, for a huge argument.
    SlowPath,
    Call,
    GenericAccess,
    GlobalLoad,
    GlobalStore,
    SharedLoad,
    SharedStore,
    Barrier,
    Conversion,
    SpecialFunction,
}

impl Kind {
    /// What its opcode alone says. Divisions and the like take several instructions.
    pub fn of(instruction: &Instruction<'_>) -> Option<Self> {
        Some(match instruction.operation {
            // It is there to keep others apart, and never runs.
            _ if instruction.guard == Some("!PT") => return None,
            "LDL" | "STL" | "LDS" | "STS" if instruction.is_spill => Self::Spill,
            "LDL" | "STL" => Self::LocalMemory,
            "LDG" => Self::GlobalLoad,
            "STG" => Self::GlobalStore,
            "LDS" | "LDSM" => Self::SharedLoad,
            "STS" | "STSM" => Self::SharedStore,
            "LD" | "ST" => Self::GenericAccess,
            "DADD" | "DMUL" | "DFMA" | "DSETP" | "DMNMX" => Self::Fp64,
            "MUFU" | "FRND" if instruction.opcode.contains("64") => Self::Fp64,
            "MUFU" => Self::SpecialFunction,
            "F2F" | "F2FP" | "F2I" | "F2IP" | "I2F" | "I2FP" => Self::Conversion,
            "LDGSTS" | "UBLKCP" | "UTMALDG" | "UTMASTG" => Self::AsyncCopy,
            "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" | "SUATOM" | "SURED" => Self::Atomic,
            "BAR" => Self::Barrier,
            // `HFMA2.MMA` has it as a modifier, and is plain arithmetic.
            operation if operation.ends_with("MMA") => Self::TensorCores,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::TensorCores => "tensor-core instructions",
            Self::AsyncCopy => "async copies",
            Self::Fp64 => "FP64",
            Self::Division64 => "64-bit divisions",
            Self::Division32 => "32-bit divisions",
            Self::FloatDivision => "float divisions",
            Self::Spill => "spills",
            Self::LocalMemory => "local-memory accesses",
            Self::CasLoop => "compare-and-swap loops",
            Self::Atomic => "atomics",
            Self::SlowPath => "slow paths of sin, cos or tan",
            Self::Call => "calls",
            Self::GenericAccess => "generic accesses",
            Self::GlobalLoad => "global loads",
            Self::GlobalStore => "global stores",
            Self::SharedLoad => "shared loads",
            Self::SharedStore => "shared stores",
            Self::Barrier => "barriers",
            Self::Conversion => "conversions",
            Self::SpecialFunction => "special functions",
        }
    }

    /// The word for it in a budget.
    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Fp64 => Some(Feature::Fp64),
            Self::Division64 | Self::Division32 | Self::FloatDivision => Some(Feature::Division),
            Self::Spill | Self::LocalMemory => Some(Feature::LocalMemory),
            Self::TensorCores => Some(Feature::TensorCores),
            Self::AsyncCopy => Some(Feature::AsyncCopy),
            Self::CasLoop | Self::Atomic => Some(Feature::Atomics),
            _ => None,
        }
    }

    pub fn more_is_better(self) -> bool {
        matches!(self, Self::TensorCores | Self::AsyncCopy)
    }

    pub fn is_global(self) -> bool {
        matches!(self, Self::GlobalLoad | Self::GlobalStore)
    }

    pub fn is_shared(self) -> bool {
        matches!(self, Self::SharedLoad | Self::SharedStore)
    }
}

/// What one thread of a load or store moves.
pub fn bits(instruction: &Instruction<'_>) -> u16 {
    if matches!(instruction.operation, "LDSM" | "STSM") {
        return 128;
    }
    let size = |modifier: &str| modifier.trim_start_matches(['U', 'S']).parse().ok();
    instruction.modifiers().filter_map(size).find(|bits| [8, 16, 64, 128, 256].contains(bits)).unwrap_or(32)
}
