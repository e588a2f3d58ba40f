//! From a source file to PTX: the preprocessor and cicc.

use std::collections::BTreeMap;
use std::path::Path;

use super::inputs::real_files;
use super::job::Job;
use super::options_files::options_files;
use super::replay::{Bench, Blob};
use crate::engine::error::{Error, Result};
use crate::engine::files;
use crate::engine::parse::commands::{Step, Tool};
use crate::engine::parse::preprocessed::{Location, Piece, Preprocessed, kernel_locations};
use crate::engine::parse::ptx;
use crate::engine::stored::stored;
use crate::engine::tools::cache::Key;
use crate::engine::tools::slots::Turn;

/// The flags of cicc that name the files which later steps need.
const PRODUCTS: [&str; 3] = ["-o", "-olto", "--stub_file_name"];
/// Every front end goes before any ptxas, which fills the gaps at the end.
const FRONT_END_PRIORITY: u64 = 1 << 48;

pub struct Front {
    pub ptx_key: Key,
    /// By the flag that names each; empty unless they were asked for.
    pub files: Vec<(String, Blob)>,
    pub locations: BTreeMap<String, Location>,
    pub warnings: String,
    pub inputs: Vec<String>,
}

/// What cicc made of some code. Places count lines of code, so they outlive an edited comment.
struct Translated {
    files: Vec<(String, Key)>,
    ordinals: Vec<(String, usize)>,
    warnings: Vec<Piece>,
}

stored!(Translated { files, ordinals, warnings });

/// The same, with places as the sources have them now.
struct Placed {
    files: Vec<(String, Key)>,
    locations: BTreeMap<String, Location>,
    warnings: String,
}

stored!(Placed { files, locations, warnings });

impl Front {
    pub fn ptx(&self) -> Option<&Blob> {
        self.files.first().map(|(_, blob)| blob)
    }
}

impl Job<'_> {
    pub fn front(&self, with_files: bool, turn: &mut Turn<'_>) -> Result<Front> {
        let (cache, root) = (&self.session.cache, &self.plan().root);
        let cicc = self.step(Tool::FrontEnd)?;
        let preprocessing = self.preprocessing_for(cicc)?;
        let line_info = cicc.has("-g") || cicc.has("-generate-line-info");
        // Line information holds absolute paths.
        let folder = if line_info { files::portable(root) } else { String::new() };
        let settings = self.keyed(self.recipe.device_tools.with(self.module_id()).with(folder), cicc);
        let tweak = self.request.tweak.filter(|tweak| tweak.applies_to(self));
        let manifest = self.manifest_key(
            preprocessing,
            settings.with(format!(
                "{:?}",
                tweak.map(|tweak| (&tweak.identifier, &tweak.file, tweak.line, tweak.bounds, tweak.isolate))
            )),
        );

        let load = |files: &[(String, Key)]| -> Option<Vec<(String, Blob)>> {
            files
                .iter()
                .filter(|_| with_files)
                .map(|(flag, key)| Some((flag.clone(), Blob::load(cache, *key)?)))
                .collect()
        };
        let finish = |placed: Placed, files, mut inputs: Vec<String>| {
            inputs.extend(options_files(root, &self.flags.nvcc, &[]).iter().map(|file| files::portable(&file.path)));
            let warnings = [self.recipe.warnings.as_str(), placed.warnings.as_str()].join("\n").trim_start().to_owned();
            let ptx_key = placed.files.first().ok_or_else(|| self.unknown_steps())?.1;
            Ok(Front { ptx_key, files, locations: placed.locations, warnings, inputs })
        };
        if let Some((placed, inputs)) = self.recall::<Placed>(manifest)
            && let Some(files) = load(&placed.files)
        {
            return finish(placed, files, inputs);
        }

        turn.wait(u64::MAX);
        let bench = self.bench()?;
        let mut run = self.preprocess(&bench, preprocessing)?;
        let mut text = std::mem::take(&mut run.text);
        if let Some(tweak) = tweak {
            text = tweak.rewrite(&text, root)?;
            bench.write(preprocessing.output().unwrap_or_default(), &text)?;
        }
        let source = Preprocessed::scan(&text, line_info);
        drop(text);
        let key = settings.with(source.code_hash.to_le_bytes());
        let (translated, files) =
            match cache.get::<Translated>(key).and_then(|found| Some((load(&found.files)?, found))) {
                Some((files, translated)) => (translated, files),
                None => {
                    turn.wait(FRONT_END_PRIORITY + self.own_bytes(&source));
                    let made = self.translate(&bench, cicc, &source)?;
                    cache.put(key, &made.0);
                    made
                }
            };
        let placed = Placed {
            locations: translated
                .ordinals
                .into_iter()
                .filter_map(|(symbol, ordinal)| Some((symbol, source.location(ordinal)?)))
                .collect(),
            warnings: format!("{}{}", run.printed, source.attach(&translated.warnings)),
            files: translated.files,
        };
        let inputs = real_files(&source.files);
        self.remember(manifest, preprocessing, &run, &inputs, &placed);
        finish(placed, files, inputs)
    }

    /// The code outside system headers, which is the best early guide to how long a unit takes.
    fn own_bytes(&self, source: &Preprocessed) -> u64 {
        let top = self.recipe.top();
        let is_own = |file: &str| !Path::new(file).starts_with("/usr") && !Path::new(file).starts_with(&top);
        source
            .files
            .iter()
            .zip(&source.bytes_by_file)
            .map(|(file, bytes)| if is_own(file) { *bytes } else { bytes / 64 } as u64)
            .sum()
    }

    fn translate(
        &self,
        bench: &Bench<'_>,
        cicc: &Step,
        source: &Preprocessed,
    ) -> Result<(Translated, Vec<(String, Blob)>)> {
        let printed = bench.run(cicc)?.success()?;
        let product =
            |flag: &&str| Some(bench.read(cicc.value(flag)?).map(|bytes| ((*flag).to_owned(), Blob::new(bytes))));
        let files = PRODUCTS.iter().filter_map(product).collect::<Result<Vec<_>>>()?;
        if !files.first().is_some_and(|(_, blob)| ptx::is_ptx(&blob.bytes)) {
            return Err(Error::new(
                "cicc succeeded but wrote no PTX; check that the disk has room and the toolkit is whole",
            ));
        }
        let listing = cicc.value("--gen_device_file_name").and_then(|name| bench.read(name).ok());
        let locations = kernel_locations(&listing.unwrap_or_default(), &source.files);
        let ordinals = source.ordinals(&locations.values().collect::<Vec<_>>());
        let translated = Translated {
            files: files.iter().map(|(flag, blob)| (flag.clone(), blob.save(&self.session.cache))).collect(),
            ordinals: locations
                .into_keys()
                .zip(ordinals)
                .filter_map(|(symbol, ordinal)| Some((symbol, ordinal?)))
                .collect(),
            warnings: source.detach(&printed),
        };
        Ok((translated, files))
    }
}
