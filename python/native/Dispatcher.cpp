// `_native.Dispatcher`: a launcher for Triton that picks a variant at each
// launch, and calls that variant's own launcher. It calls the methods of its
// subclass in `cuda/dispatch.py` only for what its plan does not yet have.
//
// The GIL guards the plan. Any call into Python may let another thread run, so
// nothing is held across one but a `Choice`, which is a copy, and a `Variant`,
// which never moves.

#include "TensorMaps.h"

#include "Launch/LaunchPlan.h"

#include <deque>

namespace anytile::python {
namespace {

using launch::Choice;
using launch::Conditions;
using launch::LaunchPlan;

/// Where Triton puts what, among the arguments of a launcher.
enum : uint8_t { kFunction = 4, kPackedMetadata = 5, kFirstArgument = 9 };

/// Where an argument of the IR is among those of a launch.
struct Leaf {
  /// More than one index if it is inside a tuple.
  llvm::SmallVector<Py_ssize_t, 2> path;
  /// `p`, `i` or `f` for a pointer, an integer or a float. Any other is not
  /// read.
  int kind = 0;
  /// For a part of a descriptor, the function that takes it out. Else `None`.
  Owned part;
};

/// A `Loaded` of `cuda/dispatch.py`.
struct Variant {
  Owned kernel, launcher;
  /// Null if the launch keeps those that it came with.
  Owned function, packedMetadata;
  std::vector<TensorMapEncoder> encoders;
  /// If not 0, the kernel is persistent: each block loops over programs.
  uint64_t maxBlocks = 0;
  /// More than one along an axis if its programs are merged.
  launch::Grid programsPerBlock = {1, 1, 1};
  /// A tuple of what the launcher takes after the function.
  Owned inserted;

  /// Whether it is launched with fewer blocks, and is told the true grid.
  bool takesGrid() const {
    return maxBlocks != 0 || programsPerBlock != launch::Grid{1, 1, 1};
  }
  launch::Grid blocksFor(const launch::Grid &grid) const {
    launch::Grid groups = launch::mergedGrid(grid, programsPerBlock);
    return maxBlocks != 0 ? launch::persistentGrid(groups, maxBlocks) : groups;
  }
};

/// A warm-up has no real arrays, and Triton gives it null pointers.
enum class Purpose : uint8_t { Launch, WarmUp };

template <typename T>
std::optional<T> valueOrRaise(llvm::Expected<T> expected) {
  if (expected)
    return std::move(*expected);
  raise(llvm::toString(expected.takeError()));
  return std::nullopt;
}

/// As Triton's launchers read a pointer.
uint64_t deviceAddressOf(PyObject *pointer) {
  static PyObject *dataPtr = PyUnicode_InternFromString("data_ptr");
  if (pointer == Py_None)
    return 0;
  if (PyLong_Check(pointer))
    return PyLong_AsUnsignedLongLongMask(pointer);
  Owned address(PyObject_CallMethodObjArgs(pointer, dataPtr, nullptr));
  if (address)
    return PyLong_AsUnsignedLongLongMask(address.get());
  if (PyErr_ExceptionMatches(PyExc_AttributeError))
    PyErr_SetString(PyExc_TypeError,
                    "a pointer must be an integer or have `data_ptr`");
  return 0;
}

class Dispatcher {
public:
  Dispatcher(PyObject *self, LaunchPlan plan, std::vector<Leaf> leaves,
             size_t firstEnd, Py_ssize_t argumentCount)
      : self(self), plan(std::move(plan)), leaves(std::move(leaves)),
        firstEnd(firstEnd), argumentCount(argumentCount) {}

  /// `args` is what Triton gives a launcher.
  PyObject *run(PyObject *args) {
    std::optional<Choice> choice = choose(args, Purpose::Launch);
    if (!choice)
      return nullptr;
    Variant &variant = variants[*choice->variant];
    Owned passed = argumentsFor(variant, *choice, args);
    if (!passed)
      return nullptr;
    PyObject *result =
        PyObject_CallObject(variant.launcher.get(), passed.get());
    lastLaunch = {this, *choice->variant};
    return result;
  }

