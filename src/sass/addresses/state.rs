//! What is known of the registers at one place in the code.

use std::collections::{BTreeMap, BTreeSet};

use super::threads::{Condition, Threads};
use super::value::Value;
use crate::sass::operands::{Register, Sign};

/// Where a register got its value. Two unknowns are the same only if they come from one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Instruction(usize),
    Join(usize),
}

/// A predicate as one instruction tests it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guard {
    pub register: Register,
    pub origin: Origin,
    pub sign: Sign,
    pub condition: Condition,
}

#[derive(Clone, Debug, PartialEq)]
struct Slot {
    origin: Origin,
    value: Option<Value>,
    /// What the threads that passed a guard wrote.
    guarded: Option<((Register, Origin, Sign), Value)>,
}

/// A register that is not listed is not known.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The threads that get here together; `None` where the data decides that.
    pub active: Option<Threads>,
    registers: BTreeMap<Register, Slot>,
    predicates: BTreeMap<Register, (Origin, Condition)>,
}

impl Guard {
    fn identity(&self) -> (Register, Origin, Sign) {
        (self.register, self.origin, self.sign)
    }

    fn opposite(&self) -> Self {
        let sign = if self.sign == Sign::Plain { Sign::Inverted } else { Sign::Plain };
        Self { sign, condition: self.condition.not(), ..*self }
    }
}

impl State {
    pub fn new(active: Threads) -> Self {
        Self { active: Some(active), registers: BTreeMap::new(), predicates: BTreeMap::new() }
    }

    pub fn value(&self, register: Register, guard: Option<&Guard>) -> Option<Value> {
        let slot = self.registers.get(&register)?;
        match &slot.guarded {
            Some((own, value)) if Some(*own) == guard.map(Guard::identity) => Some(value.clone()),
            _ => slot.value.clone(),
        }
    }

    pub fn condition(&self, register: Option<Register>, sign: Sign) -> Condition {
        let plain = match register {
            Some(register) => self.predicates.get(&register).map_or(Condition::UNKNOWN, |(_, own)| *own),
            None => Condition::exactly(Threads::ALL),
        };
        if sign == Sign::Plain { plain } else { plain.not() }
    }

    /// `index` is that of the instruction, which stands in for the origin of a predicate that is not known.
    pub fn guard(&self, register: Option<Register>, sign: Sign, index: usize) -> Guard {
        let known = register.and_then(|register| self.predicates.get(&register));
        let origin = known.map_or(Origin::Instruction(index), |(origin, _)| *origin);
        Guard { register: register.unwrap_or(0), origin, sign, condition: self.condition(register, sign) }
    }

    /// Those of the active threads that meet the condition.
    pub fn meeting(&self, condition: Condition) -> Option<Threads> {
        self.active.zip(condition.if_true).map(|(active, meeting)| active.and(meeting))
    }

    pub fn forget(&mut self, register: Register) {
        self.registers.remove(&register);
        self.predicates.remove(&register);
    }

    pub fn set(&mut self, register: Register, value: Option<Value>, origin: Origin, guard: Option<&Guard>) {
        let slot = match guard {
            None => Slot { origin, value, guarded: None },
            Some(guard) => {
                let otherwise = self.value(register, Some(&guard.opposite()));
                let guarded = value.clone().map(|value| (guard.identity(), value));
                Slot { origin, value: Value::select(guard.condition, value, otherwise), guarded }
            }
        };
        if slot.value.is_some() || slot.guarded.is_some() {
            self.registers.insert(register, slot);
        } else {
            self.forget(register);
        }
    }

    pub fn set_predicate(&mut self, register: Register, condition: Condition, origin: Origin, guard: Option<&Guard>) {
        let condition = guard.map_or(condition, |guard| {
            guard.condition.and(condition).or(guard.condition.not().and(self.condition(Some(register), Sign::Plain)))
        });
        self.predicates.insert(register, (origin, condition));
    }

    /// Adds another way into `block`. For the way back to the start of a loop, `changed` has what the loop writes.
    pub fn merge(&mut self, other: &Self, block: usize, changed: Option<&BTreeSet<Register>>) {
        let both = self.active.zip(other.active);
        let choice = match both {
            Some((own, other)) if own.agrees_with(&other) => Condition::UNIFORM,
            Some((own, other)) if own.and(other) == Threads::NONE && changed.is_none() => Condition::exactly(own),
            _ => Condition::UNKNOWN,
        };
        self.active = if choice == Condition::UNIFORM { both.map(|(own, other)| own.or(other)) } else { None };
        let is_same = |register: &Register, own: Origin, other: Option<Origin>| match changed {
            Some(changed) => !changed.contains(register),
            None => Some(own) == other,
        };
        self.registers.retain(|register, slot| {
            let theirs = other.registers.get(register);
            if is_same(register, slot.origin, theirs.map(|own| own.origin)) {
                return true;
            }
            let value = Value::select(choice, slot.value.take(), theirs.and_then(|own| own.value.clone()));
            *slot = Slot { origin: Origin::Join(block), value, guarded: None };
            slot.value.is_some()
        });
        self.predicates.retain(|register, (origin, condition)| {
            if is_same(register, *origin, other.predicates.get(register).map(|(origin, _)| *origin)) {
                return true;
            }
            *origin = Origin::Join(block);
            *condition = condition.join(other.condition(Some(*register), Sign::Plain));
            choice == Condition::UNIFORM
        });
    }
}
