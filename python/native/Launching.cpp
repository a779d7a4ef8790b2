// Turns Python's values into a kernel's arguments, and runs the kernel.

#include "Checking.h"

#include "Checking/Mapped.h"
#include "Driver/WrittenArguments.h"
#include "Runtime/Launch.h"
#include "Runtime/ThreadPool.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <bit>
#include <chrono>
#include <cstring>

namespace anytile::python {

using llvm::ArrayRef;
using llvm::SmallVector;

static PyObject *toBytes(ArrayRef<uint64_t> words) {
  return PyBytes_FromStringAndSize(reinterpret_cast<const char *>(words.data()),
                                   std::ssize(words) *
                                       Py_ssize_t{sizeof(uint64_t)});
}

static std::optional<uint64_t> addressOf(PyObject *value) {
  static PyObject *isCpu = PyUnicode_InternFromString("is_cpu"),
                  *dataPtr = PyUnicode_InternFromString("data_ptr");
  PyObject *onHost = PyObject_GetAttr(value, isCpu);
  PyObject *address = onHost == Py_True
                          ? PyObject_CallMethodObjArgs(value, dataPtr, nullptr)
                          : nullptr;
  std::optional<uint64_t> bits;
  if (address)
    bits = PyLong_AsUnsignedLongLong(address);
  Py_XDECREF(onHost);
  Py_XDECREF(address);
  return bits;
}

/// The bits of a tensor, an int or a float, where those are plain to see.
static std::optional<uint64_t> bitsOf(char kind, PyObject *value) {
  if (kind == 'p')
    return addressOf(value);
  if (kind == 'f' && PyFloat_CheckExact(value))
    return std::bit_cast<uint32_t>(static_cast<float>(PyFloat_AsDouble(value)));
  if ((kind != 'i' && kind != 'l') || !PyLong_CheckExact(value))
    return std::nullopt;
  int64_t number = PyLong_AsLongLong(value);
  if (kind == 'l')
    return number;
  return std::in_range<int32_t>(number)
             ? std::optional<uint64_t>(static_cast<uint32_t>(number))
             : std::nullopt;
}

PyObject *pack(PyObject *, PyObject *args) {
  const char *kinds = nullptr;
  Py_ssize_t count = 0;
  PyObject *values = nullptr;
  if (!PyArg_ParseTuple(args, "y#O!", &kinds, &count, &PyTuple_Type, &values))
    return nullptr;
  if (count != PyTuple_Size(values))
    Py_RETURN_NONE;
  SmallVector<uint64_t, 32> words;
  for (Py_ssize_t at = 0; at < count; ++at) {
    std::optional<uint64_t> bits =
        bitsOf(kinds[at], PyTuple_GetItem(values, at));
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
      return nullptr;
    if (!bits || PyErr_Occurred()) {
      PyErr_Clear();
      Py_RETURN_NONE;
    }
    words.push_back(*bits);
  }
  return toBytes(words);
}

template <typename T>
static SmallVector<T, 32> unpack(const char *bytes, Py_ssize_t length) {
  SmallVector<T, 32> items(length / sizeof(T));
  std::memcpy(items.data(), bytes, items.size_in_bytes());
  return items;
}

/// Keeps the pool within `torch.get_num_threads()`, once PyTorch is imported.
static void followTorch() {
  static PyObject *name = PyUnicode_InternFromString("torch");
  static PyObject *getNumThreads = nullptr;
  if (!getNumThreads)
    if (PyObject *torch = PyDict_GetItem(PyImport_GetModuleDict(), name))
      getNumThreads = PyObject_GetAttrString(torch, "get_num_threads");
  PyObject *count =
      getNumThreads ? PyObject_CallNoArgs(getNumThreads) : nullptr;
  if (long limit = count ? PyLong_AsLong(count) : 0; limit > 0)
    limitThreads(limit);
  Py_XDECREF(count);
  PyErr_Clear(); // PyTorch may be only half imported.
}

PyObject *threads(PyObject *, PyObject *) {
  followTorch();
  return PyLong_FromUnsignedLong(threadCount());
}

PyObject *writtenArguments(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "s#s", &text, &length, &name))
    return nullptr;
  auto places = withoutGil(
      [&] { return findWrites({llvm::StringRef(text, length), name}); });
  if (!places)
    return raise(llvm::toString(places.takeError()));
  return toList(*places);
}

namespace {

/// Runs Python's signal handlers now and then, and says whether one has raised.
class SignalWatch {
public:
  bool operator()() {
    constexpr std::chrono::milliseconds kPeriod(50);
    auto now = std::chrono::steady_clock::now();
    if (!last)
      last = now;
    if (!hasRaised && now - *last > kPeriod) {
      last = now;
      PyGILState_STATE state = PyGILState_Ensure();
      hasRaised = PyErr_CheckSignals() < 0;
      PyGILState_Release(state);
    }
    return hasRaised;
  }

private:
  std::optional<std::chrono::steady_clock::time_point> last;
  bool hasRaised = false;
};

} // namespace

PyObject *launchGrid(PyObject *, PyObject *args) {
  PyObject *capsule = nullptr, *trace = Py_None, *find = Py_None;
  PyObject *x = nullptr, *y = nullptr, *z = nullptr;
  const char *argumentBytes = nullptr, *memoryBytes = nullptr,
             *layoutBytes = "";
  Py_ssize_t argumentLength = 0, memoryLength = 0, layoutLength = 0;
  if (!PyArg_ParseTuple(args, "OOOOy#y#|OOy#", &capsule, &x, &y, &z,
                        &argumentBytes, &argumentLength, &memoryBytes,
                        &memoryLength, &trace, &find, &layoutBytes,
                        &layoutLength))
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
  Grid grid;
  for (auto [extent, given] : llvm::zip(grid, std::array{x, y, z})) {
    int overflow = 0;
    long long number = PyLong_AsLongLongAndOverflow(given, &overflow);
    if (PyErr_Occurred())
      return nullptr;
    if (number < 0 || number > INT32_MAX)
      return PyErr_Format(
          PyExc_ValueError,
          "each axis of a grid must be from 0 to 2^31 - 1, not (%S, %S, %S)", x,
          y, z);
    extent = static_cast<int32_t>(number);
  }
  if (grid != Grid{1, 1, 1})
    followTorch();
  std::vector<Touch> touches;
  std::map<std::string, uint64_t> counts;
  SignalWatch watch;
  std::vector<ArrayLayout> arrays =
      toLayouts(unpack<uint64_t>(layoutBytes, layoutLength));
  Launch launch{
      grid,    arguments,       memory, trace == Py_None ? nullptr : &touches,
      &counts, std::ref(watch), arrays};
  if (find != Py_None) {
    checking::forgetMappings();
    launch.findMemory = [find](uint64_t address) {
      return findMemory(find, address);
    };
  }
  std::string error = withoutGil([&] { return executable->run(launch); });
  if (PyErr_Occurred())
    return nullptr;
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

} // namespace anytile::python
