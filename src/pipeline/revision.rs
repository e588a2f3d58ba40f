//! Plans an older revision with the flags of today's build.

use std::path::Path;

use nvocc_engine::files;
use nvocc_engine::plan::{Plan, Relocation, cuda_files};

use super::Part;
use super::build::some_of;
use crate::intercept::record::digest;
use crate::intercept::replay::Replay;
use crate::project::checkout::Checkout;

/// `None` for a part whose flags are not a build's.
pub fn in_checkout(today: &Part, checkout: &Checkout) -> Option<Part> {
    let (built, root) = (today.built.as_ref()?, &today.project.package.dir);
    let relocation = Relocation { from: checkout.repository.clone(), to: checkout.twin(&checkout.repository) };
    let is_generated = |path: &Path| built.out_dirs.iter().any(|dir| path.starts_with(dir));
    let is_same = |path: &Path| {
        let twin = checkout.twin(path);
        twin == path || is_generated(path) || digest(&twin) == digest(path)
    };
    let is_unchanged = |replay: &Replay| {
        let mut read = replay.members.iter().flat_map(|member| member.source().files_read(&member.call().cwd));
        replay.is_exact && read.all(|path| is_same(&path))
    };
    let mut part = Part { built: Some(built.clone()), ..Part::new(&today.project) };
    let is_a_builds = |plan: &&Plan| plan.units.iter().all(|unit| unit.embedded.is_none());
    for mut plan in today.plans.iter().filter(is_a_builds).cloned() {
        if !built.replay_of(&plan).is_some_and(is_unchanged) {
            plan.units.retain(|unit| {
                let source = files::normalize(&root.join(&unit.source));
                is_generated(&source) || checkout.twin(&source).exists()
            });
            plan.relocate(&relocation);
        }
        part.plans.push(plan);
    }

    let (name, old_root) = (|path: &Path| files::relative(path, root), checkout.twin(root));
    let old_sources = cuda_files(&old_root).into_iter().flat_map(|listing| listing.files);
    let deleted =
        old_sources.map(|path| files::relative(&path, &old_root)).filter(|source| !root.join(source).exists());
    let options = built.stored.iter().flat_map(|stored| &stored.record.call.options_files).map(|(path, _)| path);
    let scripts = built.scripts.iter().chain(options).filter(|path| Some(path.as_path()) != today.project.script());
    let changed = scripts.filter(|path| checkout.twin(path).exists() && !is_same(path)).map(|path| name(path));
    let gaps = [
        some_of(deleted.collect())
            .map(|names| format!("today's build has no flags for {names}, which only the older revision has")),
        some_of(changed.collect())
            .map(|names| format!("both sides have the flags of today's build, despite the changes to {names}")),
        some_of(built.unrecorded.iter().map(|path| built.name(&name(path), root)).collect())
            .map(|names| format!("both sides have today's {names}, which no recorded call made")),
    ];
    gaps.into_iter().for_each(|gap| part.survey.gap(gap));
    Some(part)
}
