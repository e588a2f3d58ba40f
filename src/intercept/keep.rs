//! Describes a call that succeeded, from the steps that nvcc printed and the files that it kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nvocc_core::{Key, Location, extend_unique};
use nvocc_engine::measure::{Scans, Search, built_in_dirs};
use nvocc_engine::nvcc::inline_tool_options;
use nvocc_engine::parse::commands::{self, Commands, STUB, Step, Tool};
use nvocc_engine::parse::cpp::Lines;
use nvocc_engine::parse::preprocessed::kernel_locations;
use nvocc_engine::parse::{cubin, definitions, log, ptx, signatures};
use nvocc_engine::plan::kept::{Assembly, HostFiles, Module};
use nvocc_engine::{CommandLine, Fingerprint, Reads, Role, Scratch, Seen, files};

use super::call::{self, Call, Invocation, Source};
use super::intent::{self, Intent};
use super::log::Log;
use crate::{Error, Result, error};

const SOURCE_NAME: &str = "--orig_src_file_name";
const SPLIT_NAME: &str = "--gen_c_file_name";

/// A call of nvcc that has just ended.
pub struct Finished {
    pub invocation: Invocation,
    pub options_files: Fingerprint,
    pub line: CommandLine,
    /// As [`Search::started`] takes it.
    pub started: i128,
}

/// Copies the files of nvcc's steps into one call's folder.
struct Writer<'a> {
    finished: &'a Finished,
    commands: &'a Commands,
    folder: &'a Scratch,
    has_files: bool,
    kept: usize,
}

impl Finished {
    pub fn add_to(&self, log: &Log, printed: &str) -> Result<()> {
        let parsed = Commands::parse(printed, cfg!(windows));
        let problem = parsed.as_ref().err().cloned();
        let mut commands = parsed.unwrap_or_default();
        let mut of_tools = Vec::new();
        for step in &mut commands.steps {
            inline_tool_options(&mut step.args, &self.invocation.cwd, &mut of_tools);
        }
        let mut options_files = self.options_files.clone();
        let of_tools = Fingerprint::of_contents(of_tools.iter().map(|file| files::normalize(&file.path)));
        extend_unique(&mut options_files.paths, of_tools.paths);
        for (output, names) in self.outputs(&commands.steps) {
            let output = files::normalize(&self.invocation.cwd.join(output));
            let mut call = Call {
                invocation: self.invocation.clone(),
                options_files: options_files.clone(),
                content: call::content(&output),
                output,
                toolkit: commands::toolkit_version(&commands.steps),
                problem: problem.clone(),
                ..Call::default()
            };
            let folder = log.start_call()?;
            // The code of tile kernels is not kept, so only another compile gives their figures.
            let has_files = !Intent::of(&self.line).has_namesakes
                && !commands.steps.iter().any(|step| step.name() == commands::TILE_ASSEMBLER);
            let mut writer = Writer { finished: self, commands: &commands, folder: &folder, has_files, kept: 0 };
            if let Err(problem) = writer.describe(&names, &mut call) {
                call.sources.clear();
                call.problem = Some(problem.to_string());
            }
            log.add(&folder, &call)?;
        }
        Ok(())
    }

    /// Each output, with the names of its sources.
    fn outputs<'s>(&self, steps: &'s [Step]) -> Vec<(PathBuf, Vec<&'s str>)> {
        let mut names = Vec::new();
        for step in steps {
            let is_given = |step: &&Step| !steps.iter().any(|cicc| step.reads_output_of(cicc));
            let name = match step.tool() {
                Tool::FrontEnd => step.value(SOURCE_NAME),
                Tool::Assembler => Some(step).filter(is_given).and_then(ptx_input),
                _ => None,
            };
            extend_unique(&mut names, name);
        }
        let own = |name: &&'s str| Some((intent::own_output(&self.line, Path::new(name))?, vec![*name]));
        let named = self.line.value(Role::Output);
        if named.is_none()
            && !names.is_empty()
            && let Some(each) = names.iter().map(own).collect()
        {
            return each;
        }
        let output = named.or_else(|| steps.iter().rev().find_map(Step::output)).unwrap_or_default();
        vec![(output.into(), names)]
    }
}

fn ptx_input(step: &Step) -> Option<&str> {
    step.args.iter().map(String::as_str).find(|arg| arg.ends_with(".ptx"))
}

