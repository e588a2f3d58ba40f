//! Takes the calls of a run that has ended into the builds that they belong to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nvocc_core::Key;
use nvocc_engine::{Fingerprint, Inventory, Project, files};

use super::command::ExecCommand;
use super::entry::Entry;
use super::outputs::{Outputs, is_build_tree};
use super::rule::{self, Candidate, Continues, Remains, RunKind};
use super::{Build, Builds, Script, build_files};
use crate::Result;
use crate::intercept::log::{Log, Logged};
use crate::intercept::reuse;
use crate::project::Workspace;
use crate::project::script_run::ScriptRun;

/// How many builds of `--exec` are remembered in one project.
const MAX_BUILDS: usize = 16;

/// A build script that cargo ran, or took for fresh.
pub struct ExecutedScript {
    pub package: String,
    pub dir: PathBuf,
    pub out_dir: PathBuf,
    /// rustc's lists of what it read for the package.
    pub rustc_lists: Vec<PathBuf>,
}

/// The files that a run left.
#[derive(Default)]
pub struct RunOutputs {
    pub outputs: Outputs,
    /// Nothing showed which of the earlier builds it continues.
    pub is_presumed: bool,
}

impl Builds {
    /// Its build becomes the last in the list. `started` is as in a [`Run`](super::Run).
    pub fn settle_command(
        &mut self,
        log: &Log,
        command: &ExecCommand,
        project: &Project,
        inventory: &Inventory,
        started: i128,
        succeeded: bool,
    ) -> Result<RunOutputs> {
        let root = project.root();
        let new = Entry::all_of(&log.new_calls()?, root, Some(command));
        let mut trees = command.folders(root);
        let (mut build, is_presumed) = self.take_continued(&new, command, &trees);
        build.dir = root.to_owned();
        if !is_presumed {
            build.commands.insert(command.key());
        }

        let lasting = build.entries.iter().chain(&new).filter(|entry| !entry.footprint.is_temporary);
        let folders: HashSet<PathBuf> = lasting.map(|entry| entry.footprint.folder.clone()).collect();
        trees.extend(folders.iter().filter(|dir| is_build_tree(dir)).cloned());
        let mut roots = vec![command.cwd.clone()];
        roots.extend(trees.iter().filter(|dir| is_build_tree(dir) && !dir.starts_with(&command.cwd)).cloned());
        let outputs = Outputs::under(&roots, &Vec::from_iter(folders.iter().chain(&trees).cloned()));
        build.trees = trees;
        // Another build's file can have the same content, and says nothing of this one.
        let is_own = |path: &&PathBuf| build.wrote(path) || files::has_changed_since(path, started);
        let own = Outputs::among(outputs.files.iter().filter(is_own).cloned().collect());
        build.written = own.files.iter().map(|path| Key::of_path(path)).collect();

        let mut paths = build_files::in_inventory(inventory, project);
        paths.extend(folders.iter().flat_map(|dir| build_files::configurations(dir)));
        // A script stays a build file when another command runs the build.
        paths.extend(command.scripts().into_iter().chain(build.build_files.files().map(PathBuf::from)));
        paths.sort();
        paths.dedup();
        let kind = if succeeded { RunKind::Incremental } else { RunKind::Failed };
        build.take_in(new, kind, &own, Fingerprint::of_contents(paths));
        self.list.retain(Build::has_kernels);
        self.list.drain(..self.list.len().saturating_sub(MAX_BUILDS));
        self.list.push(build);
        Ok(RunOutputs { outputs, is_presumed })
    }

    /// Removes the builds that the run continues. Returns them as one, and whether that is only presumed.
    fn take_continued(&mut self, new: &[Entry], command: &ExecCommand, named: &[PathBuf]) -> (Build, bool) {
        let mut candidates = Vec::new();
        for build in &self.list {
            let calls = build.entries.iter().map(|entry| &entry.footprint).collect();
            candidates.push(Candidate { calls, has_command: build.commands.contains(&command.key()) });
        }
        let calls: Vec<_> = new.iter().map(|entry| &entry.footprint).collect();
        let (indexes, is_presumed) = match rule::continues(&candidates, &calls, named) {
            Continues::Certainly(indexes) => (indexes, false),
            Continues::Presumably(index) => (vec![index], true),
        };
        let mut continued = indexes.into_iter().rev().map(|index| self.list.remove(index));
        let mut whole = continued.next().unwrap_or_default();
        for mut older in continued {
            older.note_changes(&whole.build_files);
            whole.entries.extend(older.entries);
            whole.commands.extend(older.commands);
            whole.written.extend(older.written);
            whole.unrecorded.extend(older.unrecorded);
        }
        (whole, is_presumed)
    }

