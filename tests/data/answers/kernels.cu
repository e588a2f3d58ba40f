// Launches kernels through the runtime, beyond runtime.cu. elsewhere.cu has code for sm_80 alone.
#include "answers.h"
#include <thread>

__global__ void elsewhere(float* a);
__device__ int counter = 7;
__constant__ float weights[8];
__managed__ int total = 5;
__global__ void light(float* a) { a[0] = weights[counter] + total; }
__global__ void __launch_bounds__(256) bounded(float* a) { a[0] = 1; }
__global__ void __cluster_dims__(2, 1, 1) paired(float* a) { a[0] = 1; }
__global__ void __cluster_dims__() any_cluster(float* a) { a[0] = 1; }
template <int N> __global__ void tiled(float* a) { __shared__ float t[N]; t[threadIdx.x] = *a; __syncthreads(); *a = t[5]; }
__global__ void bottomless(float* a, int n) { float v[150000]; for (int i = 0; i < n; i++) v[i * n] = a[i]; *a = v[n]; }
#if __CUDACC_VER_MAJOR__ >= 13
__global__ void __block_size__((256, 1, 1), (2, 1, 1)) sized(float* a) { a[0] = 1; }
#endif
void on_the_host() {}

template <class Kernel> void attributes(const char* name, Kernel kernel) {
    cudaFuncAttributes f;
    cudaFuncGetAttributes(&f, kernel);
    printf("%s: %zu %zu %zu %d %d %d %d %d %d %d %d %d %d %d\n", name, f.sharedSizeBytes, f.constSizeBytes, f.localSizeBytes,
           f.maxThreadsPerBlock, f.numRegs, f.ptxVersion, f.binaryVersion, f.cacheModeCA, f.maxDynamicSharedSizeBytes,
           f.preferredShmemCarveout, f.clusterDimMustBeSet, f.requiredClusterWidth, f.requiredClusterHeight,
           f.nonPortableClusterSizeAllowed);
}
static cudaLaunchConfig_t* clustered(unsigned blocks, unsigned size) {
    static cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    static cudaLaunchConfig_t config;
    cluster.val.clusterDim = {size, 1, 1};
    config = {blocks, 128, 0, 0, &cluster, 1};
    return &config;
}

int main() {
    float* a;
    int n, m;
    size_t bytes;
    cudaFuncAttributes f;
    cudaMalloc(&a, 1 << 20);
    void* arguments[] = {&a};
    TRY(cudaSetDevice(1));
    TRY(cudaDeviceGetAttribute(&n, (cudaDeviceAttr)999, 0));
    attributes("light", light);
    attributes("paired", paired);
    attributes("any_cluster", any_cluster);
    attributes("tiled", tiled<1000>);
    TRY(elsewhere<<<1, 32>>>(a));
    TRY(cudaFuncGetAttributes(&f, elsewhere));
    TRY(cudaLaunchKernel((void*)on_the_host, 1, 32, arguments));
    TRY(cudaFuncGetAttributes(&f, (void*)on_the_host));
    TRY(light<<<1, 1025>>>(a));
    TRY(light<<<0, 32>>>(a));
    TRY(light<<<dim3(1, 65536), 32>>>(a));
    TRY(light<<<1, dim3(1, 1, 65)>>>(a));
    TRY(light<<<1, 32, 50000>>>(a));
    TRY(light<<<1, 32, 300000>>>(a));
    TRY(bounded<<<1, 512>>>(a));
    TRY(bottomless<<<1, 32>>>(a, 1));
#if __CUDACC_VER_MAJOR__ >= 13
    TRY(sized<<<3, 1>>>(a));
    TRY(sized<<<3, 256>>>(a));
    TRY(sized<<<3, 64>>>(a));
#endif
    TRY(any_cluster<<<2, 32>>>(a));
    TRY(cudaLaunchKernelEx(clustered(4, 2), any_cluster, a));
    TRY(cudaLaunchKernelEx(clustered(4, 4), paired, a));
    TRY(cudaLaunchKernelEx(clustered(16, 16), light, a));
    TRY(cudaOccupancyMaxActiveClusters(&n, light, clustered(16, 8))); SHOW(n);
    TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, paired, 32, 0)); SHOW(n);
    TRY(cudaOccupancyMaxPotentialBlockSize(&n, &m, tiled<9000>, 1000)); SHOW(n); SHOW(m);
    TRY(cudaDeviceSetCacheConfig(cudaFuncCachePreferEqual));
    TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, tiled<9000>, 128, 0)); SHOW(n);
    TRY(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));

    // The last error belongs to a thread, and outlasts calls that succeed.
    light<<<1, 32, 50000>>>(a);
    light<<<1, 32>>>(a);
    std::thread([] { SAY(cudaGetLastError()); }).join();
    SAY(cudaDeviceSynchronize());
    SAY(cudaPeekAtLastError());
    SAY(cudaGetLastError());
    SAY(cudaGetLastError());
    puts(cudaGetErrorString(cudaErrorNoKernelImageForDevice));

    TRY(cudaMemcpyFromSymbol(&n, counter, 4)); SHOW(n); SHOW(total);
    TRY(cudaMemcpyToSymbol(weights, arguments, 8, 28));
    TRY(cudaMemcpyToSymbol(n, &m, 4));
    TRY(cudaGetSymbolSize(&bytes, weights)); SHOW(bytes);
    cudaFunction_t function;
    TRY(cudaGetFuncBySymbol(&function, (void*)light));
    SAY(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, arguments, 0));
    for (int limit : {0, 2}) TRY(cudaDeviceGetLimit(&bytes, (cudaLimit)limit); SHOW(bytes));
    TRY(cudaDeviceGetStreamPriorityRange(&n, &m)); SHOW(n); SHOW(m);
}
