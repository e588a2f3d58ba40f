//! Plans the kernels that a package keeps in Rust string literals.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::config::{Config, Output, Target};
use nvocc_core::lists::extend_unique;
use nvocc_core::survey::State;
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::measure::Reads;
use nvocc_engine::parse::ptx;
use nvocc_engine::plan::{self, Additions, Embedded, Linkage, Plan, USE_RECORD};

use super::settings::Call;
use super::{Part, Work};
use crate::context::Context;
use crate::read::rust::{KernelString, Text, kernel_strings};
use crate::{Result, bail};

const CONFIG_FLAGS: &str = "kernels in Rust strings are compiled with the config's `compiler` and `flags`, \
    since the options that the program passes cannot be seen";

/// For a part that covers its whole package. `flags` are the command line's, for the compiler.
pub fn plan(context: &Context<'_>, flags: &[String], part: &mut Part) -> Result<()> {
    for path in plan::rust_files_with_kernels(&part.project.package.dir)? {
        plan_file(context, flags, &path, part)?;
    }
    part.included_texts = plan::kernel_texts_in_rust(&part.project.package.dir)?;
    Ok(())
}

/// Once all is measured: a text that no compile has read holds kernels that only the program compiles.
pub fn account_for_included_texts(part: &mut Part) {
    let (config, root) = (&part.project.config, &part.project.package.dir);
    for path in &part.included_texts {
        let has_read = |(dir, reads): &(PathBuf, Reads)| {
            reads.files.iter().any(|(name, _)| files::normalize(&dir.join(name)) == *path)
        };
        let state = match config.exclusion(&config.defaults, path) {
            _ if part.reads.iter().any(has_read) => continue,
            Some(pattern) => State::Excluded(format!("{}:{}", config.file_from(root), pattern.line)),
            None => State::NotMeasured(format!(
                "Rust code includes it as text, and no source does. Name it in `sources` or `exclude`, or else {USE_RECORD}"
            )),
        };
        part.survey.account(&files::relative(path, root), state);
    }
}

/// Takes over the Rust files that paths on the command line led to.
pub fn plan_named(context: &Context<'_>, work: &mut Work) -> Result<()> {
    let mut named = Vec::new();
    for part in &mut work.parts {
        named.extend(part.files.extract_if(.., |input| plan::is_rust(&input.path)));
    }
    let flags = work.flags.clone();
    for input in named {
        if input.in_folder && (input.path.ends_with("build.rs") || !plan::may_hold_kernel_strings(&input.path)) {
            continue;
        }
        let part = work.part(&context.finder.of_source(&input.path)?);
        if !plan_file(context, &flags, &input.path, part)? && !input.in_folder {
            part.survey.fail(Some(&input.unit), None, "none of its string literals holds a `__global__` function");
        }
    }
    Ok(())
}

/// Returns whether the file has anything to account for.
fn plan_file(context: &Context<'_>, flags: &[String], path: &Path, part: &mut Part) -> Result<bool> {
    let (config, root) = (Arc::clone(&part.project.config), part.project.package.dir.clone());
    let (file, found) = (files::relative(path, &root), kernel_strings(&files::read_text(path, files::MAX_DATA_BYTES)?));
    if found.as_ref().is_ok_and(Vec::is_empty) {
        return Ok(false);
    }
    let mut targets = targets_of(&config, path);
    if let Some(pattern) = targets.iter().find_map(|target| config.exclusion(target, path)) {
        targets.retain(|target| config.exclusion(target, path).is_none());
        part.survey.account(&file, State::Excluded(format!("{}:{}", config.file_from(&root), pattern.line)));
    }
    if targets.is_empty() {
        return Ok(true);
    }
    let strings = found.unwrap_or_else(|problem| {
        part.survey.account(&file, State::NotMeasured(format!("{problem}, so its strings cannot be read")));
        Vec::new()
    });
    for string in strings {
        let place = format!("{file}:{}", string.line);
        if let Err(problem) = plan_string(context, flags, &targets, path, string, part) {
            part.survey.account(&place, State::NotMeasured(text::join(problem.to_string().split_whitespace(), " ")));
        }
    }
    Ok(true)
}

fn plan_string(
    context: &Context<'_>,
    flags: &[String],
    targets: &[&Target],
    path: &Path,
    KernelString { line, name, text }: KernelString,
    part: &mut Part,
) -> Result<()> {
    let Some(Text { value, lines }) = text else {
        bail!("the program assembles this kernel's source while it runs; {USE_RECORD}");
    };
    if ptx::is_ptx(value.as_bytes()) {
        bail!("it is PTX; check the program that embeds it, or keep it in a .ptx file and check that");
    }
    // Asked now, since a package that needs no compiler for anything else must not fail for lack of one.
    context.session()?;
    let file = files::relative(path, &part.project.package.dir);
    let string = Arc::new(Embedded::new(value.trim_end_matches('\0'), &file, line, &lines));
    for target in targets {
        let mut plan = plan_for_target(context, flags, target, path, part)?;
        for unit in &mut plan.units {
            (unit.embedded, unit.product) = (Some(Arc::clone(&string)), name.clone());
            plan::keep_own_name_expressions(unit, &plan.root);
        }
        part.plans.push(plan);
    }
    part.survey.note(CONFIG_FLAGS.to_owned());
    Ok(())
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

fn plan_for_target(
    context: &Context<'_>,
    flags: &[String],
    target: &Target,
    path: &Path,
    part: &mut Part,
) -> Result<Plan> {
    // A program hands the driver PTX, unless it asks NVRTC for a cubin.
    let output = if target.output == Some(Output::Cubin) { Output::Cubin } else { Output::Ptx };
    // The planner refuses PTX beside the flags of a link, which are for the package's other sources.
    let mut target = Target { output: Some(Output::Cubin), ..target.clone() };
    if target.archs.is_empty() {
        // The package may name its architectures in its targets or its build script.
        extend_unique(&mut target.archs, part.plans.iter().flat_map(Plan::jobs).map(|(_, arch)| arch));
    }
    // A program run by cargo finds headers from its package's folder.
    let additions = Additions { includes: vec![".".to_owned()], ..Additions::default() };
    let call = Call { target: &target, additions, is_shipped: false };
    Ok(Plan { output, linkage: Linkage::WholeProgram, ..call.plan(context, flags, Some(&[path.to_owned()]), part)? })
}
