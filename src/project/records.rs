//! Finds what the helper recorded of a package's build script.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Project;
use crate::engine::files;
use crate::engine::plan::record::{self, Record};
use crate::engine::plan::{Additions, feature_key};

/// The calls that one run of a build script made.
#[derive(Clone, Default)]
pub struct Recorded {
    pub out_dir: PathBuf,
    pub calls: Vec<Record>,
    /// Why the check may differ from the build.
    pub caveat: Option<String>,
}

pub fn in_dir(out_dir: &Path) -> Vec<(PathBuf, Record)> {
    let is_record = |path: &PathBuf| path.to_string_lossy().ends_with(record::PLAN_SUFFIX);
    let read = |path: PathBuf| {
        // One that does not parse counts as coming from a newer helper.
        let record = serde_json::from_slice(&files::read(&path, files::MAX_SETTINGS_BYTES).ok()?)
            .unwrap_or(Record { format: u32::MAX, ..Record::default() });
        Some((path, record))
    };
    files::children(out_dir).into_iter().filter(is_record).filter_map(read).collect()
}

/// Every `OUT_DIR` of the package, in any profile and for any target.
fn out_dirs(build_dir: &Path, name: &str) -> Vec<PathBuf> {
    let mut profiles = files::children(build_dir);
    profiles.extend(
        profiles
            .iter()
            .filter(|dir| !dir.join("build").exists())
            .flat_map(|dir| files::children(dir))
            .collect::<Vec<_>>(),
    );
    let is_own = |dir: &PathBuf| dir.file_name().is_some_and(|own| own.to_string_lossy().starts_with(name));
    let runs = profiles.iter().flat_map(|profile| files::children(&profile.join("build"))).filter(is_own);
    runs.flat_map(|dir| if dir.ends_with(name) { files::children(&dir) } else { vec![dir] })
        .map(|dir| dir.join("out"))
        .collect()
}

fn script(package_dir: &Path) -> String {
    files::read_text(&package_dir.join("build.rs"), files::MAX_SETTINGS_BYTES).unwrap_or_default()
}

pub fn script_adds_settings(package_dir: &Path) -> bool {
    let calls = [".file(", ".files(", ".include(", ".define(", ".flag(", ".arch(", ".output(", "check_artifact("];
    let script = script(package_dir);
    script.contains("nvocc_build") && calls.iter().any(|call| script.contains(call))
}

/// A file other than a source that the script itself asked cargo to watch, and that has changed since it ran.
fn changed_input(package_dir: &Path, out_dir: &Path) -> Option<String> {
    let modified = |path: &Path| path.metadata().ok().filter(|found| found.is_file())?.modified().ok();
    let output = out_dir.with_file_name("output");
    let (ran, said) = (modified(&output)?, files::read_text(&output, files::MAX_DATA_BYTES).ok()?);
    // The helper's own lines hold absolute paths.
    let watched = said.lines().filter_map(|line| Some(Path::new(line.split_once(":rerun-if-changed=")?.1)));
    let is_code = |path: &Path| ["rs", "cu", "cuh", "h", "hpp"].iter().any(|kind| files::has_extension(path, kind));
    let mut own = watched.filter(|path| path.is_relative() && !is_code(path));
    own.find(|path| modified(&package_dir.join(path)) > Some(ran)).map(files::portable)
}

impl Project {
    pub fn recorded(&self) -> Recorded {
        let Some((member, build_dir)) = self.member.as_ref().filter(|(member, _)| member.uses_helper()) else {
            return Recorded::default();
        };
        let (dir, digest) = (files::portable(&member.dir), record::build_script_digest(&member.dir));
        let features: BTreeSet<String> = self.package.features.iter().map(|feature| feature_key(feature)).collect();
        let same_features =
            |calls: &[(PathBuf, Record)]| calls[0].1.features.iter().cloned().collect::<BTreeSet<_>>() == features;
        let runs = out_dirs(build_dir, &member.name).into_iter().map(|out_dir| (in_dir(&out_dir), out_dir));
        let is_current = |record: &Record| {
            let is_unreadable = record.format > record::FORMAT && record.package_dir.is_empty();
            is_unreadable || record.package_dir == dir && record.build_script == digest
        };
        let current = runs.filter(|(calls, _)| calls.first().is_some_and(|(_, record)| is_current(record)));
        let best = current.max_by_key(|(calls, _)| {
            (
                same_features(calls),
                std::fs::metadata(calls[0].0.with_file_name("../output"))
                    .or_else(|_| std::fs::metadata(&calls[0].0))
                    .and_then(|found| found.modified())
                    .ok(),
            )
        });

        let name = &member.name;
        let Some((calls, out_dir)) = best else {
            let caveat = format!(
                "the build script of {name} adds settings in code, and its recorded plan could not be used because it has not run since it changed; \
                 this check used the config alone. Run `cargo build` first, or `cargo nvocc build`"
            );
            return Recorded { caveat: script_adds_settings(&member.dir).then_some(caveat), ..Recorded::default() };
        };
        if let Some((_, newer)) = calls.iter().find(|(_, record)| record.format > record::FORMAT) {
            let caveat = format!(
                "the plan of {name} could not be used: nvocc-build {} wrote it in a newer form, so this check used the config alone; update cargo-nvocc",
                newer.helper_version
            );
            return Recorded { caveat: Some(caveat), ..Recorded::default() };
        }
        let adds =
            script_adds_settings(&member.dir) || calls.iter().any(|(_, call)| call.additions != Additions::default());
        let other_features = !same_features(&calls) && script(&member.dir).to_lowercase().contains("feature");
        let cause = match changed_input(&member.dir, &out_dir) {
            Some(file) => Some(format!("before {file} changed")),
            None => other_features.then(|| "with other features".to_owned()),
        };
        let caveat = cause.filter(|_| adds).map(|cause| {
            format!(
                "the settings that the build script of {name} adds in code come from a build {cause}. \
                 Run `cargo build` with this check's features first, or `cargo nvocc build`"
            )
        });
        Recorded { out_dir, calls: calls.into_iter().map(|(_, record)| record).collect(), caveat }
    }
}
