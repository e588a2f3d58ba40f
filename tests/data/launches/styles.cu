// Launches in many styles. After `=>` stand the sites expected of a line, as
// `kernel <grid, block, shared>`, with `?` for what the program computes.
#include <algorithm>
#include <stdexcept>
#include <string>

#include "report.cuh"

struct Pair { int line; float unused[20]; };
struct Counted {
    int line;
    Counted(int line) : line(line) {}
    ~Counted() { fflush(stdout); }
};

KERNEL(plain)
static KERNEL(local)
namespace { KERNEL(anonymous) }
namespace space { KERNEL(inner) template <class T> __forceinline__ KERNEL(typed) }
extern "C" KERNEL(unmangled)
template <int N> KERNEL(tile)
template <> KERNEL(tile<99>)
__global__ void overloaded(int line) { report(line); }
__global__ void overloaded(int line, float) { report(line); }
__global__ void restricted(float *__restrict__, const __grid_constant__ Pair pair) { report(pair.line); }
template <class T> __global__ void deduced(T *__restrict__, Pair pair) { report(pair.line); }
template <class F> __global__ void apply(F function) { function(); }
__global__ void foreign(int);
__global__ void foreign_stored(int);
extern "C" __global__ void foreign_c(int);
KERNEL(queried) KERNEL(tabled) KERNEL(left) KERNEL(right) KERNEL(handed) KERNEL(passed) KERNEL(noded) KERNEL(never)

static __managed__ int managed_threads = 8;
int exported_threads = 40;
void (*table[])(int) = {tabled, foreign_stored};

void kinds_of_kernel() {
    plain<<<1, 32>>>(HERE); // => plain <1, 32, 0>
    local<<<2, 64, 16>>>(HERE); // => local <2, 64, 16>
    anonymous<<<dim3(2, 3), dim3(8, 4, 2)>>>(HERE); // => anonymous <2x3, 8x4x2, 0>
    space::inner<<<1, 33, 0, 0>>>(HERE); // => space::inner <1, 33, 0>
    space::typed<void><<<1, 34>>>(HERE); // => space::typed<void> <1, 34, 0>
    unmangled<<<1, 35>>>(HERE); // => unmangled <1, 35, 0>
    tile<99><<<1, 36>>>(HERE); // => tile<99> <1, 36, 0>
    overloaded<<<1, 37>>>(HERE, 1.f); // => overloaded <1, 37, 0>
    restricted<<<1, 38>>>(nullptr, Pair{HERE}); // => restricted <1, 38, 0>
    deduced<<<1, 39>>>((double *)nullptr, Pair{HERE}); // => deduced<double> <1, 39, 0>
    foreign<<<1, 41>>>(HERE); // => foreign <1, 41, 0>
    foreign_c<<<1, 42>>>(HERE); // => foreign_c <1, 42, 0>
    apply<<<1, 43>>>([] __device__() { report(HERE); }); // => apply<..> <1, 43, 0>
}

void spellings(int n) {
    plain<<<1, 44>>>(HERE), local<<<1, 45>>>(HERE); // => local <1, 45, 0>; plain <1, 44, 0>
    n > 0 ? plain<<<1, 46>>>(HERE) : (void)0; // => plain <1, 46, 0>
    plain << <1, 47>> >(HERE + 0 * sizeof(");'\"") * ')'); // => plain <1, 47, 0>
    plain<<<1, 48>>>(Counted(HERE).line); // => plain <1, 48, 0>
    plain<<<3, // => plain <3, 49, 0>
            49>>>(HERE - 1);
    auto kernel = tile<4>;
    kernel<<<1, 50>>>(HERE); // => tile<4> <1, 50, 0>
    (*kernel)<<<1, 51>>>(HERE); // => tile<4> <1, 51, 0>
    try {
        const std::string text(n, 'x');
        plain<<<1, 52>>>(HERE); // => plain <1, 52, 0>
        if (text.size() > 900) throw std::runtime_error(text);
    } catch (const std::exception &) {
    }
}

