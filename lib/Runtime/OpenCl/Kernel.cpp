#include "Runtime/OpenCl/Kernel.h"

#include "Runtime/OpenCl/Copies.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cstdio>
#include <functional>

namespace anytile::opencl {

/// `create` makes the program in a context, and sets its status.
static llvm::Expected<Owned<cl_program>>
buildProgram(Device &device, llvm::StringRef options, llvm::StringRef creator,
             llvm::function_ref<cl_program(cl_context, cl_int *)> create) {
  llvm::Expected<cl_context> context = device.getContext();
  if (!context)
    return context.takeError();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(create(*context, &status));
  if (llvm::Error error = check(status, creator))
    return error;
  std::string all = options.str();
  if (device.description.canRoundCorrectly)
    all += " -cl-fp32-correctly-rounded-divide-sqrt";
  status = api().clBuildProgram(program.get(), 1, &device.id, all.c_str(),
                                nullptr, nullptr);
  if (llvm::Error error = check(status, "clBuildProgram")) {
    std::string log =
        queryText(std::bind_front(api().clGetProgramBuildInfo, program.get(),
                                  device.id, CL_PROGRAM_BUILD_LOG));
    return llvm::createStringError(
        toString(std::move(error)) +
        (log.empty() ? "" : "\nnote: the driver says: " + log));
  }
  return program;
}

llvm::Expected<std::string> build(Device &device, llvm::StringRef spirv,
                                  llvm::StringRef options) {
  auto program =
      buildProgram(device, options, "clCreateProgramWithIL",
                   [&](cl_context context, cl_int *status) {
                     return api().clCreateProgramWithIL(context, spirv.data(),
                                                        spirv.size(), status);
                   });
  if (!program)
    return program.takeError();
  auto query = std::bind_front(api().clGetProgramInfo, program->get());
  size_t bytes = 0;
  cl_int status =
      query(CL_PROGRAM_BINARY_SIZES, sizeof(bytes), &bytes, nullptr);
  std::string binary(bytes, '\0');
  char *start = binary.data();
  if (status == CL_SUCCESS)
    status = query(CL_PROGRAM_BINARIES, sizeof(start),
                   static_cast<void *>(&start), nullptr);
  if (llvm::Error error = check(status, "clGetProgramInfo"))
    return error;
  return binary;
}

namespace {

class Kernel : public Executable {
public:
  Kernel(Device &device, Owned<cl_kernel> kernel, size_t items,
         Signature signature, bool needsCopies)
      : device(device), kernel(std::move(kernel)), items(items),
        parameters(std::move(signature.arguments)),
        assertions(std::move(signature.assertions)), needsCopies(needsCopies) {
    if (!assertions.empty())
      parameters.push_back({0, /*isWritten=*/true});
  }

  size_t argumentCount() const override {
    return parameters.size() - (assertions.empty() ? 0 : 1);
  }

