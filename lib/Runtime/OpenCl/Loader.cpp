#include "Runtime/OpenCl/Loader.h"

#include <dlfcn.h>
#include <unistd.h>

namespace anytile::opencl {

namespace {

struct Loader {
  Api api;
  /// Why it cannot be used, if it cannot.
  std::string problem;
  pid_t process = getpid();
};

} // namespace

static Loader load() {
  Loader loader;
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    loader.problem =
        std::string("the OpenCL loader cannot be opened: ") + dlerror();
    return loader;
  }
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (!function)
      loader.problem =
          std::string("the OpenCL loader is older than 2.1: it has no ") + name;
  };
#define ANYTILE_FIND(name) find(loader.api.name, #name);
  ANYTILE_OPENCL_FUNCTIONS(ANYTILE_FIND)
#undef ANYTILE_FIND
  return loader;
}

static const Loader &theLoader() {
  // It is never destroyed, since a kernel may be released as the process ends.
  static const Loader &loader = *new Loader(load());
  return loader;
}

static bool isForked() { return theLoader().process != getpid(); }

llvm::Error openLoader() {
  if (const std::string &problem = theLoader().problem; !problem.empty())
    return llvm::createStringError(
        "error: " + problem +
        "\nnote: install ocl-icd-libopencl1 (Debian, Ubuntu) or ocl-icd "
        "(Fedora, Arch)");
  if (isForked())
    return llvm::createStringError(
        "error: OpenCL cannot be used in the fork of a process that has used it"
        "\nnote: start processes with multiprocessing's method \"spawn\"");
  return llvm::Error::success();
}

const Api &api() { return theLoader().api; }

static std::string nameOf(cl_int status) {
#define ANYTILE_NAME(name)                                                     \
  case name:                                                                   \
    return #name
  switch (status) {
    ANYTILE_NAME(CL_BUILD_PROGRAM_FAILURE);
    ANYTILE_NAME(CL_DEVICE_NOT_AVAILABLE);
    ANYTILE_NAME(CL_INVALID_ARG_SIZE);
    ANYTILE_NAME(CL_INVALID_ARG_VALUE);
    ANYTILE_NAME(CL_INVALID_BINARY);
    ANYTILE_NAME(CL_INVALID_BUILD_OPTIONS);
    ANYTILE_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    ANYTILE_NAME(CL_INVALID_KERNEL_NAME);
    ANYTILE_NAME(CL_INVALID_VALUE);
    ANYTILE_NAME(CL_INVALID_WORK_GROUP_SIZE);
    ANYTILE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ANYTILE_NAME(CL_OUT_OF_HOST_MEMORY);
    ANYTILE_NAME(CL_OUT_OF_RESOURCES);
  default:
    return "status " + std::to_string(status);
  }
#undef ANYTILE_NAME
}

llvm::Error check(cl_int status, llvm::StringRef function) {
  if (status == CL_SUCCESS)
    return llvm::Error::success();
  return llvm::createStringError("error: OpenCL's " + function +
                                 " failed with " + nameOf(status));
}

void Release::operator()(cl_program program) const {
  if (!isForked())
    api().clReleaseProgram(program);
}

void Release::operator()(cl_kernel kernel) const {
  if (!isForked())
    api().clReleaseKernel(kernel);
}

} // namespace anytile::opencl
