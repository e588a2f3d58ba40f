//! Finds NVRTC's shared library, loads it, and calls it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::Duration;

use nvocc_core::{Result, bail, error, text};

use crate::files;
use crate::tools::finish_within;
use crate::tools::toolkit::{Toolkit, installed_dir};

/// The compiler recurses as deeply as the source nests.
const STACK_BYTES: usize = 256 << 20;

type Handle = *mut c_void;
type Text = *const c_char;

#[derive(Clone)]
pub struct Library {
    pub path: PathBuf,
    /// NVRTC asks for this by its bare name, which the loader knows only once it is loaded.
    builtins: Option<PathBuf>,
}

pub struct Program {
    pub source: String,
    /// Quoted includes are looked for beside it.
    pub path: String,
    pub options: Vec<String>,
    pub name_expressions: Vec<String>,
}

pub struct Compiled {
    pub ptx: Vec<u8>,
    pub log: String,
}

impl Library {
    /// The toolkit's own, or else one from `toolkit install`: of the same `version` if there is one.
    pub fn find(toolkit: &Toolkit, top: Option<&Path>, version: &str) -> Result<Self> {
        let nvcc = toolkit.nvcc.canonicalize().unwrap_or_else(|_| toolkit.nvcc.clone());
        let own = top.into_iter().chain(nvcc.ancestors().nth(2)).map(Path::to_owned);
        let release = version.rsplit_once('.').map_or(version, |(release, _)| release);
        let mut installed = installed_dir().map(|dir| files::children(&dir)).unwrap_or_default();
        installed.retain(|root| name(root).starts_with(|c: char| c.is_ascii_digit()));
        installed.sort_by_key(|root| !name(root).starts_with(&format!("{release}.")));
        own.chain(installed).find_map(|root| Self::under(&root)).ok_or_else(|| {
            error!(
                "the toolkit of {} has no NVRTC; run `cargo nvocc toolkit install --with nvrtc`, or pass --install-toolkit",
                toolkit.nvcc.display()
            )
        })
    }

    fn under(root: &Path) -> Option<Self> {
        let cpu = std::env::consts::ARCH;
        let (debian, target) = (format!("lib/{cpu}-linux-gnu"), format!("targets/{cpu}-linux/lib"));
        let dirs = ["lib64", "lib", &target, "targets/sbsa-linux/lib", &debian, "bin/x64", "bin/x86_64", "bin"];
        dirs.into_iter().find_map(|dir| {
            let children = files::children(&root.join(dir));
            let starting = |starts: [&str; 2]| {
                let is_it = |name: &str| starts.iter().any(|start| name.starts_with(start)) && !name.contains(".alt.");
                children.iter().find(|path| is_it(name(path)) && path.is_file()).cloned()
            };
            let builtins = starting(["libnvrtc-builtins.so", "nvrtc-builtins64_"]);
            Some(Self { path: starting(["libnvrtc.so", "nvrtc64_"])?, builtins })
        })
    }

    /// A call cannot be stopped, so one that passes `limit` is left to end with the process.
    pub fn compile(&self, program: Program, limit: Duration) -> Result<Compiled> {
        let library = self.clone();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let compiled = finish_within(limit, thread, move || library.load()?.compile(program));
        compiled.map_err(|cause| error!("cannot start a thread for NVRTC: {cause}"))?.unwrap_or_else(|| {
            bail!(
                "NVRTC did not finish in {} s; if it needs longer, set NVOCC_TIMEOUT to more seconds",
                limit.as_secs()
            )
        })
    }

