// The OpenCL devices of this machine.

#pragma once

#include "Runtime/OpenCl/Description.h"
#include "Runtime/OpenCl/Loader.h"

#include <deque>
#include <mutex>

namespace anytile::opencl {

/// It lives as long as the process, and any thread may use it.
class Device {
public:
  explicit Device(cl_device_id id);

  /// The one context that all kernels share. It is made on first use.
  llvm::Expected<cl_context> getContext();

  /// Lends a queue that nothing else is using, so that one thread's launch does
  /// not wait for another's.
  llvm::Error
  withQueue(llvm::function_ref<llvm::Error(cl_context, cl_command_queue)> work);

  const cl_device_id id; // NOLINT(misc-misplaced-const): It is a handle.
  const Description description;

private:
  std::mutex mutex;
  cl_context context = nullptr;
  std::vector<cl_command_queue> idleQueues;
};

/// Those of every platform, usable or not. It fails if there is no loader.
llvm::Expected<std::deque<Device> &> allDevices();

} // namespace anytile::opencl
