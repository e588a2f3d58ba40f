//! `simulate`: runs a program once on each of some GPUs that are not here, and judges what it loaded and launched.

mod machines;
mod program;

use std::collections::BTreeSet;

use nvocc_core::report::{Finding, Run, Simulation};
use nvocc_core::text::{self, count};
use nvocc_core::{About, BuiltIn, CudaVersion, Failure, Gap, Level, Refusal, Survey, extend_unique};
use nvocc_engine::files;

use crate::cli::{Format, Simulate};
use crate::context::Context;
use crate::observed::{self, Observer, Ran};
use crate::render::{Destinations, Page};
use crate::simulate::{self, Device, Outcome};
use crate::{Result, Status, bail, console, runner};
use program::Program;

pub fn run(context: &Context, options: &Simulate) -> Result<Status> {
    let destinations = Destinations::of(&context.common, Format::ALL)?;
    let observer = Observer::new(context, &options.saving)?;
    let (project, session) = (&observer.project, context.session()?);
    let program = Program::of(context, &project.config, &options.command)?;
    let toolkit: CudaVersion = session.toolkit.version()?.parse()?;
    let mut survey = Survey::of(project.package.name.as_deref());
    let devices = machines::choose(context, options, &project.config, toolkit, &mut survey)?;

    let (mut kernels, mut simulations) = (Vec::new(), Vec::new());
    for device in &devices {
        console::status(
            "Simulating",
            format!("{} ({}), with a driver for CUDA {}", device.name(), device.arch(), device.driver),
        );
        let mut command = program.command();
        let builds = runner::Simulated::prepare(context, project, device.arch(), toolkit, &mut command)?;
        simulate::preload(&mut command, &builds.dir.join("cuda"), builds.library_dir())?;
        let log = program.divert_output(&mut command, &builds.dir)?;
        if let Some(log) = &log {
            console::status("Running", format!("with its output in {}", files::relative(log, &context.cwd)));
        }
        let mut outcome = simulate::run(&mut command, device, session, toolkit)?;
        if outcome.ending.interrupted {
            bail!("the program was interrupted, so {} was left as it is", observer.file);
        }
        if outcome.kernels.is_empty() {
            program::show_end_of(log.as_deref());
        }
        account_for(&outcome, device, &mut survey);
        kernels.append(&mut outcome.kernels);
        simulations.push(Simulation {
            gpu: device.name(),
            arch: device.arch(),
            driver: device.driver,
            exit_code: outcome.ending.status.code(),
            unreached: outcome.unreached.into_iter().collect(),
            unmodelled: outcome.unmodelled,
        });
    }

    let kernels = observed::joined(kernels, options.saving.libraries);
    add_notes(&simulations, &kernels, program.hides_output(), &mut survey);
    let mut page = observer.judge(&kernels, survey, Run::of(simulations))?;
    if page.report.failures.is_empty() && options.locked {
        compare(&observer, &kernels, &devices, &mut page)?;
    } else if page.report.failures.is_empty() {
        page.report.failures.extend(observer.save(&kernels).err().map(|problem| Failure::of_run(problem.to_string())));
    }
    super::show_beside_a_program(&page, destinations)
}

