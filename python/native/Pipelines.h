// What the bindings of the compiler's pipelines share.

#pragma once

#include "Bridge.h"

#include "Driver/Driver.h"

#include "llvm/ADT/StringExtras.h"

namespace anytile::python {

/// Runs `work`, and converts its result or raises its error.
template <typename Work, typename Convert>
PyObject *attempt(Work work, Convert convert) {
  auto result = withoutGil(work);
  return result ? convert(*result) : raise(llvm::toString(result.takeError()));
}

inline PyObject *toCapsule(std::unique_ptr<Executable> &executable) {
  return PyCapsule_New(executable.release(), kCapsuleName,
                       [](PyObject *capsule) {
                         delete static_cast<Executable *>(
                             PyCapsule_GetPointer(capsule, kCapsuleName));
                       });
}

inline PyObject *toPair(const Interface &interface) {
  return Py_BuildValue("NN", toString(interface.name),
                       toString(llvm::join(interface.arguments, ";")));
}

inline PyObject *toPair(ReferenceKernel &kernel) {
  return Py_BuildValue("NN", toPair(kernel.interface),
                       toCapsule(kernel.executable));
}

/// A converter for the `O&` of `PyArg_ParseTuple`, from a name or None to an
/// optional policy.
inline int toPolicy(PyObject *object, void *result) {
  const char *name = nullptr;
  if (!PyArg_Parse(object, "z", &name))
    return 0;
  auto &policy = *static_cast<std::optional<legalize::Policy> *>(result);
  policy = legalize::parsePolicy(name);
  if (name && !policy)
    PyErr_Format(PyExc_ValueError, "unknown policy '%s'", name);
  return !name || policy;
}

} // namespace anytile::python
