//! Notices when a file that matters has other content, and cancels the compilers at once.
//!
//! Folders are watched and not files, since many editors save by renaming. An event only says that it is time to look.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use nvocc_core::Key;
use nvocc_engine::plan::may_hold_kernel_strings;
use nvocc_engine::{files, inventory, is_rust, lock, process};

use crate::{Error, Result, error};

/// A save is several events, and this much quiet ends it.
const SETTLE: Duration = Duration::from_millis(20);
/// Between looks under `--poll`, and the longest that a stream of events can put one off.
const POLL: Duration = Duration::from_millis(500);
/// A larger file is known by its size and time.
const MAX_HASHED_BYTES: u64 = 16 << 20;
/// Not logs and reports, which may be where our own output goes.
const BINARIES: [&str; 10] = ["ptx", "cubin", "fatbin", "o", "obj", "a", "lib", "so", "dll", "exe"];

/// What to notice.
#[derive(Clone, Default)]
pub struct Followed {
    /// They need not exist.
    pub files: BTreeSet<PathBuf>,
    pub trees: BTreeSet<Tree>,
}

/// A folder in which a new source matters, at any depth.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tree {
    pub root: PathBuf,
    pub with_binaries: bool,
}

impl Tree {
    fn takes(&self, path: &Path) -> bool {
        let is_binary = || files::has_any_extension(path, &BINARIES);
        let is_source = files::has_extension(path, "cu") || is_rust(path) && may_hold_kernel_strings(path);
        !files::is_hidden(path) && (is_source || self.with_binaries && is_binary())
    }
}

#[derive(Clone, Default, PartialEq)]
struct Version {
    stamp: String,
    /// `None` where there is no file.
    content: Option<Key>,
}

struct State {
    followed: Followed,
    versions: BTreeMap<PathBuf, Version>,
    /// `None` under `--poll`.
    watcher: Option<RecommendedWatcher>,
    cwd: PathBuf,
}

pub struct Saves {
    state: Mutex<State>,
    /// Of the followed files, so that a log that grows beside them wakes nothing.
    names: Arc<Mutex<HashSet<OsString>>>,
    /// The changed files that no check has taken up yet.
    pending: Mutex<Result<BTreeSet<PathBuf>>>,
    arrived: Condvar,
}

fn cannot_watch(cause: notify::Error) -> Error {
    error!("cannot watch for saves: {cause}; use --poll, or on Linux raise the fs.inotify limits with sysctl")
}

impl Saves {
    pub fn start(cwd: &Path, poll: bool) -> Result<Arc<Self>> {
        let (names, (sender, events)) = (Arc::default(), mpsc::sync_channel(1));
        let handler = on_event(Arc::clone(&names), sender.clone());
        let watcher = (!poll).then(|| notify::recommended_watcher(handler)).transpose().map_err(cannot_watch)?;
        let state = State { followed: Followed::default(), versions: BTreeMap::new(), watcher, cwd: cwd.to_owned() };
        let pending = Mutex::new(Ok(BTreeSet::new()));
        let saves = Arc::new(Self { state: Mutex::new(state), names, pending, arrived: Condvar::new() });
        let own = Arc::clone(&saves);
        let look = move || {
            // The channel must stay open without a watcher too.
            let _sender = sender;
            loop {
                wait_for_events(&events, poll);
                let mut state = lock(&own.state);
                own.announce(state.look(&own.names));
            }
        };
        std::thread::Builder::new()
            .spawn(look)
            .map_err(|cause| error!("cannot start a thread to watch with: {cause}"))?;
        Ok(saves)
    }

    /// Adds to what is followed. A file that is new here counts as saved if it changed after `since`, which is when the
    /// check that wants it began.
    pub fn follow(&self, more: &Followed, since: i128) {
        let mut state = lock(&self.state);
        let mut fresh = more.clone();
        fresh.trees.retain(|tree| !state.followed.trees.contains(tree));
        fresh.files.retain(|path| !state.followed.files.contains(path));
        state.followed.files.extend(fresh.files.iter().cloned());
        state.followed.trees.extend(fresh.trees.iter().cloned());
        let saved = state.watch(&fresh, &self.names).map(|mut paths| {
            paths.retain(|path| !state.versions.contains_key(path));
            state.versions.extend(paths.iter().map(|path| (path.clone(), Version::of(path))));
            paths
                .retain(|path| path.metadata().is_ok_and(|found| found.is_file() && files::changed_at(&found) > since));
            paths
        });
        self.announce(saved);
    }

    /// Forgets all else.
    pub fn keep_only(&self, followed: Followed) {
        lock(&self.state).followed = followed;
    }

    fn announce(&self, saved: Result<BTreeSet<PathBuf>>) {
        if saved.as_ref().is_ok_and(BTreeSet::is_empty) {
            return;
        }
        let mut pending = lock(&self.pending);
        match (&mut *pending, saved) {
            (Ok(known), Ok(saved)) => known.extend(saved),
            (Err(_), _) => {}
            (_, problem) => *pending = problem,
        }
        process::cancel();
        self.arrived.notify_all();
    }

