//! Plans one package of the build that has just ended.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use nvocc_core::{Arch, Gap, Reason, Unselected, text};
use nvocc_engine::fingerprint::State;
use nvocc_engine::{Fingerprint, Inventory, Planned, Project, RustCode, archs, files, script};

use super::claim::Claim;
use super::replay::{Replayer, Trust};
use super::unrecorded::{Candidate, OutputReader, may_hold_kernels};
use super::{BuildCall, SuppliedArchs, stale};
use crate::builds::entry::Entry;
use crate::builds::rule::Standing;
use crate::builds::settle::RunOutputs;
use crate::builds::{Build, Unrecorded};
use crate::context::Context;
use crate::intercept::gpu;
use crate::intercept::intent::is_compiler_test;
use crate::intercept::log::Log;
use crate::origins::compile::Terms;
use crate::origins::{nvrtc, strings};
use crate::{Result, read};

pub struct EndedBuild<'a> {
    pub context: &'a Context,
    pub log: &'a Log,
    /// `None` for a dependency.
    pub inventory: Option<&'a Inventory>,
    pub run_outputs: &'a RunOutputs,
    /// The builds of other folders and profiles.
    pub other_builds: &'a [Build],
    pub supply: &'a SuppliedArchs,
}

impl EndedBuild<'_> {
    /// Also updates `builds` with what their outputs show: the calls that no longer count, and the unrecorded files.
    pub fn plan(&self, project: &Project, builds: &mut [Build]) -> Result<Planned> {
        let context = self.context;
        let terms = Terms { required: Vec::new(), ..Terms::new(context, project)? };
        let replayer = Replayer { terms, trust: Trust::Unchanged, gpus: &self.supply.archs };
        let (mut calls, _) = super::recorded(builds, self.log);
        let disowned = stale::made_otherwise(context, project, &replayer, &calls)?;
        calls.retain(|call| !disowned.contains(&call.entry.footprint.output));
        builds.iter_mut().for_each(|build| build.entries.retain(|entry| !disowned.contains(&entry.footprint.output)));

        let mut planned = super::start(project, builds);
        let replays = replayer.plan(&calls, &mut planned);
        stale::report(&replays.list, &mut planned);
        let built_archs = replays.built_archs.clone();
        replays.add_to(&mut planned);
        super::doubt_flags(builds, &calls, &mut planned);
        builds.iter().filter_map(Build::out_dir).for_each(|out_dir| add_helper_reports(out_dir, &mut planned));
        let unrecorded = self.read_other_outputs(builds, &calls, &disowned, &mut planned);
        super::follows::mark(builds, self.log, &mut planned);
        self.hold_to_archs(built_archs, &mut planned);
        self.note_supplied_archs(builds, &calls, &mut planned);
        super::plan_cpp_files(builds, self.log, self.inventory, &mut planned);

        if let Some(build) = builds.first_mut() {
            build.unrecorded = unrecorded;
            if let Some(inventory) = self.inventory {
                remember_files(build, inventory, &calls);
            }
        }
        if let Some(inventory) = self.inventory {
            if !calls.is_empty() {
                let out_dirs = planned.out_dirs.clone();
                let why = |path: &Path| why_uncompiled(path, &calls, &out_dirs);
                super::leave_out_sources(builds, &calls, inventory, why, &mut planned);
            }
            // No build compiles the kernels in Rust strings.
            if project.package.name.is_some() {
                strings::plan(context, &RustCode::of(inventory), &mut planned)?;
                nvrtc::complete(context, &mut planned);
            }
        }
        Ok(planned)
    }

    /// Reads the build's files that no recorded call accounts for, and returns those that added a kernel.
    fn read_other_outputs(
        &self,
        builds: &[Build],
        calls: &[BuildCall],
        disowned: &HashSet<PathBuf>,
        planned: &mut Planned,
    ) -> Vec<Unrecorded> {
        let sources = self.inventory.map(Inventory::sources).unwrap_or_default();
        let mut own: HashSet<&Path> = disowned.iter().map(PathBuf::as_path).collect();
        let known = builds.iter().flat_map(|build| &build.unrecorded);
        own.extend(known.filter(|file| file.is_own).map(|file| &*file.path));
        let mut reader = OutputReader::new(self.context, calls);
        let mut accounted = HashSet::new();
        for BuildCall { entry, logged, is_rebuilt } in calls {
            // A link can hold more than what was recorded, and so can a file that something else has rebuilt.
            let may_hold_more = !logged.call.links.is_empty() || logged.call.problem.is_some() || *is_rebuilt;
            if may_hold_more {
                own.insert(&entry.footprint.output);
            } else {
                accounted.insert(&*entry.footprint.output);
            }
        }
        for entry in super::entries(builds).filter(|entry| entry.standing == Standing::SourceGone) {
            let output = &entry.footprint.output;
            if entry.is_rebuilt() || self.has_moved(entry, &sources) {
                own.insert(output);
            } else {
                accounted.insert(output);
                reader.pass_over(&entry.footprint.objects);
                planned.leave_out(output, Reason::SourceGone);
            }
        }

        let mut uncompiled = self.inventory.map(|inventory| super::uncompiled(builds, inventory)).unwrap_or_default();
        uncompiled.retain(|path| planned.project.excludes(path).is_none());
        let mut candidates = Vec::new();
        for path in &self.run_outputs.outputs.files {
            let is_left_out =
                accounted.contains(&**path) || is_compiler_test(path) || planned.project.excludes(path).is_some();
            if !is_left_out && may_hold_kernels(path) {
                let claim = match builds.first() {
                    _ if own.contains(&**path) => Some(Claim::Own),
                    Some(build) => Claim::of(path, build, self.other_builds, &uncompiled),
                    None => None,
                };
                candidates.extend(claim.map(|claim| Candidate { path, claim }));
            }
        }
        candidates.sort_by_key(Candidate::order);
        candidates.retain(|candidate| reader.read(candidate, planned));
        let record = |file: &Candidate<'_>| Unrecorded { path: file.path.to_owned(), is_own: file.claim == Claim::Own };
        let unrecorded = candidates.iter().map(record).collect();
        if reader.has_met_another_build() && self.run_outputs.is_presumed {
            planned.omit(Gap::SeveralBuilds);
        }
        reader.finish(planned);
        unrecorded
    }

    /// Whether one of `sources` has the name or the content of the entry's lost source. Make then keeps the old output.
    fn has_moved(&self, entry: &Entry, sources: &[PathBuf]) -> bool {
        let Some(logged) = self.log.get(&entry.id) else { return false };
        let is_successor = |path: &PathBuf| {
            let content = files::digest(path).map(State::Content);
            logged.call.sources.iter().any(|source| {
                let mut read = source.inputs.paths.iter();
                let had_its_content =
                    read.any(|(name, state)| name.ends_with(".cu") && Some(state) == content.as_ref());
                had_its_content || source.path.file_name() == path.file_name()
            })
        };
        sources.iter().any(is_successor)
    }

    /// Keeps the kernels that `--arch` selects, and reports each wanted architecture that nothing was compiled for.
    fn hold_to_archs(&self, mut built: BTreeSet<Arch>, planned: &mut Planned) {
        let given = &self.context.common.archs;
        let survey = &mut planned.known.survey;
        built.extend(survey.kernels.iter().filter_map(|kernel| kernel.id.arch));
        if !given.is_empty() {
            survey.kernels.retain(|kernel| read::selects(given, kernel.id.arch));
            survey.omit(Unselected::Archs);
        }
        if built.contains(&archs::DEFAULT) {
            survey.note(self.supply.note.clone());
        }
        let mut missing = if given.is_empty() { &planned.project.config.defaults.archs } else { given }.clone();
        missing.retain(|arch| !built.iter().any(|own| own.base() == arch.base()));
        // Where the build's architectures are fixed and none runs on this GPU, `cannot-load` reports that instead.
        let is_left_without = |gpu: &mut Arch| {
            survey.modules.iter().any(|module| module.wanted.contains(gpu))
                && survey.modules.iter().all(|module| !module.follows_gpu && !module.runs_on(*gpu))
        };
        if given.is_empty() && missing.extract_if(.., is_left_without).count() > 0 {
            survey.omit(Unselected::Archs);
        }
        if built.is_empty() || missing.is_empty() {
            return;
        }
        let gap = Gap::ArchsNotBuilt { built: built.into_iter().collect(), missing };
        if given.is_empty() { survey.omit(gap) } else { survey.fail(None, None, gap) }
    }

    fn note_supplied_archs(&self, builds: &[Build], calls: &[BuildCall], planned: &mut Planned) {
        if self.supply.archs.is_empty() || calls.is_empty() {
            return;
        }
        let archs = text::list(&self.supply.archs);
        if calls.iter().any(BuildCall::is_native) {
            planned.note(format!("the build compiles for the native architecture, which was taken to be {archs}"));
        } else if builds.iter().any(|build| gpu::was_asked(self.log, build.out_dir())) {
            planned.note(format!("the build asked for this machine's GPU, and was told {archs}"));
        }
    }
}

