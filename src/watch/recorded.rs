//! Turns the recorded nvcc calls into kernels.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::compiled::{Call, Compiled};
use super::record::{Module, Record, Run};
use crate::engine::measure::figures::{self, LinkInput};
use crate::engine::names::Name;
use crate::engine::parse::cubin;
use crate::engine::parse::log::Log;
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

impl Gatherer<'_> {
    pub(super) fn add_recorded(&mut self, stored: &[Stored]) -> Result<()> {
        let mut modules: Vec<(&Stored, &Module)> =
            stored.iter().flat_map(|stored| stored.record.modules.iter().map(move |module| (stored, module))).collect();
        modules.sort_by_key(|(stored, module)| (stored.subject, &module.source, &stored.record.output));
        let session = self.session()?;
        let mut outcomes = parallel_map(&modules, session.threads(), |(Stored { dir, record, subject }, module)| {
            Call { session, dir, record }.compiled(module, || self.archs_for_ptx(*subject))
        });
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