fn account_for(outcome: &Outcome, device: &Device<'_>, survey: &mut Survey) {
    let (gpu, status) = (device.name(), outcome.ending.status);
    for refusal in &outcome.refusals {
        extend_unique(&mut survey.refusals, [Refusal { package: survey.package.clone(), ..refusal.clone() }]);
    }
    if !outcome.unmodelled.is_empty() {
        let calls =
            outcome.unmodelled.iter().map(|(call, times)| format!("{call} ({})", count(*times, "time"))).collect();
        survey.omit(Gap::UnmodelledCalls { gpu: gpu.clone(), calls });
    }
    let mut failures: Vec<String> = outcome.failures.iter().map(ToString::to_string).collect();
    let was_refused = outcome.refusals.iter().any(|refusal| !refusal.answered);
    if outcome.kernels.is_empty() && !was_refused && failures.is_empty() {
        failures.push(if outcome.started_cuda && !status.success() {
            format!("on {gpu}, the program launched no kernel before it failed ({status}); its output says why")
        } else if outcome.started_cuda {
            format!("on {gpu}, the program started CUDA but launched no kernel; give it input that reaches the GPU")
        } else {
            format!(
                "on {gpu}, the program launched no kernel, and never started CUDA ({status}); check that it builds (a \
                 missing NVIDIA library comes with `toolkit install --with`), and that it passes its environment on \
                 to the process that uses the GPU"
            )
        });
    }
    extend_unique(&mut survey.failures, failures.into_iter().map(Failure::of_run));
}

fn kernels_on<'a>(simulation: &'a Simulation, kernels: &'a [Ran]) -> impl Iterator<Item = &'a Ran> {
    kernels.iter().filter(|kernel| kernel.gpu.as_ref().is_some_and(|gpu| gpu.name == simulation.gpu))
}

fn ran_unhindered(simulation: &Simulation, kernels: &[Ran], survey: &Survey) -> bool {
    let launches = Vec::from_iter(kernels_on(simulation, kernels).flat_map(|kernel| &kernel.launches));
    !launches.is_empty()
        && launches.iter().all(|own| own.error.is_none() || own.is_answered)
        && survey.refusals.iter().all(|refusal| refusal.answered || refusal.arch != Some(simulation.arch))
}

fn add_notes(simulations: &[Simulation], kernels: &[Ran], hides_output: bool, survey: &mut Survey) {
    // After a refusal, that is the likelier cause.
    let has_failed = |own: &&Simulation| own.exit_code != Some(0) && ran_unhindered(own, kernels, survey);
    if let Some(failed) = simulations.iter().find(has_failed) {
        let (how, shown) = (
            if failed.exit_code.is_some() { "failed" } else { "crashed" },
            hides_output.then_some("-v shows its output"),
        );
        survey.note(format!(
            "the program {how}, which is no finding: kernels do not run, so tests of results fail{}",
            text::if_any("; ", shown, "")
        ));
    }
    for own in simulations.iter().filter(|own| !own.unreached.is_empty()) {
        let reached = BTreeSet::from_iter(kernels_on(own, kernels).map(|kernel| &kernel.figures.symbol)).len();
        // Then an error says why.
        if reached == 0 {
            continue;
        }
        survey.note(format!(
            "on {}, it reached {reached} of {}; nothing is known of the launches of the others: {}",
            own.gpu,
            count(reached + own.unreached.len(), "kernel"),
            text::some_quoted(own.unreached.iter())
        ));
    }
}

/// For `--locked`.
fn compare(observer: &Observer<'_>, kernels: &[Ran], devices: &[Device<'_>], page: &mut Page) -> Result<()> {
    // A refusal has failed the run already, and is why its launches differ.
    let is_refusal = |finding: &Finding| {
        finding.level == Level::Error && (finding.is(BuiltIn::CannotLaunch) || finding.is(BuiltIn::CannotLoad))
    };
    if page.report.findings.iter().any(is_refusal) {
        return Ok(());
    }
    let differences = observer.differences(kernels, &Vec::from_iter(devices.iter().map(Device::name)))?;
    let package = observer.project.package.name.as_deref();
    for difference in differences {
        let help = "run the same `simulate` without --locked, and commit the file; to drop shapes that are left over, \
                    add --fresh, which also drops what `record` saved"
            .to_owned();
        let finding = nvocc_core::Finding::new(
            BuiltIn::StaleRecording,
            Level::Error,
            format!("{} {difference}", observer.file),
            help,
        );
        page.report.findings.push(Finding::of_package(package, &About::Package, &finding));
    }
    Ok(())
}
