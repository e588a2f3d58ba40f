//! What one instruction does to the registers. An opcode that is not listed here leaves its results unknown.

use super::block::Block;
use super::compare;
use super::state::{Guard, Origin, State};
use super::threads::{Condition, Threads};
use super::value::{Value, widened};
use crate::sass::idioms::is_wide_division;
use crate::sass::listing::Instruction;
use crate::sass::operands::{Operand, Operands, Register, Sign, per_thread};
use crate::sass::uses::Program;

/// These give all threads the same result from the same inputs.
const PURE: &str = "IMAD IADD3 IADD VIADD LEA SHF LOP3 SEL PRMT SGXT BMSK IABS IMNMX VIMNMX VIADDMNMX FLO POPC BREV MOV IMUL \
    PLOP3 ISETP I2F I2FP F2I F2F MUFU FADD FMUL FFMA FSETP FSEL FMNMX FCHK DADD DMUL DFMA DSETP";

type Written<T> = Vec<(Register, T)>;

pub struct Step<'s, 'a> {
    pub instruction: &'s Instruction<'a>,
    pub operands: &'s Operands<'a>,
    pub guard: Option<Guard>,
    pub state: &'s State,
    block: &'s Block,
}

impl<'s, 'a> Step<'s, 'a> {
    pub fn new(program: &'s Program<'_, 'a>, index: usize, state: &'s State, block: &'s Block) -> Self {
        let instruction = program.at(index);
        let guard = instruction.guard.map(|guard| match Operand::parse(guard) {
            Operand::Predicate(register, sign) => state.guard(register, sign, index),
            _ => Guard { condition: Condition::UNKNOWN, ..state.guard(None, Sign::Plain, index) },
        });
        Self { instruction, operands: program.operands(index), guard, state, block }
    }

    pub fn value(&self, operand: &Operand<'_>) -> Option<Value> {
        let (plain, sign) = match *operand {
            Operand::Register(register, sign) => (self.state.value(register, self.guard.as_ref())?, sign),
            Operand::Number(number) => return Some(Value::constant(number as u32)),
            Operand::Constant(bank, address, sign) => (self.block.constant(bank, &self.address(address)?)?, sign),
            Operand::Address(address) => return self.address(address),
            Operand::Other(name) => return self.block.special_register(name),
            Operand::Predicate(..) => return None,
        };
        Some(match sign {
            Sign::Plain => plain,
            Sign::Negated => plain.negated(),
            Sign::Inverted => plain.negated().add(&Value::constant(u32::MAX)),
        })
    }

    /// The upper word of a 64-bit operand.
    pub fn upper(&self, operand: &Operand<'_>) -> Option<Value> {
        match *operand {
            Operand::Register(register, Sign::Plain) => self.state.value(register + 1, self.guard.as_ref()),
            Operand::Register(register, _) => {
                self.state.value(register + 1, self.guard.as_ref()).filter(Value::is_uniform).map(|_| Value::uniform())
            }
            Operand::Number(number) => Some(Value::constant((number >> 32) as u32)),
            Operand::Constant(..) => self.value(operand).map(|_| Value::uniform()),
            _ => None,
        }
    }

    /// `R2.X4+UR4+0x10`
    fn address(&self, terms: &str) -> Option<Value> {
        terms.split('+').try_fold(Value::constant(0), |sum, term| {
            let scale = term.split_once(".X").map_or(Some(1), |(_, scale)| scale.parse().ok())?;
            let operand =
                Some(Operand::parse(term)).filter(|own| matches!(own, Operand::Register(..) | Operand::Number(_)));
            Some(sum.add(&self.value(&operand?).filter(|own| !own.has_quotient)?.times(&Value::constant(scale))?))
        })
    }

    pub fn condition(&self, operand: Option<&Operand<'_>>) -> Condition {
        match operand {
            Some(Operand::Predicate(register, sign)) => self.state.condition(*register, *sign),
            _ => Condition::UNKNOWN,
        }
    }

