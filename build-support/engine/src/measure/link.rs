//! The device link, after which relocatable code has its real figures.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Arch, Measurement, Output, Result, bail, error};

use super::bench::{Bench, Blob};
use super::figures::{self, LinkInput};
use super::job::{Job, gencode};
use super::recipe::{KEEP, OUTPUT};
use super::{Artifact, Builds, Compiled, Keep, Kind, Outcome, Translation, kept, refusal};
use crate::files;
use crate::parse::commands::{Step, Tool};
use crate::parse::log::{self, Log};
use crate::parse::ptx::{self, Entry, Ptx};
use crate::plan::Linkage;
use crate::plan::kept::KeptLink;
use crate::tools::parallel_map;

const INPUTS: &str = "nvocc_inputs.o";
const REGISTRATIONS: &str = "--register-link-binaries";

/// A unit's build for the link's architecture, with its fatbin or object.
type Member<'u, 'a> = (&'u (Job<'a>, Compiled), &'u Artifact);

struct Linked<'a> {
    /// With the recipe of the link.
    job: Job<'a>,
    step: Step,
    cubin: Blob,
    /// The C file that lists the linked objects, where objects were linked.
    registrations: Option<Blob>,
    /// Those of each member, by its position among the units.
    kernels: Vec<(usize, Vec<Measurement>)>,
    warnings: String,
}

/// Returns each unit's kernels. `packed` holds each unit's fatbin or object.
pub fn link(units: &[Builds<'_>], packed: &[Artifact], outcome: &mut Outcome) -> Vec<Vec<Measurement>> {
    let mut kernels = vec![Vec::new(); units.len()];
    let Some((first, _)) = units.iter().flatten().next() else { return kernels };
    let archs: BTreeSet<Arch> = units.iter().flatten().map(|(job, _)| job.arch).collect();
    let archs = Vec::from_iter(archs);
    let outcomes = parallel_map(&archs, archs.len(), |arch| {
        let (positions, members) = built_for(units, *arch);
        let members: Vec<_> = members.into_iter().zip(positions.iter().map(|position| &packed[*position])).collect();
        link_one(&members, &positions, &archs)
    });

    let mut links = Vec::new();
    for (arch, result) in archs.iter().zip(outcomes) {
        match result {
            Ok(mut linked) => {
                outcome.warn(&linked.warnings);
                linked.kernels.drain(..).for_each(|(position, own)| kernels[position].extend(own));
                outcome.artifacts.push(Artifact::new(Kind::Cubin, linked.cubin.clone(), None, Some(*arch)));
                links.push(linked);
            }
            Err(error) => outcome.survey.fail(None, Some(*arch), error),
        }
    }
    if first.request.keep == Keep::Output && first.plan().output != Output::Cubin && links.len() == archs.len() {
        match pack(&links) {
            Ok(artifact) => outcome.artifacts.push(artifact),
            Err(error) => outcome.survey.fail(None, None, error),
        }
    }
    kernels
}

/// The position and the build of each unit that is compiled for `arch`.
fn built_for<'u, 'a>(units: &'u [Builds<'a>], arch: Arch) -> (Vec<usize>, Vec<&'u (Job<'a>, Compiled)>) {
    let own = |(position, builds): (usize, &'u Builds<'a>)| {
        Some((position, builds.iter().find(|(job, _)| job.arch == arch)?))
    };
    units.iter().enumerate().filter_map(own).unzip()
}

