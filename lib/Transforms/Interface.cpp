#include "Transforms/Interface.h"

namespace anytile {

FailureOr<Interface> interfaceOf(ModuleOp module) {
  tt::FuncOp kernel = findKernel(module);
  if (!kernel)
    return failure();
  Interface interface{kernel.getSymName().str()};
  for (BlockArgument argument : kernel.getArguments()) {
    if (isTile(argument))
      return emitError(argument.getLoc())
             << "a kernel takes scalars and pointers, not "
             << argument.getType();
    auto pointer = dyn_cast<tt::PointerType>(argument.getType());
    llvm::raw_string_ostream(
        interface.arguments.emplace_back(pointer ? "*" : ""))
        << (pointer ? pointer.getPointee() : argument.getType());
  }
  return interface;
}

} // namespace anytile