    pub fn input(&self, index: usize) -> Option<Value> {
        self.value(self.operands.inputs.get(index)?)
    }

    fn number(&self, index: usize) -> Option<u32> {
        self.input(index)?.as_constant()
    }

    /// The low word of the result.
    fn result(&self) -> Option<Value> {
        let input = |index| self.input(index);
        match per_thread(self.instruction.opcode) {
            "MOV" | "MOV.64" | "S2R" | "S2UR" | "CS2R" | "CS2R.32" | "LDC" | "LDC.64" | "LDCU" | "LDCU.64"
            | "LDCU.128" => input(0),
            "R2UR" | "SHFL.IDX" => input(0).filter(Value::is_uniform),
            "IADD" | "IADD.64" | "VIADD" => Some(input(0)?.add(&input(1)?)),
            "IADD3" | "IADD3.64" => Some(input(0)?.add(&input(1)?).add(&input(2)?)),
            "IMUL" | "IMUL.U32" | "IMUL.WIDE" | "IMUL.WIDE.U32" => input(0)?.times(&input(1)?),
            "IMAD" | "IMAD.U32" | "IMAD.MOV" | "IMAD.MOV.U32" | "IMAD.IADD" | "IMAD.IADD.U32" | "IMAD.SHL"
            | "IMAD.SHL.U32" | "IMAD.WIDE" | "IMAD.WIDE.U32" => Some(input(0)?.times(&input(1)?)?.add(&input(2)?)),
            "IMAD.HI" | "IMAD.HI.U32" => self.upper_product(),
            "LEA" => Some(input(0)?.shifted_left(self.number(2)?)?.add(&input(1)?)),
            "LEA.HI" => Some(funnel(input(0), input(2), 32u32.checked_sub(self.number(3)?)?)?.add(&input(1)?)),
            "LEA.HI.SX32" => Some(input(0)?.shifted_right(32u32.checked_sub(self.number(2)?)?, true)?.add(&input(1)?)),
            "SHF.L.U32" | "SHF.R.U32.HI" | "SHF.R.S32.HI" => self.shift(),
            "SHF.R.U64" | "SHF.R.S64" => funnel(input(0), input(2), self.number(1)?),
            "LOP3.LUT" => Value::logic([&input(0)?, &input(1)?, &input(2)?], self.number(3)?),
            "SEL" => Value::select(self.condition(self.operands.inputs.get(2)), input(0), input(1)),
            "IMNMX" | "IMNMX.U32" | "VIMNMX" | "VIMNMX.U32" | "VIMNMX.S32" => self.extreme(),
            "IABS" => Value::apply([&input(0)?], |[number]| (number as i32).unsigned_abs()),
            "SGXT.U32" => {
                let mask = Value::constant(!u32::MAX.unbounded_shl(self.number(1)?));
                Value::logic([&input(0)?, &mask, &mask], 0xc0)
            }
            "PRMT" => Value::apply([&input(0)?, &input(1)?, &input(2)?], permute),
            "HFMA2" | "HFMA2.MMA" => halves(self.instruction.operands).map(Value::constant),
            _ => None,
        }
    }

    /// The upper word, where the result has one.
    fn upper_result(&self) -> Option<Value> {
        match per_thread(self.instruction.opcode) {
            "MOV.64" | "CS2R" => self.upper(self.operands.inputs.first()?),
            "IADD.64" => {
                let is_uniform = |operand: &Operand<'_>| self.upper(operand).is_some_and(|own| own.is_uniform());
                (self.operands.inputs.iter().all(is_uniform) && !self.result()?.is_exact()).then(Value::uniform)
            }
            "IMAD.WIDE" | "IMAD.WIDE.U32" => self.upper_product(),
            _ => None,
        }
    }

    /// The word that follows a constant, for a load of several.
    fn later_constant(&self, words: u16) -> Option<Value> {
        let [Operand::Constant(bank, address, Sign::Plain)] = self.operands.inputs[..] else { return None };
        self.block.constant(bank, &self.address(address)?.add(&Value::constant(4 * u32::from(words))))
    }

