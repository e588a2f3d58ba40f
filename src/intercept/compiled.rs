//! The kernels of one recorded module, from the call's own log or, where it has none, from another ptxas.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::kernel::Figures;
use nvocc_core::model::Arch;
use nvocc_core::text;
use nvocc_engine::measure::{Assembled, Blob, Keep, Session, figures};
use nvocc_engine::parse::log::Log;
use nvocc_engine::parse::log_line::Frame;
use nvocc_engine::parse::ptx::{self, Entry, Ptx};
use nvocc_engine::{artifact, files};

use super::reassemble::with_spills;
use super::record::{Module, Run, Source, Stored};
use crate::Result;

/// The frames of the functions that are not kernels.
type Functions = BTreeMap<String, Frame>;

/// A module's kernels before any device link.
pub struct Compiled {
    pub ptx: Ptx,
    pub kernels: Vec<Figures>,
    /// For each architecture that it was assembled for.
    pub functions: HashMap<Arch, Functions>,
}

/// The kept files of one source.
pub struct Kept<'a> {
    pub session: &'a Session,
    pub stored: &'a Stored,
    pub source: &'a Source,
}

impl Kept<'_> {
    /// Its machine code, for the architectures that are `wanted`.
    pub fn compiled(&self, module: &Module, wanted: &dyn Fn(Arch) -> bool) -> Result<Compiled> {
        let blob = Blob::new(self.read(&module.ptx)?);
        let ptx = if module.for_optimized_link && !ptx::is_ptx(&blob.bytes) {
            let entry = |symbol: &String| Entry { symbol: symbol.clone(), ..Entry::default() };
            let entries = module.locations.keys().map(entry).collect();
            Ptx { target: Some(module.arch), names_only: true, entries, ..Ptx::default() }
        } else {
            ptx::parse(&blob.bytes)?
        };
        let (mut kernels, mut functions) = (Vec::new(), HashMap::new());
        for run in module.assemblies.iter().filter(|run| wanted(run.arch)) {
            let (mut own, frames) = self.of_run(&blob, &ptx, run)?;
            own.iter_mut().for_each(|kernel| kernel.arch = Some(run.arch));
            kernels.append(&mut own);
            functions.insert(run.arch, frames);
        }
        Ok(Compiled { ptx, kernels, functions })
    }

    /// What the driver would make of its PTX on `arch`.
    pub fn just_in_time(&self, module: &Module, arch: Arch) -> Result<Vec<Figures>> {
        let blob = Blob::new(self.read(&module.ptx)?);
        if !text::contains(&blob.bytes, ".entry") {
            return Ok(Vec::new());
        }
        Ok(self.assemble(&blob, arch, &[])?.kernels)
    }

    /// For a source that is PTX: the file as it is today, assembled as the call did.
    pub fn todays_ptx(&self, run: &Run) -> Result<Vec<Figures>> {
        let blob = artifact::clean_ptx(&files::read(self.source.original(), files::MAX_DATA_BYTES)?);
        Ok(self.assemble(&blob, run.arch, &run.options)?.kernels)
    }

    fn of_run(&self, blob: &Blob, ptx: &Ptx, run: &Run) -> Result<(Vec<Figures>, Functions)> {
        let (cubin, entries) = (self.read(&run.cubin)?, ptx.entries.iter().collect::<Vec<_>>());
        if let Some(log) = run.log.as_deref().map(Log::parse)
            && let Ok(kernels) = figures::of_assembly(&log, &cubin, ptx, &entries, &run.options)
        {
            return Ok((kernels, log.functions));
        }
        // A bare cubin was built without `-v`, and nvcc's threads can mix their logs.
        let again = |blob: &Blob| self.assemble(blob, run.arch, &run.options);
        // ptxas's warnings become findings only through a whole log.
        let was_silent = run.log.as_deref().is_some_and(|log| !log.contains("ptxas"));
        let toolkit = self.stored.record.toolkit.as_deref();
        let partly = || with_spills(&blob.bytes, ptx, &cubin, toolkit, &run.options, |blob| Ok(again(blob)?.kernels));
        match was_silent.then(partly).flatten() {
            Some(kernels) => Ok((kernels, Functions::new())),
            None => again(blob).map(|assembled| (assembled.kernels, assembled.functions)),
        }
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        files::read(&self.stored.dir.join(name), files::MAX_DATA_BYTES)
    }

    /// `options` are those of ptxas.
    fn assemble(&self, blob: &Blob, arch: Arch, options: &[String]) -> Result<Assembled> {
        let options = options.iter().filter(|option| *option != "-m64");
        let flags: Vec<String> = options.map(|option| format!("-Xptxas={option}")).collect();
        self.session.measure_ptx(blob, &self.source.path, arch, &flags, Keep::Nothing)
    }
}
