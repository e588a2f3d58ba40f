// Prints each attribute as h200-attributes.csv has it, and fails if a property differs from its attribute.
#include "answers.h"

__global__ void idle() {}

static int attribute(int number) {
    int value = -77;
    cudaDeviceGetAttribute(&value, (cudaDeviceAttr)number, 0);
    return value;
}

int main() {
    idle<<<1, 1>>>();
    for (int number = 1; number < 148; number++) printf("%d,%d\n", number, attribute(number));
    cudaDeviceProp p;
    cudaGetDeviceProperties(&p, 0);
#define SAME(field, name) if (p.field != attribute(cudaDevAttr##name)) return puts(#field), 1
    SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    SAME(regsPerBlock, MaxRegistersPerBlock);
    SAME(maxThreadsDim[2], MaxBlockDimZ);
    SAME(maxGridSize[1], MaxGridDimY);
    SAME(multiProcessorCount, MultiProcessorCount);
    SAME(l2CacheSize, L2CacheSize);
    SAME(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    SAME(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    SAME(clusterLaunch, ClusterLaunch);
    printf("%s, %zu GiB\n", p.name, p.totalGlobalMem >> 30);
}
