// The binding of `anytile-opt`.

#include "Bridge.h"

#include "Driver/Opt.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>

namespace anytile::python {

using llvm::FailureOr;
using llvm::StringRef;

static FailureOr<OptHooks::Input> callRead(PyObject *read, StringRef path) {
  if (!read) {
    auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
    if (!file) {
      llvm::errs() << path << ": error: " << file.getError().message() << "\n";
      return llvm::failure();
    }
    return OptHooks::Input{(*file)->getBuffer().str(),
                           (*file)->getBufferIdentifier().str()};
  }
  PyObject *pair = PyObject_CallFunction(
      read, "N",
      PyUnicode_DecodeFSDefaultAndSize(path.data(), std::ssize(path)));
  const char *text = nullptr;
  Py_ssize_t length = 0;
  PyObject *name = nullptr;
  FailureOr<OptHooks::Input> input;
  if (pair &&
      PyArg_ParseTuple(pair, "s#O&", &text, &length, PyUnicode_FSConverter,
                       static_cast<void *>(&name)))
    input = OptHooks::Input{std::string(text, length), PyBytes_AsString(name)};
  Py_XDECREF(name);
  Py_XDECREF(pair);
  return input;
}

static llvm::LogicalResult callRespell(PyObject *respell, std::string &text) {
  PyObject *result = PyObject_CallFunction(respell, "N", toString(text));
  Py_ssize_t size = 0;
  const char *bytes = result ? PyUnicode_AsUTF8AndSize(result, &size) : nullptr;
  if (bytes)
    text.assign(bytes, size);
  Py_XDECREF(result);
  return llvm::success(bytes != nullptr);
}

PyObject *optMain(PyObject *, PyObject *args) {
  const char *joined = nullptr;
  Py_ssize_t length = 0;
  PyObject *respell = nullptr, *read = nullptr;
  if (!PyArg_ParseTuple(args, "y#O|O", &joined, &length, &respell, &read))
    return nullptr;
  std::string words(joined, length);
  llvm::SmallVector<char *> argv;
  for (size_t at = 0; at <= words.size(); at += std::strlen(argv.back()) + 1)
    argv.push_back(words.data() + at);
  int count = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  int status =
      runOpt(count, argv.data(),
             {[&](StringRef path) { return callRead(read, path); },
              [&](std::string &text) { return callRespell(respell, text); }});
  return PyErr_Occurred() ? nullptr : PyLong_FromLong(status);
}

} // namespace anytile::python
