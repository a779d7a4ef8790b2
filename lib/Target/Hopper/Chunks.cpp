#include "Target/Hopper/Chunks.h"

#include "Analysis/View.h"

#include "llvm/Support/SaveAndRestore.h"

namespace anytile::hopper {
namespace {

/// The axis of a value along which chunks lie. Nothing if the value does not
/// change along them.
using Axis = std::optional<unsigned>;

/// The same axis in the first operand of a splat or a view.
Axis inSource(Operation *op, Axis axis) {
  std::optional<SmallVector<int>> places = axisPlaces(op);
  if (!axis || !places)
    return std::nullopt;
  size_t source =
      llvm::find(*places, static_cast<int>(*axis)) - places->begin();
  if (source == places->size() || shapeOf(op->getOperand(0))[source] == 1)
    return std::nullopt;
  return source;
}

bool isView(Operation *op) { return isa<tt::SplatOp>(op) || axisPlaces(op); }

/// Each question is about every chunk of a value. The arguments that an answer
/// of yes relies on are added to `multiples`.
class Prover {
public:
  explicit Prover(int64_t length) : length(length) {}

  /// Its elements are the same.
  bool isUniform(Value value, Axis axis) {
    if (!axis || !isTile(value) || uniformConstant(value))
      return true;
    return ask(value, [&](Operation *op) {
      if (isView(op))
        return isUniform(op->getOperand(0), inSource(op, axis));
      if (isa<arith::DivSIOp>(op) && isNatural(op->getOperand(0)) &&
          counts(op->getOperand(0), axis) &&
          isMultiple(op->getOperand(1), axis))
        return true;
      if (auto compare = dyn_cast<arith::CmpIOp>(op);
          compare && isBelow(compare) && counts(compare.getLhs(), axis) &&
          isMultiple(compare.getRhs(), axis))
        return true;
      return (isElementwise(op) || isa<tt::LoadOp>(op)) &&
             llvm::all_of(op->getOperands(), [&](Value operand) {
               return isUniform(operand, axis);
             });
    });
  }

  /// They are the same multiple of the length, or the same aligned pointer.
  bool isMultiple(Value value, Axis axis) {
    if (std::optional<int64_t> number = uniformInteger(value))
      return *number % length == 0;
    if (auto argument = dyn_cast<BlockArgument>(value))
      return !isTile(value) && isMultiple(argument);
    return ask(value, [&](Operation *op) {
      auto is = [&](unsigned number) {
        return isMultiple(op->getOperand(number), axis);
      };
      if (isView(op))
        return isMultiple(op->getOperand(0), inSource(op, axis));
      if (isa<arith::ExtSIOp, arith::TruncIOp>(op))
        return is(0);
      if (auto loop = dyn_cast<scf::ForOp>(op))
        return isMultiple(loop.getTiedLoopRegionIterArg(
                              loop.getTiedLoopInit(cast<OpResult>(value))),
                          axis);
      if (isa<arith::SelectOp>(op))
        return isUniform(op->getOperand(0), axis) && is(1) && is(2);
      if (isa<arith::MulIOp>(op))
        return isUniform(value, axis) && isProductMultiple(op, axis);
      return isa<arith::AddIOp, arith::SubIOp, tt::AddPtrOp, arith::MinSIOp,
                 arith::MaxSIOp>(op) &&
             is(0) && is(1);
    });
  }

  /// They count up in ones from such a multiple or pointer.
  bool counts(Value value, Axis axis) {
    return axis && ask(value, [&](Operation *op) {
             auto is = [&](unsigned number) {
               return counts(op->getOperand(number), axis);
             };
             auto isBase = [&](unsigned number) {
               return isMultiple(op->getOperand(number), axis);
             };
             if (auto range = dyn_cast<tt::MakeRangeOp>(op))
               return range.getFirst() % length == 0;
             if (isView(op))
               return counts(op->getOperand(0), inSource(op, axis));
             if (isa<arith::ExtSIOp>(op))
               return is(0);
             if (isa<arith::RemSIOp>(op))
               return isNatural(op->getOperand(0)) && is(0) && isBase(1);
             return isa<arith::AddIOp, tt::AddPtrOp>(op) &&
                    (is(1) ? isBase(0) : is(0) && isBase(1));
           });
  }

