//! Each kernel's time, with the occupancy and the waves of each shape as it really ran.

use std::time::Duration;

use nvocc_core::gpus::Gpu;
use nvocc_core::report::{BlockSizeFrom, Occupancy, RunKernel, RunShape};
use nvocc_core::{Extent, Hardware, Model, Name, Resident};

use super::ran::Ran;
use crate::trace::Launches;

pub fn describe(ran: &Ran, hardware: &Hardware) -> RunKernel {
    let figures = &ran.figures;
    let limits = figures.arch.and_then(|arch| hardware.limits(arch).ok());
    let bare = limits.and_then(|limits| figures.model(limits));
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
        shapes: ran.launches.iter().map(|launches| shape(ran, bare, launches)).collect(),
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn shape(ran: &Ran, bare: Option<Model<'_>>, launches: &Launches) -> RunShape {
    let shape = &launches.shape;
    let (occupancy, waves) = match bare {
        Some(bare) if launches.error.is_none() => {
            let (occupancy, waves) = occupancy_and_waves(ran, bare, launches);
            (Some(occupancy), waves)
        }
        _ => (None, None),
    };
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
        occupancy,
        waves,
        error: launches.error.clone(),
    }
}

/// The waves are those of the smallest and of the largest grid.
fn occupancy_and_waves(ran: &Ran, bare: Model<'_>, launches: &Launches) -> (Occupancy, Option<[f64; 2]>) {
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
    occupancy.carveout = model.carveout;
    occupancy.cluster_size = cluster_size;
    let gpu = ran.gpu.as_ref().map(|gpu| Gpu { name: Some(gpu.name.clone()), arch: gpu.arch, sms: Some(gpu.sms) });
    let resident = gpu.and_then(|gpu| model.resident_blocks(threads, cluster_size, gpu.device()));
    let wave = resident.map(Resident::count).filter(|blocks| *blocks > 0);
    let grids = [launches.smallest_grid, launches.largest_grid];
    (occupancy, wave.map(|wave| grids.map(|grid| Extent(grid).count() as f64 / wave as f64)))
}
