// Block pointers and descriptors as plain pointers and masks.
//
// A handle's parts are its base, its extents and its strides, then a block
// pointer's offsets or a descriptor's flags. All arithmetic is in i64.

#include "Dialect/TritonGPU/TritonGPU.h"
#include "Transforms/Flattener.h"
#include "Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace anytile {
namespace {

struct Addresses {
  Value pointers;
  Value mask;
};

class HandleExpander : public Flattener {
public:
  HandleExpander(ModuleOp module, bool descriptors)
      : Flattener(module), descriptors(descriptors),
        flags(1 + module->hasAttr(kHasRoundingFlag)) {}

private:
  bool expands(Type type) const {
    return blockOf(type) && (descriptors || isa<tt::PointerType>(type));
  }

  SmallVector<Type> partTypes(Type type, Value) override {
    if (!expands(type))
      return {type};
    bool isBlockPointer = isa<tt::PointerType>(type);
    SmallVector<Type> types = {baseOf(type)};
    types.append(blockOf(type).getRank() * (isBlockPointer ? 3 : 2),
                 b.getI64Type());
    if (!isBlockPointer)
      types.append(flags, b.getI1Type());
    return types;
  }

  SmallVector<Value> partsOf(Value value, bool = false) override {
    return expands(value.getType()) ? handles.lookup(value)
                                    : SmallVector<Value>{value};
  }

  void bind(Value value, ValueRange parts, bool = false) override {
    if (expands(value.getType()))
      handles[value] = parts;
    else
      value.replaceAllUsesWith(parts[0]);
  }

  SmallVector<Value> widened(Operation *op) {
    SmallVector<Value> parts = {op->getOperand(0)};
    for (Value operand : op->getOperands().drop_front())
      parts.push_back(b.resize(operand, 64));
    return parts;
  }

  /// `start`, `start + 1` and so on, for `size` elements.
  Value from(Value start, int64_t size) {
    return b.make<arith::AddIOp>(b.splat(b.resize(start, 64), size),
                                 b.resize(b.range(size), 64));
  }

  /// Takes, for each axis, the index of each element. Checks all axes, or those
  /// listed.
  Addresses locate(Value handle, ValueRange indices,
                   std::optional<ArrayRef<int32_t>> checked = {}) {
    SmallVector<Value> parts = partsOf(handle);
    auto shape = llvm::map_to_vector(
        indices, [](Value index) { return shapeOf(index)[0]; });
    Addresses at{b.splat(parts[0], shape), {}};
    for (auto [axis, index] : llvm::enumerate(indices)) {
      Value extent = b.splat(parts[1 + axis], shape[axis]);
      Value stride = b.splat(parts[1 + shape.size() + axis], shape[axis]);
      Value offset = b.along(b.make<arith::MulIOp>(index, stride), axis, shape);
      at.pointers =
          b.make<tt::AddPtrOp>(at.pointers.getType(), at.pointers, offset);
      if (checked && !llvm::is_contained(*checked, static_cast<int32_t>(axis)))
        continue;
      Value inside = b.both(
          b.compare(arith::CmpIPredicate::sge, index, 0),
          b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, index, extent));
      at.mask = b.both(at.mask, b.along(inside, axis, shape));
    }
    return at;
  }

  Addresses locateBlock(Value handle, ValueRange starts,
                        std::optional<ArrayRef<int32_t>> checked = {}) {
    SmallVector<Value> indices;
    for (auto [start, size] :
         llvm::zip(starts, blockOf(handle.getType()).getShape()))
      indices.push_back(from(start, size));
    return locate(handle, indices, checked);
  }

  template <typename Op>
  Addresses locatePointer(Op op) {
    SmallVector<Value> parts = partsOf(op.getPtr());
    return locateBlock(op.getPtr(), ArrayRef(parts).take_back(parts.size() / 3),
                       op.getBoundaryCheck());
  }

  template <typename Op>
  Addresses locateRows(Op op) {
    int64_t width = blockOf(op.getDesc().getType()).getDimSize(1);
    return locate(op.getDesc(),
                  {b.resize(op.getRows(), 64), from(op.getColumn(), width)});
  }

  /// To nearest, and ties to even.
  Value roundToTf32(Value tile) {
    constexpr int64_t kDropped = 13, kLow = (1 << kDropped) - 1;
    Value bits = b.make<tt::BitcastOp>(
        withElement(tile.getType(), b.getI32Type()), tile);
    Value isOdd =
        b.with<arith::AndIOp>(b.with<arith::ShRUIOp>(bits, kDropped), 1);
    bits = b.with<arith::AddIOp>(b.make<arith::AddIOp>(bits, isOdd), kLow / 2);
    return b.select(
        b.make<arith::CmpFOp>(arith::CmpFPredicate::UNO, tile, tile), tile,
        b.make<tt::BitcastOp>(tile.getType(),
                              b.with<arith::AndIOp>(bits, ~kLow)));
  }

  SmallVector<Value> flagsOf(Value descriptor) {
    return llvm::to_vector(
        ArrayRef<Value>(partsOf(descriptor)).take_back(flags));
  }

  /// `options` says whether to pad with NaN, and then perhaps whether to round.
  tt::LoadOp load(Operation *op, const Addresses &at, ValueRange options) {
    Type type = pointeeOf(at.pointers.getType());
    Value other = at.mask ? b.zero(type) : Value();
    if (other && isa<FloatType>(elementOf(type)))
      other = b.createOrFold<arith::SelectOp>(
          options[0], b.real(type, std::nan("")), other);
    tt::LoadOp load = b.load(at.pointers, at.mask, other);
    Value tile = load;
    if (options.size() > 1 && elementOf(type).isF32())
      tile = b.select(options[1], roundToTf32(tile), tile);
    bind(op->getResult(0), b.reshape(tile, shapeOf(op->getResult(0))));
    return load;
  }

