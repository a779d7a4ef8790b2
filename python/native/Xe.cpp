// The bindings of the Xe target.

#include "Pipelines.h"

namespace anytile::python {
namespace {

/// A converter for `O&`, from an `anytile.xe.Options` or its first two fields.
int toOptions(PyObject *object, void *result) {
  auto &options = *static_cast<xe::Options *>(result);
  xe::Features &has = options.features;
  int isWide = 0, contract = 1, records = 0, blockIo = 1, dpas = 1, tf32 = 1,
      doubles = 1, floatAtomics = 1;
  if (!PyArg_ParseTuple(object, "Ip|pppppppI", &options.warps, &isWide,
                        &contract, &records, &blockIo, &dpas, &tf32, &doubles,
                        &floatAtomics, &has.maxItems))
    return 0;
  options.wideTranspose = isWide != 0;
  options.contract = contract != 0;
  options.recordsFailures = records != 0;
  has = {blockIo != 0, dpas != 0,         tf32 != 0,
         doubles != 0, floatAtomics != 0, has.maxItems};
  return 1;
}

/// Runs `work` on the arguments `(text, name, policy, options)`.
template <typename Work, typename Convert>
PyObject *forXe(PyObject *args, Work work, Convert convert) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  std::optional<legalize::Policy> policy;
  XeSettings settings;
  if (!PyArg_ParseTuple(args, "s#sO&|O&", &text, &length, &name, toPolicy,
                        &policy, toOptions, &settings.options))
    return nullptr;
  settings.policy = policy.value_or(legalize::Policy::Auto);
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
    return Py_BuildValue("NNy#NN", toString(kernel.workItemText),
                         toString(kernel.binary.llvmText), spirv.data(),
                         std::ssize(spirv), toPair(kernel.interface),
                         toList(kernel.assertions));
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
