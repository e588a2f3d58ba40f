//! Plans the kernels that a package keeps in Rust string literals.

use std::path::Path;
use std::sync::Arc;

use nvocc_core::{Compiler, Config, Omission, Origin, Output, Reason, Target, extend_unique};
use nvocc_engine::parse::ptx;
use nvocc_engine::plan::kernel_text;
use nvocc_engine::{Additions, CommandLine, Embedded, Linkage, Plan, Planned, RustCode, files, is_rust, plan, sites};

use super::config::{Sources, Wanted};
use crate::Result;
use crate::context::Context;
use crate::read::rust::{KernelString, Text, kernel_strings};

const CONFIG_FLAGS: &str = "source that the program compiles is measured with the config's `flags`, \
    since the options that the program passes cannot be seen";
/// Of the flags that were meant for nvcc, NVRTC gets these.
const SHARED_WITH_NVRTC: &str = "D U I include std use_fast_math ftz prec-div prec-sqrt fmad maxrregcount restrict extra-device-vectorization ccbin";

/// For a whole package.
pub fn plan(context: &Context, rust: &RustCode, planned: &mut Planned) -> Result<()> {
    for path in &rust.with_kernels {
        plan_file(context, path, planned)?;
    }
    for path in &rust.included_sources {
        plan_included(context, path, rust, planned)?;
    }
    for path in &rust.included_texts {
        planned.exclude_or_leave_out(path, Reason::IncludedAsText);
    }
    Ok(())
}

/// A `.cu` file that Rust code includes goes to NVRTC, unless the config or a build says otherwise.
fn plan_included(context: &Context, path: &Path, rust: &RustCode, planned: &mut Planned) -> Result<()> {
    let config = Arc::clone(&planned.project.config);
    let name = planned.name(path);
    let text = files::text_or_empty(path);
    let is_planned = planned.units().any(|unit| unit.source == name);
    let has_a_builder = context.finder.member(&planned.project).is_some_and(|member| member.other_builder().is_some());
    let is_for_nvrtc = match planned.origin() {
        Origin::Build => !is_planned && planned.project.excludes(path).is_none(),
        Origin::Guess | Origin::Config => {
            is_planned && !has_a_builder && config.targets.is_empty() && !config.defaults.states_compiler
        }
        _ => false,
    };
    let has_only_templates = kernel_text::definitions(&text, "").len() == kernel_text::templates(&text, "").len();
    let has_host_code = sites::may_launch(text.as_bytes());
    if !is_for_nvrtc || has_host_code || rust.with_nvrtc.is_empty() && !has_only_templates {
        return Ok(());
    }
    planned.plans.iter_mut().for_each(|plan| plan.units.retain(|unit| unit.source != name));
    planned.known.survey.omissions.retain(|omission| !matches!(omission, Omission::Input(own, _) if *own == name));
    planned.known.depends_on.push(path.to_owned());
    let lines: Vec<u32> = (1..=text.lines().count() as u32).collect();
    let string = Arc::new(Embedded::new(&text, &name, 1, &lines));
    plan_string(context, &config.defaults, path, &string, None, planned)
}

/// Returns whether the file has any string with a kernel.
pub fn plan_file(context: &Context, path: &Path, planned: &mut Planned) -> Result<bool> {
    let found = kernel_strings(&files::read_text(path, files::MAX_DATA_BYTES)?);
    if found.as_ref().is_ok_and(Vec::is_empty) {
        return Ok(false);
    }
    let config = Arc::clone(&planned.project.config);
    let mut targets = Vec::new();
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
                let add = |target: &&Target| plan_string(context, target, path, &string, name.as_deref(), planned);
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
    string: &Arc<Embedded>,
    name: Option<&str>,
    planned: &mut Planned,
) -> Result<()> {
    // Fail here, where it costs only this string: the package may need no compiler for anything else.
    context.session()?;
    // A program hands the driver PTX, unless it asks NVRTC for a cubin.
    let output = if target.output == Some(Output::Cubin) { Output::Cubin } else { Output::Ptx };
    // The planner refuses PTX beside the flags of a link, which are for the package's other sources.
    let mut target = Target { output: Some(Output::Cubin), ..target.clone() };
    if !target.states_compiler {
        target.compiler = Compiler::Nvrtc;
    }
    if target.archs.is_empty() {
        // The package may name its architectures in its targets or its build script.
        extend_unique(&mut target.archs, planned.plans.iter().flat_map(Plan::jobs).map(|(_, arch)| arch));
    }
    // A program run by cargo finds headers from its package's folder.
    let beside =
        if is_rust(path) { None } else { path.parent().map(|dir| files::relative(dir, planned.project.root())) };
    let additions =
        Additions { includes: beside.into_iter().chain([".".to_owned()]).collect(), ..Additions::default() };
    let wanted = Wanted { target: &target, additions, is_shipped: false };
    wanted.plan(context, Sources::Exactly(&[path.to_owned()]), planned)?;
    if let Some(plan) = planned.plans.last_mut() {
        plan.output = output;
        plan.linkage = Linkage::WholeProgram;
        if !target.states_compiler {
            for flags in plan.flags_mut() {
                let mut line = CommandLine::parse(&flags.nvcc);
                line.0.retain(|argument| SHARED_WITH_NVRTC.split(' ').any(|name| name == argument.name));
                flags.nvcc = line.words();
            }
        }
        for unit in &mut plan.units {
            unit.embedded = Some(Arc::clone(string));
            unit.product = name.map(str::to_owned);
            plan::keep_own_name_expressions(unit, &plan.root);
        }
    }
    planned.note(CONFIG_FLAGS.to_owned());
    Ok(())
}
