//! Puts the compiled units of one plan together.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Measurement, Omission, Output, Reason, Survey, extend_unique};

use super::cicc::SIGNATURES;
use super::{Artifact, Builds, Keep, Kind, Reads, Request, Session, host_code, link, package};
use crate::files;
use crate::parse::commands::{self, TILE_ASSEMBLER};
use crate::plan::{Linkage, Plan};
use crate::sites::HostUnit;
use crate::tools::parallel_map;

/// What came of compiling or reading something.
#[derive(Default)]
pub struct Outcome {
    pub survey: Survey,
    /// The compilers' warnings, as they printed them.
    pub warnings: Vec<String>,
    /// What each run of the preprocessor read, with the folder that it ran in.
    pub reads: Vec<(PathBuf, Reads)>,
    /// The other files that it rests on, such as options files, but for the config and the baseline.
    pub depends_on: Vec<PathBuf>,
    pub artifacts: Vec<Artifact>,
    /// Each unit that is no source, with its path.
    pub read_as_they_are: Vec<(String, PathBuf)>,
    /// Where the toolkit keeps its libraries.
    pub library_dirs: Vec<PathBuf>,
    /// Where the toolkit and the host compiler keep their headers.
    pub system_dirs: Vec<PathBuf>,
}

impl Outcome {
    pub(super) fn of(plan: &Plan) -> Self {
        let mut survey = Survey::of(plan.package.as_deref());
        for unit in plan.units.iter().filter(|unit| !unit.is_only_linked && !unit.is_only_host_code) {
            unit.builds.iter().for_each(|(arch, _)| survey.add_job(&unit.source, *arch));
        }
        Self { survey, ..Self::default() }
    }

    pub fn absorb(&mut self, other: Outcome) {
        self.survey.absorb(other.survey);
        extend_unique(&mut self.warnings, other.warnings);
        self.reads.extend(other.reads);
        extend_unique(&mut self.depends_on, other.depends_on);
        self.artifacts.extend(other.artifacts);
        self.read_as_they_are.extend(other.read_as_they_are);
        extend_unique(&mut self.library_dirs, other.library_dirs);
        extend_unique(&mut self.system_dirs, other.system_dirs);
    }

    pub fn warn(&mut self, text: &str) {
        extend_unique(&mut self.warnings, Some(text.trim_end().to_owned()).filter(|text| !text.is_empty()));
    }

    /// The sources and headers that were read. `wanted` is asked of each, by the name that the compile gave it.
    pub fn files_read(&self, wanted: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
        let names =
            self.reads.iter().flat_map(|(dir, reads)| reads.inputs.files().map(move |name| (dir, Path::new(name))));
        names.filter(|(_, file)| wanted(file)).map(|(dir, file)| files::normalize(&dir.join(file))).collect()
    }

