//! From source to PTX with NVRTC, as a program does while it runs.

mod headers;
mod library;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use nvocc_core::{Error, Key, Location, Name, Result, bail, text};

use self::headers::{Headers, Places};
use self::library::{Program, Translated};
use super::job::Job;
use super::manifest::Manifest;
use super::recipe::head_and_tail;
use super::translate::{Files, Placed, Translation, Translator, only_ptx};
use super::trial::Trial;
use super::{Blob, Reads, Search};
use crate::files;
use crate::nvcc::{Argument, CommandLine, Role};
use crate::parse::{includes, ptx};
use crate::plan::{Linkage, kernel_text};
use crate::tools::slots::Turn;

pub use library::Library;

/// These options are for ptxas and the host compiler.
const NOT_FOR_NVRTC: [&str; 3] = ["Xptxas", "ccbin", "Xcompiler"];

pub struct Nvrtc;

impl Translator for Nvrtc {
    fn translate(&self, job: &Job<'_>, with_files: bool, turn: &mut Turn<'_>) -> Result<Translation> {
        let call = Call::of(job)?;
        let key = call.key();
        job.translation(key, with_files, || {
            turn.wait(u64::MAX);
            call.translate_anew().map(|(files, manifest)| (files, job.keep_manifest(key, manifest)))
        })
    }
}

/// What NVRTC is told of one job.
struct Call<'a> {
    job: &'a Job<'a>,
    library: Library,
    /// All but those that name a path.
    options: Vec<String>,
    /// From the job's folder, as are the others.
    include_dirs: Vec<String>,
    forced_headers: Vec<String>,
    /// NVRTC searches none unasked, so programs pass these.
    toolkit_dirs: Vec<&'a str>,
    /// The source's name in messages.
    file: String,
}

impl<'a> Call<'a> {
    fn of(job: &'a Job<'a>) -> Result<Self> {
        let (flags, preprocessing) = (job.flags, job.device_preprocessing()?);
        let mut call = Self {
            job,
            library: Library::find(&job.session.toolkit, Some(&job.recipe.top()), &job.recipe.version)?,
            options: vec![format!("--gpu-architecture=compute_{}", job.ptx_arch().code())],
            include_dirs: flags.includes.clone(),
            forced_headers: Vec::new(),
            toolkit_dirs: includes::from_arguments(&preprocessing.args).dirs,
            file: files::relative(&job.plan().root.join(&job.unit.source), job.dir()),
        };
        call.toolkit_dirs.retain(|dir| Path::new(dir).is_absolute());
        call.options.extend((job.plan().linkage != Linkage::WholeProgram).then(|| "-rdc=true".to_owned()));
        call.options.extend(flags.defines.iter().map(|define| format!("-D{define}")));
        for argument in CommandLine::parse(&flags.nvcc).0 {
            call.add(argument);
        }
        for relocation in &job.plan().relocations {
            for path in call.include_dirs.iter_mut().chain(&mut call.forced_headers) {
                *path = relocation.apply(path, job.dir()).unwrap_or(path.clone());
            }
        }
        Ok(call)
    }

    fn add(&mut self, argument: Argument) {
        match (argument.name, argument.value.clone()) {
            ("I", Some(dir)) => self.include_dirs.push(dir),
            ("include", Some(header)) => self.forced_headers.push(header),
            (name, _) if NOT_FOR_NVRTC.contains(&name) => {}
            // NVRTC wants an option and its value in one word.
            (_, Some(value)) if argument.role != Role::Input => self.options.extend(argument.with_value(value).words),
            _ => self.options.extend(argument.words),
        }
    }

    fn search_dirs(&self) -> impl Iterator<Item = &str> {
        self.include_dirs.iter().map(String::as_str).chain(self.toolkit_dirs.iter().copied())
    }

    fn has_line_info(&self) -> bool {
        CommandLine::parse(&self.options).0.iter().any(|argument| matches!(argument.name, "G" | "lineinfo"))
    }

