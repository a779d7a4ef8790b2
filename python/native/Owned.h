// A reference to a Python object that is given up at the end of its scope.

#pragma once

#include "Bridge.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

#include <memory>

namespace anytile::python {

struct Release {
  void operator()(PyObject *object) const { Py_DECREF(object); }
};

/// Null where the call that should have made the object has raised.
using Owned = std::unique_ptr<PyObject, Release>;

inline Owned share(PyObject *borrowed) { return Owned(Py_NewRef(borrowed)); }

inline Owned toTuple(llvm::ArrayRef<int64_t> numbers) {
  Owned tuple(PyTuple_New(std::ssize(numbers)));
  for (auto [at, number] : llvm::enumerate(numbers)) {
    PyObject *item = tuple ? PyLong_FromLongLong(number) : nullptr;
    if (!item || PyTuple_SetItem(tuple.get(), at, item) < 0)
      return nullptr;
  }
  return tuple;
}

} // namespace anytile::python
