//! A package's share of a run, where its flags are those of a real build.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::kernel::Measurement;
use nvocc_core::key::Key;
use nvocc_core::model::Arch;
use nvocc_core::survey::{State, Survey};
use nvocc_core::text;
use nvocc_engine::files;
use nvocc_engine::measure::{Keep, Measured};
use nvocc_engine::plan::Plan;

use super::build::some_of;
use super::files::{Read, Reader, archs_for_ptx};
use super::{FileInput, Part};
use crate::Result;
use crate::context::Context;
use crate::intercept::record::{self, Fate, Stored};
use crate::intercept::replay::{self, Member, Replay, Terms};
use crate::intercept::{recorded, store};
use crate::project::Project;

#[derive(Clone, Default)]
pub struct Built {
    /// Those that can be compiled are also among the part's plans.
    pub replays: Vec<Replay>,
    pub stored: Vec<Arc<Stored>>,
    /// The digests of objects that the build no longer makes.
    pub dropped: Vec<Key>,
    /// Files to read for the kernels that no recorded call made.
    pub unrecorded: Vec<PathBuf>,
    /// Sources that are newer than the build.
    pub unbuilt: Vec<PathBuf>,
    pub out_dirs: Vec<PathBuf>,
    /// The files that decided what the build compiled.
    pub scripts: Vec<PathBuf>,
    /// The architectures that kernels were compiled for, and that `--arch` leaves out.
    pub other_archs: BTreeSet<Arch>,
    /// Generated sources go by their real paths, as the plans know them, and not by `$OUT_DIR`.
    pub keeps_real_paths: bool,
}

/// What every command asks of the recorded calls.
pub fn terms(context: &Context<'_>, project: &Project) -> Result<Terms> {
    Ok(Terms {
        only: context.common.archs.clone(),
        for_ptx: archs_for_ptx(context, project)?,
        skips_launches: project.config.defaults.skips_launches,
        ..Terms::default()
    })
}

/// Plans the calls, and returns the architectures that had to be added to theirs.
pub fn plan(stored: Vec<Arc<Stored>>, terms: &Terms, part: &mut Part) -> Vec<Arch> {
    let replays = replay::plan(&stored, &part.project.package, terms, &mut part.survey);
    part.plans.extend(replays.list.iter().filter(|replay| replay.can_compile()).map(|replay| replay.plan.clone()));
    for Stored { record, .. } in stored.iter().map(|stored| &**stored) {
        part.depends_on.extend(record.call.options_files.iter().map(|(path, _)| path.clone()));
        let copies = record.sources.iter().flat_map(|source| source.copies.values());
        part.depends_on.extend(copies.map(|original| original.path.clone()));
    }
    let built = part.built.get_or_insert_default();
    (built.replays, built.other_archs, built.stored) = (replays.list, replays.other_archs, stored);
    replays.added_archs
}

impl Built {
    pub fn replay_of(&self, plan: &Plan) -> Option<&Replay> {
        self.replays.iter().find(|replay| replay.can_compile() && replay.is_of(plan))
    }

    /// The kernels of the calls that cannot be repeated.
    pub fn remembered(&self, context: &Context<'_>, is_build: bool) -> Result<Vec<Measured>> {
        let mut outcomes = Vec::new();
        for replay in self.replays.iter().filter(|replay| !replay.can_compile()) {
            let mut measured = recorded::measure(context.session()?, replay);
            let is_ptx = replay.link.is_none() && replay.members[0].source().is_ptx();
            if is_ptx && is_build {
                note_stale(replay, &mut measured);
            } else if !is_ptx && !replay.is_exact {
                let units =
                    text::join(replay.plan.units.iter().map(|unit| self.name(&unit.source, &replay.plan.root)), ", ");
                let change = replay.members.iter().find_map(|member| member.change.as_ref());
                let cause = change.map(|path| format!(", before {} changed", files::relative(path, &replay.plan.root)));
                measured.survey.gap(format!(
                    "the figures of {units} are those of its last compile{}, since the build changes or deletes files \
                     that it reads; have the build compile it again under `cargo nvocc build`",
                    cause.unwrap_or_default()
                ));
            }
            outcomes.push(measured);
        }
        Ok(outcomes)
    }

