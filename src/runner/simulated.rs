//! Has the builds inside a simulated command see its GPU, and link the shared runtime.

use std::path::PathBuf;
use std::process::Command;

use nvocc_core::{Arch, CudaVersion};
use nvocc_engine::script::DEFER_VARIABLE;
use nvocc_engine::{Project, env};

use crate::context::Context;
use crate::intercept::mirror::{Home, Mirror, Purpose};
use crate::intercept::rustc;
use crate::{Result, console, error, install};

/// That holds while this lives.
pub struct Simulated {
    /// It outlives the run.
    pub dir: PathBuf,
    mirror: Mirror,
    _lock: std::fs::File,
}

impl Simulated {
    pub fn prepare(
        context: &Context,
        project: &Project,
        gpu: Arch,
        release: CudaVersion,
        command: &mut Command,
    ) -> Result<Self> {
        let (workspace, toolkit) = (context.finder.workspace()?, &context.session()?.toolkit);
        let home = match &workspace {
            // A script that asks the GPU does not run again for another.
            Some(workspace) => Home(Home::under_cargo(&workspace.target_dir).0.join(gpu.to_string())),
            None => Home::under_exec(project.root())
                .ok_or_else(|| error!("there is no home folder; set NVOCC_CACHE_DIR"))?,
        };
        if let Err(problem) = install::complete(toolkit) {
            console::note(problem);
        }
        let lock = home.lock()?;
        let mirror = Mirror::prepare(
            &home,
            toolkit,
            &[gpu],
            Purpose::Simulate { runtime: format!("libcudart.so.{}", release.major) },
        )?;
        mirror.put_in_front(command)?;
        let target_dir = if workspace.is_some() { home.target_dir() } else { home.target_dir().join(gpu.to_string()) };
        command.env("CARGO_TARGET_DIR", &target_dir).env("CARGO_BUILD_BUILD_DIR", &target_dir);
        command.env("RUSTC_WRAPPER", mirror.path_of(rustc::WRAPPER)).env(DEFER_VARIABLE, "1");
        // The helper would put this before the config's `archs`, and so ship what it would not on that GPU.
        let has_helper = workspace.is_some_and(|workspace| workspace.members.iter().any(|member| member.uses_helper()));
        if !has_helper && env::unwatched("CUDA_COMPUTE_CAP").is_none() {
            command.env("CUDA_COMPUTE_CAP", gpu.number().to_string());
        }
        Ok(Self { dir: home.0, mirror, _lock: lock })
    }

    /// The toolkit's.
    pub fn library_dir(&self) -> Option<PathBuf> {
        self.mirror.library_dir()
    }
}
