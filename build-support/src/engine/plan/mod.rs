//! From a config and a build script's additions to the files and flags to compile.

pub mod archs;
mod flags;
pub mod record;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use flags::{Flags, without_threads};
pub use sources::{cuda_files, is_project_folder, sort_out_included};

use super::config::{self, Config, Cudart, FilePattern, Output, Target, When, any_selects};
use super::error::Result;
use super::files;
use super::model::Arch;
use super::text;
use crate::bail;
use crate::engine::stored::stored;

/// Where sources are compiled from, and under what cargo settings.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// `None` for files outside any cargo package.
    pub name: Option<String>,
    pub dir: PathBuf,
    pub features: Vec<String>,
    pub target_env: String,
    /// For nvcc's `-ccbin`, where its default is not the right one.
    pub host_compiler: Option<String>,
}

/// What a build script or a command line adds to the config. Paths are relative to the package.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Additions {
    pub files: Vec<String>,
    pub includes: Vec<String>,
    pub defines: Vec<String>,
    pub flags: Vec<String>,
    pub archs: Vec<String>,
    pub output: Option<Output>,
}

stored!(optional Additions { files, includes, defines, flags, archs, output });

impl Additions {
    pub fn parsed_archs(&self) -> Result<Vec<Arch>> {
        Arch::parse_list(&self.archs.join(",")).map_err(|problem| crate::error!("the build script's arch(): {problem}"))
    }
}

/// Files that build alike.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub package: Option<String>,
    /// The folder that the compilers run in and that units are relative to.
    pub root: PathBuf,
    pub output: Output,
    pub cudart: Cudart,
    pub linkage: Linkage,
    pub units: Vec<Unit>,
    /// Folders in which a new file could join the plan, or shadow a header.
    pub source_dirs: Vec<PathBuf>,
    /// Sources that were left out because the second file seems to include them. The compile shows whether it does.
    pub included: Vec<(PathBuf, PathBuf)>,
    /// Conditions that can never hold.
    pub gaps: Vec<String>,
    /// Whether a feature or target environment that is off would add sources or flags.
    pub has_dormant_parts: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    WholeProgram,
    Relocatable,
    LinkTimeOptimized,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub source: String,
    /// In rising order of architecture.
    pub variants: Vec<(Arch, Flags)>,
}

impl Plan {
    /// One file outside any project. For PTX, it lets nvcc say how it would run ptxas.
    pub fn for_file(source: &Path, arch: Arch, nvcc_flags: &[String]) -> Result<Self> {
        let mut flags = Flags::default();
        flags.add(nvcc_flags.iter(), &mut Linkage::WholeProgram)?;
        flags.choose_host_compiler(None);
        let unit = Unit { source: files::portable(source), variants: vec![(arch, flags)] };
        Ok(Self { root: files::absolute(Path::new(".")), output: Output::Cubin, units: vec![unit], ..Self::default() })
    }

    /// Its gaps, with the files that hold kernels and that no compile included after all.
    pub fn gaps_after(&self, read: &BTreeSet<PathBuf>, compiled: bool) -> Vec<String> {
        let read: BTreeSet<PathBuf> =
            read.iter().filter(|_| !self.included.is_empty()).map(|path| files::normalize(path)).collect();
        let has_kernels = |path: &Path| std::fs::read(path).is_ok_and(|source| text::contains(&source, "__global__"));
        let missed = self
            .included
            .iter()
            .filter(|(path, by)| compiled && read.contains(by) && !read.contains(path) && has_kernels(path));
        let describe = |(path, by): &(PathBuf, PathBuf)| {
            format!(
                "{} was not measured: {} includes it only under a condition that is off. Name it in `sources` or `exclude`",
                files::relative(path, &self.root),
                files::relative(by, &self.root)
            )
        };
        missed.map(describe).chain(self.gaps.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Each unit on each architecture.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, Arch)> {
        self.units.iter().flat_map(|unit| unit.variants.iter().map(|(arch, _)| (unit.source.as_str(), *arch)))
    }
}

impl Unit {
    pub fn archs(&self) -> Vec<Arch> {
        self.variants.iter().map(|(arch, _)| *arch).collect()
    }
}

/// Cargo spells a feature in capitals with underscores in a build script's variables.
pub fn feature_key(feature: &str) -> String {
    feature.to_uppercase().replace('-', "_")
}

impl Package {
    fn enables(&self, when: &When) -> bool {
        let has = |wanted: &String| self.features.iter().any(|feature| feature_key(feature) == feature_key(wanted));
        (when.features.is_empty() || when.features.iter().any(has))
            && (when.target_env.is_empty() || when.target_env.contains(&self.target_env))
    }
}

pub struct Planner<'a> {
    pub config: &'a Config,
    pub target: &'a Target,
    pub package: &'a Package,
    pub additions: &'a Additions,
    pub archs: &'a [Arch],
}