    /// Sleeps until there are saved files, and lets compilers run again.
    pub fn wait(&self) -> Result<BTreeSet<PathBuf>> {
        let is_quiet = |pending: &mut Result<BTreeSet<PathBuf>>| pending.as_ref().is_ok_and(BTreeSet::is_empty);
        let mut pending =
            self.arrived.wait_while(lock(&self.pending), is_quiet).unwrap_or_else(PoisonError::into_inner);
        process::resume();
        std::mem::replace(&mut *pending, Ok(BTreeSet::new()))
    }
}

fn on_event(names: Arc<Mutex<HashSet<OsString>>>, wake: SyncSender<()>) -> impl Fn(notify::Result<Event>) {
    move |event| {
        let is_followed =
            |path: &PathBuf| is_rust(path) || path.file_name().is_some_and(|name| lock(&names).contains(name));
        let matters = event.map_or(true, |event| match event.kind {
            EventKind::Access(_) => false,
            EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)) => event.paths.iter().any(is_followed),
            _ => true,
        });
        if matters {
            // A full channel already holds a call to look.
            let _ = wake.try_send(());
        }
    }
}

fn wait_for_events(events: &Receiver<()>, poll: bool) {
    if poll {
        return std::thread::sleep(POLL);
    }
    let _ = events.recv();
    let first = Instant::now();
    while events.recv_timeout(SETTLE).is_ok() && first.elapsed() < POLL {}
}

impl Version {
    fn of(path: &Path) -> Self {
        let stamp = files::stamp(path);
        let content = match path.metadata() {
            Err(_) => None,
            Ok(found) if !found.is_file() => Some(Key::of(b"no plain file")),
            Ok(_) => Some(Key::of(&files::read(path, MAX_HASHED_BYTES).unwrap_or_else(|_| stamp.clone().into_bytes()))),
        };
        Self { stamp, content }
    }
}

impl State {
    /// The files whose content differs from the last look.
    fn look(&mut self, names: &Mutex<HashSet<OsString>>) -> Result<BTreeSet<PathBuf>> {
        // Folders come and go, and a watch goes with its folder.
        let paths = self.watch(&self.followed.clone(), names)?;
        let mut earlier = std::mem::take(&mut self.versions);
        let mut saved = BTreeSet::new();
        for path in paths {
            let old = earlier.remove(&path).unwrap_or_default();
            let new = if files::stamp(&path) == old.stamp { old.clone() } else { Version::of(&path) };
            if new.content != old.content {
                saved.insert(path.clone());
            }
            self.versions.insert(path, new);
        }
        earlier.retain(|path, old| old.content.is_some() && !path.exists());
        saved.extend(earlier.into_keys());
        Ok(saved)
    }

    /// Watches the folders of all that is `followed`, and returns its files.
    fn watch(&mut self, followed: &Followed, names: &Mutex<HashSet<OsString>>) -> Result<BTreeSet<PathBuf>> {
        let mut paths = followed.files.clone();
        let (mut done, mut failure) = (HashSet::new(), None);
        // A folder that is missing or closed to us is no failure: the one above it tells when that changes.
        let mut watch = |dir: &Path| {
            if let Some(watcher) = &mut self.watcher
                && done.insert(dir.to_owned())
                && let Err(cause) = watcher.watch(dir, RecursiveMode::NonRecursive)
                && matches!(cause.kind, notify::ErrorKind::MaxFilesWatch)
            {
                failure = Some(cannot_watch(cause));
            }
        };
        for tree in &followed.trees {
            folders_above(&tree.root, &self.cwd).chain([tree.root.as_path()]).for_each(&mut watch);
            // A folder is watched before it is listed, so that no new file falls between the two.
            let mut enter = |dir: &Path| inventory::foreign(dir).is_none().then(|| watch(dir)).is_some();
            paths.extend(files::walk(&tree.root, &mut enter).files.into_iter().filter(|path| tree.takes(path)));
        }
        for path in &paths {
            for spelling in [Some(path.clone()), path.canonicalize().ok()].into_iter().flatten() {
                lock(names).extend(spelling.file_name().map(OsString::from));
                folders_above(&spelling, &self.cwd).for_each(&mut watch);
            }
        }
        failure.map_or(Ok(paths), Err)
    }
}

/// Its own folder, and each above it in which a rename or a link could swap it. That stops short of the folders above
/// `cwd`, which are often busy, unless the way to the file is missing there.
fn folders_above<'a>(path: &'a Path, cwd: &'a Path) -> impl Iterator<Item = &'a Path> {
    let is_near = move |below: &&Path| {
        *below == path || !below.exists() || below.parent().is_some_and(|dir| dir == cwd || !cwd.starts_with(dir))
    };
    path.ancestors().take_while(is_near).filter_map(Path::parent)
}
