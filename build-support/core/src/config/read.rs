//! Turns the config's TOML into a [`Config`], reporting every problem at once.

use std::path::Path;

use toml::de::DeTable;

use super::keys::{self, names};
use super::values::{Source, Value, parse_count};
use super::{
    Bindings, Budget, Build, Compiler, Config, Cudart, FeatureList, FilePattern, Output, Target, Threshold, Tolerances,
    When,
};
use crate::error::{Error, Result};
use crate::gpus::NamedGpu;
use crate::model::{Arch, ArchSelector, Extent, Hardware, Limits};
use crate::names::Pattern;
use crate::rules::{BuiltIn, Feature, Level, Limit, Rule, Scale};
use crate::{extend_unique, text};

// What the words in `keys` mean, in their order.
const COMPILERS: [Compiler; 2] = [Compiler::Nvcc, Compiler::Nvrtc];
const OUTPUTS: [Output; 4] = [Output::Fatbin, Output::Cubin, Output::Ptx, Output::StaticLib];
const BINDINGS: [Bindings; 2] = [Bindings::None, Bindings::Cudarc];
const CUDARTS: [Cudart; 3] = [Cudart::Static, Cudart::Shared, Cudart::None];

impl Config {
    /// Reads `nvocc.toml`, or the metadata table of a `Cargo.toml`; `None` for a manifest without one.
    pub fn parse(text: &str, path: &Path) -> Result<Option<Self>> {
        let source = Source::new(text);
        let mut config = Self { path: Some(path.to_owned()), ..Self::empty(path.parent().unwrap_or(Path::new(""))) };
        match DeTable::parse(text) {
            Ok(document) if path.file_name().is_some_and(|name| name == "Cargo.toml") => {
                let metadata =
                    |section| document.get_ref().get(section)?.get_ref().get("metadata")?.get_ref().get("nvocc");
                let Some(value) = metadata("package").or_else(|| metadata("workspace")) else { return Ok(None) };
                source.table(value).into_iter().for_each(|table| config.fill(&source, table));
            }
            Ok(document) => config.fill(&source, document.get_ref()),
            Err(problem) => {
                let span = problem.span().unwrap_or(0..0);
                let line = text.lines().nth(source.line(span.clone()) as usize - 1).unwrap_or_default();
                source.problem(span, format!("not valid TOML: {}{}", problem.message(), likely_cause(line)));
            }
        }
        source.finish(path).map_err(Error::new)?;
        Ok(Some(config))
    }

    fn fill<'a>(&mut self, source: &Source<'a>, table: &DeTable<'a>) {
        let entries = source.entries(table, &names(&[keys::BUILD, keys::TOP]));
        if let Some(described) = table.get("architectures").and_then(|value| source.table(value)) {
            self.hardware = hardware(source, described);
        }
        let reader = Reader { source, hardware: &self.hardware };
        self.defaults = reader.target(&entries, Target::default());
        for (key, value) in entries {
            match key {
                "target" => {
                    let mut seen = std::collections::BTreeSet::new();
                    self.targets = source.list(value, |entry| {
                        let entries = source.entries(source.table(entry)?, &names(&[keys::TARGET, keys::BUILD]));
                        let target = reader.target(&entries, self.defaults.clone());
                        if !target.name.clone().is_some_and(|name| seen.insert(name)) {
                            source.problem(entry.span(), "each [[target]] needs a `name` of its own");
                        }
                        Some(target)
                    });
                }
                "gpus" => self.gpus = source.selection(value, |item| source.scalar(item, gpu)),
                "driver" => self.driver = source.scalar(value, str::parse),
                "simulate" => self.simulate_command = reader.simulate(value),
                "budget" => self.budgets = source.list(value, |entry| reader.budget(entry)),
                "build" => self.build = reader.build(value),
                "regression" => self.tolerances = tolerances(source, value).unwrap_or_default(),
                "rules" => {
                    let known: Vec<_> = Rule::all().map(Rule::name).collect();
                    let entries = source.table(value).map(|table| source.entries(table, &known)).unwrap_or_default();
                    let read = |(name, value)| Some((Rule::named(name)?, level(source, value)?));
                    self.levels = entries.into_iter().filter_map(read).collect();
                }
                _ => {}
            }
        }
        self.add_archs_of_gpus();
        let runs_a_command = self.build_command().is_some();
        if let Some(build) = table.get("build").filter(|_| runs_a_command && self.names_sources_or_flags()) {
            source
                .problem(build.span(), "`exec` decides the sources and flags, and so do keys above; keep one of them");
        }
    }

    /// A target with `archs` of its own is not meant for the GPUs that can run none of them.
    fn add_archs_of_gpus(&mut self) {
        let (gpus, general) = (self.gpus.iter().map(|gpu| gpu.part.arch), self.defaults.archs.clone());
        for target in self.targets.iter_mut().chain([&mut self.defaults]) {
            let own = target.archs.clone();
            let is_meant = |gpu: &Arch| own == general || own.iter().any(|arch| arch.assembled_for(*gpu).is_some());
            gpus.clone().filter(is_meant).for_each(|gpu| target.add_arch(gpu));
        }
    }
}

