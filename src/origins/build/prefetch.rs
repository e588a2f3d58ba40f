//! Assembles what the records will need while the build still runs, so that little is left for its end.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use nvocc_core::Origin;
use nvocc_engine::plan::kept::Module;
use nvocc_engine::{Planned, Project, Request, Session};

use super::BuildCall;
use super::replay::{Replayer, Trust};
use crate::builds::entry::Entry;
use crate::intercept::log::Log;
use crate::origins::compile::Terms;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Runs `build`, with one call's assemblies at a time beside it. That only fills the cache, so errors wait for the check.
pub fn during<T>(session: &Session, project: &Project, log: &Log, build: impl FnOnce() -> T) -> T {
    if session.cache.dir().is_none() {
        return build();
    }
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        drop(std::thread::Builder::new().spawn_scoped(scope, move || follow(session, project, log, &ended)));
        build()
    })
}

/// `ended` carries nothing, and closes when the build ends.
fn follow(session: &Session, project: &Project, log: &Log, ended: &Receiver<()>) {
    let replayer =
        Replayer { terms: Terms { skips_launches: true, ..Terms::default() }, trust: Trust::AsBuilt, gpus: &[] };
    let mut seen = HashSet::new();
    while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        for logged in log.new_ids().into_iter().filter(|id| seen.insert(id.clone())).filter_map(|id| log.get(&id)) {
            if ended.try_recv() == Err(TryRecvError::Disconnected) {
                return;
            }
            let mut modules = logged.call.sources.iter().flat_map(|source| &source.modules);
            if !logged.call.has_files || !modules.any(lacks_figures) {
                continue;
            }
            let entry = Entry::all_of(std::slice::from_ref(&logged), project.root(), None).remove(0);
            let calls = [BuildCall::new(entry, logged)];
            for replay in replayer.plan(&calls, &mut Planned::new(project, Origin::Build)).list {
                session.measure(&[Request::figures(&replay.plan)], &|_| {});
            }
        }
    }
}

fn lacks_figures(module: &Module) -> bool {
    module.assemblies.iter().any(|run| run.log.as_deref().is_none_or(|log| !log.contains("ptxas info")))
}
