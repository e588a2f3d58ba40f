//! Finds what the helper recorded of a package's build script.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nvocc_engine::files;
use nvocc_engine::plan::record::{self, Record};
use nvocc_engine::plan::{Additions, feature_key, is_rust, list_folder};

use super::{Member, Project};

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

fn script_text(script: &Path) -> String {
    script_and_modules(script).0
}

/// The text of a build script and of the modules that it names, and their paths.
fn script_and_modules(script: &Path) -> (String, BTreeSet<PathBuf>) {
    let (mut text, mut pending, mut seen) = (String::new(), vec![script.to_owned()], BTreeSet::new());
    while let Some(path) = pending.pop() {
        let Ok(own) = files::read_text(&path, files::MAX_SETTINGS_BYTES) else { continue };
        if !seen.insert(files::normalize(&path)) {
            continue;
        }
        let quoted = own.split('"').filter(|literal| literal.ends_with(".rs")).map(str::to_owned);
        let declared = own.split("mod ").skip(1).filter_map(|rest| Some(rest.split_once(';')?.0.trim()));
        let names: Vec<String> =
            declared.flat_map(|name| [format!("{name}.rs"), format!("{name}/mod.rs")]).chain(quoted).collect();
        for dir in [path.with_file_name(""), path.with_extension("")] {
            pending.extend(names.iter().map(|name| dir.join(name)).filter(|module| module.is_file()));
        }
        text += &own;
    }
    (text, seen)
}

pub fn script_adds_settings(script: &Path) -> bool {
    let calls = [".file(", ".files(", ".include(", ".define(", ".flag(", ".arch(", ".output(", "check_artifact("];
    let text = script_text(script);
    text.contains("nvocc_build") && calls.iter().any(|call| text.contains(call))
}

fn has_todays_script(record: &Record, package_dir: &Path) -> bool {
    record.build_script == record::build_script_digest(package_dir)
        && record.script_files.iter().all(|(file, digest)| record::digest(&package_dir.join(file)) == *digest)
}

impl Recorded {
    /// The same calls in another checkout of the package, which may lack some of their files.
    pub fn for_checkout(&self, package_dir: &Path) -> Self {
        let mut recorded = self.clone();
        for call in &mut recorded.calls {
            call.additions.files.retain(|file| package_dir.join(file).exists());
        }
        recorded
    }
}

/// The values of one kind of the script's instructions to cargo.
fn instructions(out_dir: &Path, kind: &str) -> Vec<String> {
    let said = files::read_text(&out_dir.with_file_name("output"), files::MAX_DATA_BYTES).unwrap_or_default();
    said.lines().filter_map(|line| Some(line.split_once(kind)?.1.to_owned())).collect()
}

/// As the script spelled them.
pub fn watched_paths(out_dir: &Path) -> Vec<PathBuf> {
    instructions(out_dir, ":rerun-if-changed=").into_iter().map(PathBuf::from).collect()
}

pub fn watched_variables(out_dir: &Path) -> Vec<String> {
    instructions(out_dir, ":rerun-if-env-changed=")
}

/// The files that the script's result may depend on, but for its own and kernel code: those that it asked cargo to
/// watch, and the sources of the crates that it uses.
fn other_inputs(member: &Member, out_dir: &Path) -> Vec<PathBuf> {
    // The helper's own lines hold absolute paths.
    let watched = watched_paths(out_dir).into_iter();
    let is_kernel_code = |path: &Path| files::has_extension(path, "cu") || files::is_header(path);
    let own = watched.filter(|path| path.is_relative() && !is_kernel_code(path) && !path.ends_with("build.rs"));
    let mut inputs: Vec<PathBuf> = own.map(|path| member.dir.join(path)).collect();
    for dir in &member.script_crates {
        let listed = list_folder(dir).into_iter().flat_map(|listing| listing.files);
        inputs.extend(listed.filter(|path| files::has_extension(path, "rs")));
    }
    inputs
}

/// The config, the baseline and recorded launches.
fn is_our_own(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("nvocc"))
}

/// One of those that has changed since the script ran.
fn changed_input(member: &Member, out_dir: &Path) -> Option<String> {
    let modified = |path: &Path| path.metadata().ok().filter(|found| found.is_file())?.modified().ok();
    let (ran, inputs) = (modified(&out_dir.with_file_name("output"))?, other_inputs(member, out_dir));
    inputs.iter().find(|path| modified(path) > Some(ran)).map(|path| files::relative(path, &member.dir))
}

/// One run of a build script that called the helper.
struct Run {
    out_dir: PathBuf,
    /// Never empty.
    calls: Vec<Record>,
}

impl Run {
    fn time(&self) -> Option<SystemTime> {
        self.out_dir.with_file_name("output").metadata().or_else(|_| self.out_dir.metadata()).ok()?.modified().ok()
    }

    fn adds_settings(&self) -> bool {
        self.calls.iter().any(|call| call.additions != Additions::default())
    }
}

