//! The device code that a program hands to the driver as one piece, and what each GPU makes of it.

use serde::{Deserialize, Serialize};

use super::Survey;
use crate::grouped;
use crate::model::{Arch, CudaVersion, Image};

/// Images of the same kernels, of which a GPU loads one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Module {
    /// The cargo package.
    pub package: Option<String>,
    /// The file that was compiled or read.
    pub unit: String,
    /// The member of an archive or wheel, the output of a build, or the helper's target.
    pub product: Option<String>,
    /// How it is known.
    pub from: ModuleFrom,
    /// Whether it is built for whichever GPU its builder finds, so that another machine gets other images.
    pub follows_gpu: bool,
    /// What it holds.
    pub images: Vec<Image>,
    /// The symbols of its kernels.
    pub kernels: Vec<String>,
    /// The architectures whose image was read and holds none of them.
    pub bare_archs: Vec<Arch>,
    /// The architectures that the project wants it to load on.
    pub wanted: Vec<Arch>,
    /// The answer for each of those or, where there are none, for each that it has an image for.
    pub loads: Vec<Load>,
}

/// How a module is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ModuleFrom {
    /// A cubin, a fatbin or a PTX file, or a fatbin in a binary.
    #[default]
    File,
    /// PTX or a cubin among a program's data, which the program may never load as it is.
    Data,
    /// A call of nvcc, in a build or a compilation database.
    Call,
    /// The helper ships it.
    Helper,
}

/// What one architecture makes of a module.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Load {
    /// The GPU's architecture.
    pub arch: Arch,
    /// What it runs.
    pub code: LoadedCode,
    /// What that image was compiled for.
    pub image: Option<Arch>,
    /// The oldest driver that runs that image on this GPU, by its CUDA version, where that is known.
    pub driver: Option<CudaVersion>,
    /// Whether the config's `driver` is too old for that image.
    pub needs_newer_driver: bool,
    /// Whether each of its kernels is in another module that loads better here.
    pub has_alternative: bool,
}

/// What a GPU runs of a module.
// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum LoadedCode {
    /// A cubin of its family.
    MachineCode,
    /// PTX, which the driver compiles.
    Jit,
    /// This build has nothing for it, and one on that GPU may.
    Unknown,
    /// No image runs on it.
    Nothing,
}

impl Module {
    /// `lib.a(k.o)`, or `k.cu (in k.o)`.
    pub fn name(&self) -> String {
        match (&self.product, self.from) {
            (Some(member), ModuleFrom::File | ModuleFrom::Data) => format!("{}({member})", self.unit),
            (Some(output), ModuleFrom::Call) => format!("{} (in {output})", self.unit),
            _ => self.unit.clone(),
        }
    }

    pub fn runs_on(&self, gpu: Arch) -> bool {
        self.images.iter().any(|image| image.runs_on(gpu))
    }
}

impl Load {
    /// Whether the GPU goes without some of the module's kernels.
    pub fn fails(&self) -> bool {
        !self.has_alternative && (self.code == LoadedCode::Nothing || self.needs_newer_driver)
    }
}

impl Survey {
    /// Once every unit is in: gives the modules that were planned the kernels of their units, and drops those with none.
    pub fn settle_modules(&mut self) {
        let by_unit = grouped(&self.kernels, |kernel| &kernel.id.unit).into_iter();
        let by_unit: std::collections::HashMap<_, _> = by_unit.map(|own| (&own[0].id.unit, own)).collect();
        for module in self.modules.iter_mut().filter(|module| module.kernels.is_empty()) {
            let mut own = by_unit.get(&module.unit).cloned().unwrap_or_default();
            own.retain(|kernel| kernel.provenance.product == module.product);
            let toolkit = own.iter().find_map(|kernel| kernel.figures.toolkit.as_ref()?.parse().ok());
            if module.from == ModuleFrom::Helper {
                module.images.iter_mut().for_each(|image| *image = Image::made_by(toolkit, image.kind, image.arch));
            }
            module.kernels = own.iter().map(|kernel| kernel.figures.symbol.clone()).collect();
            module.kernels.sort();
            module.kernels.dedup();
        }
        self.modules.retain(|module| !module.kernels.is_empty());
    }
}