template <int N> static void by_template(int n) {
    const dim3 block(N, 4);
    tile<N><<<n + exported_threads, block, N * sizeof(float)>>>(HERE); // => tile<16> <?, 16x4, 64>; tile<64> <?, 64x4, 256>
}
#define CASE(N) case N: by_template<N>(n); break;
#define LAUNCH(kernel, threads) kernel<<<1, threads>>>(HERE)

static void twice(int threads) {
    plain<<<1, threads>>>(HERE); // => plain <1, 128, 0>; plain <1, 256, 0>
    if (cudaError_t error = cudaGetLastError()) printf("error %s at %d\n", cudaGetErrorString(error), threads);
}
void exported(int threads) {
    local<<<1, threads>>>(HERE); // => local <1, ?, 0>; local <1, 96, 0>
}
template <class K> void any_kernel(K kernel, dim3 block) {
    kernel<<<1, block>>>(HERE); // => tile<5> <1, 5x5, 0>; tile<6> <1, 6x6, 0>
}
struct Launcher {
    int threads;
    void go() const { plain<<<1, threads>>>(HERE); } // => plain <1, 53, 0>
};

void helpers(int n) {
    switch (n) { CASE(16) CASE(64) }
    LAUNCH(plain, 54); // => plain <1, 54, 0>
    twice(128), twice(256);
    exported(96);
    any_kernel(tile<5>, dim3(5, 5)), any_kernel(tile<6>, dim3(6, 6));
    Launcher{53}.go();
    auto lambda = [&](int threads) { plain<<<n, threads>>>(HERE); }; // => plain <?, 55, 0>; plain <?, 56, 0>
    lambda(55), lambda(56);
    for (int i = 0; i < n; i += 40) plain<<<1, 57>>>(HERE); // => plain <1, 57, 0>
}

static __attribute__((noinline)) void halve(int *threads) { *threads /= exported_threads / 20; }

void computed(int n) {
    int clamped = 32;
    if (n < clamped) clamped = n;
    plain<<<1, clamped>>>(HERE); // => plain <1, ?, 0>
    int raised = 32;
    if (n > 32) raised = n, fflush(stdout);
    plain<<<1, raised>>>(HERE); // => plain <1, ?, 0>
    if (n > 32) fflush(stderr);
    plain<<<1, std::min(n, 1024)>>>(HERE); // => plain <1, ?, 0>
    plain<<<1, n < 32 ? 64 : 128>>>(HERE); // => plain <1, 64, 0>; plain <1, 128, 0>
    plain<<<dim3(n, 2), dim3(2, n, 3), 8>>>(HERE); // => plain <?x2, 2x?x3, 8>
    plain<<<4, 58, n * 4>>>(HERE); // => plain <4, 58, ?>
    for (int threads = 512; threads <= 2048; threads *= 2) {
        if (threads > n * 16) break;
        plain<<<1, threads>>>(HERE); // => plain <1, ?, 0>
    }
    int changed = 120;
    halve(&changed);
    plain<<<1, changed>>>(HERE); // => plain <1, ?, 0>
    int reachable = 30;
    deduced<<<1, 1>>>(&reachable, Pair{HERE}); // => deduced<int> <1, 1, 0>
    plain<<<1, reachable>>>(HERE); // => plain <1, ?, 0>
    plain<<<1, exported_threads>>>(HERE); // => plain <1, ?, 0>
    cudaDeviceSynchronize();
    plain<<<1, managed_threads>>>(HERE); // => plain <1, ?, 0>
    plain<<<1, 59>>>(HERE); // => plain <1, 59, 0>
}

void queries() {
    cudaFuncAttributes attributes;
    int blocks = 1, grid = 1, threads = 64;
    cudaFuncSetAttribute(queried, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
    cudaFuncSetCacheConfig(queried, cudaFuncCachePreferShared);
    cudaFuncGetAttributes(&attributes, queried);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, queried, 60, 0);
    queried<<<blocks, 60, 60000>>>(HERE); // => queried <?, 60, 60000>
    cudaOccupancyMaxPotentialBlockSize(&grid, &threads, queried);
    cudaOccupancyMaxPotentialBlockSize(&grid, &threads, local);
    local<<<1, threads>>>(HERE); // => local <1, ?, 0>
}

