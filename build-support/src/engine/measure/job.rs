//! One unit on one architecture, and its steps in the recipe.

use std::path::Path;
use std::sync::Arc;

use super::front::Front;
use super::recipe::{Recipe, SOURCE};
use super::{Request, Session};
use crate::engine::config::Output;
use crate::engine::error::{Error, Result};
use crate::engine::model::Arch;
use crate::engine::parse::commands::{Step, Tool};
use crate::engine::plan::{Flags, Linkage, Plan, Unit};
use crate::engine::report::Kernel;
use crate::engine::{files, text};
use crate::error;

/// One unit on one architecture.
#[derive(Clone)]
pub struct Job<'a> {
    pub session: &'a Session,
    pub request: Request<'a>,
    pub unit: &'a Unit,
    pub arch: Arch,
    pub flags: &'a Flags,
    pub recipe: Arc<Recipe>,
}

pub fn gencode(arch: Arch, codes: &[&str]) -> String {
    let codes = text::join(codes.iter().map(|kind| format!("{kind}_{}", arch.code())), ",");
    format!("-gencode=arch=compute_{},code=[{codes}]", arch.code())
}

impl<'a> Job<'a> {
    pub fn new(session: &'a Session, request: Request<'a>, unit: &'a Unit, variant: usize) -> Result<Self> {
        let (plan, (arch, flags)) = (request.plan, &unit.variants[variant]);
        let whole_program = plan.linkage == Linkage::WholeProgram;
        // Code can see the list of architectures, so ask for the same list as the shipped image has.
        let (mode, archs) = match plan.output {
            Output::StaticLib => ("-c", unit.archs()),
            Output::Ptx | Output::Cubin if whole_program => ("-cubin", vec![*arch]),
            _ => ("-fatbin", unit.archs()),
        };
        let mut args = vec![mode.to_owned(), SOURCE.to_owned()];
        args.extend(archs.iter().map(|arch| match plan.linkage {
            Linkage::LinkTimeOptimized => gencode(*arch, &["compute", "lto"]),
            _ if mode != "-cubin" && Some(arch) == archs.last() => gencode(*arch, &["sm", "compute"]),
            _ => gencode(*arch, &["sm"]),
        }));
        args.extend((!whole_program).then(|| "-rdc=true".to_owned()));
        args.extend((0..flags.includes.len()).map(|index| format!("-INVOCC_INCLUDE_{index}_")));
        args.extend((0..flags.defines.len()).map(|index| format!("-DNVOCC_DEFINE_{index}_")));
        let recipe = session.recipe(&plan.root, args, flags)?;
        Ok(Self { session, request, unit, arch: *arch, flags, recipe })
    }

    pub fn plan(&self) -> &'a Plan {
        self.request.plan
    }

    /// The step that runs `tool` for this job's architecture.
    pub fn step(&self, tool: Tool) -> Result<&Step> {
        let is_mine = |step: &&Step| step.tool() == tool && step.arch() == Some(self.arch) && step.output().is_some();
        self.recipe.steps.iter().find(is_mine).ok_or_else(|| self.unknown_steps())
    }

    /// The preprocessing whose output `reader` takes.
    pub fn preprocessing_for(&self, reader: &Step) -> Result<&Step> {
        let feeds = |step: &&Step| step.tool() == Tool::Preprocessor && reader.reads_output_of(step);
        self.recipe.steps.iter().find(feeds).ok_or_else(|| self.unknown_steps())
    }

    pub fn unknown_steps(&self) -> Error {
        let steps = text::join(self.recipe.steps.iter().map(Step::name), ", ");
        error!(
            "`{} --dryrun` lists steps for {} that are not those of CUDA 12 or 13 ({steps}); \
             check the flags, and that NVCC names NVIDIA's nvcc",
            self.session.toolkit.nvcc.display(),
            self.arch
        )
    }

    /// Says where a kernel of this job lives.
    pub fn place(&self, kernel: Kernel, front: &Front) -> Kernel {
        let location = front.locations.get(&kernel.symbol);
        Kernel {
            package: self.plan().package.clone(),
            unit: self.unit.source.clone(),
            file: location.map(|at| files::relative(Path::new(&at.file), &self.plan().root)),
            line: location.map(|at| at.line),
            arch: Some(self.arch),
            toolkit: Some(self.recipe.version.clone()),
            ..kernel
        }
    }
}
