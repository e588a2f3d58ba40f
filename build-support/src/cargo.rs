//! What cargo tells a build script, and what the script tells cargo.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use nvocc_core::{CargoOptions, Invocation, Result, error, text};
use nvocc_engine::{Cache, HostCompiler, Package, Project, Session, Toolkit, env, lock, manifest, script, stored};

use crate::watch::Watcher;

pub struct Context {
    pub project: Project,
    pub out_dir: PathBuf,
}

impl Context {
    pub fn read() -> Result<Self> {
        let required = |name| {
            env::path(name).ok_or_else(|| error!("{name} is not set; nvocc_build::Build works only in a build script"))
        };
        let (dir, out_dir) = (required("CARGO_MANIFEST_DIR")?, required("OUT_DIR")?);
        let is_dependency = script::is_dependency(&dir);
        let top = if is_dependency { dir.clone() } else { manifest::workspace_root(&dir) };
        let watcher = Watcher { package_dir: &dir, out_dir: &out_dir };
        for folder in dir.ancestors().take_while(|folder| folder.starts_with(&top)) {
            for name in [stored::config::FILE_NAME, "Cargo.toml", stored::baseline::FILE_NAME] {
                watcher.file(&folder.join(name));
            }
        }
        let package = Package {
            name: env::unwatched("CARGO_PKG_NAME"),
            features: env::cargo_features(),
            target_env: env::unwatched("CARGO_CFG_TARGET_ENV").unwrap_or_default(),
            host_compiler: host_compiler(),
            dir,
        };
        let config = stored::config::nearest(&package.dir, &top)?;
        let baseline = stored::baseline::path_for(&config, &package.dir, &top, &package.dir);
        Ok(Self { project: Project { package, config: Arc::new(config), baseline, is_dependency }, out_dir })
    }

    pub fn watcher(&self) -> Watcher<'_> {
        Watcher { package_dir: self.project.root(), out_dir: &self.out_dir }
    }

    pub fn with_session<T>(&self, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        let session = Session::new(Toolkit::find()?, Cache::open(true)?, None)?;
        self.watcher().file(&session.toolkit.nvcc);
        let result = work(&session)?;
        let unwritten = session.cache.close().unwrap_or_else(|problem| Some(problem.to_string()));
        unwritten.iter().for_each(|problem| tell("warning", problem));
        Ok(result)
    }
}

/// nvcc's default is right unless the user or the target asks for another.
fn host_compiler() -> Option<HostCompiler> {
    let is_cross = env::unwatched("TARGET") != env::unwatched("HOST");
    let is_msvc = env::unwatched("CARGO_CFG_TARGET_ENV").as_deref() == Some("msvc");
    if !is_cross && !is_msvc {
        return HostCompiler::parse(&env::var("CXX")?);
    }
    // cc would drop the arguments, such as the `--sysroot` that an embedded SDK puts there.
    if !is_msvc && let Some(named) = named_cross_compiler() {
        return HostCompiler::parse(&named);
    }
    let tool = cc::Build::new().cpp(true).cargo_warnings(false).try_get_compiler().ok()?;
    Some(HostCompiler { program: tool.path().to_string_lossy().into_owned(), arguments: Vec::new() })
}

/// The variables that cc reads, in its order.
fn named_cross_compiler() -> Option<String> {
    let target = env::unwatched("TARGET")?;
    let own = [format!("CXX_{target}"), format!("CXX_{}", target.replace(['-', '.'], "_"))];
    for name in own.iter().map(String::as_str).chain(["TARGET_CXX", "CXX"]) {
        instruct("rerun-if-env-changed", name);
        if let Some(value) = env::unwatched(name) {
            return Some(value);
        }
    }
    None
}

/// Cargo refuses `cargo::` from a package that declares a Rust older than 1.77.
fn has_old_syntax() -> bool {
    let declared = env::unwatched("CARGO_PKG_RUST_VERSION").unwrap_or_default();
    declared.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor < 77)
}

fn directive_line(directive: &str, value: &str) -> String {
    format!("cargo{}{directive}={}", if has_old_syntax() { ":" } else { "::" }, text::one_line(value))
}

/// Prints each directive once, however many targets ask for it.
pub fn instruct(directive: &str, value: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = directive_line(directive, value);
    if lock(&SAID).insert(line.clone()) {
        drop(writeln!(std::io::stdout(), "{line}"));
    }
}

/// A `warning` or an `error`. Cargo takes one line at a time.
pub fn tell(level: &str, message: &str) {
    let mut out = std::io::stdout().lock();
    message.lines().for_each(|line| drop(writeln!(out, "{}", directive_line(level, line))));
}

/// Ends the script, and fails the build.
pub fn fail(message: &str) -> ! {
    if has_old_syntax() {
        eprintln!("{message}");
        std::process::exit(1);
    }
    // After any other status, cargo would also print every directive.
    tell("error", message);
    std::process::exit(0)
}

/// The options with which the command checks what this build compiles.
pub fn invocation(project: &Project) -> Invocation {
    let root = project.root();
    let enabled = env::unwatched("CARGO_CFG_FEATURE").unwrap_or_default();
    let mut features: Vec<String> = enabled.split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect();
    let has_default = features.extract_if(.., |name| name == "default").count() > 0;
    let is_alone = manifest::workspace_root(root) == root;
    let is_release = env::unwatched("PROFILE").as_deref() == Some("release");
    let stated = project.config.build.as_ref().and_then(|build| build.profile.as_ref());
    let declares_default = manifest::declared_features(root).is_some_and(|all| all.iter().any(|own| own == "default"));
    let given = CargoOptions {
        profile: (is_release || stated.is_some()).then(|| if is_release { "release" } else { "dev" }.to_owned()),
        features,
        no_default_features: declares_default && !has_default,
        ..CargoOptions::default()
    };
    let packages = match &project.package.name {
        Some(name) if !is_alone => vec!["-p".to_owned(), name.clone()],
        _ => Vec::new(),
    };
    let program = Some(if root.join("src/main.rs").exists() { "run" } else { "test" });
    let has_simulate_command = project.config.simulate_command.is_some();
    Invocation { packages, effective: given.clone(), given, program, has_simulate_command, ..Invocation::default() }
}

pub fn warn_once(message: &str) {
    instruct("warning", message);
}

pub fn watch_environment() {
    env::watched().iter().for_each(|name| instruct("rerun-if-env-changed", name));
}
