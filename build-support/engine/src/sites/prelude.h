// Stands in for the runtime's functions that launch a kernel, set its attributes or ask about the GPU. Each becomes
// an `asm` statement, which the optimizer keeps in its place and which hides nothing from it.
extern "C++" {
#define NVOCC_INLINE inline __attribute__((always_inline))

// Neither compiler inlines a function that calls one which returns twice.
extern "C" void nvocc_kernel_body() noexcept __attribute__((returns_twice));
// Its result is the program's input.
extern "C" unsigned nvocc_unknown(...) noexcept;
// These give what may differ from one GPU to the next.
extern "C" cudaDeviceProp nvocc_gpu_properties() noexcept;
extern "C" cudaFuncAttributes nvocc_gpu_attributes() noexcept;
extern "C" int nvocc_gpu_figure() noexcept;

// A kernel can write through the pointers that it is given, even to the host's stack on some systems.
template <class... Arguments> NVOCC_INLINE void nvocc_expose(Arguments &...arguments) {
    nvocc_unknown(__builtin_addressof(arguments)...);
}

// Without a kernel, it is the launch of the function that was called last. An attribute of -1 is not set.
NVOCC_INLINE void nvocc_launch(int site, const void *kernel, unsigned x, unsigned y, unsigned z, size_t shared,
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned cluster_x, unsigned cluster_y, unsigned cluster_z,
    int cooperative, int carveout, int shared_mode, int large_clusters) {
    __asm__ volatile("nvocc-launch" : : "g"(site), "g"(kernel), "g"(x), "g"(y), "g"(z), "g"(shared), "g"(grid_x),
        "g"(grid_y), "g"(grid_z), "g"(cluster_x), "g"(cluster_y), "g"(cluster_z), "g"(cooperative), "g"(carveout),
        "g"(shared_mode), "g"(large_clusters));
}

NVOCC_INLINE cudaError_t nvocc_set(const void *kernel, int attribute, int value) {
    int status;
    __asm__ volatile("nvocc-set" : "=r"(status) : "g"(kernel), "g"(attribute), "g"(value));
    return (cudaError_t)status;
}

// The question is a `cudaDeviceAttr`, or one of those below. An answer that nothing uses goes away.
NVOCC_INLINE int nvocc_ask(int question, const void *kernel = 0, int threads = 0, size_t shared = 0) {
    int answer;
    __asm__("nvocc-ask" : "=r"(answer) : "g"(question), "g"(kernel), "g"(threads), "g"(shared));
    return answer;
}

// The same for a field of `cudaDeviceProp`, which is taken to keep its value whoever gets its address.
NVOCC_INLINE int nvocc_property(int question) {
    int answer;
    __asm__("nvocc-property" : "=r"(answer) : "g"(question), "g"(0));
    return answer;
}

enum { nvocc_largest_block = -1, nvocc_registers = -2, nvocc_static_shared = -3, nvocc_blocks = -4, nvocc_suggested = -5 };

struct nvocc_shape {
    dim3 grid, block;
    size_t shared;
    dim3 cluster;
    int cooperative, carveout, shared_mode, large_clusters;

    NVOCC_INLINE void mark(int site, int = 0, const void *kernel = 0) const {
        nvocc_launch(site, kernel, block.x, block.y, block.z, shared, grid.x, grid.y, grid.z, cluster.x, cluster.y,
            cluster.z, cooperative, carveout, shared_mode, large_clusters);
    }

    NVOCC_INLINE cudaError_t launch(int site, const void *kernel, void **arguments) const {
        mark(site, 0, kernel);
        return (cudaError_t)nvocc_unknown(arguments);
    }

    NVOCC_INLINE void forget_grouping() {
        cluster = dim3(nvocc_unknown(), nvocc_unknown(), nvocc_unknown());
        cooperative = nvocc_unknown();
    }

    // Older toolkits have no names for the last three.
    NVOCC_INLINE void apply(const cudaLaunchConfig_t *config, unsigned index) {
        if (index >= config->numAttrs) return;
        const cudaLaunchAttribute &attribute = config->attrs[index];
        const int id = attribute.id, value = attribute.val.cooperative;
        if (id == cudaLaunchAttributeCooperative) cooperative = value;
        if (id == cudaLaunchAttributeClusterDimension)
            cluster = dim3(attribute.val.clusterDim.x, attribute.val.clusterDim.y, attribute.val.clusterDim.z);
        if (id == 14) carveout = value;
        if (id == 17 && value != 0) large_clusters = value == 2;
        if (id == 18 && value != 0) shared_mode = value;
    }
};

NVOCC_INLINE nvocc_shape nvocc_configure(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = 0) {
    return nvocc_shape{grid, block, shared, dim3(0, 0, 0), 0, -1, -1, -1};
}

// Without a block, the kernel's own `__block_size__` holds, and the grid counts clusters.
NVOCC_INLINE nvocc_shape nvocc_configure(dim3) {
    const dim3 unknown(nvocc_unknown(), nvocc_unknown(), nvocc_unknown());
    return nvocc_configure(unknown, unknown);
}

// Loops are not unrolled in the probe, so this one is written out.
NVOCC_INLINE nvocc_shape nvocc_shape_of(const cudaLaunchConfig_t *config) {
    nvocc_shape shape = nvocc_configure(config->gridDim, config->blockDim, config->dynamicSmemBytes);
    shape.apply(config, 0), shape.apply(config, 1), shape.apply(config, 2);
    shape.apply(config, 3), shape.apply(config, 4), shape.apply(config, 5);
    if (config->numAttrs > 6) {
        shape.forget_grouping();
        shape.carveout = nvocc_unknown(), shape.shared_mode = nvocc_unknown(), shape.large_clusters = nvocc_unknown();
    }
    return shape;
}

// A node can get its attributes later.
template <class Node> NVOCC_INLINE cudaError_t nvocc_node(int site, const Node *node) {
    nvocc_shape shape = nvocc_configure(dim3(node->gridDim), dim3(node->blockDim), node->sharedMemBytes);
    const void *const kernel = node->func;
    void **const arguments = node->kernelParams;
    shape.forget_grouping();
    return shape.launch(site, kernel, arguments);
}

#define NVOCC_LAUNCH(name, is_cooperative) \
    static NVOCC_INLINE cudaError_t name( \
        const void *kernel, dim3 grid, dim3 block, void **arguments = 0, size_t shared = 0, cudaStream_t = 0) { \
        nvocc_shape shape = nvocc_configure(grid, block, shared); \
        shape.cooperative = is_cooperative; \
        return shape.launch(site, kernel, arguments); \
    } \
    template <class T> static NVOCC_INLINE cudaError_t name( \
        T *kernel, dim3 grid, dim3 block, void **arguments = 0, size_t shared = 0, cudaStream_t = 0) { \
        return name((const void *)kernel, grid, block, arguments, shared); \
    }

#define NVOCC_SUGGEST(name) \
    template <class T> static NVOCC_INLINE cudaError_t name( \
        int *grid, int *block, T kernel, size_t shared = 0, int limit = 0, unsigned = 0) { \
        *grid = nvocc_gpu_figure(); \
        *block = nvocc_ask(nvocc_suggested, (const void *)kernel, limit, shared); \
        return cudaSuccess; \
    }

// A call of `cudaLaunchKernel` becomes one of `nvocc_site<7>::cudaLaunchKernel`.
template <int site> struct nvocc_site {
    NVOCC_LAUNCH(cudaLaunchKernel, 0)
    NVOCC_LAUNCH(cudaLaunchCooperativeKernel, 1)
    NVOCC_SUGGEST(cudaOccupancyMaxPotentialBlockSize)
    NVOCC_SUGGEST(cudaOccupancyMaxPotentialBlockSizeWithFlags)

    static NVOCC_INLINE cudaError_t cudaLaunchKernelExC(
        const cudaLaunchConfig_t *config, const void *kernel, void **arguments) {
        return nvocc_shape_of(config).launch(site, kernel, arguments);
    }

    template <class... Parameters, class... Arguments> static NVOCC_INLINE cudaError_t cudaLaunchKernelEx(
        const cudaLaunchConfig_t *config, void (*kernel)(Parameters...), Arguments &&...arguments) {
        nvocc_shape_of(config).mark(site, 0, (const void *)kernel);
        kernel(static_cast<Arguments &&>(arguments)...);
        return (cudaError_t)nvocc_unknown();
    }

    template <class... Arguments> static NVOCC_INLINE cudaError_t cudaLaunchKernelEx(
        const cudaLaunchConfig_t *config, const void *handle, Arguments &&...) {
        return cudaLaunchKernelExC(config, handle, 0);
    }

    static NVOCC_INLINE cudaError_t cudaGraphAddKernelNode(
        cudaGraphNode_t *added, cudaGraph_t, const cudaGraphNode_t *, size_t, const cudaKernelNodeParams *node) {
        nvocc_node(site, node);
        return (cudaError_t)nvocc_unknown(added);
    }

    static NVOCC_INLINE cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t, const cudaKernelNodeParams *node) {
        return nvocc_node(site, node);
    }

    static NVOCC_INLINE cudaError_t cudaGraphExecKernelNodeSetParams(
        cudaGraphExec_t, cudaGraphNode_t, const cudaKernelNodeParams *node) {
        return nvocc_node(site, node);
    }

    // CUDA 13 has one more parameter before the last.
    template <class Node> static NVOCC_INLINE cudaError_t cudaGraphAddNode(
        cudaGraphNode_t *added, cudaGraph_t, const cudaGraphNode_t *, size_t, Node *node) {
        if (node->type != cudaGraphNodeTypeKernel) return (cudaError_t)nvocc_unknown(added, node);
        nvocc_node(site, &node->kernel);
        return (cudaError_t)nvocc_unknown(added);
    }

    template <class Node> static NVOCC_INLINE cudaError_t cudaGraphAddNode(
        cudaGraphNode_t *added, cudaGraph_t graph, const cudaGraphNode_t *after, const void *, size_t count, Node *node) {
        return cudaGraphAddNode(added, graph, after, count, node);
    }
};

