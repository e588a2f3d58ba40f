// Allocates, fills and copies memory.
#include "answers.h"

static int type_of(void* pointer) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, pointer);
    return attributes.type;
}

int main() {
    char *device, *pinned, *managed, *pitched, *none = (char*)1, host[64] = "abcdefghijklmnop", back[64] = "";
    size_t pitch, free, less, total;
    cudaMalloc(&device, 1000);
    cudaMallocHost(&pinned, 64);
    cudaMallocManaged(&managed, 64);
    SHOW((size_t)device % 256);
    SHOW(type_of(host)); SHOW(type_of(pinned)); SHOW(type_of(device + 9)); SHOW(type_of(managed));
    TRY(cudaMalloc(&none, 0)); SHOW(none);
    TRY(cudaMalloc(&none, size_t(1) << 40));
    TRY(cudaFree(0));
    TRY(cudaFree(host));
    TRY(cudaMemcpy(device + 990, host, 64, cudaMemcpyHostToDevice));
    TRY(cudaMemcpy(0, host, 64, cudaMemcpyHostToDevice));
    TRY(cudaMemcpy(0, 0, 0, cudaMemcpyHostToDevice));
    TRY(cudaMemset(device, 0, 2000));
    TRY(cudaMemset(device, 'x', 16));
    SAY(cuMemsetD16((CUdeviceptr)device + 2, 0x4142, 2));
    TRY(cudaMemcpyAsync(device + 8, host, 3, cudaMemcpyDefault, cudaStreamPerThread));
    cudaDeviceSynchronize();
    cudaMemcpy(back, device, 16, cudaMemcpyDeviceToHost);
    puts(back);
    TRY(cudaMallocPitch(&pitched, &pitch, 4, 4)); SHOW(pitch);
    TRY(cudaMemcpy2D(pitched, pitch, host, 4, 4, 4, cudaMemcpyHostToDevice));
    TRY(cudaMemset2D(pitched + 1, pitch, '-', 2, 3));
    TRY(cudaMemcpy2D(back, 4, pitched, pitch, 4, 4, cudaMemcpyDeviceToHost));
    puts(back);
    CUDA_MEMCPY2D rows{};
    rows.srcMemoryType = CU_MEMORYTYPE_DEVICE, rows.srcDevice = (CUdeviceptr)pitched, rows.srcPitch = pitch, rows.srcY = 2;
    rows.dstMemoryType = CU_MEMORYTYPE_HOST, rows.dstHost = back, rows.dstPitch = 5, rows.dstXInBytes = 1;
    rows.WidthInBytes = 3, rows.Height = 2;
    SAY(cuMemcpy2D(&rows));
    puts(back);
    cudaMemcpy3DParms box{};
    box.srcPtr = {host, 4, 4, 2}, box.dstPtr = {pitched, pitch, 4, 2}, box.extent = {2, 1, 2}, box.srcPos = {2, 1, 0};
    box.kind = cudaMemcpyHostToDevice;
    TRY(cudaMemcpy3D(&box));
    cudaMemcpy2D(back, 4, pitched, pitch, 4, 4, cudaMemcpyDeviceToHost);
    puts(back);
    TRY(cudaFree(device));
    TRY(cudaFree(device));

    cudaMemGetInfo(&free, &total);
    cudaMalloc(&device, size_t(8) << 30);
    cudaMemGetInfo(&less, &total);
    SHOW((free - less) >> 30);
    cudaFree(device);
    TRY(cudaMallocAsync(&device, 64, 0));
    TRY(cudaFreeAsync(device, 0));

    CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr range;
    SAY(cuMemGetAllocationGranularity(&pitch, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)); SHOW(pitch);
    SAY(cuMemAddressReserve(&range, size_t(1) << 38, 0, 0, 0));
    SAY(cuMemCreate(&handle, pitch, &properties, 0));
    SAY(cuMemMap(range, pitch, 0, handle, 0));
    SAY(cuMemSetAccess(range, pitch, &access, 1));
    SAY(cuMemcpyHtoD(range + 5, host, 8));
    SAY(cuMemcpyDtoH(back, range + 7, 4));
    puts(back);

    cudaEvent_t timed, untimed;
    float time;
    cudaEventCreate(&timed), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    SAY(cudaEventElapsedTime(&time, timed, timed));
    cudaEventRecord(timed), cudaEventRecord(untimed), cudaDeviceSynchronize();
    SAY(cudaEventElapsedTime(&time, timed, timed));
    SAY(cudaEventElapsedTime(&time, timed, untimed));
}
