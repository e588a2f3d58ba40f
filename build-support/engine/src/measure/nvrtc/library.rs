//! Finds NVRTC's shared library, loads it, and calls it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::Duration;

use nvocc_core::{Result, bail, error, text};

use crate::files;
use crate::tools::finish_within;
use crate::tools::process::MORE_TIME;
use crate::tools::toolkit::{Toolkit, installed_roots};

/// The compiler recurses as deeply as the source nests.
const STACK_BYTES: usize = 256 << 20;

type Handle = *mut c_void;
type Text = *const c_char;

/// Calls a function of NVRTC, with each argument's type as nvrtc.h has it. Most return 0 for success.
macro_rules! call {
    (=> $result:ty, $library:expr, $name:expr $(, $value:expr => $kind:ty)*) => {{
        let name: &str = $name;
        // SAFETY: the signature is NVRTC's own, and every pointer is to a live value of the right type and size.
        let result = unsafe { $library.get::<unsafe extern "C" fn($($kind),*) -> $result>(name).map(|call| call($($value),*)) };
        result.map_err(|_| error!("NVRTC lacks {name}; install the toolkit again"))
    }};
    ($($rest:tt)*) => { call!(=> c_int, $($rest)*) };
}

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

pub struct Translated {
    pub ptx: Vec<u8>,
    pub log: String,
}

impl Library {
    /// The toolkit's own, or else one from `toolkit install`: of the same `version` if there is one.
    pub fn find(toolkit: &Toolkit, top: Option<&Path>, version: &str) -> Result<Self> {
        let own = top.map(Path::to_owned).into_iter().chain([toolkit.root()]);
        let release = version.rsplit_once('.').map_or(version, |(release, _)| release);
        let mut installed = installed_roots();
        installed.sort_by_key(|root| !files::name(root).starts_with(&format!("{release}.")));
        own.chain(installed).find_map(|root| Self::under(&root)).ok_or_else(|| {
            let advice = "run `cargo nvocc toolkit install --with nvrtc`, or pass --install-toolkit";
            error!("the toolkit of {} has no NVRTC; {advice}", toolkit.nvcc.display())
        })
    }

    fn under(root: &Path) -> Option<Self> {
        let cpu = std::env::consts::ARCH;
        let debian = format!("lib/{cpu}-linux-gnu");
        let target = format!("targets/{cpu}-linux/lib");
        let dirs = ["lib64", "lib", &target, "targets/sbsa-linux/lib", &debian, "bin/x64", "bin/x86_64", "bin"];
        dirs.into_iter().find_map(|dir| {
            let children = files::children(&root.join(dir));
            let starting = |starts: [&str; 2]| {
                let is_it = |name: &str| starts.iter().any(|start| name.starts_with(start)) && !name.contains(".alt.");
                children.iter().find(|path| is_it(&files::name(path)) && path.is_file()).cloned()
            };
            let builtins = starting(["libnvrtc-builtins.so", "nvrtc-builtins64_"]);
            Some(Self { path: starting(["libnvrtc.so", "nvrtc64_"])?, builtins })
        })
    }

    /// A call cannot be stopped, so one that passes `limit` is left to end with the process.
    pub fn compile(&self, program: Program, limit: Duration) -> Result<Translated> {
        let library = self.clone();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let compiled = finish_within(limit, thread, move || {
            library.builtins.as_deref().map(open).transpose()?;
            compile(open(&library.path)?, program)
        });
        compiled
            .map_err(|cause| error!("cannot start a thread for NVRTC: {cause}"))?
            .unwrap_or_else(|| bail!("NVRTC did not finish in {} s; {MORE_TIME}", limit.as_secs()))
    }
}

/// The library is never unloaded, so a second call costs nothing.
fn open(path: &Path) -> Result<&'static libloading::Library> {
    // SAFETY: NVIDIA's libraries do nothing unsound as they load.
    let loaded = unsafe { libloading::Library::new(path) }.map_err(|problem| {
        let cause = std::error::Error::source(&problem).unwrap_or(&problem);
        error!("cannot load {}: {cause}", path.display())
    })?;
    Ok(Box::leak(Box::new(loaded)))
}

/// Keep NVRTC from changing this process's limits, and from starting the driver to reach a cache of its own.
fn own_options(nvrtc: &libloading::Library) -> Result<Vec<&'static str>> {
    let mut major = 0;
    let mut minor = 0;
    call!(nvrtc, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int)?;
    let stack = cfg!(target_os = "linux").then_some("--modify-stack-limit=false");
    Ok(stack.into_iter().chain(((major, minor) >= (12, 9)).then_some("--no-cache")).collect())
}

fn compile(nvrtc: &libloading::Library, program: Program) -> Result<Translated> {
    let c_string = |text: String| CString::new(text).map_err(|_| error!("the source or a flag holds a NUL byte"));
    let c_strings = |texts: Vec<String>| texts.into_iter().map(c_string).collect::<Result<Vec<_>>>();
    let (source, path) = (c_string(program.source)?, c_string(program.path)?);
    let mut options = program.options;
    for own in own_options(nvrtc)? {
        let name = own.trim_start_matches('-').split('=').next().unwrap_or_default();
        if !options.iter().any(|given| given.trim_start_matches('-').starts_with(name)) {
            options.push(own.to_owned());
        }
    }
    // Every string outlives the program. Where there is none, NVRTC refuses the null handle.
    let (options, names) = (c_strings(options)?, c_strings(program.name_expressions)?);
    let pointers: Vec<Text> = options.iter().map(|option| option.as_ptr()).collect();
    let mut handle = null_mut();
    let mut status: c_int = call!(nvrtc, "nvrtcCreateProgram", &mut handle => *mut Handle, source.as_ptr() => Text,
        path.as_ptr() => Text, 0 => c_int, null() => *const Text, null() => *const Text)?;
    for name in &names {
        if status == 0 {
            status = call!(nvrtc, "nvrtcAddNameExpression", handle => Handle, name.as_ptr() => Text)?;
        }
    }
    if status == 0 {
        let count = pointers.len() as c_int;
        status =
            call!(nvrtc, "nvrtcCompileProgram", handle => Handle, count => c_int, pointers.as_ptr() => *const Text)?;
    }
    let ptx = fetch(nvrtc, "nvrtcGetPTX", handle)?;
    let log = fetch(nvrtc, "nvrtcGetProgramLog", handle)?;
    call!(nvrtc, "nvrtcDestroyProgram", &mut handle => *mut Handle)?;
    let log = text::decode(&log);
    if status != 0 {
        let cause = call!(=> Text, nvrtc, "nvrtcGetErrorString", status => c_int)?;
        // SAFETY: it is a static string.
        bail!("NVRTC failed ({}):\n{}", unsafe { CStr::from_ptr(cause) }.to_string_lossy(), log.trim_end());
    }
    Ok(Translated { ptx, log })
}

/// Asks for a text's size, and then for the text. It is empty if there is none, and has no closing NUL.
fn fetch(nvrtc: &libloading::Library, getter: &str, program: Handle) -> Result<Vec<u8>> {
    let mut size = 0;
    let mut bytes = Vec::new();
    if call!(nvrtc, &format!("{getter}Size"), program => Handle, &mut size => *mut usize)? == 0 {
        bytes.resize(size + 1, 0);
        call!(nvrtc, getter, program => Handle, bytes.as_mut_ptr() => *mut u8)?;
    }
    Ok(CStr::from_bytes_until_nul(&bytes).map(|text| text.to_bytes().to_vec()).unwrap_or_default())
}
