// Computing some elements of a tile on demand.

#include "Analysis/AddressAnalysis.h"
#include "Target/Cpu/Dot/Absorbed.h"
#include "Target/Cpu/Emitter.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile::cpu {

llvm::Value *Emitter::evaluate(Value value, const Lanes &lanes) {
  Memo memo;
  return evaluate(value, lanes, memo);
}

llvm::Value *Emitter::evaluate(Value value, const Lanes &lanes, Memo &memo) {
  if (!isTile(value)) {
    // Inside a combiner, a scalar of the kernel may already stand for a vector.
    llvm::Value *scalar = scalars.at(value);
    return widthOf(scalar) == lanes.width ? scalar
                                          : b.splat(scalar, lanes.width);
  }
  if (llvm::Value *stand = substitutes.lookup(value))
    return stand;
  if (llvm::Value *address = streaming.lookup(value))
    return load(address, elementOf(value), lanes.width, lanes.active);
  llvm::Value *&known = memo[{value.getAsOpaquePointer(), lanes.at, lanes.axis,
                              lanes.width, lanes.step}];
  if (!known)
    known = plan.isRecomputed(value) ? compute(value, lanes, memo)
                                     : read(bufferOf(value), lanes);
  return known;
}

llvm::Value *Emitter::computeConstant(arith::ConstantOp op,
                                      const Lanes &lanes) {
  Type elementType = elementOf(op.getType());
  auto convert = [&](Attribute attribute, llvm::Type *type) {
    auto real = dyn_cast<FloatAttr>(attribute);
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(attribute).getValue();
    return llvm::ConstantExpr::getBitCast(
        b.getInt(bits.zext(type->getScalarSizeInBits())), type);
  };
  if (TypedAttr uniform = uniformConstant(op))
    return b.splat(convert(uniform, b.typeOf(elementType)), lanes.width);
  llvm::Value *&table = constants[op.getValue()];
  if (!table) {
    llvm::Type *stored = b.getIntNTy(bytesOf(elementType) * 8);
    auto values = llvm::map_to_vector(
        cast<DenseElementsAttr>(op.getValue()).getValues<Attribute>(),
        [&](Attribute attribute) { return convert(attribute, stored); });
    table = b.global(llvm::ConstantArray::get(
        llvm::ArrayType::get(stored, values.size()), values));
  }
  return read(bufferAt(table, shapeOf(op.getType()), elementType), lanes);
}

llvm::Value *Emitter::computeGather(tt::GatherOp op, const Lanes &lanes,
                                    Memo &memo) {
  Buffer source = bufferOf(op.getSrc());
  unsigned axis = op.getAxis();
  // In `x[rows]`, all the lanes have one index, and read one run of a row.
  auto spread = op.getIndices().getDefiningOp<tt::BroadcastOp>();
  bool sharesIndex = lanes.width > 1 && lanes.axis != axis && spread &&
                     shapeOf(spread.getSrc())[lanes.axis] == 1;
  Lanes asked = sharesIndex ? Lanes{lanes.at} : lanes;
  llvm::Value *index = b.CreateZExt(evaluate(op.getIndices(), asked, memo),
                                    b.vectorOf(b.getInt64Ty(), asked.width));
  // An index out of range reads some element of the source, never other memory.
  index =
      b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, index,
                              b.integer(index, shapeOf(op.getSrc())[axis] - 1));
  if (sharesIndex)
    return read(source, lanes.with(axis, index));
  llvm::Value *offsets =
      b.CreateMul(index, b.splat(source.strides[axis], lanes.width));
  if (lanes.width > 1 && lanes.axis != axis)
    offsets = b.CreateAdd(
        offsets, b.CreateMul(b.ramp(b.getInt64Ty(), lanes.width, lanes.step),
                             b.splat(source.strides[lanes.axis], lanes.width)));
  return load(b.CreatePtrAdd(addressOf(source, lanes.with(axis, b.index(0)).at),
                             offsets),
              source.elementType, lanes.width, lanes.active);
}

llvm::Value *Emitter::computeMerged(tt::ReshapeOp op, const Lanes &lanes,
                                    Memo &memo) {
  std::optional<unsigned> merged = mergedAxis(op);
  assert(merged && !lanes.active && "only a dot reads through a reshape");
  unsigned major = *merged, minor = major + 1;
  int64_t group = shapeOf(op.getSrc())[minor];
  Lanes from = lanes;
  from.at.insert(from.at.begin() + minor,
                 b.CreateURem(lanes.at[major], b.index(group)));
  from.at[major] = b.CreateUDiv(lanes.at[major], b.index(group));
  if (lanes.axis == major && lanes.step == group) {
    from.step = 1;
    return evaluate(op.getSrc(), from, memo);
  }
  // Any other vector holds whole groups, or lies within one.
  if (lanes.axis != major || lanes.width % group != 0 || lanes.step > 1) {
    from.axis += lanes.axis >= major ? 1 : 0;
    return evaluate(op.getSrc(), from, memo);
  }
  from.width = lanes.width / group;
  auto places = llvm::map_to_vector(llvm::seq(group), [&](int64_t place) {
    return evaluate(op.getSrc(), from.with(minor, b.index(place)), memo);
  });
  bool repeats = llvm::all_equal(places);
  return b.shuffle(repeats ? places[0] : b.concatenate(places), nullptr,
                   lanes.width, [&](int64_t lane) {
                     return (repeats ? 0 : lane % group * from.width) +
                            lane / group;
                   });
}

