#include "Target/Cpu/KnownValues.h"

namespace anytile::cpu {

constexpr int kMaxLevels = 6;

static bool onlyMoves(Operation *op) {
  return isa<tt::SplatOp, tt::ExpandDimsOp, tt::BroadcastOp, tt::TransOp>(op);
}

/// The bits that the elements need as signed numbers.
static unsigned countSignedBits(Value value, int levels) {
  unsigned all = bitsOf(value.getType());
  Operation *op = value.getDefiningOp();
  if (std::optional<int64_t> known = uniformInteger(value))
    return std::min(all, APInt(64, *known, true).getSignificantBits());
  if (!op || levels == 0)
    return all;
  auto bitsOfOperand = [&](unsigned number) {
    return countSignedBits(op->getOperand(number), levels - 1);
  };
  if (onlyMoves(op) || isa<arith::ExtSIOp>(op))
    return bitsOfOperand(0);
  if (isa<arith::ExtUIOp>(op))
    return bitsOf(op->getOperand(0).getType()) + 1;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return std::min(all, std::max(bitsOfOperand(0), bitsOfOperand(1)) + 1);
  if (isa<arith::AndIOp>(op) &&
      uniformInteger(op->getOperand(1)).value_or(-1) >= 0)
    return bitsOfOperand(1);
  return all;
}

unsigned countDigits(Value integers, bool isSigned) {
  if (isSigned)
    return countSignedBits(integers, kMaxLevels) - 1;
  auto masking = integers.getDefiningOp<arith::AndIOp>();
  int64_t mask = masking ? uniformInteger(masking.getRhs()).value_or(-1) : -1;
  return std::min<unsigned>(bitsOf(integers.getType()),
                            llvm::bit_width<uint64_t>(mask));
}

bool passesNansOn(Operation *op) {
  return onlyMoves(op) ||
         isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::ExtFOp>(op);
}

static bool hasShortNans(Value value, int levels) {
  Operation *op = value.getDefiningOp();
  if (elementOf(value).isBF16())
    return true;
  if (!op || levels == 0 || !elementOf(value).isF32())
    return false;
  if (auto constant = dyn_cast_or_null<FloatAttr>(uniformConstant(value)))
    return !constant.getValue().isNaN();
  return isa<arith::SIToFPOp, arith::UIToFPOp>(op) ||
         (passesNansOn(op) && llvm::all_of(op->getOperands(), [&](Value from) {
            return hasShortNans(from, levels - 1);
          }));
}

bool hasShortNans(Value floats) { return hasShortNans(floats, kMaxLevels); }

} // namespace anytile::cpu
