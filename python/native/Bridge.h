// What the parts of `anytile._native` share.

#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace anytile::python {

constexpr const char *kCapsuleName = "anytile.Executable";
inline PyObject *nativeError = nullptr;

template <typename Work>
auto withoutGil(Work work) {
  PyThreadState *state = PyEval_SaveThread();
  auto result = work();
  PyEval_RestoreThread(state);
  return result;
}

inline PyObject *toString(llvm::StringRef text) {
  return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
}

inline PyObject *toList(llvm::ArrayRef<std::string> texts) {
  PyObject *list = PyList_New(0);
  for (const std::string &text : texts) {
    PyObject *item = list ? toString(text) : nullptr;
    if (!item || PyList_Append(list, item) < 0)
      Py_CLEAR(list);
    Py_XDECREF(item);
  }
  return list;
}

inline PyObject *raise(llvm::StringRef message) {
  if (PyObject *text = toString(message)) {
    PyErr_SetObject(nativeError, text);
    Py_DECREF(text);
  }
  return nullptr;
}

// The functions of Cpu.cpp, Checking.cpp, Cuda.cpp, Xe.cpp, OpenCl.cpp and
// Lengths.cpp.
PyMethodDef *cpuFunctions();
PyMethodDef *checkingFunctions();
PyMethodDef *cudaFunctions();
PyMethodDef *hopperFunctions();
PyMethodDef *xeFunctions();
PyMethodDef *openClFunctions();
PyMethodDef *lengthFunctions();

// Dispatcher.cpp
bool addDispatcherType(PyObject *module);
bool addRunType(PyObject *module);

// Opt.cpp
PyObject *optMain(PyObject *, PyObject *args);

// Launching.cpp
PyObject *pack(PyObject *, PyObject *args);
PyObject *launchGrid(PyObject *, PyObject *args);
PyObject *threads(PyObject *, PyObject *);
PyObject *writtenArguments(PyObject *, PyObject *args);

} // namespace anytile::python
