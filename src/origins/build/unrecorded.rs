//! Reads the kernels that a build made without the recording nvcc.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use nvocc_core::{Arch, ErrorKind, Figures, Gap, Key, Measurement, Module, Name, Origin, Reason, text};
use nvocc_engine::{Planned, Request, files};

use super::BuildCall;
use super::claim::Claim;
use super::replay::{Replayer, Trust};
use crate::context::Context;
use crate::intercept::call::archive_members;
use crate::origins::compile::Terms;
use crate::origins::read::read_output;

const DEVICE_CODE: [&str; 3] = ["cubin", "fatbin", "ptx"];
const OBJECTS: [&str; 2] = ["o", "obj"];
const LINKED: [&str; 5] = ["a", "lib", "so", "dll", "exe"];

pub struct Candidate<'a> {
    pub path: &'a Path,
    pub claim: Claim<'a>,
}

/// A kernel's architecture, and the figures that a binary shows.
type Shown = (Option<Arch>, [Option<u64>; 4]);

pub struct OutputReader<'a> {
    context: &'a Context,
    calls: &'a [BuildCall],
    objects: HashSet<Key>,
    /// What has been measured already, by signature. It is filled when the first file with a kernel needs it.
    known: Option<HashMap<String, Vec<Shown>>>,
    with_host_code: Vec<String>,
    of_other_builds: Vec<String>,
}

/// By its extension, or as a program or a library such as `libk.so.1`.
pub fn may_hold_kernels(path: &Path) -> bool {
    let name = files::name(path);
    // CMake keeps the program with which it tested the compiler.
    if name.starts_with("CMakeDetermine") {
        return false;
    }
    if [&DEVICE_CODE[..], &OBJECTS, &LINKED].iter().any(|extensions| files::has_any_extension(path, extensions)) {
        return true;
    }
    #[cfg(unix)]
    let can_run = path.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o111 != 0);
    #[cfg(not(unix))]
    let can_run = false;
    let mut start = [0; 4];
    (can_run || name.contains(".so."))
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x7fELF"
}

fn shown(figures: &Figures) -> [Option<u64>; 4] {
    let most_threads = figures.launch_bounds.and_then(|bounds| bounds.max_threads);
    [figures.registers.map(u64::from), figures.stack, figures.static_shared, most_threads.map(u64::from)]
}

impl<'a> Candidate<'a> {
    pub fn own(path: &'a Path) -> Self {
        Self { path, claim: Claim::Own }
    }

    fn is_linked(&self) -> bool {
        !files::has_any_extension(self.path, &DEVICE_CODE) && !files::has_any_extension(self.path, &OBJECTS)
    }

    /// Objects come before what is made of them.
    pub fn order(&self) -> (bool, Claim<'a>, bool) {
        (self.is_linked(), self.claim, self.path.is_symlink())
    }

    fn may_come_from(&self, source: &Path, kernels: &[Measurement]) -> bool {
        let stem = |path: &Path| path.file_name()?.to_str()?.split('.').next().map(str::to_owned);
        let code = files::read(source, files::MAX_DATA_BYTES).unwrap_or_default();
        stem(source) == stem(self.path)
            || kernels.iter().any(|kernel| text::contains(&code, &Name::of(&kernel.figures.symbol).identifier()))
    }
}

impl<'a> OutputReader<'a> {
    pub fn new(context: &'a Context, calls: &'a [BuildCall]) -> Self {
        let objects = calls.iter().flat_map(|call| &call.entry.footprint.objects).copied().collect();
        Self { context, calls, objects, known: None, with_host_code: Vec::new(), of_other_builds: Vec::new() }
    }

    /// Leaves the objects with these digests out of every archive.
    pub fn pass_over(&mut self, objects: &[Key]) {
        self.objects.extend(objects);
    }

    pub fn has_met_another_build(&self) -> bool {
        !self.of_other_builds.is_empty()
    }

    /// Returns whether the file added a kernel.
    pub fn read(&mut self, candidate: &Candidate<'_>, planned: &mut Planned) -> bool {
        let unit = planned.name(candidate.path);
        let (found, mut modules) = match self.kernels_in(candidate.path, &unit, planned) {
            Ok(found) => found,
            Err(problem) => {
                let mut compiled =
                    self.calls.iter().flat_map(|call| &call.logged.call.sources).flat_map(|source| &source.modules);
                let is_linked_later =
                    problem.kind() == ErrorKind::AwaitsLink && compiled.any(|module| module.for_optimized_link);
                if !is_linked_later && matches!(candidate.claim, Claim::Own | Claim::Near) {
                    planned.known.survey.fail(Some(&unit), None, problem);
                }
                Default::default()
            }
        };
        if found.is_empty() {
            return false;
        }
        match self.new_kernels(candidate, found, planned) {
            Ok(kernels) => {
                self.add_known(&kernels);
                if !files::has_any_extension(candidate.path, &DEVICE_CODE) {
                    self.with_host_code.push(unit.clone());
                }
                let survey = &mut planned.known.survey;
                let symbols: HashSet<&String> = kernels.iter().map(|kernel| &kernel.figures.symbol).collect();
                modules.retain(|module| module.kernels.iter().any(|symbol| symbols.contains(symbol)));
                survey.modules.extend(modules);
                survey.kernels.extend(kernels);
                survey.measured.insert(unit.clone());
                survey.unrecorded.push(unit);
                true
            }
            Err(reason) => {
                if reason != Reason::Duplicate {
                    self.of_other_builds.push(unit.clone());
                }
                planned.known.survey.leave_out(&unit, reason);
                false
            }
        }
    }

