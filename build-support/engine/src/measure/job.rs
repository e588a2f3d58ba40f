//! One unit on one architecture, and its steps in the recipe.

use std::path::Path;
use std::sync::Arc;

use nvocc_core::{Arch, Error, Figures, Location, Measurement, Name, Output, Provenance, Result, error, text};

use super::recipe::{KEEP, Recipe, SOURCE};
use super::translate::Translation;
use super::{Keep, Request, Session};
use crate::files;
use crate::parse::commands::{Step, Tool};
use crate::plan::{Flags, Linkage, Plan, Unit};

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

/// How far nvcc is asked to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Cubin,
    Fatbin,
    Object,
}

/// nvcc's flag for PTX of the architecture `ptx`, and machine code of `arch`. `codes` are `sm`, `compute` or `lto`.
pub fn gencode(ptx: Arch, arch: Arch, codes: &[&str]) -> String {
    let code = |kind: &&str| format!("{kind}_{}", if *kind == "sm" { arch } else { ptx }.code());
    format!("-gencode=arch=compute_{},code=[{}]", ptx.code(), text::join(codes.iter().map(code), ","))
}

fn recipe(
    session: &Session,
    plan: &Plan,
    unit: &Unit,
    (arch, flags): (Arch, &Flags),
    stop: Stop,
) -> Result<Arc<Recipe>> {
    let mode = match stop {
        Stop::Cubin => "-cubin",
        Stop::Fatbin => "-fatbin",
        Stop::Object => "-c",
    };
    let mut args = vec![mode.to_owned(), SOURCE.to_owned()];
    let is_alone = stop == Stop::Cubin;
    // Code can see the list of architectures, so ask for the same list as the shipped image has.
    for (own, own_flags) in unit.builds.iter().filter(|(own, _)| !is_alone || *own == arch) {
        let codes: &[&str] = match plan.linkage {
            Linkage::LinkTimeOptimized => &["compute", "lto"],
            _ if !is_alone && unit.ships_ptx_for(*own) => &["sm", "compute"],
            _ => &["sm"],
        };
        args.push(gencode(own_flags.ptx_arch.unwrap_or(*own), *own, codes));
    }
    args.extend((plan.linkage != Linkage::WholeProgram).then(|| "-rdc=true".to_owned()));
    args.extend((0..flags.includes.len()).map(|index| format!("-INVOCC_INCLUDE_{index}_")));
    args.extend((0..flags.defines.len()).map(|index| format!("-DNVOCC_DEFINE_{index}_")));
    session.recipe(flags.dir.as_ref().unwrap_or(&plan.root), args, &flags.for_nvcc())
}

impl<'a> Job<'a> {
    pub fn new(session: &'a Session, request: Request<'a>, unit: &'a Unit, build: usize) -> Result<Self> {
        let (plan, (arch, flags)) = (request.plan, &unit.builds[build]);
        let stop = match plan.output {
            Output::StaticLib => Stop::Object,
            Output::Ptx | Output::Cubin if plan.linkage == Linkage::WholeProgram => Stop::Cubin,
            _ => Stop::Fatbin,
        };
        let job = Self {
            session,
            request,
            unit,
            arch: *arch,
            flags,
            recipe: recipe(session, plan, unit, (*arch, flags), stop)?,
        };
        // nvcc compiles tile kernels only into an object.
        let is_for_figures = plan.output == Output::Fatbin && request.keep != Keep::Output && unit.kept.is_none();
        if is_for_figures && job.enables_tile_code() { job.stopping_at(Stop::Object) } else { Ok(job) }
    }

    pub fn stopping_at(&self, stop: Stop) -> Result<Self> {
        Ok(Self {
            recipe: recipe(self.session, self.plan(), self.unit, (self.arch, self.flags), stop)?,
            ..self.clone()
        })
    }

