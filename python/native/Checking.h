// What a launch in checked mode or in the interpreter learns from Python.

#pragma once

#include "Bridge.h"

#include "Runtime/Launch.h"

namespace anytile::python {

/// For each array: its span, the bytes of a run and the number of axes, then
/// the extent and the stride of each.
std::vector<ArrayLayout> toLayouts(llvm::ArrayRef<uint64_t> words);

/// Calls `find`, for which it takes the GIL. If that raises, the extent is
/// empty and the exception stays set.
Extent findMemory(PyObject *find, uint64_t address);

} // namespace anytile::python