    fn upper_product(&self) -> Option<Value> {
        let upper = self.operands.inputs.get(2).map_or(Some(Value::constant(0)), |addend| self.upper(addend))?;
        let widen = |number: u32| widened(number, self.instruction.has("U32"));
        let compute = |[a, b, low, upper]: [u32; 4]| {
            (widen(a).wrapping_mul(widen(b)).wrapping_add(i64::from(upper) << 32 | i64::from(low)) >> 32) as u32
        };
        let (a, b) = (self.input(0)?, self.input(1)?);
        let is_a_size = |factor: &Value| factor.as_constant().is_some_and(|size| size <= u16::MAX.into());
        let only_carries =
            a.is_uniform() && b.is_uniform() || !a.is_exact() && is_a_size(&b) || !b.is_exact() && is_a_size(&a);
        Value::apply([&a, &b, &self.input(2)?, &upper], compute)
            .or_else(|| (only_carries && upper.is_uniform()).then(Value::uniform))
            .or_else(|| (a.is_uniform() || b.is_uniform()).then(Value::quotient))
    }

    fn shift(&self) -> Option<Value> {
        let (is_left, is_signed) = (self.instruction.has("L"), self.instruction.has("S32"));
        let (value, by) = (self.input(if is_left { 0 } else { 2 })?, self.input(1)?);
        match by.as_constant() {
            Some(by) if is_left => value.shifted_left(by),
            Some(by) => value.shifted_right(by, is_signed),
            None => Value::apply([&value, &by], |[number, by]| match (is_left, is_signed) {
                (true, _) => number.unbounded_shl(by),
                (_, true) => (number as i32).unbounded_shr(by) as u32,
                _ => number.unbounded_shr(by),
            }),
        }
    }

    fn extreme(&self) -> Option<Value> {
        let is_least = self.condition(self.operands.inputs.get(2)).exact()? == Threads::ALL;
        let order = |number: u32| widened(number, self.instruction.has("U32"));
        let (a, b) = (self.input(0)?, self.input(1)?);
        let extreme = Value::apply([&a, &b], |[a, b]| if (order(a) < order(b)) == is_least { a } else { b });
        // A trip count starts with the greater of an index and its bound.
        extreme.or_else(|| (!is_least && (a.is_uniform() || b.is_uniform())).then(Value::quotient))
    }

    fn has_quotient(&self) -> bool {
        self.operands.inputs.iter().any(|own| self.value(own).is_some_and(|own| own.has_quotient))
    }

    fn carries(&self) -> bool {
        matches!(per_thread(self.instruction.operation), "IADD3" | "IADD" | "LEA")
    }

    /// What it writes to registers, and to predicates.
    fn outputs(&self) -> (Written<Option<Value>>, Written<Condition>) {
        let result = self.result();
        let is_uniform = self.is_uniform();
        let has_quotient = self.has_quotient();
        // A carry, like a bounds check, splits a warp only at an edge.
        let splits_no_warp = is_uniform || self.carries() && result.as_ref().is_some_and(|own| !own.is_exact());
        let otherwise = if splits_no_warp { Condition::UNIFORM } else { Condition::UNKNOWN };
        let mut values = Vec::new();
        let mut conditions = Vec::new();
        for (position, output) in self.operands.outputs.iter().enumerate() {
            if let Operand::Predicate(Some(register), _) = *output {
                let known = if position == 0 { compare::outcome(self, result.as_ref()) } else { None };
                conditions.push((register, known.unwrap_or(otherwise)));
            }
            let Operand::Register(first, _) = *output else { continue };
            for word in 0..self.operands.width {
                let known =
                    if word == 0 { result.clone() } else { self.upper_result().or_else(|| self.later_constant(word)) };
                let mut value = known.or_else(|| is_uniform.then(Value::uniform));
                value.iter_mut().filter(|own| !own.is_exact()).for_each(|own| own.has_quotient |= has_quotient);
                values.push((first + word, value));
            }
        }
        (values, conditions)
    }

