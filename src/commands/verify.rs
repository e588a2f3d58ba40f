//! `verify`: every prediction against the driver of this machine's GPU.

use std::collections::{BTreeSet, HashMap};

use nvocc_core::gpus::gpc_layout;
use nvocc_core::text::{self, count};
use nvocc_core::{Arch, Device, Doubt, Extent, Level, Model, Output, Report, Resident, Verdict, extend_unique};
use nvocc_engine::parse::{cubin, ptx};
use nvocc_engine::{Artifact, Judged, Keep, Kind, Plan};
use serde::Serialize;

use crate::cli::{Common, Format, Inputs};
use crate::console::{GOOD, style_of};
use crate::context::Context;
use crate::inspect::driver::{Attribute, Driver, Function};
use crate::pipeline;
use crate::render::Destinations;
use crate::{Result, Status, bail};

#[derive(Serialize)]
struct Verification {
    gpu: String,
    arch: Arch,
    driver: String,
    kernels: usize,
    /// Of those, the ones that were also loaded as PTX.
    jit_kernels: usize,
    comparisons: usize,
    mismatches: Vec<Mismatch>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Mismatch {
    kernel: String,
    unit: String,
    from_ptx: bool,
    figure: String,
    predicted: u64,
    driver: u64,
}

pub fn run(context: &Context, inputs: &Inputs, device: u16) -> Result<Status> {
    let common = &context.common;
    let destinations = Destinations::of(common, Format::PLAIN)?;
    let driver = Driver::open(device.into())?;
    let defaults = || context.finder.here().map(|project| project.config.defaults.archs.clone());
    let mut configured = if common.archs.is_empty() { defaults()? } else { common.archs.clone() };
    configured.retain(|arch| arch.base() == driver.arch);
    if configured.is_empty() && !common.archs.is_empty() {
        bail!("this GPU is {}, so it cannot verify {}; leave --arch out", driver.arch, text::list(&common.archs));
    }
    let common = Common { archs: vec![configured.first().copied().unwrap_or(driver.arch)], ..common.clone() };
    let context = Context::new(&common, context.cwd.clone());
    let judged = pipeline::kernels(&context, inputs, Keep::Cubins)?;

    let mut result = Verification {
        gpu: driver.name.clone(),
        arch: driver.arch,
        driver: driver.version.clone(),
        kernels: 0,
        jit_kernels: 0,
        comparisons: 0,
        mismatches: Vec::new(),
        notes: Vec::new(),
    };
    judged.iter().try_for_each(|part| result.verify(&driver, part))?;
    let report = pipeline::page(&context, &judged, Report::new()).report;
    if !report.failures.is_empty() {
        bail!("{}", text::join(&report.failures, "\n"));
    }
    let total = report.kernels.len();
    if let lacking @ 1.. = total.saturating_sub(result.kernels) {
        bail!(
            "{lacking} of {total} kernels have no code that can be loaded; verify needs sources, PTX or linked binaries"
        );
    }
    destinations.write_json_or(&result, || result.human(common.shows_all()))?;
    Ok(if result.mismatches.is_empty() { Status::Passed } else { Status::Findings })
}

/// Each figure's name, its prediction and the driver's answer. An upper bound agrees with any answer up to it.
fn compare_clusters(
    verdict: &Verdict,
    model: &Model<'_>,
    function: &Function<'_>,
    driver: &Driver,
) -> Result<Vec<(String, u64, u64)>> {
    let (mut figures, kernel) = (Vec::new(), &verdict.kernel);
    let Some(at) = verdict.occupancy.as_ref().filter(|at| at.blocks_per_sm > 0) else { return Ok(figures) };
    let asked = kernel.launches.iter().filter_map(|launch| launch.cluster);
    let clusters: BTreeSet<Extent> = kernel.figures.cluster.map_or_else(|| asked.collect(), |own| [own].into());
    let device = gpc_layout(&driver.name, driver.sms).map_or(Device::Sms(driver.sms), Device::Gpcs);
    let largest = u64::from(model.limits.max_cluster_size().unwrap_or(0));
    for cluster in clusters.into_iter().filter(|cluster| (2..=largest).contains(&cluster.count())) {
        function.allow_non_portable_clusters()?;
        let answer = function.resident_clusters(at.block_size, model.dynamic_shared_at(at.block_size), cluster)?;
        let predicted = match model.resident_clusters(at.block_size, cluster.count(), device) {
            Some(Resident::AtMost(most)) => most.min(answer),
            Some(Resident::Exactly(count)) => count,
            None => continue,
        };
        figures.push((format!("resident clusters of {cluster} at {} threads", at.block_size), predicted, answer));
    }
    Ok(figures)
}

/// Each one's symbol, and its registers if the artifact is a cubin.
fn loadable_kernels(artifact: &Artifact, plan: Option<&Plan>) -> Result<Vec<(String, Option<u32>)>> {
    // The JIT never hears of ptxas options, so it would rightly differ.
    let plan = plan.filter(|plan| plan.output != Output::Ptx);
    let mut flags = plan.into_iter().flat_map(Plan::flags).flat_map(|flags| &flags.nvcc);
    let is_tuned = flags.any(|flag| flag.contains("maxrregcount") || flag.contains("ptxas"));
    let bytes = &artifact.blob.bytes;
    Ok(match artifact.kind {
        Kind::Cubin => {
            let linked = cubin::parse(bytes)?.kernels.into_iter().filter(|own| own.doubt != Some(Doubt::BeforeLink));
            linked.map(|kernel| (kernel.symbol, kernel.registers)).collect()
        }
        Kind::Ptx if !is_tuned => ptx::parse(bytes)?.entries.into_iter().map(|entry| (entry.symbol, None)).collect(),
        _ => Vec::new(),
    })
}

impl Verification {
    fn verify(&mut self, driver: &Driver, subject: &Judged) -> Result<()> {
        let mut by_symbol: HashMap<&str, Vec<&Verdict>> = HashMap::new();
        for verdict in &subject.evaluation.verdicts {
            by_symbol.entry(&verdict.kernel.figures.symbol).or_default().push(verdict);
        }
        let mut done = std::collections::HashSet::new();
        for artifact in &subject.outcome.artifacts {
            let (plan, from_ptx) = (artifact.plan.map(|index| &subject.plans[index]), artifact.kind == Kind::Ptx);
            let held = loadable_kernels(artifact, plan)?;
            if held.is_empty() {
                continue;
            }
            let unit = artifact.unit.as_deref().unwrap_or("the linked image");
            let module = match driver.load(&artifact.blob.bytes) {
                Err(problem) if from_ptx && plan.is_some_and(|plan| plan.output != Output::Ptx) => {
                    extend_unique(&mut self.notes, [format!("the JIT was not compared: {problem}")]);
                    continue;
                }
                loaded => loaded.map_err(|problem| crate::error!("cannot load {unit}: {problem}"))?,
            };
            for (symbol, registers) in &held {
                let namesakes = by_symbol.get(symbol.as_str()).map_or(&[][..], Vec::as_slice);
                for verdict in namesakes {
                    let (id, figures) = (&verdict.kernel.id, &verdict.kernel.figures);
                    let is_here = artifact.unit.as_ref().is_none_or(|unit| id.unit == *unit)
                        && plan.is_none_or(|plan| plan.made(&verdict.kernel))
                        && (namesakes.len() == 1 || registers.is_none() || *registers == figures.registers);
                    let Some(model) = verdict.model(&subject.project.config.hardware) else { continue };
                    if !is_here || !done.insert((id, from_ptx)) {
                        continue;
                    }
                    self.compare(verdict, &model, &module.function(symbol)?, driver, from_ptx)?;
                    *if from_ptx { &mut self.jit_kernels } else { &mut self.kernels } += 1;
                }
            }
        }
        Ok(())
    }