#define NVOCC_RUNTIME extern "C" NVOCC_INLINE cudaError_t

NVOCC_RUNTIME cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value) {
    return nvocc_set(kernel, attribute, value);
}

NVOCC_RUNTIME cudaFuncSetCacheConfig(const void *kernel, cudaFuncCache preference) {
    return nvocc_set(kernel, -1, preference);
}

NVOCC_RUNTIME cudaDeviceSetCacheConfig(cudaFuncCache preference) {
    return nvocc_set(0, -1, preference);
}

NVOCC_RUNTIME cudaDeviceGetAttribute(int *out, cudaDeviceAttr attribute, int) {
    *out = nvocc_ask(attribute);
    return cudaSuccess;
}

NVOCC_RUNTIME cudaGetDeviceProperties(cudaDeviceProp *out, int) {
    *out = nvocc_gpu_properties();
    out->maxThreadsPerBlock = nvocc_property(1);
    out->maxThreadsDim[0] = nvocc_property(2), out->maxThreadsDim[1] = nvocc_property(3);
    out->maxThreadsDim[2] = nvocc_property(4);
    out->maxGridSize[0] = nvocc_property(5), out->maxGridSize[1] = nvocc_property(6);
    out->maxGridSize[2] = nvocc_property(7);
    out->sharedMemPerBlock = nvocc_property(8);
    out->warpSize = nvocc_property(10);
    out->regsPerBlock = nvocc_property(12);
    out->maxThreadsPerMultiProcessor = nvocc_property(39);
    out->major = nvocc_property(75), out->minor = nvocc_property(76);
    out->sharedMemPerMultiprocessor = nvocc_property(81);
    out->regsPerMultiprocessor = nvocc_property(82);
    out->cooperativeLaunch = nvocc_property(95);
    out->sharedMemPerBlockOptin = nvocc_property(97);
    out->maxBlocksPerMultiProcessor = nvocc_property(106);
    out->reservedSharedMemPerBlock = nvocc_property(111);
    out->clusterLaunch = nvocc_property(120);
    return cudaSuccess;
}

