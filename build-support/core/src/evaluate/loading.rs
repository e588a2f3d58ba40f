//! What each GPU loads of each module, and `cannot-load`.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::budget::Selector;
use crate::config::Config;
use crate::gpus::with_names;
use crate::kernel::{Figures, Measurement};
use crate::lists::grouped;
use crate::model::{Arch, CudaVersion, Image, ImageKind, NoImage};
use crate::names::{self, Name};
use crate::rules::{BuiltIn, Level};
use crate::survey::{Load, LoadedCode, Module, ModuleFrom, Origin, Survey, Unselected};
use crate::text;
use crate::verdict::{About, Finding};

pub const NO_MODULES: &str = "nothing shows how these sources are shipped, so `driver` was not checked; check the binary, \
    name the build in [build], or compile them with nvocc-build";

/// A module that a GPU may not load, with the kernels that no other module gives it.
struct Miss<'a> {
    module: &'a Module,
    gpu: Arch,
    symbols: Vec<&'a str>,
    /// `None` where nothing shows which driver it needs.
    why: Option<NoImage>,
    /// A build on that GPU may make another image.
    is_unknown: bool,
}

impl Miss<'_> {
    fn is_certain(&self) -> bool {
        self.why.is_some() && self.module.from != ModuleFrom::Data && !self.is_unknown
    }
}

/// The lowest is the one that a program would choose.
type Rank = (bool, LoadedCode, Option<CudaVersion>);

/// Gives the survey's modules their answers.
pub fn check(survey: &mut Survey, config: &Config, selector: &mut Selector<'_>, root: &Path) -> Vec<(About, Finding)> {
    let (answers, mut misses) = answer(&survey.modules, config.driver);
    // Another shard may have the same kernels, so the merge decides.
    if survey.omissions.contains(&Unselected::OtherShards.into()) {
        misses.clear();
    }
    // Where the sources are at hand, the check compiles them for that GPU, or says that the build did not.
    let is_built_anew = |module: &Module| {
        module.from == ModuleFrom::Helper || matches!(survey.origin, Origin::Build | Origin::Database)
    };
    misses.retain(|miss| !(miss.is_unknown && is_built_anew(miss.module)));
    // Such a failure can be this very cause, or hide an alternative.
    misses.retain(|miss| !survey.may_have_failed(&miss.module.unit));
    if config.budgets.iter().any(|entry| entry.allow.contains(&BuiltIn::CannotLoad.into())) {
        drop_allowed(&mut misses, survey, selector, root);
    }
    let findings = findings(&misses, config);
    for (module, loads) in survey.modules.iter_mut().zip(answers) {
        module.package = survey.package.clone();
        module.loads = loads;
    }
    findings
}

/// The kernels were not measured on those GPUs, so the budgets are asked about placeholders.
fn drop_allowed(misses: &mut Vec<Miss<'_>>, survey: &Survey, selector: &mut Selector<'_>, root: &Path) {
    let measured: HashMap<_, _> = survey
        .kernels
        .iter()
        .map(|kernel| ((kernel.id.unit.as_str(), kernel.figures.symbol.as_str()), kernel))
        .collect();
    let mut placeholders = Survey { shorthands: survey.shorthands.clone(), ..Survey::default() };
    for Miss { module, gpu, symbols, .. } in misses.iter() {
        for &symbol in symbols {
            let figures = Figures { symbol: symbol.to_owned(), arch: Some(*gpu), ..Figures::default() };
            let own = measured.get(&(module.unit.as_str(), symbol));
            let (definition, label) = own.map(|own| (own.definition.clone(), own.label.clone())).unwrap_or_default();
            placeholders.kernels.push(Measurement {
                definition,
                label,
                ..Measurement::new(figures, None, &module.unit)
            });
        }
    }
    let mut budgets = selector.budgets(&placeholders, root).into_iter();
    for miss in misses.iter_mut() {
        miss.symbols.retain(|_| budgets.next().is_none_or(|own| !own.allowed.contains(&BuiltIn::CannotLoad.into())));
    }
    misses.retain(|miss| !miss.symbols.is_empty());
}

