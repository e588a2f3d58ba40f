// Patterns of access to memory. counters.csv has what Nsight Compute counted for each, and `measure` writes it.
// Within a kernel, all accesses of one kind run equally often.
#include <cuda_runtime.h>

#define KERNEL extern "C" __global__ void
#define ARRAYS(T) T* __restrict__ out, const T* __restrict__ in, int n
#define T_X threadIdx.x
#define T_Y threadIdx.y
#define FLAT (T_Y * blockDim.x + T_X)
#define INDEX (blockIdx.x * blockDim.x + T_X)

#define GLOBAL(name, T, index) \
  KERNEL name(ARRAYS(T)) { out[blockIdx.x * blockDim.x * blockDim.y + FLAT] = in[index]; }

GLOBAL(coalesced, float, INDEX)
GLOBAL(misaligned, float, INDEX + 1)
GLOBAL(stride_2, float, INDEX * 2)
GLOBAL(stride_3, float, INDEX * 3)
GLOBAL(stride_64, float, INDEX * 64)
GLOBAL(broadcast, float, blockIdx.x)
GLOBAL(reversed, float, 1023 - INDEX)
GLOBAL(quarter, float, INDEX / 4)
GLOBAL(thirds, float, T_X / 3 * 16 + T_X % 3)
GLOBAL(bytes, char, INDEX)
GLOBAL(shorts, short, INDEX * 3)
GLOBAL(doubles, double, (size_t)INDEX)
GLOBAL(vectors, float4, INDEX)
GLOBAL(strided_vectors, float4, INDEX * 2)
GLOBAL(rows_of_8, float, T_Y * 100 + T_X)
GLOBAL(columns, float, T_X * 64 + T_Y)
GLOBAL(partial_warp, float, T_X * 5)

KERNEL grid_stride(ARRAYS(float)) {
  for (long i = INDEX; i < n; i += gridDim.x * blockDim.x) out[i] = in[4 * i];
}

KERNEL first_of_each_warp(ARRAYS(float)) {
  if (T_X % 32 == 0) out[INDEX] = in[INDEX * 8];
}

KERNEL first_threads(ARRAYS(float)) {
  if (T_X >= 44) return;
  out[T_X * 2] = in[T_X * 8];
}

#define SHARED(name, T, stored, loaded) \
  KERNEL name(ARRAYS(T)) {              \
    __shared__ T tile[32768 / sizeof(T)]; \
    tile[stored] = in[FLAT];            \
    __syncthreads();                    \
    out[FLAT] = tile[loaded];           \
  }

SHARED(banks_in_order, float, T_X, T_X ^ 1)
SHARED(banks_stride_2, float, T_X * 2, T_X * 4)
SHARED(banks_stride_odd, float, T_X * 17, T_X * 6)
SHARED(banks_broadcast, float, T_X, T_X / 8 * 32)
SHARED(transposed, float, T_Y * 32 + T_X, T_X * 32 + T_Y)
SHARED(padded, float, T_Y * 33 + T_X, T_X * 33 + T_Y)
SHARED(padded_16, float, T_Y * 17 + T_X, T_X * 17 + T_Y)
SHARED(swizzled, float, T_Y * 32 + (T_X ^ T_Y), T_X * 32 + (T_Y ^ T_X))
SHARED(half_swizzled, float, T_Y * 32 + (T_X ^ (T_Y & 7)), T_X * 32 + (T_Y ^ (T_X & 7)))
SHARED(banks_bytes, char, T_X * 3, T_X * 64)
SHARED(banks_shorts, short, T_X, T_X * 16 + 1)
SHARED(banks_doubles, double, T_X, T_X * 2)
SHARED(doubles_in_pairs, double, T_X * 4, T_X / 2 * 2)
SHARED(doubles_repeated, double, T_X * 3, T_X % 16)
SHARED(banks_vectors, float4, T_X, T_X * 2)
SHARED(vectors_by_rows, float4, T_X * 8, T_X % 8 * 8 + T_X / 8)
SHARED(vectors_swizzled, float4, T_X / 8 * 8 + (T_X % 8 ^ T_X / 8 % 8), T_X % 32 * 8 + (T_X / 32 ^ T_X % 8))
SHARED(vectors_in_pairs, float4, T_X * 3, (T_X & ~2) * 2)
SHARED(vectors_broadcast, float4, T_X, T_X / 16 * 8)

