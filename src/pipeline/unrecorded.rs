//! Finds the kernels that a build made without the recording nvcc.

use std::collections::{HashMap, HashSet};
use std::io::Read as _;
use std::path::{Path, PathBuf};

use nvocc_core::error::ErrorKind;
use nvocc_core::kernel::{Figures, Measurement};
use nvocc_core::key::Key;
use nvocc_core::model::Arch;
use nvocc_core::survey::State;
use nvocc_engine::files;
use nvocc_engine::measure::Keep;
use nvocc_engine::plan::{not_the_projects, record as helper};

use super::build::some_of;
use super::built::Built;
use super::files::{Read, Reader};
use super::{FileInput, Part};
use crate::context::Context;
use crate::intercept::record::archive_members;
use crate::intercept::recorded;
use crate::intercept::replay::Replay;
use crate::project::records;
use crate::{Result, read};

const EXTENSIONS: [&str; 10] = ["o", "obj", "a", "lib", "so", "dll", "exe", "cubin", "fatbin", "ptx"];

/// The helper runs the compiler's steps itself, and leaves a report.
pub fn add_helper_reports(out_dir: &Path, part: &mut Part) {
    for (path, call) in records::in_dir(out_dir) {
        let (project, survey) = (&part.project, &mut part.survey);
        let path = PathBuf::from(path.to_string_lossy().replace(helper::PLAN_SUFFIX, helper::REPORT_SUFFIX));
        let report = match files::read_text(&path, files::MAX_DATA_BYTES).and_then(|json| read::saved_report(&json)) {
            Ok(report) => report,
            Err(problem) => {
                survey.fail(
                    Some("build.rs"),
                    None,
                    format!("the report of nvocc-build {} cannot be used: {problem}", call.helper_version),
                );
                continue;
            }
        };
        let is_known = |symbol: &String| survey.kernels.iter().any(|known| known.figures.symbol == *symbol);
        // An artifact's kernels may have been recorded from their source already.
        if call.artifact.is_none() || !report.kernels.iter().all(|kernel| is_known(&kernel.symbol)) {
            survey.absorb(report.survey(&project.package.name));
            report.gaps_in_settings().into_iter().for_each(|gap| survey.gap(gap));
        }
    }
}

/// By its extension, or as a program or a library such as `libk.so.1`.
fn may_hold_kernels(path: &Path) -> bool {
    if EXTENSIONS.iter().any(|extension| files::has_extension(path, extension)) {
        return true;
    }
    #[cfg(unix)]
    let can_run = path.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o111 != 0);
    #[cfg(not(unix))]
    let can_run = false;
    let is_versioned = path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so."));
    let mut start = [0; 4];
    (can_run || is_versioned)
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\x7fELF"
}

/// The files under `dir` that may have been built out of our sight: by an absolute path to nvcc, or before the build
/// was followed. Objects come before what is made of them. `own_dir` holds the records and the recording nvcc.
pub fn candidates(dir: &Path, accounted: &HashSet<PathBuf>, own_dir: &Path) -> Result<Vec<PathBuf>> {
    let enter = |dir: &Path| {
        dir != own_dir
            && !files::has_extension(dir, "nvocc")
            && (not_the_projects(dir).is_none() || dir.ends_with("_deps"))
    };
    let mut paths = if dir.is_dir() { files::walk(dir, &enter)? } else { Vec::new() };
    // CMake keeps the program with which it tested the compiler.
    let is_probe =
        |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("CMakeDetermine"));
    paths.retain(|path| !accounted.contains(path) && !is_probe(path) && may_hold_kernels(path));
    paths.sort_by_key(|path| (!files::has_extension(path, "o"), path.is_symlink()));
    Ok(paths)
}

/// What has been measured already.
#[derive(Default)]
struct Known {
    objects: HashSet<Key>,
    /// By signature and architecture. It holds the kernels of stale outputs too, for which today's sources stand.
    figures: HashMap<(String, Option<Arch>), Vec<Shown>>,
    /// The signatures in stale outputs whose figures were not kept.
    outdated: HashSet<String>,
}

/// The figures that a binary shows.
type Shown = [Option<u64>; 4];

fn shown(figures: &Figures) -> Shown {
    let most_threads = figures.launch_bounds.and_then(|bounds| bounds.max_threads);
    [figures.registers.map(u64::from), figures.stack, figures.static_shared, most_threads.map(u64::from)]
}

