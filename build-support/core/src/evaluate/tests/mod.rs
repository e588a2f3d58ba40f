//! `evaluate` on kernels that are written down, with no compiler and no file.

mod baseline;
mod budgets;
mod launches;
mod loading;
mod recordings;
mod starts;

use std::path::Path;

use super::{Options, Subject, evaluate};
use crate::account::Whereabouts;
use crate::baseline::Baseline;
use crate::config::Config;
use crate::kernel::{Figures, Launch, LaunchFrom, Location, Measurement};
use crate::model::Extent;
use crate::survey::Survey;
use crate::survey::Unselected;
use crate::verdict::{Evaluation, Finding};

const ROOT: &str = "/project";
const NONE: [&str; 0] = [];

/// A kernel of `k.cu` on sm_90 that uses registers and nothing else.
fn kernel(symbol: &str, registers: u32) -> Measurement {
    let figures = Figures {
        symbol: symbol.to_owned(),
        arch: "sm_90".parse().ok(),
        registers: Some(registers),
        spill_stores: Some(0),
        spill_loads: Some(0),
        callee_spill_stores: Some(0),
        callee_spill_loads: Some(0),
        stack: Some(0),
        static_shared: Some(0),
        barriers: Some(1),
        uses_dynamic_shared: Some(false),
        ..Figures::default()
    };
    Measurement { definition: Some(at(1)), ..Measurement::new(figures, None, "k.cu") }
}

fn at(line: u32) -> Location {
    Location { file: "k.cu".to_owned(), line }
}

fn site(line: u32, threads: u32) -> Launch {
    Launch { block: Some(Extent::along_x(threads)), ..computed_site(line) }
}

fn computed_site(line: u32) -> Launch {
    Launch { file: Some(at(line).file), line: Some(line), dynamic_shared: Some(0), ..Launch::default() }
}

fn recorded(arch: &str, threads: u32) -> Launch {
    Launch { from: LaunchFrom::Recorded, arch: arch.parse().ok(), ..site(9, threads) }
}

fn on(arch: &str, mut kernel: Measurement) -> Measurement {
    (kernel.id.arch, kernel.figures.arch) = (arch.parse().ok(), arch.parse().ok());
    kernel
}

fn launched(kernel: Measurement, launches: &[Launch]) -> Measurement {
    Measurement { launches: launches.to_vec(), ..kernel }
}

fn config(text: &str) -> Config {
    Config::parse(text, &Path::new(ROOT).join("nvocc.toml")).unwrap().unwrap_or_default()
}

/// What a run found that covered every unit.
fn survey(kernels: &[Measurement]) -> Survey {
    Survey { kernels: kernels.to_vec(), omissions: vec![Unselected::Packages.into()], ..Survey::default() }
}

fn judge_with(text: &str, survey: Survey, baseline: Option<&Baseline>, options: Options) -> Evaluation {
    evaluate(
        &config(text),
        vec![Subject { survey, root: Path::new(ROOT), baseline, whereabouts: Whereabouts::default() }],
        options,
    )
    .remove(0)
}

fn judge(text: &str, kernels: &[Measurement]) -> Evaluation {
    judge_with(text, survey(kernels), None, Options::default())
}

fn all_findings(evaluation: &Evaluation) -> Vec<&Finding> {
    let of_kernels = evaluation.verdicts.iter().flat_map(|verdict| &verdict.findings);
    of_kernels.chain(evaluation.findings.iter().map(|(_, finding)| finding)).collect()
}

/// `level rule` of each, sorted.
fn findings(evaluation: &Evaluation) -> Vec<String> {
    let mut found: Vec<String> =
        all_findings(evaluation).iter().map(|finding| format!("{} {}", finding.level, finding.rule)).collect();
    found.sort();
    found
}
