// Makes the tensor maps that a variant takes after its own arguments.

#pragma once

#include "Owned.h"

#include "Launch/Intervals.h"

namespace anytile::python {

/// Triton's launchers take a tensor map only as an object of Triton's own type,
/// so Triton's encoder makes the first one. That takes half a microsecond, so
/// later ones are written over it, unless a launch is still using it.
class TensorMapEncoder {
public:
  /// From a `TensorMapFormat` of `cuda/dispatch.py`.
  static std::optional<TensorMapEncoder> parse(PyObject *encode,
                                               PyObject *format);

  Owned encode(const launch::Tensor &tensor);

private:
  Owned encodeByTriton(const launch::Tensor &tensor) const;
  bool encodeInto(void *map, const launch::Tensor &tensor) const;
  void mend(void *map, const launch::Tensor &tensor) const;
  void *findBytesOf(PyObject *map, const launch::Tensor &tensor) const;

  Owned function, boxTuple;
  int swizzle = 0, elementBytes = 0, elementType = 0;
  /// Innermost first.
  llvm::SmallVector<uint32_t, 5> box;
  /// How many values one element of a row counts as.
  int packing = 1;

  launch::Tensor lastTensor;
  Owned lastMap;
  /// Where `lastMap` holds its `CUtensorMap`, if that is known.
  void *lastBytes = nullptr;
};

} // namespace anytile::python
