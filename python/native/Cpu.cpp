// The bindings of the CPU target.

#include "Pipelines.h"

#include "Driver/Exporting.h"
#include "Target/Cpu/Machine.h"

#include <cstring>

namespace anytile::python {
namespace {

/// From pairs of i64.
ByArgument toValues(const char *pairs, Py_ssize_t bytes) {
  ByArgument values;
  for (std::array<int64_t, 2> pair{};
       std::cmp_greater_equal(bytes, sizeof(pair)); bytes -= sizeof(pair)) {
    std::memcpy(pair.data(), pairs + bytes - sizeof(pair), sizeof(pair));
    values[pair[0]] = pair[1];
  }
  return values;
}

/// As `3:127 5:63 `.
std::string spell(const ByArgument &bounds) {
  std::string text;
  for (auto [number, elements] : bounds)
    text += std::to_string(number) + ":" + std::to_string(elements) + " ";
  return text;
}

PyObject *compileCpu(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr, *pairs = nullptr, *arch = "";
  Py_ssize_t length = 0, bytes = 0;
  int contract = 0, isChecked = 0, isStrict = 0, trims = 1;
  if (!PyArg_ParseTuple(args, "s#sp|y#sppp", &text, &length, &name, &contract,
                        &pairs, &bytes, &arch, &isChecked, &isStrict, &trims))
    return nullptr;
  cpu::Settings settings{
      contract != 0,  toValues(pairs, bytes),          arch,
      isChecked != 0, isChecked != 0 && isStrict != 0, trims != 0};
  Source source{llvm::StringRef(text, length), name};
  return attempt([&] { return compileForCpu(source, settings); },
                 [](CpuKernel &kernel) {
                   const std::string &object = kernel.output.object;
                   return Py_BuildValue(
                       "Ny#NN", toPair(kernel.interface), object.data(),
                       std::ssize(object), toString(kernel.output.llvmText),
                       toString(spell(kernel.output.bounds) + ";" +
                                spell(kernel.output.rowBounds)));
                 });
}

PyObject *exportCpu(PyObject *, PyObject *args) {
  const char *text = nullptr, *file = nullptr, *arch = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  int contract = 0;
  if (!PyArg_ParseTuple(args, "s#spss", &text, &length, &file, &contract, &arch,
                        &name))
    return nullptr;
  cpu::Settings settings{.contract = contract != 0, .arch = arch};
  return attempt(
      [&] {
        return exportObject({StringRef(text, length), file}, settings, name);
      },
      [](ExportedObject &exported) {
        return Py_BuildValue("NNNy#", toPair(exported.interface),
                             toString(llvm::join(exported.names, ";")),
                             toString(exported.processor),
                             exported.object.data(),
                             std::ssize(exported.object));
      });
}

PyObject *explainCpu(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr, *pairs = nullptr;
  Py_ssize_t length = 0, bytes = 0;
  if (!PyArg_ParseTuple(args, "s#sy#", &text, &length, &name, &pairs, &bytes))
    return nullptr;
  return attempt(
      [&] {
        return explain({StringRef(text, length), name},
                       cpu::Settings{.values = toValues(pairs, bytes)});
      },
      toString);
}

PyObject *load(PyObject *, PyObject *args) {
  const char *object = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "y#", &object, &length))
    return nullptr;
  return attempt([&] { return cpu::loadObject(StringRef(object, length)); },
                 toCapsule);
}

PyObject *hostCpu(PyObject *, PyObject *) {
  return attempt(cpu::Machine::host, [](cpu::Machine &machine) {
    return Py_BuildValue("ss", machine.name.c_str(), machine.features.c_str());
  });
}

} // namespace

PyMethodDef *cpuFunctions() {
  static auto table =
      std::to_array<PyMethodDef>({{"compile_cpu", compileCpu, METH_VARARGS},
                                  {"export_cpu", exportCpu, METH_VARARGS},
                                  {"explain_cpu", explainCpu, METH_VARARGS},
                                  {"load", load, METH_VARARGS},
                                  {"host_cpu", hostCpu, METH_NOARGS},
                                  {}});
  return table.data();
}

} // namespace anytile::python
