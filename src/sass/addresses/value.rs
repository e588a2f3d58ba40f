//! What is known of a register across a block: a number for each thread, plus an unknown that a warp's threads share.
//!
//! Only the low 32 bits of an address are followed. An index is taken neither to overflow nor to change its sign.

use std::rc::Rc;

use nvocc_core::WARP_SIZE;

use super::threads::{Condition, Threads};

/// All bits of a register.
const EXACT: u32 = 32;

/// A register's number as its instruction takes it.
pub fn widened(number: u32, is_unsigned: bool) -> i64 {
    if is_unsigned { number.into() } else { (number as i32).into() }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// One for each thread, or one for all.
    numbers: Rc<[u32]>,
    /// The unknown is a multiple of two to this power, apart from `parameters`.
    zeros: u32,
    /// How many of the kernel's parameters it holds as they are. One alone in a global address is the pointer.
    parameters: u32,
    /// Its unknown comes from dividing an index, as the trip count of a grid-stride loop does. Threads share that unless
    /// a bound falls within their warp, so it is good for a branch and not for an address.
    pub has_quotient: bool,
}

impl Value {
    pub fn constant(number: u32) -> Self {
        Self::exactly(Rc::new([number]))
    }

    pub fn exactly(numbers: Rc<[u32]>) -> Self {
        let is_constant = numbers.len() > 1 && numbers.iter().all(|own| *own == numbers[0]);
        Self {
            numbers: if is_constant { Rc::new([numbers[0]]) } else { numbers },
            zeros: EXACT,
            parameters: 0,
            has_quotient: false,
        }
    }

    pub fn uniform() -> Self {
        Self::constant(0).plus_multiple_of(0)
    }

    pub fn quotient() -> Self {
        Self { has_quotient: true, ..Self::uniform() }
    }

    pub fn parameter() -> Self {
        Self { parameters: 1, ..Self::constant(0) }
    }

    fn plus_multiple_of(self, zeros: u32) -> Self {
        Self { zeros: zeros.min(EXACT), ..self }
    }

    pub fn of_thread(&self, thread: usize) -> u32 {
        self.numbers[thread.min(self.numbers.len() - 1)]
    }

    /// The low bits that are known.
    pub fn known_bits(&self) -> u32 {
        if self.parameters > 0 { 0 } else { self.zeros }
    }

    /// The same for a pointer that is aligned as cudaMalloc's are.
    pub fn known_bits_of_pointer(&self) -> u32 {
        if self.parameters > 1 { 0 } else { self.zeros }
    }

    pub fn is_exact(&self) -> bool {
        self.known_bits() == EXACT
    }

    pub fn as_constant(&self) -> Option<u32> {
        (self.is_exact() && self.numbers.len() == 1).then(|| self.numbers[0])
    }

    pub fn is_uniform(&self) -> bool {
        self.is_uniform_above(0)
    }

    fn is_uniform_above(&self, bits: u32) -> bool {
        let high = |number: &u32| number.checked_shr(bits);
        self.numbers.chunks(32).all(|warp| warp.iter().all(|own| high(own) == high(&warp[0])))
    }

    /// The low bits that are 0 in every thread.
    fn low_zeros(&self) -> u32 {
        self.numbers.iter().map(|number| number.trailing_zeros()).fold(self.known_bits(), u32::min)
    }

    /// From the numbers alone, as if there were no unknowns.
    fn zip<const N: usize>(values: [&Self; N], compute: impl Fn([u32; N]) -> u32) -> Self {
        let threads = values.iter().map(|own| own.numbers.len()).max().unwrap_or(1);
        Self::exactly((0..threads).map(|thread| compute(values.map(|own| own.of_thread(thread)))).collect())
    }

    /// For an operation through which no unknown can be followed.
    pub fn apply<const N: usize>(values: [&Self; N], compute: impl Fn([u32; N]) -> u32) -> Option<Self> {
        if values.iter().all(|own| own.is_exact()) {
            Some(Self::zip(values, compute))
        } else {
            values.iter().all(|own| own.is_uniform()).then(Self::uniform)
        }
    }

    pub fn add(&self, other: &Self) -> Self {
        let sum = Self::zip([self, other], |[one, other]| one.wrapping_add(other));
        let parameters = (self.parameters + other.parameters).min(2);
        let has_quotient = self.has_quotient || other.has_quotient;
        Self { zeros: self.zeros.min(other.zeros), parameters, has_quotient, ..sum }
    }

    pub fn negated(&self) -> Self {
        Self::zip([self], |[number]| number.wrapping_neg()).plus_multiple_of(self.known_bits())
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let product = || Self::zip([self, other], |[one, other]| one.wrapping_mul(other));
        for (one, factor) in [(self, other), (other, self)] {
            if factor.as_constant() == Some(1) {
                return Some(one.clone());
            } else if factor.is_exact() && (one.is_exact() || factor.is_uniform()) {
                return Some(product().plus_multiple_of(one.known_bits() + factor.low_zeros()));
            }
        }
        let is_uniform = self.is_uniform() && other.is_uniform();
        is_uniform.then(|| Self::constant(0).plus_multiple_of(self.low_zeros() + other.low_zeros()))
    }

