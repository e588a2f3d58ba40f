//! Compiles a kernel with NVRTC for the GPU that it finds, and sizes its launches by that GPU.

use cudarc::driver::sys::{self, CUdevice_attribute, CUfunction_attribute};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

const SOURCE: &str = r#"
extern "C" __global__ void scale(float* a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) a[i] *= FACTOR;
}
extern "C" __global__ void stage(float* a, int n) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = a[threadIdx.x];
    __syncthreads();
    a[threadIdx.x] = tile[0] + n;
}"#;

extern "C" fn no_shared_memory(_threads: i32) -> usize {
    0
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    // SAFETY: there is one stream.
    unsafe { context.disable_event_tracking() };
    let (stream, (major, minor)) = (context.new_stream()?, context.compute_capability()?);
    let options = vec![format!("-arch=compute_{major}{minor}"), "-DFACTOR=2".to_owned()];
    let ptx =
        cudarc::nvrtc::compile_ptx_with_opts(SOURCE, cudarc::nvrtc::CompileOptions { options, ..Default::default() })?;
    let module = context.load_module(ptx)?;
    let (scale, stage) = (module.load_function("scale")?, module.load_function("stage")?);
    let data = stream.clone_htod(&[1f32; 4096])?;
    let launch = |kernel, blocks, threads, shared_mem_bytes| {
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes };
        // SAFETY: these are the parameters of both kernels.
        unsafe { stream.launch_builder(kernel).arg(&data).arg(&4096i32).launch(config) }.map(drop)
    };

    let (blocks, threads) = scale.occupancy_max_potential_block_size(no_shared_memory, 0, 0, None)?;
    launch(&scale, blocks, threads, 0)?;
    let most = context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    stage.set_attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most)?;
    launch(&stage, 1, 256, most as u32)?;

    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    launch(&scale, 32, 128, 0)?;
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags)?.ok_or("no graph")?.launch()?;
    Ok(stream.synchronize()?)
}
