//! One source as another build compiles it, and the plans that repeat that compile.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::model::{Image, ImageKind};
use nvocc_core::{Arch, CudaVersion, Module, ModuleFrom, Output};
use nvocc_engine::nvcc::Target;
use nvocc_engine::{CommandLine, Flags, Mode, Package, Plan, Project, Role, Unit, files};

use super::config::{archs_for_ptx, extra_flags, named_archs, required_archs};
use crate::Result;
use crate::context::Context;

#[derive(Clone, Debug)]
pub struct Compile {
    pub source: PathBuf,
    pub flags: Flags,
    pub targets: Vec<Target>,
    pub output: Output,
    pub is_relocatable: bool,
    pub finds_launches: bool,
    /// The name of its output in a report.
    pub product: String,
}

/// Machine code for `arch`, made from PTX for `ptx`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Code {
    pub arch: Arch,
    pub ptx: Arch,
}

impl Code {
    pub fn direct(arch: Arch) -> Self {
        Self { arch, ptx: arch }
    }
}

/// What a run asks of another build's compiles.
#[derive(Default)]
pub struct Terms {
    /// Only these architectures, if there are any.
    pub only: Vec<Arch>,
    /// The architectures that PTX is judged for.
    pub for_ptx: Vec<Arch>,
    /// The architectures to compile for even if the build did not.
    pub required: Vec<Arch>,
    /// The architectures that the build's modules must load on.
    pub named: Vec<Arch>,
    /// More flags for nvcc.
    pub flags: Vec<String>,
    pub skips_launches: bool,
}

impl Terms {
    /// Those of a check, from its command line and its config.
    pub fn new(context: &Context, project: &Project) -> Result<Self> {
        Ok(Self {
            only: context.common.archs.clone(),
            for_ptx: archs_for_ptx(context, project)?,
            required: required_archs(context, project)?,
            named: named_archs(context, project),
            flags: extra_flags(&context.common.flags, &context.cwd)?,
            skips_launches: project.config.defaults.skips_launches,
        })
    }

    pub fn selects(&self, arch: Arch) -> bool {
        self.only.is_empty() || crate::read::selects(&self.only, Some(arch))
    }

    /// The required architectures that none of `compiles` has code for.
    pub fn missing_archs<'a>(&self, compiles: impl Iterator<Item = &'a Compile>) -> Vec<Arch> {
        let mut missing = self.required.clone();
        for compile in compiles {
            let codes = [compile.machine_code(), compile.just_in_time(&self.for_ptx)].concat();
            missing.retain(|arch| !codes.iter().any(|code| code.arch.base() == arch.base()));
        }
        missing
    }
}

/// The kind of output that is most like the line's own.
pub fn output_of(line: &CommandLine) -> Output {
    let makes = |name| line.0.iter().any(|argument| argument.name == name);
    if line.has(Role::Mode(Mode::Ptx)) {
        Output::Ptx
    } else if makes("cubin") {
        Output::Cubin
    } else if line.has(Role::Mode(Mode::Image)) {
        Output::Fatbin
    } else {
        Output::StaticLib
    }
}

/// As nvcc takes `-arch=native`.
pub fn native_targets(archs: &[Arch], output: Output) -> Vec<Target> {
    let count = if matches!(output, Output::Ptx | Output::Cubin) { 1 } else { archs.len() };
    let target = |arch: &Arch| Target { ptx: *arch, machine_code: (output != Output::Ptx).then_some(*arch) };
    archs.iter().take(count).map(target).collect()
}

impl Compile {
    /// In rising order.
    pub fn machine_code(&self) -> Vec<Code> {
        let code = |target: &Target| Some(Code { arch: target.machine_code?, ptx: target.ptx });
        let mut codes: Vec<Code> = self.targets.iter().filter_map(code).collect();
        codes.sort_by_key(|code| (code.arch, std::cmp::Reverse(code.ptx)));
        codes.dedup_by_key(|code| code.arch);
        codes
    }