  std::optional<Choice> choose(PyObject *args, Purpose purpose) {
    // Newer launchers let a caller leave out the constexprs that come last.
    Py_ssize_t least = leaves.empty() ? 0 : leaves.back().path[0] + 1;
    if (PyTuple_Size(args) < kFirstArgument + least) {
      PyErr_Format(PyExc_TypeError, "the kernel takes %zd arguments, not %zd",
                   argumentCount, PyTuple_Size(args) - kFirstArgument);
      return std::nullopt;
    }
    launch::Grid grid;
    for (auto [axis, extent] : llvm::enumerate(grid)) {
      extent = PyLong_AsLongLong(PyTuple_GetItem(args, axis));
      if (extent == -1 && PyErr_Occurred())
        return std::nullopt;
    }
    llvm::SmallVector<launch::Argument, 64> arguments(firstEnd);
    for (size_t read = 0;;) {
      for (; read < plan.getWatched().size(); ++read)
        if (!readArgument(args, plan.getWatched()[read], purpose, arguments))
          return std::nullopt;
      Choice choice = plan.choose(grid, arguments);
      if (choice.needsEnds) {
        arguments.resize(leaves.size());
        read = 0;
        continue;
      }
      if (choice.variant || (choice.isAccepted && purpose == Purpose::WarmUp))
        return choice;
      if (!(choice.isAccepted ? load(choice) : describe(choice)))
        return std::nullopt;
    }
  }

  PyObject *lastKernel() const {
    auto [dispatcher, variant] = lastLaunch;
    return dispatcher == this && variant < variants.size()
               ? variants[variant].kernel.get()
               : Py_None;
  }

  bool isWatching() const { return !plan.getWatched().empty(); }

  /// A kernel refers to its dispatcher, so these make cycles.
  int traverse(visitproc visit, void *arg) const {
    for (const Variant &variant : variants)
      Py_VISIT(variant.kernel.get());
    return 0;
  }

private:
  bool readArgument(PyObject *args, unsigned number, Purpose purpose,
                    llvm::MutableArrayRef<launch::Argument> arguments) const {
    constexpr int64_t kAlignedAddress = 256, kUnknown = -1;
    if (number >= leaves.size()) {
      raise("a launch plan reads an argument that its kernel does not have");
      return false;
    }
    if (number >= arguments.size())
      return true;
    const Leaf &leaf = leaves[number];
    Owned value = share(PyTuple_GetItem(args, kFirstArgument + leaf.path[0]));
    for (Py_ssize_t index : llvm::drop_begin(leaf.path)) {
      value.reset(PySequence_GetItem(value.get(), index));
      if (!value)
        return false;
    }
    if (leaf.part.get() != Py_None)
      value.reset(
          PyObject_CallFunctionObjArgs(leaf.part.get(), value.get(), nullptr));
    if (!value)
      return false;
    launch::Argument &argument = arguments[number];
    switch (leaf.kind) {
    case 'p':
      argument.integer = deviceAddressOf(value.get());
      if (purpose == Purpose::WarmUp && argument.integer == 0)
        argument.integer = kAlignedAddress;
      break;
    case 'i':
      argument.integer = PyLong_AsUnsignedLongLongMask(value.get());
      break;
    case 'f':
      argument.real = PyFloat_AsDouble(value.get());
      break;
    default:
      argument.integer = kUnknown;
    }
    return !PyErr_Occurred();
  }

  Owned ask(const char *method, const Choice &choice) const {
    return Owned(PyObject_CallMethod(self, method, "s",
                                     choice.assumptions.toJson().c_str()));
  }

  bool describe(const Choice &choice) {
    Owned answer = ask("describe", choice);
    const char *json = nullptr;
    if (!answer || !PyArg_Parse(answer.get(), "s", &json))
      return false;
    std::optional<Conditions> conditions =
        valueOrRaise(Conditions::parse(json));
    if (conditions)
      plan.setConditions(choice.assumptions, std::move(*conditions));
    return conditions.has_value();
  }