    pub fn shifted_left(&self, by: u32) -> Option<Self> {
        self.times(&Self::constant(1u32.checked_shl(by).unwrap_or(0)))
    }

    pub fn shifted_right(&self, by: u32, is_signed: bool) -> Option<Self> {
        let signed = |[number]: [u32; 1]| (number as i32 >> by.min(31)) as u32;
        let known = self.known_bits();
        if self.is_exact() {
            Some(Self::zip([self], |[number]| if is_signed { signed([number]) } else { number.unbounded_shr(by) }))
        } else if by == 31 && !self.is_uniform() {
            self.numbers.iter().all(|number| *number >> 31 == 0).then(|| Self::constant(0))
        } else if known >= by {
            Some(Self::zip([self], signed).plus_multiple_of(known - by))
        } else if self.is_uniform_above(known) {
            Some(Self::uniform())
        } else {
            (by >= WARP_SIZE.ilog2()).then(Self::quotient)
        }
    }

    /// `LOP3`, whose `table` has a bit for each of the eight inputs.
    pub fn logic(values: [&Self; 3], table: u32) -> Option<Self> {
        let compute = |[a, b, c]: [u32; 3]| {
            let term = |row: u32| [(a, 4), (b, 2), (c, 1)].map(|(own, bit)| if row & bit == 0 { !own } else { own });
            (0..8).filter(|row| table >> row & 1 == 1).map(term).fold(0, |sum, [a, b, c]| sum | a & b & c)
        };
        let known = values.iter().map(|own| own.known_bits()).min().unwrap_or(EXACT);
        let (result, high) = (Self::zip(values, compute), u32::MAX.unbounded_shl(known));
        let inexact: Vec<usize> = (0..3).filter(|index| !values[*index].is_exact()).collect();
        let index = match inexact[..] {
            [] => return Some(result),
            [index] => Some(index),
            _ => None,
        };
        // The bits that the unknown reaches may all be masked, or all pass.
        let with = |index: usize, bits: u32| {
            let replaced = |inputs: [u32; 3]| std::array::from_fn(|own| if own == index { bits } else { inputs[own] });
            Self::zip(values, |inputs| compute(replaced(inputs)) & high)
        };
        match index.map(|index| (with(index, 0), with(index, u32::MAX))) {
            Some((zeros, ones)) if zeros == ones => Some(result),
            Some((zeros, ones)) if (zeros.as_constant(), ones.as_constant()) == (Some(0), Some(high)) => {
                Some(result.plus_multiple_of(known))
            }
            Some((zeros, ones)) if !values.iter().all(|own| own.is_uniform_above(known)) => {
                let keeps_only_high_bits = zeros.as_constant() == Some(0) && ones.low_zeros() >= WARP_SIZE.ilog2();
                (keeps_only_high_bits && ones.is_uniform() && known == 0).then(Self::quotient)
            }
            None if !values.iter().all(|own| own.is_uniform_above(known)) => None,
            Some((zeros, ones)) => {
                let reached = Self::zip([&zeros, &ones], |[zeros, ones]| zeros ^ ones);
                Some(result.plus_multiple_of(reached.low_zeros()))
            }
            None => Some(result.plus_multiple_of(known)),
        }
    }

    /// One or the other, chosen for a whole warp.
    pub fn join(&self, other: &Self) -> Option<Self> {
        let difference = Self::zip([self, other], |[one, other]| one.wrapping_sub(other));
        let zeros = difference.low_zeros().min(self.zeros).min(other.zeros);
        let (zeros, parameters) = if self.parameters == other.parameters { (zeros, self.parameters) } else { (0, 0) };
        let has_quotient = self.has_quotient || other.has_quotient;
        difference.is_uniform().then(|| Self { numbers: Rc::clone(&self.numbers), zeros, parameters, has_quotient })
    }

    pub fn select(condition: Condition, if_true: Option<Self>, if_false: Option<Self>) -> Option<Self> {
        match (condition.exact(), if_true, if_false) {
            (Some(Threads::ALL), chosen, _) | (Some(Threads::NONE), _, chosen) => chosen,
            (Some(threads), Some(one), Some(other)) if one.is_exact() && other.is_exact() => {
                let chosen = |thread| if threads.has(thread) { &one } else { &other }.of_thread(thread);
                Some(Self::exactly((0..1024).map(chosen).collect()))
            }
            (_, Some(one), Some(other)) if condition.is_uniform() => one.join(&other),
            // A division corrects its estimate by one.
            (_, Some(one), Some(other)) if [&one, &other].iter().all(|own| own.has_quotient && own.is_uniform()) => {
                one.join(&other)
            }
            _ => None,
        }
    }
}
