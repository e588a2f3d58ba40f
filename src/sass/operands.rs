//! An instruction's operands, and which registers it writes.

use std::ops::Range;

use super::listing::Instruction;

/// A register or a predicate, of a thread or of a warp. Each kind has a range of numbers.
pub type Register = u16;

const UNIFORM: Register = 256;
const PREDICATES: Register = 512;
const UNIFORM_PREDICATES: Register = 520;
pub const ALL_REGISTERS: Range<Register> = 0..528;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand<'a> {
    Register(Register, Sign),
    /// `None` is always true.
    Predicate(Option<Register>, Sign),
    Number(u64),
    /// `c[0x0][R2+0x10]` has the bank 0 and the address `R2+0x10`.
    Constant(u64, &'a str, Sign),
    /// What is between the brackets.
    Address(&'a str),
    Other(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Plain,
    Negated,
    Inverted,
}

impl<'a> Operand<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim();
        let (sign, bare) = match text.split_at_checked(1) {
            Some(("-", rest)) => (Sign::Negated, rest),
            Some(("~" | "!", rest)) => (Sign::Inverted, rest),
            _ => (Sign::Plain, text),
        };
        let number = |number: u64| match sign {
            Sign::Plain => Self::Number(number),
            Sign::Negated => Self::Number(number.wrapping_neg()),
            Sign::Inverted => Self::Number(!number),
        };
        if let Some((before, address)) = bare.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            let bank = before.strip_prefix("c[").and_then(|bank| hexadecimal(bank.trim_end().strip_suffix(']')?));
            return bank.map_or(Self::Address(address), |bank| Self::Constant(bank, address, sign));
        }
        match bare.split('.').next().unwrap_or_default() {
            "RZ" | "URZ" | "SRZ" => number(0),
            "PT" | "UPT" => Self::Predicate(None, sign),
            name => match register(name) {
                Some(own @ PREDICATES..) => Self::Predicate(Some(own), sign),
                Some(own) => Self::Register(own, sign),
                None => hexadecimal(bare).map_or(Self::Other(text), number),
            },
        }
    }

    pub fn is_predicate(&self) -> bool {
        matches!(self, Self::Predicate(..))
    }
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn register(name: &str) -> Option<Register> {
    let (kind, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let (first, count) = match kind {
        "R" => (0, 255),
        "UR" => (UNIFORM, 255),
        "P" => (PREDICATES, 7),
        "UP" => (UNIFORM_PREDICATES, 7),
        _ => return None,
    };
    number.parse::<Register>().ok().filter(|number| *number < count).map(|number| first + number)
}

/// An instruction's operands, apart.
pub struct Operands<'a> {
    pub outputs: Vec<Operand<'a>>,
    pub inputs: Vec<Operand<'a>>,
    /// How many registers an output fills.
    pub width: Register,
}

impl<'a> Operands<'a> {
    pub fn of(instruction: &Instruction<'a>) -> Self {
        let mut outputs: Vec<_> = instruction.operands.split_terminator(',').map(Operand::parse).collect();
        let inputs = outputs.split_off(output_count(instruction, &outputs).min(outputs.len()));
        Self { outputs, inputs, width: width(instruction) }
    }

    pub fn written(&self) -> impl Iterator<Item = Register> + '_ {
        self.outputs.iter().flat_map(|output| match *output {
            Operand::Register(first, _) => first..first + self.width,
            Operand::Predicate(Some(own), _) => own..own + 1,
            Operand::Other("PR") => PREDICATES..UNIFORM_PREDICATES,
            Operand::Other("UPR") => UNIFORM_PREDICATES..ALL_REGISTERS.end,
            _ => 0..0,
        })
    }

    /// Of a pair, only the first register counts.
    pub fn reads(&self, register: Register) -> bool {
        let is_it = |input: &Operand<'_>| matches!(input, Operand::Register(own, _) | Operand::Predicate(Some(own), _) if *own == register);
        self.inputs.iter().any(is_it)
    }
}

/// The operation, without the `U` of its form for a whole warp.
pub fn per_thread(opcode: &str) -> &str {
    opcode.strip_prefix('U').unwrap_or(opcode)
}

fn output_count(instruction: &Instruction<'_>, operands: &[Operand<'_>]) -> usize {
    let predicates = |from: usize| operands.iter().skip(from).take(2).take_while(|own| own.is_predicate()).count();
    match per_thread(instruction.operation) {
        "BRA" | "BRX" | "CALL" | "RET" | "EXIT" | "BREAK" | "BSSY" | "BAR" | "WARPSYNC" | "NANOSLEEP" => 0,
        _ if matches!(operands.first(), Some(Operand::Address(_))) => 0,
        "VOTE" | "VOTEU" => operands.len().saturating_sub(1),
        "PLOP3" | "FCHK" => predicates(0),
        operation if operation.contains("SETP") => predicates(0),
        "TEX" | "TLD" | "TLD4" | "TXD" => predicates(0) + 2,
        "LDG" if instruction.has("256") => 2,
        _ if predicates(0) > 0 => predicates(0) + 1,
        _ => 1 + predicates(1),
    }
}

/// Too many only costs what was known of the registers beyond.
fn width(instruction: &Instruction<'_>) -> Register {
    let has_any = |words: &[&str]| instruction.modifiers().any(|own| words.contains(&own));
    let pair_if = |is_pair: bool| 1 + Register::from(is_pair);
    match per_thread(instruction.operation) {
        "SHF" => 1,
        "DADD" | "DMUL" | "DFMA" | "DMNMX" | "LEPC" => 2,
        "CS2R" | "CS2UR" => pair_if(!has_any(&["32"])),
        "F2F" => pair_if(instruction.modifiers().next() == Some("F64")),
        "I2F" => pair_if(has_any(&["F64"])),
        "F2I" => pair_if(has_any(&["U64", "S64"])),
        "LDSM" if !has_any(&["4"]) => pair_if(has_any(&["2"])),
        "HMMA" if !has_any(&["F32"]) => 2,
        "LDSM" | "HMMA" | "IMMA" | "BMMA" | "QMMA" | "OMMA" | "TEX" | "TLD" | "TLD4" | "TXD" | "SULD" => 4,
        "DMMA" => 8,
        "HGMMA" | "IGMMA" | "QGMMA" | "BGMMA" | "LDTM" => matrix_width(instruction),
        _ if has_any(&["128", "256"]) => 4,
        _ => pair_if(has_any(&["64", "U64", "S64", "F64", "WIDE"])),
    }
}

/// `HGMMA.64x128x16` leaves 128 columns in at most 64 registers.
fn matrix_width(instruction: &Instruction<'_>) -> Register {
    let columns = instruction.modifiers().find_map(|shape| shape.strip_prefix("64x")?.split('x').next()?.parse().ok());
    columns.map_or(128, |columns: Register| columns.min(256) / 2)
}
