// The source of the listings beside it, which `make` writes.
#include <cuda_pipeline.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL nested(float* out, const float* in, int n) {
  float sum = 0;
  _Pragma("unroll 1") for (int i = 0; i < n; i++) {
    _Pragma("unroll 1") for (int j = 0; j < i; j++)
      sum = sum * 0.9 + in[j * 256 + threadIdx.x * 2];
  }
  out[INDEX] = sum;
}

KERNEL hoisted(int* p, int by, int n) {
  _Pragma("unroll 1") for (int i = 0; i < n; i++) p[i] /= by;
}

KERNEL wide(long* p, long by) { p[INDEX] %= by; }

KERNEL quotient(float* p, float by) { p[INDEX] /= by; }

KERNEL no_division(unsigned* p, unsigned by) { p[INDEX] = __umulhi(p[INDEX], by) / 7; }

KERNEL sine(float* p) { p[INDEX] = sinf(p[INDEX]); }

KERNEL shuffle(float* p, unsigned mask) {
  float x = p[INDEX];
  if (x > 0) x += __shfl_down_sync(mask, x, 1);
  p[INDEX] = x;
}

KERNEL retry(half* p, half x) { atomicAdd(p + INDEX, x); }

KERNEL swap_once(int* p, int n) {
  _Pragma("unroll 1") for (int i = 0; i < n; i++) p[i + 99] = atomicCAS(p + i, 1, 2);
}

KERNEL halves(half2* p) { p[INDEX] = __hfma2(p[INDEX], p[INDEX], p[INDEX]); }

KERNEL tensor(float* c, const half* a) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(left, a[0]), fill_fragment(right, a[1]), fill_fragment(sum, 0);
  mma_sync(sum, left, right, sum);
  c[INDEX] = sum.x[0];
}

KERNEL staged(float4* p) {
  __shared__ float4 tile[1024];
  __pipeline_memcpy_async(tile + threadIdx.x, p + INDEX, 16);
  __pipeline_commit(), __pipeline_wait_prior(0), __syncthreads();
  p[INDEX] = tile[threadIdx.x * 8];
}

__noinline__ __device__ float scale(float x) { return x * 1.1; }

KERNEL calling(float* p, int n) {
  _Pragma("unroll 1") for (int i = 0; i < n; i++) p[i] = scale(p[i]);
}

KERNEL table(int* p, int n) {
  _Pragma("unroll 1") for (int i = 0; i < n; i++) {
    switch (p[i]) {
      case 0: p[9] = 1; break;
      case 1: p[4] ^= n; break;
      case 2: __threadfence(); break;
      case 3: __nanosleep(n); break;
      case 4: atomicAdd(p + 11, n); break;
      case 5: __syncwarp(); break;
    }
  }
}

KERNEL gather(float* out, const float* in, const int* at) { out[INDEX] = in[at[INDEX]]; }

KERNEL filter(float* out, const float* in) {
  if (in[INDEX] > 0) out[INDEX * 8] = 1;
}

KERNEL run_time_stride(float* out, int n) { out[threadIdx.x * n] = 1; }

KERNEL run_time_offset(float* out, int n) { out[threadIdx.x + n] = 1; }
