//! Compiles a kernel at each occupancy step.

use serde::Serialize;

use super::choose::Chosen;
use super::timing::Timing;
use crate::engine::judge::model_of;
use crate::engine::measure::tweak::Tweak;
use crate::engine::measure::{Keep, Measured};
use crate::engine::model::{Arch, Model};
use crate::engine::names::Name;
use crate::engine::plan::Linkage;
use crate::engine::report::Kernel;
use crate::gather::Gatherer;
use crate::{Result, bail, console, error};

/// ptxas refuses a lower cap.
const FEWEST_REGISTERS: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cap {
    None,
    LaunchBounds,
    Maxrregcount,
}

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub arch: Arch,
    pub cap: Cap,
    pub block_size: u32,
    pub min_blocks: Option<u32>,
    /// The attribute or flag that gives this row.
    pub paste: String,
    pub registers: u32,
    /// With callees.
    pub spill_stores: u64,
    pub spill_loads: u64,
    pub stack: u64,
    pub blocks_per_sm: u32,
    pub percent: f64,
    pub best: bool,
    /// The other kernels of the file that a flag changes.
    pub also_hits: Vec<String>,
    pub timing: Option<Timing>,
    #[serde(skip)]
    pub tweak: Tweak,
}

fn figures(kernel: &Kernel) -> impl PartialEq {
    (
        kernel.registers,
        kernel.total_spill_stores(),
        kernel.total_spill_loads(),
        kernel.stack,
        kernel.static_shared,
        kernel.barriers,
    )
}

/// Each number of blocks that needs a lower register cap than one block fewer, with that cap.
fn steps(model: &Model<'_>, block_size: u32) -> Vec<(u32, u32)> {
    let most = Model { registers: 0, max_threads: None, ..*model }.at(block_size).blocks;
    let mut steps: Vec<(u32, u32)> = (1..=most)
        .rev()
        .filter_map(|blocks| Some((blocks, model.most_registers(block_size, blocks)?)))
        .filter(|(_, cap)| *cap >= FEWEST_REGISTERS)
        .collect();
    steps.dedup_by_key(|(_, cap)| *cap);
    steps.reverse();
    steps
}