    fn key(&self) -> Key {
        let job = self.job;
        // Line information holds absolute paths.
        let folder = if self.has_line_info() { files::portable(job.dir()) } else { String::new() };
        let edit = job.trial().map(Trial::edit_key);
        let lists = [&self.options, &self.include_dirs, &self.forced_headers, &job.flags.name_expressions];
        let settings = format!("{lists:?} {:?} {edit:?} {folder} {}", self.toolkit_dirs, self.file);
        let tools = job.recipe.device_tools.with("nvrtc").with(head_and_tail(&self.library.path));
        tools.with(settings).and(job.source_key())
    }

    /// A string has no file, and its includes start from the job's folder.
    fn source_path(&self) -> PathBuf {
        let file = Path::new(&self.file);
        if self.job.unit.embedded.is_some() { file.file_name().unwrap_or_default().into() } else { file.to_owned() }
    }

    fn translate_anew(&self) -> Result<(Files, Manifest<Placed>)> {
        let (job, started) = (self.job, self.job.start_reading());
        let text = match &job.unit.embedded {
            Some(string) => string.text.clone(),
            None => files::read_text(&job.dir().join(&self.file), files::MAX_DATA_BYTES)?,
        };
        let own: Vec<&str> = self.include_dirs.iter().map(String::as_str).collect();
        let forced: Vec<&str> = self.forced_headers.iter().map(String::as_str).collect();
        let places = Places { dir: job.dir(), own: &own, toolkit: &self.toolkit_dirs };
        let beside = self.source_path().with_file_name("");
        let headers = headers::follow(&text, &beside, &forced, &self.options.join(" "), &places);

        let source = match job.trial().filter(|trial| trial.bounds.is_some()) {
            Some(trial) => self.with_trial(&text, trial)?,
            None => kernel_text::named(&text, &self.file),
        };
        let Translated { ptx, log } = self.compile(&source, false)?;
        if !ptx::is_ptx(&ptx) {
            bail!("NVRTC made no PTX; remove the flags that ask it for something else");
        }
        if let Some(trial) = job.trial() {
            check_bounds(&ptx, trial)?;
        }
        let locations = self.locate(&ptx, &text, &source, &headers)?;
        let warnings = text::join([log.trim_end().to_owned()].into_iter().chain(self.mixed_releases(&ptx)), "\n");
        let files = only_ptx(Blob::new(ptx));
        let (declared, warnings) = (Default::default(), warnings.trim().to_owned());
        let result = Placed { files: job.save(&files), locations, declared, warnings };
        Ok((files, Manifest { reads: self.reads(headers, started), result }))
    }

    fn with_trial(&self, text: &str, trial: &Trial) -> Result<String> {
        if self.job.name(&self.file) != trial.file {
            bail!("with NVRTC, only a kernel in the source itself can be tuned, and this one is in {}", trial.file);
        }
        // Emptying the other kernels could drop a directive.
        let trial = Trial { isolate: false, ..trial.clone() };
        let spelled = kernel_text::spelled_out(text, &self.file);
        Ok(text::decode(&trial.rewrite(spelled.as_bytes(), &|file| self.job.name(file))?))
    }

    fn compile(&self, source: &str, adds_line_info: bool) -> Result<Translated> {
        // NVRTC shares this process's working folder, so every path is absolute.
        let dir = self.job.dir();
        let mut options = self.options.clone();
        options.extend(
            self.search_dirs().map(|include| format!("--include-path={}", files::portable(&dir.join(include)))),
        );
        for header in &self.forced_headers {
            let path = dir.join(header);
            let header = if path.is_file() { &files::portable(&path) } else { header };
            options.push(format!("--pre-include={header}"));
        }
        options.extend(adds_line_info.then(|| "-lineinfo".to_owned()));
        let source = if adds_line_info || self.has_line_info() {
            kernel_text::renamed(source, &self.file, &files::portable(&dir.join(&self.file)))
        } else {
            source.to_owned()
        };
        let program = Program {
            source,
            path: files::portable(&dir.join(self.source_path())),
            options,
            name_expressions: self.job.flags.name_expressions.clone(),
        };
        let shorten = |message: &str| message.replace(&format!("{}/", files::portable(dir)), "");
        match self.library.compile(program, self.job.session.timeout) {
            Ok(compiled) => Ok(Translated { log: shorten(&compiled.log), ..compiled }),
            Err(problem) => Err(Error::new(shorten(&problem.to_string()) + advice(&problem.to_string()))),
        }
    }

