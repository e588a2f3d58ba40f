//! Assembles what the records will need while the build still runs, so that little is left for its end.

use std::collections::HashSet;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use nvocc_engine::measure::Session;

use super::compiled::Kept;
use super::record::{Module, Record, Stored};
use super::store;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Runs `build`, with at most one ptxas beside it. That only fills the cache, so its errors can wait for the check.
pub fn during<T>(session: &Session, records: &Path, build: impl FnOnce() -> T) -> T {
    if session.cache.dir().is_none() {
        return build();
    }
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        drop(std::thread::Builder::new().spawn_scoped(scope, move || follow(session, records, &ended)));
        build()
    })
}

/// `ended` carries nothing, and closes when the build ends.
fn follow(session: &Session, records: &Path, ended: &Receiver<()>) {
    let mut seen = HashSet::new();
    while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
        for dir in store::unsettled(records).into_iter().filter(|dir| seen.insert(dir.clone())) {
            let Ok(Some(record @ Record { has_files: true, .. })) = store::read(&dir) else { continue };
            let stored = Stored { dir, record };
            for source in &stored.record.sources {
                for module in source.modules.iter().filter(|module| lacks_figures(module)) {
                    if ended.try_recv() == Err(TryRecvError::Disconnected) {
                        return;
                    }
                    drop(Kept { session, stored: &stored, source }.compiled(module, &|_| true));
                }
            }
        }
    }
}

fn lacks_figures(module: &Module) -> bool {
    module.assemblies.iter().any(|run| run.log.as_deref().is_none_or(|log| !log.contains("ptxas info")))
}
