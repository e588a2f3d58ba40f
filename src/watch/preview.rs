//! A first look at the kernels that a save has edited, compiled with their neighbours emptied.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use nvocc_core::{Arch, Compiler, Key, Measurement, Name, extend_unique};
use nvocc_engine::measure::Draft;
use nvocc_engine::parse::definitions::isolate;
use nvocc_engine::{Judged, Linkage, Plan, parallel_map};

use super::outline::Outline;
use crate::Result;
use crate::context::Context;
use crate::origins::Work;

/// Raise it when an [`Outline`] is made in another way.
const OUTLINE_FORMAT: &str = "outline 2";
/// With fewer compilers side by side, a look at most of a file's kernels would only delay the whole file.
const ENOUGH_LANES: usize = 4;

/// A unit's path, its architecture, and which of its compiles for that architecture.
type JobName = (PathBuf, Arch, usize);

/// One unit on one architecture, as this save left it.
pub struct Saved<'a> {
    name: JobName,
    /// Its index among the work's packages.
    package: usize,
    settings: Key,
    pub draft: Draft<'a, Outline>,
}

/// A unit, and the identifiers of some of its kernels.
type Edit<'a> = (&'a Saved<'a>, Vec<&'a str>);

/// By unit: the include folders of the last check, which can be more than were planned. It looks for missing headers.
#[derive(Default, PartialEq)]
pub struct Includes(HashMap<PathBuf, Vec<String>>);

impl Includes {
    /// Those that `measured` has beyond `planned`.
    pub fn added(planned: &[(usize, Plan)], measured: &[Judged]) -> Self {
        let mut added: HashMap<PathBuf, Vec<String>> = HashMap::new();
        for ((_, before), after) in planned.iter().zip(measured.iter().flat_map(|judged| &judged.plans)) {
            for (old, new) in before.units.iter().zip(&after.units) {
                for ((_, old_flags), (_, new_flags)) in old.builds.iter().zip(&new.builds) {
                    for dir in new_flags.includes.iter().skip(old_flags.includes.len()) {
                        extend_unique(added.entry(after.root.join(&new.source)).or_default(), [dir.clone()]);
                    }
                }
            }
        }
        Self(added)
    }

    pub fn apply(&self, plans: &[(usize, Plan)]) -> Vec<(usize, Plan)> {
        let mut plans = plans.to_vec();
        for (_, plan) in &mut plans {
            for unit in &mut plan.units {
                let dirs = self.0.get(&plan.root.join(&unit.source)).cloned().unwrap_or_default();
                unit.builds.iter_mut().for_each(|(_, flags)| extend_unique(&mut flags.includes, dirs.clone()));
            }
        }
        plans
    }
}

/// Each with the index of its package.
pub fn plans(work: &Work) -> Vec<(usize, Plan)> {
    let packages = work.packages.iter().enumerate();
    packages.flat_map(|(index, package)| package.plans.iter().map(move |plan| (index, plan.clone()))).collect()
}

/// Reads every unit that can have a first look. One that cannot be preprocessed is left to the check, which says why.
pub fn read_units<'a>(context: &'a Context, plans: &'a [(usize, Plan)]) -> Result<Vec<Saved<'a>>> {
    let (mut jobs, mut repeats) = (Vec::new(), HashMap::new());
    // Linked code has no figures without the files that it calls into.
    for (package, plan) in plans.iter().filter(|(_, plan)| plan.linkage == Linkage::WholeProgram) {
        for unit in plan.units.iter().filter(|unit| unit.embedded.is_none() && unit.is_repeatable()) {
            for (build, (arch, flags)) in unit.builds.iter().enumerate() {
                let path = plan.root.join(&unit.source);
                let repeat = repeats.entry((path.clone(), *arch)).and_modify(|count| *count += 1).or_insert(0);
                if flags.compiler == Compiler::Nvcc {
                    jobs.push(((path, *arch, *repeat), *package, (plan, unit, build)));
                }
            }
        }
    }
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let session = context.session()?;
    let saved = parallel_map(&jobs, session.threads(), |(name, package, job)| {
        let draft = Draft::new(session, *job, Key::new(OUTLINE_FORMAT), Outline::of).ok()?;
        Some(Saved { name: name.clone(), package: *package, settings: draft.settings().ok()?, draft })
    });
    Ok(saved.into_iter().flatten().collect())
}

/// The code that the figures on the screen belong to.
#[derive(Default)]
pub struct Shown(HashMap<JobName, (Key, Outline)>);

impl Shown {
    pub fn of(units: &[Saved<'_>]) -> Self {
        Self(units.iter().map(|unit| (unit.name.clone(), (unit.settings, unit.draft.reading.clone()))).collect())
    }

    /// A unit's next edit then gets a first look, even if its first check has not ended.
    pub fn add_new_units(&mut self, newer: &Self) {
        for (name, code) in &newer.0 {
            self.0.entry(name.clone()).or_insert_with(|| code.clone());
        }
    }

    /// Takes over the newer code, but not of the units that have `failed`.
    pub fn update(&mut self, newer: &Self, failed: &HashSet<PathBuf>) {
        for (name, code) in newer.0.iter().filter(|((path, ..), _)| !failed.contains(path)) {
            self.0.insert(name.clone(), code.clone());
        }
    }

    /// `None` for a unit that is new.
    fn edited<'a>(&self, unit: &'a Saved<'_>) -> Option<Vec<&'a str>> {
        let (settings, outline) = self.0.get(&unit.name)?;
        let nothing = Outline::default();
        Some(unit.draft.reading.edited_since(if *settings == unit.settings { outline } else { &nothing }))
    }
}

/// The edited kernels, each with the index of its package. There are none where a first look would not pay, or where the
/// code does not compile. `selects` is asked about identifiers.
pub fn first_look(
    context: &Context,
    units: &[Saved<'_>],
    shown: &Shown,
    selects: Option<impl Fn(&str) -> bool>,
) -> Result<Vec<(usize, Measurement)>> {
    let mut edits: Vec<Edit<'_>> = Vec::new();
    for unit in units {
        let everything = || unit.draft.reading.edited_since(&Outline::default());
        let mut edited = shown.edited(unit).or_else(|| selects.as_ref().map(|_| everything())).unwrap_or_default();
        edited.retain(|identifier| selects.as_ref().is_none_or(|selects| selects(identifier)));
        if !edited.is_empty() && !unit.draft.is_translated() {
            edits.push((unit, edited));
        }
    }
    if edits.is_empty() {
        return Ok(Vec::new());
    }
    let session = context.session()?;
    let compiles = share_out(&edits, session.jobs());
    let outcomes = parallel_map(&compiles, session.threads(), |(unit, kept)| {
        let mut kernels = unit.draft.measure(|text| isolate(text, kept))?;
        kernels.retain(|kernel| kept.contains(&Name::of(&kernel.figures.symbol).identifier().as_str()));
        Ok(kernels.into_iter().map(|kernel| (unit.package, kernel)).collect::<Vec<_>>())
    });
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>().unwrap_or_default().concat())
}

/// One compile for each job slot, as far as there are kernels for them.
fn share_out<'a>(edits: &[Edit<'a>], slots: usize) -> Vec<Edit<'a>> {
    let mut compiles = Vec::new();
    for (unit, edited) in edits {
        let lanes = (slots / edits.len()).clamp(1, edited.len());
        if edited.len() * 2 <= unit.draft.reading.0.len() || lanes >= ENOUGH_LANES {
            compiles.extend((0..lanes).map(|lane| (*unit, edited.iter().copied().skip(lane).step_by(lanes).collect())));
        }
    }
    compiles
}
