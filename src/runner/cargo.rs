//! Cargo's command line, and what its messages say of the build scripts.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command};

use cargo_metadata::{Artifact, BuildScript, Message, PackageId};
use nvocc_core::CargoOptions;
use nvocc_engine::{env, files, manifest};

use crate::builds::settle::ExecutedScript;
use crate::cli::Common;
use crate::intercept::mirror::Home;
use crate::project::{self, Workspace};
use crate::{Result, bail, console};

/// How much cargo is to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Everything,
    /// Only the build scripts. Cargo has no such command, so it runs `check` with a rustc that skips all else.
    Scripts,
}

pub fn command(
    common: &Common,
    workspace: &Workspace,
    goal: Goal,
    options: &CargoOptions,
    arguments: &[String],
) -> Result<(Home, Command)> {
    let mut command = Command::new(project::cargo());
    command.args(if goal == Goal::Scripts { &["check", "--keep-going"][..] } else { &["build"] });
    command.arg("--message-format=json-render-diagnostics").args(options.words());
    command.args(common.workspace.then_some("--workspace"));
    // Cargo would list every crate as checked.
    command.args((common.quiet || goal == Goal::Scripts && common.verbose == 0).then_some("--quiet"));
    command.args(common.packages.iter().map(|name| format!("--package={name}")));
    command.args(common.jobs.map(|jobs| format!("--jobs={jobs}")));
    command.args(common.manifest_path.iter().flat_map(|path| ["--manifest-path".as_ref(), path.as_os_str()]));
    let mut target_dir = workspace.target_dir.clone();
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        let mut parts = argument.splitn(2, '=');
        match parts.next().unwrap_or_default() {
            "--target-dir" => {
                let value = parts.next().or_else(|| rest.next().map(String::as_str));
                target_dir = files::absolute(value.unwrap_or(".").as_ref());
            }
            "--message-format" => bail!("`build` reads cargo's messages itself; remove --message-format"),
            "--manifest-path" => bail!("put --manifest-path before the `--`, so that the config is found there too"),
            _ => drop(command.arg(argument)),
        }
    }
    // Builders rerun when NVCC changes, so sharing a folder would make the next plain build start over.
    let home = Home::under_cargo(&target_dir);
    set_target_dir(&mut command, &home.target_dir());
    keep_terminal_output(common, &mut command);
    Ok((home, command))
}

/// For all that cargo writes, even if the user's config gives build scripts a folder of their own.
pub fn set_target_dir(command: &mut Command, dir: &Path) {
    command.env("CARGO_TARGET_DIR", dir).env("CARGO_BUILD_BUILD_DIR", dir);
}

/// Cargo writes to our pipe, so it cannot see the terminal for itself.
fn keep_terminal_output(common: &Common, command: &mut Command) {
    if !std::io::stderr().is_terminal() {
        return;
    }
    let has_colour = common.color != clap::ColorChoice::Never && env::unwatched("NO_COLOR").is_none();
    let settings = [
        ("CARGO_TERM_COLOR", if has_colour { "always" } else { "never" }.to_owned()),
        ("CARGO_TERM_PROGRESS_WHEN", if common.quiet { "never" } else { "always" }.to_owned()),
        ("CARGO_TERM_PROGRESS_WIDTH", console::width().to_string()),
    ];
    command.envs(settings.into_iter().filter(|(name, _)| env::unwatched(name).is_none()));
}

/// Whether the arguments after `--` leave out packages or features.
pub fn narrows(arguments: &[String]) -> bool {
    let flags = ["-p", "--package", "--exclude", "--no-default"];
    arguments.iter().any(|word| flags.iter().any(|flag| word.starts_with(flag)))
}

/// Cargo names each script's `OUT_DIR` even when it is fresh.
pub fn build_scripts(messages: ChildStdout) -> Vec<ExecutedScript> {
    let mut artifacts: HashMap<PackageId, Vec<Artifact>> = HashMap::new();
    let mut executed = Vec::new();
    for line in BufReader::new(messages).lines().map_while(std::io::Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Message::CompilerArtifact(artifact)) => {
                artifacts.entry(artifact.package_id.clone()).or_default().push(artifact)
            }
            Ok(Message::BuildScriptExecuted(script)) => executed.push(script),
            Ok(_) => {}
            Err(_) if line.starts_with('{') => {}
            Err(_) => console::pass_on(&line),
        }
    }
    let script = |script: BuildScript| {
        let artifacts = artifacts.get(&script.package_id)?;
        let dir: PathBuf = artifacts.first()?.manifest_path.parent()?.into();
        let rustc_lists = dependency_files(artifacts);
        Some(ExecutedScript {
            out_dir: script.out_dir.into(),
            package: manifest::package_name(&dir)?,
            dir,
            rustc_lists,
        })
    };
    let mut scripts: Vec<ExecutedScript> = executed.into_iter().filter_map(script).collect();
    scripts.sort_by(|one, other| (&one.dir, &one.out_dir).cmp(&(&other.dir, &other.out_dir)));
    scripts.dedup_by(|one, other| one.out_dir == other.out_dir);
    scripts
}

/// rustc leaves one beside each of its outputs, named after the crate.
fn dependency_files(artifacts: &[Artifact]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let compiled = artifacts.iter().filter(|artifact| !artifact.target.is_custom_build());
    for path in compiled.flat_map(|artifact| &artifact.filenames) {
        let stem = path.file_stem().unwrap_or_default();
        let names = [stem, stem.strip_prefix("lib").unwrap_or(stem)];
        found.extend(names.map(|name| PathBuf::from(path.with_file_name(format!("{name}.d")))));
    }
    found
}
