//! Compiles a kernel with each choice of macros, and at each occupancy step.

use std::collections::BTreeSet;
use std::path::PathBuf;

use nvocc_core::model::Launch;
use nvocc_core::{
    Device, Evaluation, Hardware, LaunchFrom, Location, Measurement, Obstacle, Subject, Verdict, evaluate,
};
use nvocc_engine::{Outcome, Plan, Trial};

use super::bounds::{self, Attempt};
use super::candidate::{Candidate, Refused, defines_of, label};
use super::choose::{Chosen, twin};
use super::code::Code;
use super::combination::{Combination, is_namesake, resources};
use super::macros;
use super::overlay::Overlay;
use crate::cli::Tune;
use crate::context::Context;
use crate::{Error, Result, bail, error};

#[derive(Default)]
pub struct Sweep {
    /// The kernel as it is, and then each candidate that compiles.
    pub rows: Vec<Candidate>,
    pub refused: Vec<Refused>,
    /// The sources and headers that were read, without those of the toolkit and the system.
    pub sources: BTreeSet<PathBuf>,
    /// Each swept macro that a source defines outright, and where.
    pub replaced: Vec<(String, Location)>,
}

/// No cap helps a block or a grid that is too large in itself.
fn within_extents<'a>(verdict: &'a Verdict, hardware: &Hardware) -> Result<&'a Verdict> {
    let Some(model) = verdict.model(hardware) else { return Ok(verdict) };
    let most = model.limits.max_block_size;
    if let Some(threads) = verdict.kernel.figures.bound_threads().filter(|threads| *threads > most) {
        bail!("its launch bounds are for {threads} threads, and a block can have only {most}");
    }
    for launch in &verdict.kernel.launches {
        let asked = Launch { block: launch.least_block(), grid: launch.least_grid(None), ..Launch::default() };
        for obstacle in model.obstacles(&asked, Device::Unknown) {
            if matches!(obstacle, Obstacle::BlockExtent { .. } | Obstacle::GridExtent { .. }) {
                bail!("it cannot launch: {obstacle}");
            }
        }
    }
    Ok(verdict)
}

struct Sweeper<'a> {
    context: &'a Context,
    chosen: &'a Chosen<'a>,
    options: &'a Tune,
    sweep: Sweep,
}

pub fn sweep<'a>(context: &'a Context, chosen: &'a Chosen<'a>, code: &'a Code<'a>, options: &'a Tune) -> Result<Sweep> {
    let hardware = &chosen.part.project.config.hardware;
    let own = Combination::new(context, hardware, (&chosen.part.evaluation, chosen.verdict), Vec::new())?;
    let mut sweeper = Sweeper { context, chosen, options, sweep: Sweep::default() };
    sweeper.check_bounds_can_be_set(code, &own)?;
    sweeper.sweep.rows.push(own.row(&own.trial, String::new(), own.figures()));
    if options.defines.is_empty() {
        sweeper.try_caps(code, &[own])?;
    } else {
        sweeper.try_macros(&own)?;
    }
    let mut sweep = sweeper.sweep;
    if let ([_], Some(first)) = (&sweep.rows[..], sweep.refused.first()) {
        let hint = "\n--define sweeps macros. A constant or a template parameter must take its value from a macro of another name. \
                    The macro is defined before CUDA's headers, so a name that they use, such as T, must change too.";
        let hint = if first.message.contains("expected an identifier") { hint } else { "" };
        bail!("no candidate compiles. With {}: {}{hint}", first.label, first.message);
    }
    // Each combination is followed by its caps.
    let order: Vec<Vec<String>> = sweep.rows.iter().map(|row| row.trial.defines.clone()).collect();
    sweep.rows.sort_by_cached_key(|row| order.iter().position(|defines| *defines == row.trial.defines));
    Ok(sweep)
}

impl<'a> Sweeper<'a> {
    fn check_bounds_can_be_set(&self, code: &Code<'_>, own: &Combination<'_>) -> Result<()> {
        let (name, definition) = (own.verdict.kernel.shown(), &own.verdict.kernel.definition);
        if self.options.no_bounds {
            return Ok(());
        }
        if self.options.defines.is_empty() && own.steps().is_empty() {
            let threads = own.bound_threads();
            bail!("no register cap lets `{name}` launch {threads} threads; use a smaller block or less shared memory");
        }
        match (code, definition) {
            (Code::Source(_), None) => bail!("the compiler does not say where `{name}` is defined; tune its PTX"),
            (Code::Source(_), Some(place)) if own.figures().required_threads().is_some() => bail!(
                "`{name}` requires one block size, which ptxas cannot combine with __launch_bounds__; \
                 remove __block_size__ at {place} while you tune it"
            ),
            _ => Ok(()),
        }
    }

