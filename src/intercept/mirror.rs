//! A copy of the toolkit, made of links, in which we stand in for nvcc.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use nvocc_core::{Arch, Key, text};
use nvocc_engine::tools::cache;
use nvocc_engine::tools::toolkit::{HOME_VARIABLES, executable};
use nvocc_engine::{Toolkit, env, files};

use super::log::Log;
use super::shim::{self, SETTINGS_NAME, Shim};
use super::{call, gpu, rustc};
use crate::{Error, Result, bail, console, error};

/// In the cache folder: one folder for each project that `--exec` ran in.
const WATCHED: &str = "watched";
const TOOLKIT: &str = "toolkit";
/// Beside `bin`: the other programs that we stand in for.
const STAND_INS: &str = "stand-ins";
/// Builders read this first. Their search for the version in a header would not follow our link to `include`.
const VERSION_FILE: &str = "version.txt";

/// The folder that holds a mirror, its log, and under cargo the build's target folder.
#[derive(Clone, Debug)]
pub struct Home(pub PathBuf);

/// Calls are logged while it lives.
pub struct Mirror {
    root: PathBuf,
}

pub enum Purpose {
    /// Standing in for the linkers keeps the mirror's paths out of programs that the user keeps.
    Record { stands_in_for_linkers: bool },
    /// Nothing is logged, and programs are linked to this file of the shared runtime.
    Simulate { runtime: String },
}

impl Home {
    pub fn under_cargo(target_dir: &Path) -> Self {
        Self(target_dir.join("nvocc"))
    }

    /// CMake remembers the compiler's path, so the folder must outlive the run.
    pub fn under_exec(project_dir: &Path) -> Option<Self> {
        let name = Key::of_path(project_dir).hex();
        Some(Self(cache::home()?.join(WATCHED).join(&name[..16])))
    }

    pub fn all_under_exec() -> Vec<Self> {
        cache::home().iter().flat_map(|home| files::children(&home.join(WATCHED))).map(Self).collect()
    }

    pub fn log(&self) -> Log {
        Log { dir: self.0.join("records") }
    }

    pub fn target_dir(&self) -> PathBuf {
        self.0.join("target")
    }

    fn lock_file(&self) -> Result<File> {
        files::create_dir(&self.0)?;
        File::create(self.0.join("lock")).map_err(|cause| Error::io("lock", &self.0, &cause))
    }

    /// One build at a time may use it, for as long as the file stays open.
    pub fn lock(&self) -> Result<File> {
        let file = self.lock_file()?;
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            console::waiting("for another `cargo nvocc build` or `simulate` of this project or target folder");
        }
        file.lock().map_err(|cause| Error::io("lock", &self.0, &cause))?;
        Ok(file)
    }

    /// Removes the log and any copy of this program, unless a build is running. The scripts stay, since a CMake folder
    /// may name them.
    pub fn clean(&self) -> Result<bool> {
        let lock = self.lock_file()?;
        if lock.try_lock().is_err() {
            return Ok(false);
        }
        files::remove(&self.log().dir)?;
        let root = self.0.join(TOOLKIT);
        let programs = ["bin", STAND_INS].into_iter().flat_map(|name| files::children(&root.join(name)));
        let is_copy = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| found.len() > 1 << 20);
        programs.filter(is_copy).chain([root.join(SETTINGS_NAME)]).for_each(|path| drop(std::fs::remove_file(path)));
        Ok(true)
    }
}

