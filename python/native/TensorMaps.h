// Makes the tensor maps that a variant takes after its own arguments.

#pragma once

#include "Owned.h"

#include "Launch/Intervals.h"

namespace anytile::python {

/// Triton's launchers take a tensor map only as an object of Triton's own type,
/// so Triton's encoder, which is a C function, makes them.
class TensorMapEncoder {
public:
  /// From a `TensorMapFormat` of `cuda/dispatch.py`.
  static std::optional<TensorMapEncoder> parse(PyObject *encode,
                                               PyObject *format);

  Owned encode(const launch::Tensor &tensor);

private:
  Owned function, swizzle, elementBytes, elementType, box;
  /// How many values one element of a row counts as.
  int packing = 1;
  /// A map is never changed, so a launch may share it with the one before.
  launch::Tensor lastTensor;
  Owned lastMap;
};

} // namespace anytile::python