impl Planner<'_> {
    /// Plans the sources that the config and the additions name.
    pub fn plan(&self) -> Result<Plan> {
        let (config, package) = (self.config, self.package);
        let mut source_dirs = Vec::new();
        let mut expand = |patterns: &[FilePattern]| sources::expand(config, &package.dir, patterns, &mut source_dirs);
        let mut found: Vec<(PathBuf, Option<&When>)> = Vec::new();
        for when in self.target.when.iter().filter(|when| package.enables(when)) {
            found.extend(expand(&when.sources)?.into_iter().map(|path| (path, Some(when))));
        }
        let mut included = Vec::new();
        let unconditional = match &self.target.sources {
            Some(patterns) => expand(patterns)?,
            None if self.additions.files.is_empty() => {
                let is_conditional = |path: &PathBuf| {
                    let path = files::relative(path, &config.dir);
                    self.target.when.iter().flat_map(|when| &when.sources).any(|pattern| pattern.matches(&path))
                };
                let all = cuda_files(&package.dir)?;
                source_dirs.extend(all.iter().filter_map(|path| path.parent().map(Path::to_owned)));
                let sorted = sort_out_included(all, &self.include_dirs());
                included = sorted.included;
                included.retain(|(path, _)| !config.excludes(self.target, path));
                sorted.alone.into_iter().filter(|path| !is_conditional(path)).collect()
            }
            None => Vec::new(),
        };
        found.extend(unconditional.into_iter().map(|path| (path, None)));

        let mut archs_by_source: BTreeMap<PathBuf, Vec<Arch>> = BTreeMap::new();
        for (path, condition) in found {
            let relative = files::relative(&path, &config.dir);
            let wanted = |arch: &&Arch| {
                let mut excludes = self.target.exclude.iter().chain(self.active(**arch).flat_map(|when| &when.exclude));
                condition.is_none_or(|when| any_selects(&when.archs, **arch))
                    && !excludes.any(|pattern| pattern.matches(&relative))
            };
            archs_by_source.entry(path).or_default().extend(self.archs.iter().filter(wanted));
        }
        for file in &self.additions.files {
            let path = files::normalize(&package.dir.join(file));
            if !path.is_file() {
                bail!("the build script adds {}, which is not a file", path.display());
            }
            archs_by_source.insert(path, self.archs.to_vec());
        }
        source_dirs.extend(self.include_dirs());
        Ok(Plan { source_dirs, included, ..self.plan_sources(archs_by_source)? })
    }

    /// Plans exactly these files, with the target's flags.
    pub fn plan_files(&self, paths: &[PathBuf]) -> Result<Plan> {
        self.plan_sources(paths.iter().map(|path| (path.clone(), self.archs.to_vec())).collect())
    }

    fn plan_sources(&self, sources: BTreeMap<PathBuf, Vec<Arch>>) -> Result<Plan> {
        let output = self.additions.output.unwrap_or(self.target.output);
        let mut linkage = if self.target.rdc { Linkage::Relocatable } else { Linkage::WholeProgram };
        let mut variants = Vec::new();
        for arch in self.archs {
            self.config.hardware.limits(*arch)?;
            variants.push((*arch, self.flags(*arch, output, &mut linkage)?));
        }
        if output == Output::Ptx && linkage != Linkage::WholeProgram {
            bail!(
                "PTX cannot be linked across files; with `rdc` or -dlto, set `output` to fatbin, cubin or static-lib"
            );
        }
        let unit = |(path, archs): (PathBuf, Vec<Arch>)| {
            let variants: Vec<_> = variants.iter().filter(|(arch, _)| archs.contains(arch)).cloned().collect();
            (!variants.is_empty()).then(|| Unit { source: files::relative(&path, &self.package.dir), variants })
        };
        Ok(Plan {
            package: self.package.name.clone(),
            root: self.package.dir.clone(),
            output,
            cudart: self.target.cudart,
            linkage,
            units: sources.into_iter().filter_map(unit).collect(),
            source_dirs: Vec::new(),
            included: Vec::new(),
            gaps: self.unknown_features(),
            has_dormant_parts: self.target.when.iter().any(|when| {
                !when.features.is_empty() && !self.package.enables(when)
                    || !when.sources.is_empty() && !self.package.enables(when)
            }),
        })
    }

    fn unknown_features(&self) -> Vec<String> {
        let named: Vec<&String> = self.target.when.iter().flat_map(|when| &when.features).collect();
        let is_own = !named.is_empty() && self.config.dir == self.package.dir;
        let Some(declared) = is_own.then(|| config::declared_features(&self.package.dir)).flatten() else {
            return Vec::new();
        };
        let declared: Vec<&str> = declared.iter().map(String::as_str).collect();
        let unknown =
            named.into_iter().filter(|name| !declared.iter().any(|own| feature_key(own) == feature_key(name)));
        let describe = |name: &String| {
            let near = text::near_matches(name, declared.iter().copied());
            let advice = near.first().map_or("correct it".to_owned(), |near| format!("did you mean `{near}`?"));
            format!("a [[when]] names the feature `{name}`, which the package lacks, so it never applies; {advice}")
        };
        unknown.map(describe).collect()
    }

    fn active(&self, arch: Arch) -> impl Iterator<Item = &When> {
        self.target.when.iter().filter(move |when| self.package.enables(when) && any_selects(&when.archs, arch))
    }

    fn include_dirs(&self) -> Vec<PathBuf> {
        let from_config = self.target.include.iter().map(|dir| self.config.dir.join(dir));
        from_config.chain(self.additions.includes.iter().map(|dir| self.package.dir.join(dir))).collect()
    }

    fn flags(&self, arch: Arch, output: Output, linkage: &mut Linkage) -> Result<Flags> {
        let mut flags = Flags {
            includes: self.include_dirs().iter().map(|dir| files::relative(dir, &self.package.dir)).collect(),
            defines: self.additions.defines.clone(),
            nvcc: Vec::new(),
        };
        let given =
            self.target.flags.iter().chain(self.active(arch).flat_map(|when| &when.flags)).chain(&self.additions.flags);
        flags.add(given, linkage)?;
        flags.choose_host_compiler(self.package.host_compiler.as_deref());
        if output == Output::StaticLib && self.package.target_env != "msvc" {
            // Rust links position-independent executables.
            flags.nvcc.push("-Xcompiler=-fPIC".to_owned());
        }
        Ok(flags)
    }
}
