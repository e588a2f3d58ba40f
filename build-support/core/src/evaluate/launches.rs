//! Whether each launch can start, and whether it is a sensible one.

use super::case::Case;
use super::shape::{Shape, Weight};
use super::wording;
use crate::kernel::{Attribute, Launch, LaunchFrom, Reach};
use crate::model::{self, Device, Extent, Model, Obstacle, RegisterPool, WARP_SIZE};
use crate::rules::BuiltIn;
use crate::text;
use crate::text::{count, percent};
use crate::verdict::{BlockSizeFrom, Finding, Runs};

fn lead(rule: BuiltIn) -> &'static str {
    if rule == BuiltIn::CannotLaunch { "cannot launch" } else { "may fail to launch" }
}

fn as_recorded(launch: Option<&Launch>) -> String {
    let how = if launch.is_some_and(|launch| launch.simulated) { " as simulated on " } else { " as recorded on " };
    text::if_any(how, launch.and_then(|launch| launch.gpu.as_ref()), "")
}

impl Case<'_> {
    pub(super) fn check_launches(&mut self) {
        let kernel = self.kernel;
        if let Some(why) = &kernel.figures.refused {
            let help = "make the large arrays dynamic shared memory, with the opt-in".to_owned();
            return self.fire(BuiltIn::CannotLaunch, format!("cannot launch: {why}"), help);
        }
        let Some(bare) = self.bare else { return };
        for (launch, start) in kernel.launches.iter().zip(self.starts.clone()) {
            if let Some(obstacle) = start.obstacle.filter(|_| launch.error.is_none() && start.runs != Runs::No) {
                let rule = if start.fails() { BuiltIn::CannotLaunch } else { BuiltIn::LaunchMayFail };
                self.obstruct(Some(launch), rule, &obstacle);
            }
        }
        for shape in self.shapes.clone().iter().filter(|shape| shape.weight != Weight::Idle) {
            // What the program itself gave has been judged above.
            let has_its_shared = shape.launch.is_some_and(|launch| {
                launch.figures().dynamic_shared.least == shape.model.dynamic_shared_at(shape.fit.block_size)
            });
            let has_its_block =
                shape.from == BlockSizeFrom::Best || shape.launch.is_some_and(|own| own.block == Some(shape.block));
            if !(has_its_shared && has_its_block) {
                self.check_stated_shape(shape);
            }
        }
        self.check_stack_and_cluster(&bare);
        if !kernel.has_launcher {
            self.check_opt_in();
        }
        self.check_mismatch();
        self.check_narrow_block();
        self.check_register_pool(&bare);
    }

    fn check_stated_shape(&mut self, shape: &Shape<'_>) {
        let stated = model::Launch { block: Some(shape.block), ..model::Launch::default() };
        let obstacles = shape.model.obstacles(&stated, Device::Unknown);
        let (threads, required) = (shape.fit.block_size, self.kernel.figures.required_threads());
        let rule = if shape.weight == Weight::Certain { BuiltIn::CannotLaunch } else { BuiltIn::LaunchMayFail };
        if let Some(obstacle) = obstacles.iter().find(|obstacle| matches!(obstacle, Obstacle::BlockExtent { .. })) {
            self.obstruct(None, rule, obstacle);
        } else if shape.fit.blocks == 0 {
            let (message, help) = wording::no_block_fits(&shape.model, &shape.fit);
            self.fire_at(shape.launch, rule, message, help);
        } else if let Some(required) = required.filter(|required| *required != threads && !shape.from.is_launch()) {
            let message = format!("cannot launch: {}", Obstacle::RequiredSize { threads, required });
            self.fire(rule, message, "correct `block-size`".to_owned());
        }
    }

    /// These stand in the way of every launch, so they need none to be known.
    fn check_stack_and_cluster(&mut self, bare: &Model<'_>) {
        let figures = &self.kernel.figures;
        let cluster = figures.cluster.filter(|_| self.kernel.launches.is_empty());
        let any = model::Launch { stack: figures.stack.unwrap_or(0), cluster, ..model::Launch::default() };
        for obstacle in bare.obstacles(&any, Device::Unknown) {
            match obstacle {
                // A refused launch has said so.
                Obstacle::Stack { .. } if self.kernel.launches.iter().any(|launch| launch.error.is_some()) => {}
                Obstacle::Stack { .. } => self.obstruct(None, BuiltIn::CannotLaunch, &obstacle),
                Obstacle::ClusterOptIn { .. } if self.kernel.has_launcher => {}
                Obstacle::ClusterSize { .. } | Obstacle::ClusterOptIn { .. } => {
                    self.obstruct(None, BuiltIn::LaunchMayFail, &obstacle)
                }
                _ => {}
            }
        }
    }

    fn obstruct(&mut self, launch: Option<&Launch>, rule: BuiltIn, obstacle: &Obstacle) {
        let anyway = if launch.is_some_and(Launch::has_lower_bounds) {
            ", even with its computed figures at their least"
        } else {
            ""
        };
        let message = format!("{}{}{anyway}: {obstacle}", lead(rule), as_recorded(launch));
        let doubt =
            launch.filter(|_| rule == BuiltIn::LaunchMayFail).and_then(|launch| wording::doubt(launch, obstacle));
        self.fire_at(launch, rule, message, obstacle.remedy() + &text::if_any("; ", doubt, ""));
    }

    fn check_opt_in(&mut self) {
        let fitting = self.shapes.iter().filter(|shape| shape.fit.blocks > 0 && shape.weight != Weight::Idle);
        let Some(shape) = fitting.max_by_key(|shape| shape.shared()).copied() else { return };
        let (bytes, default) = (shape.shared(), shape.model.limits.shared_default);
        // Host code shows its own opt-in. A launch that has just been made needs no advice, nor one that could only have
        // run with the opt-in.
        let is_settled = shape.launch.is_some_and(|launch| match launch.from {
            LaunchFrom::Recorded => launch.file.is_none() || launch.dynamic_shared > Some(default.into()),
            _ => {
                launch.settings.is_some()
                    && launch.dynamic_shared.is_some()
                    && !launch.may_set(Attribute::OptIn, |_| false)
            }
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
        let (Some(entry), Some(level)) = (stated.entry, self.judge.config.level(BuiltIn::LaunchMismatch)) else {
            return;
        };
        for launch in kernel.launches.iter().filter(|launch| launch.reach > Reach::Unclear) {
            let threads = launch.block.or(stated.block).map_or(0, |block| block.count());
            let for_threads = stated.dynamic_shared_per_thread.unwrap_or(0).saturating_mul(threads);
            let shared = stated.dynamic_shared.unwrap_or(0).saturating_add(for_threads);
            let message = match (launch.block.zip(stated.block), launch.dynamic_shared) {
                (Some((real, said)), _) if real.count() != said.count() => {
                    format!("is launched with {real} threads, but the config states {said}")
                }
                (_, Some(real)) if stated.has_shared() && real != shared => {
                    format!("is launched with {real} bytes of dynamic shared memory, but the config states {shared}")
                }
                _ => continue,
            };
            let budget = self.judge.source(entry.line, entry.reason.as_deref());
            let help = "correct the entry, or remove its shape; the kernel is judged at both".to_owned();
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
                && shape.weight >= Weight::Possible
                && !shape.has_one_block()
                && !self.kernel.figures.sets_own_block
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
        let held = self.launched.iter().flatten().filter(|shape| shape.weight == Weight::Certain);
        let smallest = held.min_by_key(|shape| shape.fit.block_size).copied();
        let block_size = smallest.map_or_else(|| bare.max_block_size().max(WARP_SIZE), |shape| shape.fit.block_size);
        let pool = RegisterPool { block_size, registers: bare.registers, lowest_release: trade.lowest_release };
        // Which warpgroup takes which way was worked out for a block along x.
        let real =
            smallest.map(|shape| shape.block).or(self.stated_block()).or(figures.bound_threads().map(Extent::along_x));
        let together = real.filter(|block| *block == Extent::along_x(block.threads())).and_then(|block| {
            RegisterPool { block_size: block.threads(), ..pool }.joint_shortfall(&trade.by_warpgroup)
        });
        if let Some(shortfall) = pool.shortfall(trade.highest_request).or(together) {
            let help = "ask for fewer, release more, or start the kernel with more".to_owned();
            self.fire_at(
                smallest.and_then(|shape| shape.launch),
                BuiltIn::RegisterPool,
                format!("hangs: {shortfall}"),
                help,
            );
        }
    }
}
