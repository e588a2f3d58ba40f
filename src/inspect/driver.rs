//! The few calls of the CUDA driver that `verify` needs, loaded at run time.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;
use nvocc_core::{Arch, CudaVersion, Extent};

use crate::{Result, error};

type Handle = *mut c_void;

const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
const MULTIPROCESSOR_COUNT: c_int = 16;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;
const CLUSTER_DIMENSION: c_int = 4;

#[derive(Clone, Copy)]
pub enum Attribute {
    MaxThreads = 0,
    StaticShared = 1,
    Registers = 4,
    MaxDynamicShared = 8,
    Carveout = 9,
}

pub struct Driver {
    library: Library,
    pub name: String,
    pub arch: Arch,
    pub version: String,
    pub sms: u32,
}

/// `CUlaunchAttribute`, with the cluster's sides at the start of its 64-byte union.
#[repr(C, align(8))]
struct ClusterAttribute {
    id: c_int,
    padding: [u8; 4],
    sides: [c_uint; 3],
    rest_of_union: [u8; 52],
}

/// `CUlaunchConfig`.
#[repr(C)]
struct LaunchConfig {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    dynamic_shared: c_uint,
    stream: Handle,
    attributes: *mut ClusterAttribute,
    attribute_count: c_uint,
}

pub struct Module<'a>(&'a Driver, Handle);
pub struct Function<'a>(&'a Driver, Handle);

/// Calls a function of the driver. Each argument's type is given as cuda.h declares it.
macro_rules! call {
    ($driver:expr, $name:literal $(, $value:expr => $kind:ty)*) => {{
        // SAFETY: the signature is the driver's own, and every pointer is to a live local of the right type.
        let code = unsafe { $driver.library.get::<unsafe extern "system" fn($($kind),*) -> c_int>($name).map(|function| function($($value),*)) };
        code.map_err(|_| error!("this driver has no {}; update it", $name)).and_then(|code| $driver.check($name, code))
    }};
}

impl Driver {
    pub fn open(index: c_int) -> Result<Self> {
        const ADVICE: &str = "`verify` needs an NVIDIA GPU and its driver; `cargo nvocc check` needs neither";
        // SAFETY: loading the driver runs only its own initializers.
        let library = unsafe { Library::new(NAME) }
            .map_err(|_| error!("no NVIDIA driver was found ({NAME} cannot be loaded).\n{ADVICE}"))?;
        let mut driver =
            Self { library, name: String::new(), arch: Arch::new(0, None), version: String::new(), sms: 0 };
        driver.select(index).map_err(|problem| error!("the driver has no usable GPU {index}: {problem}.\n{ADVICE}"))?;
        Ok(driver)
    }

    fn select(&mut self, index: c_int) -> Result<()> {
        let (mut device, mut version, mut context, mut name, mut capability) = (0, 0, null_mut(), [0u8; 256], [0; 2]);
        call!(self, "cuInit", 0 => c_uint)?;
        call!(self, "cuDriverGetVersion", &mut version => *mut c_int)?;
        call!(self, "cuDeviceGet", &mut device => *mut c_int, index => c_int)?;
        call!(self, "cuDeviceGetName", name.as_mut_ptr().cast() => *mut c_char, 255 => c_int, device => c_int)?;
        for (value, attribute) in capability.iter_mut().zip(COMPUTE_CAPABILITY) {
            call!(self, "cuDeviceGetAttribute", value => *mut c_int, attribute => c_int, device => c_int)?;
        }
        let mut sms = 0;
        call!(self, "cuDeviceGetAttribute", &mut sms => *mut c_int, MULTIPROCESSOR_COUNT => c_int, device => c_int)?;
        call!(self, "cuDevicePrimaryCtxRetain", &mut context => *mut Handle, device => c_int)?;
        call!(self, "cuCtxSetCurrent", context => Handle)?;
        self.name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        self.arch = Arch::new((capability[0] * 10 + capability[1]) as u32, None);
        self.version = CudaVersion::of_number(version as u32).to_string();
        self.sms = sms as u32;
        Ok(())
    }

