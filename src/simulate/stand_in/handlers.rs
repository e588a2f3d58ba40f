//! What each function of the driver and the runtime does here. One that is not named is counted, and fails.

use super::call::{Handle, Handler, Pointer, Return, Text, new_handle, nothing, of};
use super::copies::{self, DriverBox, Place, RuntimeBox, now, on};
use super::graphs::{self, add_node, set_node};
use super::memory::{self, Kind};
use super::status::{Result, Status};
use super::work::Work;
use super::{client, contexts, device, entry_points, kernels, launches, math, modules, runtime, streams};

/// The functions of the driver that fail in a thread without a context start like this.
const NEED_A_CONTEXT: [&str; 7] =
    ["cuMemAlloc", "cuMemGetInfo", "cuModuleLoad", "cuStreamCreate", "cuEventCreate", "cuCtxGetDevice", "cuCtxSync"];
const LAZY_LOADING: i32 = 2;

pub fn named(export: &'static str) -> Handler {
    if export.starts_with("cublas") || export.starts_with("curand") {
        return math::handler(export);
    }
    let name = export.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    if let Some(handler) = before_the_start(name) {
        return handler;
    }
    let groups = [of_the_device, of_contexts, of_modules, of_kernels, of_memory, of_copies, of_graphs];
    let handler = groups.into_iter().find_map(|group| group(name)).or_else(|| of_streams(name, name != export));
    let handler = handler.unwrap_or_else(|| of(move || -> Result { Err(client::unmodelled(name)) }));
    if name.trim_start_matches('_').starts_with("cuda") {
        return runtime::around(handler);
    }
    // Their second versions name the context.
    let takes_context = name.starts_with("cuCtx") && name.ends_with("_v2");
    let needs_context = NEED_A_CONTEXT.iter().any(|start| name.starts_with(start)) && !takes_context;
    Box::new(move |words| {
        let ready =
            client::check_started().and_then(|()| if needs_context { contexts::current().map(drop) } else { Ok(()) });
        if ready.is_ok() { handler(words) } else { ready.into_word() }
    })
}

fn before_the_start(name: &str) -> Option<Handler> {
    Some(match name {
        "cuInit" => of(client::start),
        "cuDriverGetVersion" | "cudaDriverGetVersion" => of(device::driver_version),
        "cuGetErrorName" => of(device::driver_error(|names| names.in_driver)),
        "cuGetErrorString" => of(device::driver_error(|names| names.in_driver.and(Some(names.text)))),
        "cudaGetErrorName" => of(device::runtime_error(|names| names.in_runtime)),
        "cudaGetErrorString" => of(device::runtime_error(|names| names.text)),
        "cudaGetLastError" => of(runtime::take_error),
        "cudaPeekAtLastError" => of(runtime::peek_at_error),
        "cuGetProcAddress" => of(entry_points::find_or_fail),
        "cuGetProcAddress_v2" | "cudaGetDriverEntryPointByVersion" => of(entry_points::find),
        "cuGetExportTable" | "cudaGetExportTable" => of(entry_points::private_interface),
        "__cudaRegisterFatBinary" => of(modules::register_fatbin),
        "__cudaRegisterFunction" => of(modules::register_kernel),
        "__cudaRegisterVar" => of(modules::register_variable),
        "__cudaRegisterManagedVar" => of(modules::register_managed),
        "__cudaRegisterFatBinaryEnd" | "__cudaRegisterHostVar" | "__cudaRegisterUnifiedTable" => of(nothing),
        "__cudaUnregisterFatBinary" => of(modules::unload),
        "__cudaInitModule" => of(modules::place_managed),
        "__cudaGetKernel" => of(|kernel: Pointer<Handle>, host_function: Handle| kernel.write(host_function)),
        "__cudaPushCallConfiguration" => of(runtime::push_configuration),
        "__cudaPopCallConfiguration" => of(runtime::pop_configuration),
        _ => return None,
    })
}

