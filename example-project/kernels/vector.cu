#include "index.cuh"

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = thread_index();
    if (i < n) y[i] += a * x[i];
}

// Needs one float of dynamic shared memory for each thread.
extern "C" __global__ void reduce_sum(const float* values, float* total, int n) {
    extern __shared__ float partial[];
    int i = thread_index();
    partial[threadIdx.x] = i < n ? values[i] : 0;
    for (unsigned left = blockDim.x; left > 1; left = (left + 1) / 2) {
        __syncthreads();
        if (threadIdx.x < left / 2) partial[threadIdx.x] += partial[threadIdx.x + (left + 1) / 2];
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

template <int RADIUS>
__global__ void blur(const float* in, float* out, int n) {
    int i = thread_index();
    if (i >= n) return;
    float sum = 0;
    for (int offset = -RADIUS; offset <= RADIUS; offset++) sum += in[min(max(i + offset, 0), n - 1)];
    out[i] = sum / (2 * RADIUS + 1);
}

template __global__ void blur<1>(const float*, float*, int);
template __global__ void blur<5>(const float*, float*, int);