    fn refuse(&mut self, trial: &Trial, paste: String, problem: &Error) {
        let (arch, message) = (trial.arch, first_error(&problem.to_string()));
        self.sweep.refused.push(Refused { arch, defines: defines_of(trial), paste, message, label: label(trial) });
    }

    /// The combinations compile the whole file with its host code, since a macro can also change the launch and the
    /// other kernels.
    fn try_macros(&mut self, own: &Combination<'_>) -> Result<()> {
        let (Some(mut whole), Some(mut device)) = (self.chosen.plan_with_launches(), self.chosen.plan.clone()) else {
            bail!("--define needs the kernel's source, and {} is PTX", own.trial.unit);
        };
        let as_it_is = Code::Source(&whole).compile(self.context, std::slice::from_ref(&own.trial))?.remove(0)?;
        let mut read = as_it_is.files_read(|_| true);
        read.insert(whole.root.join(&own.trial.unit));
        macros::check_mentioned(&self.options.defines, &read)?;
        self.sweep.sources = own_sources(&as_it_is);

        let needed = self.sweep.sources.iter().chain(&as_it_is.depends_on).cloned().collect();
        let overlay = Overlay::of(&self.options.defines, &needed, &whole.root)?;
        if let Some(overlay) = &overlay {
            if let Some((name, place)) = overlay.replaced.first().filter(|_| self.options.bench.is_some()) {
                bail!("--bench builds your own files, and {}", macros::overridden(name, &place.to_string()));
            }
            overlay.apply(&mut whole)?;
            overlay.apply(&mut device)?;
        }
        let compiled = self.compile_combinations(&whole, own)?;
        let combinations = self.add_combinations(own, &as_it_is.survey.kernels, &compiled);
        self.try_caps(&Code::Source(&device), &combinations)?;
        if let Some(overlay) = overlay {
            self.sweep.refused.iter_mut().for_each(|refused| refused.message = overlay.restore(&refused.message));
            self.sweep.replaced = overlay.replaced;
        }
        Ok(())
    }

    fn compile_combinations(&mut self, plan: &Plan, own: &Combination<'_>) -> Result<Vec<(Trial, Evaluation)>> {
        let combinations = macros::combinations(&self.options.defines)?;
        let trials: Vec<Trial> =
            combinations.into_iter().map(|defines| Trial { defines, ..own.trial.clone() }).collect();
        let (project, mut subjects, mut compiled) = (&self.chosen.part.project, Vec::new(), Vec::new());
        for (trial, outcome) in trials.iter().zip(Code::Source(plan).compile(self.context, &trials)?) {
            match outcome {
                Ok(measured) => {
                    macros::check_not_overridden(&self.options.defines, &measured.warnings)?;
                    let mut survey = measured.survey;
                    keep_recorded_launches(own.verdict, &mut survey.kernels);
                    subjects.push(Subject::alone(survey, project.root()));
                    compiled.push(trial.clone());
                }
                Err(problem) => self.refuse(trial, String::new(), &problem),
            }
        }
        let evaluations = evaluate(&project.config, subjects, self.context.options());
        Ok(compiled.into_iter().zip(evaluations).collect())
    }

    /// Adds the row of each combination that has the kernel.
    fn add_combinations<'b>(
        &mut self,
        own: &Combination<'_>,
        before: &[Measurement],
        compiled: &'b [(Trial, Evaluation)],
    ) -> Vec<Combination<'b>>
    where
        'a: 'b,
    {
        let hardware = &self.chosen.part.project.config.hardware;
        let mut combinations = Vec::new();
        for (trial, evaluation) in compiled {
            let verdict =
                successor(&own.verdict.kernel, before, evaluation).and_then(|own| within_extents(own, hardware));
            let combine =
                |verdict| Combination::new(self.context, hardware, (evaluation, verdict), trial.defines.clone());
            match verdict.and_then(combine) {
                Ok(combination) => {
                    let row = combination.row(&combination.trial, String::new(), combination.figures());
                    let also_hits = changed(&own.neighbours, combination.neighbours.iter().copied());
                    self.sweep.rows.push(Candidate { also_hits, ..row });
                    combinations.push(combination);
                }
                Err(problem) => self.refuse(trial, String::new(), &problem),
            }
        }
        combinations
    }

    fn try_caps(&mut self, code: &Code<'_>, combinations: &[Combination<'_>]) -> Result<()> {
        let (mut bounded, mut flagged) = (Vec::new(), Vec::new());
        for (index, combination) in combinations.iter().enumerate() {
            for (blocks, cap) in combination.steps() {
                if !self.options.defines.is_empty() && !combination.may_gain_from(cap) {
                    continue;
                }
                let attempt = |trial| Attempt { combination: index, blocks, trial };
                if !self.options.no_bounds {
                    let bounds = Some((combination.bound_threads(), blocks));
                    bounded.push(attempt(Trial { bounds, ..combination.trial.clone() }));
                }
                if self.options.maxrregcount {
                    flagged.push(attempt(Trial { max_registers: Some(cap), ..combination.trial.clone() }));
                }
            }
            // A command that is timed would still launch its own block.
            if self.options.defines.is_empty() && self.options.bench.is_none() {
                for (threads, blocks) in combination.smaller_bounds() {
                    let trial = Trial { bounds: Some((threads, blocks)), ..combination.trial.clone() };
                    bounded.push(Attempt { combination: index, blocks, trial });
                }
            }
        }
        let mut outcomes = bounds::compile(self.context, code, combinations, &mut bounded)?;
        let trials: Vec<Trial> = flagged.iter().map(|attempt| attempt.trial.clone()).collect();
        outcomes.extend(code.compile(self.context, &trials)?);
        for (Attempt { combination, blocks, trial }, outcome) in bounded.iter().chain(&flagged).zip(outcomes) {
            let combination = &combinations[*combination];
            let measured = match outcome {
                Ok(measured) => measured,
                Err(problem) => {
                    self.refuse(trial, code.paste(trial), &problem);
                    continue;
                }
            };
            if self.sweep.sources.is_empty() {
                self.sweep.sources = own_sources(&measured);
            }
            let mut row = combination.row(trial, code.paste(trial), twin(&combination.verdict.kernel, &measured)?);
            row.min_blocks = Some(*blocks);
            if trial.max_registers.is_some() {
                row.also_hits = changed(&combination.neighbours, &measured.survey.kernels);
            }
            self.sweep.rows.push(row);
        }
        Ok(())
    }
}

