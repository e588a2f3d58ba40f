//! Applies a baseline: excuses what it records, and reports what got worse or went missing.

use std::collections::BTreeSet;

use super::limits::raise_doubt;
use super::{Options, wording};
use crate::baseline::{Baseline, Comparison, Pair};
use crate::config::Config;
use crate::kernel::{Launch, LaunchFrom};
use crate::lists::extend_unique;
use crate::model::{Arch, Extent};
use crate::names::Name;
use crate::rules::{BuiltIn, Level};
use crate::text;
use crate::verdict::{About, ChangeKind, Evaluation, Figure, Finding, Verdict};

struct Ratchet<'a> {
    config: &'a Config,
    options: Options,
    /// What writes this baseline.
    command: &'static str,
}

pub fn apply(baseline: &Baseline, evaluation: &mut Evaluation, config: &Config, options: Options) {
    let command = options.baseline_command();
    let (ratchet, comparison) = (Ratchet { config, options, command }, baseline.compare(evaluation, config));
    let lacking = lacking_archs(baseline, evaluation);
    let excused = baseline.entries.iter().filter(|entry| !entry.excused.is_empty());
    let excused = BTreeSet::from_iter(excused.map(|entry| (&entry.package, &entry.kernel)));

    for (pair, verdict) in comparison.pairs.iter().zip(&mut evaluation.verdicts) {
        if verdict.kernel.figures.doubt.is_some() {
            if let Some(level) = config.level(BuiltIn::Regression).filter(|_| pair.old.is_some()) {
                raise_doubt(&mut verdict.findings, level, None, config);
            }
            continue;
        }
        let cause = other_toolkit(pair);
        let is_new_arch = pair.new.arch.is_some_and(|arch| lacking.contains(&arch));
        let is_excused_elsewhere = is_new_arch && excused.contains(&(&pair.new.package, &pair.new.kernel));
        if is_excused_elsewhere || options.forgives_toolkit && cause.is_some() {
            let excusable = verdict.findings.iter_mut().filter(|finding| finding.rule.excused_while_steady().is_some());
            excusable.for_each(|finding| finding.level = finding.level.min(Level::Warning));
        }
        let before = verdict.findings.len();
        verdict.findings.retain(|finding| !pair.excuses(finding.rule, &config.tolerances));
        evaluation.excused += (before - verdict.findings.len()) as u32;
        verdict.findings.extend(ratchet.regression(pair, verdict, cause.as_deref()));
        verdict.findings.extend(ratchet.now_computed(pair, verdict));
        extend_unique(&mut evaluation.notes, cause);
    }
    evaluation.findings.extend(ratchet.lacks(&lacking));
    if covered_everything(baseline, evaluation) {
        evaluation.findings.extend(ratchet.missing_kernels(&comparison));
    }

    let mut changes = comparison.changes(&evaluation.verdicts, |verdict| verdict.kernel.figures.doubt.is_none());
    changes
        .retain(|change| change.kind != ChangeKind::Added || change.arch.is_none_or(|arch| !lacking.contains(&arch)));
    evaluation.baseline_command = Some(command);
    evaluation.changes = changes;
}

/// Outside a package nothing says which units there are, so those of the baseline are everything.
fn covered_everything(baseline: &Baseline, evaluation: &Evaluation) -> bool {
    let coverage = &evaluation.coverage;
    let is_seen = |unit: &String| coverage.has_unit(unit) || evaluation.whereabouts.deleted.contains(unit);
    coverage.has_every_unit()
        || evaluation.package.is_none() && baseline.entries.iter().all(|entry| is_seen(&entry.unit))
}

fn lacking_archs(baseline: &Baseline, evaluation: &Evaluation) -> BTreeSet<Arch> {
    let mut known = Vec::new();
    extend_unique(&mut known, baseline.entries.iter().map(|entry| entry.arch.map(Arch::base)));
    let checked = evaluation.verdicts.iter().filter_map(|verdict| verdict.kernel.id.arch);
    BTreeSet::from_iter(checked.filter(|arch| !known.is_empty() && !known.contains(&Some(arch.base()))))
}

/// Said only of a kernel whose figures moved.
fn other_toolkit(pair: &Pair) -> Option<String> {
    let (then, now) = (pair.old.as_ref()?.toolkit.as_ref()?, pair.new.toolkit.as_ref()?);
    (then != now && !pair.moved.is_empty()).then(|| {
        format!("the baseline was made with toolkit {then} and this is {now}, which is the likely cause of changes")
    })
}

