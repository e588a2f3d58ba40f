//! One output of one nvcc call. Each record is a folder with this description and the kept files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use nvocc_core::key::Key;
use nvocc_core::model::Arch;
use nvocc_engine::files;
use nvocc_engine::measure::{Reads, Seen};
use nvocc_engine::parse::preprocessed::Location;
use nvocc_engine::sites::HostCode;
use serde::{Deserialize, Serialize};

pub const FILE_NAME: &str = "record.json";
/// A record in any other form is forgotten, and its build runs again.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub call: Call,
    pub output: Output,
    pub toolkit: Option<String>,
    pub sources: Vec<Source>,
    pub links: Vec<Run>,
    /// The digest of each object that the device link was given, alone or in an archive.
    pub link_inputs: Vec<Key>,
    /// The folder has the files that its modules and runs name. Otherwise only another compile gives the figures.
    pub has_files: bool,
    /// Why the call could not be recorded, though it succeeded.
    pub problem: Option<String>,
    /// The call was needless: its output was newer than all that it read.
    pub was_up_to_date: bool,
    /// A later run of its script compiled everything anew, and not this.
    pub is_dropped: bool,
    /// The output or source by which make or Ninja knew it, when it was new.
    pub known_as: Option<PathBuf>,
}

/// How nvcc was called, and by whom.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub cwd: PathBuf,
    pub arguments: Vec<String>,
    /// From nvcc's variables: before the arguments, and after them.
    pub added: [Vec<String>; 2],
    /// All of those, with the content of options files in place.
    pub inlined: Vec<String>,
    /// In place of the host compiler's search paths.
    #[serde(default)]
    pub implied: Vec<String>,
    /// `NVCC_CCBIN`
    #[serde(default)]
    pub host_compiler: Option<String>,
    /// Those of nvcc and of its tools, with their digests.
    pub options_files: Vec<(PathBuf, Key)>,
    /// The real nvcc's size and time.
    pub nvcc: String,
    pub out_dir: Option<PathBuf>,
    pub package_dir: Option<PathBuf>,
    /// Tells the runs of a build script apart.
    pub script_run: String,
    /// A digest of the command that `build` ran.
    pub command: String,
    /// Make or Ninja ran it, and they skip what is up to date.
    pub is_incremental: bool,
    /// What stood in for this machine's GPUs.
    pub supplied: Vec<Arch>,
    pub is_native: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Output {
    pub path: PathBuf,
    pub stamp: String,
    /// `None` for a stream or a device.
    pub digest: Option<Key>,
    /// The build itself moved, changed or deleted it, so its state says nothing of the record's age.
    pub was_temporary: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub was_temporary: bool,
    /// The build changed or deleted what the compile read, so no other compile can stand for it.
    pub is_unrepeatable: bool,
    pub is_relocatable: bool,
    pub is_optix: bool,
    pub reads: Reads,
    /// What it read in `OUT_DIR` and the build script had copied there. These are not in `reads`.
    pub copies: BTreeMap<PathBuf, Original>,
    /// The digest of its object, and then those of the objects that this one replaced.
    pub objects: Vec<Key>,
    pub modules: Vec<Module>,
    pub has_host_code: bool,
    /// `None` where launches were not looked for.
    pub launches: Option<HostCode>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Original {
    pub path: PathBuf,
    pub digest: Key,
}

/// One source on one virtual architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    pub arch: Arch,
    pub ptx: String,
    pub ships_ptx: bool,
    /// `ptx` may then hold no PTX.
    pub for_optimized_link: bool,
    /// By symbol or, where nvcc keeps no listing, by identifier.
    pub locations: BTreeMap<String, Location>,
    pub assemblies: Vec<Run>,
}

/// One run of ptxas or nvlink.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub arch: Arch,
    pub options: Vec<String>,
    /// `None` where it cannot be told from another run's.
    pub log: Option<String>,
    pub cubin: String,
}

/// A record, and the folder of its kept files.
#[derive(Debug)]
pub struct Stored {
    pub dir: PathBuf,
    pub record: Record,
}

/// What has become of an output since its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Intact,
    Temporary,
    Rebuilt,
    Gone,
}

impl Record {
    /// The same for the calls that write to one file, or send the same sources to a stream.
    pub fn slot(&self) -> String {
        let key = Key::of(self.output.path.as_os_str().as_encoded_bytes());
        if self.output.digest.is_none() { self.with_sources(key) } else { key }.hex()
    }