KERNEL banks_in_a_loop(ARRAYS(float)) {
  __shared__ float tile[8192];
  tile[T_X] = in[T_X];
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < n / 64; k++) sum += tile[T_X % 32 * 24 + k];
  out[T_X] = sum;
}

KERNEL banks_of_some_threads(ARRAYS(float)) {
  extern __shared__ float dynamic[];
  if (T_X % 4 == 0) dynamic[T_X * 8] = in[T_X];
  __syncthreads();
  if (T_X < 12) out[T_X] = dynamic[T_X * 32];
}

#define MATRICES(name, loaded)                                                       \
  KERNEL name(ARRAYS(int4)) {                                                        \
    __shared__ int4 tile[2048];                                                      \
    tile[T_X] = in[T_X];                                                             \
    __syncthreads();                                                                 \
    int4 own;                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"  \
                 : "=r"(own.x), "=r"(own.y), "=r"(own.z), "=r"(own.w)                \
                 : "r"((unsigned)__cvta_generic_to_shared(tile + (loaded))));        \
    out[T_X] = own;                                                                  \
  }

MATRICES(matrices_by_rows, T_X % 16 * 8 + T_X / 16)
MATRICES(matrices_padded, T_X % 16 * 9 + T_X / 16)
MATRICES(matrices_swizzled, T_X % 16 * 8 + (T_X / 16 ^ T_X % 8))
MATRICES(matrices_half_swizzled, T_X % 16 * 8 + (T_X / 16 ^ T_X % 4))

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define STORE_MATRICES(address, own) \
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(address), "r"(own.x), "r"(own.y))
#else
#define STORE_MATRICES(address, own)
#endif

KERNEL stored_matrices(ARRAYS(int4)) {
  __shared__ int4 tile[2048];
  const int4 own = in[T_X];
  STORE_MATRICES((unsigned)__cvta_generic_to_shared(tile + T_X * 4), own);
  __syncthreads();
  out[T_X] = tile[T_X];
}

// It stands for a pointer of any type.
struct Memory {
  void* start;
  Memory() { cudaMalloc(&start, 1 << 24); }
  template <class T> operator T*() const { return static_cast<T*>(start); }
};

#define RUN(name, ...) name<<<4, dim3(__VA_ARGS__), 8192>>>(out, in, 4096);

int main() {
  Memory out, in;
  RUN(coalesced, 128) RUN(misaligned, 128) RUN(stride_2, 128) RUN(stride_3, 128) RUN(stride_64, 128)
  RUN(broadcast, 128) RUN(reversed, 128) RUN(quarter, 128) RUN(thirds, 96) RUN(bytes, 128) RUN(shorts, 128)
  RUN(doubles, 128) RUN(vectors, 128) RUN(strided_vectors, 128) RUN(rows_of_8, 8, 16) RUN(columns, 16, 16)
  RUN(partial_warp, 48) RUN(grid_stride, 128) RUN(first_of_each_warp, 128) RUN(first_threads, 128)
  RUN(banks_in_order, 128) RUN(banks_stride_2, 128) RUN(banks_stride_odd, 128) RUN(banks_broadcast, 128)
  RUN(transposed, 32, 8) RUN(padded, 32, 8) RUN(padded_16, 16, 16) RUN(swizzled, 32, 32) RUN(half_swizzled, 32, 8)
  RUN(banks_bytes, 128) RUN(banks_shorts, 128) RUN(banks_doubles, 128) RUN(doubles_in_pairs, 128)
  RUN(doubles_repeated, 128) RUN(banks_vectors, 128) RUN(vectors_by_rows, 64) RUN(vectors_swizzled, 128)
  RUN(vectors_in_pairs, 128) RUN(vectors_broadcast, 128) RUN(banks_in_a_loop, 128) RUN(banks_of_some_threads, 128)
  RUN(matrices_by_rows, 32) RUN(matrices_padded, 32) RUN(matrices_swizzled, 32) RUN(matrices_half_swizzled, 32)
  RUN(stored_matrices, 64)
  return cudaDeviceSynchronize();
}
