//! What is known of a variable: a range of integers, or the address of a symbol.

use nvocc_core::Span;

use crate::sites::program::{Operation, SymbolId, Width};

/// Beyond every integer type, and small enough that no operation on it overflows but a product.
const INFINITE: i128 = 1 << 65;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    pub least: i128,
    pub most: i128,
    pub address: Option<SymbolId>,
    /// It comes from out of sight, so it may depend on the GPU. Any other depends on the program's input at most.
    pub is_hidden: bool,
    /// It is one of several constants, among which the input chose.
    pub is_chosen: bool,
}

impl Value {
    pub const INPUT: Self = Self::between(-INFINITE, INFINITE);
    pub const HIDDEN: Self = Self::INPUT.hidden_if(true);

    pub const fn between(least: i128, most: i128) -> Self {
        Self { least, most, address: None, is_hidden: false, is_chosen: false }
    }

    pub fn exactly(number: impl Into<i128>) -> Self {
        let number = number.into();
        if number.unsigned_abs() < INFINITE as u128 { Self::between(number, number) } else { Self::INPUT }
    }

    pub fn address_of(symbol: SymbolId) -> Self {
        Self { address: Some(symbol), ..Self::between(1, INFINITE) }
    }

    pub const fn hidden_if(self, is_hidden: bool) -> Self {
        Self { is_hidden: self.is_hidden || is_hidden, ..self }
    }

    pub fn chosen_if(self, is_chosen: bool) -> Self {
        Self { is_chosen: self.is_exact() && (self.is_chosen || is_chosen), ..self }
    }

    pub fn number(self) -> Option<i128> {
        (self.least == self.most).then_some(self.least)
    }

    pub fn is_exact(self) -> bool {
        self.number().is_some() || self.address.is_some()
    }

    pub fn forgotten(self) -> Self {
        Self::INPUT.hidden_if(self.is_hidden)
    }

    /// The narrowest that holds both.
    pub fn join(self, other: Self) -> Self {
        let address = if self.address == other.address { self.address } else { None };
        Self { address, ..Self::between(self.least.min(other.least), self.most.max(other.most)) }
            .hidden_if(self.is_hidden || other.is_hidden)
            .chosen_if(self.is_chosen || other.is_chosen)
    }

    /// Gives an operand the same value on all paths: the join of its values there, where `is_wanted` holds for those.
    pub fn join_across(mut paths: Vec<&mut [Self]>, is_wanted: impl Fn(&[Self]) -> bool) {
        for index in 0..paths.first().map_or(0, |operands| operands.len()) {
            let values: Vec<Self> = paths.iter().map(|operands| operands[index]).collect();
            if is_wanted(&values) {
                let joined = values[1..].iter().copied().fold(values[0], Self::join);
                paths.iter_mut().for_each(|operands| operands[index] = joined);
            }
        }
    }

    /// As an unsigned figure of a launch. A bound that only its type sets is none.
    pub fn span(self) -> Span {
        if let Some(number) = self.number() {
            return Span::of(Some(number as u64));
        }
        let bound = |number: i128| u64::try_from(number).ok().filter(|number| *number < 1 << 28);
        if self.least < 0 {
            Span::UNKNOWN
        } else {
            Span { least: bound(self.least).unwrap_or(0), most: bound(self.most) }
        }
    }

    /// `width` is the result's. Without it, only a result that fits every type is believed.
    pub fn compute(operation: Operation, operands: &[Self], width: Option<Width>) -> Self {
        let range = match (operation, operands) {
            (Operation::Copy, [only]) => return *only,
            (Operation::Convert, [only]) if only.address.is_some() => return *only,
            (Operation::Convert, [only]) => Some((only.least, only.most)),
            (_, [left, right]) => binary(operation, *left, *right),
            _ => None,
        };
        let (least, most) = range.unwrap_or((-INFINITE, INFINITE));
        let fitted = match width {
            Some(width) => fitted(least, most, width),
            None if least >= 0 && most < 128 => Self::between(least, most),
            None => Self::INPUT,
        };
        // A flag that is known to be clear decides an `and` alone.
        let is_absorbed = |value: &Self| value.number().is_none() && fitted.number().is_some();
        let is_hidden = operands.iter().any(|value| value.is_hidden && !is_absorbed(value));
        fitted.hidden_if(is_hidden).chosen_if(operands.iter().any(|value| value.is_chosen))
    }

    /// Whether `self < other`, or else whether `self == other`, where that is decided.
    pub fn compare(self, is_less: bool, other: Self) -> Option<bool> {
        if is_less {
            (self.most < other.least || self.least >= other.most).then_some(self.most < other.least)
        } else if self.is_exact() && other.is_exact() && self.address.is_some() == other.address.is_some() {
            Some((self.number(), self.address) == (other.number(), other.address))
        } else {
            (self.most < other.least || other.most < self.least).then_some(false)
        }
    }

