//! Sets of a block's threads, and what is known of a predicate across them.

/// One word for each warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads(pub [u32; 32]);

impl Threads {
    pub const ALL: Self = Self([u32::MAX; 32]);
    pub const NONE: Self = Self([0; 32]);

    pub fn such_that(holds: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(|warp| (0..32).map(|lane| u32::from(holds(warp * 32 + lane)) << lane).sum()))
    }

    pub fn has(&self, thread: usize) -> bool {
        self.0[thread / 32] >> (thread % 32) & 1 == 1
    }

    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] & other.0[warp]))
    }

    pub fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|warp| self.0[warp] | other.0[warp]))
    }

    pub fn others(self) -> Self {
        Self(self.0.map(|lanes| !lanes))
    }

    fn is_whole_warps(&self) -> bool {
        self.0.iter().all(|lanes| matches!(*lanes, 0 | u32::MAX))
    }

    /// Whether no warp has some threads in the one and others in the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own == other || *own == 0 || *other == 0)
    }
}

/// For each answer, the threads that give it, in a warp where any does. `None` where that depends on the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition {
    pub if_true: Option<Threads>,
    pub if_false: Option<Threads>,
}

impl Condition {
    pub const UNKNOWN: Self = Self { if_true: None, if_false: None };
    /// Not known, but the same for all threads of a warp.
    pub const UNIFORM: Self = Self { if_true: Some(Threads::ALL), if_false: Some(Threads::ALL) };

    pub fn exactly(threads: Threads) -> Self {
        Self { if_true: Some(threads), if_false: Some(threads.others()) }
    }

    pub fn exact(self) -> Option<Threads> {
        self.if_true.filter(|threads| self.if_false == Some(threads.others()))
    }

    pub fn is_uniform(self) -> bool {
        [self.if_true, self.if_false].iter().all(|side| side.is_some_and(|threads| threads.is_whole_warps()))
    }

    pub fn not(self) -> Self {
        Self { if_true: self.if_false, if_false: self.if_true }
    }

    pub fn and(self, other: Self) -> Self {
        for (one, other) in [(self, other), (other, self)] {
            match one.exact() {
                Some(Threads::ALL) => return other,
                Some(Threads::NONE) => return one,
                _ => {}
            }
        }
        let are_alike = self.exact().and(other.exact()).is_some() || self.is_uniform() && other.is_uniform();
        let if_false = self.if_false.zip(other.if_false).map(|(one, other)| one.or(other));
        Self {
            if_true: self.if_true.zip(other.if_true).map(|(one, other)| one.and(other)),
            if_false: if are_alike { if_false } else { None },
        }
    }

    pub fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    /// One or the other, chosen for a whole warp.
    pub fn join(self, other: Self) -> Self {
        let side = |one: Option<Threads>, other: Option<Threads>| {
            one.zip(other).filter(|(one, other)| one.agrees_with(other)).map(|(one, other)| one.or(other))
        };
        Self { if_true: side(self.if_true, other.if_true), if_false: side(self.if_false, other.if_false) }
    }
}
