//! Turns the records of a watched build into kernels.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::record::{self, Module, Record, Run};
use crate::engine::measure::figures::{self, LinkInput};
use crate::engine::measure::{Blob, Keep};
use crate::engine::model::Arch;
use crate::engine::names::Name;
use crate::engine::parse::log::Log;
use crate::engine::parse::{cubin, ptx};
use crate::engine::plan::record as helper;
use crate::engine::report::Kernel;
use crate::engine::tools::parallel_map;
use crate::engine::{artifact, files, text};
use crate::gather::{Gatherer, Input};
use crate::project::{Project, records};
use crate::{Error, Result, error};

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

struct Stored {
    dir: PathBuf,
    record: Record,
    subject: usize,
}

/// A module's kernels before any device link.
struct Compiled {
    ptx: ptx::Ptx,
    kernels: Vec<Kernel>,
    logs: HashMap<Arch, Log>,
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
        let recorded_outputs: HashSet<PathBuf> = stored.iter().map(|stored| stored.record.output.clone()).collect();
        self.add_recorded(&stored)?;
        match scope {
            Scope::Cargo(scripts) => {
                scripts.iter().try_for_each(|script| self.add_from_out_dir(script, &recorded_outputs, records))
            }
            Scope::Command(_) => {
                let (project, cwd) = (self.finder.here()?, self.finder.cwd.clone());
                self.add_unrecorded(&project, &cwd, &recorded_outputs, records)
            }
        }
    }

    /// The user cannot edit a dependency's config, so their own applies to it.
    fn project_of(&mut self, script: &Script) -> Result<Project> {
        let is_member = self
            .finder
            .workspace()?
            .is_some_and(|workspace| workspace.members.iter().any(|member| member.dir == script.dir));
        let mut project = if is_member { self.finder.around(&script.dir)? } else { self.finder.here()? };
        (project.package.name, project.package.dir) = (Some(script.name.clone()), script.dir.clone());
        Ok(project)
    }

    fn add_recorded(&mut self, stored: &[Stored]) -> Result<()> {
        let mut modules: Vec<(&Stored, &Module)> =
            stored.iter().flat_map(|stored| stored.record.modules.iter().map(move |module| (stored, module))).collect();
        modules.sort_by_key(|(stored, module)| (stored.subject, &module.source, &stored.record.output));
        let threads = if modules.is_empty() { 1 } else { self.session()?.threads() };
        let mut outcomes = parallel_map(&modules, threads, |(stored, module)| self.compiled(stored, module));
        for (stored, link) in
            stored.iter().flat_map(|stored| stored.record.links.iter().map(move |link| (stored, link)))
        {
            let mut members: Vec<&mut Compiled> = modules
                .iter()
                .zip(&mut outcomes)
                .filter(|((own, _), _)| own.subject == stored.subject)
                .flat_map(|(_, outcome)| outcome)
                .collect();
            if let Err(problem) = apply_link(&stored.dir, link, &mut members) {
                self.subjects[stored.subject].fail(&files::portable(&stored.record.output), problem);
            }
        }
        for ((stored, module), outcome) in modules.iter().zip(outcomes) {
            let (subject, record) = (&mut self.subjects[stored.subject], &stored.record);
            let root = subject.project.package.dir.clone();
            let name = |path: &Path| {
                record
                    .out_dir
                    .as_ref()
                    .map_or_else(|| files::relative(path, &root), |out_dir| helper::artifact_unit(path, &root, out_dir))
            };
            let mut kernels = match outcome {
                Ok(compiled)
                    if module.for_optimized_link && compiled.kernels.is_empty() && !compiled.ptx.entries.is_empty() =>
                {
                    subject.fail(&name(&module.source), "it was compiled for link-time optimization, and no device link of this build holds its kernels");
                    continue;
                }
                Ok(compiled) => compiled.kernels,
                Err(problem) => {
                    subject.fail(&name(&module.source), problem);
                    continue;
                }
            };
            artifact::place(&mut kernels, subject.project.package.name.as_deref(), &name(&module.source));
            for kernel in &mut kernels {
                if let Some(at) = module
                    .locations
                    .get(&kernel.symbol)
                    .or_else(|| module.locations.get(&Name::of(&kernel.symbol).identifier()))
                {
                    (kernel.file, kernel.line) =
                        (Some(name(&files::normalize(&record.cwd.join(&at.file)))), Some(at.line));
                }
                kernel.toolkit = record.toolkit.clone().or(kernel.toolkit.take());
            }
            subject.add(kernels);
        }
        for stored in stored {
            stored.record.problem.iter().for_each(|problem| {
                self.subjects[stored.subject].fail(&files::portable(&stored.record.output), problem)
            });
        }
        Ok(())
    }

    fn compiled(&self, stored: &Stored, module: &Module) -> Result<Compiled> {
        let read = |name: &str| files::read(&stored.dir.join(name), files::MAX_DATA_BYTES);
        let blob = Blob::new(read(&module.ptx)?);
        let mut compiled =
            Compiled { ptx: ptx::parse(&blob.bytes).map_err(Error::new)?, kernels: Vec::new(), logs: HashMap::new() };
        if module.assemblies.is_empty() && (compiled.ptx.entries.is_empty() || module.for_optimized_link) {
            return Ok(compiled);
        }
        let assemble = |archs: &[Arch], flags: &[String]| -> Result<Vec<Kernel>> {
            let assembled = artifact::measure_ptx(
                self.session()?,
                &blob,
                &module.source,
                &stored.record.cwd,
                archs,
                flags,
                Keep::Nothing,
            )?;
            Ok(assembled.into_iter().flat_map(|assembled| assembled.kernels).collect())
        };
        if module.assemblies.is_empty() {
            let mut archs = self.archs_for_ptx(stored.subject)?;
            archs.retain(|arch| compiled.ptx.target.is_some_and(|target| target.assembled_for(*arch).is_some()));
            compiled.kernels = assemble(&archs, &[])?;
        }
        for run in &module.assemblies {
            let (log, entries) = (Log::parse(&run.log), compiled.ptx.entries.iter().collect::<Vec<_>>());
            // A bare cubin was built without `-v`, and nvcc's threads can mix their logs.
            let again = || {
                assemble(
                    &[run.arch],
                    &run.options
                        .iter()
                        .filter(|option| *option != "-m64")
                        .map(|option| format!("-Xptxas={option}"))
                        .collect::<Vec<_>>(),
                )
            };
            let mut kernels =
                figures::of_assembly(&log, &read(&run.cubin)?, &compiled.ptx, &entries).or_else(|_| again())?;
            kernels.iter_mut().for_each(|kernel| kernel.arch = Some(run.arch));
            compiled.kernels.append(&mut kernels);
            compiled.logs.insert(run.arch, log);
        }
        Ok(compiled)
    }

    fn add_from_out_dir(&mut self, script: &Script, recorded: &HashSet<PathBuf>, records: &Path) -> Result<()> {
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
    fn add_unrecorded(
        &mut self,
        project: &Project,
        dir: &Path,
        recorded: &HashSet<PathBuf>,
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
                && !recorded.contains(path)
        });
        if paths.is_empty() {
            return Ok(());
        }
        paths.sort_by_key(|path| !files::has_extension(path, "o"));
        let index = self.subject(project);
        let mut known: HashSet<String> =
            self.subjects[index].report.kernels.iter().map(|kernel| kernel.symbol.clone()).collect();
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
                    read.kernels.retain(|kernel| !known.contains(&kernel.symbol));
                    known.extend(read.kernels.iter().map(|kernel| kernel.symbol.clone()));
                    seen_in.extend((!read.kernels.is_empty()).then_some(unit));
                    subject.add(read.kernels);
                }
                Err(problem) => subject.fail(&unit, problem),
            }
        }
        let shown = text::join(seen_in.iter().take(3), ", ") + if seen_in.len() > 3 { " and others" } else { "" };
        self.subjects[index].note((!seen_in.is_empty()).then(|| {
            format!("{shown} did not come through the recording nvcc, so they were read as files, without source lines or a binary's spills; build from clean, and call nvcc through NVCC or PATH")
        }));
        Ok(())
    }
}

