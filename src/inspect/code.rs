//! What a kernel is compiled from, and how a trial changes it. The user's files are never written.

use std::path::Path;

use nvocc_core::text::line_at;
use nvocc_engine::artifact::GivenPtx;
use nvocc_engine::parse::ptx::{self, Entry};
use nvocc_engine::{Blob, Keep, Linkage, Outcome, Plan, Trial, parallel_map};

use super::candidate::cap_label;
use super::choose::{Chosen, recompile};
use crate::context::Context;
use crate::read::{self, Content};
use crate::{Result, bail, error};

pub enum Code<'a> {
    Source(&'a Plan),
    Ptx(Box<Module<'a>>),
}

/// PTX that something else made.
pub struct Module<'a> {
    blob: Blob,
    entry: Entry,
    root: &'a Path,
    /// For nvcc.
    flags: &'a [String],
}

impl<'a> Code<'a> {
    pub fn of(chosen: &'a Chosen<'a>, flags: &'a [String]) -> Result<Self> {
        let (kernel, root) = (&chosen.verdict.kernel, &chosen.part.project.package.dir);
        if let Some(plan) = &chosen.plan {
            return Ok(Self::Source(plan));
        }
        let path = root.join(&kernel.id.unit);
        let content = if path.is_file() { read::open(&path, false)? } else { Content::Other };
        let Content::Ptx(blob) = content else {
            let unit = &kernel.id.unit;
            bail!("tune compiles the kernel again, so it needs a file with its source or PTX; {unit} is not one");
        };
        let entry = ptx::parse(&blob.bytes)?.entries.into_iter().find(|entry| entry.symbol == kernel.figures.symbol);
        let entry = entry.ok_or_else(|| error!("`{}` is no longer in {}", kernel.shown(), kernel.id.unit))?;
        Ok(Self::Ptx(Box::new(Module { blob, entry, root, flags })))
    }

    /// Whether emptying its other kernels is possible. ptxas alone skips unchanged kernels anyway.
    pub fn can_isolate(&self) -> bool {
        matches!(self, Self::Source(plan) if plan.linkage == Linkage::WholeProgram)
    }

    /// The text that gives a trial's cap.
    pub fn paste(&self, trial: &Trial) -> String {
        trial.bounds.map_or_else(|| cap_label(trial), |bounds| self.bounds(bounds))
    }

    fn bounds(&self, (threads, blocks): (u32, u32)) -> String {
        match self {
            Self::Source(_) => format!("__launch_bounds__({threads}, {blocks})"),
            Self::Ptx(module) if module.requires_threads() => format!(".minnctapersm {blocks}"),
            Self::Ptx(_) => format!(".maxntid {threads} .minnctapersm {blocks}"),
        }
    }

    /// Side by side. Each gives its result or the compiler's complaint.
    pub fn compile(&self, context: &Context, trials: &[Trial]) -> Result<Vec<Result<Outcome>>> {
        match self {
            Self::Source(plan) => compile_plan(context, plan, trials),
            Self::Ptx(module) => {
                let session = context.session()?;
                Ok(parallel_map(trials, session.threads(), |trial| {
                    let blob = module.with(trial.bounds.map(|bounds| self.bounds(bounds)));
                    let mut flags = module.flags.to_vec();
                    flags.extend(trial.max_registers.map(|most| format!("-maxrregcount={most}")));
                    let (package, root) = (trial.package.as_deref(), module.root);
                    let given = GivenPtx { blob: &blob, package, unit: &trial.unit, root };
                    given.measure(session, trial.arch.as_slice(), &flags, Keep::Nothing)
                }))
            }
        }
    }
}

fn compile_plan(context: &Context, plan: &Plan, trials: &[Trial]) -> Result<Vec<Result<Outcome>>> {
    let mut amended = Vec::new();
    for trial in trials {
        let mut plan = plan.clone();
        trial.amend(&mut plan);
        let edits_text = trial.bounds.is_some() || trial.isolate;
        amended.push((plan, edits_text.then(|| trial.clone())));
    }
    recompile(context, &amended, Keep::Nothing)
}

impl Module<'_> {
    /// `.reqntid` stays, and rules out `.maxntid`.
    fn requires_threads(&self) -> bool {
        self.entry.bounds.is_some_and(|bounds| bounds.required_threads.is_some())
    }

    /// The line of the kernel's opening brace, before which its directives stand.
    pub fn brace_line(&self) -> u32 {
        line_at(&self.blob.bytes, self.entry.body_start)
    }

    pub fn has_caps(&self) -> bool {
        !self.entry.caps.is_empty()
    }

    fn with(&self, directives: Option<String>) -> Blob {
        let Some(directives) = directives else { return self.blob.clone() };
        let mut text = self.blob.bytes.to_vec();
        for range in &self.entry.caps {
            text[range.clone()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        let brace = self.entry.body_start;
        text.splice(brace..brace, format!(" {directives} ").into_bytes());
        Blob::new(text)
    }
}