// Its name in CUDA 12.
NVOCC_RUNTIME cudaGetDeviceProperties_v2(cudaDeviceProp *out, int device) {
    return cudaGetDeviceProperties(out, device);
}

NVOCC_RUNTIME cudaFuncGetAttributes(cudaFuncAttributes *out, const void *kernel) {
    *out = nvocc_gpu_attributes();
    out->maxThreadsPerBlock = nvocc_ask(nvocc_largest_block, kernel);
    out->numRegs = nvocc_ask(nvocc_registers, kernel);
    out->sharedSizeBytes = nvocc_ask(nvocc_static_shared, kernel);
    return cudaSuccess;
}

NVOCC_RUNTIME cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *out, const void *kernel, int threads, size_t shared, unsigned) {
    *out = nvocc_ask(nvocc_blocks, kernel, threads, shared);
    return cudaSuccess;
}

NVOCC_RUNTIME cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *out, const void *kernel, int threads, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out, kernel, threads, shared, 0);
}

// These take a kernel and do not launch it, so its address stays in sight.
#define NVOCC_QUERY(name, parameters) \
    NVOCC_RUNTIME name parameters { \
        *out = nvocc_gpu_figure(); \
        return cudaSuccess; \
    }
NVOCC_QUERY(cudaOccupancyAvailableDynamicSMemPerBlock, (size_t *out, const void *, int, int))
NVOCC_QUERY(cudaOccupancyMaxPotentialClusterSize, (int *out, const void *, const cudaLaunchConfig_t *))
NVOCC_QUERY(cudaOccupancyMaxActiveClusters, (int *out, const void *, const cudaLaunchConfig_t *))
NVOCC_RUNTIME cudaFuncSetSharedMemConfig(const void *, cudaSharedMemConfig) { return (cudaError_t)nvocc_unknown(); }
NVOCC_RUNTIME cudaFuncGetName(const char **out, const void *) { return (cudaError_t)nvocc_unknown(out); }
}
