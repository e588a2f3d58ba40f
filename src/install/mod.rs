//! `toolkit install`: NVIDIA's own compiler and libraries, in the user's cache.

mod layout;
mod libraries;
mod merge;
mod pip;
mod stubs;
mod trial;
mod versions;

use std::path::{Path, PathBuf};

use nvocc_core::{CudaVersion, text};
use nvocc_engine::tools::toolkit::{FROM_WHEEL, executable, installed_dir};
use nvocc_engine::{Scratch, Toolkit, files};

use self::libraries::Library;
use self::trial::Verdict;
use crate::{Error, Result, bail, console, error};

const COMPILER_PARTS: [&str; 6] = ["nvcc", "cudart", "cccl", "crt", "nvvm", "nvdisasm"];
const LICENCE: &str = "NVIDIA's CUDA Toolkit End User License Agreement, https://docs.nvidia.com/cuda/eula/";
/// In a toolkit: an empty file for each library that was added completely.
const ADDED: &str = ".added";

/// Advice for a build that failed for lack of one of NVIDIA's libraries.
pub fn missing_library(build_output: &str) -> Option<String> {
    let names = libraries::missing(build_output);
    if names.is_empty() {
        return None;
    }
    let (list, option) = (names.join(", "), names.join(","));
    Some(format!("the build needs NVIDIA's {list}; run `cargo nvocc toolkit install --with {option}`"))
}

/// Adds the links and stubs that builders need to a toolkit that came from wheels. Any other is left alone.
pub fn complete(toolkit: &Toolkit) -> Result<()> {
    let Some(root) = toolkit.nvcc.ancestors().nth(2) else { return Ok(()) };
    let is_ours = toolkit.found_by == FROM_WHEEL || root.parent() == installed_dir().as_deref();
    if is_ours { layout::complete(root) } else { Ok(()) }
}

/// Returns the path of an nvcc that works here. Without a version, it is the oldest tested one that does. Libraries
/// then go to the toolkit that was installed last. CUDA 12 has CUPTI alone, and gives that one's folder.
pub fn install(version: Option<&str>, libraries: &[impl AsRef<str>]) -> Result<PathBuf> {
    let wanted = libraries::resolve(libraries)?;
    let toolkits = installed_dir().ok_or_else(|| error!("there is no home folder; set NVOCC_CACHE_DIR"))?;
    if let Some(release) =
        version.and_then(versions::of_cuda_12).filter(|_| matches!(wanted[..], [only] if only.name == "cupti"))
    {
        return install_old_cupti(&toolkits, release);
    }
    let asked = version.map(versions::resolve).transpose()?;
    let candidates = match asked {
        Some(version) => vec![version],
        None => usual_candidates(&toolkits, !wanted.is_empty()),
    };
    files::create_dir(&toolkits)?;
    remove_abandoned(&toolkits);

    let version = first_that_works(&toolkits, &candidates)?;
    let root = toolkits.join(&version);
    add_libraries(&toolkits, &version, &wanted)?;
    files::write(&toolkits.join("current"), version.as_bytes())?;
    console::status("Ready", format!("CUDA {version}, under {LICENCE}"));

    let nvcc = nvcc_in(&root);
    if let Some(other) = Toolkit::find().ok().filter(|found| found.nvcc != nvcc) {
        let advice = format!("to use the new one, set NVCC={}", nvcc.display());
        console::note(format!("{} comes first, through {}; {advice}", other.nvcc.display(), other.found_by));
    }
    Ok(nvcc)
}

/// For `record` on a driver for CUDA 12. Without an nvcc, the folder is never taken for a compiler.
fn install_old_cupti(toolkits: &Path, release: CudaVersion) -> Result<PathBuf> {
    let root = toolkits.join(release.to_string());
    if !root.exists() {
        console::status(
            "Installing",
            format!("CUPTI for CUDA {release} from NVIDIA's packages into {}", root.display()),
        );
        files::create_dir(toolkits)?;
        let scratch = Scratch::within(toolkits)?;
        let unpacked = pip::unpack(&[versions::old_cupti(release)], scratch.path()).map_err(|problem| {
            error!("cannot install CUPTI {release}; check the network and the free space.\n{problem}")
        })?;
        move_into_place(&unpacked, &root, &root)?;
    }
    console::status("Ready", format!("CUPTI for CUDA {release}, under {LICENCE}"));
    Ok(root)
}

/// It is no failure that another install got there first, which `proof` shows by existing.
fn move_into_place(unpacked: &Path, root: &Path, proof: &Path) -> Result<()> {
    match std::fs::rename(unpacked, root) {
        Err(cause) if !proof.exists() => Err(Error::io("create", root, &cause)),
        _ => Ok(()),
    }
}

fn nvcc_in(root: &Path) -> PathBuf {
    root.join("bin").join(executable("nvcc"))
}

