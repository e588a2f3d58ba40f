//! Lets a build script start over in an empty `OUT_DIR`, without compiling again what is still fresh.

use std::path::{Path, PathBuf};

use nvocc_core::Key;
use nvocc_engine::{CommandLine, Role, Seen, files};

use super::call::{self, Call, Invocation};
use super::log::{Log, Logged};
use crate::{Error, Result};

/// In the log: a folder for each script, and in that one for each call.
const ASIDE: &str = "aside";
const ID: &str = "id";

fn folder_of_script(log: &Log, out_dir: &Path) -> PathBuf {
    log.dir.join(ASIDE).join(Key::of_path(out_dir).hex())
}

/// Where a call is set aside. Only the very same invocation has this folder.
fn folder_of(log: &Log, invocation: &Invocation) -> Option<PathBuf> {
    let key = Key::of(&serde_json::to_vec(invocation).ok()?);
    Some(folder_of_script(log, invocation.out_dir.as_ref()?).join(key.hex()))
}

/// The output, and any list of headers for make. `None` where the call does more than write those.
fn products(call: &Call) -> Option<Vec<PathBuf>> {
    let line = CommandLine::parse(&call.invocation.inlined);
    let headers = line.0.iter().find(|argument| argument.name == "MF").and_then(|argument| argument.value.as_ref());
    let mut byproducts = line.0.iter().filter(|argument| argument.role == Role::Byproduct);
    let is_plain = line.values(Role::Input).count() == 1
        && call.sources.len() == 1
        && call.has_files
        && call.links.is_empty()
        && !line.has(Role::Keep)
        && byproducts.all(|argument| headers.is_some() && argument.name.starts_with('M'));
    if !is_plain {
        return None;
    }
    let mut products = vec![call.output.clone()];
    products.extend(headers.map(|name| call.invocation.cwd.join(name)));
    Some(products)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    std::fs::copy(from, to).map(drop).map_err(|cause| Error::io("create", to, &cause))
}

/// Saves what a call made, before its script's folder is deleted.
pub fn set_aside(log: &Log, Logged { id, call, .. }: &Logged) -> Result<()> {
    let (Some(dir), Some(products)) = (folder_of(log, &call.invocation), products(call)) else { return Ok(()) };
    if !products.iter().all(|path| path.is_file()) || call::content(&call.output) != call.content {
        return Ok(());
    }
    files::create_dir(&dir)?;
    for (index, path) in products.iter().enumerate() {
        copy(path, &dir.join(index.to_string()))?;
    }
    files::write_private(&dir.join(ID), id.as_bytes())
}

/// Whether a call that was set aside has answered this one.
pub fn answer(log: &Log, invocation: &Invocation) -> Result<bool> {
    let Some(dir) = folder_of(log, invocation) else { return Ok(false) };
    let earlier = std::fs::read_to_string(dir.join(ID)).ok().and_then(|id| log.get(&id));
    let Some(Logged { id, call, .. }) = earlier else { return Ok(false) };
    let seen = Seen::default();
    let mut inputs = call.sources.iter().map(|source| &source.inputs).chain([&call.options_files]);
    if inputs.any(|inputs| inputs.first_change(&invocation.cwd, &seen).is_some()) {
        return Ok(false);
    }
    for (index, path) in products(&call).into_iter().flatten().enumerate() {
        // Where the output cannot be written, nvcc says why.
        if copy(&dir.join(index.to_string()), &path).is_err() {
            return Ok(false);
        }
    }
    log.add_again(&id).map(|()| true)
}

/// Deletes what was set aside, once the script has run to its end.
pub fn forget(log: &Log, out_dir: &Path) -> Result<()> {
    files::remove(&folder_of_script(log, out_dir))
}
