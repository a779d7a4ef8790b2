// Turns Python's values into a kernel's arguments, and runs the kernel.

#include "Bridge.h"

#include "Runtime/Launch.h"

#include "llvm/ADT/SmallVector.h"

#include <bit>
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

} // namespace anytile::python