fn works(load: &Load) -> bool {
    load.image.is_some() && !load.needs_newer_driver
}

fn rank(load: &Load) -> Rank {
    (!works(load), load.code, load.driver)
}

/// No GPU has a driver from before its time.
fn choose(module: &Module, gpu: Arch, driver: Option<CudaVersion>) -> Result<usize, NoImage> {
    Image::choose(&module.images, gpu, driver.map(|driver| driver.max(CudaVersion::first_for(gpu))))
}

/// Whatever other modules there are.
fn load(module: &Module, gpu: Arch, driver: Option<CudaVersion>) -> Load {
    let image = choose(module, gpu, None).ok().map(|index| module.images[index]);
    let needs_newer_driver = image.is_some() && choose(module, gpu, driver).is_err();
    let is_for_other_gpus = module.follows_gpu && image.is_none_or(|image| image.arch.base() != gpu);
    let unknown = Load {
        arch: gpu,
        code: LoadedCode::Unknown,
        image: None,
        driver: None,
        needs_newer_driver: false,
        has_alternative: false,
    };
    match image {
        None if is_for_other_gpus => unknown,
        None => Load { code: LoadedCode::Nothing, ..unknown },
        Some(_) if is_for_other_gpus && needs_newer_driver => unknown,
        Some(image) => Load {
            code: if image.kind == ImageKind::Ptx { LoadedCode::Jit } else { LoadedCode::MachineCode },
            image: Some(image.arch),
            driver: image.needs.map(|needs| needs.max(CudaVersion::first_for(gpu))),
            needs_newer_driver,
            ..unknown
        },
    }
}

fn asked_about(module: &Module) -> BTreeSet<Arch> {
    match module.wanted.is_empty() {
        true => module.images.iter().map(|image| image.arch.base()).collect(),
        false => module.wanted.iter().map(|arch| arch.base()).collect(),
    }
}

/// The kernels by which another module can stand in for it. Those of CUB and Thrust change their names with the toolkit,
/// so they count only where there are no others. CUB puts an empty one into every file.
fn telling_kernels(module: &Module) -> Vec<&str> {
    let is_toolkits = |symbol: &&str| {
        (symbol.contains("3cub") || symbol.contains("6thrust")) && names::is_toolkits(&Name::of(symbol).readable, None)
    };
    let (mut toolkits, own): (Vec<&str>, Vec<&str>) = module.kernels.iter().map(String::as_str).partition(is_toolkits);
    toolkits.retain(|symbol| !symbol.contains("EmptyKernel"));
    if own.is_empty() { toolkits } else { own }
}

/// An anonymous namespace and a linked `static` put a hash of the compile into the symbol.
fn in_any_build(symbol: &str) -> Cow<'_, str> {
    let has_hash = ["_GLOBAL__N_", "_INTERNAL_", "__nv_static_"].iter().any(|sign| symbol.contains(sign));
    if has_hash { Name::of(symbol).signature.into() } else { names::on_any_arch(symbol) }
}