fn usual_candidates(toolkits: &Path, adds_libraries: bool) -> Vec<String> {
    let mut candidates = versions::TESTED.map(str::to_owned).to_vec();
    let current = std::fs::read_to_string(toolkits.join("current")).unwrap_or_default();
    if adds_libraries && let Ok(current) = versions::resolve(current.trim()) {
        candidates.retain(|version| *version != current);
        candidates.insert(0, current);
    }
    candidates
}

fn first_that_works(toolkits: &Path, candidates: &[String]) -> Result<String> {
    // Holds why a release was passed over, so that it is not downloaded again just to fail.
    let refusal_file = |version: &str| toolkits.join(format!("{version}-refused"));
    let mut refusals: Vec<(&str, String)> = Vec::new();
    for version in candidates {
        let is_retried = candidates.len() == 1 || nvcc_in(&toolkits.join(version)).is_file();
        let verdict = match std::fs::read_to_string(refusal_file(version)) {
            Ok(why) if !is_retried => Verdict::Fails(why),
            _ => try_release(toolkits, version)?,
        };
        if let Verdict::Fails(why) = verdict {
            refusals.push((version, why));
            continue;
        }
        // Only now is it clear that the fault lay in those releases, and not in this machine.
        for (refused, why) in &refusals {
            files::write(&refusal_file(refused), why.as_bytes())?;
        }
        if !refusals.is_empty() {
            let choice = format!("CUDA {version} is the oldest tested release that does");
            console::note(format!("{}\n{choice}. Its PTX needs a driver at least as new.", describe(&refusals)));
        }
        return Ok(version.clone());
    }
    let advice =
        if candidates.len() == 1 { "Leave out the version to get one that does" } else { "Try a newer release" };
    bail!("{}\n{advice}, or name another host compiler in NVCC_CCBIN", describe(&refusals))
}

fn describe(refusals: &[(&str, String)]) -> String {
    text::join(refusals.iter().map(|(version, why)| format!("CUDA {version} does not work here, since {why}")), "\n")
}

/// A new toolkit's folder appears whole and working, or not at all.
fn try_release(toolkits: &Path, version: &str) -> Result<Verdict> {
    let root = toolkits.join(version);
    if nvcc_in(&root).is_file() {
        return complete_and_try(&root);
    }
    console::status("Installing", format!("CUDA {version} from NVIDIA's packages into {}", root.display()));
    console::pass_on(&format!("Its use is governed by {LICENCE}"));
    let scratch = Scratch::within(toolkits)?;
    let failed = |problem| {
        error!("cannot install CUDA {version}; check the version, the network and the free space.\n{problem}")
    };
    let unpacked = pip::unpack(&versions::requirements(version, &COMPILER_PARTS), scratch.path()).map_err(failed)?;
    if !nvcc_in(&unpacked).is_file() {
        bail!("the packages of CUDA {version} hold no nvcc");
    }
    let verdict = complete_and_try(&unpacked)?;
    if let Verdict::Works = verdict {
        // Another install may have finished meanwhile.
        if !nvcc_in(&root).is_file() {
            drop(std::fs::remove_dir_all(&root));
        }
        move_into_place(&unpacked, &root, &nvcc_in(&root))?;
    }
    Ok(verdict)
}

fn complete_and_try(root: &Path) -> Result<Verdict> {
    layout::complete(root)?;
    trial::compile(&nvcc_in(root))
}

fn add_libraries(toolkits: &Path, version: &str, wanted: &[&Library]) -> Result<()> {
    let root = toolkits.join(version);
    let mark = |name: &str| root.join(ADDED).join(name);
    let names: Vec<&str> = wanted.iter().map(|library| library.name).filter(|name| !mark(name).exists()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let list = names.join(", ");
    console::status("Adding", format!("{list} to CUDA {version}"));
    let scratch = Scratch::within(toolkits)?;
    let unpacked = pip::unpack(&versions::requirements(version, &names), scratch.path()).map_err(|problem| {
        error!("cannot add {list} to CUDA {version}; check the network and the free space.\n{problem}")
    })?;
    merge::merge(&unpacked, &root)?;
    layout::complete(&root)?;
    // Last, so that the next call finishes one that was killed.
    for name in names {
        files::write(&mark(name), b"")?;
    }
    Ok(())
}

/// What an install that was killed left behind.
fn remove_abandoned(toolkits: &Path) {
    for dir in files::children(toolkits) {
        let is_scratch = files::name(&dir).starts_with("nvocc-tmp-");
        let age = files::modified(&dir).and_then(|time| time.elapsed().ok());
        if is_scratch && age.is_some_and(|age| age.as_secs() > 3600) {
            drop(std::fs::remove_dir_all(dir));
        }
    }
}
