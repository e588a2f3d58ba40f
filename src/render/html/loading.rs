//! What each GPU loads of one kernel, from what it loads of each module.

use std::collections::{BTreeMap, HashMap, HashSet};

use nvocc_core::gpus::with_names;
use nvocc_core::report::Kernel;
use nvocc_core::{Arch, Load, LoadedCode, Module};
use serde::Serialize;

use crate::render::Page;
use crate::render::loading::{describe, word};

/// One kernel on one architecture of GPU.
#[derive(Debug, Serialize)]
pub struct Answer {
    arch: Arch,
    /// With the names that the config gives it.
    gpu: String,
    /// For the table.
    word: &'static str,
    detail: String,
    /// From 0, for machine code, to the worst.
    rank: u8,
    /// Whether the GPU goes without the kernel.
    fails: bool,
}

pub struct Loading<'a> {
    page: &'a Page,
    /// The modules that have a kernel, by its package and symbol.
    modules: HashMap<(&'a Option<String>, &'a str), Vec<&'a Module>>,
    /// Each package, unit and base architecture on which some kernel was measured.
    measured: HashSet<(&'a Option<String>, &'a str, Option<Arch>)>,
}

fn works(load: &Load) -> bool {
    load.image.is_some() && !load.needs_newer_driver
}

impl<'a> Loading<'a> {
    pub fn new(page: &'a Page) -> Self {
        let mut modules: HashMap<_, Vec<&Module>> = HashMap::new();
        for module in &page.report.modules {
            for symbol in &module.kernels {
                modules.entry((&module.package, symbol.as_str())).or_default().push(module);
            }
        }
        let place = |kernel: &'a Kernel| (&kernel.package, kernel.unit.as_str(), kernel.arch.map(Arch::base));
        Self { page, modules, measured: page.report.kernels.iter().map(place).collect() }
    }

    /// `rows` are of one kernel. Empty where nothing shows how it is shipped.
    pub fn of(&self, rows: &[&'a Kernel]) -> Vec<Answer> {
        let modules = rows.iter().filter_map(|row| self.modules.get(&(&row.package, row.symbol.as_str()))).flatten();
        let (own, others): (Vec<&Module>, Vec<&Module>) = modules.partition(|module| module.unit == rows[0].unit);
        let mut by_gpu: BTreeMap<Arch, Vec<&Load>> = BTreeMap::new();
        own.iter().flat_map(|module| &module.loads).for_each(|load| by_gpu.entry(load.arch).or_default().push(load));

        let mut answers = Vec::new();
        for loads in by_gpu.into_values() {
            // The one that a program would choose.
            let best = loads.into_iter().min_by_key(|load| (!works(load), load.code, load.driver));
            answers.extend(best.map(|load| self.answer(rows, load, &others)));
        }
        answers
    }

    /// `others` are the modules of other files that have the kernel too.
    fn answer(&self, rows: &[&'a Kernel], load: &Load, others: &[&Module]) -> Answer {
        let stands_in = |other: &Load| other.arch == load.arch && works(other);
        let is_elsewhere = load.has_alternative || others.iter().flat_map(|module| &module.loads).any(stands_in);
        let detail = describe(&[load]);
        let (rank, word, detail) = match load.code {
            _ if !works(load) && is_elsewhere => (2, "elsewhere", format!("{detail}; another module has the kernel")),
            _ if load.needs_newer_driver => (5, "newer driver", format!("{detail}, and `driver` is older")),
            _ if self.lacks(rows, load) => (4, "left out", "its module loads, but has no such kernel there".to_owned()),
            LoadedCode::MachineCode => (0, word(load.code), detail),
            LoadedCode::Jit => (1, word(load.code), detail),
            LoadedCode::Unknown => (3, word(load.code), detail),
            LoadedCode::Nothing => (6, word(load.code), detail),
        };
        let gpu = with_names(load.arch, &self.page.gpus);
        Answer { arch: load.arch, gpu, word, detail, rank, fails: load.fails() && !is_elsewhere }
    }

    /// Whether the image that loads was measured, and the kernel was not in it.
    fn lacks(&self, rows: &[&'a Kernel], load: &Load) -> bool {
        let Some(image) = load.image else { return false };
        let archs = [Some(image.base()), Some(load.arch)];
        let was_measured = |arch: &Option<Arch>| self.measured.contains(&(&rows[0].package, &rows[0].unit, *arch));
        archs.iter().any(was_measured) && !rows.iter().any(|row| archs.contains(&row.arch.map(Arch::base)))
    }
}
