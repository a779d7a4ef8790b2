// OpenCL's functions, from the system's loader. It is opened on first use, so
// anytile loads where there is none.

#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include "llvm/Support/Error.h"

#include <memory>

namespace anytile::opencl {

#define ANYTILE_OPENCL_FUNCTIONS(X)                                            \
  X(clBuildProgram)                                                            \
  X(clCreateCommandQueueWithProperties)                                        \
  X(clCreateContext)                                                           \
  X(clCreateKernel)                                                            \
  X(clCreateProgramWithBinary)                                                 \
  X(clCreateProgramWithIL)                                                     \
  X(clEnqueueNDRangeKernel)                                                    \
  X(clEnqueueSVMMemcpy)                                                        \
  X(clFinish)                                                                  \
  X(clGetDeviceIDs)                                                            \
  X(clGetDeviceInfo)                                                           \
  X(clGetKernelWorkGroupInfo)                                                  \
  X(clGetPlatformIDs)                                                          \
  X(clGetProgramBuildInfo)                                                     \
  X(clGetProgramInfo)                                                          \
  X(clReleaseKernel)                                                           \
  X(clReleaseProgram)                                                          \
  X(clSVMAlloc)                                                                \
  X(clSVMFree)                                                                 \
  X(clSetKernelArg)                                                            \
  X(clSetKernelArgSVMPointer)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): It declares a member.
#define ANYTILE_DECLARE(name) decltype(&::name) name = nullptr;
  ANYTILE_OPENCL_FUNCTIONS(ANYTILE_DECLARE)
#undef ANYTILE_DECLARE
};

/// Opens the loader, if that has not been done. It fails in the fork of a
/// process that had, since a runtime's threads are not forked with it.
llvm::Error openLoader();

/// For use once `openLoader` has succeeded.
const Api &api();

/// An error that names the function and its status, unless that is success.
llvm::Error check(cl_int status, llvm::StringRef function);

struct Release {
  void operator()(cl_program program) const;
  void operator()(cl_kernel kernel) const;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// A property of any length. `query` takes the last three arguments of one of
/// the `clGet...Info` functions. The result is empty if that fails.
template <typename T, typename Query>
std::vector<T> queryList(Query query) {
  size_t bytes = 0;
  if (query(0, nullptr, &bytes) != CL_SUCCESS)
    return {};
  std::vector<T> items(bytes / sizeof(T));
  if (query(items.size() * sizeof(T), items.data(), nullptr) != CL_SUCCESS)
    return {};
  return items;
}

template <typename Query>
std::string queryText(Query query) {
  std::vector<char> text = queryList<char>(query);
  return llvm::StringRef(text.data(), text.size()).rtrim('\0').trim().str();
}

} // namespace anytile::opencl
