//! What the GPU refused one process, and which of that the process answered in another way. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nvocc_core::{Refusal, RefusedCall};

use super::protocol::Settings;
use super::status::Status;
use super::tally::Launch;

/// Launches that fail can have any shape. Past this many, a further one counts as one of its kernel's earlier ones.
const MAX_KINDS: usize = 4096;

/// A launch as it was refused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub kernel: usize,
    pub launch: Launch,
    pub settings: Settings,
    pub status: Status,
}

pub struct RefusedLaunches {
    pub symbol: String,
    pub count: u64,
    pub unanswered: u64,
}

#[derive(Default)]
pub struct Refusals {
    pub launches: BTreeMap<Kind, RefusedLaunches>,
    /// Each with the kernels that it kept from the program.
    calls: Vec<(Refusal, Vec<String>)>,
    /// For each thread, how often it met each refusal since it last launched a kernel.
    pending: HashMap<usize, BTreeMap<Kind, u64>>,
    loaded: BTreeSet<String>,
}

impl Refusals {
    /// `kernels` is empty where they are not known.
    pub fn refuse_call(&mut self, refusal: Refusal, kernels: Vec<String>) {
        // The kernels of one module fail to load for one cause.
        let is_same = |(known, own): &&mut (Refusal, Vec<String>)| {
            known.message == refusal.message || refusal.call == RefusedCall::Load && own.len() > 1 && *own == kernels
        };
        let has_room = self.calls.len() < MAX_KINDS;
        match self.calls.iter_mut().find(is_same) {
            Some((known, _)) => known.answered = false,
            None if has_room => self.calls.push((refusal, kernels)),
            None => {}
        }
    }

    /// Forgets the load of a module that turned out not to assemble.
    pub fn take_back(&mut self, symbols: &[String]) {
        self.loaded.retain(|symbol| !symbols.contains(symbol));
    }

    /// `is_module` says that a whole module was loaded, and not one kernel looked up.
    pub fn load(&mut self, symbols: &[String], is_module: bool) {
        for (refusal, kernels) in self.calls.iter_mut().filter(|(refusal, _)| refusal.call == RefusedCall::Load) {
            refusal.answered |= match &refusal.symbol {
                Some(wanted) if kernels.len() == 1 => symbols.contains(wanted),
                _ => kernels.iter().any(|kernel| symbols.contains(kernel)) || kernels.is_empty() && is_module,
            };
        }
        self.loaded.extend(symbols.iter().cloned());
    }

    /// A launch that is no retry ends the thread's chance to answer.
    pub fn attempt(&mut self, thread: usize, is_retry: bool) {
        if !is_retry {
            self.pending.remove(&thread);
        }
    }

    pub fn refuse_launch(&mut self, thread: usize, mut kind: Kind, symbol: &str) {
        // The launch's finding names the opt-in.
        self.calls.retain(|(refusal, _)| !is_opt_in_of(refusal, symbol) || kind.settings.opt_in.is_some());
        if self.launches.len() >= MAX_KINDS && !self.launches.contains_key(&kind) {
            kind = self.launches.keys().find(|known| known.kernel == kind.kernel).copied().unwrap_or(kind);
        }
        let new = || RefusedLaunches { symbol: symbol.to_owned(), count: 0, unanswered: 0 };
        let known = self.launches.entry(kind).or_insert_with(new);
        known.count += 1;
        known.unanswered += 1;
        *self.pending.entry(thread).or_default().entry(kind).or_default() += 1;
    }

    /// Only a thread's very next launch answers a refusal. A later one may as well be other work.
    pub fn launch(&mut self, thread: usize, symbol: &str) {
        for (kind, count) in self.pending.remove(&thread).unwrap_or_default() {
            if let Some(known) = self.launches.get_mut(&kind).filter(|known| known.symbol == symbol) {
                known.unanswered -= count;
            }
        }
        for (refusal, _) in &mut self.calls {
            refusal.answered |= is_opt_in_of(refusal, symbol);
        }
    }

    /// The refused calls. An earlier load answers one too, since a program may try every image that it has.
    pub fn calls(&self) -> Vec<Refusal> {
        let settle = |(refusal, kernels): &(Refusal, Vec<String>)| {
            let has_them = !kernels.is_empty() && kernels.iter().all(|kernel| self.loaded.contains(kernel));
            Refusal { answered: refusal.answered || has_them, ..refusal.clone() }
        };
        self.calls.iter().map(settle).collect()
    }
}

fn is_opt_in_of(refusal: &Refusal, symbol: &str) -> bool {
    refusal.call == RefusedCall::OptIn && refusal.symbol.as_deref() == Some(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a verb and kernels, one letter each. A capital verb is a retry, and `'` marks a second thread.
    fn unanswered(steps: &str) -> usize {
        let mut refusals = Refusals::default();
        for step in steps.split(", ") {
            let (verb, kernels) = step.split_once(' ').unwrap_or((step, ""));
            let (thread, is_retry) = (usize::from(verb.ends_with('\'')), verb.starts_with(char::is_uppercase));
            let symbols: Vec<String> = kernels.chars().map(String::from).collect();
            let refusal =
                |call| Refusal { call, symbol: symbols.first().cloned(), message: step.into(), ..Refusal::default() };
            let kind = Kind { kernel: 0, launch: Launch::default(), settings: Settings::default(), status: Status(1) };
            match verb.trim_end_matches('\'').to_lowercase().as_str() {
                "load" => refusals.load(&symbols, true),
                "no-load" => refusals.refuse_call(refusal(RefusedCall::Load), symbols.clone()),
                "no-opt-in" => refusals.refuse_call(refusal(RefusedCall::OptIn), Vec::new()),
                verb => {
                    refusals.attempt(thread, is_retry);
                    match verb {
                        "run" => refusals.launch(thread, kernels),
                        _ => refusals.refuse_launch(thread, kind, kernels),
                    }
                }
            }
        }
        let launches = refusals.launches.values().filter(|known| known.unanswered > 0).count();
        launches + refusals.calls().iter().filter(|refusal| !refusal.answered).count()
    }

    #[test]
    fn a_refusal_is_answered_only_by_another_way_to_the_same_kernel() {
        for (steps, expected) in [
            ("no-run a, Run a", 0),
            ("no-run a, No-run a, Run a", 0),
            ("no-run a, run a", 1),
            ("run a, no-run a", 1),
            ("no-run a, Run b, run a", 1),
            ("no-run a, Run' a", 1),
            ("no-run a, Run a, no-run a", 1),
            ("no-load ab, load a", 0),
            ("no-load ab, load c", 1),
            ("load a, no-load ab", 1),
            ("load ab, no-load ab", 0),
            ("no-load, load c", 0),
            ("load c, no-load", 1),
            ("no-opt-in a, run b, run a", 0),
            ("load a, run a, no-opt-in a", 1),
            ("no-opt-in a, no-run a", 1),
        ] {
            assert_eq!(unanswered(steps), expected, "{steps}");
        }
    }
}
