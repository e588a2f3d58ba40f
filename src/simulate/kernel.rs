//! Asks the model about a kernel with the program's settings, and answers with the driver's errors.

use nvocc_core::model::PORTABLE_CLUSTER_SIZE;
use nvocc_core::{Attribute, Extent, Figures, GridSync, Model, Obstacle, Setting, obstacles};

use super::device::Device;
use super::protocol::{Allowance, Settings, scaled};
use super::status::Status;
use super::tally::{Launch, Shape};

// The values of `CUfunction_attribute` that a program can set.
pub const OPT_IN: i32 = 8;
const CARVEOUT: i32 = 9;
const CLUSTER_WIDTH: i32 = 11;
const CLUSTER_DEPTH: i32 = 13;
const LARGE_CLUSTERS: i32 = 14;
const SCHEDULING_POLICY: i32 = 15;
const SHARED_MODE: i32 = 17;

pub struct Kernel<'a> {
    pub figures: &'a Figures,
    /// With no dynamic shared memory.
    pub bare: Model<'a>,
    pub settings: Settings,
    pub device: &'a Device<'a>,
}

/// Why the GPU gives no count of clusters.
pub enum NoCount {
    Refused(Status),
    /// It depends on how the GPU's SMs are grouped.
    UnknownLayout,
}

fn cluster_of(sides: [u32; 3]) -> Option<Extent> {
    (sides != [0; 3]).then_some(Extent(sides))
}

/// The settings in the form that the rules take.
pub fn in_effect(settings: &Settings) -> Vec<Setting> {
    let given = [
        (Attribute::OptIn, settings.opt_in),
        (Attribute::Carveout, settings.carveout.map(u32::from)),
        (Attribute::CachePreference, (settings.cache != 0).then_some(settings.cache.into())),
        (Attribute::LargeClusters, settings.large_clusters.then_some(1)),
        (Attribute::SharedMode, (settings.shared_mode != 0).then_some(settings.shared_mode.into())),
    ];
    let setting =
        |(attribute, value): (_, Option<u32>)| Some(Setting { attribute, value: Some(value?.into()), is_final: true });
    given.into_iter().filter_map(setting).collect()
}

/// CUDA 12's runtime has an error of its own for a block or a grid that no kernel could have.
pub fn status_of(obstacle: &Obstacle, launch: &Launch, is_old_runtime: bool) -> Status {
    use Obstacle::*;
    match obstacle {
        Empty if cluster_of(launch.shape.cluster).is_some_and(|own| own.count() == 0) => Status::INVALID_CLUSTER_SIZE,
        Empty | BlockSize { .. } | BlockExtent { .. } | GridExtent { .. } if is_old_runtime => {
            Status::INVALID_CONFIGURATION
        }
        Empty
        | BlockSize { .. }
        | BlockExtent { .. }
        | GridExtent { .. }
        | LaunchBounds { .. }
        | RequiredSize { .. }
        | RequiredSides { .. }
        | SharedMemory { .. }
        | SharedOptIn { .. }
        | SmallOptIn { .. }
        | Stack { .. } => Status::INVALID_VALUE,
        ThreadRegisters { .. } | BlockRegisters { .. } | NoRoom(_) => Status::OUT_OF_RESOURCES,
        NoClusters
        | ClusterSize { .. }
        | ClusterOptIn { .. }
        | PartialCluster { .. }
        | NoRoomForCluster { .. }
        | MissingCluster
        | OtherCluster { .. }
        | ClusterBounds { .. } => Status::INVALID_CLUSTER_SIZE,
        CooperativeGrid { .. } => Status::COOPERATIVE_TOO_LARGE,
        NoCooperativeLaunch => Status::NOT_SUPPORTED,
        // The kernel traps, which a GPU reports at a later call.
        NotCooperative => Status::LAUNCH_FAILED,
    }
}

impl<'a> Kernel<'a> {
    /// The most dynamic shared memory that the opt-in can ask for.
    pub fn largest_opt_in(&self) -> u64 {
        u64::from(self.bare.limits.shared_opt_in).saturating_sub(self.bare.static_shared)
    }

