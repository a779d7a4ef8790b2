// The bindings of the Xe target.

#include "Pipelines.h"

namespace anytile::python {
namespace {

/// Runs `work` on the arguments `(text, name, policy, (warps,
/// wide_transpose))`.
template <typename Work, typename Convert>
PyObject *forXe(PyObject *args, Work work, Convert convert) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  std::optional<legalize::Policy> policy;
  int warps = -1, isWide = 0;
  if (!PyArg_ParseTuple(args, "s#sO&|(ip)", &text, &length, &name, toPolicy,
                        &policy, &warps, &isWide))
    return nullptr;
  XeSettings settings{policy.value_or(legalize::Policy::Auto)};
  if (warps >= 0)
    settings.options = {static_cast<unsigned>(warps), isWide != 0};
  return attempt(
      [&] { return work({StringRef(text, length), name}, settings); }, convert);
}

PyObject *makeEmulator(PyObject *, PyObject *args) {
  return forXe(args, emulate,
               [](ReferenceKernel &kernel) { return toPair(kernel); });
}

PyObject *compileXe(PyObject *, PyObject *args) {
  return forXe(args, compileForXe, [](XeKernel &kernel) {
    const std::string &spirv = kernel.binary.spirv;
    return Py_BuildValue("NNy#", toString(kernel.workItemText),
                         toString(kernel.binary.llvmText), spirv.data(),
                         std::ssize(spirv));
  });
}

PyObject *explainXe(PyObject *, PyObject *args) {
  return forXe(args, explain, toString);
}

PyObject *layoutText(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr;
  int isColumnMajor = 0, isStore = 0, isWide = 0;
  if (!PyArg_ParseTuple(args, "ssppp", &text, &name, &isColumnMajor, &isStore,
                        &isWide))
    return nullptr;
  return attempt(
      [&] {
        return describeLayout({text, name}, isColumnMajor, isStore, isWide);
      },
      toString);
}

} // namespace

PyMethodDef *xeFunctions() {
  static auto table =
      std::to_array<PyMethodDef>({{"emulate", makeEmulator, METH_VARARGS},
                                  {"compile_xe", compileXe, METH_VARARGS},
                                  {"explain_xe", explainXe, METH_VARARGS},
                                  {"layout", layoutText, METH_VARARGS},
                                  {}});
  return table.data();
}

} // namespace anytile::python