fn of_the_device(name: &'static str) -> Option<Handler> {
    Some(match name {
        "cudaRuntimeGetVersion" => of(runtime::version),
        "cudaGetDriverEntryPoint" => of(|name: Text, address, flags, outcome| {
            entry_points::find(name, address, runtime::start()?, flags, outcome)
        }),
        "cuDeviceGetCount" | "cudaGetDeviceCount" => of(device::constant(1)),
        "cuDeviceGet" => of(device::get),
        "cudaSetDevice" | "cudaInitDevice" => of(device::check),
        "cudaGetDevice"
        | "cudaChooseDevice"
        | "cuCtxGetDevice"
        | "cuCtxGetDevice_v2"
        | "cuDeviceCanAccessPeer"
        | "cudaDeviceCanAccessPeer" => of(device::constant(0)),
        "cuDeviceGetName" => of(device::name),
        "cuDeviceGetUuid" | "cuDeviceGetUuid_v2" => of(device::uuid),
        "cuDeviceGetPCIBusId" | "cudaDeviceGetPCIBusId" => of(device::bus),
        "cuDeviceGetAttribute" | "cudaDeviceGetAttribute" => of(device::attribute),
        "cuDeviceComputeCapability" => of(device::capability),
        "cudaGetDeviceProperties_v2" => of(device::properties(12)),
        "cudaGetDeviceProperties" => of(device::properties(13)),
        "cuCtxSetLimit" | "cudaDeviceSetLimit" => of(device::set_limit),
        "cuCtxGetLimit" | "cudaDeviceGetLimit" => of(device::limit),
        "cuCtxSetCacheConfig" | "cudaDeviceSetCacheConfig" => of(device::set_cache_preference),
        "cuCtxGetCacheConfig" | "cudaDeviceGetCacheConfig" => of(device::cache_preference),
        "cuCtxGetStreamPriorityRange" | "cudaDeviceGetStreamPriorityRange" => of(device::priorities),
        "cudaSetDeviceFlags"
        | "cudaDeviceReset"
        | "cudaThreadExit"
        | "cudaDeviceSynchronize"
        | "cudaThreadSynchronize"
        | "cudaDeviceSetSharedMemConfig"
        | "cuProfilerStart"
        | "cuProfilerStop"
        | "cudaProfilerStart"
        | "cudaProfilerStop"
        | "cudaCtxResetPersistingL2Cache" => of(nothing),
        _ => return None,
    })
}

fn of_contexts(name: &'static str) -> Option<Handler> {
    Some(match name.split('_').next()? {
        "cuCtxCreate" => of(contexts::create),
        "cuCtxDestroy" => of(contexts::destroy),
        "cuCtxPushCurrent" => of(contexts::push),
        "cuCtxPopCurrent" => of(contexts::pop),
        "cuCtxSetCurrent" => of(contexts::set_current),
        "cuCtxGetCurrent" => of(contexts::get_current),
        "cuDevicePrimaryCtxRetain" => of(contexts::retain_primary),
        "cuDevicePrimaryCtxRelease" | "cuDevicePrimaryCtxReset" => of(contexts::release_primary),
        "cuDevicePrimaryCtxGetState" => of(contexts::primary_state),
        "cuStreamGetCtx" => of(|_: Handle, context| contexts::get_current(context)),
        "cuCtxGetId" | "cuStreamGetId" | "cudaStreamGetId" => {
            of(|handle: Handle, id: Pointer<Handle>| id.write(handle))
        }
        "cuCtxSynchronize"
        | "cuCtxSetFlags"
        | "cuDevicePrimaryCtxSetFlags"
        | "cuCtxSetSharedMemConfig"
        | "cuCtxResetPersistingL2Cache" => of(nothing),
        _ => return None,
    })
}