    fn opt_in(&self) -> u64 {
        let default = u64::from(self.bare.limits.shared_default).saturating_sub(self.bare.static_shared);
        self.settings.opt_in.map_or(default, u64::from)
    }

    fn own_cluster(&self) -> Option<Extent> {
        self.figures.cluster.or(cluster_of(self.settings.cluster))
    }

    /// The first 16 of `CUfunction_attribute`. `archs` are those of the PTX that it came from, and of its machine code.
    pub fn attributes(&self, archs: [u32; 2]) -> [i32; 16] {
        let Self { figures, settings, .. } = self;
        let cluster = self.own_cluster().map_or([0; 3], |cluster| cluster.0).map(i64::from);
        let bytes = |figure: Option<u64>| figure.unwrap_or(0) as i64;
        let max_threads = figures.launch_bounds.and_then(|bounds| bounds.max_threads);
        let all = [
            Model { max_threads, ..self.bare.with_shared(0) }.max_block_size().into(),
            bytes(figures.static_shared),
            bytes(figures.module_constant),
            bytes(figures.stack) + bytes(figures.local),
            self.bare.registers.into(),
            archs[0].into(),
            archs[1].into(),
            0,
            self.opt_in() as i64,
            settings.carveout.map_or(Setting::DEFAULT, i64::from),
            (figures.needs_cluster || figures.cluster.is_some()).into(),
            cluster[0],
            cluster[1],
            cluster[2],
            settings.large_clusters.into(),
            settings.scheduling_policy.into(),
        ];
        all.map(|value| value as i32)
    }

    /// The settings after the program sets this attribute; `None` if the GPU refuses it.
    pub fn with(&self, attribute: i32, value: i32) -> Option<Settings> {
        let mut settings = self.settings;
        match (attribute, value) {
            (OPT_IN, 0..) if value as u64 <= self.largest_opt_in() => settings.opt_in = Some(value as u32),
            (CARVEOUT, -1..=100) => settings.carveout = value.try_into().ok(),
            (CLUSTER_WIDTH..=CLUSTER_DEPTH, 0..) if self.figures.cluster.is_none() => {
                settings.cluster[(attribute - CLUSTER_WIDTH) as usize] = value as u32
            }
            (LARGE_CLUSTERS, _) => settings.large_clusters = value != 0,
            (SCHEDULING_POLICY, 0..=3) => settings.scheduling_policy = value as u8,
            (SHARED_MODE, 0..=4) => settings.shared_mode = value as u8,
            _ => return None,
        }
        Some(settings)
    }

    /// The blocks that each unit of a launch's grid stands for.
    fn grid_unit(&self) -> [u32; 3] {
        match self.figures.cluster {
            Some(cluster) if self.figures.sets_own_block => cluster.0,
            _ => [1; 3],
        }
    }

    /// With what the kernel and its settings add. A block of one thread stands for the block that it requires.
    pub fn complete(&self, asked: &Launch) -> Launch {
        let Shape { block, cluster, carveout, cooperative } = asked.shape;
        let block = match self.figures.required_block {
            Some(required) if block == [1; 3] => required.0,
            _ => block,
        };
        let cluster = cluster_of(cluster).or(self.own_cluster()).map_or([0; 3], |cluster| cluster.0);
        let shape = Shape { block, cluster, carveout: carveout.or(self.settings.carveout), cooperative };
        scaled(&Launch { shape, ..*asked }, self.grid_unit())
    }

    fn described(&self, launch: &Launch) -> nvocc_core::Launch {
        let shape = launch.shape;
        let mut described = nvocc_core::Launch {
            block: Some(Extent(shape.block)),
            grid: Some(Extent(launch.grid)),
            dynamic_shared: Some(launch.shared),
            cluster: cluster_of(shape.cluster),
            cooperative: shape.cooperative,
            settings: Some(in_effect(&self.settings)),
            ..nvocc_core::Launch::default()
        };
        described.carveout = shape.carveout.map(u32::from).or(described.carveout_by_settings());
        described
    }

