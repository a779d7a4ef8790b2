// Stands in for the CUDA library under Triton's own launcher. As in the real
// one, a new thread has no context, and encoding a tensor map needs one.
// A launch prints the two tensor maps of `grouped_matmul`. With FIRST_INTEGER
// set, it prints its grid and the three parameters from that one on.

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

enum { kFirstMap = 9 };

static _Thread_local CUcontext current;

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name,
                              CUdevice device) {
  *value = 232448;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute name,
                            CUfunction function) {
  *value = 1024;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = 14000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = "invalid device context";
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  *module = (CUmodule)1;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  *function = (CUfunction)1;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute name,
                               CUdeviceptr pointer) {
  *(CUdeviceptr *)value = pointer;
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
    const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
    const cuuint32_t *steps, CUtensorMapInterleave interleave,
    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
    CUtensorMapFloatOOBfill fill) {
  if (!current)
    return CUDA_ERROR_INVALID_CONTEXT;
  snprintf(
      (char *)map, sizeof(*map),
      "map of type %d at %p, %lux%lu with pitch %lu, box %ux%u, swizzle %d",
      type, address, extents[1], extents[0], strides[0], box[1], box[0],
      swizzle);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **parameters, void **extra) {
  const char *first = getenv("FIRST_INTEGER");
  if (first) {
    int **integers = (int **)parameters + atoi(first);
    printf("%ux%ux%u blocks: %d, %d, %d\n", config->gridDimX, config->gridDimY,
           config->gridDimZ, *integers[0], *integers[1], *integers[2]);
  } else {
    printf("%u blocks of %u: %s; %s\n", config->gridDimX, config->blockDimX,
           (char *)parameters[kFirstMap], (char *)parameters[kFirstMap + 1]);
  }
  fflush(stdout);
  return CUDA_SUCCESS;
}

// The rest of what Triton links to.
static int succeed(void) { return CUDA_SUCCESS; }
#define SUCCEEDS(name)                                                         \
  int stub_##name(void) __asm__(#name) __attribute__((alias("succeed")));
SUCCEEDS(cuCtxGetDevice)
SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamIsCapturing)
