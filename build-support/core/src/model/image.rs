//! Which image of a module the driver loads on a GPU.

use serde::{Deserialize, Serialize};

use super::{Arch, CudaVersion};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ImageKind {
    /// A cubin.
    MachineCode,
    /// What the driver's JIT compiles.
    Ptx,
}

/// One form of a module's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Image {
    /// Machine code or PTX.
    pub kind: ImageKind,
    /// What it was compiled for.
    pub arch: Arch,
    /// The oldest driver that takes it, by its CUDA version, where that is known.
    pub needs: Option<CudaVersion>,
}

/// Why a GPU loads no image of a module. It prints as what is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoImage {
    #[error("it has {}, and nothing that runs on {gpu}", Image::describe(.images))]
    ForGpu { gpu: Arch, images: Vec<Image> },
    #[error("its {} needs a driver for CUDA {} or later, not {driver}", Image::describe(&[*.image]),
        .needs.with_driver_series())]
    ForDriver { image: Image, needs: CudaVersion, driver: CudaVersion },
}

impl Image {
    /// One that a toolkit of this version compiles from source.
    pub fn made_by(toolkit: Option<CudaVersion>, kind: ImageKind, arch: Arch) -> Self {
        let needs = match kind {
            ImageKind::MachineCode => toolkit.map(CudaVersion::first_of_major),
            ImageKind::Ptx => toolkit.map(CudaVersion::first_for_its_ptx),
        };
        Self { kind, arch, needs }
    }

    pub fn runs_on(&self, gpu: Arch) -> bool {
        match self.kind {
            ImageKind::MachineCode => self.arch.runs_on(gpu),
            ImageKind::Ptx => self.arch.assembled_for(gpu).is_some(),
        }
    }

    /// The index of the one that the driver takes: machine code of the GPU's family, or else the newest PTX that runs.
    /// Without a `driver`, any is new enough.
    pub fn choose(images: &[Self], gpu: Arch, driver: Option<CudaVersion>) -> Result<usize, NoImage> {
        let running = images.iter().enumerate().filter(|(_, image)| image.runs_on(gpu));
        let (index, &image) = running
            .max_by_key(|(_, image)| (image.kind == ImageKind::MachineCode, image.arch))
            .ok_or_else(|| NoImage::ForGpu { gpu, images: images.to_vec() })?;
        match image.needs.zip(driver) {
            Some((needs, driver)) if needs > driver => Err(NoImage::ForDriver { image, needs, driver }),
            _ => Ok(index),
        }
    }

    /// Such as `machine code for sm_80, sm_90 and PTX for sm_90`.
    pub fn describe(images: &[Self]) -> String {
        let mut parts = Vec::new();
        for (kind, words) in [(ImageKind::MachineCode, "machine code"), (ImageKind::Ptx, "PTX")] {
            let archs = images.iter().filter(|image| image.kind == kind).map(|image| image.arch);
            let archs = std::collections::BTreeSet::from_iter(archs);
            parts.extend((!archs.is_empty()).then(|| format!("{words} for {}", text::list(archs))));
        }
        if parts.is_empty() { "no machine code or PTX".to_owned() } else { parts.join(" and ") }
    }
}

impl NoImage {
    pub fn remedy(&self) -> String {
        match self {
            Self::ForGpu { gpu, .. } => {
                format!("compile it for {gpu} too, or ship PTX for that or an older architecture")
            }
            Self::ForDriver { image, driver, needs } if needs.major == driver.major && image.kind == ImageKind::Ptx => {
                format!("ship machine code for this GPU, or build with CUDA {driver} or older")
            }
            Self::ForDriver { driver, .. } => format!("build with CUDA {driver} or older, or require a newer driver"),
        }
    }
}
