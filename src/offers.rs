//! Makes the commands that messages offer fit to paste.

use std::path::{Path, PathBuf};

use nvocc_core::{Invocation, Report, redact_variant, text};
use nvocc_engine::files;

use crate::context::Context;
use crate::origins::database;
use crate::project::{DEFAULT_PROFILE, cargo_options};
use crate::read;

/// An offered command leaves out a longer list of paths, such as a glob gives.
const MOST_PATHS: usize = 4;
/// How an offered command starts in a message.
const MARK: &str = "`cargo nvocc";

pub fn complete(context: &Context, message: &str) -> String {
    if message.contains(MARK) { invocation(context).complete(message) } else { message.to_owned() }
}

pub fn complete_all(context: &Context, report: &mut Report) {
    let mut known = None;
    for message in report.messages_mut().filter(|message| message.contains(MARK)) {
        *message = known.get_or_insert_with(|| invocation(context)).complete(message);
    }
}

fn invocation(context: &Context) -> Invocation {
    let common = &context.common;
    // Reports are published, so they hold neither this machine's paths nor a secret.
    let relative = |path: &Path| {
        let name = files::relative(&context.cwd.join(path), &context.cwd);
        if name.is_empty() || name.starts_with('-') { format!("./{name}") } else { name }
    };
    let with = |option: &str, value: String| [option.to_owned(), value];
    let mut packages = Vec::from_iter(common.workspace.then(|| "--workspace".to_owned()));
    packages.extend(common.manifest_path.iter().flat_map(|path| with("--manifest-path", relative(path))));
    packages.extend(common.packages.iter().flat_map(|name| with("-p", name.clone())));

    let is_repeatable = common.paths.len() <= MOST_PATHS && common.paths.iter().all(|path| path.as_os_str() != "-");
    let paths = if is_repeatable { &common.paths[..] } else { &[] };
    let leads_to_sources = |path: &&PathBuf| path.is_dir() || read::is_source(path) || database::is_database(path);
    let line = common.flags.join(" ");
    let flags = match &common.flags[..] {
        [] => Vec::new(),
        flags if redact_variant(&line, &context.cwd) == line => [&["--".to_owned()], flags].concat(),
        _ => with("--", "NVCC_FLAGS".to_owned()).into(),
    };

    let project = context.finder.selected().ok().and_then(|(chosen, _)| chosen.into_iter().next());
    let member = project.as_ref().and_then(|project| context.finder.member(project));
    let has_simulate_command = project.as_ref().is_some_and(|project| project.config.simulate_command.is_some());
    let given = common.cargo_options();
    let mut effective = project.map_or(given.clone(), |project| cargo_options(common, &project.config));
    effective.profile.get_or_insert(DEFAULT_PROFILE.to_owned());
    Invocation {
        packages,
        given,
        effective,
        config: common.config.iter().flat_map(|path| with("--config", relative(path))).collect(),
        archs: if common.archs.is_empty() { Vec::new() } else { with("--arch", text::join(&common.archs, ",")).into() },
        paths: paths.iter().map(|path| relative(path)).collect(),
        sources: paths.iter().filter(leads_to_sources).map(|path| relative(path)).collect(),
        flags,
        program: member.map(|member| if member.has_program { "run" } else { "test" }),
        has_simulate_command,
    }
}