static cudaLaunchConfig_t configured(int threads, cudaLaunchAttribute *attributes, int count) {
    cudaLaunchConfig_t config = {};
    config.gridDim = 4, config.blockDim = threads, config.dynamicSmemBytes = 32;
    config.attrs = attributes, config.numAttrs = count;
    return config;
}

void runtime_functions(int n) {
    int line;
    void *arguments[] = {&line};
    line = HERE, cudaLaunchKernel((char *)plain, 2, 61, arguments); // => plain <2, 61, 0>
    line = HERE, ::cudaLaunchKernel((const void *)tile<7>, {2, 2}, dim3(62, 2), arguments, 24, 0); // => tile<7> <2x2, 62x2, 24>
    line = HERE, cudaLaunchKernel((void *)foreign, 1, n, arguments, 0, 0); // => foreign <1, ?, 0>
    line = HERE, cudaLaunchCooperativeKernel((char *)local, 2, 63, arguments); // => local <2, 63, 0> cooperative
    line = HERE, cudaLaunchCooperativeKernel((void *)local, 3, 65, arguments, 8, 0); // => local <3, 65, 8> cooperative

    const cudaLaunchConfig_t bare = configured(66, nullptr, 0);
    cudaLaunchKernelEx(&bare, tile<8>, HERE); // => tile<8> <4, 66, 32>
    line = HERE, cudaLaunchKernelExC(&bare, (void *)plain, arguments); // => plain <4, 66, 32>

    cudaLaunchAttribute attributes[2];
    attributes[0].id = cudaLaunchAttributeCooperative, attributes[0].val.cooperative = 1;
    attributes[1].id = cudaLaunchAttributeClusterDimension, attributes[1].val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t together = configured(67, attributes, 1), clustered = configured(68, attributes + 1, 1);
    int clusters;
    cudaLaunchKernelEx(&together, plain, HERE); // => plain <4, 67, 32> cooperative
    cudaOccupancyMaxActiveClusters(&clusters, queried, &clustered);
    cudaLaunchKernelEx(&clustered, queried, HERE); // => queried <4, 68, 32> cluster 2
    attributes[1].val.clusterDim.x = n / 16;
    cudaLaunchKernelEx(&clustered, plain, HERE); // => plain <4, 68, 32> cluster ?
}

static __attribute__((noinline)) void not_inlined(void (*kernel)(int), int threads) {
    kernel<<<1, threads>>>(HERE); // => passed <1, 74, 0>
}
void (*volatile kept)(int);

// The kernels that are launched with line 0 must be reported as not fully known.
void pointers(int n) {
    tabled<<<1, 69>>>(HERE); // => tabled <1, 69, 0>
    table[n & 1]<<<1, 70>>>(0);
    (n > 20 ? left : right)<<<1, 71>>>(HERE); // => left <1, 71, 0>; right <1, 71, 0>
    not_inlined(passed, 74);
    kept = handed, kept<<<1, 72>>>(0);
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t ready;
    int line;
    void *arguments[] = {&line};
    cudaKernelNodeParams parameters = {(void *)noded, 1, 73, 0, arguments};
    cudaGraphCreate(&graph, 0);
    line = HERE, cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters); // => noded <1, 73, 0> cluster ?
    cudaGraphInstantiate(&ready, graph, 0), cudaGraphLaunch(ready, 0);
}

static void uncalled() { never<<<1, 2048>>>(HERE); }
template <int N> void uninstantiated() { never<<<1, N>>>(HERE); }
void dead() {
    const bool debug = false;
    if (debug) never<<<1, 2048>>>(HERE);
}

int main(int count, char **) {
    kinds_of_kernel();
    queries();
    for (int n : {16 * count, 64 * count}) spellings(n), helpers(n), computed(n), runtime_functions(n), pointers(n);
    return cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess;
}
