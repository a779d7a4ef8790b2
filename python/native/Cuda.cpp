// The bindings of the route through Triton's NVIDIA back end.

#include "Pipelines.h"

#include "Import/Import.h"

namespace anytile::python {
namespace {

/// Runs `work` on the arguments `(text, name, settings)`.
template <typename Work, typename Convert>
PyObject *forCuda(PyObject *args, Work work, Convert convert) {
  const char *text = nullptr, *name = nullptr, *json = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "s#ss", &text, &length, &name, &json))
    return nullptr;
  llvm::Expected<cuda::Settings> settings = parseCudaSettings(json);
  if (!settings)
    return raise(llvm::toString(settings.takeError()));
  return attempt(
      [&] { return work({StringRef(text, length), name}, *settings); },
      convert);
}

PyObject *surveyCuda(PyObject *, PyObject *args) {
  return forCuda(args, surveyForCuda, toString);
}

PyObject *rewriteCuda(PyObject *, PyObject *args) {
  return forCuda(args, rewriteForCuda, [](CudaKernel &kernel) {
    return Py_BuildValue("NN", toString(kernel.text), toString(kernel.facts));
  });
}

PyObject *explainCuda(PyObject *, PyObject *args) {
  return forCuda(args, explain, toString);
}

PyObject *scan(PyObject *, PyObject *args) {
  const char *text = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "s#", &text, &length))
    return nullptr;
  TextScan found = scanText(StringRef(text, length));
  return Py_BuildValue("NNNN", PyBool_FromLong(found.needsLegalizing),
                       PyBool_FromLong(found.losesByImport),
                       PyBool_FromLong(found.hasDot),
                       PyBool_FromLong(found.mayCrashTriton));
}

PyObject *respellText(PyObject *, PyObject *args) {
  const char *text = nullptr;
  Py_ssize_t length = 0;
  int gpuBarrier = 0, flatDescriptors = 0, cachePolicies = 0;
  if (!PyArg_ParseTuple(args, "s#ppp", &text, &length, &gpuBarrier,
                        &flatDescriptors, &cachePolicies))
    return nullptr;
  return toString(
      respell(StringRef(text, length),
              {gpuBarrier != 0, flatDescriptors != 0, cachePolicies != 0}));
}

} // namespace

PyMethodDef *cudaFunctions() {
  static auto table =
      std::to_array<PyMethodDef>({{"survey_cuda", surveyCuda, METH_VARARGS},
                                  {"rewrite_cuda", rewriteCuda, METH_VARARGS},
                                  {"explain_cuda", explainCuda, METH_VARARGS},
                                  {"scan", scan, METH_VARARGS},
                                  {"respell", respellText, METH_VARARGS},
                                  {}});
  return table.data();
}

} // namespace anytile::python
