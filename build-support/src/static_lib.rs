//! Archives the objects and tells cargo how to link them.

use std::path::Path;

use nvocc_core::{Cudart, Result, error};
use nvocc_engine::{Kind, Linkage, Outcome, Plan, env, files};

use crate::cargo;

pub fn link(name: &str, plan: &Plan, outcome: &Outcome, out_dir: &Path) -> Result<()> {
    let objects: Vec<_> = outcome.artifacts.iter().filter(|artifact| artifact.kind == Kind::Object).collect();
    if objects.is_empty() {
        return Ok(());
    }
    let mut archive = cc::Build::new();
    for (index, object) in objects.iter().enumerate() {
        let path = out_dir.join(format!("{name}.nvocc/{name}-{index}.o"));
        files::write(&path, &object.blob.bytes)?;
        archive.object(path);
    }
    let archived = archive.cpp(true).cargo_warnings(false).out_dir(out_dir).try_compile(name);
    archived.map_err(|problem| error!("cannot archive lib{name}: {problem}"))?;

    let runtime: &[&str] = match (plan.cudart, env::unwatched("CARGO_CFG_TARGET_OS").as_deref()) {
        (Cudart::None, _) => return Ok(()),
        (Cudart::Shared, _) => &["dylib=cudart"],
        (Cudart::Static, Some("linux")) => &["static:-bundle=cudart_static", "dylib=dl", "dylib=rt", "dylib=pthread"],
        (Cudart::Static, _) => &["static:-bundle=cudart_static"],
    };
    for dir in &outcome.library_dirs {
        cargo::instruct("rustc-link-search", &format!("native={}", dir.display()));
    }
    let device_runtime = (plan.linkage != Linkage::WholeProgram).then_some(&"static:-bundle=cudadevrt");
    device_runtime.into_iter().chain(runtime).for_each(|library| cargo::instruct("rustc-link-lib", library));
    Ok(())
}