    fn compare(
        &mut self,
        verdict: &Verdict,
        judged: &Model<'_>,
        function: &Function<'_>,
        driver: &Driver,
        from_ptx: bool,
    ) -> Result<()> {
        // The driver's blocks per SM leave clusters out of account.
        let (kernel, model) = (&verdict.kernel, &Model { in_clusters: false, ..*judged });
        let bare = model.with_shared(model.static_shared);
        let mut figures = vec![
            ("registers".to_owned(), model.registers.into(), function.get(Attribute::Registers)?),
            ("static shared memory".to_owned(), model.static_shared, function.get(Attribute::StaticShared)?),
        ];
        let required = kernel.figures.required_threads();
        // The driver's figure leaves a required block size out of account.
        let unrequired = Model { max_threads: bare.max_threads.filter(|_| required.is_none()), ..bare };
        let largest = function.get(Attribute::MaxThreads)?;
        figures.push(("largest block".to_owned(), unrequired.max_block_size().into(), largest));
        let room = u64::from(model.limits.shared_opt_in).saturating_sub(model.static_shared);
        if model.shared_at(model.thread_limit()) > model.limits.shared_default.into() {
            function.set(Attribute::MaxDynamicShared, room)?;
        }
        model.carveout.map(|percent| function.set(Attribute::Carveout, percent.into())).transpose()?;
        let judged_size = verdict.occupancy.as_ref().map(|at| at.block_size);
        for size in BTreeSet::from_iter(model.block_sizes().chain(judged_size)) {
            let shared = model.dynamic_shared_at(size);
            if size <= bare.max_block_size() && shared <= room && required.is_none_or(|only| only == size) {
                let blocks = function.blocks_per_sm(size, shared)?;
                figures.push((format!("blocks per SM at {size} threads"), model.at(size).blocks.into(), blocks));
            }
        }
        if model.dynamic_shared_per_thread == 0 && required.is_none() && model.dynamic_shared <= room {
            let suggested = function.suggested_block_size(model.dynamic_shared)?;
            figures.push(("suggested block size".to_owned(), model.suggested_block_size().into(), suggested));
        }
        figures.extend(compare_clusters(verdict, model, function, driver)?);
        self.comparisons += figures.len();
        for (figure, predicted, driver) in figures.into_iter().filter(|(_, predicted, driver)| predicted != driver) {
            let (kernel, unit) = (kernel.name.clone(), kernel.id.place());
            self.mismatches.push(Mismatch { kernel, unit, from_ptx, figure, predicted, driver });
        }
        Ok(())
    }

