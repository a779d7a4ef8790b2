// The bindings of the OpenCL launcher.

#include "Pipelines.h"

#include "Driver/WrittenArguments.h"
#include "Runtime/OpenCl/Kernel.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace anytile::python {
namespace {

namespace json = llvm::json;

llvm::Expected<std::string> describeDevices() {
  auto devices = opencl::allDevices();
  if (!devices)
    return devices.takeError();
  json::Array all;
  for (const opencl::Device &device : *devices) {
    const opencl::Description &found = device.description;
    all.push_back(json::Object{{"name", json::fixUTF8(found.name)},
                               {"kind", found.kind},
                               {"driver", json::fixUTF8(found.driverVersion)},
                               {"problem", found.problem()},
                               {"block_io", found.hasBlockIo()},
                               {"dpas", found.hasDpas()},
                               {"tf32", found.hasTf32()},
                               {"f64", found.hasDoubles()},
                               {"float_atomics", found.hasFloatAtomics()},
                               {"host_memory", found.sharesHostMemory},
                               {"max_items", found.maxItems}});
  }
  return llvm::formatv("{0}", json::Value(std::move(all))).str();
}

PyObject *listDevices(PyObject *, PyObject *) {
  return attempt(describeDevices, toString);
}

/// A converter for `O&`, from a device's number to a pointer to it.
int toDevice(PyObject *object, void *result) {
  size_t number = PyLong_AsSize_t(object);
  auto devices = opencl::allDevices();
  if (!devices)
    raise(toString(devices.takeError()));
  else if (number >= devices->size())
    PyErr_Format(PyExc_ValueError, "there is no OpenCL device %S", object);
  else
    *static_cast<opencl::Device **>(result) = &(*devices)[number];
  return PyErr_Occurred() ? 0 : 1;
}

/// A converter for `O&`, from a name, a list of arguments and a list of
/// assertions.
int toSignature(PyObject *object, void *result) {
  auto &signature = *static_cast<opencl::Signature *>(result);
  const char *name = nullptr;
  PyObject *arguments = nullptr, *assertions = nullptr;
  if (!PyArg_ParseTuple(object, "sO!O!", &name, &PyList_Type, &arguments,
                        &PyList_Type, &assertions))
    return 0;
  signature.name = name;
  for (Py_ssize_t at = 0; at < PyList_Size(arguments); ++at) {
    unsigned char bytes = 0;
    int isWritten = 0;
    if (!PyArg_ParseTuple(PyList_GetItem(arguments, at), "bp", &bytes,
                          &isWritten))
      return 0;
    signature.arguments.push_back({bytes, isWritten != 0});
  }
  for (Py_ssize_t at = 0; at < PyList_Size(assertions); ++at) {
    Py_ssize_t length = 0;
    const char *text =
        PyUnicode_AsUTF8AndSize(PyList_GetItem(assertions, at), &length);
    if (!text)
      return 0;
    signature.assertions.emplace_back(text, length);
  }
  return 1;
}

PyObject *build(PyObject *, PyObject *args) {
  opencl::Device *device = nullptr;
  const char *spirv = nullptr, *options = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "O&y#s", toDevice, &device, &spirv, &length,
                        &options))
    return nullptr;
  return attempt(
      [&] { return opencl::build(*device, StringRef(spirv, length), options); },
      [](const std::string &binary) {
        return PyBytes_FromStringAndSize(binary.data(), std::ssize(binary));
      });
}

PyObject *loadOpenCl(PyObject *, PyObject *args) {
  opencl::Device *device = nullptr;
  const char *binary = nullptr, *options = nullptr;
  Py_ssize_t length = 0;
  opencl::Signature signature;
  int copies = 0;
  if (!PyArg_ParseTuple(args, "O&y#sO&p", toDevice, &device, &binary, &length,
                        &options, toSignature, &signature, &copies))
    return nullptr;
  return attempt(
      [&] {
        return opencl::load(*device, StringRef(binary, length), options,
                            signature, copies != 0);
      },
      toCapsule);
}

PyObject *strayAccess(PyObject *, PyObject *args) {
  const char *text = nullptr, *name = nullptr;
  Py_ssize_t length = 0;
  if (!PyArg_ParseTuple(args, "s#s", &text, &length, &name))
    return nullptr;
  return attempt(
      [&] { return findStrayAccess({StringRef(text, length), name}); },
      toString);
}

} // namespace

PyMethodDef *openClFunctions() {
  static auto table =
      std::to_array<PyMethodDef>({{"opencl_devices", listDevices, METH_NOARGS},
                                  {"build_opencl", build, METH_VARARGS},
                                  {"load_opencl", loadOpenCl, METH_VARARGS},
                                  {"stray_access", strayAccess, METH_VARARGS},
                                  {}});
  return table.data();
}

} // namespace anytile::python
