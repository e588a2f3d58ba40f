/* A stand-in libcuda.so.1 for CUDA 13, with one GPU: sm_90, 132 SMs. */
#include <dlfcn.h>
#include "stand_in.h"

int cuInit(unsigned flags) {
  const char *path = getenv("CUDA_INJECTION64_PATH");
  void *library = path ? dlopen(path, RTLD_NOW) : NULL;
  if (library) ((int (*)(void))dlsym(library, "InitializeInjection"))();
  return 0;
}

int cuDriverGetVersion(int *version) {
  *version = getenv("FAKE_DRIVER_VERSION") ? atoi(getenv("FAKE_DRIVER_VERSION")) : 13000;
  return 0;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? 0 : 101;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "NVIDIA H100");
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 16 ? 132 : attribute == 75 ? 9 : 0;
  return 0;
}

int cuGetErrorName(int code, const char **name) {
  *name = code == 1 ? "CUDA_ERROR_INVALID_VALUE" : code == 701 ? "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES" : NULL;
  return *name == NULL;
}

/* Every graph is a kernel and a copy, whose handles are their types. */
int cuGraphGetNodes(void *graph, uint64_t *nodes, size_t *count) {
  if (nodes) nodes[0] = 0, nodes[1] = 1;
  return *count = 2, 0;
}

int cuGraphNodeGetType(uint64_t node, uint32_t *type) { return *type = node, 0; }
int cuGraphChildGraphNodeGetGraph(void *node, void **graph) { return 1; }
