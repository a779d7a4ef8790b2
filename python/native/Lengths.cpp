// Chooses the version of a hand-padded kernel that a launch on the CPU runs.

#include "Owned.h"

#include "Launch/Lengths.h"

namespace anytile::python {
namespace {

using launch::LengthChooser;

constexpr const char *kChooserName = "anytile.LengthChooser";

LengthChooser *chooserIn(PyObject *capsule) {
  return static_cast<LengthChooser *>(
      PyCapsule_GetPointer(capsule, kChooserName));
}

PyObject *makeChooser(PyObject *, PyObject *args) {
  PyObject *pairs = nullptr;
  Py_ssize_t maxSets = 0, leastElements = 0;
  if (!PyArg_ParseTuple(args, "O!nn", &PyList_Type, &pairs, &maxSets,
                        &leastElements))
    return nullptr;
  launch::Facts bounds;
  for (Py_ssize_t at = 0; at < PyList_Size(pairs); ++at) {
    unsigned number = 0;
    long long longest = 0;
    if (!PyArg_Parse(PyList_GetItem(pairs, at), "(IL)", &number, &longest))
      return nullptr;
    bounds.emplace_back(number, longest);
  }
  return PyCapsule_New(new LengthChooser(bounds, maxSets, leastElements),
                       kChooserName,
                       [](PyObject *capsule) { delete chooserIn(capsule); });
}

PyObject *chooseLengths(PyObject *, PyObject *args) {
  PyObject *capsule = nullptr, *programs = nullptr, *values = nullptr;
  if (!PyArg_ParseTuple(args, "OOO", &capsule, &programs, &values))
    return nullptr;
  LengthChooser *chooser = chooserIn(capsule);
  if (!chooser)
    return nullptr;
  // A number that is too large reads as -1, and is refused by the launch.
  int overflow = 0;
  launch::Grid grid = {PyLong_AsLongLongAndOverflow(programs, &overflow), 1, 1};
  llvm::SmallVector<launch::Argument, 32> arguments;
  for (unsigned number : llvm::make_first_range(chooser->getBounds())) {
    Owned value(PyErr_Occurred() ? nullptr
                                 : PySequence_GetItem(values, number));
    if (!value)
      return nullptr;
    arguments.resize(std::max<size_t>(arguments.size(), number + 1));
    if (PyIndex_Check(value.get()))
      arguments[number].integer =
          PyLong_AsLongLongAndOverflow(value.get(), &overflow);
  }
  if (PyErr_Occurred())
    return nullptr;
  llvm::SmallVector<int64_t> flat;
  for (auto [number, value] : chooser->choose(grid, arguments))
    flat.append({number, value});
  return toTuple(flat).release();
}

} // namespace

PyMethodDef *lengthFunctions() {
  static auto table = std::to_array<PyMethodDef>(
      {{"length_chooser", makeChooser, METH_VARARGS},
       {"choose_lengths", chooseLengths, METH_VARARGS},
       {}});
  return table.data();
}

} // namespace anytile::python