    /// The file's kernels and modules, less the kernels of those archive members that a recorded call made.
    fn kernels_in(&self, path: &Path, unit: &str, planned: &Planned) -> crate::Result<(Vec<Measurement>, Vec<Module>)> {
        let (recorded, others): (Vec<_>, Vec<_>) =
            archive_members(path).into_iter().partition(|(_, digest)| self.objects.contains(digest));
        if !recorded.is_empty() && others.is_empty() {
            return Ok(Default::default());
        }
        let Some(outcome) = read_output(self.context, &planned.project, path, unit)? else {
            return Ok(Default::default());
        };
        let is_among = |members: &[(String, Key)], kernel: &Measurement| {
            members.iter().any(|(name, _)| Some(name) == kernel.provenance.product.as_ref())
        };
        let kernels = outcome.survey.kernels.into_iter();
        let kernels = kernels.filter(|kernel| !is_among(&recorded, kernel) || is_among(&others, kernel));
        Ok((kernels.collect(), outcome.survey.modules))
    }

    /// Those of `kernels` that are this build's and not yet known. If that leaves none, the error says why.
    fn new_kernels(
        &mut self,
        candidate: &Candidate<'_>,
        mut kernels: Vec<Measurement>,
        planned: &Planned,
    ) -> Result<Vec<Measurement>, Reason> {
        match candidate.claim {
            Claim::OtherBuild => return Err(Reason::OtherBuild),
            Claim::Unclear => return Err(Reason::UnclearBuild),
            Claim::Own | Claim::Near | Claim::Far { .. } => {}
        }
        if self.known.is_none() {
            self.learn_recorded(planned);
        }
        let known = self.known.get_or_insert_default();
        let has_namesake = |kernel: &Measurement| known.contains_key(&kernel.id.signature);
        let is_known = |Measurement { id, figures, .. }: &Measurement| {
            let agrees = |(arch, own): &Shown| {
                let is_equal =
                    |(one, other): (&Option<u64>, Option<u64>)| one.is_none() || other.is_none() || *one == other;
                *arch == id.base_arch() && (figures.doubt.is_some() || own.iter().zip(shown(figures)).all(is_equal))
            };
            known.get(&id.signature).is_some_and(|namesakes| namesakes.iter().any(agrees))
        };
        kernels.retain(|kernel| !is_known(kernel));
        if kernels.is_empty() {
            return Err(Reason::Duplicate);
        }
        let is_of_other_build = match candidate.claim {
            Claim::Far { uncompiled } => {
                kernels.iter().any(has_namesake)
                    || !uncompiled.iter().any(|source| candidate.may_come_from(source, &kernels))
            }
            // An older program or library has older copies of today's kernels.
            Claim::Near if candidate.is_linked() => {
                kernels.retain(|kernel| !has_namesake(kernel));
                kernels.is_empty()
            }
            _ => false,
        };
        if is_of_other_build { Err(Reason::OtherBuild) } else { Ok(kernels) }
    }

    /// Measures the recorded calls' kernels as they were built. If an output was rebuilt since, also today's.
    fn learn_recorded(&mut self, planned: &Planned) {
        self.add_known(&planned.known.survey.kernels);
        let project = &planned.project;
        let asked = Terms::new(self.context, project).unwrap_or_default();
        let terms = Terms { flags: Vec::new(), required: Vec::new(), skips_launches: true, ..asked };
        let replays = Replayer { terms, trust: Trust::AsBuilt, gpus: &[] }
            .plan(self.calls, &mut Planned::new(project, Origin::Build));
        let standing = replays.list.into_iter().filter(|replay| !replay.last_call().is_rebuilt);
        let mut plans: Vec<_> = standing.map(|replay| replay.plan).collect();
        if self.calls.iter().any(|call| call.is_rebuilt) {
            plans.extend(planned.plans.iter().cloned());
            plans.iter_mut().flat_map(|plan| &mut plan.units).for_each(|unit| unit.finds_launches = false);
        }
        let requests: Vec<_> = plans.iter().map(Request::figures).collect();
        // The check meets the same failures, and reports them.
        for outcome in self.context.compile(&requests).unwrap_or_default() {
            self.add_known(&outcome.survey.kernels);
        }
    }

    fn add_known(&mut self, kernels: &[Measurement]) {
        let known = self.known.get_or_insert_default();
        for Measurement { id, figures, .. } in kernels {
            known.entry(id.signature.clone()).or_default().push((id.base_arch(), shown(figures)));
        }
    }

    pub fn finish(self, planned: &mut Planned) {
        if !planned.known.survey.unrecorded.is_empty() {
            let files = text::some_of(&planned.known.survey.unrecorded);
            planned.note(format!(
                "no recorded nvcc call made {files}, so the figures there lack source lines and a binary's spills"
            ));
        }
        if !self.of_other_builds.is_empty() {
            let files = text::some_of(&self.of_other_builds);
            planned.note(format!("{files} was taken for the output of another build, and left out"));
        }
        if !self.with_host_code.is_empty() && !planned.project.config.defaults.skips_launches {
            planned.omit(Gap::UnreadLaunches(self.with_host_code));
        }
    }
}