impl Gatherer<'_> {
    /// The kernel as it is, then each candidate that compiles.
    pub fn sweep(&self, chosen: &Chosen, with_flag: bool) -> Result<Vec<Candidate>> {
        let (kernel, subject) = (&chosen.kernel, &self.subjects[chosen.subject]);
        let (Some(plan), Some(arch), Some(file), Some(line), Some(at)) =
            (&chosen.plan, kernel.arch, &kernel.file, kernel.line, &kernel.occupancy)
        else {
            bail!("tune compiles the kernel again, so it needs its .cu source; {} is not one", kernel.unit);
        };
        if kernel.launch_bounds.is_some_and(|bounds| bounds.required_threads.is_some()) {
            bail!(
                "`{}` requires one block size, which ptxas cannot combine with __launch_bounds__; \
                 remove __block_size__ at {file}:{line} while you tune it",
                kernel.name
            );
        }
        let model = model_of(kernel, subject.project.config.hardware.limits(arch)?)
            .ok_or_else(|| error!("`{}` has too few figures", kernel.name))?;
        let (size, steps) = (at.block_size, steps(&model, at.block_size));
        if steps.is_empty() {
            bail!(
                "no register cap lets `{}` launch {size} threads on {arch}; use a smaller block or less shared memory",
                kernel.name
            );
        }
        let own = Tweak {
            package: kernel.package.clone(),
            unit: kernel.unit.clone(),
            arch: Some(arch),
            identifier: Name::of(&kernel.symbol).identifier(),
            file: file.clone(),
            line,
            ..Tweak::default()
        };
        let compile = |tweaks: &[Tweak]| {
            let trial = |tweak: &Tweak| {
                let mut plan = plan.clone();
                tweak.amend(&mut plan);
                (plan, Some(tweak.clone()))
            };
            self.recompile(&tweaks.iter().map(trial).collect::<Vec<_>>(), Keep::Nothing)
        };
        let neighbours: Vec<&Kernel> = subject
            .report
            .kernels
            .iter()
            .filter(|other| other.unit == kernel.unit && other.arch == kernel.arch && other.symbol != kernel.symbol)
            .collect();

        // Without its neighbours a kernel compiles far sooner, but inlining can differ; the unchanged kernel tells.
        let isolate = plan.linkage == Linkage::WholeProgram && neighbours.len() > 3;
        let bounded: Vec<Tweak> =
            steps.iter().map(|(blocks, _)| Tweak { bounds: Some((size, *blocks)), ..own.clone() }).collect();
        let mut results = Vec::new();
        if isolate {
            results = compile(
                &bounded.iter().chain([&own]).map(|tweak| Tweak { isolate, ..tweak.clone() }).collect::<Vec<_>>(),
            )?;
            let is_exact = |control: Result<Measured>| {
                control.is_ok_and(|control| chosen.twin_in(&control).is_ok_and(|twin| figures(twin) == figures(kernel)))
            };
            if !results.pop().is_some_and(is_exact) {
                console::detail(
                    "Compiling",
                    "the whole file for each candidate, since the kernel compiles differently alone",
                );
                results.clear();
            }
        }
        if results.is_empty() {
            results = compile(&bounded)?;
        }
        let flagged: Vec<Tweak> = steps
            .iter()
            .filter(|_| with_flag)
            .map(|(_, cap)| Tweak { max_registers: Some(*cap), ..own.clone() })
            .collect();
        results.extend(compile(&flagged)?);

        let row = |tweak: &Tweak, min_blocks, compiled: &Kernel| {
            let (registers, static_shared) = (compiled.registers.unwrap_or(0), compiled.static_shared.unwrap_or(0));
            let fit = Model {
                registers,
                static_shared,
                barriers: compiled.barriers.unwrap_or(0),
                max_threads: compiled.bound_threads(),
                ..model
            }
            .at(size);
            let (cap, paste) = match (tweak.bounds, tweak.max_registers) {
                (Some((threads, blocks)), _) => (Cap::LaunchBounds, format!("__launch_bounds__({threads}, {blocks})")),
                (_, Some(most)) => (Cap::Maxrregcount, format!("-maxrregcount={most}")),
                _ => (Cap::None, String::new()),
            };
            Candidate {
                arch,
                cap,
                block_size: size,
                min_blocks,
                paste,
                registers,
                spill_stores: compiled.total_spill_stores().unwrap_or(0),
                spill_loads: compiled.total_spill_loads().unwrap_or(0),
                stack: compiled.stack.unwrap_or(0),
                blocks_per_sm: fit.blocks,
                percent: fit.percent,
                best: false,
                also_hits: Vec::new(),
                timing: None,
                tweak: tweak.clone(),
            }
        };
        let mut rows = vec![row(&own, kernel.launch_bounds.and_then(|bounds| bounds.min_blocks), kernel)];
        let mut complaint = None;
        for ((tweak, (blocks, _)), result) in bounded.iter().chain(&flagged).zip(steps.iter().cycle()).zip(results) {
            let measured = match result {
                Ok(measured) => measured,
                Err(problem) => {
                    console::note(format!("the candidate for {blocks} blocks does not compile: {problem}"));
                    complaint = Some(problem);
                    continue;
                }
            };
            let twin = chosen.twin_in(&measured)?;
            if tweak.bounds.is_some() && twin.bound_threads() != Some(size) {
                bail!(
                    "the trial bounds did not reach `{}`; its definition at {file}:{line} is in a form that tune cannot rewrite",
                    kernel.name
                );
            }
            let changed = |other: &&&Kernel| {
                measured.report.kernels.iter().any(|now| now.symbol == other.symbol && figures(now) != figures(other))
            };
            let also_hits = neighbours
                .iter()
                .filter(|_| tweak.max_registers.is_some())
                .filter(changed)
                .map(|other| other.name.clone())
                .collect();
            rows.push(Candidate { also_hits, ..row(tweak, Some(*blocks), twin) });
        }
        complaint.filter(|_| rows.len() == 1).map_or(Ok(rows), Err)
    }
}
