//! Gives NVRTC's sources the target that the program would, and leaves out those whose target or macros are unknown.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Arch, Origin, Reason, text};
use nvocc_engine::plan::kernel_text;
use nvocc_engine::{CommandLine, Flags, Look, Plan, Planned, RustCode, Unit, files};

use crate::context::Context;

/// The target that some Rust code asks NVRTC for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// It names none.
    Default,
    Named(Arch),
    /// One that it computes, which is taken for the GPU's own.
    Gpu,
}

/// Runs after all of a package's planning. It passes over the files that the helper compiles ahead of time.
pub fn complete(context: &Context, planned: &mut Planned) {
    let origin = planned.origin();
    let is_compiled_later =
        |plan: &Plan| plan.uses_nvrtc() && (origin != Origin::Helper || plan.units[0].embedded.is_some());
    if !planned.plans.iter().any(is_compiled_later) {
        return;
    }
    let project = planned.project.clone();
    let mut callers = Vec::new();
    if project.package.name.is_some() {
        callers = RustCode::of(&project.inventory(Look::WhereNamed)).with_nvrtc;
    }
    planned.known.depends_on.extend(callers.iter().cloned());
    let of_package = BTreeSet::from_iter(callers.iter().flat_map(|path| targets_in(&files::text_or_empty(path))));
    let is_stated = project.config.all_targets().iter().any(|target| target.states_compiler);

    let mut left_out = Vec::new();
    for plan in planned.plans.iter_mut().filter(|plan| is_compiled_later(plan)) {
        let root = plan.root.clone();
        plan.units.retain_mut(|unit| {
            let target = target_of(&root.join(&unit.source), &callers, &of_package);
            set_target(unit, target, context);
            let reason = why_unknown(unit, &root, target.is_some() || is_stated);
            let (Some(string), Some(reason)) = (&unit.embedded, reason) else { return true };
            left_out.push((string.name(unit), reason));
            false
        });
    }
    for (name, reason) in left_out {
        planned.known.survey.leave_out(&name, reason);
    }
}

/// The target that the source's own file asks for, or else the package. `None` unless there is exactly one.
fn target_of(source: &Path, callers: &[PathBuf], of_package: &BTreeSet<Target>) -> Option<Target> {
    let own = if callers.iter().any(|path| path == source) {
        targets_in(&files::text_or_empty(source))
    } else {
        BTreeSet::new()
    };
    let targets = if own.is_empty() { of_package } else { &own };
    if targets.len() == 1 { targets.first().copied() } else { None }
}

fn targets_in(rust: &str) -> BTreeSet<Target> {
    let code = text::join(rust.lines().filter(|line| !line.trim_start().starts_with("//")), "\n");
    let mut targets = BTreeSet::from_iter(code.contains("compile_ptx(").then_some(Target::Default));
    if !["compile_ptx_with_opts", "nvrtcCompileProgram", "compile_program"].iter().any(|call| code.contains(call)) {
        return targets;
    }
    let choices = regex::regex!(
        r#"(?:\barch\s*:\s*|-arch=|--gpu-architecture=)(?:(?:Some\(")?((?:compute|sm)_\d+[af]?)"|None\b())?|\barch\s*[,}]"#
    );
    let mut asked = choices.captures_iter(&code).peekable();
    if asked.peek().is_none() {
        targets.insert(Target::Default);
    }
    targets.extend(asked.map(|choice| match choice.get(1).and_then(|name| name.as_str().parse().ok()) {
        Some(arch) => Target::Named(arch),
        None if choice.get(2).is_some() => Target::Default,
        None => Target::Gpu,
    }));
    targets
}

/// A target that the flags name wins.
fn set_target(unit: &mut Unit, target: Option<Target>, context: &Context) {
    let ptx = match target {
        Some(Target::Named(arch)) => Some(arch),
        Some(Target::Default) => {
            context.session().and_then(|session| session.toolkit.version()).ok().map(|version| default_target(&version))
        }
        Some(Target::Gpu) | None => None,
    };
    for (arch, flags) in &mut unit.builds {
        flags.ptx_arch = flags.ptx_arch.or(ptx.filter(|ptx| ptx != arch && ptx.assembled_for(*arch) == Some(*arch)));
    }
}

fn default_target(version: &str) -> Arch {
    Arch::new(if version.starts_with("12.") { 52 } else { 75 }, None)
}

/// Why the text that the program compiles is not known.
fn why_unknown(unit: &Unit, root: &Path, knows_target: bool) -> Option<Reason> {
    let (_, flags) = unit.builds.first()?;
    let headers = unit.named_headers(flags, root);
    let text = text::join(headers.iter().map(|header| files::text_or_empty(header)).chain([unit.text(root)]), "\n");
    let is_unset = |name: &String| unit.builds.iter().all(|(_, flags)| !sets(flags, name));
    let unset = Vec::from_iter(kernel_text::settable_macros(&text).into_iter().filter(is_unset));
    if !unset.is_empty() {
        return Some(Reason::SettableMacros(unset));
    }
    (!knows_target && text.contains("__CUDA_ARCH__")).then_some(Reason::UnknownTarget)
}

fn sets(flags: &Flags, name: &str) -> bool {
    let arguments = CommandLine::parse(&flags.nvcc).0;
    let given =
        arguments.iter().filter(|argument| matches!(argument.name, "D" | "U")).flat_map(|argument| &argument.value);
    given.chain(&flags.defines).any(|define| define.split('=').next() == Some(name))
}

#[test]
fn the_target_is_the_one_that_the_call_names() {
    let named = Target::Named(Arch::new(80, None));
    for (code, expected) in [
        ("compile_ptx(SOURCE)", vec![Target::Default]),
        ("// compile_ptx(SOURCE)", vec![]),
        ("compile_ptx_with_opts(S, CompileOptions { ftz: Some(true), ..Default::default() })", vec![Target::Default]),
        ("compile_ptx_with_opts(S, CompileOptions { arch: None })", vec![Target::Default]),
        (r#"compile_ptx_with_opts(S, CompileOptions { arch: Some("compute_80") })"#, vec![named]),
        ("compile_ptx_with_opts(S, CompileOptions { arch, ..other })", vec![Target::Gpu]),
        (r#"compile_program(p, &[format!("-arch=sm_{cc}")]); compile_ptx(T)"#, vec![Target::Default, Target::Gpu]),
    ] {
        assert_eq!(Vec::from_iter(targets_in(code)), expected, "{code}");
    }
}
