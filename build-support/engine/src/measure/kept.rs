//! Answers the steps of a job from the files that a real build kept.

use std::collections::BTreeMap;
use std::path::Path;

use nvocc_core::{Figures, Key, Output, Result, bail, error};

use super::job::Job;
use super::translate::{Translation, Translator, only_ptx};
use super::{Assembled, Blob, Keep, Reads, cubins, figures, spills};
use crate::files;
use crate::parse::log::Log;
use crate::parse::ptx;
use crate::plan::kept::{Assembly, Kept, Module};
use crate::tools::slots::Turn;

pub fn read(dir: &Path, name: &str) -> Result<Blob> {
    files::read(&dir.join(name), files::MAX_DATA_BYTES).map(Blob::new)
}

impl Translator for Kept {
    fn translate(&self, job: &Job<'_>, with_files: bool, _: &mut Turn<'_>) -> Result<Translation> {
        let module = job.kept_module(self)?;
        let ptx = with_files.then(|| read(&self.dir, &module.ptx)).transpose()?;
        Ok(Translation {
            ptx_key: module.ptx_key,
            files: ptx.map(only_ptx).unwrap_or_default(),
            locations: module.locations.clone(),
            declared: module.declared.clone(),
            warnings: String::new(),
            reads: Reads {
                inputs: self.inputs.clone(),
                may_launch: self.host_code.is_some(),
                may_adapt: self.may_adapt,
                is_partial: false,
            },
        })
    }
}

impl<'a> Job<'a> {
    /// The unit's kept files, unless the request asks for more than they hold.
    pub fn kept(&self) -> Option<&'a Kept> {
        let kept = self.unit.kept.as_deref()?;
        let is_as_built = self.request.trial.is_none() && kept.flags == self.flags.nvcc;
        (kept.is_unrepeatable || is_as_built && self.request.keep == Keep::Nothing).then_some(kept)
    }

    fn kept_module(&self, kept: &'a Kept) -> Result<&'a Module> {
        if self.request.trial.is_some() || kept.flags != self.flags.nvcc {
            bail!("the build changes or deletes files that it reads, so it cannot be compiled in another way");
        }
        let modules = kept.modules.iter().filter(|module| module.arch == self.ptx_arch());
        let module = modules.max_by_key(|module| module.assemblies.iter().any(|run| run.arch == self.arch));
        module
            .ok_or_else(|| error!("the build did not compile it for {}, and its compile cannot be repeated", self.arch))
    }

    /// What the build's own ptxas made of it. `None` where there was no such run, as for PTX that the driver compiles.
    pub fn kept_assembly(&self) -> Result<Option<Assembled>> {
        let Some(kept) = self.kept() else { return Ok(None) };
        if self.plan().output == Output::Ptx {
            return Ok(None);
        }
        let module = self.kept_module(kept)?;
        let Some(run) = module.assemblies.iter().find(|run| run.arch == self.arch) else { return Ok(None) };
        // A call's folder is written once.
        let key = Key::new("kept").with(files::portable(&kept.dir.join(&run.cubin))).and(module.ptx_key);
        let mut assembled = self.session.cache.get_or_make(key, || {
            let cubin = read(&kept.dir, &run.cubin)?;
            let assembled = self.read_assembly(kept, module, run, &cubin)?;
            cubins::save(&self.session.cache, &cubin, &assembled.kernels);
            Ok(assembled)
        })?;
        if self.request.keep != Keep::Nothing {
            assembled.cubin = Some(read(&kept.dir, &run.cubin)?);
        }
        Ok(Some(assembled))
    }

    fn read_assembly(&self, kept: &Kept, module: &Module, run: &Assembly, cubin: &Blob) -> Result<Assembled> {
        let text = read(&kept.dir, &module.ptx)?;
        let ptx = ptx::parse(&text.bytes)?;

        if let Some(log) = run.log.as_deref().map(Log::parse)
            && let Ok(kernels) = figures::of_assembly(&log, &cubin.bytes, &ptx, &run.options)
        {
            return Ok(Assembled::of(kernels, log.functions));
        }
        // A bare cubin was built without `-v`, and nvcc's threads can mix their logs.
        let options = run.options.iter().filter(|option| *option != "-m64");
        let flags: Vec<String> = options.map(|option| format!("-Xptxas={option}")).collect();
        let source = Path::new(&self.unit.source);
        let assemble = |text: &Blob| self.session.measure_ptx(text, source, self.arch, &flags, Keep::Nothing);
        let kernels_of = |text: &Blob| -> Result<Vec<Figures>> { Ok(assemble(text)?.kernels) };
        // ptxas's warnings become findings only through a whole log.
        let was_silent = run.log.as_deref().is_some_and(|log| !log.contains("ptxas"));
        let toolkit = kept.toolkit.as_deref();
        if was_silent
            && let Some(kernels) = spills::of_cubin(&text.bytes, &ptx, &cubin.bytes, toolkit, &run.options, kernels_of)
        {
            return Ok(Assembled::of(kernels, BTreeMap::new()));
        }
        assemble(&text).map(|whole| Assembled::of(whole.kernels, whole.functions))
    }
}