impl Member {
    /// What compiles its kernels in place of the helper, as far as its manifest and its script's text show.
    pub fn other_builder(&self) -> Option<&str> {
        let script = self.script.as_ref().filter(|_| !self.uses_helper())?;
        let text = script_text(script).to_lowercase();
        let compiles_cuda = ["nvcc", ".cu\"", ".cu ", ".cuda("].iter().any(|sign| text.contains(sign));
        // Most users of cc compile only C.
        let by_crate = self.builders().find(|builder| *builder != "cc" || compiles_cuda);
        by_crate.or(compiles_cuda.then_some("a script of its own"))
    }
}

impl Project {
    /// Whether the helper builds its kernels, as far as the script's text shows.
    pub fn ships_with_helper(&self) -> bool {
        self.uses_helper() && self.script().is_some_and(|script| script_text(script).contains("compile("))
    }

    pub fn script(&self) -> Option<&Path> {
        self.member.as_ref()?.0.script.as_deref()
    }

    /// Whether cargo's features may change what the script compiles.
    pub fn script_reads_features(&self) -> bool {
        let has_own_crates = self.member.as_ref().is_some_and(|(member, _)| !member.script_crates.is_empty());
        has_own_crates || self.script().is_some_and(|script| script_text(script).to_lowercase().contains("feature"))
    }

    /// The files that decide what the script's run in `out_dir` compiled.
    pub fn script_inputs(&self, out_dir: &Path) -> Vec<PathBuf> {
        let Some((member, _)) = &self.member else { return Vec::new() };
        let mut inputs = BTreeSet::from_iter(other_inputs(member, out_dir));
        inputs.extend(member.script.iter().flat_map(|script| script_and_modules(script).1));
        inputs.extend([member.dir.join("Cargo.toml"), member.workspace_root.join(".cargo/config.toml")]);
        let watched = watched_paths(out_dir).into_iter().map(|path| files::normalize(&member.dir.join(path)));
        let is_own = |path: &PathBuf| path.starts_with(&member.workspace_root) && !path.starts_with(&member.target_dir);
        for path in watched.filter(is_own) {
            // A watched folder is often all of `src`.
            let inside = list_folder(&path).into_iter().flat_map(|listing| listing.files);
            inputs.extend(inside.filter(|path| !is_rust(path) && !is_our_own(path)).chain([path]));
        }
        inputs.into_iter().filter(|path| !path.is_dir()).collect()
    }

    pub fn other_builder(&self) -> Option<&str> {
        self.member.as_ref()?.0.other_builder()
    }

    pub fn recorded(&self) -> Recorded {
        let Some((member, build_dir)) = self.member.as_ref().filter(|_| self.uses_helper()) else {
            return Recorded::default();
        };
        let (name, dir) = (&member.name, files::portable(&member.dir));
        let mut runs = Vec::new();
        for out_dir in out_dirs(build_dir, name) {
            let calls: Vec<Record> = in_dir(&out_dir).into_iter().map(|(_, record)| record).collect();
            let is_own = |first: &Record| {
                first.package_dir == dir || first.format > record::FORMAT && first.package_dir.is_empty()
            };
            if calls.first().is_some_and(is_own) {
                runs.push(Run { out_dir, calls });
            }
        }
        let adds_settings = self.script().is_some_and(script_adds_settings)
            || runs.iter().max_by_key(|run| run.time()).is_some_and(Run::adds_settings);
        let is_current =
            |run: &Run| run.calls[0].format > record::FORMAT || has_todays_script(&run.calls[0], &member.dir);

        let features: BTreeSet<String> = self.package.features.iter().map(|feature| feature_key(feature)).collect();
        let has_same_features = |run: &Run| run.calls[0].features.iter().cloned().collect::<BTreeSet<_>>() == features;
        // What an older script added is nearer the truth than nothing, as long as the report says so.
        runs.retain(|run| is_current(run) || run.adds_settings());
        let Some(run) = runs.into_iter().max_by_key(|run| (is_current(run), has_same_features(run), run.time())) else {
            let caveat = format!(
                "the build script of {name} adds settings in code, and its recorded plan could not be used because it has not run; \
                 this check used the config alone. Run `cargo build` first, or `cargo nvocc build`"
            );
            return Recorded { caveat: adds_settings.then_some(caveat), ..Recorded::default() };
        };
        if let Some(newer) = run.calls.iter().find(|record| record.format > record::FORMAT) {
            let caveat = format!(
                "the plan of {name} could not be used: nvocc-build {} wrote it in a newer form, so this check used the config alone; update cargo-nvocc",
                newer.helper_version
            );
            return Recorded { caveat: Some(caveat), ..Recorded::default() };
        }
        let reads_features =
            || self.script().is_some_and(|script| script_text(script).to_lowercase().contains("feature"));
        let cause = match changed_input(member, &run.out_dir) {
            _ if !is_current(&run) => Some("before the script changed".to_owned()),
            Some(file) => Some(format!("before {file} changed")),
            None => (!has_same_features(&run) && reads_features()).then(|| "with other features".to_owned()),
        };
        let caveat = cause.filter(|_| adds_settings || run.adds_settings()).map(|cause| {
            format!(
                "the settings that the build script of {name} adds in code come from a build {cause}. \
                 Run `cargo build` with this check's features first, or `cargo nvocc build`"
            )
        });
        Recorded { out_dir: run.out_dir, calls: run.calls, caveat }
    }
}
