//! One source as another build compiles it, and the plans that repeat that compile.

use std::path::{Path, PathBuf};

use nvocc_core::config::Output;
use nvocc_core::model::Arch;
use nvocc_engine::files;
use nvocc_engine::nvcc::{CommandLine, Mode, Role, Target};
use nvocc_engine::plan::{Flags, Package, Plan, Unit};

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
pub struct Build {
    pub arch: Arch,
    pub ptx: Arch,
}

impl Build {
    pub fn direct(arch: Arch) -> Self {
        Self { arch, ptx: arch }
    }

    pub fn of((arch, flags): &(Arch, Flags)) -> Self {
        Self { arch: *arch, ptx: flags.ptx_arch.unwrap_or(*arch) }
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
    pub fn machine_code(&self) -> Vec<Build> {
        let build = |target: &Target| Some(Build { arch: target.machine_code?, ptx: target.ptx });
        let mut builds: Vec<Build> = self.targets.iter().filter_map(build).collect();
        builds.sort_by_key(|build| (build.arch, std::cmp::Reverse(build.ptx)));
        builds.dedup_by_key(|build| build.arch);
        builds
    }

    /// What the driver compiles on those of `gpus` that have no machine code. Without any, each PTX counts for its
    /// own target.
    ///
    /// PTX that merely goes with machine code does not count: such a build is told its GPU, and is run for each.
    pub fn just_in_time(&self, gpus: &[Arch]) -> Vec<Build> {
        let machine_code = self.machine_code();
        let shipped = self.targets.iter().filter(|target| target.machine_code.is_none()).map(|target| target.ptx);
        let shipped: Vec<Arch> = shipped.collect();
        let mut alone = shipped.clone();
        alone.retain(|ptx| !machine_code.iter().any(|build| build.ptx.base() == ptx.base()));
        let choose = |gpu: &Arch| {
            if alone.is_empty() || machine_code.iter().any(|build| build.arch.runs_on(*gpu)) {
                return None;
            }
            let ptx = shipped.iter().copied().filter(|ptx| ptx.assembled_for(*gpu).is_some()).max()?;
            Some(Build { arch: ptx.assembled_for(*gpu)?, ptx })
        };
        let mut builds: Vec<Build> = gpus.iter().filter_map(choose).collect();
        if gpus.is_empty() || builds.is_empty() && machine_code.is_empty() {
            builds = alone.iter().filter_map(choose).collect();
        }
        builds.sort();
        builds.dedup();
        builds
    }

    /// What a device link for `arch` takes of it: its machine code, or else the newest code that nvlink can finish.
    pub fn for_link(&self, arch: Arch) -> Option<Build> {
        let exact = self.machine_code().into_iter().find(|build| build.arch == arch);
        let newest = || self.targets.iter().map(|target| target.ptx).filter(|ptx| *ptx <= arch).max();
        exact.or_else(|| Some(Build { arch, ptx: newest()? }))
    }

    pub fn unit(&self, root: &Path, builds: &[Build]) -> Unit {
        let flags =
            |build: &Build| Flags { ptx_arch: Some(build.ptx).filter(|ptx| *ptx != build.arch), ..self.flags.clone() };
        Unit {
            source: files::relative(&self.source, root),
            builds: builds.iter().map(|build| (build.arch, flags(build))).collect(),
            finds_launches: self.finds_launches,
            product: Some(self.product.clone()),
            ..Unit::default()
        }
    }

    /// By itself. Relocatable code stays as it is before a link, since it may call into files that we do not have.
    pub fn plan(&self, package: &Package, output: Output, builds: &[Build]) -> Plan {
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
        assert_eq!(just_in_time("-arch=sm_80", "90"), [""; 0]);
    }
}
