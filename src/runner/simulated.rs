//! Has the builds inside a simulated command see its GPU, and link the shared runtime.

use std::path::PathBuf;
use std::process::Command;

use nvocc_core::{Arch, CudaVersion};
use nvocc_engine::script::DEFER_VARIABLE;
use nvocc_engine::{Project, env};

use crate::Result;
use crate::context::Context;
use crate::intercept::mirror::{Home, Mirror, Purpose};
use crate::intercept::rustc;

/// The mirror stands in for the toolkit while this lives.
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
        let workspace = context.finder.workspace()?;
        let toolkit = super::toolkit_for_builds(context)?;
        let home = match &workspace {
            // Each GPU gets its own folder, since cargo does not run a script again when the GPU changes.
            Some(workspace) => Home(Home::under_cargo(&workspace.target_dir).0.join(gpu.to_string())),
            None => super::home_outside_cargo(project)?,
        };
        let lock = home.lock()?;
        let purpose = Purpose::Simulate { runtime: format!("libcudart.so.{}", release.major) };
        let mirror = Mirror::prepare(&home, toolkit, &[gpu], purpose)?;
        mirror.put_in_front(command)?;
        let target_dir = if workspace.is_some() { home.target_dir() } else { home.target_dir().join(gpu.to_string()) };
        super::cargo::set_target_dir(command, &target_dir);
        command.env("RUSTC_WRAPPER", mirror.path_of(rustc::WRAPPER)).env(DEFER_VARIABLE, "1");
        // The helper prefers this variable to the config's `archs`, so it would ship other code than on a real GPU.
        let has_helper = workspace.is_some_and(|workspace| workspace.members.iter().any(|member| member.uses_helper()));
        if !has_helper && env::unwatched("CUDA_COMPUTE_CAP").is_none() {
            command.env("CUDA_COMPUTE_CAP", gpu.number().to_string());
        }
        Ok(Self { dir: home.0, mirror, _lock: lock })
    }

    /// The folder of the toolkit's libraries.
    pub fn library_dir(&self) -> Option<PathBuf> {
        self.mirror.library_dir()
    }
}