    /// What the driver compiles from PTX on each of `gpus` that has no machine code. If that says nothing, PTX that
    /// ships without machine code is taken for its own target.
    pub fn just_in_time(&self, gpus: &[Arch]) -> Vec<Code> {
        let machine_code = self.machine_code();
        let shipped: Vec<Arch> =
            self.targets.iter().filter(|target| target.machine_code.is_none()).map(|target| target.ptx).collect();
        let choose = |gpu: &Arch| {
            if machine_code.iter().any(|code| code.arch.runs_on(*gpu)) {
                return None;
            }
            let ptx = shipped.iter().copied().filter(|ptx| ptx.assembled_for(*gpu).is_some()).max()?;
            Some(Code { arch: ptx.assembled_for(*gpu)?, ptx })
        };
        let mut codes: Vec<Code> = gpus.iter().filter_map(choose).collect();
        if gpus.is_empty() || codes.is_empty() && machine_code.is_empty() {
            let is_alone = |ptx: &&Arch| !machine_code.iter().any(|code| code.ptx.base() == ptx.base());
            codes = shipped.iter().filter(is_alone).filter_map(choose).collect();
        }
        codes.sort();
        codes.dedup();
        codes
    }

    /// What a device link for `arch` takes of it: its machine code, or else the newest code that nvlink can finish.
    pub fn for_link(&self, arch: Arch) -> Option<Code> {
        let exact = self.machine_code().into_iter().find(|code| code.arch == arch);
        let newest = || self.targets.iter().map(|target| target.ptx).filter(|ptx| *ptx <= arch).max();
        exact.or_else(|| Some(Code { arch, ptx: newest()? }))
    }

    /// The module that a toolkit of this version makes of it. The measurement fills in its kernels.
    pub fn module(&self, unit: String, toolkit: Option<CudaVersion>, terms: &Terms) -> Module {
        let image = |target: &Target| match target.machine_code {
            Some(arch) => Image::made_by(toolkit, ImageKind::MachineCode, arch),
            None => Image::made_by(toolkit, ImageKind::Ptx, target.ptx),
        };
        let images = Vec::from_iter(self.targets.iter().map(image).collect::<BTreeSet<_>>());
        Module {
            unit,
            product: Some(self.product.clone()),
            from: ModuleFrom::Call,
            images,
            wanted: terms.named.clone(),
            ..Module::default()
        }
    }

    pub fn unit(&self, root: &Path, codes: &[Code]) -> Unit {
        let flags = |code: &Code| Flags { ptx_arch: (code.ptx != code.arch).then_some(code.ptx), ..self.flags.clone() };
        Unit {
            source: files::relative(&self.source, root),
            builds: codes.iter().map(|code| (code.arch, flags(code))).collect(),
            finds_launches: self.finds_launches,
            product: Some(self.product.clone()),
            ..Unit::default()
        }
    }

    /// A plan for it alone. Relocatable code is left unlinked, since it may call into files that we do not have.
    pub fn plan(&self, package: &Package, output: Output, codes: &[Code]) -> Plan {
        let mut unit = self.unit(&package.dir, codes);
        if self.is_relocatable {
            for (_, flags) in &mut unit.builds {
                flags.nvcc.push("-rdc=true".to_owned());
            }
        }
        Plan { package: package.name.clone(), root: package.dir.clone(), output, units: vec![unit], ..Plan::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nvocc_engine::nvcc::targets;

    fn just_in_time(flags: &str, gpus: &str) -> Vec<String> {
        let compile = Compile {
            source: PathBuf::new(),
            flags: Flags::default(),
            targets: targets(&CommandLine::parse(flags.split(' '))),
            output: Output::Fatbin,
            is_relocatable: false,
            finds_launches: false,
            product: String::new(),
        };
        let builds = compile.just_in_time(&Arch::parse_list(gpus).unwrap());
        builds.iter().map(|build| format!("{} on {}", build.ptx.code(), build.arch.code())).collect()
    }

    #[test]
    fn fallback_ptx_counts_only_where_the_driver_would_take_it() {
        let fatbin = "-gencode=arch=compute_86,code=sm_86 -gencode=arch=compute_90a,code=sm_90a \
                      -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=compute_80";
        assert_eq!(just_in_time(fatbin, "86,89,90"), [""; 0]);
        assert_eq!(just_in_time(fatbin, "75,80,90,120"), ["75 on 75", "80 on 80", "80 on 120"]);
        assert_eq!(just_in_time(fatbin, ""), ["75 on 75", "80 on 80"]);
        assert_eq!(just_in_time("-arch=compute_90a", "80"), ["90a on 90a"]);
        assert_eq!(just_in_time("-arch=sm_80", "86,90"), ["80 on 90"]);
        assert_eq!(just_in_time("-arch=sm_80", ""), [""; 0]);
    }
}