    /// Its slot, and more where the build may send other sources through the same temporary file.
    pub fn key(&self) -> String {
        let sources = self.output.was_temporary.then(|| self.with_sources(Key::new("sources")).hex());
        self.slot() + &sources.unwrap_or_default()
    }

    fn with_sources(&self, key: Key) -> Key {
        key.with_all(self.sources.iter().map(|source| source.path.as_os_str().as_encoded_bytes()))
    }

    pub fn has_the_sources_of(&self, other: &Self) -> bool {
        self.sources.iter().map(|source| &source.path).eq(other.sources.iter().map(|source| &source.path))
    }

    /// CMake and Ninja compile again when the flags change, and make by itself does not.
    pub fn is_from_plain_make(&self) -> bool {
        let is_cmakes = self.output.path.iter().any(|part| part == "CMakeFiles");
        self.call.is_incremental && !is_cmakes && !self.call.cwd.join("build.ninja").exists()
    }

    pub fn has_its_sources(&self) -> bool {
        self.sources.iter().all(|source| source.was_temporary || source.original().exists())
    }
}

impl Call {
    pub fn changed_options_file(&self) -> Option<&Path> {
        let mut files = self.options_files.iter();
        files.find(|(path, known)| digest(path) != Some(*known)).map(|(path, _)| path.as_path())
    }
}

impl Output {
    pub fn of(path: PathBuf) -> Self {
        Self { stamp: stamp(&path), digest: digest(&path), was_temporary: false, path }
    }

    pub fn fate(&self) -> Fate {
        if self.was_temporary || self.digest.is_none() {
            Fate::Temporary
        } else if !self.path.exists() {
            Fate::Gone
        } else if stamp(&self.path) == self.stamp || digest(&self.path) == self.digest {
            Fate::Intact
        } else {
            Fate::Rebuilt
        }
    }
}

impl Source {
    /// The file that the user edits.
    pub fn original(&self) -> &Path {
        self.original_of(&self.path)
    }

    pub fn original_of<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.copies.get(path).map_or(path, |original| &original.path)
    }

    pub fn is_ptx(&self) -> bool {
        files::has_extension(&self.path, "ptx")
    }

    /// The first file that is no longer as the compile read it.
    pub fn first_change(&self, cwd: &Path, seen: &Seen) -> Option<PathBuf> {
        let edited = self.copies.values().find(|original| seen.hash(original.path.clone()) != Some(original.digest));
        let read = || self.reads.first_change(cwd, seen).map(|name| files::normalize(&cwd.join(name)));
        edited.map(|original| original.path.clone()).or_else(read)
    }

    /// Every file that it read, with originals in place of their copies.
    pub fn files_read(&self, cwd: &Path) -> Vec<PathBuf> {
        let read = self.reads.files.iter().map(|(name, _)| files::normalize(&cwd.join(name)));
        read.chain(self.copies.values().map(|original| original.path.clone())).collect()
    }
}

/// Unlike the cache's stamps, it survives a hard link or a change of mode.
pub fn stamp(path: &Path) -> String {
    std::fs::metadata(path).map(|found| format!("{} {:?}", found.len(), found.modified().ok())).unwrap_or_default()
}

pub fn modified(path: &Path) -> Option<std::time::SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Only of a regular file.
pub fn digest(path: &Path) -> Option<Key> {
    Some(Key::of(&mapped(path)?))
}

/// The name and digest of each member; none for a file that is no archive.
pub fn archive_members(path: &Path) -> Vec<(String, Key)> {
    let mut members = Vec::new();
    let Some(bytes) = mapped(path) else { return members };
    let Ok(archive) = object::read::archive::ArchiveFile::parse(&*bytes) else { return members };
    for member in archive.members().map_while(Result::ok) {
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let own = if member.is_thin() {
            digest(&path.with_file_name("").join(&name))
        } else {
            member.data(&*bytes).ok().map(Key::of)
        };
        members.extend(own.map(|own| (name, own)));
    }
    members
}

fn mapped(path: &Path) -> Option<memmap2::Mmap> {
    // /dev/stdout can lead to a regular file, which is not the call's own.
    if !path.is_file() || path.starts_with("/dev") && !path.starts_with("/dev/shm") {
        return None;
    }
    // SAFETY: the map is only read. If another program truncates the file meanwhile, we die rather than misreport.
    unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()
}

/// Cargo writes this file each time that it starts the script.
pub fn script_run(out_dir: &Path) -> String {
    stamp(&out_dir.with_file_name("invoked.timestamp"))
}