fn of_modules(name: &'static str) -> Option<Handler> {
    Some(match name {
        "cuModuleLoad" => of(modules::load(modules::from_file)),
        "cuModuleLoadData" | "cuModuleLoadDataEx" | "cuModuleLoadFatBinary" => of(modules::load(modules::from_memory)),
        "cuLibraryLoadFromFile" | "cudaLibraryLoadFromFile" => of(modules::load_lazily(modules::from_file)),
        "cuLibraryLoadData" | "cudaLibraryLoadData" => of(modules::load_lazily(modules::from_memory)),
        "cuLibraryGetModule" => of(modules::module_of_library),
        "cuModuleUnload" | "cuLibraryUnload" | "cudaLibraryUnload" => of(modules::unload),
        "cuModuleGetLoadingMode" => of(device::constant(LAZY_LOADING)),
        "cuModuleGetFunction" | "cuLibraryGetKernel" | "cudaLibraryGetKernel" => of(modules::find_kernel),
        "cuModuleGetFunctionCount" | "cuLibraryGetKernelCount" | "cudaLibraryGetKernelCount" => {
            of(modules::count_kernels)
        }
        "cuModuleEnumerateFunctions" | "cuLibraryEnumerateKernels" | "cudaLibraryEnumerateKernels" => {
            of(modules::list_kernels)
        }
        "cuModuleGetGlobal_v2"
        | "cuLibraryGetGlobal"
        | "cuLibraryGetManaged"
        | "cudaLibraryGetGlobal"
        | "cudaLibraryGetManaged" => of(modules::find_variable),
        "cudaGetSymbolAddress" => of(|address: Pointer<usize>, host| address.write(modules::variable_for(host)?.0)),
        "cudaGetSymbolSize" => of(|size: Pointer<usize>, host| size.write(modules::variable_for(host)?.1)),
        "cuFuncGetName" | "cuKernelGetName" | "cudaFuncGetName" => of(modules::kernel_name),
        "cuFuncGetModule" | "cuKernelGetLibrary" => of(modules::module_of_kernel),
        _ => return None,
    })
}

fn of_kernels(name: &'static str) -> Option<Handler> {
    Some(match name.trim_end_matches("WithFlags") {
        "cuKernelGetFunction" | "cudaGetKernel" | "cudaGetFuncBySymbol" => of(kernels::same),
        "cuFuncGetAttribute" | "cuKernelGetAttribute" => of(kernels::attribute),
        "cudaFuncGetAttributes" => of(kernels::all_attributes),
        "cuFuncSetAttribute" => of(kernels::set_attribute),
        "cuKernelSetAttribute" => of(|attribute, value, kernel| kernels::set_attribute(kernel, attribute, value)),
        "cudaFuncSetAttribute" | "cudaKernelSetAttributeForDevice" => of(kernels::set_runtime_attribute),
        "cuFuncSetCacheConfig" | "cuKernelSetCacheConfig" | "cudaFuncSetCacheConfig" => {
            of(kernels::set_cache_preference)
        }
        "cuFuncGetParamInfo" | "cuKernelGetParamInfo" | "cudaFuncGetParamInfo" => of(kernels::parameter),
        "cuFuncGetParamCount" | "cuKernelGetParamCount" | "cudaFuncGetParamCount" => of(kernels::count_parameters),
        "cuFuncLoad" | "cuFuncSetSharedMemConfig" | "cudaFuncSetSharedMemConfig" => of(nothing),
        "cuOccupancyMaxActiveBlocksPerMultiprocessor" | "cudaOccupancyMaxActiveBlocksPerMultiprocessor" => {
            of(kernels::occupancy)
        }
        "cuOccupancyMaxPotentialBlockSize" => of(kernels::best_block),
        "cuOccupancyAvailableDynamicSMemPerBlock" | "cudaOccupancyAvailableDynamicSMemPerBlock" => {
            of(kernels::spare_shared)
        }
        "cuOccupancyMaxActiveClusters" => of(kernels::clusters::<u32>),
        "cudaOccupancyMaxActiveClusters" => of(kernels::clusters::<u64>),
        "cuOccupancyMaxPotentialClusterSize" => of(kernels::largest_cluster::<u32>),
        "cudaOccupancyMaxPotentialClusterSize" => of(kernels::largest_cluster::<u64>),
        "cuLaunchKernel" => Box::new(|words| launches::in_driver(false, words).into_word()),
        "cuLaunchCooperativeKernel" => Box::new(|words| launches::in_driver(true, words).into_word()),
        "cuLaunchKernelEx" => of(launches::extended_in_driver),
        "cudaLaunchKernel" | "__cudaLaunchKernel" => of(runtime::launch(false)),
        "cudaLaunchCooperativeKernel" => of(runtime::launch(true)),
        "cudaLaunchKernelExC" => of(launches::extended_in_runtime),
        // Only a kernel would read these.
        "cuTensorMapEncodeTiled"
        | "cuTensorMapEncodeIm2col"
        | "cuTensorMapEncodeIm2colWide"
        | "cuTensorMapReplaceAddress"
        | "cuTexObjectDestroy"
        | "cudaDestroyTextureObject" => of(nothing),
        "cuTexObjectCreate" | "cudaCreateTextureObject" => of(new_handle),
        _ => return None,
    })
}

