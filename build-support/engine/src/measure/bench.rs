//! Runs a recipe's steps in a scratch folder, and keeps the files that they make.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use nvocc_core::{Error, Key, Result};
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::recipe::{KEEP, SOURCE};
use crate::files;
use crate::parse::commands::{Step, Tool, is_echo};
use crate::tools::cache::Cache;
use crate::tools::process::{self, Finished};
use crate::tools::scratch::Scratch;

/// A file's content and its hash.
#[derive(Clone)]
pub struct Blob {
    pub key: Key,
    pub bytes: Arc<[u8]>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { key: Key::of(&bytes), bytes: bytes.into() }
    }

    pub fn load(cache: &Cache, key: Key) -> Option<Self> {
        cache.get_bytes(key).map(|bytes| Self { key, bytes: bytes.into() })
    }

    pub(super) fn save(&self, cache: &Cache) -> Key {
        cache.put_bytes(self.key, &self.bytes);
        self.key
    }
}

/// The files that some steps made, and what they printed.
pub type Products = (Vec<Blob>, String);

/// [`Products`] in the cache.
#[derive(Serialize, Deserialize)]
pub struct StoredProducts {
    files: Vec<Key>,
    printed: String,
}

impl StoredProducts {
    pub fn save(cache: &Cache, files: &[Blob], printed: &str) -> Self {
        Self { files: files.iter().map(|file| file.save(cache)).collect(), printed: printed.to_owned() }
    }

    pub fn load(&self, cache: &Cache) -> Option<Products> {
        Some((self.files.iter().map(|key| Blob::load(cache, *key)).collect::<Option<_>>()?, self.printed.clone()))
    }
}

/// A scratch folder that stands in for the recipe's keep folder.
pub struct Bench<'a> {
    job: &'a Job<'a>,
    scratch: Scratch,
}

impl Job<'_> {
    pub fn bench(&self) -> Result<Bench<'_>> {
        let bench = Bench { job: self, scratch: Scratch::new()? };
        for step in &self.recipe.steps {
            if let Some(name) = step.value("--module_id_file_name") {
                bench.write(name, self.module_id().as_bytes())?;
            }
        }
        Ok(bench)
    }

    /// nvcc's own id hashes the absolute path into symbols, which a moved checkout could not reuse.
    pub fn module_id(&self) -> String {
        let source = &self.unit.source;
        let hash = Key::of(self.plan().package.as_deref().unwrap_or("").as_bytes()).with(source).hex();
        let name = source.rsplit('/').next().unwrap_or(source).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("_{}_{}_{name}_{}", &hash[..8], name.len(), &hash[8..16])
    }

    /// A step's arguments with the user's source, includes and defines in place of their placeholders.
    pub fn given_arguments(&self, step: &Step) -> Vec<String> {
        let source = self.source_argument();
        let listed = |arg: &str, mark: &str, values: &[String]| {
            let (before, index) = arg.split_once(mark)?;
            Some(format!("{before}{}", values.get(index.strip_suffix('_')?.parse::<usize>().ok()?)?))
        };
        let real = |arg: &String| {
            let from_list = listed(arg, "NVOCC_INCLUDE_", &self.flags.includes)
                .or_else(|| listed(arg, "NVOCC_DEFINE_", &self.flags.defines));
            from_list
                .or_else(|| Some(format!("{}{source}", arg.trim_end().strip_suffix(SOURCE)?)))
                .unwrap_or_else(|| arg.clone())
        };
        step.args.iter().filter(|arg| *arg != "--gen_module_id_file").map(real).collect()
    }

    /// A step's arguments as it is run: the given ones, with the plan's relocations.
    pub fn arguments(&self, step: &Step) -> Vec<String> {
        let mut arguments = self.given_arguments(step);
        if step.tool() != Tool::Preprocessor {
            return arguments;
        }
        for relocation in &self.plan().relocations {
            for argument in &mut arguments {
                if let Some(moved) = relocation.apply(argument, self.dir()) {
                    *argument = moved;
                }
            }
        }
        arguments
    }

    /// Folds a step into a key, without the names of its temporary files.
    pub fn keyed(&self, key: Key, step: &Step) -> Key {
        let arguments = self.arguments(step);
        key.with(step.name()).with_all(arguments.iter().map(|arg| arg.split(KEEP).next().unwrap_or_default()))
    }

    /// Runs `steps` on `inputs` to make the files `outputs`, unless the cache has them.
    pub fn make(
        &self,
        steps: &[&Step],
        inputs: &[(String, Blob)],
        outputs: &[&str],
        prepare: impl FnOnce(&Bench<'_>) -> Result<()>,
    ) -> Result<Products> {
        let cache = &self.session.cache;
        let key = steps.iter().fold(self.recipe.host_tools.with("make"), |key, step| self.keyed(key, step));
        let key = inputs.iter().fold(key, |key, (name, blob)| key.with(name).and(blob.key));
        if let Some(made) = cache.get::<StoredProducts>(key).and_then(|made| made.load(cache)) {
            return Ok(made);
        }
        let mut turn = self.session.slots.turn();
        turn.wait(0);
        let bench = self.bench()?;
        prepare(&bench)?;
        let (files, printed) = bench.make(steps, inputs, outputs)?;
        cache.put(key, &StoredProducts::save(cache, &files, &printed));
        Ok((files, printed))
    }
}

