//! Whether a launch runs on an architecture, and what keeps it from starting there. Every rule reads this.

use crate::kernel::{Attribute, Figures, GridSync, Launch, LaunchFrom, Measurement, Reach, Setting};
use crate::model::{self, Device, Extent, Hardware, Model, Obstacle};
use crate::verdict::Runs;

#[derive(Clone, Copy)]
pub struct Start {
    pub runs: Runs,
    /// The gravest.
    pub obstacle: Option<Obstacle>,
    /// The obstacle holds whenever the launch runs.
    is_proved: bool,
    /// Budgets and the baseline hold at it. One that the program chooses, and that cannot start here, is taken to be
    /// for other GPUs.
    pub is_held: bool,
}

/// Where an obstacle stops a launch.
#[derive(Clone, Copy)]
enum Scope {
    EveryGpu,
    /// As the kernel was compiled for this architecture.
    ThisKernel,
    /// Another GPU starts it, or programs skip it, so a caller may well keep it from running.
    SomeGpus,
}

/// What is the same for all launches of a kernel.
pub struct Starter<'a> {
    pub kernel: &'a Measurement,
    /// With no dynamic shared memory. `None` where figures are missing.
    pub bare: Option<Model<'a>>,
    pub hardware: &'a Hardware,
    /// The run has read all host code that could give the kernel an attribute.
    pub sees_all_settings: bool,
}

impl Start {
    /// Whether it certainly fails.
    pub fn fails(&self) -> bool {
        self.runs == Runs::Yes && self.is_proved
    }
}

impl Starter<'_> {
    pub fn start(&self, launch: &Launch) -> Start {
        let runs = |scope: Option<Scope>| match (launch.reach, scope) {
            (Reach::Never, _) => Runs::No,
            (_, Some(Scope::EveryGpu)) if launch.from == LaunchFrom::Site => Runs::Yes,
            (Reach::Unclear | Reach::Hidden, _) | (Reach::Arguments | Reach::Caller, Some(Scope::SomeGpus)) => {
                Runs::Maybe
            }
            (Reach::Arguments | Reach::Caller | Reach::Input, _) => Runs::Yes,
        };
        let on_largest_gpu = |bare: Model<'_>| {
            let device = bare.limits.sm_counts().map_or(Device::Unknown, |counts| Device::Sms(*counts.end()));
            // A stack is in the way of every launch, and has a finding of its own.
            obstacles(launch, &self.kernel.figures, bare, device, 0)
        };
        let obstacles = self.bare.map(on_largest_gpu).unwrap_or_default();
        let with = |obstacle: Option<Obstacle>| {
            let runs = runs(obstacle.map(|obstacle| self.scope(&obstacle, launch)));
            let is_proved = obstacle.is_some_and(|obstacle| self.is_proved(&obstacle, launch));
            let is_held =
                runs == Runs::Yes || runs == Runs::Maybe && (obstacle.is_none() || launch.reach == Reach::Caller);
            Start { runs, obstacle, is_proved, is_held }
        };
        let gravest = obstacles.into_iter().map(Some).map(with).min_by_key(|start| !start.fails());
        gravest.unwrap_or_else(|| with(None))
    }

    fn scope(&self, obstacle: &Obstacle, launch: &Launch) -> Scope {
        match *obstacle {
            Obstacle::SharedMemory { bytes, .. } => {
                let may_oversize = launch.may_set(Attribute::SharedMode, |mode| mode >= Setting::ALLOW_OVERSIZED);
                let most = |limits| Model { is_oversized: may_oversize, ..Model::new(limits, 0) }.shared_limit();
                if self.hardware.all().any(|limits| bytes <= most(limits)) { Scope::SomeGpus } else { Scope::EveryGpu }
            }
            Obstacle::SharedOptIn { .. } | Obstacle::SmallOptIn { .. } if has_refused_opt_in(launch) => Scope::SomeGpus,
            Obstacle::ClusterSize { size, .. } => {
                let mut largest = self.hardware.all().filter_map(|limits| limits.max_cluster_size());
                if largest.any(|most| size <= most.into()) { Scope::SomeGpus } else { Scope::EveryGpu }
            }
            Obstacle::BlockSize { .. }
            | Obstacle::BlockExtent { .. }
            | Obstacle::GridExtent { .. }
            | Obstacle::PartialCluster { .. }
            | Obstacle::SharedOptIn { .. }
            | Obstacle::SmallOptIn { .. }
            | Obstacle::ClusterOptIn { .. } => Scope::EveryGpu,
            Obstacle::LaunchBounds { .. }
            | Obstacle::RequiredSize { .. }
            | Obstacle::RequiredSides { .. }
            | Obstacle::ThreadRegisters { .. }
            | Obstacle::BlockRegisters { .. }
            | Obstacle::NoRoom(_)
            | Obstacle::Stack { .. }
            | Obstacle::MissingCluster
            | Obstacle::OtherCluster { .. }
            | Obstacle::ClusterBounds { .. }
            | Obstacle::NotCooperative => Scope::ThisKernel,
            Obstacle::Empty
            | Obstacle::NoCooperativeLaunch
            | Obstacle::CooperativeGrid { .. }
            | Obstacle::NoClusters
            | Obstacle::NoRoomForCluster { .. } => Scope::SomeGpus,
        }
    }

    fn is_proved(&self, obstacle: &Obstacle, launch: &Launch) -> bool {
        let sees_all = self.sees_all_settings || self.kernel.figures.is_private;
        // A setting that is too small, or a default that `main` still has, leaves nothing to look for.
        let knows = |attribute| sees_all || launch.settings_of(attribute).next().is_some();
        match obstacle {
            Obstacle::SharedOptIn { .. } | Obstacle::SmallOptIn { .. } => {
                knows(Attribute::OptIn)
                    && !launch.may_set(Attribute::OptIn, |bytes| bytes >= launch.figures().dynamic_shared.least as i64)
            }
            Obstacle::ClusterOptIn { .. } => knows(Attribute::LargeClusters),
            Obstacle::MissingCluster => knows(Attribute::Cluster),
            Obstacle::NotCooperative => self.kernel.figures.grid_sync == Some(GridSync::Always),
            _ => true,
        }
    }
}

