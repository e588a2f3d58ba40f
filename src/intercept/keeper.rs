//! Makes the records of a call that succeeded, from the steps that nvcc printed and the files that it kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use nvocc_core::key::Key;
use nvocc_core::lists::extend_unique;
use nvocc_engine::files;
use nvocc_engine::measure::{Reads, Search, Seen, built_in_dirs, host_code};
use nvocc_engine::nvcc::{CommandLine, Role, inline_tool_options};
use nvocc_engine::parse::commands::{self, Commands, Step, Tool};
use nvocc_engine::parse::preprocessed::{Location, each_line, kernel_locations};
use nvocc_engine::parse::{cubin, definitions, log, ptx};
use nvocc_engine::sites::{Found, HostCode};
use nvocc_engine::tools::process;
use nvocc_engine::tools::scratch::Scratch;

use super::arguments::{self, Invocation};
use super::record::{self, Call, Module, Output, Record, Run, Source};
use super::shim::Shim;
use super::store;
use crate::{Error, Result, error};

const SOURCE_NAME: &str = "--orig_src_file_name";
const STUB_NAME: &str = "--stub_file_name";
const SPLIT_NAME: &str = "--gen_c_file_name";

pub struct Keeper<'a> {
    pub shim: &'a Shim,
    pub call: Call,
    pub line: CommandLine,
    pub scratch: &'a Scratch,
    pub started: i128,
    /// When the output that the call replaced was written.
    pub earlier_output: Option<SystemTime>,
}

/// Copies the files of nvcc's steps into one record's folder.
struct Writer<'a> {
    keeper: &'a Keeper<'a>,
    commands: &'a Commands,
    folder: &'a Scratch,
    has_files: bool,
    kept: usize,
}

