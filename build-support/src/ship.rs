//! Writes what `compile` gives the crate.

use std::path::Path;

use nvocc_core::{Bindings, BuiltIn, Options, Output, Result, Subject, evaluate, report, text};
use nvocc_engine::{Judged, Plan, Project, manifest};

use crate::launchers::{self, Dialect, Launchers};
use crate::{codegen, static_lib};

/// The assembler runs for a build, and not for a check, a lint or the documentation.
const REFUSE_TO_BUILD: &str = r#"
#[allow(unsafe_code)]
mod __refusal {
    ::core::arch::global_asm!(
        ".error \"no nvcc was found, so the CUDA kernels were not built; set NVCC, or run `cargo nvocc toolkit install`\""
    );
}
"#;

/// Why there is no compiler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoCompiler {
    DocsRs,
    NotFound,
}

fn dialect(project: &Project) -> Dialect {
    Dialect { has_half: manifest::depends_on(project.root(), "half", &project.package.features) }
}

/// Returns a finding for each kernel that gets no launcher.
pub fn compiled(name: &str, judged: &Judged, out_dir: &Path) -> Result<Vec<report::Finding>> {
    let project = &judged.project;
    let plan = &judged.plans[0];
    let outcome = &judged.outcome;
    // Programs launch with the generated block sizes, which therefore must not follow a recording of those launches.
    let unrecorded = Subject::alone(outcome.survey.clone(), project.root());
    let verdicts = evaluate(&project.config, vec![unrecorded], Options::default()).remove(0).verdicts;
    let mut more = String::new();
    let mut findings = Vec::new();
    if plan.has_launchers {
        let of_unit = |unit| launchers::of_compiled(unit, &outcome.artifacts, &verdicts);
        let sources: Vec<Launchers<'_>> = plan.units.iter().map(of_unit).collect();
        more = launchers::render(&sources, dialect(project));
        findings.extend(sources.iter().flat_map(untyped));
    } else if project.config.target(name)?.bindings != Bindings::None {
        findings.extend(project.config.level(BuiltIn::NoLauncher).map(|level| {
            let message = format!("`{name}` has no launchers, which need nvcc and an image to load");
            let help = "set `bindings = \"none\"` for a static library, and with NVRTC".to_owned();
            let finding = nvocc_core::Finding::new(BuiltIn::NoLauncher, level, message, help);
            report::Finding::of_package(plan.package.as_deref(), &nvocc_core::About::Package, &finding)
        }));
    }
    codegen::write(name, plan, (&outcome.artifacts, &verdicts), &more, out_dir)?;
    if plan.output == Output::StaticLib {
        static_lib::link(name, plan, outcome, out_dir)?;
    }
    Ok(findings)
}

fn untyped(launchers: &Launchers<'_>) -> Vec<report::Finding> {
    let mut findings = Vec::new();
    for (kernel, why) in &launchers.untyped {
        for verdict in kernel.compiled() {
            let Some(level) = verdict.launcher.and_then(|launcher| launcher.level) else { continue };
            let message = format!("`{}` has no typed launcher: {why}", text::shorten(&kernel.name, 100));
            let constant = codegen::constant(&launchers.source);
            let help =
                format!("launch it by hand, with the symbol from `{constant}.kernel()`; `allow` this rule for it");
            let finding = nvocc_core::Finding::new(BuiltIn::NoLauncher, level, message, help);
            findings.push(report::Finding::of_kernel(&verdict.kernel, &finding));
        }
    }
    findings
}

/// Empty modules, and launchers that are read from the sources.
pub fn uncompiled(name: &str, project: &Project, plan: &Plan, why: NoCompiler, out_dir: &Path) -> Result<()> {
    let mut more = String::new();
    if plan.has_launchers {
        let sources: Vec<_> = plan.units.iter().map(|unit| launchers::of_sources(plan, unit)).collect();
        more = launchers::render(&sources, dialect(project));
    }
    if why == NoCompiler::NotFound {
        more += REFUSE_TO_BUILD;
    }
    codegen::write(name, plan, (&[], &[]), &more, out_dir)
}
