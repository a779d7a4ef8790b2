// `anytile._native`, whose functions `_native.pyi` describes. Each releases the
// GIL while it works.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "Driver/Driver.h"
#include "Runtime/ThreadPool.h"
#include "Target/Cpu/Machine.h"

#include "llvm/ADT/StringExtras.h"

#include <cstring>

using namespace anytile;

namespace {

constexpr const char *kCapsuleName = "anytile.Executable";
PyObject *nativeError = nullptr;

template <typename Work>
auto withoutGil(Work work) {
  PyThreadState *state = PyEval_SaveThread();
  auto result = work();
  PyEval_RestoreThread(state);
  return result;
}

PyObject *toString(StringRef text) {
  return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
}

PyObject *toBytes(ArrayRef<uint64_t> words) {
  return PyBytes_FromStringAndSize(reinterpret_cast<const char *>(words.data()),
                                   std::ssize(words) *
                                       Py_ssize_t{sizeof(uint64_t)});
}

PyObject *raise(StringRef message) {
  if (PyObject *text = toString(message)) {
    PyErr_SetObject(nativeError, text);
    Py_DECREF(text);
  }
  return nullptr;
}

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

PyObject *compileCpu(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr, *pairs = nullptr;
  Py_ssize_t length = 0, bytes = 0;
  int contract = 0;
  if (!PyArg_ParseTuple(args, "s#sp|y#", &text, &length, &name, &contract,
                        &pairs, &bytes))
    return nullptr;
  ByArgument values;
  for (std::array<int64_t, 2> pair{};
       std::cmp_greater_equal(bytes, sizeof(pair)); bytes -= sizeof(pair)) {
    std::memcpy(pair.data(), pairs + bytes - sizeof(pair), sizeof(pair));
    values[pair[0]] = pair[1];
  }
  Source source{llvm::StringRef(text, length), name};
  return attempt([&] { return compileForCpu(source, contract, values); },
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

PyObject *explainText(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt(
      [&] {
        return explain(request.source, request.xe
                                           ? ExplainedTarget(request.forXe())
                                           : ExplainedTarget());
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

template <typename T>
SmallVector<T, 32> unpack(const char *bytes, Py_ssize_t length) {
  SmallVector<T, 32> items(length / sizeof(T));
  std::memcpy(items.data(), bytes, items.size_in_bytes());
  return items;
}

PyObject *launch(PyObject *, PyObject *args) {
  PyObject *capsule = nullptr, *trace = Py_None;
  int x = 0, y = 0, z = 0;
  const char *argumentBytes = nullptr, *memoryBytes = nullptr;
  Py_ssize_t argumentLength = 0, memoryLength = 0;
  if (!PyArg_ParseTuple(args, "Oiiiy#y#|O", &capsule, &x, &y, &z,
                        &argumentBytes, &argumentLength, &memoryBytes,
                        &memoryLength, &trace))
    return nullptr;
  auto *executable =
      static_cast<Executable *>(PyCapsule_GetPointer(capsule, kCapsuleName));
  if (!executable)
    return nullptr;
  auto arguments = unpack<uint64_t>(argumentBytes, argumentLength);
  auto memory = unpack<Extent>(memoryBytes, memoryLength);
  if (arguments.size() != executable->argumentCount())
    return PyErr_Format(PyExc_TypeError,
                        "the kernel takes %zu arguments, not %zu",
                        executable->argumentCount(), arguments.size());
  if (std::min({x, y, z}) < 0)
    return PyErr_Format(PyExc_ValueError,
                        "a grid cannot be negative: (%d, %d, %d)", x, y, z);
  std::vector<Touch> touches;
  std::map<std::string, uint64_t> counts;
  std::string error = withoutGil([&] {
    return executable->run({{x, y, z},
                            arguments,
                            memory,
                            trace == Py_None ? nullptr : &touches,
                            &counts});
  });
  for (const Touch &touch : touches) {
    PyObject *done = PyObject_CallFunction(
        trace, "Ns(iii)N", toString(touch.location), touch.op, touch.program[0],
        touch.program[1], touch.program[2], toBytes(touch.addresses));
    if (!done)
      return nullptr;
    Py_DECREF(done);
  }
  if (!error.empty())
    return raise(error);
  PyObject *table = PyDict_New();
  for (const auto &[name, count] : counts) {
    PyObject *number = table ? PyLong_FromUnsignedLongLong(count) : nullptr;
    if (!number || PyDict_SetItemString(table, name.c_str(), number) < 0)
      Py_CLEAR(table);
    Py_XDECREF(number);
  }
  return table;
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
  if (!PyArg_ParseTuple(args, "y#", &joined, &length))
    return nullptr;
  std::string words(joined, length);
  SmallVector<char *> argv;
  for (size_t at = 0; at <= words.size(); at += std::strlen(argv.back()) + 1)
    argv.push_back(words.data() + at);
  int count = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  return PyLong_FromLong(runOpt(count, argv.data()));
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
                         {"explain", explainText, METH_VARARGS},
                         {"load", load, METH_VARARGS},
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
