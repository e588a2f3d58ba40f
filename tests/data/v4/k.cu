__global__ void step(float* values) { values[threadIdx.x] += 1; }

int main() {
    int threads;
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
    step<<<64, threads / 4>>>(nullptr);
}