    fn model(&self, launch: &Launch) -> Model<'a> {
        Model { dynamic_shared: launch.shared, carveout: self.described(launch).carveout, ..self.bare }
    }

    /// The driver's count, which heeds the opt-in and neither launch bounds nor clusters.
    pub fn blocks_per_sm(&self, threads: u32, shared: u64) -> u32 {
        let model =
            Model { max_threads: None, in_clusters: false, ..self.model(&Launch { shared, ..Launch::default() }) };
        if shared <= self.opt_in() { model.at(threads).blocks } else { 0 }
    }

    /// The driver's answer, which overlooks the shared memory that is reserved for each block.
    pub fn spare_shared(&self, threads: u32, blocks: u32) -> Option<u64> {
        if blocks == 0 || self.blocks_per_sm(threads, 0) < blocks {
            return None;
        }
        let limits = self.bare.limits;
        let unit = u64::from(limits.shared_unit);
        let each = u64::from(limits.shared_per_sm / blocks) / unit * unit;
        Some(each.saturating_sub(self.bare.static_shared).min(self.opt_in()))
    }

    fn obstacle(&self, launch: &Launch) -> Option<Obstacle> {
        let figures = Figures { cluster: self.own_cluster(), ..self.figures.clone() };
        let model = self.model(launch);
        let stack = figures.stack.unwrap_or(0);
        let all = obstacles(&self.described(launch), &figures, model, self.device.layout(), stack);
        // Only the data decides whether such a kernel traps.
        all.into_iter().find(|own| *own != Obstacle::NotCooperative || figures.grid_sync == Some(GridSync::Always))
    }

    /// This and the methods below take a launch that [`Self::complete`] has filled in.
    pub fn judge(&self, launch: &Launch) -> Result<Allowance, Obstacle> {
        if let Some(obstacle) = self.obstacle(launch) {
            return Err(obstacle);
        }
        let shape = launch.shape;
        let cluster_size = cluster_of(shape.cluster).map(Extent::count);
        let threads = Extent(shape.block).threads();
        let resident = self.model(launch).resident_blocks(threads, cluster_size, self.device.layout());
        // The grid of a cooperative launch may fit only with less.
        let largest = Launch { shared: self.opt_in(), ..*launch };
        let takes_any_shared = !shape.cooperative && self.obstacle(&largest).is_none();
        Ok(Allowance {
            shape,
            grid_unit: self.grid_unit(),
            most_shared: if takes_any_shared { largest.shared.max(launch.shared) } else { launch.shared },
            largest_grid: self.bare.limits.max_grid_extent().0,
            most_blocks: match resident {
                Some(blocks) if shape.cooperative => blocks.count(),
                _ => u64::MAX,
            },
        })
    }

    /// How many clusters the GPU holds at once.
    pub fn clusters(&self, launch: &Launch) -> Result<u32, NoCount> {
        let cluster = cluster_of(launch.shape.cluster).ok_or(NoCount::Refused(Status::INVALID_CLUSTER_SIZE))?;
        let one = Launch { grid: cluster.0, ..*launch };
        match self.obstacle(&one) {
            None | Some(Obstacle::NoRoomForCluster { .. } | Obstacle::NotCooperative) => {}
            Some(obstacle) => return Err(NoCount::Refused(status_of(&obstacle, launch, false))),
        }
        let threads = Extent(launch.shape.block).threads();
        let resident = self.model(launch).resident_clusters(threads, cluster.count(), self.device.layout());
        resident.filter(|own| own.is_exact()).map(|own| own.count() as u32).ok_or(NoCount::UnknownLayout)
    }

    pub fn largest_cluster(&self, launch: &Launch) -> Result<u32, NoCount> {
        if let Some(own) = self.own_cluster() {
            return Ok(own.threads());
        }
        let most = self.bare.limits.max_cluster_size().ok_or(NoCount::Refused(Status::NOT_SUPPORTED))?;
        for size in (1..=most).rev() {
            match self.clusters(&Launch { shape: Shape { cluster: [size, 1, 1], ..launch.shape }, ..*launch }) {
                Ok(1..) => return Ok(size),
                Err(NoCount::UnknownLayout) if size <= PORTABLE_CLUSTER_SIZE => return Ok(size),
                Err(NoCount::UnknownLayout) => return Err(NoCount::UnknownLayout),
                Ok(0) | Err(NoCount::Refused(_)) => {}
            }
        }
        Ok(0)
    }
}