    /// Where each kernel is defined. If the text leaves doubt, a second compile with `-lineinfo` tells, since that flag
    /// must not change the code that is measured.
    fn locate(&self, ptx: &[u8], text: &str, source: &str, headers: &Headers) -> Result<BTreeMap<String, Location>> {
        let mut written: HashMap<String, Vec<Location>> = HashMap::new();
        let own = headers.own.iter().map(|(file, text)| (file, text.as_str()));
        for kernel in own.chain([(&self.file, text)]).flat_map(|(file, text)| kernel_text::definitions(text, file)) {
            written.entry(kernel.identifier).or_default().push(kernel.location);
        }
        let mut module = ptx::parse(ptx)?;
        let mut locations = BTreeMap::new();
        for entry in &module.entries {
            if let Some([only]) = written.get(&Name::of(&entry.symbol).identifier()).map(Vec::as_slice) {
                locations.insert(entry.symbol.clone(), only.clone());
            }
        }
        if locations.len() < module.entries.len() && !self.has_line_info() {
            module = ptx::parse(&self.compile(source, true)?.ptx)?;
        }
        for entry in &module.entries {
            if let Some((file, line)) = module.location(entry) {
                let file = files::relative(&self.job.dir().join(file), self.job.dir());
                locations.entry(entry.symbol.clone()).or_insert(Location { file, line });
            }
        }
        Ok(locations)
    }

    fn reads(&self, headers: Headers, started: i128) -> Reads {
        let mut arguments: Vec<String> = self.search_dirs().map(|dir| format!("-I{dir}")).collect();
        arguments.extend(self.forced_headers.iter().map(|header| format!("-include{header}")));
        let search = Search {
            dir: self.job.dir(),
            arguments: &arguments,
            built_in_dirs: Some(&[]),
            toolkit: &self.job.recipe.top(),
            started,
        };
        let named: Vec<String> = [self.file.clone()].into_iter().chain(headers.files).collect();
        let reads = Reads::of(&named, &search, &self.job.session.seen, &self.job.session.scans);
        Reads { is_partial: reads.is_partial || headers.is_partial, may_launch: false, ..reads }
    }

    fn mixed_releases(&self, ptx: &[u8]) -> Option<String> {
        let head = text::lossy(&ptx[..ptx.len().min(400)]);
        let release = text::between(&head, ", release ", ",")?;
        let ptxas = &self.job.recipe.version;
        let is_mixed = !ptxas.starts_with(&format!("{release}."));
        is_mixed.then(|| format!("warning: the PTX comes from NVRTC {release}, and its figures from ptxas {ptxas}"))
    }
}

/// Bounds that a macro spells are out of the rewrite's sight, and could win over the trial's.
fn check_bounds(ptx: &[u8], trial: &Trial) -> Result<()> {
    let Some((threads, blocks)) = trial.bounds else { return Ok(()) };
    let has_them = |entry: &ptx::Entry| {
        let bounds = entry.bounds.unwrap_or_default();
        (bounds.max_threads, bounds.min_blocks) == (Some(threads), Some(blocks))
            && Name::of(&entry.symbol).identifier() == trial.identifier
    };
    if !ptx::parse(ptx)?.entries.iter().any(has_them) {
        bail!("`{}` keeps the launch bounds that a macro gives it; remove them while you tune it", trial.identifier);
    }
    Ok(())
}

fn advice(problem: &str) -> &'static str {
    if problem.contains("unrecognized option") {
        "\nNVRTC takes fewer flags than nvcc. Give its sources a [[target]] with `flags` of their own."
    } else if problem.contains("invalid value for --gpu-architecture") {
        "\nThis NVRTC does not build for that architecture; change `archs`, or use another toolkit."
    } else if problem.contains("__nv_name_map") {
        "\nCheck `name-expressions` in the config."
    } else {
        ""
    }
}
