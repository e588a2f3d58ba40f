//! The settings in `nvocc.toml`, or in a manifest's metadata.

pub mod keys;
mod read;
mod values;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::gpus::NamedGpu;
use crate::model::{Arch, ArchSelector, CudaVersion, Extent, Hardware};
use crate::names::{Pattern, Spellings};
use crate::paths;
use crate::rules::{BuiltIn, Feature, Level, Limit, Rule};
use crate::survey::Reason;

pub const FILE_NAME: &str = "nvocc.toml";

/// What the helper builds from the sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Output {
    /// One image per source, with code for every architecture and PTX for the highest.
    #[default]
    Fatbin,
    /// One cubin per source and architecture.
    Cubin,
    /// One PTX module per source and architecture.
    Ptx,
    /// A library of host and device code, linked into the crate.
    StaticLib,
}

/// What turns source into PTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Compiler {
    #[default]
    Nvcc,
    Nvrtc,
}

/// What the helper generates beside its constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bindings {
    #[default]
    None,
    Cudarc,
}

/// How a static library gets the CUDA runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cudart {
    #[default]
    Static,
    Shared,
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// `None` when there is no config and all is default.
    pub path: Option<PathBuf>,
    /// The folder that its paths are relative to.
    pub dir: PathBuf,
    pub defaults: Target,
    pub targets: Vec<Target>,
    pub gpus: Vec<NamedGpu>,
    /// The oldest to support.
    pub driver: Option<CudaVersion>,
    pub build: Option<Build>,
    /// For a shell.
    pub simulate_command: Option<String>,
    pub budgets: Vec<Budget>,
    /// `None` allows the rule.
    pub levels: Vec<(Rule, Option<Level>)>,
    pub hardware: Hardware,
    pub tolerances: Tolerances,
}

/// The project's own build.
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub line: u32,
    pub profile: Option<String>,
    pub features: Vec<String>,
    pub skips_default_features: bool,
    /// For a shell, in place of cargo.
    pub exec: Option<String>,
}

/// Sources that build alike.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub name: Option<String>,
    /// With those of `gpus`.
    pub archs: Vec<Arch>,
    pub build_archs: Vec<Arch>,
    /// `None` is every `.cu` file in the package.
    pub sources: Option<Vec<FilePattern>>,
    pub exclude: Vec<FilePattern>,
    pub include: Vec<String>,
    pub compiler: Compiler,
    /// Without that, source that a program compiles while it runs goes to NVRTC.
    pub states_compiler: bool,
    pub flags: Vec<String>,
    /// Such as `blur<5>`. Only NVRTC takes them.
    pub name_expressions: Vec<String>,
    /// `None` leaves it to the default.
    pub output: Option<Output>,
    pub bindings: Bindings,
    pub cudart: Cudart,
    pub rdc: bool,
    /// `find-launches = false`
    pub skips_launches: bool,
    pub when: Vec<When>,
}

/// Additions that apply when every condition that is given holds.
#[derive(Clone, Debug, Default)]
pub struct When {
    pub archs: Vec<ArchSelector>,
    pub features: Vec<String>,
    pub target_env: Vec<String>,
    pub flags: Vec<String>,
    pub sources: Vec<FilePattern>,
    pub exclude: Vec<FilePattern>,
}

#[derive(Clone, Debug, Default)]
pub struct Budget {
    pub line: u32,
    pub kernels: Vec<Pattern>,
    pub files: Vec<FilePattern>,
    pub archs: Vec<ArchSelector>,
    pub block: Option<Extent>,
    pub dynamic_shared: Option<u64>,
    pub dynamic_shared_per_thread: Option<u64>,
    pub carveout: Option<u32>,
    pub thresholds: Vec<Threshold>,
    pub feature_lists: Vec<FeatureList>,
    /// The rules that are silenced.
    pub allow: Vec<Rule>,
    /// `Some(None)` is `allow`.
    pub level: Option<Option<Level>>,
    pub reason: Option<String>,
}