  tt::StoreOp store(const Addresses &at, Value tile) {
    return b.store(at.pointers, b.reshape(tile, shapeOf(at.pointers)), at.mask);
  }

  LogicalResult reduce(tt::DescriptorReduceOp op) {
    using Kind = tt::DescriptorReduceKind;
    Type elementType = op.getDesc().getType().getBlock().getElementType();
    bool isUnsigned = elementType.isUnsignedInteger(),
         isFloat = isa<FloatType>(elementType);
    std::optional<tt::AtomicKind> kind =
        tt::symbolizeAtomicKind(stringifyEnum(op.getKind()));
    if (!kind || (isFloat && op.getKind() != Kind::Add))
      return emitError(op.getLoc())
             << "a descriptor's atomic " << stringifyEnum(op.getKind())
             << " on " << elementType
             << " needs a GPU, and power-of-two blocks in every descriptor";
    if (isFloat)
      kind = tt::AtomicKind::FAdd;
    else if (isUnsigned &&
             (op.getKind() == Kind::Min || op.getKind() == Kind::Max))
      kind = op.getKind() == Kind::Min ? tt::AtomicKind::UMin
                                       : tt::AtomicKind::UMax;
    Addresses at = locateBlock(op.getDesc(), op.getIndices());
    Value tile = b.reshape(op.getSrc(), shapeOf(at.pointers));
    b.make<tt::AtomicRmwOp>(tile.getType(), *kind, at.pointers, tile, at.mask,
                            tt::Ordering::Release, tt::Scope::Gpu);
    return success();
  }

  LogicalResult expand(Operation *op) {
    auto define = [&](ValueRange parts) {
      bind(op->getResult(0), parts);
      return success();
    };
    auto keepEncoding = [&](auto access, Value tile) {
      if (Attribute encoding = op->getDiscardableAttr(ttg::kEncoding);
          encoding && shapeOf(tile) == shapeOf(access.getPtr()))
        access->setDiscardableAttr(ttg::kEncoding, encoding);
      return success();
    };
    auto keepHints = [&](auto from, auto to) {
      to.setCache(from.getCache());
      to.setEvict(from.getEvict());
      return keepEncoding(to, op->getNumResults() > 0 ? op->getResult(0)
                                                      : op->getOperand(1));
    };
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](tt::MakeBlockPtrOp) { return define(widened(op)); })
        .Case([&](tt::MakeDescriptorOp make) {
          SmallVector<Value> parts = widened(op);
          parts.push_back(b.boolean({}, make.getPadding() == tt::Padding::Nan));
          parts.append(flags - 1, b.boolean({}, false));
          return define(parts);
        })
        .Case([&](tt::AdvanceOp advance) {
          SmallVector<Value> parts = partsOf(advance.getPtr());
          for (auto [offset, step] :
               llvm::zip(MutableArrayRef(parts).take_back(parts.size() / 3),
                         advance.getOffsets()))
            offset = b.make<arith::AddIOp>(offset, b.resize(step, 64));
          return define(parts);
        })
        .Case([&](arith::SelectOp select) {
          SmallVector<Value> parts = partsOf(select.getTrueValue());
          for (auto [part, other] :
               llvm::zip(parts, partsOf(select.getFalseValue())))
            part = b.select(select.getCondition(), part, other);
          return define(parts);
        })
        .Case([&](ub::PoisonOp poison) {
          return define(
              llvm::map_to_vector(partTypes(poison.getType(), {}),
                                  [&](Type type) { return b.zero(type); }));
        })
        .Case([&](tt::LoadOp access) {
          tt::LoadOp plain =
              load(op, locatePointer(access),
                   b.boolean({}, access.getPadding() == tt::Padding::Nan));
          plain.setIsVolatile(access.getIsVolatile());
          return keepHints(access, plain);
        })
        .Case([&](tt::StoreOp access) {
          return keepHints(access,
                           store(locatePointer(access), access.getValue()));
        })
        .Case([&](tt::DescriptorLoadOp access) {
          return keepHints(
              access,
              load(op, locateBlock(access.getDesc(), access.getIndices()),
                   flagsOf(access.getDesc())));
        })
        .Case([&](tt::DescriptorStoreOp access) {
          return keepEncoding(
              store(locateBlock(access.getDesc(), access.getIndices()),
                    access.getSrc()),
              access.getSrc());
        })
        .Case([&](tt::DescriptorGatherOp access) {
          return success(
              load(op, locateRows(access), flagsOf(access.getDesc())));
        })
        .Case([&](tt::DescriptorScatterOp access) {
          return success(store(locateRows(access), access.getSrc()));
        })
        .Case([&](tt::DescriptorReduceOp update) { return reduce(update); })
        .Default([&](Operation *) -> LogicalResult {
          return emitError(op->getLoc())
                 << op->getName()
                 << " cannot take a block pointer or a descriptor";
        });
  }

  FailureOr<bool> rewrite(Operation *op) override {
    auto isHandle = [&](Value value) { return expands(value.getType()); };
    WalkResult inside = op->walk([&](Operation *inner) {
      bool any = llvm::any_of(
          llvm::concat<Value>(inner->getOperands(), inner->getResults()),
          isHandle);
      return any ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (!inside.wasInterrupted())
      return false;
    if (failed(expand(op)))
      return failure();
    return true;
  }

  bool descriptors;
  size_t flags;
  DenseMap<Value, SmallVector<Value>> handles;
};

} // namespace

LogicalResult expandHandles(ModuleOp module, bool descriptors) {
  return HandleExpander(module, descriptors).run();
}

} // namespace anytile
