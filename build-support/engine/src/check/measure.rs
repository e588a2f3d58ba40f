//! Compiles all that was planned.

use std::collections::BTreeSet;
use std::path::Path;

use nvocc_core::{Omission, Origin, Reason, Report, Result};

use super::{Planned, Project, headers};
use crate::measure::trial::Trial;
use crate::measure::{Keep, Outcome, Request};
use crate::plan::Plan;
use crate::{files, script};

/// Gives one outcome for each request. It is not asked where there is nothing to compile, so that needs no toolkit.
pub type Compilers<'a> = &'a dyn Fn(&[Request<'_>]) -> Result<Vec<Outcome>>;

pub struct Measured {
    pub project: Project,
    /// As they were compiled, which can be with more include folders than were planned.
    pub plans: Vec<Plan>,
    pub outcome: Outcome,
    pub saved_verdict: Option<Report>,
}

pub fn measure(
    mut packages: Vec<Planned>,
    compilers: Compilers<'_>,
    keep: Keep,
    trial: Option<&Trial>,
) -> Result<Vec<Measured>> {
    for Planned { project, plans, .. } in &mut packages {
        plans.iter_mut().for_each(|plan| plan.hardware.clone_from(&project.config.hardware));
    }
    let plans = packages.iter().flat_map(|planned| &planned.plans);
    let requests: Vec<_> =
        plans.filter(|plan| !plan.units.is_empty()).map(|plan| Request { plan, keep, trial }).collect();
    let mut outcomes = if requests.is_empty() { Vec::new() } else { compilers(&requests)? }.into_iter();

    let mut all = Vec::new();
    for Planned { project, mut plans, known: mut whole, out_dirs, saved_verdict, .. } in packages {
        let root = project.root();
        for (index, plan) in plans.iter_mut().enumerate().filter(|(_, plan)| !plan.units.is_empty()) {
            let mut outcome = outcomes.next().unwrap_or_default();
            // The helper must fail on a missing include folder, so only the command looks for one.
            while whole.survey.origin != Origin::Helper {
                let notes = headers::add_folders(plan, &mut outcome.survey);
                if notes.is_empty() {
                    break;
                }
                notes.into_iter().for_each(|note| whole.survey.note(note));
                outcome = compilers(&[Request { plan, keep, trial }])?.remove(0);
            }
            outcome.artifacts.iter_mut().for_each(|artifact| artifact.plan = Some(index));
            outcome.survey.included = included(&outcome, plan, &whole.survey.omissions);
            if !out_dirs.is_empty() {
                let in_report =
                    |name: &str| script::name_in_report(&files::normalize(&root.join(name)), root, &out_dirs);
                outcome.survey.rename(in_report);
            }
            whole.absorb(outcome);
        }
        whole.survey.settle_modules();
        all.push(Measured { project, plans, outcome: whole, saved_verdict });
    }
    Ok(all)
}

/// The files that the plan's units include, among the `.cu` files and the other files with kernels that were left out.
fn included(outcome: &Outcome, plan: &Plan, omissions: &[Omission]) -> BTreeSet<String> {
    let mut texts = Vec::new();
    for omission in omissions {
        if let Omission::Input(name, Reason::IncludedAsText | Reason::KernelInCpp) = omission {
            texts.push(Path::new(name).file_name());
        }
    }
    let read = outcome.files_read(|file| files::has_extension(file, "cu") || texts.contains(&file.file_name()));
    let names = read.iter().map(|path| files::relative(path, &plan.root));
    names.filter(|name| !plan.units.iter().any(|unit| unit.source == *name)).collect()
}
