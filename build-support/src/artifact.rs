//! Reads PTX or a cubin that another builder made.

use std::path::Path;

use nvocc_core::{Measurement, Result, error};
use nvocc_engine::artifact::{self, GivenPtx};
use nvocc_engine::parse::{cubin, ptx};
use nvocc_engine::plan::archs::{Choice, ChosenBy};
use nvocc_engine::{Keep, Outcome, files, script};

use crate::cargo::Context;

pub fn read(context: &Context, path: &Path, archs: &Choice) -> Result<Outcome> {
    let root = context.project.root();
    let package = context.project.package.name.as_deref();
    let path = files::normalize(&root.join(path));
    let unit = script::name_in_report(&path, root, std::slice::from_ref(&context.out_dir));
    context.watcher().file(&path);
    let bytes = files::read(&path, files::MAX_DATA_BYTES)?;
    let failed = |problem: &dyn std::fmt::Display| error!("cannot measure {}: {problem}", path.display());
    let mut outcome = Outcome::default();
    if cubin::is_cubin(&bytes) {
        let cubin = cubin::parse(&bytes).map_err(|problem| failed(&problem))?;
        outcome.survey.modules.push(cubin.module(&unit));
        let kernels = cubin.kernels.into_iter();
        outcome.survey.kernels.extend(kernels.map(|figures| Measurement::new(figures, package, &unit)));
    } else {
        let blob = artifact::clean_ptx(&bytes);
        if !ptx::is_ptx(&blob.bytes) {
            return Err(failed(
                &"it is neither PTX nor a cubin; `cargo nvocc check PATH` reads fatbins, objects and libraries",
            ));
        }
        let wanted = if archs.chosen_by == ChosenBy::Default { &[][..] } else { &archs.archs };
        let given = GivenPtx { blob: &blob, package, unit: &unit, root };
        outcome = context.with_session(|session| {
            let parsed = ptx::parse(&blob.bytes).map_err(|problem| failed(&problem))?;
            given.measure_file(session, &parsed, wanted, &[], Keep::Nothing).map_err(|problem| failed(&problem))
        })?;
    }
    for module in &mut outcome.survey.modules {
        module.follows_gpu = path.starts_with(&context.out_dir);
        if !archs.follows_machine() {
            module.wanted.clone_from(&context.project.config.defaults.archs);
        }
    }
    outcome.survey.measured.insert(unit);
    Ok(outcome)
}
