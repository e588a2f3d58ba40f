//! Finds the one kernel that a name means, and compiles its unit again.

use std::collections::BTreeMap;

use crate::cli::Inputs;
use crate::engine::measure::tweak::Tweak;
use crate::engine::measure::{Keep, Measured, Request};
use crate::engine::names::{Name, Pattern};
use crate::engine::plan::{Linkage, Plan};
use crate::engine::report::Kernel;
use crate::engine::text;
use crate::gather::Gatherer;
use crate::{Result, bail, console, error};

const MAX_LISTED: usize = 12;

/// A judged kernel on one architecture.
pub struct Chosen {
    pub subject: usize,
    pub kernel: Kernel,
    /// The least that must be compiled to get it; `None` if it did not come from a source.
    pub plan: Option<Plan>,
}

impl Chosen {
    /// The same kernel in another compile, where its symbol may hold another list of architectures.
    pub fn twin_in<'a>(&self, measured: &'a Measured) -> Result<&'a Kernel> {
        let (own, signature) = (&self.kernel, Name::of(&self.kernel.symbol).signature);
        let kernels = || measured.report.kernels.iter().filter(|kernel| kernel.unit == own.unit);
        let twin = kernels()
            .find(|kernel| kernel.symbol == own.symbol)
            .or_else(|| kernels().find(|kernel| Name::of(&kernel.symbol).signature == signature));
        twin.ok_or_else(|| error!("`{}` is missing from the new compile", own.name))
    }
}

fn narrowed(plan: &Plan, kernel: &Kernel) -> Option<Plan> {
    let mut plan = plan.clone();
    plan.units.iter_mut().for_each(|unit| unit.variants.retain(|(arch, _)| Some(*arch) == kernel.arch));
    plan.units.retain(|unit| {
        !unit.variants.is_empty() && (plan.linkage != Linkage::WholeProgram || unit.source == kernel.unit)
    });
    plan.units.iter().any(|unit| unit.source == kernel.unit).then_some(plan)
}

impl Gatherer<'_> {
    /// One for each architecture, in rising order; never none.
    pub fn choose(&mut self, wanted: &str, inputs: &Inputs) -> Result<Vec<Chosen>> {
        self.gather(inputs, None)?;
        self.judge()?;
        let pattern = Pattern::new(wanted);
        let all = || {
            self.subjects
                .iter()
                .enumerate()
                .flat_map(|(index, subject)| subject.report.kernels.iter().map(move |kernel| (index, kernel)))
        };
        let mut groups: BTreeMap<(usize, &str, String), Vec<&Kernel>> = BTreeMap::new();
        for (index, kernel) in all() {
            let name = Name::of(&kernel.symbol);
            if name.matches(&pattern) {
                groups.entry((index, &kernel.unit, name.signature)).or_default().push(kernel);
            }
        }
        let failures: Vec<_> = self.subjects.iter().flat_map(|subject| &subject.report.failures).collect();
        if groups.len() > 1 {
            let listed = groups
                .keys()
                .take(MAX_LISTED)
                .map(|(_, unit, signature)| format!("\n  {} in {unit}", text::shorten(signature, 200)));
            bail!(
                "`{wanted}` matches {} kernels; name one in full, or add its file:{}",
                groups.len(),
                listed.collect::<String>()
            );
        }
        let Some(((subject, ..), mut kernels)) = groups.pop_first() else {
            if !failures.is_empty() {
                bail!("{}", text::join(failures, "\n"));
            }
            let mut near = text::near_matches(wanted.trim_matches('*'), all().map(|(_, kernel)| kernel.name.as_str()));
            let lead = if near.is_empty() { "the kernels are" } else { "the nearest are" };
            if near.is_empty() {
                near = all()
                    .map(|(_, kernel)| kernel.name.as_str())
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .collect();
            }
            if near.is_empty() {
                bail!(
                    "no kernel was found at all; name a .cu file after the kernel, or run this in a package that has some"
                );
            }
            let listed: String =
                near.iter().take(MAX_LISTED).map(|name| format!("\n  {}", text::shorten(name, 200))).collect();
            bail!(
                "no kernel matches `{wanted}`; {lead}:{listed}{}",
                if near.len() > MAX_LISTED { "\n  ..." } else { "" }
            );
        };
        failures.iter().for_each(console::note);
        kernels.sort_by_key(|kernel| kernel.arch);
        let chosen = |kernel: &Kernel| Chosen {
            subject,
            plan: self.subjects[subject].plans.iter().find_map(|plan| narrowed(plan, kernel)),
            kernel: kernel.clone(),
        };
        Ok(kernels.into_iter().map(chosen).collect())
    }

    /// Runs all the compiles side by side. Each gives its result or the compiler's complaint.
    pub fn recompile(&self, trials: &[(Plan, Option<Tweak>)], keep: Keep) -> Result<Vec<Result<Measured>>> {
        let requests: Vec<Request<'_>> =
            trials.iter().map(|(plan, tweak)| Request { plan, keep, tweak: tweak.as_ref() }).collect();
        let bar = console::progress(trials.iter().map(|(plan, _)| plan.jobs().count()).sum());
        let results = self.session()?.measure(&requests, &|_| bar.inc(1));
        bar.finish_and_clear();
        let checked = |measured: Measured| {
            measured.report.failures.first().map(|failure| error!("{}", failure.message)).map_or(Ok(measured), Err)
        };
        Ok(results.into_iter().map(checked).collect())
    }
}
