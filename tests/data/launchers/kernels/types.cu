// One kernel for each kind of parameter. Each writes what it was given.
#include <cstdint>
#include <cuda_bf16.h>
#include "cuda_fp16.h"

typedef const float* Floats;
using Index = std::size_t;

enum Op { Add, Subtract = -2 };
enum class Mode : uint8_t { Fast = 1, Exact = 200 };

struct Weights {
    float scale;
    double bias;
    int taps[3];
};

struct alignas(16) Aligned {
    float x;
};

extern "C" __global__ void scalars(double* out, bool on, char letter, int8_t a, unsigned short b, int c, long long d,
                                   Index n, uint64_t e, float f, double g) {
    *out = on + letter + a + b + c + d + n + e + f + g;
}

extern "C" __global__ void halves(float* out, half a, __nv_bfloat16 b, const half* __restrict__ c, half2 d) {
    *out = (float)a + (float)b + (float)*c + (float)d.y;
}

extern "C" __global__ void vectors(float4* out, float4 a, const int2* b, uchar3 c, float (*rows)[2]) {
    *out = {a.w, (float)b->y, (float)c.z, rows[0][1]};
}

extern "C" __global__ void enums(int* out, Op op, Mode mode) { *out = op + (int)mode; }

extern "C" __global__ void structs(double* out, Weights by_value, const Weights* stored, const __grid_constant__ Aligned aligned) {
    *out = by_value.scale + by_value.bias + by_value.taps[2] + stored[1].taps[0] + aligned.x;
}

extern "C" __global__ void pointers(void* out, const void* bytes, Floats optional, float* const* table) {
    *(float*)out = *(const unsigned char*)bytes + (optional ? *optional : -1) + (table ? **table : 0);
}

// Each of these names is taken in Rust, or by the launcher.
extern "C" __global__ void loop(int* type, int stream, int self, int, int Grid) { *type = stream + self + Grid; }

__global__ void camelCase(int* out) { *out = 1; }

namespace image::filter {
__global__ void fill(float* out, float value) { *out = value; }
__global__ void fill(int* out, int value) { *out = value; }
}

template <typename T, int N, bool NEGATE = false>
__global__ void times(T* out, T value) { *out = NEGATE ? -value * N : value * N; }

template __global__ void times<float, 2>(float*, float);
template __global__ void times<int64_t, 3, true>(int64_t*, int64_t);

template <class T>
__global__ void twice(T* out) { *out += *out; }

template __global__ void twice(unsigned*);

#define CAST(FROM, TO, NAME) extern "C" __global__ void cast_##NAME(const FROM* in, TO* out) { *out = *in; }
CAST(int32_t, double, i32_f64)

extern "C" __global__ void indirect(float* out, float (*function)(float)) { *out = function(*out); }
