// `anytile._native`, whose functions `_native.pyi` describes. Each releases the
// GIL while it works.

#include "Bridge.h"

#include "Driver/Driver.h"
#include "Runtime/ThreadPool.h"
#include "Target/Cpu/Machine.h"

#include "llvm/ADT/StringExtras.h"

#include <cstring>

using namespace anytile;
using namespace anytile::python;

namespace {

/// Runs `work`, and converts its result or raises its error.
template <typename Work, typename Convert>
PyObject *attempt(Work work, Convert convert) {
  auto result = withoutGil(work);
  return result ? convert(*result) : raise(llvm::toString(result.takeError()));
}

PyObject *toCapsule(std::unique_ptr<Executable> &executable) {
  return PyCapsule_New(executable.release(), kCapsuleName,
                       [](PyObject *capsule) {
                         delete static_cast<Executable *>(
                             PyCapsule_GetPointer(capsule, kCapsuleName));
                       });
}

PyObject *toPair(const Interface &interface) {
  return Py_BuildValue("NN", toString(interface.name),
                       toString(llvm::join(interface.arguments, ";")));
}

/// The arguments `(text, name, setting)` that every pipeline takes. Xe's
/// options may follow a policy.
struct Request {
  Source source;
  std::optional<legalize::Policy> policy;
  bool flag = false;
  std::optional<xe::Options> xe;

  XeSettings forXe() const {
    return {policy.value_or(legalize::Policy::Auto),
            xe.value_or(xe::Options())};
  }

  bool parse(PyObject *args, bool takesPolicy) {
    const char *text = nullptr, *name = nullptr, *word = nullptr;
    Py_ssize_t length = 0;
    int truth = 0, warps = -1;
    if (!(takesPolicy
              ? PyArg_ParseTuple(args, "s#sz|(ip)", &text, &length, &name,
                                 &word, &warps, &truth)
              : PyArg_ParseTuple(args, "s#sp", &text, &length, &name, &truth)))
      return false;
    source = {StringRef(text, length), name};
    flag = truth != 0;
    if (warps >= 0)
      xe = xe::Options{static_cast<unsigned>(warps), flag};
    policy = legalize::parsePolicy(word);
    if (word && !policy)
      PyErr_Format(PyExc_ValueError, "unknown policy '%s'", word);
    return !word || policy;
  }
};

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

PyObject *compileCpu(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr, *pairs = nullptr, *arch = "";
  Py_ssize_t length = 0, bytes = 0;
  int contract = 0, isChecked = 0;
  if (!PyArg_ParseTuple(args, "s#sp|y#sp", &text, &length, &name, &contract,
                        &pairs, &bytes, &arch, &isChecked))
    return nullptr;
  cpu::Settings settings{contract != 0, toValues(pairs, bytes), arch,
                         isChecked != 0};
  Source source{llvm::StringRef(text, length), name};
  return attempt([&] { return compileForCpu(source, settings); },
                 [](CpuKernel &kernel) {
                   std::string bounds;
                   for (auto [number, lanes] : kernel.output.bounds)
                     bounds += std::to_string(number) + ":" +
                               std::to_string(lanes) + " ";
                   const std::string &object = kernel.output.object;
                   return Py_BuildValue("Ny#NN", toPair(kernel.interface),
                                        object.data(), std::ssize(object),
                                        toString(kernel.output.llvmText),
                                        toString(bounds));
                 });
}

PyObject *toPair(ReferenceKernel &kernel) {
  return Py_BuildValue("NN", toPair(kernel.interface),
                       toCapsule(kernel.executable));
}

PyObject *makeInterpreter(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt([&] { return interpret(request.source, request.policy); },
                 [](ReferenceKernel &kernel) { return toPair(kernel); });
}

PyObject *makeEmulator(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt([&] { return emulate(request.source, request.forXe()); },
                 [](ReferenceKernel &kernel) { return toPair(kernel); });
}

PyObject *compileXe(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt([&] { return compileForXe(request.source, request.forXe()); },
                 [](XeKernel &kernel) {
                   const std::string &spirv = kernel.binary.spirv;
                   return Py_BuildValue("NNy#", toString(kernel.workItemText),
                                        toString(kernel.binary.llvmText),
                                        spirv.data(), std::ssize(spirv));
                 });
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

PyObject *explainXe(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt([&] { return explain(request.source, request.forXe()); },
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

PyObject *threads(PyObject *, PyObject *) {
  return PyLong_FromUnsignedLong(threadCount());
}

PyObject *optMain(PyObject *, PyObject *args) {
  const char *joined = nullptr;
  Py_ssize_t length = 0;
  PyObject *function = nullptr;
  if (!PyArg_ParseTuple(args, "y#O", &joined, &length, &function))
    return nullptr;
  auto respell = [&](std::string &text) {
    PyObject *result = PyObject_CallFunction(function, "N", toString(text));
    Py_ssize_t size = 0;
    const char *bytes =
        result ? PyUnicode_AsUTF8AndSize(result, &size) : nullptr;
    if (bytes)
      text.assign(bytes, size);
    Py_XDECREF(result);
    return success(bytes != nullptr);
  };
  std::string words(joined, length);
  SmallVector<char *> argv;
  for (size_t at = 0; at <= words.size(); at += std::strlen(argv.back()) + 1)
    argv.push_back(words.data() + at);
  int count = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  int status = runOpt(count, argv.data(), respell);
  return PyErr_Occurred() ? nullptr : PyLong_FromLong(status);
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays): Python takes a C array.
PyMethodDef methods[] = {{"compile_cpu", compileCpu, METH_VARARGS},
                         {"interpret", makeInterpreter, METH_VARARGS},
                         {"emulate", makeEmulator, METH_VARARGS},
                         {"compile_xe", compileXe, METH_VARARGS},
                         {"export_linalg", exportLinalg, METH_VARARGS},
                         {"layout", layoutText, METH_VARARGS},
                         {"survey_cuda", surveyCuda, METH_VARARGS},
                         {"rewrite_cuda", rewriteCuda, METH_VARARGS},
                         {"explain_cuda", explainCuda, METH_VARARGS},
                         {"explain_cpu", explainCpu, METH_VARARGS},
                         {"explain_xe", explainXe, METH_VARARGS},
                         {"load", load, METH_VARARGS},
                         {"pack", pack, METH_VARARGS},
                         {"launch", launch, METH_VARARGS},
                         {"host_cpu", hostCpu, METH_NOARGS},
                         {"opt_main", optMain, METH_VARARGS},
                         {"thread_count", threads, METH_NOARGS},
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
  return module;
}
