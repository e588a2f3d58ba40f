//! A content-addressed store. Entries are written whole or not at all, and a damaged one is a miss.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use nvocc_core::{Error, Key, Result, error, text};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{env, files};

const DEFAULT_CAP: u64 = 5 << 30;
/// How stale an entry's time of last use may grow before a hit refreshes it.
const TOUCH_AFTER: Duration = Duration::from_secs(3600);

/// The folder for the cache and for installed toolkits.
pub fn home() -> Option<PathBuf> {
    let base = || {
        env::path("XDG_CACHE_HOME")
            .or_else(|| env::path("LOCALAPPDATA"))
            .or_else(|| Some(env::path("HOME")?.join(".cache")))
    };
    env::path("NVOCC_CACHE_DIR").or_else(|| Some(base()?.join("nvocc"))).map(|dir| files::absolute(&dir))
}

#[derive(Debug, Default)]
pub struct Cache {
    dir: Option<PathBuf>,
    cap: u64,
    grew: AtomicBool,
    write_error: OnceLock<Error>,
}

impl Cache {
    pub fn open(enabled: bool) -> Result<Self> {
        let cap = env::unwatched("NVOCC_CACHE_SIZE").map(|size| text::parse_bytes(&size)).transpose();
        let enabled = enabled && env::unwatched("NVOCC_NO_CACHE").is_none_or(|value| value == "0");
        Ok(Self {
            dir: if enabled { home().map(|home| home.join("entries")) } else { None },
            cap: cap.map_err(|problem| error!("NVOCC_CACHE_SIZE: {problem}"))?.unwrap_or(DEFAULT_CAP),
            ..Self::default()
        })
    }

    pub fn dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    fn path(&self, key: Key) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(key.hex()))
    }

    pub(crate) fn get_bytes(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.path(key)?;
        let mut content = files::read(&path, files::MAX_DATA_BYTES).ok()?;
        let checksum = content.split_off(content.len().checked_sub(16)?);
        if fs::metadata(&path).ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > TOUCH_AFTER) {
            drop(fs::File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now())));
        }
        (checksum == key.and(Key::of(&content)).bytes()).then_some(content)
    }

    pub(crate) fn put_bytes(&self, key: Key, content: &[u8]) {
        let Some(path) = self.path(key) else { return };
        let checksum = key.and(Key::of(content)).bytes();
        match files::replace(&path, |file| file.write_all(content).and_then(|()| file.write_all(&checksum))) {
            Ok(()) => self.grew.store(true, Ordering::Relaxed),
            Err(cause) => {
                drop(self.write_error.set(Error::io("write to the cache in", path.parent().unwrap_or(&path), &cause)))
            }
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        serde_json::from_slice(&self.get_bytes(key)?).ok()
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        if let (Some(_), Ok(content)) = (&self.dir, serde_json::to_vec(value)) {
            self.put_bytes(key, &content);
        }
    }

    /// A failure to make it is not kept.
    pub fn get_or_make<T>(&self, key: Key, make: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        match self.get(key) {
            Some(found) => Ok(found),
            None => make().inspect(|made| self.put(key, made)),
        }
    }

    /// Time of last use, size and path of every entry.
    pub fn entries(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let entry = |path: PathBuf| {
            fs::metadata(&path).ok().and_then(|found| Some((found.modified().ok()?, found.len(), path)))
        };
        // Another run may be writing a hidden one.
        let is_in_use = |(time, _, path): &(SystemTime, u64, PathBuf)| {
            files::is_hidden(path) && time.elapsed().is_ok_and(|age| age < TOUCH_AFTER)
        };
        let paths = self.dir.iter().flat_map(|dir| files::children(dir));
        paths.filter_map(entry).filter(|entry| !is_in_use(entry)).collect()
    }

    /// Evicts the least recently used entries down to the cap, and says if the cache could not be written.
    ///
    /// That is an error for a folder that the user chose. The default folder is often read-only in a
    /// sandboxed build, so there it is only a note.
    pub fn close(&self) -> Result<Option<String>> {
        if self.grew.swap(false, Ordering::Relaxed) {
            let mut entries = self.entries();
            entries.sort();
            let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
            for (_, size, path) in entries {
                if total <= self.cap {
                    break;
                }
                drop(fs::remove_file(path));
                total -= size;
            }
        }
        let Some(cause) = self.write_error.get() else { return Ok(None) };
        let problem = format!(
            "{cause}; set NVOCC_CACHE_DIR to a folder that can be written, or use --no-cache or NVOCC_NO_CACHE=1"
        );
        if env::path("NVOCC_CACHE_DIR").is_some() { Err(Error::new(problem)) } else { Ok(Some(problem)) }
    }
}