    /// After a build: compares what was measured with what the build has left. An output that something else has made
    /// in another way is left to be read as a file.
    pub fn review(context: &Context<'_>, project: &Project, replay: &Replay, measured: &mut Measured) {
        let last = replay.last_call();
        let output = &last.record.output;
        if output.fate() != Fate::Rebuilt {
            note_stale(replay, measured);
            return;
        }
        if holds(context, project, &output.path, &measured.survey) {
            return;
        }
        let mut is_stale = false;
        for (member, unit) in replay.members.iter().zip(&replay.plan.units) {
            if let Some(path) = changed_after(member, &output.path) {
                measured.survey.stale.push((unit.source.clone(), files::relative(&path, &replay.plan.root)));
                is_stale = true;
            }
        }
        if is_stale {
            return;
        }
        // Its flags are no longer the build's.
        drop(store::remove(&last.dir));
        *measured = Measured::default();
    }

    /// Says where the build files have changed since a call, and its flags may have changed with them.
    pub fn doubt_flags(&self, root: &Path, survey: &mut Survey) {
        let Some(script) = self.scripts.iter().max_by_key(|path| record::modified(path)) else { return };
        let (mut rebuilt, mut skipped) = (Vec::new(), Vec::new());
        for Stored { dir, record } in self.stored.iter().map(|stored| &**stored) {
            let recorded = record::modified(&dir.join(record::FILE_NAME));
            if recorded.is_none() || recorded >= record::modified(script) {
                continue;
            }
            let output = replay::name(&record.output.path, record, root);
            let has_launches = record.sources.iter().any(|source| source.has_host_code && source.reads.may_launch);
            if record.output.fate() == Fate::Rebuilt {
                rebuilt.extend(has_launches.then_some(output));
            } else if record.is_from_plain_make() {
                skipped.push(output);
            }
        }
        let script = files::relative(script, root);
        survey.gap(some_of(rebuilt).map(|outputs| {
            format!(
                "another build made {outputs} after {script} changed, so the launches there are those of older flags; \
                 have the build compile that again under `cargo nvocc build`"
            )
        }));
        survey.note(some_of(skipped).map(|outputs| {
            format!(
                "{script} has changed since make compiled {outputs}; if the flags have changed too, clean the build"
            )
        }));
    }

    /// `OUT_DIR` differs with the profile and the machine, so reports do not spell it out.
    pub fn name(&self, name: &str, root: &Path) -> String {
        if self.out_dirs.is_empty() || self.keeps_real_paths {
            return name.to_owned();
        }
        let path = files::normalize(&root.join(name));
        let inside = self.out_dirs.iter().find_map(|dir| path.strip_prefix(dir).ok());
        inside.map_or_else(|| name.to_owned(), |rest| format!("$OUT_DIR/{}", files::portable(rest)))
    }

    pub fn rename(&self, survey: &mut Survey, root: &Path) {
        let rename = |name: &mut String| *name = self.name(name, root);
        let foreign = survey.foreign_launches.iter_mut().map(|(_, launch)| launch);
        foreign.flat_map(|launch| &mut launch.place).for_each(|at| rename(&mut at.file));
        for kernel in &mut survey.kernels {
            rename(&mut kernel.id.unit);
            let places = kernel.launches.iter_mut().flat_map(|launch| &mut launch.place);
            places.chain(&mut kernel.definition).for_each(|at| rename(&mut at.file));
            survey.coverage.add(&kernel.id.unit, kernel.id.arch);
        }
        survey.inputs.iter_mut().for_each(|input| rename(&mut input.path));
        survey.failures.iter_mut().flat_map(|failure| &mut failure.unit).for_each(rename);
        survey.unread_host_code.iter_mut().for_each(|(unit, _)| rename(unit));
        survey.stale.iter_mut().flat_map(|(unit, changed)| [unit, changed]).for_each(rename);
    }

