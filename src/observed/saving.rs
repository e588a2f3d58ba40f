//! Adds a run to `nvocc-launches.json`. The result depends neither on the order of the runs nor on repeating one.

use std::collections::BTreeMap;
use std::path::Path;

use nvocc_core::recorded::{Entry, KernelKey, Recorded};
use nvocc_core::{Extent, Hardware, Name, WARP_SIZE, text};
use nvocc_engine::stored::{self, host_code};
use nvocc_engine::{Package, files};

use super::ran::Ran;
use crate::{Result, console};

/// Past this many shapes of one kernel on one GPU, they are taken to depend on data.
const MAX_SHAPES: usize = 16;

fn own_entries(kernels: &[Ran]) -> Vec<Entry> {
    let mut all: Vec<Entry> = kernels.iter().filter(|ran| ran.library.is_none()).flat_map(entries).collect();
    all.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    all
}

/// `name` is the file's, for messages.
pub fn update(path: &Path, name: &str, package: &Package, kernels: &[Ran], is_fresh: bool) -> Result<()> {
    let new = own_entries(kernels);
    if new.is_empty() {
        console::note(format!("none of the program's own kernels ran, so {name} was left as it is"));
        return Ok(());
    }
    let naming = host_code::naming(new.iter(), &host_code::all_files(package), path);
    // Recordings that end together must not lose each other's launches.
    let _lock = path.parent().and_then(files::lock_dir);
    let mut recorded = if is_fresh { Recorded::default() } else { stored::launches::load(path)? };
    recorded.renew(&new.iter().map(Entry::sighting).collect(), &naming);
    recorded.entries = merged(recorded.entries.into_iter().chain(new));
    let before = std::fs::read(path).ok();
    let text = text_of(&recorded)?;
    files::write(path, text.as_bytes())?;
    let verb = if before.as_deref() == Some(text.as_bytes()) { "Unchanged" } else { "Wrote" };
    console::status(verb, format!("{name}: {}", text::count(recorded.entries.len(), "shape")));
    Ok(())
}

/// How a run on these simulated GPUs differs from the file. Each item follows the file's name in a sentence.
pub fn differences(mut stored: Vec<Entry>, kernels: &[Ran], gpus: &[String]) -> Vec<String> {
    stored.retain(|entry| entry.simulated && gpus.contains(&entry.gpu));
    let [stored, seen] = [stored, merged(own_entries(kernels).into_iter())].map(|entries| {
        // A private kernel's symbol differs from one checkout to the next.
        let plain = |entry: Entry| (KernelKey::of(&entry.symbol), Entry { symbol: String::new(), line: 0, ..entry });
        Vec::from_iter(entries.into_iter().map(plain))
    });
    let mut differences = Vec::new();
    for (these, those, verb, remark) in
        [(&seen, &stored, "lacks", "that the program makes"), (&stored, &seen, "has", "that the program does not make")]
    {
        let own: Vec<String> =
            these.iter().filter(|own| !those.contains(own)).map(|(key, entry)| describe(key, entry)).collect();
        if !own.is_empty() {
            differences.push(format!("{verb} {} {remark}: {}", text::count(own.len(), "shape"), text::some_of(&own)));
        }
    }
    differences
}

fn describe(key: &KernelKey, entry: &Entry) -> String {
    let name = text::shorten(&Name::of(&key.signature).readable, 60);
    let shared = text::if_any(" and ", (entry.dynamic_shared > 0).then_some(entry.dynamic_shared), " bytes");
    let grid = if entry.one_block { " in one block" } else { "" };
    format!("`{name}` with {} threads{shared}{grid} on {}", entry.block, entry.gpu)
}

fn entries(ran: &Ran) -> Vec<Entry> {
    let Some(gpu) = &ran.gpu else { return Vec::new() };
    let slots =
        Hardware::default().limits(gpu.arch).map_or(0, |limits| u64::from(limits.max_blocks) * u64::from(gpu.sms));
    let mut entries = Vec::new();
    for launches in ran.launches.iter().filter(|launches| launches.error.is_none()) {
        let shape = &launches.shape;
        let block = Extent(shape.block);
        entries.push(Entry {
            symbol: ran.figures.symbol.clone(),
            gpu: gpu.name.clone(),
            simulated: gpu.is_simulated,
            arch: gpu.arch,
            block,
            dynamic_shared: *shape.dynamic_shared.end(),
            cluster: shape.real_cluster(),
            carveout: shape.carveout.map(u32::from),
            cooperative: shape.cooperative,
            // Grids follow the data, so the file keeps only what the rules need of them.
            small_grid: block.threads() <= WARP_SIZE && Extent(launches.largest_grid).count() < slots,
            one_block: Extent(launches.largest_grid).count() == 1,
            varies: shape.dynamic_shared.start() != shape.dynamic_shared.end(),
            line: 0,
        });
    }
    entries
}

