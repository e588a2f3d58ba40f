//! One module for each command.

mod baseline;
mod build;
mod calc;
mod diff;
mod doctor;
mod explain;
mod init;
mod record;
mod toolkit;
mod tune;
mod verify;
mod watch;

use nvocc_core::text::count;
use nvocc_engine::files;
use nvocc_engine::measure::Keep;
use nvocc_engine::tools::cache::{self, Cache};

use crate::cli::{CacheCommand, Cli, Command};
use crate::context::Context;
use crate::pipeline::{self, Settings};
use crate::project::current_dir;
use crate::render::{Destinations, Page};
use crate::{Error, Result, Status, console};

pub fn run(Cli { command, common }: Cli) -> Result<Status> {
    let context = &Context::new(&common, current_dir()?);
    match command {
        Command::Check { inputs, shard } => {
            let destinations = Destinations::of(&common, &[])?;
            destinations.spare(&inputs.paths)?;
            let mut work =
                pipeline::plan(context, &inputs, &Settings { outputs: destinations.files(), ..Settings::default() })?;
            if let Some(shard) = shard {
                work = pipeline::keep_shard(work, shard);
            }
            let work = pipeline::measure(context, work, Keep::Nothing)?;
            show(&pipeline::conclude(context, work)?, &destinations)
        }
        Command::Build(options) => build::run(context, &options),
        Command::Record(options) => record::run(context, &options),
        Command::Watch(options) => watch::run(context, &options),
        Command::Baseline { inputs, accept_regressions } => {
            let work = pipeline::plan(context, &inputs, &Settings::default())?;
            baseline::write(context, pipeline::measure(context, work, Keep::Nothing)?, accept_regressions)
        }
        Command::Calc(question) => calc::run(&common, &question),
        Command::Diff { inputs, rev } => diff::run(context, &inputs, rev.as_deref()),
        Command::Explain { kernel, inputs, sass } => explain::run(context, &kernel, &inputs, sass),
        Command::Tune(options) => tune::run(context, &options),
        Command::Verify { inputs, device } => verify::run(context, &inputs, device),
        Command::Init => init::run(context),
        Command::Doctor => doctor::run(context),
        Command::Toolkit(command) => toolkit::run(&command),
        Command::Cache(CacheCommand::Clean) => clean_cache(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "cargo-nvocc", &mut script);
            console::print(&String::from_utf8_lossy(&script)).map(|()| Status::Passed)
        }
    }
}

fn show(page: &Page, destinations: &Destinations) -> Result<Status> {
    page.report.failures.iter().for_each(|failure| console::error(failure));
    if !destinations.shows_human_on_stdout() {
        page.report.notes.iter().for_each(console::note);
    }
    destinations.write(|format| page.render(format))?;
    Ok(page.status())
}

fn clean_cache() -> Result<Status> {
    let entries = Cache::open(true)?.entries();
    for (.., path) in &entries {
        match std::fs::remove_file(path) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                return Err(Error::io("remove", path, &cause));
            }
            _ => {}
        }
    }
    let watched = cache::home().map(|home| files::children(&home.join(build::WATCHED))).unwrap_or_default();
    watched.iter().for_each(|dir| drop(std::fs::remove_dir_all(dir.join("records"))));
    console::status(
        "Removed",
        format!(
            "{}, {} MiB",
            count(entries.len(), "cached file"),
            entries.iter().map(|(_, size, _)| size).sum::<u64>() >> 20
        ),
    );
    Ok(Status::Passed)
}
