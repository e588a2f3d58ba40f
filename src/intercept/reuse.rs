//! Makes cargo run a build script again in an empty `OUT_DIR`, without compiling again what is still fresh.

use std::path::{Path, PathBuf};

use nvocc_core::key::Key;
use nvocc_engine::files;
use nvocc_engine::measure::Seen;
use nvocc_engine::nvcc::{CommandLine, Role};

use super::record::{self, Call, Fate, Output, Record, Stored};
use super::store;
use crate::{Error, Result};

const ASIDE: &str = "aside";
const OUTPUT: &str = "output";
const DEPENDENCIES: &str = "dependencies";

fn place(records: &Path, call: &Call) -> PathBuf {
    let supplied = call.supplied.iter().filter(|_| call.is_native).map(|arch| arch.code());
    let key = Key::of(call.cwd.as_os_str().as_encoded_bytes()).with_all(&call.inlined).with_all(supplied);
    records.join(ASIDE).join(key.with_all(&call.implied).with(&call.nvcc).hex())
}

/// The list of headers that the call writes for make.
fn dependency_file(call: &Call) -> Option<PathBuf> {
    let line = CommandLine::parse(&call.inlined);
    Some(call.cwd.join(line.0.into_iter().find(|argument| argument.name == "MF")?.value?))
}

/// Whether the output and the list of headers are all that the call does.
fn is_reusable(record: &Record) -> bool {
    let line = CommandLine::parse(&record.call.inlined);
    let mut byproducts = line.0.iter().filter(|argument| argument.role == Role::Byproduct);
    let lists_headers = dependency_file(&record.call).is_some_and(|path| path.is_file());
    line.values(Role::Input).count() == 1
        && matches!(&record.sources[..], [source] if !source.is_unrepeatable)
        && record.has_files
        && record.links.is_empty()
        && record.output.fate() == Fate::Intact
        && !line.has(Role::Keep)
        && byproducts.all(|argument| lists_headers && argument.name.starts_with('M'))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    std::fs::copy(from, to).map(drop).map_err(|cause| Error::io("create", to, &cause))
}

/// Deletes a script's folder and the records of what it made there. Those that can answer a call are set aside.
pub fn start_over(records: &Path, out_dir: &Path, stored: &[Stored]) -> Result<()> {
    let is_inside =
        |record: &Record| record.output.path.starts_with(out_dir) || record.output.fate() == Fate::Temporary;
    for Stored { dir, record } in stored {
        if record.call.out_dir.as_deref() != Some(out_dir) || !is_inside(record) {
            continue;
        }
        let place = place(records, &record.call);
        if !is_reusable(record) || place.exists() {
            store::remove(dir)?;
            continue;
        }
        copy(&record.output.path, &dir.join(OUTPUT))?;
        if let Some(path) = dependency_file(&record.call) {
            copy(&path, &dir.join(DEPENDENCIES))?;
        }
        files::create_dir(&records.join(ASIDE))?;
        store::rename(dir, &place)?;
    }
    forget_script_run(records, out_dir)
}

/// Cargo runs a script whose folder is gone. Only folders inside our own are touched.
pub fn forget_script_run(records: &Path, out_dir: &Path) -> Result<()> {
    match out_dir.parent() {
        Some(dir) if dir.starts_with(records.with_file_name("target")) => store::remove(dir),
        _ => Ok(()),
    }
}

/// Whether a record that was set aside has answered the call.
pub fn answer(records: &Path, call: &Call) -> Result<bool> {
    let dir = place(records, call);
    let Ok(Some(mut record)) = store::read(&dir) else { return Ok(false) };
    let seen = Seen::default();
    let is_fresh = |source: &record::Source| {
        source.first_change(&call.cwd, &seen).is_none()
            && source.copies.iter().all(|(copy, original)| record::digest(copy) == Some(original.digest))
    };
    if !record.sources.iter().all(is_fresh) || record.call.changed_options_file().is_some() {
        return Ok(false);
    }
    let mut files = vec![(dir.join(OUTPUT), record.output.path.clone())];
    files.extend(dependency_file(call).map(|path| (dir.join(DEPENDENCIES), path)));
    for (kept, path) in files {
        copy(&kept, &path)?;
        drop(std::fs::remove_file(kept));
    }
    record.call = Call { options_files: record.call.options_files, ..call.clone() };
    (record.output, record.was_up_to_date, record.is_dropped) = (Output::of(record.output.path), false, false);
    store::write(&dir, &record)?;
    store::rename(&dir, &store::new_name(records)).map(|()| true)
}

/// Forgets what no call asked for.
pub fn finish(records: &Path) -> Result<()> {
    store::remove(&records.join(ASIDE))
}