  std::string run(const Launch &launch) const override {
    if (llvm::is_contained(launch.grid, 0))
      return {};
    auto total = static_cast<int64_t>(items);
    for (int64_t extent : launch.grid)
      if (llvm::MulOverflow(total, extent, total))
        return "error: the grid has more than 2^63 work-items";

    Failure failure;
    std::vector<uint64_t> arguments(launch.arguments);
    std::vector<Extent> memory(launch.memory);
    if (!assertions.empty()) {
      auto address = reinterpret_cast<uint64_t>(&failure);
      arguments.push_back(address);
      memory.push_back({address, address + sizeof(failure)});
    }
    if (llvm::Error error =
            device.withQueue([&](cl_context context, cl_command_queue queue) {
              if (!needsCopies)
                return execute(queue, launch.grid, arguments);
              Copies copies(context, queue, memory);
              return executeOn(copies, queue, launch.grid, arguments);
            }))
      return toString(std::move(error));
    if (failure.assertion == 0)
      return {};
    if (failure.assertion > assertions.size())
      return "error: the kernel wrote outside its arrays";
    return withDetail(assertions[failure.assertion - 1],
                      describeProgram(failure.program));
  }

private:
  llvm::Error executeOn(Copies &copies, cl_command_queue queue,
                        const Grid &grid,
                        std::vector<uint64_t> arguments) const {
    std::vector<uint64_t *> addresses;
    for (auto [number, parameter, bits] :
         llvm::enumerate(parameters, arguments)) {
      if (parameter.bytes != 0 || bits == 0)
        continue;
      if (!copies.use(bits, parameter.isWritten))
        return llvm::createStringError(
            "error: argument " + llvm::Twine(number) +
            " is an address in no array of known size, so it cannot be copied "
            "to the OpenCL device"
            "\nnote: pass the array or the tensor itself");
      addresses.push_back(&bits);
    }
    if (llvm::Error error = copies.upload())
      return error;
    for (uint64_t *address : addresses)
      *address = copies.onDevice(*address);
    if (llvm::Error error = execute(queue, grid, arguments))
      return error;
    return copies.download();
  }

  llvm::Error execute(cl_command_queue queue, const Grid &grid,
                      llvm::ArrayRef<uint64_t> arguments) const {
    if (llvm::Error error = enqueue(queue, grid, arguments))
      return error;
    cl_int status = api().clFinish(queue);
    std::fflush(stdout);
    return check(status, "clFinish");
  }

  llvm::Error enqueue(cl_command_queue queue, const Grid &grid,
                      llvm::ArrayRef<uint64_t> arguments) const {
    // The arguments belong to the kernel until it is in a queue.
    std::scoped_lock lock(mutex);
    for (auto [number, parameter, bits] :
         llvm::enumerate(parameters, arguments)) {
      cl_int status =
          parameter.bytes == 0
              ? api().clSetKernelArgSVMPointer(kernel.get(), number,
                                               reinterpret_cast<void *>(bits))
              : api().clSetKernelArg(kernel.get(), number, parameter.bytes,
                                     &bits);
      if (llvm::Error error = check(status, "clSetKernelArg"))
        return error;
    }
    std::array<size_t, 3> local = {items, 1, 1}, global = local;
    for (auto [size, programs] : llvm::zip(global, grid))
      size *= programs;
    return check(api().clEnqueueNDRangeKernel(queue, kernel.get(), 3, nullptr,
                                              global.data(), local.data(), 0,
                                              nullptr, nullptr),
                 "clEnqueueNDRangeKernel");
  }

  Device &device;
  Owned<cl_kernel> kernel;
  /// The work-items of one program.
  size_t items;
  std::vector<Signature::Argument> parameters;
  std::vector<std::string> assertions;
  bool needsCopies;
  mutable std::mutex mutex;
};

} // namespace

llvm::Expected<std::unique_ptr<Executable>>
load(Device &device, llvm::StringRef binary, llvm::StringRef options,
     Signature signature, bool copies) {
  auto program = buildProgram(
      device, options, "clCreateProgramWithBinary",
      [&](cl_context context, cl_int *status) {
        size_t bytes = binary.size();
        const unsigned char *start = binary.bytes_begin();
        return api().clCreateProgramWithBinary(context, 1, &device.id, &bytes,
                                               &start, nullptr, status);
      });
  if (!program)
    return program.takeError();
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> kernel(
      api().clCreateKernel(program->get(), signature.name.c_str(), &status));
  if (llvm::Error error = check(status, "clCreateKernel"))
    return error;
  std::array<size_t, 3> local{};
  status = api().clGetKernelWorkGroupInfo(kernel.get(), device.id,
                                          CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                          sizeof(local), local.data(), nullptr);
  if (llvm::Error error = check(status, "clGetKernelWorkGroupInfo"))
    return error;
  return std::make_unique<Kernel>(device, std::move(kernel), local[0],
                                  std::move(signature), copies);
}

} // namespace anytile::opencl
