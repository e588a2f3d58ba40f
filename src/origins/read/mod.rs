//! Reads the inputs that are not sources: PTX, binaries, logs and saved reports.

mod saved;
mod triton;

use std::collections::BTreeSet;
use std::path::Path;

use nvocc_core::{Arch, Figures, Gap, Measurement, Omission, Reason, Report, sizes, text};
use nvocc_engine::artifact::GivenPtx;
use nvocc_engine::parse::ptx;
use nvocc_engine::{Artifact, Blob, Keep, Kind, Outcome, Planned, Project, parallel_map};

use super::config::{archs_for_ptx, named_archs};
use super::{FileInput, Found, Work};
use crate::context::Context;
use crate::read::binary::{self, Module, Wanted};
use crate::read::{self, Content, wheel};
use crate::{Result, bail};

pub(super) use triton::drop_companions;

const NO_DEVICE_CODE: &str = "it holds no cubin, fatbin or PTX with a kernel";

enum Read {
    Kernels(Box<Outcome>),
    Report(Box<Report>),
}

struct Reader<'a> {
    context: &'a Context,
    project: &'a Project,
    /// For nvcc, where PTX must be assembled.
    flags: &'a [String],
    keep: Keep,
}

/// Reads `work.files`, and adds their kernels to what is known of their packages.
pub fn read_files(context: &Context, mut work: Work, keep: Keep) -> Result<Work> {
    let inputs = std::mem::take(&mut work.files);
    let outcomes = parallel_map(&inputs, context.jobs(), |(index, input)| {
        Reader { context, project: &work.packages[*index].project, flags: &context.common.flags, keep }.read(input)
    });
    let mut reports = Vec::new();
    let mut reports_in_folders = Vec::new();
    let mut for_other_archs = Vec::new();
    for ((index, input), outcome) in inputs.into_iter().zip(outcomes) {
        let known = &mut work.packages[index].known;
        match outcome {
            Ok(Read::Kernels(outcome)) => {
                if let [Omission::Input(_, reason @ Reason::OtherArchs { .. })] = &outcome.survey.omissions[..]
                    && input.found == Found::Named
                {
                    for_other_archs.push((index, input.unit, reason.clone()));
                }
                known.absorb(*outcome)
            }
            Ok(Read::Report(report)) if input.found != Found::Named => {
                reports_in_folders.push((index, input.unit, *report))
            }
            Ok(Read::Report(report)) => reports.push(*report),
            Err(problem) => known.survey.fail(Some(&input.unit), None, problem),
        }
    }
    // A named file with no code for `--arch` fails only if it is alone, since the others may be its alternatives.
    if !work.packages.iter().any(Planned::has_input) {
        for (index, unit, reason) in for_other_archs {
            work.packages[index].known.survey.fail(Some(&unit), None, reason);
        }
    }
    // A report in a folder with sources or binaries probably describes an older state of them.
    let has_fresh_input = work.packages.iter().any(Planned::has_input);
    for (index, unit, report) in reports_in_folders {
        if has_fresh_input {
            work.packages[index].known.survey.leave_out(&unit, Reason::SavedReport);
        } else {
            reports.push(report);
        }
    }
    saved::add(context, &mut work, &reports, has_fresh_input)?;
    Ok(work)
}

/// Reads a file again, for its cubins.
pub fn artifacts_in(context: &Context, project: &Project, unit: &str, path: &Path, flags: &[String]) -> Vec<Artifact> {
    let input = FileInput { path: path.to_owned(), unit: unit.to_owned(), found: Found::Named };
    match (Reader { context, project, flags, keep: Keep::Cubins }).read(&input) {
        Ok(Read::Kernels(outcome)) => outcome.artifacts,
        Ok(Read::Report(_)) | Err(_) => Vec::new(),
    }
}

/// Reads a file that a build made. `None` for a saved report.
pub fn read_output(context: &Context, project: &Project, path: &Path, unit: &str) -> Result<Option<Outcome>> {
    let input = FileInput { path: path.to_owned(), unit: unit.to_owned(), found: Found::InFolder };
    match (Reader { context, project, flags: &[], keep: Keep::Nothing }).read(&input)? {
        Read::Kernels(outcome) => Ok(Some(*outcome)),
        Read::Report(_) => Ok(None),
    }
}

