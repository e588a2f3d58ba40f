//! What the driver is given of a bundle: its images, and the kernels in them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use nvocc_core::model::{Image, ImageKind};
use nvocc_core::{Arch, CudaVersion, Module, ModuleFrom};
use nvocc_engine::parse::cubin::Cubin;
use nvocc_engine::parse::ptx::Ptx;

use super::contents::Bundle;

/// What those images of a bundle show that have been unpacked.
#[derive(Default)]
pub struct Seen {
    symbols: BTreeSet<String>,
    /// By the architecture of the cubin.
    drivers: BTreeMap<Arch, Option<CudaVersion>>,
    bare_archs: BTreeSet<Arch>,
    pub is_relocatable: bool,
}

impl Seen {
    /// `gpus` are those that it is judged on.
    pub fn add_cubin(&mut self, cubin: &Cubin, gpus: &[Arch]) {
        self.drivers.insert(cubin.arch.base(), cubin.needs);
        self.is_relocatable |= cubin.is_relocatable;
        self.add(cubin.kernels.iter().map(|kernel| kernel.symbol.clone()).collect(), gpus);
    }

    pub fn add_ptx(&mut self, ptx: &Ptx, gpus: &[Arch]) {
        self.add(ptx.entries.iter().map(|entry| entry.symbol.clone()).collect(), gpus);
    }

    fn add(&mut self, symbols: Vec<String>, gpus: &[Arch]) {
        if symbols.is_empty() {
            self.bare_archs.extend(gpus);
        }
        self.symbols.extend(symbols);
    }

    pub fn has_kernels(&self) -> bool {
        !self.symbols.is_empty()
    }

    pub fn has_cubin(&self) -> bool {
        !self.drivers.is_empty()
    }

    /// It has no unit yet. A cubin that was not unpacked is taken to be of the same toolkit as the others.
    pub fn into_module(self, bundle: &Bundle<'_>, member: Option<String>) -> Module {
        let of_any = self.drivers.values().copied().max().flatten();
        let mut images = BTreeSet::new();
        for stored in &bundle.images {
            let Some(image) = stored.form() else { continue };
            let by_content = match image.kind {
                ImageKind::MachineCode => self.drivers.get(&image.arch.base()).copied().unwrap_or(of_any),
                ImageKind::Ptx => stored.driver_for_ptx(),
            };
            images.insert(Image { needs: by_content.map(|needs| stored.driver_to_unpack(needs)), ..image });
        }
        Module {
            product: member,
            from: if bundle.is_loose { ModuleFrom::Data } else { ModuleFrom::File },
            images: images.into_iter().collect(),
            kernels: self.symbols.into_iter().collect(),
            bare_archs: self.bare_archs.into_iter().collect(),
            ..Module::default()
        }
    }
}

/// The result of a device link has only machine code. Where that does not run, the driver links the PTX of the link's
/// `inputs`, so the newest of those decides. `None` if some of its kernels have none.
pub fn ptx_to_link(linked: &Module, inputs: &[Module]) -> Option<Image> {
    let oldest_ptx = |module: &Module| module.images.iter().copied().filter(|own| own.kind == ImageKind::Ptx).min();
    if inputs.is_empty() || oldest_ptx(linked).is_some() {
        return None;
    }
    let kernels: HashSet<&String> = linked.kernels.iter().collect();
    let (mut covered, mut newest) = (HashSet::new(), None);
    for input in inputs.iter().filter(|input| input.kernels.iter().any(|symbol| kernels.contains(symbol))) {
        newest = newest.max(Some(oldest_ptx(input)?));
        covered.extend(&input.kernels);
    }
    if kernels.is_subset(&covered) { newest } else { None }
}
