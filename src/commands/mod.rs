//! One module for each command.

mod baseline;
mod build;
mod calc;
mod diff;
mod doctor;
mod explain;
mod init;
mod record;
#[cfg(can_trace)]
mod simulate;
mod tune;
mod verify;
mod watch;

use nvocc_core::Report;
use nvocc_core::text::count;
use nvocc_engine::{Cache, Settings, files};

use crate::cli::{CacheCommand, Cli, Command, Common, Format, Inputs, ToolkitCommand};
use crate::context::Context;
use crate::intercept::mirror::Home;
use crate::origins::{self, Given, Profiles};
use crate::project::current_dir;
use crate::render::{Destinations, Page};
use crate::{Error, Result, Status, console, install, offers, pipeline};

pub fn run(Cli { command, common }: Cli) -> Result<Status> {
    let Inputs { paths, flags } = command.inputs().cloned().unwrap_or_default();
    let context = &Context::new(&Common { paths, flags, ..common }, current_dir()?);
    dispatch(command, context).map_err(|problem| Error::new(offers::complete(context, &problem.to_string())))
}

fn dispatch(command: Command, context: &Context) -> Result<Status> {
    let common = &context.common;
    match command {
        Command::Check { inputs, shard, sass } => {
            let destinations = Destinations::of(common, Format::ALL)?;
            destinations.spare(&inputs.paths)?;
            let given = Given { outputs: destinations.files(), ..Given::default() };
            let mut work = pipeline::plan(context, &inputs.paths, &given)?;
            if let Some(shard) = shard {
                work = origins::keep_shard(work, shard);
            }
            // The page shows loops. They cost little beside a compile, but much for a binary or without the cache.
            if sass || destinations.has(Format::Html) && work.files.is_empty() && !common.no_cache {
                work.profiles = Profiles::All;
            }
            show(&pipeline::check(context, work, Settings::default())?.page(context), &destinations)
        }
        Command::Build(options) => build::run(context, &options),
        Command::Record(options) => record::run(context, &options),
        #[cfg(can_trace)]
        Command::Simulate(options) => simulate::run(context, &options),
        #[cfg(not(can_trace))]
        Command::Simulate(_) => Err(crate::trace::Error::Unsupported.into()),
        Command::Watch(options) => watch::run(context, &options),
        Command::Baseline { inputs, accept_regressions } => {
            baseline::write(context, pipeline::plan(context, &inputs.paths, &Given::default())?, accept_regressions)
        }
        Command::Calc(question) => calc::run(common, &question),
        Command::Diff(options) => diff::run(context, &options),
        Command::Explain(options) => explain::run(context, &options),
        Command::Tune(options) => tune::run(context, &options),
        Command::Verify { inputs, device } => verify::run(context, &inputs, device),
        Command::Init(options) => init::run(context, &options),
        Command::Doctor => doctor::run(context),
        Command::Toolkit(ToolkitCommand::Install { version, with }) => {
            let nvcc = install::install(version.as_deref(), &with)?;
            console::print(&format!("{}\n", nvcc.display())).map(|()| Status::Passed)
        }
        Command::Cache(CacheCommand::Clean) => clean_cache(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "cargo-nvocc", &mut script);
            console::print(&String::from_utf8_lossy(&script)).map(|()| Status::Passed)
        }
    }
}

fn show(page: &Page, destinations: &Destinations) -> Result<Status> {
    tell_problems(&page.report, destinations.shows_human_on_stdout());
    destinations.write(|format| page.render(format))?;
    Ok(page.status())
}

/// Stdout is the program's, so the report for people goes to stderr.
fn show_beside_a_program(page: &Page, mut destinations: Destinations) -> Result<Status> {
    let on_terminal = destinations.take_terminal();
    tell_problems(&page.report, on_terminal);
    if on_terminal {
        // A reader that has gone away is no error.
        let _ = std::io::Write::write_all(&mut anstream::stderr(), page.render(Format::Human)?.as_bytes());
    }
    destinations.write(|format| page.render(format))?;
    Ok(page.status())
}

/// On stderr. The human format has the notes in it.
fn tell_problems(report: &Report, shows_human: bool) {
    report.failures.iter().for_each(|failure| console::error(failure));
    if !shows_human {
        report.notes.iter().for_each(console::note);
    }
}

fn clean_cache() -> Result<Status> {
    let entries = Cache::open(true)?.entries();
    entries.iter().try_for_each(|(.., path)| files::remove(path))?;
    for home in Home::all_under_exec() {
        if !home.clean()? {
            console::note("the records of a build that is running were kept");
        }
    }
    let bytes: u64 = entries.iter().map(|(_, size, _)| size).sum();
    console::status("Removed", format!("{}, {} MiB", count(entries.len(), "cached file"), bytes >> 20));
    Ok(Status::Passed)
}