    pub fn plan(&self) -> &'a Plan {
        self.request.plan
    }

    /// Where its compilers run.
    pub fn dir(&self) -> &'a Path {
        self.flags.dir.as_ref().unwrap_or(&self.plan().root)
    }

    /// The unit as the compiler is given it.
    pub fn source_argument(&self) -> String {
        if self.unit.embedded.is_some() {
            return format!("{KEEP}/{SOURCE}");
        }
        let source = files::relative(&self.plan().root.join(&self.unit.source), self.dir());
        if source.starts_with(['-', '@']) { format!("./{source}") } else { source }
    }

    /// The name in the report of a file that the compile named.
    pub fn name(&self, file: &str) -> String {
        let path = files::normalize(&self.reading_dir().join(file));
        let original = self.kept().and_then(|kept| kept.originals.get(&path));
        files::relative(original.unwrap_or(&path), &self.plan().root)
    }

    /// Where the paths of its translation start. A build may have deleted the folder that it ran in.
    pub fn reading_dir(&self) -> &'a Path {
        self.kept().map_or(self.dir(), |kept| &kept.cwd)
    }

    pub fn ptx_arch(&self) -> Arch {
        self.flags.ptx_arch.unwrap_or(self.arch)
    }

    /// The step that runs `tool` for this job's architecture.
    pub fn step(&self, tool: Tool) -> Result<&Step> {
        let arch = if tool == Tool::FrontEnd { self.ptx_arch() } else { self.arch };
        let is_mine = |step: &&Step| step.tool() == tool && step.arch() == Some(arch) && step.output().is_some();
        self.recipe.steps.iter().find(is_mine).ok_or_else(|| self.unknown_steps())
    }

    pub fn step_named(&self, name: &str) -> Result<&Step> {
        self.recipe.steps.iter().find(|step| step.name() == name).ok_or_else(|| self.unknown_steps())
    }

    pub fn device_preprocessing(&self) -> Result<&Step> {
        self.preprocessing_for(self.step(Tool::FrontEnd)?)
    }

    /// The preprocessing whose output `reader` takes.
    pub fn preprocessing_for(&self, reader: &Step) -> Result<&Step> {
        let feeds = |step: &&Step| step.tool() == Tool::Preprocessor && reader.reads_output_of(step);
        self.recipe.steps.iter().find(feeds).ok_or_else(|| self.unknown_steps())
    }

    pub fn unknown_steps(&self) -> Error {
        let steps = text::list(self.recipe.steps.iter().map(Step::name));
        error!(
            "`{} --dryrun` lists steps for {} that are not those of CUDA 12 or 13 ({steps}); \
             check the flags, and that NVCC names NVIDIA's nvcc",
            self.session.toolkit.nvcc.display(),
            self.arch
        )
    }

    /// Says where the kernels of this job live, and how they were built.
    pub fn place(&self, kernels: &[Figures], translation: &Translation) -> Vec<Measurement> {
        let plan = self.plan();
        let provenance = Provenance { settings: plan.settings(self.flags), product: self.unit.product.clone() };
        let toolkit = self.kept().and_then(|kept| kept.toolkit.as_ref()).unwrap_or(&self.recipe.version);
        let place = |figures: &Figures| {
            // Of code that awaits link-time optimization, a build keeps only the identifiers.
            let by_identifier = || self.kept().and(translation.locations.get(&Name::of(&figures.symbol).identifier()));
            let at = translation.locations.get(&figures.symbol).or_else(by_identifier);
            let start = self.unit.embedded.as_ref().map(|string| string.line);
            let start = start.map(|line| Location { file: self.unit.source.clone(), line });
            let definition = at.map(|at| Location { file: self.name(&at.file), line: at.line }).or(start);
            let figures = Figures { arch: Some(self.arch), toolkit: Some(toolkit.clone()), ..figures.clone() };
            let declared = translation.declared.get(&figures.symbol);
            Measurement {
                definition,
                label: declared.and_then(|own| own.label.clone()),
                parameters: declared.map(|own| own.parameters.clone()),
                has_launcher: plan.has_launchers,
                provenance: provenance.clone(),
                ..Measurement::new(figures, plan.package.as_deref(), &self.unit.source)
            }
        };
        kernels.iter().map(place).collect()
    }
}