impl Bench<'_> {
    /// The real path of a file that the recipe names.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name.strip_prefix(KEEP).unwrap_or(name).trim_start_matches(['/', '\\']))
    }

    pub fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.path(name);
        std::fs::write(&path, content).map_err(|cause| Error::io("write", &path, &cause))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        files::read(&self.path(name), files::MAX_DATA_BYTES)
    }

    pub fn make(&self, steps: &[&Step], inputs: &[(String, Blob)], outputs: &[&str]) -> Result<Products> {
        inputs.iter().try_for_each(|(name, blob)| self.write(name, &blob.bytes))?;
        let printed = steps.iter().map(|step| self.run(step)?.success()).collect::<Result<String>>()?;
        Ok((outputs.iter().map(|name| self.read(name).map(Blob::new)).collect::<Result<_>>()?, printed))
    }

    pub fn run(&self, step: &Step) -> Result<Finished> {
        let (session, root) = (self.job.session, self.job.dir());
        let launcher = match step.tool() {
            Tool::FrontEnd | Tool::Assembler => session.toolkit.launcher.as_deref(),
            _ => None,
        };
        let mut command = Command::new(launcher.unwrap_or(Path::new(&step.program)));
        let mut arguments = self.job.arguments(step);
        if launcher.is_some() {
            command.arg(&step.program);
            move_input_before_output(&mut arguments);
        }
        // A launcher keys on the arguments, so it gets names that are the same on every run.
        let (dir, keep) = if launcher.is_some() {
            (self.scratch.path(), ".".to_owned())
        } else {
            (root, files::portable(self.scratch.path()))
        };
        command.current_dir(dir).args(arguments.iter().map(|arg| arg.replace(KEEP, &keep)));
        self.job.recipe.set_environment(&mut command);
        // A compiler that is killed leaves its temporary files. A launcher's server would outlive the folder.
        if launcher.is_none() {
            command.env("TMPDIR", self.scratch.path());
        }
        let stdout = step.stdout.as_deref().map(|name| self.path(name));
        let mut finished = process::run(&mut command, stdout.as_deref(), session.timeout)?;
        if cfg!(windows) && step.name() == "cl" {
            finished.output = finished.output.split_inclusive('\n').filter(|line| !is_echo(line)).collect();
        }
        let temporary = format!("{}/", files::portable(self.scratch.path()));
        let source = self.job.unit.source.trim_end_matches(".ptx");
        finished.output = finished.output.replace(&temporary, "").replace("nvocc_unit", source);
        Ok(finished)
    }
}

/// sccache takes the word before `-o` for cicc's input, and CUDA 13.4 puts a flag there.
fn move_input_before_output(arguments: &mut [String]) {
    let input = arguments.iter().position(|arg| arg.ends_with(".ii"));
    let output = arguments.iter().position(|arg| arg == "-o");
    if let Some(between) = input.zip(output).and_then(|(input, output)| arguments.get_mut(input..output)) {
        between.rotate_left(1);
    }
}