impl Reader<'_> {
    fn read(&self, input: &FileInput) -> Result<Read> {
        let mut measured = Outcome::default();
        let unit = input.unit.as_str();
        measured.survey.package.clone_from(&self.project.package.name);
        let content = read::open(&input.path, input.found != Found::Named)?;
        if input.found == Found::InRustCode && !matches!(content, Content::Ptx(_) | Content::Binary(_)) {
            measured.survey.leave_out(unit, Reason::NoDeviceCode);
            return Ok(Read::Kernels(Box::new(measured)));
        }
        let if_empty = match content {
            Content::Report(report) => return Ok(Read::Report(report)),
            Content::Ptx(blob) => {
                self.read_ptx(&blob, unit, &mut measured)?;
                "the PTX has no kernel"
            }
            Content::Binary(bytes) => {
                self.add_found(binary::read(&bytes, input.path.parent(), &self.wanted())?, input, &mut measured)?;
                NO_DEVICE_CODE
            }
            Content::Wheel(bytes) => {
                self.read_wheel(&bytes, input, &mut measured)?;
                NO_DEVICE_CODE
            }
            Content::Log(log) => {
                let kernels = read::log::kernels(&log, &self.context.common.archs)?;
                for problem in read::log::problems(&log, &kernels) {
                    measured.survey.fail(Some(unit), None, problem);
                }
                measured
                    .survey
                    .kernels
                    .extend(kernels.into_iter().map(|figures| self.measurement(figures, unit, None)));
                "it is not a source, PTX, binary or report, and has no ptxas figures; a log needs nvcc's -Xptxas -v"
            }
            Content::Other => "",
        };
        // PTX gives its kernels once for each architecture, beside those that were read.
        sizes::check_count(measured.survey.kernels.len())?;
        for module in &mut measured.survey.modules {
            module.unit = unit.to_owned();
            module.wanted = named_archs(self.context, self.project);
            // A build script's other builder made it, perhaps for this machine.
            module.follows_gpu = input.found == Found::Named && unit.starts_with("$OUT_DIR/");
        }
        triton::add_launch(input, &mut measured)?;
        if !measured.survey.kernels.is_empty() {
            measured.survey.measured.insert(unit.to_owned());
            measured.read_as_they_are.push((unit.to_owned(), input.path.clone()));
        } else if measured.survey.failures.is_empty()
            && measured.survey.omissions.is_empty()
            && input.found == Found::Named
        {
            bail!("{if_empty}");
        }
        Ok(Read::Kernels(Box::new(measured)))
    }

    fn measurement(&self, figures: Figures, unit: &str, member: Option<String>) -> Measurement {
        let mut kernel = Measurement::new(figures, self.project.package.name.as_deref(), unit);
        kernel.provenance.product = member;
        kernel
    }

    fn given<'a>(&'a self, blob: &'a Blob, unit: &'a str) -> GivenPtx<'a> {
        let package = &self.project.package;
        GivenPtx { blob, package: package.name.as_deref(), unit, root: &package.dir }
    }

    fn read_ptx(&self, blob: &Blob, unit: &str, measured: &mut Outcome) -> Result<()> {
        let only = &self.context.common.archs;
        let parsed = ptx::parse(&blob.bytes)?;
        if !only.is_empty() {
            let module = parsed.module(unit);
            let held: Vec<Arch> = module.images.iter().map(|image| image.arch).collect();
            if !held.is_empty() && !only.iter().any(|gpu| module.runs_on(*gpu)) {
                measured.survey.leave_out(unit, Reason::OtherArchs { wanted: only.clone(), held });
                measured.survey.modules.push(module);
                return Ok(());
            }
        }
        let archs = archs_for_ptx(self.context, self.project)?;
        let session = self.context.session()?;
        measured.absorb(self.given(blob, unit).measure_file(session, &parsed, &archs, self.flags, self.keep)?);
        Ok(())
    }

    fn wanted(&self) -> Wanted<'_> {
        let only = &self.context.common.archs;
        let also = &self.project.config.defaults.archs;
        Wanted { only, also, keeps_cubins: self.keep != Keep::Nothing }
    }

    fn read_wheel(&self, bytes: &[u8], input: &FileInput, measured: &mut Outcome) -> Result<()> {
        let (found, of_triton) = wheel::read(bytes, &self.wanted())?;
        self.add_found(found, input, measured)?;
        for (member, file, metadata) in of_triton {
            let kernels = measured.survey.kernels.iter_mut();
            let own = kernels.filter(|kernel| kernel.provenance.product.as_ref() == Some(&member));
            metadata.launch(own, &format!("{}({file})", input.unit));
        }
        Ok(())
    }

    fn add_found(&self, found: binary::Found, input: &FileInput, measured: &mut Outcome) -> Result<()> {
        let only = &self.context.common.archs;
        let unit = input.unit.as_str();
        measured.survey.modules.extend(found.loadable);
        let name =
            |member: &Option<String>| member.as_ref().map_or(unit.to_owned(), |member| format!("{unit}({member})"));

        for (member, figures) in found.kernels {
            measured.survey.kernels.push(self.measurement(figures, unit, member));
        }
        for (arch, bytes) in found.cubins {
            measured.artifacts.push(Artifact::new(Kind::Cubin, Blob::new(bytes), Some(unit), Some(arch)));
        }
        let mut unmeasured = self.assemble_modules(&found.modules, unit, measured)?;
        let members: BTreeSet<_> =
            measured.survey.kernels.iter().map(|kernel| kernel.provenance.product.clone()).collect();
        if found.has_alternatives {
            measured.survey.note(format!(
                "{unit} embeds PTX with the same kernels for several targets, and each architecture was judged on the \
                 newest that it can run; if they are unrelated, check their files"
            ));
        }
        unmeasured.extend(found.with_fragments.into_iter().map(|member| (member, Reason::PtxFragments)));
        unmeasured.extend(found.unread);
        if measured.survey.kernels.is_empty() {
            unmeasured.retain(|(_, reason)| *reason != Reason::Duplicate);
            if input.found == Found::Named
                && let Some((member, reason)) = unmeasured.first()
            {
                bail!("{}{reason}", text::if_any("", member.as_ref(), ": "));
            }
            if unmeasured.is_empty() && !found.other_archs.is_empty() {
                let held = found.other_archs.into_iter().collect();
                unmeasured.push((None, Reason::OtherArchs { wanted: only.clone(), held }));
            }
        }
        measured.survey.measured.extend(members.iter().filter(|member| member.is_some()).map(name));
        for (member, reason) in unmeasured {
            if members.contains(&member) {
                measured.survey.omit(Gap::PartOf(name(&member), reason));
            } else {
                measured.survey.leave_out(&name(&member), reason);
            }
        }
        Ok(())
    }

    /// Returns the members with PTX that could not be assembled, each with the reason.
    fn assemble_modules(
        &self,
        modules: &[Module],
        unit: &str,
        measured: &mut Outcome,
    ) -> Result<Vec<(Option<String>, Reason)>> {
        let assemble = |module: &Module| {
            let (session, parsed) = (self.context.session()?, module.parsed.as_ref().map_err(String::clone)?);
            self.given(&module.blob, unit).measure_parsed(session, parsed, &module.archs, self.flags, self.keep)
        };
        let mut unmeasured = Vec::new();
        for (module, outcome) in modules.iter().zip(parallel_map(modules, self.context.jobs(), assemble)) {
            match outcome {
                Ok(mut own) => {
                    for kernel in &mut own.survey.kernels {
                        kernel.provenance.product.clone_from(&module.member);
                    }
                    measured.absorb(own);
                }
                Err(problem) if module.is_required => {
                    bail!("it holds kernels only as PTX, which needs ptxas: {problem}")
                }
                Err(problem) => {
                    let problem = text::collapsed(&problem.to_string());
                    let problem = text::shorten(&problem, 400);
                    unmeasured
                        .push((module.member.clone(), Reason::NeedsPtxas { archs: module.archs.clone(), problem }));
                }
            }
        }
        Ok(unmeasured)
    }
}
