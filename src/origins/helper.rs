//! Finds the tasks that a package's build script gave the helper.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nvocc_core::{Gap, Outdated, text};
use nvocc_engine::fingerprint::State;
use nvocc_engine::manifest::feature_key;
use nvocc_engine::script::{self, Task};
use nvocc_engine::{Additions, Fingerprint, Project, Seen, files};

use crate::context::Context;
use crate::intercept::mirror::Home;
use crate::project::script_run::{self, ScriptRun};
use crate::project::{Member, cargo_options};

/// Prefixes of the variables that cargo sets for a build script.
const CARGO_VARIABLES: [&str; 10] =
    ["CARGO", "DEBUG", "DEP_", "HOST", "NUM_JOBS", "OPT_LEVEL", "OUT_DIR", "PROFILE", "RUST", "TARGET"];

/// The tasks of one run of a build script.
#[derive(Clone, Default)]
pub struct Tasks {
    pub out_dir: PathBuf,
    pub list: Vec<Task>,
    /// Why today's script may give other tasks.
    pub gap: Option<Gap>,
}

fn keys(features: &[String]) -> BTreeSet<String> {
    features.iter().map(|feature| feature_key(feature)).collect()
}

impl Tasks {
    /// Picks among the runs in the chosen profile: first one of today's script, then one with the project's features,
    /// then the latest.
    pub fn of(context: &Context, project: &Project, member: &Member) -> Self {
        let features = &project.package.features;
        let profile = cargo_options(&context.common, &project.config).profile;
        let build_dirs = [member.build_dir.clone(), Home::under_cargo(&member.target_dir).target_dir()];
        let out_dirs = build_dirs.iter().flat_map(|dir| script_run::out_dirs(dir, profile.as_deref(), &member.name));
        let mut runs: Vec<_> =
            out_dirs.map(|out_dir| Self { list: script::tasks_in(&out_dir), out_dir, gap: None }).collect();
        runs.retain(|run| run.list.first().is_some_and(|task| task.package_dir == member.dir));
        let seen = Seen::default();
        let change = |run: &Self| run.list[0].script.first_change(&member.dir, &seen);
        let has_features = |run: &Self| keys(&run.list[0].features) == keys(features);
        let may_add_settings = member.script_code().may_add_settings()
            || runs.iter().max_by_key(|run| run.time()).is_some_and(Self::adds_settings);
        // What an older script added is nearer the truth than nothing, as long as the report says so.
        runs.retain(|run| change(run).is_none() || run.adds_settings());
        let package = member.name.clone();
        let Some(run) = runs.into_iter().max_by_key(|run| (change(run).is_none(), has_features(run), run.time()))
        else {
            return Self { gap: may_add_settings.then_some(Gap::ScriptNotRun(package)), ..Self::default() };
        };
        if !may_add_settings && !run.adds_settings() {
            return run;
        }
        let inputs = run.inputs(member);
        let cause = match change(&run).or_else(|| inputs.as_ref()?.first_change(&member.dir, &seen)) {
            Some(change) => Some(Outdated::Changed(change.name(&member.dir))),
            None if inputs.is_none() => Some(Outdated::UnknownLayout),
            None => (!has_features(&run) && member.script_may_read_features()).then_some(Outdated::OtherFeatures),
        };
        Self { gap: cause.map(|cause| Gap::OldScriptRun { package, cause }), ..run }
    }

    fn time(&self) -> Option<std::time::SystemTime> {
        files::modified(&ScriptRun::of(&self.out_dir).map_or(self.out_dir.clone(), |run| run.path))
    }

    pub fn adds_settings(&self) -> bool {
        self.list.iter().any(|task| task.additions != Additions::default())
    }

    /// The files and variables that the script depends on, apart from kernel code.
    /// `None` where cargo does not show them.
    pub fn inputs(&self, member: &Member) -> Option<Fingerprint> {
        let run = ScriptRun::of(&self.out_dir)?;
        let is_code =
            |path: &Path| files::has_extension(path, "cu") || files::is_header(path) || path.ends_with("build.rs");
        // The helper's own lines hold absolute paths.
        let watched = run.watched_names().filter(|path| path.is_relative() && !is_code(path));
        let mut paths: Vec<PathBuf> = watched.map(|path| member.dir.join(path)).filter(|path| path.is_file()).collect();
        let own_code = member.script_code().files;
        paths.extend(member.script_sources().into_iter().filter(|path| !own_code.contains(path)));
        let ran = files::modified(&run.path)?;
        let mut variables = self.list.first()?.variables.variables.clone();
        // Cargo and its config give a script variables that we do not have.
        let cargo_config = files::text_or_empty(&member.workspace_root.join(".cargo/config.toml"));
        let is_cargos = |name: &str| {
            CARGO_VARIABLES.iter().any(|start| name.starts_with(start))
                || name.ends_with("PATH")
                || text::has_word(&cargo_config, name)
        };
        let watched = run.watched_variables();
        variables.retain(|name, _| watched.contains(name) && !is_cargos(name));
        Some(Fingerprint { variables, ..Fingerprint::of(paths, |_| State::NotModifiedSince(ran)) })
    }

    /// These tasks for another checkout of the package, which may lack some of their files.
    pub fn for_checkout(&self, package_dir: &Path) -> Self {
        let mut tasks = self.clone();
        for task in &mut tasks.list {
            task.additions.files.retain(|file| package_dir.join(file).exists());
        }
        tasks
    }
}
