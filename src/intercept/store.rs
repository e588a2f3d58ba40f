//! The folder of records. A call adds a new one; after the build, those replace the older ones of their outputs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use nvocc_core::key::Key;
use nvocc_engine::files;
use nvocc_engine::measure::Seen;
use nvocc_engine::tools::scratch::Scratch;
use serde::Deserialize;

use super::leftovers::Mentions;
use super::originals::Originals;
use super::record::{self, FILE_NAME, FORMAT, Fate, Output, Record, Source, Stored};
use super::reuse;
use crate::{Error, Result, error};

const NEW: &str = "new-";
const SETTLED: &str = "call-";
/// How many compiles a device link can lag behind and still be matched to its objects.
const MAX_FORMER_OBJECTS: usize = 64;

/// What records of every format have.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    format: u32,
    out_dir: Option<PathBuf>,
}

/// Sorted, which for new ones is the order of the calls.
fn folders(records: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut found = files::children(records);
    found.retain(|dir| dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix)));
    found
}

fn header(dir: &Path) -> Option<Header> {
    serde_json::from_slice(&std::fs::read(dir.join(FILE_NAME)).ok()?).ok()
}

/// `None` for a record in another format.
pub fn read(dir: &Path) -> Result<Option<Record>> {
    let parsed = files::read(&dir.join(FILE_NAME), files::MAX_DATA_BYTES)
        .and_then(|bytes| serde_json::from_slice::<Record>(&bytes).map_err(|problem| error!("{problem}")));
    match parsed {
        Ok(record) if record.format == FORMAT => Ok(Some(record)),
        _ if header(dir).is_some_and(|header| header.format != FORMAT) => Ok(None),
        _ => {
            let own = dir.ancestors().nth(2).unwrap_or(dir).display();
            Err(error!("the record of the build in {} is damaged; delete {own} and build again", dir.display()))
        }
    }
}

pub fn write(dir: &Path, record: &Record) -> Result<()> {
    let json = serde_json::to_vec(record).map_err(|problem| error!("cannot record the call of nvcc: {problem}"))?;
    files::write(&dir.join(FILE_NAME), &json)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    std::fs::rename(from, to).map_err(|cause| Error::io("create", to, &cause))
}

pub fn remove(dir: &Path) -> Result<()> {
    match std::fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::io("remove", dir, &cause)),
        _ => Ok(()),
    }
}

pub fn new_name(records: &Path) -> PathBuf {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    records.join(format!("{NEW}{now:024}-{}", std::process::id()))
}

/// `folder` holds the files that the record names.
pub fn add(records: &Path, folder: &Scratch, record: &Record) -> Result<()> {
    write(folder.path(), record)?;
    rename(folder.path(), &new_name(records))
}

/// The calls of the build that is running, or was interrupted.
pub fn unsettled(records: &Path) -> Vec<PathBuf> {
    folders(records, NEW)
}

fn read_all(dirs: Vec<PathBuf>) -> Result<Vec<Stored>> {
    let mut stored = Vec::new();
    for dir in dirs {
        stored.extend(read(&dir)?.map(|record| Stored { dir, record }));
    }
    Ok(stored)
}

pub fn settled(records: &Path) -> Result<Vec<Stored>> {
    read_all(folders(records, SETTLED))
}

/// Those with one of these keys.
pub fn settled_with(records: &Path, keys: &[String]) -> Result<Vec<Stored>> {
    let keys: HashSet<&str> = keys.iter().map(String::as_str).collect();
    let mut dirs = folders(records, SETTLED);
    dirs.retain(|dir| {
        dir.file_name().and_then(|name| name.to_str()?.split('-').nth(1)).is_some_and(|key| keys.contains(key))
    });
    read_all(dirs)
}

/// Before a build: takes in the calls that no `build` saw end, and forgets what another release recorded.
pub fn open(records: &Path) -> Result<()> {
    for dir in unsettled(records).into_iter().chain(folders(records, SETTLED)) {
        let Some(header) = header(&dir).filter(|header| header.format != FORMAT) else { continue };
        if let Some(out_dir) = header.out_dir {
            reuse::forget_script_run(records, &out_dir)?;
        }
        remove(&dir)?;
    }
    let (mut late, mut originals) = (read_all(unsettled(records))?, Originals::default());
    for Stored { record, .. } in &mut late {
        record.sources.iter_mut().for_each(|source| originals.find(source, &record.call));
    }
    replace_older(records, late)
}

/// After a build, in which cargo named these `OUT_DIR`s and their packages' folders. Returns the keys of its calls.
pub fn settle(records: &Path, mentions: &Mentions, scripts: &[(&Path, &Path)]) -> Result<HashSet<String>> {
    let mut new = read_all(unsettled(records))?;
    for Stored { record, .. } in new.iter_mut().filter(|stored| stored.record.call.out_dir.is_none()) {
        find_its_script(record, scripts);
    }
    let (seen, mut originals) = (Seen::default(), Originals::default());
    let mut compiles: HashMap<PathBuf, usize> = HashMap::new();
    for source in new.iter().flat_map(|stored| &stored.record.sources) {
        *compiles.entry(source.path.clone()).or_default() += 1;
    }
    for Stored { record, .. } in &mut new {
        record.output.was_temporary = record.output.fate() != Fate::Intact;
        record.call.options_files.retain(|(path, known)| record::digest(path) == Some(*known));
        for source in &mut record.sources {
            originals.find(source, &record.call);
            let later = compiles.entry(source.path.clone()).or_default();
            *later -= 1;
            forgive_the_builds_changes(source, &record.call, *later > 0, &seen);
        }
        record.known_as = mentions.name_of(record);
    }
    let keys = new.iter().map(|stored| stored.record.key()).collect();
    replace_older(records, new)?;
    Ok(keys)
}

