// Loads the images of images.cu through the driver, and asks about their kernels.
#include "answers.h"

static int attribute(CUfunction kernel, int which) {
    int value = -77;
    cuFuncGetAttribute(&value, (CUfunction_attribute)which, kernel);
    return value;
}
static void attributes(const char* name, CUfunction kernel) {
    printf("%s:", name);
    for (int which = 0; which < 16; which++) printf(" %d", attribute(kernel, which));
    puts("");
}
static float* a;
static void* arguments[] = {&a, &a, &a};
static CUresult launch(CUfunction kernel, unsigned threads, unsigned shared = 0) {
    return cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, shared, 0, arguments, 0);
}
static CUlaunchConfig* clustered(unsigned blocks, unsigned size, unsigned threads = 128) {
    static CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    static CUlaunchConfig config;
    cluster.value.clusterDim = {size, 1, 1};
    config = {blocks, 1, 1, threads, 1, 1, 0, 0, &cluster, 1};
    return &config;
}
static size_t by_threads(int threads) { return threads * 400; }

int main() {
    CUcontext context, current;
    CUmodule module;
    CUfunction light, bounded, tiled, deep, other;
    CUdeviceptr memory;
    int n, m;
    size_t bytes, offset;
    SAY(cuInit(0));
    SAY(cuModuleLoad(&module, "sm_90.cubin"));
    SAY(cuMemAlloc(&memory, 4096));
    SAY(cuCtxGetDevice(&n));
    SAY(cuCtxSynchronize());
    cuDevicePrimaryCtxRetain(&context, 0);
    SAY(cuCtxPopCurrent(&current));
    SAY(cuCtxPushCurrent(context));
    cuCtxGetCurrent(&current);
    SHOW(current == context);
    cuMemAlloc((CUdeviceptr*)&a, 1 << 20);

    for (const char* file : {"missing.cubin", "sm_80.cubin", "sm_100.cubin", "sm_80.fatbin", "compute_100.fatbin", "huge.ptx",
                             "broken.ptx", "unresolved.ptx", "compute_75.fatbin", "compute_80.ptx", "sm_90.cubin"}) {
        CUresult status = cuModuleLoad(&module, file);
        printf("%s: %s\n", file, name_of(status));
        if (status == CUDA_SUCCESS && cuModuleGetFunction(&light, module, "light") == CUDA_SUCCESS) attributes("light", light);
    }
    cuModuleGetFunction(&bounded, module, "bounded");
    cuModuleGetFunction(&tiled, module, "tiled");
    cuModuleGetFunction(&deep, module, "deep");
    attributes("bounded", bounded);
    attributes("tiled", tiled);
    attributes("deep", deep);
    SAY(cuFuncGetAttribute(&n, (CUfunction_attribute)99, light));
    SAY(cuFuncGetParamInfo(light, 2, &offset, &bytes));
    SHOW(offset); SHOW(bytes);
    SAY(cuFuncGetParamInfo(light, 3, &offset, &bytes));
    SAY(cuModuleGetGlobal(&memory, &bytes, module, "weights"));
    SHOW(bytes);
    SAY(cuModuleGetGlobal(&memory, &bytes, module, "counter"));
    cuMemcpyDtoH(&n, memory, 4);
    SHOW(n);
    SAY(cuModuleGetGlobal(&memory, &bytes, module, "countre"));

    SAY(launch(0, 32));
    SAY(launch(bounded, 512));
    SAY(launch(light, 32, 300000));
    SAY(cuLaunchKernel(light, 1, 1, 1, 1, 1, 65, 0, 0, arguments, 0));
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 216065));
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, -1));
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_NUM_REGS, 32));
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 101));
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled, 128, 60000)); SHOW(n);
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled, 0, 0));
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled, 2048, 0)); SHOW(n);
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, bounded, 512, 0)); SHOW(n);
    SAY(cuOccupancyMaxPotentialBlockSize(&n, &m, tiled, 0, 60000, 0)); SHOW(n); SHOW(m);
    SAY(cuOccupancyMaxPotentialBlockSize(&n, &m, tiled, by_threads, 0, 0)); SHOW(n); SHOW(m);
    SAY(cuOccupancyMaxPotentialBlockSize(&n, &m, light, 0, 0, 200)); SHOW(n); SHOW(m);
    SAY(cuOccupancyMaxPotentialBlockSize(&n, &m, bounded, 0, 0, 0)); SHOW(n); SHOW(m);
    for (int blocks : {1, 4, 5, 7, 13, 14, 17}) {
        bytes = 1;
        CUresult status = cuOccupancyAvailableDynamicSMemPerBlock(&bytes, tiled, blocks, 128);
        printf("shared memory for %d blocks: %s %zu\n", blocks, name_of(status), bytes);
    }
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 216064));
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled, 128, 60000)); SHOW(n);
    SAY(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, tiled, 2, 128)); SHOW(bytes);
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100));
    SAY(launch(tiled, 32, 101));
    SAY(cuFuncSetCacheConfig(tiled, CU_FUNC_CACHE_PREFER_L1));
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled, 128, 0)); SHOW(n);
    SAY(cuFuncSetAttribute(tiled, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50));
    SAY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled, 128, 0)); SHOW(n);
    attributes("tiled", tiled);

    SAY(cuLaunchKernelEx(clustered(16, 8), light, arguments, 0));
    SAY(cuLaunchKernelEx(clustered(12, 8), light, arguments, 0));
    SAY(cuLaunchKernelEx(clustered(16, 16), light, arguments, 0));
    SAY(cuLaunchKernelEx(clustered(16, 0), light, arguments, 0));
    SAY(cuOccupancyMaxActiveClusters(&n, light, clustered(16, 4))); SHOW(n);
    SAY(cuOccupancyMaxActiveClusters(&n, light, clustered(16, 16)));
    SAY(cuOccupancyMaxPotentialClusterSize(&n, light, clustered(16, 1))); SHOW(n);
    SAY(cuFuncSetAttribute(light, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    SAY(cuOccupancyMaxPotentialClusterSize(&n, light, clustered(16, 1))); SHOW(n);
    SAY(cuLaunchKernelEx(clustered(16, 16), light, arguments, 0));
    SAY(cuLaunchKernelEx(clustered(34, 17), light, arguments, 0));
    for (int side = 0; side < 3; side++) cuFuncSetAttribute(bounded, CUfunction_attribute(11 + side), side ? 1 : 2);
    attributes("bounded", bounded);
    SAY(launch(bounded, 32));
    SAY(cuLaunchKernelEx(clustered(16, 4), bounded, arguments, 0));
    SAY(cuLaunchCooperativeKernel(light, 265, 1, 1, 1024, 1, 1, 0, 0, arguments));

    CUlibrary library;
    CUkernel kernel;
    SAY(cuLibraryLoadFromFile(&library, "sm_80.fatbin", 0, 0, 0, 0, 0, 0));
    SAY(cuLibraryGetKernel(&kernel, library, "light"));
    SAY(cuLibraryLoadFromFile(&library, "compute_75.fatbin", 0, 0, 0, 0, 0, 0));
    SAY(cuLibraryGetKernel(&kernel, library, "lihgt"));
    SAY(cuLibraryGetKernel(&kernel, library, "light"));
    SAY(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 70000, kernel, 0));
    SAY(cuKernelGetFunction(&other, kernel));
    SAY(launch(other, 32, 70000));
    SAY(launch((CUfunction)kernel, 32, 70000));

    cuModuleLoad(&module, "huge.ptx");
    SAY(cuModuleGetFunction(&other, module, "tiled"));
    SAY(launch(other, 32));
    cuModuleLoad(&module, "exact.ptx");
    cuModuleGetFunction(&other, module, "exact");
    attributes("exact", other);
    SAY(launch(other, 1));
    SAY(launch(other, 128));
    SAY(cuLaunchKernel(other, 1, 1, 1, 32, 4, 1, 0, 0, 0, 0));

    void* address = &n;
    CUdriverProcAddressQueryResult found;
    SAY(cuGetProcAddress("cuNothing", &address, 12000, 0, &found)); SHOW(address != 0); SHOW(found);
    SAY(cuGetProcAddress("cuMemAlloc", &address, 12000, 0, &found)); SHOW(found);
    SAY(((decltype(&cuMemAlloc))address)(&memory, 0));
    SAY(cuGetProcAddress("cuCtxCreate", &address, 11000, 0, &found));
    SAY(((CUresult (*)(CUcontext*, unsigned, int))address)(&current, 0, 0));
    SAY(cuCtxDestroy(current));
    SAY(cuCtxSynchronize());
}
