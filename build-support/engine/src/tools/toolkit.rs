//! Finds nvcc, and the GPUs of this machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_core::{Arch, Result, bail, error, text};

use super::scratch::Scratch;
use super::{cache, process};
use crate::{env, files};

pub const HOME_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"];
/// [`Toolkit::found_by`] for the compiler that the wheel's `toolkit` extra brings.
pub const FROM_WHEEL: &str = "the command's Python environment";

#[derive(Clone, Debug)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    /// The variable or place that gave it.
    pub found_by: &'static str,
    /// A program to run each compile through, such as sccache.
    pub launcher: Option<PathBuf>,
}

pub fn executable(name: &str) -> String {
    format!("{name}{}", std::env::consts::EXE_SUFFIX)
}

pub fn installed_dir() -> Option<PathBuf> {
    Some(cache::home()?.join("toolkits"))
}

fn newest_first(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let version = |dir: &PathBuf| -> Option<Vec<u32>> {
        dir.file_name()?.to_str()?.strip_prefix(prefix)?.split('.').map(|part| part.parse().ok()).collect()
    };
    let mut dirs: Vec<_> = files::children(parent).into_iter().filter(|dir| version(dir).is_some()).collect();
    dirs.sort_by_key(|dir| std::cmp::Reverse(version(dir)));
    dirs
}

