//! Adds the program's own kernels to the survey, where the budgets and the baseline judge them.

use std::collections::{BTreeMap, HashMap};

use nvocc_core::baseline::Entry;
use nvocc_core::{Baseline, Extent, Gap, Launch, LaunchFrom, Measurement, Survey, Verdict, grouped, text};

use super::ran::Ran;
use crate::trace::Launches;

pub fn add(survey: &mut Survey, kernels: &[Ran], baseline: &Baseline) {
    let mut entries: HashMap<&str, Vec<&Entry>> = HashMap::new();
    for entry in &baseline.entries {
        entries.entry(&entry.kernel).or_default().push(entry);
    }
    let mut unread: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    // GPUs of one architecture share a row.
    let own = kernels.iter().filter(|ran| ran.library.is_none());
    for alike in grouped(own, |ran| text::json(&ran.figures).ok()) {
        let ran = alike[0];
        let mut kernel = Measurement::new(ran.figures.clone(), survey.package.as_deref(), &ran.program);
        take_place_in_baseline(&mut kernel, &entries);
        for ran in &alike {
            kernel.launches.extend(ran.launches.iter().map(|launches| launch(ran, launches)));
        }
        if let Some(why) = &ran.unread {
            unread.entry(why).or_default().push(text::shorten(&kernel.name, 60));
        }
        survey.kernels.push(kernel);
    }
    for (why, kernels) in unread {
        survey.omit(Gap::UnknownFigures { kernel: kernels[0].clone(), others: kernels.len() - 1, why: why.to_owned() });
    }
}

/// A running program does not say which file a kernel came from, but a baseline pairs kernels by their files.
fn take_place_in_baseline(kernel: &mut Measurement, entries: &HashMap<&str, Vec<&Entry>>) {
    let new = Entry::of(&Verdict::unjudged(kernel.clone()));
    let distance = |old: &&&Entry| {
        let registers = old.registers.unwrap_or(0).abs_diff(new.registers.unwrap_or(0));
        (old.id().base_arch() != new.id().base_arch(), registers, old.static_shared != new.static_shared)
    };
    if let Some(old) = entries.get(new.kernel.as_str()).and_then(|namesakes| namesakes.iter().min_by_key(distance)) {
        kernel.id.package = old.package.clone();
        kernel.id.unit = old.unit.clone();
    }
}

fn launch(ran: &Ran, launches: &Launches) -> Launch {
    let shape = &launches.shape;
    let smallest = Extent(launches.smallest_grid);
    Launch {
        from: LaunchFrom::Recorded,
        block: Some(Extent(shape.block)),
        dynamic_shared: Some(*shape.dynamic_shared.end()),
        // An empty grid is why a launch failed.
        grid: Some(if smallest.count() == 0 { smallest } else { Extent(launches.largest_grid) }),
        cluster: shape.real_cluster(),
        cooperative: shape.cooperative,
        carveout: shape.carveout.map(u32::from),
        gpu: ran.gpu.as_ref().map(|gpu| gpu.name.clone()),
        arch: ran.gpu.as_ref().map(|gpu| gpu.arch),
        sms: ran.gpu.as_ref().map(|gpu| gpu.sms),
        error: launches.error.clone(),
        settings: launches.settings.clone(),
        answered: launches.is_answered,
        simulated: ran.gpu.as_ref().is_some_and(|gpu| gpu.is_simulated),
        ..Launch::default()
    }
}