  bool load(const Choice &choice) {
    Owned answer = ask("load", choice);
    const char *json = nullptr;
    PyObject *kernel = nullptr, *launcher = nullptr, *function = nullptr,
             *packed = nullptr, *encode = nullptr, *formats = nullptr,
             *inserted = nullptr;
    Py_ssize_t maxBlocks = 0, x = 1, y = 1, z = 1;
    if (!answer ||
        !PyArg_ParseTuple(answer.get(), "sOOOOOO!n(nnn)O!", &json, &launcher,
                          &kernel, &function, &packed, &encode, &PyTuple_Type,
                          &formats, &maxBlocks, &x, &y, &z, &PyTuple_Type,
                          &inserted))
      return false;
    std::optional<Conditions> conditions =
        valueOrRaise(Conditions::parse(json));
    if (!conditions)
      return false;
    Variant variant{share(kernel), share(launcher)};
    variant.maxBlocks = maxBlocks;
    variant.programsPerBlock = {x, y, z};
    variant.inserted = share(inserted);
    if (kernel != Py_None) {
      variant.function = share(function);
      variant.packedMetadata = share(packed);
    }
    for (Py_ssize_t at = 0; at < PyTuple_Size(formats); ++at) {
      std::optional<TensorMapEncoder> encoder =
          TensorMapEncoder::parse(encode, PyTuple_GetItem(formats, at));
      if (!encoder)
        return false;
      variant.encoders.push_back(std::move(*encoder));
    }
    if (variant.encoders.size() != conditions->host.countDescriptors()) {
      raise("a variant takes other tensor maps than its plan describes");
      return false;
    }
    plan.setVariant(choice.assumptions, std::move(*conditions),
                    variants.size());
    variants.push_back(std::move(variant));
    return true;
  }

  /// What the variant's own launcher takes: `args` with the variant's function
  /// and metadata, and then its tensor maps and, if it takes it, the true grid.
  Owned argumentsFor(Variant &variant, const Choice &choice,
                     PyObject *args) const {
    if (!variant.function)
      return share(args);
    llvm::SmallVector<Owned, 8> extras;
    for (auto [encoder, tensor] :
         llvm::zip_equal(variant.encoders, choice.tensors))
      if (!extras.emplace_back(encoder.encode(tensor)))
        return nullptr;
    if (variant.takesGrid())
      for (Py_ssize_t axis = 0; axis < 3; ++axis)
        extras.push_back(share(PyTuple_GetItem(args, axis)));
    Py_ssize_t given = PyTuple_Size(args),
               count = extras.empty() ? given : kFirstArgument + argumentCount;
    Py_ssize_t inserted = PyTuple_Size(variant.inserted.get()), next = 0;
    Owned passed(PyTuple_New(count + inserted + std::ssize(extras)));
    if (!passed)
      return nullptr;
    auto put = [&](Py_ssize_t at, PyObject *item) {
      PyTuple_SetItem(passed.get(), at, Py_NewRef(item));
    };
    for (Py_ssize_t at = 0; at < kFunction; ++at)
      put(next++, PyTuple_GetItem(args, at));
    put(next++, variant.function.get());
    for (Py_ssize_t at = 0; at < inserted; ++at)
      put(next++, PyTuple_GetItem(variant.inserted.get(), at));
    put(next++, variant.packedMetadata.get());
    for (Py_ssize_t at = kPackedMetadata + 1; at < count; ++at)
      put(next++, at < given ? PyTuple_GetItem(args, at) : Py_None);
    for (const Owned &extra : extras)
      put(next++, extra.get());
    if (variant.takesGrid()) {
      launch::Grid blocks = variant.blocksFor(choice.grid);
      for (auto [axis, extent] : llvm::enumerate(blocks)) {
        Owned number(PyLong_FromLongLong(extent));
        if (!number)
          return nullptr;
        put(axis, number.get());
      }
    }
    return passed;
  }

  /// What this thread launched last.
  static inline thread_local std::pair<const Dispatcher *, unsigned> lastLaunch;

