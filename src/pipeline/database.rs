//! Plans the CUDA entries of a compilation database.

use std::path::Path;

use nvocc_core::config::Output;
use nvocc_core::model::Arch;
use nvocc_core::survey::State;
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::nvcc::{self, CommandLine, Mode, Role};
use nvocc_engine::plan::{Flags, archs};

use super::settings::{extra_flags, required_archs};
use super::{Part, built};
use crate::context::Context;
use crate::intercept::arguments::is_cmake_probe;
use crate::intercept::compile::{self, Build, Compile};
use crate::intercept::database::{self, Entry};
use crate::intercept::replay::{Terms, missing_archs};
use crate::{Result, bail, error};

const BEFORE_THE_LINK: &str = "a compilation database names no device link, so relocatable code has its figures from before \
    the link; `cargo nvocc build --exec` sees the link";

/// By its name, or as JSON that is a list.
pub fn is_database(path: &Path) -> bool {
    let is_list = || files::read_text(path, files::MAX_DATA_BYTES).is_ok_and(|json| json.trim_start().starts_with('['));
    path.ends_with(database::FILE_NAME) || files::has_extension(path, "json") && is_list()
}

pub fn plan(context: &Context<'_>, path: &Path, flags: &[String], part: &mut Part) -> Result<()> {
    let (json, shown) = (files::read_text(path, files::MAX_DATA_BYTES)?, files::relative(path, &context.cwd));
    let entries =
        database::parse(&json, path.parent().unwrap_or(path)).map_err(|problem| error!("{shown}: {problem}"))?;
    if entries.is_empty() {
        bail!("{shown} has no entry that compiles CUDA; with CMake, configure with the option that turns CUDA on");
    }
    part.depends_on.push(path.to_owned());
    part.built.get_or_insert_default();
    let terms = Terms {
        required: required_archs(context, &part.project)?,
        flags: extra_flags(flags, &context.cwd)?,
        ..built::terms(context, &part.project)?
    };
    let mut compiles = Vec::new();
    for entry in entries.iter().filter(|entry| !is_cmake_probe(&entry.file)) {
        let compile = compile_of(context, entry, &terms, part);
        compiles
            .extend(compile.map_err(|problem| error!("{shown}: the entry of {}: {problem}", entry.file.display()))?);
    }
    let added = missing_archs(compiles.iter(), &terms);
    if !added.is_empty() {
        let archs = text::join(&added, ", ");
        part.survey.note(format!("{shown} compiles nothing for {archs}, so its other flags were taken to hold there"));
    }
    for compile in &compiles {
        part.survey.note(compile.is_relocatable.then(|| BEFORE_THE_LINK.to_owned()));
        let mut machine_code = compile.machine_code();
        machine_code.extend(added.iter().copied().map(Build::direct));
        machine_code.sort();
        for (output, mut builds) in
            [(compile.output, machine_code), (Output::Ptx, compile.just_in_time(&terms.for_ptx))]
        {
            builds.retain(|build| terms.selects(build.arch));
            part.plans.extend((!builds.is_empty()).then(|| compile.plan(&part.project.package, output, &builds)));
        }
    }
    Ok(())
}

/// `None` for an entry that is not measured, which the survey then says.
fn compile_of(context: &Context<'_>, entry: &Entry, terms: &Terms, part: &mut Part) -> Result<Option<Compile>> {
    let (config, root) = (part.project.config.clone(), part.project.package.dir.clone());
    let unit = files::relative(&entry.file, &root);
    let state = match (&entry.line, config.exclusion(&config.defaults, &entry.file)) {
        (_, Some(pattern)) => State::Excluded(format!("{}:{}", config.file_from(&root), pattern.line)),
        (None, _) => State::NotMeasured("its compiler is not nvcc; check the object that it makes".to_owned()),
        (Some(line), _) if line.has(Role::Mode(Mode::OptixIr)) => State::NotMeasured(
            "it is compiled to OptiX IR, which has no figures until OptiX finishes it on a GPU".to_owned(),
        ),
        (Some(line), _) => {
            let line = inlined(line.clone(), entry, part)?;
            let output = compile::output_of(&line);
            let mut flags = Flags::of_call(&line, &entry.directory);
            flags.nvcc.extend(terms.flags.iter().cloned());
            let product = entry.directory.join(line.value(Role::Output).unwrap_or_default());
            return Ok(Some(Compile {
                source: entry.file.clone(),
                flags,
                targets: targets(context, &line, output, part)?,
                output,
                is_relocatable: line.is_relocatable() || line.has(Role::OptimizedLink),
                finds_launches: output == Output::StaticLib && !terms.skips_launches,
                product: files::relative(&product, &root),
            }));
        }
    };
    part.survey.account(&unit, state);
    Ok(None)
}

fn inlined(line: CommandLine, entry: &Entry, part: &mut Part) -> Result<CommandLine> {
    if !entry.directory.is_dir() {
        bail!("its directory {} does not exist; generate the database on this machine", entry.directory.display());
    }
    let (line, found) = line.inlined(&entry.directory);
    if let Some(name) = line.value(Role::OptionsFile) {
        bail!("its options file {name} cannot be read; configure the build again");
    }
    part.depends_on.extend(found.into_iter().map(|file| files::normalize(&file.path)));
    Ok(line)
}

fn targets(context: &Context<'_>, line: &CommandLine, output: Output, part: &mut Part) -> Result<Vec<nvcc::Target>> {
    let mut targets = nvcc::targets(line);
    if output == Output::Ptx {
        targets.iter_mut().for_each(|target| target.machine_code = None);
    }
    if !targets.is_empty() {
        return Ok(targets);
    }
    let archs: Vec<Arch> = match line.value(Role::Architecture) {
        Some(all @ ("all" | "all-major")) => {
            let mut archs = context.session()?.toolkit.archs()?;
            let lowest = archs.first().copied();
            archs.retain(|arch| all == "all" || Some(*arch) == lowest || arch.number() % 10 == 0);
            archs
        }
        Some(other) if other != "native" => bail!("`{other}` is not an architecture"),
        _ => {
            let choice = archs::to_check(&context.common.archs, &part.project.config.defaults)?;
            let archs = text::join(&choice.archs, ", ");
            part.survey.note(format!("entries with -arch=native or with no architecture were compiled for {archs}"));
            choice.archs
        }
    };
    Ok(compile::native_targets(&archs, output))
}
