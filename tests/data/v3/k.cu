#ifndef TILE
#define TILE 1024
#endif

extern "C" __global__ void tile(float* p) {
    __shared__ float s[TILE];
    s[threadIdx.x] = *p;
    __syncthreads();
    *p = s[5];
}

extern "C" __global__ void finish(float* p) { *p = 0; }

void run(float* p, int blocks, int threads) {
    tile<<<blocks, 128>>>(p);
    tile<<<blocks, threads>>>(p);
}
