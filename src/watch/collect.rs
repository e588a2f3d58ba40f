//! Picks the records that belong to the build that just ended.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::record::{self, Record};
use super::recorded::Stored;
use super::unrecorded::Recorded;
use crate::engine::files;
use crate::gather::Gatherer;
use crate::project::Project;
use crate::{Result, error};

/// Which records belong to the build that just ended.
pub enum Scope {
    /// Those that these build scripts made.
    Cargo(Vec<Script>),
    /// Those whose output is still as the call left it, or that were made since this moment.
    Command(SystemTime),
}

pub struct Script {
    pub out_dir: PathBuf,
    pub name: String,
    pub dir: PathBuf,
}

impl Gatherer<'_> {
    pub fn collect(&mut self, records: &Path, scope: &Scope) -> Result<()> {
        let mut stored = Vec::new();
        for dir in files::children(records).into_iter().filter(|dir| !dir.to_string_lossy().contains("nvocc-tmp-")) {
            let damaged = |problem: &dyn std::fmt::Display| {
                error!(
                    "a record of the build is damaged ({problem}); delete {} and build again",
                    records.parent().unwrap_or(records).display()
                )
            };
            let path = dir.join(record::FILE_NAME);
            let mut record: Record = serde_json::from_slice(
                &files::read(&path, files::MAX_DATA_BYTES).map_err(|problem| damaged(&problem))?,
            )
            .map_err(|problem| damaged(&problem))?;
            let is_probe = record
                .output
                .iter()
                .any(|part| ["CompilerIdCUDA", "CMakeScratch", "CMakeTmp"].iter().any(|name| part == *name));
            let scripts = if let Scope::Cargo(scripts) = scope { &scripts[..] } else { &[] };
            let script = scripts.iter().find(|script| Some(&script.out_dir) == record.out_dir.as_ref());
            script.into_iter().for_each(|script| record.follow_package_to(&script.dir));
            let project = match scope {
                _ if is_probe || record.modules.iter().any(|module| !module.source.exists()) => None,
                Scope::Cargo(_) => script.map(|script| self.project_of(script)),
                Scope::Command(start) => {
                    let is_new = std::fs::metadata(&path)
                        .and_then(|found| found.modified())
                        .is_ok_and(|written| written >= *start);
                    (is_new || record::stamp(&record.output) == record.output_stamp).then(|| self.finder.here())
                }
            };
            if let Some(project) = project.transpose()? {
                stored.push(Stored { dir, subject: self.subject(&project), record });
            }
        }
        let recorded = Recorded {
            outputs: stored.iter().map(|stored| stored.record.output.clone()).collect(),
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
            Scope::Command(_) => {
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