  /// Of a mask: it is true up to some element, and false from there on.
  bool isPrefix(Value mask, Axis axis) {
    return isAlwaysUniform(mask, axis) || ask(mask, [&](Operation *op) {
             if (isView(op))
               return isPrefix(op->getOperand(0), inSource(op, axis));
             if (auto compare = dyn_cast<arith::CmpIOp>(op))
               return isBelow(compare) && counts(compare.getLhs(), axis) &&
                      isUniform(compare.getRhs(), axis);
             return isa<arith::AndIOp, arith::OrIOp>(op) &&
                    isPrefix(op->getOperand(0), axis) &&
                    isPrefix(op->getOperand(1), axis);
           });
  }

  Value countKept(TileBuilder &b, Value mask, Axis axis) {
    Type type = withElement(mask.getType(), b.getI32Type());
    if (isAlwaysUniform(mask, axis))
      return b.select(mask, b.integer(type, length), b.zero(type));
    Operation *op = mask.getDefiningOp();
    if (isView(op))
      return b
          .recreate(op, countKept(b, op->getOperand(0), inSource(op, axis)),
                    type)
          ->getResult(0);
    if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
      Value gap = b.make<arith::SubIOp>(compare.getRhs(), compare.getLhs());
      return b.select(mask, b.resize(b.with<arith::MinUIOp>(gap, length), 32),
                      b.zero(type));
    }
    Value x = countKept(b, op->getOperand(0), axis),
          y = countKept(b, op->getOperand(1), axis);
    if (isa<arith::AndIOp>(op))
      return b.make<arith::MinUIOp>(x, y);
    return b.make<arith::MaxUIOp>(x, y);
  }

  SmallVector<Value> multiples;
  /// If set, an answer may also rely on the scalars that it adds here not being
  /// negative.
  std::optional<SmallVector<Value>> naturals;

private:
  static bool isBelow(arith::CmpIOp compare) {
    return compare.getPredicate() == arith::CmpIPredicate::slt;
  }

  /// Forgets what an answer of no relied on, and gives up on a huge formula.
  bool ask(Value value, function_ref<bool(Operation *)> question) {
    constexpr int64_t kMostQuestions = 20'000;
    llvm::SaveAndRestore deeper(depth, depth + 1);
    size_t before = multiples.size();
    Operation *op = value.getDefiningOp();
    if (op && depth < kMaxScalarDepth && ++questions < kMostQuestions &&
        question(op))
      return true;
    multiples.truncate(before);
    return false;
  }

  /// Whatever the arguments are.
  bool isAlwaysUniform(Value value, Axis axis) {
    llvm::SaveAndRestore strict(mayAssume, false);
    return isUniform(value, axis);
  }

  /// It is best that no argument need be checked. Failing that, the second
  /// factor is most often the stride.
  bool isProductMultiple(Operation *product, Axis axis) {
    for (bool assumes : {false, mayAssume}) {
      llvm::SaveAndRestore choice(mayAssume, assumes);
      if (isMultiple(product->getOperand(1), axis) ||
          isMultiple(product->getOperand(0), axis))
        return true;
    }
    return false;
  }

  bool isMultiple(BlockArgument argument) {
    if (argumentOf(argument)) {
      bool isPointer = isa<tt::PointerType>(argument.getType());
      if (divisorOf(argument) >= (isPointer ? kChunkBytes : length))
        return true;
      if (mayAssume && !isPointer)
        multiples.push_back(argument);
      return mayAssume && !isPointer;
    }
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (!loop)
      return false;
    if (argument == loop.getInductionVar())
      return isMultiple(loop.getLowerBound(), {}) &&
             isMultiple(loop.getStep(), {});
    // By induction over the rounds.
    if (!supposed.insert(argument).second)
      return true;
    bool is = isMultiple(loop.getTiedLoopInit(argument)->get(), {}) &&
              isMultiple(loop.getTiedLoopYieldedValue(argument)->get(), {});
    supposed.erase(argument);
    return is;
  }

