#include "TensorMaps.h"

#include <dlfcn.h>

namespace anytile::python {

namespace {

/// The few functions of the CUDA driver that we call. Each returns 0 on
/// success.
struct CudaDriver {
  int (*getContext)(void **context);
  int (*getDevice)(int *device, int ordinal);
  int (*retainPrimaryContext)(void **context, int device);
  int (*setContext)(void *context);

  explicit CudaDriver(void *library) {
    auto find = [&]<typename Function>(Function *&function, const char *name) {
      function = reinterpret_cast<Function *>(dlsym(library, name));
    };
    find(getContext, "cuCtxGetCurrent");
    find(getDevice, "cuDeviceGet");
    find(retainPrimaryContext, "cuDevicePrimaryCtxRetain");
    find(setContext, "cuCtxSetCurrent");
  }
};

} // namespace

/// A new thread has no context, and encoding needs one. Triton's launcher would
/// make the same one current, but only after the maps have been encoded. If
/// this fails, the encoder reports the missing context.
static void ensureContext() {
  // Triton has loaded the library by now, unless its driver is not NVIDIA's.
  static void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!library)
    return;
  static const CudaDriver driver(library);
  void *context = nullptr;
  int device = 0;
  if (driver.getContext(&context) == 0 && !context &&
      driver.getDevice(&device, 0) == 0 &&
      driver.retainPrimaryContext(&context, device) == 0)
    driver.setContext(context);
}

std::optional<TensorMapEncoder> TensorMapEncoder::parse(PyObject *encode,
                                                        PyObject *format) {
  TensorMapEncoder encoder;
  PyObject *swizzle = nullptr, *bytes = nullptr, *type = nullptr,
           *box = nullptr;
  if (!PyArg_ParseTuple(format, "OOOOi", &swizzle, &bytes, &type, &box,
                        &encoder.packing))
    return std::nullopt;
  encoder.function = share(encode);
  encoder.swizzle = share(swizzle);
  encoder.elementBytes = share(bytes);
  encoder.elementType = share(type);
  encoder.box = share(box);
  return encoder;
}

Owned TensorMapEncoder::encode(const launch::Tensor &tensor) {
  if (lastMap && tensor == lastTensor)
    return share(lastMap.get());
  llvm::SmallVector<int64_t, 5> unpacked = tensor.extents;
  unpacked.back() *= packing;
  Owned address(PyLong_FromUnsignedLongLong(tensor.address)),
      extents = toTuple(unpacked), strides = toTuple(tensor.strides);
  if (!address || !extents || !strides)
    return nullptr;
  ensureContext();
  PyObject *padsWithNan = Py_False;
  Owned map(PyObject_CallFunctionObjArgs(
      function.get(), address.get(), swizzle.get(), elementBytes.get(),
      elementType.get(), box.get(), extents.get(), strides.get(), padsWithNan,
      nullptr));
  if (map) {
    lastTensor = tensor;
    lastMap = share(map.get());
  }
  return map;
}

} // namespace anytile::python
