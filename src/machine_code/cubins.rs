//! Finds the cubin that has a kernel: in the cache, in the file that it was read from, or by compiling it again.

use std::collections::HashMap;
use std::sync::Arc;

use nvocc_core::{Arch, Key, Measurement, Name, grouped};
use nvocc_engine::measure::cubins;
use nvocc_engine::parse::cubin;
use nvocc_engine::{Artifact, Blob, Cache, Judged, Keep, Kind, Linkage, Trial};

use super::subject::Subject;
use crate::context::Context;
use crate::inspect::choose::{narrowed, recompile};
use crate::{Result, origins};

pub const LINES: &str = "-lineinfo";

/// A kernel in a cubin.
#[derive(Clone)]
pub struct Found {
    pub cubin: Blob,
    pub arch: Arch,
    /// The kernel first.
    pub functions: Arc<[String]>,
}

impl Found {
    pub fn named(blob: &Blob, symbol: &str) -> Option<Self> {
        let cubin::Cubin { arch, functions, .. } = cubin::parse(&blob.bytes).ok()?;
        let functions = functions.into_iter().find(|functions| functions.first().is_some_and(|own| own == symbol))?;
        Some(Self { cubin: blob.clone(), arch, functions: functions.into() })
    }
}

/// Kernels by their digest, which several can share. Each has its unit, where that is known.
#[derive(Default)]
struct Index(HashMap<String, Vec<(Found, Option<String>)>>);

impl Index {
    fn add(&mut self, blob: &Blob, unit: Option<&String>) {
        let Ok(parsed) = cubin::parse(&blob.bytes) else { return };
        for (kernel, functions) in parsed.kernels.into_iter().zip(parsed.functions) {
            let Some(digest) = kernel.digest else { continue };
            let found = Found { cubin: blob.clone(), arch: parsed.arch, functions: functions.into() };
            self.0.entry(digest).or_default().push((found, unit.cloned()));
        }
    }

    fn add_artifacts(&mut self, artifacts: &[Artifact]) {
        artifacts.iter().filter(|own| own.kind == Kind::Cubin).for_each(|own| self.add(&own.blob, own.unit.as_ref()));
    }

    fn with_digest_of(&self, subject: &Subject<'_>) -> &[(Found, Option<String>)] {
        subject.figures.digest.as_ref().and_then(|digest| self.0.get(digest)).map_or(&[], Vec::as_slice)
    }

    /// Any kernel with the subject's code.
    fn alike(&self, subject: &Subject<'_>) -> Option<&Found> {
        self.with_digest_of(subject).first().map(|(found, _)| found)
    }

    /// The subject's own kernel, since another with the same code has other lines.
    fn itself(&self, subject: &Subject<'_>) -> Option<&Found> {
        let (_, kernel) = subject.home?;
        let signature = Name::of(&subject.figures.symbol).signature;
        let is_it = |(found, unit): &&(Found, Option<String>)| {
            unit.as_ref().is_none_or(|unit| *unit == kernel.id.unit)
                && Name::of(&found.functions[0]).signature == signature
        };
        self.with_digest_of(subject).iter().find(is_it).map(|(found, _)| found)
    }
}

/// One for each subject: a cubin with the same code.
pub fn find(context: &Context, cache: &Cache, subjects: &[Subject<'_>]) -> Result<Vec<Option<Found>>> {
    let mut index = Index::default();
    let missing = |index: &Index| Vec::from_iter(subjects.iter().filter(|own| index.alike(own).is_none()).copied());
    for subject in subjects {
        if index.alike(subject).is_none() {
            let key = subject.figures.digest.as_ref().and_then(|digest| cubins::find(cache, digest));
            key.and_then(|key| Blob::load(cache, key)).into_iter().for_each(|blob| index.add(&blob, None));
        }
    }
    add_inputs(context, &missing(&index), &context.common.flags, &mut index);
    compile(context, &missing(&index), Recompile::AsItIs, &mut index)?;
    Ok(subjects.iter().map(|own| index.alike(own).cloned()).collect())
}

/// One for each subject: a cubin of that very kernel with the same code, and with lines if it can have any.
pub fn find_with_lines(context: &Context, subjects: &[Subject<'_>]) -> Result<Vec<Option<Found>>> {
    let mut index = Index::default();
    let flags = [&context.common.flags[..], &[LINES.to_owned()]].concat();
    let missing = |index: &Index| Vec::from_iter(subjects.iter().filter(|own| index.itself(own).is_none()).copied());
    for way in [Recompile::AloneWithLines, Recompile::WithLines] {
        compile(context, &missing(&index), way, &mut index)?;
    }
    add_inputs(context, &missing(&index), &flags, &mut index);
    Ok(subjects.iter().map(|own| index.itself(own).cloned()).collect())
}

/// What the check kept, and what the files hold that it read as they are.
fn add_inputs(context: &Context, subjects: &[Subject<'_>], flags: &[String], index: &mut Index) {
    let homes = subjects.iter().filter_map(|own| own.home);
    for homes in grouped(homes, |(package, _)| std::ptr::from_ref(*package)) {
        let package = homes[0].0;
        index.add_artifacts(&package.outcome.artifacts);
        for (unit, path) in &package.outcome.read_as_they_are {
            if homes.iter().any(|(_, kernel)| kernel.id.unit == *unit) {
                index.add_artifacts(&origins::artifacts_in(context, &package.project, unit, path, flags));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Recompile {
    AsItIs,
    WithLines,
    /// With the other kernels of its file emptied, which is quicker and nearly always gives the same code.
    AloneWithLines,
}

/// A compile that fails adds nothing.
fn compile(context: &Context, subjects: &[Subject<'_>], way: Recompile, index: &mut Index) -> Result<()> {
    let job = |(package, kernel): (&Judged, &Measurement)| {
        (
            std::ptr::from_ref(package),
            Key::of(kernel.id.unit.as_bytes()).with_all(&kernel.provenance.settings),
            kernel.id.arch,
        )
    };
    let mut compiles = Vec::new();
    for group in grouped(subjects, |own| (own.home.map(job), own.trial.map(std::ptr::from_ref))) {
        let Some((package, kernel)) = group[0].home else { continue };
        let Some(mut plan) = package.plans.iter().find_map(|plan| narrowed(plan, kernel, false)) else { continue };
        let mut trial = group[0].trial.cloned();
        trial.iter().for_each(|trial| _ = trial.amend(&mut plan));
        if way == Recompile::AloneWithLines {
            let identifier = |subject: &Subject<'_>| Name::of(&subject.figures.symbol).identifier();
            let has_neighbours =
                package.evaluation.verdicts.iter().any(|other| {
                    other.kernel.id.unit == kernel.id.unit && other.kernel.definition != kernel.definition
                });
            if !has_neighbours
                || plan.linkage != Linkage::WholeProgram
                || group.iter().any(|own| identifier(own) != identifier(group[0]))
            {
                continue;
            }
            trial = Some(Trial { isolate: true, ..trial.unwrap_or_else(|| Trial::of(kernel)) });
        }
        if way != Recompile::AsItIs {
            plan.flags_mut().for_each(|flags| flags.nvcc.push(LINES.to_owned()));
        }
        compiles.push((plan, trial.filter(|trial| trial.bounds.is_some() || trial.isolate)));
    }
    if !compiles.is_empty() {
        recompile(context, &compiles, Keep::Cubins)?
            .iter()
            .flatten()
            .for_each(|outcome| index.add_artifacts(&outcome.artifacts));
    }
    Ok(())
}
