//! Tells a build that compiles for whichever GPU it finds from one whose architectures are fixed.

use std::cell::LazyCell;
use std::path::Path;

use nvocc_core::{Arch, ModuleFrom, text};
use nvocc_engine::tools::toolkit::local_gpus;
use nvocc_engine::{Planned, env, files};

use crate::builds::Build;
use crate::intercept::gpu;
use crate::intercept::log::Log;

const VARIABLE: &str = "CUDA_COMPUTE_CAP";

/// Marks the modules that were compiled for this machine's GPU. We cannot see whether a build reads `CUDA_COMPUTE_CAP`,
/// so any module with code for only that GPU counts, unless the build's own files name the architecture.
pub fn mark(builds: &[Build], log: &Log, planned: &mut Planned) {
    let Some(Build { run, .. }) = builds.first().filter(|build| !build.run.is_one_call) else { return };
    let has_asked = builds.iter().any(|build| gpu::was_asked(log, build.out_dir()));
    let told = LazyCell::new(|| {
        let by_variable = env::unwatched(VARIABLE).and_then(|value| value.parse::<Arch>().ok());
        let gpus = if run.gpus.is_empty() { local_gpus() } else { vec![run.gpus[0]] };
        Vec::from_iter(gpus.into_iter().chain(by_variable).map(Arch::base))
    });
    let own_text = LazyCell::new(|| {
        let texts = planned.build_files.iter().map(|path| files::text_or_empty(Path::new(path)));
        text::join(texts.chain(planned.project.config.build_command().map(str::to_owned)), "\n")
    });
    let is_named = |arch: Arch| {
        let names_it = |prefix: &&str| own_text.contains(&format!("{prefix}{}", arch.number()));
        ["sm_", "compute_"].iter().any(names_it) && !own_text.contains(VARIABLE) && !own_text.contains("nvidia-smi")
    };
    for module in planned.known.survey.modules.iter_mut().filter(|module| module.from != ModuleFrom::Helper) {
        let Some(arch) = module.images.first().map(|image| image.arch.base()) else { continue };
        let is_for_one = module.images.iter().all(|image| image.arch.base() == arch);
        module.follows_gpu |= is_for_one && told.contains(&arch) && (has_asked || !is_named(arch));
    }
}