impl Known {
    fn of(context: &Context<'_>, built: &Built, measured: &[Measurement]) -> Self {
        let mut known = Self { objects: built.dropped.iter().copied().collect(), ..Self::default() };
        let sources = built.stored.iter().flat_map(|stored| &stored.record.sources);
        known.objects.extend(sources.flat_map(|source| &source.objects));
        let is_shipped = |replay: &&Replay| !replay.is_exact && !replay.is_added && replay.last_call().dir.exists();
        for replay in built.replays.iter().filter(is_shipped) {
            match context.session().map(|session| recorded::measure(session, replay).survey) {
                Ok(then) if then.failures.is_empty() => known.add(&then.kernels),
                _ => known.outdated.extend(replay.members.iter().flat_map(recorded::signatures)),
            }
        }
        known.add(measured);
        known
    }

    fn add(&mut self, kernels: &[Measurement]) {
        for Measurement { id, figures, .. } in kernels {
            self.figures.entry((id.signature.clone(), id.base_arch())).or_default().push(shown(figures));
        }
    }

    fn has(&self, Measurement { id, figures, .. }: &Measurement) -> bool {
        let agrees = |known: &Shown| {
            let is_equal =
                |(one, other): (&Option<u64>, Option<u64>)| one.is_none() || other.is_none() || *one == other;
            figures.doubt.is_some() || known.iter().zip(shown(figures)).all(is_equal)
        };
        let namesakes = self.figures.get(&(id.signature.clone(), id.base_arch()));
        self.outdated.contains(&id.signature) || namesakes.is_some_and(|known| known.iter().any(agrees))
    }

    /// The kernels of the file that are new.
    fn read(&self, reader: &Reader<'_>, input: &FileInput) -> Result<Option<Vec<Measurement>>> {
        let (recorded, others): (Vec<_>, Vec<_>) =
            archive_members(&input.path).into_iter().partition(|(_, digest)| self.objects.contains(digest));
        if !recorded.is_empty() && others.is_empty() {
            return Ok(None);
        }
        let Read::Kernels(measured) = reader.read(input)? else { return Ok(None) };
        let mut kernels = measured.survey.kernels;
        if kernels.is_empty() {
            return Ok(None);
        }
        let is_among = |members: &[(String, Key)], kernel: &Measurement| {
            members.iter().any(|(name, _)| Some(name) == kernel.origin.product.as_ref())
        };
        kernels.retain(|kernel| !self.has(kernel) && (!is_among(&recorded, kernel) || is_among(&others, kernel)));
        Ok(Some(kernels))
    }
}

/// Adds the kernels of the part's unrecorded files, and keeps in that list only the files that had new ones.
pub fn add_files(context: &Context<'_>, part: &mut Part) {
    let Part { project, survey, built: Some(built), .. } = part else { return };
    if built.unrecorded.is_empty() {
        return;
    }
    let mut known = Known::of(context, built, &survey.kernels);
    let sources = built.stored.iter().flat_map(|stored| &stored.record.sources);
    let optimizes = sources.flat_map(|source| &source.modules).any(|module| module.for_optimized_link);
    let (reader, root) = (Reader { context, project, flags: &[], keep: Keep::Nothing }, &project.package.dir);
    let mut seen_in = Vec::new();
    for path in std::mem::take(&mut built.unrecorded) {
        let unit = built.name(&files::relative(&path, root), root);
        match known.read(&reader, &FileInput { path: path.clone(), unit: unit.clone(), in_folder: true }) {
            Ok(None) => {}
            Ok(Some(kernels)) if kernels.is_empty() => {
                survey.account(&unit, State::Included("its kernels were measured in other inputs".to_owned()));
            }
            Ok(Some(kernels)) => {
                known.add(&kernels);
                survey.account(&unit, State::Measured);
                survey.add(kernels);
                seen_in.push(unit);
                built.unrecorded.push(path);
            }
            Err(problem) if optimizes && problem.kind() == ErrorKind::AwaitsLink => {}
            Err(problem) => survey.fail(Some(&unit), None, problem),
        }
    }
    survey.coverage.has_unrecorded_outputs = !seen_in.is_empty();
    survey.note(some_of(seen_in).map(|shown| {
        format!(
            "no recorded nvcc call made {shown}, so the figures there lack source lines and a binary's spills. \
             Delete what is left over from older builds, and call nvcc through NVCC or PATH"
        )
    }));
}