fn likely_cause(line: &str) -> &'static str {
    if text::is_conflict_marker(line) {
        "; resolve the merge conflict"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes"
    } else if line.contains('\u{a0}') {
        "; the line holds a no-break space"
    } else if line.contains('\\') {
        "; write paths with forward slashes"
    } else if line.contains('=') && !line.contains(['"', '\'']) {
        "; text, percentages and sizes with a unit need quotes"
    } else {
        ""
    }
}

fn gpu(name: &str) -> std::result::Result<NamedGpu, String> {
    name.parse()
        .map_err(|problem: Error| text::join(problem.to_string().lines().map(str::trim), "; ").replace(":;", ":"))
}

fn level(source: &Source<'_>, value: &Value<'_>) -> Option<Option<Level>> {
    source.choice(value, keys::LEVELS, &[Some(Level::Error), Some(Level::Warning), None])
}

fn tolerances<'a>(source: &Source<'a>, value: &Value<'a>) -> Option<Tolerances> {
    let table = source.table(value)?;
    source.entries(table, &names(&[keys::REGRESSION]));
    let bytes = |key| Some(source.scalar(table.get(key)?, text::parse_bytes)? as f64);
    Some(Tolerances {
        occupancy: table.get("occupancy").and_then(|value| source.scalar(value, text::parse_percent)).unwrap_or(0.0),
        spill_stores: bytes("spill-stores").or(bytes("spill")).unwrap_or(0.0),
        spill_loads: bytes("spill-loads").or(bytes("spill")).unwrap_or(0.0),
        stack: bytes("stack").unwrap_or(0.0),
    })
}

fn known_arch(hardware: &Hardware, arch: Arch) -> std::result::Result<&Limits, String> {
    hardware
        .limits(arch)
        .map_err(|problem| text::collapsed(&problem.to_string()).replace(" To describe", ". To describe"))
}

fn hardware<'a>(source: &Source<'a>, table: &DeTable<'a>) -> Hardware {
    let known: Vec<_> = Limits::keys().chain(["like"]).collect();
    let built_in = Hardware::default();
    let describe = |(name, value): (&toml::Spanned<toml::de::DeString<'a>>, &Value<'a>)| {
        let arch: Arch = name.get_ref().parse().map_err(|problem: String| source.problem(name.span(), problem)).ok()?;
        let table = source.table(value)?;
        let advice = "add `like = \"...\"` with the known architecture to start from";
        let like = match table.get("like") {
            Some(like) => source.scalar(like, |like| known_arch(&built_in, like.parse()?))?,
            None => built_in.limits(arch).map_err(|_| source.problem(name.span(), advice)).ok()?,
        };
        let mut limits = Limits { number: arch.number(), ..like.clone() };
        for (key, value) in source.entries(table, &known) {
            let range = Limits::range(key);
            let in_range = |text: &str| match text::parse_bytes(text).ok().and_then(|number| u32::try_from(number).ok())
            {
                Some(number) if range.contains(&number) => Ok(number),
                _ => Err(format!("`{key}` must be a whole number from {} to {}", range.start(), range.end())),
            };
            if let Some(field) = limits.field(key) {
                *field = source.scalar(value, in_range).unwrap_or(*field);
            } else if key != "like" {
                limits.carveouts_kib = source.list(value, |size| source.scalar(size, parse_count));
                limits.carveouts_kib.sort();
            }
        }
        Some(limits)
    };
    Hardware { described: table.iter().filter_map(describe).collect() }
}

struct Reader<'r, 'a> {
    source: &'r Source<'a>,
    hardware: &'r Hardware,
}