fn of_memory(name: &'static str) -> Option<Handler> {
    Some(match name {
        "cuMemAlloc_v2" => of(memory::allocator(Kind::Device)),
        "cuMemAllocManaged" => of(memory::allocator(Kind::Managed)),
        "cuMemAddressReserve" => of(memory::allocator(Kind::Reserved)),
        "cudaMalloc"
        | "cuMemAllocAsync"
        | "cudaMallocAsync"
        | "cuMemAllocFromPoolAsync"
        | "cudaMallocFromPoolAsync" => of(memory::lenient_allocator(Kind::Device)),
        "cudaMallocManaged" => of(memory::lenient_allocator(Kind::Managed)),
        "cuMemAllocHost_v2" | "cuMemHostAlloc" | "cudaMallocHost" | "cudaHostAlloc" => {
            of(memory::lenient_allocator(Kind::Pinned))
        }
        "cuMemAllocPitch_v2" | "cudaMallocPitch" => of(memory::allocate_rows),
        "cuMemFree_v2" | "cuMemFreeHost" | "cuMemAddressFree" | "cudaFree" | "cudaFreeHost" => of(memory::free),
        "cuMemFreeAsync" | "cudaFreeAsync" => of(memory::free_on),
        "cuDeviceTotalMem_v2" => of(memory::device_total),
        "cuMemGetInfo_v2" | "cudaMemGetInfo" => of(memory::free_and_total),
        "cuMemGetAddressRange_v2" => of(memory::range),
        "cuMemHostGetDevicePointer_v2" | "cudaHostGetDevicePointer" => of(memory::on_device),
        "cuPointerGetAttribute" => of(memory::attribute),
        "cudaPointerGetAttributes" => of(memory::attributes),
        "cuMemGetAllocationGranularity" => of(memory::granularity),
        "cuMemCreate" => of(memory::create_backing),
        "cuMemRelease" => of(memory::release_backing),
        "cuDeviceGetDefaultMemPool"
        | "cuDeviceGetMemPool"
        | "cuMemPoolCreate"
        | "cudaDeviceGetDefaultMemPool"
        | "cudaDeviceGetMemPool"
        | "cudaMemPoolCreate" => of(new_handle),
        "cuMemMap"
        | "cuMemUnmap"
        | "cuMemSetAccess"
        | "cuMemHostRegister_v2"
        | "cuMemHostUnregister"
        | "cudaHostRegister"
        | "cudaHostUnregister"
        | "cuPointerSetAttribute"
        | "cuMemPoolDestroy"
        | "cuMemPoolSetAttribute"
        | "cuMemPoolTrimTo"
        | "cuDeviceSetMemPool"
        | "cudaMemPoolDestroy"
        | "cudaMemPoolSetAttribute"
        | "cudaMemPoolTrimTo"
        | "cudaDeviceSetMemPool" => of(nothing),
        _ if name.contains("MemAdvise") || name.contains("MemPrefetch") || name.contains("AttachMem") => of(nothing),
        _ => return None,
    })
}

