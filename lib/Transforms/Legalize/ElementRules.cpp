// Rules for ops in which each element stands alone: arithmetic, and effects.

#include "Analysis/Combiner.h"
#include "Transforms/Legalize/Legalizer.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

namespace anytile::legalize {

/// The same number in another type, or null if that type does not have it.
static TypedAttr convertExactly(TypedAttr element, Type type) {
  if (!element || element.getType() == type)
    return element;
  if (auto integer = dyn_cast<IntegerAttr>(element))
    return integer.getValue().isZero() && type.isInteger()
               ? IntegerAttr::get(type, 0)
               : TypedAttr();
  APFloat value = cast<FloatAttr>(element).getValue();
  if (!isa<FloatType>(type) || (bitsOf(type) == 8 && !value.isZero()))
    return {};
  bool inexact = false;
  value.convert(cast<FloatType>(type).getFloatSemantics(),
                APFloat::rmNearestTiesToEven, &inexact);
  return inexact ? TypedAttr() : FloatAttr::get(type, value);
}

static bool keepsNumbers(Operation *op) {
  return isa<arith::ExtFOp, arith::TruncFOp, tt::FpToFpOp, arith::ExtSIOp,
             arith::ExtUIOp, arith::TruncIOp>(op);
}

static SmallVector<Value> piecesAt(ArrayRef<Pieces> tiles, const Cell &cell) {
  return llvm::map_to_vector(tiles,
                             [&](const Pieces &tile) { return tile[cell]; });
}

void Legalizer::copyPerCell(Operation *op, const TilePartition &tilePartition,
                            ArrayRef<Pieces> operands) {
  SmallVector<NamedAttribute> hints = takeHints(op);
  SmallVector<Pieces> results(op->getNumResults(), {tilePartition});
  for (const Cell &cell : cellsOf(tilePartition)) {
    Operation *copy = b.recreateAt(op, piecesAt(operands, cell), cell.shape);
    IRMapping mapping;
    for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
      from.cloneInto(&to, mapping);
    for (auto [result, piece] : llvm::zip(results, copy->getResults()))
      result.values.push_back(piece);
    if (results.size() == 1)
      restoreHints(copy, hints, cell);
  }
  for (auto [value, result] : llvm::zip(op->getResults(), results)) {
    result.isUniform =
        isa<tt::SplatOp>(op) || (keepsNumbers(op) && operands[0].isUniform);
    result.padding = keepsNumbers(op)
                         ? convertExactly(operands[0].padding, elementOf(value))
                         : uniformConstant(value);
    define(value, result);
  }
}

/// An effect must happen once for each real element, so it gets no padding. A
/// pack of elements may not fit a small piece, so it gets one large one.
static TilePartition partitionOfCalls(Operation *op, const TilePartition &usual,
                                      int64_t pack) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  if (!isMemoryEffectFree(op))
    return tilePartitionFor(shape, kExactly);
  return pack > 1 ? tilePartitionFor(shape) : usual;
}

void Legalizer::legalizeElementwise(Operation *op) {
  Value result = op->getResult(0);
  auto assembly = dyn_cast<tt::InlineAsmOp>(op);
  TilePartition tilePartition =
      partitionOfCalls(op, classes.tilePartitionOf(result),
                       assembly ? assembly.getPackedElement() : 1);
  SmallVector<Pieces> operands = getAll(op->getOperands(), tilePartition);
  // A splat divisor stays one, since Triton's own address analysis depends on
  // it.
  if (isIntegerDivision(op) && !operands[1].isUniform)
    operands[1] = p.fill(operands[1], b.getIntegerAttr(elementOf(result), 1));
  // Assembly may mix the elements that it packs, or use one as an address.
  if (isa<tt::InlineAsmOp>(op))
    for (Pieces &operand : operands)
      operand = p.repeatRealElements(operand);
  copyPerCell(op, tilePartition, operands);
}

bool isVaryingConstant(Operation *op) {
  return isa<arith::ConstantOp>(op) && !uniformConstant(op->getResult(0));
}

void Legalizer::legalizeConstant(arith::ConstantOp op) {
  TilePartition tilePartition = classes.tilePartitionOf(op);
  if (TypedAttr element = uniformConstant(op))
    return define(op, {tilePartition,
                       p.build(tilePartition,
                               [&](const Cell &cell) {
                                 return b.constant(cell.shape, element);
                               })
                           .values,
                       element, true});
  // Triton lowers only splats, so each run of equal elements is one select.
  auto elements = llvm::to_vector(
      cast<DenseElementsAttr>(op.getValue()).getValues<Attribute>());
  Shape strides = rowMajorStrides(shapeOf(op.getType()));
  define(op, p.build(tilePartition, [&](const Cell &cell) {
    Value position = p.positions(cell, strides);
    int64_t first = 0, last = 0;
    for (auto [axis, piece] : llvm::enumerate(cell.pieces)) {
      first += piece.start * strides[axis];
      last += (piece.start + piece.used - 1) * strides[axis];
    }
    auto constant = [&](int64_t element) {
      return b.constant(cell.shape, cast<TypedAttr>(elements[element]));
    };
    Value value = constant(first);
    for (int64_t element = first + 1; element <= last; ++element)
      if (elements[element] != elements[element - 1])
        value =
            b.select(b.compare(arith::CmpIPredicate::sge, position, element),
                     constant(element), value);
    return value;
  }));
}

void Legalizer::legalizeMap(tt::MapOp op) {
  TilePartition tilePartition =
      partitionOfCalls(op, get(op.getSrcs()[0]).tilePartition, op.getPack());
  SmallVector<Pieces> operands = getAll(op.getSrcs(), tilePartition);
  if (op.getPack() > 1 || !toleratesJunk(op.getBody()))
    for (Pieces &operand : operands)
      operand = p.repeatRealElements(operand);
  copyPerCell(op, tilePartition, operands);
}