impl Mirror {
    /// `gpus` stand in for this machine's, if there are any.
    pub fn prepare(home: &Home, toolkit: &Toolkit, gpus: &[Arch], purpose: Purpose) -> Result<Self> {
        let (stands_in_for_linkers, shared_runtime) = match purpose {
            Purpose::Record { stands_in_for_linkers } => (stands_in_for_linkers, None),
            Purpose::Simulate { runtime } => (true, Some(runtime)),
        };
        let mirror = Self { root: home.0.join(TOOLKIT) };
        let nvcc = real_nvcc(toolkit)?;
        mirror.link_toolkit(&nvcc)?;
        files::write(&mirror.root.join(VERSION_FILE), format!("CUDA Version {}\n", toolkit.version()?).as_bytes())?;
        let mut programs = BTreeMap::from([("nvcc".to_owned(), Some(nvcc.clone()))]);
        let linkers = if stands_in_for_linkers { &shim::LINKERS[..] } else { &[] };
        for name in shim::COMPILER_CACHES.iter().chain(linkers) {
            programs.extend(which::which(name).ok().map(|real| ((*name).to_owned(), Some(files::absolute(&real)))));
        }
        programs.insert(rustc::WRAPPER.to_owned(), env::path("RUSTC_WRAPPER"));
        for name in gpu::PROGRAMS {
            if gpus.is_empty() {
                drop(std::fs::remove_file(mirror.path_of(name)));
            } else {
                programs.insert(name.to_owned(), which::which(name).ok());
            }
        }
        for (name, real) in &programs {
            mirror.stand_in_for(name, real.as_deref())?;
        }
        let root = mirror.root.clone();
        let shim =
            Shim { root, programs, log: home.log(), gpus: gpus.to_vec(), nvcc: call::stamp(&nvcc), shared_runtime };
        files::write(&shim.root.join(gpu::HEADER_NAME), gpu::header(gpus).as_bytes())?;
        files::write(&mirror.root.join(SETTINGS_NAME), text::json(&shim)?.as_bytes())?;
        Ok(mirror)
    }

    pub fn path_of(&self, program: &str) -> PathBuf {
        self.root.join(if program == "nvcc" { "bin" } else { STAND_INS }).join(executable(program))
    }

    /// The folder of the real toolkit's libraries.
    pub fn library_dir(&self) -> Option<PathBuf> {
        self.real("lib64")
    }

    fn real(&self, name: &str) -> Option<PathBuf> {
        self.root.join(name).read_link().ok()
    }

    /// A script, since builders resolve links. Outside a build, it is the real program.
    #[cfg(unix)]
    fn stand_in_for(&self, name: &str, real: Option<&Path>) -> Result<()> {
        use std::io::Write;
        let quote = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
        let path = self.path_of(name);
        // A compiler cache knows a compiler by its content or its time. Both change each run, so it has no hits.
        let run = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        // In the past, so that nothing that depends on the compiler is built again.
        let modified = UNIX_EPOCH + Duration::from_secs(1 + run % 1_000_000_000);
        let ours = format!("{} {} {}", quote(&own_program()?), shim::FLAG, quote(&path));
        let settings = quote(&self.root.join(SETTINGS_NAME));
        let otherwise = real.map_or("exit 127".to_owned(), |real| format!("exec {} \"$@\"", quote(real)));
        let script = format!(
            "#!/bin/sh\n# cargo nvocc build {run}\nif [ -e {settings} ]; then exec {ours} \"$@\"; fi\n{otherwise}\n"
        );
        let fill = |file: &mut File| {
            file.write_all(script.as_bytes())?;
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            file.set_modified(modified)
        };
        files::replace(&path, fill).map_err(|cause| Error::io("create", &path, &cause))
    }

    #[cfg(not(unix))]
    fn stand_in_for(&self, name: &str, _: Option<&Path>) -> Result<()> {
        let path = self.path_of(name);
        let copy = |file: &mut File| std::io::copy(&mut File::open(std::env::current_exe()?)?, file).map(drop);
        files::replace(&path, copy).map_err(|cause| Error::io("create", &path, &cause))
    }

