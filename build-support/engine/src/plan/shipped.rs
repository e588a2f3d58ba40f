//! The modules that the helper makes of a plan.

use nvocc_core::model::{Image, ImageKind};
use nvocc_core::{Arch, Module, ModuleFrom, Output};

use super::archs::Choice;
use super::{Linkage, Plan, Planner, Unit};
use crate::files;

impl Plan {
    /// Whether what is shipped of a unit holds PTX beside its machine code. A device link leaves none in its fatbin.
    pub fn packs_ptx(&self) -> bool {
        self.output == Output::StaticLib || self.output == Output::Fatbin && self.linkage == Linkage::WholeProgram
    }
}

impl Planner<'_> {
    /// One for each unit. Their kernels and the drivers that they need are known only after the compile.
    pub fn modules(&self, plan: &Plan, shipped: &Choice, wanted: &[Arch]) -> Vec<Module> {
        let mut modules = Vec::new();
        for unit in &plan.units {
            let path = files::normalize(&plan.root.join(&unit.source));
            let among = |archs: &[Arch]| Vec::from_iter(archs.iter().copied().filter(|arch| self.builds(&path, *arch)));
            let archs = among(&shipped.archs);
            let mut images = Vec::new();
            for &arch in &archs {
                if plan.output != Output::Ptx {
                    images.push(Image { kind: ImageKind::MachineCode, arch, needs: None });
                }
                if plan.output == Output::Ptx || plan.packs_ptx() && Unit::ships_ptx_among(&archs, arch) {
                    let flags = unit.builds.first().map(|(_, flags)| flags);
                    let arch = flags.and_then(|flags| flags.ptx_arch).unwrap_or(arch);
                    images.push(Image { kind: ImageKind::Ptx, arch, needs: None });
                }
            }
            images.sort();
            images.dedup();
            modules.push(Module {
                unit: unit.source.clone(),
                product: unit.product.clone(),
                from: ModuleFrom::Helper,
                follows_gpu: shipped.follows_machine(),
                images,
                wanted: among(wanted),
                ..Module::default()
            });
        }
        modules
    }
}
