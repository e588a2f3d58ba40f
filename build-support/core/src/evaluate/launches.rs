//! Whether each launch can start, and whether it is a sensible one.

use super::case::Case;
use super::shape::Shape;
use super::wording;
use crate::kernel::{Launch, LaunchFrom};
use crate::model::{self, Device, Model, Obstacle, RegisterPool, WARP_SIZE};
use crate::rules::BuiltIn;
use crate::text;
use crate::text::{count, percent};
use crate::verdict::Finding;

pub const CLUSTER_ADVICE: &str = "ask for a cluster that the kernel's __cluster_dims__ and launch bounds allow";

/// How an obstacle to a launch in the host code is reported; `None` where another rule speaks of it.
fn rule_at_site(obstacle: &Obstacle) -> Option<BuiltIn> {
    match obstacle {
        Obstacle::SharedOptIn { .. } | Obstacle::Stack { .. } => None,
        // Programs ask the device before they go down such a path, or skip it when there is no work.
        Obstacle::Empty
        | Obstacle::SharedMemory { .. }
        | Obstacle::NoCooperativeLaunch
        | Obstacle::CooperativeGrid { .. }
        | Obstacle::NoClusters
        | Obstacle::ClusterSize { .. }
        | Obstacle::ClusterOptIn { .. }
        | Obstacle::NoRoomForCluster { .. } => Some(BuiltIn::LaunchMayFail),
        Obstacle::BlockSize { .. }
        | Obstacle::BlockExtent { .. }
        | Obstacle::LaunchBounds { .. }
        | Obstacle::GridExtent { .. }
        | Obstacle::ThreadRegisters { .. }
        | Obstacle::BlockRegisters { .. }
        | Obstacle::NoRoom(_)
        | Obstacle::PartialCluster { .. } => Some(BuiltIn::CannotLaunch),
    }
}

fn lead(rule: BuiltIn) -> &'static str {
    if rule == BuiltIn::CannotLaunch { "cannot launch" } else { "may fail to launch" }
}

fn as_recorded(launch: Option<&Launch>) -> String {
    text::if_any(" as recorded on ", launch.and_then(|launch| launch.gpu.as_ref()), "")
}

