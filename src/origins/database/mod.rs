//! Plans the CUDA entries of a compilation database.

pub mod parse;

use std::cell::LazyCell;
use std::path::Path;

use nvocc_core::{Output, Reason, Unselected, text};
use nvocc_engine::nvcc::{self, Target};
use nvocc_engine::{CommandLine, Flags, Mode, Planned, Role, archs, env, files};

use super::compile::{self, Code, Compile, Terms};
use crate::context::Context;
use crate::intercept::intent::is_compiler_test;
use crate::{Result, bail, error};
use parse::Entry;

const BEFORE_THE_LINK: &str = "a compilation database names no device link, so relocatable code has its figures from before \
    the link; `build --exec` sees the link";

/// By its name, or as JSON that is a list.
pub(crate) fn is_database(path: &Path) -> bool {
    let is_list = || files::read_text(path, files::MAX_DATA_BYTES).is_ok_and(|json| json.trim_start().starts_with('['));
    path.ends_with(parse::FILE_NAME) || files::has_extension(path, "json") && is_list()
}

pub(super) fn plan(context: &Context, path: &Path, planned: &mut Planned) -> Result<()> {
    let json = files::read_text(path, files::MAX_DATA_BYTES)?;
    let shown = files::relative(path, &context.cwd);
    let entries = parse::parse(&json, path.parent().unwrap_or(path)).map_err(|problem| error!("{shown}: {problem}"))?;
    if entries.is_empty() {
        bail!("{shown} has no entry that compiles CUDA; with CMake, configure with the option that turns CUDA on");
    }
    planned.known.depends_on.push(path.to_owned());
    planned.omit(Unselected::Units);
    let terms = Terms::new(context, &planned.project)?;
    let our_version = LazyCell::new(|| context.session().ok()?.toolkit.version().ok()?.parse().ok());
    let mut compiles = Vec::new();
    for entry in entries.iter().filter(|entry| !is_compiler_test(&entry.file)) {
        match (planned.project.excludes(&entry.file), &entry.line) {
            (Some(reason), _) => planned.leave_out(&entry.file, reason),
            (None, None) => planned.leave_out(&entry.file, Reason::NotNvcc),
            (None, Some(line)) if line.has(Role::Mode(Mode::OptixIr)) => {
                planned.leave_out(&entry.file, Reason::OptixIr)
            }
            (None, Some(line)) => {
                let failed = |problem| error!("{shown}: the entry of {}: {problem}", entry.file.display());
                let whole = with_options_files(line, &entry.directory, planned).map_err(failed)?;
                let compile = compile_of(context, entry, &whole, &terms, planned).map_err(failed)?;
                // Only the link decides which architectures optimized code is made for.
                if !line.has(Role::OptimizedLink) {
                    let toolkit = if is_ours(context, entry) { *our_version } else { None };
                    let mut module = compile.module(planned.name(&entry.file), toolkit, &terms);
                    module.follows_gpu = names_no_arch(&whole);
                    planned.known.survey.modules.push(module);
                }
                compiles.push(compile);
            }
        }
    }
    let added = terms.missing_archs(compiles.iter());
    if !added.is_empty() {
        let archs = text::list(&added);
        planned.note(format!("{shown} compiles nothing for {archs}, so its other flags were taken to hold there"));
    }
    for compile in &compiles {
        planned.note(compile.is_relocatable.then(|| BEFORE_THE_LINK.to_owned()));
        let mut machine_code = compile.machine_code();
        machine_code.extend(added.iter().copied().map(Code::direct));
        machine_code.sort();
        for (output, mut codes) in [(compile.output, machine_code), (Output::Ptx, compile.just_in_time(&terms.for_ptx))]
        {
            codes.retain(|code| terms.selects(code.arch));
            if !codes.is_empty() {
                planned.plans.push(compile.plan(&planned.project.package, output, &codes));
            }
        }
    }
    Ok(())
}

/// Whether the entry's compiler is the one that measures it, so that its version is known.
fn is_ours(context: &Context, entry: &Entry) -> bool {
    let (Some(nvcc), Ok(session)) = (&entry.nvcc, context.session()) else { return false };
    let found = which::which_in(nvcc, env::unwatched("PATH"), &entry.directory).ok();
    let real = |path: &Path| path.canonicalize().ok();
    found.and_then(|path| real(&path)).is_some_and(|path| Some(path) == real(&session.toolkit.nvcc))
}

/// An entry that names none is compiled for the architectures to check, which need not be those of the build.
fn names_no_arch(line: &CommandLine) -> bool {
    line.value(Role::Architecture).map_or(line.value(Role::GenerateCode).is_none(), |arch| arch == "native")
}

fn with_options_files(line: &CommandLine, dir: &Path, planned: &mut Planned) -> Result<CommandLine> {
    if !dir.is_dir() {
        bail!("its directory {} does not exist; generate the database on this machine", dir.display());
    }
    let (line, options_files) = line.clone().inlined(dir);
    if let Some(name) = line.value(Role::OptionsFile) {
        bail!("its options file {name} cannot be read; configure the build again");
    }
    planned.known.depends_on.extend(options_files.into_iter().map(|file| files::normalize(&file.path)));
    Ok(line)
}

fn compile_of(
    context: &Context,
    entry: &Entry,
    line: &CommandLine,
    terms: &Terms,
    planned: &mut Planned,
) -> Result<Compile> {
    let dir = &entry.directory;
    let output = compile::output_of(line);
    let mut flags = Flags::of_call(line, dir);
    flags.nvcc.extend(terms.flags.iter().cloned());
    Ok(Compile {
        source: entry.file.clone(),
        flags,
        targets: targets(context, line, output, planned)?,
        output,
        is_relocatable: line.is_relocatable() || line.has(Role::OptimizedLink),
        finds_launches: output == Output::StaticLib && !terms.skips_launches,
        product: planned.name(&dir.join(line.value(Role::Output).unwrap_or_default())),
    })
}

fn targets(context: &Context, line: &CommandLine, output: Output, planned: &mut Planned) -> Result<Vec<Target>> {
    let is_native = line.value(Role::Architecture) == Some("native");
    let mut stated = if is_native { line.clone().without(Role::Architecture) } else { line.clone() };
    stated.0.retain(|argument| matches!(argument.role, Role::Architecture | Role::Code | Role::GenerateCode));
    let mut targets = Vec::new();
    if !stated.0.is_empty() {
        // A database can name an architecture that this toolkit lacks, and that `--arch` leaves out.
        let parsed = nvcc::targets(&stated);
        let asked = context.session()?.targets(planned.project.root(), stated.words());
        targets = asked.or_else(|problem| if parsed.is_empty() { Err(problem) } else { Ok(parsed) })?;
    }
    if output == Output::Ptx {
        targets.iter_mut().for_each(|target| target.machine_code = None);
    }
    if is_native || stated.0.is_empty() {
        let chosen = archs::to_check(&context.common.archs, &planned.project.config.defaults)?.archs;
        let archs = text::list(&chosen);
        planned.note(format!("entries with -arch=native or with no architecture were compiled for {archs}"));
        targets.extend(compile::native_targets(&chosen, output));
    }
    Ok(targets)
}
