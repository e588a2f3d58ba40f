//! What is to be compiled in one package, and what is known without a compile.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nvocc_core::{Arch, CargoOptions, Config, Omission, Origin, Reason, Report, Result, Survey, Target, Unselected};

use crate::inventory::{self, Inventory, Look};
use crate::manifest::feature_key;
use crate::measure::Outcome;
use crate::plan::archs::Choice;
use crate::plan::{Additions, Package, Plan, Planner, Unit};
use crate::{manifest, script};

/// A package, or a folder outside any, with its settings.
#[derive(Clone, Debug)]
pub struct Project {
    pub package: Package,
    pub config: Arc<Config>,
    pub baseline: PathBuf,
    /// Its user cannot mend its baseline or its recorded launches, so a fault in them is passed over.
    pub is_dependency: bool,
}

pub struct Planned {
    pub project: Project,
    pub plans: Vec<Plan>,
    /// The kernels of files that were read as they are, with all that the plans leave out.
    pub known: Outcome,
    /// Files in these go by `$OUT_DIR` in the report.
    pub out_dirs: Vec<PathBuf>,
    /// The scripts and build files that its flags came from, which no check runs.
    pub build_files: Vec<PathBuf>,
    /// A run of the project's own build would tell more. It has the options of an earlier run that it must repeat.
    pub awaits_build: Option<CargoOptions>,
    /// The verdict of the saved reports that it comes from, where there is nothing here to judge them by anew.
    pub saved_verdict: Option<Report>,
}

/// A target of the config, and how it is built.
pub struct TargetChoice<'a> {
    pub target: &'a Target,
    pub additions: &'a Additions,
    pub archs: &'a Choice,
    /// The helper builds it, so its host code is compiled only for a static library.
    pub is_shipped: bool,
}

impl Project {
    pub fn root(&self) -> &Path {
        &self.package.dir
    }

    pub fn inventory(&self, look: Look) -> Inventory {
        Inventory::of_package(self.root(), &self.config, look)
    }

    /// Those of the `enabled` features that can bear on its kernels. `None` where none can.
    pub fn features_under(&self, origin: Origin, enabled: &[String]) -> Option<Vec<String>> {
        let conditions = self.config.all_targets().iter().flat_map(|target| &target.when);
        let mut relevant = match origin {
            Origin::Files | Origin::Database => return None,
            Origin::Guess | Origin::Config => conditions.flat_map(|when| &when.features).cloned().collect(),
            // A script can read any.
            Origin::Helper | Origin::Build => manifest::declared_features(self.root())?,
        };
        relevant.retain(|feature| feature != "default");
        let spelled =
            |features: &[String]| BTreeSet::from_iter(features.iter().map(|own| feature_key(own).to_lowercase()));
        (!relevant.is_empty()).then(|| spelled(&relevant).intersection(&spelled(enabled)).cloned().collect())
    }

    /// Why the config's top-level keys leave the file out.
    pub fn excludes(&self, path: &Path) -> Option<Reason> {
        self.config.excludes(path, self.root())
    }
}

impl Planned {
    pub fn new(project: &Project, origin: Origin) -> Self {
        let survey = Survey { origin, ..Survey::of(project.package.name.as_deref()) };
        Self {
            project: project.clone(),
            plans: Vec::new(),
            known: Outcome { survey, ..Outcome::default() },
            out_dirs: Vec::new(),
            build_files: Vec::new(),
            awaits_build: None,
            saved_verdict: None,
        }
    }

    pub fn origin(&self) -> Origin {
        self.known.survey.origin
    }

    /// The units of all its plans.
    pub fn units(&self) -> impl Iterator<Item = &Unit> + Clone {
        self.plans.iter().flat_map(|plan| &plan.units)
    }

    /// Whether the file of this name is the output of a planned compile.
    pub fn has_product(&self, name: &str) -> bool {
        self.units().any(|unit| unit.product.as_deref() == Some(name))
    }

    /// A file's name in the report.
    pub fn name(&self, path: &Path) -> String {
        script::name_in_report(path, self.project.root(), &self.out_dirs)
    }

    pub fn leave_out(&mut self, path: &Path, reason: Reason) {
        let omission = if path.is_dir() {
            inventory::omit(path, self.project.root(), reason)
        } else {
            Omission::Input(self.name(path), reason)
        };
        self.omit(omission);
    }

    /// If the config excludes the file, that is given as the reason instead.
    pub fn exclude_or_leave_out(&mut self, path: &Path, reason: Reason) {
        self.leave_out(path, self.project.excludes(path).unwrap_or(reason));
    }

    pub fn omit(&mut self, omission: impl Into<Omission>) {
        self.known.survey.omit(omission);
    }

    /// Whether it has anything to compile, or knows of a kernel or a failure.
    pub fn has_input(&self) -> bool {
        let survey = &self.known.survey;
        !survey.kernels.is_empty()
            || !survey.failures.is_empty()
            || self.plans.iter().any(|plan| !plan.units.is_empty())
    }

    pub fn note(&mut self, note: impl Into<Option<String>>) {
        self.known.survey.note(note);
    }

    /// Plans the sources that the config and the additions name.
    pub fn add_target(&mut self, choice: &TargetChoice<'_>, inventory: &Inventory) -> Result<&mut Plan> {
        let (plan, omissions) = self.planner(choice).plan(inventory)?;
        self.known.survey.omissions.extend(omissions);
        Ok(self.add_plan(plan, choice))
    }

    /// Plans exactly these files, with the target's flags.
    pub fn add_files(&mut self, choice: &TargetChoice<'_>, paths: &[PathBuf]) -> Result<&mut Plan> {
        let plan = self.planner(choice).plan_files(paths)?;
        Ok(self.add_plan(plan, choice))
    }

    /// Says what the helper ships of the last plan, and which architectures that should load on.
    pub fn add_shipped(&mut self, choice: &TargetChoice<'_>, shipped: &Choice, wanted: &[Arch]) {
        let Some(plan) = self.plans.last() else { return };
        let modules = self.planner(choice).modules(plan, shipped, wanted);
        self.known.survey.modules.extend(modules);
    }

    fn planner<'a>(&'a self, choice: &'a TargetChoice<'_>) -> Planner<'a> {
        let TargetChoice { target, additions, archs, is_shipped } = choice;
        let Project { config, package, .. } = &self.project;
        Planner { config, target, package, additions, archs: &archs.archs, is_shipped: *is_shipped }
    }

    fn add_plan(&mut self, plan: Plan, choice: &TargetChoice<'_>) -> &mut Plan {
        let unknown_features = self.planner(choice).unknown_features();
        self.known.survey.omissions.extend(unknown_features.into_iter().map(Omission::from));
        self.known.survey.archs.extend(&choice.archs.archs);
        if plan.has_dormant_parts {
            self.omit(Unselected::Units);
        }
        if !choice.archs.covers(choice.target) {
            self.omit(Unselected::Archs);
        }
        let index = self.plans.len();
        self.plans.push(plan);
        &mut self.plans[index]
    }
}
