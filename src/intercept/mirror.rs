//! A copy of the toolkit, made of links, in which we stand in for nvcc.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use nvocc_engine::tools::toolkit::{HOME_VARIABLES, Toolkit, executable};
use nvocc_engine::{env, files};

use super::last_build::RECORDS;
use super::shim::{Run, SETTINGS_NAME, Shim};
use super::{stand_in, store};
use crate::{Error, Result, bail, error};

pub struct Mirror {
    root: PathBuf,
    pub records: PathBuf,
    stands_in: bool,
    /// One watched build at a time may use a folder.
    _lock: std::fs::File,
}

/// Beside `bin`: the programs that answer for the GPU.
const STAND_INS: &str = "stand-ins";

impl Mirror {
    /// Builders find headers and libraries from nvcc's path, so those are linked in too.
    pub fn prepare(dir: &Path, toolkit: &Toolkit, run: Run) -> Result<Self> {
        let real = real_nvcc(toolkit)?;
        let own = std::env::current_exe().map_err(|cause| error!("cannot find the cargo-nvocc program: {cause}"))?;
        files::create_dir(dir)?;
        let lock = std::fs::File::create(dir.join("lock")).and_then(|file| file.lock().map(|()| file));
        let mirror = Self {
            root: dir.join("toolkit"),
            records: dir.join(RECORDS),
            stands_in: !run.supplied.is_empty(),
            _lock: lock.map_err(|cause| Error::io("lock", dir, &cause))?,
        };
        let identity = [&real, &own].map(|path| super::record::stamp(path));
        let shim = Shim { nvcc: real, records: mirror.records.clone(), identity, run };
        let settings = ["bin", STAND_INS].map(|folder| mirror.root.join(folder).join(SETTINGS_NAME));
        let earlier: Option<Shim> =
            std::fs::read(&settings[0]).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let setting = |shim: &Shim| (shim.nvcc.clone(), shim.identity[0].clone(), shim.records.clone());
        if earlier.as_ref().is_some_and(|earlier| setting(earlier) != setting(&shim)) && dir.join("target").exists() {
            // Cargo would keep what was made with the old toolkit, or is recorded under the folder's old path.
            store::remove(&dir.join("target"))?;
            store::remove(&mirror.records)?;
        }
        if earlier.is_none_or(|earlier| setting(&earlier) != setting(&shim) || earlier.identity != shim.identity) {
            mirror.copy_program(&own)?;
        }
        mirror.link_toolkit(&shim.nvcc)?;
        files::create_dir(&mirror.records)?;
        files::write(&mirror.records.join(stand_in::HEADER_NAME), stand_in::header(&shim.run.supplied).as_bytes())?;
        let json = crate::render::json(&shim)?;
        settings.iter().try_for_each(|path| files::write(path, json.as_bytes()))?;
        Ok(mirror)
    }

    /// A copy, because builders resolve links.
    fn copy_program(&self, own: &Path) -> Result<()> {
        store::remove(&self.root)?;
        ["bin", STAND_INS].iter().try_for_each(|folder| files::create_dir(&self.root.join(folder)))?;
        std::fs::copy(own, self.nvcc()).map_err(|cause| Error::io("create", &self.nvcc(), &cause))?;
        let stand_ins = stand_in::PROGRAMS.map(|name| self.root.join(STAND_INS).join(executable(name)));
        for path in stand_ins {
            let linked = std::fs::hard_link(self.nvcc(), &path).or_else(|_| std::fs::copy(own, &path).map(drop));
            linked.map_err(|cause| Error::io("create", &path, &cause))?;
        }
        Ok(())
    }

    /// Adds only what is missing, since a toolkit can gain parts.
    fn link_toolkit(&self, nvcc: &Path) -> Result<()> {
        let bin = nvcc.parent().unwrap_or(nvcc);
        let top = bin.parent().unwrap_or(bin);
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_cuda_tool = |name: &str| {
            ["nv", "cu", "__nv", "ptxas", "fatbinary", "bin2c", "crt"].iter().any(|lead| name.starts_with(lead))
        };
        let mut links: BTreeMap<String, PathBuf> = BTreeMap::new();
        for path in files::children(bin).into_iter().filter(|path| is_cuda_tool(&name(path))) {
            links.insert(format!("bin/{}", name(&path)), path);
        }
        links.extend(files::children(top).into_iter().filter(|path| path != bin).map(|path| (name(&path), path)));
        // Conda keeps headers and libraries under `targets`, and wheels have no `lib64`.
        let holds_headers = |dir: &PathBuf| dir.join("include/cuda.h").exists();
        if let Some(home) =
            std::iter::once(top.to_owned()).chain(files::children(&top.join("targets"))).find(holds_headers)
        {
            links.insert("include".to_owned(), home.join("include"));
            let libraries = ["lib64", "lib"].iter().map(|dir| home.join(dir)).find(|dir| dir.exists());
            links.extend(libraries.map(|dir| ("lib64".to_owned(), dir)));
        }
        for (name, target) in links {
            let link = self.root.join(name);
            if link.symlink_metadata().is_err() {
                files::link(&target, &link)?;
            }
        }
        Ok(())
    }

    fn nvcc(&self) -> PathBuf {
        self.root.join("bin").join(executable("nvcc"))
    }

    /// Sets every variable that builders find nvcc and its libraries by.
    pub fn put_in_front(&self, command: &mut Command) -> Result<()> {
        let inherited = |name| env::path(name).map(|list| std::env::split_paths(&list).collect()).unwrap_or_default();
        let join = |lists: [Vec<PathBuf>; 2]| {
            std::env::join_paths(lists.concat())
                .map_err(|problem| error!("cannot put {} in a list of folders: {problem}", self.root.display()))
        };
        let programs = self.stands_in.then_some(STAND_INS).into_iter().chain(["bin"]).map(|dir| self.root.join(dir));
        command.env("PATH", join([programs.collect(), inherited("PATH")])?);
        let libraries = ["lib64", "lib64/stubs"].map(|dir| self.root.join(dir));
        command.env("LIBRARY_PATH", join([inherited("LIBRARY_PATH"), libraries.into()])?);
        command.env("CUDA_LIBRARY_PATH", join([vec![self.root.clone()], inherited("CUDA_LIBRARY_PATH")])?);
        command.env("NVCC", self.nvcc()).env("CUDACXX", self.nvcc());
        command.envs(
            HOME_VARIABLES.iter().chain(&["CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_ROOT"]).map(|name| (name, &self.root)),
        );
        Ok(())
    }
}

pub fn real_nvcc(toolkit: &Toolkit) -> Result<PathBuf> {
    let real = std::fs::canonicalize(&toolkit.nvcc).map_err(|cause| Error::io("find", &toolkit.nvcc, &cause))?;
    if real.with_file_name(SETTINGS_NAME).exists() {
        bail!("{} is the recording nvcc of another `cargo nvocc build`; run this outside that build", real.display());
    }
    // A compiler cache poses as nvcc through a link, and needs to be called by that name.
    Ok(if real.file_stem() == toolkit.nvcc.file_stem() && !cfg!(windows) { real } else { toolkit.nvcc.clone() })
}
