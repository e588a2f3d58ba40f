//! Packs one unit's PTX and cubins into a fatbin, or with its host code into an object.

use nvocc_core::{Key, Output, Result, error};

use super::bench::{Blob, Products, StoredProducts};
use super::job::Job;
use super::reads::Reads;
use super::recipe::OUTPUT;
use super::{Artifact, Compiled, Keep, Kind};
use crate::parse::commands::{PACKER, SPLITTER, Step, Tool};
use crate::parse::preprocessed::Preprocessed;

pub struct Packed {
    pub artifact: Artifact,
    pub warnings: String,
    /// Headers that only the host code reads are among them.
    pub reads: Reads,
}

/// The flags of the highest architecture apply to what all of them share.
pub fn pack(builds: &[(Job<'_>, Compiled)]) -> Result<Packed> {
    let (job, _) = builds.last().ok_or_else(|| error!("a unit has no architecture"))?;
    let mut inputs = Vec::new();
    for (build, compiled) in builds {
        let cicc = build.step(Tool::FrontEnd)?;
        for (flag, blob) in &compiled.translation.files {
            inputs.extend(cicc.value(flag).map(|name| (name.to_owned(), blob.clone())));
        }
        if let Some(cubin) = compiled.assembled.as_ref().and_then(|assembled| assembled.cubin.clone()) {
            inputs.extend(build.step(Tool::Assembler)?.output().map(|name| (name.to_owned(), cubin)));
        }
    }
    let steps = job.recipe.packing_steps();
    let (kind, (mut made, warnings), read) =
        if job.plan().output == Output::StaticLib && job.request.keep == Keep::Output {
            let (made, read) = job.compile_host_code(&steps, &inputs)?;
            (Kind::Object, made, read)
        } else {
            let fatbinary = job.step_named(PACKER)?;
            let made = job.make(&[fatbinary], &inputs, &[fatbinary.output().unwrap_or(OUTPUT)], |_| Ok(()))?;
            (Kind::Fatbin, made, Reads::default())
        };
    Ok(Packed { artifact: Artifact::new(kind, made.remove(0), Some(&job.unit.source), None), warnings, reads: read })
}

impl Job<'_> {
    fn compile_host_code(&self, steps: &[&Step], inputs: &[(String, Blob)]) -> Result<(Products, Reads)> {
        let cache = &self.session.cache;
        let splitter = self.step_named(SPLITTER)?;
        let preprocessing = self.preprocessing_for(splitter)?;
        let settings =
            steps.iter().fold(self.recipe.host_tools.with(self.module_id()), |key, step| self.keyed(key, step));
        let settings = inputs.iter().fold(settings, |key, (_, blob)| key.and(blob.key));
        let manifest = self.manifest_key(preprocessing, settings);
        let cached = |key: Key| cache.get::<StoredProducts>(key)?.load(cache);
        if let Some(found) = self.recall::<Key>(manifest)
            && let Some(made) = cached(found.result)
        {
            return Ok((made, found.reads));
        }

        let mut turn = self.session.slots.turn();
        turn.wait(inputs.iter().map(|(_, blob)| blob.bytes.len() as u64).sum());
        let bench = self.bench()?;
        let run = self.preprocess(&bench, preprocessing)?;
        let source =
            Preprocessed::scan(&run.text, steps.iter().any(|step| step.args.iter().any(|arg| arg.starts_with("-g"))));
        let by_code = settings.and(source.code_hash);
        let by_text = settings.with(&run.text);
        let (key, made) = match [by_code, by_text].into_iter().find_map(|key| Some((key, cached(key)?))) {
            Some(found) => found,
            None => {
                let (object, printed) = bench.make(steps, inputs, &[OUTPUT])?;
                // Warnings name lines, so they hold only for this very text.
                let key = if printed.is_empty() { by_code } else { by_text };
                cache.put(key, &StoredProducts::save(cache, &object, &printed));
                (key, (object, printed))
            }
        };
        Ok((made, self.remember(manifest, preprocessing, &run, &source.lines.files, key).reads))
    }
}