/// What a later op would fill this tile's padding with, or null.
static TypedAttr wantedPadding(Value tile, int reach) {
  for (OpOperand &use : tile.getUses()) {
    Operation *user = use.getOwner();
    TypedAttr wanted;
    if (isa<tt::DotOp>(user) && use.getOperandNumber() < 2)
      wanted = Builder(user).getZeroAttr(elementOf(tile));
    else if (isa<tt::ReduceOp>(user))
      wanted = identityOf(user->getRegion(0));
    else if (isIntegerDivision(user) && use.getOperandNumber() == 1)
      wanted = IntegerAttr::get(elementOf(tile), 1);
    else if (reach > 0 && (keepsNumbers(user) || isa<tt::TransOp>(user)))
      wanted = convertExactly(wantedPadding(user->getResult(0), reach - 1),
                              elementOf(tile));
    if (wanted)
      return wanted;
  }
  return {};
}

void Legalizer::legalizeLoad(tt::LoadOp op) {
  TilePartition tilePartition = classes.tilePartitionOf(op);
  SmallVector<Pieces> in = getAll(op->getOperands(), tilePartition);
  SmallVector<NamedAttribute> hints = takeHints(op);
  constexpr int kReach = 3;
  TypedAttr padding = op.getMask() ? TypedAttr() : wantedPadding(op, kReach);
  if (op.getOther())
    padding = in[2].padding;
  else if (!padding)
    padding = b.getZeroAttr(elementOf(op));
  Pieces result = p.build(tilePartition, [&](const Cell &cell) -> Value {
    Value mask = p.maskPadding(cell, op.getMask() ? in[1][cell] : Value()),
          other;
    if (op.getOther())
      other = in[2][cell];
    else if (mask)
      other = padding ? b.constant(cell.shape, padding)
                      : b.zero(tileOf(cell.shape, elementOf(op)));
    tt::LoadOp load = b.load(in[0][cell], mask, other);
    load.setCache(op.getCache());
    load.setEvict(op.getEvict());
    load.setIsVolatile(op.getIsVolatile());
    restoreHints(load, hints, cell);
    return load;
  });
  result.padding = padding;
  define(op, result);
}

/// Each piece of an atomic has the whole op's ordering, so a release covers the
/// pieces before it and an acquire those after.
template <typename Op>
void Legalizer::legalizeMaskedWrite(Op op) {
  TilePartition tilePartition = get(op.getPtr()).tilePartition;
  SmallVector<Pieces> in = getAll(op->getOperands(), tilePartition);
  defineAll(op->getResults(), tilePartition,
            [&](const Cell &cell) -> SmallVector<Value> {
              SmallVector<Value> operands = {in[0][cell], in[1][cell]};
              if (Value mask =
                      p.maskPadding(cell, op.getMask() ? in[2][cell] : Value()))
                operands.push_back(mask);
              return b.recreateAt(op, operands, cell.shape)->getResults();
            });
}
template void Legalizer::legalizeMaskedWrite(tt::StoreOp);
template void Legalizer::legalizeMaskedWrite(tt::AtomicRmwOp);

/// Compare-and-swap has no mask. Padding swaps zero for zero at a real address.
void Legalizer::legalizeSwap(tt::AtomicCasOp op) {
  TilePartition tilePartition = classes.tilePartitionOf(op);
  TypedAttr zero = b.getZeroAttr(elementOf(op));
  if (!zero)
    tilePartition = tilePartitionFor(shapeOf(op.getType()), kExactly);
  SmallVector<Pieces> in = getAll(op->getOperands(), tilePartition);
  copyPerCell(
      op, tilePartition,
      {p.repeatRealElements(in[0]), p.fill(in[1], zero), p.fill(in[2], zero)});
}

/// Triton numbers the elements of each piece from zero, so a later piece adds
/// its start: `idx (1) + (4)`.
void Legalizer::legalizePrint(tt::PrintOp op) {
  for (auto [index, value] : llvm::enumerate(op.getArgs())) {
    Pieces tile = get(value, tilePartitionFor(shapeOf(value), kExactly));
    for (const Cell &cell : cellsOf(tile.tilePartition)) {
      std::string label;
      if (llvm::any_of(cell.index, [](int64_t piece) { return piece > 0; }))
        label =
            " + (" +
            llvm::join(llvm::map_to_vector(cell.pieces,
                                           [](Piece piece) {
                                             return llvm::itostr(piece.start);
                                           }),
                       ", ") +
            ")";
      label += op.getPrefix();
      if (op.getArgs().size() > 1)
        label += "(operand " + llvm::utostr(index) + ") ";
      b.make<tt::PrintOp>(label, op.getHex(), tile[cell],
                          op.getIsSigned().slice(index, 1));
    }
  }
}

void Legalizer::legalizeAssert(tt::AssertOp op) {
  Pieces condition = p.fill(get(op.getCondition()), b.getBoolAttr(true));
  copyPerCell(op, condition.tilePartition, condition);
}

/// For an op whose own shapes are legal, though its neighbours' pieces differ.
void Legalizer::legalizeWhole(Operation *op) {
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return get(operand, tilePartitionFor(shapeOf(operand))).values[0];
  });
  for (auto [value, result] :
       llvm::zip(op->getResults(),
                 b.recreate(op, operands, op->getResultTypes())->getResults()))
    define(value, {tilePartitionFor(shapeOf(value)), {result}});
}

} // namespace anytile::legalize
