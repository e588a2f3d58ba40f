//! `build`: runs the project's own build, and checks what it compiled.

use nvocc_engine::Settings;

use crate::builds::command::ExecCommand;
use crate::cli::{Build, Format};
use crate::context::Context;
use crate::origins::Work;
use crate::render::Destinations;
use crate::runner::{self, CargoRun, Goal, Ran, has_news};
use crate::{Error, Result, Status, bail, error, pipeline};

const USE_EXEC: &str = "for make or CMake, use `cargo nvocc build --exec -- COMMAND`";

pub fn run(context: &Context, options: &Build) -> Result<Status> {
    let destinations = Destinations::of(&context.common, Format::ALL)?;
    let (mut ran, is_cargo) = start(context, options)?;
    let mut work = Work { packages: std::mem::take(&mut ran.packages), ..Work::new(context) };
    work.options.from_build = is_cargo;
    match (work.packages.iter_mut().find(|planned| has_news(planned)), ran.failure.take()) {
        (Some(planned), Some(failure)) => planned.known.survey.fail(None, None, failure),
        (Some(_), None) => {}
        (None, failure) => return Err(failure.unwrap_or_else(|| nothing_seen(context, is_cargo))),
    }
    if options.write_baseline {
        return super::baseline::write(context, work, options.accept_regressions);
    }
    super::show(&pipeline::check(context, work, Settings::default())?.page(context), &destinations)
}

/// Also returns whether it was cargo that ran.
fn start(context: &Context, options: &Build) -> Result<(Ran, bool)> {
    let (project, arguments) = (context.finder.here()?, &options.arguments[..]);
    let configured = project.config.build_command();
    if (options.exec || configured.is_some()) && context.common.cargo_options().profile.is_some() {
        bail!("--release and --profile are for cargo, and another command runs in its place; remove them");
    }
    if options.exec {
        return Ok((runner::exec(context, &project, &context.cwd, arguments)?, false));
    }
    if let Some(line) = configured {
        let line =
            [line.to_owned(), shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default()].join(" ");
        return Ok((
            runner::exec(context, &project, &project.config.dir, &ExecCommand::words_of(line.trim_end()))?,
            false,
        ));
    }
    let Some(workspace) = context.finder.workspace()? else {
        bail!("no Cargo.toml in {} or above; {USE_EXEC}", context.cwd.display());
    };
    Ok((runner::cargo(context, &CargoRun { workspace: &workspace, goal: Goal::Everything, arguments })?, true))
}

fn nothing_seen(context: &Context, is_cargo: bool) -> Error {
    let first = match context.finder.feature_off() {
        Some(gap) if is_cargo => return Error::new(gap.to_string()),
        _ if is_cargo => "If it needs a feature, pass it with --features",
        _ => "With CMake, configure and build in one command: sh -c 'cmake -B out && cmake --build out'",
    };
    error!(
        "the build compiled no kernel that could be seen, so nothing was checked.\n\
         {first}. If it had nothing to do, clean it. If it names nvcc by an absolute path, \
         have it use NVCC, CUDACXX or PATH, or check its output by its path"
    )
}