/// For a call whose script had cleared the environment.
fn find_its_script(record: &mut Record, scripts: &[(&Path, &Path)]) {
    let (call, output) = (&mut record.call, &record.output.path);
    let works_in = |out_dir: &Path| output.starts_with(out_dir) || call.cwd.starts_with(out_dir);
    let likeliest = scripts.iter().max_by_key(|(out_dir, dir)| {
        let depth = call.cwd.starts_with(dir).then(|| dir.components().count());
        (works_in(out_dir), depth, record::modified(&out_dir.with_file_name("output")))
    });
    if let Some((out_dir, dir)) = likeliest {
        call.script_run = record::script_run(out_dir);
        (call.out_dir, call.package_dir) = (Some(out_dir.into()), Some(dir.into()));
    }
}

/// What the build itself changed after a compile does not make that compile stale. What the user saved meanwhile does.
fn forgive_the_builds_changes(source: &mut Source, call: &record::Call, is_compiled_again: bool, seen: &Seen) {
    let before = source.reads.files.len();
    source.reads.files.retain(|(name, digest)| {
        let path = files::normalize(&call.cwd.join(name));
        let is_generated = call.out_dir.as_ref().is_some_and(|dir| path.starts_with(dir));
        let now = seen.hash(path);
        now == *digest || now.is_some() && !is_generated && !is_compiled_again
    });
    source.was_temporary = !source.original().exists();
    source.is_unrepeatable |= source.was_temporary || source.reads.files.len() < before;
    for (name, existed) in &mut source.reads.probes {
        *existed = call.cwd.join(name).exists();
    }
}

/// The calls of one build replace earlier ones with the same output, but not each other.
fn replace_older(records: &Path, new: Vec<Stored>) -> Result<()> {
    let mut slots: BTreeMap<String, Vec<Stored>> = BTreeMap::new();
    for stored in new {
        slots.entry(stored.record.slot()).or_default().push(stored);
    }
    let (mut fresh, mut thorough) = (HashSet::new(), HashSet::new());
    for (slot, new) in slots {
        let readable = |dir: PathBuf| Some(Stored { record: read(&dir).ok().flatten()?, dir });
        let dirs = folders(records, &format!("{SETTLED}{slot}"));
        let old: Vec<Stored> = dirs.iter().cloned().filter_map(readable).collect();
        let kept = keep_those_skipped(records, &old, &new)?;
        dirs.iter().filter(|dir| !kept.contains(dir)).try_for_each(|dir| remove(dir))?;
        for (index, Stored { dir, mut record }) in new.into_iter().enumerate() {
            for Stored { record: old, .. } in &old {
                inherit_objects(&mut record, old);
                if !record.call.is_incremental && was_needless(&record, old) {
                    thorough.insert(script_of(&record));
                }
            }
            fresh.insert(record.key());
            put(records, &dir, &record, index)?;
        }
    }
    if thorough.is_empty() {
        return Ok(());
    }
    // A script that compiles even what is up to date skips nothing that it still wants.
    for Stored { dir, mut record } in settled(records)? {
        if !fresh.contains(&record.key()) && !record.call.is_incremental && thorough.contains(&script_of(&record)) {
            record.is_dropped = true;
            write(&dir, &record)?;
        }
    }
    Ok(())
}

/// Gives the record in `dir` its lasting name, and returns that.
fn put(records: &Path, dir: &Path, record: &Record, index: usize) -> Result<PathBuf> {
    let place = records.join(format!("{SETTLED}{}-{index:06}", record.key()));
    write(dir, record)?;
    rename(dir, &place).map(|()| place)
}

/// Where several sources go through one temporary file, a compile of one does not replace the others.
fn keep_those_skipped(records: &Path, old: &[Stored], new: &[Stored]) -> Result<Vec<PathBuf>> {
    let mut kept = Vec::new();
    if !old.iter().any(|stored| stored.record.output.was_temporary) {
        return Ok(kept);
    }
    for Stored { dir, record } in old {
        if new.iter().any(|new| new.record.has_the_sources_of(record)) {
            continue;
        }
        if record.output.was_temporary {
            kept.push(dir.clone());
        } else {
            let output = Output { was_temporary: true, ..record.output.clone() };
            kept.push(put(records, dir, &Record { output, ..record.clone() }, old.len())?);
        }
    }
    Ok(kept)
}

/// Whether the call did again what `old` had done. A temporary output has no age to tell that by.
fn was_needless(record: &Record, old: &Record) -> bool {
    let reads = |record: &Record| record.sources.iter().map(|source| source.reads.files.clone()).collect::<Vec<_>>();
    let is_repeated = old.output.was_temporary && !record.sources.is_empty() && reads(record) == reads(old);
    old.call.inlined == record.call.inlined && (record.was_up_to_date || is_repeated)
}

fn script_of(record: &Record) -> (Option<PathBuf>, String) {
    let call = &record.call;
    (call.out_dir.clone(), if call.out_dir.is_some() { String::new() } else { call.command.clone() })
}

fn inherit_objects(record: &mut Record, old: &Record) {
    for source in record.sources.iter_mut().filter(|source| !source.objects.is_empty()) {
        let earlier = old.sources.iter().filter(|earlier| earlier.path == source.path);
        let objects: Vec<Key> = earlier.flat_map(|earlier| earlier.objects.clone()).collect();
        nvocc_core::lists::extend_unique(&mut source.objects, objects);
        source.objects.truncate(MAX_FORMER_OBJECTS);
    }
}
