//! Finds the kernels that a watched build made without the recording nvcc.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::collect::Script;
use crate::Result;
use crate::engine::model::Arch;
use crate::engine::plan::record as helper;
use crate::engine::report::Kernel;
use crate::engine::{files, text};
use crate::gather::{Gatherer, Input};
use crate::project::{Project, records};
use crate::read::binary::AWAITS_LINK;

/// What the records account for.
pub(super) struct Recorded {
    pub outputs: HashSet<PathBuf>,
    /// Some were compiled for link-time optimization, so objects without figures are to be expected.
    pub optimizes: bool,
}

impl Gatherer<'_> {
    pub(super) fn add_from_out_dir(&mut self, script: &Script, recorded: &Recorded, records: &Path) -> Result<()> {
        let calls = records::in_dir(&script.out_dir);
        let project = self.project_of(script)?;
        for (path, call) in &calls {
            let index = self.subject(&project);
            let report = path.to_string_lossy().replace(helper::PLAN_SUFFIX, helper::REPORT_SUFFIX);
            let read = || crate::read::saved_report(&files::read_text(Path::new(&report), files::MAX_DATA_BYTES)?);
            let subject = &mut self.subjects[index];
            match read() {
                // An artifact's kernels were recorded from their source already.
                Ok(report)
                    if call.artifact.is_some()
                        && report
                            .kernels
                            .iter()
                            .all(|kernel| subject.report.kernels.iter().any(|known| known.symbol == kernel.symbol)) => {
                }
                Ok(report) => subject.add(report.kernels),
                Err(problem) => subject.fail(
                    "build.rs",
                    format!("the report of nvocc-build {} cannot be used: {problem}", call.helper_version),
                ),
            }
        }
        self.add_unrecorded(&project, &script.out_dir, recorded, records)
    }

    /// Reads what was built out of our sight: by an absolute path to nvcc, or before the build was watched.
    pub(super) fn add_unrecorded(
        &mut self,
        project: &Project,
        dir: &Path,
        recorded: &Recorded,
        records: &Path,
    ) -> Result<()> {
        let own = records.parent().unwrap_or(records);
        let enter = |dir: &Path| {
            !files::is_hidden(dir)
                && dir != own
                && !files::has_extension(dir, "nvocc")
                && !dir.ends_with("CompilerIdCUDA")
                && !dir.join("CACHEDIR.TAG").exists()
        };
        let mut paths = if dir.is_dir() { files::walk(dir, &enter)? } else { Vec::new() };
        paths.retain(|path| {
            ["o", "obj", "a", "lib", "so", "cubin", "fatbin", "ptx"]
                .iter()
                .any(|extension| files::has_extension(path, extension))
                && !recorded.outputs.contains(path)
        });
        if paths.is_empty() {
            return Ok(());
        }
        paths.sort_by_key(|path| !files::has_extension(path, "o"));
        let index = self.subject(project);
        let identity = |kernel: &Kernel| (kernel.symbol.clone(), kernel.arch.map(Arch::base));
        let mut known: HashSet<_> = self.subjects[index].report.kernels.iter().map(identity).collect();
        let mut seen_in = BTreeSet::new();
        for path in paths {
            let unit = if project.package.name.is_some() {
                helper::artifact_unit(&path, &project.package.dir, dir)
            } else {
                files::relative(&path, &project.package.dir)
            };
            let outcome = self.read_file(&Input { subject: index, path, unit: unit.clone(), in_folder: true });
            let subject = &mut self.subjects[index];
            match outcome {
                Ok(mut read) => {
                    read.kernels.retain(|kernel| !known.contains(&identity(kernel)));
                    known.extend(read.kernels.iter().map(identity));
                    seen_in.extend((!read.kernels.is_empty()).then_some(unit));
                    subject.add(read.kernels);
                }
                Err(problem) if recorded.optimizes && problem.to_string() == AWAITS_LINK => {}
                Err(problem) => subject.fail(&unit, problem),
            }
        }
        let shown = text::join(seen_in.iter().take(3), ", ") + if seen_in.len() > 3 { " and others" } else { "" };
        self.subjects[index].note((!seen_in.is_empty()).then(|| {
            format!("no recorded nvcc call made {shown}, so the figures there lack source lines and a binary's spills. Delete what is left over from older builds, and call nvcc through NVCC or PATH")
        }));
        Ok(())
    }
}
