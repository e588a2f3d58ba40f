//! Folds the entries that select a kernel into the one budget that holds for it.

use std::path::Path;

use super::Judge;
use crate::engine::config::{Budget, Limit, any_selects};
use crate::engine::files;
use crate::engine::names::Name;
use crate::engine::report::Kernel;
use crate::engine::rules::{self, Level, Rule};

#[derive(Default)]
pub struct Effective<'a> {
    pub limits: Vec<Held<'a>>,
    /// From an entry that selects kernels or files, which outranks launch bounds.
    pub own_block_size: Option<u32>,
    pub general_block_size: Option<u32>,
    pub dynamic_shared: Option<u64>,
    pub dynamic_shared_per_thread: Option<u64>,
    pub carveout: Option<u32>,
    /// An entry that selects by architecture, for a kernel whose architecture is not known.
    pub undecided: Option<&'a Budget>,
}

/// A limit, and the figure that it holds. `max-spill` holds two.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub figure: &'static Rule,
    pub limit: &'a Limit,
    pub level: Option<Option<Level>>,
    pub reason: Option<&'a str>,
}

impl<'a> Judge<'a> {
    pub(super) fn resolve(&mut self, kernel: &Kernel, root: &Path) -> Effective<'a> {
        let mut effective = Effective::default();
        let mut paths = None;
        for (index, entry) in self.config.budgets.iter().enumerate() {
            if !entry.files.is_empty() {
                let as_configured = |path: &String| files::relative(&root.join(path), &self.config.dir);
                let paths: &Vec<String> = paths.get_or_insert_with(|| {
                    std::iter::once(&kernel.unit).chain(&kernel.file).map(as_configured).collect()
                });
                let selects = |pattern: &crate::engine::config::FilePattern, path: &str| {
                    pattern.matches(path) || path.rsplit('/').next().is_some_and(|name| pattern.matches_file(name))
                };
                if !entry.files.iter().any(|pattern| paths.iter().any(|path| selects(pattern, path))) {
                    continue;
                }
            }
            let mut matching = Vec::new();
            if !entry.kernels.is_empty() {
                if !self.names.contains_key(&kernel.symbol) {
                    self.names.insert(kernel.symbol.clone(), Name::of(&kernel.symbol));
                }
                matching.extend(
                    (0..entry.kernels.len()).filter(|at| self.names[&kernel.symbol].matches(&entry.kernels[*at].1)),
                );
                if matching.is_empty() {
                    continue;
                }
            }
            match kernel.arch {
                None if !entry.archs.is_empty() => {
                    effective.undecided = Some(entry).filter(|entry| !entry.limits.is_empty()).or(effective.undecided)
                }
                Some(arch) if !any_selects(&entry.archs, arch) => {}
                _ => {
                    self.used.extend(matching.into_iter().map(Some).chain([None]).map(|pattern| (index, pattern)));
                    effective.add(entry);
                }
            }
        }
        effective
    }
}

impl<'a> Effective<'a> {
    fn add(&mut self, entry: &'a Budget) {
        let is_general = entry.kernels.is_empty() && entry.files.is_empty();
        let block_size = if is_general { &mut self.general_block_size } else { &mut self.own_block_size };
        *block_size = entry.block_size.or(*block_size);
        self.dynamic_shared = entry.dynamic_shared.or(self.dynamic_shared);
        self.dynamic_shared_per_thread = entry.dynamic_shared_per_thread.or(self.dynamic_shared_per_thread);
        self.carveout = entry.carveout.or(self.carveout);
        if entry.limits.is_empty() && entry.level.is_some() {
            for held in &mut self.limits {
                (held.level, held.reason) = (entry.level, entry.reason.as_deref().or(held.reason));
            }
        }
        for limit in &entry.limits {
            let figures: &[&Rule] = if limit.rule == rules::MAX_SPILL {
                &[rules::MAX_SPILL_STORES, rules::MAX_SPILL_LOADS]
            } else {
                &[limit.rule]
            };
            self.limits.retain(|held| !figures.contains(&held.figure));
            self.limits.extend(figures.iter().map(|figure| Held {
                figure,
                limit,
                level: entry.level,
                reason: entry.reason.as_deref(),
            }));
        }
    }

    pub fn holding(&self, figure: &Rule) -> Option<&Held<'a>> {
        self.limits.iter().find(|held| held.figure == figure)
    }
}
