// Prints what CUDA answers, for the programs in this folder.
#include <cuda.h>
#include <cstdio>
#include <cstring>
#include <string>

inline const char* name_of(CUresult status) {
    const char* name = "?";
    cuGetErrorName(status, &name);
    return name;
}
inline const char* name_of(cudaError_t status) { return cudaGetErrorName(status); }

// A call's status; a statement's last error; a value.
#define SAY(...) printf("%s: %s\n", #__VA_ARGS__, name_of(__VA_ARGS__))
#define TRY(...) do { __VA_ARGS__; printf("%s: %s\n", #__VA_ARGS__, name_of(cudaGetLastError())); } while (0)
#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
