//! Finds each kernel's older self.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::Entry;
use crate::model::Arch;
use crate::names::Name;
use crate::verdict::Figure;

/// Past this many choices, weighing each against each would take too long, so they pair in order.
const MAX_CHOICES: usize = 250_000;

pub type Test<'a> = &'a dyn Fn(&Entry) -> bool;

/// For each new entry, the index of its old one.
///
/// `is_own` says that an old entry may belong to this package, and `has_left` that it cannot still be in its unit.
pub fn pair<'a>(old: &'a [Entry], new: &'a [Entry], is_own: Test<'_>, has_left: Test<'_>) -> Vec<Option<usize>> {
    let mut pairing = Pairing { old, new, partners: vec![None; new.len()], taken: Vec::new() };
    let features = new.first().and_then(|entry| entry.features.clone());
    // A kernel that has no entry under these features is held to the nearest under others.
    let rounds: [Test<'_>; 3] =
        [&|entry| entry.features == features, &|entry| entry.has_features(&features), &|_| true];
    for is_open in rounds {
        let taken: HashSet<usize> = pairing.partners.iter().flatten().copied().collect();
        pairing.taken =
            old.iter().enumerate().map(|(index, entry)| taken.contains(&index) || !is_open(entry)).collect();
        pairing.follow(is_own, has_left);
        if old.iter().all(is_open) {
            break;
        }
    }
    pairing.share_among_instances();
    pairing.partners
}

/// What two entries must share. A part that does not count is `None` in both.
#[derive(PartialEq, Eq, Hash)]
struct Key<'a> {
    package: Option<&'a str>,
    unit: Option<&'a str>,
    variant: Option<&'a str>,
    flags: Option<&'a str>,
    kernel: Cow<'a, str>,
    arch: Option<Arch>,
}

impl<'a> Key<'a> {
    /// Whatever the variant and the architecture's suffix.
    fn of(entry: &'a Entry) -> Self {
        Self {
            package: entry.package.as_deref(),
            unit: Some(&entry.unit),
            variant: None,
            flags: None,
            kernel: entry.kernel.as_str().into(),
            arch: entry.arch.map(Arch::base),
        }
    }
}

fn name(entry: &Entry) -> Name {
    // In version 1, an abridged signature is all that there is.
    let without_hash = || entry.kernel.rsplit_once(" #").map_or(entry.kernel.as_str(), |(signature, _)| signature);
    Name::of(entry.name.as_deref().unwrap_or_else(without_hash))
}

/// The indexes of the entries that have each key.
type Groups<'a> = HashMap<Key<'a>, Vec<usize>>;

