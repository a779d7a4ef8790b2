// What Triton has added or respelled since 3.6, in terms of 3.6.
// `python/anytile/versions.py` goes the other way.

#include "Dialect/Tile/TileBuilder.h"
#include "Dialect/TritonGPU/TritonGPU.h"
#include "Import/Import.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace anytile {

template <typename Op>
static void takeCachePolicy(Op op) {
  auto policy = dyn_cast_or_null<DictionaryAttr>(op.getCachePolicyAttr());
  op.removeCachePolicyAttr();
  auto word = [&](StringRef name) {
    auto value =
        policy ? policy.template getAs<StringAttr>(name) : StringAttr();
    return value ? value.getValue() : StringRef();
  };
  if (auto cache = tt::symbolizeCacheModifier(word("cache_modifier")))
    op.setCache(*cache);
  if (auto evict = tt::symbolizeEviction(word("eviction_policy")))
    op.setEvict(*evict);
}

/// An update that changes nothing, on the lanes as integers.
static Value readAtomically(TileBuilder &b, Value pointers, Value mask,
                            tt::Ordering sem, tt::Scope scope) {
  Type lanes = pointeeOf(pointers.getType());
  if (sem == tt::Ordering::Relaxed) {
    tt::LoadOp load = b.load(pointers, mask, {});
    load.setIsVolatile(true);
    return load;
  }
  Type integer = b.getIntegerType(bitsOf(lanes)),
       bits = withElement(lanes, integer);
  if (bits != lanes)
    pointers = b.make<tt::BitcastOp>(
        withElement(lanes, tt::PointerType::get(b.getContext(), integer, 1)),
        pointers);
  Value old = b.make<tt::AtomicRmwOp>(bits, tt::AtomicKind::Or, pointers,
                                      b.zero(bits), mask, sem, scope);
  return bits == lanes ? old : b.make<tt::BitcastOp>(lanes, old);
}

/// There is no clock, so a timeout becomes a number of tries.
static Value poll(TileBuilder &b, tt::AtomicPollOp op) {
  constexpr int64_t kNanosecondsPerTry = 16;
  ArrayRef<int64_t> shape = shapeOf(op.getType());
  Value tries = op.getTimeout() ? b.with<arith::DivSIOp>(op.getTimeout(),
                                                         kNanosecondsPerTry)
                                : b.integer(b.getI64Type(), INT64_MAX);
  SmallVector<Value> inits = {b.boolean(shape, false), tries};
  auto attempt = [&](OpBuilder &inside, Location, ValueRange state) {
    TileBuilder c(op.getLoc(), inside);
    Value seen = readAtomically(c, op.getPtr(), {}, op.getSem(), op.getScope());
    Value done = c.make<arith::OrIOp>(
        state[0], c.make<arith::CmpIOp>(arith::CmpIPredicate::eq, seen,
                                        op.getExpected()));
    Value all = done;
    while (isTile(all))
      all = c.reduce<arith::AndIOp>(all, 0);
    c.make<scf::ConditionOp>(
        c.both(c.with<arith::XOrIOp>(all, -1),
               c.compare(arith::CmpIPredicate::sgt, state[1], 0)),
        ValueRange{done, c.with<arith::SubIOp>(state[1], 1)});
  };
  auto again = [](OpBuilder &inside, Location location, ValueRange state) {
    scf::YieldOp::create(inside, location, state);
  };
  return b
      .make<scf::WhileOp>(TypeRange(ValueRange(inits)), inits, attempt, again)
      .getResult(0);
}

void translateVersions(ModuleOp module) {
  module.walk([](Operation *op) {
    TileBuilder b(op);
    auto replace = [&](ValueRange results) {
      op->replaceAllUsesWith(results);
      op->erase();
    };
    llvm::TypeSwitch<Operation *>(op)
        .Case<tt::LoadOp, tt::StoreOp, tt::DescriptorLoadOp>(
            [](auto it) { takeCachePolicy(it); })
        .Case<tt::DescriptorGatherOp, tt::DescriptorScatterOp>([&](auto it) {
          it.getRowsMutable().assign(b.resize(it.getRows(), 32));
        })
        .Case([&](ttg::BarrierOp) {
          b.getContext()->loadDialect<gpu::GPUDialect>();
          b.make<gpu::BarrierOp>();
          replace({});
        })
        .Case([&](tt::ApproxDivOp it) {
          replace(b.make<arith::DivFOp>(it.getX(), it.getY()).getResult());
        })
        .Case([&](tt::AtomicLoadOp it) {
          replace(readAtomically(b, it.getPtr(), it.getMask(), it.getSem(),
                                 it.getScope()));
        })
        .Case([&](tt::AtomicStoreOp it) {
          b.make<tt::AtomicRmwOp>(
              it.getValue().getType(), tt::AtomicKind::Exchange, it.getPtr(),
              it.getValue(), it.getMask(), it.getSem(), it.getScope());
          replace({});
        })
        .Case([&](tt::AtomicPollOp it) { replace(poll(b, it)); });
  });
}

} // namespace anytile
