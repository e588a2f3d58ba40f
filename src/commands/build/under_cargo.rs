//! Watches cargo, and plans each package whose script ran or that was selected.

use std::path::PathBuf;
use std::process::Command;

use nvocc_core::Unselected;
use nvocc_engine::{Inventory, Look, Planned, Project, script};

use super::{Watcher, has_news};
use crate::Result;
use crate::builds::outputs::Outputs;
use crate::builds::settle::{Executed, Surroundings};
use crate::builds::{Build, Run};
use crate::origins::build::Ended;
use crate::origins::shares_config;
use crate::project::Workspace;

impl Watcher<'_> {
    /// `is_narrowed` says that cargo's own arguments leave out packages or features.
    pub fn under_cargo(&mut self, command: Command, workspace: &Workspace, is_narrowed: bool) -> Result<Vec<Planned>> {
        let (context, log) = (self.context, self.home.log());
        // Those of a run that was killed.
        self.builds.settle_unfinished_scripts(&log, workspace)?;
        self.builds.start_over(&self.home, workspace, &self.run)?;
        let ((), exit) = self.watch(command, true, |builds, exit| match exit.succeeded() {
            true => builds.settle_scripts(&log, &exit.scripts, workspace),
            false => builds.settle_unfinished_scripts(&log, workspace),
        })?;

        // Cargo also takes a feature of a dependency that we do not know.
        let (chosen, others) = context.finder.selected().unwrap_or_default();
        let first = self.builds.list.len() - exit.scripts.len();
        let mut rest = &mut self.builds.list[first..];
        let mut shares: Vec<(PathBuf, &[Executed], &mut [Build])> = Vec::new();
        for scripts in exit.scripts.chunk_by(|one, other| one.dir == other.dir) {
            let own;
            (own, rest) = rest.split_at_mut(scripts.len());
            shares.push((scripts[0].dir.clone(), scripts, own));
        }
        let has_script = |project: &Project| exit.scripts.iter().any(|script| script.dir == project.root());
        for project in chosen.iter().filter(|project| !is_narrowed && !has_script(project)) {
            shares.push((project.root().to_owned(), &[], &mut []));
        }

        let mut members = chosen.iter().filter_map(|project| context.finder.member(project));
        let has_every_feature = !is_narrowed && members.all(|member| member.has_every_feature(&context.common));
        let mut packages = Vec::new();
        for (dir, scripts, builds) in shares {
            let member = workspace.members.iter().find(|member| member.dir == dir);
            let project = match member {
                Some(member) => context.finder.of_member(member)?,
                None => context.finder.of_dependency(&scripts[0].package, &dir)?,
            };
            let ignores_features =
                member.is_some_and(|member| !member.uses_helper() && !member.script_may_read_features());
            let has_every_unit = has_every_feature || ignores_features;
            let run = Run { features: project.package.features.clone(), has_every_unit, ..self.run.clone() };
            builds.iter_mut().for_each(|build| build.run = run.clone());

            let inventory = member.map(|_| Inventory::of_package(&dir, &project.config, Look::Everywhere));
            let inventory = inventory.as_ref();
            let surroundings = &Surroundings { outputs: outputs(scripts, inventory, workspace), is_presumed: false };
            let ended = Ended { context, log: &log, inventory, surroundings, other_builds: &[], supply: &self.supply };
            let mut planned = ended.plan(&project, builds)?;
            if !run.has_every_unit
                || scripts.is_empty() && inventory.is_some_and(|inventory| !inventory.sources().is_empty())
            {
                planned.omit(Unselected::Units);
            } else if !has_every_feature || shares_config(&project, &others) {
                planned.omit(Unselected::Packages);
            }
            if member.is_some() && !scripts.is_empty() || has_news(&planned) {
                packages.push(planned);
            }
        }
        Ok(packages)
    }
}

/// What lies in `OUT_DIR`, and the package's own device code that rustc read.
fn outputs(scripts: &[Executed], inventory: Option<&Inventory>, workspace: &Workspace) -> Outputs {
    let out_dirs: Vec<PathBuf> = scripts.iter().map(|script| script.out_dir.clone()).collect();
    let mut outputs = Outputs::under(&out_dirs, &[]);
    let mut device_code = inventory.map(Inventory::device_code).unwrap_or_default();
    if !device_code.is_empty() {
        let read_for = |own: &Executed| -> Vec<PathBuf> {
            own.rustc_lists.iter().flat_map(|list| script::read_by_rustc(list, &[&workspace.root, &own.dir])).collect()
        };
        let read: Vec<PathBuf> = scripts.iter().flat_map(read_for).collect();
        device_code.retain(|path| read.contains(path));
    }
    outputs.files.extend(device_code);
    outputs
}
