// `_native.Run`: stands for `JITFunction.run`, and calls it. Its subclass is in
// `cuda/hooks.py`.
//
// A wrapper in Python would gather a launch's keywords and spread them again,
// which takes 3 microseconds for a kernel with 60 of them. This hands them on.

#include "Owned.h"

#include <array>

namespace anytile::python {
namespace {

struct Names {
  PyObject *stock = PyUnicode_InternFromString("stock"),
           *variant = PyUnicode_InternFromString("variant"),
           *hooks = PyUnicode_InternFromString("pre_run_hooks"),
           *warmup = PyUnicode_InternFromString("warmup"),
           *run = PyUnicode_InternFromString("run"),
           *lastKernel = PyUnicode_InternFromString("last_kernel");
};

const Names &names() {
  static const Names all;
  return all;
}

/// As `PyObject_IsTrue`, for what a call has given.
int truthOf(PyObject *result) {
  Owned owned(result);
  return owned ? PyObject_IsTrue(owned.get()) : -1;
}

PyObject *callWith(PyObject *self, const char *method, PyObject *args,
                   PyObject *keywords) {
  return PyObject_CallMethod(self, method, "OO", args, keywords);
}

/// The variant that has run, which may not be the one that Triton keeps.
PyObject *launchedFor(PyObject *self, Owned kernel, PyObject *keywords) {
  Owned variant(PyObject_GetAttr(self, names().variant));
  if (!variant)
    return nullptr;
  if (reinterpret_cast<PyObject *>(Py_TYPE(kernel.get())) != variant.get() ||
      PyDict_GetItem(keywords, names().warmup) != Py_False)
    return kernel.release();
  Owned dispatcher(PyObject_GetAttr(kernel.get(), names().run));
  Owned last(dispatcher ? PyObject_CallMethodObjArgs(
                              dispatcher.get(), names().lastKernel, nullptr)
                        : nullptr);
  return last.get() == Py_None ? kernel.release() : last.release();
}

/// After Triton has raised. NumPy's values are looked for only now, so that
/// other launches pay nothing.
PyObject *retryWithNumpy(PyObject *self, PyObject *args, PyObject *keywords) {
  if (!PyErr_ExceptionMatches(PyExc_TypeError))
    return nullptr;
  PyObject *type = nullptr, *error = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  int hasNumpy = truthOf(callWith(self, "has_numpy", args, keywords));
  if (hasNumpy == 0) {
    PyErr_Restore(type, error, traceback);
    return nullptr;
  }
  for (PyObject *part : {type, error, traceback})
    Py_XDECREF(part);
  return hasNumpy < 0 ? nullptr : callWith(self, "stage", args, keywords);
}

PyObject *runKernel(PyObject *self, PyObject *args, PyObject *keywords) {
  Owned stock(PyObject_GetAttr(self, names().stock));
  if (!stock)
    return nullptr;
  if (PyTuple_Size(args) == 0 || !keywords) // Triton reports these.
    return PyObject_Call(stock.get(), args, keywords);
  // A hook must not run twice, nor see what is not yet a tensor.
  int isStaged =
      truthOf(PyObject_GetAttr(PyTuple_GetItem(args, 0), names().hooks));
  if (isStaged > 0)
    isStaged = truthOf(callWith(self, "has_numpy", args, keywords));
  if (isStaged != 0)
    return isStaged < 0 ? nullptr : callWith(self, "stage", args, keywords);
  Owned kernel(PyObject_Call(stock.get(), args, keywords));
  return kernel ? launchedFor(self, std::move(kernel), keywords)
                : retryWithNumpy(self, args, keywords);
}

} // namespace

bool addRunType(PyObject *module) {
  auto slots = std::to_array<PyType_Slot>(
      {{Py_tp_call, reinterpret_cast<void *>(runKernel)}, {}});
  PyType_Spec spec = {"anytile._native.Run", sizeof(PyObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  Owned type(PyType_FromSpec(&spec));
  return type && PyModule_AddObjectRef(module, "Run", type.get()) == 0;
}

} // namespace anytile::python
