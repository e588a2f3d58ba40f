// Stands in for the runtime's launch functions. Each launch becomes a plain call of the kernel's host function,
// then a mark whose operands the compiler prints as numbers where it has proved them constant.
extern "C++" {
#define NVOCC_INLINE inline __attribute__((always_inline))
#define NVOCC_FIGURES "g"(block.x), "g"(block.y), "g"(block.z), "g"(shared), "g"(grid.x), "g"(grid.y), "g"(grid.z), \
    "g"(cluster.x), "g"(cluster.y), "g"(cluster.z), "g"(cooperative)

// Neither compiler inlines a function that calls one which returns twice.
extern "C" void nvocc_kernel_body() noexcept __attribute__((returns_twice));
extern "C" unsigned nvocc_unknown(...) noexcept;

// A kernel can write through the pointers that it is given, even to the host's stack on some systems.
template <class... Arguments> NVOCC_INLINE void nvocc_expose(Arguments &...arguments) {
    nvocc_unknown(__builtin_addressof(arguments)...);
}

struct nvocc_shape {
    dim3 grid, block;
    size_t shared;
    dim3 cluster;
    int cooperative;

    // Has the figures computed before the call, so that no other call comes between it and the mark.
    NVOCC_INLINE nvocc_shape pinned() const {
        __asm__ volatile("" : : NVOCC_FIGURES);
        return *this;
    }

    NVOCC_INLINE void mark(int site, int = 0) const {
        __asm__ volatile(".ascii \"nvocc-launch %0/%1/%2/%3/%4/%5/%6/%7/%8/%9/%10/%11\"" : : "g"(site), NVOCC_FIGURES);
    }

    NVOCC_INLINE cudaError_t launch(int site, const void *kernel, void **arguments) const {
        // The real call lets the callee see the arguments.
        __asm__ volatile("" : : "g"(arguments) : "memory");
        const nvocc_shape shape = pinned();
        const cudaError_t result = ((cudaError_t (*)())kernel)();
        shape.mark(site);
        return result;
    }
};

NVOCC_INLINE dim3 nvocc_unknown_sides() {
    return dim3(nvocc_unknown(), nvocc_unknown(), nvocc_unknown());
}

NVOCC_INLINE nvocc_shape nvocc_configure(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = 0) {
    return nvocc_shape{grid, block, shared, dim3(), 0}.pinned();
}

// Without a block, the kernel's own `__block_size__` holds, and the grid counts clusters.
NVOCC_INLINE nvocc_shape nvocc_configure(dim3) {
    return nvocc_configure(nvocc_unknown_sides(), nvocc_unknown_sides());
}

NVOCC_INLINE void nvocc_apply(nvocc_shape &shape, const cudaLaunchConfig_t *config, unsigned index) {
    if (index >= config->numAttrs) return;
    const cudaLaunchAttribute &attribute = config->attrs[index];
    if (attribute.id == cudaLaunchAttributeCooperative) shape.cooperative = attribute.val.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension)
        shape.cluster = dim3(attribute.val.clusterDim.x, attribute.val.clusterDim.y, attribute.val.clusterDim.z);
}

// Loops are not unrolled in the probe, so this one is written out.
NVOCC_INLINE nvocc_shape nvocc_shape_of(const cudaLaunchConfig_t *config) {
    nvocc_shape shape{config->gridDim, config->blockDim, config->dynamicSmemBytes, dim3(), 0};
    nvocc_apply(shape, config, 0), nvocc_apply(shape, config, 1), nvocc_apply(shape, config, 2);
    nvocc_apply(shape, config, 3), nvocc_apply(shape, config, 4), nvocc_apply(shape, config, 5);
    if (config->numAttrs > 6) shape.cluster = nvocc_unknown_sides(), shape.cooperative = nvocc_unknown();
    return shape;
}

#define NVOCC_LAUNCH(name, cooperative) \
    static NVOCC_INLINE cudaError_t name( \
        const void *kernel, dim3 grid, dim3 block, void **arguments = 0, size_t shared = 0, cudaStream_t = 0) { \
        return nvocc_shape{grid, block, shared, dim3(), cooperative}.launch(site, kernel, arguments); \
    } \
    template <class T> static NVOCC_INLINE cudaError_t name( \
        T *kernel, dim3 grid, dim3 block, void **arguments = 0, size_t shared = 0, cudaStream_t = 0) { \
        return name((const void *)kernel, grid, block, arguments, shared); \
    }

// A call of `cudaLaunchKernel` becomes one of `nvocc_site<7>::cudaLaunchKernel`.
template <int site> struct nvocc_site {
    NVOCC_LAUNCH(cudaLaunchKernel, 0)
    NVOCC_LAUNCH(cudaLaunchCooperativeKernel, 1)

    static NVOCC_INLINE cudaError_t cudaLaunchKernelExC(
        const cudaLaunchConfig_t *config, const void *kernel, void **arguments) {
        return nvocc_shape_of(config).launch(site, kernel, arguments);
    }

    template <class... Parameters, class... Arguments> static NVOCC_INLINE cudaError_t cudaLaunchKernelEx(
        const cudaLaunchConfig_t *config, void (*kernel)(Parameters...), Arguments &&...arguments) {
        const nvocc_shape shape = nvocc_shape_of(config).pinned();
        shape.mark(site, (kernel(static_cast<Arguments &&>(arguments)...), 0));
        return (cudaError_t)nvocc_unknown();
    }

    template <class... Arguments> static NVOCC_INLINE cudaError_t cudaLaunchKernelEx(
        const cudaLaunchConfig_t *config, const void *handle, Arguments &&...) {
        return cudaLaunchKernelExC(config, handle, 0);
    }
};

// These are marked as launches are, under numbers that no site has.
#define NVOCC_ASKS_LIMITS(name, parameters) \
    extern "C" NVOCC_INLINE cudaError_t name parameters { \
        nvocc_shape{}.launch(1000000001, kernel, 0); \
        return (cudaError_t)nvocc_unknown(out); \
    }
NVOCC_ASKS_LIMITS(cudaFuncGetAttributes, (cudaFuncAttributes *out, const void *kernel))
NVOCC_ASKS_LIMITS(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int *out, const void *kernel, int, size_t))
NVOCC_ASKS_LIMITS(
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (int *out, const void *kernel, int, size_t, unsigned))

extern "C" NVOCC_INLINE cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value) {
    if (__builtin_constant_p(attribute) && attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
        nvocc_shape{dim3(), dim3(), (size_t)value, dim3(), 0}.launch(1000000002, kernel, 0);
    return (cudaError_t)nvocc_unknown();
}

// These take a kernel and do not launch it. They lose its address, and keep what they write unknown.
#define NVOCC_QUERY(name, parameters, written) \
    extern "C" NVOCC_INLINE cudaError_t name parameters { return (cudaError_t)nvocc_unknown(written); }
NVOCC_QUERY(cudaFuncSetCacheConfig, (const void *, cudaFuncCache), 0)
NVOCC_QUERY(cudaFuncSetSharedMemConfig, (const void *, cudaSharedMemConfig), 0)
NVOCC_QUERY(cudaFuncGetName, (const char **out, const void *), out)
NVOCC_QUERY(cudaOccupancyAvailableDynamicSMemPerBlock, (size_t *out, const void *, int, int), out)
NVOCC_QUERY(cudaOccupancyMaxPotentialClusterSize, (int *out, const void *, const cudaLaunchConfig_t *), out)
NVOCC_QUERY(cudaOccupancyMaxActiveClusters, (int *out, const void *, const cudaLaunchConfig_t *), out)
}