impl Keeper<'_> {
    pub fn keep(mut self, printed: &str) -> Result<()> {
        let parsed = Commands::parse(printed, cfg!(windows));
        let (problem, mut commands) = (parsed.as_ref().err().cloned(), parsed.unwrap_or_default());
        let mut options_files = Vec::new();
        for step in &mut commands.steps {
            inline_tool_options(&mut step.args, &self.call.cwd, &mut options_files);
        }
        for path in options_files.into_iter().map(|file| files::normalize(&file.path)) {
            extend_unique(&mut self.call.options_files, record::digest(&path).map(|digest| (path, digest)));
        }
        files::create_dir(&self.shim.records)?;
        for (output, names) in self.outputs(&commands.steps) {
            let mut record = Record {
                format: record::FORMAT,
                call: self.call.clone(),
                output: Output::of(files::normalize(&self.call.cwd.join(output))),
                toolkit: commands::toolkit_version(&commands.steps),
                problem: problem.clone(),
                ..Record::default()
            };
            let folder = Scratch::within(&self.shim.records)?;
            let has_files = !Invocation::of(&self.line).collides;
            let mut writer = Writer { keeper: &self, commands: &commands, folder: &folder, has_files, kept: 0 };
            if let Err(problem) = writer.describe(&names, &mut record) {
                (record.sources, record.problem) = (Vec::new(), Some(problem.to_string()));
            }
            record.was_up_to_date = self.was_up_to_date(&record);
            store::add(&self.shim.records, &folder, &record)?;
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
        let own = |name: &&'s str| Some((arguments::own_output(&self.line, Path::new(name))?, vec![*name]));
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

    fn was_up_to_date(&self, record: &Record) -> bool {
        let mut inputs: Vec<PathBuf> = self.call.options_files.iter().map(|(path, _)| path.clone()).collect();
        inputs.extend(record.sources.iter().flat_map(|source| source.files_read(&self.call.cwd)));
        self.line.values(Role::Input).count() == 1
            && !record.sources.is_empty()
            && inputs.iter().all(|path| record::modified(path) < self.earlier_output)
    }
}

fn ptx_input(step: &Step) -> Option<&str> {
    step.args.iter().map(String::as_str).find(|arg| arg.ends_with(".ptx"))
}

impl<'a> Writer<'a> {
    fn steps(&self, tool: Tool) -> impl Iterator<Item = &'a Step> + use<'a> {
        self.commands.steps.iter().filter(move |step| step.tool() == tool)
    }

    /// What went to a stream cannot be kept.
    fn keep(&mut self, path: &str) -> Result<String> {
        self.has_files &= path != "-" && record::digest(Path::new(path)).is_some();
        self.kept += 1;
        if self.has_files {
            std::fs::copy(path, self.folder.path().join(self.kept.to_string()))
                .map_err(|cause| Error::io("keep", Path::new(path), &cause))?;
        }
        Ok(self.kept.to_string())
    }

    fn runs(&mut self, steps: impl Iterator<Item = &'a Step>) -> Result<Vec<Run>> {
        let attributed = self.commands.steps.iter().all(printed_its_own_log);
        let mut runs = Vec::new();
        for step in steps {
            let (Some(arch), Some(cubin)) = (step.arch(), step.output()) else { continue };
            let log = attributed.then(|| step.printed.clone());
            runs.push(Run { arch, options: step.assembler_options(), log, cubin: self.keep(cubin)? });
        }
        Ok(runs)
    }

    fn describe(&mut self, names: &[&str], record: &mut Record) -> Result<()> {
        for name in names {
            let mut source = self.source(name)?;
            if source.objects.is_empty() && names.len() == 1 {
                source.objects.extend(record.output.digest);
            }
            record.sources.push(source);
        }
        // nvcc runs nvlink for every program, whether or not there is device code to link.
        let is_empty = |step: &Step| {
            let image = step.output().and_then(|path| std::fs::read(path).ok());
            image.is_some_and(|image| cubin::parse(&image).is_ok_and(|cubin| cubin.kernels.is_empty()))
        };
        let linkers: Vec<&Step> = self.steps(Tool::Linker).filter(|step| !is_empty(step)).collect();
        record.link_inputs = linkers.first().map(|step| link_inputs(step)).unwrap_or_default();
        record.links = self.runs(linkers.into_iter())?;
        record.has_files = self.has_files;
        Ok(())
    }

    fn source(&mut self, name: &str) -> Result<Source> {
        let is_own = |step: &&Step| step.value(SOURCE_NAME) == Some(name);
        let front_ends: Vec<&Step> = self.steps(Tool::FrontEnd).filter(is_own).collect();
        let splitter = self.steps(Tool::Other).find(is_own);
        let split = splitter.and_then(|step| step.value(SPLIT_NAME));
        let host = self.steps(Tool::Other).find(|step| step.has("-c") && split.is_some_and(|split| step.has(split)));
        let mut source = Source {
            path: files::normalize(&self.keeper.call.cwd.join(name)),
            is_relocatable: self.keeper.line.is_relocatable() || front_ends.iter().any(|cicc| cicc.has("--device-c")),
            is_optix: front_ends.iter().any(|cicc| cicc.has("--emit-optix-ir")),
            reads: self.reads(name, &front_ends.iter().copied().chain(splitter).collect::<Vec<_>>()),
            objects: host.and_then(|step| record::digest(Path::new(step.output()?))).into_iter().collect(),
            has_host_code: host.is_some(),
            ..Source::default()
        };
        if front_ends.is_empty() {
            source.modules.push(self.module(name, None)?);
        }
        for cicc in front_ends.iter().filter(|_| !source.is_optix) {
            source.modules.push(self.module(cicc.output().unwrap_or_default(), Some(cicc))?);
        }
        if let Some((splitter, host)) = splitter.zip(host)
            && self.has_files
            && !self.keeper.shim.run.skips_launches
        {
            let may_launch = source.reads.may_launch;
            source.launches =
                Some(if may_launch { self.launches(splitter, host, &front_ends) } else { Ok(Found::default()) });
        }
        Ok(source)
    }

    fn module(&mut self, ptx: &str, cicc: Option<&Step>) -> Result<Module> {
        let stated = || ptx::parse(&std::fs::read(ptx).ok()?).ok()?.target;
        let arch = cicc.map_or_else(stated, Step::arch).ok_or_else(|| error!("{ptx} is for no known architecture"))?;
        let assemblies = self.runs(self.steps(Tool::Assembler).filter(|step| step.has(ptx)))?;
        let for_optimized_link = cicc.is_some_and(|cicc| cicc.has("-olto") || cicc.has("-lto"));
        let image = format!("file={ptx}");
        let is_packed = self.steps(Tool::Other).any(|step| step.args.iter().any(|arg| arg.ends_with(&image)));
        Ok(Module {
            arch,
            ptx: self.keep(ptx)?,
            ships_ptx: !for_optimized_link && (is_packed || assemblies.is_empty()),
            for_optimized_link,
            locations: cicc.filter(|_| self.has_files).map(locations).unwrap_or_default(),
            assemblies,
        })
    }

    /// `readers` take the preprocessor's outputs.
    fn reads(&self, name: &str, readers: &[&Step]) -> Reads {
        let feeds = |step: &&Step| readers.iter().any(|reader| reader.reads_output_of(step));
        let passes: Vec<&Step> = self.steps(Tool::Preprocessor).filter(feeds).collect();
        let mut named = vec![name.to_owned()];
        for path in passes.iter().filter_map(|step| step.output()).filter(|_| self.has_files) {
            named.extend(each_line(&std::fs::read(path).unwrap_or_default(), |_, _, _, _| {}));
        }
        // `#line` can name a file that is not there.
        named.retain(|file| Path::new(file).is_file());
        named.sort();
        named.dedup();
        let built_in = passes.first().and_then(|step| built_in_dirs(Path::new(&step.program)));
        let search = Search {
            dir: &self.keeper.call.cwd,
            arguments: passes.first().map_or(&[], |step| &step.args),
            built_in_dirs: built_in.as_deref(),
            toolkit: &files::normalize(Path::new(self.commands.variable("TOP").unwrap_or_default())),
            started: self.keeper.started,
        };
        Reads::of(&named, &search, &Seen::default())
    }

    fn launches(&self, splitter: &Step, host: &Step, front_ends: &[&Step]) -> HostCode {
        let find = || -> Result<Found> {
            let wanted = splitter.value(STUB_NAME).unwrap_or_default();
            let mut stubs = front_ends.iter().filter_map(|cicc| cicc.value(STUB_NAME));
            let stub = stubs.find(|path| Path::new(path).ends_with(wanted)).unwrap_or(wanted);
            let read = |path: &str| files::read(Path::new(path), files::MAX_DATA_BYTES);
            let (split, stub) = (read(splitter.value(SPLIT_NAME).unwrap_or_default())?, read(stub)?);
            let scratch = self.keeper.scratch;
            let [input, output] =
                ["nvocc-probe.cpp", "nvocc-probe.s"].map(|name| files::portable(&scratch.path().join(name)));
            let steps = [splitter.clone(), host.clone()];
            host_code::find_launches(&steps, [&split, &stub], [&input, &output], |step, source| {
                files::write(Path::new(&input), source)?;
                let mut command = Command::new(&step.program);
                command.args(&step.args);
                process::run(command, None, process::timeout()?)?.success()?;
                read(&output)
            })
        };
        find().map_err(|problem| host_code::reason(&problem))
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
        let members = record::archive_members(&path);
        digests.extend(members.is_empty().then(|| record::digest(&path)).flatten());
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

fn locations(cicc: &Step) -> BTreeMap<String, Location> {
    let read = |path: Option<&str>| std::fs::read(path?).ok();
    let source = read(cicc.args.iter().map(String::as_str).find(|arg| arg.ends_with(".ii"))).unwrap_or_default();
    if let Some(listing) = read(cicc.value("--gen_device_file_name")) {
        return kernel_locations(&listing, &each_line(&source, |_, _, _, _| {}));
    }
    let definitions = definitions::declarations(&source).into_iter().filter(|found| found.body.is_some());
    definitions.rev().map(|found| (found.identifier, found.location)).collect()
}
