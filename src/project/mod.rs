//! Finds the packages, configs and baselines that a run is about.

pub mod checkout;
mod features;
mod metadata;
mod script;
pub mod script_run;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nvocc_core::{Config, Gap, text};
use nvocc_engine::{HostCompiler, Package, Project, env, files, lock, manifest, stored};

use crate::cli::Common;
use crate::{Result, bail, error};

pub use features::{DEFAULT_PROFILE, cargo_options};
pub use metadata::{Member, Workspace, cargo};
pub use script::ScriptCode;

pub struct Finder {
    common: Common,
    cwd: PathBuf,
    configs: Mutex<HashMap<PathBuf, Arc<Config>>>,
    by_dir: Mutex<HashMap<PathBuf, Project>>,
    /// The packages that cargo has told us of, by folder.
    members: Mutex<HashMap<PathBuf, Member>>,
}

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| error!("cannot find the current folder: {cause}"))
}

/// The top of the git repository, which is where CI services start their paths; else `dir`.
pub fn repository_root(dir: &Path) -> PathBuf {
    dir.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(dir).to_owned()
}

fn package_dir(dir: &Path) -> Option<(&Path, String)> {
    dir.ancestors().find_map(|folder| Some((folder, manifest::package_name(folder)?)))
}

fn has_settings(dir: &Path) -> bool {
    let names = [stored::config::FILE_NAME, stored::baseline::FILE_NAME, stored::launches::FILE_NAME];
    names.iter().any(|name| dir.join(name).exists())
}

impl Finder {
    pub fn new(common: &Common, cwd: PathBuf) -> Self {
        let common = common.clone();
        Self { common, cwd, configs: Mutex::default(), by_dir: Mutex::default(), members: Mutex::default() }
    }

    fn manifest(&self) -> Result<Option<PathBuf>> {
        match &self.common.manifest_path {
            Some(path) if !self.cwd.join(path).is_file() => {
                bail!("--manifest-path {} is not a file; name a Cargo.toml", path.display())
            }
            Some(path) => Ok(Some(files::normalize(&self.cwd.join(path)))),
            None => Ok(self.cwd.ancestors().map(|dir| dir.join("Cargo.toml")).find(|path| path.is_file())),
        }
    }

    /// `None` outside a cargo project, and on a machine without cargo.
    pub fn workspace(&self) -> Result<Option<Workspace>> {
        self.manifest()?.map_or(Ok(None), |manifest| Workspace::load(&manifest, !self.common.no_cache))
    }

    /// The packages that the flags select, and the rest of the workspace.
    pub fn selected(&self) -> Result<(Vec<Project>, Vec<Project>)> {
        let Some(workspace) = self.workspace()? else {
            if let Some(name) = self.common.packages.first() {
                bail!("-p {name} needs cargo and a Cargo.toml in {} or above", self.cwd.display());
            }
            return Ok((vec![self.here()?], Vec::new()));
        };
        let names: Vec<&str> = workspace.members.iter().map(|member| member.name.as_str()).collect();
        if let Some(unknown) = self.common.packages.iter().find(|name| !names.contains(&name.as_str())) {
            bail!("the workspace has no package `{unknown}`; {}", text::suggest(unknown, &names));
        }
        let Common { workspace: wants_all, packages, .. } = &self.common;
        let is_chosen =
            |member: &Member| *wants_all || packages.contains(&member.name) || packages.is_empty() && member.is_default;
        let (chosen, others): (Vec<&Member>, Vec<&Member>) =
            workspace.members.iter().partition(|member| is_chosen(member));
        features::check_named(&self.common.cargo_options(), &chosen)?;
        let chosen: Vec<Project> = chosen.into_iter().map(|member| self.of_member(member)).collect::<Result<_>>()?;
        chosen.iter().try_for_each(|project| features::check_configured(&project.config, &workspace))?;
        // Another package's broken config is not this run's business.
        Ok((chosen, others.into_iter().filter_map(|member| self.of_member(member).ok()).collect()))
    }

    /// The package that `-p` names, whatever else the flags select.
    pub fn named(&self, name: &str) -> Result<Project> {
        let (chosen, _) = self.selected()?;
        let found = chosen.into_iter().find(|project| project.package.name.as_deref() == Some(name));
        found.ok_or_else(|| error!("the workspace has no package `{name}`"))
    }

    /// The project whose config applies to a whole run: the one here, unless only a selected package has a config.
    pub fn leading(&self, chosen: &[Project]) -> Result<Project> {
        let here = self.here()?;
        let configured = chosen.iter().find(|project| here.config.path.is_none() && project.config.path.is_some());
        Ok(configured.cloned().unwrap_or(here))
    }

