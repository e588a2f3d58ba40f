//! Plans the kernels that a package keeps in Rust string literals.

use std::path::Path;
use std::sync::Arc;

use nvocc_core::{Config, Output, Reason, Target, extend_unique};
use nvocc_engine::parse::ptx;
use nvocc_engine::{Additions, Embedded, Linkage, Plan, Planned, RustCode, files, plan};

use super::config::{Sources, Wanted};
use crate::Result;
use crate::context::Context;
use crate::read::rust::{KernelString, Text, kernel_strings};

const CONFIG_FLAGS: &str = "kernels in Rust strings are compiled with the config's `compiler` and `flags`, \
    since the options that the program passes cannot be seen";

/// For a whole package.
pub fn plan(context: &Context, rust: &RustCode, planned: &mut Planned) -> Result<()> {
    for path in &rust.with_kernels {
        plan_file(context, path, planned)?;
    }
    for path in &rust.included_texts {
        planned.leave_out(path, planned.project.excludes(path).unwrap_or(Reason::IncludedAsText));
    }
    Ok(())
}

/// Returns whether the file has any string with a kernel.
pub fn plan_file(context: &Context, path: &Path, planned: &mut Planned) -> Result<bool> {
    let found = kernel_strings(&files::read_text(path, files::MAX_DATA_BYTES)?);
    if found.as_ref().is_ok_and(Vec::is_empty) {
        return Ok(false);
    }
    let (config, mut targets) = (Arc::clone(&planned.project.config), Vec::new());
    for target in targets_of(&config, path) {
        match config.exclusion(target, path, planned.project.root()) {
            Some(reason) => planned.leave_out(path, reason),
            None => targets.push(target),
        }
    }
    if targets.is_empty() {
        return Ok(true);
    }
    let strings = found.unwrap_or_else(|problem| {
        planned.leave_out(path, Reason::Failed(format!("{problem}, so its strings cannot be read")));
        Vec::new()
    });
    let file = planned.name(path);
    for KernelString { line, name, text } in strings {
        let reason = match text {
            None => Reason::AssembledAtRunTime,
            Some(Text { value, .. }) if ptx::is_ptx(value.as_bytes()) => Reason::PtxString,
            Some(Text { value, lines }) => {
                let string = Arc::new(Embedded::new(value.trim_end_matches('\0'), &file, line, &lines));
                let add = |target: &&Target| plan_string(context, target, path, (&string, &name), planned);
                match targets.iter().try_for_each(add) {
                    Ok(()) => continue,
                    Err(problem) => Reason::Failed(problem.to_string()),
                }
            }
        };
        planned.known.survey.leave_out(&format!("{file}:{line}"), reason);
    }
    Ok(true)
}

/// The targets whose `sources` name the file, or else the top-level keys.
fn targets_of<'a>(config: &'a Config, path: &Path) -> Vec<&'a Target> {
    let relative = files::relative(path, &config.dir);
    let names_it = |target: &&Target| {
        target.sources.iter().flatten().any(|pattern| pattern.text.ends_with(".rs") && pattern.matches_file(&relative))
    };
    let named: Vec<&Target> = config.targets.iter().filter(names_it).collect();
    if named.is_empty() { vec![&config.defaults] } else { named }
}

fn plan_string(
    context: &Context,
    target: &Target,
    path: &Path,
    (string, name): (&Arc<Embedded>, &Option<String>),
    planned: &mut Planned,
) -> Result<()> {
    // Asked now, since a package that needs no compiler for anything else must not fail for lack of one.
    context.session()?;
    // A program hands the driver PTX, unless it asks NVRTC for a cubin.
    let output = if target.output == Some(Output::Cubin) { Output::Cubin } else { Output::Ptx };
    // The planner refuses PTX beside the flags of a link, which are for the package's other sources.
    let mut target = Target { output: Some(Output::Cubin), ..target.clone() };
    if target.archs.is_empty() {
        // The package may name its architectures in its targets or its build script.
        extend_unique(&mut target.archs, planned.plans.iter().flat_map(Plan::jobs).map(|(_, arch)| arch));
    }
    // A program run by cargo finds headers from its package's folder.
    let additions = Additions { includes: vec![".".to_owned()], ..Additions::default() };
    let wanted = Wanted { target: &target, additions, is_shipped: false };
    wanted.plan(context, Sources::Exactly(&[path.to_owned()]), planned)?;
    if let Some(plan) = planned.plans.last_mut() {
        (plan.output, plan.linkage) = (output, Linkage::WholeProgram);
        for unit in &mut plan.units {
            (unit.embedded, unit.product) = (Some(Arc::clone(string)), name.clone());
            plan::keep_own_name_expressions(unit, &plan.root);
        }
    }
    planned.note(CONFIG_FLAGS.to_owned());
    Ok(())
}
