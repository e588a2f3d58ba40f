//! Decides which compiler runs next: the longest first, within the job limit and the memory.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::lock;

/// What one compiler is assumed to need. The reference workload's largest takes under half of it.
const BYTES_PER_JOB: u64 = 1 << 30;

#[derive(Default)]
struct State {
    /// Priorities, with a ticket that counts down so that the earlier of two equals goes first.
    waiting: Vec<(u64, u64)>,
    tickets: u64,
    running: usize,
    /// Borrowed from cargo. The first job runs on the token that we were started with.
    tokens: Vec<jobserver::Acquired>,
    requested: usize,
}

pub struct Slots {
    limit: usize,
    shared: Arc<(Mutex<State>, Condvar)>,
    jobserver: Option<jobserver::HelperThread>,
}

impl Slots {
    /// Runs `jobs` at once. Without it, as many as the jobserver, the cores and the memory allow.
    pub fn new(jobs: Option<usize>) -> Self {
        let shared = Arc::new((Mutex::new(State::default()), Condvar::new()));
        // SAFETY: the descriptors named in the environment are checked to be pipes, and we close none.
        let client = if jobs.is_none() { unsafe { jobserver::Client::from_env_ext(true) }.client.ok() } else { None };
        let receiver = Arc::clone(&shared);
        let on_token = move |token: std::io::Result<jobserver::Acquired>| {
            let mut state = lock(&receiver.0);
            state.requested -= 1;
            state.tokens.extend(token);
            state.return_spare_tokens();
            receiver.1.notify_all();
        };
        let jobserver = client.and_then(|client| client.into_helper_thread(on_token).ok());
        let by_memory = || available_memory().map_or(usize::MAX, |bytes| (bytes / BYTES_PER_JOB) as usize);
        let cores = || {
            crate::env::unwatched("NUM_JOBS")
                .and_then(|jobs| jobs.parse().ok())
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
        };

        let limit = jobs.unwrap_or_else(|| cores().min(by_memory())).max(1);
        Self { limit, shared, jobserver }
    }

    /// More threads than slots, so that the queue can put the longest job first.
    pub fn threads(&self) -> usize {
        (self.limit * 4).max(48)
    }

    /// The slots that no job holds or waits for. A jobserver may still refuse them.
    pub fn idle(&self) -> usize {
        let state = lock(&self.shared.0);
        self.limit.saturating_sub(state.running + state.waiting.len())
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// A place in the queue, which holds no slot until it is asked to.
    pub fn turn(&self) -> Turn<'_> {
        Turn { slots: self, holding: false }
    }

    fn has_room(&self, state: &State) -> bool {
        state.running < self.limit && (self.jobserver.is_none() || state.running <= state.tokens.len())
    }
}

impl State {
    fn return_spare_tokens(&mut self) {
        self.tokens.truncate((self.running + self.waiting.len()).saturating_sub(1));
    }
}

pub struct Turn<'a> {
    slots: &'a Slots,
    holding: bool,
}

impl Turn<'_> {
    /// Gives up any slot and queues in one step, so that a long job's next stage can keep its place.
    pub fn wait(&mut self, priority: u64) {
        let (mutex, changed) = &*self.slots.shared;
        let mut state: MutexGuard<'_, State> = lock(mutex);
        state.running -= usize::from(self.holding);
        state.tickets += 1;
        let ticket = (priority, u64::MAX - state.tickets);
        state.waiting.push(ticket);
        changed.notify_all();
        while state.waiting.iter().max() != Some(&ticket) || !self.slots.has_room(&state) {
            if let Some(jobserver) = &self.slots.jobserver {
                let wanted = (state.running + state.waiting.len()).min(self.slots.limit) - 1;
                while state.tokens.len() + state.requested < wanted {
                    state.requested += 1;
                    jobserver.request_token();
                }
            }
            state = changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state.waiting.retain(|other| *other != ticket);
        state.running += 1;
        self.holding = true;
        changed.notify_all();
    }

    pub fn release(&mut self) {
        if std::mem::take(&mut self.holding) {
            let mut state = lock(&self.slots.shared.0);
            state.running -= 1;
            state.return_spare_tokens();
            self.slots.shared.1.notify_all();
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

fn number_after(path: &str, label: &str) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

/// Free memory, or the container's limit where that is lower. Linux only.
fn available_memory() -> Option<u64> {
    let free = number_after("/proc/meminfo", "MemAvailable:")? << 10;
    let container = number_after("/sys/fs/cgroup/memory.max", "");
    Some(free.min(container.unwrap_or(u64::MAX)))
}