impl Budget {
    pub fn has_limits(&self) -> bool {
        !self.thresholds.is_empty() || !self.feature_lists.is_empty()
    }
}

/// An entry's `forbid` or `require`.
#[derive(Clone, Debug)]
pub struct FeatureList {
    pub rule: BuiltIn,
    pub features: Vec<Feature>,
    pub line: u32,
}

/// The values that an entry gives a limit.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub limit: Limit,
    pub warn: Option<f64>,
    pub deny: Option<f64>,
    pub line: u32,
}

/// How much worse than its baseline a kernel may get.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerances {
    /// In percentage points.
    pub occupancy: f64,
    pub spill_stores: f64,
    pub spill_loads: f64,
    pub stack: f64,
}

/// A glob over files, relative to the config. One that matches a folder matches all inside it.
#[derive(Clone, Debug)]
pub struct FilePattern {
    pub text: String,
    pub line: u32,
    glob: glob::Pattern,
}

impl FilePattern {
    pub fn new(text: &str, line: u32) -> Result<Self, String> {
        let text = paths::portable(&paths::normalize(Path::new(&text.replace('\\', "/"))));
        let glob = glob::Pattern::new(if text.is_empty() { "**" } else { &text });
        let glob = glob.map_err(|problem| format!("`{text}` is not a file pattern: {}", problem.msg))?;
        Ok(Self { text, line, glob })
    }

    pub fn matches_file(&self, path: &str) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        self.text == path || self.glob.matches_with(path, options)
    }

    pub fn matches(&self, path: &str) -> bool {
        self.matches_file(path) || path.match_indices('/').any(|(end, _)| self.matches_file(&path[..end]))
    }

    /// Whether it can match anything inside `folder`. `dir` is the config's.
    pub fn reaches(&self, folder: &Path, dir: &Path) -> bool {
        let folder = self.spell(folder, dir);
        for (part, name) in self.text.split('/').zip(folder.split('/')) {
            if part == "**" || self.text.is_empty() {
                break;
            }
            if part != name && !glob::Pattern::new(part).is_ok_and(|glob| glob.matches(name)) {
                return false;
            }
        }
        true
    }

    /// The path in the form that this pattern matches.
    pub fn spell(&self, path: &Path, dir: &Path) -> String {
        if Path::new(&self.text).is_absolute() { paths::portable(path) } else { paths::relative(path, dir) }
    }

    /// The part before the first wildcard.
    pub fn base(&self) -> PathBuf {
        Path::new(&self.text).iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '['])).collect()
    }
}

impl Target {
    /// Adds a GPU's architecture, unless it is there with any suffix. A family's code is compiled as such for it.
    fn add_arch(&mut self, gpu: Arch) {
        if !self.archs.iter().any(|own| own.base() == gpu) {
            let mut families = self.archs.iter().filter(|own| own.suffix() == Some('f'));
            let of_family = families.find_map(|family| family.assembled_for(gpu));
            self.archs.push(of_family.unwrap_or(gpu));
        }
    }
}

pub fn any_selects(selectors: &[ArchSelector], arch: Arch) -> bool {
    selectors.is_empty() || selectors.iter().any(|selector| selector.matches(arch))
}

