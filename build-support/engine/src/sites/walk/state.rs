//! What is known at one point of a function, on some of the paths that lead there.

use std::collections::{BTreeMap, BTreeSet};

use nvocc_core::{Attribute, Reach, Setting};

use super::value::Value;
use crate::sites::program::{Operand, SymbolId, Variable};

/// Stands for the block after a function's last, where paths rejoin that never do so inside it.
pub const END: usize = usize::MAX;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// A variable that is not here is the program's input.
    values: BTreeMap<Variable, Value>,
    pub history: History,
    /// Up to this block, the path rests on a hidden value.
    pub hidden_until: Option<usize>,
    /// Up to this block, it rests on the input.
    pub chosen_until: Option<usize>,
    /// Up to this block, it rests on a second choice of the input. That may go with the first, in a way that we cannot see.
    pub chosen_again_until: Option<usize>,
    /// Something hidden could have ended the program before this.
    pub may_have_ended: bool,
    /// The position of the latest block at which the path could have gone either way.
    pub last_fork: Option<usize>,
    /// Some path has had an opt-in refused.
    pub was_refused: bool,
}

/// What a path has done to kernels. It goes along into a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct History {
    /// `None` is the device, whose cache preference holds for every kernel.
    attributes: BTreeMap<(Option<SymbolId>, Attribute), Values>,
    /// It comes straight from the start of `main`, so nothing else in this file has set any.
    pub is_whole: bool,
    /// On that way it has called code out of sight, which can set those of a kernel that is not private.
    pub has_called_out: bool,
    /// Some path has passed a branch on a hidden value.
    pub has_guessed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Values {
    /// `None` is a computed one.
    possible: BTreeSet<Option<i64>>,
    is_on_every_path: bool,
}

impl State {
    pub fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Number(number) => Value::exactly(number),
            Operand::Variable(variable) => self.values.get(&variable).copied().unwrap_or(Value::INPUT),
            Operand::Symbol(symbol) => Value::address_of(symbol),
            Operand::Unknown => Value::INPUT,
        }
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        if value == Value::INPUT {
            self.values.remove(&variable)
        } else {
            self.values.insert(variable, value)
        };
    }

    pub fn retain(&mut self, is_needed: impl Fn(Variable) -> bool) {
        self.values.retain(|variable, _| is_needed(*variable));
    }

    pub fn exact_values(&self) -> impl Iterator<Item = (Variable, Value)> {
        self.values.iter().filter(|(_, value)| value.is_exact()).map(|(variable, value)| (*variable, *value))
    }

    /// The most that can be said of a launch or a call here, which is given these values.
    pub fn reach(&self, given: &[Value]) -> Reach {
        let may_not_go_together = self.chosen_again_until.is_some() && given.iter().any(|value| value.is_chosen);
        if self.hidden_until.is_some() || self.may_have_ended || may_not_go_together {
            Reach::Hidden
        } else if self.chosen_until.is_some() {
            Reach::Arguments
        } else {
            Reach::Caller
        }
    }

    /// A value as a phi gets it, which depends on the way here.
    pub fn picked(&self, value: Value) -> Value {
        let is_hidden = self.hidden_until.is_some() || self.chosen_again_until.is_some() && value.is_exact();
        value.hidden_if(is_hidden).chosen_if(self.chosen_until.is_some())
    }

    /// Ends what holds only until the paths rejoin at this block.
    pub fn rejoin(&mut self, block: usize) {
        for until in [&mut self.hidden_until, &mut self.chosen_until, &mut self.chosen_again_until] {
            until.take_if(|until| *until == block);
        }
    }

    /// Takes in the paths of `other`, and returns the addresses that are no longer known. In a loop, a range that
    /// grows is given up at once, so that the walk ends.
    pub fn join(&mut self, other: &Self, closes_loop: bool) -> Vec<SymbolId> {
        let mut lost = Vec::new();
        for variable in BTreeSet::from_iter(self.values.keys().chain(other.values.keys()).copied()) {
            let [own, theirs] = [&*self, other].map(|state| state.value(Operand::Variable(variable)));
            let joined = own.join(theirs);
            if joined.address.is_none() {
                lost.extend(own.address.into_iter().chain(theirs.address));
            }
            let has_grown = (joined.least, joined.most) != (own.least, own.most);
            self.set(variable, if closes_loop && has_grown { joined.forgotten() } else { joined });
        }
        self.history.join(&other.history);
        // One path that is sure to come here is enough.
        let later = |own: Option<usize>, theirs: Option<usize>| own.zip(theirs).map(|(own, theirs)| own.max(theirs));
        self.hidden_until = later(self.hidden_until, other.hidden_until);
        self.chosen_until = later(self.chosen_until, other.chosen_until);
        self.chosen_again_until = later(self.chosen_again_until, other.chosen_again_until);
        self.may_have_ended &= other.may_have_ended;
        self.last_fork = self.last_fork.max(other.last_fork);
        self.was_refused |= other.was_refused;
        lost
    }
}

impl History {
    pub fn set(&mut self, kernel: Option<SymbolId>, attribute: Attribute, value: Option<i64>) {
        self.attributes.insert((kernel, attribute), Values { possible: [value].into(), is_on_every_path: true });
    }

    /// After a call that can set attributes.
    pub fn doubt(&mut self) {
        self.is_whole = false;
        self.attributes.values_mut().for_each(|values| values.is_on_every_path = false);
    }

    pub fn join(&mut self, other: &Self) {
        self.is_whole &= other.is_whole;
        self.has_called_out |= other.has_called_out;
        self.has_guessed |= other.has_guessed;
        for (key, values) in &mut self.attributes {
            values.is_on_every_path &= other.attributes.get(key).is_some_and(|theirs| theirs.is_on_every_path);
        }
        for (key, theirs) in &other.attributes {
            self.attributes.entry(*key).or_default().possible.extend(&theirs.possible);
        }
    }

    pub fn settings_of(&self, kernel: SymbolId) -> Vec<Setting> {
        let of =
            |owner| self.attributes.range((owner, Attribute::OptIn)..).take_while(move |((own, _), _)| *own == owner);
        let mut settings = Vec::new();
        for (&(_, attribute), values) in of(Some(kernel)) {
            settings.extend(values.possible.iter().map(|&value| Setting {
                attribute,
                value,
                is_final: values.is_on_every_path,
            }));
        }
        for ((_, attribute), values) in of(None) {
            Setting::inherit(&mut settings, values.possible.iter().map(|value| Setting::possible(*attribute, *value)));
        }
        settings
    }
}
