//! The messages and advice of findings on machine code. Each message continues a sentence that starts with the kernel's name.

use nvocc_core::{BuiltIn, Demand, Feature, Finding, Level, text};

use crate::sass::causes::{self, Cause};
use crate::sass::profile::{Profile, Tally};

/// `other_toolkit` says how the baseline's differs, and `command` is what writes the baseline.
pub fn regression(causes: &[Cause], level: Level, other_toolkit: Option<&String>, command: &str) -> Finding {
    let message = format!("has worse machine code than its baseline: {}", causes::lines(causes, 0).join("; "));
    let cause = text::if_any("", other_toolkit, ", which is the likely cause; ");
    let help = format!("{cause}fix it, or accept it with `{command} --accept-regressions`");
    let code = causes.iter().find_map(|cause| cause.place.clone());
    Finding { code, ..Finding::new(BuiltIn::CodeRegression, level, message, help) }
}

pub fn broken_demand(profile: &Profile, demand: &Demand) -> Finding {
    let feature = demand.feature.name();
    let is_meant = |tally: &Tally| tally.kind.feature() == Some(demand.feature);
    let foremost = profile.foremost(is_meant);
    let message = match foremost {
        None => format!("has no `{feature}`, which its budget requires"),
        Some(tally) => {
            let all = text::count(profile.count(is_meant), "instruction");
            let place = causes::whereabouts(tally.place.as_ref(), tally.in_loop.is_some());
            format!("has `{feature}` in {all}, which its budget forbids{}", text::if_any(": ", place, ""))
        }
    };
    let help = match (demand.feature, foremost) {
        (Feature::Fp64, Some(_)) => "a literal without its `f`, or a function such as `pow` on doubles, brings it in",
        (Feature::Division, Some(_)) => "divide by a constant, or compute the quotient or a reciprocal on the host",
        (Feature::LocalMemory, Some(_)) => "spills, arrays with a run-time index and printf use it",
        (_, Some(_)) => "remove them, or give this kernel an entry with another list",
        (_, None) => "check the `__CUDA_ARCH__` guards around them, or give the budget `archs`",
    };
    let budget = demand.budget.clone();
    let code = foremost.and_then(|tally| tally.place.clone());
    Finding { budget, code, ..Finding::new(demand.rule, demand.level, message, help.to_owned()) }
}

pub fn undecided(demand: &Demand, level: Level) -> Finding {
    let rule = demand.rule.name();
    let message = format!("has no source file in this input, and would not pass `{rule}` if `files` selects it");
    let help = "check its source, or select it with `kernels` in place of `files`".to_owned();
    Finding { budget: demand.budget.clone(), ..Finding::new(BuiltIn::UnknownFigure, level, message, help) }
}

pub fn unknown(rule: BuiltIn, level: Level, why: impl std::fmt::Display, help: String) -> Finding {
    Finding::new(BuiltIn::UnknownFigure, level, format!("cannot be held to `{}`: {why}", rule.name()), help)
}
