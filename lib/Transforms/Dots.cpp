// Dots of special formats, as plain ones.

#include "Dialect/Tile/TileBuilder.h"
#include "Transforms/Passes.h"

namespace anytile {

static Value swapLastAxes(TileBuilder &b, Value tile) {
  auto order = llvm::to_vector(llvm::seq<int32_t>(rankOf(tile)));
  std::swap(order.back(), order[order.size() - 2]);
  return b.transpose(tile, order);
}

/// Two e2m1 numbers from each byte, low half first, along the last axis.
static Value decodeNibbles(TileBuilder &b, Value bytes) {
  Shape pairs(shapeOf(bytes)), flat = pairs;
  pairs.push_back(2);
  flat.back() *= 2;
  Value both = b.make<tt::JoinOp>(tileOf(pairs, b.getI8Type()),
                                  b.with<arith::AndIOp>(bytes, 15),
                                  b.with<arith::ShRUIOp>(bytes, 4));
  Value code = b.resize(b.reshape(both, flat), 16);
  // Placed across the top of an f16's fraction, a code reads 2^14 times too
  // small.
  Value bits = b.make<arith::OrIOp>(
      b.with<arith::ShLIOp>(b.with<arith::AndIOp>(code, 7), 9),
      b.with<arith::ShLIOp>(b.with<arith::AndIOp>(code, 8), 12));
  Value tiny =
      b.convert(b.make<tt::BitcastOp>(tileOf(flat, b.getF16Type()), bits),
                b.getF32Type());
  return b.make<arith::MulFOp>(tiny, b.real(tiny.getType(), 1 << 14));
}

/// A scale is an 8-bit float, or a bare exponent in which 255 is NaN.
static Value decodeScales(TileBuilder &b, Value scales) {
  if (isa<FloatType>(elementOf(scales)))
    return b.convert(b.convert(scales, b.getF16Type()), b.getF32Type());
  Value exponent = b.make<arith::ExtUIOp>(
      withElement(scales.getType(), b.getI32Type()), scales);
  constexpr int64_t kFractionBits = 23, kSmallest = 1 << (kFractionBits - 1);
  Value bits = b.with<arith::MaxSIOp>(
      b.with<arith::ShLIOp>(exponent, kFractionBits), kSmallest);
  Type type = withElement(scales.getType(), b.getF32Type());
  return b.select(b.compare(arith::CmpIPredicate::eq, exponent, 255),
                  b.real(type, std::nan("")),
                  b.make<tt::BitcastOp>(type, bits));
}

/// Takes an operand whose last axis is K.
static Value decode(TileBuilder &b, Value operand, Value scales, bool packsK,
                    Type elementType) {
  if (elementOf(operand).isInteger(8))
    operand = packsK
                  ? decodeNibbles(b, operand)
                  : swapLastAxes(b, decodeNibbles(b, swapLastAxes(b, operand)));
  else if (bitsOf(operand.getType()) == 8)
    operand = b.convert(operand, b.getF16Type());
  if (scales) {
    Shape groups(shapeOf(scales));
    groups.push_back(shapeOf(operand).back() / groups.back());
    Value factors =
        b.broadcast(b.expand(decodeScales(b, scales), rankOf(scales)), groups);
    operand = b.make<arith::MulFOp>(b.convert(operand, b.getF32Type()),
                                    b.reshape(factors, shapeOf(operand)));
  }
  return b.convert(operand, elementType);
}

void expandScaledDot(tt::DotScaledOp op) {
  TileBuilder b(op);
  Type elementType =
      elementOf(op.getA()).isF16() || elementOf(op.getB()).isF16()
          ? Type(b.getF16Type())
          : b.getBF16Type();
  Value left =
      decode(b, op.getA(), op.getAScale(), op.getLhsKPack(), elementType);
  Value right =
      swapLastAxes(b, decode(b, swapLastAxes(b, op.getB()), op.getBScale(),
                             op.getRhsKPack(), elementType));
  op.replaceAllUsesWith(
      b.make<tt::DotOp>(op.getType(), left, right, op.getC()).getResult());
  op.erase();
}

void widenDot(tt::DotOp op) {
  TileBuilder b(op);
  unsigned bits = 32;
  for (Type type : op->getOperandTypes())
    bits = std::max(bits, bitsOf(type));
  Type result = elementOf(op.getType());
  auto to = [&](Value value, Type elementType) {
    return isa<FloatType>(elementType) ? b.convert(value, elementType)
                                       : b.resize(value, bitsOf(elementType));
  };
  Type wide = b.getIntegerType(bits);
  if (isa<FloatType>(result))
    wide = bits == 32 ? Type(b.getF32Type()) : b.getF64Type();
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return to(value, wide); });
  op.replaceAllUsesWith(to(
      b.recreate(op, operands, operands[2].getType())->getResult(0), result));
  op.erase();
}

} // namespace anytile