impl Case<'_> {
    pub(super) fn check_launches(&mut self) {
        let kernel = self.kernel;
        if let Some(why) = &kernel.figures.refused {
            let help = "make the large arrays dynamic shared memory, with the opt-in".to_owned();
            return self.fire(BuiltIn::CannotLaunch, format!("cannot launch: {why}"), help);
        }
        let Some(judged) = self.shapes.first().copied() else { return };
        let bare = judged.model.with_shared(judged.model.static_shared);
        for launch in kernel.launches.iter().filter(|launch| launch.error.is_none()) {
            self.check_launch(launch, &bare);
            self.check_asked_cluster(launch);
        }
        for shape in self.shapes.clone() {
            // What the program itself gave has been judged above.
            let is_the_programs = shape.launch.is_some_and(|launch| {
                launch.dynamic_shared.unwrap_or(0) == shape.model.dynamic_shared_at(shape.fit.block_size)
            });
            if !is_the_programs {
                self.check_stated_shape(&shape);
            }
        }
        self.check_stack_and_cluster(&bare);
        self.check_opt_in();
        self.check_mismatch();
        self.check_narrow_block();
        self.check_register_pool(&bare);
    }

    fn rule_for(&self, launch: &Launch, obstacle: &Obstacle) -> Option<BuiltIn> {
        let rule = rule_at_site(obstacle)?;
        let is_about_the_kernel = matches!(obstacle, Obstacle::BlockRegisters { .. } | Obstacle::LaunchBounds { .. });
        if is_about_the_kernel && launch.guarded {
            Some(BuiltIn::LaunchMayFail)
        } else if launch.from != LaunchFrom::Recorded {
            Some(rule)
        } else if self.is_from_elsewhere(launch) {
            Some(BuiltIn::LaunchMayFail)
        } else {
            // The program made this launch here, so nothing guards it, and it has any opt-in that it needs.
            obstacle.is_certain().then_some(BuiltIn::CannotLaunch)
        }
    }

    /// On this architecture, the program may well choose another shape.
    fn is_from_elsewhere(&self, launch: &Launch) -> bool {
        launch.arch.zip(self.kernel.id.arch).is_some_and(|(then, now)| then.base() != now.base())
    }

    fn check_launch(&mut self, launch: &Launch, bare: &Model<'_>) {
        let model = Model { dynamic_shared: launch.dynamic_shared.unwrap_or(0), ..*bare };
        let cluster = self.kernel.figures.cluster.or(launch.cluster);
        let (block, grid) = (launch.least_block(), launch.least_grid(cluster));
        let asked = model::Launch { block, grid, cluster, cooperative: launch.cooperative, stack: 0 };
        let largest_gpu = model.limits.sm_counts().map_or(Device::Unknown, |counts| Device::Sms(*counts.end()));
        let obstacles = model.obstacles(&asked, largest_gpu);
        let ruled = obstacles.iter().filter_map(|obstacle| Some((self.rule_for(launch, obstacle)?, obstacle)));
        if let Some((rule, obstacle)) = ruled.min_by_key(|(rule, _)| *rule) {
            self.obstruct(Some(launch), rule, obstacle);
        } else if let Some(block) = launch.block {
            self.check_required_size(block.threads(), Some(launch));
        }
    }

    /// Why the kernel's own attributes forbid the cluster that the launch asks for.
    pub(super) fn cluster_clash(&self, launch: &Launch) -> Option<String> {
        let (figures, asked) = (&self.kernel.figures, launch.cluster?);
        let own = match (figures.cluster, figures.max_cluster_size) {
            (Some(own), _) if own != asked && !figures.sets_own_block => format!("its __cluster_dims__ are {own}"),
            (_, Some(most)) if asked.count() > most.into() => format!("its launch bounds allow {most} blocks in one"),
            _ => return None,
        };
        Some(format!("the launch asks for clusters of {asked}, but {own}"))
    }

    fn check_asked_cluster(&mut self, launch: &Launch) {
        let Some(cause) = self.cluster_clash(launch) else { return };
        let rule = if launch.from == LaunchFrom::Recorded && self.is_from_elsewhere(launch) {
            BuiltIn::LaunchMayFail
        } else {
            BuiltIn::CannotLaunch
        };
        let message = format!("{}{}: {cause}", lead(rule), as_recorded(Some(launch)));
        self.fire_at(Some(launch), rule, message, CLUSTER_ADVICE.to_owned());
    }

    fn check_stated_shape(&mut self, shape: &Shape<'_>) {
        let stated = model::Launch { block: Some(shape.block), ..model::Launch::default() };
        let obstacles = shape.model.obstacles(&stated, Device::Unknown);
        if let Some(obstacle) = obstacles.iter().find(|obstacle| matches!(obstacle, Obstacle::BlockExtent { .. })) {
            self.obstruct(None, BuiltIn::CannotLaunch, obstacle);
        } else if shape.fit.blocks == 0 {
            let (message, help) = wording::no_block_fits(&shape.model, &shape.fit);
            self.fire_at(shape.launch, BuiltIn::CannotLaunch, message, help);
        } else if !shape.from.is_launch() {
            self.check_required_size(shape.fit.block_size, None);
        }
    }

    fn check_required_size(&mut self, threads: u32, launch: Option<&Launch>) {
        if let Some(required) = self.kernel.figures.required_threads().filter(|required| *required != threads) {
            let is_unsure = launch.is_some_and(|launch| self.is_from_elsewhere(launch));
            let rule = if is_unsure { BuiltIn::LaunchMayFail } else { BuiltIn::CannotLaunch };
            let message =
                format!("{} {threads} threads{}: it requires exactly {required}", lead(rule), as_recorded(launch));
            let help = if launch.is_some() { "correct the launch" } else { "correct `block-size`" };
            self.fire_at(launch, rule, message, help.to_owned());
        }
    }

    /// These stand in the way of every launch, so they need none to be known.
    fn check_stack_and_cluster(&mut self, bare: &Model<'_>) {
        let figures = &self.kernel.figures;
        let cluster = figures.cluster.filter(|_| self.kernel.launches.is_empty());
        let any = model::Launch { stack: figures.stack.unwrap_or(0), cluster, ..model::Launch::default() };
        for obstacle in bare.obstacles(&any, Device::Unknown) {
            match obstacle {
                Obstacle::Stack { .. } => self.obstruct(None, BuiltIn::CannotLaunch, &obstacle),
                Obstacle::ClusterSize { .. } | Obstacle::ClusterOptIn { .. } => {
                    self.obstruct(None, BuiltIn::LaunchMayFail, &obstacle)
                }
                _ => {}
            }
        }
    }

    fn obstruct(&mut self, launch: Option<&Launch>, rule: BuiltIn, obstacle: &Obstacle) {
        let is_partly_known = launch.is_some_and(|launch| launch.block_sides.or(launch.grid_sides).is_some());
        let anyway = if is_partly_known { ", even with its computed sides at their least" } else { "" };
        let message = format!("{}{}{anyway}: {obstacle}", lead(rule), as_recorded(launch));
        self.fire_at(launch, rule, message, obstacle.remedy());
    }

    fn check_opt_in(&mut self) {
        let fitting = self.shapes.iter().filter(|shape| shape.fit.blocks > 0);
        let Some(shape) = fitting.max_by_key(|shape| shape.shared()).copied() else { return };
        let (bytes, default) = (shape.shared(), shape.model.limits.shared_default);
        // A launch that has just been made needs no such advice, nor one that could only have run with the opt-in.
        let is_settled = shape.launch.is_some_and(|launch| {
            launch.from == LaunchFrom::Recorded
                && (launch.file.is_none() || launch.dynamic_shared > Some(default.into()))
        });
        if bytes > default.into() && !is_settled {
            let message =
                format!("uses {bytes} bytes of shared memory, above the {default} that a launch gets unasked");
            let help = format!(
                "set the function attribute MAX_DYNAMIC_SHARED_SIZE_BYTES to {} before the launch; occupancy assumes that",
                shape.model.dynamic_shared_at(shape.fit.block_size)
            );
            self.fire_at(shape.launch, BuiltIn::SharedOptIn, message, help);
        }
    }

    fn check_mismatch(&mut self) {
        let (stated, kernel) = (self.budget.own, self.kernel);
        let (Some(entry), Some(level)) = (stated.entry, self.bench.config.level(BuiltIn::LaunchMismatch)) else {
            return;
        };
        for launch in &kernel.launches {
            let threads = launch.block.or(stated.block).map_or(0, |block| block.count());
            let for_threads = stated.dynamic_shared_per_thread.unwrap_or(0).saturating_mul(threads);
            let shared = stated.dynamic_shared.unwrap_or(0).saturating_add(for_threads);
            let message = match (launch.block.zip(stated.block), launch.dynamic_shared) {
                (Some((real, said)), _) if real.count() != said.count() => {
                    format!("is launched with {real} threads, but is judged at the config's {said}")
                }
                (_, Some(real)) if stated.has_shared() && real != shared => {
                    format!(
                        "is launched with {real} bytes of dynamic shared memory, but is judged at the config's {shared}"
                    )
                }
                _ => continue,
            };
            let budget = self.bench.source(entry.line, entry.reason.as_deref());
            let help = "remove the shape from the entry, so that each launch is judged as it is".to_owned();
            let finding = Finding::new(BuiltIn::LaunchMismatch, level, message, help);
            return self.report(Finding { budget, launch: launch.place(), ..finding });
        }
    }

    fn check_narrow_block(&mut self) {
        let is_narrow = |shape: &&Shape<'_>| {
            let limits = shape.model.limits;
            let slots =
                u64::from(limits.max_blocks) * u64::from(limits.sm_counts().map_or(1, |counts| *counts.start()));
            let grid = shape.launch.and_then(|launch| launch.grid);
            shape.fit.blocks == shape.model.block_slots()
                && shape.fit.percent <= 50.0
                && grid.is_none_or(|grid| grid.count() >= slots)
                && shape.launch.is_none_or(|launch| !launch.small_grid && launch.error.is_none())
        };
        let narrowest = self.launched.iter().flatten().filter(is_narrow).min_by_key(|shape| shape.fit.warps);
        let Some(Shape { model, fit, launch, .. }) = narrowest.copied() else { return };
        let (threads, blocks) = (count(fit.block_size, "thread"), count(fit.blocks, "block"));
        let message =
            format!("is launched with {threads}, and an SM holds only {blocks}: {} occupancy", percent(fit.percent));
        let wider = model.block_sizes().map(|size| model.at(size)).rev().max_by_key(|fit| fit.warps);
        let gain = wider.filter(|wider| wider.warps > fit.warps);
        let gain = gain.map(|wider| format!("{} threads would give {}; ", wider.block_size, percent(wider.percent)));
        let help = gain.unwrap_or_default() + "if the narrow block is meant, put allow = \"narrow-block\" in a budget";
        self.fire_at(launch, BuiltIn::NarrowBlock, message, help);
    }

    fn check_register_pool(&mut self, bare: &Model<'_>) {
        let figures = &self.kernel.figures;
        let is_ignored = figures.compiler_notes.iter().any(|note| note.contains("setmaxnreg"));
        let Some(trade) = figures.register_trade.filter(|_| !is_ignored) else { return };
        // The smallest known launch has the least to trade. Without one, not even the largest block may do.
        let smallest = self.launched.iter().flatten().min_by_key(|shape| shape.fit.block_size).copied();
        let block_size = smallest.map_or_else(|| bare.max_block_size().max(WARP_SIZE), |shape| shape.fit.block_size);
        let pool = RegisterPool { block_size, registers: bare.registers, lowest_release: trade.lowest_release };
        if let Some(shortfall) = pool.shortfall(trade.highest_request) {
            let launch = smallest.and_then(|shape| shape.launch);
            let (cause, remedy) = shortfall.explain();
            self.fire_at(launch, BuiltIn::RegisterPool, format!("hangs: {cause}"), remedy);
        }
    }
}
