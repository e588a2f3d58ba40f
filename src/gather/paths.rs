//! Paths on the command line: sources are planned, and everything else is read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Gatherer;
use super::packages::Planned;
use crate::engine::measure::{Artifact, Blob, Keep, Kind};
use crate::engine::model::Arch;
use crate::engine::plan::archs::{self, Origin};
use crate::engine::plan::{Additions, Linkage, sort_out_included};
use crate::engine::report::{Kernel, Report};
use crate::engine::tools::parallel_map;
use crate::engine::{artifact, files, text};
use crate::read::{self, Content};
use crate::{Error, Result, bail, console};

/// A file that is not a source.
#[derive(Clone)]
pub struct Input {
    pub subject: usize,
    pub path: PathBuf,
    pub unit: String,
    /// Found in a folder, where files without kernels are to be expected.
    pub in_folder: bool,
}

#[derive(Default)]
pub struct Read {
    pub kernels: Vec<Kernel>,
    artifacts: Vec<Artifact>,
    problems: Vec<String>,
    saved: Option<Report>,
}

impl Gatherer<'_> {
    pub(super) fn plan_paths(&mut self, paths: &[PathBuf]) -> Result<Vec<Input>> {
        let mut sources: BTreeMap<usize, Vec<PathBuf>> = BTreeMap::new();
        let mut others: Vec<(PathBuf, bool)> = Vec::new();
        let mut included = Vec::new();
        for given in paths {
            let path = files::normalize(&self.finder.cwd.join(given));
            let found = match std::fs::metadata(&path) {
                _ if given.as_os_str() == "-" => vec![(given.clone(), false)],
                Err(cause) => return Err(Error::io("read", given, &cause)),
                Ok(found) if found.is_dir() => {
                    self.list_folder(&path, &mut included)?.into_iter().map(|path| (path, true)).collect()
                }
                Ok(_) => vec![(path, false)],
            };
            for (path, in_folder) in found {
                if read::is_source(&path, in_folder) {
                    let project = self.finder.of_source(&path)?;
                    sources.entry(self.subject(&project)).or_default().push(path);
                } else if !others.iter().any(|(known, _)| !in_folder && *known == path) {
                    others.push((path, in_folder));
                }
            }
        }
        for (index, paths) in sources {
            self.plan_sources(index, paths)?;
            self.subjects[index].plans.iter_mut().for_each(|plan| plan.included.extend(included.iter().cloned()));
        }
        let mut inputs = Vec::new();
        for (path, in_folder) in others {
            let project = self.finder.here()?;
            let unit =
                if path.as_os_str() == "-" { "-".to_owned() } else { files::relative(&path, &project.package.dir) };
            inputs.push(Input { subject: self.subject(&project), path, unit, in_folder });
        }
        Ok(inputs)
    }

    /// Without the sources that others include or that the config excludes.
    fn list_folder(&mut self, dir: &Path, included: &mut Vec<(PathBuf, PathBuf)>) -> Result<Vec<PathBuf>> {
        let enter = |dir: &Path| {
            !files::is_hidden(dir)
                && !["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| dir.join(mark).exists())
                && !dir.ends_with("CompilerIdCUDA")
        };
        let (sources, mut found): (Vec<_>, Vec<_>) = files::walk(dir, &enter)?
            .into_iter()
            .filter(|path| !files::is_hidden(path))
            .partition(|path| files::has_extension(path, "cu"));
        let config = self.finder.of_source(&dir.join("any.cu"))?.config;
        let includes: Vec<PathBuf> = config.defaults.include.iter().map(|include| config.dir.join(include)).collect();
        let is_excluded = |path: &PathBuf| config.excludes(&config.defaults, path);
        let sorted = sort_out_included(sources, &includes);
        found.extend(sorted.alone.into_iter().filter(|path| !is_excluded(path)));
        included.extend(sorted.included.into_iter().filter(|(path, _)| !is_excluded(path)));
        Ok(found)
    }

    /// A file that a target builds gets that target's flags; any other gets the top-level ones.
    fn plan_sources(&mut self, index: usize, mut paths: Vec<PathBuf>) -> Result<()> {
        let project = self.subjects[index].project.clone();
        let config = &project.config;
        let has_own_settings = !config.targets.is_empty()
            || !config.defaults.when.is_empty()
            || config.defaults.rdc
            || project.member.as_ref().is_some_and(|(member, _)| member.uses_helper());
        let mut planned = if has_own_settings { self.plan_project(&project)? } else { Planned::default() };
        let wanted: Vec<String> = paths.iter().map(|path| files::relative(path, &project.package.dir)).collect();
        planned.plans.retain(|plan| plan.units.iter().any(|unit| wanted.contains(&unit.source)));
        for plan in &mut planned.plans {
            // Linked code has no figures without the files that it calls into.
            plan.units.retain(|unit| plan.linkage != Linkage::WholeProgram || wanted.contains(&unit.source));
            paths.retain(|path| !plan.units.iter().any(|unit| unit.source == files::relative(path, &plan.root)));
        }
        if !paths.is_empty() {
            let plan =
                self.plan_target(&project, &config.defaults, Additions::default(), Some(&paths), &mut planned)?;
            planned.plans.push(plan);
        }
        let subject = &mut self.subjects[index];
        planned.notes.into_iter().for_each(|note| subject.note(note));
        subject.report.gaps.append(&mut planned.gaps);
        subject.plans = planned.plans;
        Ok(())
    }

    pub(super) fn read_files(&mut self, inputs: &[Input]) -> Result<()> {
        let threads =
            self.common.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
        let mut saved = Vec::new();
        for (input, outcome) in inputs.iter().zip(parallel_map(inputs, threads, |input| self.read_file(input))) {
            let subject = &mut self.subjects[input.subject];
            let read =
                outcome.unwrap_or_else(|problem| Read { problems: vec![problem.to_string()], ..Read::default() });
            read.problems.iter().for_each(|problem| subject.fail(&input.unit, problem));
            subject.add(read.kernels);
            subject.artifacts.extend(read.artifacts.into_iter().map(|artifact| (None, artifact)));
            saved.extend(read.saved);
        }
        self.add_saved(saved)
    }

    pub fn read_file(&self, input: &Input) -> Result<Read> {
        let mut read = Read::default();
        let archs = &self.common.archs;
        let nothing = match read::open(&input.path, input.in_folder)? {
            Content::Report(report) => return Ok(Read { saved: Some(*report), ..read }),
            Content::Ptx(blob) => {
                self.assemble(&blob, input, true, &mut read)?;
                "the PTX has no kernel"
            }
            Content::Binary(bytes) => {
                let found = read::binary::read(&bytes, archs, self.keep != Keep::Nothing).map_err(Error::new)?;
                let cubin = |(arch, bytes)| Artifact {
                    unit: Some(input.unit.clone()),
                    arch: Some(arch),
                    kind: Kind::Cubin,
                    blob: Blob::new(bytes),
                };
                (read.kernels, read.artifacts) = (found.kernels, found.cubins.into_iter().map(cubin).collect());
                for ptx in found.only_as_ptx {
                    let advice = |problem| crate::error!("it holds kernels only as PTX, which needs ptxas: {problem}");
                    self.assemble(&artifact::clean_ptx(&ptx), input, false, &mut read).map_err(advice)?;
                }
                if read.kernels.is_empty() && !found.other_archs.is_empty() && !input.in_folder {
                    bail!(
                        "it holds no kernel for {}, only for {}",
                        text::join(archs, ", "),
                        text::join(&found.other_archs, ", ")
                    );
                }
                "it holds no cubin or fatbin with a kernel"
            }
            Content::Log(log) => {
                read.kernels = read::log::kernels(&log, archs)?;
                read.problems = read::log::problems(&log, &read.kernels);
                "it is not a source, PTX, binary or report, and has no ptxas figures; a log needs nvcc's -Xptxas -v"
            }
            Content::Other => "",
        };
        if read.kernels.is_empty() && read.problems.is_empty() && !input.in_folder {
            bail!("{nothing}");
        }
        artifact::place(&mut read.kernels, self.subjects[input.subject].project.package.name.as_deref(), &input.unit);
        Ok(read)
    }

    /// The architectures that PTX should be assembled for; none where nothing chose any.
    pub fn archs_for_ptx(&self, subject: usize) -> Result<Vec<Arch>> {
        let choice = archs::to_check(&self.common.archs, &self.subjects[subject].project.config.defaults)?;
        Ok(if choice.origin == Origin::Default { Vec::new() } else { choice.archs })
    }

    fn assemble(&self, blob: &Blob, input: &Input, stands_alone: bool, read: &mut Read) -> Result<()> {
        let wanted = if stands_alone { self.archs_for_ptx(input.subject)? } else { self.common.archs.clone() };
        let root = &self.subjects[input.subject].project.package.dir;
        for assembled in
            artifact::measure_ptx(self.session()?, blob, Path::new(&input.unit), root, &wanted, &self.flags, self.keep)?
        {
            let arch = assembled.kernels.first().and_then(|kernel| kernel.arch);
            let kept = assembled.cubin.into_iter().flat_map(|cubin| [(Kind::Ptx, blob.clone()), (Kind::Cubin, cubin)]);
            read.artifacts.extend(kept.map(|(kind, blob)| Artifact {
                unit: Some(input.unit.clone()),
                arch,
                kind,
                blob,
            }));
            read.kernels.extend(assembled.kernels);
            if !assembled.warnings.is_empty() {
                console::pass_on(&assembled.warnings);
            }
        }
        Ok(())
    }
}
