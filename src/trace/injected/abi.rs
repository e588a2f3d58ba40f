//! The parts of CUPTI's and CUDA's binary interface that we read. A test compares them with NVIDIA's headers.
//!
//! Each struct stops at the last field that we need. Up to there, CUDA 12 and 13 agree.

use std::ffi::{c_char, c_void};

pub const DOMAIN_DRIVER: u32 = 1;
pub const DOMAIN_RUNTIME: u32 = 2;
pub const DOMAIN_RESOURCE: u32 = 3;
pub const SITE_ENTER: u32 = 0;

pub const MODULE_LOADED: u32 = 6;
pub const MODULE_UNLOADING: u32 = 7;
/// Sent inside each launch that reaches the GPU, with the kernel's module.
pub const MODULE_PROFILED: u32 = 8;
pub const NODE_CREATED: u32 = 13;
pub const NODE_CLONED: u32 = 20;

pub const CONCURRENT_KERNEL: u32 = 10;
pub const FLUSH_FORCED: u32 = 1;
pub const LIMIT_REACHED: u32 = 12;
pub const MULTIPLE_SUBSCRIBERS: u32 = 39;
pub const COOPERATIVE_SINGLE_DEVICE: u8 = 1;
pub const COOPERATIVE_MULTI_DEVICE: u8 = 2;

pub const INVALID_HANDLE: u32 = 400;

pub const ATTRIBUTE_COOPERATIVE: u32 = 2;
pub const ATTRIBUTE_CLUSTER: u32 = 4;
pub const ATTRIBUTE_CARVEOUT: u32 = 14;
pub const DEVICE_SMS: u32 = 16;
pub const DEVICE_MAJOR: u32 = 75;
pub const DEVICE_MINOR: u32 = 76;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Cooperative,
    Extended,
}

/// Each launch function's domain, callback id, form, and the id's name in the headers.
pub const LAUNCHES: [(u32, u32, Form, &str); 14] = [
    (DOMAIN_DRIVER, 307, Form::Plain, "cuLaunchKernel"),
    (DOMAIN_RUNTIME, 211, Form::Plain, "cudaLaunchKernel_v7000"),
    (DOMAIN_DRIVER, 442, Form::Plain, "cuLaunchKernel_ptsz"),
    (DOMAIN_DRIVER, 477, Form::Cooperative, "cuLaunchCooperativeKernel"),
    (DOMAIN_DRIVER, 478, Form::Cooperative, "cuLaunchCooperativeKernel_ptsz"),
    (DOMAIN_DRIVER, 652, Form::Extended, "cuLaunchKernelEx"),
    (DOMAIN_DRIVER, 653, Form::Extended, "cuLaunchKernelEx_ptsz"),
    (DOMAIN_RUNTIME, 214, Form::Plain, "cudaLaunchKernel_ptsz_v7000"),
    (DOMAIN_RUNTIME, 269, Form::Cooperative, "cudaLaunchCooperativeKernel_v9000"),
    (DOMAIN_RUNTIME, 270, Form::Cooperative, "cudaLaunchCooperativeKernel_ptsz_v9000"),
    (DOMAIN_RUNTIME, 430, Form::Extended, "cudaLaunchKernelExC_v11060"),
    (DOMAIN_RUNTIME, 431, Form::Extended, "cudaLaunchKernelExC_ptsz_v11060"),
    (DOMAIN_RUNTIME, 505, Form::Plain, "__cudaLaunchKernel_v13000"),
    (DOMAIN_RUNTIME, 506, Form::Plain, "__cudaLaunchKernel_ptsz_v13000"),
];

pub const KERNEL_NODE: u32 = 0;
pub const CHILD_NODE: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum GraphCall {
    /// Its parameters start with a place for the executable graph, and the graph.
    Instantiate,
    /// The parameters of the others start with the executable graph.
    Launch,
    /// Its kernels are no longer those that were counted.
    Forget,
}

/// The driver's functions that tell how many kernels graphs launch: the callback id, and its name in the headers.
pub const GRAPH_CALLS: [(u32, GraphCall, &str); 9] = [
    (513, GraphCall::Instantiate, "cuGraphInstantiate"),
    (578, GraphCall::Instantiate, "cuGraphInstantiate_v2"),
    (643, GraphCall::Instantiate, "cuGraphInstantiateWithFlags"),
    (656, GraphCall::Instantiate, "cuGraphInstantiateWithParams"),
    (657, GraphCall::Instantiate, "cuGraphInstantiateWithParams_ptsz"),
    (514, GraphCall::Launch, "cuGraphLaunch"),
    (515, GraphCall::Launch, "cuGraphLaunch_ptsz"),
    (516, GraphCall::Forget, "cuGraphExecDestroy"),
    (650, GraphCall::Forget, "cuGraphNodeSetEnabled"),
];

#[repr(C)]
pub struct ApiCall {
    pub site: u32,
    _function_name: *const c_char,
    pub parameters: *const c_void,
    pub result: *const u32,
    pub symbol: *const c_char,
    pub context: *mut c_void,
    _context_id: u32,
    _correlation_data: *mut u64,
    pub correlation: u32,
}

#[repr(C)]
pub struct Resource {
    _handles: [*mut c_void; 2],
    pub descriptor: *const c_void,
}

#[repr(C)]
pub struct Module {
    pub id: u32,
    pub size: usize,
    pub cubin: *const u8,
}

#[repr(C)]
pub struct GraphEvent {
    _graphs: [*mut c_void; 2],
    pub node: *mut c_void,
    pub original_node: *mut c_void,
}

#[repr(C)]
pub struct KernelRecord {
    pub kind: u32,
    _caches: [u32; 3],
    pub start: u64,
    pub end: u64,
    _completed: u64,
    pub device: u32,
    _context_and_stream: [u32; 2],
    pub grid: [u32; 3],
    pub block: [u32; 3],
    _static_shared: u32,
    pub dynamic_shared: u32,
    _local_memory: [u32; 2],
    pub correlation: u32,
    _grid_id: u64,
    pub name: *const c_char,
    _reserved_and_times: [u64; 3],
    pub launch_type: u8,
    pub has_carveout: u8,
    pub carveout: u8,
    _shared_executed: u32,
    pub node: u64,
    _graph_window_and_channel: [u64; 3],
    pub cluster: [u32; 3],
}

#[repr(C)]
pub struct DriverLaunch {
    pub function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

#[repr(C)]
pub struct RuntimeLaunch {
    pub function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    _arguments: *mut c_void,
    pub shared: u64,
}

/// `Size` is `u32` in the driver and `u64` in the runtime.
#[repr(C)]
pub struct ExtendedLaunch<Size> {
    pub config: *const Config<Size>,
    pub function: usize,
}

#[repr(C)]
pub struct Config<Size> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: Size,
    pub stream: *mut c_void,
    pub attributes: *const Attribute,
    pub attribute_count: u32,
}

#[repr(C)]
pub struct Attribute {
    pub id: u32,
    _padding: u32,
    pub value: [u32; 3],
    _rest_of_value: [u32; 13],
}
