#include "TensorMaps.h"

#include "llvm/Support/MathExtras.h"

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
  int (*getVersion)(int *version);
  int (*encodeTiled)(void *map, int type, uint32_t rank, uint64_t address,
                     const uint64_t *extents, const uint64_t *strides,
                     const uint32_t *box, const uint32_t *steps, int interleave,
                     int swizzle, int promotion, int fill);

  int version = 0;

  /// Triton has loaded the library by now, unless its driver is not NVIDIA's.
  static const CudaDriver *get() {
    static void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
      return nullptr;
    static const CudaDriver driver(library);
    return &driver;
  }

  explicit CudaDriver(void *library) {
    auto find = [&]<typename Function>(Function *&function, const char *name) {
      function = reinterpret_cast<Function *>(dlsym(library, name));
    };
    find(getContext, "cuCtxGetCurrent");
    find(getDevice, "cuDeviceGet");
    find(retainPrimaryContext, "cuDevicePrimaryCtxRetain");
    find(setContext, "cuCtxSetCurrent");
    find(encodeTiled, "cuTensorMapEncodeTiled");
    find(getVersion, "cuDriverGetVersion");
    if (getVersion)
      getVersion(&version);
  }
};

} // namespace

/// A new thread has no context, and encoding needs one. Triton's launcher would
/// make the same one current, but only after the maps have been encoded. If
/// this fails, the encoder reports the missing context.
static void ensureContext() {
  const CudaDriver *driver = CudaDriver::get();
  void *context = nullptr;
  int device = 0;
  if (driver && driver->getContext(&context) == 0 && !context &&
      driver->getDevice(&device, 0) == 0 &&
      driver->retainPrimaryContext(&context, device) == 0)
    driver->setContext(context);
}

std::optional<TensorMapEncoder> TensorMapEncoder::parse(PyObject *encode,
                                                        PyObject *format) {
  TensorMapEncoder encoder;
  PyObject *box = nullptr;
  if (!PyArg_ParseTuple(format, "iiiO!i", &encoder.swizzle,
                        &encoder.elementBytes, &encoder.elementType,
                        &PyTuple_Type, &box, &encoder.packing))
    return std::nullopt;
  for (Py_ssize_t axis = PyTuple_Size(box); axis-- > 0;)
    if (!PyArg_Parse(PyTuple_GetItem(box, axis), "I",
                     &encoder.box.emplace_back()))
      return std::nullopt;
  encoder.function = share(encode);
  encoder.boxTuple = share(box);
  return encoder;
}

Owned TensorMapEncoder::encodeByTriton(const launch::Tensor &tensor) const {
  llvm::SmallVector<int64_t, 5> unpacked = tensor.extents;
  unpacked.back() *= packing;
  Owned extents = toTuple(unpacked), strides = toTuple(tensor.strides);
  if (!extents || !strides)
    return nullptr;
  ensureContext();
  PyObject *padsWithNan = Py_False;
  return Owned(PyObject_CallFunction(
      function.get(), "KiiiOOOO", tensor.address, swizzle, elementBytes,
      elementType, boxTuple.get(), extents.get(), strides.get(), padsWithNan));
}

/// With the choices that Triton's encoder makes.
bool TensorMapEncoder::encodeInto(void *map,
                                  const launch::Tensor &tensor) const {
  constexpr size_t kMostAxes = 5;
  constexpr int kNoInterleave = 0, kPromote128Bytes = 2, kFillWithZero = 0;
  constexpr std::array<uint32_t, kMostAxes> kSteps = {1, 1, 1, 1, 1};
  const CudaDriver *driver = CudaDriver::get();
  size_t rank = box.size();
  if (!driver || !driver->encodeTiled || rank > kMostAxes ||
      rank != tensor.extents.size())
    return false;
  std::array<uint64_t, kMostAxes> extents{}, strides{};
  for (size_t axis = 0; axis < rank; ++axis) {
    extents[axis] = tensor.extents[rank - 1 - axis];
    if (axis > 0)
      strides[axis - 1] = tensor.strides[rank - 1 - axis] * elementBytes;
  }
  extents[0] *= packing;
  return driver->encodeTiled(map, elementType, rank, tensor.address,
                             extents.data(), strides.data(), box.data(),
                             kSteps.data(), kNoInterleave, swizzle,
                             kPromote128Bytes, kFillWithZero) == 0;
}

/// Drivers up to 13.1 set a bit that is wrong for a small tensor. CUTLASS and
/// newer releases of Triton clear it too.
void TensorMapEncoder::mend(void *map, const launch::Tensor &tensor) const {
  constexpr int kLastFaultyVersion = 13010, kByte = 10, kBit = 1 << 5;
  constexpr uint64_t kSmallBytes = 128 << 10;
  uint64_t lastByte = 0;
  for (auto [axis, extent, stride] :
       llvm::enumerate(tensor.extents, tensor.strides)) {
    uint64_t steps = extent * (axis + 1 == box.size() ? packing : 1) - 1;
    lastByte = llvm::SaturatingMultiplyAdd<uint64_t>(
        steps, stride * elementBytes, lastByte);
  }
  if (CudaDriver::get()->version <= kLastFaultyVersion &&
      lastByte < kSmallBytes - 1)
    static_cast<unsigned char *>(map)[kByte] &= ~kBit;
}

/// They end the object. That is believed only if they are the bytes that
/// `encodeInto` gives.
void *TensorMapEncoder::findBytesOf(PyObject *map,
                                    const launch::Tensor &tensor) const {
  constexpr Py_ssize_t kMapBytes = 128;
  Owned size(PyObject_GetAttrString(reinterpret_cast<PyObject *>(Py_TYPE(map)),
                                    "__basicsize__"));
  Py_ssize_t offset = (size ? PyLong_AsSsize_t(size.get()) : 0) - kMapBytes;
  PyErr_Clear();
  if (std::cmp_less(offset, sizeof(PyObject)))
    return nullptr;
  char *bytes = reinterpret_cast<char *>(map) + offset;
  alignas(kMapBytes) std::array<char, kMapBytes> ours{};
  std::copy_n(bytes, kMapBytes, ours.begin());
  if (!encodeInto(ours.data(), tensor))
    return nullptr;
  if (std::equal(ours.begin(), ours.end(), bytes))
    return bytes;
  mend(ours.data(), tensor);
  return std::equal(ours.begin(), ours.end(), bytes) ? bytes : nullptr;
}

Owned TensorMapEncoder::encode(const launch::Tensor &tensor) {
  if (lastMap && tensor == lastTensor)
    return share(lastMap.get());
  bool mayOverwrite = lastBytes && Py_REFCNT(lastMap.get()) == 1;
  if (!mayOverwrite || !encodeInto(lastBytes, tensor)) {
    // A failure may have spoiled the old map, and Python may run another
    // thread.
    lastBytes = nullptr;
    lastMap.reset();
    Owned map = encodeByTriton(tensor);
    if (!map)
      return nullptr;
    lastBytes = findBytesOf(map.get(), tensor);
    lastMap = std::move(map);
  }
  if (lastBytes)
    mend(lastBytes, tensor);
  lastTensor = tensor;
  return share(lastMap.get());
}

} // namespace anytile::python