    /// The builds of `scripts`, which came to their end, become the last in the list, in that order.
    /// Any other script that made a call has failed or was killed, and will start over.
    pub fn settle_scripts(
        &mut self,
        log: &Log,
        scripts: &[ExecutedScript],
        succeeded: bool,
        workspace: &Workspace,
    ) -> Result<()> {
        let has_ended = |logged: &Logged| match &logged.call.invocation.out_dir {
            Some(out_dir) => scripts.iter().any(|script| out_dir.starts_with(&script.out_dir)),
            None => true,
        };
        let (ended, unfinished) = log.new_calls()?.into_iter().partition(|logged| succeeded || has_ended(logged));
        self.settle_unfinished(unfinished, workspace);
        let calls = calls_of_each(ended, scripts);
        self.list.retain(|build| !build.is_finished || build.out_dir().is_some_and(Path::exists));
        for (script, calls) in scripts.iter().zip(calls) {
            let mut build = self.take_script(&script.out_dir);
            let member = workspace.members.iter().find(|member| member.dir == script.dir);
            let script_run = ScriptRun::of(&script.out_dir);
            let new = Entry::all_of(&calls, &script.dir, None);

            let read_by = |entry: &Entry| Some(entry.files_read(&log.get(&entry.id)?.call));
            let read: HashSet<PathBuf> = build.entries.iter().chain(&new).filter_map(read_by).flatten().collect();
            let build_files = member.map(|member| build_files::of_script(member, script_run.as_ref(), &read));
            let outputs = Outputs::under(std::slice::from_ref(&script.out_dir), &[]);
            let kind = if build.is_finished { RunKind::Incremental } else { RunKind::WholeScript };
            build.take_in(new, kind, &outputs, build_files.unwrap_or_default());
            let triggers = member.map(|_| build_files::triggers(&script.dir, script_run.as_ref(), &read));
            build.dir.clone_from(&script.dir);
            build.script = Some(Script {
                package: script.package.clone(),
                out_dir: script.out_dir.clone(),
                workspace: workspace.root.clone(),
                is_dependency: member.is_none(),
                triggers: triggers.unwrap_or_default(),
            });
            self.list.push(build);
            reuse::forget(log, &script.out_dir)?;
        }
        Ok(())
    }

    fn settle_unfinished(&mut self, mut calls: Vec<Logged>, workspace: &Workspace) {
        while let Some(first) = calls.first() {
            let out_dir = first.call.invocation.out_dir.clone();
            let cwd = first.call.invocation.cwd.clone();
            let own: Vec<Logged> = calls.extract_if(.., |logged| logged.call.invocation.out_dir == out_dir).collect();
            let Some(out_dir) = out_dir else { continue };
            let mut build = self.take_script(&out_dir);
            // Another checkout can have had this folder.
            let has_known_dir = build.is_dependency() || workspace.members.iter().any(|member| member.dir == build.dir);
            let new = Entry::all_of(&own, if has_known_dir { &build.dir } else { &cwd }, None);
            build.take_in(new, RunKind::Failed, &Outputs::default(), build.build_files.clone());
            build.script =
                Some(Script { out_dir, workspace: workspace.root.clone(), ..build.script.unwrap_or_default() });
            self.list.push(build);
        }
    }

    fn take_script(&mut self, out_dir: &Path) -> Build {
        let known = self.list.iter().position(|build| build.out_dir() == Some(out_dir));
        known.map(|index| self.list.remove(index)).unwrap_or_default()
    }
}

/// Gives each call to its script: by `OUT_DIR` or, if the script cleared the environment, by its output and folder.
fn calls_of_each(calls: Vec<Logged>, scripts: &[ExecutedScript]) -> Vec<Vec<Logged>> {
    let mut each: Vec<Vec<Logged>> = scripts.iter().map(|_| Vec::new()).collect();
    for logged in calls {
        let invocation = &logged.call.invocation;
        let output = &logged.call.output;
        let likeness = |at: &usize| {
            let ExecutedScript { out_dir, dir, .. } = &scripts[*at];
            let works_there = output.starts_with(out_dir) || invocation.cwd.starts_with(out_dir);
            let depth = invocation.cwd.starts_with(dir).then(|| dir.components().count());
            (invocation.out_dir.as_ref() == Some(out_dir), works_there, depth)
        };
        if let Some(at) = (0..scripts.len()).max_by_key(likeness) {
            each[at].push(logged);
        }
    }
    each
}

impl Build {
    /// Applies the rule to the earlier entries, and adds the new ones.
    fn take_in(&mut self, mut new: Vec<Entry>, kind: RunKind, outputs: &Outputs, build_files: Fingerprint) {
        for Entry { footprint, .. } in &mut self.entries {
            let is_displaced = |other: &Entry| {
                other.footprint.output == footprint.output && other.footprint.sources != footprint.sources
            };
            footprint.is_temporary |= new.iter().any(is_displaced);
        }
        for entry in &mut new {
            let linked = || self.entries.iter().flat_map(|link| &link.footprint.linked);
            for old in self.entries.iter().filter(|old| old.footprint.output == entry.footprint.output) {
                let objects = old.footprint.objects.iter().chain(&old.former_objects);
                entry.former_objects.extend(objects.filter(|object| linked().any(|own| own == *object)));
            }
        }
        let mut earlier = Vec::new();
        for entry in &self.entries {
            let is_in_place = !entry.footprint.is_temporary && entry.footprint.output.exists();
            let has_output = is_in_place || entry.content.is_some_and(|content| outputs.hold(content));
            earlier.push(Remains {
                call: &entry.footprint,
                standing: entry.standing,
                has_sources: entry.has_sources(),
                has_output,
            });
        }
        let calls: Vec<_> = new.iter().map(|entry| &entry.footprint).collect();
        let standings = rule::standings(&earlier, &calls, kind);
        let entries = std::mem::take(&mut self.entries).into_iter().zip(standings);
        self.entries = entries.filter_map(|(entry, standing)| Some(Entry { standing: standing?, ..entry })).collect();
        self.note_changes(&build_files);
        self.entries.extend(new);
        self.build_files = build_files;
        self.is_finished = kind != RunKind::Failed;
    }

    /// Has each entry remember the build files that have changed since its call.
    fn note_changes(&mut self, now: &Fingerprint) {
        let differences = build_files::differences(&self.build_files, now);
        for Entry { older_build_files, .. } in &mut self.entries {
            let is_new = |(name, _): &&(String, _)| !older_build_files.names().any(|known| known == name);
            let new: Vec<_> = differences.iter().filter(is_new).cloned().collect();
            older_build_files.paths.extend(new);
        }
    }
}