    pub fn of_member(&self, member: &Member) -> Result<Project> {
        let mut project = self.at(&member.dir, Some(member.name.clone()), &member.workspace_root)?;
        project.package.features = member.enabled_features(&cargo_options(&self.common, &project.config));
        lock(&self.members).insert(member.dir.clone(), member.clone());
        Ok(project)
    }

    /// What cargo knows of a project that was found through it.
    pub fn member(&self, project: &Project) -> Option<Member> {
        lock(&self.members).get(project.root()).cloned()
    }

    /// For a run that found no kernel: the feature of a selected package that may hide them.
    pub fn feature_off(&self) -> Option<Gap> {
        let (chosen, _) = self.selected().ok()?;
        chosen.iter().find_map(|project| self.member(project)?.feature_off(&project.package.features))
    }

    pub fn uses_helper(&self, project: &Project) -> bool {
        self.member(project).is_some_and(|member| member.uses_helper())
    }

    /// The user cannot edit a dependency's config, so the one here applies to it.
    pub fn of_dependency(&self, name: &str, dir: &Path) -> Result<Project> {
        let mut project = self.here()?;
        project.package.name = Some(name.to_owned());
        project.package.dir = dir.to_owned();
        Ok(project)
    }

    /// Where the command was started, or where `--manifest-path` points.
    pub fn here(&self) -> Result<Project> {
        match self.manifest()? {
            Some(manifest) if self.common.manifest_path.is_some() => {
                self.around(manifest.parent().unwrap_or(&self.cwd))
            }
            _ => self.around(&self.cwd),
        }
    }

    /// The project of a source file: its own package or config if it has one, else the one here.
    pub fn of_source(&self, path: &Path) -> Result<Project> {
        let dir = path.parent().unwrap_or(path);
        let has_own = package_dir(dir).is_some() || dir.ancestors().any(has_settings);
        let mut project = if has_own { self.around(dir)? } else { self.here()? };
        let root = project.root().to_owned();
        let has_script_or_config = project.config.path.is_some() || root.join("build.rs").exists();
        if project.package.name.is_some() && has_script_or_config {
            // Features and the helper's tasks need cargo, but a lone file can be checked without it.
            let load = || Workspace::load(&root.join("Cargo.toml"), !self.common.no_cache).ok().flatten();
            let find = || load()?.members.into_iter().find(|member| member.dir == root);
            if let Some(member) = self.member(&project).or_else(find) {
                project = self.of_member(&member)?;
            }
        }
        Ok(project)
    }

    pub fn around(&self, dir: &Path) -> Result<Project> {
        if let Some(known) = lock(&self.by_dir).get(dir) {
            return Ok(known.clone());
        }
        let project = match package_dir(dir) {
            Some((root, name)) => self.at(root, Some(name), &manifest::workspace_root(root))?,
            None => {
                let is_root = |folder: &&Path| has_settings(folder) || folder.join("Cargo.toml").exists();
                let root = dir.ancestors().find(is_root).unwrap_or(dir);
                self.at(root, None, root)?
            }
        };
        lock(&self.by_dir).insert(dir.to_owned(), project.clone());
        Ok(project)
    }

    fn at(&self, dir: &Path, name: Option<String>, top: &Path) -> Result<Project> {
        let mut config = match &self.common.config {
            Some(path) => stored::config::load(&self.cwd.join(path))?,
            None => stored::config::nearest(dir, top)?,
        };
        if config.path.is_none()
            && let Some((archs, build)) = self.common.draft.clone()
        {
            config.defaults.archs = archs;
            config.build = Some(build);
        }
        let config = match config.path.clone() {
            None => Arc::new(config),
            Some(path) => Arc::clone(lock(&self.configs).entry(path).or_insert_with(|| Arc::new(config))),
        };
        let triple = self.common.target.clone().or_else(|| env::unwatched("CARGO_BUILD_TARGET"));
        let package = Package {
            name,
            dir: dir.to_owned(),
            features: cargo_options(&self.common, &config).features,
            target_env: target_env(triple.as_deref()).to_owned(),
            // As the helper does, so that both see the same headers.
            host_compiler: env::unwatched("CXX").as_deref().and_then(HostCompiler::parse),
        };
        let baseline = stored::baseline::path_for(&config, dir, top, &self.cwd);
        Ok(Project { package, config, baseline, is_dependency: false })
    }
}

fn target_env(triple: Option<&str>) -> &'static str {
    let host = if cfg!(target_env = "msvc") {
        "msvc"
    } else if cfg!(target_env = "musl") {
        "musl"
    } else {
        "gnu"
    };
    let last = triple.unwrap_or(host).rsplit('-').next().unwrap_or_default();
    ["msvc", "gnu", "musl"].into_iter().find(|known| last.starts_with(known)).unwrap_or("")
}
