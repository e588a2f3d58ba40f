//! Which CUDA releases can be installed.

use nvocc_core::CudaVersion;
use nvocc_engine::parse::log::refusal::GET_CUDA_12;

use super::pip::Requirement;
use crate::{Result, bail};

/// Oldest first, since a driver refuses PTX from a toolkit that is newer than itself.
/// NVIDIA has withdrawn the compiler package of 13.5.1.
pub const TESTED: [&str; 3] = ["13.0.2", "13.4.3", "13.5.0"];

/// A release without its last number means the tested one.
pub fn resolve(wanted: &str) -> Result<String> {
    let number = |part: &str| part.parse().ok().filter(|_| part.bytes().all(|byte| byte.is_ascii_digit()));
    let numbers: Option<Vec<u32>> = wanted.split('.').map(number).collect();
    match numbers.as_deref() {
        Some([..13, ..]) => {
            bail!("NVIDIA's CUDA {wanted} packages for pip hold no nvcc. GPUs before sm_75 need CUDA 12; {GET_CUDA_12}")
        }
        Some([_] | [_, _] | [_, _, _]) => {
            let tested = TESTED.into_iter().find(|tested| tested.starts_with(&format!("{wanted}.")));
            Ok(tested.unwrap_or(wanted).to_owned())
        }
        _ => bail!("`{wanted}` is not a toolkit version; write it like {}", TESTED.join(" or ")),
    }
}

/// A bare 12 is its last release.
pub fn of_cuda_12(wanted: &str) -> Option<CudaVersion> {
    if wanted == "12" { "12.9" } else { wanted }.parse().ok().filter(|release: &CudaVersion| release.major == 12)
}

/// What pip is asked for, to get the newest CUPTI that is no newer than this release.
pub fn old_cupti(release: CudaVersion) -> Requirement {
    Requirement::plain("nvidia-cuda-cupti-cu12", format!("<12.{}", release.minor + 1))
}

/// What pip is asked for, to get these parts of a release.
pub fn requirements(version: &str, parts: &[&'static str]) -> Vec<Requirement> {
    let release: Vec<u32> = version.split('.').filter_map(|part| part.parse().ok()).collect();
    let (mut extras, mut requirements) = (Vec::new(), Vec::new());
    for &part in parts {
        if matches!(part, "nvdisasm" | "cuobjdump") && release < vec![13, 5] {
            // Earlier releases have no extra for these tools. This version reads the code of them all.
            requirements.push(Requirement::plain(&format!("nvidia-cuda-{part}"), "==13.4.92".to_owned()));
        } else {
            extras.push(part);
        }
    }
    if !extras.is_empty() {
        let wildcard = if release.len() == 3 { "" } else { ".*" };
        requirements
            .push(Requirement { extras, ..Requirement::plain("cuda-toolkit", format!("=={version}{wildcard}")) });
    }
    requirements
}
