#include "Checking.h"

#include "Checking/Unwritten.h"

namespace anytile::python {

std::vector<ArrayLayout> toLayouts(llvm::ArrayRef<uint64_t> words) {
  std::vector<ArrayLayout> arrays;
  while (words.size() >= 4) {
    arrays.push_back({{words[0], words[1]}, words[2]});
    uint64_t rank = words[3];
    for (words = words.drop_front(4); rank > 0 && words.size() >= 2; --rank) {
      arrays.back().axes.push_back({words[0], words[1]});
      words = words.drop_front(2);
    }
  }
  return arrays;
}

Extent findMemory(PyObject *find, uint64_t address) {
  PyGILState_STATE state = PyGILState_Ensure();
  unsigned long long wanted = address, begin = 0, end = 0;
  if (!PyErr_Occurred())
    if (PyObject *pair = PyObject_CallFunction(find, "K", wanted)) {
      PyArg_ParseTuple(pair, "KK", &begin, &end);
      Py_DECREF(pair);
    }
  PyGILState_Release(state);
  return {begin, end};
}

static PyObject *trackAllocation(PyObject *, PyObject *args) {
  unsigned long long begin = 0, end = 0;
  if (!PyArg_ParseTuple(args, "KK", &begin, &end))
    return nullptr;
  checking::trackAllocation({begin, end});
  Py_RETURN_NONE;
}

static PyObject *forgetAllocation(PyObject *, PyObject *args) {
  unsigned long long begin = 0;
  if (!PyArg_ParseTuple(args, "K", &begin))
    return nullptr;
  checking::forgetAllocation(begin);
  Py_RETURN_NONE;
}

PyMethodDef *checkingFunctions() {
  static auto table = std::to_array<PyMethodDef>(
      {{"track_allocation", trackAllocation, METH_VARARGS},
       {"forget_allocation", forgetAllocation, METH_VARARGS},
       {}});
  return table.data();
}

} // namespace anytile::python
