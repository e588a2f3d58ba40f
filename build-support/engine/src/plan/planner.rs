//! Plans one target of a config.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nvocc_core::{
    Arch, Bindings, Compiler, Config, FilePattern, Gap, Omission, Output, Reason, Result, Target, When, any_selects,
    bail, extend_unique, text,
};

use super::{Additions, Flags, Inclusion, Linkage, Package, Plan, Unit, is_rust, name_expressions, sources};
use crate::inventory::{self, Inventory, is_device_code};
use crate::manifest::has_feature;
use crate::nvcc::CommandLine;
use crate::{files, manifest};

pub struct Planner<'a> {
    pub config: &'a Config,
    pub target: &'a Target,
    pub package: &'a Package,
    pub additions: &'a Additions,
    pub archs: &'a [Arch],
    /// The helper builds the target, so its host code is compiled only for a static library.
    pub is_shipped: bool,
}

/// The architectures of each source.
type Sources = BTreeMap<PathBuf, Vec<Arch>>;

impl Planner<'_> {
    /// Plans the sources that the config and the additions name, and says what that leaves out.
    pub fn plan(&self, inventory: &Inventory) -> Result<(Plan, Vec<Omission>)> {
        let (config, package, target) = (self.config, self.package, self.target);
        let mut sources = Sources::new();
        let mut source_dirs = Vec::new();
        let mut included = Vec::new();
        let found = inventory.sources();
        let mut omissions = inventory.omissions();

        let enabled = target.when.iter().filter(|when| self.is_enabled(when));
        let mut named: Vec<_> = enabled.map(|when| (&when.sources, &when.archs[..])).collect();
        named.extend(target.sources.iter().map(|patterns| (patterns, &[][..])));
        for (patterns, selectors) in named {
            for path in sources::expand(config, &package.dir, patterns, &mut source_dirs, &mut omissions)? {
                let is_wanted = |arch: &Arch| any_selects(selectors, *arch) && self.exclusion(&path, *arch).is_none();
                let wanted = self.archs.iter().copied().filter(is_wanted);
                extend_unique(sources.entry(path.clone()).or_default(), wanted);
            }
        }
        if target.sources.is_none() && self.additions.files.is_empty() {
            source_dirs.push(package.dir.clone());
            included = self.add_standalone(&found, &mut sources);
        }
        for file in &self.additions.files {
            let path = files::normalize(&package.dir.join(file));
            if !path.is_file() {
                bail!("the build script adds {}, which is not a file", path.display());
            }
            sources.insert(path, self.archs.to_vec());
        }

        let names_rust_files = sources.keys().any(|path| is_rust(path));
        let is_wanted_code = |(path, archs): &(&PathBuf, &Vec<Arch>)| is_device_code(path) && !archs.is_empty();
        let device_code = sources.iter().filter(is_wanted_code).map(|(path, _)| path.clone()).collect();
        sources.retain(|path, _| !is_rust(path) && !is_device_code(path));

        for path in found.iter().chain(sources.keys()) {
            let is_planned = sources.get(path).is_some_and(|archs| !archs.is_empty());
            if !is_planned && !included.iter().any(|(inner, _)| inner == path) {
                omissions.push(inventory::omit(path, &package.dir, self.why_left_out(path)));
            }
        }
        let plan = Plan { source_dirs, names_rust_files, device_code, ..self.plan_sources(sources)? };
        omissions.extend(included.iter().map(|(path, includer)| plan.omit_included(path, includer)));
        omissions.extend(name_expressions::unused(config, target, &plan, inventory).into_iter().map(Omission::from));
        Ok((plan, omissions))
    }

    /// Plans exactly these files, with the target's flags.
    pub fn plan_files(&self, paths: &[PathBuf]) -> Result<Plan> {
        self.plan_sources(BTreeMap::from_iter(paths.iter().map(|path| (path.clone(), self.archs.to_vec()))))
    }

    /// Adds the files that no compiled source includes, and returns the others with their includers.
    fn add_standalone(&self, found: &[PathBuf], sources: &mut Sources) -> Vec<(PathBuf, PathBuf)> {
        let mut inclusion = Inclusion::new(self.include_dirs());
        let mut included = Vec::new();
        for &arch in self.archs {
            let is_compiled = |path: &&PathBuf| match self.condition(path) {
                Some(_) => sources.get(*path).is_some_and(|archs| archs.contains(&arch)),
                None => self.exclusion(path, arch).is_none(),
            };
            let sorted = inclusion.sort(&found.iter().filter(is_compiled).cloned().collect::<Vec<_>>());
            for path in sorted.alone {
                extend_unique(sources.entry(path).or_default(), [arch]);
            }
            extend_unique(&mut included, sorted.included);
        }
        included
    }

    /// Whether the conditions let a source be compiled for an architecture, planned or not.
    pub(super) fn builds(&self, path: &Path, arch: Arch) -> bool {
        let relative = files::relative(path, &self.config.dir);
        let names_it = |patterns: &[FilePattern]| patterns.iter().any(|pattern| pattern.matches(&relative));
        let is_added = self.additions.files.iter().any(|file| files::normalize(&self.package.dir.join(file)) == path);
        let is_named = self.condition(path).is_none()
            || self.target.sources.as_deref().is_some_and(names_it)
            || self.active(arch).any(|when| names_it(&when.sources));
        is_added || is_named && self.exclusion(path, arch).is_none()
    }

    /// The pattern of a `[[when]]` that names the file as a source.
    fn condition(&self, path: &Path) -> Option<&FilePattern> {
        let relative = files::relative(path, &self.config.dir);
        self.target.when.iter().flat_map(|when| &when.sources).find(|pattern| pattern.matches(&relative))
    }

    fn exclusion(&self, path: &Path, arch: Arch) -> Option<&FilePattern> {
        let relative = files::relative(path, &self.config.dir);
        let mut patterns = self.target.exclude.iter().chain(self.active(arch).flat_map(|when| &when.exclude));
        patterns.find(|pattern| pattern.matches(&relative))
    }

    fn why_left_out(&self, path: &Path) -> Reason {
        let place = |pattern: &FilePattern| self.config.line_from(&self.package.dir, pattern.line);
        if let Some(pattern) = self.archs.iter().find_map(|arch| self.exclusion(path, *arch)) {
            Reason::Excluded(place(pattern))
        } else if let Some(pattern) = self.condition(path) {
            Reason::ConditionOff(place(pattern))
        } else if let Some(pattern) = self.target.sources.iter().flatten().next() {
            Reason::NotInSources(place(pattern))
        } else {
            Reason::NotNamed
        }
    }

    fn plan_sources(&self, sources: Sources) -> Result<Plan> {
        let chosen = self.additions.output.or(self.target.output);
        let is_nvrtc = self.target.compiler == Compiler::Nvrtc;
        let mut output = chosen.unwrap_or_default();
        let mut linkage = if self.target.rdc { Linkage::Relocatable } else { Linkage::WholeProgram };
        let mut all_builds = Vec::new();
        for &arch in self.archs {
            self.config.hardware.limits(arch)?;
            let (flags, asked) = self.flags(arch, output)?;
            linkage = linkage.max(asked);
            all_builds.push((arch, flags));
        }
        if output == Output::Ptx && linkage != Linkage::WholeProgram {
            bail!(
                "PTX cannot be linked across files; with `rdc` or -dlto, set `output` to fatbin, cubin or static-lib"
            );
        }
        if is_nvrtc && (output == Output::StaticLib || linkage == Linkage::LinkTimeOptimized) {
            bail!("`compiler = \"nvrtc\"` goes with neither a static library nor -dlto; use nvcc for those");
        }
        if is_nvrtc && chosen.is_none() && !self.is_shipped && linkage == Linkage::WholeProgram {
            // Most programs hand NVRTC's PTX to the driver.
            output = Output::Ptx;
        }
        let has_host_code = !is_nvrtc && (output == Output::StaticLib || chosen.is_none() && !self.is_shipped);
        let mut units = Vec::new();
        for (path, archs) in sources.into_iter().filter(|(_, archs)| !archs.is_empty()) {
            let mut unit = Unit {
                source: files::relative(&path, &self.package.dir),
                builds: all_builds.iter().filter(|(arch, _)| archs.contains(arch)).cloned().collect(),
                finds_launches: has_host_code && !self.target.skips_launches,
                product: self.target.name.clone(),
                ..Unit::default()
            };
            if !is_rust(&path) {
                name_expressions::keep_own(&mut unit, &self.package.dir);
            }
            units.push(unit);
        }
        let wants_launchers = self.is_shipped && self.target.bindings != Bindings::None;
        let adds_something = |when: &&When| !when.features.is_empty() || !when.sources.is_empty();
        Ok(Plan {
            package: self.package.name.clone(),
            root: self.package.dir.clone(),
            output,
            has_launchers: wants_launchers && !is_nvrtc && output != Output::StaticLib,
            cudart: self.target.cudart,
            linkage,
            units,
            has_dormant_parts: self.target.when.iter().filter(adds_something).any(|when| !self.is_enabled(when)),
            ..Plan::default()
        })
    }

    pub fn unknown_features(&self) -> Vec<Gap> {
        let named: Vec<&String> = self.target.when.iter().flat_map(|when| &when.features).collect();
        if named.is_empty() || self.config.dir != self.package.dir {
            return Vec::new();
        }
        let Some(declared) = manifest::declared_features(&self.package.dir) else { return Vec::new() };
        let describe = |name: &String| {
            let near = text::near_matches(name, declared.iter().map(String::as_str));
            Gap::UnknownFeature { name: name.clone(), near: near.first().map(|near| (*near).to_owned()) }
        };
        named.into_iter().filter(|name| !has_feature(&declared, name)).map(describe).collect()
    }

    fn is_enabled(&self, when: &When) -> bool {
        let package = self.package;
        (when.features.is_empty() || when.features.iter().any(|feature| has_feature(&package.features, feature)))
            && (when.target_env.is_empty() || when.target_env.contains(&package.target_env))
    }

    fn active(&self, arch: Arch) -> impl Iterator<Item = &When> {
        self.target.when.iter().filter(move |when| self.is_enabled(when) && any_selects(&when.archs, arch))
    }

    fn include_dirs(&self) -> Vec<PathBuf> {
        let from_config = self.target.include.iter().map(|dir| self.config.dir.join(dir));
        from_config.chain(self.additions.includes.iter().map(|dir| self.package.dir.join(dir))).collect()
    }

    /// The include folders as the compiler gets them: relative where possible, so that checkouts share the cache.
    fn include_names(&self) -> Vec<String> {
        let given = self.target.include.iter().chain(&self.additions.includes);
        let name = |(given, dir): (&String, PathBuf)| {
            let is_fixed = Path::new(given).is_absolute() && !dir.starts_with(&self.package.dir);
            if is_fixed { files::portable(&dir) } else { files::relative(&dir, &self.package.dir) }
        };
        given.zip(self.include_dirs()).map(name).collect()
    }

    fn flags(&self, arch: Arch, output: Output) -> Result<(Flags, Linkage)> {
        let is_nvrtc = self.target.compiler == Compiler::Nvrtc;
        let mut flags = Flags {
            compiler: self.target.compiler,
            name_expressions: if is_nvrtc { self.target.name_expressions.clone() } else { Vec::new() },
            includes: self.include_names(),
            defines: self.additions.defines.clone(),
            ..Flags::default()
        };
        let conditional = self.active(arch).flat_map(|when| &when.flags);
        let linkage =
            flags.add(&CommandLine::parse(self.target.flags.iter().chain(conditional).chain(&self.additions.flags)))?;
        if let Some(ptx) = flags.ptx_arch.filter(|ptx| ptx.assembled_for(arch) != Some(arch)) {
            let ptx = ptx.code();
            bail!("the flags ask for PTX for compute_{ptx}, which cannot be assembled for {arch}; change one of them");
        }
        flags.choose_host_compiler(self.package.host_compiler.as_ref());
        if output == Output::StaticLib && self.package.target_env != "msvc" {
            // Rust links position-independent executables.
            flags.nvcc.push("-Xcompiler=-fPIC".to_owned());
        }
        Ok((flags, linkage))
    }
}
