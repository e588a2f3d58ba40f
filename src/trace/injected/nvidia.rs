//! Finds the driver and CUPTI in the running program, and calls them.

use std::ffi::{c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::abi::{self, KernelRecord};
use super::protocol::{CUPTI_MAJORS, CUPTI_VARIABLE, cupti_name};
use super::system::{self, Library};

type Handle = *mut c_void;
pub type OnEvent = unsafe extern "C" fn(Handle, u32, u32, *const c_void);
pub type OnRequest = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub type OnBuffer = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

pub struct Gpu {
    pub name: Vec<u8>,
    pub major: u32,
    pub minor: u32,
    pub sms: u32,
}

pub struct Driver {
    version: unsafe extern "C" fn(&mut u32) -> u32,
    device: unsafe extern "C" fn(&mut u32, u32) -> u32,
    device_name: unsafe extern "C" fn(*mut c_char, u32, u32) -> u32,
    device_attribute: unsafe extern "C" fn(&mut u32, u32, u32) -> u32,
    error_name: unsafe extern "C" fn(u32, &mut *const c_char) -> u32,
    graphs: Option<GraphQueries>,
}

struct GraphQueries {
    nodes: unsafe extern "C" fn(usize, *mut usize, &mut usize) -> u32,
    node_type: unsafe extern "C" fn(usize, &mut u32) -> u32,
    child: unsafe extern "C" fn(usize, &mut usize) -> u32,
}

impl Driver {
    pub fn find() -> Option<Self> {
        let library = Library::open(b"libcuda.so.1")?;
        // SAFETY: the fields have the signatures of these functions.
        unsafe {
            let graphs = || {
                Some(GraphQueries {
                    nodes: library.function(c"cuGraphGetNodes")?,
                    node_type: library.function(c"cuGraphNodeGetType")?,
                    child: library.function(c"cuGraphChildGraphNodeGetGraph")?,
                })
            };
            Some(Self {
                graphs: graphs(),
                version: library.function(c"cuDriverGetVersion")?,
                device: library.function(c"cuDeviceGet")?,
                device_name: library.function(c"cuDeviceGetName")?,
                device_attribute: library.function(c"cuDeviceGetAttribute")?,
                error_name: library.function(c"cuGetErrorName")?,
            })
        }
    }

    pub fn version(&self) -> u32 {
        let mut version = 0;
        // SAFETY: it only writes the number, and works before `cuInit`.
        unsafe { (self.version)(&mut version) };
        version
    }

    /// In the order of their ordinals.
    pub fn gpus(&self) -> Vec<Gpu> {
        let mut gpus = Vec::new();
        let mut device = 0;
        // SAFETY: these only write to the places given, and the name keeps its last zero.
        unsafe {
            while (self.device)(&mut device, gpus.len() as u32) == 0 {
                let mut name = [0; 256];
                (self.device_name)(name.as_mut_ptr(), 255, device);
                let [major, minor, sms] = [abi::DEVICE_MAJOR, abi::DEVICE_MINOR, abi::DEVICE_SMS].map(|attribute| {
                    let mut value = 0;
                    (self.device_attribute)(&mut value, attribute, device);
                    value
                });
                gpus.push(Gpu { name: system::bytes(name.as_ptr()).to_vec(), major, minor, sms });
            }
        }
        gpus
    }

    /// Those that every launch of it runs, so not those under a condition.
    ///
    /// # Safety
    /// The graph is alive.
    pub unsafe fn kernels_in(&self, graph: usize) -> u64 {
        let Some(queries) = &self.graphs else { return 0 };
        let mut count = 0;
        let mut kernels = 0;
        // SAFETY: these only write to the places given, and the list has room for `count` nodes.
        unsafe {
            (queries.nodes)(graph, std::ptr::null_mut(), &mut count);
            let mut nodes = vec![0; count];
            if count == 0 || (queries.nodes)(graph, nodes.as_mut_ptr(), &mut count) != 0 {
                return 0;
            }
            for node in nodes {
                let mut kind = u32::MAX;
                let mut child = 0;
                (queries.node_type)(node, &mut kind);
                kernels += match kind {
                    abi::KERNEL_NODE => 1,
                    abi::CHILD_NODE if (queries.child)(node, &mut child) == 0 => self.kernels_in(child),
                    _ => 0,
                };
            }
        }
        kernels
    }

    /// The runtime shares the driver's numbers, and has a few of its own.
    pub fn error_name(&self, code: u32) -> String {
        let mut name = std::ptr::null();
        // SAFETY: it leaves null or a static string.
        let name = unsafe {
            (self.error_name)(code, &mut name);
            system::bytes(name)
        };
        match code {
            9 => "cudaErrorInvalidConfiguration".to_owned(),
            98 => "cudaErrorInvalidDeviceFunction".to_owned(),
            _ if name.is_empty() => format!("CUDA error {code}"),
            _ => String::from_utf8_lossy(name).into_owned(),
        }
    }
}

pub struct Cupti {
    subscribe: unsafe extern "C" fn(&mut Handle, OnEvent, Handle) -> u32,
    enable_callback: unsafe extern "C" fn(u32, Handle, u32, u32) -> u32,
    register_buffers: unsafe extern "C" fn(OnRequest, OnBuffer) -> u32,
    enable_activity: unsafe extern "C" fn(u32) -> u32,
    flush: unsafe extern "C" fn(u32) -> u32,
    result_name: unsafe extern "C" fn(u32, &mut *const c_char) -> u32,
    pub next_record: unsafe extern "C" fn(*mut u8, usize, &mut *const KernelRecord) -> u32,
    pub node_id: unsafe extern "C" fn(Handle, &mut u64) -> u32,
    pub device_id: unsafe extern "C" fn(Handle, &mut u32) -> u32,
}

impl Cupti {
    /// The program's own copy if it has one, as two would clash; otherwise the newest that the driver can serve.
    pub fn find(driver_major: u32) -> Option<Self> {
        let dirs: Vec<PathBuf> = std::env::split_paths(&std::env::var_os(CUPTI_VARIABLE).unwrap_or_default()).collect();
        let names: Vec<String> =
            CUPTI_MAJORS.into_iter().filter(|major| *major <= driver_major).map(cupti_name).collect();
        for name in &names {
            if let Some(library) = Library::already_loaded(name.as_bytes()) {
                return Self::bind(&library);
            }
        }
        for name in &names {
            for path in dirs.iter().map(|dir| dir.join(name)).chain([PathBuf::from(name)]) {
                if let Some(cupti) = Library::open(path.as_os_str().as_bytes()).as_ref().and_then(Self::bind) {
                    return Some(cupti);
                }
            }
        }
        None
    }

    fn bind(library: &Library) -> Option<Self> {
        // SAFETY: the fields have the signatures of these functions.
        unsafe {
            Some(Self {
                subscribe: library.function(c"cuptiSubscribe")?,
                enable_callback: library.function(c"cuptiEnableCallback")?,
                register_buffers: library.function(c"cuptiActivityRegisterCallbacks")?,
                enable_activity: library.function(c"cuptiActivityEnable")?,
                flush: library.function(c"cuptiActivityFlushAll")?,
                result_name: library.function(c"cuptiGetResultString")?,
                next_record: library.function(c"cuptiActivityGetNextRecord")?,
                node_id: library.function(c"cuptiGetGraphNodeId")?,
                device_id: library.function(c"cuptiGetDeviceId")?,
            })
        }
    }

    /// Fails with CUPTI's result code.
    pub fn start(&self, on_event: OnEvent, on_request: OnRequest, on_buffer: OnBuffer) -> Result<(), u32> {
        let check = |code| if code == 0 { Ok(()) } else { Err(code) };
        let mut subscriber = std::ptr::null_mut();
        // SAFETY: the callbacks have CUPTI's signatures, and live as long as the process.
        unsafe {
            check((self.subscribe)(&mut subscriber, on_event, std::ptr::null_mut()))?;
            let events =
                [abi::MODULE_LOADED, abi::MODULE_UNLOADING, abi::MODULE_PROFILED, abi::NODE_CREATED, abi::NODE_CLONED];
            for id in events {
                check((self.enable_callback)(1, subscriber, abi::DOMAIN_RESOURCE, id))?;
            }
            let of_graphs = abi::GRAPH_CALLS.map(|(id, ..)| (abi::DOMAIN_DRIVER, id));
            for (domain, id) in abi::LAUNCHES.map(|(domain, id, ..)| (domain, id)).into_iter().chain(of_graphs) {
                // An older CUPTI refuses the functions that came after it.
                (self.enable_callback)(1, subscriber, domain, id);
            }
            check((self.register_buffers)(on_request, on_buffer))?;
            check((self.enable_activity)(abi::CONCURRENT_KERNEL))
        }
    }

    /// Has CUPTI hand over its buffers, so it must not be called under our lock.
    pub fn flush(&self, flags: u32) {
        // SAFETY: any thread may call it outside a callback.
        unsafe { (self.flush)(flags) };
    }

    pub fn result_name(&self, code: u32) -> String {
        let mut name = std::ptr::null();
        // SAFETY: it leaves null or a static string.
        let name = unsafe {
            (self.result_name)(code, &mut name);
            system::bytes(name)
        };
        format!("{} ({code})", String::from_utf8_lossy(name))
    }
}
