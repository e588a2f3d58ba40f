//! Reads the inputs that are not sources: PTX, binaries, logs and saved reports.

use std::collections::BTreeSet;

use nvocc_core::kernel::{Figures, Measurement};
use nvocc_core::model::Arch;
use nvocc_core::report::Report;
use nvocc_core::survey::State;
use nvocc_core::text;
use nvocc_engine::artifact::{self, GivenPtx};
use nvocc_engine::measure::{Artifact, Blob, Keep, Kind, Measured};
use nvocc_engine::plan::USE_RECORD;
use nvocc_engine::plan::archs::{self, Origin};
use nvocc_engine::tools::parallel_map;

use super::FileInput;
use crate::context::Context;
use crate::project::Project;
use crate::read::binary::{self, Module, Wanted};
use crate::read::{self, Content};
use crate::{Result, bail};

pub enum Read {
    Kernels(Box<Measured>),
    Report(Box<Report>),
}

pub struct Reader<'a> {
    pub context: &'a Context<'a>,
    pub project: &'a Project,
    /// For nvcc, where PTX must be assembled.
    pub flags: &'a [String],
    pub keep: Keep,
}

/// The architectures that PTX should be assembled for; none where nothing chose any.
pub fn archs_for_ptx(context: &Context<'_>, project: &Project) -> Result<Vec<Arch>> {
    let choice = archs::to_check(&context.common.archs, &project.config.defaults)?;
    Ok(if choice.origin == Origin::Default { Vec::new() } else { choice.archs })
}

impl Reader<'_> {
    pub fn read(&self, input: &FileInput) -> Result<Read> {
        let (mut measured, unit) = (Measured::default(), input.unit.as_str());
        measured.survey.package.clone_from(&self.project.package.name);
        let nothing = match read::open(&input.path, input.in_folder)? {
            Content::Report(report) => return Ok(Read::Report(report)),
            Content::Ptx(blob) => {
                measured.absorb(self.assemble(&blob, unit, &archs_for_ptx(self.context, self.project)?)?);
                "the PTX has no kernel"
            }
            Content::Binary(bytes) => {
                self.read_binary(&bytes, input, &mut measured)?;
                "it holds no cubin, fatbin or PTX with a kernel"
            }
            Content::Log(log) => {
                let kernels = read::log::kernels(&log, &self.context.common.archs)?;
                for problem in read::log::problems(&log, &kernels) {
                    measured.survey.fail(Some(unit), None, problem);
                }
                measured.survey.add(kernels.into_iter().map(|figures| self.place(figures, unit, None)).collect());
                "it is not a source, PTX, binary or report, and has no ptxas figures; a log needs nvcc's -Xptxas -v"
            }
            Content::Other => "",
        };
        if !measured.survey.kernels.is_empty() {
            measured.survey.account(unit, State::Measured);
        } else if measured.survey.failures.is_empty() && !input.in_folder {
            bail!("{nothing}");
        }
        Ok(Read::Kernels(Box::new(measured)))
    }

    fn place(&self, figures: Figures, unit: &str, member: Option<String>) -> Measurement {
        let mut kernel = Measurement::new(figures, self.project.package.name.as_deref(), unit);
        kernel.origin.product = member;
        kernel
    }

    fn assemble(&self, blob: &Blob, unit: &str, archs: &[Arch]) -> Result<Measured> {
        let package = &self.project.package;
        let given = GivenPtx { blob, package: package.name.as_deref(), unit, root: &package.dir };
        given.measure(self.context.session()?, archs, self.flags, self.keep)
    }

    fn read_binary(&self, bytes: &[u8], input: &FileInput, measured: &mut Measured) -> Result<()> {
        let (only, unit) = (&self.context.common.archs, input.unit.as_str());
        let wanted =
            Wanted { only, also: &self.project.config.defaults.archs, keeps_cubins: self.keep != Keep::Nothing };
        let found = binary::read(bytes, input.path.parent(), &wanted)?;
        let name =
            |member: &Option<String>| member.as_ref().map_or(unit.to_owned(), |member| format!("{unit}({member})"));

        measured
            .survey
            .add(found.kernels.into_iter().map(|(member, figures)| self.place(figures, unit, member)).collect());
        for (arch, bytes) in found.cubins {
            measured.artifacts.push(Artifact {
                unit: Some(unit.to_owned()),
                arch: Some(arch),
                kind: Kind::Cubin,
                blob: Blob::new(bytes),
            });
        }
        let mut unmeasured = self.assemble_modules(&found.modules, unit, measured)?;
        let members: BTreeSet<_> = measured.survey.kernels.iter().map(|kernel| kernel.origin.product.clone()).collect();
        if found.has_alternatives {
            measured.survey.note(format!(
                "{unit} embeds PTX with the same kernels for several targets, and each architecture was judged on the \
                 newest that it can run; if they are unrelated, check their files"
            ));
        }
        for member in found.with_fragments {
            let reason = format!("it holds pieces of PTX that the program puts together while it runs; {USE_RECORD}");
            unmeasured.push((member, reason));
        }
        if let Some((_, reason)) = unmeasured.first().filter(|_| measured.survey.kernels.is_empty() && !input.in_folder)
        {
            bail!("{reason}");
        }
        let others = text::join(&found.other_archs, ", ");
        if measured.survey.kernels.is_empty() && unmeasured.is_empty() && !found.other_archs.is_empty() {
            let reason = format!("it holds no kernel for {}, only for {others}", text::join(only, ", "));
            if !input.in_folder {
                bail!("{reason}");
            }
            measured.survey.account(unit, State::Excluded(reason));
            return Ok(());
        }
        for (member, arch) in found.lacking {
            unmeasured.push((member, format!("it holds kernels with no code that runs on {arch}")));
        }
        for member in members.iter().filter(|member| member.is_some()) {
            measured.survey.account(&name(member), State::Measured);
        }
        for (member, reason) in unmeasured {
            if members.contains(&member) {
                measured.survey.gap(format!("part of {} was not measured: {reason}", name(&member)));
            } else {
                measured.survey.account(&name(&member), State::NotMeasured(reason));
            }
        }
        Ok(())
    }

    /// Returns the members with PTX that could not be assembled, each with the reason.
    fn assemble_modules(
        &self,
        modules: &[Module],
        unit: &str,
        measured: &mut Measured,
    ) -> Result<Vec<(Option<String>, String)>> {
        let assemble = |module: &Module| self.assemble(&artifact::clean_ptx(&module.text), unit, &module.archs);
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut unmeasured = Vec::new();
        for (module, outcome) in modules.iter().zip(parallel_map(modules, threads, assemble)) {
            match outcome {
                Ok(mut own) => {
                    own.survey.kernels.iter_mut().for_each(|kernel| kernel.origin.product.clone_from(&module.member));
                    measured.absorb(own);
                }
                Err(problem) if module.is_required => {
                    bail!("it holds kernels only as PTX, which needs ptxas: {problem}")
                }
                Err(problem) => {
                    let problem = text::join(problem.to_string().split_whitespace(), " ");
                    let how = match text::join(&module.archs, ", ") {
                        archs if archs.is_empty() => "it holds PTX, which needs ptxas or another --arch".to_owned(),
                        archs => format!("it runs on {archs} through its PTX, which needs ptxas"),
                    };
                    unmeasured.push((module.member.clone(), format!("{how}: {}", text::shorten(&problem, 400))));
                }
            }
        }
        Ok(unmeasured)
    }
}
