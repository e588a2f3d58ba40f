//! Turns the recorded nvcc calls into kernels.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::reassemble::with_spills;
use super::record::{Module, Record, Run};
use crate::engine::measure::figures::{self, LinkInput};
use crate::engine::measure::{Blob, Keep};
use crate::engine::model::Arch;
use crate::engine::names::Name;
use crate::engine::parse::log::Log;
use crate::engine::parse::log_line::Frame;
use crate::engine::parse::{cubin, ptx};
use crate::engine::plan::record as helper;
use crate::engine::report::Kernel;
use crate::engine::tools::parallel_map;
use crate::engine::{artifact, files};
use crate::gather::Gatherer;
use crate::{Error, Result};

pub(super) struct Stored {
    pub dir: PathBuf,
    pub record: Record,
    pub subject: usize,
}

/// A module's kernels before any device link.
struct Compiled {
    ptx: ptx::Ptx,
    kernels: Vec<Kernel>,
    /// The frames of its other functions, for each architecture that it was assembled for.
    functions: HashMap<Arch, BTreeMap<String, Frame>>,
}

impl Gatherer<'_> {
    pub(super) fn add_recorded(&mut self, stored: &[Stored]) -> Result<()> {
        let mut modules: Vec<(&Stored, &Module)> =
            stored.iter().flat_map(|stored| stored.record.modules.iter().map(move |module| (stored, module))).collect();
        modules.sort_by_key(|(stored, module)| (stored.subject, &module.source, &stored.record.output));
        let threads = if modules.is_empty() { 1 } else { self.session()?.threads() };
        let mut outcomes = parallel_map(&modules, threads, |(stored, module)| self.compiled(stored, module));
        for (stored, link) in
            stored.iter().flat_map(|stored| stored.record.links.iter().map(move |link| (stored, link)))
        {
            let mut members: BTreeMap<_, &mut Compiled> = BTreeMap::new();
            for ((own, module), outcome) in modules.iter().zip(&mut outcomes) {
                let Ok(compiled) = outcome else { continue };
                let optimizes = module.for_optimized_link.is_some_and(|own| own <= link.arch);
                let place = (&own.record.output, &module.source);
                // Of a source's several virtual architectures, the link takes the highest that fits.
                if own.subject == stored.subject
                    && (optimizes || compiled.functions.contains_key(&link.arch))
                    && members.get(&place).is_none_or(|rival| rival.ptx.target < compiled.ptx.target)
                {
                    members.insert(place, compiled);
                }
            }
            let mut members: Vec<&mut Compiled> = members.into_values().collect();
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
                    if module.for_optimized_link.is_some()
                        && compiled.kernels.is_empty()
                        && !compiled.ptx.entries.is_empty() =>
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
        let ptx = match module.for_optimized_link.filter(|_| !ptx::is_ptx(&blob.bytes)) {
            None => ptx::parse(&blob.bytes).map_err(Error::new)?,
            target => {
                let entry = |symbol: &String| ptx::Entry { symbol: symbol.clone(), ..ptx::Entry::default() };
                let entries = module.locations.keys().map(entry).collect();
                ptx::Ptx { target, names_only: true, entries, ..ptx::Ptx::default() }
            }
        };
        let mut compiled = Compiled { ptx, kernels: Vec::new(), functions: HashMap::new() };
        if module.assemblies.is_empty() && (compiled.ptx.entries.is_empty() || module.for_optimized_link.is_some()) {
            return Ok(compiled);
        }
        let assemble = |blob: &Blob, archs: &[Arch], flags: &[String]| {
            artifact::measure_ptx(
                self.session()?,
                blob,
                &module.source,
                &stored.record.cwd,
                archs,
                flags,
                Keep::Nothing,
            )
        };
        if module.assemblies.is_empty() {
            let mut archs = self.archs_for_ptx(stored.subject)?;
            archs.retain(|arch| compiled.ptx.target.is_some_and(|target| target.assembled_for(*arch).is_some()));
            compiled.kernels =
                assemble(&blob, &archs, &[])?.into_iter().flat_map(|assembled| assembled.kernels).collect();
        }
        for run in &module.assemblies {
            let (cubin, entries) = (read(&run.cubin)?, compiled.ptx.entries.iter().collect::<Vec<_>>());
            let logged = run.log.as_deref().map(Log::parse).and_then(|log| {
                Some((figures::of_assembly(&log, &cubin, &compiled.ptx, &entries).ok()?, log.functions))
            });
            let (mut kernels, functions) = match logged {
                Some(logged) => logged,
                // A bare cubin was built without `-v`, and nvcc's threads can mix their logs.
                None => {
                    let options = run.options.iter().filter(|option| *option != "-m64");
                    let flags: Vec<String> = options.map(|option| format!("-Xptxas={option}")).collect();
                    let again = |blob: &Blob| Ok::<_, Error>(assemble(blob, &[run.arch], &flags)?.remove(0));
                    // ptxas's warnings become findings only through a whole log.
                    let was_silent = run.log.as_deref().is_some_and(|log| !log.contains("ptxas"));
                    let partly = || with_spills(&blob.bytes, &compiled.ptx, &cubin, |blob| Ok(again(blob)?.kernels));
                    match was_silent.then(partly).flatten() {
                        Some(kernels) => (kernels, BTreeMap::new()),
                        None => again(&blob).map(|assembled| (assembled.kernels, assembled.functions))?,
                    }
                }
            };
            kernels.iter_mut().for_each(|kernel| kernel.arch = Some(run.arch));
            compiled.kernels.append(&mut kernels);
            compiled.functions.insert(run.arch, functions);
        }
        Ok(compiled)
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
        functions: member.functions.get(&link.arch),
    });
    if cubin::parse(&image).map_err(Error::new)?.kernels.is_empty() {
        return Ok(());
    }
    let after =
        figures::of_link(&Log::parse(link.log.as_deref().unwrap_or_default()), &image, &inputs.collect::<Vec<_>>())
            .map_err(Error::new)?;
    for ((member, before), mut linked) in members.iter_mut().zip(before).zip(after) {
        // A module is in this link if it waited for one here, or was never assembled at all.
        if before.is_empty() && !member.functions.is_empty()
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