/// Sorted. A kernel keeps the first symbol that it has, so another checkout's changes nothing.
fn merged(entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let mut kernels: BTreeMap<KernelKey, (String, BTreeMap<_, Vec<Entry>>)> = BTreeMap::new();
    for entry in entries {
        let (symbol, by_gpu) =
            kernels.entry(KernelKey::of(&entry.symbol)).or_insert_with(|| (entry.symbol.clone(), BTreeMap::new()));
        let gpu = (entry.gpu.clone(), entry.simulated, entry.arch);
        by_gpu.entry(gpu).or_default().push(Entry { symbol: symbol.clone(), ..entry });
    }
    let mut merged = Vec::new();
    for mut shapes in kernels.into_values().flat_map(|(_, by_gpu)| by_gpu.into_values()) {
        keep_one_of_each(&mut shapes, shape_of);
        if shapes.len() > MAX_SHAPES || shapes.iter().any(|entry| entry.varies) {
            // Occupancy counts warps, and falls as shared memory grows, so the worst case is among these.
            keep_one_of_each(&mut shapes, |entry| (entry.block.threads().div_ceil(WARP_SIZE), attributes(entry)));
            shapes.iter_mut().for_each(|entry| entry.varies = true);
        }
        merged.extend(shapes);
    }
    merged.sort_by_cached_key(|entry| {
        (entry.symbol.clone(), entry.gpu.clone(), entry.simulated, entry.arch, shape_of(entry))
    });
    merged
}

fn attributes(entry: &Entry) -> impl Ord + use<> {
    (entry.cluster, entry.carveout, entry.cooperative)
}

fn shape_of(entry: &Entry) -> impl Ord + use<> {
    (entry.block, entry.dynamic_shared, attributes(entry))
}

/// Of the entries in each class, keeps the one that asks the most.
fn keep_one_of_each<Class: Ord>(entries: &mut Vec<Entry>, class: impl Fn(&Entry) -> Class) {
    let demand = |entry: &Entry| std::cmp::Reverse((entry.dynamic_shared, entry.block.count(), entry.block));
    entries.sort_by_key(|entry| (class(entry), demand(entry)));
    entries.dedup_by(|next, kept| {
        let is_same = class(next) == class(kept);
        if is_same {
            kept.small_grid &= next.small_grid;
            kept.one_block &= next.one_block;
            kept.varies |= next.varies;
        }
        is_same
    });
}

/// One line for each entry, so that diffs and merges are short.
fn text_of(recorded: &Recorded) -> Result<String> {
    fn list(key: &str, items: &[impl serde::Serialize]) -> Result<String> {
        let lines = items.iter().map(text::json).collect::<Result<Vec<_>>>()?.join(",\n    ");
        Ok(if items.is_empty() { String::new() } else { format!(",\n  \"{key}\": [\n    {lines}\n  ]") })
    }
    let launches = list("launches", &recorded.entries)?;
    let host_code = list("host_code", &recorded.host_code)?;
    Ok(format!("{{\n  \"launches_version\": {}{launches}{host_code}\n}}\n", Recorded::VERSION))
}

#[cfg(test)]
mod tests {
    use super::*;
    use nvocc_core::model::Arch;

    fn random_run(random: &mut fastrand::Rng) -> Vec<Entry> {
        let entry = |random: &mut fastrand::Rng| Entry {
            one_block: random.bool(),
            symbol: ["a", "b"][random.usize(..2)].to_owned(),
            gpu: "H100".to_owned(),
            simulated: false,
            arch: Arch::new(90, None),
            block: Extent([random.u32(1..6) * 16, random.u32(1..3), 1]),
            dynamic_shared: random.u64(..4) * 1000,
            cluster: None,
            carveout: None,
            cooperative: random.u8(..20) == 0,
            small_grid: random.bool(),
            varies: random.u8(..100) == 0,
            line: 0,
        };
        (0..random.usize(1..30)).map(|_| entry(random)).collect()
    }

    #[test]
    fn runs_add_up_in_any_order_and_keep_the_worst_case() {
        let add_up = |runs: &[&Vec<Entry>]| {
            runs.iter().fold(Vec::new(), |file: Vec<Entry>, run| merged(file.into_iter().chain(run.iter().cloned())))
        };
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let [a, b, c] = [(); 3].map(|()| random_run(random));
            let file = add_up(&[&a, &b, &c]);
            assert_eq!(file, add_up(&[&c, &a, &b, &a]), "seed {seed}");
            let class = |entry: &Entry| (entry.symbol.clone(), entry.block.threads().div_ceil(32), entry.cooperative);
            for ran in a.iter().chain(&b).chain(&c) {
                let covers = |kept: &Entry| class(kept) == class(ran) && kept.dynamic_shared >= ran.dynamic_shared;
                assert!(file.iter().any(covers), "seed {seed}: {ran:?}");
            }
        }
    }
}
