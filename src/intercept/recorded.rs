//! Gives the kernels of a plan from the files that its calls kept.

use std::path::Path;

use nvocc_core::kernel::{Figures, Location, Measurement, Origin};
use nvocc_core::names::Name;
use nvocc_core::survey::Survey;
use nvocc_engine::files;
use nvocc_engine::measure::figures::{self, LinkInput};
use nvocc_engine::measure::{Measured, Session};
use nvocc_engine::parse::log::Log;
use nvocc_engine::parse::ptx;
use nvocc_engine::sites::{self, Found};

use super::compile::Build;
use super::compiled::{Compiled, Kept};
use super::record::{Module, Run, Stored};
use super::replay::{Member, Replay};
use crate::{Result, error};

/// The kernels of each unit.
type Kernels = Vec<Vec<Figures>>;

pub fn measure(session: &Session, replay: &Replay) -> Measured {
    let plan = &replay.plan;
    let mut measured = Measured { survey: Survey::of(plan.package.as_deref()), ..Measured::default() };
    let outcome = match &replay.link {
        Some(link) => linked(session, replay, link, &mut measured.survey),
        None => alone(session, replay).map(|kernels| vec![kernels]),
    };
    match outcome {
        Ok(kernels) => {
            kernels.into_iter().enumerate().for_each(|(index, own)| add(replay, index, own, &mut measured.survey))
        }
        Err(problem) => plan.units.iter().for_each(|unit| measured.survey.fail(Some(&unit.source), None, &problem)),
    }
    plan.account(&Default::default(), &mut measured.survey);
    measured.reads =
        replay.members.iter().map(|member| (member.call().cwd.clone(), member.source().reads.clone())).collect();
    measured
}

fn kept<'a>(session: &'a Session, member: &'a Member) -> Kept<'a> {
    Kept { session, stored: &member.stored, source: member.source() }
}

fn module(member: &Member, build: Build) -> Result<&Module> {
    let found = member.source().modules.iter().filter(|module| module.arch == build.ptx);
    let found = found.max_by_key(|module| module.assemblies.iter().any(|run| run.arch == build.arch));
    found.ok_or_else(|| error!("the build did not compile it for {}, and its compile cannot be repeated", build.arch))
}

fn alone(session: &Session, replay: &Replay) -> Result<Vec<Figures>> {
    let (member, mut kernels) = (&replay.members[0], Vec::new());
    for build in replay.plan.units[0].builds.iter().map(Build::of) {
        let (kept, module) = (kept(session, member), module(member, build)?);
        let run = module.assemblies.iter().find(|run| run.arch == build.arch);
        kernels.extend(match run {
            _ if replay.is_just_in_time => kept.just_in_time(module, build.arch)?,
            Some(run) if member.source().is_ptx() && member.change.is_some() => kept.todays_ptx(run)?,
            _ => kept.compiled(module, &|arch| arch == build.arch)?.kernels,
        });
    }
    Ok(kernels)
}

fn linked(session: &Session, replay: &Replay, link: &Stored, survey: &mut Survey) -> Result<Kernels> {
    let mut kernels: Kernels = vec![Vec::new(); replay.members.len()];
    let mut had_kernels = vec![false; replay.members.len()];
    for run in &link.record.links {
        let (mut places, mut inputs) = (Vec::new(), Vec::new());
        for (index, (member, unit)) in replay.members.iter().zip(&replay.plan.units).enumerate() {
            let Some(build) = unit.builds.iter().map(Build::of).find(|build| build.arch == run.arch) else { continue };
            let compiled = kept(session, member).compiled(module(member, build)?, &|arch| arch == run.arch)?;
            had_kernels[index] |= !compiled.ptx.entries.is_empty();
            places.push(index);
            inputs.push(compiled);
        }
        if inputs.is_empty() {
            continue;
        }
        for (index, own) in places.into_iter().zip(after_link(&link.dir, run, &inputs)?) {
            kernels[index].extend(own.into_iter().map(|figures| Figures { arch: Some(run.arch), ..figures }));
        }
    }
    for (index, unit) in replay.plan.units.iter().enumerate() {
        if had_kernels[index] && kernels[index].is_empty() {
            let output = super::replay::name(&link.record.output.path, &link.record, &replay.plan.root);
            survey.note(format!(
                "the device link of {output} left out the kernels of {}, since nothing uses them",
                unit.source
            ));
        }
    }
    Ok(kernels)
}

fn after_link(dir: &Path, run: &Run, members: &[Compiled]) -> Result<Kernels> {
    let image = files::read(&dir.join(&run.cubin), files::MAX_DATA_BYTES)?;
    let mut inputs = Vec::new();
    for member in members {
        inputs.push(LinkInput {
            ptx: &member.ptx,
            kernels: &member.kernels,
            functions: member.functions.get(&run.arch),
        });
    }
    Ok(figures::of_link(&Log::parse(run.log.as_deref().unwrap_or_default()), &image, &inputs)?)
}

fn add(replay: &Replay, index: usize, kernels: Vec<Figures>, survey: &mut Survey) {
    let (plan, member) = (&replay.plan, &replay.members[index]);
    let (unit, source) = (&plan.units[index], member.source());
    let name =
        |file: &str| files::relative(source.original_of(&files::normalize(&member.call().cwd.join(file))), &plan.root);
    let mut placed = Vec::new();
    for mut figures in kernels {
        let Some(build) = unit.builds.iter().find(|(arch, _)| Some(*arch) == figures.arch) else { continue };
        let locations = module(member, Build::of(build)).ok().map(|module| &module.locations);
        let at = locations
            .and_then(|all| all.get(&figures.symbol).or_else(|| all.get(&Name::of(&figures.symbol).identifier())));
        figures.toolkit = member.stored.record.toolkit.clone().or(figures.toolkit);
        placed.push(Measurement {
            definition: at.map(|at| Location { file: name(&at.file), line: at.line }),
            origin: Origin { settings: plan.settings(&build.1), product: unit.product.clone() },
            ..Measurement::new(figures, plan.package.as_deref(), &unit.source)
        });
    }
    let unread = Ok(Found::default());
    let host = source.launches.as_ref().filter(|_| unit.finds_launches).unwrap_or(&unread);
    sites::add_launched(survey, placed, &unit.source, host, &name);
}

/// The signatures of the kernels that the call compiled, whatever its source holds today.
pub fn signatures(member: &Member) -> Vec<String> {
    let mut signatures = Vec::new();
    for module in &member.source().modules {
        let parsed = std::fs::read(member.stored.dir.join(&module.ptx)).ok().and_then(|text| ptx::parse(&text).ok());
        let entries = parsed.into_iter().flat_map(|ptx| ptx.entries).map(|entry| entry.symbol);
        signatures.extend(entries.chain(module.locations.keys().cloned()).map(|symbol| Name::of(&symbol).signature));
    }
    signatures
}
