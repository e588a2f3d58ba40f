// One kernel for each thing that a launch can need.
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

__device__ void describe(unsigned* out) {
    unsigned shared;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
    unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z, shared};
    for (int i = 0; i < 7; i++) out[i] = all[i];
}

__device__ void touch_shared() {
    extern __shared__ volatile char memory[];
    memory[0] = 1;
}

extern "C" __global__ void shape(unsigned* out) { touch_shared(), describe(out); }
extern "C" __global__ void free_shape(unsigned* out) { touch_shared(), describe(out); }
extern "C" __global__ void unstated_shared(unsigned* out) { touch_shared(), describe(out); }
extern "C" __global__ void too_much_shared(unsigned* out) { touch_shared(), describe(out); }
extern "C" __global__ void together(unsigned* out) { cg::this_grid().sync(), describe(out); }

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void hopper_only(unsigned* out) { describe(out); }
extern "C" __global__ void __cluster_dims__(4) clustered(unsigned* out) { describe(out); }
extern "C" __global__ void __cluster_dims__(16) wide_cluster(unsigned* out) { describe(out); }
extern "C" __global__ void __cluster_dims__() any_cluster(unsigned* out) {
    describe(out);
    if (threadIdx.x == 0) out[7] = cg::this_cluster().num_blocks();
}
#else
extern "C" __global__ void ampere_only(unsigned* out) { describe(out); }
#endif
