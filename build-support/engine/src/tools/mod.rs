//! The thin layer that finds and runs programs and keeps their results.

pub mod cache;
pub mod process;
pub(crate) mod scratch;
pub(crate) mod slots;
pub mod toolkit;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::Builder;
use std::time::Duration;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Computes each key's value once, however many threads ask at the same time.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(lock(&self.0).entry(key).or_default());
        cell.get_or_init(compute).clone()
    }
}

/// Maps `items` on up to `threads` threads, starting them in order.
pub fn parallel_map<T: Sync, R: Send + Sync>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<OnceLock<R>> = items.iter().map(|_| OnceLock::new()).collect();
    let queue = Mutex::new(items.iter().zip(&results));
    let next = || lock(&queue).next();
    let drain = || {
        while let Some((item, result)) = next() {
            result.get_or_init(|| work(item));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // Where the system refuses a thread, the others take its share.
            let _ = Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Runs `work` on `thread`. If it has no result after `limit`, it is left running and `None` is returned.
pub(crate) fn finish_within<T: Send + 'static>(
    limit: Duration,
    thread: Builder,
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<Option<T>> {
    let (done, result) = mpsc::channel();
    thread.spawn(move || done.send(work()))?;
    Ok(result.recv_timeout(limit).ok())
}
