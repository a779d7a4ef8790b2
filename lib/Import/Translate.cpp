// Other spellings of our ops.
//
// Stock Triton's builder cannot create `tile` ops, so the front end sends each
// as a marker: a `tt.extern_elementwise` from the library "anytile", whose
// symbol names the op and whose path lists its steps. Two more markers take one
// integer value: "index" clamps it to the extent in the path, and "stride" only
// shows that a descriptor's last stride is one that Triton would ignore.

#include "Dialect/Tile/TileBuilder.h"
#include "Import/Import.h"
#include "Import/Indices.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile {

static SmallVector<Value> widenOffsets(TileBuilder &b, ValueRange offsets) {
  return llvm::map_to_vector(
      offsets, [&](Value offset) { return b.resize(offset, 64); });
}

static Value clampIndex(TileBuilder &b, Value index, int64_t extent) {
  Value clamped = b.clamp(index, 0, extent - 1);
  clamped.getDefiningOp()->setDiscardableAttr(kClampsIndex, b.getUnitAttr());
  return clamped;
}

static FailureOr<Value> translateMarker(TileBuilder &b, tt::ExternOp op) {
  auto malformed = [&] {
    return emitError(op.getLoc())
           << "a malformed " << op.getSymbolAttr() << " marker";
  };
  Shape steps;
  SmallVector<StringRef> fields;
  op.getLibpath().split(fields, ',', -1, /*KeepEmpty=*/false);
  for (StringRef field : fields)
    if (field.getAsInteger(10, steps.emplace_back()))
      return malformed();
  ValueRange args = op.getArgs();
  bool keepsInteger =
      args.size() == 1 && args[0].getType() == op.getType() &&
      (elementOf(op).isInteger(32) || elementOf(op).isInteger(64));
  if (op.getSymbol() == "stride" && keepsInteger)
    return args[0];
  if (op.getSymbol() == "index" && keepsInteger && steps.size() == 1 &&
      steps[0] > 0 && steps[0] <= kMaxElements)
    return clampIndex(b, args[0], steps[0]);
  size_t tiles = op.getSymbol() == "insert" ? 2 : 1;
  auto isOffset = [](Value value) {
    return value.getType().isSignlessInteger();
  };
  if (args.size() != tiles + steps.size() ||
      !llvm::all_of(args.drop_front(tiles), isOffset))
    return malformed();
  SmallVector<Value> offsets = widenOffsets(b, args.drop_front(tiles));
  if (op.getSymbol() == "slice")
    return Value(b.make<tile::SliceOp>(op.getType(), args[0], offsets, steps));
  if (op.getSymbol() == "insert")
    return Value(
        b.make<tile::InsertOp>(op.getType(), args[0], args[1], offsets, steps));
  if (op.getSymbol() == "sort")
    return Value(b.make<tile::SortOp>(op.getType(), args[0]));
  return malformed();
}

/// Slices `whole`, or inserts `part` into it. `result` is the type to give.
static FailureOr<Value> emitWindow(TileBuilder &b, Value whole, Value part,
                                   Type result, ArrayRef<OpFoldResult> starts,
                                   ArrayRef<int64_t> sizes,
                                   ArrayRef<int64_t> steps) {
  if (llvm::any_of(llvm::concat<const int64_t>(sizes, steps),
                   ShapedType::isDynamic))
    return emitError(b.getLoc())
           << "a slice's sizes and strides must be constants";
  SmallVector<Value> offsets;
  for (OpFoldResult start : starts) {
    std::optional<int64_t> known = getConstantIntValue(start);
    offsets.push_back(known ? b.integer(b.getI64Type(), *known)
                            : b.resize(cast<Value>(start), 64));
  }
  if (part)
    return Value(b.make<tile::InsertOp>(result, b.reshape(part, sizes), whole,
                                        offsets, steps));
  Value slice = b.make<tile::SliceOp>(tileOf(sizes, elementOf(whole)), whole,
                                      offsets, steps);
  return b.reshape(slice, shapeOf(result));
}

static Value translateCat(TileBuilder &b, tt::CatOp op) {
  Value result = b.zero(op.getType());
  SmallVector<Value> offsets(rankOf(result), b.integer(b.getI64Type(), 0));
  Shape steps(rankOf(result), 1);
  result = b.make<tile::InsertOp>(op.getLhs(), result, offsets, steps);
  offsets[0] = b.integer(b.getI64Type(), shapeOf(op.getLhs())[0]);
  return b.make<tile::InsertOp>(op.getRhs(), result, offsets, steps);
}

/// A quotient rounded up or down rather than toward zero.
static Value roundedQuotient(TileBuilder &b, Operation *op) {
  using Predicate = arith::CmpIPredicate;
  Value x = op->getOperand(0), y = op->getOperand(1);
  bool isUnsigned = isa<arith::CeilDivUIOp>(op),
       down = isa<arith::FloorDivSIOp>(op);
  Value quotient = isUnsigned ? Value(b.make<arith::DivUIOp>(x, y))
                              : b.make<arith::DivSIOp>(x, y);
  Value adjust = b.make<arith::CmpIOp>(Predicate::ne,
                                       b.make<arith::MulIOp>(quotient, y), x);
  if (!isUnsigned)
    adjust = b.both(adjust, b.compare(down ? Predicate::slt : Predicate::sge,
                                      b.make<arith::XOrIOp>(x, y), 0));
  return b.select(adjust, b.with<arith::AddIOp>(quotient, down ? -1 : 1),
                  quotient);
}

/// The replacement for `op`, or null if it stays as it is.
static FailureOr<Value> translate(Operation *op) {
  TileBuilder b(op);
  auto element = [&](Value whole, Value part, ValueRange indices) {
    Shape ones(indices.size(), 1);
    return emitWindow(b, whole, part, op->getResult(0).getType(),
                      getAsOpFoldResult(indices), ones, ones);
  };
  auto slice = [&](auto window, Value whole, Value part) {
    return emitWindow(b, whole, part, window.getType(),
                      window.getMixedOffsets(), window.getStaticSizes(),
                      window.getStaticStrides());
  };
  return llvm::TypeSwitch<Operation *, FailureOr<Value>>(op)
      .Case([&](tt::ExternOp call) -> FailureOr<Value> {
        return call.getLibname() == "anytile" ? translateMarker(b, call)
                                              : Value();
      })
      .Case([&](tt::CatOp cat) { return translateCat(b, cat); })
      .Case([&](tensor::ExtractSliceOp extract) {
        return slice(extract, extract.getSource(), {});
      })
      .Case([&](tensor::InsertSliceOp insert) {
        return slice(insert, insert.getDest(), insert.getSource());
      })
      .Case([&](tensor::ExtractOp extract) {
        return element(extract.getTensor(), {}, extract.getIndices());
      })
      .Case([&](tensor::InsertOp insert) {
        return element(insert.getDest(), insert.getScalar(),
                       insert.getIndices());
      })
      .Case([&](tensor::EmptyOp empty) { return b.zero(empty.getType()); })
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
          [&](Operation *) { return roundedQuotient(b, op); })
      .Default([](Operation *) { return Value(); });
}

LogicalResult translateOps(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) {
    FailureOr<Value> replacement = translate(op);
    if (failed(replacement))
      return WalkResult::interrupt();
    if (*replacement) {
      op->getResult(0).replaceAllUsesWith(*replacement);
      op->erase();
    }
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

} // namespace anytile