    /// Both values, given the outcome of that comparison.
    pub fn given(self, is_less: bool, other: Self, outcome: bool) -> [Self; 2] {
        let within = |value: Self, least: i128, most: i128| Self {
            least: value.least.max(least),
            most: value.most.min(most),
            ..value
        };
        let without = |value: Self, number: Option<i128>| Self {
            least: value.least + i128::from(number == Some(value.least)),
            most: value.most - i128::from(number == Some(value.most)),
            ..value
        };
        let below = |most: i128| if most == INFINITE { most } else { most - 1 };
        let above = |least: i128| if least == -INFINITE { least } else { least + 1 };
        match (is_less, outcome) {
            (true, true) => [within(self, -INFINITE, below(other.most)), within(other, above(self.least), INFINITE)],
            (true, false) => [within(self, other.least, INFINITE), within(other, -INFINITE, self.most)],
            (false, true) => [within(self, other.least, other.most), within(other, self.least, self.most)],
            (false, false) => [without(self, other.number()), without(other, self.number())],
        }
    }
}

/// The range of the result, with no overflow.
fn binary(operation: Operation, left: Value, right: Value) -> Option<(i128, i128)> {
    let corners = |apply: fn(i128, i128) -> Option<i128>| {
        let pairs = [left.least, left.most].into_iter().flat_map(|one| [(one, right.least), (one, right.most)]);
        let results = pairs.map(|(one, other)| apply(one, other)).collect::<Option<Vec<_>>>()?;
        Some((*results.iter().min()?, *results.iter().max()?))
    };
    let numbers = left.number().zip(right.number());
    let is_shift = right.least >= 0 && right.most < 64;
    let are_flags = [left, right].iter().all(|value| value.least >= 0 && value.most <= 1);
    match (operation, numbers) {
        (Operation::Add, _) => corners(i128::checked_add),
        (Operation::Subtract, _) => corners(i128::checked_sub),
        (Operation::Multiply, _) => corners(i128::checked_mul),
        (Operation::Divide, _) if right.least > 0 => corners(i128::checked_div),
        (Operation::ShiftLeft, _) if is_shift => corners(|number, bits| number.checked_mul(1 << bits)),
        (Operation::ShiftRight, _) if is_shift => corners(|number, bits| Some(number >> bits)),
        (Operation::Least, _) => corners(|one, other| Some(one.min(other))),
        (Operation::Most, _) => corners(|one, other| Some(one.max(other))),
        (Operation::Remainder, Some(_)) => corners(i128::checked_rem),
        (Operation::Remainder, None) if left.least >= 0 && right.least > 0 => Some((0, right.most - 1)),
        (Operation::And, _) if numbers.is_some() || are_flags => corners(|one, other| Some(one & other)),
        (Operation::And, _) => [left, right].iter().filter(|mask| mask.least >= 0).map(|mask| (0, mask.most)).min(),
        (Operation::Or, _) if numbers.is_some() || are_flags => corners(|one, other| Some(one | other)),
        (Operation::Or, _) if left.least >= 0 && right.least >= 0 => {
            Some((left.least.max(right.least), left.most + right.most))
        }
        (Operation::Xor, Some(_)) => corners(|one, other| Some(one ^ other)),
        _ => None,
    }
}

/// A number wraps around. A range that passes its type can be anything in it.
fn fitted(least: i128, most: i128, width: Width) -> Value {
    let size = 1i128 << width.bits.min(64);
    let lowest = if width.is_signed { -size / 2 } else { 0 };
    if least >= lowest && most < lowest + size {
        Value::between(least, most)
    } else if least == most {
        Value::exactly((least.rem_euclid(size) - lowest) % size + lowest)
    } else {
        Value::between(lowest, lowest + size - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small types are tried in full against Rust's own arithmetic.
    #[test]
    fn a_result_always_lies_in_its_range() {
        use Operation::*;
        let apply = |operation, one: i8, other: i8| match operation {
            Add => Some(one.wrapping_add(other)),
            Subtract => Some(one.wrapping_sub(other)),
            Multiply => Some(one.wrapping_mul(other)),
            Divide => one.checked_div(other),
            Remainder => one.checked_rem(other),
            And => Some(one & other),
            Or => Some(one | other),
            Xor => Some(one ^ other),
            ShiftLeft => one.checked_shl(other as u32),
            ShiftRight => one.checked_shr(other as u32),
            Least => Some(one.min(other)),
            _ => Some(one.max(other)),
        };
        let ranges = [(0, 0), (1, 1), (0, 1), (3, 3), (-5, -5), (-128, -120), (-3, 4), (2, 7), (100, 127), (127, 127)];
        for operation in [Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight, Least, Most]
        {
            for (left, right) in ranges.iter().flat_map(|left| ranges.map(|right| (*left, right))) {
                let values = [left, right].map(|(least, most): (i8, i8)| Value::between(least.into(), most.into()));
                let result = Value::compute(operation, &values, Some(Width { bits: 8, is_signed: true }));
                for (one, other) in (left.0..=left.1).flat_map(|one| (right.0..=right.1).map(move |other| (one, other)))
                {
                    let holds = |value: Value, number: i8| (value.least..=value.most).contains(&number.into());
                    assert!(
                        apply(operation, one, other).is_none_or(|real| holds(result, real)),
                        "{one} {operation:?} {other}"
                    );
                    for (is_less, outcome) in [(true, one < other), (false, one == other)] {
                        assert_ne!(values[0].compare(is_less, values[1]), Some(!outcome));
                        let [first, second] = values[0].given(is_less, values[1], outcome);
                        assert!(holds(first, one) && holds(second, other));
                    }
                }
            }
        }
    }
}