fn usual_roots() -> Vec<PathBuf> {
    if cfg!(windows) {
        return newest_first(Path::new(r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA"), "v");
    }
    let mut roots = vec!["/usr/local/cuda".into(), "/opt/cuda".into(), "/usr/lib/cuda".into()];
    roots.extend(newest_first(Path::new("/usr/local"), "cuda-"));
    roots
}

/// The toolkit that `toolkit install` chose last, then the others.
pub fn installed_roots() -> Vec<PathBuf> {
    let Some(dir) = installed_dir() else { return Vec::new() };
    let chosen = std::fs::read_to_string(dir.join("current")).ok().map(|version| dir.join(version.trim()));
    chosen.into_iter().chain(newest_first(&dir, "")).collect()
}

/// NVIDIA's wheels, where pip put them beside this program. Links to it, such as pipx makes, are followed.
fn wheel_root() -> Option<PathBuf> {
    let own = std::env::current_exe().ok()?;
    let own = if cfg!(windows) { own } else { own.canonicalize().ok()? };
    let prefix = own.ancestors().nth(2)?;
    // Windows has no folder for each Python version.
    let mut libraries = vec![prefix.join("Lib"), prefix.to_owned()];
    for lib in ["lib", "lib64"] {
        libraries.extend(newest_first(&prefix.join(lib), "python"));
    }
    for library in libraries {
        for packages in ["site-packages", "dist-packages"] {
            let releases = newest_first(&library.join(packages).join("nvidia"), "cu");
            if let Some(root) = releases.into_iter().find(|root| root.join("bin").join(executable("nvcc")).is_file()) {
                // nvcc links from `lib64`, which a wheel cannot hold. Where it cannot be made, checks still work.
                if cfg!(unix) {
                    drop(files::link(Path::new("lib"), &root.join("lib64")));
                }
                return Some(root);
            }
        }
    }
    None
}

fn program(variable: &str, name: &str) -> Result<PathBuf> {
    which::which(name)
        .map(|path| files::absolute(&path))
        .map_err(|_| error!("{variable} is `{name}`, which is not a program that can be run; correct it or unset it"))
}

impl Toolkit {
    pub fn find() -> Result<Self> {
        let mut launcher = env::var("NVOCC_LAUNCHER").map(|name| program("NVOCC_LAUNCHER", &name)).transpose()?;
        if let Some(value) = env::var("NVCC") {
            let mut name = value.as_str();
            // Like cc, take `sccache nvcc` as a launcher and a compiler.
            if let Some((first, second)) = value.split_once(' ')
                && which::which(first).is_ok()
                && !Path::new(&value).exists()
            {
                launcher = Some(program("NVCC", first)?);
                name = second.trim();
            }
            let advice = "`cargo nvocc toolkit install` installs a compiler without root";
            let nvcc = program("NVCC", name).map_err(|problem| error!("no nvcc: {problem}\n{advice}"))?;
            return Ok(Self { nvcc, found_by: "NVCC", launcher });
        }
        let inside = |root: PathBuf| files::absolute(&root.join("bin").join(executable("nvcc")));
        let homes = HOME_VARIABLES.into_iter().filter_map(|name| Some((name, inside(env::var(name)?.into()))));
        let on_path = std::iter::once_with(|| env::var("PATH").and(which::which("nvcc").ok())).flatten();
        let usual = std::iter::once_with(usual_roots).flatten().map(|root| ("a usual install folder", inside(root)));
        let installed = std::iter::once_with(installed_roots).flatten().map(|root| ("`toolkit install`", inside(root)));
        let wheel = std::iter::once_with(wheel_root).flatten().map(|root| (FROM_WHEEL, inside(root)));
        let on_path = on_path.map(|nvcc| ("PATH", files::absolute(&nvcc)));
        let mut candidates = homes.chain(on_path).chain(usual).chain(installed).chain(wheel);
        if let Some((found_by, nvcc)) = candidates.find(|(_, nvcc)| nvcc.is_file()) {
            return Ok(Self { nvcc, found_by, launcher });
        }
        let homes = HOME_VARIABLES.map(|name| format!("{name} ({})", env::var(name).as_deref().unwrap_or("unset")));
        bail!(
            "no nvcc found. Looked in:\n  NVCC (unset), {}\n  PATH\n  {}\n\
             Set NVCC to your compiler, or install one without root: cargo nvocc toolkit install",
            homes.join(", "),
            text::list(usual_roots().iter().chain(&installed_dir()).map(|root| root.display())),
        )
    }

    /// Its folder, past any link to nvcc.
    pub fn root(&self) -> PathBuf {
        let nvcc = files::real(&self.nvcc);
        nvcc.ancestors().nth(2).unwrap_or(&nvcc).to_owned()
    }

    /// The architectures that it builds for, lowest first.
    pub fn archs(&self) -> Result<Vec<Arch>> {
        let output = process::probe(Command::new(&self.nvcc).arg("--list-gpu-code"))?.success()?;
        let mut archs: Vec<Arch> = output.lines().filter_map(|line| line.parse().ok()).collect();
        archs.sort();
        if archs.is_empty() {
            bail!("`{} --list-gpu-code` lists no architecture; check {}", self.nvcc.display(), self.found_by);
        }
        Ok(archs)
    }

    /// What `nvcc -v` prints for an empty file. Unlike a dry run, it calls vcvars on Windows and lists what that set.
    pub(crate) fn narrate_real_run(&self, dir: &Path, flags: &[String]) -> Result<String> {
        let scratch = Scratch::new()?;
        let mut command = Command::new(&self.nvcc);
        command.current_dir(dir).args(flags).args(["-v", "-E"]).arg(scratch.write("empty.cpp", b"")?);
        command.arg("-o").arg(scratch.path().join("empty.ii"));
        // A fault in the flags shows again, and more clearly, when the kernels are compiled.
        Ok(process::probe(&mut command)?.output)
    }

    /// Advice for a program that does not answer as nvcc does.
    pub(crate) fn advice_on_answer(&self, answer: &str) -> String {
        format!("check {}. It said:\n{}", self.found_by, text::shorten(answer, 400))
    }

    /// Such as `13.0.88`.
    pub fn version(&self) -> Result<String> {
        let output = process::probe(Command::new(&self.nvcc).arg("--version"))?.success()?;
        let version = output.split_once(", V").and_then(|(_, rest)| rest.split_whitespace().next());
        version.map(str::to_owned).ok_or_else(|| {
            let advice = self.advice_on_answer(output.trim());
            error!("{} does not answer --version as nvcc does; {advice}", self.nvcc.display())
        })
    }
}

/// The architectures of this machine's GPUs; none without a driver.
pub fn local_gpus() -> Vec<Arch> {
    let mut command = Command::new("nvidia-smi");
    command.args(["--query-gpu=compute_cap", "--format=csv,noheader"]);
    let output = process::probe(&mut command).and_then(process::Finished::success).unwrap_or_default();
    output.lines().filter_map(|line| line.parse().ok()).collect()
}
