//! One call of a build, with what the end of its run showed of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use nvocc_core::Key;
use nvocc_engine::fingerprint::State;
use nvocc_engine::{CommandLine, Fingerprint, Role, Seen, files};
use serde::{Deserialize, Serialize};

use super::command::ExecCommand;
use super::originals::{Originals, copied_folders, originals_of};
use super::outputs;
use super::rule::{Footprint, Standing};
use crate::intercept::call::{self, Call, Source};
use crate::intercept::log::Logged;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The call's name in the log.
    pub id: String,
    pub footprint: Footprint,
    pub standing: Standing,
    /// The size and digest of its output at the end of the run, or else as nvcc wrote it.
    pub content: Option<(u64, Key)>,
    /// The objects of the calls that it replaced, which an older device link may hold.
    pub former_objects: Vec<Key>,
    /// One for each source.
    pub reviews: Vec<Review>,
    /// The options files that were still unchanged at the end of the run.
    pub options_files: Fingerprint,
    /// The build files that have changed since the call, as they were then.
    pub older_build_files: Fingerprint,
    /// The key of the `--exec` command that made it.
    pub command: Option<Key>,
    pub has_inline_script: bool,
}

/// What the end of a run showed of one source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Review {
    /// The source, or the file that it is a copy of.
    pub path: PathBuf,
    /// For each copy that it read, the file that the user edits.
    pub originals: BTreeMap<PathBuf, PathBuf>,
    /// The inputs that the build itself changed after the call.
    changed_by_build: BTreeSet<String>,
    /// No compile of today's files gives what the call made.
    pub is_unrepeatable: bool,
    /// The build deleted the source.
    is_temporary: bool,
}

impl Review {
    /// A file that the build changed does not make the call stale. One that the user saved meanwhile does.
    fn of(source: &Source, call: &Call, is_compiled_again: bool, originals: &mut Originals, seen: &Seen) -> Self {
        let cwd = &call.invocation.cwd;
        let out_dir = call.invocation.out_dir.as_deref();
        let is_generated = |path: &Path| out_dir.is_some_and(|dir| path.starts_with(dir)) || !seen.exists(path);
        let mut inputs: Vec<_> =
            source.inputs.paths.iter().map(|(name, state)| (name, state, files::normalize(&cwd.join(name)))).collect();
        // Its headers' originals are looked for near the source's.
        inputs.sort_by_key(|(.., path)| *path != source.path);
        let mut review = Self { path: source.path.clone(), ..Self::default() };
        let mut generated = Vec::new();
        for (name, state, path) in inputs {
            let is_made = state.was_read() && is_generated(&path);
            if is_made
                && let State::Content(digest) = state
                && let Some(original) = originals.find(&path, *digest, path == source.path, &review.path, out_dir)
            {
                if path == source.path {
                    review.path.clone_from(&original);
                }
                review.originals.insert(path, original);
                continue;
            }
            if (is_made || is_compiled_again || !state.was_read()) && !state.holds(cwd, name, seen) {
                review.changed_by_build.insert(name.clone());
                review.is_unrepeatable |= state.was_read();
            }
            if is_made {
                generated.push(path);
            }
        }
        // A compile of the originals would miss what the build did to a file after it copied it.
        let folders = copied_folders(&review.originals, out_dir);
        let is_edited_copy = |path: &PathBuf| originals_of(path, &folders).iter().any(|original| original.exists());
        review.is_temporary = !review.path.exists();
        review.is_unrepeatable |= review.is_temporary || generated.iter().any(is_edited_copy);
        review
    }

    /// The inputs whose change makes the call stale, with originals in place of copies.
    pub fn inputs(&self, source: &Source, cwd: &Path) -> Fingerprint {
        let mut inputs = source.inputs.clone();
        inputs.paths.retain(|(name, _)| !self.changed_by_build.contains(name));
        if !self.originals.is_empty() {
            for (name, _) in &mut inputs.paths {
                if let Some(original) = self.originals.get(&files::normalize(&cwd.join(&name))) {
                    *name = files::portable(original);
                }
            }
        }
        inputs
    }
}

impl Entry {
    /// For the calls of one run in the package in `dir`, in their order, once that run has ended.
    pub fn all_of(calls: &[Logged], dir: &Path, command: Option<&ExecCommand>) -> Vec<Self> {
        let seen = Seen::default();
        let mut originals = Originals::new(dir);
        let mut entries: Vec<Self> = Vec::new();
        for (index, Logged { id, call, .. }) in calls.iter().enumerate() {
            let later = || calls[index + 1..].iter().map(|logged| &logged.call);
            let mut reviews = Vec::new();
            for source in &call.sources {
                let is_compiled_again = later().flat_map(|call| &call.sources).any(|other| other.path == source.path);
                reviews.push(Review::of(source, call, is_compiled_again, &mut originals, &seen));
            }
            let is_overwritten = later().any(|other| other.output == call.output);
            let left = if is_overwritten { None } else { call::content(&call.output) };
            let mut options_files = call.options_files.clone();
            options_files.paths.retain(|(name, state)| state.holds(dir, name, &seen));
            let footprint = footprint(call, &reviews, left.is_none());
            entries.retain(|earlier| earlier.footprint.output != call.output || !footprint.repeats(&earlier.footprint));
            entries.push(Self {
                id: id.clone(),
                footprint,
                standing: Standing::Fresh,
                content: left.or(call.content),
                former_objects: Vec::new(),
                reviews,
                options_files,
                older_build_files: Fingerprint::default(),
                command: command.map(ExecCommand::key),
                has_inline_script: command.is_some_and(|command| command.has_inline_script),
            });
        }
        entries
    }

    /// With originals in place of copies. `call` is this entry's.
    pub fn files_read(&self, call: &Call) -> Vec<PathBuf> {
        let mut read = Vec::new();
        for (source, review) in call.sources.iter().zip(&self.reviews) {
            let paths = source.inputs.files().map(|name| files::normalize(&call.invocation.cwd.join(name)));
            read.extend(paths.map(|path| review.originals.get(&path).cloned().unwrap_or(path)));
        }
        read
    }

    pub fn has_sources(&self) -> bool {
        self.reviews.iter().all(|review| review.is_temporary || review.path.exists())
    }

    /// Whether something else, such as a plain `make`, has written its output since.
    pub fn is_rebuilt(&self) -> bool {
        let Footprint { output, is_temporary, .. } = &self.footprint;
        !is_temporary
            && self.standing != Standing::Fresh
            && call::content(output).is_some_and(|now| Some(now) != self.content)
    }
}

fn footprint(call: &Call, reviews: &[Review], is_temporary: bool) -> Footprint {
    let name = |review: &Review| match review.path.file_name() {
        Some(name) if review.is_temporary => name.into(),
        _ => review.path.clone(),
    };
    let line = CommandLine::parse(&call.invocation.inlined);
    let flags = line.without(Role::Input).without(Role::Output).without(Role::OutputDir).without(Role::Byproduct);
    let mut inputs = Key::of(b"inputs");
    for (_, state) in call.sources.iter().flat_map(|source| &source.inputs.paths) {
        if let State::Content(digest) = state {
            inputs = inputs.and(*digest);
        }
    }
    Footprint {
        sources: reviews.iter().map(name).collect(),
        output: call.output.clone(),
        folder: outputs::folder_of(&call.output),
        is_temporary,
        flags: Key::of(b"flags").with_all(flags.words()),
        inputs,
        objects: call.sources.iter().filter_map(|source| source.object).collect(),
        linked: call.link_inputs.clone(),
    }
}
