#include "Runtime/Libdevice.h"

#include "Runtime/Portable/LibdeviceTable.h"

namespace anytile {

const llvm::StringMap<HostFunction> &libdevice() {
  static const llvm::StringMap<HostFunction> byName = [] {
    llvm::StringMap<HostFunction> functions;
    for (const LibdeviceEntry &entry : kLibdeviceTable.all())
      functions[entry.name.data()] = {entry.call, entry.signature.data()};
    return functions;
  }();
  return byName;
}

} // namespace anytile
