// For kernels.cu, with code for another GPU.
__global__ void elsewhere(float* a) { a[0] = 1; }
