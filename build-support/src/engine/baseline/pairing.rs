//! Finds each kernel's older self.

use std::collections::HashMap;
use std::hash::Hash;

use super::Entry;
use crate::engine::model::Arch;

/// For each new entry, the index of its old one. `has_left` says that an old kernel cannot still be in its unit.
pub fn pair(old: &[Entry], new: &[Entry], has_left: &dyn Fn(&Entry) -> bool) -> Vec<Option<usize>> {
    let mut pairing = Pairing { old, new, partners: vec![None; new.len()], taken: vec![false; old.len()] };
    let base = |entry: &Entry| entry.arch.map(Arch::base);
    pairing.by(Entry::key, &|_| true, false);
    pairing.by(|entry| (&entry.package, &entry.unit, &entry.kernel, base(entry)), &|_| true, false);
    // A moved folder keeps its file names; a renamed file keeps only its kernels.
    pairing.by(|entry| (&entry.package, entry.unit.rsplit('/').next(), &entry.kernel, base(entry)), has_left, false);
    pairing.by(|entry| (&entry.package, &entry.kernel, base(entry)), has_left, true);
    pairing.partners
}

struct Pairing<'a> {
    old: &'a [Entry],
    new: &'a [Entry],
    partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl<'a> Pairing<'a> {
    /// Pairs the free entries with equal keys, in order; with `only_sole`, just where there is no choice.
    fn by<K: Eq + Hash>(&mut self, key: impl Fn(&'a Entry) -> K, eligible: &dyn Fn(&Entry) -> bool, only_sole: bool) {
        let mut groups: HashMap<K, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (index, entry) in self.new.iter().enumerate().filter(|(index, _)| self.partners[*index].is_none()) {
            groups.entry(key(entry)).or_default().1.push(index);
        }
        for (index, entry) in self.old.iter().enumerate().filter(|(index, _)| !self.taken[*index]) {
            if let Some(group) = groups.get_mut(&key(entry)).filter(|_| eligible(entry)) {
                group.0.push(index);
            }
        }
        for (olds, news) in groups.into_values().filter(|(olds, news)| !only_sole || (olds.len(), news.len()) == (1, 1))
        {
            for (old, new) in olds.into_iter().zip(news) {
                (self.partners[new], self.taken[old]) = (Some(old), true);
            }
        }
    }
}
