//! Each kernel's time, with the occupancy and the waves of each shape as it really ran.

use std::time::Duration;

use nvocc_core::report::{BlockSizeFrom, Occupancy, RunKernel, RunShape};
use nvocc_core::{Extent, Hardware, Model, Name};

use super::ran::Ran;
use crate::calc::gpus::Gpu;
use crate::trace::Launches;

pub fn describe(ran: &Ran, hardware: &Hardware) -> RunKernel {
    let figures = &ran.figures;
    let limits = figures.arch.and_then(|arch| hardware.limits(arch).ok());
    let bare = limits.and_then(|limits| figures.model(limits));
    let mut shapes = Vec::new();
    for (launches, error) in &ran.launches {
        let mut shape = RunShape { error: error.clone(), ..counted(launches) };
        if let (Some(bare), None) = (bare, error) {
            (shape.occupancy, shape.waves) = fill(ran, bare, launches);
        }
        shapes.push(shape);
    }
    RunKernel {
        name: Name::of(&figures.symbol).readable,
        symbol: figures.symbol.clone(),
        library: ran.library.clone(),
        gpu: ran.gpu.as_ref().map(|gpu| gpu.name.clone()),
        arch: ran.gpu.as_ref().map(|gpu| gpu.arch),
        registers: figures.registers,
        static_shared: figures.static_shared,
        stack: figures.stack,
        nanoseconds: nanoseconds(ran.time()),
        shapes,
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn counted(launches: &Launches) -> RunShape {
    let shape = &launches.shape;
    let (least, most) = shape.dynamic_shared.clone().into_inner();
    RunShape {
        block: shape.block,
        dynamic_shared: most,
        least_dynamic_shared: (least != most).then_some(least),
        cluster: shape.real_cluster().map(|cluster| cluster.0),
        carveout: shape.carveout.map(u32::from),
        cooperative: shape.cooperative,
        smallest_grid: launches.smallest_grid,
        largest_grid: launches.largest_grid,
        count: launches.count,
        nanoseconds: nanoseconds(launches.time),
        ..RunShape::default()
    }
}

/// How the launches fill an SM, and how often the whole GPU.
fn fill(ran: &Ran, bare: Model<'_>, launches: &Launches) -> (Option<Occupancy>, Option<[f64; 2]>) {
    let shape = &launches.shape;
    let threads = Extent(shape.block).threads();
    let cluster_size = shape.real_cluster().or(ran.figures.cluster).map(Extent::count).filter(|size| *size > 1);
    let model = Model {
        dynamic_shared: *shape.dynamic_shared.end(),
        carveout: shape.carveout.map(u32::from),
        in_clusters: cluster_size.is_some(),
        ..bare
    };
    let mut occupancy = Occupancy::new(&model.at(threads), BlockSizeFrom::Recorded);
    occupancy.dynamic_shared = Some(model.dynamic_shared);
    (occupancy.carveout, occupancy.cluster_size) = (model.carveout, cluster_size);
    let gpu = ran.gpu.as_ref().map(|gpu| Gpu { name: Some(gpu.name.clone()), arch: gpu.arch, sms: Some(gpu.sms) });
    let resident = gpu.and_then(|gpu| model.resident_blocks(threads, cluster_size, gpu.device()));
    let waves = resident.filter(|resident| resident.count() > 0).map(|resident| {
        [launches.smallest_grid, launches.largest_grid]
            .map(|grid| Extent(grid).count() as f64 / resident.count() as f64)
    });
    (Some(occupancy), waves)
}