/// A call that has `Async` in its name has a stream as its last argument.
fn of_copies(name: &'static str) -> Option<Handler> {
    type Read = fn([usize; 7]) -> Result<Work>;
    fn fill(unit: usize, [to, value, count, ..]: [usize; 7]) -> Result<Work> {
        copies::fill(Place::rows(to, 0), value as u32, unit, count, 1)
    }
    fn fill_rows(unit: usize, [to, pitch, value, count, rows, ..]: [usize; 7]) -> Result<Work> {
        copies::fill(Place::rows(to, pitch), value as u32, unit, count, rows)
    }
    let flat: Read = |[to, from, bytes, ..]| copies::flat(to, from, bytes);
    let (arguments, read): (usize, Read) = match name.replace("Async", "").as_str() {
        "cuMemcpy" | "cuMemcpyHtoD_v2" | "cuMemcpyDtoH_v2" | "cuMemcpyDtoD_v2" => (3, flat),
        "cudaMemcpy" => (4, flat),
        "cuMemcpyPeer" | "cudaMemcpyPeer" => (5, |[to, _, from, _, bytes, ..]| copies::flat(to, from, bytes)),
        "cudaMemcpyToSymbol" => (5, |[to, from, bytes, offset, ..]| copies::to_variable(to, from, bytes, offset)),
        "cudaMemcpyFromSymbol" => (5, |[to, from, bytes, offset, ..]| copies::from_variable(to, from, bytes, offset)),
        "cudaMemcpy2D" => {
            (7, |[to, to_pitch, from, pitch, width, rows, _]| copies::rows(to, to_pitch, from, pitch, width, rows))
        }
        "cuMemcpy2D_v2" | "cuMemcpy2DUnaligned_v2" => (1, |[copy, ..]| copies::rectangles(Pointer(copy as _))),
        "cuMemcpy3D_v2" => (1, |[copy, ..]| copies::boxes(Pointer(copy as _), DriverBox::place)),
        "cudaMemcpy3D" => (1, |[copy, ..]| copies::boxes(Pointer(copy as _), RuntimeBox::place)),
        "cudaMemset" | "cuMemsetD8" | "cuMemsetD8_v2" => (3, |words| fill(1, words)),
        "cuMemsetD16" | "cuMemsetD16_v2" => (3, |words| fill(2, words)),
        "cuMemsetD32" | "cuMemsetD32_v2" => (3, |words| fill(4, words)),
        "cudaMemset2D" | "cuMemsetD2D8" | "cuMemsetD2D8_v2" => (5, |words| fill_rows(1, words)),
        "cuMemsetD2D16" | "cuMemsetD2D16_v2" => (5, |words| fill_rows(2, words)),
        "cuMemsetD2D32" | "cuMemsetD2D32_v2" => (5, |words| fill_rows(4, words)),
        _ => return None,
    };
    let is_queued = name.contains("Async");
    Some(Box::new(move |words| {
        let work = read(std::array::from_fn(|index| words[index]));
        if is_queued { on(Handle(words[arguments]), work) } else { now(work) }.into_word()
    }))
}

fn of_streams(name: &'static str, null_is_per_thread: bool) -> Option<Handler> {
    Some(match name {
        "cuStreamCreate"
        | "cuStreamCreateWithPriority"
        | "cudaStreamCreate"
        | "cudaStreamCreateWithFlags"
        | "cudaStreamCreateWithPriority" => of(new_handle),
        "cuStreamSynchronize" | "cuStreamQuery" | "cudaStreamSynchronize" | "cudaStreamQuery" => {
            of(streams::synchronize)
        }
        "cuLaunchHostFunc" | "cuLaunchHostFunc_v2" | "cudaLaunchHostFunc" | "cudaLaunchHostFunc_v2" => {
            of(streams::call_host)
        }
        "cuStreamAddCallback" | "cudaStreamAddCallback" => of(streams::call_back),
        "cuStreamBeginCapture_v2" | "cudaStreamBeginCapture" => {
            of(move |stream| streams::begin_capture(stream, null_is_per_thread))
        }
        "cuStreamEndCapture" | "cudaStreamEndCapture" => of(streams::end_capture),
        "cuStreamIsCapturing" | "cudaStreamIsCapturing" => of(streams::capture_status),
        "cuStreamGetCaptureInfo" => of(streams::capture_id),
        "cuStreamGetCaptureInfo_v2"
        | "cuStreamGetCaptureInfo_v3"
        | "cudaStreamGetCaptureInfo"
        | "cudaStreamGetCaptureInfo_v2"
        | "cudaStreamGetCaptureInfo_v3" => of(streams::capture_graph),
        "cuEventCreate" | "cudaEventCreateWithFlags" => of(streams::create_event),
        "cudaEventCreate" => of(|event| streams::create_event(event, 0)),
        "cuEventDestroy" | "cuEventDestroy_v2" | "cudaEventDestroy" => of(streams::destroy_event),
        "cuEventRecord" | "cuEventRecordWithFlags" | "cudaEventRecord" | "cudaEventRecordWithFlags" => {
            of(streams::record)
        }
        "cuStreamWaitEvent" | "cudaStreamWaitEvent" => of(streams::wait),
        "cuEventElapsedTime" | "cuEventElapsedTime_v2" | "cudaEventElapsedTime" | "cudaEventElapsedTime_v2" => {
            of(streams::elapsed)
        }
        "cuStreamDestroy"
        | "cuStreamDestroy_v2"
        | "cudaStreamDestroy"
        | "cuStreamSetAttribute"
        | "cudaStreamSetAttribute"
        | "cuEventSynchronize"
        | "cudaEventSynchronize"
        | "cuEventQuery"
        | "cudaEventQuery"
        | "cuThreadExchangeStreamCaptureMode"
        | "cudaThreadExchangeStreamCaptureMode" => of(nothing),
        _ => return None,
    })
}

