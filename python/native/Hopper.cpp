// The binding of the Hopper generator.

#include "Pipelines.h"

#include "Driver/Hopper.h"

namespace anytile::python {

static PyObject *generateHopper(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr, *json = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "s#ss", &text, &length, &name, &json))
    return nullptr;
  llvm::Expected<HopperSettings> settings = parseHopperSettings(json);
  if (!settings)
    return raise(llvm::toString(settings.takeError()));
  return attempt(
      [&] {
        return generateForHopper({StringRef(text, length), name}, *settings);
      },
      [](HopperKernel &kernel) {
        return Py_BuildValue("NNNNNN", toString(kernel.listings.prepared),
                             toString(kernel.listings.tiles),
                             toString(kernel.listings.threads),
                             toString(kernel.code.llvmText),
                             toString(kernel.code.ptx), toString(kernel.facts));
      });
}

PyMethodDef *hopperFunctions() {
  static auto table = std::to_array<PyMethodDef>(
      {{"generate_hopper", generateHopper, METH_VARARGS}, {}});
  return table.data();
}

} // namespace anytile::python