impl Config {
    pub fn empty(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), ..Self::default() }
    }

    /// Whether it says what to compile, or how.
    pub fn names_sources_or_flags(&self) -> bool {
        let own = &self.defaults;
        let has_lists = !(own.flags.is_empty() && own.include.is_empty() && own.when.is_empty());
        has_lists || own.sources.is_some() || own.rdc || own.compiler != Compiler::Nvcc || !self.targets.is_empty()
    }

    /// The line that `[build]` runs in place of cargo.
    pub fn build_command(&self) -> Option<&str> {
        self.build.as_ref()?.exec.as_deref()
    }

    /// The targets, or the top-level keys where there are none.
    pub fn all_targets(&self) -> &[Target] {
        if self.targets.is_empty() { std::slice::from_ref(&self.defaults) } else { &self.targets }
    }

    /// The `sources` of all targets.
    pub fn source_patterns(&self) -> impl Iterator<Item = &FilePattern> {
        self.all_targets().iter().flat_map(|target| target.sources.iter().flatten())
    }

    /// The target of that name, or the top-level keys where there are no targets.
    pub fn target(&self, name: &str) -> super::error::Result<&Target> {
        self.all_targets().iter().find(|target| target.name.as_deref().is_none_or(|own| own == name)).ok_or_else(|| {
            let names: Vec<&str> = self.targets.iter().filter_map(|target| target.name.as_deref()).collect();
            crate::error!("the config has no [[target]] named `{name}`; {}", super::text::suggest(name, &names))
        })
    }

    /// Why the target leaves this file out, whatever the conditions. `root` is the package's folder.
    pub fn exclusion(&self, target: &Target, path: &Path, root: &Path) -> Option<Reason> {
        let relative = paths::relative(path, &self.dir);
        let pattern = target.exclude.iter().find(|pattern| pattern.matches(&relative))?;
        Some(Reason::Excluded(self.line_from(root, pattern.line)))
    }

    /// The same for the top-level keys.
    pub fn excludes(&self, path: &Path, root: &Path) -> Option<Reason> {
        self.exclusion(&self.defaults, path, root)
    }

    /// Why every target leaves out all that the folder can hold.
    pub fn folder_exclusion(&self, folder: &Path, root: &Path) -> Option<Reason> {
        // Only a wildcard matches this name.
        let anything = folder.join("\0");
        let mut reasons = self.all_targets().iter().map(|target| self.exclusion(target, &anything, root));
        reasons.try_fold(None, |_, reason| reason.map(Some))?
    }

    /// `nvocc.toml:12`, as seen from `root`.
    pub fn line_from(&self, root: &Path, line: u32) -> String {
        format!("{}:{line}", self.file_from(root))
    }

    /// The file's name as seen from `root`; empty where there is no config.
    pub fn file_from(&self, root: &Path) -> String {
        self.path.as_deref().map(|path| paths::relative(path, root)).unwrap_or_default()
    }

    /// A rule's level; `None` if it is allowed.
    pub fn level(&self, rule: impl Into<Rule>) -> Option<Level> {
        let rule = rule.into();
        self.levels.iter().find(|(own, _)| *own == rule).map_or(Some(rule.default_level()), |(_, level)| *level)
    }

    /// Whether `[rules]` names the rule.
    pub fn sets_level(&self, rule: impl Into<Rule>) -> bool {
        let rule = rule.into();
        self.levels.iter().any(|(own, _)| *own == rule)
    }

    /// The budgets that silence the rule for a kernel of this symbol. Their `files` and `archs` are left to the caller.
    pub fn allowing(&self, rule: impl Into<Rule>, symbol: &str) -> impl Iterator<Item = &Budget> {
        let (rule, spellings) = (rule.into(), Spellings::of(symbol));
        let names_it = move |budget: &&Budget| {
            budget.kernels.is_empty() || budget.kernels.iter().any(|pattern| pattern.matches(&spellings))
        };
        self.budgets.iter().filter(move |budget| budget.allow.contains(&rule)).filter(names_it)
    }

    /// For a rule that holds whatever the file and the architecture.
    pub fn allows(&self, rule: impl Into<Rule>, symbol: &str) -> bool {
        self.allowing(rule, symbol).next().is_some()
    }

    /// `nvocc.toml:12`, for messages.
    pub fn place(&self, line: u32) -> String {
        format!("{}:{line}", self.path.as_deref().unwrap_or(Path::new(FILE_NAME)).display())
    }
}
