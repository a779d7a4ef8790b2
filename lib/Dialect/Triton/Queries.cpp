#include "Dialect/Triton/Triton.h"

#include "mlir/IR/Matchers.h"

namespace anytile {

bool isElementwise(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() ||
         isa<tt::ExternOp, tt::InlineAsmOp>(op);
}

bool mayRoundDifferently(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, tt::DotOp>(op);
}

bool isIntegerDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
      op);
}

const char *nameOfAccess(Operation *op) {
  if (isa<tt::LoadOp>(op))
    return "load";
  return isa<tt::StoreOp>(op) ? "store" : "atomic";
}

bool isBarrier(Operation *op) {
  return op->getName().getStringRef() == "gpu.barrier" ||
         isa<tt::GridWaitOp, tt::GridSignalOp>(op);
}

bool isAssumption(Operation *op) {
  return op->getName().getStringRef() == "llvm.intr.assume";
}

TypedAttr uniformConstant(Value value) {
  if (auto splat = value.getDefiningOp<tt::SplatOp>())
    value = splat.getSrc();
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return {};
  if (auto dense = dyn_cast<SplatElementsAttr>(constant))
    constant = dense.getSplatValue<Attribute>();
  return isa<IntegerAttr, FloatAttr>(constant) ? cast<TypedAttr>(constant)
                                               : TypedAttr();
}

std::optional<int64_t> uniformInteger(Value value) {
  if (auto constant = dyn_cast_or_null<IntegerAttr>(uniformConstant(value)))
    return constant.getValue().getSExtValue();
  return std::nullopt;
}

std::string describeLocation(Location location) {
  // The walk visits a callee before its callers.
  FileLineColLoc found;
  location->walk([&](Location part) {
    auto place = dyn_cast<FileLineColLoc>(part);
    if (!place)
      return WalkResult::advance();
    found = place;
    bool inLibrary = place.getFilename().strref().contains("/triton/language/");
    return inLibrary ? WalkResult::advance() : WalkResult::interrupt();
  });
  if (!found)
    return "<unknown>:0:0";
  return (found.getFilename().strref() + ":" + Twine(found.getLine()) + ":" +
          Twine(found.getColumn()))
      .str();
}

std::string describeLine(Location location) {
  return StringRef(describeLocation(location)).rsplit(':').first.str();
}

void locateConstants(ModuleOp module) {
  module.walk([](Operation *user) {
    for (Value operand : user->getOperands())
      if (matchPattern(operand, m_Constant()) &&
          isa<UnknownLoc>(operand.getLoc()))
        operand.getDefiningOp()->setLoc(user->getLoc());
  });
}

tt::FuncOp findKernel(ModuleOp module) {
  tt::FuncOp kernel;
  for (auto function : module.getOps<tt::FuncOp>()) {
    if (!function.isPublic())
      continue;
    if (kernel) {
      emitError(function.getLoc())
          << "a second public function; mark all but the kernel private";
      return {};
    }
    kernel = function;
  }
  if (!kernel)
    emitError(module.getLoc())
        << "there is no kernel here: expected one public tt.func";
  return kernel;
}

int64_t divisorOf(Value argument) {
  constexpr int64_t kLargestDivisor = 16;
  auto kernel = cast<tt::FuncOp>(argument.getParentBlock()->getParentOp());
  auto stated = kernel.getArgAttrOfType<IntegerAttr>(
      cast<BlockArgument>(argument).getArgNumber(), "tt.divisibility");
  auto divisor = static_cast<int64_t>(
      stated ? stated.getValue().getLimitedValue(kLargestDivisor) : 1);
  return std::max<int64_t>(divisor & -divisor, 1);
}

} // namespace anytile
