#include "Runtime/OpenCl/Devices.h"

#include <functional>

namespace anytile::opencl {

static Description describe(cl_device_id id) {
  // From cl_ext_float_atomics, which Debian 12's headers lack.
  constexpr cl_device_info kSingleAtomics = 0x4231, kDoubleAtomics = 0x4232;
  constexpr cl_bitfield kAddsGlobally = 1 << 1;

  auto query = [&](cl_device_info property) {
    return std::bind_front(api().clGetDeviceInfo, id, property);
  };
  // Zero if the device does not know the property.
  auto number = [&](cl_device_info property) {
    std::vector<uint64_t> found = queryList<uint64_t>(query(property));
    return found.empty() ? 0 : found[0];
  };
  Description device;
  device.name = queryText(query(CL_DEVICE_NAME));
  device.kind = "other";
  if ((number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0)
    device.kind = "cpu";
  if ((number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0)
    device.kind = "gpu";
  device.driverVersion = queryText(query(CL_DRIVER_VERSION));
  device.extensions = queryText(query(CL_DEVICE_EXTENSIONS));
  device.spirvVersions = queryText(query(CL_DEVICE_IL_VERSION));
  device.subGroupSizes =
      queryList<size_t>(query(CL_DEVICE_SUB_GROUP_SIZES_INTEL));
  device.maxItems = number(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  device.localBytes = number(CL_DEVICE_LOCAL_MEM_SIZE);
  cl_bitfield memory = number(CL_DEVICE_SVM_CAPABILITIES);
  device.hasVirtualMemory = (memory & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) != 0;
  device.sharesHostMemory = (memory & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0;
  device.addsSingles = (number(kSingleAtomics) & kAddsGlobally) != 0;
  device.addsDoubles = (number(kDoubleAtomics) & kAddsGlobally) != 0;
  device.canRoundCorrectly = (number(CL_DEVICE_SINGLE_FP_CONFIG) &
                              CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  return device;
}

Device::Device(cl_device_id id) : id(id), description(describe(id)) {}

llvm::Expected<cl_context> Device::getContext() {
  if (llvm::Error error = openLoader())
    return error;
  std::scoped_lock lock(mutex);
  cl_int status = CL_SUCCESS;
  if (!context)
    context = api().clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
  if (llvm::Error error = check(status, "clCreateContext"))
    return error;
  return context;
}

llvm::Error Device::withQueue(
    llvm::function_ref<llvm::Error(cl_context, cl_command_queue)> work) {
  if (llvm::Error error = getContext().takeError())
    return error;
  cl_command_queue queue = nullptr;
  cl_int status = CL_SUCCESS;
  if (std::scoped_lock lock(mutex); idleQueues.empty()) {
    queue =
        api().clCreateCommandQueueWithProperties(context, id, nullptr, &status);
  } else {
    queue = idleQueues.back();
    idleQueues.pop_back();
  }
  if (llvm::Error error = check(status, "clCreateCommandQueueWithProperties"))
    return error;
  llvm::Error result = work(context, queue);
  std::scoped_lock lock(mutex);
  idleQueues.push_back(queue);
  return result;
}

/// `list` takes the last three arguments of `clGetPlatformIDs` or of
/// `clGetDeviceIDs`, which fail when there are none.
template <typename Id, typename List>
static std::vector<Id> idsFrom(List list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS)
    return {};
  std::vector<Id> ids(count);
  return list(count, ids.data(), nullptr) == CL_SUCCESS ? ids
                                                        : std::vector<Id>();
}

static std::deque<Device> findDevices() {
  std::deque<Device> devices;
  for (cl_platform_id platform :
       idsFrom<cl_platform_id>(api().clGetPlatformIDs))
    for (cl_device_id id : idsFrom<cl_device_id>(std::bind_front(
             api().clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)))
      devices.emplace_back(id);
  return devices;
}

llvm::Expected<std::deque<Device> &> allDevices() {
  if (llvm::Error error = openLoader())
    return error;
  static auto &devices = *new std::deque<Device>(findDevices());
  return devices;
}

} // namespace anytile::opencl
