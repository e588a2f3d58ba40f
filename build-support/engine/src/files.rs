//! File access with errors that name the path, atomic writes and a walk that survives link loops.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use nvocc_core::{Error, Key, Result, bail, text};
use walkdir::WalkDir;

pub use nvocc_core::paths::{
    has_any_extension, has_extension, is_header, is_hidden, name, normalize, portable, relative,
};

/// The most that a config, manifest or deviceQuery output may hold.
pub const MAX_SETTINGS_BYTES: u64 = 4 << 20;
/// The most that a PTX module, cubin, baseline or saved report may hold.
pub const MAX_DATA_BYTES: u64 = 512 << 20;

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let failed = |cause| Error::io("read", path, &cause);
    let file = fs::File::open(path).map_err(failed)?;
    let stated = file.metadata().map_err(failed)?.len();
    read_stream(file, path, stated, limit)
}

/// `stated` is the size that `path` claims, which is 0 for a pipe.
pub fn read_stream(stream: impl Read, path: &Path, stated: u64, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if stated <= limit {
        bytes.reserve(stated as usize);
        stream.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| Error::io("read", path, &cause))?;
    }
    if stated.max(bytes.len() as u64) > limit {
        bail!("{} is larger than the limit of {} MiB for this kind of file", path.display(), limit >> 20);
    }
    Ok(bytes)
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    read(path, limit).map(|bytes| text::decode(&bytes))
}

/// For a search of source text, in which a file that cannot be read holds nothing.
pub fn text_or_empty(path: &Path) -> String {
    read_text(path, MAX_DATA_BYTES).unwrap_or_default()
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| Error::io("create", path, &cause))
}

/// Replaces a file in one step, and leaves an unchanged one alone so that nothing rebuilds.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let failed = |cause| Error::io("write", path, &cause);
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        // A device or pipe, such as /dev/stdout, cannot be replaced.
        return fs::write(path, content).map_err(failed);
    }
    let same_size = existing.as_ref().is_some_and(|found| found.len() == content.len() as u64);
    if same_size && fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    replace(&real(path), |file| {
        file.write_all(content)?;
        existing.map_or(Ok(()), |old| file.set_permissions(old.permissions()))
    })
    .map_err(failed)
}

/// Replaces a file with one that only its owner can read.
pub fn write_private(path: &Path, mut content: impl Read) -> Result<()> {
    let fill = |file: &mut fs::File| {
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        io::copy(&mut content, file).map(drop)
    };
    replace(path, fill).map_err(|cause| Error::io("write", path, &cause))
}

/// Fills a file beside `path` and renames it into place.
pub fn replace(path: &Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir)?;
    // Made as any other file is, so that the umask decides who can read it.
    let mut partial = tempfile::Builder::new().prefix(".nvocc-").make_in(dir, |path| fs::File::create_new(path))?;
    fill(partial.as_file_mut())?;
    partial.persist(path)?;
    Ok(())
}

/// The entries of a folder, sorted; none if it cannot be listed.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[derive(Default)]
pub struct Walk {
    /// Sorted.
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// Every file under `root`, in the folders that `enter` accepts. Each real folder is read once.
pub fn walk(root: &Path, enter: &mut dyn FnMut(&Path) -> bool) -> Walk {
    let mut walk = Walk::default();
    let mut seen = HashSet::new();
    // Links wait their turn, so that a folder is known by its own name where it has one.
    let mut tops = VecDeque::from([root.to_owned()]);
    while let Some(top) = tops.pop_front() {
        let real_top = real(&top);
        let mut entries = WalkDir::new(&top).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(problem) => {
                    let dir = problem.path().unwrap_or(&top).to_owned();
                    walk.unreadable.extend(problem.into_io_error().map(|cause| (dir, cause)));
                    continue;
                }
            };
            let (path, kind) = (entry.path(), entry.file_type());
            if entry.depth() == 0 || kind.is_dir() {
                let real = real_top.join(path.strip_prefix(&top).unwrap_or(path));
                if entry.depth() > 0 && !enter(path) || !seen.insert(real) {
                    entries.skip_current_dir();
                }
            } else if kind.is_symlink() && path.is_dir() {
                if enter(path) {
                    tops.push_back(entry.into_path());
                }
            } else if kind.is_file() || kind.is_symlink() && (path.is_file() || has_extension(path, "cu")) {
                // A broken link named like a source is kept, so that it fails aloud.
                walk.files.push(entry.into_path());
            }
        }
    }
    walk.files.sort();
    walk
}

/// `None` for anything but a regular file that can be read.
pub fn digest(path: &Path) -> Option<Key> {
    // /dev/stdout can lead to a regular file, which is not the caller's.
    if !path.is_file() || path.starts_with("/dev") && !path.starts_with("/dev/shm") {
        return None;
    }
    Key::of_stream(fs::File::open(path).ok()?).ok()
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// A file, or a folder with all that it holds. One that is gone already is no error.
pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", path, &cause)),
        _ => Ok(()),
    }
}

/// Keeps other runs from changing the files of a folder that this one reads and then writes, until it is dropped.
/// `None` where the system cannot lock a folder, or something holds it for longer than any run of ours.
pub fn lock_dir(dir: &Path) -> Option<fs::File> {
    let (handle, start) = (fs::File::open(dir).ok()?, Instant::now());
    loop {
        match handle.try_lock() {
            Ok(()) => return Some(handle),
            Err(fs::TryLockError::WouldBlock) if start.elapsed().as_secs() < 60 => {
                std::thread::sleep(Duration::from_millis(5))
            }
            Err(_) => return None,
        }
    }
}

pub fn absolute(path: &Path) -> PathBuf {
    normalize(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

/// Past all links; the path itself if it leads nowhere.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// What changes whenever a file does. On Unix, restoring size and mtime cannot hide an edit.
pub fn stamp(path: &Path) -> String {
    let Ok(found) = fs::metadata(path) else { return String::new() };
    #[cfg(unix)]
    let identity = std::os::unix::fs::MetadataExt::ino(&found);
    #[cfg(not(unix))]
    let identity = 0;
    format!("{} {identity} {}", found.len(), changed_at(&found))
}

/// In nanoseconds since 1970, as [`changed_at`] counts.
pub fn now() -> i128 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i128
}

/// `time` is as [`changed_at`] gives it.
pub fn has_changed_since(path: &Path, time: i128) -> bool {
    path.metadata().is_ok_and(|found| changed_at(&found) >= time)
}

/// When the file last changed, in nanoseconds since 1970.
pub fn changed_at(found: &fs::Metadata) -> i128 {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        i128::from(found.ctime()) * 1_000_000_000 + i128::from(found.ctime_nsec())
    }
    #[cfg(not(unix))]
    found.modified().map_or(0, |time| time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos() as i128)
}

/// Links `link` to `target`; where links need privileges, files are copied.
pub fn link(target: &Path, link: &Path) -> Result<()> {
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(target, link);
    #[cfg(not(unix))]
    let made = {
        let target = link.with_file_name(target);
        if target.is_dir() { std::os::windows::fs::symlink_dir(target, link) } else { fs::copy(target, link).map(drop) }
    };
    made.map_err(|cause| Error::io("create", link, &cause))
}
