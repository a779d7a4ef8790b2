// What Triton has added or respelled since 3.6. The compiler works in terms of
// 3.6: `translateVersions` leads there, and `respell` leads back.

#include "Dialect/Tile/TileBuilder.h"
#include "Dialect/TritonGPU/TritonGPU.h"
#include "Import/Import.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/StringExtras.h"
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

/// An update that changes nothing, on the elements as integers.
static Value readAtomically(TileBuilder &b, Value pointers, Value mask,
                            tt::Ordering sem, tt::Scope scope) {
  Type elements = pointeeOf(pointers.getType());
  if (sem == tt::Ordering::Relaxed) {
    tt::LoadOp load = b.load(pointers, mask, {});
    load.setIsVolatile(true);
    return load;
  }
  Type integer = b.getIntegerType(bitsOf(elements)),
       bits = withElement(elements, integer);
  if (bits != elements)
    pointers = b.make<tt::BitcastOp>(
        withElement(elements, tt::PointerType::get(b.getContext(), integer, 1)),
        pointers);
  Value old = b.make<tt::AtomicRmwOp>(bits, tt::AtomicKind::Or, pointers,
                                      b.zero(bits), mask, sem, scope);
  return bits == elements ? old : b.make<tt::BitcastOp>(elements, old);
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
            [](auto access) { takeCachePolicy(access); })
        .Case<tt::DescriptorGatherOp, tt::DescriptorScatterOp>(
            [&](auto access) {
              access.getRowsMutable().assign(b.resize(access.getRows(), 32));
            })
        .Case([&](ttg::BarrierOp) {
          b.getContext()->loadDialect<gpu::GPUDialect>();
          b.make<gpu::BarrierOp>();
          replace({});
        })
        .Case([&](tt::ApproxDivOp divide) {
          replace(
              b.make<arith::DivFOp>(divide.getX(), divide.getY()).getResult());
        })
        .Case([&](tt::AtomicLoadOp load) {
          replace(readAtomically(b, load.getPtr(), load.getMask(),
                                 load.getSem(), load.getScope()));
        })
        .Case([&](tt::AtomicStoreOp store) {
          b.make<tt::AtomicRmwOp>(store.getValue().getType(),
                                  tt::AtomicKind::Exchange, store.getPtr(),
                                  store.getValue(), store.getMask(),
                                  store.getSem(), store.getScope());
          replace({});
        })
        .Case([&](tt::AtomicPollOp wait) { replace(poll(b, wait)); });
  });
}

// Each `respell...` function looks at the start of `rest`. If it finds what it
// changes, it consumes that and appends the new spelling to `out`.

/// The value in ` name = value`, or nothing.
static StringRef consumeHint(StringRef &rest, StringRef start) {
  if (!rest.consume_front(start))
    return {};
  StringRef value = rest.take_front(endOfToken(rest, 0));
  rest = rest.drop_front(value.size());
  return value;
}

static bool respellHints(StringRef &rest, std::string &out) {
  StringRef cache = consumeHint(rest, " cacheModifier = "),
            eviction = consumeHint(rest, " evictionPolicy = ");
  if (cache.empty() && eviction.empty())
    return false;
  bool hasOtherAttributes = rest.consume_front(" {");
  llvm::raw_string_ostream(out)
      << " {cachePolicy = #tt.cache_policy<cache_modifier = "
      << (cache.empty() ? "none" : cache) << ", eviction_policy = "
      << (eviction.empty() ? "evict_normal" : eviction) << ">"
      << (hasOtherAttributes ? ", " : "}");
  return true;
}

/// An op that makes a descriptor prints its type without the type's name.
static bool respellDescriptor(StringRef &rest, std::string &out) {
  StringRef before = out, inside = rest;
  bool isNameless = before.empty() || !llvm::isAlnum(before.back());
  if (!inside.consume_front("<tensor<") ||
      !(isNameless || before.ends_with("!tt.tensordesc")))
    return false;
  StringRef block = inside.take_front(inside.find_first_of("<>"));
  inside = inside.drop_front(block.size());
  if (!inside.consume_front(">>"))
    return false;
  out += ("<" + block + ">").str();
  rest = inside;
  return true;
}

std::string respell(StringRef text, Spelling spelling) {
  // A block pointer's type can look like a descriptor's, and a release that
  // has flat descriptors reads no block pointers anyway.
  spelling.flatDescriptors &=
      text.contains("tensordesc") && !text.contains("tt.make_tensor_ptr");
  std::string out;
  for (StringRef rest = text; !rest.empty();) {
    if ((spelling.cachePolicies && respellHints(rest, out)) ||
        (spelling.flatDescriptors && respellDescriptor(rest, out)))
      continue;
    StringRef token = rest.take_front(endOfToken(rest, 0));
    rest = rest.drop_front(token.size());
    out += token == "gpu.barrier" && !spelling.gpuBarrier ? "ttg.barrier all"
                                                          : token;
  }
  return out;
}

} // namespace anytile