  /// Never negative: a range, to which the counter of a loop may be added.
  bool isNatural(Value value) {
    return ask(value, [&](Operation *op) {
      if (auto range = dyn_cast<tt::MakeRangeOp>(op))
        return range.getFirst() >= 0;
      if (isa<arith::AddIOp>(op))
        return isWithinRound(op->getOperand(0), op->getOperand(1)) ||
               isWithinRound(op->getOperand(1), op->getOperand(0)) ||
               startsNatural(op->getOperand(0), op->getOperand(1));
      return (isView(op) || isa<arith::ExtSIOp, arith::RemSIOp>(op)) &&
             isNatural(op->getOperand(0));
    });
  }

  /// A multiple of the length, plus less than that, cannot overflow.
  bool startsNatural(Value repeated, Value offsets) {
    if (auto wide = offsets.getDefiningOp<arith::ExtSIOp>())
      offsets = wide.getIn();
    auto splat = repeated.getDefiningOp<tt::SplatOp>();
    auto range = offsets.getDefiningOp<tt::MakeRangeOp>();
    if (!naturals || !splat || !range || range.getFirst() != 0 ||
        shapeOf(offsets)[0] > length || !isMultiple(splat.getSrc(), {}))
      return false;
    naturals->push_back(splat.getSrc());
    return true;
  }

  /// A loop counts from zero by a power of two, and a range reaches no further
  /// than its step. Their sum cannot overflow.
  static bool isWithinRound(Value repeated, Value offsets) {
    auto splat = repeated.getDefiningOp<tt::SplatOp>();
    auto range = offsets.getDefiningOp<tt::MakeRangeOp>();
    scf::ForOp loop =
        splat ? scf::getForInductionVarOwner(splat.getSrc()) : scf::ForOp();
    if (!loop || !range || uniformInteger(loop.getLowerBound()) != 0)
      return false;
    int64_t step = uniformInteger(loop.getStep()).value_or(0);
    return llvm::isPowerOf2_64(step) && range.getFirst() == 0 &&
           shapeOf(range.getType())[0] <= step;
  }

  int64_t length;
  bool mayAssume = true;
  DenseSet<Value> supposed;
  unsigned depth = 0;
  int64_t questions = 0;
};

int64_t lengthFor(Value pointers) {
  return kChunkBytes / bytesOf(pointeeOf(elementOf(pointers)));
}

} // namespace

std::optional<unsigned> chunkAxisOf(Operation *op, cuda::HostProgram &host) {
  Access access = *Access::of(op);
  int64_t length = lengthFor(access.pointers);
  for (unsigned axis : {1, 0}) {
    Prover prover(length);
    if (rankOf(access.pointers) != 2 ||
        shapeOf(access.pointers)[axis] % length != 0 ||
        !prover.counts(access.pointers, axis))
      continue;
    if (access.mask &&
        !(isa<tt::LoadOp>(op) ? prover.isPrefix(access.mask, axis)
                              : prover.isUniform(access.mask, axis)))
      continue;
    for (Value argument : prover.multiples)
      host.require(
          host.add("equal",
                   host.add("rem", host.of(argument), host.constant(length)),
                   host.constant(0)),
          "a row may not start or end at a multiple of 16 bytes");
    return axis;
  }
  return std::nullopt;
}

std::optional<Uniformity> Uniformity::of(Value vector) {
  int64_t length = shapeOf(vector).back();
  Prover prover(length);
  prover.naturals.emplace();
  if (!llvm::isPowerOf2_64(length) ||
      !prover.isUniform(vector, rankOf(vector) - 1))
    return std::nullopt;
  return Uniformity{prover.multiples, *prover.naturals};
}

Value countKept(TileBuilder &b, tt::LoadOp load, unsigned axis) {
  int64_t length = lengthFor(load.getPtr());
  if (!load.getMask())
    return b.integer(withElement(load.getType(), b.getI32Type()), length);
  return Prover(length).countKept(b, load.getMask(), axis);
}

} // namespace anytile::hopper