struct Pairing<'a> {
    old: &'a [Entry],
    new: &'a [Entry],
    partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl<'a> Pairing<'a> {
    /// From the surest sign that two entries are one kernel to the weakest.
    fn follow(&mut self, is_own: Test<'_>, has_left: Test<'_>) {
        let as_compiled = |entry: &'a Entry| Key { arch: entry.arch, flags: entry.flags.as_deref(), ..Key::of(entry) };
        self.by(&|entry| Key { variant: entry.variant.as_deref(), ..as_compiled(entry) }, &|_| true);
        // A variant's name changes when another comes or goes.
        self.by(&as_compiled, &|entry| entry.flags.is_some());
        self.by(&|entry| Key { variant: entry.variant.as_deref(), flags: None, ..as_compiled(entry) }, &|_| true);
        // Another suffix, variant or package name.
        self.by(&|entry| Key { package: None, ..Key::of(entry) }, is_own);
        // A moved folder keeps its file names; a renamed file keeps only its kernels.
        self.by(&|entry| Key { unit: entry.unit.rsplit('/').next(), ..Key::of(entry) }, has_left);
        self.by(&|entry| Key { unit: None, ..Key::of(entry) }, has_left);
        // Other parameters, and then another namespace or template parameter too.
        let shortenings: [fn(Name) -> String; 2] = [|name| name.readable, |name| name.identifier()];
        for shorten in shortenings {
            let renamed = |entry| Key { kernel: shorten(name(entry)).into(), ..Key::of(entry) };
            self.by(&renamed, &|_| true);
            self.by(&|entry| Key { unit: None, ..renamed(entry) }, has_left);
        }
    }

    /// Pairs the free entries that have equal keys.
    fn by(&mut self, key: &dyn Fn(&'a Entry) -> Key<'a>, eligible: Test<'_>) {
        let (mut news, mut olds): (Groups<'a>, Groups<'a>) = Default::default();
        for (index, entry) in self.new.iter().enumerate() {
            if self.partners[index].is_none() {
                news.entry(key(entry)).or_default().push(index);
            }
        }
        if news.is_empty() {
            return;
        }
        for (index, entry) in self.old.iter().enumerate() {
            if !self.taken[index] && eligible(entry) {
                olds.entry(key(entry)).or_default().push(index);
            }
        }
        for (key, news) in &news {
            self.pair_nearest(olds.get(key).map_or(&[], Vec::as_slice), news);
        }
    }

    /// A kernel that has gained a template parameter goes on in each of its new instances.
    fn share_among_instances(&mut self) {
        let family = |entry: &'a Entry| Key {
            kernel: name(entry).identifier().into(),
            variant: entry.variant.as_deref(),
            ..Key::of(entry)
        };
        let mut ancestors = Groups::new();
        for (new, partner) in self.new.iter().zip(&self.partners) {
            let Some(index) = partner.filter(|index| self.old[*index].kernel != new.kernel) else { continue };
            if name(&self.old[index]).template_words().len() < name(new).template_words().len() {
                ancestors.entry(family(new)).or_default().push(index);
            }
        }
        if ancestors.is_empty() {
            return;
        }
        for (new, partner) in self.new.iter().zip(&mut self.partners).filter(|(_, partner)| partner.is_none()) {
            let mut olds = ancestors.get(&family(new)).into_iter().flatten().copied();
            *partner = olds.find(|old| is_same_instance(&self.old[*old], new));
        }
    }

    fn pair_nearest(&mut self, olds: &[usize], news: &[usize]) {
        let mut choices: Vec<(usize, usize)> = Vec::new();
        if olds.len() * news.len() > MAX_CHOICES {
            choices.extend(olds.iter().copied().zip(news.iter().copied()));
        } else {
            choices.extend(olds.iter().flat_map(|old| news.iter().map(|new| (*old, *new))));
        }
        choices.retain(|(old, new)| is_same_instance(&self.old[*old], &self.new[*new]));
        choices.sort_by_cached_key(|(old, new)| distance(&self.old[*old], &self.new[*new]));
        for (old, new) in choices {
            if !self.taken[old] && self.partners[new].is_none() {
                (self.partners[new], self.taken[old]) = (Some(old), true);
            }
        }
    }
}

fn is_same_instance(old: &Entry, new: &Entry) -> bool {
    old.kernel == new.kernel || name(old).is_instance_like(&name(new))
}

/// The likeliest pair has the least: by signature, then by features, flags and variant, then by figures, then by folder.
fn distance(old: &Entry, new: &Entry) -> [u64; 6] {
    let unshared = |one: &str, other: &str, separators: &[char]| {
        let (one, mut other): (Vec<&str>, Vec<&str>) =
            (one.split(separators).collect(), other.split(separators).collect());
        let mut lost = 0;
        for word in one {
            match other.iter().position(|own| *own == word) {
                Some(at) => drop(other.swap_remove(at)),
                None => lost += 1,
            }
        }
        (lost + other.len()) as u64
    };
    let features = |entry: &Entry| entry.features.as_deref().unwrap_or_default().join(" ");
    let variants = old.variant.as_ref().zip(new.variant.as_ref());
    let apart = |figure| (old.figure(figure).unwrap_or(0.0) - new.figure(figure).unwrap_or(0.0)).abs();
    [
        unshared(&old.kernel, &new.kernel, &['(', ')', '<', '>', ',', ' ', ':']),
        unshared(&features(old), &features(new), &[' ']),
        u64::from(old.flags != new.flags),
        variants.map_or(0, |(old, new)| unshared(old, new, &[' ', '/'])),
        Figure::ALL.into_iter().map(apart).sum::<f64>() as u64,
        unshared(&old.unit, &new.unit, &['/']),
    ]
}