/// All that keeps the launch from starting on this device, as far as its figures and settings are known. `bare` is the
/// kernel's model, and `stack` the bytes that each thread needs.
pub fn obstacles(launch: &Launch, figures: &Figures, bare: Model<'_>, device: Device<'_>, stack: u64) -> Vec<Obstacle> {
    let cluster = figures.cluster.or(launch.cluster);
    let (block, grid) = (launch.least_block(), launch.least_grid(cluster));
    let mut model = Model { dynamic_shared: launch.figures().dynamic_shared.least, ..bare };
    model.is_oversized = is_oversized(&model, 1, Some(launch));
    let asked = model::Launch { block, grid, cluster, cooperative: launch.cooperative, stack };

    let mut obstacles = model.obstacles(&asked, device);
    obstacles.retain(|obstacle| match obstacle {
        Obstacle::SharedOptIn { .. } => false,
        Obstacle::ClusterOptIn { .. } => !launch.may_set(Attribute::LargeClusters, |value| value > 0),
        _ => true,
    });
    obstacles.extend(lacking_opt_in(launch, &model));
    obstacles.extend(against_the_kernel(launch, figures));
    obstacles
}

/// Whether a block of this size gets the oversized shared memory. Where nothing shows the mode, it is assumed.
pub fn is_oversized(model: &Model<'_>, block_size: u32, launch: Option<&Launch>) -> bool {
    let needs_it = model.shared_at(block_size) > model.limits.shared_opt_in.into();
    let allows = launch.is_none_or(|own| own.may_set(Attribute::SharedMode, |mode| mode >= Setting::ALLOW_OVERSIZED));
    let mut modes = launch.into_iter().flat_map(|own| own.settings_of(Attribute::SharedMode));
    let prefers = modes.any(|mode| mode.is_final && mode.value == Some(Setting::PREFER_OVERSIZED));
    model.limits.oversize() > 0 && (needs_it && allows || prefers)
}

/// Whether the program asks for enough, and only this architecture has too little.
fn has_refused_opt_in(launch: &Launch) -> bool {
    let needed = launch.figures().dynamic_shared.least as i64;
    launch.settings_of(Attribute::RefusedOptIn).any(|refused| refused.value >= Some(needed))
}

/// `model` has the least dynamic shared memory that the launch can have.
fn lacking_opt_in(launch: &Launch, model: &Model<'_>) -> Option<Obstacle> {
    if launch.may_set(Attribute::SharedMode, |mode| mode >= Setting::ALLOW_NON_PORTABLE) {
        return None;
    }
    let (bytes, default) = (model.shared_at(1), model.limits.shared_default);
    // Static shared memory past the default, which a target such as sm_90a allows, needs none.
    let without =
        (bytes > default.into() && model.dynamic_shared > 0).then_some(Obstacle::SharedOptIn { bytes, default });
    let must_be_portable = |mode: &Setting| mode.is_final && mode.value == Some(Setting::REQUIRE_PORTABLE);
    if launch.settings_of(Attribute::SharedMode).any(must_be_portable) {
        return without;
    }
    let opt_ins: Vec<&Setting> = launch.settings_of(Attribute::OptIn).collect();
    let values: Vec<i64> = opt_ins.iter().map(|setting| setting.value).collect::<Option<_>>()?;
    let Some(allowed) = values.iter().filter_map(|value| u64::try_from(*value).ok()).max() else { return without };
    let is_final = opt_ins.iter().any(|setting| setting.is_final);
    if model.dynamic_shared > allowed && (is_final || without.is_some()) {
        return Some(Obstacle::SmallOptIn { bytes: model.dynamic_shared, allowed });
    }
    // Some path from `main` passes the opt-in by.
    without.filter(|_| values.contains(&Setting::DEFAULT))
}

/// What the kernel's own attributes and code have against the launch.
fn against_the_kernel(launch: &Launch, figures: &Figures) -> Vec<Obstacle> {
    let mut obstacles = Vec::new();
    if let Some((threads, required)) = launch.block.map(Extent::threads).zip(figures.required_threads())
        && threads != required
    {
        obstacles.push(Obstacle::RequiredSize { threads, required });
    } else if let Some((asked, required)) = launch.block.zip(figures.required_block)
        && asked != required
        // The launch of such a kernel in host code is given a block along x.
        && !(figures.sets_own_block && launch.from == LaunchFrom::Site)
    {
        obstacles.push(Obstacle::RequiredSides { asked, required });
    }
    match (launch.cluster, figures.cluster, figures.max_cluster_size) {
        (Some(asked), Some(own), _) if own != asked && !figures.sets_own_block => {
            obstacles.push(Obstacle::OtherCluster { asked, own })
        }
        (Some(asked), _, Some(most)) if asked.count() > most.into() => {
            obstacles.push(Obstacle::ClusterBounds { asked, most })
        }
        (None, None, _) if figures.needs_cluster && !launch.may_set(Attribute::Cluster, |size| size > 0) => {
            obstacles.push(Obstacle::MissingCluster)
        }
        _ => {}
    }
    if figures.grid_sync.is_some() && !launch.cooperative && !launch.may_set(Attribute::Cooperative, |flag| flag > 0) {
        obstacles.push(Obstacle::NotCooperative);
    }
    obstacles
}