    /// Once all is measured: says which sources others include, and which new ones nothing compiles.
    pub fn account_for_other_sources(part: &mut Part) {
        let Part { built: Some(built), survey, project, reads, .. } = part else { return };
        let root = &project.package.dir;
        let mut included = BTreeSet::new();
        for (dir, reads) in reads.iter() {
            let sources =
                reads.files.iter().map(|(name, _)| Path::new(name)).filter(|name| files::has_extension(name, "cu"));
            included.extend(sources.map(|name| files::normalize(&dir.join(name))));
        }
        for path in built.unbuilt.iter().filter(|path| !included.contains(*path)) {
            let reason = "it is newer than the build whose flags were used; run `cargo nvocc build` again";
            survey.account(&files::relative(path, root), State::NotMeasured(reason.to_owned()));
        }
        let archs: BTreeSet<Option<Arch>> = survey.kernels.iter().map(|kernel| kernel.id.arch).collect();
        for name in included.iter().map(|path| built.name(&files::relative(path, root), root)) {
            if !survey.inputs.iter().any(|input| input.path == name && input.state == State::Measured) {
                survey.account(&name, State::Included("another source includes it".to_owned()));
                // Its kernels are now its includer's, and their entries in the baseline follow them.
                archs.iter().for_each(|arch| survey.coverage.add(&name, *arch));
            }
        }
    }
}

fn note_stale(replay: &Replay, measured: &mut Measured) {
    let root = &replay.plan.root;
    for (member, unit) in replay.members.iter().zip(&replay.plan.units) {
        if let Some(path) = member.change.as_ref().filter(|path| is_an_input(path, member, measured)) {
            measured.survey.stale.push((unit.source.clone(), files::relative(path, root)));
        }
        if let Some(link) = replay.link.as_ref().filter(|link| member.is_newer_than(link)) {
            let [output, object] =
                [&link.record, &member.stored.record].map(|record| files::relative(&record.output.path, root));
            measured.survey.stale.push((output, object));
        }
    }
}

/// A new folder only may hold a header, and a file that changed during its compile may have been read as it is now.
fn is_an_input(path: &Path, member: &Member, measured: &Measured) -> bool {
    if path.is_dir() {
        return measured.files_read(|_| true).iter().any(|read| read.starts_with(path));
    }
    let is_it = |name: &String| files::normalize(&member.call().cwd.join(name)) == path;
    let was_unsure = member.source().reads.files.iter().any(|(name, digest)| digest.is_none() && is_it(name));
    !was_unsure || record::modified(path) > record::modified(&member.stored.record.output.path)
}

/// An input that has changed since the record, and after `output` was written.
fn changed_after(member: &Member, output: &Path) -> Option<PathBuf> {
    let (source, cwd, written) = (member.source(), &member.call().cwd, record::modified(output));
    let read = source.reads.files.iter().map(|(name, digest)| (files::normalize(&cwd.join(name)), *digest));
    let mut inputs = read.chain(source.copies.values().map(|original| (original.path.clone(), Some(original.digest))));
    inputs
        .find(|(path, digest)| record::modified(path) > written && record::digest(path) != *digest)
        .map(|(path, _)| path)
}

/// Whether the file has all these kernels, with the figures that a binary shows.
fn holds(context: &Context<'_>, project: &Project, path: &Path, survey: &Survey) -> bool {
    let input = FileInput { path: path.to_owned(), unit: files::relative(path, &project.package.dir), in_folder: true };
    let Ok(Read::Kernels(found)) = Reader { context, project, flags: &[], keep: Keep::Nothing }.read(&input) else {
        return false;
    };
    let key = |kernel: &Measurement| {
        let figures = &kernel.figures;
        (kernel.id.signature.clone(), kernel.id.base_arch(), figures.registers, figures.stack, figures.static_shared)
    };
    let in_file: HashSet<_> = found.survey.kernels.iter().map(key).collect();
    survey.failures.is_empty() && survey.kernels.iter().all(|kernel| in_file.contains(&key(kernel)))
}