/// Returns each unit's kernels, as the link of a real build left them.
pub fn as_kept(units: &[Builds<'_>], link: &KeptLink, outcome: &mut Outcome) -> Result<Vec<Vec<Measurement>>> {
    let mut kernels = vec![Vec::new(); units.len()];
    let mut dropped = BTreeSet::new();
    for run in &link.runs {
        let (positions, members) = built_for(units, run.arch);
        let cubin = kept::read(&link.dir, &run.cubin)?;
        let linked = after_link(&members, run.log.as_deref().unwrap_or_default(), &cubin)?;
        for (position, (own, lost)) in positions.into_iter().zip(linked) {
            kernels[position].extend(own);
            if lost > 0 {
                dropped.insert(position);
            }
        }
        outcome.artifacts.push(Artifact::new(Kind::Cubin, cubin, None, Some(run.arch)));
    }
    for position in dropped.into_iter().filter(|position| kernels[*position].is_empty()) {
        let source = &units[position][0].0.unit.source;
        let output = &link.output;
        outcome
            .survey
            .note(format!("the device link of {output} left out the kernels of {source}, since nothing uses them"));
    }
    Ok(kernels)
}

/// The kernels of each member in the linked cubin, and how many of them it lacks.
fn after_link(members: &[&(Job<'_>, Compiled)], log: &str, cubin: &Blob) -> Result<Vec<(Vec<Measurement>, usize)>> {
    let modules = members.iter().map(|(_, compiled)| module_of(&compiled.translation)).collect::<Result<Vec<_>>>()?;
    let mut inputs = Vec::new();
    for ((_, Compiled { assembled, .. }), ptx) in members.iter().zip(&modules) {
        let kernels = assembled.as_ref().map_or(&[][..], |found| &found.kernels);
        inputs.push(LinkInput { ptx, kernels, functions: assembled.as_ref().map(|found| &found.functions) });
    }
    let by_member = figures::of_link(&Log::parse(log), &cubin.bytes, &inputs)?;
    let mut placed = Vec::new();
    for (((job, compiled), module), linked) in members.iter().zip(&modules).zip(by_member) {
        placed.push((job.place(&linked, &compiled.translation), module.entries.len() - linked.len()));
    }
    Ok(placed)
}

/// A build can leave cicc no PTX to write before link-time optimization. Then only the kernels' names are known.
fn module_of(translation: &Translation) -> Result<Ptx> {
    let text = translation.ptx().ok_or_else(|| error!("cicc wrote no PTX"))?;
    if ptx::is_ptx(&text.bytes) {
        return Ok(ptx::parse(&text.bytes)?);
    }
    let entry = |symbol: &String| Entry { symbol: symbol.clone(), ..Entry::default() };
    Ok(Ptx { names_only: true, entries: translation.locations.keys().map(entry).collect(), ..Ptx::default() })
}

fn link_one<'a>(members: &[Member<'_, 'a>], positions: &[usize], archs: &[Arch]) -> Result<Linked<'a>> {
    let ((first, _), sample) = members[0];
    let objects = sample.kind == Kind::Object;
    let optimized = first.plan().linkage == Linkage::LinkTimeOptimized;
    let mut args = vec!["-dlink".to_owned(), INPUTS.to_owned()];
    args.extend((!objects).then(|| "-fatbin".to_owned()));
    args.extend(optimized.then(|| "-dlto".to_owned()));
    args.extend(archs.iter().map(|arch| gencode(*arch, *arch, &["sm"])));
    let flags = first.plan().link_flags.as_ref().unwrap_or(first.flags);
    let job = Job { recipe: first.session.recipe(first.dir(), args, flags)?, ..first.clone() };

    let extension = if objects { "o" } else { "fatbin" };
    let named = |(index, (_, packed)): (usize, &(_, &Artifact))| {
        (format!("{KEEP}/input{index}.{extension}"), packed.blob.clone())
    };
    let inputs: Vec<(String, Blob)> = members.iter().enumerate().map(named).collect();
    let mut step = job.step(Tool::Linker)?.clone();
    let expand = |arg: &String| match arg.as_str() {
        INPUTS => inputs.iter().map(|(name, _)| name.clone()).collect(),
        _ if arg.starts_with("-nvvmpath") && misplaced_libnvvm(&job).is_some() => {
            vec![format!("-nvvmpath={KEEP}/nvvm")]
        }
        _ => vec![arg.clone()],
    };
    step.args = step.args.iter().flat_map(expand).collect();
    step.args.extend(first.recipe.library_dirs().iter().map(|dir| format!("-L{}", dir.display())));
    step.args.extend(optimized.then(|| "-Xptxas=-v".to_owned()));
    let outputs: Vec<&str> = step.output().into_iter().chain(step.value(REGISTRATIONS)).collect();
    let builds: Vec<_> = members.iter().map(|(build, _)| *build).collect();
    let made = job.make(&[&step], &with_libraries(&job, &step, &inputs), &outputs, |bench| place_libnvvm(&job, bench));
    let (mut made, printed) = made.map_err(|error| {
        let mut message = error.to_string();
        for ((member, _), (name, _)) in builds.iter().zip(&inputs) {
            message = message.replace(&name[KEEP.len() + 1..], &member.unit.source);
        }
        refusal::of_link(message, &builds)
    })?;

    let cubin = made.remove(0);
    let mut kernels = Vec::new();
    for (((member, _), position), (own, lost)) in
        builds.iter().zip(positions).zip(after_link(&builds, &printed, &cubin)?)
    {
        if !objects && lost > 0 {
            bail!("nvlink left out {lost} of the kernels in {}, so they cannot be measured", member.unit.source);
        }
        kernels.push((*position, own));
    }
    Ok(Linked { job, step, cubin, registrations: made.pop(), kernels, warnings: log::without_figures(&printed) })
}

/// Adds a marker for each library that the link may read, so that a changed one is linked again.
fn with_libraries(job: &Job<'_>, step: &Step, inputs: &[(String, Blob)]) -> Vec<(String, Blob)> {
    let after = |flag: &'static str| step.args.iter().filter_map(move |arg| arg.strip_prefix(flag));
    let named = after("-L").flat_map(|dir| after("-l").map(move |name| Path::new(dir).join(format!("lib{name}.a"))));
    let given = step.args.iter().filter(|arg| arg.ends_with(".a")).map(Into::into);
    let stamps: String = named.chain(given).map(|path| files::stamp(&job.dir().join(path))).collect();
    inputs.iter().cloned().chain([("libraries".to_owned(), Blob::new(stamps.into_bytes()))]).collect()
}

/// NVIDIA's wheels keep libnvvm where their own nvlink does not look.
fn misplaced_libnvvm(job: &Job<'_>) -> Option<PathBuf> {
    let top = job.recipe.top();
    if !cfg!(unix) || top.join("nvvm/lib64/libnvvm.so").exists() {
        return None;
    }
    let is_libnvvm = |path: &PathBuf| files::name(path).starts_with("libnvvm.so");
    ["lib", "nvvm/lib64"].into_iter().flat_map(|dir| files::children(&top.join(dir))).find(is_libnvvm)
}

/// Gives nvlink a folder in which a misplaced libnvvm is where it looks.
fn place_libnvvm(job: &Job<'_>, bench: &Bench<'_>) -> Result<()> {
    let Some(library) = misplaced_libnvvm(job) else { return Ok(()) };
    files::create_dir(&bench.path("nvvm/lib64"))?;
    files::link(&library, &bench.path("nvvm/lib64/libnvvm.so"))?;
    files::link(&job.recipe.top().join("nvvm/libdevice"), &bench.path("nvvm/libdevice"))
}

/// One fatbin of the linked cubins, or the object that registers them with the runtime.
fn pack(links: &[Linked<'_>]) -> Result<Artifact> {
    let last = links.last().ok_or_else(|| error!("nothing was linked"))?;
    let mut inputs: Vec<(String, Blob)> =
        links.iter().filter_map(|link| Some((link.step.output()?.to_owned(), link.cubin.clone()))).collect();
    let registrations = last.step.value(REGISTRATIONS);
    if let Some(name) = registrations {
        inputs.push((name.to_owned(), Blob::new(registration_list(links))));
    }
    let steps = last.job.recipe.packing_steps();
    let blob = last.job.make(&steps, &inputs, &[OUTPUT], |_| Ok(()))?.0.remove(0);
    Ok(Artifact::new(if registrations.is_some() { Kind::Object } else { Kind::Fatbin }, blob, None, None))
}

/// Every object that any architecture linked.
fn registration_list(links: &[Linked<'_>]) -> Vec<u8> {
    let lists: Vec<_> =
        links.iter().flat_map(|link| &link.registrations).map(|list| String::from_utf8_lossy(&list.bytes)).collect();
    let lines = lists.iter().flat_map(|list| list.lines());
    let lines = BTreeSet::from_iter(lines.filter(|line| line.starts_with("DEFINE_REGISTER_FUNC")));
    format!("#define NUM_PRELINKED_OBJECTS {}\n{}\n", lines.len(), nvocc_core::text::join(&lines, "\n")).into_bytes()
}
