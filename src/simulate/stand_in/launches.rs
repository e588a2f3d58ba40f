//! Has each new kind of launch judged, and adds up those that run.
//!
//! The command hears of a new shape at once, so a program that crashes loses only counts.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use super::abi::Config;
use super::call::{Handle, Pointer, Words};
use super::client::{self, MAX_REMEMBERED, ask};
use super::protocol::{Allowance, Attempt, Question, Settings};
use super::status::{Result, Status};
use super::tally::{Key, Launch, Shape, Tally};
use super::work::Work;
use super::{contexts, lock, modules, parameters, streams, system};

const LARGE_CLUSTERS_MODE: u32 = 17;
const SHARED_MODE: u32 = 18;
// The values of `LARGE_CLUSTERS_MODE`.
const PORTABLE: u32 = 1;
const NON_PORTABLE: u32 = 2;

/// What a call asks for.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub kernel: Handle,
    pub launch: Launch,
    pub has_arguments: bool,
    pub through_runtime: bool,
    /// As with `<<<>>>`, the program learns of a refusal only if it asks.
    pub hides_status: bool,
    /// In place of the kernel's own settings.
    pub large_clusters: Option<bool>,
    pub shared_mode: Option<u8>,
}

/// A launch that starts.
#[derive(Clone, Copy)]
pub struct Accepted {
    kernel: usize,
    launch: Launch,
}

/// A thread's last launch, if it was refused.
#[derive(Clone, Copy)]
struct Refusal {
    is_noticed: bool,
    /// The count of released contexts then.
    releases: usize,
}

/// A kernel's number, its settings, the shape, and whether there are arguments.
type Kind = (usize, Settings, Shape, bool);

static ALLOWANCES: Mutex<BTreeMap<Kind, Allowance>> = Mutex::new(BTreeMap::new());
static TALLY: Mutex<Tally> = Mutex::new(Tally(BTreeMap::new()));

thread_local! {
    static REFUSAL: Cell<Option<Refusal>> = const { Cell::new(None) };
}

impl Request {
    pub fn new(kernel: Handle, launch: Launch, arguments: usize) -> Self {
        Self { kernel, launch, has_arguments: arguments != 0, ..Self::default() }
    }
}

/// With no attributes.
pub fn plain(grid: [u32; 3], block: [u32; 3], shared: u64) -> Launch {
    Launch { shape: Shape { block, ..Shape::default() }, grid, shared }
}

pub fn notice_refusal() {
    REFUSAL.set(REFUSAL.get().map(|refusal| Refusal { is_noticed: true, ..refusal }));
}

/// After a refusal, the command must hear whether the kernel is launched after all.
pub fn ask_anew() {
    lock(&ALLOWANCES).clear();
}

pub fn judge(request: &Request) -> Result<Accepted> {
    let Request { launch, has_arguments, through_runtime, .. } = *request;
    let releases = contexts::RELEASES.load(Relaxed);
    let is_retry = REFUSAL.take().is_some_and(|last| last.is_noticed && last.releases == releases);
    let mut kernel = match modules::configured(request.kernel) {
        Err(Status::INVALID_HANDLE) => None,
        found => Some(found?),
    };
    if let Some(settings) = kernel.as_mut().map(|kernel| &mut kernel.settings) {
        settings.large_clusters = request.large_clusters.unwrap_or(settings.large_clusters);
        settings.shared_mode = request.shared_mode.unwrap_or(settings.shared_mode);
    }
    let kind = kernel.map(|kernel| (kernel.number, kernel.settings, launch.shape, has_arguments));
    let known = kind.and_then(|kind| lock(&ALLOWANCES).get(&kind).copied());
    let allowance = match known {
        Some(known) if known.covers(&launch) && !is_retry => known,
        _ => {
            let thread = streams::own_stream().0;
            let attempt = Attempt { kernel, launch, has_arguments, through_runtime, thread, is_retry };
            let refusal = Refusal { is_noticed: !request.hides_status, releases };
            let allowance = ask(Question::Launch { attempt }).inspect_err(|_| REFUSAL.set(Some(refusal)))?;
            let mut allowances = lock(&ALLOWANCES);
            if allowances.len() == MAX_REMEMBERED {
                allowances.clear();
            }
            allowances.extend(kind.map(|kind| (kind, allowance)));
            allowance
        }
    };
    let kernel = kernel.ok_or(Status::INVALID_HANDLE)?.number;
    Ok(Accepted { kernel, launch: allowance.complete(&launch) })
}

pub fn submit(request: &Request, stream: Handle) -> Result {
    let accepted = judge(request).inspect_err(|_| streams::invalidate_capture(stream))?;
    streams::submit(stream, Work::Kernel { handle: request.kernel, accepted })
}

impl Accepted {
    pub fn launch(&self) -> Launch {
        self.launch
    }

    pub fn run(&self) -> Result {
        static AT_EXIT: Once = Once::new();
        let key = Key { kernel: self.kernel, gpu: 0, shape: self.launch.shape, error: 0 };
        let mut tally = lock(&TALLY);
        if !tally.add(key, &self.launch, 0) {
            return Ok(());
        }
        AT_EXIT.call_once(|| _ = system::atexit(send_counts));
        ask(Question::Ran { key, sums: tally.0[&key].clone() })
    }
}

extern "C" fn send_counts() {
    // A forked child has its parent's counts, and perhaps a lock that no thread will release.
    if client::check_started().is_ok() {
        let tally = lock(&TALLY);
        let _ = tally.0.iter().try_for_each(|(key, sums)| ask::<()>(Question::Ran { key: *key, sums: sums.clone() }));
    }
}

/// Without its kernel and arguments.
pub fn read<Size: Copy + Into<u64>>(config: Pointer<Config<Size>>) -> Result<Request> {
    let config = config.read()?;
    // SAFETY: the program vouches for its pointers.
    let (launch, attributes) = unsafe { (parameters::configured(&config), parameters::attributes(&config)) };
    let mut request = Request { launch, ..Request::default() };
    for attribute in attributes {
        match (attribute.id, attribute.value[0]) {
            (LARGE_CLUSTERS_MODE, mode @ (PORTABLE | NON_PORTABLE)) => {
                request.large_clusters = Some(mode == NON_PORTABLE)
            }
            (SHARED_MODE, mode @ 1..) => request.shared_mode = Some(mode as u8),
            _ => {}
        }
    }
    Ok(request)
}

/// `cuLaunchKernel`, or its cooperative twin, which has no `extra`.
pub fn in_driver(cooperative: bool, words: Words) -> Result {
    let [kernel, grid_x, grid_y, grid_z, x, y, z, shared, stream, arguments, extra] = words;
    let [grid, block] = [[grid_x, grid_y, grid_z], [x, y, z]].map(|sides| sides.map(|side| side as u32));
    let mut launch = plain(grid, block, (shared as u32).into());
    launch.shape.cooperative = cooperative;
    submit(&Request::new(Handle(kernel), launch, arguments | if cooperative { 0 } else { extra }), Handle(stream))
}

pub fn extended_in_driver(config: Pointer<Config<u32>>, kernel: Handle, arguments: usize, extra: usize) -> Result {
    let request = Request { kernel, has_arguments: arguments | extra != 0, ..read(config)? };
    submit(&request, Handle(config.read()?.stream as usize))
}

pub fn extended_in_runtime(config: Pointer<Config<u64>>, kernel: Handle, arguments: usize) -> Result {
    let request = Request { kernel, has_arguments: arguments != 0, through_runtime: true, ..read(config)? };
    submit(&request, Handle(config.read()?.stream as usize))
}
