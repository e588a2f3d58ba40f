//! `absent-kernel`: the kernels that a unit has on some of its architectures only.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::kernel::Measurement;
use crate::lists::grouped;
use crate::model::Arch;
use crate::rules::{BuiltIn, Level};
use crate::survey::{Module, ModuleFrom, Omission, Survey, Unselected, place_of_string};
use crate::text;
use crate::verdict::{About, Finding};

/// Each with the index of one of the kernel's measurements.
pub fn findings(survey: &Survey, level: Level) -> Vec<(usize, About, Finding)> {
    let (kernels, mut findings) = (&survey.kernels, Vec::new());
    for of_unit in grouped(0..kernels.len(), |index| &kernels[*index].id.unit) {
        let own: Vec<&Measurement> = of_unit.iter().map(|index| &kernels[*index]).collect();
        if archs_of(own.iter().copied()).is_empty() || is_partly_unmeasured(survey, &own[0].id.unit) {
            continue;
        }
        let (compiled, read) = (compiled_for(survey, &own), read_for(survey, &own));
        for forms in grouped(of_unit, |index| &kernels[*index].id.signature) {
            let (kernel, present) = (&kernels[forms[0]], archs_of(forms.iter().map(|index| &kernels[*index])));
            let expected = read.get(kernel.figures.symbol.as_str()).unwrap_or(&compiled);
            let lacking: Vec<&Arch> = expected.difference(&present).collect();
            // The toolkit's own headers choose their kernels by the GPU.
            if lacking.is_empty() || kernel.is_toolkits() {
                continue;
            }
            let (name, lacking, present) = (kernel.in_message(), text::list(lacking), text::list(present));
            let message = format!("`{name}` does not exist on {lacking}, only on {present}");
            let help = "asking the driver for it there fails; define it for every architecture, or keep the program \
                        from asking and `allow` this rule for it";
            let mut anywhere = Box::new(kernel.clone());
            anywhere.id.arch = None;
            let finding = Finding::new(BuiltIn::AbsentKernel, level, message, help.to_owned());
            findings.push((forms[0], About::Kernel(anywhere), finding));
        }
    }
    findings
}

fn archs_of<'a>(kernels: impl Iterator<Item = &'a Measurement>) -> BTreeSet<Arch> {
    kernels.filter_map(|kernel| kernel.id.base_arch()).collect()
}

fn is_partly_unmeasured(survey: &Survey, unit: &str) -> bool {
    let is_its_string = |omission: &Omission| match omission {
        Omission::Input(path, _) => place_of_string(path).is_some_and(|(file, _)| file == unit),
        _ => false,
    };
    survey.may_have_failed(unit)
        || survey.omissions.iter().any(is_its_string)
        || survey.omissions.contains(&Unselected::Kernels.into())
}

/// The architectures that every compile of the unit was for. None for a log or a program's run, which show only a part.
fn compiled_for(survey: &Survey, kernels: &[&Measurement]) -> BTreeSet<Arch> {
    let unit = &kernels[0].id.unit;
    let mut jobs: BTreeMap<Arch, usize> = BTreeMap::new();
    for (_, arch) in survey.jobs.iter().filter(|(own, _)| own == unit) {
        *jobs.entry(arch.base()).or_default() += 1;
    }
    match jobs.values().copied().max() {
        Some(most) => jobs.into_iter().filter(|(_, count)| *count == most).map(|(arch, _)| arch).collect(),
        // A saved report has no jobs. Each string of a Rust file can have targets of its own.
        None if unit.ends_with(".cu") && kernels[0].definition.is_some() => archs_of(kernels.iter().copied()),
        None => BTreeSet::new(),
    }
}

/// For each symbol of a file that was read, the architectures that its module was read for.
fn read_for<'a>(survey: &'a Survey, kernels: &[&Measurement]) -> HashMap<&'a str, BTreeSet<Arch>> {
    let is_own = |module: &&Module| {
        module.unit == kernels[0].id.unit && matches!(module.from, ModuleFrom::File | ModuleFrom::Data)
    };
    let by_symbol = grouped(kernels.iter().copied(), |kernel| &kernel.figures.symbol).into_iter();
    let by_symbol: HashMap<_, _> = by_symbol.map(|forms| (&forms[0].figures.symbol, forms)).collect();
    let mut found: HashMap<&str, BTreeSet<Arch>> = HashMap::new();
    for module in survey.modules.iter().filter(is_own) {
        let mut archs = archs_of(module.kernels.iter().filter_map(|symbol| by_symbol.get(symbol)).flatten().copied());
        // Another module can hold copies of some of its kernels.
        archs.retain(|arch| module.runs_on(*arch));
        archs.extend(module.bare_archs.iter().map(|arch| arch.base()));
        module.kernels.iter().for_each(|symbol| found.entry(symbol).or_default().extend(&archs));
    }
    found
}