    /// Builders find headers and libraries from nvcc's path, so those are linked in too.
    fn link_toolkit(&self, nvcc: &Path) -> Result<()> {
        let bin = nvcc.parent().unwrap_or(nvcc);
        let top = bin.parent().unwrap_or(bin);
        let name = |path: &Path| files::name(path).into_owned();
        let is_cuda_tool = |name: &str| {
            let leads = ["nv", "cu", "__nv", "ptxas", "fatbinary", "bin2c", "crt", "tileiras"];
            name != executable("nvcc") && leads.iter().any(|lead| name.starts_with(lead))
        };
        let tools = files::children(bin).into_iter().filter(|path| is_cuda_tool(&name(path)));
        let mut links: BTreeMap<_, _> = tools.map(|path| (self.root.join("bin").join(name(&path)), path)).collect();
        let others = files::children(top).into_iter().filter(|path| path != bin && name(path) != VERSION_FILE);
        links.extend(others.map(|path| (self.root.join(name(&path)), path)));
        // Conda keeps headers and libraries under `targets`, and wheels have no `lib64`.
        let mut homes = std::iter::once(top.to_owned()).chain(files::children(&top.join("targets")));
        if let Some(home) = homes.find(|dir| dir.join("include/cuda.h").exists()) {
            links.insert(self.root.join("include"), home.join("include"));
            let libraries = ["lib64", "lib"].iter().map(|dir| home.join(dir)).find(|dir| dir.exists());
            links.extend(libraries.map(|dir| (self.root.join("lib64"), dir)));
        }
        files::create_dir(&self.root.join("bin"))?;
        // Links into another toolkit are removed.
        for old in [self.root.clone(), self.root.join("bin")].iter().flat_map(|dir| files::children(dir)) {
            if old.read_link().is_ok_and(|target| links.get(&old) != Some(&target)) {
                drop(std::fs::remove_file(&old).or_else(|_| std::fs::remove_dir(&old)));
            }
        }
        links.retain(|link, _| link.symlink_metadata().is_err());
        links.iter().try_for_each(|(link, target)| files::link(target, link))
    }

    /// Sets every variable that builders find nvcc and its libraries by.
    pub fn put_in_front(&self, command: &mut Command) -> Result<()> {
        let join = |lists: [Vec<PathBuf>; 2]| {
            std::env::join_paths(lists.concat())
                .map_err(|problem| error!("cannot put {} in a list of folders: {problem}", self.root.display()))
        };
        let nvcc = self.path_of("nvcc");
        command.env("NVCC", &nvcc).env("CUDACXX", &nvcc);
        command.env("PATH", join([[STAND_INS, "bin"].map(|dir| self.root.join(dir)).into(), env::paths("PATH")])?);
        command.envs(HOME_VARIABLES.iter().chain(&["CUDA_TOOLKIT_ROOT_DIR"]).map(|name| (name, &self.root)));
        command.env("CUDA_LIBRARY_PATH", join([vec![self.root.clone()], env::paths("CUDA_LIBRARY_PATH")])?);
        // These only lead to libraries, whose folder a program can keep as its RUNPATH.
        let libraries = self.library_dir().into_iter().flat_map(|dir| [dir.clone(), dir.join("stubs")]);
        command.env("LIBRARY_PATH", join([env::paths("LIBRARY_PATH"), libraries.collect()])?);
        command.envs(self.real("nvvm").and_then(|dir| Some(("CUDAToolkit_ROOT", dir.parent()?.to_owned()))));
        Ok(())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // Elsewhere the stand-ins are copies of this program, which need the file to find the real programs.
        if cfg!(unix) {
            drop(std::fs::remove_file(self.root.join(SETTINGS_NAME)));
        }
    }
}

#[cfg(unix)]
fn own_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(|cause| error!("cannot find the cargo-nvocc program: {cause}"))
}

pub fn real_nvcc(toolkit: &Toolkit) -> Result<PathBuf> {
    let real = std::fs::canonicalize(&toolkit.nvcc).map_err(|cause| Error::io("find", &toolkit.nvcc, &cause))?;
    if real.ancestors().nth(2).is_some_and(|root| root.join(gpu::HEADER_NAME).exists()) {
        bail!("{} is the recording nvcc of another `cargo nvocc build`; run this outside that build", real.display());
    }
    // A compiler cache poses as nvcc through a link, and needs to be called by that name.
    Ok(if real.file_stem() == toolkit.nvcc.file_stem() && !cfg!(windows) { real } else { toolkit.nvcc.clone() })
}