/// Replaces the figures from before the link with those after it.
fn apply_link(dir: &Path, link: &Run, members: &mut [&mut Compiled]) -> Result<()> {
    let image = files::read(&dir.join(&link.cubin), files::MAX_DATA_BYTES)?;
    let waits = |kernel: &Kernel| kernel.arch == Some(link.arch) && kernel.unreliable.is_some();
    let before: Vec<Vec<Kernel>> =
        members.iter().map(|member| member.kernels.iter().filter(|kernel| waits(kernel)).cloned().collect()).collect();
    let inputs = members.iter().zip(&before).map(|(member, kernels)| LinkInput {
        ptx: &member.ptx,
        kernels,
        functions: member.logs.get(&link.arch).map(|log| &log.functions),
    });
    if cubin::parse(&image).map_err(Error::new)?.kernels.is_empty() {
        return Ok(());
    }
    let after = figures::of_link(&Log::parse(&link.log), &image, &inputs.collect::<Vec<_>>()).map_err(Error::new)?;
    for ((member, before), mut linked) in members.iter_mut().zip(before).zip(after) {
        // A module is in this link if it waited for one here, or was never assembled at all.
        if before.is_empty() && !member.logs.is_empty()
            || member.kernels.iter().any(|kernel| kernel.arch == Some(link.arch) && !waits(kernel))
        {
            continue;
        }
        linked.iter_mut().for_each(|kernel| kernel.arch = Some(link.arch));
        let symbols: HashSet<String> = linked.iter().map(|kernel| kernel.symbol.clone()).collect();
        member.kernels.retain(|kernel| !waits(kernel) || !symbols.contains(&kernel.symbol));
        member.kernels.append(&mut linked);
    }
    Ok(())
}
