//! Folds the entries that select a kernel into the one budget that holds for it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use crate::config::{Budget, Config, FeatureList, FilePattern, Threshold, any_selects};
use crate::kernel::Measurement;
use crate::model::Extent;
use crate::names::{Shorthands, Spellings};
use crate::paths;
use crate::rules::{BuiltIn, Feature, Level, Quantity, Rule};
use crate::survey::Survey;

/// A `files` pattern with one of these endings names an input, and cannot mean a kernel's source.
const NEVER_SOURCES: [&str; 13] =
    ["o", "obj", "a", "lib", "so", "dll", "exe", "cubin", "fatbin", "ptx", "log", "txt", "json"];

#[derive(Clone, Default)]
pub struct Effective<'a> {
    pub limits: Vec<Held<'a>>,
    pub demands: Vec<Demanded<'a>>,
    /// From entries that select kernels or files, which outrank the kernel's launches and bounds.
    pub own: Stated<'a>,
    pub general: Stated<'a>,
    pub carveout: Option<u32>,
    pub allowed: Vec<Rule>,
    /// An entry that selects by architecture, for a kernel whose architecture is not known.
    pub by_unknown_arch: Option<&'a Budget>,
    /// Entries that select by file, for a kernel whose source is not known.
    pub by_unknown_file: Vec<&'a Budget>,
}

/// A launch shape in the config.
#[derive(Clone, Copy, Default)]
pub struct Stated<'a> {
    pub block: Option<Extent>,
    pub dynamic_shared: Option<u64>,
    pub dynamic_shared_per_thread: Option<u64>,
    /// The last entry that gave any of them.
    pub entry: Option<&'a Budget>,
}

/// A threshold, and one quantity that it holds.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub quantity: Quantity,
    pub threshold: &'a Threshold,
    /// The entry's `level`; `Some(None)` is `allow`.
    pub level: Option<Option<Level>>,
    pub reason: Option<&'a str>,
}

/// One word of a `forbid` or a `require`, with its entry's level and reason.
#[derive(Clone, Copy)]
pub struct Demanded<'a> {
    pub rule: BuiltIn,
    pub feature: Feature,
    pub line: u32,
    pub level: Option<Option<Level>>,
    pub reason: Option<&'a str>,
}

/// Applies a config's selectors, and remembers which of them selected something.
pub struct Selector<'a> {
    config: &'a Config,
    /// Each entry's index, alone and with the index of a kernel pattern.
    pub used: HashSet<(usize, Option<usize>)>,
    /// The names of all kernels, kept only where an entry selects by name.
    pub names: BTreeSet<String>,
    spellings: HashMap<String, Spellings>,
}

impl<'a> Selector<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, used: HashSet::new(), names: BTreeSet::new(), spellings: HashMap::new() }
    }

    /// One for each kernel. Their paths are relative to `root`.
    pub fn budgets(&mut self, survey: &Survey, root: &Path) -> Vec<Effective<'a>> {
        let (config, kernels) = (self.config, &survey.kernels);
        let mut budgets = vec![Effective::default(); kernels.len()];
        for (index, entry) in config.budgets.iter().enumerate() {
            let mut known: HashMap<&str, bool> = HashMap::new();
            let mut selects = |path| *known.entry(path).or_insert_with(|| selects_file(entry, path, root, &config.dir));
            let mut undecided = Vec::new();
            let mut names_an_input = entry.files.iter().all(is_never_a_source);
            for (position, kernel) in kernels.iter().enumerate() {
                let by_file = entry.files.is_empty()
                    || selects(&kernel.id.unit)
                    || kernel.definition.as_ref().is_some_and(|at| selects(&at.file));
                names_an_input |= by_file && kernel.definition.is_none();
                let Some(patterns) = self.matching_patterns(entry, kernel, &survey.shorthands) else { continue };
                match kernel.id.arch {
                    Some(arch) if !any_selects(&entry.archs, arch) => {}
                    _ if !by_file && kernel.definition.is_none() => undecided.push(position),
                    _ if !by_file => {}
                    None if !entry.archs.is_empty() && !entry.has_limits() => {}
                    None if !entry.archs.is_empty() => budgets[position].by_unknown_arch = Some(entry),
                    _ => {
                        self.used.insert((index, None));
                        self.used.extend(patterns.into_iter().map(|pattern| (index, Some(pattern))));
                        budgets[position].add(entry);
                    }
                }
            }
            if !names_an_input {
                undecided.into_iter().for_each(|position| budgets[position].by_unknown_file.push(entry));
            }
        }
        budgets
    }

    /// The indexes of the entry's patterns that match; `None` if it has some and none does.
    fn matching_patterns(
        &mut self,
        entry: &Budget,
        kernel: &Measurement,
        shorthands: &Shorthands,
    ) -> Option<Vec<usize>> {
        if entry.kernels.is_empty() {
            return Some(Vec::new());
        }
        let symbol = &kernel.figures.symbol;
        if !self.spellings.contains_key(symbol) {
            self.spellings.insert(symbol.clone(), Spellings::with(symbol, shorthands));
            self.names.insert(kernel.name.clone());
        }
        let matches = |index: &usize| entry.kernels[*index].matches(&self.spellings[symbol]);
        let matching: Vec<usize> = (0..entry.kernels.len()).filter(matches).collect();
        (!matching.is_empty()).then_some(matching)
    }
}