fn own_sources(measured: &Outcome) -> BTreeSet<PathBuf> {
    let mut read = measured.files_read(|_| true);
    read.retain(|path| !measured.system_dirs.iter().any(|dir| path.starts_with(dir)));
    read
}

/// A recorded launch is of the present macros, so it stands in only where the host code shows none.
fn keep_recorded_launches(own: &Verdict, compiled: &mut [Measurement]) {
    let recorded = own.kernel.launches.iter().filter(|launch| launch.from == LaunchFrom::Recorded);
    for kernel in compiled.iter_mut().filter(|kernel| is_namesake(&own.kernel, kernel)) {
        if kernel.launches.iter().all(|launch| launch.block.is_none()) {
            kernel.launches.extend(recorded.clone().cloned());
        }
    }
}

/// The kernel under other macros, which can be among its template arguments or its parameters' types. `before` are
/// the kernels of its compile as it is.
fn successor<'e>(kernel: &Measurement, before: &[Measurement], evaluation: &'e Evaluation) -> Result<&'e Verdict> {
    let is_sibling = |other: &Measurement| other.id.unit == kernel.id.unit && is_namesake(kernel, other);
    let old: Vec<&String> = before.iter().filter(|other| is_sibling(other)).map(|old| &old.id.signature).collect();
    let siblings: Vec<&Verdict> = evaluation.verdicts.iter().filter(|other| is_sibling(&other.kernel)).collect();
    let new: Vec<&Verdict> =
        siblings.iter().copied().filter(|other| !old.contains(&&other.kernel.id.signature)).collect();
    // With `k<N>` and `k<2 * N>`, one can take the other's name. They keep the order of their instantiation.
    if let Some(index) = old.iter().position(|signature| **signature == kernel.id.signature)
        && !new.is_empty()
        && siblings.len() == old.len()
    {
        return Ok(siblings[index]);
    }
    let is_same = |other: &&Verdict| {
        (&other.kernel.id.unit, &other.kernel.id.signature) == (&kernel.id.unit, &kernel.id.signature)
    };
    match (evaluation.verdicts.iter().find(is_same), &new[..]) {
        (Some(same), _) => Ok(same),
        (None, [only]) => Ok(only),
        (None, []) => Err(error!("the file then has no `{}`, nor a new instance in its place", kernel.shown())),
        (None, _) => Err(error!("any of {} new instances could stand for `{}`", new.len(), kernel.shown())),
    }
}

/// The names of those of `before` that have other figures `after`.
fn changed<'m>(before: &[&Measurement], after: impl IntoIterator<Item = &'m Measurement>) -> Vec<String> {
    let after: Vec<&Measurement> = after.into_iter().collect();
    let has_moved = |old: &&Measurement| {
        let new = after.iter().find(|new| (&new.id.unit, &new.id.signature) == (&old.id.unit, &old.id.signature));
        new.is_none_or(|new| resources(&new.figures) != resources(&old.figures))
    };
    before.iter().copied().filter(has_moved).map(|old| old.name.clone()).collect()
}

/// A macro in the wrong place can draw a hundred errors.
fn first_error(message: &str) -> String {
    let line = message.lines().find(|line| line.contains("error") || line.contains("fatal"));
    line.or(message.lines().next()).unwrap_or_default().trim().to_owned()
}
