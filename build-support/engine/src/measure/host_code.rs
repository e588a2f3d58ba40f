//! Reads the launches in a unit's host code. Nothing that this compiles is shipped or run.

use std::path::Path;

use nvocc_core::{Arch, Key, Measurement, Result, error, text};

use super::bench::Bench;
use super::cicc::Cicc;
use super::job::{Job, Stop};
use super::kept;
use super::manifest::Manifest;
use super::reads::Reads;
use super::recipe::KEEP;
use super::translate::{Translation, Translator};
use crate::parse::commands::{SPLITTER, STUB, Step};
use crate::parse::cpp::Lines;
use crate::plan::kept::HostFiles;
use crate::sites::{self, Compiler, Found, HostCode, Reading};
use crate::tools::slots::Turn;

const NOT_WITH_MSVC: &str = "that needs GCC or clang as the host compiler";

/// The line of a compiler's complaint that says most.
pub fn reason(problem: &dyn ToString) -> String {
    let text = problem.to_string();
    let line = text.lines().skip(1).find(|line| line.contains("error")).or(text.lines().take(2).last());
    text::shorten(line.unwrap_or_default().trim(), 300)
}

impl Job<'_> {
    /// The unit's host code, and the files that it includes. A failure here never hides the figures.
    pub fn host_code(&self, translation: &Translation, turn: &mut Turn<'_>) -> (HostCode, Reads) {
        if !translation.reads.may_launch {
            return (Ok(Reading::default()), Reads::default());
        }
        if let Some(kept) = self.kept()
            && let Some(files) = &kept.host_code
        {
            let read = self.read_kept_host_code(&kept.dir, files, turn);
            return (read.map_err(|problem| reason(&problem)), Reads::default());
        }
        match self.stopping_at(Stop::Object).and_then(|job| job.read_host_code(self, translation, turn)) {
            Ok(Manifest { reads, result }) => (result, reads),
            Err(problem) => (Err(reason(&problem)), Reads::default()),
        }
    }

    /// What the host code launches on each architecture. `kernels` are the unit's own on those.
    pub fn launches(&self, host_code: &HostCode, archs: &[Arch], kernels: &[Measurement]) -> Result<Vec<Found>> {
        let reading = host_code.as_ref().map_err(String::clone)?;
        let hardware = &self.plan().hardware;
        let Reading::Open(program) = reading else { return Ok(reading.on(archs, kernels, hardware)?) };
        let limits = archs.iter().map(|arch| format!("{arch} {:?}", hardware.limits(*arch).ok()));
        let figures = kernels.iter().map(|kernel| format!("{:?}", kernel.figures));
        let key = Key::new("launches").and(Key::of(program.as_bytes())).with_all(limits.chain(figures));
        self.session.cache.get_or_make(key, || Ok(reading.on(archs, kernels, hardware)?))
    }

    fn read_host_code(
        &self,
        device: &Job<'_>,
        translation: &Translation,
        turn: &mut Turn<'_>,
    ) -> Result<Manifest<HostCode>> {
        let steps = &self.recipe.steps;
        Compiler::of(steps).ok_or_else(|| error!("{NOT_WITH_MSVC}"))?;
        let splitter = self.step_named(SPLITTER)?;
        let preprocessing = self.preprocessing_for(splitter)?;
        let settings = self.recipe.host_tools.with("host code").with(self.module_id());
        let settings =
            [splitter].into_iter().chain(sites::host_step(steps)).fold(settings, |key, step| self.keyed(key, step));
        let manifest = self.manifest_key(preprocessing, settings.and(device.translation_key()?));
        if let Some(remembered) = self.recall(manifest) {
            return Ok(remembered);
        }

        let stub = match translation.file(STUB) {
            Some(stub) => stub.clone(),
            None => Cicc.translate(device, true, turn)?.file(STUB).ok_or_else(|| self.unknown_steps())?.clone(),
        };
        turn.wait(stub.bytes.len() as u64);
        let bench = self.bench()?;
        let run = self.preprocess(&bench, preprocessing)?;
        let key = settings.with(&run.text).and(stub.key);
        let result = self.session.cache.get_or_make(key, || {
            bench.run(splitter)?.success()?;
            let split = bench.read(splitter.value("--gen_c_file_name").unwrap_or_default())?;
            probe(&bench, steps, &split, &stub.bytes)
        })?;
        Ok(self.remember(manifest, preprocessing, &run, &Lines::of(&run.text).files, Ok(result)))
    }

    fn read_kept_host_code(&self, dir: &Path, files: &HostFiles, turn: &mut Turn<'_>) -> Result<Reading> {
        let (host, compiler) = host_compiler(&files.steps)?;
        let key = Key::new("kept host code").and(files.key).with(crate::files::stamp(Path::new(&host.program)));
        let key = key.with_all(sites::compile_arguments(host, compiler, ""));
        self.session.cache.get_or_make(key, || {
            let split = kept::read(dir, &files.split)?;
            turn.wait(split.bytes.len() as u64);
            probe(&self.bench()?, &files.steps, &split.bytes, &kept::read(dir, &files.stub)?.bytes)
        })
    }
}

fn host_compiler(steps: &[Step]) -> Result<(&Step, Compiler)> {
    sites::host_step(steps).zip(Compiler::of(steps)).ok_or_else(|| error!("{NOT_WITH_MSVC}"))
}

/// Compiles what cudafe++ and cicc left in such a way that launches show.
fn probe(bench: &Bench<'_>, steps: &[Step], split: &[u8], stub: &[u8]) -> Result<Reading> {
    let (host, compiler) = host_compiler(steps)?;
    let probe = sites::probe_source(split, stub)?;
    let stem = format!("{KEEP}/probe");
    let step = Step { args: sites::compile_arguments(host, compiler, &stem), ..host.clone() };
    let compile =
        |source: &[u8]| bench.write(&format!("{stem}.cpp"), source).and_then(|()| bench.run(&step)?.success());
    let printed = compile(&probe.short_source).or_else(|_| compile(&probe.source))?;
    let written = bench.read(&compiler.output(&stem))?;
    Ok(Reading::of(compiler, &String::from_utf8_lossy(&written), &printed, &probe)?)
}