/// Lets a later check see a new source, or a change to a header that may have gone into an unrecorded file.
fn remember_files(build: &mut Build, inventory: &Inventory, calls: &[BuildCall]) {
    build.sources = Fingerprint::of_contents(inventory.sources());
    let read: HashSet<PathBuf> = calls.iter().flat_map(BuildCall::files_read).collect();
    let is_unread_header = |path: &&PathBuf| files::is_header(path) && !read.contains(*path);
    let headers = if build.unrecorded.is_empty() { &[][..] } else { &inventory.files };
    build.headers = Fingerprint::of_contents(headers.iter().filter(is_unread_header));
}

fn why_uncompiled(path: &Path, calls: &[BuildCall], out_dirs: &[PathBuf]) -> Reason {
    let sources = calls.iter().flat_map(|call| &call.entry.reviews).map(|review| &review.path);
    let mut generated = sources.filter(|source| out_dirs.iter().any(|dir| source.starts_with(dir)));
    let is_newer =
        generated.any(|own| own.file_name() == path.file_name() && files::modified(own) < files::modified(path));
    if is_newer { Reason::NewerThanItsCopy } else { Reason::NotCompiled }
}

/// The helper runs the compiler's steps itself, and leaves a report.
fn add_helper_reports(out_dir: &Path, planned: &mut Planned) {
    for path in script::files_in(out_dir, script::REPORT_SUFFIX) {
        let report = match files::read_text(&path, files::MAX_DATA_BYTES).and_then(|json| read::saved_report(&json)) {
            Ok(report) => report,
            Err(problem) => {
                let problem = format!("the helper's report cannot be used: {problem}");
                return planned.known.survey.fail(Some("build.rs"), None, problem);
            }
        };
        // `check_artifact` reads a file, whose call may have been recorded.
        if report.kernels.is_empty() || !report.kernels.iter().all(|kernel| planned.has_product(&kernel.unit)) {
            let survey = &mut planned.known.survey;
            survey.absorb(report.survey(&planned.project.package.name));
            survey.omissions.extend(report.gaps_in_settings());
        }
    }
}