    /// It stays loaded, so a second call costs nothing.
    fn load(&self) -> Result<Functions> {
        self.builtins.as_deref().map(open).transpose()?;
        let library = open(&self.path)?;
        // SAFETY: each field has the type that nvrtc.h gives the function of that name.
        let functions = || unsafe {
            Some(Functions {
                version: function(library, c"nvrtcVersion")?,
                describe: function(library, c"nvrtcGetErrorString")?,
                create: function(library, c"nvrtcCreateProgram")?,
                add_name: function(library, c"nvrtcAddNameExpression")?,
                compile: function(library, c"nvrtcCompileProgram")?,
                log: (function(library, c"nvrtcGetProgramLogSize")?, function(library, c"nvrtcGetProgramLog")?),
                ptx: (function(library, c"nvrtcGetPTXSize")?, function(library, c"nvrtcGetPTX")?),
                destroy: function(library, c"nvrtcDestroyProgram")?,
            })
        };
        functions().ok_or_else(|| error!("{} lacks NVRTC's functions; install the toolkit again", self.path.display()))
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The library is never unloaded.
fn open(path: &Path) -> Result<&'static libloading::Library> {
    // SAFETY: NVIDIA's libraries do nothing unsound as they load.
    let loaded = unsafe { libloading::Library::new(path) }.map_err(|problem| {
        let cause = std::error::Error::source(&problem).unwrap_or(&problem);
        error!("cannot load {}: {cause}", path.display())
    })?;
    Ok(Box::leak(Box::new(loaded)))
}

/// # Safety
/// `F` must be the pointer type of that function.
unsafe fn function<F: Copy>(library: &'static libloading::Library, name: &CStr) -> Option<F> {
    // SAFETY: the caller's.
    unsafe { library.get::<F>(name) }.ok().map(|symbol| *symbol)
}

/// Asks for a text's size, and then for the text.
type Getter = (unsafe extern "C" fn(Handle, *mut usize) -> c_int, unsafe extern "C" fn(Handle, *mut u8) -> c_int);

/// Each returns 0 for success.
struct Functions {
    version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> Text,
    create: unsafe extern "C" fn(*mut Handle, Text, Text, c_int, *const Text, *const Text) -> c_int,
    add_name: unsafe extern "C" fn(Handle, Text) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, *const Text) -> c_int,
    log: Getter,
    ptx: Getter,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
}

impl Functions {
    /// Keep NVRTC from changing this process's limits, and from starting the driver to reach a cache of its own.
    fn own_options(&self) -> Vec<String> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { (self.version)(&mut major, &mut minor) };
        let stack = cfg!(target_os = "linux").then_some("--modify-stack-limit=false");
        stack.into_iter().chain(((major, minor) >= (12, 9)).then_some("--no-cache")).map(str::to_owned).collect()
    }

    fn compile(&self, program: Program) -> Result<Compiled> {
        let c_string = |text: String| CString::new(text).map_err(|_| error!("the source or a flag holds a NUL byte"));
        let c_strings = |texts: Vec<String>| texts.into_iter().map(c_string).collect::<Result<Vec<_>>>();
        let (source, path) = (c_string(program.source)?, c_string(program.path)?);
        let mut options = program.options;
        for own in self.own_options() {
            let name = own.trim_start_matches('-').split('=').next().unwrap_or_default();
            if !options.iter().any(|given| given.trim_start_matches('-').starts_with(name)) {
                options.push(own);
            }
        }
        let (options, names) = (c_strings(options)?, c_strings(program.name_expressions)?);
        let pointers: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: every string outlives the program, which is used only while it exists. NVRTC refuses a null one.
        unsafe {
            let mut handle = null_mut();
            let mut status = (self.create)(&mut handle, source.as_ptr(), path.as_ptr(), 0, null(), null());
            for name in &names {
                status = if status == 0 { (self.add_name)(handle, name.as_ptr()) } else { status };
            }
            if status == 0 {
                status = (self.compile)(handle, pointers.len() as c_int, pointers.as_ptr());
            }
            let compiled = Compiled { ptx: fetch(self.ptx, handle), log: text::decode(&fetch(self.log, handle)) };
            (self.destroy)(&mut handle);
            if status != 0 {
                let cause = CStr::from_ptr((self.describe)(status)).to_string_lossy();
                bail!("NVRTC failed ({cause}):\n{}", compiled.log.trim_end());
            }
            Ok(compiled)
        }
    }
}

/// Without its closing NUL; empty if there is none.
///
/// # Safety
/// `program` must exist, or be null.
unsafe fn fetch((size_of, content_of): Getter, program: Handle) -> Vec<u8> {
    let (mut size, mut bytes) = (0, Vec::new());
    // SAFETY: the buffer has the size that NVRTC asked for.
    unsafe {
        if size_of(program, &mut size) == 0 {
            bytes.resize(size + 1, 0);
            content_of(program, bytes.as_mut_ptr());
        }
    }
    CStr::from_bytes_until_nul(&bytes).map(|text| text.to_bytes().to_vec()).unwrap_or_default()
}
