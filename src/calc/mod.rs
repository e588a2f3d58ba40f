//! The occupancy calculator: one question in, one answer out.

pub mod device_query;
pub mod launch;
pub(crate) mod show;

use nvocc_core::gpus::Gpu;
use nvocc_core::model::Launch;
use nvocc_core::report::{BlockSizeFrom, Occupancy};
use nvocc_core::{Arch, Extent, Model, WARP_SIZE};
use serde::Serialize;

use crate::curves::{Axis, Point, curve};
use launch::Outcome;

pub struct Question<'a> {
    pub gpu: Gpu,
    /// With 0 registers where none were given.
    pub model: Model<'a>,
    pub launch: Launch,
    pub want_occupancy: Option<f64>,
    pub want_blocks: Option<u32>,
}

#[derive(Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub occupancy: Occupancy,
    pub arch: Arch,
    pub gpu: Option<String>,
    pub sms: Option<u32>,
    pub registers: Option<u32>,
    pub static_shared: u64,
    pub barriers: u32,
    pub max_block_size: u32,
    pub suggested_block_size: u32,
    pub best_block_sizes: Vec<u32>,
    pub next_step: Option<Step>,
    /// How much more it may use before a block is lost.
    pub headroom: Option<Room>,
    /// The most that it may use to meet the wish; null if nothing meets it.
    pub wanted: Option<Room>,
    pub warps_to_hide_latency: u32,
    pub probably_enough: bool,
    #[serde(flatten)]
    pub launch: Outcome,
    pub curves: Curves,
}

#[derive(Serialize)]
pub struct Step {
    pub free_registers: u32,
    pub free_shared: u64,
    pub free_barriers: u32,
    pub blocks_per_sm: u32,
    pub percent: f64,
}

#[derive(Serialize)]
pub struct Room {
    pub blocks_per_sm: u32,
    pub registers: u32,
    pub shared: u64,
}

#[derive(Serialize)]
pub struct Curves {
    pub block_size: Vec<Point>,
    pub registers: Vec<Point>,
    pub shared: Vec<Point>,
}

/// The latency of an arithmetic instruction times the warps that an SM issues in that time.
fn warps_to_hide_latency(arch: Arch) -> u32 {
    match arch.number() {
        ..20 => 6,
        20 | 50..60 | 61 | 62 => 24,
        21 => 48,
        22..50 => 44,
        60 => 12,
        _ => 16,
    }
}

impl Question<'_> {
    /// The blocks per SM that the wish needs at this block size. With no registers given, the wish is to launch.
    fn wanted_blocks(&self, block_size: u32) -> Option<u32> {
        let warps =
            self.want_occupancy.map(|percent| (percent - 0.05) / 100.0 * f64::from(self.model.limits.max_warps));
        let for_occupancy =
            warps.map(|warps| ((warps / f64::from(block_size.div_ceil(WARP_SIZE))).ceil() as u32).max(1));
        for_occupancy.or(self.want_blocks).or((self.model.registers == 0).then_some(1))
    }

    fn room(&self, block_size: u32, blocks: u32) -> Option<Room> {
        let model = &self.model;
        let by_barriers = Model { barriers: model.barriers, ..Model::new(model.limits, 0) }.at(block_size).blocks;
        (1..=by_barriers).contains(&blocks).then_some(())?;
        Some(Room {
            blocks_per_sm: blocks,
            registers: model.most_registers(block_size, blocks)?,
            shared: model.most_shared(block_size, blocks)?,
        })
    }

    /// The block that was given. Without one, the best for these registers, or the one that allows the most of them.
    fn block(&self) -> Extent {
        if let Some(block) = self.launch.block {
            return block;
        }
        let mut roomiest = None;
        if self.model.registers == 0 {
            for size in self.model.block_sizes() {
                let room = self.wanted_blocks(size).and_then(|blocks| self.room(size, blocks));
                roomiest = roomiest.max(room.map(|room| (room.registers, size)));
            }
        }
        Extent::along_x(roomiest.map_or(self.model.suggested_block_size().max(WARP_SIZE), |(_, size)| size))
    }

    pub fn answer(&self) -> Answer {
        let (model, block) = (&self.model, self.block());
        let size = block.threads();
        let fit = model.at(size);
        let most_warps = model.block_sizes().map(|size| model.at(size).warps).max().unwrap_or(0);
        let is_best = |size: &u32| most_warps > 0 && model.at(*size).warps == most_warps;
        let [block_size, registers, shared] = Axis::ALL.map(|axis| curve(model, size, axis));
        let latency = warps_to_hide_latency(self.gpu.arch);
        let from = if self.launch.block.is_some() { BlockSizeFrom::Flag } else { BlockSizeFrom::Best };
        let mut occupancy = Occupancy::new(&fit, from);
        occupancy.dynamic_shared = Some(model.dynamic_shared);
        occupancy.carveout = model.carveout;
        Answer {
            occupancy,
            arch: self.gpu.arch,
            gpu: self.gpu.name.clone(),
            sms: self.gpu.sms,
            registers: Some(model.registers).filter(|registers| *registers > 0),
            static_shared: model.static_shared,
            barriers: model.barriers,
            max_block_size: model.max_block_size(),
            suggested_block_size: model.suggested_block_size(),
            best_block_sizes: model.block_sizes().filter(is_best).collect(),
            next_step: model.next_step(size).map(|saving| Step {
                free_registers: saving.registers,
                free_shared: saving.shared,
                free_barriers: saving.barriers,
                blocks_per_sm: saving.fit.blocks,
                percent: saving.fit.percent,
            }),
            headroom: self.room(size, fit.blocks).map(|most| Room {
                registers: most.registers.saturating_sub(model.registers),
                shared: most.shared.saturating_sub(model.shared_at(size)),
                ..most
            }),
            wanted: self.wanted_blocks(size).and_then(|blocks| self.room(size, blocks)),
            warps_to_hide_latency: latency,
            probably_enough: fit.percent >= 50.0 && fit.warps >= latency,
            launch: Outcome::of(model, &self.launch, block, self.gpu.device()),
            curves: Curves { block_size, registers, shared },
        }
    }
}
