//! What we need from the C library.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;
const SIG_SETMASK: c_int = 2;

type SignalSet = [u64; 16];

#[repr(C)]
struct Location {
    file: *const c_char,
    _base_and_symbol: [usize; 3],
}

// SAFETY: these are glibc's signatures. The two safe ones only store function pointers.
unsafe extern "C" {
    pub safe fn atexit(handler: extern "C" fn()) -> c_int;
    pub safe fn pthread_atfork(
        before: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
    pub fn malloc(size: usize) -> *mut c_void;
    pub fn free(block: *mut c_void);
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dladdr(address: *const c_void, location: *mut Location) -> c_int;
    fn backtrace(frames: *mut *mut c_void, size: c_int) -> c_int;
    fn pthread_sigmask(how: c_int, new: *const SignalSet, old: *mut SignalSet) -> c_int;
}

/// A shared library, which is never closed.
pub struct Library(*mut c_void);

impl Library {
    pub fn open(name: &[u8]) -> Option<Self> {
        Self::with_flags(name, RTLD_LAZY)
    }

    pub fn already_loaded(name: &[u8]) -> Option<Self> {
        Self::with_flags(name, RTLD_LAZY | RTLD_NOLOAD)
    }

    fn with_flags(name: &[u8], flags: c_int) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name ends in a zero byte.
        let handle = unsafe { dlopen(name.as_ptr(), flags) };
        (!handle.is_null()).then_some(Self(handle))
    }

    /// # Safety
    /// `Function` is the type of a pointer to that function.
    pub unsafe fn function<Function>(&self, name: &CStr) -> Option<Function> {
        // SAFETY: the handle is open, and the caller vouches for the type.
        unsafe {
            let address = dlsym(self.0, name.as_ptr());
            (!address.is_null()).then(|| std::mem::transmute_copy(&address))
        }
    }
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: by the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// The path of the program or library that holds this address, or nothing.
///
/// It takes the loader's lock, so it must not be called under ours.
pub fn file_holding(address: usize) -> String {
    let mut location = Location { file: null(), _base_and_symbol: [0; 3] };
    // SAFETY: dladdr takes any address, and leaves null or the name of a file that is loaded.
    let path = unsafe {
        dladdr(address as *const c_void, &mut location);
        bytes(location.file)
    };
    String::from_utf8_lossy(path).into_owned()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The file with the nearest code on the stack that is not CUDA's own plumbing.
pub fn caller_path() -> String {
    let plumbing = ["libnvocc_", "libcupti.", "libcuda.", "libcudart"];
    let mut frames = [null_mut(); 48];
    // SAFETY: the array has that many places.
    let count = unsafe { backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    let mut paths = frames.into_iter().take(count as usize).map(|frame| file_holding(frame as usize));
    paths.find(|path| !plumbing.iter().any(|start| file_name(path).starts_with(start))).unwrap_or_default()
}

/// The same without its folder.
pub fn caller() -> Vec<u8> {
    file_name(&caller_path()).into()
}

/// Starts a thread that never takes a signal meant for the program.
pub fn spawn_without_signals(work: fn()) -> std::io::Result<()> {
    let mut before = [0; 16];
    // SAFETY: both sets have the size of glibc's.
    unsafe { pthread_sigmask(SIG_SETMASK, &[u64::MAX; 16], &mut before) };
    let thread = std::thread::Builder::new().name("nvocc-trace".to_owned()).spawn(work);
    // SAFETY: as above.
    unsafe { pthread_sigmask(SIG_SETMASK, &before, null_mut()) };
    thread.map(drop)
}
