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
    /// Those that PTX is judged for.
    pub for_ptx: Vec<Arch>,
    /// Those that are compiled for even if the build did not.
    pub required: Vec<Arch>,
    /// Those that its modules must load on.
    pub named: Vec<Arch>,
    /// More flags for nvcc.
    pub flags: Vec<String>,
    pub skips_launches: bool,
}

impl Terms {
    /// Of a check, with the command line's flags.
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

    /// Those that are required, and that nothing was compiled for.
    pub fn missing_archs<'a>(&self, compiles: impl Iterator<Item = &'a Compile>) -> Vec<Arch> {
        let mut missing = self.required.clone();
        for compile in compiles {
            let builds = [compile.machine_code(), compile.just_in_time(&self.for_ptx)].concat();
            missing.retain(|arch| !builds.iter().any(|build| build.arch.base() == arch.base()));
        }
        missing
    }
}

/// What is nearest to that which the line makes.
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
        let build = |target: &Target| Some(Code { arch: target.machine_code?, ptx: target.ptx });
        let mut builds: Vec<Code> = self.targets.iter().filter_map(build).collect();
        builds.sort_by_key(|build| (build.arch, std::cmp::Reverse(build.ptx)));
        builds.dedup_by_key(|build| build.arch);
        builds
    }

    /// What the driver compiles on those of `gpus` that have no machine code. Without any, PTX that is shipped alone
    /// counts for its own target.
    pub fn just_in_time(&self, gpus: &[Arch]) -> Vec<Code> {
        let machine_code = self.machine_code();
        let shipped: Vec<Arch> =
            self.targets.iter().filter(|target| target.machine_code.is_none()).map(|target| target.ptx).collect();
        let choose = |gpu: &Arch| {
            if machine_code.iter().any(|build| build.arch.runs_on(*gpu)) {
                return None;
            }
            let ptx = shipped.iter().copied().filter(|ptx| ptx.assembled_for(*gpu).is_some()).max()?;
            Some(Code { arch: ptx.assembled_for(*gpu)?, ptx })
        };
        let mut builds: Vec<Code> = gpus.iter().filter_map(choose).collect();
        if gpus.is_empty() || builds.is_empty() && machine_code.is_empty() {
            let is_alone = |ptx: &&Arch| !machine_code.iter().any(|build| build.ptx.base() == ptx.base());
            builds = shipped.iter().filter(is_alone).filter_map(choose).collect();
        }
        builds.sort();
        builds.dedup();
        builds
    }

    /// What a device link for `arch` takes of it: its machine code, or else the newest code that nvlink can finish.
    pub fn for_link(&self, arch: Arch) -> Option<Code> {
        let exact = self.machine_code().into_iter().find(|build| build.arch == arch);
        let newest = || self.targets.iter().map(|target| target.ptx).filter(|ptx| *ptx <= arch).max();
        exact.or_else(|| Some(Code { arch, ptx: newest()? }))
    }

    /// What it gives the driver, if a toolkit of that version makes it. Its kernels are those that will be measured.
    pub fn module(&self, unit: String, toolkit: Option<CudaVersion>, terms: &Terms) -> Module {
        let image = |target: &Target| match target.machine_code {
            Some(arch) => Image::made_by(toolkit, ImageKind::MachineCode, arch),
            None => Image::made_by(toolkit, ImageKind::Ptx, target.ptx),
        };
        let images = Vec::from_iter(self.targets.iter().map(image).collect::<BTreeSet<_>>());
        let (product, wanted) = (Some(self.product.clone()), terms.named.clone());
        Module { unit, product, from: ModuleFrom::Call, images, wanted, ..Module::default() }
    }

    pub fn unit(&self, root: &Path, builds: &[Code]) -> Unit {
        let flags =
            |build: &Code| Flags { ptx_arch: Some(build.ptx).filter(|ptx| *ptx != build.arch), ..self.flags.clone() };
        Unit {
            source: files::relative(&self.source, root),
            builds: builds.iter().map(|build| (build.arch, flags(build))).collect(),
            finds_launches: self.finds_launches,
            product: Some(self.product.clone()),
            ..Unit::default()
        }
    }

    /// By itself. Relocatable code stays as it is before a link, since it may call into files that we do not have.
    pub fn plan(&self, package: &Package, output: Output, builds: &[Code]) -> Plan {
        let mut unit = self.unit(&package.dir, builds);
        for (_, flags) in unit.builds.iter_mut().filter(|_| self.is_relocatable) {
            flags.nvcc.push("-rdc=true".to_owned());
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