  PyObject *self;
  LaunchPlan plan;
  std::vector<Leaf> leaves;
  /// The leaves from here on tell where the others' arrays end.
  size_t firstEnd;
  Py_ssize_t argumentCount;
  std::deque<Variant> variants;
};

// The Python type

struct Object {
  PyObject header;
  Dispatcher *dispatcher;
};

Dispatcher *&dispatcherOf(PyObject *self) {
  return reinterpret_cast<Object *>(self)->dispatcher;
}

Dispatcher *initialised(PyObject *self) {
  if (!dispatcherOf(self))
    PyErr_SetString(PyExc_TypeError, "this dispatcher has no plan");
  return dispatcherOf(self);
}

std::optional<Leaf> parseLeaf(PyObject *fields, Py_ssize_t argumentCount) {
  Leaf leaf;
  PyObject *path = nullptr, *part = nullptr;
  if (!PyArg_ParseTuple(fields, "O!CO", &PyTuple_Type, &path, &leaf.kind,
                        &part))
    return std::nullopt;
  leaf.part = share(part);
  for (Py_ssize_t at = 0; at < PyTuple_Size(path); ++at)
    if (!PyArg_Parse(PyTuple_GetItem(path, at), "n", &leaf.path.emplace_back()))
      return std::nullopt;
  if (leaf.path.empty() || leaf.path[0] < 0 || leaf.path[0] >= argumentCount) {
    PyErr_SetString(PyExc_ValueError, "a path leads to no argument");
    return std::nullopt;
  }
  return leaf;
}

int initialise(PyObject *self, PyObject *args, PyObject *) {
  const char *json = nullptr;
  PyObject *described = nullptr;
  Py_ssize_t maxSets = 0, firstEnd = 0, argumentCount = 0;
  if (!PyArg_ParseTuple(args, "snO!nn", &json, &maxSets, &PyList_Type,
                        &described, &firstEnd, &argumentCount))
    return -1;
  std::vector<Leaf> leaves;
  for (Py_ssize_t at = 0; at < PyList_Size(described); ++at) {
    std::optional<Leaf> leaf =
        parseLeaf(PyList_GetItem(described, at), argumentCount);
    if (!leaf)
      return -1;
    leaves.push_back(std::move(*leaf));
  }
  std::optional<LaunchPlan> plan =
      valueOrRaise(LaunchPlan::parse(json, maxSets));
  if (!plan)
    return -1;
  if (dispatcherOf(self)) {
    PyErr_SetString(PyExc_TypeError, "this dispatcher already has a plan");
    return -1;
  }
  firstEnd = std::clamp<Py_ssize_t>(firstEnd, 0, std::ssize(leaves));
  dispatcherOf(self) = new Dispatcher(self, std::move(*plan), std::move(leaves),
                                      firstEnd, argumentCount);
  return 0;
}

PyObject *call(PyObject *self, PyObject *args, PyObject *keywords) {
  if (keywords && PyDict_Size(keywords) != 0)
    return PyErr_Format(PyExc_TypeError, "a launcher takes no keywords");
  Dispatcher *dispatcher = initialised(self);
  return dispatcher ? dispatcher->run(args) : nullptr;
}

PyObject *assume(PyObject *self, PyObject *args) {
  Dispatcher *dispatcher = initialised(self);
  std::optional<Choice> choice;
  if (dispatcher)
    choice = dispatcher->choose(args, Purpose::WarmUp);
  return choice ? toString(choice->assumptions.toJson()) : nullptr;
}

PyObject *lastKernel(PyObject *self, PyObject *) {
  Dispatcher *dispatcher = initialised(self);
  return dispatcher ? Py_NewRef(dispatcher->lastKernel()) : nullptr;
}

PyObject *isWatching(PyObject *self, PyObject *) {
  Dispatcher *dispatcher = initialised(self);
  return dispatcher ? PyBool_FromLong(dispatcher->isWatching()) : nullptr;
}

int traverse(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  return dispatcherOf(self) ? dispatcherOf(self)->traverse(visit, arg) : 0;
}

void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  delete dispatcherOf(self);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

} // namespace

bool addDispatcherType(PyObject *module) {
  static auto methods =
      std::to_array<PyMethodDef>({{"assume", assume, METH_VARARGS},
                                  {"last_kernel", lastKernel, METH_NOARGS},
                                  {"is_watching", isWatching, METH_NOARGS},
                                  {}});
  auto slots = std::to_array<PyType_Slot>(
      {{Py_tp_init, reinterpret_cast<void *>(initialise)},
       {Py_tp_call, reinterpret_cast<void *>(call)},
       {Py_tp_traverse, reinterpret_cast<void *>(traverse)},
       {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
       {Py_tp_methods, methods.data()},
       {}});
  PyType_Spec spec = {"anytile._native.Dispatcher", sizeof(Object), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE |
                          Py_TPFLAGS_HAVE_GC,
                      slots.data()};
  Owned type(PyType_FromSpec(&spec));
  return type && PyModule_AddObjectRef(module, "Dispatcher", type.get()) == 0;
}

} // namespace anytile::python
