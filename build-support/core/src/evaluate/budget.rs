//! Folds the entries that select a kernel into the one budget that holds for it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use crate::config::{Budget, Config, FeatureList, FilePattern, Threshold, any_selects};
use crate::lists::grouped;
use crate::model::Extent;
use crate::names::{Index, Numbered, Spellings, Worded};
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
    /// Entries that may select a kernel whose source is not known.
    pub undecided: Vec<(&'a Budget, Lacking)>,
}

/// What an entry selects by, and only a source shows.
#[derive(Clone, Copy)]
pub enum Lacking {
    File,
    Enumerator,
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
}

impl<'a> Selector<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, used: HashSet::new(), names: BTreeSet::new() }
    }

    /// One for each kernel. Their paths are relative to `root`.
    pub fn budgets(&mut self, survey: &Survey, root: &Path) -> Vec<Effective<'a>> {
        let (config, kernels) = (self.config, &survey.kernels);
        let mut budgets = vec![Effective::default(); kernels.len()];
        let has_patterns = config.budgets.iter().any(|entry| !entry.kernels.is_empty());
        let by_name = has_patterns.then(|| ByName::of(survey));
        if has_patterns {
            self.names.extend(kernels.iter().map(|kernel| kernel.shown().to_owned()));
        }
        let without_source = kernels.iter().filter(|kernel| kernel.definition.is_none());
        let inputs: BTreeSet<&str> = without_source.map(|kernel| kernel.id.unit.as_str()).collect();
        for (index, entry) in config.budgets.iter().enumerate() {
            let mut known: HashMap<&str, bool> = HashMap::new();
            let mut selects = |path| *known.entry(path).or_insert_with(|| selects_file(entry, path, root, &config.dir));
            let names_an_input = entry.files.iter().all(is_never_a_source) || inputs.iter().any(|unit| selects(unit));
            let named = match &by_name {
                Some(by_name) if !entry.kernels.is_empty() => by_name.selected(entry),
                _ => (0..kernels.len()).map(|position| (position, Vec::new())).collect(),
            };
            for position in by_name.iter().flat_map(|by_name| by_name.undecided(entry, &named)) {
                let kernel = &kernels[position];
                let by_file = entry.files.is_empty() || !names_an_input || selects(&kernel.id.unit);
                if by_file && kernel.id.arch.is_none_or(|arch| any_selects(&entry.archs, arch)) {
                    budgets[position].undecided.push((entry, Lacking::Enumerator));
                }
            }
            let mut used = BTreeSet::new();
            for (position, patterns) in named {
                let kernel = &kernels[position];
                let by_file = entry.files.is_empty()
                    || selects(&kernel.id.unit)
                    || kernel.definition.as_ref().is_some_and(|at| selects(&at.file));
                match kernel.id.arch {
                    Some(arch) if !any_selects(&entry.archs, arch) => {}
                    _ if !by_file && kernel.definition.is_none() && !names_an_input => {
                        budgets[position].undecided.push((entry, Lacking::File));
                    }
                    _ if !by_file => {}
                    None if !entry.archs.is_empty() && !entry.has_limits() => {}
                    None if !entry.archs.is_empty() => budgets[position].by_unknown_arch = Some(entry),
                    _ => {
                        used.extend(patterns.into_iter().map(Some).chain([None]));
                        budgets[position].add(entry);
                    }
                }
            }
            self.used.extend(used.into_iter().map(|pattern| (index, pattern)));
        }
        budgets
    }
}

/// A survey's kernels, for entries that select by name.
struct ByName {
    index: Index,
    /// For each name of the index, the positions of its kernels.
    kernels: Vec<Vec<usize>>,
    /// Those with an enum argument whose name no compiler has told, each with its position.
    numbered: Vec<(usize, Numbered)>,
}

impl ByName {
    fn of(survey: &Survey) -> Self {
        let name = |position: &usize| {
            let kernel = &survey.kernels[*position];
            (kernel.figures.symbol.as_str(), kernel.label.as_deref())
        };
        let kernels = grouped(0..survey.kernels.len(), name);
        let names = kernels.iter().map(|group| name(&group[0]));
        let index = Index::new(names.map(|(symbol, label)| Spellings::with(symbol, label, &survey.shorthands)));
        let unlisted = survey.kernels.iter().enumerate().filter(|(_, kernel)| kernel.parameters.is_none());
        let numbered =
            unlisted.filter_map(|(position, kernel)| Some((position, Numbered::of(&kernel.name)?))).collect();
        Self { index, kernels, numbered }
    }

    /// The positions of the kernels that the entry may name, apart from the `selected`.
    fn undecided(&self, entry: &Budget, selected: &[(usize, Vec<usize>)]) -> Vec<usize> {
        let patterns: Vec<Worded> = entry.kernels.iter().filter_map(Worded::of).collect();
        if patterns.is_empty() {
            return Vec::new();
        }
        let is_selected = |position: &usize| selected.binary_search_by_key(position, |(own, _)| *own).is_ok();
        let possible = self.numbered.iter().filter(|(_, name)| patterns.iter().any(|pattern| name.may_match(pattern)));
        possible.map(|(position, _)| *position).filter(|position| !is_selected(position)).collect()
    }

    /// The position of each kernel that the entry names, with the indexes of the patterns that do.
    fn selected(&self, entry: &Budget) -> Vec<(usize, Vec<usize>)> {
        let mut selected: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, pattern) in entry.kernels.iter().enumerate() {
            for &position in self.index.matching(pattern).into_iter().flat_map(|name| &self.kernels[name]) {
                selected.entry(position).or_default().push(index);
            }
        }
        selected.into_iter().collect()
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