    /// Whether all threads of a warp get the same results, whatever those are.
    fn is_uniform(&self) -> bool {
        let is_uniform = |operand: &Operand<'_>| match operand {
            Operand::Predicate(..) => self.condition(Some(operand)).is_uniform(),
            // A floating-point number.
            Operand::Other(text) if text.parse::<f64>().is_ok() => true,
            _ => self.value(operand).is_some_and(|value| value.is_uniform()),
        };
        let (inputs, is_together) = (&self.operands.inputs, self.state.active.is_some());
        match per_thread(self.instruction.operation) {
            "R2UR" | "VOTEU" | "REDUX" => is_together,
            "SHFL" => {
                is_together
                    && self.instruction.has("IDX")
                    && inputs.get(1).is_some_and(is_uniform)
                    && self.number(2) == Some(31)
            }
            "LDG" | "LDS" | "LD" | "LDC" | "LDCU" => is_together && inputs.iter().all(is_uniform),
            operation => inputs.iter().all(is_uniform) && PURE.split(' ').any(|own| own == operation),
        }
    }
}

pub fn execute(program: &Program<'_, '_>, index: usize, state: &mut State, block: &Block) {
    if program.at(index).is_call() {
        return call(program, index, state);
    }
    let step = Step::new(program, index, state, block);
    let (values, mut conditions) = step.outputs();
    if step.has_quotient() && !step.carries() && !conditions.is_empty() && !program.decides_on_a_loop(index) {
        conditions.iter_mut().for_each(|(_, own)| *own = Condition::UNKNOWN);
    }
    let (guard, origin) = (step.guard, Origin::Instruction(index));
    if matches!(step.operands.outputs.first(), Some(Operand::Other(_))) {
        program.written(index).into_iter().for_each(|register| state.forget(register));
    }
    values.into_iter().for_each(|(register, value)| state.set(register, value, origin, guard.as_ref()));
    conditions.into_iter().for_each(|(register, own)| state.set_predicate(register, own, origin, guard.as_ref()));
}

fn call(program: &Program<'_, '_>, index: usize, state: &mut State) {
    let routine = program.callee(index).filter(|name| is_wide_division(name));
    let is_known = |register: &Register| state.value(*register, None).is_some();
    let divides_an_index =
        routine.is_some_and(|name| name.contains("div") && program.arguments(name).iter().all(is_known));
    for register in program.written(index) {
        state.forget(register);
        if divides_an_index && program.at(index).guard.is_none() {
            state.set(register, Some(Value::quotient()), Origin::Instruction(index), None);
        }
    }
}

/// The low word of a 64-bit value that is shifted right.
fn funnel(low: Option<Value>, upper: Option<Value>, by: u32) -> Option<Value> {
    Some(low?.shifted_right(by, false)?.add(&upper?.shifted_left(32u32.checked_sub(by)?)?))
}

/// Each of the selector's four digits picks a byte, or with its top bit that byte's sign.
fn permute([low, selector, upper]: [u32; 3]) -> u32 {
    let bytes = (u64::from(upper) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|at| match (selector >> at & 8, bytes[(selector >> at & 7) as usize]) {
        (0, byte) => byte,
        (_, byte) => (byte as i8 >> 7) as u8,
    }))
}

/// `HFMA2 R0, -RZ, RZ, 0, 2.384185791015625e-07` moves a small integer, written as two halves.
fn halves(operands: &str) -> Option<u32> {
    let half = operands.split_once(", -RZ, RZ, 0, ")?.1.trim().parse::<f64>().ok()?;
    // Up to 2048, a half's bits are its value in units of 2^-24.
    Some(half * f64::from(1 << 24)).filter(|steps| (0.0..=2048.0).contains(steps)).map(|steps| steps.round() as u32)
}
