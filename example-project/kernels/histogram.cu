struct Bins {
    float lowest, width;
    int count;
};

// Needs one counter of dynamic shared memory for each bin.
extern "C" __global__ void histogram(const float* values, size_t n, Bins bins, unsigned* counts) {
    extern __shared__ unsigned own[];
    for (int bin = threadIdx.x; bin < bins.count; bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int bin = (values[i] - bins.lowest) / bins.width;
        if (bin >= 0 && bin < bins.count) atomicAdd(&own[bin], 1);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < bins.count; bin += blockDim.x) atomicAdd(&counts[bin], own[bin]);
}
