//! Makes a build script run whole, in an empty `OUT_DIR`, once it may no longer make all that it made.

use std::path::Path;

use nvocc_engine::{Seen, files};

use super::{Build, Builds, Run, Script};
use crate::Result;
use crate::intercept::mirror::Home;
use crate::intercept::reuse;
use crate::project::Workspace;
use crate::project::script_run::ScriptRun;

impl Builds {
    /// Before cargo runs. Calls that are still fresh will be answered from their records.
    pub fn start_over(&mut self, home: &Home, workspace: &Workspace, run: &Run) -> Result<()> {
        let log = home.log();
        let seen = Seen::default();
        for build in self.list.iter_mut().filter(|build| build.has_kernels()) {
            let Some(script) = &build.script else { continue };
            if !is_outdated(build, script, workspace, run, &seen) {
                continue;
            }
            for logged in build.entries.iter().filter_map(|entry| log.get(&entry.id)) {
                reuse::set_aside(&log, &logged)?;
            }
            // In a layout that we do not know, only an empty target folder is sure to make cargo run it.
            let is_known = !build.is_finished || !script.out_dir.exists() || ScriptRun::of(&script.out_dir).is_some();
            let own_target = home.target_dir();
            let dir = if is_known { script.out_dir.parent().unwrap_or(&own_target) } else { &own_target };
            if dir.starts_with(&own_target) {
                files::remove(dir)?;
            }
            build.is_finished = false;
        }
        self.save(home)
    }
}

fn is_outdated(build: &Build, script: &Script, workspace: &Workspace, run: &Run, seen: &Seen) -> bool {
    // Cargo gives a copy of a package the same folder, and can take it for fresh.
    let has_copy = workspace.members.iter().any(|member| member.name == script.package && member.dir != build.dir);
    let has_changed = || {
        let mut inputs = [&build.build_files, &script.triggers].into_iter();
        (&build.run.gpus, &build.run.nvcc) != (&run.gpus, &run.nvcc)
            || inputs.any(|inputs| inputs.first_change(Path::new(""), seen).is_some())
    };
    !script.is_dependency && has_copy || script.workspace == workspace.root && (!build.is_finished || has_changed())
}
