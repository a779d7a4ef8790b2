// A layer for the OpenCL loader, which lists a runtime's CPU three times:
//
//   0  as it is
//   1  as an old GPU that cannot take SPIR-V
//   2  as a GPU with memory of its own, 2D block messages and DPAS
//
// The last is given those instructions by linking each program with the OpenCL
// C in the environment variable STAND_IN_BUILTINS.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): For memmem.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch ours;
static cl_device_id cpu;
/// Only the addresses of these matter.
static char old, gpu;
static _Thread_local cl_program justLinked;

static cl_int answer(const void *value, size_t bytes, size_t room, void *out,
                     size_t *size) {
  if (out && room < bytes)
    return CL_INVALID_VALUE;
  if (out)
    memcpy(out, value, bytes);
  if (size)
    *size = bytes;
  return CL_SUCCESS;
}

static cl_int getDeviceIds(cl_platform_id platform, cl_device_type type,
                           cl_uint room, cl_device_id *out, cl_uint *count) {
  cl_int status = next->clGetDeviceIDs(platform, type, 1, &cpu, NULL);
  cl_device_id all[] = {cpu, (cl_device_id)&old, (cl_device_id)&gpu};
  for (cl_uint at = 0; at < room && at < 3; ++at)
    out[at] = all[at];
  if (count)
    *count = 3;
  return status;
}

static cl_int getDeviceInfo(cl_device_id device, cl_device_info property,
                            size_t room, void *out, size_t *size) {
  if (device == cpu)
    return next->clGetDeviceInfo(cpu, property, room, out, size);
  const char *text = NULL;
  size_t words[2] = {0, 0};
  if (property == CL_DEVICE_NAME)
    text = device == (cl_device_id)&old ? "Old GPU" : "Stand-in GPU";
  else if (property == CL_DEVICE_IL_VERSION && device == (cl_device_id)&old)
    text = "";
  else if (property == CL_DEVICE_EXTENSIONS)
    text = "cl_khr_fp16 cl_khr_fp64 cl_khr_subgroup_shuffle "
           "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics "
           "cl_intel_subgroup_2d_block_io "
           "cl_intel_subgroup_matrix_multiply_accumulate "
           "cl_intel_subgroup_matrix_multiply_accumulate_tf32";
  else if (property == CL_DEVICE_TYPE)
    words[0] = CL_DEVICE_TYPE_GPU;
  else if (property == CL_DEVICE_SVM_CAPABILITIES)
    words[0] = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
  else if (property == CL_DEVICE_MAX_WORK_GROUP_SIZE)
    words[0] = 512;
  else if (property == CL_DEVICE_SUB_GROUP_SIZES_INTEL)
    words[0] = 16, words[1] = 32;
  else
    return next->clGetDeviceInfo(cpu, property, room, out, size);
  if (text)
    return answer(text, strlen(text) + 1, room, out, size);
  return answer(words, words[1] ? sizeof(words) : sizeof(size_t), room, out,
                size);
}

static cl_context createContext(const cl_context_properties *properties,
                                cl_uint count, const cl_device_id *devices,
                                void (*notify)(const char *, const void *,
                                               size_t, void *),
                                void *data, cl_int *status) {
  return next->clCreateContext(properties, count, &cpu, notify, data, status);
}

static cl_command_queue createQueue(cl_context context, cl_device_id device,
                                    const cl_queue_properties *properties,
                                    cl_int *status) {
  return next->clCreateCommandQueueWithProperties(context, cpu, properties,
                                                  status);
}

static cl_int compile(cl_program program, const char *options) {
  return next->clCompileProgram(program, 0, NULL, options, 0, NULL, NULL, NULL,
                                NULL);
}

static cl_program createWithIl(cl_context context, const void *spirv,
                               size_t bytes, cl_int *status) {
  static const char kPrefix[] = "intel_sub_group_";
  cl_program parts[2] = {
      next->clCreateProgramWithIL(context, spirv, bytes, status)};
  if (!parts[0] || !memmem(spirv, bytes, kPrefix, strlen(kPrefix)))
    return parts[0];
  const char *source = getenv("STAND_IN_BUILTINS");
  parts[1] = next->clCreateProgramWithSource(context, 1, &source, NULL, status);
  justLinked = NULL;
  if (compile(parts[0], "") == CL_SUCCESS &&
      compile(parts[1], "-cl-std=CL3.0") == CL_SUCCESS)
    justLinked =
        next->clLinkProgram(context, 0, NULL, "", 2, parts, NULL, NULL, status);
  else
    *status = CL_COMPILE_PROGRAM_FAILURE;
  next->clReleaseProgram(parts[0]);
  next->clReleaseProgram(parts[1]);
  return justLinked;
}

static cl_program createWithBinary(cl_context context, cl_uint count,
                                   const cl_device_id *devices,
                                   const size_t *sizes,
                                   const unsigned char **binaries,
                                   cl_int *statuses, cl_int *status) {
  return next->clCreateProgramWithBinary(context, count, &cpu, sizes, binaries,
                                         statuses, status);
}

static cl_int build(cl_program program, cl_uint count,
                    const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *data) {
  if (program != justLinked)
    return next->clBuildProgram(program, count, &cpu, options, notify, data);
  justLinked = NULL;
  return CL_SUCCESS;
}

static cl_int getBuildInfo(cl_program program, cl_device_id device,
                           cl_program_build_info property, size_t room,
                           void *out, size_t *size) {
  return next->clGetProgramBuildInfo(program, cpu, property, room, out, size);
}

static cl_int getGroupInfo(cl_kernel kernel, cl_device_id device,
                           cl_kernel_work_group_info property, size_t room,
                           void *out, size_t *size) {
  return next->clGetKernelWorkGroupInfo(kernel, cpu, property, room, out, size);
}

cl_int clGetLayerInfo(cl_layer_info property, size_t room, void *out,
                      size_t *size) {
  cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (property != CL_LAYER_API_VERSION)
    return CL_INVALID_VALUE;
  return answer(&version, sizeof(version), room, out, size);
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below,
                   cl_uint *ourEntries, const cl_icd_dispatch **table) {
  next = below;
  ours.clGetDeviceIDs = getDeviceIds;
  ours.clGetDeviceInfo = getDeviceInfo;
  ours.clCreateContext = createContext;
  ours.clCreateCommandQueueWithProperties = createQueue;
  ours.clCreateProgramWithIL = createWithIl;
  ours.clCreateProgramWithBinary = createWithBinary;
  ours.clBuildProgram = build;
  ours.clGetProgramBuildInfo = getBuildInfo;
  ours.clGetKernelWorkGroupInfo = getGroupInfo;
  *ourEntries = sizeof(ours) / sizeof(void *);
  *table = &ours;
  return CL_SUCCESS;
}