fn of_graphs(name: &'static str) -> Option<Handler> {
    let is_runtime = name.starts_with("cuda");
    let action = name.strip_prefix(if is_runtime { "cudaGraph" } else { "cuGraph" })?.trim_end_matches("_v2");
    // What describes a node of this kind is at `address`.
    let read = move |kind: &str, address: usize| match kind {
        "Kernel" => graphs::kernel(Pointer(address as _), name),
        "Memcpy" if is_runtime => copies::boxes(Pointer(address as _), RuntimeBox::place),
        "Memcpy" => copies::boxes(Pointer(address as _), DriverBox::place),
        "Memset" => copies::fill_node(Pointer(address as _)),
        "Host" => graphs::host(Pointer(address as _)),
        "ChildGraph" => graphs::child(Handle(address)),
        "Empty" => Ok(Work::Nothing(5)),
        "EventWait" => Ok(Work::Nothing(6)),
        "EventRecord" => Ok(Work::Nothing(7)),
        _ => Err::<Work, Status>(client::unmodelled(name)),
    };
    let between = |start: &str, end: &str| action.strip_prefix(start)?.strip_suffix(end);
    if let Some(kind) = between("Add", "Node") {
        return Some(of(move |node, graph, _: usize, _: usize, address| add_node(node, graph, read(kind, address))));
    } else if let Some(kind) = between("Exec", "NodeSetParams") {
        return Some(of(move |executable, node, address| set_node(Some(executable), node, read(kind, address))));
    } else if let Some(kind) = between("", "NodeSetParams") {
        return Some(of(move |node, address| set_node(None, node, read(kind, address))));
    }
    Some(match action {
        "Create" => of(graphs::create),
        "Clone" => of(graphs::clone),
        "Destroy" | "ExecDestroy" => of(graphs::destroy),
        "AddMemcpyNode1D" => {
            of(|node, graph, _: usize, _: usize, to, from, bytes| add_node(node, graph, copies::flat(to, from, bytes)))
        }
        "GetNodes" => of(graphs::list_nodes),
        "NodeGetType" => of(graphs::node_kind),
        "NodeSetEnabled" => of(graphs::enable_node),
        "KernelNodeGetParams" => of(graphs::read_kernel),
        "Instantiate" | "InstantiateWithFlags" | "InstantiateWithParams" => of(graphs::instantiate),
        "ExecUpdate" if name == "cuGraphExecUpdate" => {
            of(|executable, graph, _: usize, outcome| graphs::update(executable, graph, outcome))
        }
        "ExecUpdate" => of(graphs::update),
        "Launch" => of(graphs::launch),
        "Upload" | "AddDependencies" | "RemoveDependencies" => of(nothing),
        _ => return None,
    })
}
