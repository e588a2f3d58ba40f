//! Gives each kernel the launches that were found for it.

use std::collections::HashMap;

use nvocc_core::{Launch, LaunchFrom, Measurement, Sides, Survey};

use super::{Found, Site};

/// The outcome of reading one unit's host code; the error is the reason why it could not be read.
pub type HostCode = Result<Found, String>;

fn launch(site: &Site, name: &dyn Fn(&str) -> String) -> Launch {
    // A side of 1 rules nothing out.
    let partly =
        |sides: Sides| (sides.contains(&None) && sides.iter().flatten().any(|side| *side != 1)).then_some(sides);
    Launch {
        from: LaunchFrom::Site,
        file: site.file.as_deref().map(name),
        line: site.line,
        block: site.block,
        dynamic_shared: site.dynamic_shared,
        grid: site.grid,
        cluster: site.cluster.filter(|cluster| cluster.count() != 1),
        cooperative: site.cooperative,
        block_sides: partly(site.block_sides),
        grid_sides: partly(site.grid_sides),
        carveout: site.carveout,
        guarded: site.guarded,
        ..Launch::default()
    }
}

/// The toolkit's libraries hold a launch for each architecture's tuning. A kernel's bounds show which is meant here.
fn doubt_other_tunings(kernel: &mut Measurement) {
    let Some(bound) = kernel.figures.bound_threads() else { return };
    for launch in kernel.launches.iter_mut().filter(|launch| launch.from == LaunchFrom::Site && launch.file.is_none()) {
        if launch.block.is_none_or(|block| block.threads() != bound) {
            *launch = Launch::default();
        }
    }
}

/// Adds the kernels of one compile of `unit`. `name` turns a file's name in the compile into that in the report.
pub fn add_launched(
    survey: &mut Survey,
    mut kernels: Vec<Measurement>,
    unit: &str,
    host: &HostCode,
    name: &dyn Fn(&str) -> String,
) {
    let mut by_symbol: HashMap<&str, Vec<Launch>> = HashMap::new();
    match host {
        Ok(found) => {
            for site in &found.sites {
                by_symbol.entry(&site.symbol).or_default().push(launch(site, name));
            }
            for symbol in &found.escaped {
                by_symbol.entry(symbol).or_default().push(Launch { from: LaunchFrom::Pointer, ..Launch::default() });
            }
        }
        Err(reason) => survey.unread_host_code.push((unit.to_owned(), reason.clone())),
    }
    for kernel in &mut kernels {
        kernel.launches = by_symbol.get(kernel.figures.symbol.as_str()).cloned().unwrap_or_default();
        doubt_other_tunings(kernel);
    }
    for kernel in &kernels {
        by_symbol.remove(kernel.figures.symbol.as_str());
    }
    for (symbol, launches) in by_symbol {
        survey.foreign_launches.extend(launches.into_iter().map(|launch| (symbol.to_owned(), launch)));
    }
    survey.kernels.extend(kernels);
}
