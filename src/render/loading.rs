//! What each architecture loads, and the driver that it needs.

use std::collections::BTreeMap;

use nvocc_core::gpus::with_names;
use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Load, LoadedCode, ModuleFrom};

use super::Page;
use super::table::wrap;

pub fn word(code: LoadedCode) -> &'static str {
    match code {
        LoadedCode::MachineCode => "machine code",
        LoadedCode::Jit => "JIT",
        LoadedCode::Unknown => "not known",
        LoadedCode::Nothing => "nothing",
    }
}

/// Such as `JIT; driver 12.8 (570) or later`, for all that one architecture loads.
pub fn describe(loads: &[&Load]) -> String {
    let mut modules: BTreeMap<LoadedCode, usize> = BTreeMap::new();
    loads.iter().for_each(|load| *modules.entry(load.code).or_default() += 1);
    let share = |(code, number): (&LoadedCode, &usize)| {
        let word = word(*code);
        if modules.len() > 1 { format!("{word} for {}", count(*number, "module")) } else { word.to_owned() }
    };
    let mut words = text::list(modules.iter().map(share));
    let drivers: Vec<_> = loads.iter().filter(|load| load.image.is_some()).map(|load| load.driver).collect();
    if drivers.contains(&None) {
        words += "; its driver is not known";
    } else if let Some(driver) = drivers.into_iter().flatten().max() {
        words += &format!("; needs driver {} or later", driver.with_driver_series());
    }
    if modules.contains_key(&LoadedCode::Unknown) {
        words += "; it is built for the GPU that is found";
    }
    words
}

impl Page {
    /// One line for each architecture. None where nobody asked, and there are only sources.
    pub(super) fn loading(&self) -> Vec<String> {
        let modules = &self.report.modules;
        let has_files = modules.iter().any(|module| matches!(module.from, ModuleFrom::File | ModuleFrom::Data));
        if !has_files && !self.verbose && !self.names_driver && self.gpus.is_empty() {
            return Vec::new();
        }
        let mut by_arch: BTreeMap<Arch, Vec<&Load>> = BTreeMap::new();
        for load in modules.iter().flat_map(|module| &module.loads).filter(|load| !load.has_alternative) {
            by_arch.entry(load.arch).or_default().push(load);
        }
        let line =
            |(arch, loads): (Arch, Vec<&Load>)| format!("{}: {}", with_names(arch, &self.gpus), describe(&loads));
        by_arch.into_iter().map(line).collect()
    }
}

pub fn section(page: &Page, width: usize) -> Option<String> {
    let (summary, line) = (page.loading(), |text: &str| wrap(&text::one_line(text), width, "      ") + "\n");
    if summary.is_empty() {
        return None;
    }
    let mut out = "Loading:\n".to_owned();
    out.extend(summary.iter().map(|own| line(&format!("  {own}"))));
    if !page.verbose {
        return Some(out);
    }
    out += "\nModules:\n";
    for module in &page.report.modules {
        out += &line(&format!("  {}, with {}", module.name(), count(module.kernels.len(), "kernel")));
        for load in &module.loads {
            let image = text::if_any(", from ", load.image.filter(|image| image.base() != load.arch), "");
            let instead = if load.has_alternative { "; another module has its kernels" } else { "" };
            out += &line(&format!("    {}{image}: {}{instead}", load.arch, describe(&[load])));
        }
    }
    Some(out)
}
