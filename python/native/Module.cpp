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

/// The arguments `(text, name, setting)` that every pipeline takes.
struct Request {
  Source source;
  std::optional<legalize::Policy> policy;
  bool flag = false;

  bool parse(PyObject *args, bool takesPolicy) {
    const char *text = nullptr, *name = nullptr, *word = nullptr;
    Py_ssize_t length = 0;
    int truth = 0;
    if (!(takesPolicy
              ? PyArg_ParseTuple(args, "s#sz", &text, &length, &name, &word)
              : PyArg_ParseTuple(args, "s#sp", &text, &length, &name, &truth)))
      return false;
    source = {StringRef(text, length), name};
    flag = truth != 0;
    policy = legalize::parsePolicy(word);
    if (word && !policy)
      PyErr_Format(PyExc_ValueError, "unknown policy '%s'", word);
    return !word || policy;
  }
};

PyObject *compileCpu(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, false))
    return nullptr;
  return attempt([&] { return compileForCpu(request.source, request.flag); },
                 [](CpuKernel &kernel) {
                   const std::string &object = kernel.output.object;
                   return Py_BuildValue("Ny#N", toPair(kernel.interface),
                                        object.data(), std::ssize(object),
                                        toString(kernel.output.llvmText));
                 });
}

PyObject *makeInterpreter(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt([&] { return interpret(request.source, request.policy); },
                 [](ReferenceKernel &kernel) {
                   return Py_BuildValue("NN", toPair(kernel.interface),
                                        toCapsule(kernel.executable));
                 });
}

PyObject *legalizeText(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt(
      [&] {
        return legalizeForGpu(request.source,
                              request.policy.value_or(legalize::Policy::Auto));
      },
      toString);
}

PyObject *explainText(PyObject *, PyObject *args) {
  Request request;
  if (!request.parse(args, true))
    return nullptr;
  return attempt([&] { return explain(request.source, request.policy); },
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
  std::string error = withoutGil([&] {
    return executable->run(
        {{x, y, z}, arguments, memory, trace == Py_None ? nullptr : &touches});
  });
  for (const Touch &touch : touches) {
    PyObject *done = PyObject_CallFunction(
        trace, "Ns(iii)N", toString(touch.location), touch.op, touch.program[0],
        touch.program[1], touch.program[2], toBytes(touch.addresses));
    if (!done)
      return nullptr;
    Py_DECREF(done);
  }
  return error.empty() ? Py_NewRef(Py_None) : raise(error);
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

PyMethodDef methods[] = {{"compile_cpu", compileCpu, METH_VARARGS},
                         {"interpret", makeInterpreter, METH_VARARGS},
                         {"legalize", legalizeText, METH_VARARGS},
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
