//! Finds the one kernel that a name means, and compiles its unit again.

use std::collections::BTreeMap;

use nvocc_core::{Figures, Identity, LaunchFrom, Measurement, Pattern, Spellings, Verdict, text};
use nvocc_engine::check::shorthands;
use nvocc_engine::{Judged, Keep, Linkage, Outcome, Plan, Request, Trial};

use crate::context::Context;
use crate::{Result, bail, console, error, selection};

/// A judged kernel on one architecture.
pub struct Chosen<'a> {
    pub part: &'a Judged,
    pub verdict: &'a Verdict,
    /// The least that must be compiled to get it; `None` if it did not come from a source.
    pub plan: Option<Plan>,
}

impl Chosen<'_> {
    /// Its plan, with the host code that launches it.
    pub fn plan_with_launches(&self) -> Option<Plan> {
        self.part.plans.iter().find_map(|plan| narrowed(plan, &self.verdict.kernel, true))
    }
}

/// The same kernel in another compile, where its symbol may hold another list of architectures.
pub fn twin<'m>(own: &Measurement, measured: &'m Outcome) -> Result<&'m Figures> {
    let is_twin = |other: &&Measurement| (&other.id.unit, &other.id.signature) == (&own.id.unit, &own.id.signature);
    let twin = measured.survey.kernels.iter().find(is_twin);
    twin.map(|twin| &twin.figures).ok_or_else(|| error!("`{}` is missing from the new compile", own.name))
}

pub fn narrowed(whole: &Plan, kernel: &Measurement, with_launches: bool) -> Option<Plan> {
    if !whole.made(kernel) || !whole.units.iter().all(|unit| unit.is_repeatable()) {
        return None;
    }
    let sites = kernel.launches.iter().filter(|launch| launch.from == LaunchFrom::Site);
    let launchers: Vec<&str> = sites.filter_map(|launch| launch.file.as_deref()).filter(|_| with_launches).collect();
    let mut plan = Plan { kept_link: None, ..whole.clone() };
    plan.units.retain_mut(|unit| {
        let (is_own, launches) = (unit.source == kernel.id.unit, launchers.contains(&unit.source.as_str()));
        unit.builds.retain(|(arch, flags)| {
            Some(*arch) == kernel.id.arch && (!is_own || whole.settings(flags) == kernel.provenance.settings)
        });
        unit.kept = None;
        unit.finds_launches &= launches || is_own && !launchers.is_empty();
        !unit.builds.is_empty() && (is_own || launches || whole.linkage != Linkage::WholeProgram)
    });
    Some(plan)
}

/// One for each architecture, in rising order; never none.
pub fn choose<'a>(judged: &'a [Judged], wanted: &str) -> Result<Vec<Chosen<'a>>> {
    let pattern = Pattern::new(wanted);
    let mut matches: BTreeMap<Identity, Vec<Chosen<'a>>> = BTreeMap::new();
    for part in judged {
        let shorthands =
            shorthands::of(part.evaluation.verdicts.iter().map(|verdict| &verdict.kernel), part.project.root());
        for verdict in &part.evaluation.verdicts {
            let Measurement { id, name, label, figures, .. } = &verdict.kernel;
            let with_variant =
                |name| id.variant.as_ref().is_some_and(|variant| wanted == format!("{name} [{variant}]"));
            if pattern.matches(&Spellings::with(&figures.symbol, label.as_deref(), &shorthands))
                || label.iter().chain([name]).any(with_variant)
            {
                let plan = part.plans.iter().find_map(|plan| narrowed(plan, &verdict.kernel, false));
                matches.entry(Identity { arch: None, ..id.clone() }).or_default().push(Chosen { part, verdict, plan });
            }
        }
    }
    if matches.len() > 1 {
        let line = |chosen: &Vec<Chosen<'_>>| {
            let kernel = &chosen[0].verdict.kernel;
            let signature = kernel.id.signature.replacen(&kernel.name, kernel.shown(), 1);
            format!("{} in {}", text::shorten(&signature, 200), kernel.id.place())
        };
        let listed = selection::listed(matches.values().map(line));
        let has_variants = matches.keys().any(|id| id.variant.is_some());
        let variant = if has_variants { ", or its variant as in 'NAME [VARIANT]'" } else { "" };
        bail!("`{wanted}` matches {} kernels; name one in full, or add its file{variant}:{listed}", matches.len());
    }
    let failures: Vec<_> = judged.iter().flat_map(|part| &part.evaluation.failures).collect();
    let Some((_, mut chosen)) = matches.pop_first() else {
        if !failures.is_empty() {
            bail!("{}", text::join(&failures, "\n"));
        }
        let verdicts = judged.iter().flat_map(|part| &part.evaluation.verdicts);
        bail!("{}", selection::no_match(&[wanted], verdicts.map(|verdict| verdict.kernel.shown())));
    };
    failures.iter().for_each(console::note);
    chosen.sort_by_key(|own| own.verdict.kernel.id.arch);
    Ok(chosen)
}

/// Runs all the compiles side by side. Each gives its result or the compiler's complaint.
pub fn recompile(context: &Context, trials: &[(Plan, Option<Trial>)], keep: Keep) -> Result<Vec<Result<Outcome>>> {
    let requests: Vec<Request<'_>> =
        trials.iter().map(|(plan, trial)| Request { plan, keep, trial: trial.as_ref() }).collect();
    let checked = |measured: Outcome| match measured.survey.failures.first() {
        Some(failure) => Err(error!("{}", failure.message)),
        None => Ok(measured),
    };
    Ok(context.compile(&requests)?.into_iter().map(checked).collect())
}
