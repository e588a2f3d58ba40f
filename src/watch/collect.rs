//! Picks the records that belong to the build that just ended.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::record::{self};
use super::recorded::Stored;
use super::store;
use super::unrecorded::Recorded;
use crate::Result;
use crate::gather::Gatherer;
use crate::project::Project;

const REMEMBERED: &str = "the build moves or deletes some of nvcc's outputs, so their kernels are remembered from the last \
    time that they were compiled; `cargo nvocc cache clean` forgets them";

/// Which records belong to the build that just ended.
pub enum Scope {
    /// Those that these build scripts made.
    Cargo(Vec<Script>),
    /// Those whose output is still as the call left it, or was only temporary.
    Command,
}

pub struct Script {
    pub out_dir: PathBuf,
    pub name: String,
    pub dir: PathBuf,
}

impl Gatherer<'_> {
    pub fn collect(&mut self, records: &Path, scope: &Scope) -> Result<()> {
        let (mut stored, mut outputs) = (Vec::new(), HashSet::new());
        for (dir, mut record) in store::settled(records)? {
            let is_probe = record
                .output
                .iter()
                .any(|part| ["CompilerIdCUDA", "CMakeScratch", "CMakeTmp"].iter().any(|name| part == *name));
            let scripts = if let Scope::Cargo(scripts) = scope { &scripts[..] } else { &[] };
            let script = scripts.iter().find(|script| Some(&script.out_dir) == record.out_dir.as_ref());
            script.into_iter().for_each(|script| record.follow_package_to(&script.dir));
            let is_intact = record::stamp(&record.output) == record.output_stamp;
            // Also the leftover of a deleted source, which is then not read as a file.
            outputs.extend(is_intact.then(|| record.output.clone()));
            let project = match scope {
                _ if is_probe || !record.source_was_temporary && !record.has_its_sources() => None,
                Scope::Cargo(_) => script.map(|script| self.project_of(script)),
                Scope::Command => (is_intact || record.output_was_temporary).then(|| self.finder.here()),
            };
            if let Some(project) = project.transpose()? {
                let subject = self.subject(&project);
                if matches!(scope, Scope::Command) && record.output_was_temporary && !record.modules.is_empty() {
                    self.subjects[subject].note(REMEMBERED.to_owned());
                }
                stored.push(Stored { dir, subject, record });
            }
        }
        let recorded = Recorded {
            outputs,
            optimizes: stored
                .iter()
                .flat_map(|stored| &stored.record.modules)
                .any(|module| module.for_optimized_link.is_some()),
        };
        self.add_recorded(&stored)?;
        match scope {
            Scope::Cargo(scripts) => {
                scripts.iter().try_for_each(|script| self.add_from_out_dir(script, &recorded, records))
            }
            Scope::Command => {
                let (project, cwd) = (self.finder.here()?, self.finder.cwd.clone());
                self.add_unrecorded(&project, &cwd, &recorded, records)
            }
        }
    }

    /// The user cannot edit a dependency's config, so their own applies to it.
    pub(super) fn project_of(&mut self, script: &Script) -> Result<Project> {
        let is_member = self
            .finder
            .workspace()?
            .is_some_and(|workspace| workspace.members.iter().any(|member| member.dir == script.dir));
        let mut project = if is_member { self.finder.around(&script.dir)? } else { self.finder.here()? };
        (project.package.name, project.package.dir) = (Some(script.name.clone()), script.dir.clone());
        Ok(project)
    }
}
