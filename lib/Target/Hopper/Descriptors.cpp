// The author's descriptors have the author's boxes, and the generator needs its
// own. So it takes from each only where its tensor lies.

#include "Dialect/Tile/TileBuilder.h"
#include "Target/Hopper/Hopper.h"

namespace anytile::hopper {

LogicalResult openDescriptors(tt::FuncOp kernel) {
  // Triton's `TensorDescriptor` requires this of the base and the strides.
  constexpr int32_t kAlignment = 16;
  TileBuilder b(kernel);
  auto note = [&](Type type) {
    if (isa<tt::DescriptorType>(type) &&
        !llvm::all_of(blockOf(type).getShape(), llvm::isPowerOf2_64))
      kernel->setAttr(kHadOddDescriptors, b.getUnitAttr());
  };
  llvm::for_each(kernel.getArgumentTypes(), note);
  kernel->getParentOp()->walk(
      [&](tt::MakeDescriptorOp made) { note(made.getType()); });
  for (BlockArgument argument : kernel.getArguments()) {
    auto type = dyn_cast<tt::DescriptorType>(argument.getType());
    if (!type)
      continue;
    size_t rank = blockOf(type).getRank();
    ValueRange rest =
        kernel.getArguments().drop_front(argument.getArgNumber() + 1);
    SmallVector<Type> expected(rank, b.getI32Type());
    expected.append(rank, b.getI64Type());
    if (!llvm::equal(rest.take_front(2 * rank).getTypes(), expected))
      return emitError(argument.getLoc())
             << "a descriptor must be followed by its shape and its strides";
    b.setInsertionPointToStart(&kernel.front());
    SmallVector<Value> strides = rest.slice(rank, rank);
    strides.back() = b.integer(b.getI64Type(), 1);
    argument.setType(baseOf(type));
    auto made = b.make<tt::MakeDescriptorOp>(type, argument,
                                             rest.take_front(rank), strides);
    argument.replaceAllUsesExcept(made, made);
    kernel.setArgAttr(argument.getArgNumber(), "tt.divisibility",
                      b.getI32IntegerAttr(kAlignment));
  }
  kernel.setType(b.getFunctionType(kernel.front().getArgumentTypes(),
                                   kernel.getResultTypes()));
  return success();
}

} // namespace anytile::hopper