    fn human(&self, all: bool) -> String {
        let style = if self.mismatches.is_empty() { GOOD } else { style_of(Level::Error) };
        let line = |Mismatch { kernel, unit, from_ptx, figure, predicted, driver }: &Mismatch| {
            let source = if *from_ptx { ", as the JIT compiles its PTX" } else { "" };
            let kernel = text::shorten(kernel, 100);
            let text = format!("`{kernel}` in {unit}{source}: {figure} is {driver}, predicted {predicted}");
            format!("{style}mismatch{style:#}: {}\n", text::one_line(&text))
        };
        let mut out: String = self.mismatches.iter().take(if all { usize::MAX } else { 40 }).map(line).collect();
        out.extend(self.notes.iter().map(|note| format!("note: {note}\n")));
        if self.mismatches.iter().any(|found| found.from_ptx) {
            out += "note: a driver's JIT can differ from another version's ptxas; ship cubins or a fatbin to fix the figures\n";
        }
        let (word, outcome) = match self.mismatches.len() {
            0 => ("ok", "all agree".to_owned()),
            differing => ("failed", format!("{differing} differ")),
        };
        let Self { gpu, arch, driver, jit_kernels, .. } = self;
        let kernels = format!("{} ({jit_kernels} also through the JIT)", count(self.kernels, "kernel"));
        let figures = count(self.comparisons, "figure");
        out + &format!(
            "{style}{word}{style:#}: {kernels} on {gpu}, {arch}, driver for CUDA {driver}; of {figures}, {outcome}\n"
        )
    }
}
