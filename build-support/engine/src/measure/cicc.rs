//! From a source file to PTX: the preprocessor and cicc.

use std::collections::BTreeMap;
use std::path::Path;

use nvocc_core::{Key, Result, bail, text};
use serde::{Deserialize, Serialize};

use super::bench::{Bench, Blob};
use super::job::Job;
use super::manifest::Manifest;
use super::refusal;
use super::translate::{Files, Placed, Translation, Translator};
use super::trial::Trial;
use crate::files;
use crate::parse::commands::{STUB, Step, Tool};
use crate::parse::preprocessed::{Piece, Preprocessed, kernel_locations};
use crate::parse::ptx;
use crate::parse::signatures::{self, Declared, Signatures};
use crate::tools::slots::Turn;

/// Names the file with the code of tile kernels.
pub const TILE_CODE: &str = "--tile_bc_file_name";
/// Among the files: the kernels' [`Signatures`], as JSON.
pub const SIGNATURES: &str = "signatures";
/// The flags of cicc that name the files which later steps need.
const PRODUCTS: [&str; 4] = ["-o", "-olto", STUB, TILE_CODE];
/// Every front end goes before any ptxas, which fills the gaps at the end.
const FRONT_END_PRIORITY: u64 = 1 << 48;

pub struct Cicc;

/// What cicc made of some code. Places count lines of code, so they outlive an edited comment.
#[derive(Serialize, Deserialize)]
struct Translated {
    files: Vec<(String, Key)>,
    ordinals: Vec<(String, usize)>,
    declared: BTreeMap<String, Declared>,
    warnings: Vec<Piece>,
}

impl Translator for Cicc {
    fn translate(&self, job: &Job<'_>, with_files: bool, turn: &mut Turn<'_>) -> Result<Translation> {
        let manifest = job.translation_key()?;
        let translation = job.translation(manifest, with_files, || job.translate_anew(manifest, with_files, turn))?;
        let warnings = format!("{}\n{}", job.recipe.warnings, translation.warnings).trim_start().to_owned();
        Ok(Translation { warnings, ..translation })
    }
}

impl Bench<'_> {
    /// The listing of device code that cicc has just written, and the signatures in it.
    pub fn listing(&self, cicc: &Step) -> (Vec<u8>, Signatures) {
        signatures::listing::of_step(cicc, |name| self.read(name).ok()).unwrap_or_default()
    }
}

impl Job<'_> {
    fn has_line_info(&self) -> bool {
        self.step(Tool::FrontEnd).is_ok_and(|cicc| cicc.has("-g") || cicc.has("-generate-line-info"))
    }

    /// All that cicc's result depends on, but the code.
    fn cicc_key(&self) -> Result<Key> {
        // Line information holds absolute paths.
        let folder = if self.has_line_info() { files::portable(self.dir()) } else { String::new() };
        Ok(self.keyed(self.recipe.device_tools.with(self.module_id()).with(folder), self.step(Tool::FrontEnd)?))
    }

    pub fn translation_key(&self) -> Result<Key> {
        let edit = self.trial().map(Trial::edit_key);
        Ok(self.manifest_key(self.device_preprocessing()?, self.cicc_key()?.with(format!("{edit:?}"))))
    }

    fn translate_anew(
        &self,
        manifest: Key,
        with_files: bool,
        turn: &mut Turn<'_>,
    ) -> Result<(Files, Manifest<Placed>)> {
        let (cache, cicc) = (&self.session.cache, self.step(Tool::FrontEnd)?);
        let preprocessing = self.preprocessing_for(cicc)?;
        turn.wait(u64::MAX);
        let bench = self.bench()?;
        let mut run = self.preprocess(&bench, preprocessing)?;
        let mut text = std::mem::take(&mut run.text);
        for relocation in &self.plan().relocations {
            text = relocation.restore(&text, &self.given_arguments(preprocessing), self.dir());
        }
        if let Some(trial) = self.trial() {
            text = trial.rewrite(&text, &|file| self.name(file))?;
        }
        if self.trial().is_some() || !self.plan().relocations.is_empty() {
            bench.write(preprocessing.output().unwrap_or_default(), &text)?;
        }
        let source = Preprocessed::scan(&text, self.has_line_info());
        drop(text);

        let key = self.cicc_key()?.and(source.code_hash);
        let cached = cache.get::<Translated>(key).and_then(|found| Some((self.load(&found.files, with_files)?, found)));
        let (files, translated) = match cached {
            Some(found) => found,
            None => {
                turn.wait(FRONT_END_PRIORITY + self.weight(&source));
                let (translated, files) = self.run_cicc(&bench, cicc, &source)?;
                cache.put(key, &translated);
                (files, translated)
            }
        };
        let located = |(symbol, ordinal)| Some((symbol, source.location(ordinal)?));
        let placed = Placed {
            locations: BTreeMap::from_iter(translated.ordinals.into_iter().filter_map(located)),
            warnings: format!("{}{}", run.printed, source.attach(&translated.warnings)),
            files: translated.files,
            declared: translated.declared,
        };
        Ok((files, self.remember(manifest, preprocessing, &run, &source.lines.files, placed)))
    }

    /// Mostly the code outside system headers, which is the best early guide to how long a unit takes.
    fn weight(&self, source: &Preprocessed) -> u64 {
        let top = self.recipe.top();
        let is_own = |file: &str| !Path::new(file).starts_with("/usr") && !Path::new(file).starts_with(&top);
        let weights: Vec<usize> = source.lines.files.iter().map(|file| if is_own(file) { 64 } else { 1 }).collect();
        source.lines.code.iter().map(|line| (line.span.len() * weights[line.file]) as u64).sum()
    }

    fn run_cicc(&self, bench: &Bench<'_>, cicc: &Step, source: &Preprocessed) -> Result<(Translated, Files)> {
        let printed = bench.run(cicc)?.success().map_err(refusal::of_front_end)?;
        let product =
            |flag: &&str| Some(bench.read(cicc.value(flag)?).map(|bytes| ((*flag).to_owned(), Blob::new(bytes))));
        let mut files = PRODUCTS.iter().filter_map(product).collect::<Result<Vec<_>>>()?;
        if !files.first().is_some_and(|(_, blob)| ptx::is_ptx(&blob.bytes)) {
            bail!("cicc succeeded but wrote no PTX; check that the disk has room and the toolkit is whole");
        }
        let (listing, signatures) = bench.listing(cicc);
        files.push((SIGNATURES.to_owned(), Blob::new(text::json(&signatures)?.into_bytes())));
        let locations = kernel_locations(&listing, &source.lines.files);
        let ordinals = source.ordinals(locations.values());
        let ordinals =
            locations.into_keys().zip(ordinals).filter_map(|(symbol, ordinal)| Some((symbol, ordinal?))).collect();
        let (declared, warnings) = (signatures.declared(), source.detach(&printed));
        Ok((Translated { files: self.save(&files), ordinals, declared, warnings }, files))
    }
}