impl<'a> Writer<'a> {
    fn steps(&self, tool: Tool) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.commands.steps.iter().filter(move |step| step.tool() == tool)
    }

    /// Copies a file, and returns its name in the folder and its digest. What went to a stream cannot be kept.
    fn keep(&mut self, path: &str) -> Result<(String, Key)> {
        let digest = if path == "-" { None } else { files::digest(Path::new(path)) };
        self.has_files &= digest.is_some();
        self.kept += 1;
        let name = self.kept.to_string();
        if self.has_files {
            let file = std::fs::File::open(path).map_err(|cause| Error::io("read", Path::new(path), &cause))?;
            files::write_private(&self.folder.path().join(&name), file)?;
        }
        Ok((name, digest.unwrap_or(Key::of(b""))))
    }

    fn assemblies(&mut self, steps: impl Iterator<Item = &'a Step>) -> Result<Vec<Assembly>> {
        let logs_are_in_place = self.commands.steps.iter().all(printed_its_own_log);
        let mut assemblies = Vec::new();
        for step in steps {
            let (Some(arch), Some(cubin)) = (step.arch(), step.output()) else { continue };
            let log = logs_are_in_place.then(|| step.printed.clone());
            assemblies.push(Assembly { arch, options: step.assembler_options(), log, cubin: self.keep(cubin)?.0 });
        }
        Ok(assemblies)
    }

    fn describe(&mut self, names: &[&str], call: &mut Call) -> Result<()> {
        for name in names {
            let mut source = self.source(name)?;
            if names.len() == 1 {
                source.object = source.object.or(call.content.map(|(_, digest)| digest));
            }
            call.sources.push(source);
        }
        // nvcc runs nvlink for every program, whether or not there is device code to link.
        let is_empty = |step: &Step| {
            let image = step.output().and_then(|path| std::fs::read(path).ok());
            image.is_some_and(|image| cubin::parse(&image).is_ok_and(|cubin| cubin.kernels.is_empty()))
        };
        let linkers: Vec<&Step> = self.steps(Tool::Linker).filter(|step| !is_empty(step)).collect();
        call.link_inputs = linkers.first().map(|step| link_inputs(step)).unwrap_or_default();
        call.links = self.assemblies(linkers.into_iter())?;
        call.has_files = self.has_files;
        Ok(())
    }

    fn source(&mut self, name: &str) -> Result<Source> {
        let is_own = |step: &&Step| step.value(SOURCE_NAME) == Some(name);
        let front_ends: Vec<&Step> = self.steps(Tool::FrontEnd).filter(is_own).collect();
        let splitter = self.steps(Tool::Other).find(is_own);
        let split = splitter.and_then(|step| step.value(SPLIT_NAME));
        let host = self.steps(Tool::Other).find(|step| step.has("-c") && split.is_some_and(|split| step.has(split)));
        let reads = self.reads(name, &front_ends.iter().copied().chain(splitter).collect::<Vec<_>>());
        let mut source = Source {
            path: files::normalize(&self.finished.invocation.cwd.join(name)),
            is_relocatable: self.finished.line.is_relocatable() || front_ends.iter().any(|cicc| cicc.has("--device-c")),
            is_optix: front_ends.iter().any(|cicc| cicc.has("--emit-optix-ir")),
            object: host.and_then(|step| files::digest(Path::new(step.output()?))),
            has_host_code: host.is_some(),
            may_adapt: reads.may_adapt,
            ..Source::default()
        };
        if front_ends.is_empty() {
            source.modules.push(self.module(name, None, &[])?);
        }
        let read: Vec<String> = reads.inputs.files().map(str::to_owned).collect();
        if !source.is_optix {
            for cicc in &front_ends {
                source.modules.push(self.module(cicc.output().unwrap_or_default(), Some(cicc), &read)?);
            }
        }
        if let Some((splitter, host)) = splitter.zip(host)
            && self.has_files
            && reads.may_launch
        {
            source.host_files = self.host_files(splitter, host, &front_ends)?;
        }
        Ok(Source { inputs: reads.inputs, ..source })
    }

    fn module(&mut self, ptx: &str, cicc: Option<&Step>, read: &[String]) -> Result<Module> {
        let stated = || ptx::parse(&std::fs::read(ptx).ok()?).ok()?.target;
        let arch = cicc.map_or_else(stated, Step::arch).ok_or_else(|| error!("{ptx} is for no known architecture"))?;
        let assemblies = self.assemblies(self.steps(Tool::Assembler).filter(|step| step.has(ptx)))?;
        let for_optimized_link = cicc.is_some_and(Step::leaves_code_to_the_link);

        let is_packed = self.steps(Tool::Other).any(|step| step.packs(ptx));
        let (kept, ptx_key) = self.keep(ptx)?;
        let (locations, declared) = match cicc {
            Some(cicc) if self.has_files => declarations(cicc, read),
            _ => Default::default(),
        };
        Ok(Module {
            arch,
            ptx: kept,
            ptx_key,
            ships_ptx: !for_optimized_link && (is_packed || assemblies.is_empty()),
            for_optimized_link,
            locations,
            declared,
            assemblies,
        })
    }

    /// What the preprocessor read for the source `name`. `readers` are the steps that take its outputs.
    fn reads(&self, name: &str, readers: &[&Step]) -> Reads {
        let feeds = |step: &&Step| readers.iter().any(|reader| reader.reads_output_of(step));
        let passes: Vec<&Step> = self.steps(Tool::Preprocessor).filter(feeds).collect();
        let mut named = vec![name.to_owned()];
        if self.has_files {
            for path in passes.iter().filter_map(|step| step.output()) {
                named.extend(Lines::of(&std::fs::read(path).unwrap_or_default()).files);
            }
        }
        // `#line` can name a file that is not there.
        named.retain(|file| Path::new(file).is_file());
        named.sort();
        named.dedup();
        let built_in = passes.first().and_then(|step| built_in_dirs(Path::new(&step.program)));
        let search = Search {
            dir: &self.finished.invocation.cwd,
            arguments: passes.first().map_or(&[], |step| &step.args),
            built_in_dirs: built_in.as_deref(),
            toolkit: &files::normalize(Path::new(self.commands.variable("TOP").unwrap_or_default())),
            started: self.finished.started,
        };
        Reads::of(&named, &search, &Seen::default(), &Scans::default())
    }

    /// `None` where nvcc's steps name no such files.
    fn host_files(&mut self, splitter: &Step, host: &Step, front_ends: &[&Step]) -> Result<Option<HostFiles>> {
        let (Some(split), Some(wanted)) = (splitter.value(SPLIT_NAME), splitter.value(STUB)) else {
            return Ok(None);
        };
        let mut stubs = front_ends.iter().filter_map(|cicc| cicc.value(STUB));
        let stub = stubs.find(|path| Path::new(path).ends_with(wanted)).unwrap_or(wanted);
        // It is run later, without the build's PATH.
        let program =
            which::which(&host.program).map_or(host.program.clone(), |path| files::portable(&files::absolute(&path)));
        let steps = vec![splitter.clone(), Step { program, ..host.clone() }];
        let (split, split_key) = self.keep(split)?;
        let (stub, stub_key) = self.keep(stub)?;
        Ok(Some(HostFiles { steps, split, stub, key: split_key.and(stub_key) }))
    }
}