impl Ratchet<'_> {
    fn regression(&self, pair: &Pair, verdict: &Verdict, other_toolkit: Option<&str>) -> Option<Finding> {
        let mut level = self.config.level(BuiltIn::Regression)?;
        let name = verdict.kernel.in_message();
        if !pair.has_regressed(&self.config.tolerances) {
            let grown =
                pair.moved.iter().find(|moved| moved.figure == Figure::Registers && moved.loss() > Some(0.0))?;
            let message = format!("`{name}` uses more registers than its baseline, at no cost in occupancy: {grown}");
            return Some(Finding::new(BuiltIn::Regression, Level::Note, message, None));
        }
        let mut help = format!("fix it, or accept it with `{} --accept-regressions`", self.command);
        let lost = pair.moved.iter().find(|moved| moved.figure == Figure::Occupancy && moved.loss() > Some(0.0));
        let size = lost.and_then(|moved| moved.block_size.or(pair.new.block_size));
        let held = verdict.kernel.launches.iter().zip(&verdict.launches).filter(|(_, judged)| judged.is_held);
        let launch =
            held.map(|(launch, _)| launch).find(|launch| size.is_some() && launch.block.map(Extent::threads) == size);
        if let Some(recorded) = launch.filter(|launch| launch.from == LaunchFrom::Recorded) {
            help += &format!("; {}", wording::record_again(recorded, &verdict.kernel));
        }
        if lost.is_some() && launch.is_none() && verdict.has_unknown_launch() {
            help += "; its launch is not known, so it is held at 64 to 1024 threads: \
                     state the real size with `block-size` in a [[budget]] that selects it";
        }
        if let Some(cause) = other_toolkit {
            help = format!("{cause}; {help}");
            if self.options.forgives_toolkit {
                level = level.min(Level::Warning);
            }
        }
        let message = format!("`{name}` is worse than its baseline: {}", text::list(&pair.moved));
        let launch = launch.and_then(|launch| launch.place());
        Some(Finding { launch, ..Finding::new(BuiltIn::Regression, level, message, help) })
    }

    fn now_computed(&self, pair: &Pair, verdict: &Verdict) -> Option<Finding> {
        let level = self.config.level(BuiltIn::AssumedLaunch)?;
        if !pair.has_become_computed || pair.has_regressed(&self.config.tolerances) {
            return None;
        }
        let name = verdict.kernel.in_message();
        let message = format!("`{name}` cannot be held to its baseline: a launch that was constant is now computed");
        let help = format!(
            "state its `block-size` and `dynamic-shared` in a budget, or accept it with `{} --accept-regressions`",
            self.command
        );
        let launch = verdict.kernel.computed_launches().find_map(Launch::place);
        Some(Finding { launch, ..Finding::new(BuiltIn::AssumedLaunch, level, message, help) })
    }

    fn lacks(&self, archs: &BTreeSet<Arch>) -> Option<(About, Finding)> {
        let level = self.config.level(BuiltIn::BaselineLacksArch).filter(|_| !archs.is_empty())?;
        let listed = text::list(archs);
        let message =
            format!("the baseline has no entries for {listed}, so kernels that it excuses elsewhere only warn there");
        let help = format!("add them with `{} --arch {}`", self.command, text::join(archs, ","));
        Some((About::Package, Finding::new(BuiltIn::BaselineLacksArch, level, message, help)))
    }

    fn missing_kernels(&self, comparison: &Comparison<'_>) -> Vec<(About, Finding)> {
        let mut findings = Vec::new();
        let Some(level) = self.config.level(BuiltIn::MissingKernel) else { return findings };
        for entry in comparison.vanished() {
            let name = text::shorten(&Name::of(&entry.kernel).readable, 100);
            let message = format!("`{name}` is in the baseline, but is no longer measured in {}", entry.id().place());
            let advice = "otherwise check `sources`, `exclude` and the flags";
            let help = format!("if it was removed or renamed on purpose, run `{}`; {advice}", self.command);
            findings.push((About::Unmeasured(entry.id()), Finding::new(BuiltIn::MissingKernel, level, message, help)));
        }
        findings
    }
}
