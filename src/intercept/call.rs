//! What the shim saw of one output of one call of nvcc. It is written once, and never edited.

use std::path::{Path, PathBuf};

use nvocc_core::{Arch, Key, text};
use nvocc_engine::plan::kept::{Assembly, HostFiles, Module};
use nvocc_engine::{Fingerprint, files};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub invocation: Invocation,
    /// The options files of nvcc and of its tools.
    pub options_files: Fingerprint,
    pub output: PathBuf,
    /// The output's size and digest; `None` for a stream or a device.
    pub content: Option<(u64, Key)>,
    pub toolkit: Option<String>,
    pub sources: Vec<Source>,
    pub links: Vec<Assembly>,
    /// The digest of each object that the device link was given, alone or in an archive.
    pub link_inputs: Vec<Key>,
    /// Its folder has the files that its modules and links name. Otherwise only another compile gives the figures.
    pub has_files: bool,
    /// Why the call could not be recorded, though it succeeded.
    pub problem: Option<String>,
}

/// How nvcc was called, and by whom: all that decides its output, but for the files that it reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub cwd: PathBuf,
    pub arguments: Vec<String>,
    /// From nvcc's variables: before the arguments, and after them.
    pub added: [Vec<String>; 2],
    /// All of those, with the content of options files in place.
    pub inlined: Vec<String>,
    /// Flags that stand for `CPATH` and the like.
    pub implied: Vec<String>,
    /// `NVCC_CCBIN`
    pub host_compiler: Option<String>,
    /// A digest of the other variables and the programs that nvcc depends on.
    pub tools: Option<Key>,
    /// The real nvcc's stamp.
    pub nvcc: String,
    /// What `-arch=native` was taken for; empty where the call has none, or the machine answered.
    pub native: Vec<Arch>,
    pub out_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub is_relocatable: bool,
    pub is_optix: bool,
    pub has_host_code: bool,
    /// As in [`nvocc_engine::Reads`].
    pub may_adapt: bool,
    /// The files that it read or looked for, relative to the call's folder.
    pub inputs: Fingerprint,
    /// The digest of its object.
    pub object: Option<Key>,
    pub modules: Vec<Module>,
    /// `None` where it launches nothing.
    pub host_files: Option<HostFiles>,
}

impl Source {
    pub fn is_ptx(&self) -> bool {
        files::has_extension(&self.path, "ptx")
    }
}

/// A file's size and digest.
pub fn content(path: &Path) -> Option<(u64, Key)> {
    Some((path.metadata().ok()?.len(), files::digest(path)?))
}

/// Unlike the cache's stamps, it survives a hard link or a change of mode.
pub fn stamp(path: &Path) -> String {
    std::fs::metadata(path).map(|found| format!("{} {:?}", found.len(), found.modified().ok())).unwrap_or_default()
}

/// The name and digest of each member; none for a file that is no archive.
pub fn archive_members(path: &Path) -> Vec<(String, Key)> {
    let mut members = Vec::new();
    let file = path.is_file().then(|| std::fs::File::open(path).ok()).flatten();
    // SAFETY: the map is only read. If another program truncates the file meanwhile, we die rather than misreport.
    let Some(bytes) = file.and_then(|file| unsafe { memmap2::Mmap::map(&file) }.ok()) else { return members };
    let Ok(archive) = object::read::archive::ArchiveFile::parse(&*bytes) else { return members };
    for member in archive.members().map_while(Result::ok) {
        let name = text::lossy(member.name());
        let digest = if member.is_thin() {
            files::digest(&path.with_file_name("").join(&name))
        } else {
            member.data(&*bytes).ok().map(Key::of)
        };
        members.extend(digest.map(|digest| (name, digest)));
    }
    members
}