/// Each module's `loads`, and what fails or may fail.
fn answer(modules: &[Module], driver: Option<CudaVersion>) -> (Vec<Vec<Load>>, Vec<Miss<'_>>) {
    let name_each = |module| Vec::from_iter(telling_kernels(module).into_iter().map(|own| (own, in_any_build(own))));
    let kernels: Vec<_> = modules.iter().map(name_each).collect();
    let asked: Vec<BTreeSet<Arch>> = modules.iter().map(asked_about).collect();
    let (mut answers, mut misses) = (vec![Vec::new(); modules.len()], Vec::new());
    for &gpu in BTreeSet::from_iter(asked.iter().flatten()) {
        let loads: Vec<Load> = modules.iter().map(|module| load(module, gpu, driver)).collect();
        let mut best: HashMap<&str, Rank> = HashMap::new();
        for (load, own) in loads.iter().zip(&kernels).filter(|(load, _)| works(load)) {
            for (_, name) in own {
                best.entry(name).and_modify(|known| *known = rank(load).min(*known)).or_insert(rank(load));
            }
        }
        for (index, mut load) in loads.into_iter().enumerate().filter(|(index, _)| asked[*index].contains(&gpu)) {
            let is_served = |name: &str| best.get(name).is_some_and(|best| *best < rank(&load));
            let unserved = kernels[index].iter().filter(|(_, name)| !is_served(name));
            let symbols: Vec<&str> = unserved.map(|(symbol, _)| *symbol).collect();
            load.has_alternative = symbols.is_empty();
            let is_undated = driver.is_some() && load.driver.is_none();
            if !load.has_alternative && (!works(&load) || is_undated) {
                let (module, is_unknown) = (&modules[index], load.code == LoadedCode::Unknown);
                misses.push(Miss { module, gpu, symbols, why: choose(module, gpu, driver).err(), is_unknown });
            }
            answers[index].push(load);
        }
    }
    (answers, misses)
}

/// One finding for each file and cause, however many modules and architectures share it.
fn findings(misses: &[Miss<'_>], config: &Config) -> Vec<(About, Finding)> {
    let Some(level) = config.level(BuiltIn::CannotLoad) else { return Vec::new() };
    let cause = |miss: &Miss<'_>| match &miss.why {
        Some(NoImage::ForGpu { images, .. }) => format!("it has only {}", Image::describe(images)),
        Some(NoImage::ForDriver { needs, .. }) => format!(
            "it needs a driver for CUDA {} or later{}",
            needs.with_driver_series(),
            text::if_any(", and `driver` is ", config.driver, "")
        ),
        None => "nothing shows which toolkit builds it, and so which driver it needs".to_owned(),
    };
    let mut findings = Vec::new();
    for group in grouped(misses, |miss| (&miss.module.unit, miss.is_certain(), cause(miss))) {
        let module = group[0].module;
        let gpus = BTreeSet::from_iter(group.iter().map(|miss| miss.gpu));
        let is_certain = group[0].is_certain();
        let products = BTreeSet::from_iter(group.iter().map(|miss| &miss.module.product));
        let symbols = BTreeSet::from_iter(group.iter().flat_map(|miss| &miss.symbols));
        let shown: Vec<String> = symbols.iter().take(4).map(|symbol| Name::of(symbol).readable).collect();
        let message = format!(
            "{} ({}) of {}{} {} on {}: {}",
            text::count(symbols.len(), "kernel"),
            text::some_quoted(shown.iter()),
            module.name(),
            text::and_others(products.len(), "file"),
            if is_certain { "cannot load" } else { "may not load" },
            text::list(gpus.iter().map(|gpu| with_names(*gpu, &config.gpus))),
            cause(group[0]),
        );
        let level = if is_certain { level } else { level.min(Level::Warning) };
        let finding = Finding::new(BuiltIn::CannotLoad, level, message, help(group[0], &gpus));
        findings.push((About::File(module.unit.clone()), Finding { uncertain: !is_certain, ..finding }));
    }
    findings
}

fn help(miss: &Miss<'_>, gpus: &BTreeSet<Arch>) -> String {
    let (module, gpus) = (miss.module, text::list(gpus));
    let remedy = match &miss.why {
        _ if miss.is_unknown => {
            return format!("its builder may follow the GPU that it finds; check its output for {gpus}");
        }
        None => return "check what the build makes, or run it under `cargo nvocc build`".to_owned(),
        Some(NoImage::ForGpu { .. }) if module.from == ModuleFrom::Helper => {
            format!("add {gpus} to `build-archs`, or to the build script's arch()")
        }
        Some(NoImage::ForGpu { .. }) => format!("compile it for {gpus} too, or ship PTX that is no newer"),
        Some(too_new) => too_new.remedy(),
    };
    let otherwise = if module.from == ModuleFrom::Data { "loads something else" } else { "does without it" };
    format!("{remedy}; if the program {otherwise} there, `allow` this rule for its kernels")
}