Lanes Emitter::through(const Window &window, const Lanes &lanes) {
  Lanes whole = lanes;
  for (auto [axis, at] : llvm::enumerate(whole.at)) {
    OffsetRange range = window.range(axis);
    std::optional<int64_t> known = window.constantOffset(axis);
    llvm::Value *offset = known ? b.index(*known)
                                : b.min(b.max(scalars.at(window.offsets[axis]),
                                              b.index(range.lowest)),
                                        b.index(range.highest));
    at = b.step(offset, at, b.index(window.steps[axis]));
  }
  whole.step = lanes.width > 1 ? lanes.step * window.steps[lanes.axis] : 1;
  return whole;
}

llvm::Value *Emitter::compute(Value value, const Lanes &lanes, Memo &memo) {
  Operation *op = value.getDefiningOp();
  if (std::optional<SmallVector<int>> places = axisPlaces(op)) {
    Value source = op->getOperand(0);
    Lanes from{SmallVector<llvm::Value *>(places->size(), b.index(0))};
    for (auto [axis, place] : llvm::enumerate(*places)) {
      if (shapeOf(source)[axis] == 1)
        continue;
      from.at[axis] = lanes.at[place];
      if (lanes.width > 1 && std::cmp_equal(place, lanes.axis))
        from = {from.at, static_cast<unsigned>(axis), lanes.width, lanes.step,
                lanes.active};
    }
    llvm::Value *result = evaluate(source, from, memo);
    return from.width == lanes.width ? result : b.splat(result, lanes.width);
  }
  return llvm::TypeSwitch<Operation *, llvm::Value *>(op)
      .Case([&](arith::ConstantOp constant) {
        return computeConstant(constant, lanes);
      })
      .Case([&](ub::PoisonOp) {
        return llvm::Constant::getNullValue(
            b.typeOf(value.getType(), lanes.width));
      })
      .Case([&](tt::MakeRangeOp range) {
        llvm::Value *first =
            b.CreateAdd(b.CreateTrunc(lanes.at[0], b.getInt32Ty()),
                        b.getInt32(range.getFirst()));
        return b.CreateAdd(b.splat(first, lanes.width),
                           b.ramp(b.getInt32Ty(), lanes.width, lanes.step));
      })
      .Case([&](tt::SplatOp splat) {
        return evaluate(splat.getSrc(), lanes, memo);
      })
      .Case([&](tt::UnsplatOp unsplat) {
        return evaluate(
            unsplat.getSrc(),
            {SmallVector<llvm::Value *>(rankOf(unsplat.getSrc()), b.index(0))},
            memo);
      })
      .Case([&](tt::JoinOp join) {
        // Only an absorbed reshape asks, and never along the last axis.
        Lanes half = lanes;
        llvm::Value *isSecond = b.CreateIsNotNull(half.at.pop_back_val());
        llvm::Value *first = evaluate(join.getLhs(), half, memo);
        return b.CreateSelect(isSecond, evaluate(join.getRhs(), half, memo),
                              first);
      })
      .Case([&](tt::ReshapeOp reshape) {
        if (plan.isRecomputed(reshape.getSrc()))
          return computeMerged(reshape, lanes, memo);
        return read(bufferAt(bufferOf(reshape.getSrc()).base, shapeOf(value),
                             elementOf(value)),
                    lanes);
      })
      .Case([&](tt::SplitOp split) {
        Lanes pair = lanes;
        pair.at.push_back(b.index(cast<OpResult>(value).getResultNumber()));
        return evaluate(split.getSrc(), pair, memo);
      })
      .Case([&](tile::SliceOp slice) {
        return evaluate(slice.getSrc(), through(Window(slice), lanes), memo);
      })
      .Case([&](tt::GatherOp gather) {
        return computeGather(gather, lanes, memo);
      })
      .Default([&](Operation *) {
        llvm::Value *result = elementwise(
            op,
            llvm::map_to_vector(
                op->getOperands(),
                [&](Value operand) { return evaluate(operand, lanes, memo); }),
            lanes.width);
        return hasFailed ? llvm::PoisonValue::get(
                               b.typeOf(value.getType(), lanes.width))
                         : result;
      });
}

} // namespace anytile::cpu