impl<'a> Reader<'_, 'a> {
    fn archs(&self, value: &Value<'a>) -> Vec<Arch> {
        let known = |text: &str| {
            Arch::parse_list(text)?.into_iter().map(|arch| known_arch(self.hardware, arch).and(Ok(arch))).collect()
        };
        self.source.selection(value, |item| self.source.scalar::<Vec<Arch>>(item, known)).concat()
    }

    fn selectors(&self, value: &Value<'a>) -> Vec<ArchSelector> {
        let known = |text: &str| {
            let selector: ArchSelector = text.parse()?;
            selector.named().map(|arch| known_arch(self.hardware, arch)).transpose()?;
            Ok(selector)
        };
        self.source.selection(value, |item| self.source.scalar(item, known))
    }

    fn strings(&self, value: &Value<'a>) -> Vec<String> {
        self.source.list(value, |item| self.source.string(item))
    }

    /// One string may hold several flags, as on a command line; a list's items stay whole.
    fn flags(&self, value: &Value<'a>) -> Vec<String> {
        value.get_ref().as_str().and_then(shlex::split).unwrap_or_else(|| self.strings(value))
    }

    fn file(&self, item: &Value<'a>) -> Option<FilePattern> {
        self.source.scalar(item, |text| FilePattern::new(text, self.source.line(item.span())))
    }

    fn files(&self, value: &Value<'a>) -> Vec<FilePattern> {
        self.source.list(value, |item| self.file(item))
    }

    fn target(&self, entries: &[(&str, &Value<'a>)], mut target: Target) -> Target {
        let source = self.source;
        for (key, value) in entries {
            match *key {
                "name" => target.name = source.string(value),
                "archs" => target.archs = self.archs(value),
                "build-archs" => target.build_archs = self.archs(value),
                "sources" => target.sources = Some(self.files(value)),
                "exclude" => target.exclude = self.files(value),
                "include" => target.include = self.strings(value).iter().map(|dir| dir.replace('\\', "/")).collect(),
                "compiler" => {
                    target.compiler = source.choice(value, keys::COMPILERS, &COMPILERS).unwrap_or_default();
                    target.states_compiler = true;
                }
                "flags" => target.flags = self.flags(value),
                "name-expressions" => target.name_expressions = self.strings(value),
                "output" => target.output = source.choice(value, keys::OUTPUTS, &OUTPUTS),
                "bindings" => target.bindings = source.choice(value, keys::BINDINGS, &BINDINGS).unwrap_or_default(),
                "cudart" => target.cudart = source.choice(value, keys::CUDARTS, &CUDARTS).unwrap_or_default(),
                "rdc" => target.rdc = source.switch(value).unwrap_or_default(),
                "find-launches" => target.skips_launches = source.switch(value) == Some(false),
                "when" => target.when.extend(source.list(value, |entry| self.when(entry))),
                _ => {}
            }
        }
        if let Some((_, value)) = entries.iter().find(|(key, _)| *key == "name-expressions")
            && target.compiler != Compiler::Nvrtc
            && !target.name_expressions.is_empty()
        {
            let advice = "add `compiler = \"nvrtc\"`, or instantiate the templates in the source";
            source.problem(value.span(), format!("only NVRTC takes name expressions; {advice}"));
        }
        target
    }

    fn build(&self, table: &Value<'a>) -> Option<Build> {
        let source = self.source;
        let mut build = Build { line: source.line(table.span()), ..Build::default() };
        let word = |value| {
            let is_word = |text: &str| !text.is_empty() && !text.starts_with('-') && !text.contains([' ', ',']);
            let problem = |text: &str| format!("`{text}` is not one name; write several as a list");
            source.scalar(value, |text| if is_word(text) { Ok(text.to_owned()) } else { Err(problem(text)) })
        };
        let entries = source.entries(source.table(table)?, &names(&[keys::OWN_BUILD]));
        for (key, value) in &entries {
            match *key {
                "profile" => build.profile = word(value),
                "features" => build.features = source.list(value, word),
                "default-features" => build.skips_default_features = source.switch(value) == Some(false),
                _ if entries.len() > 1 => {
                    source.problem(value.span(), "`exec` runs in place of cargo; remove cargo's keys")
                }
                _ => build.exec = self.command(value, "make -j8"),
            }
        }
        Some(build)
    }

    fn simulate(&self, table: &Value<'a>) -> Option<String> {
        let entries = self.source.entries(self.source.table(table)?, &names(&[keys::SIMULATE]));
        self.command(entries.first()?.1, "cargo test --no-fail-fast")
    }

    fn command(&self, value: &Value<'a>, example: &str) -> Option<String> {
        let line = self.source.string(value)?;
        if shlex::split(&line).is_none_or(|words| words.is_empty()) {
            self.source.problem(value.span(), format!("this is no command; write one such as \"{example}\""));
        }
        // A multi-line string ends in a newline, after which added arguments would be a command of their own.
        Some(line.trim().to_owned())
    }

    fn when(&self, entry: &Value<'a>) -> Option<When> {
        let source = self.source;
        let mut when = When::default();
        for (key, value) in source.entries(source.table(entry)?, &names(&[keys::WHEN])) {
            match key {
                "archs" => when.archs = self.selectors(value),
                "features" => when.features = source.selection(value, |item| source.string(item)),
                "target-env" => when.target_env = source.selection(value, |item| source.string(item)),
                "flags" => when.flags = self.flags(value),
                "sources" => when.sources = self.files(value),
                _ => when.exclude = self.files(value),
            }
        }
        Some(when)
    }

    fn budget(&self, entry: &Value<'a>) -> Option<Budget> {
        let source = self.source;
        let mut budget = Budget { line: source.line(entry.span()), ..Budget::default() };
        for (key, value) in source.entries(source.table(entry)?, &names(&[keys::BUDGET, keys::LIMITS])) {
            match key {
                "kernels" => {
                    budget.kernels = source.selection(value, |item| source.string(item).map(|text| Pattern::new(&text)))
                }
                "files" => budget.files = source.selection(value, |item| self.file(item)),
                "archs" => budget.archs = self.selectors(value),
                "block-size" => {
                    let sides = source.list(value, |side| source.scalar(side, |text| Ok(text.to_owned())));
                    budget.block = Extent::parse_block(&sides.join("x"))
                        .map_err(|problem| source.problem(value.span(), problem))
                        .ok();
                }
                "dynamic-shared" => budget.dynamic_shared = source.scalar(value, text::parse_bytes),
                "dynamic-shared-per-thread" => {
                    budget.dynamic_shared_per_thread = source.scalar(value, text::parse_bytes)
                }
                "carveout" => budget.carveout = source.scalar(value, text::parse_percent).map(|percent| percent as u32),
                "forbid" => self.add_features(&mut budget, BuiltIn::Forbid, value),
                "require" => self.add_features(&mut budget, BuiltIn::Require, value),
                "level" => budget.level = level(source, value),
                "reason" => budget.reason = source.string(value),
                "allow" => budget.allow = source.selection(value, |item| source.scalar(item, str::parse)),
                _ => {
                    let limit = Limit::ALL.iter().find(|limit| limit.name() == key)?;
                    budget.thresholds.extend(self.threshold(*limit, value));
                }
            }
        }
        // The narrower spill keys win over `max-spill` in the same entry.
        budget.thresholds.sort_by_key(|threshold| std::cmp::Reverse(threshold.limit.quantities().len()));
        Some(budget)
    }

    /// An empty list takes back that of an earlier entry.
    fn add_features(&self, budget: &mut Budget, rule: BuiltIn, value: &Value<'a>) {
        let source = self.source;
        let mut features = Vec::new();
        extend_unique(&mut features, source.list(value, |item| source.choice(item, &Feature::NAMES, &Feature::ALL)));
        if let Some(both) =
            budget.feature_lists.iter().flat_map(|list| &list.features).find(|own| features.contains(own))
        {
            source.problem(value.span(), format!("`{}` is both forbidden and required; remove one", both.name()));
        }
        budget.feature_lists.push(FeatureList { rule, features, line: source.line(value.span()) });
    }

    fn threshold(&self, limit: Limit, value: &Value<'a>) -> Option<Threshold> {
        let (source, quantity) = (self.source, limit.quantities()[0]);
        let parse = |text: &str| match quantity.scale() {
            Scale::Percent => text::parse_percent(text),
            Scale::Count => parse_count(text).map(f64::from),
            Scale::Bytes => text::parse_bytes(text).map(|bytes| bytes as f64),
        };
        let line = source.line(value.span());
        let Some(table) = value.get_ref().as_table() else {
            return Some(Threshold { limit, warn: None, deny: Some(source.scalar(value, parse)?), line });
        };
        source.entries(table, &["warn", "deny"]);
        let [warn, deny] = ["warn", "deny"].map(|key| source.scalar(table.get(key)?, parse));
        if table.is_empty() {
            source.problem(value.span(), "give `warn`, `deny` or both");
        }
        if warn.zip(deny).is_some_and(|(warn, deny)| quantity.loss(deny, warn) > 0.0) {
            source.problem(value.span(), "`warn` lies beyond `deny`, so it could never fire; swap them");
        }
        Some(Threshold { limit, warn, deny, line })
    }
}
