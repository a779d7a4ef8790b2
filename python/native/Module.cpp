// `anytile._native`, whose functions `_native.pyi` describes. Each that takes
// long releases the GIL while it works.

#include "Pipelines.h"

#include "Driver/HopperEmulator.h"

using namespace anytile;
using namespace anytile::python;

namespace {

PyObject *makeInterpreter(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  std::optional<legalize::Policy> policy;
  if (!PyArg_ParseTuple(args, "s#sO&", &text, &length, &name, toPolicy,
                        &policy))
    return nullptr;
  return attempt(
      [&] { return interpret({StringRef(text, length), name}, policy); },
      [](ReferenceKernel &kernel) { return toPair(kernel); });
}

PyObject *makeHopperEmulator(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  unsigned long long seed = 0;
  if (!PyArg_ParseTuple(args, "s#sK", &text, &length, &name, &seed))
    return nullptr;
  return attempt(
      [&] { return emulateHopper({StringRef(text, length), name}, seed); },
      [](ReferenceKernel &kernel) { return toPair(kernel); });
}

PyObject *exportLinalg(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "s#s", &text, &length, &name))
    return nullptr;
  return attempt(
      [&] { return exportToLinalg({StringRef(text, length), name}); },
      [](Export &result) {
        return Py_BuildValue("NN", toString(result.name),
                             toString(result.text));
      });
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays): Python takes a C array.
PyMethodDef methods[] = {{"interpret", makeInterpreter, METH_VARARGS},
                         {"emulate_hopper", makeHopperEmulator, METH_VARARGS},
                         {"export_linalg", exportLinalg, METH_VARARGS},
                         {"pack", pack, METH_VARARGS},
                         {"launch", launchGrid, METH_VARARGS},
                         {"opt_main", optMain, METH_VARARGS},
                         {"thread_count", threads, METH_NOARGS},
                         {"written_arguments", writtenArguments, METH_VARARGS},
                         {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "anytile._native", nullptr, -1,
                          methods};

} // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python looks for this name.
PyMODINIT_FUNC PyInit__native() {
  PyObject *module = PyModule_Create(&definition);
  nativeError = PyErr_NewException("anytile._native.Error", nullptr, nullptr);
  if (!module || PyModule_AddObjectRef(module, "Error", nativeError) < 0)
    return nullptr;
  for (PyMethodDef *functions :
       {cpuFunctions(), checkingFunctions(), cudaFunctions(), hopperFunctions(),
        xeFunctions(), openClFunctions(), lengthFunctions()})
    if (PyModule_AddFunctions(module, functions) < 0)
      return nullptr;
  return addDispatcherType(module) && addRunType(module) ? module : nullptr;
}