    /// Packs and links the units, and adds their kernels. `is_refused` says that ptxas refused one.
    pub(super) fn finish(&mut self, session: &Session, request: Request<'_>, units: &[Builds<'_>], is_refused: bool) {
        let Request { plan, keep, .. } = request;
        let is_whole_program = plan.linkage == Linkage::WholeProgram;
        let mut kernels: Vec<Vec<Measurement>> =
            units.iter().map(|builds| self.take_unit(builds, is_whole_program)).collect();

        let packs =
            !is_whole_program || keep == Keep::Output && matches!(plan.output, Output::Fatbin | Output::StaticLib);
        if let Some(link) = &plan.kept_link
            && units.iter().flatten().all(|(job, _)| job.kept().is_some())
        {
            match link::as_kept(units, link, self) {
                Ok(linked) => kernels = linked,
                Err(problem) => self.survey.fail(None, None, problem),
            }
        } else if packs && self.survey.failures.is_empty() {
            let packed = self.pack(session, units);
            if !is_whole_program && self.survey.failures.is_empty() {
                kernels = link::link(units, &packed, self);
            }
            self.artifacts
                .extend(packed.into_iter().filter(|artifact| is_whole_program || artifact.kind == Kind::Object));
        }
        for (builds, kernels) in units.iter().zip(kernels) {
            self.add_with_launches(builds, kernels);
        }
        for relocation in &plan.relocations {
            let escape = self.files_read(|_| true).iter().find_map(|path| relocation.escape(path));
            self.survey.omissions.extend(escape.map(Omission::from));
        }
        for unit in plan.units.iter().filter(|unit| unit.is_only_host_code) {
            // Its flags may be a guess, and it has no kernels to lose.
            let failures = self.survey.failures.extract_if(.., |failure| failure.unit.as_ref() == Some(&unit.source));
            let unread: Vec<_> =
                failures.map(|failure| (unit.source.clone(), host_code::reason(&failure.message))).collect();
            self.survey.unread_host_code.extend(unread);
            self.warnings.clear();
        }
        if let [unit] = &plan.units[..]
            && let Some(string) = &unit.embedded
        {
            if !is_refused {
                string.excuse(unit, &mut self.survey);
            }
            // The flags may not be the program's, and it never shows its own compiler's warnings.
            self.warnings.clear();
        }
    }

    fn add_with_launches(&mut self, builds: &Builds<'_>, mut kernels: Vec<Measurement>) {
        let Some((first, _)) = builds.first().filter(|(job, _)| !job.unit.is_only_linked) else { return };
        self.survey.omissions.extend(first.unit.idle_templates(&first.plan().root, &kernels).map(Omission::from));
        let unit = first.unit;
        self.survey.skips_host_code |= !unit.finds_launches;
        if unit.is_only_host_code {
            kernels.clear();
        }
        for (job, compiled) in builds {
            let Some((host_code, _)) = &compiled.host_code else { continue };
            self.survey.may_hide_addresses |= !compiled.translation.reads.may_launch;
            let archs = &job.archs_of_its_host_code();
            let name = &unit.source;
            let product = unit.product.as_ref();
            let name_of = &|file: &str| job.name(file);
            let host =
                HostUnit { name, product, archs, is_presumed: unit.is_only_host_code && product.is_none(), name_of };
            let is_own = |kernel: &mut Measurement| kernel.id.arch.is_some_and(|arch| archs.contains(&arch));
            let mut own: Vec<Measurement> = kernels.extract_if(.., is_own).collect();
            match job.launches(host_code, archs, &own) {
                Ok(found) => host.add_launches(found, &mut own, &mut self.survey),
                Err(reason) => self.survey.unread_host_code.push((name.clone(), reason.to_string())),
            }
            self.survey.kernels.extend(own);
        }
        self.survey.kernels.extend(kernels);
    }

    /// Returns the unit's kernels, unless they wait for a link.
    fn take_unit(&mut self, builds: &Builds<'_>, is_whole_program: bool) -> Vec<Measurement> {
        let mut kernels = Vec::new();
        for (job, compiled) in builds {
            let (translation, recipe) = (&compiled.translation, &job.recipe);
            let host_reads = compiled.host_code.iter().map(|(_, reads)| reads);
            for reads in [&translation.reads].into_iter().chain(host_reads) {
                self.reads.push((job.reading_dir().to_owned(), reads.clone()));
                self.survey.may_adapt |= reads.may_adapt;
            }
            for step in commands::unknown_steps(&recipe.steps) {
                self.survey.leave_out(&format!("{}({})", job.unit.source, step.name()), Reason::UnknownStep);
            }
            let skips_tile_code = job.enables_tile_code() && (job.tile_step().is_none() || !is_whole_program);
            if skips_tile_code && job.unit.text(&job.plan().root).contains("__tile_global__") {
                self.survey.leave_out(&format!("{}({TILE_ASSEMBLER})", job.unit.source), Reason::TileCodeSkipped);
            }
            self.warn(&translation.warnings);
            self.survey.note(job.note_on_dropped_options());
            extend_unique(&mut self.depends_on, recipe.options_files.iter().map(|file| file.path.clone()));
            extend_unique(&mut self.library_dirs, recipe.library_dirs());
            let built_in = recipe.built_in_dirs.iter().flatten().map(|dir| files::normalize(dir.as_ref()));
            extend_unique(&mut self.system_dirs, built_in.chain(recipe.header_dirs()));

            let wants_signatures = job.plan().has_launchers && job.request.keep == Keep::Output;
            if wants_signatures && let Some(blob) = translation.file(SIGNATURES) {
                let unit = Some(job.unit.source.as_str());
                self.artifacts.push(Artifact::new(Kind::Signatures, blob.clone(), unit, Some(job.arch)));
            }

            let Some(assembled) = &compiled.assembled else { continue };
            self.warn(&assembled.warnings);
            if !is_whole_program {
                continue;
            }
            kernels.extend(job.place(&assembled.kernels, translation));
            for (kind, blob) in [(Kind::Ptx, translation.ptx()), (Kind::Cubin, assembled.cubin.as_ref())] {
                if let Some(blob) = blob
                    && job.request.keep != Keep::Nothing
                {
                    self.artifacts.push(Artifact::new(kind, blob.clone(), Some(&job.unit.source), Some(job.arch)));
                }
            }
        }
        kernels
    }

    fn pack(&mut self, session: &Session, units: &[Builds<'_>]) -> Vec<Artifact> {
        let mut packed = Vec::new();
        let outcomes = parallel_map(units, session.threads(), |builds| package::pack(builds));
        for (builds, outcome) in units.iter().zip(outcomes) {
            let job = &builds[0].0;
            match outcome {
                Ok(unit) => {
                    self.warn(&unit.warnings);
                    self.reads.push((job.dir().to_owned(), unit.reads));
                    packed.push(unit.artifact);
                }
                Err(problem) => self.survey.fail(Some(&job.unit.source), None, problem),
            }
        }
        packed
    }
}