pub fn selects_file(entry: &Budget, path: &str, root: &Path, config_dir: &Path) -> bool {
    let absolute = paths::normalize(&root.join(path));
    let path = paths::relative(&absolute, config_dir);
    let name = path.rsplit('/').next().unwrap_or_default();
    let selects = |pattern: &FilePattern| {
        pattern.matches(&path) || pattern.matches_file(name) || pattern.matches(&paths::portable(&absolute))
    };
    entry.files.iter().any(selects)
}

fn is_never_a_source(pattern: &FilePattern) -> bool {
    paths::has_any_extension(Path::new(&pattern.text), &NEVER_SOURCES)
}

impl<'a> Effective<'a> {
    pub fn add(&mut self, entry: &'a Budget) {
        let is_general = entry.kernels.is_empty() && entry.files.is_empty();
        let stated = if is_general { &mut self.general } else { &mut self.own };
        if entry.block.is_some() || entry.dynamic_shared.or(entry.dynamic_shared_per_thread).is_some() {
            *stated = Stated {
                block: entry.block.or(stated.block),
                dynamic_shared: entry.dynamic_shared.or(stated.dynamic_shared),
                dynamic_shared_per_thread: entry.dynamic_shared_per_thread.or(stated.dynamic_shared_per_thread),
                entry: Some(entry),
            };
        }
        self.carveout = entry.carveout.or(self.carveout);
        self.allowed.extend(&entry.allow);

        let reason = entry.reason.as_deref();
        if !entry.has_limits() && entry.level.is_some() {
            for held in &mut self.limits {
                (held.level, held.reason) = (entry.level, reason.or(held.reason));
            }
            for demand in &mut self.demands {
                (demand.level, demand.reason) = (entry.level, reason.or(demand.reason));
            }
        }
        for &FeatureList { rule, ref features, line } in &entry.feature_lists {
            self.demands.retain(|own| own.rule != rule && !features.contains(&own.feature));
            self.demands.extend(features.iter().map(|&feature| Demanded {
                rule,
                feature,
                line,
                level: entry.level,
                reason,
            }));
        }
        for threshold in &entry.thresholds {
            for &quantity in threshold.limit.quantities() {
                self.limits.retain(|held| held.quantity != quantity);
                self.limits.push(Held { quantity, threshold, level: entry.level, reason });
            }
        }
    }

    /// The dynamic shared memory that the config states: for the block, and for each of its threads.
    pub fn shared(&self) -> (Option<u64>, Option<u64>) {
        let Self { own, general, .. } = self;
        (
            own.dynamic_shared.or(general.dynamic_shared),
            own.dynamic_shared_per_thread.or(general.dynamic_shared_per_thread),
        )
    }

    pub fn holding(&self, quantity: Quantity) -> Option<&Held<'a>> {
        self.limits.iter().find(|held| held.quantity == quantity)
    }
}

impl Stated<'_> {
    pub fn has_shared(&self) -> bool {
        self.dynamic_shared.or(self.dynamic_shared_per_thread).is_some()
    }
}