    fn check(&self, function: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut text: *const c_char = null();
        // SAFETY: as in `call!`; the driver's strings are static.
        let reason = unsafe {
            type Describe = unsafe extern "system" fn(c_int, *mut *const c_char) -> c_int;
            drop(self.library.get::<Describe>("cuGetErrorString").map(|describe| describe(code, &mut text)));
            if text.is_null() { "an unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
        };
        Err(error!("{function} failed with {code}, {reason}"))
    }

    /// A cubin, or PTX for the JIT.
    pub fn load(&self, image: &[u8]) -> Result<Module<'_>> {
        let (terminated, mut module) = ([image, &[0]].concat(), null_mut());
        call!(self, "cuModuleLoadData", &mut module => *mut Handle, terminated.as_ptr().cast() => *const c_void)?;
        Ok(Module(self, module))
    }
}

impl Module<'_> {
    pub fn function(&self, symbol: &str) -> Result<Function<'_>> {
        let (name, mut function) = (CString::new(symbol).unwrap_or_default(), null_mut());
        call!(self.0, "cuModuleGetFunction", &mut function => *mut Handle, self.1 => Handle, name.as_ptr() => *const c_char).map_err(|problem| error!("`{symbol}`: {problem}"))?;
        Ok(Function(self.0, function))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        drop(call!(self.0, "cuModuleUnload", self.1 => Handle));
    }
}

impl Function<'_> {
    pub fn get(&self, attribute: Attribute) -> Result<u64> {
        let mut value = 0;
        call!(self.0, "cuFuncGetAttribute", &mut value => *mut c_int, attribute as c_int => c_int, self.1 => Handle)
            .map(|()| value as u64)
    }

    pub fn set(&self, attribute: Attribute, value: u64) -> Result<()> {
        call!(self.0, "cuFuncSetAttribute", self.1 => Handle, attribute as c_int => c_int, value as c_int => c_int)
    }

    pub fn blocks_per_sm(&self, block_size: u32, dynamic_shared: u64) -> Result<u64> {
        let mut blocks = 0;
        call!(self.0, "cuOccupancyMaxActiveBlocksPerMultiprocessor", &mut blocks => *mut c_int, self.1 => Handle, block_size as c_int => c_int, dynamic_shared as usize => usize).map(|()| blocks as u64)
    }

    /// Lets a cluster have more than the portable 8 blocks.
    pub fn allow_non_portable_clusters(&self) -> Result<()> {
        call!(self.0, "cuFuncSetAttribute", self.1 => Handle, NON_PORTABLE_CLUSTER_SIZE_ALLOWED => c_int, 1 => c_int)
    }

    /// The most clusters that the device holds at once. With `__cluster_dims__`, `cluster` must equal them.
    pub fn resident_clusters(&self, block_size: u32, dynamic_shared: u64, cluster: Extent) -> Result<u64> {
        let dynamic_shared = c_uint::try_from(dynamic_shared).map_err(|_| {
            error!("{dynamic_shared} bytes of dynamic shared memory are more than a launch can ask for")
        })?;
        let mut attribute =
            ClusterAttribute { id: CLUSTER_DIMENSION, padding: [0; 4], sides: cluster.0, rest_of_union: [0; 52] };
        let config = LaunchConfig {
            // The grid must divide into clusters, and one is enough.
            grid: cluster.0,
            block: [block_size, 1, 1],
            dynamic_shared,
            stream: null_mut(),
            attributes: &mut attribute,
            attribute_count: 1,
        };
        let mut clusters = 0;
        call!(self.0, "cuOccupancyMaxActiveClusters", &mut clusters => *mut c_int, self.1 => Handle, &config => *const LaunchConfig)?;
        Ok(clusters as u64)
    }

    pub fn suggested_block_size(&self, dynamic_shared: u64) -> Result<u64> {
        let (mut grid, mut size) = (0, 0);
        call!(self.0, "cuOccupancyMaxPotentialBlockSize", &mut grid => *mut c_int, &mut size => *mut c_int, self.1 => Handle, null() => *const c_void, dynamic_shared as usize => usize, 0 => c_int).map(|()| size as u64)
    }
}
