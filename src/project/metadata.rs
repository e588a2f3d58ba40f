//! What `cargo metadata` says. It is cached, since running it makes a warm check take half as long again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cargo_metadata::{DependencyKind, Metadata, MetadataCommand, Package};
use nvocc_core::Key;
use nvocc_engine::{Cache, Fingerprint, Inventory, Seen, env, files};
use serde::{Deserialize, Serialize};

use super::script::ScriptCode;
use crate::{Result, bail};

const HELPER: &str = "nvocc-build";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workspace {
    pub root: PathBuf,
    pub target_dir: PathBuf,
    pub members: Vec<Member>,
    inputs: Fingerprint,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub dir: PathBuf,
    /// Cargo would pick it without `-p`.
    pub is_default: bool,
    pub(super) features: BTreeMap<String, Vec<String>>,
    pub has_dependencies: bool,
    /// It has a binary for `cargo run`.
    pub has_program: bool,
    pub build_dependencies: Vec<String>,
    /// The folders of the build dependencies that are given by path, apart from the helper.
    pub script_crates: Vec<PathBuf>,
    pub script: Option<PathBuf>,
    pub workspace_root: PathBuf,
    pub target_dir: PathBuf,
    /// Where build scripts run; the target folder unless cargo is told otherwise.
    pub build_dir: PathBuf,
}

pub fn cargo() -> PathBuf {
    env::path("CARGO").unwrap_or_else(|| "cargo".into())
}

impl Workspace {
    /// `None` on a machine without cargo.
    pub fn load(manifest: &Path, use_cache: bool) -> Result<Option<Self>> {
        let cache = Cache::open(use_cache)?;
        let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "CARGO_HOME"]
            .map(|name| env::path(name).map(|path| files::portable(&files::absolute(&path))).unwrap_or_default());
        let key = Key::new("metadata").with(files::portable(manifest)).with_all(variables);
        let is_fresh = |known: &Self| known.inputs.first_change(Path::new(""), &Seen::default()).is_none();
        if let Some(known) = cache.get(key).filter(is_fresh) {
            return Ok(Some(known));
        }
        let above = manifest.ancestors().skip(1).flat_map(|dir| {
            ["Cargo.toml", "build.rs", ".cargo/config.toml", ".cargo/config"].map(|name| dir.join(name))
        });
        let home = env::path("CARGO_HOME").or_else(|| Some(env::path("HOME")?.join(".cargo")));
        let mut inputs = Fingerprint::of_stamps(above.chain(home.map(|home| home.join("config.toml"))));
        let mut command = MetadataCommand::new();
        let metadata = match command.manifest_path(manifest).current_dir(manifest.with_file_name("")).no_deps().exec() {
            Ok(metadata) => metadata,
            Err(cargo_metadata::Error::Io(cause)) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            Err(problem) => bail!("cargo cannot read {}: {}", manifest.display(), problem.to_string().trim()),
        };
        let members: Vec<Member> =
            metadata.workspace_packages().into_iter().map(|own| Member::of(own, &metadata)).collect();
        let of_members = members.iter().flat_map(|member| ["Cargo.toml", "build.rs"].map(|name| member.dir.join(name)));
        inputs.paths.extend(Fingerprint::of_stamps(of_members).paths);
        let workspace = Self {
            root: metadata.workspace_root.into(),
            target_dir: metadata.target_directory.into(),
            members,
            inputs,
        };
        // A glob in `members` can gain a package without any file here changing.
        let root_manifest = files::read_text(&workspace.root.join("Cargo.toml"), files::MAX_SETTINGS_BYTES)?;
        let mut lists = root_manifest.split("members").skip(1).filter_map(|rest| rest.split(']').next());
        if !lists.any(|list| list.contains(['*', '?'])) {
            cache.put(key, &workspace);
        }
        Ok(Some(workspace))
    }
}

impl Member {
    fn of(package: &Package, metadata: &Metadata) -> Self {
        let defaults = &metadata.workspace_default_members;
        let target_dir = &metadata.target_directory;
        let of_script = package.dependencies.iter().filter(|dependency| dependency.kind == DependencyKind::Build);
        let others = of_script.clone().filter(|dependency| dependency.name != HELPER);
        let script = package.targets.iter().find(|target| target.is_custom_build());
        Self {
            name: package.name.to_string(),
            dir: package.manifest_path.parent().unwrap_or(&package.manifest_path).into(),
            is_default: !defaults.is_available() || defaults.contains(&package.id),
            features: package.features.clone(),
            has_dependencies: package.dependencies.iter().any(|own| own.kind != DependencyKind::Development),
            has_program: package.targets.iter().any(|target| target.is_bin()),
            workspace_root: metadata.workspace_root.clone().into(),
            target_dir: target_dir.into(),
            build_dir: metadata.build_directory.as_ref().unwrap_or(target_dir).into(),
            script: script.map(|target| target.src_path.clone().into()),
            script_crates: others.filter_map(|dependency| Some(dependency.path.clone()?.into())).collect(),
            build_dependencies: of_script.map(|dependency| dependency.name.clone()).collect(),
        }
    }

    pub fn uses_helper(&self) -> bool {
        self.build_dependencies.iter().any(|name| name == HELPER)
    }

    pub fn script_code(&self) -> ScriptCode {
        self.script.as_deref().map(ScriptCode::read).unwrap_or_default()
    }

    /// The script's Rust files, and those of its path dependencies.
    pub fn script_sources(&self) -> BTreeSet<PathBuf> {
        let mut sources = self.script_code().files;
        sources.extend(self.script_crates.iter().flat_map(|dir| Inventory::of(dir).own(&["rs"])));
        sources
    }

    /// Whether cargo's features may change what the script compiles.
    pub fn script_may_read_features(&self) -> bool {
        !self.script_crates.is_empty() || self.script_code().may_read_features()
    }

    /// Whether its script can run a compiler at all.
    pub fn script_may_compile(&self) -> bool {
        self.script.is_some() && (!self.build_dependencies.is_empty() || self.script_code().may_start_programs())
    }

    /// What compiles its kernels in place of the helper, as far as its manifest and its script show.
    pub fn other_builder(&self) -> Option<&'static str> {
        if self.script.is_none() || self.uses_helper() {
            return None;
        }
        let compiles_cuda = self.script_code().may_compile_cuda();
        let is_used = |builder: &&str| self.build_dependencies.iter().any(|name| name == builder);
        // Most users of cc compile only C.
        let mut used = ["cudaforge", "bindgen_cuda", "cmake", "cc"].into_iter().filter(is_used);
        let by_crate = used.find(|builder| *builder != "cc" || compiles_cuda);
        by_crate.or(compiles_cuda.then_some("a script of its own"))
    }
}