/// The digests of the files that nvlink was given, and of the members of those that are archives.
fn link_inputs(nvlink: &Step) -> Vec<Key> {
    let dirs: Vec<&str> = nvlink.args.iter().filter_map(|arg| arg.strip_prefix("-L")).collect();
    let mut digests = Vec::new();
    for arg in nvlink.args.iter().filter(|arg| Some(arg.as_str()) != nvlink.output() && *arg != "-lcudadevrt") {
        let library = |name: &str| {
            let mut places = dirs.iter().map(|dir| Path::new(dir).join(format!("lib{name}.a")));
            places.find(|path| path.is_file())
        };
        let path = arg.strip_prefix("-l").and_then(library).unwrap_or_else(|| arg.into());
        let members = call::archive_members(&path);
        if members.is_empty() {
            digests.extend(files::digest(&path));
        }
        digests.extend(members.into_iter().map(|(_, digest)| digest));
    }
    digests
}

/// nvcc's threads print each log when its step ends, which can be after another step was announced.
fn printed_its_own_log(step: &Step) -> bool {
    let mut figures = step.printed.lines().filter(|line| line.starts_with("ptxas info"));
    match step.tool() {
        _ if !step.threaded => true,
        Tool::Assembler => {
            let starts_module = |line: &str| line.contains("bytes gmem");
            let records = log::Log::parse(&step.printed).records;
            figures.next().is_some_and(starts_module)
                && !figures.any(starts_module)
                && !records.is_empty()
                && records.iter().all(|record| record.arch == step.arch())
        }
        _ => figures.next().is_none(),
    }
}

/// The place and the declaration of each kernel, as a [`Module`] holds them.
fn declarations(
    cicc: &Step,
    files_read: &[String],
) -> (BTreeMap<String, Location>, BTreeMap<String, signatures::Declared>) {
    let read = |path: &str| std::fs::read(path).ok();
    if let Some((listing, signatures)) = signatures::listing::of_step(cicc, read) {
        return (kernel_locations(&listing, files_read), signatures.declared());
    }
    let source = cicc.args.iter().find(|arg| arg.ends_with(".ii")).and_then(|path| read(path)).unwrap_or_default();
    let definitions = definitions::declarations(&source).into_iter().filter(|found| found.body.is_some());
    (definitions.rev().map(|found| (found.identifier, found.location)).collect(), BTreeMap::new())
}
