// The kernels that modules.cu loads, from each kind of image.
__device__ int counter = 7;
__constant__ float weights[8] = {1, 2};
extern "C" {
__global__ void light(float* a, char c, double d) { a[0] = c + d + weights[counter]; }
__global__ void __launch_bounds__(256) bounded(float* a) { a[0] = 1; }
__global__ void tiled(float* a) { __shared__ float t[4096]; t[threadIdx.x] = *a; __syncthreads(); *a = t[5]; }
__global__ void deep(float* a, int n) { float v[300]; for (int i = 0; i < n; i++) v[i * n % 300] = a[i]; *a = v[n]; }
}
