//! A package's C++ files, which can launch its kernels or define some of their own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Compiler, Origin, Output, Reason, text};
use nvocc_engine::plan::kernel_text;
use nvocc_engine::{Flags, Inventory, Plan, Planned, Unit, files, sites};

pub const EXTENSIONS: [&str; 3] = ["cpp", "cc", "cxx"];

/// A C++ file that a recorded call of nvcc compiled.
pub struct Compiled {
    pub path: PathBuf,
    pub flags: Flags,
    /// The name of the call's output.
    pub product: String,
}

/// Plans the files with launches. One that nvcc was not seen to compile borrows the flags of a CUDA source, and its
/// launches are not certain to run.
pub fn plan(inventory: &Inventory, compiled: Vec<Compiled>, planned: &mut Planned) {
    let root = planned.project.root().to_owned();
    let taken = BTreeSet::from_iter(planned.units().map(|unit| files::normalize(&root.join(&unit.source))));
    let launching = planned.units().filter(|unit| unit.finds_launches);
    let archs = BTreeSet::from_iter(launching.clone().flat_map(Unit::archs));
    let borrowed = launching.flat_map(|unit| unit.builds.last()).map(|(_, flags)| flags.clone()).next();

    let mut others = inventory.own(&EXTENSIONS);
    others.retain(|path| !compiled.iter().any(|own| own.path == *path));
    let known = compiled.into_iter().map(|own| (own.path, Some(own.flags), Some(own.product)));
    for (path, flags, product) in known.chain(others.into_iter().map(|path| (path, borrowed.clone(), None))) {
        if taken.contains(&path) || planned.project.excludes(&path).is_some() {
            continue;
        }
        let content = files::read(&path, files::MAX_DATA_BYTES).unwrap_or_default();
        if text::contains(&content, "__global__") && !kernel_text::definitions(&text::decode(&content), "").is_empty() {
            leave_out_kernels(&path, planned);
        } else if let Some(flags) = flags
            && !archs.is_empty()
            && sites::may_launch(&content)
        {
            let flags = Flags { compiler: Compiler::Nvcc, ptx_arch: None, ..flags };
            let unit = Unit {
                source: files::relative(&path, &root),
                builds: archs.iter().map(|arch| (*arch, flags.clone())).collect(),
                finds_launches: true,
                is_only_host_code: true,
                product,
                ..Unit::default()
            };
            planned.plans.push(Plan {
                package: planned.project.package.name.clone(),
                root: root.clone(),
                output: Output::StaticLib,
                units: vec![unit],
                ..Plan::default()
            });
        }
    }
}

fn leave_out_kernels(path: &Path, planned: &mut Planned) {
    let project = &planned.project;
    let reason = match project.config.source_patterns().next() {
        _ if planned.origin() == Origin::Build => Reason::NotCompiled,
        Some(pattern) => Reason::NotInSources(project.config.line_from(project.root(), pattern.line)),
        None => Reason::KernelInCpp,
    };
    planned.leave_out(path, reason);
}
