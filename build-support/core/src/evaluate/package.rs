//! The findings that concern a package or its config, and no one kernel.

use std::path::Path;

use super::budget::{Selector, selects_file};
use crate::account::Account;
use crate::config::{Budget, Config, FeatureList, Threshold};
use crate::lists::extend_unique;
use crate::rules::{BuiltIn, Level};
use crate::survey::{Input, Survey};
use crate::text;
use crate::verdict::{About, BudgetSource, Evaluation, Finding, Verdict};

const CLUSTERS: &str = "occupancy in clusters is an upper bound, since a GPU's layout can leave SMs idle; \
    `cargo nvocc calc --gpu NAME --cluster-size N` counts the clusters that fit";

/// Each takes a comparison with every kernel's name.
const MOST_SUGGESTIONS: usize = 10;

pub fn conclude(survey: Survey, verdicts: Vec<Verdict>, account: Account, config: &Config) -> Evaluation {
    let Survey { package, modules, failures, refusals, stale, mut notes, features, .. } = survey;
    let Account { inputs, mut gaps, coverage, unmeasured } = account;
    let mut findings = Vec::from_iter(refusals.iter().filter_map(|refusal| super::refused::finding(refusal, config)));
    if let Some(level) = config.level(BuiltIn::IncompleteCheck) {
        let finding = |message| Finding::new(BuiltIn::IncompleteCheck, level, message, None);
        let of_settings = gaps.iter().filter(|gap| !unmeasured.iter().any(|(_, own)| own == *gap));
        findings.extend(of_settings.map(|gap| (About::Package, finding(gap.clone()))));
    }
    if let Some(level) = config.level(BuiltIn::StaleBuild) {
        for (unit, changed) in stale {
            let message = format!("the build did not compile {unit} again, though its input has changed: {changed}");
            let help = format!(
                "today's source was judged, but the build's output is old; make it depend on {changed}, \
                 in a build script with `cargo:rerun-if-changed={changed}`"
            );
            findings.push((About::File(unit), Finding::new(BuiltIn::StaleBuild, level, message, help)));
        }
    }
    let has_clusters = verdicts.iter().flat_map(|verdict| &verdict.occupancy).any(|at| at.cluster_size.is_some());
    extend_unique(&mut gaps, unmeasured.into_iter().map(|(_, complaint)| complaint));
    extend_unique(&mut notes, has_clusters.then(|| CLUSTERS.to_owned()));
    Evaluation {
        package,
        features,
        verdicts,
        modules,
        findings,
        inputs,
        failures,
        refusals,
        gaps,
        notes,
        coverage,
        ..Evaluation::default()
    }
}

/// An input that was not measured fails the check where a limit or the baseline could cover its kernels.
pub fn report_unmeasured(
    evaluation: &mut Evaluation,
    unmeasured: Vec<(Input, String)>,
    config: &Config,
    root: &Path,
    has_baseline: bool,
) {
    let rule = BuiltIn::IncompleteCheck;
    let Some(least) = config.level(rule) else { return };
    for (input, message) in unmeasured {
        let mut finding = Finding::new(rule, least, message, None);
        if !config.sets_level(rule) {
            if let Some(entry) = config.budgets.iter().find(|entry| could_fail(entry, &input, config, root)) {
                finding.level = Level::Error;
                finding.help = Some(format!(
                    "the budget at {} could cover it; measure it, or `exclude` it",
                    config.line_from(root, entry.line)
                ));
            } else if has_baseline && config.level(BuiltIn::Regression) == Some(Level::Error) {
                finding.level = Level::Error;
                finding.help = Some("the baseline could cover it; measure it, or `exclude` it".to_owned());
            }
        }
        evaluation.findings.push((About::File(input.path.clone()), finding));
    }
}

/// Whether the entry could give an error to a kernel of the input, whose names and architectures are not known.
fn could_fail(entry: &Budget, input: &Input, config: &Config, root: &Path) -> bool {
    let denies = |threshold: &Threshold| {
        threshold.deny.is_some() && entry.level.unwrap_or_else(|| config.level(threshold.limit)) == Some(Level::Error)
    };
    let demands = |list: &FeatureList| {
        !list.features.is_empty() && entry.level.unwrap_or_else(|| config.level(list.rule)) == Some(Level::Error)
    };
    let is_folder = input.path.ends_with('/');
    (entry.thresholds.iter().any(denies) || entry.feature_lists.iter().any(demands))
        && (entry.files.is_empty() || is_folder || selects_file(entry, input.file(), root, &config.dir))
}

/// Only meaningful after a run that covered everything.
pub fn unused_budgets(selector: &Selector<'_>, config: &Config, root: &Path) -> Vec<(About, Finding)> {
    let mut findings = Vec::new();
    let Some(level) = config.level(BuiltIn::UnusedBudget) else { return findings };
    for (index, entry) in config.budgets.iter().enumerate() {
        // Such an entry is for kernels that only `record` sees.
        if entry.allow.contains(&BuiltIn::UnmatchedLaunch.into()) {
            continue;
        }
        let idle = (0..entry.kernels.len()).find(|pattern| !selector.used.contains(&(index, Some(*pattern))));
        let idle = idle.map(|pattern| entry.kernels[pattern].text.as_str());
        let message = match idle {
            _ if !selector.used.contains(&(index, None)) => "this budget selects no kernel".to_owned(),
            Some(pattern) => format!("the pattern `{pattern}` in this budget selects no kernel"),
            None => continue,
        };
        let names = selector.names.iter().map(String::as_str);
        let idle = idle.filter(|_| findings.len() < MOST_SUGGESTIONS);
        let help = match idle.and_then(|pattern| text::near_matches(pattern.trim_matches('*'), names).first().copied())
        {
            Some(name) => {
                format!("did you mean `{}`? Otherwise correct its selectors or remove it", text::shorten(name, 80))
            }
            None => "correct its selectors or remove it".to_owned(),
        };
        let budget =
            Some(BudgetSource { file: config.file_from(root), line: entry.line, reason: entry.reason.clone() });
        findings
            .push((About::Package, Finding { budget, ..Finding::new(BuiltIn::UnusedBudget, level, message, help) }));
    }
    findings
}

/// For a run that covered only a part: the patterns that name a template of it, and none of its instances.
pub fn near_misses(selector: &Selector<'_>, config: &Config) -> Vec<String> {
    let template = |name: &str| name.split_once('<').map(|(template, _)| format!("{}<", template.trim()));
    let mut notes = Vec::new();
    for (index, entry) in
        config.budgets.iter().enumerate().filter(|(_, entry)| entry.files.is_empty() && entry.archs.is_empty())
    {
        for (position, pattern) in entry.kernels.iter().enumerate() {
            let Some(wanted) = template(&pattern.text).filter(|_| !selector.used.contains(&(index, Some(position))))
            else {
                continue;
            };
            if let Some(name) = selector.names.range(wanted.clone()..).next().filter(|name| name.starts_with(&wanted)) {
                let name = text::shorten(name, 80);
                notes.push(format!("the pattern `{}` selects no instance here; one is called `{name}`", pattern.text));
            }
        }
    }
    notes
}
